#include "cli/run/run_flags.h"

#include <cstdio>

#include "runtime-enforcer/run/report_file.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::cli {

void EnforcementFlags::Declare(Command& command) {
  command.Option("-p,--policy", "FILE|DIR", asked_.path, "A policy file, or a compiled bundle")
      .Required()
      .Option("--name", "POLICY", asked_.load.name, "Which policy, where the file has several")
      .Repeated("--set", "PARAM=VALUE", asked_.load.set, "Give a param its value")
      .Repeated("--trust", "FILE", asked_.trust, "Run only a bundle that this public key signed")
      .Choice("--isolation", {"language", "process", "namespace", "gvisor", "microvm"}, isolation_,
              "Raise the policy's isolation level")
      .Repeated("--label", "KEY=VALUE", labels_, "Tag the run, for later queries")
      .Option("--continue", "RUN", continues_, "Start the overlays with that run's changes")
      .List("--accept-missing", "FEATURE", asked_.accept_missing,
            "Go on without a feature; the record says so")
      .Option("--config", "FILE", config_.file,
              "The operator's bindings; config.json in the store by default")
      .Repeated("--secret", "NAME=SOURCE", config_.secrets,
                "Read a secret from env:VARIABLE, file:PATH or command:SHELL")
      .Repeated("--sink", "NAME=SINK", config_.sinks,
                "Send alerts to stderr, syslog, command:SHELL or a URL")
      .Option("--approver", "SHELL", config_.approver, "A command that answers each `ask`")
      .Option("--approval-timeout", "TIME", config_.approval_timeout,
              "How long an `ask` waits before it is denied");
}

llvm::Expected<enforcer::RunRequest> EnforcementFlags::Admit() {
  CORDON_ASSIGN(AcceptMissing accept, AcceptMissing::Parse(asked_.accept_missing));
  CORDON_ASSIGN(auto labels, ParseLabels(labels_));
  CORDON_ASSIGN(admitted_, enforcer::Admit(asked_));
  // Warnings are left to `cordon check`. A run that refused nothing prints nothing.
  if (!admitted_.loaded.policy) {
    policy_errors_ = admitted_.loaded.diagnostics;
    std::fputs(policy_errors_.c_str(), stderr);
    return MakeError("the policy has errors, so nothing was run");
  }
  return enforcer::RunRequest{asked_,
                              admitted_,
                              {},
                              ParseIsolation(isolation_),
                              std::move(accept),
                              std::move(labels),
                              config_,
                              {},
                              continues_};
}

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

llvm::Expected<std::optional<std::chrono::milliseconds>> ParseTimeFlag(const std::string& flag,
                                                                       const std::string& text) {
  const std::optional<std::chrono::milliseconds> time = ParseDuration(text);
  if (text.empty() || (time && time->count() > 0 && *time <= kMaxTimeLimit)) return time;
  return MakeError(flag + " takes a time such as 90s or 1h30m, from 1ms to 3650d, not " +
                   Quoted(text));
}

void PrintDenials(const enforcer::RunReport& report) {
  if (const std::string lines = report.DenialLines(); !lines.empty()) {
    std::fprintf(stderr,
                 "cordon: the policy refused:\n%s  see: cordon audit query --run %s --call %s\n",
                 lines.c_str(), report.run.c_str(), std::to_string(report.call).c_str());
  }
}

int WithReport(const std::string& path, const std::string& context_of_failure,
               llvm::function_ref<llvm::Expected<enforcer::RunReport>()> work) {
  std::optional<enforcer::ReportFile> file;
  if (!path.empty()) {
    llvm::Expected<enforcer::ReportFile> opened = enforcer::ReportFile::Open(path);
    if (!opened) return Fail(opened.takeError(), enforcer::kExitCannotGoOn);
    file = std::move(*opened);
  }
  llvm::Expected<enforcer::RunReport> result = work();
  enforcer::RunReport report;
  if (result) {
    report = std::move(*result);
    if (report.outcome.kind == audit::OutcomeKind::kError) {
      Fail(MakeError(report.outcome.message), report.outcome.status);
    } else if (!report.outcome.message.empty()) {
      std::fprintf(stderr, "cordon: %s\n", report.outcome.message.c_str());
    }
  } else {
    std::string message = context_of_failure;
    llvm::handleAllErrors(result.takeError(), [&](const llvm::ErrorInfoBase& info) {
      message += info.message() + "\n";
      Fail(MakeError(info.message()), enforcer::kExitCannotGoOn);
    });
    message.pop_back();
    report = enforcer::RunReport::Failed(std::move(message));
  }
  if (llvm::Error error = file ? file->Write(report) : llvm::Error::success())
    return Fail(std::move(error), enforcer::kExitCannotGoOn);
  return report.outcome.status;
}

}  // namespace cordon::cli
