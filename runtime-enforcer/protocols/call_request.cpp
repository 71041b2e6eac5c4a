#include "runtime-enforcer/protocols/call_request.h"

#include <climits>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

bool HasNul(std::string_view text) { return text.find('\0') != std::string_view::npos; }

}  // namespace

llvm::Error CallRequest::Check() const {
  if (command.empty()) return MakeError("expected a command: cordon exec RUN -- COMMAND...");
  size_t bytes = 0;
  for (const std::string& word : command) {
    if (HasNul(word)) return MakeError("a command cannot hold a NUL byte");
    bytes += word.size() + 1;
  }
  for (const auto& [name, value] : variables) {
    if (name.empty() || HasNul(name) || name.find('=') != std::string::npos)
      return MakeError(Quoted(name) + " cannot be the name of a variable");
    if (HasNul(value)) return MakeError("the variable " + Quoted(name) + " cannot hold a NUL byte");
    bytes += name.size() + value.size() + 2;
  }
  if (bytes > calls::kMaxCommandBytes) {
    return MakeError(
        "a call's command and variables may have 6 MiB; pass the rest on standard input");
  }
  if (HasNul(folder)) return MakeError("a call's folder cannot hold a NUL byte");
  if (folder.size() >= PATH_MAX) return MakeError("the path of the call's folder is too long");
  bytes = 0;
  for (const auto& [key, value] : labels) bytes += key.size() + value.size() + 2;
  if (bytes > calls::kMaxLabelBytes) return MakeError("a call's labels may have 1 MiB");
  return llvm::Error::success();
}

bool Transfer::IsValid() const {
  return path.size() <= 2 * size_t{PATH_MAX} && size <= INT64_MAX && error >= 0 &&
         error <= UINT16_MAX && (digest.empty() || digest.size() == 64) &&
         digest.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace cordon::enforcer
