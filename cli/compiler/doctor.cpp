// cordon doctor: what this host can enforce, and the fix for what it cannot.
#include "runtime-enforcer/commands/doctor/doctor.h"

#include <cstdio>
#include <memory>

#include "cli/commands.h"

namespace cordon::cli::doctor_command {
namespace {

int Doctor(const std::string& format) {
  const enforcer::Findings findings = enforcer::Examine();
  const auto print = format == "json" ? enforcer::FindingsJson : enforcer::FindingsText;
  std::fputs(print(findings).c_str(), stdout);
  return enforcer::IsFit(findings) ? kExitOk : kExitFinding;
}

void Declare(Command& root) {
  const auto format = std::make_shared<std::string>();
  root.Subcommand("doctor", "Try each mechanism on this host, and say how to get a missing one")
      .Choice("--format", {"text", "json"}, *format, "How to print the answer; text by default")
      .Action([format] { return Doctor(*format); });
}

const Registration kRegistration("doctor", Declare);

}  // namespace
}  // namespace cordon::cli::doctor_command
