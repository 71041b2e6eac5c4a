#include "runtime-enforcer/levels/gvisor/runsc.h"

#include <sys/stat.h>

#include "compiler/policy/runtime_evaluate.h"
#include "runtime-enforcer/admission/program_version.h"
#include "runtime-enforcer/monitor/minimum.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/services/control/writable_trees.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/search_path.h"
#include "support/text.h"

namespace cordon::enforcer::gvisor {
namespace {

constexpr const char* kOldestRunsc = "20240729";

llvm::Expected<std::string> RunscVersion(const std::string& path) {
  CORDON_ASSIGN(const std::string answer, ProgramVersion(path));
  llvm::StringRef line = llvm::StringRef(answer).split('\n').first;
  if (line.consume_front("runsc version ")) return line.trim().str();
  return MakeError(Quoted(path) + " is not runsc: to --version it says " + Quoted(line.str()));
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
  const std::optional<std::string> path = FindOnPath("runsc");
  if (!path) {
    return MakeError(std::string("level gvisor needs runsc, which is not on PATH; ") +
                     kHowToGetRunsc);
  }
  // PATH often has a folder of the project, and the version check runs runsc outside any sandbox.
  Runsc runsc;
  CORDON_ASSIGN(runsc.path, GuardedRealPath(job, *path));
  CORDON_TRY(FindHelpers(job, runsc));
  CORDON_ASSIGN(runsc.version, RunscVersion(runsc.path));
  CORDON_TRY(RefuseOld(runsc, accept));
  return runsc;
}

}  // namespace cordon::enforcer::gvisor
