#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace cordon::snapshot {

// What a user is told about a snapshot of a sandbox's files.
struct Summary {
  std::string id;
  std::string name;    // Empty if it has none.
  std::string digest;  // SHA-256 of the listing of all its files, in hex.
  std::string run;     // The run that it was saved from.
  std::string parent;  // The snapshot that this run saved last, or else began from. May be empty.
  std::string time;
  uint64_t files = 0;  // All names, including folders and removals.
  uint64_t bytes = 0;
  uint64_t new_files = 0;  // What saving it added to the store.
  uint64_t new_bytes = 0;
  std::vector<std::string> folders;    // The overlays and private folders that it covers.
  std::vector<std::string> not_saved;  // The `write` mounts, `keep` folders and /dev/shm.
};

}  // namespace cordon::snapshot
