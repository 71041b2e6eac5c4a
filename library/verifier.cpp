#include "library/include/cordon/verifier.h"

#include <llvm/ADT/StringExtras.h>

#include "audit/store/key_files.h"
#include "audit/verify/run_bundle.h"
#include "runtime-enforcer/admission/admit/signed_bundle.h"
#include "support/text.h"

namespace cordon {
namespace {

// `check` adds to the problems. If it returns an error, that is added too.
VerifyResult Verdict(
    const std::string& public_key,
    llvm::function_ref<llvm::Error(const audit::PublicKey&, std::vector<std::string>&)> check) {
  VerifyResult result;
  llvm::Expected<audit::PublicKey> key = audit::LoadPublicKey(public_key);
  llvm::handleAllErrors(
      key ? check(*key, result.problems) : key.takeError(),
      [&](const llvm::ErrorInfoBase& info) { result.problems.push_back(info.message()); });
  result.ok = result.problems.empty();
  return result;
}

void AddProblems(const audit::Verification& found, std::vector<std::string>& problems) {
  const auto add = [&](const std::string& subject, const audit::Findings& findings) {
    if (findings.status <= audit::Trust::kPruned) return;
    problems.push_back(subject + ": " + std::string(Name(findings.status)) + ": " +
                       llvm::join(findings.problems, "; "));
  };
  add("ledger", found.ledger);
  for (const audit::RunFindings& run : found.runs) add("run " + Printable(run.run), run);
  if (found.runs.empty()) problems.emplace_back("there is no run to verify");
}

}  // namespace

VerifyResult v1::VerifyPolicyBundle(const std::string& folder, const std::string& public_key) {
  return Verdict(public_key, [&](const audit::PublicKey& key, auto& /*problems*/) {
    return enforcer::VerifyFolder(folder, {&key, 1}, audit::Now()).takeError();
  });
}

VerifyResult v1::VerifyStore(const std::string& folder, const std::string& public_key,
                             const std::string& run) {
  return Verdict(public_key, [&](const audit::PublicKey& key, auto& problems) -> llvm::Error {
    CORDON_ASSIGN(const audit::Catalog catalog, audit::ReadCatalog(folder));
    const audit::CatalogRun* only = nullptr;
    if (!run.empty()) {
      CORDON_ASSIGN(only, audit::FindRun(catalog, run));
    }
    AddProblems(audit::Verify(catalog, key, only), problems);
    return llvm::Error::success();
  });
}

VerifyResult v1::VerifyEvidenceBundle(const std::string& folder, const std::string& public_key) {
  return Verdict(public_key, [&](const audit::PublicKey& key, auto& problems) -> llvm::Error {
    CORDON_ASSIGN(const audit::Verification found, audit::VerifyRunBundle(folder, key, {}));
    AddProblems(found, problems);
    return llvm::Error::success();
  });
}

}  // namespace cordon
