#include "compiler/bpf/interpret.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <bit>
#include <cstddef>

#include "support/error.h"

namespace cordon {
namespace {

uint32_t Skipped(const BpfInstruction& jump, uint32_t accumulator) {
  const auto branch = [&](bool taken) { return taken ? jump.jt : jump.jf; };
  switch (jump.code) {
    case BPF_JMP | BPF_JEQ | BPF_K:
      return branch(accumulator == jump.k);
    case BPF_JMP | BPF_JGT | BPF_K:
      return branch(accumulator > jump.k);
    case BPF_JMP | BPF_JGE | BPF_K:
      return branch(accumulator >= jump.k);
    case BPF_JMP | BPF_JSET | BPF_K:
      return branch((accumulator & jump.k) != 0);
    default:
      CORDON_CHECK(jump.code == (BPF_JMP | BPF_JA), "the program was checked");
      return jump.k;
  }
}

}  // namespace

BpfRun RunBpf(const BpfProgram& program, const SyscallProbe& probe) {
  seccomp_data data{static_cast<int>(probe.number), probe.audit_arch};
  std::ranges::copy(probe.args, data.args);
  const auto words = std::bit_cast<std::array<uint32_t, sizeof(data) / 4>>(data);

  BpfRun run;
  uint32_t accumulator = 0;
  for (uint32_t pc = 0;; ++pc) {
    const BpfInstruction& instruction = program[pc];
    run.path.push_back(pc);
    switch (instruction.code) {
      case BPF_RET | BPF_K:
        run.value = instruction.k;
        return run;
      case BPF_LD | BPF_W | BPF_ABS:
        accumulator = words[instruction.k / 4];
        run.constant &= instruction.k < offsetof(seccomp_data, instruction_pointer);
        break;
      case BPF_ALU | BPF_AND | BPF_K:
        accumulator &= instruction.k;
        break;
      default:
        pc += Skipped(instruction, accumulator);
    }
  }
}

std::vector<uint32_t> Successors(const BpfProgram& program, uint32_t pc) {
  const BpfInstruction& instruction = program[pc];
  if (BPF_CLASS(instruction.code) == BPF_RET) return {};
  if (BPF_CLASS(instruction.code) != BPF_JMP) return {pc + 1};
  if (BPF_OP(instruction.code) == BPF_JA) return {pc + 1 + instruction.k};
  return {pc + 1 + instruction.jt, pc + 1 + instruction.jf};
}

size_t LongestPath(const BpfProgram& program) {
  std::vector<size_t> lengths(program.size());
  for (size_t pc = program.size(); pc-- > 0;) {
    for (const uint32_t next : Successors(program, pc)) {
      lengths[pc] = std::max(lengths[pc], lengths[next]);
    }
    ++lengths[pc];
  }
  return lengths.front();
}

}  // namespace cordon
