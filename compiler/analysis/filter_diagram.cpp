#include "compiler/analysis/filter_diagram.h"

#include <linux/filter.h>

#include <map>
#include <ranges>

#include "compiler/analysis/rule_diagram.h"

namespace cordon {
namespace {

constexpr uint16_t kLoad = BPF_LD | BPF_W | BPF_ABS;
constexpr uint16_t kAnd = BPF_ALU | BPF_AND | BPF_K;
constexpr uint16_t kJump = BPF_JMP | BPF_JA;
constexpr uint16_t kJumpIfEqual = BPF_JMP | BPF_JEQ | BPF_K;
constexpr uint16_t kJumpIfAbove = BPF_JMP | BPF_JGT | BPF_K;
constexpr uint16_t kJumpIfAtLeast = BPF_JMP | BPF_JGE | BPF_K;
constexpr uint16_t kJumpIfSet = BPF_JMP | BPF_JSET | BPF_K;
constexpr uint16_t kReturn = BPF_RET | BPF_K;

constexpr size_t kMaxStates = 16 * BPF_MAXINSNS;

// Why `instruction`, which `following` others follow, is unacceptable; null if it is fine.
const char* Fault(const BpfInstruction& instruction, size_t following) {
  uint32_t skipped = 0;
  switch (instruction.code) {
    case kReturn:
      return nullptr;
    case kLoad:
      if (instruction.k % 4 != 0 || instruction.k / 4 >= kDataWords) {
        return "loads from outside seccomp_data";
      }
      break;
    case kAnd:
      break;
    case kJump:
      skipped = instruction.k;
      break;
    case kJumpIfEqual:
    case kJumpIfAbove:
    case kJumpIfAtLeast:
    case kJumpIfSet:
      skipped = std::max(instruction.jt, instruction.jf);
      break;
    default:
      return "is of a kind that the prover does not know";
  }
  return skipped < following ? nullptr : "leads past the end";
}

Diagrams::Id Taken(Diagrams& diagrams, const BpfInstruction& jump, DataBits held) {
  switch (jump.code) {
    case kJumpIfEqual:
      return diagrams.Compare(held, Comparison::kEq, jump.k);
    case kJumpIfAbove:
      return diagrams.Compare(held, Comparison::kGt, jump.k);
    case kJumpIfAtLeast:
      return diagrams.Compare(held, Comparison::kGe, jump.k);
    default:
      return diagrams.Compare({held.word, held.mask & jump.k}, Comparison::kNe, 0);
  }
}

}  // namespace

llvm::Error CheckReadable(const BpfProgram& program) {
  if (program.empty() || program.size() > BPF_MAXINSNS) {
    return MakeError("the filter has " + llvm::Twine(program.size()) +
                     " instructions, and the kernel takes 1 to " + llvm::Twine(BPF_MAXINSNS));
  }
  for (size_t pc = 0; pc < program.size(); ++pc) {
    if (const char* fault = Fault(program[pc], program.size() - pc - 1)) {
      return MakeError("instruction " + llvm::Twine(pc) + " of the filter " + fault);
    }
  }
  return llvm::Error::success();
}

FilterReader::FilterReader(const BpfProgram& program, const InputClass& inputs)
    : program_(program), inputs_(inputs), start_(Advance({})) {}

std::optional<bool> FilterReader::Decided(const State& jump) const {
  if (jump.word != kArchWord && jump.word != kNumberWord) return std::nullopt;
  auto [min, max] = jump.word == kArchWord ? inputs_.arch : inputs_.number;
  if (min == max) {
    min = max = min & jump.mask;
  } else if (jump.mask != ~0U) {
    return std::nullopt;
  }
  const auto either = [](bool always, bool never) {
    return always || never ? std::optional(always) : std::nullopt;
  };
  const uint32_t k = program_[jump.pc].k;
  switch (program_[jump.pc].code) {
    case kJumpIfEqual:
      return either(min == k && max == k, k < min || k > max);
    case kJumpIfAbove:
      return either(min > k, max <= k);
    case kJumpIfAtLeast:
      return either(min >= k, max < k);
    default:
      return min == max ? std::optional((min & k) != 0) : std::nullopt;
  }
}

// Runs up to a return, or to a jump that the class leaves open.
FilterReader::State FilterReader::Advance(State state) const {
  for (;; ++state.pc) {
    const BpfInstruction& instruction = program_[state.pc];
    if (instruction.code == kReturn) return {state.pc};
    if (instruction.code == kLoad) {
      state.word = instruction.k / 4;
      state.mask = ~0U;
    } else if (instruction.code == kAnd) {
      state.mask &= instruction.k;
    } else if (instruction.code == kJump) {
      state.pc += instruction.k;
    } else if (const std::optional<bool> taken = Decided(state)) {
      state.pc += *taken ? instruction.jt : instruction.jf;
    } else {
      return state;
    }
  }
}

FilterReader::State FilterReader::Follow(State jump, bool taken) const {
  jump.pc += 1 + (taken ? program_[jump.pc].jt : program_[jump.pc].jf);
  return Advance(jump);
}

std::optional<uint32_t> FilterReader::Constant() const {
  const BpfInstruction& instruction = program_[start_.pc];
  return instruction.code == kReturn ? std::optional(instruction.k) : std::nullopt;
}

std::optional<Diagrams::Id> FilterReader::Read(Diagrams& diagrams) const {
  // Jumps only go forward, so one pass up the map finds every state, and one pass down it meets
  // each after its successors.
  std::map<State, Diagrams::Id> results{{start_, {}}};
  for (const auto& [state, result] : results) {
    if (program_[state.pc].code == kReturn) continue;
    if (results.size() > kMaxStates) return std::nullopt;
    results.try_emplace(Follow(state, true));
    results.try_emplace(Follow(state, false));
  }
  for (auto& [state, result] : results | std::views::reverse) {
    const BpfInstruction& instruction = program_[state.pc];
    result = instruction.code == kReturn
                 ? diagrams.Leaf(instruction.k)
                 : diagrams.If(Taken(diagrams, instruction, {state.word, state.mask}),
                               results.at(Follow(state, true)), results.at(Follow(state, false)));
  }
  return results.at(start_);
}

std::optional<FilterReader::State> FilterReader::ArgumentEntry() const {
  if (start_.word < kFirstArgWord) return std::nullopt;
  std::vector<bool> reached(program_.size());
  reached[start_.pc] = true;
  for (size_t pc = start_.pc; pc < program_.size(); ++pc) {
    const BpfInstruction& instruction = program_[pc];
    if (!reached[pc] || instruction.code == kReturn) continue;
    if (instruction.code == kLoad && instruction.k / 4 < kFirstArgWord) return std::nullopt;
    if (instruction.code == kLoad || instruction.code == kAnd) {
      reached[pc + 1] = true;
    } else if (instruction.code == kJump) {
      reached[pc + 1 + instruction.k] = true;
    } else {
      reached[pc + 1 + instruction.jt] = true;
      reached[pc + 1 + instruction.jf] = true;
    }
  }
  return start_;
}

}  // namespace cordon
