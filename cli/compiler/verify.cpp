// cordon verify: whether a compiled bundle is what a trusted key signed.
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "audit/journal/json_writer.h"
#include "audit/store/layout.h"
#include "cli/commands.h"
#include "runtime-enforcer/admission/admit/host_config.h"
#include "runtime-enforcer/admission/admit/signed_bundle.h"
#include "support/text.h"

namespace cordon::cli::verify_command {
namespace {

struct Arguments {
  std::string folder;
  std::vector<std::string> trust;
  std::string format = "text";
};

llvm::Expected<std::vector<audit::PublicKey>> TrustedKeys(const std::vector<std::string>& flags) {
  if (!flags.empty()) return enforcer::LoadPublicKeys(flags);
  CORDON_ASSIGN(const std::optional<enforcer::HostConfig> host, enforcer::LoadHostConfig());
  if (host && !host->trusted_keys.empty()) return enforcer::LoadPublicKeys(host->trusted_keys);
  CORDON_ASSIGN(const std::string store, audit::StoreLocation());
  const std::string own = audit::StorePaths{store}.PublicKey();
  if (!audit::Exists(own)) return MakeError("name the signer's public key with --trust FILE");
  return enforcer::LoadPublicKeys({&own, 1});
}

int PrintJson(llvm::Expected<enforcer::BundleSignature> signature) {
  std::string text;
  audit::JsonWriter json(text);
  const bool ok = static_cast<bool>(signature);
  json.BeginObject().Bool("ok", ok);
  if (ok) {
    json.String("digest", signature->manifest_digest).String("signer", signature->signer);
    json.String("signed", signature->signed_at);
    json.StringUnlessEmpty("commit", signature->claims.commit);
    json.StringUnlessEmpty("expires", signature->claims.expires);
  } else {
    json.String("error", llvm::toString(signature.takeError()));
  }
  json.EndObject();
  std::puts(text.c_str());
  return ok ? kExitOk : kExitFinding;
}

int Verify(const Arguments& arguments) {
  if (::access(arguments.folder.c_str(), R_OK) != 0) {
    return Fail(SysError("read", arguments.folder), kExitUsage);
  }
  llvm::Expected<std::vector<audit::PublicKey>> keys = TrustedKeys(arguments.trust);
  if (!keys) return Fail(keys.takeError(), kExitUsage);
  llvm::Expected<enforcer::BundleSignature> signature =
      enforcer::VerifyFolder(arguments.folder, *keys, audit::Now());
  if (arguments.format == "json") return PrintJson(std::move(signature));
  if (!signature) return Fail(signature.takeError(), kExitFinding);
  std::printf("verified %s\n%s", Printable(arguments.folder).c_str(),
              signature->Describe().c_str());
  return kExitOk;
}

void Declare(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  root.Subcommand("verify", "Check that a compiled bundle is what a trusted key signed")
      .Positional("DIR", arguments->folder, "The bundle's folder")
      .Required()
      .Repeated("--trust,--key", "FILE", arguments->trust,
                "A public key to trust (default: the host's trusted keys, else the store's key)")
      .Choice("--format", {"text", "json"}, arguments->format, "How to print the result")
      .Action([arguments] { return Verify(*arguments); });
}

const Registration kRegistration("verify", Declare);

}  // namespace
}  // namespace cordon::cli::verify_command
