#include "runtime-enforcer/sandbox/policy_string.h"

#include <llvm/ADT/StringRef.h>

#include "support/text.h"

namespace cordon::enforcer {

std::optional<std::string> PolicyString(const std::string& text) {
  std::string spelled = "\"";
  for (const char c : text) {
    if (llvm::StringRef("\\\"$*?[]{}").contains(c)) spelled += '\\';
    spelled += c;
  }
  if (Pasteable(text) != text) return std::nullopt;
  return spelled + '"';
}

}  // namespace cordon::enforcer
