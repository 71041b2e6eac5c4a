// What level `gvisor` adds to `runsc run`: the same commands on the same files, with the same
// flags.
//   tools/bench gvisor
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "compiler/targets/oci_config.h"
#include "support/files.h"
#include "tools/benchmarks/run/contest.h"

namespace cordon::bench {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr double kMost = 1.3;

bool missed = false;

// The least that runs the host's programs, with no filter.
llvm::Error WriteBundle(const Words& command) {
  const OciConfig config{.args = command,
                         .env = {"PATH=/usr/bin:/bin"},
                         .mounts = {{"/usr", "bind", "/usr", {"rbind", "ro"}}}};
  return ReplaceFile("config.json", OciConfigJson(config), 0644);
}

// `judged` lists the depths of observation that must stay within kMost.
llvm::Error Compare(const char* title, const Words& command, int turns, const Words& depths,
                    const Words& judged) {
  CORDON_TRY(WriteBundle(command));
  std::vector<Contestant> contestants = {
      {"runsc run",
       {"runsc", "--rootless", "--root=" + fs::absolute("state").native(), "--ignore-cgroups",
        "--network=none", "--overlay2=none", "--platform=systrap", "--directfs=false", "run",
        "bench"}}};
  for (const std::string& depth : depths) {
    CORDON_TRY(ReplaceFile(
        depth + ".cordon",
        "policy p extends std.base { isolation gvisor; audit { files " + depth + " } }\n", 0644));
    Words line = {CORDON_PROGRAM, "run", "-p", depth + ".cordon", "--"};
    line.insert(line.end(), command.begin(), command.end());
    contestants.push_back({"cordon, files " + depth, line});
  }
  CORDON_ASSIGN(const std::vector<double> times, Compete(contestants, turns));
  std::puts(title);
  for (size_t i = 0; i < times.size(); ++i) {
    const double ratio = times[i] / times[0];
    std::printf("  %-24s %9.1f ms  %5.2f", contestants[i].name.c_str(), times[i], ratio);
    if (i > 0 && std::ranges::count(judged, depths[i - 1]) > 0) {
      std::printf("  (at most %.2f)%s", kMost, ratio > kMost ? " MISSED" : "");
      missed |= ratio > kMost;
    }
    std::puts("");
  }
  return llvm::Error::success();
}

llvm::Error Measure(const std::string& folder) {
  if (::chdir(folder.c_str()) != 0) return SysError("enter", folder);
  ::setenv("CORDON_HOME", fs::absolute("store").c_str(), 1);
  CORDON_TRY(MakeDirectories("rootfs/usr", 0755));
  for (const std::string name : {"bin", "lib", "lib64"})
    fs::create_symlink("usr/" + name, "rootfs/" + name);
  CORDON_TRY(Compare("Starting /bin/true", {"/bin/true"}, 31, {"denied"}, {"denied"}));
  CORDON_TRY(Compare("find over /usr/include/linux",
                     {"find", "/usr/include/linux", "-size", "+1000G"}, 7, {"writes", "denied"},
                     {"denied"}));
  CORDON_TRY(Compare(
      "Python's imports",
      {"/usr/bin/python3", "-c", "import asyncio, email.mime.text, http.server, json, unittest"}, 7,
      {"writes", "denied"}, {"denied"}));
  return Compare("grep -r over /usr/include/linux",
                 {"sh", "-c", "grep -r no-such-word /usr/include/linux; [ $? = 1 ]"}, 7,
                 {"writes", "denied"}, {"denied"});
}

}  // namespace
}  // namespace cordon::bench

int main() {
  return cordon::bench::RunBenchmark([&](const std::string& folder) -> llvm::Expected<bool> {
    CORDON_TRY(cordon::bench::Measure(folder));
    return !cordon::bench::missed;
  });
}
