#include "compiler/lsp/transport.h"

#include <array>

#include <llvm/ADT/StringRef.h>

#include "support/files.h"
#include "support/text.h"

namespace cordon::lsp {

llvm::Expected<std::optional<std::string>> ReadMessage(std::FILE* input) {
  constexpr size_t kMaxMessageBytes = 32 << 20;
  std::optional<size_t> length;
  std::array<char, 1024> buffer{};
  while (true) {
    if (std::fgets(buffer.data(), buffer.size(), input) == nullptr) return std::nullopt;
    const llvm::StringRef line = llvm::StringRef(buffer.data()).trim();
    if (line.empty() && length) break;
    const auto [name, value] = line.split(':');
    const bool is_length = name.equals_insensitive("Content-Length");
    if (is_length ? value.trim().getAsInteger(10, length.emplace())
                  : !name.equals_insensitive("Content-Type")) {
      return MakeError("expected a Content-Length header from an editor, found " +
                       Quoted(line.take_front(80)));
    }
  }
  if (*length > kMaxMessageBytes) return MakeError("a message is past the limit of 32 MiB");
  std::string body(*length, '\0');
  if (std::fread(body.data(), 1, body.size(), input) != body.size()) {
    return MakeError("the input ended in the middle of a message");
  }
  return body;
}

llvm::Error WriteMessage(int output, std::string_view body) {
  return WriteAll(output,
                  "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + std::string(body),
                  "to the editor");
}

}  // namespace cordon::lsp
