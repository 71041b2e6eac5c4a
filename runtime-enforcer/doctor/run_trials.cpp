// These trials execute `cordon run`, so what they report is what a user's run would be told.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "audit/store/layout.h"
#include "runtime-enforcer/doctor/trials.h"
#include "runtime-enforcer/launch/host_tree.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

struct RunTrial {
  const char* name;
  const char* needs;  // The finding without which it is not worth a try.
  const char* rules;
  const char* script;  // Its $0 is a file of the host that only an overlay shows.
  const char* detail;
};

constexpr auto kTrials = std::to_array<RunTrial>({
    {"level-namespace", "user-namespaces", "isolation namespace", "test ! -e \"$0\"",
     "a command ran, and did not see the host's files"},
    {"level-process", "landlock", "isolation process", "! (: <\"$0\") 2>/dev/null",
     "a command ran, and could not read the host's files"},
    {"overlay", "level-namespace", "isolation namespace; mounts { overlay \"files\" at \"/w\" }",
     "rm /w/host && echo >/w/new", "a command changed a copy"},
    {"network", "level-namespace", "isolation namespace; network { allow \"example.com\" }", ":",
     "the gateway started; nothing was sent"},
});

// The store, or the folder in which the first run will make it.
llvm::Expected<std::string> StoreOrAncestor(const std::string& store) {
  std::error_code ignored;
  std::filesystem::path folder = std::filesystem::absolute(store, ignored);
  struct stat status;
  if (::stat(folder.c_str(), &status) == 0 && status.st_uid != ::geteuid())
    return MakeError("the store " + Quoted(store) + " belongs to another user");
  while (::access(folder.c_str(), F_OK) != 0 && folder.has_relative_path())
    folder = folder.parent_path();
  return folder.string();
}

llvm::Expected<std::string> MakeScratch(const std::string& parent) {
  std::string path = parent + "/.cordon-doctor-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) return SysError("write in", parent);
  return path;
}

// On the store's own file system, which decides whether an overlay can work.
llvm::Expected<std::string> TryStore(std::string& scratch) {
  CORDON_ASSIGN(std::string store, audit::StoreLocation());
  CORDON_ASSIGN(const std::string parent, StoreOrAncestor(store));
  CORDON_ASSIGN(scratch, MakeScratch(parent));
  return store;
}

llvm::Error Execute(const RunTrial& trial, const std::string& scratch) {
  const std::string file = scratch + "/files/host";
  CORDON_TRY(MakeDirectories(scratch + "/files", 0700));
  CORDON_TRY(ReplaceFile(file, "", 0600));
  CORDON_TRY(ReplaceFile(scratch + "/doctor.cordon",
                         std::string("policy doctor extends std.base { ") + trial.rules + " }\n",
                         0600));
  if (::chdir(scratch.c_str()) != 0) return SysError("enter", scratch);
  ::setenv("CORDON_HOME", (scratch + "/store").c_str(), 1);
  // What has a finding of its own is not held against the level.
  ::execl("/proc/self/exe", "cordon", "run", "-p", "doctor.cordon", "--accept-missing",
          "landlock,ptrace,mount-namespace,network-namespace,pid-namespace", "--", "sh", "-c",
          trial.script, file.c_str(), nullptr);
  return SysError("execute", "/proc/self/exe");
}

Finding Try(const RunTrial& trial, const std::string& scratch, const Findings& earlier) {
  const auto needed = std::ranges::find(earlier, trial.needs, &Finding::name);
  if (needed->status == Finding::Status::kMissing)
    return {trial.name, needed->status, "needs " + needed->name, needed->fix};
  const std::string said = llvm::toString(TryInChild([&] { return Execute(trial, scratch); }));
  if (said.empty()) return {trial.name, Finding::Status::kOk, trial.detail};
  llvm::StringRef first = llvm::StringRef(said).split('\n').first;
  first.consume_front("cordon: error: ");
  first.consume_front("doctor.cordon:1: ");
  return Missing(trial.name, first.str(),
                 std::string("run a policy with `") + trial.rules + "` to see more");
}

}  // namespace

void TryRuns(Findings& findings) {
  std::string scratch;
  if (llvm::Expected<std::string> store = TryStore(scratch)) {
    findings.push_back({"store", Finding::Status::kOk, Printable(*store)});
  } else {
    findings.push_back(Missing("store", llvm::toString(store.takeError()),
                               "set CORDON_HOME to a folder of your own"));
    scratch = llvm::expectedToOptional(MakeScratch("/tmp")).getValueOr("");
  }
  for (const RunTrial& trial : kTrials) {
    findings.push_back(scratch.empty() ? Missing(trial.name, "needs store", findings.back().fix)
                                       : Try(trial, scratch, findings));
  }
  if (!scratch.empty()) llvm::consumeError(RemoveTree(scratch));
}

}  // namespace cordon::enforcer
