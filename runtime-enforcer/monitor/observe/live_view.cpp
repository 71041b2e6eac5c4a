#include "runtime-enforcer/monitor/observe/live_view.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>

#include <climits>
#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/monitor/process_info.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr int kMaxLinks = 40;  // As in the kernel.

// Takes the next name from the front of a path.
std::string_view TakeName(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of('/'), rest.size()));
  const std::string_view name = rest.substr(0, rest.find('/'));
  rest.remove_prefix(name.size());
  return name;
}

// `path` is empty for the root.
void Descend(std::string& path, std::string_view name) {
  if (name == "..") {
    path.resize(path.empty() ? 0 : path.rfind('/'));
  } else if (!name.empty() && name != ".") {
    path.append(1, '/').append(name);
  }
}

// A file's type never changes, so a remote file system need not be asked.
mode_t TypeOfHandle(const UniqueFd& handle) {
  struct statx status;
  const bool known = handle && ::statx(handle.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                                       STATX_TYPE, &status) == 0;
  return known ? status.stx_mode & S_IFMT : 0;
}

Lookup Found(const std::string& path, const UniqueFd& handle) {
  return {Normalised(path), true, TypeOfHandle(handle) == S_IFIFO};
}

std::optional<std::string> ElfLoader(int file, std::string_view start) {
  Elf64_Ehdr header{};
  if (start.size() < sizeof header || start[EI_CLASS] != ELFCLASS64) return std::nullopt;
  std::memcpy(&header, start.data(), sizeof header);
  std::array<Elf64_Phdr, 32> segments{};
  if (::pread(file, segments.data(), sizeof segments, static_cast<off_t>(header.e_phoff)) < 0)
    return std::nullopt;
  for (size_t i = 0; i < std::min<size_t>(header.e_phnum, segments.size()); ++i) {
    if (segments[i].p_type != PT_INTERP) continue;
    std::array<char, PATH_MAX> text{};
    if (::pread(file, text.data(), text.size() - 1, static_cast<off_t>(segments[i].p_offset)) > 0)
      return text.data();
  }
  return std::nullopt;
}

}  // namespace

UniqueFd LiveView::Open(const std::string& path, bool follow) const {
  const open_how how{.flags = static_cast<uint64_t>(O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW)),
                     .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
  return UniqueFd(
      static_cast<int>(::syscall(SYS_openat2, root_.get(), path.c_str(), &how, sizeof how)));
}

std::optional<Lookup> LiveView::Find(std::string path, bool follow, pid_t thread) const {
  // Most paths pass no link, and one call shows that.
  if (const UniqueFd handle = Open(path, follow)) return Found("/" + path, handle);
  if (errno == ELOOP || errno == EAGAIN) return Walk(std::move(path), follow, thread);
  return Lookup{Normalised("/" + path), false};
}

std::optional<Lookup> LiveView::Walk(std::string path, bool follow, pid_t thread) const {
  std::string walked;
  std::string_view rest = path;
  for (int links = 0; !rest.empty();) {
    const std::string_view name = TakeName(rest);
    Descend(walked, name);
    if (name.empty() || name == "." || name == "..") continue;
    std::string link;
    if (walked == "/proc/self" || walked == "/proc/thread-self") {
      link = std::to_string(SandboxPidOf(thread).value_or(thread));
    } else {
      const UniqueFd handle = Open(walked, false);
      if (!handle) return Lookup{Normalised(walked + std::string(rest)), false};
      if (rest.empty() && !follow) break;
      std::array<char, PATH_MAX> text;
      const ssize_t length = ::readlinkat(handle.get(), "", text.data(), text.size());
      if (length <= 0) continue;
      // A standard stream's file is outside the sandbox, and its path there says nothing.
      const llvm::StringRef holder = llvm::StringRef(walked).rsplit('/').first;
      if (StartsWith(holder, "/proc/") && EndsWith(holder, "/fd") && rest.empty())
        return std::nullopt;
      link.assign(text.data(), length);
    }
    if (++links > kMaxLinks) return std::nullopt;
    walked.resize(link.front() == '/' ? 0 : walked.rfind('/'));
    path = link + std::string(rest);
    rest = path;
    const std::string whole = walked + '/' + path;
    if (const UniqueFd handle = Open(whole, follow)) return Found(whole, handle);
  }
  return Lookup{walked.empty() ? "/" : walked, true};
}

mode_t LiveView::TypeOf(const std::string& path) const { return TypeOfHandle(Open(path, false)); }

std::optional<std::string> LiveView::InterpreterOf(const std::string& path) const {
  const UniqueFd handle = Open(path, true);
  if (TypeOfHandle(handle) != S_IFREG) return std::nullopt;
  const std::string own = "/proc/self/fd/" + std::to_string(handle.get());
  const UniqueFd file(::open(own.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::array<char, 256> buffer;  // As much as the kernel reads.
  const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
  llvm::StringRef start(buffer.data(), std::max<ssize_t>(count, 0));
  if (StartsWith(start, ELFMAG)) return ElfLoader(file.get(), start);
  if (!start.consume_front("#!")) return std::nullopt;
  const llvm::StringRef program = start.ltrim(" \t").take_until(
      [](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\0'; });
  return program.empty() ? std::nullopt : std::optional(program.str());
}

}  // namespace cordon::enforcer
