// The workload never holds the user's terminal. Each standard stream that is one is replaced by a
// terminal of the sandbox's own, and the monitor carries bytes between the two.
//
// When input and output are both the terminal, the user's is made raw and the sandbox's does the
// line editing and makes the signals. In a pipeline the user's stays as it is, for the other
// programs that share it: whole lines go in, and the monitor forwards its signals.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/sandbox/launch_spec.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// Empty if no standard stream is a terminal.
std::optional<TerminalSpec> DescribeTerminal();

class TerminalRelay {
 public:
  // `admit` says how many of so many bytes may be shown.
  TerminalRelay(EventLoop& loop, const TerminalSpec& spec, UniqueFd master,
                std::function<size_t(size_t)> admit);
  TerminalRelay(const TerminalRelay&) = delete;
  TerminalRelay& operator=(const TerminalRelay&) = delete;
  ~TerminalRelay();

  // Call it before each round of the loop. Returns how long that round may wait.
  std::optional<std::chrono::milliseconds> Watch();

  void Resize() const;

  // Shows what is left to show and gives the user's terminal its settings back, until Watch.
  void Leave();

  bool is_raw() const { return saved_.has_value(); }

  // Whether the last that the user typed held a key such as VSUSP. It says so once.
  bool TakeKey(int key);

 private:
  bool MayReadInput();
  bool ShowOutput();
  void Transfer(short master, short input);

  EventLoop& loop_;
  TerminalSpec spec_;
  UniqueFd master_;
  std::function<size_t(size_t)> admit_;
  int output_;
  bool input_open_;
  std::string last_typed_;
  std::optional<termios> saved_;
  std::string pending_;  // Typed, and not yet taken by the sandbox's terminal.
};

}  // namespace cordon::enforcer
