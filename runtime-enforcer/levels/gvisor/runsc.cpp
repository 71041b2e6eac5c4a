#include "runtime-enforcer/levels/gvisor/runsc.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/runtime_evaluate.h"
#include "runtime-enforcer/admission/cache_entry.h"
#include "runtime-enforcer/monitor/minimum.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/host_tree.h"
#include "runtime-enforcer/services/control/writable_trees.h"
#include "support/files.h"
#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::gvisor {
namespace {

constexpr const char* kOldestRunsc = "20240729";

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

bool IsAtLeast(const Runsc& runsc, const char* release) {
  const std::string version = VersionIn(runsc.version);
  return !version.empty() && std::is_gteq(CompareVersions(version, release));
}

llvm::Error RefuseOld(const Runsc& runsc, AcceptMissing& accept) {
  if (IsAtLeast(runsc, kOldestRunsc)) return llvm::Error::success();
  const std::string needs = std::string("level gvisor needs runsc ") + kOldestRunsc +
                            " or later, and " + Quoted(runsc.path);
  if (const std::string version = VersionIn(runsc.version); !version.empty())
    return MakeError(needs + " is " + version + "; " + kHowToGetRunsc);
  Refusals refusals(accept);
  refusals.UnlessWaived({}, needs + " names no release, but " + Quoted(runsc.version),
                        Feature::kMinimum);
  return refusals.Take();
}

// Refuses a path if the workload could change where it leads, or what is there.
llvm::Expected<std::string> GuardedRealPath(const Job& job, const std::string& path) {
  CORDON_ASSIGN(WalkedPath walked, Walk(path));
  for (const std::string& link : walked.links) CORDON_TRY(GuardProgram(job, link));
  CORDON_TRY(GuardProgram(job, walked.real));
  return std::move(walked.real);
}

// runsc follows a link to the folder, and to each helper in it. Such a link would lead nowhere in
// the outer sandbox, so each helper is found here.
llvm::Error FindHelpers(const Job& job, Runsc& runsc) {
  const std::string beside = ParentOf(runsc.path) + "/" + kHelperFolder;
  if (struct stat status; ::lstat(beside.c_str(), &status) != 0) return llvm::Error::success();
  CORDON_ASSIGN(const std::string folder, GuardedRealPath(job, beside));
  CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListFolder(folder));
  for (const FolderEntry& entry : entries) {
    CORDON_ASSIGN(std::string real, GuardedRealPath(job, folder + "/" + entry.name));
    if (struct stat file; ::stat(real.c_str(), &file) == 0 && S_ISREG(file.st_mode))
      runsc.helpers[entry.name] = std::move(real);
  }
  return llvm::Error::success();
}

}  // namespace

bool Runsc::HasTermios2() const { return IsAtLeast(*this, "20260316"); }

llvm::Expected<Runsc> FindRunsc(const Job& job, AcceptMissing& accept) {
  const char* const variable = std::getenv("PATH");
  const std::string folders = variable != nullptr ? variable : "/usr/local/bin:/usr/bin";
  for (const llvm::StringRef folder : llvm::split(folders, ':')) {
    const std::string path = folder.str() + "/runsc";
    struct stat file;
    if (!StartsWith(folder, "/") || ::stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) ||
        ::access(path.c_str(), X_OK) != 0) {
      continue;
    }
    // PATH often holds a folder of the project, and the version is asked outside any sandbox.
    Runsc runsc;
    CORDON_ASSIGN(runsc.path, GuardedRealPath(job, path));
    CORDON_TRY(FindHelpers(job, runsc));
    CORDON_ASSIGN(runsc.version, VersionOf(runsc.path, file));
    CORDON_TRY(RefuseOld(runsc, accept));
    return runsc;
  }
  return MakeError(std::string("level gvisor needs runsc, which is not on PATH; ") +
                   kHowToGetRunsc);
}

}  // namespace cordon::enforcer::gvisor
