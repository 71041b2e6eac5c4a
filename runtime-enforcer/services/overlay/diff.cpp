#include "runtime-enforcer/services/overlay/diff.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "runtime-enforcer/services/overlay/scan.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

using Type = FileState::Type;

constexpr uint64_t kMaxTextBytes = uint64_t{16} << 20;

bool HasContent(const FileState& state) {
  return state.type == Type::kFile || state.type == Type::kLink;
}

std::string GitMode(const FileState& state) {
  if (state.type == Type::kLink) return "120000";
  return (state.mode & S_IXUSR) != 0 ? "100755" : "100644";
}

// As git writes a path: in C's notation if it has any unusual byte.
std::string GitName(const std::string& name) {
  std::string text;
  for (const char byte : name) {
    const auto code = static_cast<unsigned char>(byte);
    std::array<char, 5> octal{};
    std::snprintf(octal.data(), octal.size(), "\\%03o", code);
    const bool plain = code >= ' ' && code < 0x7f && byte != '"' && byte != '\\';
    text += plain ? std::string(1, byte) : octal.data();
  }
  return text == name && name.find(' ') == std::string::npos ? name : "\"" + text + "\"";
}

std::string PathOf(const UniqueFd& fd) {
  return "/proc/" + std::to_string(::getpid()) + "/fd/" + std::to_string(fd.get());
}

llvm::Expected<UniqueFd> ContentOf(const FileState& state, const std::string& path) {
  if (state.type == Type::kFile) return OpenContent(path);
  UniqueFd memory(::memfd_create("text", MFD_CLOEXEC));
  if (!memory) return SysError("compare", path);
  CORDON_TRY(WriteAll(memory.get(), state.text, path));
  return memory;
}

struct Side {
  FileState state;
  std::string path;
  std::string label;
};

llvm::Expected<std::string> Hunks(const Side& old, const Side& next) {
  if (std::max(old.state.size, next.state.size) > kMaxTextBytes)
    return "Binary files " + old.label + " and " + next.label + " differ\n";
  CORDON_ASSIGN(const UniqueFd from, ContentOf(old.state, old.path));
  CORDON_ASSIGN(const UniqueFd to, ContentOf(next.state, next.path));
  CORDON_ASSIGN(const UniqueFd output, ContentOf({}, old.path));
  std::array<std::string, 6> words = {
      "diff", "-u", "--label=" + old.label, "--label=" + next.label, PathOf(from), PathOf(to)};
  std::array<char*, words.size() + 1> argv{};
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  pid_t child = 0;
  std::array<char*, 1> no_variables{};
  // Not from PATH, which may lead into a folder that a workload wrote.
  const int error =
      ::posix_spawn(&child, "/usr/bin/diff", &actions, nullptr, argv.data(), no_variables.data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SysError("run", "/usr/bin/diff", error);
  int status = 0;
  if (::waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) > 1)
    return MakeError("/usr/bin/diff failed on " + Quoted(old.path));
  return ReadFile(PathOf(output), 5 * kMaxTextBytes);
}

}  // namespace

llvm::Expected<std::string> Patch(const ChangeSet& set, const Reviewed& item,
                                  const std::string& name) {
  const Side none{{}, "", "/dev/null"};
  const Side old{item.now, item.change->path, GitName("a/" + name)};
  const Side next{item.wanted, set.CopyOf(*item.change), GitName("b/" + name)};
  const std::string header = "diff --git " + old.label + " " + next.label + "\n";
  std::string patch;
  if (HasContent(old.state) && old.state.type == next.state.type) {
    if (GitMode(old.state) != GitMode(next.state))
      patch = "old mode " + GitMode(old.state) + "\nnew mode " + GitMode(next.state) + "\n";
    CORDON_ASSIGN(const std::string hunks, Hunks(old, next));
    return patch.empty() && hunks.empty() ? "" : header + patch + hunks;
  }
  if (HasContent(old.state)) {
    CORDON_ASSIGN(const std::string hunks, Hunks(old, none));
    patch += header + "deleted file mode " + GitMode(old.state) + "\n" + hunks;
  }
  if (HasContent(next.state)) {
    CORDON_ASSIGN(const std::string hunks, Hunks(none, next));
    patch += header + "new file mode " + GitMode(next.state) + "\n" + hunks;
  }
  return patch;
}

}  // namespace cordon::overlay
