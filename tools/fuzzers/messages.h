// What the fuzzers of messages share. An input is read twice: as a stream of bytes, and as the
// bodies of messages with kBreak between them, so that a mutation need not keep a length right.
#pragma once

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/testing/messages.h"
#include "support/text.h"

namespace cordon::fuzz {

inline constexpr const char* kBreak = "\xfe\xfd";

template <typename Variant>
std::string Conversation(const std::vector<Variant>& messages) {
  std::string text;
  for (const Variant& message : messages) text += (text.empty() ? "" : kBreak) + Pack(message);
  return text;
}

// The messages that `End` reads, up to the first garbled one.
template <typename End>
std::vector<typename End::Incoming> ReadMessages(std::string_view input) {
  const auto read = [](std::string_view stream) {
    testing::Delivery<End> whole = testing::Deliver<End>(stream);
    const testing::Delivery<End> split =
        testing::Deliver<End>(stream, 1 << 20, stream.size() / 3 + 1);
    CORDON_CHECK(Pack(whole) == Pack(split), "a stream means the same however it is split");
    std::string relayed;
    for (const auto& message : whole.messages) relayed += testing::Framed(message);
    CORDON_CHECK(Pack(testing::Deliver<End>(relayed).messages) == Pack(whole.messages),
                 "a message that was accepted can be relayed unchanged");
    return std::move(whole.messages);
  };
  if (auto messages = read(input); !messages.empty()) return messages;
  std::string framed;
  for (const llvm::StringRef body : llvm::split(input, kBreak)) framed += Pack(body.str());
  return read(framed);
}

inline void CheckShown(const std::string& text) {
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7f; };
  CORDON_CHECK(IsUtf8(text) && std::ranges::none_of(text, is_control), "it is safe to show");
}

}  // namespace cordon::fuzz
