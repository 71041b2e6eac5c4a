#include "runtime-enforcer/commands/doctor/finding.h"

namespace cordon::enforcer {

Finding Missing(std::string name, const std::string& message, std::string fix) {
  const auto [problem, own_fix] = llvm::StringRef(message).rsplit("; ");
  return {std::move(name), Finding::Status::kMissing, problem.str(),
          own_fix.empty() ? std::move(fix) : own_fix.str()};
}

Finding Judge(std::string name, llvm::Error trial, std::string detail, std::string fix) {
  if (trial) return Missing(std::move(name), llvm::toString(std::move(trial)), std::move(fix));
  return {std::move(name), Finding::Status::kOk, std::move(detail)};
}

}  // namespace cordon::enforcer
