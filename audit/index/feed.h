// Reads the journals of some runs in batches of parsed events. While the caller stores one batch, a
// second thread reads the next; work that fits in one batch starts no thread.
#pragma once

#include <cstdint>
#include <future>
#include <span>
#include <vector>

#include "audit/index/line_cursor.h"
#include "audit/index/rows.h"
#include "audit/store/layout.h"

namespace cordon::audit {

class JournalFeed {
 public:
  struct Job {
    RunRow run;
    bool running = false;
  };

  struct Line {
    int64_t id = 0;
    int64_t offset = 0;
    int64_t checksum = 0;
    EventRow row;
  };

  // A run's row as it is after the earlier batches and this batch's first `lines` lines.
  struct Mark {
    size_t lines = 0;
    RunRow run;
  };

  struct Batch {
    std::vector<Line> lines;  // Entries past `size` are unused, and are kept to reuse their memory.
    size_t size = 0;
    std::vector<Mark> marks;
    uint64_t bytes = 0;
    bool has_long_line = false;
  };

  // A mark follows each run that has changed, and each `stretch` lines of one.
  JournalFeed(const StorePaths& store, std::vector<Job> jobs, int64_t stretch);

  // Null at the end. Valid until the next call.
  const Batch* Next();

 private:
  void Fill(Batch& batch);
  // Whether the journal has ended before the batch was full.
  llvm::Expected<bool> ReadLines(RunRow& run, Batch& batch);

  const StorePaths& store_;
  std::vector<Job> jobs_;
  int64_t stretch_;
  size_t next_job_ = 0;
  std::optional<RunRow> before_;  // The current job's row before this read.
  LineCursor journal_;
  JsonParser parser_;
  Batch current_;
  Batch ahead_;
  // Declared last, so that the thread is joined before the members that it uses are destroyed.
  std::future<void> reading_;
};

}  // namespace cordon::audit
