// Holds each `ask` until a person, the operator's command or a timeout answers it, and journals the
// answer before anything acts on it. It lives in the monitor.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/approval.h"
#include "support/child_process.h"

namespace cordon::enforcer {

class Broker {
 public:
  using Reply = std::function<llvm::Error(bool allow)>;

  static constexpr size_t kMaxWaiting = 64;

  llvm::Error Configure(const OperatorConfig& config);
  void Begin(LiveRun& run) { run_ = &run; }

  // Shows `listener` each question that begins to wait.
  void OnQuestion(std::function<llvm::Error(const ApprovalRequest&)> listener) {
    listener_ = std::move(listener);
  }

  // Calls `reply` once, now or later. `ticket` is the asker's own number for Withdraw, or 0.
  llvm::Error Ask(ApprovalRequest request, uint64_t ticket, Reply reply);
  llvm::Error Withdraw(uint64_t ticket);

  std::vector<ApprovalRequest> Waiting() const;
  // False if no such question waits.
  llvm::Expected<bool> Resolve(const std::string& id, Answer answer, const std::string& approver);

  // Forgets the answers that were given for the whole run, because a reload replaces the rules
  // behind them.
  void ForgetNetworkAnswers();

  llvm::Error OnChildEnded(pid_t child, int status);
  // Withdraws the waiting questions, and any that are asked later.
  llvm::Error Finish();

 private:
  using Clock = std::chrono::steady_clock;
  using Key = std::tuple<std::string, std::string, std::string, std::string, std::string>;

  struct Held {
    ApprovalRequest request;
    uint64_t ticket = 0;
    Reply reply;
    Clock::time_point deadline;
  };
  struct Ruling {
    Answer answer;
    std::string approver;
    std::string error;
  };

  static Key KeyOf(const ApprovalRequest& request);
  static ApprovalRequest Shown(const Held& held);
  llvm::Error Journal(const ApprovalRequest& request, const Ruling& ruling);
  llvm::Error Settle(const std::function<bool(const Held&)>& chosen, const Ruling& ruling);
  llvm::Error Rule(const Held& held, const Ruling& ruling);
  llvm::Error AskTheCommand();

  std::string approver_;
  std::chrono::milliseconds timeout_ = std::chrono::minutes(2);
  LiveRun* run_ = nullptr;
  std::function<llvm::Error(const ApprovalRequest&)> listener_;
  std::list<Held> waiting_;
  std::set<Key> granted_;  // Granted for the rest of the run.
  std::optional<ChildProcess> command_;
  UniqueFd answer_;  // The command's standard output.
  uint64_t too_many_ = 0;
  bool ticking_ = false;
  bool finished_ = false;
};

}  // namespace cordon::enforcer
