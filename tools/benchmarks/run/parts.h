// The parts of the `run` benchmark, and what they share. Each works in the current folder, which
// has a copy of the programs.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::bench {

using Words = std::vector<std::string>;

// Prints a time and its ratio to the peer's. A ratio over `most` fails the benchmark.
void Report(const std::string& name, double time, double peer, double most = 0);

llvm::Error WritePolicy(const std::string& file, const std::string& body);
llvm::Error RunScript(const std::string& script);
Words Confined(const std::string& policy, const Words& command);
void UseStore();

llvm::Error MeasureStart();
llvm::Error MeasureLargeStart();
// Measures the workloads that are named, or all of them if none is.
llvm::Error MeasureWork(const std::set<std::string>& names);

}  // namespace cordon::bench
