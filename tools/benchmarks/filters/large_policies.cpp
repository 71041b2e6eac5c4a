#include "tools/benchmarks/filters/large_policies.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <random>
#include <string>

#include "compiler/bpf/compile.h"
#include "compiler/check/load.h"
#include "support/child_process.h"

namespace cordon {
namespace {

constexpr int kConditions = 10'000;
constexpr double kMaxSeconds = 2;
constexpr long kMaxMebibytes = 200;

using std::to_string;

struct PolicyShape {
  const char* name;
  int count;
  std::function<std::string(int index, std::mt19937& random)> item;
  const char* opening = "";
};

std::string Tie(int first, int second, uint64_t a, uint64_t b) {
  return "allow mmap if arg" + to_string(first) + ":32 == " + to_string(a) + " and arg" +
         to_string(second) + ":32 == " + to_string(b) + "\n";
}

std::string Flag(uint64_t arg, uint64_t bit) {
  return "(arg" + to_string(arg) + ":64 & " + to_string(uint64_t{1} << bit) + ") != 0";
}

std::vector<PolicyShape> Shapes() {
  return {
      {"10,000 adjacent values", kConditions,
       [](int i, auto&) { return "allow ioctl if arg1 == " + to_string(i) + "\n"; }},
      {"10,000 scattered values", kConditions,
       [](int, auto& random) { return "allow ioctl if arg1 == " + to_string(random()) + "\n"; }},
      {"10,000 scattered 64-bit values", kConditions,
       [](int, auto& random) {
         return "allow mmap if arg0 == " + to_string(random() * 0xfffffff1) + "\n";
       }},
      {"10,000 bounds", kConditions,
       [](int, auto& random) {
         return "allow mmap if arg1 < " + to_string(random() * 0xfffffff1) + "\n";
       }},
      {"10,000 pairs in a grid", kConditions,
       [](int i, auto&) { return Tie(2, 3, i / 100 * 3, i % 100 * 5); }},
      {"10,000 triples in a grid", kConditions,
       [](int i, auto&) {
         return "allow mmap if arg0 == " + to_string(i / 400 * 3) +
                " and arg1 == " + to_string(i / 20 % 20 * 3) +
                " and arg2 == " + to_string(i % 20 * 3) + "\n";
       }},
      {"10,000 ranges that overlap", kConditions,
       [](int, auto& random) {
         const uint64_t first = random() * 0xfffffff;
         return "allow mmap if arg1 >= " + to_string(first) + " and arg1 < " +
                to_string(first + (uint64_t{1} << 51)) + "\n";
       }},
      {"10,000 pairs, scattered", kConditions,
       [](int i, auto& random) { return Tie(i % 3, 3 + i % 3, random(), i * 7919); }},
      {"10,000 masks", kConditions,
       [](int i, auto& random) {
         const uint32_t mask = random();
         return "allow ioctl if (arg1 & " + to_string(mask) + ") == " + to_string(mask & i) + "\n";
       }},
      {"10,000 allows and denies", kConditions,
       [](int i, auto&) {
         return i % 2 == 0 ? "allow ioctl if arg1 == " + to_string(i) + "\n"
                           : "deny ioctl if arg1 == " + to_string(i) + " with " +
                                 (i % 4 == 1 ? "EACCES\n" : "EINVAL\n");
       }},
      {"10,000 values, 9 errnos", kConditions,
       [](int i, auto&) {
         return "deny ioctl if arg1 == " + to_string(i) + " with " + to_string(1 + i / 2 % 9) +
                "\n";
       }},
      {"10,000 alternatives on 4 calls", kConditions,
       [](int i, auto&) { return " or arg1:32 == " + to_string(i); },
       "allow read, write, ioctl, fcntl if arg1:32 == 0"},
      {"3,500 scattered values", 3500,
       [](int, auto& random) { return "allow ioctl if arg1 == " + to_string(random()) + "\n"; }},
      {"64 pairs of flags", 64,
       [](int i, auto&) { return "allow mmap if " + Flag(0, i) + " and " + Flag(1, i) + "\n"; }},
      {"100 rules that tie 3 pairs", 100,
       [](int i, auto& random) { return Tie(i % 3, 3 + i % 3, random(), i * 7919); }},
      {"300 random triples of flags", 300,
       [](int i, auto& random) {
         std::string rule = "allow mmap if " + Flag(i % 2, random() % 64);
         rule += " and " + Flag(2 + i % 2, random() % 64);
         return rule + " and " + Flag(4 + i % 2, random() % 64) + "\n";
       }},
  };
}

// Empty if the policy is not even valid.
std::string Outcome(const PolicyShape& shape) {
  std::mt19937 random(shape.count);
  std::string text = std::string("policy large { syscalls {\n") + shape.opening;
  for (int i = 0; i < shape.count; ++i) text += shape.item(i, random);
  const LoadedPolicy loaded = LoadPolicyText("large.cordon", text + "\n} }\n");
  if (!loaded.policy) {
    std::fputs(loaded.diagnostics.substr(0, 400).c_str(), stderr);
    return "";
  }
  llvm::Expected<BpfProgram> program =
      CompileFilter({Arch::kX86_64, FilterMode::kStandalone, loaded.policy->syscalls});
  if (program) return to_string(program->size()) + " instructions";
  const std::string refusal = llvm::toString(program.takeError());
  if (refusal.find("too large for the kernel") != std::string::npos) return "refused: too large";
  if (refusal.find("too complex to prove") != std::string::npos) return "refused: too complex";
  std::fputs(refusal.c_str(), stderr);
  return "";
}

}  // namespace

bool MeasureLargePolicies() {
  std::printf("Large and hard policies, from text to proof (CPU time and peak memory)\n");
  bool all_met = true;
  for (const PolicyShape& shape : Shapes()) {
    std::fflush(stdout);
    const auto measure = [&] {
      const std::string outcome = Outcome(shape);
      std::printf("  %-34s %-22s", shape.name, outcome.c_str());
      std::fflush(stdout);
      return outcome.empty() ? 1 : 0;
    };
    const llvm::ExitOnError must("error: ", 2);
    const auto [status, usage] = must(must(ChildProcess::Fork(measure)).Wait());
    const double seconds =
        static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
        static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    const long mebibytes = usage.ru_maxrss / 1024;
    const bool met = status == 0 && seconds <= kMaxSeconds && mebibytes <= kMaxMebibytes;
    std::printf(" %5.2f s %4ld MiB%s\n", seconds, mebibytes, met ? "" : "  MISSED");
    all_met &= met;
  }
  return all_met;
}

}  // namespace cordon
