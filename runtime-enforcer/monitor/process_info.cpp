#include "runtime-enforcer/monitor/process_info.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include <climits>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/os/call_mark.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

std::string PathOf(pid_t thread, const char* name) {
  return "/proc/" + (thread == 0 ? "self" : std::to_string(thread)) + "/" + name;
}

// These files give all that fits in one read.
std::string ReadStart(const std::string& path, size_t most) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  for (size_t size = std::min<size_t>(4096, most);; size = most) {
    text.resize(size);
    text.resize(std::max<ssize_t>(::pread(file.get(), text.data(), size, 0), 0));
    if (text.size() < size || size == most) return text;
  }
}

std::string LinkText(const std::string& path) {
  std::array<char, PATH_MAX> text;
  const ssize_t length = ::readlink(path.c_str(), text.data(), text.size());
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

llvm::SmallVector<pid_t, 4> Numbers(llvm::StringRef status, llvm::StringRef label) {
  llvm::SmallVector<llvm::StringRef, 4> fields;
  status.split(label).second.split('\n').first.split(fields, '\t', -1, false);
  llvm::SmallVector<pid_t, 4> numbers;
  for (const llvm::StringRef field : fields) {
    if (field.getAsInteger(10, numbers.emplace_back())) return {};
  }
  return numbers;
}

std::string StatusOf(pid_t thread) { return ReadStart(PathOf(thread, "status"), 1 << 20); }

}  // namespace

std::string ProgramOf(pid_t thread) { return LinkText(PathOf(thread, "exe")); }

std::string FolderOf(pid_t thread) { return LinkText(PathOf(thread, "cwd")); }

ProcessIds IdsOf(pid_t thread) {
  const std::string status = StatusOf(thread);
  // The process's id in each pid namespace, from the one of /proc inwards.
  const auto pids = Numbers(status, "\nNStgid:");
  const auto parent = Numbers(status, "\nPPid:");
  if (pids.empty() || parent.empty()) return {};
  if (pids.size() <= 2) return {pids.back(), parent.front()};
  static const size_t depth = Numbers(StatusOf(0), "\nNStgid:").size();
  return {pids[std::min(depth, pids.size() - 1)], parent.front()};
}

Caller CallerOf(pid_t thread) { return {ProgramOf(thread), SandboxPidOf(thread), CallOf(thread)}; }

Arguments ArgumentsOf(pid_t thread) {
  return SplitArguments(ReadStart(PathOf(thread, "cmdline"), Arguments::kMaxBytes + 1));
}

Arguments SplitArguments(const std::string& text) {
  Arguments arguments{.cut = text.size() > Arguments::kMaxBytes};
  for (llvm::StringRef rest = llvm::StringRef(text).take_front(Arguments::kMaxBytes);
       !rest.empty();) {
    const auto [word, after] = rest.split('\0');
    arguments.words.push_back(word.str());
    rest = after;
  }
  return arguments;
}

}  // namespace cordon::enforcer
