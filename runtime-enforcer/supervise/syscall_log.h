// Journals the calls that reach the monitor, and sums up the refused ones. A flood is folded: after
// the first hundred of a kind, one line stands for ever more calls and says how many.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <tuple>

#include "audit/journal/event.h"
#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon::enforcer {

using EventSink = std::function<llvm::Error(const audit::Event&)>;

class SyscallLog {
 public:
  SyscallLog(const FilterSpec& spec, EventSink sink) : spec_(spec), sink_(std::move(sink)) {}

  // `thread` must be stopped in the call. After an error the run must stop.
  llvm::Error Record(pid_t thread, const SyscallProbe& probe, const Decision& decision);

  // Journals what is still only counted.
  llvm::Error Flush();

  // Lines for standard error. Empty if nothing was refused.
  std::string Summary(const std::string& run_id) const;

  // Which call and rule killed the command's own process, if one did.
  const std::string& command_killed_by() const { return command_killed_by_; }

 private:
  struct Tally {
    audit::Event latest;
    std::string remedy;
    Decision decision;
    uint64_t total = 0;
    uint64_t unwritten = 0;
  };
  using Key = std::tuple<std::string, std::string, Action, std::string, std::string>;

  llvm::Error Write(Tally& tally);

  const FilterSpec& spec_;
  EventSink sink_;
  std::map<Key, Tally> tallies_;
  std::string command_killed_by_;
};

}  // namespace cordon::enforcer
