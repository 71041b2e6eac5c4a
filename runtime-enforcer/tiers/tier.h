// One isolation level. All levels share the store, the journal and the record.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "audit/store/recorder.h"
#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"
#include "runtime-enforcer/supervise/exit_status.h"

namespace cordon::enforcer {

struct Job {
  const Policy& policy;
  std::vector<std::string> policy_files;  // On the host, the main file first.
  std::vector<std::string> command;
  std::string store;
};

struct TierResult {
  audit::RunEnd end;
  std::string summary;  // Of what was refused, for standard error.
  Interrupt interrupt = Interrupt::kNone;
};

class Tier {
 public:
  virtual ~Tier() = default;

  // Refuses what the level cannot enforce here, and starts to build the sandbox. Nothing of the
  // workload runs yet. Fills in what the level knows of `start`.
  virtual llvm::Error Prepare(const Job& job, AcceptMissing& accept, audit::RunStart& start) = 0;

  // Runs the command to its end, and leaves nothing running.
  virtual TierResult Run(audit::Recorder& recorder) = 0;
};

std::unique_ptr<Tier> MakeNamespaceTier();

}  // namespace cordon::enforcer
