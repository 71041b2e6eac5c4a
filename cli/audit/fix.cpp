#include <unistd.h>

#include <iostream>
#include <memory>

#include <llvm/ADT/StringExtras.h>

#include "cli/audit/audit.h"
#include "cli/commands.h"
#include "compiler/format/format.h"
#include "compiler/syntax/source_text.h"
#include "runtime-enforcer/commands/changes/line_diff.h"
#include "runtime-enforcer/commands/learn/fixes.h"
#include "runtime-enforcer/commands/learn/suggest.h"
#include "support/text.h"

namespace cordon::cli::fix_command {
namespace {

struct Options {
  std::string run = "last";
  std::string policy;
  std::vector<std::string> apply;
};

llvm::Expected<std::vector<learn::PolicyFix>> Choose(const std::vector<std::string>& words,
                                                     const std::vector<learn::PolicyFix>& offered) {
  std::set<size_t> numbers;
  for (const llvm::StringRef word : words) {
    if (word == "all") return offered;
    size_t number = 0;
    if (word.getAsInteger(10, number) || number == 0 || number > offered.size()) {
      return MakeError("expected 'all' or numbers from 1 to " + std::to_string(offered.size()) +
                       ", not " + Quoted(word.str()));
    }
    numbers.insert(number);
  }
  std::vector<learn::PolicyFix> chosen;
  chosen.reserve(numbers.size());
  for (const size_t number : numbers) chosen.push_back(offered[number - 1]);
  return chosen;
}

llvm::Error PrintDiff(const learn::Fixes& fixes, const std::string& path,
                      const std::vector<learn::PolicyFix>& chosen) {
  CORDON_ASSIGN(const std::string changed, fixes.BytesWith(chosen));
  PrintLine("--- " + Printable(path) + "\n+++ " + Printable(path));
  std::fputs(overlay::UnifiedHunks(NormalizeText(fixes.bytes()), NormalizeText(changed)).c_str(),
             stdout);
  return llvm::Error::success();
}

std::vector<std::string> AskWhich() {
  std::fflush(stdout);
  std::fputs("Apply which? Give numbers, 'all', or nothing: ", stderr);
  std::string line;
  std::getline(std::cin, line);
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(line, words, ", \t");
  return {words.begin(), words.end()};
}

llvm::Error Offer(Options options, const std::string& store, const std::string& journal) {
  CORDON_ASSIGN(const learn::Tries tries, learn::ReadTries(journal));
  if (options.policy.empty()) {
    CORDON_ASSIGN(options.policy, learn::MainFileOf(store, tries));
    if (::access(options.policy.c_str(), F_OK) != 0)
      return MakeError("the run's policy " + Quoted(options.policy) +
                       " is not in this folder; name it with -p");
  }
  CORDON_ASSIGN(const learn::Fixes fixes, learn::Fixes::Find(tries, options.policy));
  const std::vector<learn::PolicyFix>& offered = fixes.offered();
  for (const std::string& note : fixes.notes()) PrintLine("# no rule for " + note);
  if (offered.empty()) {
    PrintLine("# Run " + Printable(tries.run) + " suggests no new rule.");
    return llvm::Error::success();
  }
  if (options.apply.empty()) {
    for (size_t i = 0; i < offered.size(); ++i)
      PrintLine("# " + std::to_string(i + 1) + ". " + offered[i].rule + ", for " + offered[i].why);
    CORDON_TRY(PrintDiff(fixes, options.policy, offered));
    if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDERR_FILENO) == 0) {
      PrintNotes({"nothing was changed; choose with --apply NUMBER,... or --apply all"});
      return llvm::Error::success();
    }
    options.apply = AskWhich();
  }
  CORDON_ASSIGN(const std::vector<learn::PolicyFix> chosen, Choose(options.apply, offered));
  if (chosen.empty()) return llvm::Error::success();
  CORDON_ASSIGN(const std::string changed, fixes.BytesWith(chosen));
  CORDON_TRY(RewritePolicyFile(options.policy, changed));
  for (const learn::PolicyFix& fix : chosen) PrintLine("added to " + fix.section + ": " + fix.rule);
  return llvm::Error::success();
}

void Declare(Command& root) {
  const auto options = std::make_shared<Options>();
  Command command = root.Subcommand(
      "fix", "Show the rules that would allow what a run was refused, and add those that you pick");
  command.Positional("RUN", options->run, "A run's id, its start, or 'last', which is the default")
      .Option("-p,--policy", "FILE", options->policy,
              "The run's policy file, if it is not in this folder")
      .List("--apply", "NUMBER", options->apply, "Add these rules, or 'all', without asking");
  Answer(command, [options] {
    return AskStore([&](audit::StoreSource& source) {
      return source.ForEachRun({.run = options->run}, [&](const audit::RunEntry& run) {
        return Offer(*options, source.index().store.root, audit::RunPaths{run.folder}.Journal());
      });
    });
  });
}

const Registration kRegistration("fix", Declare);

}  // namespace
}  // namespace cordon::cli::fix_command
