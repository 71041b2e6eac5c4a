#include "runtime-enforcer/services/egress/client_settings.h"

#include <algorithm>
#include <cstdlib>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/sandbox/host.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxSwitchBytes = 64 << 10;

// The mount through which the workload sees `path`, or null.
Mount* MountShowing(const std::string& path, Setup& setup) {
  Mount* deepest = nullptr;
  for (Mount& mount : setup.mounts) {
    if (mount.target.base == Path::Base::kRoot && IsWithin(path, mount.target.ToString()) &&
        (deepest == nullptr || mount.target.rest.size() > deepest->target.rest.size())) {
      deepest = &mount;
    }
  }
  return deepest;
}

// A host may leave names to a service, such as systemd-resolved, that the sandbox cannot reach.
void MendNameSwitch(Setup& setup) {
  const std::string path = "/etc/nsswitch.conf";
  Mount* const mount = MountShowing(path, setup);
  if (mount == nullptr || mount->kind != MountKind::kRead ||
      mount->source.base != Path::Base::kRoot)
    return;
  const std::string source = mount->source.ToString();
  const std::string target = mount->target.ToString();
  const std::string file = Rebase(path, target, source);
  const std::optional<std::string> mended =
      WithDnsLookups(ToOptional(ReadFile(file, kMaxSwitchBytes)).value_or(""));
  if (!mended) return;
  if (target == path) {
    *mount = {.kind = MountKind::kFile,
              .target = mount->target,
              .content = *mended,
              .origin = mount->origin};
    return;
  }
  // Within a mounted folder, the file may be a link.
  const std::string real = ToOptional(RealPath(file)).value_or(file);
  const std::string folder = ToOptional(RealPath(source)).value_or(source);
  if (!IsWithin(real, folder)) return;
  setup.mounts.push_back({.kind = MountKind::kFile,
                          .target = {.rest = Rebase(real, folder, target).substr(1)},
                          .content = *mended});
}

// Whether glibc gets as far as DNS for a name that no other service knows.
bool ReachesDns(llvm::StringRef services) {
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(services, words);
  for (size_t at = 0; at < words.size() && words[at] != "dns"; ++at) {
    // systemd's module is unavailable in the sandbox, and this is its usual action.
    const bool harmless = at > 0 && words[at - 1] == "resolve" && words[at] == "[!UNAVAIL=return]";
    if (words[at].contains('[') && !harmless) return false;
  }
  return llvm::is_contained(words, "dns");
}

}  // namespace

void AddResolverFiles(const Job& job, Setup& setup) {
  MendNameSwitch(setup);
  // Some programs require this file. Port 53 of any address reaches the gateway.
  const bool taken = MountShowing("/etc/resolv.conf", setup) != nullptr;
  // With a search list of the host's, `allow "*"` would find each name under its first suffix.
  if (taken && std::ranges::count(setup.env, "LOCALDOMAIN", &EnvRule::name) == 0)
    setup.env.push_back({"LOCALDOMAIN", "."});
  if (taken || job.policy.root) return;
  setup.mounts.push_back({.kind = MountKind::kFile,
                          .target = {.rest = "etc/resolv.conf"},
                          .content = "nameserver 127.0.0.1\n"});
}

std::optional<std::string> WithDnsLookups(std::string_view text) {
  std::string others;
  bool reaches_dns = true;  // glibc's default does.
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    const auto [database, services] = line.split('#').first.split(':');
    if (database.trim() == "hosts") {
      reaches_dns = reaches_dns && ReachesDns(services);
    } else {
      others += line.str() + "\n";
    }
  }
  return reaches_dns ? std::nullopt : std::optional(others + "hosts: files dns\n");
}

void AddJavaTrust(Setup& setup) {
  constexpr const char* kVariable = "JAVA_TOOL_OPTIONS";
  const std::string property = "-Djavax.net.ssl.trustStore=";
  const std::string option = property + "/dev/cordon/ca.jks";
  const auto rule = std::ranges::find(setup.env, kVariable, &EnvRule::name);
  if (rule == setup.env.end()) return setup.env.push_back({kVariable, option});
  if (!rule->value) {
    // The last option wins, and a store of the host's would not hold the run's authority.
    const char* const passed = std::getenv(kVariable);
    rule->value = passed == nullptr ? option : passed + (" " + option);
  } else if (rule->value->find(property) == std::string::npos) {
    *rule->value += " " + option;
  }
}

}  // namespace cordon::enforcer
