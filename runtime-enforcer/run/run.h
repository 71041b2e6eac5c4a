// One run, from a checked policy to its signed record.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/store/run_facts.h"
#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"
#include "runtime-enforcer/admission/admission.h"
#include "runtime-enforcer/admission/config.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

struct RunRequest {
  const AdmissionRequest& asked;
  const Admission& admitted;  // Must hold a policy.
  std::vector<std::string> command;
  std::optional<Isolation> isolation;  // May only raise the policy's level.
  AcceptMissing accept_missing;
  std::map<std::string, std::string> labels;
  ConfigFlags config;
  Services services;         // The caller's own. They come before those that the policy needs.
  std::string continues;     // The run whose changes the overlays start with, if any.
  std::string from;          // The snapshot whose files the sandbox starts with, if any.
  std::string replaces;      // For a roll-back, the id of the run whose place this one takes.
  bool is_detached = false;  // Only then can its files be saved.
  std::optional<std::chrono::milliseconds> idle_limit;  // If it is detached and has no owner.
};

struct RunResult {
  audit::Outcome outcome;
  std::string summary;  // A summary of the refusals, for standard error.
  Interrupt interrupt = Interrupt::kNone;
};

// An error means that nothing ran. The caller must have no other thread or child.
llvm::Expected<RunResult> Run(RunRequest request);

// Re-raises the Ctrl-C that ended the command, so that a calling script stops too.
void PassOn(Interrupt interrupt);

}  // namespace cordon::enforcer
