// A test is up to three instructions: a load, an `and`, and the jump. Each predecessor jumps past
// the instructions that its accumulator makes unnecessary, and any that none of them needs is left
// out.
#include "compiler/bpf/layout.h"

#include <linux/filter.h>

#include <algorithm>
#include <array>

#include "support/error.h"

namespace cordon {
namespace {

using Id = DecisionGraph::Id;
using Op = DecisionGraph::Op;

constexpr uint32_t kMaxShortJump = 255;

uint16_t JumpCode(Op op) {
  if (op == Op::kEquals) return BPF_JMP | BPF_JEQ | BPF_K;
  return BPF_JMP | (op == Op::kAtLeast ? BPF_JGE : BPF_JSET) | BPF_K;
}

class Layout {
 public:
  explicit Layout(const DecisionGraph& graph) : graph_(graph), places_(graph.size()) {}

  BpfProgram Run(Id root) {
    const std::vector<Id> order = graph_.PostOrder(root);
    places_[root].setup = Setup::kLoad;
    for (const Id id : order) {
      if (graph_.IsReturn(id)) continue;
      for (const Id next : {graph_[id].if_true, graph_[id].if_false}) {
        places_[next].setup = std::max(places_[next].setup, Entry(id, next));
      }
    }
    // Where every jump reaches the end, the returns go there. Elsewhere each is made on demand.
    if (2 * order.size() <= kMaxShortJump) {
      for (const Id id : order) {
        if (graph_.IsReturn(id)) Relay(id, LabelOf(id, Setup::kNone));
      }
    }
    for (const Id id : order) {
      if (!graph_.IsReturn(id)) EmitTest(id);
    }
    return {reversed_.rbegin(), reversed_.rend()};
  }

 private:
  // An address counts back from the end of the program, from 1.
  struct Label {
    uint32_t address = 0;
    uint32_t nearest = 0;  // The latest equivalent instruction: a copy, or a jump to it.
  };
  struct Place {
    Setup setup = Setup::kNone;  // The most that any predecessor needs.
    std::array<Label, 3> entries;
  };

  Setup Entry(Id from, Id to) const {
    return graph_.IsReturn(to) ? Setup::kNone : SetupBetween(graph_[from].field, graph_[to].field);
  }

  Label& LabelOf(Id id, Setup entry) { return places_[id].entries[static_cast<size_t>(entry)]; }

  uint32_t DistanceTo(uint32_t address) const { return reversed_.size() - address; }

  bool InReach(const Label& label) const {
    return label.nearest != 0 && DistanceTo(label.nearest) <= kMaxShortJump;
  }

  uint32_t Emit(const BpfInstruction& instruction) {
    reversed_.push_back(instruction);
    return reversed_.size();
  }

  void Relay(Id id, Label& label) {
    label.nearest = graph_.IsReturn(id) ? Emit({BPF_RET | BPF_K, 0, 0, graph_[id].k})
                                        : Emit({BPF_JMP | BPF_JA, 0, 0, DistanceTo(label.address)});
  }

  void EmitEntry(Id id, Setup entry, const BpfInstruction& instruction) {
    const uint32_t address = Emit(instruction);
    LabelOf(id, entry) = {address, address};
  }

  void EmitTest(Id id) {
    const DecisionGraph::Node& node = graph_[id];
    Label& if_true = LabelOf(node.if_true, Entry(id, node.if_true));
    Label& if_false = LabelOf(node.if_false, Entry(id, node.if_false));
    if (!InReach(if_true)) Relay(node.if_true, if_true);
    if (!InReach(if_false)) Relay(node.if_false, if_false);
    // That relay may have pushed the other target out of reach.
    if (!InReach(if_true)) Relay(node.if_true, if_true);
    CORDON_CHECK(InReach(if_true) && InReach(if_false), "long jumps were relayed");

    EmitEntry(id, Setup::kNone,
              {JumpCode(node.op), static_cast<uint8_t>(DistanceTo(if_true.nearest)),
               static_cast<uint8_t>(DistanceTo(if_false.nearest)), node.k});
    const Setup setup = places_[id].setup;
    if (setup != Setup::kNone && node.field.mask != ~0U) {
      EmitEntry(id, Setup::kMask, {BPF_ALU | BPF_AND | BPF_K, 0, 0, node.field.mask});
    }
    if (setup == Setup::kLoad) {
      EmitEntry(id, Setup::kLoad, {BPF_LD | BPF_W | BPF_ABS, 0, 0, node.field.offset});
    }
  }

  const DecisionGraph& graph_;
  std::vector<Place> places_;
  BpfProgram reversed_;
};

}  // namespace

BpfProgram LayOut(const DecisionGraph& graph, DecisionGraph::Id root) {
  return Layout(graph).Run(root);
}

}  // namespace cordon
