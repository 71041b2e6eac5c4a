// cordon test and cordon explain: what a policy says to given attempts.
#include <algorithm>
#include <cstdio>
#include <memory>

#include "audit/store/layout.h"
#include "cli/commands.h"
#include "compiler/report/test_report.h"
#include "runtime-enforcer/levels/level_guards.h"
#include "support/text.h"

namespace cordon::cli {
namespace {

struct Arguments {
  std::vector<std::string> files;
  std::string file;
  std::string verb;
  std::vector<std::string> what;
  std::string format = "text";
  std::string arch{ArchName(kHostArch)};
  std::string level = "language";
  LoadOptions load{.keep_required_params = true};
};

report::Surroundings SurroundingsOf(const Arguments& arguments) {
  report::Surroundings surroundings{*ParseArch(arguments.arch), enforcer::RefusingGuards,
                                    *ParseIsolation(arguments.level)};
  llvm::Expected<std::string> store = audit::StoreLocation();
  if (store) surroundings.store = *store;
  llvm::consumeError(store.takeError());
  return surroundings;
}

int Test(const Arguments& arguments) {
  int status = kExitOk;
  std::vector<report::FileResult> results;
  for (const std::string& name : arguments.files) {
    llvm::Expected<report::Operand> file = report::LoadOperand(name, arguments.load);
    if (!file) {
      results.push_back({Printable(name), llvm::toString(file.takeError())});
      status = Fail(MakeError(results.back().error), kExitUsage);
      continue;
    }
    results.push_back(report::RunTests(*file, SurroundingsOf(arguments)));
    std::fputs(results.back().error.c_str(), stderr);
    if (!results.back().Passed()) status = std::max(status, kExitFinding);
  }
  std::fputs(report::FormatTests(results, arguments.format).c_str(), stdout);
  return status;
}

int Explain(const Arguments& arguments) {
  llvm::Expected<Attempt> attempt = ParseAttempt(arguments.verb, arguments.what);
  if (!attempt) return Fail(attempt.takeError(), kExitUsage);
  llvm::Expected<report::Operand> file = report::LoadOperand(arguments.file, arguments.load);
  if (!file) return Fail(file.takeError(), kExitUsage);
  if (!file->loaded.policy) {
    std::fputs(file->loaded.diagnostics.c_str(), stderr);
    return kExitFinding;
  }
  std::fputs(report::Explain(*file, SurroundingsOf(arguments), *attempt, arguments.format).c_str(),
             stdout);
  return kExitOk;
}

Command& AddOptions(Command& command, Arguments& arguments,
                    const std::vector<std::string>& formats) {
  return command.Choice("--format", formats, arguments.format, "How to report (default: text)")
      .Choice("--arch", {"x86_64", "aarch64"}, arguments.arch,
              "For syscalls (default: this host's)")
      .Choice("--isolation", {"language", "process", "namespace", "gvisor", "microvm"},
              arguments.level, "Answer for this level, if it is above the policy's")
      .Repeated("--set", "NAME=VALUE", arguments.load.set, "Give a param a value")
      .Option("--name", "POLICY", arguments.load.name, "The main policy, in a file with several");
}

void DeclareTest(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  arguments->load.with_tests = true;
  Command command = root.Subcommand("test", "Run the test blocks of policy files");
  command.Positionals("FILE", arguments->files, "Policy files, or folders of compiled bundles")
      .Required();
  AddOptions(command, *arguments, {"text", "json", "junit"}).Action([arguments] {
    return Test(*arguments);
  });
}

void DeclareExplain(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  Command command = root.Subcommand("explain", "Say what a policy does to one attempt, and why");
  command.Positional("FILE", arguments->file, "A policy file, or the folder of a compiled bundle")
      .Required()
      .Positional("KIND", arguments->verb,
                  "read, write, execute, connect, http, fetch, push, delete, tool, syscall, "
                  "import, builtin or attribute")
      .Required()
      .Positionals(
          "WHAT", arguments->what,
          "PATH, HOST:PORT, METHOD URL, URL to REF, 'NAME(ARGUMENT, ...)' or NAME, as in a test")
      .Required();
  AddOptions(command, *arguments, {"text", "json"}).Action([arguments] {
    return Explain(*arguments);
  });
}

const Registration kTestRegistration("test", DeclareTest);
const Registration kExplainRegistration("explain", DeclareExplain);

}  // namespace
}  // namespace cordon::cli
