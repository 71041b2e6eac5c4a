// cordon diff: what one policy grants and withdraws, compared with another.
#include <algorithm>
#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "compiler/report/diff_report.h"
#include "support/text.h"

namespace cordon::cli {
namespace {

struct Arguments {
  std::string before;
  std::string after;
  std::string format = "text";
  LoadOptions load{.ignore_unknown_set = true, .keep_required_params = true};
};

llvm::Expected<int> Diff(const Arguments& arguments) {
  CORDON_ASSIGN(const report::Operand before,
                report::LoadOperand(arguments.before, arguments.load));
  CORDON_ASSIGN(const report::Operand after, report::LoadOperand(arguments.after, arguments.load));
  for (const report::Operand* const side : {&before, &after}) {
    if (side->loaded.policy) continue;
    std::fputs(side->loaded.diagnostics.c_str(), stderr);
    return kExitFinding;
  }
  const Policy& was = *before.loaded.policy;
  const Policy& now = *after.loaded.policy;
  for (const std::string& assignment : arguments.load.set) {
    const std::string name = assignment.substr(0, assignment.find('='));
    if (std::ranges::count(was.params, name, &Param::name) == 0 &&
        std::ranges::count(now.params, name, &Param::name) == 0) {
      return MakeError("--set: neither policy has the param " + Quoted(name));
    }
  }
  const Differences differences = ComparePolicies(was, now);
  std::fputs(report::FormatDiff(before, after, differences, arguments.format).c_str(), stdout);
  return report::IsWider(differences) ? kExitFinding : kExitOk;
}

void Declare(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  root.Subcommand("diff", "Show what a policy grants and withdraws; exit 1 if it grants more")
      .Positional("OLD", arguments->before, "A policy file, a bundle, or REVISION:PATH in git")
      .Required()
      .Positional("NEW", arguments->after, "The same")
      .Required()
      .Choice("--format", {"text", "json", "markdown"}, arguments->format,
              "How to report (default: text)")
      .Repeated("--set", "NAME=VALUE", arguments->load.set, "Give a param a value on both sides")
      .Option("--name", "POLICY", arguments->load.name, "The policy, in files with several")
      .Action([arguments] {
        llvm::Expected<int> status = Diff(*arguments);
        return status ? *status : Fail(status.takeError(), kExitUsage);
      });
}

const Registration kRegistration("diff", Declare);

}  // namespace
}  // namespace cordon::cli
