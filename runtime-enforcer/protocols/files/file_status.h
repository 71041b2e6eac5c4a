// What a file operation tells about a file. This file needs no library, so the call server uses it.
#pragma once

#include <cstdint>
#include <string>

namespace cordon::enforcer::files {

// kHardLink occurs only in a copy, for a further name of a file that was already sent.
enum class FileType : uint8_t { kFile, kFolder, kLink, kOther, kHardLink };

// The sandbox chooses every field, so the strings may hold any bytes but NUL.
struct FileStatus {
  std::string name;  // One name, without a slash. Empty for the path that was asked for.
  FileType type = FileType::kFile;
  uint16_t mode = 0;  // The low twelve bits.
  uint64_t size = 0;
  int64_t modified_seconds = 0;
  uint32_t modified_nanoseconds = 0;
  std::string link;  // A symbolic link's text.
};

}  // namespace cordon::enforcer::files
