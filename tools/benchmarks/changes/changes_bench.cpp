// What `cordon changes diff` costs for many files, beside `git diff --no-index` on the same two
// trees, and what an overlay of four times as many files adds to a run's start. It compares CPU
// time, which other work on the machine disturbs least.
//   tools/bench changes [FILES]
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"

namespace cordon::bench {
namespace {

using Words = std::vector<std::string>;

constexpr int kTurns = 5;
constexpr double kMostTimesGit = 2;
constexpr const char* kPolicy = CORDON_SOURCE_DIR "/policies/examples/coding-agent.cordon";

// Makes $1 files of 40 lines in src, 100 to a folder.
constexpr const char* kMakeFiles = R"(seq -f src/d%g 0 $(($1 / 100)) | xargs mkdir -p
awk -v n=$1 'BEGIN { for (i = 0; i < n; i++) { f = "src/d" int(i / 100) "/f" i
  for (l = 0; l < 40; l++) print "line", l, "of file", i > f; close(f) } }')";

struct Shape {
  const char* name;
  const char* before;
  const char* work;
};

constexpr std::array kShapes = {
    Shape{"added", "mkdir src", kMakeFiles},
    Shape{"modified", kMakeFiles, "find src -type f | xargs sed -i '5s/^/new /; 30d'"},
    Shape{"deleted", kMakeFiles, "rm -r src/*"}};

// Of the command and its children, in milliseconds.
llvm::Expected<double> CpuTime(const Words& words, const ChildOptions& options, int status = 0) {
  CORDON_ASSIGN(ChildProcess child, ChildProcess::Spawn(words, options));
  CORDON_ASSIGN(const ChildExit exit, child.Wait());
  if (exit.ShellCode() != status) return MakeError(words.front() + " " + exit.Describe());
  const auto milliseconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_usec) / 1e3;
  };
  return milliseconds(exit.usage.ru_utime) + milliseconds(exit.usage.ru_stime);
}

llvm::Expected<bool> Measure(const Shape& shape, const std::string& files) {
  // /tmp is often in memory.
  CORDON_ASSIGN(const TemporaryFolder folder,
                TemporaryFolder::Make(TemporaryRoot("/var/tmp"), "cordon-bench-"));
  const ChildOptions options{.variables = {{"CORDON_HOME", folder.path() + "/store"}},
                             .folder = folder.path() + "/project",
                             .descriptors = {{STDOUT_FILENO, ChildOptions::kDevNull}}};
  CORDON_TRY(MakeDirectories(options.folder, 0755));
  const std::string before = std::string(shape.before) +
                             "\ngit init -q; mkdir ../after; cp -a src ../after; cd ../after\n" +
                             shape.work;
  CORDON_TRY(CpuTime({"sh", "-ec", before, "sh", files}, options).takeError());
  CORDON_TRY(
      CpuTime({CORDON_PROGRAM, "run", "-p", kPolicy, "--", "sh", "-ec", shape.work, "sh", files},
              options)
          .takeError());
  std::array<double, kTurns> ours{};
  std::array<double, kTurns> gits{};
  for (int turn = 0; turn < kTurns; ++turn) {
    CORDON_ASSIGN(ours.at(turn), CpuTime({CORDON_PROGRAM, "changes", "diff", "last"}, options));
    CORDON_ASSIGN(gits.at(turn),
                  CpuTime({"git", "diff", "--no-index", "src", "../after/src"}, options, 1));
  }
  std::ranges::sort(ours);
  std::ranges::sort(gits);
  const double ratio = ours[kTurns / 2] / gits[kTurns / 2];
  std::printf("  %-9s %8.0f ms %8.0f ms %6.2fx%s\n", shape.name, ours[kTurns / 2], gits[kTurns / 2],
              ratio, ratio <= kMostTimesGit ? "" : "  MISSED");
  return ratio <= kMostTimesGit;
}

llvm::Error MeasureStart(const std::string& files) {
  CORDON_ASSIGN(const TemporaryFolder folder,
                TemporaryFolder::Make(TemporaryRoot("/var/tmp"), "cordon-bench-"));
  const ChildOptions options{.variables = {{"CORDON_HOME", folder.path() + "/store"}},
                             .folder = folder.path()};
  // A folder that changed a moment ago is not cached.
  const std::string make = R"(n=$(($1 * 4)); awk -v n=$n 'BEGIN { for (i = 0; i < n; i++)
  print "w/" int(i / 1000) "/" int(i / 10) "/" i }' > names
sed 's,/[^/]*$,,' names | uniq | xargs mkdir -p; xargs touch < names; sleep 2
for kind in write overlay; do
  echo "policy p extends std.base { isolation namespace; mounts { $kind \"w\" } }" > $kind.cordon
done; echo "CPU time to start in $n files, 10 to a folder")";
  std::fflush(stdout);
  CORDON_TRY(CpuTime({"sh", "-ec", make, "sh", files}, options).takeError());
  for (const std::string kind : {"write", "overlay"}) {
    std::array<double, kTurns + 1> times{};
    for (double& time : times) {
      CORDON_ASSIGN(
          time, CpuTime({CORDON_PROGRAM, "run", "-p", kind + ".cordon", "--", "true"}, options));
    }
    std::sort(times.begin() + 1, times.end());
    std::printf("  %-9s %8.0f ms at first %8.0f ms later\n", kind.c_str(), times[0],
                times[1 + kTurns / 2]);
  }
  return llvm::Error::success();
}

}  // namespace
}  // namespace cordon::bench

int main(int argc, char** argv) {
  const std::string files = argc > 1 ? argv[1] : "50000";
  std::printf("CPU time for %s files, median of %d turns\n  %-9s %11s %11s\n", files.c_str(),
              cordon::bench::kTurns, "", "cordon", "git");
  bool met = true;
  for (const cordon::bench::Shape& shape : cordon::bench::kShapes)
    met = llvm::ExitOnError("error: ", 2)(cordon::bench::Measure(shape, files)) && met;
  llvm::ExitOnError("error: ", 2)(cordon::bench::MeasureStart(files));
  return met ? 0 : 1;
}
