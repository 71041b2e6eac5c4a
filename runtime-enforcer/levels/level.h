// One isolation level. All levels share the store, the journal and the record.
#pragma once

#include <signal.h>

#include <memory>
#include <string>
#include <vector>

#include "audit/store/recorder.h"
#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/monitor/session.h"

namespace cordon::enforcer {

struct LevelResult {
  audit::RunEnd end;
  std::string summary;  // A summary of the refusals, for standard error.
  Interrupt interrupt = Interrupt::kNone;
};

class Level {
 public:
  virtual ~Level() = default;

  // Refuses what the level cannot enforce here, and starts to build the sandbox. Nothing of the
  // workload runs yet. Fills in what the level knows of the start, and may add services.
  virtual llvm::Error Prepare(const Job& job, Setup& setup, Services& services) = 0;

  // Runs the command to its end, and leaves nothing running.
  virtual LevelResult Run(Session& session) = 0;
};

// `signal_mask` is the caller's, which the command inherits.
std::unique_ptr<Level> MakeLevel(Isolation level, const sigset_t& signal_mask);

// Each is defined in its level's folder.
std::unique_ptr<Level> MakeMicrovmLevel();
std::unique_ptr<Level> MakeLanguageLevel(const sigset_t& signal_mask);
std::unique_ptr<Level> MakeGvisorLevel(const sigset_t& signal_mask);
std::unique_ptr<Level> MakeNamespaceLevel(const sigset_t& signal_mask);
std::unique_ptr<Level> MakeProcessLevel(const sigset_t& signal_mask);

}  // namespace cordon::enforcer
