#include "runtime-enforcer/commands/learn/round.h"

#include <sys/wait.h>

#include <csignal>

#include <llvm/ADT/STLExtras.h>

#include "audit/journal/json_reader.h"
#include "audit/journal/line_reader.h"
#include "audit/store/recorder.h"
#include "audit/verify/catalog.h"
#include "runtime-enforcer/services/overlay/change_set.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/helpers.h"
#include "support/scope_exit.h"

namespace cordon::learn {
namespace {

constexpr const char* kLabel = "learn";
constexpr size_t kSearchedRuns = 10000;

volatile std::sig_atomic_t interrupted = 0;

// Ctrl-C is meant for the command, so this process only notes it.
llvm::Expected<ChildExit> RunCordon(const std::vector<std::string>& words) {
  const off_t input_offset = ::lseek(STDIN_FILENO, 0, SEEK_CUR);
  const auto on_interrupt = std::signal(SIGINT, [](int) { interrupted = 1; });
  // The command inherits an ignored SIGINT.
  if (on_interrupt == SIG_IGN) std::signal(SIGINT, SIG_IGN);
  const ScopeExit restore([&] {
    std::signal(SIGINT, on_interrupt);
    if (input_offset >= 0) ::lseek(STDIN_FILENO, input_offset, SEEK_SET);
  });
  CORDON_ASSIGN(ChildProcess cordon,
                ChildProcess::Spawn(words, {.name = "cordon",
                                            .descriptors = {{STDOUT_FILENO, STDERR_FILENO}},
                                            .keep_signals = true,
                                            .death_signal = SIGKILL}));
  return cordon.Wait();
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
  // The folder is in the store, where no other run can change the policy before it is read.
  CORDON_ASSIGN(const TemporaryFolder folder, TemporaryFolder::Make(store, "learn-"));
  const std::string file = folder.path() + "/learn.cordon";
  CORDON_TRY(ReplaceFile(file, policy, audit::kFileMode));

  const std::string mark = folder.path().substr(folder.path().rfind('-') + 1);
  CORDON_ASSIGN(const std::string cordon, FindCordon());
  std::vector<std::string> words = {cordon, "run", "-p", file, "--label", kLabel + ("=" + mark),
                                    "--"};
  words.insert(words.end(), command.begin(), command.end());
  CORDON_ASSIGN(const ChildExit exit, RunCordon(words));
  Round round{exit.ShellCode(), WIFSIGNALED(exit.status) || interrupted != 0};

  CORDON_ASSIGN(const audit::CatalogRun run, FindLabelled(store, mark));
  if (const std::string changes = overlay::ChangesFolder(store) + "/" + run.id;
      audit::Exists(changes)) {
    CORDON_ASSIGN(const overlay::ChangeSet set, overlay::LockChangeSet(changes));
    CORDON_TRY(overlay::RemoveKept(set.folder));
  }
  CORDON_ASSIGN(round.tries, ReadTries(run.paths.Journal(), watched));
  return round;
}

}  // namespace cordon::learn
