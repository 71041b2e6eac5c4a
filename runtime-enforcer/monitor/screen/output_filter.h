// Decides which of a workload's output reaches the user's terminal.
//
// Only known sequences pass: those that draw, those that set a mode which can be undone, and
// questions whose answer holds no text of the workload's choosing. A question, or a mode that makes
// the terminal send reports, passes only while the workload is the one who reads the answer.
#pragma once

#include <string>
#include <string_view>

#include "compiler/policy/policy.h"
#include "runtime-enforcer/monitor/screen/escape_parser.h"
#include "runtime-enforcer/monitor/screen/terminal_modes.h"

namespace cordon::enforcer {

class OutputFilter : private EscapeParser::Sink {
 public:
  // The question that every terminal answers, in its turn, and that answer.
  static constexpr std::string_view kStatusQuestion = "\x1b[5n";
  static constexpr std::string_view kStatusAnswer = "\x1b[0n";

  explicit OutputFilter(TerminalAccess access) : access_(access) {}
  virtual ~OutputFilter() = default;

  // What to show. The start of a sequence is held until its end has come.
  std::string Filter(std::string_view bytes, bool workload_reads);

  // What puts the terminal back as it was.
  std::string Undo() const;

  // Whether the terminal was asked to send anything, and how often kStatusQuestion was put.
  bool has_asked() const { return has_asked_; }
  size_t status_questions() const { return status_questions_; }

  // A line for the user, if the output tried something that a policy can allow.
  std::string Summary() const;

 private:
  enum class Kind { kRefused, kHarmless, kQuestion };

  void OnText(std::string_view text) override;
  void OnEscape(std::string_view text) override;
  void OnControl(std::string_view text) override;
  void OnString(char kind, std::string_view content, std::string_view end) override;
  void OnPrivateModes(const ControlSequence& sequence);
  void Show(const ControlSequence& sequence, std::string_view text);
  Kind Judge(const ControlSequence& sequence);
  Kind JudgeCommand(uint32_t number, std::string_view rest);
  bool Passes(Kind kind);

  TerminalAccess access_;
  EscapeParser parser_;
  TerminalModes modes_;
  std::string shown_;
  bool workload_reads_ = false;
  bool has_asked_ = false;
  bool saved_title_ = false;
  bool refused_clipboard_ = false;
  bool refused_report_ = false;
  size_t status_questions_ = 0;
};

}  // namespace cordon::enforcer
