#include "runtime-enforcer/commands/files/text_edit.h"

#include <cerrno>
#include <cstring>

#include <llvm/ADT/StringRef.h>

#include "support/quantity.h"
#include "support/text.h"

namespace cordon::enforcer::files {
namespace {

constexpr size_t kNowhere = std::string::npos;

// memmem takes linear time on any text, which the sandbox may have chosen.
size_t FindText(const std::string& content, const std::string& text, size_t from) {
  const void* const found =
      ::memmem(content.data() + from, content.size() - from, text.data(), text.size());
  return found == nullptr ? kNowhere : static_cast<const char*>(found) - content.data();
}

std::string WithCrlf(const std::string& text) {
  std::string changed;
  for (const char c : text) {
    if (c == '\n' && !changed.ends_with('\r')) changed += '\r';
    changed += c;
  }
  return changed;
}

bool MeansCrlf(const std::string& content, const std::string& old_text) {
  if (old_text.find('\r') != kNowhere) return false;
  const size_t with_return = llvm::StringRef(content).count("\r\n");
  if (with_return == 0) return false;
  if (with_return == llvm::StringRef(content).count('\n')) return true;
  // The content has both kinds, so the line of the first match decides.
  const size_t match = FindText(content, old_text, 0);
  if (match == kNowhere) return true;
  const size_t line_end = content.find('\n', match);
  return line_end != kNowhere && line_end > 0 && content[line_end - 1] == '\r' &&
         FindText(content, WithCrlf(old_text), 0) != kNowhere;
}

Edited Refused(uint64_t matches, int error, std::string reason) {
  return {matches, error, std::move(reason)};
}

}  // namespace

Edited ApplyEdit(const std::string& content, const Edit& edit) {
  if (edit.old_text.empty()) return Refused(0, EINVAL, "the text to replace is empty");
  const bool has_crlf = MeansCrlf(content, edit.old_text);
  const std::string old_text = has_crlf ? WithCrlf(edit.old_text) : edit.old_text;
  const std::string new_text = has_crlf ? WithCrlf(edit.new_text) : edit.new_text;

  const size_t first = FindText(content, old_text, 0);
  if (first == kNowhere) {
    return Refused(
        0, EINVAL,
        std::string("the text to replace is not in it") +
            (IsUtf8(content) ? "" : "; some of its bytes are not UTF-8, so match around those"));
  }
  uint64_t matches = 0;
  for (size_t at = first; at != kNowhere; at = FindText(content, old_text, at + old_text.size()))
    ++matches;
  // Two matches that overlap leave the place in doubt too.
  if (!edit.all && FindText(content, old_text, first + 1) != kNowhere) {
    matches = std::max<uint64_t>(matches, 2);
    return Refused(matches, EINVAL,
                   "the text to replace occurs " + std::to_string(matches) +
                       " times; give more of what is around it, or replace all");
  }
  const uint64_t size = content.size() - matches * old_text.size() + matches * new_text.size();
  if (size > kMaxHeldBytes)
    return Refused(matches, EFBIG, "it would be larger than " + SizeText(kMaxHeldBytes));

  Edited edited{matches};
  edited.content.reserve(size);
  size_t done = 0;
  for (size_t at = first; at != kNowhere; at = FindText(content, old_text, done)) {
    edited.content.append(content, done, at - done) += new_text;
    done = at + old_text.size();
  }
  edited.content.append(content, done);
  return edited;
}

}  // namespace cordon::enforcer::files
