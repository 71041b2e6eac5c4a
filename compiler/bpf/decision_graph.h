// A filter before it has addresses or loads: a graph of tests and returns, in which equal subgraphs
// are one node. This is how returns and tails come to be shared.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace cordon {

// One 32-bit word of `seccomp_data` under a mask: what the accumulator holds for a test.
struct Field {
  uint32_t offset = 0;
  uint32_t mask = ~0U;

  auto operator<=>(const Field&) const = default;
};

// One past the values of any field.
inline constexpr uint64_t kFieldEnd = uint64_t{1} << 32;

// The least value from `value` up that `field` can hold, or kFieldEnd.
uint64_t NextValue(Field field, uint64_t value);

// The instructions needed to change the accumulator from one field to another.
enum class Setup { kNone, kMask, kLoad };
Setup SetupBetween(Field held, Field wanted);

class DecisionGraph {
 public:
  using Id = uint32_t;
  enum class Op { kReturn, kEquals, kAtLeast, kAnyBitSet };

  struct Node {
    Op op = Op::kReturn;
    uint32_t k = 0;
    Field field;
    Id if_true = 0;
    Id if_false = 0;

    auto operator<=>(const Node&) const = default;
  };

  Id Return(uint32_t value);
  Id Test(Op op, Field field, uint32_t k, Id if_true, Id if_false);

  const Node& operator[](Id id) const { return nodes_[id]; }
  bool IsReturn(Id id) const { return nodes_[id].op == Op::kReturn; }
  size_t size() const { return nodes_.size(); }

  // The instructions on the longest way from `id` to a return, with the loads and without the
  // return.
  uint32_t Depth(Id id) const;

  // The nodes that `root` leads to, each after both of its successors. Where it can be, a node is
  // straight after its `if_false`.
  std::vector<Id> PostOrder(Id root) const;

 private:
  Id Intern(const Node& node, uint32_t depth);
  uint32_t DepthFrom(Field held, Id id) const;

  std::vector<Node> nodes_;
  std::vector<uint32_t> depths_;  // Each node's depth, if its field is already in the accumulator.
  std::map<Node, Id> ids_;
};

}  // namespace cordon
