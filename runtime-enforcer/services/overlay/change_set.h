// What a run wrote to its overlays. The store keeps it in changes/RUN until it is applied or
// discarded, or until a later run continues it and so takes the folder over:
//
//   run.json       from the run's start
//   N/upper        the Nth overlay's copies
//   changes.jsonl  from the run's end: how the copies differ from the host's files
//   earlier.jsonl  the same list when the run started, if it continued another
//   bases.jsonl    see bases.h
//   indexes/       each pinned repository's index, from when the work began
//   launch/        what only a run that is going on needs
//
// A run that began from a snapshot has that snapshot's layers beneath its copies. The first command
// that reads its changes copies those files into N/upper, so that no other code needs to know.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "runtime-enforcer/services/overlay/git_refs.h"
#include "runtime-enforcer/services/snapshot/files/layers.h"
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
  FileState before;  // The host's, at the end of the run that first changed it.
  FileState after;
  bool raced = false;  // The host changed it too while the run went on.
};

// A mount of the host's files.
struct View {
  std::string source;
  std::string target;
  bool read_only = false;

  bool operator==(const View&) const = default;
};

// A `hide` or `protect` rule. It covered what existed at launch; applying holds it for the rest.
struct Guard {
  std::string verb;
  std::string folder;
  std::string glob;
  std::string rule;

  bool operator==(const Guard&) const = default;
};

// As the member "guards" of an object.
void WriteGuards(audit::JsonWriter& json, const std::vector<Guard>& guards);
std::vector<Guard> ReadGuards(const audit::LightJsonObject& json);

struct WorkFolder;

struct ChangeSet {
  std::string Store() const;
  std::string Upper(size_t overlay) const;
  // Where the copy of the host's `path` is, or would be.
  std::string CopyOf(size_t overlay, const std::string& path) const;
  std::string CopyOf(const Change& change) const { return CopyOf(change.overlay, change.path); }
  std::string LaunchFolder() const { return folder + "/launch"; }
  std::string PinnedIndex(const std::string& git_folder) const;
  const PinnedRepository* PinOf(const std::string& git_folder) const;  // Null if there is none.

  std::string folder;
  UniqueFd lock;
  bool is_live = false;                // The workload may be changing the copies.
  int64_t started = 0;                 // Of the first run, in nanoseconds since 1970.
  int64_t resumed = 0;                 // Of the last run.
  std::vector<std::string> continues;  // The ids of the runs before the last.
  std::vector<View> overlays;
  std::vector<View> views;  // The overlays too.
  std::vector<Guard> guards;
  std::vector<PinnedRepository> pins;
  std::vector<Change> changes;  // Sorted by path, so each folder is before what it holds.
  // For each overlay, the layers of a snapshot that lie beneath its copies. Or else empty.
  std::vector<snapshot::LayerIds> saved;
  std::shared_ptr<WorkFolder> stacked;  // Stands in for the copies, while such a run is going on.
};

// Refuses a set whose run is going on, and waits a while for another command. Reads none of it.
llvm::Expected<ChangeSet> LockChangeSet(const std::string& folder);
// Locks and reads. The copies of a run that was cut off are scanned now.
llvm::Expected<ChangeSet> OpenChangeSet(const std::string& folder);
// Reads a set even if its run is going on. It keeps no lock.
llvm::Expected<ChangeSet> PeekAtChangeSet(const std::string& folder);

llvm::Error ReadStart(ChangeSet& set);
llvm::Error SaveStart(const ChangeSet& set);
llvm::Error SaveChanges(const ChangeSet& set);

// Scans the copies that a run has left, and saves the list. If the store is full the list is not
// saved, and the next reader scans again.
llvm::Error Conclude(ChangeSet& set);

// Gives the folder `to` what the set in `from` knows of the host as it was when the work began.
llvm::Error ShareStart(const std::string& from, const std::string& to);

// Makes the list that of the earlier runs, for a run that is about to change the copies.
llvm::Error Reopen(const ChangeSet& set);

}  // namespace cordon::overlay
