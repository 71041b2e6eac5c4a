// Asks the host's git about a repository that a workload may have written. Only commands that run
// no hook, filter or monitor are used, and they may use no transport.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/os/git.h"
#include "support/error.h"

namespace cordon::enforcer {

// What `git OPTIONS cat-file --batch` answers to the lines of `request`, or as much as came in
// time.
llvm::Expected<std::string> CatFile(std::vector<std::string> options, const std::string& request);

struct GitObject {
  llvm::StringRef id;
  llvm::StringRef content;
};

// Takes "ID TYPE SIZE\nCONTENT\n" from the front of an answer.
std::optional<GitObject> TakeObject(llvm::StringRef& answer, llvm::StringRef type);

// The caller's system and global core.hooksPath, as git reads it in `folder`. It comes from the
// cache unless a file includes others.
GitSettings CallersGitSettings(const std::string& folder);

// The last value of a key, or "".
std::string ValueOf(const GitSettings& settings, std::string_view key);

// A path in a setting, which may start with `~/` or be relative to `base`.
std::string GitPath(const std::string& value, const std::string& base);

// A small regular file that is no link. A workload may have put a pipe in its place.
std::optional<std::string> ReadPlainFile(const std::string& path, size_t max_bytes = 1 << 20);
std::optional<std::string> ReadPlainFile(int file, size_t max_bytes = 1 << 20);

// Where the .git in a checkout leads: to itself, or to the folder that it names.
std::optional<std::string> GitFolderOf(const std::string& checkout);
struct Checkout {
  std::string top;
  std::string git_folder;
};
// The innermost one that holds a file.
std::optional<Checkout> CheckoutOf(const std::string& file);
// The folder with the objects and the config, which a linked worktree shares with others.
std::string CommonFolderOf(const std::string& git_folder);

}  // namespace cordon::enforcer
