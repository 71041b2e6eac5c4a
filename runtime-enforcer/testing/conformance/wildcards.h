// The checks of a target whose script expands `hide` and `protect` at launch.
#pragma once

#include <functional>
#include <string>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing::conformance {

struct Launcher {
  std::string target;
  Words flags;             // Flags for `cordon compile`.
  bool in_image = false;   // The image is busybox's, with the host's tools mounted in.
  std::string unnameable;  // Bytes that the target cannot write in a path.
  // Runs the script in the folder `bundle`.
  std::function<ProcessResult(const Site&, const Words& command)> start;
};

// In a tree with odd names, links and nested repositories, the workload can do to each file just
// what it can under `cordon run`.
void CheckCoversAgree(const Site& site, const Launcher& launcher);

// Like CheckCoversAgree, for a tree and patterns generated from the seed.
void CheckGeneratedCoversAgree(const Site& site, const Launcher& launcher, unsigned seed);

// The script starts nothing where a match cannot be covered.
void CheckCoversRefused(const Site& site, const Launcher& launcher);

// The script sets aside the protected names that the workload has made, and no others.
void CheckPlantedNames(const Site& site, const Launcher& launcher);

// The shipped coding agent, with `write` for its overlay, builds and commits.
void CheckCodingAgent(const Site& site, const Launcher& launcher);

}  // namespace cordon::testing::conformance
