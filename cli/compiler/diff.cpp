// cordon diff: what one policy grants and withdraws, compared with another.
#include <algorithm>
#include <array>
#include <cstdio>
#include <iterator>
#include <memory>
#include <set>

#include "cli/commands.h"
#include "compiler/report/diff_report.h"
#include "support/text.h"

namespace cordon::cli::diff_command {
namespace {

struct Arguments {
  std::string before;
  std::string after;
  std::string format = "text";
  LoadOptions load{.one_of_two = true, .keep_required_params = true};
};

using Names = std::set<std::string>;

// Returns a file's policies that are not part of its main policy, and so can be run or extended
// without it. A ceiling counts only if the other file has it too, since adding one grants nothing.
Names OtherPolicies(const LoadedPolicy& file, const LoadedPolicy& other) {
  Names names(file.names.begin(), file.names.end());
  for (const LineageEntry& member : file.policy->lineage) names.erase(member.name);
  for (const Ceiling& ceiling : file.policy->ceilings) {
    for (const LineageEntry& member : ceiling.policy->lineage) {
      if (std::ranges::count(other.names, member.name) == 0) names.erase(member.name);
    }
  }
  return names;
}

// The policies that a comparison of the main policies does not cover.
Names NamesToCompare(const LoadedPolicy& before, const LoadedPolicy& after) {
  if (!before.policy || !after.policy) {
    Names names(before.names.begin(), before.names.end());
    names.insert(after.names.begin(), after.names.end());
    return names;
  }
  // A bundle runs only the policy that it was compiled from.
  if (!before.manifest_sha256.empty() || !after.manifest_sha256.empty()) return {};
  Names names = OtherPolicies(after, before);
  for (const std::string& name : OtherPolicies(before, after)) {
    if (std::ranges::count(after.names, name) == 0) names.insert(name);
  }
  return names;
}

// Compares the policies of the same name. One that a side lacks is compared with one that is empty.
// There is no result if one has errors.
llvm::Expected<std::optional<Differences>> CompareByName(const report::Operand& before,
                                                         const report::Operand& after,
                                                         LoadOptions load) {
  Differences all;
  for (const std::string& name : NamesToCompare(before.loaded, after.loaded)) {
    load.name = name;
    std::array<Policy, 2> sides;
    for (const size_t side : {0, 1}) {
      const report::Operand& file = side == 0 ? before : after;
      if (std::ranges::count(file.loaded.names, name) == 0) continue;
      CORDON_ASSIGN(report::Operand named, report::LoadOperand(file.name, load));
      if (!named.loaded.policy) {
        std::fputs(named.loaded.diagnostics.c_str(), stderr);
        return std::nullopt;
      }
      sides[side] = std::move(*named.loaded.policy);
    }
    for (Difference& difference : ComparePolicies(sides[0], sides[1])) {
      difference.note += (difference.note.empty() ? "in the policy " : ", in the policy ") + name;
      all.push_back(std::move(difference));
    }
  }
  return all;
}

llvm::Expected<int> Diff(const Arguments& arguments) {
  CORDON_ASSIGN(const report::Operand before,
                report::LoadOperand(arguments.before, arguments.load));
  CORDON_ASSIGN(const report::Operand after, report::LoadOperand(arguments.after, arguments.load));
  for (const report::Operand* const side : {&before, &after}) {
    if (!side->loaded.has_errors) continue;
    std::fputs(side->loaded.diagnostics.c_str(), stderr);
    return kExitFinding;
  }
  for (const std::string& assignment : arguments.load.set) {
    const std::string name = assignment.substr(0, assignment.find('='));
    if (std::ranges::count(before.loaded.params, name) == 0 &&
        std::ranges::count(after.loaded.params, name) == 0) {
      return MakeError("--set: neither policy has the param " + Quoted(name));
    }
  }
  Differences differences;
  if (before.loaded.policy && after.loaded.policy) {
    differences = ComparePolicies(*before.loaded.policy, *after.loaded.policy);
  }
  if (arguments.load.name.empty()) {
    CORDON_ASSIGN(std::optional<Differences> by_name, CompareByName(before, after, arguments.load));
    if (!by_name) return kExitFinding;
    std::ranges::move(*by_name, std::back_inserter(differences));
  }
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
}  // namespace cordon::cli::diff_command
