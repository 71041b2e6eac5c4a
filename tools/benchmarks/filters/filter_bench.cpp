// The filter figures of docs/reference/figures.md, each beside libseccomp's from the same run, for
// x86-64.
#include <linux/filter.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <map>

#include <llvm/ADT/StringExtras.h>

#include "compiler/bpf/compile.h"
#include "compiler/bpf/interpret.h"
#include "compiler/bpf/optimise.h"
#include "compiler/check/load.h"
#include "compiler/import/import.h"
#include "support/files.h"
#include "support/text.h"
#include "tools/benchmarks/filters/baseline.h"
#include "tools/benchmarks/filters/large_policies.h"

namespace cordon {
namespace {

using Shape = LibseccompFilter::Shape;

constexpr Arch kArch = Arch::kX86_64;
constexpr uint32_t kNumbersAveraged = 471;
constexpr int kTimedRuns = 200;

// A benchmark has no use for a partial result.
const llvm::ExitOnError kOrExit("filter_bench: ", 2);

struct Figures {
  size_t instructions;
  double mean;
  size_t worst;

  bool Within(const Figures& bound) const {
    return instructions <= bound.instructions && mean <= bound.mean && worst <= bound.worst;
  }
};

constexpr std::pair<std::string_view, Figures> kTargets[] = {
    {"moby-default", {82, 9.4, 18}},
    {"containers-common", {80, 9.2, 18}},
    {"firecracker vmm", {135, 9.7, 22}},
};

using Profiles = std::map<std::string, FilterSpec>;

Figures Measure(const BpfProgram& program) {
  size_t executed = 0;
  for (uint32_t number = 0; number < kNumbersAveraged; ++number) {
    executed += RunBpf(program, {AuditArch(kArch), number}).path.size();
  }
  return {program.size(), static_cast<double>(executed) / kNumbersAveraged, LongestPath(program)};
}

void Print(const Figures& figures) {
  std::printf("  %4zu /%6.2f /%4zu", figures.instructions, figures.mean, figures.worst);
}

FilterSpec Load(const std::string& text) {
  const LoadedPolicy loaded = LoadPolicyText("profile.cordon", text);
  if (!loaded.policy) kOrExit(MakeError(loaded.diagnostics));
  return {kArch, FilterMode::kStandalone, loaded.policy->syscalls};
}

FilterSpec Import(const std::string& path, const std::string& thread = "") {
  return Load(kOrExit(ImportFile(path, {.arch = kArch, .name = thread})).text);
}

Profiles ImportCorpus(const std::string& corpus) {
  Profiles profiles;
  for (const char* thread : {"vmm", "api", "vcpu"}) {
    profiles[std::string("firecracker ") + thread] =
        Import(corpus + "/firecracker/x86_64-unknown-linux-musl.json", thread);
  }
  for (const auto& [folder, extension] : {std::pair("oci", ".json"), {"minijail", ".policy"}}) {
    std::error_code error;
    const std::string path = corpus + "/" + folder;
    for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
      if (entry.path().extension() != extension) continue;
      profiles[entry.path().stem()] = Import(entry.path());
    }
    if (error) kOrExit(SysError("list", path, error.value()));
  }
  for (const char* needed : {"moby-default", "containers-common", "common_device"}) {
    if (!profiles.contains(needed)) kOrExit(MakeError("the corpus lacks " + Quoted(needed)));
  }
  return profiles;
}

// The instructions that `theirs` saves by not giving ENOSYS where the policy does: a test for
// clone3, a test for newer calls, and their return. Only in the smallest filters does that show.
size_t OmittedForEnosys(const BpfProgram& theirs, const FilterSpec& spec) {
  size_t tests = 0;
  for (const uint32_t number : {*SyscallNumber(kArch, "clone3"), LastSyscallNumber(kArch) + 1}) {
    const SyscallProbe probe{AuditArch(kArch), number};
    if (RunBpf(theirs, probe).value != ExpectedReturn(spec, probe)) ++tests;
  }
  return tests == 0 ? 0 : tests + 1;
}

bool MeasureFilters(const Profiles& profiles) {
  std::printf("Instructions / mean executed / worst executed\n  %-26s%20s%20s%20s%20s\n", "",
              "Cordon", "libseccomp, tree", "libseccomp", "target");
  bool all_met = true;
  for (const auto& [name, spec] : profiles) {
    const Baseline baseline(spec);
    const Figures ours = Measure(kOrExit(CompileFilter(spec)));
    const BpfProgram theirs = kOrExit(baseline.Emit(Shape::kTree));
    Figures tree = Measure(theirs);
    std::printf("  %-26s", Printable(name).c_str());
    Print(ours);
    Print(tree);
    Print(Measure(kOrExit(baseline.Emit(Shape::kList))));
    if (ours.instructions > tree.instructions) {
      const size_t omitted = OmittedForEnosys(theirs, spec);
      std::printf("  LARGER by %zu; libseccomp omits %zu for ENOSYS",
                  ours.instructions - tree.instructions, omitted);
      tree.instructions += omitted;
    }
    bool met = ours.Within(tree);
    for (const auto& [profile, target] : kTargets) {
      if (profile != name) continue;
      Print(target);
      met &= ours.Within(target);
    }
    std::printf("%s\n", met ? "" : "  MISSED");
    all_met &= met;
  }
  return all_met;
}

template <typename Work>
double LeastMilliseconds(Work work) {
  const auto now = [] {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
  };
  double least = HUGE_VAL;
  for (int run = 0; run < kTimedRuns; ++run) {
    const double start = now();
    kOrExit(work());
    least = std::min(least, now() - start);
  }
  return least;
}

bool MeasureCompileTimes(const Profiles& profiles) {
  std::printf("\nMilliseconds of CPU, least of %d\n  %-26s%10s%16s%20s%14s\n", kTimedRuns, "",
              "emit", "emit and prove", "libseccomp, tree", "libseccomp");
  bool all_met = true;
  for (const std::string name :
       {"moby-default", "containers-common", "firecracker vmm", "std.base"}) {
    if (!profiles.contains(name)) continue;
    const FilterSpec& spec = profiles.at(name);
    const Baseline baseline(spec);
    const double emit = LeastMilliseconds([&] { return EmitOptimised(spec); });
    const double ours = LeastMilliseconds([&] { return CompileFilter(spec); });
    const double tree = LeastMilliseconds([&] { return baseline.Emit(Shape::kTree); });
    const double list = LeastMilliseconds([&] { return baseline.Emit(Shape::kList); });
    const bool met = name != "moby-default" || ours < std::min(tree, list);
    std::printf("  %-26s%10.2f%16.2f%20.2f%14.2f%s\n", name.c_str(), emit, ours, tree, list,
                met ? "" : "  MISSED");
    all_met &= met;
  }
  return all_met;
}

using Counts = std::map<uint32_t, double>;

// Lines of "name: count".
Counts ReadCounts(const std::string& path) {
  const std::string text = kOrExit(ReadFile(path, kMaxProfileBytes));
  Counts counts;
  for (const llvm::StringRef line : llvm::split(text, '\n')) {
    const auto [name, digits] = line.split('#').first.split(':');
    if (name.trim().empty()) continue;
    const std::optional<uint32_t> number = SyscallNumber(kArch, name.trim());
    uint64_t count = 0;
    if (!number || digits.trim().getAsInteger(10, count)) {
      kOrExit(MakeError(Printable(path) + ": not a syscall and its count: " + Quoted(line)));
    }
    counts[*number] = static_cast<double>(count);
  }
  return counts;
}

// Over `counts`, the instructions that run before the first load of an argument, or the return.
double MeanStepsToArguments(const BpfProgram& program, const Counts& counts) {
  double calls = 0;
  double steps = 0;
  for (const auto& [number, count] : counts) {
    const std::vector<uint32_t> path = RunBpf(program, {AuditArch(kArch), number}).path;
    const auto load = std::find_if(path.begin(), path.end() - 1, [&](uint32_t pc) {
      return BPF_CLASS(program[pc].code) == BPF_LD && program[pc].k >= offsetof(seccomp_data, args);
    });
    calls += count;
    steps += count * static_cast<double>(load - path.begin());
  }
  return steps / calls;
}

void MeasureHotCalls(const Profiles& profiles, const Counts& counts) {
  std::printf(
      "\nInstructions before the first argument test, over crosvm's calls that have one\n"
      "  %-26s%10s%16s%20s%14s\n",
      "", "Cordon", "not favoured", "libseccomp, tree", "libseccomp");
  for (const char* name : {"common_device", "firecracker vmm", "firecracker vcpu", "std.base"}) {
    const FilterSpec& spec = profiles.at(name);
    const Baseline baseline(spec);
    const BpfProgram ours = kOrExit(CompileFilter(spec));
    Counts conditional = counts;
    std::erase_if(conditional, [&](const auto& entry) {
      return RunBpf(ours, {AuditArch(kArch), entry.first}).constant;
    });
    const auto mean = [&](llvm::Expected<BpfProgram> program) {
      return MeanStepsToArguments(kOrExit(std::move(program)), conditional);
    };
    std::printf("  %-26s%10.2f%16.2f%20.2f%14.2f\n", name, mean(ours),
                mean(EmitOptimised(spec, HotCalls::kIgnored)), mean(baseline.Emit(Shape::kTree)),
                mean(baseline.Emit(Shape::kList)));
  }
}

int Main(const std::string& corpus) {
  // First, while this process is small: a child's peak memory starts from its parent's.
  bool met = MeasureLargePolicies();
  std::printf("\n");

  Profiles profiles = corpus.empty() ? Profiles() : ImportCorpus(corpus);
  profiles["std.base"] = Load("policy base extends std.base {}\n");
  met &= MeasureFilters(profiles);
  met &= MeasureCompileTimes(profiles);
  if (corpus.empty()) {
    std::printf("\nSkipped: the other projects' profiles, and hot calls. They need a corpus.\n");
  } else {
    MeasureHotCalls(profiles, ReadCounts(corpus + "/minijail/common_device.frequency"));
  }
  return met ? 0 : 1;
}

}  // namespace
}  // namespace cordon

int main(int argc, char** argv) {
  const char* const corpus = argc > 1 ? argv[1] : std::getenv("CORDON_CORPUS");
  return cordon::Main(corpus != nullptr ? corpus : "");
}
