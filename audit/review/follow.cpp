#include "audit/review/follow.h"

#include <algorithm>

namespace cordon::audit {
namespace {

constexpr size_t kMaxHeldBytes = size_t{4} << 20;

}  // namespace

void Follower::Remember(const std::vector<RunPlace>& places) {
  if (places.empty()) return;
  auto first = std::ranges::find_if(places, [](const RunPlace& place) { return !place.over; });
  if (first == places.end()) --first;
  oldest_ = first->id;
  seen_.clear();
  for (; first != places.end(); ++first) seen_[first->id] = *first;
}

llvm::Error Follower::SkipToEnd(StoreSource& source) {
  CORDON_ASSIGN(const std::vector<RunPlace> places, source.PlacesFrom(""));
  Remember(places);
  return llvm::Error::success();
}

llvm::Error Follower::ForEachNewEvent(StoreSource& source, const Query& query,
                                      Source::EventVisitor visit) {
  CORDON_ASSIGN(const std::vector<RunPlace> places, source.PlacesFrom(oldest_));
  if (!oldest_.empty() && (places.empty() || places.front().id != oldest_)) {
    return MakeError("run " + oldest_ + " has gone from the store; see 'cordon audit verify'");
  }
  std::multimap<std::string, std::string> held;  // By time.
  size_t held_bytes = 0;
  const auto release = [&]() -> llvm::Error {
    for (const auto& [time, line] : held) CORDON_TRY(visit(line));
    held.clear();
    held_bytes = 0;
    return llvm::Error::success();
  };
  JsonParser parser;
  const auto hold = [&](std::string_view line) {
    held.emplace(parser.Parse(line).Text("time"), line);
    held_bytes += line.size();
    return held_bytes > kMaxHeldBytes ? release() : llvm::Error::success();
  };
  Query one = query;
  for (const RunPlace& place : places) {
    const int64_t first = seen_.contains(place.id) ? seen_.at(place.id).lines : 0;
    if (place.lines <= first || (!query.runs.run.empty() && query.runs.run != place.id)) continue;
    one.runs.run = place.id;
    CORDON_TRY(source.ForEachEventFrom(one, first, hold));
  }
  Remember(places);
  return release();
}

bool Follower::IsOver(const std::string& run) const {
  return !seen_.contains(run) || seen_.at(run).over;
}

}  // namespace cordon::audit
