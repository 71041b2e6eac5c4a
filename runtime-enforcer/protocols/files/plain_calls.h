// Small steps that both sides of a file operation take. They use only system calls that every level
// has, and that ordinary programs make, so that a policy which suits those suits these too.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime-enforcer/protocols/files/file_status.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::files {

// On a failure, each of these leaves the cause in errno.

struct Name {
  std::string text;
  unsigned char type = 0;  // As `d_type`, so it may be DT_UNKNOWN.
};
// Sorted, without `.` and `..`.
std::optional<std::vector<Name>> ReadNames(int folder);

std::optional<std::string> ReadLinkText(int folder, const std::string& name);

// With a link's text, unless the link is followed. The name is left empty.
std::optional<FileStatus> Examine(int folder, const std::string& name, bool follows_link);

// Never follows a link at the end of `name`. `access` is O_RDONLY or O_PATH.
UniqueFd OpenFolder(int folder, const std::string& name, int access);

// Reads `most` bytes, or fewer at the end of the file.
std::optional<std::string> ReadUpTo(int file, size_t most);

bool WriteWhole(int file, std::string_view bytes);

FileStatus StatusOf(const struct stat& status);

}  // namespace cordon::enforcer::files
