// The server's side of one sandbox. The object lives at least until its monitor has ended.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/commands/serve/owner_protocol.h"
#include "runtime-enforcer/os/event_loop.h"

namespace cordon::enforcer::serve {

class ServedSandbox {
 public:
  using Pointer = std::shared_ptr<ServedSandbox>;

  // `started` is called once: when the sandbox takes calls, or when it has ended before that.
  static Pointer Start(EventLoop& loop, UniqueFd channel, const owner::Launch& launch,
                       std::function<void(const Pointer& sandbox)> started);

  ServedSandbox(EventLoop& loop, UniqueFd channel);

  const owner::Ready& facts() const { return facts_; }
  const std::string& run() const { return facts_.run; }

  bool has_ended() const { return report_.has_value(); }
  const RunReport& report() const;  // The whole run's, once it has ended.
  Failure EndedFailure() const;     // For a request that the end cut off.

  // `done` gets nothing if the sandbox ends first. If it has ended already, `done` is called now.
  void Ask(const owner::ToMonitor& message, std::function<void(std::optional<owner::Done>)> done);

  // Why a call broke off. That is `error`, unless the sandbox was ending at the time.
  void Explain(llvm::Error error, std::function<void(const Failure&)> done);

  void Stop(const std::string& reason);
  // Calls `ended` once the record is signed, which may be now.
  void WhenEnded(std::function<void()> ended);

  std::function<void(const ApprovalRequest&)> on_question;

 private:
  void On(owner::Ready& ready);
  static void On(const owner::Notes& notes);
  void On(owner::Done& done);
  void On(const ApprovalRequest& question) const;
  void On(RunReport& report);

  EventLoop& loop_;
  Pointer self_;
  std::optional<Link<owner::ServerEnd>> link_;
  std::function<void(const Pointer&)> started_;
  std::deque<std::function<void(std::optional<owner::Done>)>> asked_;
  std::vector<std::function<void()>> when_ended_;
  owner::Ready facts_;
  std::optional<RunReport> report_;
};

}  // namespace cordon::enforcer::serve
