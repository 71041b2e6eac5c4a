// What `cordon run` costs: its start beside bubblewrap's, and observed work beside bare work.
//   tools/bench run [start|grep|build]...
// The start needs Docker's profile, from the folder that CORDON_CORPUS names.
#include <fcntl.h>
#include <grp.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "support/files.h"
#include "support/unique_fd.h"
#include "tools/benchmarks/run/contest.h"

namespace cordon::bench {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr uid_t kOrdinaryUser = 54321;

bool missed = false;

void Report(const std::string& name, double time, double peer, double most = 0) {
  std::printf("  %-34s %9.2f ms  %5.2f", name.c_str(), time, time / peer);
  if (most > 0) std::printf("  (at most %.2f)%s", most, time / peer > most ? " MISSED" : "");
  std::puts("");
  missed |= most > 0 && time / peer > most;
}

llvm::Error WritePolicy(const std::string& file, const std::string& body) {
  return ReplaceFile(file, "policy p extends std.base {\nisolation namespace\n" + body + "\n}\n",
                     0644);
}

Words Confined(const std::string& policy, const Words& command) {
  Words line = {"./cordon", "run", "-p", policy, "--"};
  line.insert(line.end(), command.begin(), command.end());
  return line;
}

void UseStore() { ::setenv("CORDON_HOME", fs::absolute("store").c_str(), 1); }

llvm::Error Start() {
  CORDON_TRY(TimeCommand({"sh", "-c", "./cordon import docker.json 2> warnings"}, "docker.cordon")
                 .takeError());
  CORDON_TRY(TimeCommand({"./cordon", "compile", "docker.cordon", "--target", "bpf", "--backend",
                          "libseccomp", "-o", "docker"})
                 .takeError());
  CORDON_TRY(WritePolicy("base.cordon", ""));
  CORDON_TRY(MakeDirectories("repository", 0755));
  CORDON_TRY(WritePolicy("repository/base.cordon", ""));
  CORDON_TRY(TimeCommand({"sh", "-c",
                          "cd repository && git init -q && git add . && "
                          "git -c user.name=n -c user.email=n@example.com commit -qm policy"})
                 .takeError());
  const UniqueFd filter(::open("docker/bpf/seccomp.bpf", O_RDONLY));
  Words bubblewrap = {"bwrap",
                      "--unshare-all",
                      "--die-with-parent",
                      "--new-session",
                      "--clearenv",
                      "--ro-bind",
                      "/usr",
                      "/usr",
                      "--proc",
                      "/proc",
                      "--dev",
                      "/dev",
                      "--tmpfs",
                      "/tmp",
                      "--seccomp",
                      std::to_string(filter.get())};
  for (const std::string name : {"bin", "lib", "lib64"})
    bubblewrap.insert(bubblewrap.end(), {"--symlink", "usr/" + name, "/" + name});
  bubblewrap.emplace_back("/bin/true");

  const std::vector<Contestant> contestants = {
      {"bubblewrap", bubblewrap, [&] { ::lseek(filter.get(), 0, SEEK_SET); }},
      {"cordon", Confined("base.cordon", {"/bin/true"}), UseStore},
      {"cordon, policy in a git checkout", Confined("repository/base.cordon", {"/bin/true"}),
       UseStore},
      {"cordon, empty plan cache", Confined("base.cordon", {"/bin/true"}),
       [] {
         ::setenv("CORDON_HOME", fs::absolute("cold-store").c_str(), 1);
         fs::remove_all("cold-store/cache");
       }},
      {"bare", {"/bin/true"}}};
  CORDON_ASSIGN(const std::vector<double> times, Compete(contestants, 301));
  std::puts("Starting /bin/true");
  for (size_t i = 0; i < times.size(); ++i)
    Report(contestants[i].name, times[i], times[0], i == 1 || i == 2 ? 1.0 : 0);
  return llvm::Error::success();
}

llvm::Error Observed(const char* title, const Words& command, int turns, double most_denied) {
  std::vector<Contestant> contestants = {{"bare", command}};
  for (const std::string depth : {"off", "writes", "denied"}) {
    CORDON_TRY(
        WritePolicy(depth + ".cordon", "mounts { write \".\" }; audit { files " + depth + " }"));
    contestants.push_back({"files " + depth, Confined(depth + ".cordon", command)});
  }
  CORDON_ASSIGN(const std::vector<double> times, Compete(contestants, turns));
  std::puts(title);
  const std::array<double, 4> most = {0, 0, 1.05, most_denied};
  for (size_t i = 0; i < times.size(); ++i)
    Report(contestants[i].name, times[i], times[0], most[i]);
  return llvm::Error::success();
}

llvm::Error Build() {
  std::string objects;
  for (const std::string header : {"algorithm", "iostream", "map", "memory", "string", "vector"}) {
    CORDON_TRY(ReplaceFile(header + ".cpp",
                           "#include <" + header + ">\n#include <vector>\nint f_" + header +
                               "(int n) { return std::vector<int>(n, 1).back(); }\n",
                           0644));
    objects += " " + header + ".o";
  }
  CORDON_TRY(ReplaceFile("main.cpp", "int main() {}\n", 0644));
  CORDON_TRY(ReplaceFile(
      "Makefile", "CXXFLAGS = -O1\nprogram: main.o" + objects + "\n\t$(CXX) -o $@ $^\n", 0644));
  return Observed("make, over 7 C++ files", {"make", "-sB"}, 7, 1.15);
}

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
  ::setenv("HOME", "/home/bench", 1);
  UseStore();
  return llvm::Error::success();
}

llvm::Error Measure(const std::string& folder, const std::set<std::string>& parts) {
  CORDON_TRY(Enter(folder));
  const auto wanted = [&](const char* part) { return parts.empty() || parts.contains(part); };
  if (wanted("start")) {
    if (!fs::exists("docker.json")) return MakeError("CORDON_CORPUS has no oci/moby-default.json");
    CORDON_TRY(Start());
  }
  if (wanted("grep"))
    CORDON_TRY(Observed("grep -r over /usr/include",
                        {"sh", "-c", "grep -r no-such-word /usr/include; [ $? = 1 ]"}, 21, 2.7));
  return wanted("build") ? Build() : llvm::Error::success();
}

}  // namespace
}  // namespace cordon::bench

int main(int argc, char** argv) {
  return cordon::bench::RunBenchmark([&](const std::string& folder) -> llvm::Expected<bool> {
    CORDON_TRY(cordon::bench::Measure(folder, {argv + 1, argv + argc}));
    return !cordon::bench::missed;
  });
}
