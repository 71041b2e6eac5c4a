// Loads filters into the running kernel, in a child, and makes raw system calls under them.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <functional>

#include "compiler/analysis/rule_diagram.h"
#include "compiler/bpf/compile.h"
#include "compiler/bpf/testing/specs.h"
#include "support/child_process.h"
#include "support/testing/catch.h"
#include "testdata/probes/foreign_call.h"

namespace cordon::testing {
namespace {

constexpr uint64_t kHigh = uint64_t{1} << 32;
constexpr int kCannotLoad = 99;
constexpr int kKilled = 128 + SIGSYS;
constexpr int kPassed = 4000;  // The errno of a call that the filter under test let through.

// Runs `work` in a child under `filters`, and returns its status as a shell would.
int RunUnder(std::vector<BpfProgram> filters, const std::function<int()>& work) {
  const auto run = [&]() -> int {
    for (const int number : {SIGSYS, SIGSEGV}) std::signal(number, SIG_DFL);
    ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    bool loaded = ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
    for (BpfProgram& filter : filters) {
      const sock_fprog program{static_cast<uint16_t>(filter.size()),
                               reinterpret_cast<sock_filter*>(filter.data())};
      loaded = loaded && ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
    }
    ::syscall(SYS_exit_group, loaded ? work() : kCannotLoad);
    __builtin_trap();
  };
  return testing::Must(testing::Must(ChildProcess::Fork(run)).Wait()).ShellCode();
}

// The errno that each probe gets. No call runs: an older filter stops, with kPassed, whatever
// `program` lets through. Between two errnos the kernel takes the newer filter's.
std::vector<int> Errnos(const BpfProgram& program, const std::vector<SyscallProbe>& probes) {
  const BpfProgram backstop = {
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 2, 0, SYS_exit_group},
      {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, SYS_seccomp},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | kPassed},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  };
  const size_t bytes = (probes.size() + 1) * sizeof(int);
  void* shared = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(shared != MAP_FAILED);
  const std::span results(static_cast<int*>(shared), probes.size());
  const int status = RunUnder({backstop, program}, [&] {
    for (size_t i = 0; i < probes.size(); ++i) {
      const auto& [a, b, c, d, e, f] = probes[i].args;
      results[i] = ::syscall(probes[i].number, a, b, c, d, e, f) == -1 ? errno : 0;
    }
    return 0;
  });
  std::vector<int> errnos(results.begin(), results.end());
  ::munmap(shared, bytes);
  REQUIRE(status == 0);
  return errnos;
}

BpfProgram Compile(const std::string& statements) {
  return Must(CompileFilter(SpecOf("allow exit_group\n" + statements, kHostArch)));
}

int Errno(const BpfProgram& program, std::string_view call, const std::array<uint64_t, 6>& args) {
  return Errnos(program, {Call(kHostArch, call, args)}).front();
}

// Compares the kernel with the reference evaluator, on each boundary probe that a process survives.
void CheckInKernel(const FilterSpec& spec, const BpfProgram& program, size_t per_call) {
  std::vector<SyscallProbe> probes;
  std::vector<int> expected;
  for (const SyscallProbe& probe : BoundaryProbes(spec, per_call)) {
    // The backstop lets the first two run, and the kernel shows the others to no filter.
    const std::string_view name = SyscallName(kHostArch, probe.number).value_or("");
    if (name == "exit_group" || name == "seccomp" || name == "uretprobe" || name == "uprobe")
      continue;
    const Verdict verdict = Decide(spec, probe).verdict;
    if (verdict.action > Action::kDeny) continue;
    const uint32_t value = ReturnValue(verdict, spec.mode);
    const bool is_errno = (value & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO;
    probes.push_back(probe);
    expected.push_back(is_errno ? static_cast<int>(value & SECCOMP_RET_DATA) : kPassed);
  }
  const std::vector<int> errnos = Errnos(program, probes);
  const size_t agreed = std::ranges::mismatch(errnos, expected).in1 - errnos.begin();
  INFO((agreed < probes.size() ? DescribeCall(kHostArch, probes[agreed]) : ""));
  REQUIRE(agreed == probes.size());
}

TEST_CASE("the kernel gives the evaluator's verdicts at the boundaries of generated policies") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    FilterSpec spec = RandomSpec(seed);
    spec.arch = kHostArch;
    spec.mode = FilterMode::kStandalone;
    std::erase_if(spec.rules.rules, [](const SyscallRule& r) { return r.syscall == "exit_group"; });
    spec.rules.rules.push_back({"exit_group", {Action::kAllow}});
    CheckInKernel(spec, Must(CompileFilter(spec)), 100);
  }
}

