#include "runtime-enforcer/monitor/screen/terminal_modes.h"

#include <algorithm>

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxUndos = 256;
constexpr uint32_t kMaxDepth = 64;  // No terminal's stacks are deeper.

std::string Csi(const std::string& text) { return "\x1b[" + text; }

}  // namespace

void TerminalModes::Note(const std::string& undo, bool is_needed) {
  if (!is_needed) {
    undos_.erase(undo);
  } else if (undos_.size() < kMaxUndos) {
    undos_.insert(undo);
  }
}

void TerminalModes::OnText(std::string_view text) {
  // Shift out and shift in choose a character set.
  if (text.find('\x0e') != std::string_view::npos) Note("\x0f", true);
}

void TerminalModes::OnEscape(std::string_view text) {
  if (text == "=" || text == ">") Note("\x1b>", text == "=");
  if (text.starts_with('(')) Note("\x1b(B", text != "(B");
  if (text == "n" || text == "o") Note("\x0f", true);
}

void TerminalModes::OnPrivateMode(uint32_t mode, bool on) {
  if (mode == 47 || mode == 1047 || mode == 1049) {
    screen_ = on ? mode : 0;
  } else if (mode != 1048) {  // That one saves the cursor.
    const bool is_usually_on = mode == 2 || mode == 7 || mode == 8 || mode == 25;
    const std::string undo = Csi("?" + std::to_string(mode) + (is_usually_on ? "h" : "l"));
    // A reset of origin mode moves the cursor.
    Note(mode == 6 ? "\0337" + undo + "\0338" : undo, on != is_usually_on);
  }
}

void TerminalModes::OnKeyboard(const ControlSequence& sequence) {
  Keyboard& keyboard = keyboards_.at(OnAlternateScreen());
  if (sequence.name == ">u") keyboard.depth = std::min(keyboard.depth + 1, kMaxDepth);
  if (sequence.name == "<u")
    keyboard.depth -= std::min(keyboard.depth, std::max(sequence.numbers[0], 1U));
  if (sequence.name == "=u" && keyboard.depth == 0) keyboard.changed_bottom = true;
}

void TerminalModes::OnControl(const ControlSequence& sequence) {
  const auto& [name, numbers] = sequence;
  const bool has_values = std::ranges::any_of(numbers, [](uint32_t each) { return each != 0; });
  if (name == "m") {
    Note(Csi("m"), has_values);
  } else if (name == "?h" || name == "?l") {
    for (const uint32_t mode : numbers) OnPrivateMode(mode, name == "?h");
  } else if (name == "h" || name == "l") {
    for (const uint32_t mode : numbers) {
      if (mode == 2 || mode == 4 || mode == 20) Note(Csi(std::to_string(mode) + "l"), name == "h");
    }
  } else if (name == "r") {
    Note("\0337" + Csi("r") + "\0338", has_values);
  } else if (name == " q") {
    Note(Csi("0 q"), has_values);
  } else if (name == ">m" && numbers[0] <= 4) {
    Note(Csi(">" + std::to_string(numbers[0]) + "m"), numbers.size() > 1 && numbers[1] != 0);
  } else if (name == "t" && numbers[0] == 22) {
    title_depth_ = std::min(title_depth_ + 1, kMaxDepth);
  } else if (name == "t" && numbers[0] == 23 && title_depth_ > 0) {
    --title_depth_;
  } else {
    OnKeyboard(sequence);
  }
}

void TerminalModes::OnCommand(uint32_t number, std::string_view rest) {
  const auto reset = [](uint32_t which) { return "\x1b]" + std::to_string(which) + "\a"; };
  if (number == 8) Note("\x1b]8;;\a", !rest.ends_with(';'));
  if (number == 9 && rest.starts_with("4;")) Note("\x1b]9;4;0\a", !rest.starts_with("4;0"));
  // A colour, which the same number plus 100 resets. Further values go to the following numbers.
  if (number == 4 && rest.find_first_not_of("0123456789;?") != std::string_view::npos)
    Note(reset(104), true);
  for (size_t at = 0; number >= 10 && number <= 19 && at < rest.size(); ++number) {
    const size_t end = std::min(rest.find(';', at), rest.size());
    if (rest.substr(at, end - at) != "?") Note(reset(number + 100), true);
    at = end + 1;
  }
}

std::string TerminalModes::Undo() const {
  const auto pop = [](const Keyboard& keyboard) {
    return (keyboard.depth > 0 ? Csi("<" + std::to_string(keyboard.depth) + "u") : "") +
           (keyboard.changed_bottom ? Csi("=0u") : "");
  };
  std::string text = pop(keyboards_[1]);
  if (OnAlternateScreen()) {
    text += Csi("?" + std::to_string(screen_) + "l");
  } else if (!text.empty()) {
    text = Csi("?1049h") + text + Csi("?1049l");
  }
  text += pop(keyboards_[0]);
  for (const std::string& undo : undos_) text += undo;
  for (uint32_t i = 0; i < title_depth_; ++i) text += Csi("23;0t");
  return text;
}

}  // namespace cordon::enforcer
