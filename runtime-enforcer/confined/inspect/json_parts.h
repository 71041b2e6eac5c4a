// Takes JSON apart without building a tree, so that what is passed on keeps the sender's own bytes,
// and a large message costs little memory. Each part is a piece of the text that it came from.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace cordon::enforcer {

inline constexpr size_t kMaxJsonDepth = 256;

// Why two parsers could disagree about the text, or "" if they cannot: it is one valid value in
// UTF-8, and no object has a key twice.
std::string JsonFault(std::string_view text);

// These are safe on any bytes, but their results mean little unless the text is valid. They do
// nothing for a value of another type.
void ForEachElement(std::string_view array, llvm::function_ref<void(std::string_view)> visit);
void ForEachMember(std::string_view object,
                   llvm::function_ref<void(const std::string& key, std::string_view value)> visit);
std::string_view FindMember(std::string_view object, std::string_view key);  // Or "".
std::optional<std::string> JsonString(std::string_view value);
bool IsJsonArray(std::string_view value);
bool IsJsonObject(std::string_view value);

// Whether `key` is not `wanted`, and yet some parser would take it for that. Go's ignores case, and
// one in C stops at a NUL. `wanted` has only letters in lower case.
bool MimicsKey(std::string_view key, std::string_view wanted);

// Bytes that are not UTF-8 become U+FFFD.
std::string QuoteJson(std::string_view bytes);

}  // namespace cordon::enforcer
