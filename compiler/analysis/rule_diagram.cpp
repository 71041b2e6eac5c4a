#include "compiler/analysis/rule_diagram.h"

#include <algorithm>
#include <bit>

#include <llvm/ADT/StringExtras.h>

namespace cordon {
namespace {

using Id = Diagrams::Id;

// Each order first gets a short try, since a good one seldom needs more. A long try takes under 128
// MiB.
constexpr size_t kShortTry = 100'000;
constexpr size_t kLongTry = 3'200'000;
constexpr size_t kShortTryPerRule = 200;  // Under any order, a plain rule takes dozens of steps.
constexpr size_t kShortTriesInBudget = 16;

DataBits BitsOf(const ResolvedOperand& operand) {
  return {kFirstArgWord + 2 * operand.index, operand.mask};
}

// Builds an `or` of `and`s. Factors that several products share are taken out first, so that a
// table of ten thousand rules costs about as much as its distinct entries.
class SumOfProducts {
 public:
  SumOfProducts(Diagrams& diagrams, Arch arch) : diagrams_(diagrams), arch_(arch) {}

  void Add(const SyscallRule& rule) {
    if (rule.condition) return Add(*rule.condition, rule.syscall);
    products_.emplace_back();
  }

  Id Finish() {
    if (products_.size() == 1) return diagrams_.AllOf(products_.front());
    std::map<Id, size_t> uses;
    for (const Product& product : products_) {
      for (const Id factor : product) ++uses[factor];
    }
    for (Product& product : products_) {
      std::ranges::sort(product, std::greater(), [&](Id id) { return std::pair(uses[id], id); });
    }
    std::ranges::sort(products_);
    return Sum(products_, 0);
  }

 private:
  using Product = std::vector<Id>;
  using Kind = Condition::Kind;

  // Bounds the recursion.
  static constexpr size_t kMaxSharedFactors = 16;

  void Add(const Condition& condition, std::string_view syscall) {
    if (condition.kind == Kind::kOr) {
      for (const Condition& child : condition.children) Add(child, syscall);
    } else {
      Multiply(condition, syscall, products_.emplace_back());
    }
  }

  void Multiply(const Condition& condition, std::string_view syscall, Product& product) {
    if (diagrams_.exhausted()) return;
    if (condition.kind == Kind::kAnd) {
      for (const Condition& child : condition.children) Multiply(child, syscall, product);
    } else if (condition.kind == Kind::kTest) {
      product.push_back(Test(condition, syscall));
    } else {
      SumOfProducts inner(diagrams_, arch_);
      for (const Condition& child : condition.children) inner.Add(child, syscall);
      const Id any = inner.Finish();
      product.push_back(condition.kind == Kind::kNot ? diagrams_.Not(any) : any);
    }
  }

  Id Test(const Condition& test, std::string_view syscall) {
    const ResolvedOperand operand = Resolve(test.operand, arch_, syscall);
    std::vector<Id> options;
    options.reserve(test.values.size());
    for (const Value& value : test.values) {
      options.push_back(diagrams_.Compare(BitsOf(operand), test.comparison,
                                          Resolve(value, arch_, operand.width)));
    }
    return diagrams_.AnyOf(options);
  }

  // `products` are sorted, and their first `shared` factors are the same and are left out.
  Id Sum(std::span<const Product> products, size_t shared) {
    std::vector<Id> terms;
    while (!products.empty()) {
      const std::span<const Id> rest = std::span(products.front()).subspan(shared);
      if (rest.empty()) return Diagrams::kTrue;
      size_t alike = 1;
      while (shared < kMaxSharedFactors && alike < products.size() &&
             products[alike][shared] == rest.front()) {
        ++alike;
      }
      terms.push_back(alike == 1
                          ? diagrams_.AllOf(rest)
                          : diagrams_.And(rest.front(), Sum(products.first(alike), shared + 1)));
      products = products.subspan(alike);
    }
    return diagrams_.AnyOf(terms);
  }

  Diagrams& diagrams_;
  Arch arch_;
  std::vector<Product> products_;
};

// Collects an order of bits. A bit keeps the first place that it is given.
class OrderBuilder {
 public:
  OrderBuilder() { Place({kNumberWord, ~uint64_t{0}}); }

