// Journals the calls that reach the monitor, and sums up the refused ones. A flood is folded: after
// the first hundred of a kind, one line with a count stands for a growing number of calls.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "audit/journal/event.h"
#include "compiler/policy/filter_spec.h"
#include "runtime-enforcer/monitor/fold.h"
#include "runtime-enforcer/monitor/process_info.h"

namespace cordon::enforcer {

struct StoppedCall {
  audit::Event event;
  Decision decision;
  std::string remedy;
  bool is_named = false;
};

class SyscallLog {
 public:
  SyscallLog(const FilterSpec& spec, EventSink sink) : spec_(spec), sink_(std::move(sink)) {}

  // `thread` must be stopped in the call. After an error the run must stop.
  llvm::Error Record(pid_t thread, const SyscallProbe& probe, const Decision& decision) {
    return Record(Describe(thread, probe, decision));
  }
  StoppedCall Describe(pid_t thread, const SyscallProbe& probe, const Decision& decision) const;
  llvm::Error Record(StoppedCall call);

  void set_command(pid_t process) { command_ = process; }
  // For threads that run in a guest, and not on the host.
  void set_identify(std::function<Caller(pid_t)> identify) { identify_ = std::move(identify); }

  // Journals the calls that have only been counted so far.
  llvm::Error Flush();

  // Lines for standard error. Empty if nothing was refused.
  std::string Summary() const;

  // Which call and rule killed the command's own process, if one did.
  const std::string& command_killed_by() const { return command_killed_by_; }

 private:
  struct Tally {
    Fold fold;
    std::string remedy;
    Decision decision;
  };
  using Key = std::tuple<std::string, std::string, Action, std::string, std::string>;

  const FilterSpec& spec_;
  EventSink sink_;
  std::function<Caller(pid_t)> identify_ = CallerOf;
  std::map<Key, Tally> tallies_;
  pid_t command_ = -1;
  std::string command_killed_by_;
};

}  // namespace cordon::enforcer
