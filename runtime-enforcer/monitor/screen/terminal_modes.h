// Follows the sequences that change a terminal for the programs that come later, and knows how to
// undo them. It takes each mode to have had its usual value at the start.
#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>

#include "runtime-enforcer/monitor/screen/escape_parser.h"

namespace cordon::enforcer {

class TerminalModes {
 public:
  // Each is told what the terminal was sent.
  void OnText(std::string_view text);
  void OnEscape(std::string_view text);
  void OnControl(const ControlSequence& sequence);
  // Of an operating system command, "ESC ] NUMBER ; REST".
  void OnCommand(uint32_t number, std::string_view rest);

  // How many entries the output has on this screen's stack of keyboard modes.
  uint32_t keyboard_depth() const { return keyboards_.at(OnAlternateScreen()).depth; }
  uint32_t title_depth() const { return title_depth_; }

  // Empty if the output left nothing changed.
  std::string Undo() const;

 private:
  struct Keyboard {
    uint32_t depth = 0;
    bool changed_bottom = false;
  };

  bool OnAlternateScreen() const { return screen_ != 0; }
  void OnPrivateMode(uint32_t mode, bool on);
  void OnKeyboard(const ControlSequence& sequence);
  void Note(const std::string& undo, bool is_needed);

  std::set<std::string> undos_;
  std::array<Keyboard, 2> keyboards_;  // The main screen's and the alternate one's.
  uint32_t screen_ = 0;                // The mode that chose the alternate screen.
  uint32_t title_depth_ = 0;
};

}  // namespace cordon::enforcer
