#include "compiler/syntax/source_text.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include "compiler/syntax/diag.h"
#include "support/text.h"

namespace cordon {
namespace {

struct Character {
  uint32_t code = 0;
  size_t length = 0;  // 0 if the bytes are not UTF-8.
};

Character FirstCharacter(std::string_view text) {
  const auto* const begin = reinterpret_cast<const llvm::UTF8*>(text.data());
  const llvm::UTF8* cursor = begin;
  llvm::UTF32 code = 0;
  if (llvm::convertUTF8Sequence(&cursor, begin + text.size(), &code, llvm::strictConversion) !=
      llvm::conversionOK) {
    return {};
  }
  return {code, static_cast<size_t>(cursor - begin)};
}

std::string CodeName(uint32_t code) {
  const std::string digits = llvm::utohexstr(code);
  return "U+" + std::string(4 - std::min<size_t>(digits.size(), 4), '0') + digits;
}

bool IsHidden(uint32_t code) {
  return (code < 0x20 && code != '\t' && code != '\n') || (code >= 0x7f && code <= 0x9f) ||
         code == 0x200b || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfeff;
}

}  // namespace

std::string NormalizeText(std::string_view bytes) {
  std::string converted;
  const llvm::ArrayRef<char> raw(bytes.data(), bytes.size());
  if (llvm::hasUTF16ByteOrderMark(raw)) {
    const std::vector<char> aligned = raw.vec();
    if (llvm::convertUTF16ToUTF8String(aligned, converted)) bytes = converted;
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  std::string text;
  text.reserve(bytes.size());
  while (true) {
    const size_t end = bytes.find('\r');
    text += bytes.substr(0, end);
    if (end == std::string_view::npos) return text;
    bytes.remove_prefix(end + 1);
    if (!bytes.starts_with('\n')) text += '\n';
  }
}

bool ValidateText(std::string_view text, uint32_t file, Diagnostics& diags) {
  uint32_t line = 1;
  size_t line_start = 0;
  for (size_t at = 0; at < text.size();) {
    if (llvm::isPrint(text[at])) {
      ++at;
      continue;
    }
    const auto [code, length] = FirstCharacter(text.substr(at));
    const ast::Span span{file, line, static_cast<uint32_t>(at - line_start + 1)};
    if (at == 0 && llvm::hasUTF16ByteOrderMark({text.data(), text.size()})) {
      diags.Report(span, Diag::kEncoding, {"this is UTF-16 that is cut short or damaged"});
      return false;
    }
    if (length == 0 || code == 0) {
      diags.Report(
          span, Diag::kEncoding,
          {length == 0 ? "the byte " + Printable(text.substr(at, 1)) + " is not UTF-8"
                       : "a policy cannot hold a NUL byte, as UTF-16 and binary files do"});
      return false;
    }
    if (IsHidden(code)) {
      diags.Report(span, Diag::kHiddenCharacter, {CodeName(code)});
      return false;
    }
    at += length;
    if (code == '\n') {
      ++line;
      line_start = at;
    }
  }
  return true;
}

bool ReportCurlyQuote(std::string_view string, ast::Span span, Diagnostics& diags) {
  const size_t closing = string.find("\u201d");
  const size_t opening = string.find("\u201c");
  const bool is_closed = string.size() > 1 && string.ends_with('"');
  if (closing == std::string_view::npos || opening < closing ||
      (is_closed && opening == std::string_view::npos)) {
    return false;
  }
  span.column += closing;
  span.length = 1;
  diags.Report(span, Diag::kStrayCharacter, {DescribeCharacter(string.substr(closing))});
  return true;
}

std::string DescribeCharacter(std::string_view text) {
  const auto [code, length] = FirstCharacter(text);
  std::string name = code == '\'' ? "\"'\"" : "'" + std::string(text.substr(0, length)) + "'";
  if (code >= 0x80) name += " (" + CodeName(code) + ")";
  if (code == '\'' || code == '`' || (code >= 0x2018 && code <= 0x201f)) {
    return name + "; strings take straight double quotes";
  }
  if (code == 0xa0 || (code >= 0x2000 && code <= 0x200a) || code == 0x202f || code == 0x3000) {
    return name + "; use a plain space";
  }
  if (text.starts_with("//") || text.starts_with("/*")) return name + "; comments start with '#'";
  if (code == '/' || code == '~' || code == '$' || code == '.') {
    return name + "; paths and params go in double quotes";
  }
  if ((code >= 0x2010 && code <= 0x2015) || code == 0x2212) return name + "; write '-'";
  if (code == '[') return name + "; a list is items with commas between them, without brackets";
  if (code == '\\') return name + "; a statement goes on to the next line after a comma";
  if (code == '!') return name + "; write 'not'";
  return name;
}

}  // namespace cordon
