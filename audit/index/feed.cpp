#include "audit/index/feed.h"

#include <utility>

namespace cordon::audit {
namespace {

constexpr size_t kBatchBytes = size_t{1} << 20;
constexpr size_t kBatchItems = 4096;
constexpr size_t kLongLine = 4096;

bool IsFull(const JournalFeed::Batch& batch) {
  return batch.bytes >= kBatchBytes || batch.size + batch.marks.size() >= kBatchItems;
}

}  // namespace

JournalFeed::JournalFeed(const StorePaths& store, std::vector<Job> jobs, int64_t stretch)
    : store_(store), jobs_(std::move(jobs)), stretch_(stretch) {}

const JournalFeed::Batch* JournalFeed::Next() {
  if (reading_.valid()) {
    reading_.get();
  } else if (next_job_ < jobs_.size()) {
    Fill(ahead_);
  } else {
    return nullptr;
  }
  std::swap(current_, ahead_);
  // Where no thread can be made, the batch is read when it is asked for.
  if (next_job_ < jobs_.size())
    reading_ = std::async(std::launch::async | std::launch::deferred, [this] { Fill(ahead_); });
  return &current_;
}

void JournalFeed::Fill(Batch& batch) {
  if (std::exchange(batch.has_long_line, false)) batch.lines.clear();
  batch.marks.clear();
  batch.size = batch.bytes = 0;
  for (; next_job_ < jobs_.size() && !IsFull(batch); ++next_job_) {
    auto& [run, running] = jobs_[next_job_];
    if (!before_) before_ = run;
    llvm::Expected<bool> ended = run.ledger.pruned ? true : ReadLines(run, batch);
    if (ended && !*ended) return;
    run.Conclude(running, llvm::toString(ended.takeError()));
    if (run != *before_) batch.marks.push_back({batch.size, std::move(run)});
    before_.reset();
  }
}

llvm::Expected<bool> JournalFeed::ReadLines(RunRow& run, Batch& batch) {
  JournalFacts& facts = run.journal;
  CORDON_TRY(journal_.Open(store_.Run(run.ledger.date, run.ledger.id).Journal()));
  while (!IsFull(batch)) {
    CORDON_ASSIGN(const std::optional<std::string_view> text, journal_.At(facts.bytes));
    if (!text) return true;
    const JsonObject event = parser_.Parse(*text);
    if (event) {
      if (batch.size == batch.lines.size()) batch.lines.emplace_back();
      Line& line = batch.lines[batch.size++];
      line.id = EventId(run.number, facts.lines);
      line.offset = facts.bytes;
      line.checksum = LineChecksum(*text);
      line.row.Read(event, *text);
    }
    facts.Absorb(event, *text);
    batch.bytes += text->size() + 1;
    batch.has_long_line |= text->size() > kLongLine;
    if (facts.lines % stretch_ == 0) batch.marks.push_back({batch.size, run});
  }
  return false;
}

}  // namespace cordon::audit
