// Loads and checks a policy for `cordon`, which holds no parser.
//
// The signature is checked before the policy is parsed. The loader then checks the manifest against
// the signed digest, and each file against the manifest, so no byte can change in between.
#include <algorithm>

#include "compiler/check/load.h"
#include "compiler/targets/bundle_folder.h"
#include "runtime-enforcer/admission/admit/host_config.h"
#include "runtime-enforcer/admission/admit/signed_bundle.h"
#include "runtime-enforcer/admission/admit_protocol.h"
#include "runtime-enforcer/os/helper_program.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

std::string OfHost(const std::string& what) {
  return "this host (" + std::string(kHostConfigPath) + ") " + what;
}

llvm::Error Forbidden(const std::string& what) { return MakeError(OfHost(what)); }

// --trust can narrow the host's keys, and never adds to them.
llvm::Expected<std::vector<audit::PublicKey>> TrustedKeys(const AdmissionRequest& request,
                                                          const HostConfig& host) {
  CORDON_ASSIGN(std::vector<audit::PublicKey> asked, LoadPublicKeys(request.trust));
  CORDON_ASSIGN(std::vector<audit::PublicKey> hosts, LoadPublicKeys(host.trusted_keys));
  if (asked.empty()) return hosts;
  for (size_t i = 0; i < asked.size() && !hosts.empty(); ++i) {
    if (std::ranges::count(hosts, asked[i].raw(), &audit::PublicKey::raw) == 0) {
      return Forbidden("does not trust the key " + Quoted(request.trust[i]));
    }
  }
  return asked;
}

llvm::Error CheckAccepted(const AdmissionRequest& request, const PermittedWaivers& permitted) {
  for (const std::string& feature : request.accept_missing) {
    if (std::ranges::count(permitted.accept_missing, feature) == 0) {
      return Forbidden("does not permit --accept-missing " + Printable(feature));
    }
  }
  return llvm::Error::success();
}

llvm::Expected<Admission> CheckAndLoad(const AdmissionRequest& request) {
  CORDON_ASSIGN(const std::optional<HostConfig> config, LoadHostConfig());
  const HostConfig host = config.value_or(HostConfig());
  CORDON_ASSIGN(const std::vector<audit::PublicKey> keys, TrustedKeys(request, host));

  LoadOptions options{request.load.name, request.load.set};
  if (!host.ceiling.empty()) options.within.push_back(host.ceiling);
  if (host.permitted_waivers) {
    CORDON_TRY(CheckAccepted(request, *host.permitted_waivers));
    options.permitted_waivers = host.permitted_waivers->lints;
  }
  BundleSignature signature;
  if (!keys.empty()) {
    llvm::Expected<BundleSignature> opened = OpenSignature(request.path, keys, audit::Now());
    if (!opened && request.trust.empty()) {
      return Forbidden("runs only signed bundles, and " + llvm::toString(opened.takeError()));
    }
    CORDON_ASSIGN(signature, std::move(opened));
    options.manifest_sha256 = signature.manifest_digest;
  }

  Admission admission{.host_config_digest = host.digest};
  CORDON_ASSIGN(LoadedPolicy loaded, LoadPolicy(request.path, options));
  if (!loaded.policy) {
    if (!host.ceiling.empty()) {
      loaded.diagnostics += "note: " + OfHost("imposes the ceiling " + Quoted(host.ceiling)) + "\n";
    }
    if (host.permitted_waivers) loaded.diagnostics += "note: " + OfHost("limits waivers") + "\n";
    admission.loaded.diagnostics = std::move(loaded.diagnostics);
    return admission;
  }
  if (!host.ceiling.empty()) {
    for (const std::string& file : loaded.ceiling_files) CORDON_TRY(RequireRootOwned(file));
  }
  if (!keys.empty()) {
    CORDON_TRY(RefuseUnlisted(request.path, loaded.host_files));
    admission.trust_files.push_back(request.path + "/" + std::string(kSignatureName));
  }
  std::ranges::copy(request.trust, std::back_inserter(admission.trust_files));
  std::ranges::copy(host.trusted_keys, std::back_inserter(admission.trust_files));
  if (config) admission.trust_files.emplace_back(kHostConfigPath);

  if (!loaded.manifest_sha256.empty()) {
    admission.bundle = {loaded.manifest_sha256, signature.signer, signature.claims.commit,
                        signature.claims.expires};
  }
  admission.loaded = {std::move(loaded.policy), std::move(loaded.host_files)};
  return admission;
}

}  // namespace
}  // namespace cordon::enforcer

int main(int argc, char** argv) {
  using namespace cordon::enforcer;
  Channel<AdmissionRequest, AdmissionReply> cordon(SocketToStarter({argv, argv + argc}),
                                                   kMaxAdmissionBytes);
  const std::optional<AdmissionRequest> request = cordon.Await(RawChannel::kForever);
  if (!request) return 1;
  llvm::Expected<Admission> admitted = CheckAndLoad(*request);
  const AdmissionReply reply = admitted ? AdmissionReply(std::move(*admitted))
                                        : AdmissionReply(llvm::toString(admitted.takeError()));
  return cordon.Send(reply, RawChannel::kForever) ? 0 : 1;
}
