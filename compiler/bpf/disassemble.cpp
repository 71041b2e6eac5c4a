// The comments are read out of the program, by following each syscall through it, so they work for
// either back end. A call's rules are listed under the last jump that depends on its number.
#include "compiler/bpf/disassemble.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <map>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "compiler/analysis/prove.h"
#include "compiler/bpf/interpret.h"
#include "support/text.h"

namespace cordon {
namespace {

constexpr uint32_t kNumberOffset = offsetof(seccomp_data, nr);
constexpr uint32_t kArchOffset = offsetof(seccomp_data, arch);
constexpr uint32_t kArgsOffset = offsetof(seccomp_data, args);
constexpr size_t kCommentColumn = 44;
constexpr size_t kLineWidth = 100;
constexpr size_t kMaxOriginsShown = 8;

std::string Hex(uint32_t value) { return "0x" + llvm::utohexstr(value, /*LowerCase=*/true); }

std::string Address(uint32_t pc) {
  const std::string digits = std::to_string(pc);
  return std::string(4 - std::min<size_t>(4, digits.size()), '0') + digits;
}

std::string WordName(uint32_t offset) {
  if (offset == kNumberOffset) return "nr";
  if (offset == kArchOffset) return "arch";
  const std::string whole =
      offset < kArgsOffset ? "ip" : "arg" + std::to_string((offset - kArgsOffset) / 8);
  return whole + (offset % 8 == 0 ? ".low" : ".high");
}

std::string JumpName(const BpfInstruction& jump) {
  switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
      return "jeq ";
    case BPF_JGT:
      return "jgt ";
    case BPF_JGE:
      return "jge ";
    default:
      return "jset";
  }
}

// "allow at a.cordon:3, a.cordon:4; deny at a.cordon:9"
std::string DescribeRules(const std::vector<const SyscallRule*>& rules, const char* prefix) {
  std::map<Action, std::vector<std::string>, std::greater<>> places;
  for (const SyscallRule* rule : rules) {
    std::vector<std::string>& list = places[rule->verdict.action];
    if (rule->origin.file.empty() || list.size() > kMaxOriginsShown) continue;
    list.push_back(list.size() == kMaxOriginsShown ? "..." : Printable(rule->origin.ToString()));
  }
  std::vector<std::string> parts;
  parts.reserve(places.size());
  for (const auto& [action, list] : places) {
    parts.push_back(prefix + std::string(ActionName(action)) + (list.empty() ? "" : " at ") +
                    llvm::join(list, ", "));
  }
  return llvm::join(parts, "; ");
}

class Listing {
 public:
  Listing(const BpfProgram& program, const FilterSpec& spec)
      : program_(program), spec_(spec), notes_(program.size()) {
    for (const SyscallRule& rule : spec.rules.rules) rules_[rule.syscall].push_back(&rule);
    for (const SyscallRule& guard : spec.guards) guards_[guard.syscall].push_back(&guard);
    for (uint32_t number = 0; number <= LastSyscallNumber(spec.arch); ++number) {
      if (const auto name = SyscallName(spec.arch, number)) Follow(number, *name);
    }
    for (uint32_t pc = 0; pc < program.size(); ++pc) {
      if (BPF_CLASS(program[pc].code) == BPF_LD) notes_[pc].held = {program[pc].k};
      for (const uint32_t next : Successors(program, pc)) {
        notes_[next].held.insert(notes_[pc].held.begin(), notes_[pc].held.end());
        notes_[next].callers.insert(notes_[pc].callers.begin(), notes_[pc].callers.end());
      }
    }
  }

  std::string Print() const {
    std::string text = "; " + std::string(ArchName(spec_.arch)) + ", " +
                       std::to_string(program_.size()) + " instructions, at most " +
                       std::to_string(LongestPath(program_)) + " for one call\n";
    for (uint32_t pc = 0; pc < program_.size(); ++pc) {
      std::string line = Address(pc) + "  " + Instruction(pc);
      if (const std::string comment = Comment(pc); !comment.empty()) {
        line.resize(std::max(line.size() + 1, kCommentColumn), ' ');
        line += "; " + comment;
      }
      text += line + "\n";
      for (const auto& [heading, names] : notes_[pc].exits) text += Wrapped(heading, names);
    }
    return text;
  }

 private:
  struct Note {
    std::set<uint32_t> held;             // The offsets of the words that the accumulator may hold.
    std::set<std::string_view> callers;  // The calls whose arguments are tested here.
    std::map<std::string, std::vector<std::string_view>> exits;
  };

  void Follow(uint32_t number, std::string_view name) {
    const std::vector<uint32_t> path = RunBpf(program_, {AuditArch(spec_.arch), number}).path;
    size_t exit = 0;
    bool conditional = false;
    for (size_t step = 0; step + 1 < path.size() && !conditional; ++step) {
      const BpfInstruction& instruction = program_[path[step]];
      if (Successors(program_, path[step]).size() == 2) exit = step;
      conditional = BPF_CLASS(instruction.code) == BPF_LD && instruction.k >= kArgsOffset;
      if (conditional) notes_[path[step]].callers.insert(name);
    }
    if (exit + 1 == path.size()) return;
    const std::string heading = "to " + Address(path[exit + 1]) + ", " + Reasons(number, name);
    notes_[path[exit]].exits[heading].push_back(name);
  }

