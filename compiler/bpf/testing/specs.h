// Filter specs and inputs for tests.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/filter_spec.h"

namespace cordon::testing {

// The spec of a policy whose `syscalls` section holds `statements`. They start on line 1 of
// "test.cordon".
FilterSpec SpecOf(const std::string& statements, Arch arch = Arch::kX86_64);

// The same spec for the same seed. Its rules are concentrated on a few calls, with arguments of
// every width and constants that lie close to each other.
FilterSpec RandomSpec(unsigned seed);

// "(1, 8, 15, ...)": `count` values of which no two are adjacent.
std::string Scattered(int count);

// Every number near our table and near x32, foreign architectures, and for each call that has
// conditions, `per_call` mixes of values at and beside their constants.
std::vector<SyscallProbe> BoundaryProbes(const FilterSpec& spec, size_t per_call);

SyscallProbe Call(Arch arch, std::string_view syscall, const std::array<uint64_t, 6>& args = {});

// The first of `probes` on which the program and the reference evaluator differ, or "".
std::string FirstDisagreement(const BpfProgram& program, const FilterSpec& spec,
                              const std::vector<SyscallProbe>& probes);

}  // namespace cordon::testing
