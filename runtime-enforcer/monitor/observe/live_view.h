// Looks paths up in the running sandbox, from outside. It opens nothing but O_PATH handles and
// regular files, and never leaves the sandbox's root.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "support/paths.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

struct Lookup {
  std::string path;  // Without symbolic links, `.` or `..`.
  bool exists = false;
  bool is_fifo = false;
};

class LiveView {
 public:
  explicit LiveView(UniqueFd root) : root_(std::move(root)) {}

  // `path` is absolute. Empty where it leads through a descriptor in /proc, or in a circle.
  std::optional<Lookup> Find(std::string path, bool follow, pid_t thread) const;

  // The S_IFMT bits of a path that Find gave, or 0 if it is absent.
  mode_t TypeOf(const std::string& path) const;

  // The program that the kernel would load to execute this one: its `#!` line's, or its ELF loader.
  std::optional<std::string> InterpreterOf(const std::string& path) const;

  // An O_PATH handle of a path that Find gave.
  UniqueFd Open(const std::string& path, bool follow) const;

 private:
  std::optional<Lookup> Walk(std::string path, bool follow, pid_t thread) const;

  UniqueFd root_;
};

}  // namespace cordon::enforcer
