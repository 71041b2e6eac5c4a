#include "runtime-enforcer/tiers/run.h"

#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "support/text.h"

namespace cordon::cli {
namespace {

struct RunFlags {
  enforcer::AdmissionRequest asked;
  std::string isolation;
  std::vector<std::string> labels;
  std::vector<std::string> command;
  enforcer::ConfigFlags config;
};

llvm::Expected<std::map<std::string, std::string>> ParseLabels(
    const std::vector<std::string>& flags) {
  std::map<std::string, std::string> labels;
  for (const std::string& flag : flags) {
    const size_t equals = flag.find('=');
    if (equals == 0 || equals == std::string::npos || !IsUtf8(flag)) {
      return MakeError("--label takes KEY=VALUE in UTF-8, not " + Quoted(flag));
    }
    if (!labels.emplace(flag.substr(0, equals), flag.substr(equals + 1)).second) {
      return MakeError("--label " + Quoted(flag.substr(0, equals)) + " is given twice");
    }
  }
  return labels;
}

llvm::Expected<enforcer::RunResult> LoadAndRun(const RunFlags& flags) {
  if (flags.command.empty())
    return MakeError("expected a command: cordon run -p FILE -- COMMAND...");
  CORDON_ASSIGN(AcceptMissing accept, AcceptMissing::Parse(flags.asked.accept_missing));
  CORDON_ASSIGN(auto labels, ParseLabels(flags.labels));
  CORDON_ASSIGN(const enforcer::Admission admitted, enforcer::Admit(flags.asked));
  // Warnings are for `cordon check`: a run that refused nothing says nothing.
  if (!admitted.loaded.policy) {
    std::fputs(admitted.loaded.diagnostics.c_str(), stderr);
    return MakeError("the policy has errors, so nothing was run");
  }
  return enforcer::Run({flags.asked, admitted, flags.command, ParseIsolation(flags.isolation),
                        std::move(accept), std::move(labels), flags.config});
}

int Run(const RunFlags& flags) {
  llvm::Expected<enforcer::RunResult> result = LoadAndRun(flags);
  if (!result) return Fail(result.takeError(), enforcer::kExitCannotGoOn);
  const audit::Outcome& outcome = result->outcome;
  std::fputs(result->summary.c_str(), stderr);
  if (outcome.kind == audit::OutcomeKind::kError)
    return Fail(MakeError(outcome.message), outcome.status);
  if (!outcome.message.empty()) std::fprintf(stderr, "cordon: %s\n", outcome.message.c_str());
  enforcer::PassOn(result->interrupt);
  return outcome.status;
}

void Declare(Command& root) {
  const auto flags = std::make_shared<RunFlags>();
  root.Subcommand("run", "Run a command under a policy, and keep a signed record of it")
      .UsageStatus(enforcer::kExitCannotGoOn)
      .Option("-p,--policy", "FILE|DIR", flags->asked.path, "A policy file, or a compiled bundle")
      .Required()
      .Option("--name", "POLICY", flags->asked.load.name,
              "Which policy, where the file has several")
      .Repeated("--set", "PARAM=VALUE", flags->asked.load.set, "Give a param its value")
      .Repeated("--trust", "FILE", flags->asked.trust,
                "Run only a bundle that this public key signed")
      .Choice("--isolation", {"language", "process", "namespace", "gvisor", "microvm"},
              flags->isolation, "Raise the policy's isolation level")
      .Repeated("--label", "KEY=VALUE", flags->labels, "Tag the run, for later queries")
      .List("--accept-missing", "FEATURE", flags->asked.accept_missing,
            "Go on without a feature; the record says so")
      .Option("--config", "FILE", flags->config.file,
              "The operator's bindings; config.json in the store by default")
      .Repeated("--secret", "NAME=SOURCE", flags->config.secrets,
                "Read a secret from env:VARIABLE, file:PATH or command:SHELL")
      .Repeated("--sink", "NAME=SINK", flags->config.sinks,
                "Send alerts to stderr, syslog, command:SHELL or a URL")
      .Option("--approver", "SHELL", flags->config.approver, "A command that answers each `ask`")
      .Option("--approval-timeout", "TIME", flags->config.approval_timeout,
              "How long an `ask` waits before it is denied")
      .AfterDashes(flags->command)
      .Action([flags] { return Run(*flags); });
}

const Registration kRegistration("run", Declare);

}  // namespace
}  // namespace cordon::cli
