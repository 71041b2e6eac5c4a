#include "runtime-enforcer/monitor/screen/escape_parser.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr char kEsc = '\x1b';
constexpr size_t kMaxSequenceBytes = 256;
constexpr size_t kMaxStringBytes = 8 << 20;  // A picture, or a clipboard's content.
constexpr std::string_view kReplacement = "\xef\xbf\xbd";

bool InRange(char byte, uint8_t low, uint8_t high) {
  return static_cast<uint8_t>(byte) >= low && static_cast<uint8_t>(byte) <= high;
}

size_t LengthInUtf8(char lead) {
  if (InRange(lead, 0xc2, 0xdf)) return 2;
  if (InRange(lead, 0xe0, 0xef)) return 3;
  return InRange(lead, 0xf0, 0xf4) ? 4 : 0;
}

}  // namespace

std::optional<ControlSequence> ControlSequence::Parse(std::string_view text) {
  constexpr uint32_t kMaxNumber = 99'999'999;
  ControlSequence sequence{.numbers = {0}};
  size_t at = 0;
  if (!text.empty() && InRange(text[0], '<', '?')) sequence.name = text[at++];
  for (; at < text.size() && InRange(text[at], '0', ';'); ++at) {
    if (!llvm::isDigit(text[at])) {
      sequence.numbers.push_back(0);
      continue;
    }
    // A terminal might wrap a longer number around to another.
    uint32_t& number = sequence.numbers.back();
    number = number * 10 + (text[at] - '0');
    if (number > kMaxNumber) return std::nullopt;
  }
  while (at < text.size() && InRange(text[at], ' ', '/')) sequence.name += text[at++];
  if (at + 1 != text.size() || !InRange(text[at], '@', '~')) return std::nullopt;
  sequence.name += text[at];
  return sequence;
}

void EscapeParser::Feed(std::string_view bytes, Sink& sink) {
  while (!bytes.empty()) {
    size_t plain = 0;
    if (state_ == State::kText && character_.empty()) {
      while (plain < bytes.size() && bytes[plain] != kEsc && InRange(bytes[plain], 0, 0x7f))
        ++plain;
    }
    if (plain > 0) {
      sink.OnText(bytes.substr(0, plain));
    } else {
      OnByte(bytes.front(), sink);
    }
    bytes.remove_prefix(std::max<size_t>(plain, 1));
  }
}

// Gathers UTF-8. In what is not valid, a terminal could find a C1 control.
void EscapeParser::OnByte(char byte, Sink& sink) {
  if (!character_.empty() && InRange(byte, 0x80, 0xbf)) {
    character_ += byte;
    if (character_.size() < LengthInUtf8(character_[0])) return;
    const std::string character = std::exchange(character_, "");
    if (character[0] == '\xc2' && InRange(byte, 0x80, 0x9f)) return;
    return OnCharacter(IsUtf8(character) ? std::string_view(character) : kReplacement, sink);
  }
  if (!std::exchange(character_, "").empty()) OnCharacter(kReplacement, sink);
  if (LengthInUtf8(byte) > 0) {
    character_ = byte;
  } else if (!InRange(byte, 0, 0x7f)) {
    OnCharacter(kReplacement, sink);
  } else if (byte == kEsc) {
    if (state_ == State::kString) {
      state_ = State::kStringEnd;
    } else {
      Enter(State::kEscape);
    }
  } else if (state_ == State::kText) {
    sink.OnText({&byte, 1});
  } else if (byte == '\x18' || byte == '\x1a') {  // CAN and SUB cancel any sequence.
    Enter(State::kText);
  } else if (state_ == State::kString || state_ == State::kStringEnd) {
    InString(byte, sink);
  } else {
    InSequence(byte, sink);
  }
}

void EscapeParser::OnCharacter(std::string_view character, Sink& sink) {
  if (state_ == State::kString) return Keep(character, kMaxStringBytes);
  Enter(State::kText);
  sink.OnText(character);
}

void EscapeParser::InSequence(char byte, Sink& sink) {
  if (InRange(byte, 0, 0x1f)) return sink.OnText({&byte, 1});  // It acts, and the sequence goes on.
  if (byte == '\x7f') return;
  if (state_ == State::kEscape && held_.empty()) {
    if (byte == '[') return Enter(State::kControl);
    // 'k' starts a window's name in screen and tmux.
    if (std::string_view("]PX^_k").find(byte) != std::string_view::npos) {
      kind_ = byte;
      return Enter(State::kString);
    }
  }
  Keep({&byte, 1}, kMaxSequenceBytes);
  if (!InRange(byte, state_ == State::kEscape ? '0' : '@', '~')) return;
  if (!spoilt_ && state_ == State::kEscape) sink.OnEscape(held_);
  if (!spoilt_ && state_ == State::kControl) sink.OnControl(held_);
  Enter(State::kText);
}

void EscapeParser::InString(char byte, Sink& sink) {
  const bool after_escape = state_ == State::kStringEnd;
  if (after_escape && byte != '\\') {
    Enter(State::kEscape);
    return InSequence(byte, sink);
  }
  if (after_escape || (byte == '\a' && kind_ == ']')) {
    if (!spoilt_) sink.OnString(kind_, held_, after_escape ? "\x1b\\" : "\a");
    return Enter(State::kText);
  }
  if (InRange(byte, ' ', '~')) Keep({&byte, 1}, kMaxStringBytes);
}

void EscapeParser::Keep(std::string_view bytes, size_t most) {
  spoilt_ = spoilt_ || held_.size() >= most;
  if (!spoilt_) held_ += bytes;
}

void EscapeParser::Enter(State state) {
  state_ = state;
  held_.clear();
  spoilt_ = false;
}

}  // namespace cordon::enforcer
