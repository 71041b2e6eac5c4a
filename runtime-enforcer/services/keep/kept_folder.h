// The folders behind `keep`, which are in the store: kept/ID/files, and kept/ID/owner.json.
//
// A run holds a shared lock on kept/ID, and clearing takes an exclusive one.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "audit/journal/timestamp.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// Runs share a kept folder only if all of this is the same.
struct KeptOwner {
  std::string policy;
  std::string policy_file;  // Its real path. Empty if the policy came through a pipe.
  std::string project;      // Where `cordon` was run.
  std::string target;       // As the policy writes it.
  std::map<std::string, std::string> params;
};

struct OpenKept {
  std::string files;
  UniqueFd lock;  // While it is open, the folder cannot be cleared.
};

// Makes the folder if there is none.
llvm::Expected<OpenKept> OpenKeptFolder(const std::string& store, const KeptOwner& owner);

struct KeptFolder {
  std::string id;
  KeptOwner owner;  // Empty if its file is damaged.
  audit::Time last_used;
};

llvm::Expected<std::vector<KeptFolder>> ListKeptFolders(const std::string& store);

// The room that it takes on the disk, as far as the caller may list it.
uint64_t KeptBytes(const std::string& store, const std::string& id);

// Refuses one that a run is using.
llvm::Error ClearKeptFolder(const std::string& store, const KeptFolder& folder);

}  // namespace cordon::enforcer
