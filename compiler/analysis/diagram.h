// Reduced, ordered decision diagrams over the bits of `seccomp_data`, with any 32-bit value at a
// leaf. Equal functions get equal ids, so comparing two over all 2^512 inputs is comparing ids.
//
// A diagram can be exponentially large. Every operation therefore draws on a budget of steps, and
// once that is spent the results mean nothing: check exhausted() before believing one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "compiler/policy/syscall_rules.h"

namespace cordon {

// `seccomp_data` as the 32-bit words that a filter loads. Both architectures are little-endian.
inline constexpr unsigned kDataWords = 16;
inline constexpr unsigned kDataBits = 32 * kDataWords;
using DataWords = std::array<uint32_t, kDataWords>;

// Some bits of one word, or of that word and the next.
struct DataBits {
  unsigned word;
  uint64_t mask;
};

// Every bit, as 32 * word + bit, starting with the one that the root tests.
using BitOrder = std::array<uint16_t, kDataBits>;

class Diagrams {
 public:
  using Id = uint32_t;
  static constexpr Id kFalse = 0;  // Also Leaf(0).
  static constexpr Id kTrue = 1;   // Also Leaf(1).

  // A step makes at most one node, which takes about 30 bytes with its share of the tables.
  Diagrams(const BitOrder& order, size_t max_steps);

  bool exhausted() const { return steps_ > max_steps_; }
  size_t steps() const { return steps_; }

  Id Leaf(uint32_t value);
  Id Compare(DataBits bits, Comparison comparison, uint64_t value);

  // `condition` must have only kFalse and kTrue as leaves.
  Id If(Id condition, Id then, Id otherwise);
  Id Not(Id a) { return If(a, kFalse, kTrue); }
  Id And(Id a, Id b) { return If(a, b, kFalse); }
  Id Or(Id a, Id b) { return If(a, kTrue, b); }
  Id AnyOf(std::span<const Id> conditions);
  Id AllOf(std::span<const Id> conditions);

  // An input, with few bits set, on which two unequal diagrams differ.
  DataWords Difference(Id a, Id b) const;
  uint32_t Evaluate(Id id, const DataWords& data) const;

 private:
  // A leaf has the level kDataBits, and its value in `low`.
  struct Node {
    uint32_t level;
    Id low;
    Id high;

    bool operator==(const Node&) const = default;
  };
  struct Computed {
    std::array<Id, 3> operands;
    Id result;
  };

  Id Intern(const Node& node);
  void Grow();
  Id Branch(unsigned bit, Id set, Id clear);
  Id Order(DataBits bits, uint64_t value, Id below, Id equal, Id above);
  Id Cofactor(Id id, uint32_t level, bool set) const;

  BitOrder order_;
  std::array<uint16_t, kDataBits> levels_{};
  std::vector<Node> nodes_;
  std::vector<Id> slots_;           // Open addressing over `nodes_`.
  std::vector<Computed> computed_;  // Recent results of If; a collision overwrites.
  std::map<std::tuple<unsigned, uint64_t, Comparison, uint64_t>, Id> compared_;
  size_t steps_ = 0;
  size_t max_steps_;
};

}  // namespace cordon