  std::string Reasons(uint32_t number, std::string_view name) {
    std::vector<std::string> parts;
    const std::vector<const SyscallRule*>& rules = rules_[name];
    if (!rules.empty()) parts.push_back(DescribeRules(rules, ""));
    if (std::ranges::all_of(rules, [](auto* rule) { return rule->condition != nullptr; })) {
      const Action action = DefaultVerdict(spec_.rules, spec_.arch, number).action;
      parts.push_back("default " + std::string(ActionName(action)));
    }
    if (!guards_[name].empty()) parts.push_back(DescribeRules(guards_[name], "guard "));
    return llvm::join(parts, "; ");
  }

  static std::string Wrapped(const std::string& heading,
                             const std::vector<std::string_view>& names) {
    std::string text;
    std::string line = "        ; " + heading + ":";
    for (const std::string_view name : names) {
      if (line.size() + 1 + name.size() > kLineWidth) {
        text += line + "\n";
        line = "        ;  ";
      }
      line += " " + std::string(name);
    }
    return text + line + "\n";
  }

  std::optional<uint32_t> Held(uint32_t pc) const {
    const std::set<uint32_t>& held = notes_[pc].held;
    return held.size() == 1 ? std::optional(*held.begin()) : std::nullopt;
  }

  std::string Instruction(uint32_t pc) const {
    const BpfInstruction& instruction = program_[pc];
    const std::vector<uint32_t> next = Successors(program_, pc);
    switch (BPF_CLASS(instruction.code)) {
      case BPF_RET:
        return "ret  " + DescribeReturn(instruction.k);
      case BPF_LD:
        return "ld   " + WordName(instruction.k);
      case BPF_ALU:
        return "and  " + Hex(instruction.k);
      default:
        break;
    }
    if (next.size() == 1) return "ja   " + Address(next[0]);
    const bool decimal = Held(pc) == kNumberOffset && instruction.k < kFirstX32Number - 1;
    return JumpName(instruction) + " " +
           (decimal ? std::to_string(instruction.k) : Hex(instruction.k)) + " ? " +
           Address(next[0]) + " : " + Address(next[1]);
  }

  std::string Comment(uint32_t pc) const {
    const BpfInstruction& instruction = program_[pc];
    const std::optional<uint32_t> held = Held(pc);
    const bool is_load = BPF_CLASS(instruction.code) == BPF_LD;
    const bool has_constant =
        BPF_CLASS(instruction.code) == BPF_ALU || Successors(program_, pc).size() == 2;
    if (!held || (!is_load && !has_constant)) return "";
    if (*held >= kArgsOffset) {
      return is_load ? ArgumentName(pc, *held) : ConstantName(pc, *held);
    }
    if (is_load) return "";
    if (*held == kArchOffset) {
      return instruction.k == AuditArch(spec_.arch) ? std::string(ArchName(spec_.arch)) : "";
    }
    if (instruction.k == kFirstX32Number) return "x32";
    if (instruction.k == LastSyscallNumber(spec_.arch) + 1) return "newer than our table";
    return std::string(SyscallName(spec_.arch, instruction.k).value_or(""));
  }

  std::string ArgumentName(uint32_t pc, uint32_t offset) const {
    constexpr size_t kMaxShown = 3;
    std::vector<std::string> names;
    for (const std::string_view caller : notes_[pc].callers) {
      if (names.size() == kMaxShown) return llvm::join(names, ", ") + ", ...";
      const std::vector<SyscallArg> args = SyscallArgs(spec_.arch, caller);
      const size_t index = (offset - kArgsOffset) / 8;
      names.push_back(std::string(caller) +
                      (index < args.size() ? "(" + std::string(args[index].name) + ")" : ""));
    }
    return llvm::join(names, ", ");
  }

  std::string ConstantName(uint32_t pc, uint32_t offset) const {
    if (notes_[pc].callers.size() != 1 || offset % 8 != 0) return "";
    const ArgConstants constants =
        ConstantsFor(spec_.arch, *notes_[pc].callers.begin(), (offset - kArgsOffset) / 8);
    const BpfInstruction& instruction = program_[pc];
    const bool is_mask =
        BPF_CLASS(instruction.code) == BPF_ALU || BPF_OP(instruction.code) == BPF_JSET;
    if (is_mask && !constants.flags) return "";
    std::vector<std::string> flags;
    uint32_t unnamed = instruction.k;
    for (const std::string_view name : constants.names) {
      const std::optional<int64_t> value = ConstantValue(spec_.arch, name);
      if (!value || *value > UINT32_MAX) continue;
      const auto bits = static_cast<uint32_t>(*value);
      if (bits == instruction.k) return std::string(name);
      if (constants.flags && std::has_single_bit(bits) && (unnamed & bits) != 0) {
        flags.emplace_back(name);
        unnamed &= ~bits;
      }
    }
    return unnamed == 0 ? llvm::join(flags, "|") : "";
  }

  const BpfProgram& program_;
  const FilterSpec& spec_;
  std::map<std::string_view, std::vector<const SyscallRule*>> rules_;
  std::map<std::string_view, std::vector<const SyscallRule*>> guards_;
  std::vector<Note> notes_;
};

}  // namespace

std::string Disassemble(const BpfProgram& program, const FilterSpec& spec) {
  return Listing(program, spec).Print();
}

}  // namespace cordon
