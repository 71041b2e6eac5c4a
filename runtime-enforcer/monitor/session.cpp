#include "runtime-enforcer/monitor/session.h"

#include <algorithm>

#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/forwarding_hold.h"
#include "runtime-enforcer/monitor/late_events.h"
#include "runtime-enforcer/monitor/outcome.h"
#include "runtime-enforcer/monitor/standby.h"

namespace cordon::enforcer {
namespace {

llvm::Error Append(const audit::Event& event, const Services& services, audit::Recorder& recorder) {
  if (std::ranges::count(event.details, "foretold", &audit::Detail::name) == 0)
    return recorder.Append(event);
  audit::Event rest = event;
  for (const std::unique_ptr<Service>& service : services) {
    if (auto* const refolder = dynamic_cast<Refolder*>(service.get()))
      rest.count -= refolder->Claim(rest);
  }
  return rest.count > 0 ? recorder.Append(rest) : llvm::Error::success();
}

}  // namespace

llvm::Error Session::Journal(const audit::Event& event) {
  // A guest or the gateway may name a call that never was, and so may a workload that has no calls.
  const int64_t last_call = roster_ == nullptr ? 0 : roster_->last_call();
  if (recorder_ != nullptr && (event.call < 0 || event.call > last_call)) {
    audit::Event nobodys = event;
    nobodys.call = 0;
    return Journal(nobodys);
  }
  // A sample of what an unused sandbox consumes would be out of date by the time it is written.
  if (event.kind == audit::EventKind::kResource && !event.verdict && is_on_standby())
    return llvm::Error::success();
  // With a count of 0 it is being folded, and its line comes later.
  if (recorder_ != nullptr && event.count > 0) CORDON_TRY(Append(event, services_, *recorder_));
  refused_ |= event.verdict && event.verdict != audit::EventVerdict::kAllow;
  return Each(&Service::OnEvent, event);
}

llvm::Error Session::WhenInUse(Callback begin) {
  if (!is_on_standby()) return begin();
  when_in_use_.push_back(std::move(begin));
  return llvm::Error::success();
}

llvm::Error Session::WhenHandedOut(Callback listen) {
  if (!is_on_standby()) return listen();
  when_handed_out_.push_back(std::move(listen));
  return llvm::Error::success();
}

llvm::Error Session::HandOut() {
  for (const Callback& listen : std::exchange(when_handed_out_, {})) CORDON_TRY(listen());
  return llvm::Error::success();
}

bool Session::IsStale() const {
  return std::ranges::any_of(services_, [](const std::unique_ptr<Service>& service) {
    const auto* const perishable = dynamic_cast<const Perishable*>(service.get());
    return perishable != nullptr && perishable->IsStale();
  });
}

llvm::Error Session::PutToUse(const audit::RunStart& start) {
  CORDON_TRY(recorder().Enter(start));
  for (const Callback& begin : std::exchange(when_in_use_, {})) CORDON_TRY(begin());
  return llvm::Error::success();
}

llvm::Error Session::Begin() {
  roster_ = FindService<CallRoster>(*this);
  while (live_ < services_.size()) CORDON_TRY(services_[live_++]->Begin(*this));
  return llvm::Error::success();
}

size_t Session::AdmitOutput(size_t bytes) {
  for (size_t i = 0; i < live_; ++i) bytes = services_[i]->AdmitOutput(bytes);
  return bytes;
}

llvm::Error Session::Ask(const Question& question) {
  for (size_t i = 0; i < live_; ++i) {
    CORDON_ASSIGN(const bool taken, services_[i]->Ask(question));
    if (taken) return llvm::Error::success();
  }
  return question.answer(false);
}

void Session::Finish(audit::RunEnd& end) {
  // In their order, so that alerts, which are last, see what the others journal at the end.
  for (size_t i = 0; i < live_; ++i) {
    if (llvm::Error error = services_[i]->Finish(end)) Break(end.outcome, std::move(error));
  }
  live_ = 0;
}

std::string Session::Summary(const std::string& syscalls) const {
  std::string text;
  for (const std::unique_ptr<Service>& service : services_) text += service->Summary();
  text += syscalls;
  if (recorder_ != nullptr && refused_ && !text.empty())
    text += "  see: cordon audit query --run " + recorder_->run_id() + "\n";
  return text + notes_;
}

llvm::Error WhenHandedOut(LiveRun& run, LiveRun::Callback listen) {
  return dynamic_cast<Session&>(run).WhenHandedOut(std::move(listen));
}

llvm::Error WhenInUse(LiveRun& run, LiveRun::Callback begin) {
  return dynamic_cast<Session&>(run).WhenInUse(std::move(begin));
}

llvm::Error CatchUp(LiveRun& run) {
  for (const std::unique_ptr<Service>& service : dynamic_cast<Session&>(run).services()) {
    if (auto* const batcher = dynamic_cast<Batcher*>(service.get())) CORDON_TRY(batcher->CatchUp());
  }
  return llvm::Error::success();
}

llvm::Expected<std::vector<int>> HoldDescriptors(LiveRun& run) {
  std::vector<int> all;
  for (const std::unique_ptr<Service>& service : dynamic_cast<Session&>(run).services()) {
    auto* const hold = dynamic_cast<ForwardingHold*>(service.get());
    if (hold == nullptr) continue;
    CORDON_ASSIGN(const std::vector<int> descriptors, hold->HoldDescriptors());
    all.insert(all.end(), descriptors.begin(), descriptors.end());
  }
  return all;
}

void Break(audit::Outcome& outcome, llvm::Error error) {
  std::string message = llvm::toString(std::move(error));
  if (outcome.kind == audit::OutcomeKind::kError && outcome.message != message)
    message = outcome.message + "; and " + message;
  outcome = BrokenRun(std::move(message));
}

}  // namespace cordon::enforcer
