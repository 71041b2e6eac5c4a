// Runs `cordon run` many times at once and many times in a row, and then looks for what is left and
// what is lost. It fails if anything is, or if a monitor grew too large.
//   soak_bench [AT_ONCE IN_A_ROW]
#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/services/limits/cgroup.h"
#include "runtime-enforcer/services/limits/own_cgroups.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;
using Names = std::set<std::string>;

constexpr uint64_t kMostResidentKiB = 10 << 10;

// Much to observe, and 20,000 different denials.
constexpr const char* kBusy =
    "grep -r no-such-text /usr/include; for i in $(seq 20000); do true >/usr/$i; done 2>/dev/null; "
    "for i in $(seq 500); do /bin/true $i; done; ";

const llvm::ExitOnError kMust("soak: ", 2);

Captured Run(const Words& words) { return kMust(Capture(words, {}, {.merge_errors = true})); }

Words RunLine(const std::string& script) {
  return {CORDON_PROGRAM, "run", "-p", "soak.cordon", "--accept-missing", "memory-limit,pids-limit",
          "--",           "sh",  "-c", script};
}

// Each name beneath the current folder, with the runs' own folders merged into one.
Names Files() {
  Names names;
  for (auto entry = fs::recursive_directory_iterator("."); entry != fs::end(entry); ++entry) {
    if (!entry->path().string().starts_with("./store/runs/")) {
      names.insert(entry->path());
    } else if (entry.depth() > 3 || !entry->is_directory()) {
      names.insert("RUN/" + entry->path().filename().string());
    }
  }
  return names;
}

class Soak {
 public:
  Soak() : own_(kMust(OwnCgroups::Read())) {}

  // Returns the peak resident size of the largest monitor, once all `count` are waiting.
  uint64_t AtOnce(int count, const std::string& script) {
    std::array<int, 2> gate{};
    std::array<int, 2> ready{};
    if (::pipe2(gate.data(), O_CLOEXEC) != 0 || ::pipe2(ready.data(), O_CLOEXEC) != 0)
      kMust(SysError("create", "a pipe"));
    const Words words = RunLine(script + "printf .; exec >&-; read -r line; exit 0");
    const ChildOptions options{.descriptors = {{STDIN_FILENO, gate[0]},
                                               {STDOUT_FILENO, ready[1]},
                                               {STDERR_FILENO, ChildOptions::kDevNull}}};
    std::vector<pid_t> monitors(count);
    for (pid_t& monitor : monitors) monitor = kMust(ChildProcess::Spawn(words, options)).Release();
    ::close(gate[0]);
    ::close(ready[1]);
    int waiting = 0;
    for (char mark = 0; waiting < count && ::read(ready[0], &mark, 1) == 1;) ++waiting;
    uint64_t largest = 0;
    for (const pid_t monitor : monitors) {
      largest = std::max(
          largest, ReadNumber("/proc/" + std::to_string(monitor), "status", "VmHWM:").value_or(0));
    }
    ::close(gate[1]);
    ::close(ready[0]);
    for (const pid_t monitor : monitors) {
      int status = -1;
      ::waitpid(monitor, &status, 0);
      Ended(status);
    }
    return largest;
  }

  void InARow(int count) {
    // Every tenth leaves a process for the sandbox to end.
    for (int run = 0; run < count; ++run)
      Ended(Run(RunLine(run % 10 == 0 ? "sleep 1000 &" : ":")).exit.status);
  }

  // This process is a subreaper, so whatever outlives its monitor becomes its child.
  size_t Processes() const {
    return ReadWords("/proc/self/task/" + std::to_string(::getpid()), "children").size();
  }

  size_t runs() const { return runs_; }
  size_t failures() const { return failures_; }
  size_t cgroups() const { return cgroups_.size(); }

 private:
  // Abandoned groups are looked for after every run, because the next one would sweep them up.
  void Ended(int status) {
    ++runs_;
    failures_ += status != 0 ? 1 : 0;
    Names parents = {own_.v2};
    for (const auto& [controller, folder] : own_.v1) parents.insert(folder);
    for (const std::string& parent : parents) {
      std::error_code ignored;
      for (const fs::path& group : fs::directory_iterator(parent, ignored)) {
        if (group.filename().string().starts_with("cordon-") && IsAbandoned(group))
          cgroups_.insert(group);
      }
    }
  }

