// What everyday work costs in a run, beside the same command with no sandbox. Each workload has a
// repository of its own. It runs under std.base, and under the policy that `cordon init` writes.
#include <cstdio>
#include <filesystem>

#include "tools/benchmarks/run/contest.h"
#include "tools/benchmarks/run/parts.h"

namespace cordon::bench {
namespace {

struct Workload {
  const char* name;
  const char* title;
  const char* prepare;
  const char* script;
  int turns;
  double most;
};

constexpr Workload kWorkloads[] = {
    {"grep", "grep -r over /usr/include", "", "grep -r no-such-word /usr/include; [ $? = 1 ]", 15,
     1.2},
    {"find", "find over /usr/include and /usr/share", "",
     "find /usr/include /usr/share -size +1000G 2> /dev/null; true", 15, 1.2},
    {"imports", "Python's imports", "",
     "/usr/bin/python3 -c 'import asyncio, email.mime.text, http.server, json, unittest'", 21,
     1.15},
    {"status", "git status, with 20,000 files",
     "for i in $(seq 1000); do mkdir $i; (cd $i; touch $(seq 20)); done", "git status", 21, 1.15},
    {"unpack", "unpacking and removing 4,000 files",
     "mkdir t; for i in $(seq 200); do mkdir t/$i; (cd t/$i; seq 2000 | split -l 100); done\n"
     "tar -cf t.tar t; rm -r t",
     "tar -xf t.tar && rm -r t", 7, 1.5},
    {"processes", "300 short processes", "", "for i in $(seq 300); do /bin/true; done", 11, 1.25},
    {"pytest", "pytest, on 50 files",
     "for i in $(seq 50); do echo \"def test_$i(tmp_path): (tmp_path / 'a').touch()\" > "
     "test_$i.py\n"
     "done",
     "/usr/bin/python3 -m pytest -q", 7, 1.15},
    {"build", "make, over 7 C++ files", R"(
     for name in algorithm iostream map memory string vector; do
       printf '#include <%s>\n#include <vector>\n' $name > $name.cpp
       echo "int f_$name(int n) { return std::vector<int>(n, 1).back(); }" >> $name.cpp
     done
     echo 'int main() {}' > main.cpp
     printf 'CXXFLAGS = -O1\nprogram: $(patsubst %%.cpp,%%.o,$(wildcard *.cpp))\n' > Makefile
     printf '\t$(CXX) -o $@ $^\n' >> Makefile)",
     "make -sB", 7, 1.15}};

// The time of a run's start is taken off, because the start has its own benchmark.
llvm::Error Measure(const Workload& work) {
  CORDON_TRY(RunScript(std::string("git init -q\n") + work.prepare +
                       "\n../cordon init 2>&1; git add .; git commit -qm work"));
  CORDON_TRY(WritePolicy("base.cordon", "mounts { write \".\" }"));
  const std::vector<std::pair<std::string, std::string>> policies = {
      {"std.base", "base.cordon"}, {"the policy of `cordon init`", "agent.cordon"}};
  std::vector<Contestant> contestants;
  for (const char* const script : {work.script, ":"}) {
    const Words command = {"sh", "-c", script};
    contestants.push_back({"bare", command});
    for (const auto& [name, file] : policies)
      contestants.push_back({name, Confined(file, command)});
  }
  CORDON_ASSIGN(const std::vector<double> times, Compete(contestants, work.turns));
  const size_t count = times.size() / 2;
  std::puts(work.title);
  for (size_t i = 0; i < count; ++i) {
    Report(contestants[i].name, times[i] - times[count + i], times[0] - times[count],
           i > 0 ? work.most : 0);
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Error MeasureWork(const std::set<std::string>& names) {
  for (const Workload& work : kWorkloads) {
    if (!names.empty() && !names.contains(work.name)) continue;
    std::filesystem::create_directory(work.name);
    std::filesystem::current_path(work.name);
    CORDON_TRY(Measure(work));
    std::filesystem::current_path("..");
  }
  return llvm::Error::success();
}

}  // namespace cordon::bench
