// What `cordon cp` costs, beside `cp -r`, a pipe between two tars, and tar through `cordon exec`.
// All copy from memory to memory, so that no disk decides the result.
//   tools/bench cp
#include <cstdio>
#include <cstdlib>

#include "support/files.h"
#include "support/folders.h"
#include "tools/benchmarks/run/contest.h"

namespace cordon::bench {
namespace {

struct Tree {
  const char* name;
  int files;
  size_t bytes;  // Of each.
  int turns;
};

llvm::Error MakeTree(const std::string& path, const Tree& tree) {
  std::string content(tree.bytes, '\0');
  for (size_t i = 0; i < content.size(); ++i) content[i] = static_cast<char>(i * 31 + i / 257);
  for (int i = 0; i < tree.files; ++i) {
    const std::string folder = path + "/" + std::to_string(i / 20);
    CORDON_TRY(MakeDirectories(folder, 0755));
    CORDON_TRY(ReplaceFile(folder + "/" + std::to_string(i), content, 0644));
  }
  return llvm::Error::success();
}

// The sandbox sees `folder` as /w.
llvm::Error Measure(const std::string& folder, const Tree& tree) {
  const std::string to = folder + "/to";
  CORDON_TRY(RemoveTree(folder + "/tree"));
  CORDON_TRY(MakeTree(folder + "/tree", tree));
  const auto line = [&](const char* name, const std::string& script) {
    return Contestant{name, {"sh", "-c", "cd $1; " + script, CORDON_PROGRAM, folder}, [&] {
                        llvm::cantFail(RemoveTree(to));
                        llvm::cantFail(MakeDirectories(to, 0755));
                      }};
  };
  const std::vector<Contestant> contestants = {
      line("tar | tar", "tar c tree | tar x -C to"),
      line("cp -r", "cp -r tree to"),
      line("cordon cp, in", "$0 cp tree last:/w/to"),
      line("cordon cp, out", "$0 cp last:/w/tree to"),
      line("tar | cordon exec tar", "tar c tree | $0 exec last -- tar x -C /w/to"),
      line("cordon exec tar | tar", "$0 exec last -- tar c -C /w tree < /dev/null | tar x -C to")};
  CORDON_ASSIGN(const std::vector<double> times, Compete(contestants, tree.turns));
  std::printf("%s, median of %d turns\n", tree.name, tree.turns);
  for (size_t i = 0; i < times.size(); ++i)
    std::printf("  %-22s %8.1f ms  %.2f\n", contestants[i].name.c_str(), times[i],
                times[i] / times[0]);
  return llvm::Error::success();
}

llvm::Expected<bool> MeasureAll(const std::string& store) {
  ::setenv("CORDON_HOME", store.c_str(), 1);
  CORDON_ASSIGN(const TemporaryFolder folder, TemporaryFolder::Make("/dev/shm", "cordon-bench-"));
  const std::string policy = store + "/p.cordon";
  CORDON_TRY(ReplaceFile(policy,
                         "policy p extends std.base { isolation namespace; mounts { write \"" +
                             folder.path() + "\" at \"/w\" } }\n",
                         0644));
  CORDON_ASSIGN(const Captured started, Capture({CORDON_PROGRAM, "run", "-p", policy, "--detach"}));
  if (!started.ok()) return MakeError(started.err);
  llvm::Error error = llvm::Error::success();
  for (const Tree& tree :
       {Tree{"1 file of 4 KiB", 1, 4 << 10, 101}, Tree{"100 files of 4 KiB", 100, 4 << 10, 51},
        Tree{"20,000 files of 4 KiB", 20'000, 4 << 10, 5},
        Tree{"4 files of 128 MiB", 4, 128 << 20, 5}}) {
    if (!error) error = Measure(folder.path(), tree);
  }
  CORDON_TRY(llvm::joinErrors(std::move(error),
                              TimeCommand({CORDON_PROGRAM, "stop", "last"}).takeError()));
  return true;
}

}  // namespace
}  // namespace cordon::bench

int main() { return cordon::bench::RunBenchmark(cordon::bench::MeasureAll); }
