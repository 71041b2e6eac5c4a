#include "runtime-enforcer/sandbox/policy_string.h"

#include <llvm/ADT/StringRef.h>

#include "support/text.h"

namespace cordon::enforcer {

std::optional<std::string> PolicyString(const std::string& text) {
  std::string spelled = "\"";
  std::string without_backslashes;
  for (const char c : text) {
    if (llvm::StringRef("\\\"$*?[]{}").contains(c)) spelled += '\\';
    spelled += c;
    without_backslashes += c == '\\' ? ' ' : c;
  }
  if (Printable(without_backslashes) != without_backslashes) return std::nullopt;
  return spelled + '"';
}

}  // namespace cordon::enforcer
