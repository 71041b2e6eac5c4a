// Kafel's tables spell some calls differently, lack the newest, and have their own idea of each
// argument's width. So calls are written by number, and each test masks one half of a 64-bit
// register. As in a CallTable, the first entry that matches a call decides.
#include "compiler/targets/kafel.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <array>
#include <map>
#include <set>
#include <span>

#include <llvm/ADT/StringExtras.h>

#include "compiler/bpf/call_table.h"

namespace cordon {
namespace {

constexpr size_t kKafelLineWidth = 76;
constexpr size_t kMaxDepth = 190;  // An expression's depth. Kafel allows 200, including operands.

std::string Hex(uint64_t value) { return "0x" + llvm::utohexstr(value, /*LowerCase=*/true); }

std::string ActionText(uint32_t value) {
  const std::string data = "(" + std::to_string(value & SECCOMP_RET_DATA) + ")";
  switch (value & SECCOMP_RET_ACTION_FULL) {
    case SECCOMP_RET_ALLOW:
      return "ALLOW";
    case SECCOMP_RET_LOG:
      return "LOG";
    case SECCOMP_RET_TRACE:
      return "TRACE" + data;
    case SECCOMP_RET_ERRNO:
      return "ERRNO" + data;
    case SECCOMP_RET_TRAP:
      return "TRAP" + data;
    case SECCOMP_RET_KILL_THREAD:
      return "KILL";
    default:
      return "KILL_PROCESS";
  }
}

struct Expression {
  std::string text;
  size_t depth = 1;
};

// Balanced, to keep a long list shallow.
Expression Joined(std::span<const Expression> parts, std::string_view op) {
  if (parts.size() == 1) return parts.front();
  const Expression left = Joined(parts.first(parts.size() / 2), op);
  const Expression right = Joined(parts.subspan(parts.size() / 2), op);
  return {"(" + left.text + " " + std::string(op) + " " + right.text + ")",
          std::max(left.depth, right.depth) + 1};
}

class KafelWriter {
 public:
  explicit KafelWriter(const FilterSpec& spec) : arch_(spec.arch), table_(spec) {}

  llvm::Expected<std::vector<std::string>> Write() {
    const bool has_x32 = arch_ == Arch::kX86_64;
    const size_t listed = has_x32 ? kFirstUnlistedInKafel : table_.calls.size();
    std::map<uint32_t, std::vector<std::string>> rest;
    std::optional<uint32_t> previous;
    for (uint32_t number = 0; number < listed; ++number) {
      const Clauses newer = {{Formulas::kTrue, table_.newer}};
      const Clauses& clauses = number < table_.calls.size() ? table_.calls[number] : newer;
      for (const Clause& clause : std::span(clauses).first(clauses.size() - 1)) {
        CORDON_TRY(AddConditional(number, clause));
      }
      rest[clauses.back().value].push_back(CallName(number));
      const auto value = clauses.size() == 1 ? std::optional(clauses[0].value) : std::nullopt;
      if (!value || value != previous) instructions_ += 2;  // A jump, and perhaps a long one.
      previous = value;
    }
    // A return is repeated wherever its previous copy is out of a short jump's reach.
    instructions_ += (instructions_ / 255 + 1) * (values_.size() + rest.size() + 2) + 8;
    if (instructions_ > BPF_MAXINSNS) {
      return MakeError(
          "Kafel could need more than the kernel's 4096 instructions for these syscall "
          "rules; shorten the lists of values in their conditions");
    }
    for (const auto& [value, calls] : rest) AddBlock(value, calls);
    lines_.push_back("DEFAULT " + ActionText(has_x32 ? table_.foreign : table_.newer));
    std::vector<std::string> all;
    all.reserve(names_.size() + lines_.size());
    for (const auto& [number, name] : names_) {
      all.push_back("#define " + name + " " + std::to_string(number));
    }
    std::ranges::move(lines_, std::back_inserter(all));
    return all;
  }

 private:
  std::string CallName(uint32_t number) {
    const std::optional<std::string_view> name = SyscallName(arch_, number);
    if (!name) return "SYSCALL[" + std::to_string(number) + "]";
    return names_[number] = "nr_" + std::string(*name);
  }

  llvm::Error AddConditional(uint32_t number, const Clause& clause) {
    const Expression when = Translate(clause.when);
    if (when.depth > kMaxDepth) {
      return MakeError("a condition on " + llvm::Twine(SyscallName(arch_, number).value_or("")) +
                       " is nested too deeply for Kafel");
    }
    values_.insert(clause.value);
    lines_.push_back(ActionText(clause.value) + " { " + CallName(number) +
                     "(a0, a1, a2, a3, a4, a5) { " + when.text + " } }");
    return llvm::Error::success();
  }

  void AddBlock(uint32_t value, const std::vector<std::string>& calls) {
    lines_.push_back(ActionText(value) + " {");
    std::string line = " ";
    for (const std::string& call : calls) {
      if (line.size() + call.size() > kKafelLineWidth) lines_.push_back(std::exchange(line, " "));
      line += " " + call + (&call == &calls.back() ? "" : ",");
    }
    lines_.insert(lines_.end(), {line, "}"});
  }

  Expression Test(Field field, std::string_view op, uint64_t value) {
    const uint32_t word = (field.offset - offsetof(seccomp_data, args)) / 4;
    const unsigned shift = word % 2 * 32;
    // A load, a mask and a jump. An inequality on the upper half takes two jumps.
    instructions_ += 2 + (field.mask != ~0U ? 1 : 0) + (shift != 0 && op != "==" ? 1 : 0);
    return {"(a" + std::to_string(word / 2) + " & " + Hex(uint64_t{field.mask} << shift) + ") " +
            std::string(op) + " " + Hex(value << shift)};
  }

  Expression Within(Field field, const Formulas::Span& span) {
    if (NextValue(field, span.begin + 1) == span.end) return Test(field, "==", span.begin);
    if (span.begin == 0) return Test(field, "<", span.end);
    if (span.end == kFieldEnd) return Test(field, ">=", span.begin);
    return Joined(std::array{Test(field, ">=", span.begin), Test(field, "<", span.end)}, "&&");
  }

  Expression Translate(Formulas::Id id) {
    const Formulas::Formula& formula = table_.formulas[id];
    std::vector<Expression> parts;
    // Formulas are shared and Kafel's text is not, so stop once it is known to be too long.
    if (instructions_ > BPF_MAXINSNS) return {};
    parts.reserve(formula.parts.size() + formula.spans.size());
    for (const Formulas::Id part : formula.parts) parts.push_back(Translate(part));
    for (const Formulas::Span& span : formula.spans) parts.push_back(Within(formula.field, span));
    CORDON_CHECK(!parts.empty(), "constant formulas were folded away");
    return Joined(parts, formula.kind == Formulas::Kind::kAll ? "&&" : "||");
  }

  Arch arch_;
  CallTable table_;
  std::vector<std::string> lines_;
  std::map<uint32_t, std::string> names_;
  std::set<uint32_t> values_;
  size_t instructions_ = 0;  // An upper bound.
};

}  // namespace

llvm::Expected<std::vector<std::string>> KafelPolicy(const FilterSpec& spec) {
  return KafelWriter(spec).Write();
}

}  // namespace cordon
