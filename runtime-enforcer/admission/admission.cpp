// `cordon` has no parser, so the program in admit/ loads and checks a policy. The store caches the
// result for as long as the files that were read are unchanged. A result that depends on anything
// else is not cached: on a host with a config, or for a policy with `within` or `under`.
#include "runtime-enforcer/admission/admission.h"

#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <set>

#include "audit/journal/timestamp.h"
#include "runtime-enforcer/admission/admit_protocol.h"
#include "runtime-enforcer/admission/cache_entry.h"
#include "runtime-enforcer/os/helper_program.h"
#include "support/files.h"
#include "support/helpers.h"
#include "support/sha256.h"

namespace cordon::enforcer {
namespace {

constexpr time_t kCoarsestFileTimeSeconds = 2;

llvm::Expected<Admission> AskAdmit(const AdmissionRequest& request) {
  CORDON_ASSIGN(HelperProgram admit, StartHelper("admit"));
  Channel<AdmissionReply, AdmissionRequest> channel(std::move(admit.socket), kMaxAdmissionBytes);
  channel.Queue(request);
  std::optional<AdmissionReply> reply = channel.Await(RawChannel::kForever);
  if (!reply) {
    if (channel.garbled()) return MakeError("Cordon's helper 'admit' is of another version");
    CORDON_ASSIGN(const ChildExit ended, admit.process.Wait());
    return MakeError("the program that checks the policy " + ended.Describe());
  }
  if (const auto* const refusal = std::get_if<std::string>(&*reply)) return MakeError(*refusal);
  return std::get<Admission>(std::move(*reply));
}

// Whether the files hold exactly the text that the policy was made from.
bool HoldSameText(const Policy& policy, const std::vector<std::string>& files) {
  size_t next = 0;
  for (const SourceFile& source : policy.sources) {
    if (source.builtin) continue;
    struct stat status;  // A pipe can be read only once.
    if (next == files.size()) return false;
    const std::string& file = files[next++];
    if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
        ToOptional(ReadFile(file, source.text.size())) != source.text) {
      return false;
    }
  }
  return next == files.size();
}

// A stamp that changes if a bundle, its signature or the keys change. Adding a file changes its
// folder's time. Returns nothing if a file changed at `settled` or later, since a second change
// could then get the same time.
std::optional<std::string> StampOfBundle(const Admission& admission, time_t settled) {
  std::set<std::string> paths(admission.trust_files.begin(), admission.trust_files.end());
  for (const std::string& file : admission.loaded.host_files)
    paths.insert({file, std::filesystem::path(file).parent_path() / "."});
  std::string stamp;
  for (const std::string& path : paths) {
    stamp += FileIdentity(path);
    struct stat status;
    if (::stat(path.c_str(), &status) != 0 || status.st_ctime >= settled ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) {
      return std::nullopt;
    }
  }
  return stamp;
}

// A cached result is valid while this returns the same bytes. Returns nothing if the result cannot
// be cached.
std::optional<std::string> StampOf(const Admission& admission, time_t settled) {
  const std::optional<Policy>& policy = admission.loaded.policy;
  if (!policy || !admission.host_config_digest.empty() || !policy->ceilings.empty() ||
      std::ranges::any_of(policy->params, [](const Param& p) { return p.under.has_value(); })) {
    return std::nullopt;
  }
  if (!admission.bundle)
    return HoldSameText(*policy, admission.loaded.host_files) ? std::optional("") : std::nullopt;
  const std::string& expires = admission.bundle->expires;
  if (!expires.empty() && expires <= audit::FormatTime(audit::Now())) return std::nullopt;
  const std::optional<std::string> stamp = StampOfBundle(admission, settled);
  if (!stamp) return std::nullopt;
  // A link to the bundle may now point to another bundle, whose files are just as old.
  const auto manifest = ToOptional(ReadFile(admission.loaded.host_files.at(1), kMaxAdmissionBytes));
  return manifest && Sha256Hex(*manifest) == admission.bundle->digest ? stamp : std::nullopt;
}

}  // namespace

llvm::Expected<Admission> Admit(const AdmissionRequest& request) {
  if (HostHasConfig()) return AskAdmit(request);
  // That program holds the language and its standard library, so it is one of the inputs.
  CORDON_ASSIGN(const std::string program, FindHelper("admit"));
  const CacheEntry entry("policy",
                         Pack(FileIdentity(program), request, ToOptional(RealPath(request.path))));
  const time_t settled = ::time(nullptr) - kCoarsestFileTimeSeconds;
  if (const std::optional<std::string> bytes = entry.Read()) {
    std::string stamp;
    if (Admission kept; Unpack(*bytes, kept, stamp) && StampOf(kept, settled) == stamp) return kept;
  }
  CORDON_ASSIGN(Admission admission, AskAdmit(request));
  if (const std::optional<std::string> stamp = StampOf(admission, settled))
    entry.Write(Pack(admission, *stamp));
  return admission;
}

}  // namespace cordon::enforcer
