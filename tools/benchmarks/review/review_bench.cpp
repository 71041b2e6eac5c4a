// What `cordon check` costs beside /bin/true, and how `check` and `diff` grow from 1,000 rules to
// 10,000. It fails if a ratio misses its target, or if a diff leaves anything undecided.
//   review_bench [PART_OF_A_SHAPE'S_NAME]
#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/folders.h"
#include "tools/benchmarks/run/contest.h"

namespace cordon {
namespace {

using Words = std::vector<std::string>;
using std::to_string;

constexpr double kMostTimesTrue = 10;
constexpr double kMostGrowth = 12;

struct Cost {
  double milliseconds = 0;
  double mebibytes = 0;
};

// Standard output goes to the file "out".
Cost Measure(const Words& words, int expected_status) {
  const bench::Timed run = llvm::ExitOnError("error: ", 2)(bench::TimeProgram(words, "out"));
  CORDON_CHECK(run.exit.ShellCode() == expected_status, "the command works");
  return {run.milliseconds, static_cast<double>(run.exit.usage.ru_maxrss) / 1024};
}

// The median cost of each command. They take turns, so that noise falls on both.
std::array<Cost, 2> Compete(const std::array<Words, 2>& commands, int status, int turns) {
  std::array<std::vector<Cost>, 2> costs;
  for (int turn = 0; turn < turns; ++turn) {
    for (const size_t side : {0, 1}) costs[side].push_back(Measure(commands[side], status));
  }
  for (std::vector<Cost>& each : costs) std::ranges::sort(each, {}, &Cost::milliseconds);
  return {costs[0][turns / 2], costs[1][turns / 2]};
}

// Rule `i` of a policy. Another `n` gives it another meaning.
struct Shape {
  const char* name;
  std::string (*rule)(int i, const std::string& n);
};

std::string Syscall(int i, const std::string& n) {
  constexpr std::array kCalls = {"ioctl", "prctl", "unshare", "setns", "keyctl", "bpf"};
  return std::string("syscalls { allow ") + kCalls.at(i % kCalls.size()) + " if arg0 == " + n +
         " }";
}

std::string OneSyscall(int i, const std::string& n) {
  if (i % 10 == 0) return "syscalls { deny ioctl if arg0 == 2 and arg1 == " + n + " }";
  return "syscalls { allow ioctl if arg1 == " + n + " }";
}

std::string Mount(int i, const std::string& n) {
  return (i % 2 == 0 ? "mounts { read \"/data/" : "mounts { write \"/data/") + n + "\" }";
}

std::string Cover(int i, const std::string& n) {
  if (i == 0) return R"(mounts { write "/src" at "/w" })";
  if (i % 3 == 0) return "mounts { hide \"/w/keys/**/*.e" + n + "\" }";
  return "mounts { protect \"/w/d" + n + "/**/*.pem\" }";
}

std::string Host(int i, const std::string& n) {
  const int number = std::stoi(n);
  if (i % 4 == 0) return "network { allow \"*.h" + n + ".example.com\" }";
  if (i % 4 == 1)
    return "network { deny \"d" + n + ".h" + to_string(1'000'000 + 2 * (i - 1)) +
           ".example.com\" }";
  if (i % 4 == 2) return "network { allow \"h" + n + ".example.org:443\" }";
  return "network { allow \"10." + to_string(number / 256 % 256) + "." + to_string(number % 256) +
         ".0/24:22\" }";
}

std::string Request(int i, const std::string& n) {
  const std::string start = R"(network { allow "api.example.com:443" { )";
  if (i % 10 == 0) return start + "deny GET \"/repos/" + n + "/keys\" } }";
  return start + "GET \"/repos/" + n + "/*/issues/**\" } }";
}

std::string Mixed(int i, const std::string& n) {
  constexpr std::array kRules = {Cover, Syscall, Mount, Host, Request};
  return kRules.at(i % kRules.size())(i / static_cast<int>(kRules.size()), n);
}

constexpr std::array<Shape, 7> kShapes = {{{"mixed", Mixed},
                                           {"six syscalls", Syscall},
                                           {"one syscall", OneSyscall},
                                           {"mounts", Mount},
                                           {"covers", Cover},
                                           {"hosts", Host},
                                           {"requests", Request}}};

// The new policy has its rules in the opposite order, and one in seven changed.
std::string WritePolicy(const Shape& shape, int rules, bool is_new) {
  const std::string path = (is_new ? "new" : "old") + to_string(rules) + ".cordon";
  std::ofstream file(path);
  file << "policy large extends std.base {\n";
  for (int line = 0; line < rules; ++line) {
    const int i = is_new ? rules - 1 - line : line;
    file << shape.rule(i, to_string(1'000'000 + 2 * i + (is_new && i % 7 == 1 ? 1 : 0))) << '\n';
  }
  file << "}\n";
  return path;
}

bool IsAllDecided() {
  std::ifstream file("out");
  // Read in pieces, because a child's peak memory starts from ours.
  for (std::string field; std::getline(file, field, ',');) {
    if (field.starts_with("\"proved\":false")) return false;
  }
  return true;
}

bool MeasureGrowth(const Shape& shape) {
  std::array<Words, 2> checks;
  std::array<Words, 2> diffs;
  for (const size_t side : {0, 1}) {
    const int rules = side == 0 ? 1'000 : 10'000;
    const std::string before = WritePolicy(shape, rules, false);
    checks[side] = {CORDON_PROGRAM, "check", before};
    diffs[side] = {CORDON_PROGRAM, "diff", "--format=json", before,
                   WritePolicy(shape, rules, true)};
  }
  bool met = true;
  for (const bool is_diff : {false, true}) {
    const auto [small, large] = Compete(is_diff ? diffs : checks, is_diff ? 1 : 0, 7);
    const double time = large.milliseconds / small.milliseconds;
    const double memory = large.mebibytes / small.mebibytes;
    const bool decided = !is_diff || IsAllDecided();
    const bool within = time <= kMostGrowth && memory <= kMostGrowth;
    std::printf("%-13s %-5s %7.1f ms %7.1f ms %5.1fx   %5.1f MiB %6.1f MiB %4.1fx%s%s\n",
                shape.name, is_diff ? "diff" : "check", small.milliseconds, large.milliseconds,
                time, small.mebibytes, large.mebibytes, memory, within ? "" : "  MISSED",
                decided ? "" : "  UNDECIDED");
    met = met && within && decided;
  }
  return met;
}

bool MeasureStart() {
  const std::string policy = CORDON_SOURCE_DIR "/policies/examples/coding-agent.cordon";
  const auto [bare, check] =
      Compete({Words{"/bin/true"}, {CORDON_PROGRAM, "check", policy}}, 0, 501);
  const double ratio = check.milliseconds / bare.milliseconds;
  std::printf("/bin/true %.2f ms, check of coding-agent.cordon %.2f ms: %.1fx%s\n",
              bare.milliseconds, check.milliseconds, ratio,
              ratio < kMostTimesTrue ? "" : "  MISSED");
  return ratio < kMostTimesTrue;
}

}  // namespace
}  // namespace cordon

int main(int argc, char** argv) {
  const cordon::TemporaryFolder folder = llvm::ExitOnError(
      "error: ", 2)(cordon::TemporaryFolder::Make(cordon::TemporaryRoot(), "cordon-review-"));
  std::filesystem::current_path(folder.path());
  bool met = cordon::MeasureStart();
  std::puts("shape                 1,000     10,000 rules       1,000     10,000");
  for (const cordon::Shape& shape : cordon::kShapes) {
    if (argc > 1 && std::string_view(shape.name).find(argv[1]) == std::string_view::npos) continue;
    met = cordon::MeasureGrowth(shape) && met;
  }
  return met ? 0 : 1;
}
