// The writing side of the store: one run, from its first event to its signed record.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "audit/journal/event.h"
#include "audit/journal/timestamp.h"
#include "audit/store/run_facts.h"
#include "support/error.h"

namespace cordon::audit {

// Finds the store, makes its folder if there is none, and returns its real path. Reads no key.
llvm::Expected<std::string> PrepareStore();

class Recorder {
 public:
  // Makes the key if there is none, stores the policy, enters the run in the ledger and journals
  // its start. `clock` gives every time that is written.
  static llvm::Expected<std::unique_ptr<Recorder>> Begin(const std::string& store,
                                                         const RunStart& start,
                                                         std::function<Time()> clock = Now);

  // Begin in two steps, for a sandbox that is built before anyone needs it. Reserve gives the run
  // its id and reads the key. Until Enter, Append holds a few events back, and Finish writes
  // nothing. `start` may change between the two, except for its policy.
  static llvm::Expected<std::unique_ptr<Recorder>> Reserve(const std::string& store,
                                                           const RunStart& start,
                                                           std::function<Time()> clock = Now);
  llvm::Error Enter(const RunStart& start);
  bool is_reserved() const;

  ~Recorder();

  const std::string& run_id() const;

  // The line has reached the kernel when this returns. After an error the run must stop.
  llvm::Error Append(const Event& event);
  // Same contract as above, for several events in one write. All are written, or none.
  llvm::Error Append(std::span<const Event> events);

  // Stores the policy, and journals that it applies from now on. Call it before the policy takes
  // effect. After an error, the earlier policy must stay in force.
  llvm::Error Reload(const PolicyReload& reload);

  size_t reloads() const;

  // Journals a call's start, and returns its number, from 1. Calls may overlap.
  llvm::Expected<int64_t> BeginCall(const CallStart& call);
  llvm::Error EndCall(int64_t call, const Outcome& outcome);

  // Signs the journal as it is, unless no line is new. To be called about once a second.
  llvm::Error Checkpoint();

  // Passes to `listener` the ledger's checkpoint that covers the run's start, then each one that
  // the recorder signs. The last covers the run's end.
  void OnCheckpoint(std::function<void(const std::string& note)> listener);

  // Journals the end, signs the record and closes the run in the ledger.
  llvm::Error Finish(const RunEnd& end);

 private:
  struct State;
  explicit Recorder(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace cordon::audit
