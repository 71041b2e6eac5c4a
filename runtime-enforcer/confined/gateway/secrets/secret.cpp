#include "runtime-enforcer/confined/gateway/secrets/secret.h"

#include <algorithm>
#include <array>

#include "runtime-enforcer/confined/gateway/secrets/stand_in.h"

namespace cordon::enforcer {
namespace {

// The workload can provoke a 401 at will, and must not be able to run a command in a loop.
constexpr std::chrono::seconds kRejectionPause{10};

constexpr std::array kCauseNames = {"schedule", "401", "reload"};

}  // namespace

Secret::Secret(SecretBinding binding, std::function<void(const Secret&)> on_value,
               std::function<void(Report)> tell)
    : binding_(std::move(binding)),
      on_value_(std::move(on_value)),
      tell_(std::move(tell)),
      reader_([this](SourceReading reading) { OnReading(std::move(reading)); }),
      timer_([this] { Refresh(Cause::kSchedule); }) {}

llvm::Error Secret::Read(std::string_view seed) {
  SourceReading reading = reader_.Start(binding_);
  if (reading.parts.empty()) return SecretError(binding_, reading.error);
  Adopt(std::move(reading.parts));
  if (signs()) {
    stand_ins_ = {{name(), MakeAwsSecretStandIn(seed, name())},
                  {std::string(kAwsKeyIdVariable), MakeAwsKeyIdStandIn(seed)}};
  } else {
    stand_ins_ = {{name(), MakeStandIn(seed, name(), value())}};
  }
  return llvm::Error::success();
}

void Secret::StartSchedule() {
  if (descriptor() >= 0) timer_.After(binding_.period);
}

bool Secret::Refresh(Cause cause, const std::shared_ptr<Done>& done) {
  if (descriptor() < 0) {
    // Say once why a token that may have expired is not renewed.
    if (cause == Cause::kRejection && !Problem().empty() && failures_++ == 0)
      Tell(cause, Problem());
    return false;
  }
  std::optional<Round>* round = running_ ? &next_ : &running_;
  const bool runs_command = std::ranges::any_of(binding_.sources, [](const SecretSource& source) {
    return source.again.starts_with("command:");
  });
  if (cause == Cause::kRejection && runs_command) {
    if (running_) {
      round = &running_;
    } else if (SteadyClock::now() < next_rejection_) {
      return false;
    }
    next_rejection_ = SteadyClock::now() + kRejectionPause;
  }
  if (!running_) reader_.ReadAgain();
  if (!*round) round->emplace();
  (*round)->cause = std::max((*round)->cause, cause);
  std::erase_if((*round)->waiting, [](const auto& waiter) { return waiter.expired(); });
  (*round)->waiting.push_back(done);
  return true;
}

void Secret::OnReading(SourceReading reading) {
  const Round round = *std::exchange(running_, std::exchange(next_, std::nullopt));
  running_ ? reader_.ReadAgain() : timer_.After(binding_.period);
  const bool failed = reading.parts.empty();
  const bool changed = !failed && reading.parts != parts_;
  if (changed) Adopt(std::move(reading.parts));
  error_ = std::move(reading.error);
  failures_ = failed ? failures_ + 1 : 0;
  // A file is empty for a moment while it is rewritten, so the schedule reports a second failure.
  if (changed || (failed && (round.cause != Cause::kSchedule || failures_ == 2)))
    Tell(round.cause, error_);
  for (const std::weak_ptr<Done>& waiter : round.waiting) {
    if (const std::shared_ptr<Done> done = waiter.lock()) (*done)();
  }
}

void Secret::Tell(Cause cause, const std::string& error) const {
  tell_({.kind = Report::Kind::kSecret,
         .target = name(),
         .rule = binding_.origin.ToString(),
         .error = error,
         .secrets = {name()},
         .note = {SecretNote::Kind::kRefreshed, kCauseNames.at(static_cast<size_t>(cause))}});
}

void Secret::Adopt(std::vector<std::string> parts) {
  parts_ = std::move(parts);
  ++version_;
  on_value_(*this);
}

std::string Secret::Problem() const {
  if (running_ && running_->cause == Cause::kReload) return "its source is still being read";
  if (!error_.empty()) return error_;
  for (const SecretSource& source : binding_.sources) {
    if (!source.why_once.empty()) return "it is read only once, because " + source.why_once;
  }
  return "";
}

}  // namespace cordon::enforcer
