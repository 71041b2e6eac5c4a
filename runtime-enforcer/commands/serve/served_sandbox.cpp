#include "runtime-enforcer/commands/serve/served_sandbox.h"

#include <cstdio>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/commands/serve/later.h"
#include "support/text.h"

namespace cordon::enforcer::serve {

ServedSandbox::ServedSandbox(EventLoop& loop, UniqueFd channel) : loop_(loop) {
  // What is queued for a monitor is bounded by the clients' unanswered requests.
  link_.emplace(owner::ServerEnd(std::move(channel), owner::kMaxMessageBytes), SIZE_MAX,
                owner::kViolation);
  link_->Attach(loop, Infallible([this](owner::ToServer& message) {
                  std::visit([this](auto& each) { this->On(each); }, message);
                }),
                Infallible([this] {
                  RunReport report = RunReport::Failed("the sandbox's monitor died");
                  report.run = run();
                  if (!has_ended()) On(report);
                }));
}

ServedSandbox::Pointer ServedSandbox::Start(EventLoop& loop, UniqueFd channel,
                                            const owner::Launch& launch,
                                            std::function<void(const Pointer&)> started) {
  auto sandbox = std::make_shared<ServedSandbox>(loop, std::move(channel));
  sandbox->self_ = sandbox;
  sandbox->started_ = std::move(started);
  llvm::cantFail(sandbox->link_->Post(launch));
  return sandbox;
}

const RunReport& ServedSandbox::report() const {
  CORDON_CHECK(report_.has_value(), "only a sandbox that has ended has a report");
  return *report_;
}

Failure ServedSandbox::EndedFailure() const {
  return {Code::kSandboxEnded, "the sandbox has ended: " + report().outcome.message};
}

void ServedSandbox::Ask(const owner::ToMonitor& message,
                        std::function<void(std::optional<owner::Done>)> done) {
  if (has_ended()) return done(std::nullopt);
  asked_.push_back(std::move(done));
  llvm::cantFail(link_->Post(message));
}

void ServedSandbox::Explain(llvm::Error error, std::function<void(const Failure&)> done) {
  // A monitor that is ending its run no longer answers.
  Ask(owner::Ping{},
      [this, failure = Failure::Of(std::move(error)), done = std::move(done)](
          const std::optional<owner::Done>& alive) { done(alive ? failure : EndedFailure()); });
}

void ServedSandbox::Stop(const std::string& reason) {
  if (!has_ended()) llvm::cantFail(link_->Post(owner::Stop{reason}));
}

void ServedSandbox::WhenEnded(std::function<void()> ended) {
  if (has_ended()) return ended();
  when_ended_.push_back(std::move(ended));
}

void ServedSandbox::On(owner::Ready& ready) {
  facts_ = std::move(ready);
  std::exchange(started_, nullptr)(self_);
}

// The sandbox's own standard error leads to the same pipe, so these may hold any bytes.
void ServedSandbox::On(const owner::Notes& notes) {
  for (const llvm::StringRef line : llvm::split(notes.lines, '\n')) {
    if (!line.empty()) std::fprintf(stderr, "%s\n", Pasteable(line).c_str());
  }
}

void ServedSandbox::On(owner::Done& done) {
  CORDON_CHECK(!asked_.empty(), "a monitor answers only what it was asked");
  const auto asker = std::move(asked_.front());
  asked_.pop_front();
  asker(std::move(done));
}

void ServedSandbox::On(const ApprovalRequest& question) const {
  if (on_question) on_question(question);
}

void ServedSandbox::On(RunReport& report) {
  report_ = std::move(report);
  on_question = nullptr;
  link_->Detach();
  Later(loop_, [self = self_] { self->link_.reset(); });
  if (started_) std::exchange(started_, nullptr)(self_);
  for (const auto& asker : std::exchange(asked_, {})) asker(std::nullopt);
  for (const auto& ended : std::exchange(when_ended_, {})) ended();
  self_.reset();
}

}  // namespace cordon::enforcer::serve
