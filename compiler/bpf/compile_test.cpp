#include "compiler/bpf/compile.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <atomic>
#include <csignal>
#include <set>

#include "compiler/bpf/bounded.h"
#include "compiler/bpf/disassemble.h"
#include "compiler/bpf/interpret.h"
#include "compiler/bpf/optimise.h"
#include "compiler/bpf/testing/specs.h"
#include "support/testing/catch.h"

namespace cordon::testing {
namespace {

constexpr Arch kX86 = Arch::kX86_64;
constexpr uint16_t kLoad = BPF_LD | BPF_W | BPF_ABS;
constexpr uint16_t kReturn = BPF_RET | BPF_K;
constexpr uint16_t kJset = BPF_JMP | BPF_JSET | BPF_K;

BpfProgram Compile(const std::string& statements) {
  return Must(CompileFilter(SpecOf(statements)));
}

size_t Count(const BpfProgram& program, uint16_t code) {
  return std::ranges::count(program, code, &BpfInstruction::code);
}

// The instructions that `statement` takes beyond those of `plain`.
size_t Extra(const std::string& statement, const std::string& plain) {
  return Compile(statement).size() - Compile(plain).size();
}

TEST_CASE("each unconditionally allowed call is eligible for the kernel's cache") {
  const Arch arch = GENERATE(from_range(kArchs));
  const FilterSpec spec = SpecOf(
      "allow @file-io, getpid, futex, socket; deny futex if arg1 == 6\n"
      "allow mmap if arg1 < 5; allow mmap if arg1 >= 5; allow socket if arg0 == 1",
      arch);
  const BpfProgram program = Must(CompileFilter(spec));
  for (const SyscallRule& rule : spec.rules.rules) {
    if (!SyscallNumber(arch, rule.syscall)) continue;
    CAPTURE(rule.syscall);
    const BpfRun run = RunBpf(program, Call(arch, rule.syscall));
    CHECK(run.value == SECCOMP_RET_ALLOW);
    CHECK(run.constant == (rule.syscall != "futex"));
  }
}

TEST_CASE("returns and equal tails are shared") {
  const BpfProgram program =
      Compile("allow read, getpid; allow mmap, mprotect, pkey_mprotect if arg2:32 in (1, 3, 5)");
  CHECK(Count(program, kReturn) == 4);  // allow, EPERM, ENOSYS, kill
  CHECK(Count(program, kLoad) == 3);    // arch, nr, arg2
}

TEST_CASE("no path loads a word twice") {
  const FilterSpec spec = SpecOf(
      "allow socket if domain == 1 and (type & 0xf) == 1; allow socket if domain == 2\n"
      "deny socket if (type & 0x800) != 0 and domain in (1, 10); log socket if type == 7\n"
      "allow mmap if arg1 > 0x100000005 and arg3 == 2; allow mmap if arg1 == 9 and arg3 == 34");
  const BpfProgram program = Must(CompileFilter(spec));
  for (const SyscallProbe& probe : BoundaryProbes(spec, 200)) {
    std::multiset<uint32_t> loads;
    for (const uint32_t pc : RunBpf(program, probe).path) {
      if (program[pc].code == kLoad) loads.insert(program[pc].k);
    }
    REQUIRE(std::ranges::adjacent_find(loads) == loads.end());
  }
}

TEST_CASE("a set of flags is one load and one jset") {
  const std::string condition = GENERATE("(arg1 & 0x7e02) == 0", "(arg1 & 0x30) != 0",
                                         "(arg1 & 4) == 4", "arg1 in (0, 8, 0x20000, 0x20008)");
  CHECK(Count(Compile("allow ioctl if " + condition), kJset) == 1);
  CHECK(Extra("allow ioctl if " + condition, "allow ioctl") == 2);
}

TEST_CASE("a hot call with conditions is nearer the root than it would be") {
  const FilterSpec spec = SpecOf("allow @file-io, @signals; allow futex if arg1 in (0, 9)");
  const auto steps = [&](HotCalls hot_calls) {
    return RunBpf(Must(EmitOptimised(spec, hot_calls)), Call(kX86, "futex")).path.size();
  };
  CHECK(steps(HotCalls::kFavoured) < steps(HotCalls::kIgnored));
}

TEST_CASE("a filter over 4096 instructions is an error that names the call") {
  const std::string error =
      ErrorText(CompileFilter(SpecOf("allow read; allow ioctl if arg1 in " + Scattered(4200))));
  CHECK_THAT(error, Has("too large for the kernel") && Has("4096") && Has("'ioctl'"));
}

TEST_CASE("a filter that only just fits gives up speed for size") {
  const FilterSpec spec = SpecOf("allow ioctl if arg1 in " + Scattered(3500));
  CHECK(Must(CompileFilter(spec)).size() <= BPF_MAXINSNS);
}

TEST_CASE("ten thousand adjacent values are one comparison") {
  FilterSpec spec = SpecOf("allow ioctl if arg1 == 0");
  const SyscallRule model = spec.rules.rules.front();
  for (uint64_t value = 1; value < 10'000; ++value) {
    auto condition = std::make_shared<Condition>(*model.condition);
    condition->values = {{value}};
    spec.rules.rules.push_back({model.syscall, model.verdict, condition});
  }
  CHECK(Must(CompileFilter(spec)) == Compile("allow ioctl if arg1 < 10000"));
}

TEST_CASE("conditions with no small tree are tested one after another, and still proved") {
  std::string statements;
  for (int bit = 0; bit < 32; ++bit) {
    const std::string flag = std::to_string(1U << bit);
    statements += "allow mmap if (arg0 & " + flag + ") != 0";
    statements += " and (arg1 & " + flag + ") != 0\n";
  }
  CHECK(Extra(statements, "allow mmap") <= 32 * 4);
}

TEST_CASE("guards apply only to calls that the policy lets run") {
  FilterSpec spec = SpecOf("allow ioctl if arg0 == 1; log ioctl if arg0 == 2");
  spec.guards = SpecOf("deny ioctl if arg1 == TIOCSTI with EIO quiet").rules.rules;
  spec.mode = FilterMode::kNotified;
  const BpfProgram program =
      Must(CompileFilter(spec, GENERATE(FilterBackend::kCordon, FilterBackend::kLibseccomp)));
  const auto verdict = [&](uint64_t fd, uint64_t request) {
    return RunBpf(program, Call(kX86, "ioctl", {fd, request})).value;
  };
  constexpr uint64_t kTiocsti = 0x5412;
  CHECK(verdict(1, 0) == SECCOMP_RET_ALLOW);
  CHECK(verdict(1, kTiocsti) == (SECCOMP_RET_ERRNO | EIO));
  CHECK(verdict(2, kTiocsti) == (SECCOMP_RET_ERRNO | EIO));
  CHECK(verdict(3, kTiocsti) == SECCOMP_RET_USER_NOTIF);
}

TEST_CASE("libseccomp gets two tests of one argument, and rules that overlap, exactly") {
  const FilterSpec spec = SpecOf(
      "allow socket if domain > 2 and domain < 10; allow ioctl; deny ioctl if arg1 == TIOCSTI\n"
      "allow mseal, listmount",
      GENERATE(from_range(kArchs)));
  const BpfProgram program = Must(CompileFilter(spec, FilterBackend::kLibseccomp));
  CHECK_THAT(FirstDisagreement(program, spec, BoundaryProbes(spec, 50)), Catch::Equals(""));
}

TEST_CASE("libseccomp's back end names the call that it cannot express") {
  const FilterSpec spec = SpecOf("allow read; allow mmap if arg0 != 1 and arg1 != 2");
  CHECK_THAT(ErrorText(CompileFilter(spec, FilterBackend::kLibseccomp)),
             Has("libseccomp cannot express") && Has("'mmap'"));
}

TEST_CASE("a bounded build that loops or dies is an error") {
  const auto loops = [] {
    for (std::atomic<bool> going = true; going;) continue;
    return BpfProgram();
  };
  const auto dies = [] { return BpfProgram(::raise(SIGKILL)); };
  CHECK_THAT(ErrorText(BuildBounded(std::chrono::milliseconds(20), loops)), Has("does not finish"));
  CHECK_THAT(ErrorText(BuildBounded(std::chrono::hours(1), dies)), Has("crashes"));
  CHECK_THAT(ErrorText(BuildBounded(std::chrono::hours(1), [] { return MakeError("why"); })),
             Has("why"));
}

TEST_CASE("the disassembly names calls, arguments, constants and rules") {
  FilterSpec spec = SpecOf("allow read, write\nallow socket if domain == AF_INET\nkill ptrace");
  spec.rules.rules.back().origin.file = "a\nb\x1b";
  const BpfProgram program =
      Must(CompileFilter(spec, GENERATE(FilterBackend::kCordon, FilterBackend::kLibseccomp)));
  const std::string text = Disassemble(program, spec);
  CHECK_THAT(text, Has("0000  ld   arch\n") && Has("ret  errno EPERM") && Has("socket(domain)") &&
                       Has("; AF_INET\n") && Has("allow at test.cordon:1: read") &&
                       Has("allow at test.cordon:2; default deny: socket") &&
                       Has("kill at a\\nb\\x1b:3: ptrace"));
}

}  // namespace
}  // namespace cordon::testing
