#include "runtime-enforcer/commands/serve/pool.h"

#include <algorithm>
#include <cstdio>
#include <thread>

namespace cordon::enforcer::serve {
namespace {

using Pointer = ServedSandbox::Pointer;

// Long enough for the first call in the sandbox that was taken, which a refill would slow down.
constexpr std::chrono::milliseconds kRefillDelay{5};
constexpr std::chrono::milliseconds kFirstRetryDelay{1'000};
constexpr std::chrono::milliseconds kLastRetryDelay{60'000};
// Bounds the age of what a sandbox took from the config and the host.
constexpr std::chrono::minutes kLongestStandby{10};
constexpr size_t kMostStarting = 64;  // The launcher's socket has room for their requests.
constexpr const char* kUnused = "it was never used";

}  // namespace

Pool::Pool(EventLoop& loop, const Launcher& launcher, size_t size)
    : loop_(loop),
      launcher_(launcher),
      size_(size),
      cores_(std::clamp<size_t>(std::thread::hardware_concurrency(), 2, kMostStarting / 4)) {
  Refill();
}

void Pool::Get(Order order) {
  ++in_use_;
  if (ready_.empty() || !order.launch.snapshot.empty() || !order.launch.claim) {
    waiting_.push_back(std::move(order));
    return StartOrders();
  }
  const Pointer sandbox = std::move(ready_.front());
  ready_.pop_front();
  sandbox->Ask(*order.launch.claim, [this, sandbox, order](const std::optional<owner::Done>& done) {
    RefillAfter(kRefillDelay);
    if (done && done->ok) return Deliver(order, sandbox);
    // The host has changed since it was built, and so since the others were.
    sandbox->Stop(kUnused);
    if (done) Discard();
    waiting_.push_back(order);
    StartOrders();
  });
}

void Pool::Deliver(const Order& order, llvm::Expected<Pointer> sandbox) {
  if (sandbox) {
    (*sandbox)->WhenEnded([this] { --in_use_; });
  } else {
    --in_use_;
  }
  order.done(std::move(sandbox));
}

// A start waits on its children much of the time, so several share a core. More would only delay
// them all.
void Pool::StartOrders() {
  while (!waiting_.empty() && starting_ < 4 * cores_) {
    const Order order = std::move(waiting_.front());
    waiting_.pop_front();
    if (!order.is_wanted()) {
      Deliver(order, Refusal(Code::kCancelled, "the sandbox is no longer wanted"));
      continue;
    }
    ++starting_;
    Launch(order.launch, [this, order](llvm::Expected<Pointer> sandbox) {
      --starting_;
      Deliver(order, std::move(sandbox));
      Later(loop_, [this] { StartOrders(); });
    });
  }
}

void Pool::Launch(const owner::Launch& launch,
                  const std::function<void(llvm::Expected<Pointer>)>& started) {
  llvm::Expected<UniqueFd> channel = launcher_.Launch();
  if (!channel) return started(Refusal(Code::kStartFailed, llvm::toString(channel.takeError())));
  const auto on_start = [this, started](const Pointer& sandbox) {
    if (!sandbox->has_ended()) {
      Tell(sandbox->facts().notes);
      return started(sandbox);
    }
    const RunReport& report = sandbox->report();
    const std::string text = report.outcome.message + "\n" + report.DenialLines();
    started(Refusal(Code::kStartFailed, text.substr(0, text.size() - 1)));
  };
  ++monitors_;
  ServedSandbox::Start(loop_, std::move(*channel), launch, on_start)->WhenEnded([this] {
    --monitors_;
  });
}

void Pool::RefillAfter(std::chrono::milliseconds delay) {
  if (!refill_.is_set()) refill_.Set(delay, [this] { Refill(); });
}

// Half of the cores are left to the sandboxes that are in use.
void Pool::Refill() {
  while (ready_.size() + filling_ < size_ && filling_ < cores_ / 2 && !refill_.is_set()) {
    ++filling_;
    Launch({}, [this](llvm::Expected<Pointer> sandbox) {
      --filling_;
      if (!sandbox) return OnStandbyFailed(llvm::toString(sandbox.takeError()));
      OnStandby(*sandbox);
    });
  }
}

void Pool::OnStandby(const Pointer& sandbox) {
  if (ready_.size() >= size_) return sandbox->Stop(kUnused);
  retry_delay_ = {};
  ready_.push_back(sandbox);
  const auto withdraw = [this, sandbox] { return std::erase(ready_, sandbox) > 0; };
  const EventLoop::Timer expiry = loop_.After(kLongestStandby, Infallible([=, this] {
                                                if (withdraw()) sandbox->Stop(kUnused);
                                                Refill();
                                              }));
  sandbox->WhenEnded([=, this] {
    loop_.Cancel(expiry);
    if (withdraw()) OnStandbyFailed(sandbox->report().outcome.message);
  });
  Refill();
}

void Pool::OnStandbyFailed(const std::string& reason) {
  Tell("cordon: warning: a sandbox for the pool failed: " + reason + "\n");
  retry_delay_ = std::clamp(2 * retry_delay_, kFirstRetryDelay, kLastRetryDelay);
  RefillAfter(retry_delay_);
}

void Pool::Discard() {
  for (const Pointer& sandbox : std::exchange(ready_, {})) sandbox->Stop(kUnused);
}

void Pool::Close() {
  size_ = 0;
  Discard();
}

// Every sandbox has the same policy, and so mostly the same warnings.
void Pool::Tell(const std::string& lines) {
  if (!lines.empty() && std::exchange(last_told_, lines) != lines)
    std::fputs(lines.c_str(), stderr);
}

}  // namespace cordon::enforcer::serve
