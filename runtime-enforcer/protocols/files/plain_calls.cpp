#include "runtime-enforcer/protocols/files/plain_calls.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "runtime-enforcer/protocols/files/file_protocol.h"

namespace cordon::enforcer::files {

std::optional<std::vector<Name>> ReadNames(int folder) {
  alignas(dirent64) std::array<char, 32 << 10> buffer;
  std::vector<Name> names;
  while (const ssize_t size = ::getdents64(folder, buffer.data(), buffer.size())) {
    if (size < 0) return std::nullopt;
    for (ssize_t at = 0; at < size;) {
      const auto* const entry = reinterpret_cast<const dirent64*>(&buffer[at]);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.push_back({std::string(name), entry->d_type});
      at += entry->d_reclen;
    }
  }
  std::ranges::sort(names, {}, &Name::text);
  // A folder that changes while it is read can list a name twice.
  const auto repeats = std::ranges::unique(names, {}, &Name::text);
  names.erase(repeats.begin(), repeats.end());
  return names;
}

std::optional<std::string> ReadLinkText(int folder, const std::string& name) {
  std::array<char, kMaxPathBytes> text;
  const ssize_t size = ::readlinkat(folder, name.c_str(), text.data(), text.size());
  if (size < 0) return std::nullopt;
  return std::string(text.data(), size);
}

std::optional<FileStatus> Examine(int folder, const std::string& name, bool follows_link) {
  struct stat found;
  if (::fstatat(folder, name.c_str(), &found, follows_link ? 0 : AT_SYMLINK_NOFOLLOW) != 0)
    return std::nullopt;
  FileStatus status = StatusOf(found);
  if (status.type != FileType::kLink) return status;
  std::optional<std::string> text = ReadLinkText(folder, name);
  if (!text) return std::nullopt;
  status.link = std::move(*text);
  return status;
}

UniqueFd OpenFolder(int folder, const std::string& name, int access) {
  return UniqueFd(::openat(folder, name.c_str(), access | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

std::optional<std::string> ReadUpTo(int file, size_t most) {
  std::string bytes(most, '\0');
  size_t done = 0;
  while (done < most) {
    const ssize_t size = ::read(file, &bytes[done], most - done);
    if (size == 0) break;
    if (size < 0 && errno != EINTR) return std::nullopt;
    done += std::max<ssize_t>(size, 0);
  }
  bytes.resize(done);
  return bytes;
}

bool WriteWhole(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = ::write(file, bytes.data(), bytes.size());
    if (size < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(size, 0));
  }
  return true;
}

FileStatus StatusOf(const struct stat& status) {
  return {.type = S_ISREG(status.st_mode)   ? FileType::kFile
                  : S_ISDIR(status.st_mode) ? FileType::kFolder
                  : S_ISLNK(status.st_mode) ? FileType::kLink
                                            : FileType::kOther,
          .mode = static_cast<uint16_t>(status.st_mode & ALLPERMS),
          .size = static_cast<uint64_t>(status.st_size),
          .modified_seconds = status.st_mtim.tv_sec,
          .modified_nanoseconds = static_cast<uint32_t>(status.st_mtim.tv_nsec)};
}

}  // namespace cordon::enforcer::files
