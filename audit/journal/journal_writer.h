// Appends events to one run's journal, one write for each line. What the record will sign is
// computed from the lines as they are written, never from the file, which others could change.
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

// Occurrences, so a line weighs as much as its `count`. Indexed by the enumerators.
struct EventCounts {
  std::array<uint64_t, kKindNames.size()> kinds{};
  std::array<uint64_t, kVerdictNames.size()> verdicts{};
};

class JournalWriter {
 public:
  // Makes the file, and holds a lock on it for as long as the writer lives.
  static llvm::Expected<JournalWriter> Create(std::string path, std::string run_id);

  JournalWriter(JournalWriter&&) noexcept;
  ~JournalWriter();

  // `members` is further JSON for the line, as JsonWriter::Members takes it. A line that cannot be
  // written whole is taken back.
  llvm::Error Append(const Event& event, Time time, std::string_view members = {});
  // In one write, all or none. Each line gets the `members`.
  llvm::Error Append(std::span<const Event> events, Time time, std::string_view members = {});

  const MerkleTree& tree() const { return tree_; }
  const EventCounts& counts() const { return counts_; }
  uint64_t bytes() const { return bytes_; }
  Digest FileDigest() const;

 private:
  struct FileHash;

  JournalWriter(UniqueFd file, std::string path, std::string run_id);

  void Format(const Event& event, std::string_view time, std::string_view members);

  UniqueFd file_;
  std::string path_;
  std::string run_id_;
  std::string line_;
  std::string lines_;
  MerkleTree earlier_tree_;
  MerkleTree tree_;
  EventCounts counts_;
  uint64_t bytes_ = 0;
  std::unique_ptr<FileHash> file_hash_;
};

// Whether a JournalWriter, in any process, has this journal open.
bool IsBeingWritten(const std::string& path);

}  // namespace cordon::audit
