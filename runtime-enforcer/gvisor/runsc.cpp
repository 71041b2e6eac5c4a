#include "runtime-enforcer/gvisor/runsc.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/cache/cache_entry.h"
#include "runtime-enforcer/control/writable_trees.h"
#include "runtime-enforcer/launch/host.h"
#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::gvisor {
namespace {

llvm::Expected<std::string> AskVersion(const std::string& path) {
  const UniqueFd output(::memfd_create("version", MFD_CLOEXEC));
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDERR_FILENO);
  const std::array<const char*, 3> argv = {"runsc", "--version", nullptr};
  std::array<char*, 1> envp{};
  pid_t child = -1;
  const int error = ::posix_spawn(&child, path.c_str(), &actions, nullptr,
                                  const_cast<char**>(argv.data()), envp.data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SysError("start", path, error);
  int status = -1;
  ::waitpid(child, &status, 0);
  std::array<char, 256> text{};
  const bool answered = ::pread(output.get(), text.data(), text.size() - 1, 0) > 0;
  llvm::StringRef line = llvm::StringRef(text.data()).split('\n').first;
  if (answered && status == 0 && line.consume_front("runsc version ")) return line.trim().str();
  return MakeError(Quoted(path) + " is not runsc: to --version it says " + Quoted(line.str()));
}

// Starting runsc takes a tenth of a run's time, so one file is asked once.
llvm::Expected<std::string> VersionOf(const std::string& path, const struct stat& file) {
  std::string identity = path;
  for (const int64_t part : std::initializer_list<int64_t>{
           static_cast<int64_t>(file.st_dev), static_cast<int64_t>(file.st_ino), file.st_size,
           file.st_ctim.tv_sec, file.st_ctim.tv_nsec}) {
    identity += " " + std::to_string(part);
  }
  const CacheEntry entry("runsc", identity);
  if (std::optional<std::string> known = entry.Read()) return std::move(*known);
  CORDON_ASSIGN(std::string version, AskVersion(path));
  entry.Write(version);
  return version;
}

}  // namespace

llvm::Expected<Runsc> FindRunsc(const Job& job) {
  const char* const variable = std::getenv("PATH");
  const std::string folders = variable != nullptr ? variable : "/usr/local/bin:/usr/bin";
  for (const llvm::StringRef folder : llvm::split(folders, ':')) {
    const std::string path = folder.str() + "/runsc";
    struct stat file;
    if (!StartsWith(folder, "/") || ::stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) ||
        ::access(path.c_str(), X_OK) != 0) {
      continue;
    }
    CORDON_ASSIGN(const WalkedPath walked, Walk(path));
    // PATH often holds a folder of the project, and the version is asked outside any sandbox.
    for (const std::string& link : walked.links) CORDON_TRY(GuardProgram(job, link));
    CORDON_TRY(GuardProgram(job, walked.real));
    CORDON_ASSIGN(std::string version, VersionOf(walked.real, file));
    return Runsc{walked.real, std::move(version)};
  }
  return MakeError("level gvisor needs runsc, which is not on PATH; install the package runsc");
}

}  // namespace cordon::enforcer::gvisor
