#include "compiler/import/condition_text.h"

#include <algorithm>
#include <bit>

#include <llvm/ADT/StringExtras.h>

#include "compiler/import/narrow.h"

namespace cordon::import {
namespace {

constexpr std::string_view kInOrderOfComparison[] = {"==", "!=", "<", "<=", ">", ">="};

// A mask with more bits than this stands for "all but a few", and reads best as a number.
constexpr int kMaxNamedBits = 10;

class Speller {
 public:
  Speller(Arch arch, std::string_view syscall, unsigned index)
      : width_(WidthOf(arch, syscall, index)), constants_(ConstantsFor(arch, syscall, index)) {
    const std::vector<SyscallArg> args = SyscallArgs(arch, syscall);
    for (const std::string_view name : constants_.names)
      bits_.push_back(*ConstantValue(arch, name) & WidthMask(width_));
    declared_ = index < args.size();
    name_ = declared_ ? std::string(args[index].name) : "arg" + std::to_string(index);
  }

  std::string Operand(uint64_t mask) const {
    std::string whole = declared_ ? name_ : name_ + ":64";
    if (mask == WidthMask(width_)) return whole;
    if (mask == UINT32_MAX) return name_ + ":32";
    // Low bits in a row select a field, such as a socket's type, and are not flags.
    const bool field = mask > 1 && std::has_single_bit(mask + 1);
    const std::string bits = constants_.flags && !field ? Value(mask) : Hex(mask);
    return "(" + whole + " & " + (bits.find('|') == std::string::npos ? bits : "(" + bits + ")") +
           ")";
  }

  // What is compared with the operand.
  std::string Value(const ArgTest& test) const {
    const bool masked = test.mask != WidthMask(width_) && test.mask != UINT32_MAX;
    return masked && test.value == 0 ? "0" : Value(test.value);
  }

 private:
  static std::string Hex(uint64_t value) { return "0x" + llvm::utohexstr(value, true); }

  std::string Number(uint64_t value) const {
    if (value < 10) return std::to_string(value);
    return constants_.flags || value > 9999 ? Hex(value) : std::to_string(value);
  }

  std::string Value(uint64_t value) const {
    const size_t exact = std::ranges::find(bits_, value) - bits_.begin();
    if (exact < bits_.size()) return std::string(constants_.names[exact]);
    if (!constants_.flags || std::popcount(value) > kMaxNamedBits) return Number(value);
    std::vector<std::string> parts;
    uint64_t rest = value;
    for (size_t i = 0; i < bits_.size(); ++i) {
      const uint64_t bits = bits_[i];
      if (bits == 0 || (bits & ~rest) != 0) continue;
      parts.emplace_back(constants_.names[i]);
      rest &= ~bits;
    }
    if (rest != 0 || parts.empty()) parts.push_back(Number(rest));
    return llvm::join(parts, " | ");
  }

  ArgWidth width_;
  ArgConstants constants_;
  std::vector<uint64_t> bits_;  // The value of each constant.
  bool declared_;               // A register past the call's arguments must name its width.
  std::string name_;
};

}  // namespace

std::string SpellAllOf(std::span<const ArgTest> tests, Arch arch, std::string_view syscall) {
  std::vector<std::string> parts;
  for (const ArgTest& test : tests) {
    const Speller speller(arch, syscall, test.index);
    const std::string value = speller.Value(test);
    parts.push_back(speller.Operand(test.mask) + " " +
                    std::string(kInOrderOfComparison[static_cast<size_t>(test.comparison)]) + " " +
                    (value.find('|') == std::string::npos ? value : "(" + value + ")"));
  }
  return llvm::join(parts, " and ");
}

std::string SpellAnyOf(std::span<const ArgTest> tests, Arch arch, std::string_view syscall) {
  if (tests.size() == 1) return SpellAllOf(tests, arch, syscall);
  const Speller speller(arch, syscall, tests.front().index);
  std::vector<std::string> values;
  for (const ArgTest& test : tests) values.push_back(speller.Value(test));
  return speller.Operand(tests.front().mask) + " in (" + llvm::join(values, ", ") + ")";
}

}  // namespace cordon::import
