#include "runtime-enforcer/commands/calls/call_facts.h"

#include <algorithm>
#include <csignal>

#include "compiler/policy/kernel_abi.h"
#include "runtime-enforcer/services/egress/host_authorities.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxJournalledCommandBytes = 1 << 20;

}  // namespace

ReservedVariables::ReservedVariables(const Policy& policy, const std::vector<EnvRule>& env) {
  for (const EnvRule& rule : env) {
    const bool names_authorities =
        std::ranges::count(kTrustVariables, rule.name) > 0 ||
        (rule.value && rule.value->find("/dev/cordon/ca.") != std::string::npos);
    if (names_authorities) reasons_[rule.name] = "it names the authorities that the sandbox trusts";
  }
  for (const SecretRule& secret : policy.network.secrets) {
    const std::string reason = "it belongs to the secret at " + Printable(secret.origin.ToString());
    reasons_[secret.name] = reason;
    if (secret.form == SecretRule::Form::kSigV4) reasons_[std::string(kAwsKeyIdVariable)] = reason;
  }
}

llvm::Error ReservedVariables::Check(const CallRequest& request) const {
  for (const auto& [name, value] : request.variables) {
    if (const auto found = reasons_.find(name); found != reasons_.end())
      return MakeError("a call cannot set " + Quoted(name) + ": " + found->second);
  }
  return llvm::Error::success();
}

audit::CallStart FactsOf(const CallRequest& request) {
  audit::CallStart facts{.labels = request.labels,
                         .folder = request.folder,
                         .has_terminal = request.terminal.has_value(),
                         .in_background = request.in_background,
                         .is_builtin = request.is_builtin};
  if (request.time_limit) facts.time_limit_ms = request.time_limit->count();
  for (const auto& [name, value] : request.variables) facts.variables.push_back(name);
  size_t left = kMaxJournalledCommandBytes;
  for (const std::string& word : request.command) {
    facts.command.push_back(word.substr(0, left));
    facts.command_is_cut = word.size() >= left;
    if (facts.command_is_cut) break;
    left -= word.size() + 1;
  }
  return facts;
}

calls::Start OrderFor(CallRequest request) {
  calls::Start order{.command = std::move(request.command),
                     .folder = std::move(request.folder),
                     .terminal = request.terminal,
                     .is_contained = request.time_limit && !request.keeps_processes,
                     .in_background = request.in_background,
                     .has_input = request.has_input,
                     .joins_output = request.joins_output};
  if (request.is_builtin) order.command.emplace(order.command.begin(), kCallServerPath);
  for (const auto& [name, value] : request.variables) order.variables.push_back(name + "=" + value);
  return order;
}

audit::Event EventOf(Transfer file, int64_t call, audit::Basis basis) {
  audit::Event event{.kind = audit::EventKind::kFile,
                     .basis = basis,
                     .target = std::move(file.path),
                     .details = {{"direction", std::string(file.is_inward ? "in" : "out")},
                                 {"size", static_cast<int64_t>(file.size)},
                                 {"digest", std::move(file.digest)}},
                     .call = call};
  if (file.error != 0) {
    const std::optional<std::string_view> name = ErrnoName(static_cast<uint16_t>(file.error));
    event.details.push_back({"error", name ? std::string(*name) : std::to_string(file.error)});
  }
  return event;
}

audit::Event EventOf(calls::Signal signal) {
  return {.kind = audit::EventKind::kLifecycle,
          .target = "call",
          .details = {{"phase", std::string("call-signal")}, {"signal", int64_t{signal.number}}},
          .call = signal.call};
}

audit::Outcome WithCause(audit::Outcome outcome, const std::vector<Denial>& denials) {
  using audit::OutcomeKind;
  if (outcome.kind != OutcomeKind::kSignaled || outcome.signal != SIGKILL) return outcome;
  for (const Denial& denial : denials) {
    if (denial.verdict != "kill") continue;
    if (denial.kind == "syscall") {
      outcome.kind = OutcomeKind::kPolicyKill;
      outcome.message =
          "the command was killed at " + Printable(denial.target) + " by " + Printable(denial.rule);
    } else if (denial.target == "memory") {
      outcome.kind = OutcomeKind::kOutOfMemory;
      outcome.message = "the command ran out of memory and was killed by " + Printable(denial.rule);
    }
  }
  return outcome;
}

}  // namespace cordon::enforcer
