// What `cordon run` costs: its start beside bubblewrap's, and observed work beside bare work.
//   tools/bench run [start|large|WORKLOAD]...
// work.cpp names the workloads. `start` needs Docker's profile, from the folder that CORDON_CORPUS
// names.
#include <grp.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "support/files.h"
#include "tools/benchmarks/run/contest.h"
#include "tools/benchmarks/run/parts.h"

namespace cordon::bench {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kOrdinaryUser = 54321;

bool missed = false;
fs::path top;

// Runs as an ordinary user, with the same variables that the workload gets.
llvm::Error Enter(const std::string& folder) {
  std::error_code error;
  for (const char* const name : {"cordon", "libexec"}) {
    const fs::path built = fs::path(CORDON_PROGRAM).replace_filename(name);
    fs::copy(built, fs::path(folder) / name, fs::copy_options::recursive, error);
    if (error) return SysError("copy", built.string(), error.value());
  }
  if (const char* const corpus = std::getenv("CORDON_CORPUS"))
    fs::copy_file(std::string(corpus) + "/oci/moby-default.json", folder + "/docker.json", error);
  if (::chdir(folder.c_str()) != 0) return SysError("enter", folder);
  if (::geteuid() == 0 &&
      (::chown(".", kOrdinaryUser, kOrdinaryUser) != 0 || ::setgroups(0, nullptr) != 0 ||
       ::setgid(kOrdinaryUser) != 0 || ::setuid(kOrdinaryUser) != 0)) {
    return SysError("become", "an ordinary user");
  }
  ::clearenv();
  ::setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1);
  ::setenv("HOME", (folder + "/home").c_str(), 1);
  top = folder;
  UseStore();
  return RunScript(R"(mkdir home; git config --global user.name n
                      git config --global user.email n@example.com)");
}

llvm::Error Measure(const std::string& folder, const std::set<std::string>& parts) {
  CORDON_TRY(Enter(folder));
  CORDON_TRY(RunScript("./cordon doctor | grep tripwire >&2"));
  const auto wanted = [&](const char* part) { return parts.empty() || parts.contains(part); };
  if (wanted("start")) CORDON_TRY(MeasureStart());
  if (wanted("large")) CORDON_TRY(MeasureLargeStart());
  return MeasureWork(parts);
}

}  // namespace

void Report(const std::string& name, double time, double peer, double most) {
  std::printf("  %-34s %9.2f ms  %5.2f", name.c_str(), time, time / peer);
  if (most > 0) std::printf("  (at most %.2f)%s", most, time / peer > most ? " MISSED" : "");
  std::puts("");
  missed |= most > 0 && time / peer > most;
}

llvm::Error WritePolicy(const std::string& file, const std::string& body) {
  return ReplaceFile(file, "policy p extends std.base {\nisolation namespace\n" + body + "\n}\n",
                     0644);
}

llvm::Error RunScript(const std::string& script) {
  return TimeCommand({"sh", "-ec", script}).takeError();
}

Words Confined(const std::string& policy, const Words& command) {
  Words line = {top / "cordon", "run", "-p", policy, "--"};
  line.insert(line.end(), command.begin(), command.end());
  return line;
}

void UseStore() { ::setenv("CORDON_HOME", (top / "store").c_str(), 1); }

}  // namespace cordon::bench

int main(int argc, char** argv) {
  return cordon::bench::RunBenchmark([&](const std::string& folder) -> llvm::Expected<bool> {
    CORDON_TRY(cordon::bench::Measure(folder, {argv + 1, argv + argc}));
    return !cordon::bench::missed;
  });
}
