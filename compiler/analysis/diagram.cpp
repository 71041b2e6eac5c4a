#include "compiler/analysis/diagram.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace cordon {
namespace {

constexpr Diagrams::Id kEmptySlot = ~0U;
constexpr size_t kFirstSlots = 2048;
constexpr size_t kSlotsPerComputed = 16;

size_t Hash(uint64_t a, uint64_t b, uint64_t c) {
  return (a * 0x9e3779b97f4a7c15 + b * 0xc2b2ae3d27d4eb4f + c * 0xd6e8feb86659fd93) >> 32;
}

}  // namespace

Diagrams::Diagrams(const BitOrder& order, size_t max_steps) : order_(order), max_steps_(max_steps) {
  for (unsigned level = 0; level < kDataBits; ++level) levels_[order[level]] = level;
  Grow();
  Leaf(0);
  Leaf(1);
}

void Diagrams::Grow() {
  slots_.assign(std::max(kFirstSlots, 2 * slots_.size()), kEmptySlot);
  computed_.assign(slots_.size() / kSlotsPerComputed, {});
  const size_t wrap = slots_.size() - 1;
  for (Id id = 0; id < nodes_.size(); ++id) {
    size_t slot = Hash(nodes_[id].level, nodes_[id].low, nodes_[id].high) & wrap;
    while (slots_[slot] != kEmptySlot) slot = (slot + 1) & wrap;
    slots_[slot] = id;
  }
}

Diagrams::Id Diagrams::Intern(const Node& node) {
  if (2 * nodes_.size() >= slots_.size()) Grow();
  const size_t wrap = slots_.size() - 1;
  size_t slot = Hash(node.level, node.low, node.high) & wrap;
  for (; slots_[slot] != kEmptySlot; slot = (slot + 1) & wrap) {
    if (nodes_[slots_[slot]] == node) return slots_[slot];
  }
  slots_[slot] = nodes_.size();
  nodes_.push_back(node);
  return slots_[slot];
}

Diagrams::Id Diagrams::Leaf(uint32_t value) { return Intern({kDataBits, value, 0}); }

Diagrams::Id Diagrams::Cofactor(Id id, uint32_t level, bool set) const {
  const Node& node = nodes_[id];
  if (node.level != level) return id;
  return set ? node.high : node.low;
}

Diagrams::Id Diagrams::If(Id condition, Id then, Id otherwise) {
  if (condition == kTrue || then == otherwise) return then;
  if (condition == kFalse) return otherwise;
  if (then == kTrue && otherwise == kFalse) return condition;

  const std::array operands = {condition, then, otherwise};
  const size_t hash = Hash(condition, then, otherwise);
  if (const Computed& known = computed_[hash & (computed_.size() - 1)];
      known.operands == operands) {
    return known.result;
  }
  if (++steps_ > max_steps_) return kFalse;

  CORDON_CHECK(nodes_[condition].level < kDataBits, "a condition is true or false");
  const uint32_t level =
      std::min({nodes_[condition].level, nodes_[then].level, nodes_[otherwise].level});
  const auto half = [&](bool set) {
    return If(Cofactor(condition, level, set), Cofactor(then, level, set),
              Cofactor(otherwise, level, set));
  };
  const Id low = half(false);
  const Id high = half(true);
  const Id result = low == high ? low : Intern({level, low, high});
  computed_[hash & (computed_.size() - 1)] = {operands, result};
  return result;
}

Diagrams::Id Diagrams::Branch(unsigned bit, Id set, Id clear) {
  if (set == clear) return set;
  if (++steps_ > max_steps_) return kFalse;
  const uint32_t level = levels_[bit];
  if (level < nodes_[set].level && level < nodes_[clear].level) return Intern({level, clear, set});
  return If(Intern({level, kFalse, kTrue}), set, clear);
}

// From the lowest bit up, each bit at which the two numbers differ overrules those below it.
Diagrams::Id Diagrams::Order(DataBits bits, uint64_t value, Id below, Id equal, Id above) {
  Id rest = equal;
  for (uint64_t left = bits.mask | value; left != 0 && !exhausted(); left &= left - 1) {
    const int bit = std::countr_zero(left);
    const unsigned variable = 32 * bits.word + bit;
    if ((bits.mask >> bit & 1) == 0) {
      rest = below;
    } else if ((value >> bit & 1) != 0) {
      rest = Branch(variable, rest, below);
    } else {
      rest = Branch(variable, above, rest);
    }
  }
  return rest;
}

Diagrams::Id Diagrams::Compare(DataBits bits, Comparison comparison, uint64_t value) {
  const auto [entry, is_new] = compared_.try_emplace({bits.word, bits.mask, comparison, value});
  if (is_new) {
    using enum Comparison;
    const auto among = [&](Comparison a, Comparison b, Comparison c) {
      return comparison == a || comparison == b || comparison == c ? kTrue : kFalse;
    };
    const Id equal = comparison == kIn ? kTrue : among(kEq, kLe, kGe);
    entry->second = Order(bits, value, among(kNe, kLt, kLe), equal, among(kNe, kGt, kGe));
  }
  return entry->second;
}

// AnyOf and AllOf combine halves, because adding one at a time to a growing diagram is quadratic.
Diagrams::Id Diagrams::AnyOf(std::span<const Id> conditions) {
  if (conditions.size() < 2) return conditions.empty() ? kFalse : conditions.front();
  const Id left = AnyOf(conditions.first(conditions.size() / 2));
  return Or(left, AnyOf(conditions.subspan(conditions.size() / 2)));
}

Diagrams::Id Diagrams::AllOf(std::span<const Id> conditions) {
  if (conditions.size() < 2) return conditions.empty() ? kTrue : conditions.front();
  const Id left = AllOf(conditions.first(conditions.size() / 2));
  return And(left, AllOf(conditions.subspan(conditions.size() / 2)));
}

DataWords Diagrams::Difference(Id a, Id b) const {
  CORDON_CHECK(a != b && !exhausted(), "the diagrams differ");
  DataWords data{};
  while (true) {
    const uint32_t level = std::min(nodes_[a].level, nodes_[b].level);
    if (level == kDataBits) return data;
    const bool set = Cofactor(a, level, false) == Cofactor(b, level, false);
    if (set) data[order_[level] / 32] |= 1U << order_[level] % 32;
    a = Cofactor(a, level, set);
    b = Cofactor(b, level, set);
  }
}

uint32_t Diagrams::Evaluate(Id id, const DataWords& data) const {
  while (nodes_[id].level < kDataBits) {
    const unsigned bit = order_[nodes_[id].level];
    id = (data[bit / 32] >> bit % 32 & 1) != 0 ? nodes_[id].high : nodes_[id].low;
  }
  return nodes_[id].low;
}

}  // namespace cordon
