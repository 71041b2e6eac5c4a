// Splits a terminal's output into text and whole escape sequences, however it was cut into writes.
//
// Terminals disagree about malformed input, so none is handed on: a sequence that is cut short or
// too long is dropped, as is a C1 control, which some terminals take for ESC and a letter.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::enforcer {

// What follows "ESC [", as in "?1049h", or starts a device control string.
struct ControlSequence {
  std::string name;               // All but the numbers, as in "?h" or " q".
  std::vector<uint32_t> numbers;  // At least one. An omitted number is 0.

  // Empty if the parts are not in the standard's order.
  static std::optional<ControlSequence> Parse(std::string_view text);
};

class EscapeParser {
 public:
  class Sink {
   public:
    // Text and C0 controls, without ESC.
    virtual void OnText(std::string_view text) = 0;
    // What follows ESC, as in "(0".
    virtual void OnEscape(std::string_view text) = 0;
    virtual void OnControl(std::string_view text) = 0;
    // `kind` follows the ESC, as ']' does. `content` has no control character.
    virtual void OnString(char kind, std::string_view content, std::string_view end) = 0;

   protected:
    ~Sink() = default;
  };

  void Feed(std::string_view bytes, Sink& sink);

 private:
  enum class State { kText, kEscape, kControl, kString, kStringEnd };

  void OnByte(char byte, Sink& sink);
  void OnCharacter(std::string_view character, Sink& sink);
  void InSequence(char byte, Sink& sink);
  void InString(char byte, Sink& sink);
  void Keep(std::string_view bytes, size_t most);
  void Enter(State state);

  State state_ = State::kText;
  char kind_ = 0;
  std::string held_;
  bool spoilt_ = false;    // The current sequence will be dropped.
  std::string character_;  // The start of one in UTF-8.
};

}  // namespace cordon::enforcer
