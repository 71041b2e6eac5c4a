#include "runtime-enforcer/services/limits/hit_log.h"

#include <algorithm>
#include <array>

#include "support/quantity.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr uint64_t kUnfoldedLines = 100;
constexpr size_t kMaxCalls = 10000;

}  // namespace

HitLog::HitLog(std::string statement, audit::EventVerdict verdict, const Setting<uint64_t>& limit,
               audit::Basis basis)
    : statement_(std::move(statement)), verdict_(verdict), limit_(limit), basis_(basis) {}

llvm::Error HitLog::Add(LiveRun& run, uint64_t count, const Caller& who) {
  // A guest may name any number of calls.
  const bool has_room = by_call_.size() < kMaxCalls || by_call_.contains(who.call);
  const int64_t call = has_room ? who.call : 0;
  Tally& tally = by_call_[call];
  total_ += count;
  tally.total += count;
  if (tally.lines < kUnfoldedLines) return Write(run, tally, {who.program, who.pid, call});
  return tally.total >= 2 * tally.journalled ? Write(run, tally, {.call = call})
                                             : llvm::Error::success();
}

llvm::Error HitLog::Flush(LiveRun& run) {
  for (auto& [call, tally] : by_call_) CORDON_TRY(Write(run, tally, {.call = call}));
  return llvm::Error::success();
}

llvm::Error HitLog::Write(LiveRun& run, Tally& tally, const Caller& who) {
  if (tally.total == tally.journalled) return llvm::Error::success();
  audit::Event event{
      .kind = audit::EventKind::kResource,
      .basis = basis_,
      .verdict = verdict_,
      .target = statement_,
      .pid = who.pid,
      .program = who.program,
      .rule = limit_.origin.ToString(),
      .count = tally.total - tally.journalled,
      .details = {{"limit", static_cast<int64_t>(std::min<uint64_t>(limit_.value, INT64_MAX))}},
      .call = who.call};
  tally.journalled = tally.total;
  ++tally.lines;
  return run.Journal(event);
}

std::string HitLog::Limit() const {
  const std::string amount =
      statement_ == "pids" ? std::to_string(limit_.value) : SizeText(limit_.value);
  return "the " + statement_ + " limit of " + amount + " (" + Printable(limit_.origin.ToString()) +
         ")";
}

std::string HitLog::Summary(const std::string& deed, const std::string& noun,
                            const std::string& nouns) const {
  if (total_ == 0) return "";
  return "cordon: " + Limit() + " " + deed + " " + std::to_string(total_) + " " +
         (total_ == 1 ? noun : nouns) + "; to allow more, raise `" + statement_ + "`\n";
}

}  // namespace cordon::enforcer