  // A live run may have made its group, and not yet locked it.
  static bool IsAbandoned(const fs::path& group) {
    const auto is_free = [&] {
      const UniqueFd folder(::open(group.c_str(), O_RDONLY | O_CLOEXEC));
      return folder && ::flock(folder.get(), LOCK_SH | LOCK_NB) == 0;
    };
    return is_free() && ::usleep(200'000) == 0 && is_free();
  }

  OwnCgroups own_;
  Names cgroups_;
  size_t runs_ = 0;
  size_t failures_ = 0;
};

bool Report(const char* what, uint64_t value, uint64_t most) {
  std::printf("%-44s %6lu  (at most %lu)%s\n", what, value, most, value > most ? "  MISSED" : "");
  return value <= most;
}

int Main(int at_once, int in_a_row) {
  const TemporaryFolder folder = kMust(TemporaryFolder::Make("/var/tmp", "cordon-soak-"));
  const std::string& scratch = folder.path();
  fs::current_path(scratch);
  ::setenv("CORDON_HOME", (scratch + "/store").c_str(), 1);
  for (const char* const variable : {"HOME", "TMPDIR"}) {
    kMust(MakeDirectories(variable, 0700));
    ::setenv(variable, (scratch + "/" + variable).c_str(), 1);
  }
  kMust(ReplaceFile("soak.cordon",
                    "policy soak extends std.base {\n  isolation namespace\n"
                    "  resources { memory 256MiB; pids 16 }\n}\n",
                    0600));
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const auto mounts = [] { return ReadWords("/proc/self", "mountinfo"); };
  const Words mounts_before = mounts();

  Soak soak;
  // The first run makes the store and its key. The second says whether cgroups are in play.
  soak.InARow(1);
  const Captured limited = Run({CORDON_PROGRAM, "run", "-p", "soak.cordon", "--", "true"});
  if (!limited.ok()) std::printf("Without cgroups: %s", limited.out.c_str());
  Names files_before = Files();
  files_before.insert("RUN/checkpoints");  // Only a long run writes this file.

  const uint64_t busy = soak.AtOnce(1, kBusy);
  const uint64_t idle = soak.AtOnce(at_once, "");
  soak.InARow(in_a_row);

  Names files = Files();
  std::erase_if(files, [&](const std::string& name) { return files_before.contains(name); });
  for (const std::string& name : files) std::printf("left: %s\n", name.c_str());
  size_t records = 0;
  for (const fs::path& path : fs::recursive_directory_iterator("store/runs"))
    records += path.filename() == "record.json" ? 1 : 0;
  const size_t expected = soak.runs() + (limited.ok() ? 1 : 0);
  const Captured verified = Run({CORDON_PROGRAM, "audit", "verify"});

  std::printf("%d runs at once, and %d in a row\n", at_once, in_a_row);
  const std::array met = {
      Report("largest monitor of those at once, KiB", idle, kMostResidentKiB),
      Report("monitor of a busy run, KiB", busy, kMostResidentKiB),
      Report("runs that failed", soak.failures(), 0),
      Report("processes left", soak.Processes(), 0),
      Report("changes to the mount table", mounts() == mounts_before ? 0 : 1, 0),
      Report("cgroups left", soak.cgroups(), 0),
      Report("files left", files.size(), 0),
      Report("records lost", expected - std::min(expected, records), 0),
      Report("status of `cordon audit verify`", verified.exit.ShellCode(), 0)};
  if (!verified.ok()) std::puts(verified.out.c_str());
  return std::ranges::count(met, false) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace cordon::enforcer

int main(int argc, char** argv) {
  int at_once = 200;
  int in_a_row = 5000;
  if (argc != 1 && (argc != 3 || !llvm::to_integer(argv[1], at_once, 10) ||
                    !llvm::to_integer(argv[2], in_a_row, 10) || at_once < 1 || in_a_row < 0)) {
    std::fputs("usage: tools/bench soak [AT_ONCE IN_A_ROW]\n", stderr);
    return 2;
  }
  return cordon::enforcer::Main(at_once, in_a_row);
}
