// Whole-file reads and writes whose errors name the operation and the path.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "support/error.h"

namespace cordon {

// Refuses more than `max_bytes` without reading further, so an endless input ends quickly.
llvm::Expected<std::string> ReadFile(const std::string& path, size_t max_bytes);

// Like ReadFile, from the current offset of `fd` to its end. `path` is for the error.
llvm::Expected<std::string> ReadAll(int fd, size_t max_bytes, const std::string& path);

// Retries short and interrupted writes. `name` is for the error.
llvm::Error WriteAll(int fd, std::string_view bytes, const std::string& name);

// Readers see the old content or the new, never a part. It does not wait for the disk.
llvm::Error ReplaceFile(const std::string& path, std::string_view bytes, mode_t mode);

// Makes `path` and its missing parents, each with `mode`.
llvm::Error MakeDirectories(const std::string& path, mode_t mode);

// The absolute path without symbolic links, `.` or `..`.
llvm::Expected<std::string> RealPath(const std::string& path);

// Whether `path` is `folder` or lies beneath it. Both must be absolute and normalised.
bool IsWithin(std::string_view path, std::string_view folder);

}  // namespace cordon
