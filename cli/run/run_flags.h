// What `run`, `exec` and `mcp` share.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "runtime-enforcer/run/run.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::cli {

// Which policy to enforce, and how.
class EnforcementFlags {
 public:
  void Declare(Command& command);

  // Loads the policy, and prints its errors. The request has no command, and refers to this object.
  llvm::Expected<enforcer::RunRequest> Admit();

  const std::string& policy_errors() const { return policy_errors_; }

 private:
  enforcer::AdmissionRequest asked_;
  std::string isolation_;
  std::vector<std::string> labels_;
  std::string continues_;
  enforcer::ConfigFlags config_;
  enforcer::Admission admitted_;
  std::string policy_errors_;
};

llvm::Expected<std::map<std::string, std::string>> ParseLabels(
    const std::vector<std::string>& flags);

// Returns nothing if `text` is empty.
llvm::Expected<std::optional<std::chrono::milliseconds>> ParseTimeFlag(const std::string& flag,
                                                                       const std::string& text);

// Prints what the policy refused in a call, if anything.
void PrintDenials(const enforcer::RunReport& report);

// Calls `work`, reports its outcome on standard error, and writes the report to `path` unless that
// is empty. If `work` fails, the message starts with what `context_of_failure` holds by then.
// Returns the exit status.
int WithReport(const std::string& path, const std::string& context_of_failure,
               llvm::function_ref<llvm::Expected<enforcer::RunReport>()> work);

}  // namespace cordon::cli
