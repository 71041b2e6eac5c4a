#include "runtime-enforcer/commands/mcp/id_finder.h"

#include <llvm/ADT/StringRef.h>

#include "support/text.h"

namespace cordon::enforcer {

constexpr size_t kMaxMemberBytes = 1024;

void IdFinder::Feed(std::string_view bytes) {
  for (const char c : bytes) {
    if (!in_string_ && depth_ == 1 && (c == ',' || c == '}')) {
      if (member_.size() < kMaxMemberBytes &&
          StartsWith(llvm::StringRef(member_).ltrim(), "\"id\""))
        found_ = member_;
      member_.clear();
    } else if (depth_ > 0 && member_.size() < kMaxMemberBytes) {
      member_ += c;
    }
    if (in_string_) {
      in_string_ = escaped_ || c != '"';
      escaped_ = !escaped_ && c == '\\';
    } else if (c == '"') {
      in_string_ = true;
    } else if (c == '{' || c == '[') {
      ++depth_;
    } else if (c == '}' || c == ']') {
      --depth_;
    }
  }
}

}  // namespace cordon::enforcer
