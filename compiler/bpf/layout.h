// Lays out a decision graph as classic BPF. Emission runs from the last instruction to the first,
// so every jump target already has an address.
#pragma once

#include "compiler/bpf/decision_graph.h"
#include "compiler/policy/filter_spec.h"

namespace cordon {

// The result may be longer than the kernel allows.
BpfProgram LayOut(const DecisionGraph& graph, DecisionGraph::Id root);

}  // namespace cordon
