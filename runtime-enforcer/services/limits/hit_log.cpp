#include "runtime-enforcer/services/limits/hit_log.h"

#include <algorithm>
#include <array>

#include "runtime-enforcer/monitor/process_info.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr uint64_t kUnfoldedLines = 100;

}  // namespace

HitLog::HitLog(std::string statement, audit::EventVerdict verdict, const Setting<uint64_t>& limit,
               audit::Basis basis)
    : statement_(std::move(statement)), verdict_(verdict), limit_(limit), basis_(basis) {}

llvm::Error HitLog::Add(LiveRun& run, uint64_t count, pid_t thread) {
  total_ += count;
  if (lines_ < kUnfoldedLines) return Flush(run, thread);
  return total_ >= 2 * journalled_ ? Flush(run) : llvm::Error::success();
}

llvm::Error HitLog::Flush(LiveRun& run, pid_t thread) {
  if (total_ == journalled_) return llvm::Error::success();
  audit::Event event{
      .kind = audit::EventKind::kResource,
      .basis = basis_,
      .verdict = verdict_,
      .target = statement_,
      .rule = limit_.origin.ToString(),
      .count = total_ - journalled_,
      .details = {{"limit", static_cast<int64_t>(std::min<uint64_t>(limit_.value, INT64_MAX))}}};
  if (thread != 0) {
    event.pid = SandboxPidOf(thread);
    event.program = ProgramOf(thread);
  }
  journalled_ = total_;
  ++lines_;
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
