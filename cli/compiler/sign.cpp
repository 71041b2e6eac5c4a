// cordon sign: a signature over a compiled bundle.
#include <cstdio>
#include <memory>

#include "audit/store/key_files.h"
#include "audit/store/recorder.h"
#include "cli/commands.h"
#include "runtime-enforcer/admission/admit/signed_bundle.h"
#include "support/text.h"

namespace cordon::cli::sign_command {
namespace {

struct Arguments {
  std::string folder;
  std::string key;
  std::string expires;
  std::string commit;
};

llvm::Expected<audit::SigningKey> LoadKey(const std::string& flag) {
  if (!flag.empty()) return audit::LoadSigningKey(flag);
  CORDON_ASSIGN(const std::string store, audit::PrepareStore());
  return audit::LoadOrCreateKey({store});
}

llvm::Expected<enforcer::BundleSignature> Sign(const Arguments& arguments) {
  const audit::Time now = audit::Now();
  enforcer::BundleClaims claims;
  if (!arguments.expires.empty()) {
    CORDON_ASSIGN(claims.expires, enforcer::ParseExpiry(arguments.expires, now));
  }
  if (!arguments.commit.empty()) {
    claims.commit = arguments.commit;
    if (!audit::IsHex(claims.commit) ||
        (claims.commit.size() != 40 && claims.commit.size() != 64)) {
      return MakeError("--commit takes a whole commit id, as 'git rev-parse HEAD' prints it, not " +
                       Quoted(claims.commit));
    }
  }
  CORDON_ASSIGN(const audit::SigningKey key, LoadKey(arguments.key));
  return enforcer::SignFolder(arguments.folder, key, claims, now);
}

void Declare(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  root.Subcommand("sign", "Sign a compiled bundle, for 'cordon run --trust'")
      .Positional("DIR", arguments->folder, "The bundle's folder")
      .Required()
      .Option("--key", "FILE", arguments->key, "An Ed25519 private key (default: the store's)")
      .Option("--expires", "WHEN", arguments->expires, "A duration such as 30d, a date or a time")
      .Option("--commit", "ID", arguments->commit, "The commit that the bundle was compiled from")
      .Action([arguments] {
        llvm::Expected<enforcer::BundleSignature> signature = Sign(*arguments);
        if (!signature) return Fail(signature.takeError(), kExitUsage);
        std::printf("signed %s\n%s", Printable(arguments->folder).c_str(),
                    signature->Describe().c_str());
        return kExitOk;
      });
}

const Registration kRegistration("sign", Declare);

}  // namespace
}  // namespace cordon::cli::sign_command
