#include "runtime-enforcer/commands/calls/call_folds.h"

#include <algorithm>

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxToldApart = 256;

std::string Group(const audit::Event& event) {
  return {static_cast<char>(event.kind),
          static_cast<char>(event.verdict ? 1 + static_cast<int>(*event.verdict) : 0)};
}

EventSink SinkOf(audit::Recorder& recorder) {
  return [&recorder](const audit::Event& line) {
    return line.count > 0 ? recorder.Append(line) : llvm::Error::success();
  };
}

}  // namespace

llvm::Error CallFolds::Add(const audit::Event& event, audit::Recorder& recorder) {
  if (event.count > 0) return llvm::Error::success();
  const std::string group = Group(event);
  ++unclaimed_[group];
  const std::string wide = group + std::to_string(event.call);
  const std::string key = wide + '\0' + event.rule + '\0' + event.program + '\0' + event.target;
  const bool told_apart = folds_.size() < kMaxToldApart || folds_.contains(key);
  return folds_[told_apart ? key : wide].Add(event, 0, SinkOf(recorder));
}

llvm::Error CallFolds::Flush(audit::Recorder& recorder) {
  for (auto& [key, fold] : std::exchange(folds_, {})) CORDON_TRY(fold.Flush(SinkOf(recorder)));
  return llvm::Error::success();
}

uint64_t CallFolds::Claim(const audit::Event& line) {
  uint64_t& unclaimed = unclaimed_[Group(line)];
  const uint64_t claimed = std::min(unclaimed, line.count);
  unclaimed -= claimed;
  return claimed;
}

}  // namespace cordon::enforcer
