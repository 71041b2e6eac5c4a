#include "runtime-enforcer/commands/learn/round.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include <llvm/ADT/STLExtras.h>

#include "audit/journal/json_reader.h"
#include "audit/journal/line_reader.h"
#include "audit/store/recorder.h"
#include "audit/verify/catalog.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/sandbox/host_tree.h"
#include "runtime-enforcer/services/overlay/change_set.h"
#include "support/files.h"
#include "support/scope_exit.h"

namespace cordon::learn {
namespace {

constexpr const char* kLabel = "learn";
constexpr size_t kSearchedRuns = 10000;

volatile std::sig_atomic_t interrupted = 0;

// Returns a wait status. Ctrl-C is for the command, and here only noted.
llvm::Expected<int> RunCordon(std::vector<std::string> words) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  const off_t input_offset = ::lseek(STDIN_FILENO, 0, SEEK_CUR);
  const auto on_interrupt = std::signal(SIGINT, [](int) { interrupted = 1; });
  const pid_t child = ::fork();
  if (child == 0) {
    std::signal(SIGINT, on_interrupt);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) ::execv("/proc/self/exe", argv.data());
    ::_exit(enforcer::kExitCannotGoOn);
  }
  int status = 0;
  const bool waited = child > 0 && ::waitpid(child, &status, 0) == child;
  const int error = errno;
  std::signal(SIGINT, on_interrupt);
  if (!waited) return SysError("run", "cordon", error);
  if (input_offset >= 0) ::lseek(STDIN_FILENO, input_offset, SEEK_SET);
  return status;
}

llvm::Expected<audit::CatalogRun> FindLabelled(const std::string& store, const std::string& value) {
  CORDON_ASSIGN(const audit::Catalog catalog, audit::ReadCatalog(store));
  audit::JsonParser parser;
  size_t searched = 0;
  for (const audit::CatalogRun& run : llvm::reverse(catalog.runs)) {
    if (++searched > kSearchedRuns) break;
    bool found = false;
    const auto read_first = [&](std::string_view line) {
      found = parser.Parse(line).Object("labels").Text(kLabel) == value;
      return false;
    };
    llvm::consumeError(audit::ForEachLine(run.paths.Journal(), read_first).takeError());
    if (found) return run;
  }
  return MakeError("the command could not be started, so nothing was learned");
}

}  // namespace

llvm::Expected<Round> RunRound(const std::string& policy, const std::vector<std::string>& command,
                               const std::string& watched) {
  CORDON_ASSIGN(const std::string store, audit::PrepareStore());
  // In the store, where no other run can change the policy before it is read.
  std::string folder = store + "/learn-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) return SysError("create", folder);
  const ScopeExit cleanup([&] { llvm::consumeError(enforcer::RemoveTree(folder)); });
  const std::string file = folder + "/learn.cordon";
  CORDON_TRY(ReplaceFile(file, policy, audit::kFileMode));

  const std::string mark = folder.substr(folder.rfind('-') + 1);
  std::vector<std::string> words = {"cordon", "run", "-p", file, "--label", kLabel + ("=" + mark),
                                    "--"};
  words.insert(words.end(), command.begin(), command.end());
  CORDON_ASSIGN(const int status, RunCordon(std::move(words)));
  Round round{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
              WIFSIGNALED(status) || interrupted != 0};

  CORDON_ASSIGN(const audit::CatalogRun run, FindLabelled(store, mark));
  if (const std::string changes = overlay::ChangesFolder(store) + "/" + run.id;
      audit::Exists(changes)) {
    CORDON_ASSIGN(const overlay::ChangeSet set, overlay::LockChangeSet(changes));
    CORDON_TRY(overlay::Discard(set));
  }
  CORDON_ASSIGN(round.tries, ReadTries(run.paths.Journal(), watched));
  return round;
}

}  // namespace cordon::learn
