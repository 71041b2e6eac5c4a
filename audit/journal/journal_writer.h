// Appends events to one run's journal, one write for each call. The root that the record will sign
// is computed from the lines as they are written, never from the file, which others could change.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "audit/journal/event.h"
#include "audit/journal/merkle.h"
#include "audit/journal/timestamp.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::audit {

// The `version` of a journal's first line.
inline constexpr int64_t kJournalVersion = 1;

// Counts occurrences, so a line adds its `count`. The arrays are indexed by the enumerators.
struct EventCounts {
  std::array<uint64_t, kKindNames.size()> kinds{};
  std::array<uint64_t, kVerdictNames.size()> verdicts{};
};

// A line's `prev`: the start of the leaf hash of the line before it. The signed root shows that a
// journal was edited; this shows where.
std::string LinkTo(const Digest& leaf_hash);

// Appends to a file of `size` bytes, and updates `size`. A partial write is undone. If even that
// fails, the file is closed, since nothing may follow a torn line.
llvm::Error AppendWhole(UniqueFd& file, uint64_t& size, std::string_view bytes,
                        const std::string& path);

class JournalWriter {
 public:
  // Makes the file, and holds a lock on it for as long as the writer lives.
  static llvm::Expected<JournalWriter> Create(std::string path, std::string run_id);

  JournalWriter(JournalWriter&&) noexcept;
  ~JournalWriter();

  // `members` is further JSON for the line, as JsonWriter::Members takes it. A partial write is
  // undone.
  llvm::Error Append(const Event& event, Time time, std::string_view members = {});
  // Appends all of the events or none, in one write. Each line gets the `members`.
  llvm::Error Append(std::span<const Event> events, Time time, std::string_view members = {});

  const MerkleTree& tree() const { return tree_; }
  const EventCounts& counts() const { return counts_; }
  uint64_t bytes() const { return bytes_; }
  Digest FileDigest() const;

 private:
  struct FileHash;

  JournalWriter(UniqueFd file, std::string path, std::string run_id);

  void Format(const Event& event, std::string_view time, const Digest& previous,
              std::string_view members);

  UniqueFd file_;
  std::string path_;
  std::string run_id_;
  std::string line_;
  std::string lines_;
  MerkleTree earlier_tree_;
  Digest last_leaf_{};
  MerkleTree tree_;
  EventCounts counts_;
  uint64_t bytes_ = 0;
  std::unique_ptr<FileHash> file_hash_;
};

// Whether a JournalWriter, in any process, has this journal open.
bool IsBeingWritten(const std::string& path);

}  // namespace cordon::audit
