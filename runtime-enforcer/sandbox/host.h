// The caller's side of a run: where a policy's paths start, and what they lead to on this host.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/policy/policy.h"
#include "support/error.h"

namespace cordon::enforcer {

struct Host {
  std::string cwd;   // Empty if it has been removed, or cannot be reached.
  std::string home;  // Empty if the caller has none.
  bool is_root = false;
  std::string inner_home;  // Where `~` is inside the sandbox, if not at the same path.

  static llvm::Expected<Host> Current();

  // Absolute, and otherwise as written.
  llvm::Expected<std::string> Expand(const Path& path) const;
  // The same without `.` and `..`, for a path inside the sandbox.
  llvm::Expected<std::string> Inside(const Path& path) const;
};

struct WalkedPath {
  std::string real;
  std::vector<std::string> links;  // Where each symbolic link on the way really is.
};

// The text of a symbolic link, or nothing for any other file.
llvm::Expected<std::optional<std::string>> ReadLink(const std::string& path);

// Like realpath, for an absolute path in the tree that `read_link` shows.
llvm::Expected<WalkedPath> Walk(const std::string& path,
                                llvm::function_ref<decltype(ReadLink)> read_link = ReadLink);

// `path`, which is within `from`, at the same place within `to`.
std::string Rebase(const std::string& path, const std::string& from, const std::string& to);

// The folders strictly between `folder` and `path`, outermost first.
std::vector<std::string> FoldersBetween(const std::string& folder, const std::string& path);

// The workload's variables, as NAME=VALUE. A passed HOME is what `~` means.
std::vector<std::string> BuildEnvironment(const std::vector<EnvRule>& rules, const Host& host);

}  // namespace cordon::enforcer
