// Runs a filter as the kernel would. The program must pass CheckReadable.
#pragma once

#include <vector>

#include "compiler/policy/filter_spec.h"

namespace cordon {

struct BpfRun {
  uint32_t value = 0;
  std::vector<uint32_t> path;  // The index of each instruction that ran.
  // Whether it read only `arch` and `nr`. If such a call is allowed, the kernel caches that.
  bool constant = true;
};

BpfRun RunBpf(const BpfProgram& program, const SyscallProbe& probe);

// Where control can go from instruction `pc`: nowhere, one place, or the true and the false one.
std::vector<uint32_t> Successors(const BpfProgram& program, uint32_t pc);

// The most instructions on any way through the program, whether or not an input takes it.
size_t LongestPath(const BpfProgram& program);

}  // namespace cordon
