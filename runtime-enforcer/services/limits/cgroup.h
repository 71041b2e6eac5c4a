// A cgroup that a run made. Its maker holds a lock on the folder, which the kernel drops even after
// SIGKILL, so a later run can tell an abandoned group from a live one without guessing at pids.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class Cgroup {
 public:
  static llvm::Expected<std::unique_ptr<Cgroup>> Make(const std::string& parent);

  // Removes the caller's abandoned groups in `parent`, and kills what still runs in them.
  static void Sweep(const std::string& parent);

  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();  // Kills what is left in it, except this process.

  const std::string& path() const { return path_; }

 private:
  Cgroup(std::string path, UniqueFd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  UniqueFd lock_;
};

// "cordon-" and 16 random hex digits.
std::string NewCgroupName();

llvm::Error WriteControl(const std::string& group, const std::string& file, std::string_view value);

// The words of a file. None if it cannot be read.
std::vector<std::string> ReadWords(const std::string& group, const std::string& file);

// The number after the word `key` in a file, or its first word. Nothing for "max".
std::optional<uint64_t> ReadNumber(const std::string& group, const std::string& file,
                                   std::string_view key = "");

}  // namespace cordon::enforcer
