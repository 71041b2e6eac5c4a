// Reads a BPF program back as a decision diagram, by symbolic execution.
//
// It knows loads from `seccomp_data`, `and` with a constant, jumps on constants and constant
// returns: all that Cordon and libseccomp emit. Any other instruction is refused.
#pragma once

#include <optional>

#include "compiler/analysis/diagram.h"
#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

// Refuses what the kernel would not load, and instructions that FilterReader does not know.
llvm::Error CheckReadable(const BpfProgram& program);

// All inputs whose architecture and syscall number lie in these closed ranges.
struct InputClass {
  struct Bounds {
    uint32_t min;
    uint32_t max;
  };
  Bounds arch;
  Bounds number;
};

// A program that CheckReadable accepts, on the inputs of one class.
class FilterReader {
 public:
  // A place in the program, with the accumulator holding `word` of the input under `mask`.
  struct State {
    uint32_t pc = 0;
    uint32_t word = 0;
    uint32_t mask = 0;

    auto operator<=>(const State&) const = default;
  };

  FilterReader(const BpfProgram& program, const InputClass& inputs);

  // What the program returns, if the class alone decides each jump on the way.
  std::optional<uint32_t> Constant() const;

  // What the program returns. Outside the class the diagram means nothing. Empty if the program can
  // be in too many states.
  std::optional<Diagrams::Id> Read(Diagrams& diagrams) const;

  // Returns the first state that the class does not decide, provided that nothing after it depends
  // on the class. Two classes with the same such state compute the same function of the arguments.
  std::optional<State> ArgumentEntry() const;

 private:
  State Advance(State state) const;
  State Follow(State jump, bool taken) const;
  std::optional<bool> Decided(const State& jump) const;

  const BpfProgram& program_;
  InputClass inputs_;
  State start_;
};

}  // namespace cordon