TEST_CASE("clone3 and newer calls get ENOSYS by default, so threads still start") {
  const BpfProgram strict = Compile("");
  CHECK(Errno(strict, "clone3", {}) == ENOSYS);
  CHECK(Errno(strict, "clone", {}) == EPERM);
  CHECK(Errnos(strict, {{0, LastSyscallNumber(kHostArch) + 1}}).front() == ENOSYS);

  FilterSpec spec;
  for (const std::string_view name : SyscallNames()) {
    if (name != "clone3") spec.rules.rules.push_back({std::string(name), {Action::kAllow}});
  }
  CHECK(RunUnder({Must(CompileFilter(spec))}, [] {
          pthread_t thread{};
          const int error = ::pthread_create(&thread, nullptr, [](void* p) { return p; }, nullptr);
          return error != 0 ? error : ::pthread_join(thread, nullptr);
        }) == 0);
}

TEST_CASE("junk above a 32-bit argument neither evades a deny nor fails an allow") {
  const BpfProgram program =
      Compile("allow ioctl; deny ioctl if arg1 == TIOCSTI; allow socket if domain == AF_UNIX");
  const uint64_t junk = GENERATE(uint64_t{0}, kHigh, 0xffffffff * kHigh);
  CHECK(Errno(program, "ioctl", {0, junk | 0x5412}) == EPERM);
  CHECK(Errno(program, "ioctl", {0, junk | 0x5413}) == kPassed);
  CHECK(Errno(program, "socket", {junk | 1}) == kPassed);
  CHECK(Errno(program, "socket", {junk | 2}) == EPERM);
}

TEST_CASE("a call with the x32 bit kills the process") {
  if (kHostArch != Arch::kX86_64) CORDON_SKIP("x32 exists only on x86-64");
  const BpfProgram program = Compile("default allow; deny getpid");
  CHECK(RunUnder({program}, [] { return ::syscall(SYS_getpid) == -1 ? errno : 0; }) == EPERM);
  CHECK(RunUnder({program}, [] { return ::syscall(kFirstX32Number | SYS_getpid) > 0; }) == kKilled);
}

TEST_CASE("a call of the 32-bit architecture kills the process") {
  const auto call = [] {
    ExitAs32Bit();
    return 1;
  };
  if (RunUnder({}, call) != 0) CORDON_SKIP("this machine runs no 32-bit calls");
  CHECK(RunUnder({Compile("default allow; deny getpid")}, call) == kKilled);
}

TEST_CASE("jumps over 255 instructions reach their targets") {
  const FilterSpec spec =
      SpecOf("allow exit_group; allow ioctl if arg1 in " + Scattered(700) + " and arg0 != 3\n" +
                 "deny fcntl if arg1 in " + Scattered(400) + " with EACCES",
             kHostArch);
  const BpfProgram program = Must(CompileFilter(spec));
  REQUIRE(std::ranges::count(program, BPF_JMP | BPF_JA, &BpfInstruction::code) > 0);
  CheckInKernel(spec, program, 1000);
}

TEST_CASE("64-bit comparisons are right on both sides of 2^32") {
  const uint64_t bound = GENERATE(kHigh - 1, kHigh, kHigh + 5);
  const std::string text = std::to_string(bound);
  const BpfProgram program =
      Compile("allow mmap if arg1 < " + text + "; allow munmap if arg1 > " + text);
  for (const uint64_t value : {uint64_t{0}, uint64_t{6}, kHigh - 1, bound - 1, bound, bound + 1,
                               2 * kHigh - 1, 2 * kHigh, ~uint64_t{0}}) {
    CAPTURE(bound, value);
    CHECK(Errno(program, "mmap", {0, value}) == (value < bound ? kPassed : EPERM));
    CHECK(Errno(program, "munmap", {0, value}) == (value > bound ? kPassed : EPERM));
  }
}

TEST_CASE("the kernel runs, ends or stops a call as each verdict says") {
  const auto [verdict, status] = GENERATE(table<std::string, int>({{"allow", 0},
                                                                   {"log", 0},
                                                                   {"trace", ENOSYS},
                                                                   {"deny", EPERM},
                                                                   {"trap", kKilled},
                                                                   {"kill-thread", kKilled},
                                                                   {"kill", kKilled}}));
  const FilterSpec spec = SpecOf("allow exit_group; " + verdict + " getppid", kHostArch);
  const BpfProgram program =
      Must(CompileFilter(spec, GENERATE(FilterBackend::kCordon, FilterBackend::kLibseccomp)));
  CHECK(RunUnder({program}, [] { return ::syscall(SYS_getppid) == -1 ? errno : 0; }) == status);
}

}  // namespace
}  // namespace cordon::testing
