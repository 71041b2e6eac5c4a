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

#include "runtime-enforcer/monitor/screen/guardian.h"
#include "runtime-enforcer/monitor/screen/output_filter.h"
#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/sandbox/launch_spec.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// Empty if no standard stream is a terminal.
std::optional<TerminalSpec> DescribeTerminal(TerminalAccess access = TerminalAccess::kFiltered);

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

  // Leaves for good, and undoes the modes that the output set. Returns lines for the user.
  std::string Close();

  bool is_raw() const { return saved_.has_value(); }

  // Whether the last that the user typed held a key such as VSUSP. It says so once.
  bool TakeKey(int key);

 private:
  bool MayReadInput();
  bool ShowOutput(bool workload_reads);
  void Write(std::string_view bytes) const;
  void CountAnswers(std::string_view typed);
  void DiscardAnswers();
  void Drain();
  void RestoreSettings();
  void Transfer(short master, short input);

  EventLoop& loop_;
  TerminalSpec spec_;
  UniqueFd master_;
  std::function<size_t(size_t)> admit_;
  int output_;
  bool input_open_;
  std::string last_typed_;
  std::optional<TerminalGuardian::Settings> saved_;
  OutputFilter filter_;
  TerminalGuardian guardian_;
  size_t own_questions_ = 0;   // How often the relay has asked for the terminal's status.
  size_t status_answers_ = 0;  // To the relay or the workload.
  size_t matched_ = 0;         // Bytes of the next such answer.
  bool closed_ = false;
  std::string pending_;  // Typed, and not yet taken by the sandbox's terminal.
};

}  // namespace cordon::enforcer
