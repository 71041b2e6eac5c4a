#include "audit/verify/findings.h"

#include <algorithm>
#include <array>

namespace cordon::audit {

std::string_view Name(Trust trust) {
  constexpr std::array kNames = {"verified",   "pruned",      "running",
                                 "unfinished", "unconfirmed", "failed"};
  return kNames[static_cast<size_t>(trust)];
}

void Findings::Add(Trust trust, std::string problem) {
  status = std::max(status, trust);
  problems.push_back(std::move(problem));
}

void Findings::FailOn(llvm::Error error) {
  if (error) Add(Trust::kFailed, llvm::toString(std::move(error)));
}

Trust Verification::Worst() const {
  Trust worst = ledger.status;
  for (const RunFindings& run : runs) worst = std::max(worst, run.status);
  return worst;
}

llvm::Error NotValid(const std::string& what, llvm::Error error) {
  return MakeError(what + " is not valid: " + llvm::toString(std::move(error)));
}

}  // namespace cordon::audit
