// Where a store is, and where each file is within it. docs/reference/store.md describes their
// formats.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::audit {

inline constexpr mode_t kFolderMode = 0700;
inline constexpr mode_t kFileMode = 0600;
inline constexpr std::string_view kJournalName = "events.jsonl";

// Where the environment says that the store is. It may not exist.
llvm::Expected<std::string> StoreLocation();

struct RunPaths {
  std::string Journal() const { return folder + "/" + std::string(kJournalName); }
  std::string Record() const { return folder + "/record.json"; }
  std::string Checkpoints() const { return folder + "/checkpoints"; }
  std::string Changes() const { return folder + "/changes.jsonl"; }

  std::string folder;
};

struct StorePaths {
  std::string Keys() const { return root + "/keys"; }
  std::string PrivateKey() const { return Keys() + "/signing.key"; }
  std::string PublicKey() const { return Keys() + "/signing.pub"; }
  std::string NextKey() const { return Keys() + "/signing.next"; }
  std::string Policies() const { return root + "/policies"; }
  std::string Policy(const std::string& digest) const {
    return Policies() + "/" + digest + ".json";
  }
  std::string Ledger() const { return root + "/ledger"; }
  std::string Frontier() const { return root + "/ledger.frontier"; }
  std::string Checkpoint() const { return root + "/checkpoint"; }
  std::string Baselines() const { return root + "/baselines"; }
  std::string Runs() const { return root + "/runs"; }
  RunPaths Run(const std::string& date, const std::string& id) const {
    return {Runs() + "/" + date + "/" + id};
  }

  std::string root;
};

// The day of a time that FormatTime wrote. A run's folder is under the day of its start.
inline std::string DateOf(std::string_view time) { return std::string(time.substr(0, 10)); }

// Whether `text` is made of lower-case hex digits, as run ids and digests are.
bool IsHex(std::string_view text);

// False only if nothing is there. If the path cannot be examined, its reader reports the error.
bool Exists(const std::string& path);

// Opens `path` with `flags` and waits for flock's `operation` on it.
llvm::Expected<UniqueFd> OpenLocked(const std::string& path, int flags, int operation);

}  // namespace cordon::audit