  // `bits` must start at an even word, as an argument does.
  void Place(DataBits bits) {
    uint64_t& placed = placed_[bits.word / 2];
    while (const uint64_t highest = std::bit_floor(bits.mask & ~placed)) {
      placed |= highest;
      order_[size_++] = 32 * bits.word + std::countr_zero(highest);
    }
  }

  void Place(Arch arch, std::string_view syscall, const Condition& condition) {
    if (condition.kind == Condition::Kind::kTest) {
      Place(BitsOf(Resolve(condition.operand, arch, syscall)));
    }
    for (const Condition& child : condition.children) Place(arch, syscall, child);
  }

  BitOrder Finish() {
    for (unsigned word = 0; word < kDataWords; word += 2) Place({word, ~uint64_t{0}});
    return order_;
  }

 private:
  BitOrder order_{};
  std::array<uint64_t, kDataWords / 2> placed_{};
  size_t size_ = 0;
};

// Suits comparisons of whole arguments.
BitOrder ByArgument(Arch /*arch*/, const RuleList& /*rules*/) {
  static const BitOrder order = OrderBuilder().Finish();
  return order;
}

// Keeps together the arguments, and the flags, that a condition names together.
BitOrder AsWritten(Arch arch, const RuleList& rules) {
  OrderBuilder builder;
  for (const SyscallRule* rule : rules) {
    if (rule->condition) builder.Place(arch, rule->syscall, *rule->condition);
  }
  return builder.Finish();
}

// Suits many rules that each tie a different pair of arguments together.
BitOrder Interleaved(Arch /*arch*/, const RuleList& /*rules*/) {
  OrderBuilder builder;
  for (int bit = 63; bit >= 0; --bit) {
    for (unsigned word = kFirstArgWord; word < kDataWords; word += 2) {
      builder.Place({word, uint64_t{1} << bit});
    }
  }
  return builder.Finish();
}

std::string Number(uint64_t value) {
  return value < 256 ? std::to_string(value) : "0x" + llvm::utohexstr(value, /*LowerCase=*/true);
}

}  // namespace

Id MatchDiagram(Diagrams& diagrams, Arch arch, const SyscallRule& rule) {
  return MatchDiagram(diagrams, arch, std::array{&rule});
}

Id MatchDiagram(Diagrams& diagrams, Arch arch, std::span<const SyscallRule* const> rules) {
  SumOfProducts sum(diagrams, arch);
  for (const SyscallRule* rule : rules) sum.Add(*rule);
  return sum.Finish();
}

bool WithDiagrams(Arch arch, const RuleList& rules, StepBudget& budget,
                  llvm::function_ref<void(Diagrams&)> work) {
  const size_t short_try =
      std::clamp(std::min(kShortTryPerRule * rules.size(), budget.left / kShortTriesInBudget),
                 kShortTry, kLongTry);
  for (const size_t steps : {short_try, kLongTry}) {
    for (const auto order : {AsWritten, Interleaved, ByArgument}) {
      if (budget.left == 0) return false;
      Diagrams diagrams(order(arch, rules), std::min(budget.left, steps));
      work(diagrams);
      budget.left -= std::min(budget.left, diagrams.steps());
      if (!diagrams.exhausted()) return true;
    }
  }
  return false;
}

SyscallProbe ToProbe(const DataWords& data) {
  SyscallProbe probe{data[kArchWord], data[kNumberWord]};
  for (size_t i = 0; i < probe.args.size(); ++i) {
    probe.args[i] = uint64_t{data[kFirstArgWord + 2 * i + 1]} << 32 | data[kFirstArgWord + 2 * i];
  }
  return probe;
}

std::string DescribeCall(Arch arch, const SyscallProbe& probe) {
  const bool native = probe.audit_arch == AuditArch(arch);
  const auto name = native ? SyscallName(arch, probe.number) : std::nullopt;
  size_t shown = name ? SyscallArgs(arch, *name).size() : 0;
  for (size_t i = shown; i < probe.args.size(); ++i) {
    if (probe.args[i] != 0) shown = i + 1;
  }
  std::string text = name ? std::string(*name) : "syscall " + std::to_string(probe.number);
  text += '(';
  for (size_t i = 0; i < shown; ++i) text += (i == 0 ? "" : ", ") + Number(probe.args[i]);
  text += ')';
  return native ? text : text + " from architecture " + Number(probe.audit_arch);
}

}  // namespace cordon
