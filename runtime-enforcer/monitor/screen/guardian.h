// A small process that puts the user's terminal back if the monitor is killed before it can.
#pragma once

#include <termios.h>

#include <optional>
#include <string>

#include "support/child_process.h"

namespace cordon::enforcer {

class TerminalGuardian {
 public:
  // The settings of standard input: the user's, and those that the monitor gave it.
  struct Settings {
    termios before;
    termios now;
  };

  explicit TerminalGuardian(int output) : output_(output) {}

  // Says what there is to put back from now on. The process starts when there first is something.
  void Entrust(const std::string& undo, const std::optional<Settings>& settings);

 private:
  void Start();

  int output_;
  UniqueFd orders_;  // A file in memory, which holds the last of them.
  std::string written_;
  bool had_settings_ = false;
  UniqueFd lifeline_;
  std::optional<ChildProcess> process_;  // It is killed before the lifeline closes.
};

}  // namespace cordon::enforcer
