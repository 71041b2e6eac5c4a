// What a run wrote to its overlays. The store keeps it in changes/RUN until it is applied or
// discarded: run.json from the run's start, changes.jsonl from its end, and N/upper for each
// overlay.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::overlay {

struct FileState {
  // kOther is a pipe, a socket or a device, or something past the limits of a scan.
  enum class Type { kAbsent, kFile, kFolder, kLink, kOther };

  bool exists() const { return type != Type::kAbsent; }
  bool is_folder() const { return type == Type::kFolder; }
  bool operator==(const FileState&) const = default;

  Type type = Type::kAbsent;
  mode_t mode = 0;
  uint64_t size = 0;   // A file's.
  std::string digest;  // SHA-256 of a file's content or a link's text. Empty if it is unreadable.
  std::string text;    // A link's text, or what a kOther is.
};

std::string_view TypeName(FileState::Type type);

struct Change {
  std::string_view Name() const;  // "added", "modified" or "deleted"

  size_t overlay = 0;
  std::string path;  // On the host.
  FileState before;  // The host's, when the run ended.
  FileState after;
  bool raced = false;  // The host changed it too while the run went on.
};

// A mount of the host's files.
struct View {
  std::string source;
  std::string target;
};

// A `hide` or `protect` rule. It covered what existed at launch; applying holds it for the rest.
struct Guard {
  std::string verb;
  std::string folder;
  std::string glob;
  std::string rule;
};

struct ChangeSet {
  std::string Upper(size_t overlay) const;
  std::string CopyOf(const Change& change) const;

  std::string folder;
  UniqueFd lock;
  int64_t started = 0;  // In nanoseconds since 1970.
  std::vector<View> overlays;
  std::vector<View> views;  // The overlays too.
  std::vector<Guard> guards;
  std::vector<Change> changes;  // Each folder before what it holds.
};

std::string ChangesFolder(const std::string& store);

// The ids of the runs whose changes the store keeps.
llvm::Expected<std::vector<std::string>> KeptRuns(const std::string& store);

// Refuses a set that a run or another command is using. Reads none of it.
llvm::Expected<ChangeSet> LockChangeSet(const std::string& folder);
// Locks and reads. The copies of a run that was cut off are scanned now.
llvm::Expected<ChangeSet> OpenChangeSet(const std::string& folder);

llvm::Error SaveStart(const ChangeSet& set);
llvm::Error SaveChanges(const ChangeSet& set);

// Removes a locked set, so that no half of it is ever read.
llvm::Error Discard(const ChangeSet& set);

}  // namespace cordon::overlay
