// The one suite of probes that every isolation level and every emitted target must pass. A probe is
// tried once where the policy allows it and once where it does not. The result of the second try is
// a cell of the table in docs/reference/levels.md, and a row that differs from the table fails its
// test. CORDON_UPDATE_GOLDEN=1 writes the row instead.
//
// A sandbox is started twice: for the time limit, and for all the rest.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing::conformance {

// In the order in which they run. Memory may end the sandbox.
enum class Probe { kSyscall, kRead, kWrite, kConnection, kPids, kMemory, kTime };

struct Trial {
  const Site& site;    // p.cordon is in its folder, and all paths are the same inside.
  std::string bundle;  // For a target: the folder that `cordon compile` has written.
  Words command;       // See testdata/probes/conformance_probe.cpp.
};

struct Driver {
  std::string name;    // The row's first cell, such as "level `process`" or "target `oci`".
  std::string level;   // The policy's `isolation`.
  std::string target;  // For `cordon compile`. Empty for `cordon run`.
  Words flags;         // Flags for that command.
  std::string extra;   // More statements for the policy.
  // Rules that it cannot enforce. The suite checks that each is refused by its line, and leaves it
  // out. Without kConnection's rules, there must be no network.
  std::set<Probe> lacks;
  // What this machine cannot try, and why. The test is then a named skip. For a level, the suite
  // finds out by itself whether cgroups are usable.
  std::map<Probe, std::string> untried;
  int seconds = 1;  // The time limit that is to be reached.
  // Runs the command, with its output and status. `cordon run` if empty.
  std::function<ProcessResult(const Trial&)> start;
  // Called once, before anything is compiled or run.
  std::function<void(Site&)> prepare;
};

// To be called from a test case.
void Check(const Driver& driver);

}  // namespace cordon::testing::conformance
