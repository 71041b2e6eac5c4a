// A run's journal and its services, from the run's entry in the ledger to its end.
#pragma once

#include <optional>
#include <string>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/os/event_loop.h"

namespace cordon::enforcer {

class CallRoster;

class Session final : public LiveRun {
 public:
  Session(audit::Recorder& recorder, const Services& services)
      : recorder_(&recorder), services_(services) {}
  // For use inside a virtual machine, where events go only to the services.
  explicit Session(const Services& services) : services_(services) {}

  audit::Recorder& recorder() override {
    CORDON_CHECK(recorder_ != nullptr, "a guest's services do not use the store");
    return *recorder_;
  }
  llvm::Error Journal(const audit::Event& event) override;
  void Watch(int fd, short events, Callback ready) override {
    loop_.Watch(fd, events, std::move(ready));
  }
  void Unwatch(int fd) override { loop_.Unwatch(fd); }
  void Every(std::chrono::milliseconds period, Callback tick) override {
    loop_.Every(period, std::move(tick));
  }
  void End(audit::Outcome outcome) override {
    if (!ending_) ending_ = std::move(outcome);
  }

  const Services& services() const { return services_; }
  EventLoop& loop() { return loop_; }
  const std::optional<audit::Outcome>& ending() const { return ending_; }

  // Calls `method` of each service that has begun, until one fails.
  template <typename Method, typename... Arguments>
  llvm::Error Each(Method method, const Arguments&... arguments) {
    for (size_t i = 0; i < live_; ++i) CORDON_TRY(((*services_[i]).*method)(arguments...));
    return llvm::Error::success();
  }

  // See standby.h.
  bool is_on_standby() const { return recorder_ != nullptr && recorder_->is_reserved(); }
  llvm::Error WhenInUse(Callback begin);
  llvm::Error WhenHandedOut(Callback listen);
  bool IsStale() const;
  // These two end the standby, in this order and in one round of the loop.
  llvm::Error HandOut();
  llvm::Error PutToUse(const audit::RunStart& start);

  llvm::Error Begin();
  size_t AdmitOutput(size_t bytes);
  // Denies the question if no service takes it.
  llvm::Error Ask(const Question& question);
  // A service's error becomes the outcome.
  void Finish(audit::RunEnd& end);
  // Adds lines to the summary.
  void Note(const std::string& lines) { notes_ += lines; }
  // The services' lines, then `syscalls`, then where to read more.
  std::string Summary(const std::string& syscalls) const;

 private:
  audit::Recorder* recorder_ = nullptr;
  const Services& services_;
  const CallRoster* roster_ = nullptr;
  size_t live_ = 0;
  bool refused_ = false;
  std::string notes_;
  std::vector<Callback> when_handed_out_;
  std::vector<Callback> when_in_use_;
  EventLoop loop_;
  std::optional<audit::Outcome> ending_;
};

// Makes `error` the outcome, after any earlier error.
void Break(audit::Outcome& outcome, llvm::Error error);

}  // namespace cordon::enforcer
