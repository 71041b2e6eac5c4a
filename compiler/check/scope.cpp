#include "compiler/check/scope.h"

#include <algorithm>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "compiler/syntax/string_literal.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::check {
namespace {

using Part = ast::String::Part;

constexpr size_t kMaxExpandedBytes = 8 << 20;
constexpr size_t kMaxPathBytes = 4095;
constexpr size_t kMaxStringBytes = 128 * 1024 - 1;  // The kernel's limit for a variable.

// The NAME of a part that starts with $NAME, as a shell would read it.
std::string_view BareVariable(const Part& part) {
  if (part.kind != Part::Kind::kText || !part.text.starts_with('$')) return {};
  const std::string_view name = llvm::StringRef(part.text).drop_front().take_while(
      [](char c) { return llvm::isAlnum(c) || c == '_'; });
  return IsIdentifier(name) ? name : std::string_view();
}

// Why a path as written would not mean what it seems to. Empty if it would.
std::string Misleading(const ast::String& string, PathSyntax syntax) {
  for (const Part& part : string.parts) {
    if (part.kind != Part::Kind::kText) continue;
    if (!BareVariable(part).empty()) {
      return "variables are not expanded; write '~' for the home folder, '${name}' for a param, "
             "or '\\$' for a dollar sign";
    }
    if (syntax == PathSyntax::kLiteral && part.text.find('*') != std::string::npos) {
      return "only 'hide' and 'protect' take patterns; write '\\*' for an asterisk";
    }
    if (syntax == PathSyntax::kGlob && part.text.find('{') != std::string::npos) {
      return "a pattern has no '{a,b}'; list each pattern, or write '\\{' for a brace";
    }
  }
  return "";
}

bool IsDigest(llvm::StringRef text) {
  constexpr size_t kDigits = 64;
  return text.consume_front("sha256:") && text.size() == kDigits &&
         text.find_first_not_of("0123456789abcdef") == llvm::StringRef::npos;
}

}  // namespace

Path SplitPath(std::string_view text) {
  Path path{text.starts_with('/') ? Path::Base::kRoot : Path::Base::kCurrent};
  if (text == "~" || text.starts_with("~/")) {
    path.base = Path::Base::kHome;
    text.remove_prefix(1);
  }
  for (const llvm::StringRef name : llvm::split(text, '/')) {
    if (!name.empty() && name != ".") path.rest.append(path.rest.empty() ? "" : "/").append(name);
  }
  return path;
}

std::string LexicalForm(const Path& path) {
  const std::string rest = Normalised((path.base == Path::Base::kRoot ? "/" : "") + path.rest);
  return Path{path.base, llvm::StringRef(rest).ltrim('/').str()}.ToString();
}

bool Scope::Spend(size_t bytes, const ast::Span& span) const {
  if (*expanded > kMaxExpandedBytes) return false;
  *expanded += bytes;
  if (*expanded <= kMaxExpandedBytes) return true;
  diags.Report(span, Diag::kLimit, {"params and lists make the policy too large", "8 MiB"});
  return false;
}

std::optional<Expansion> Scope::Expand(const ast::String& string) const {
  Expansion result;
  bool known = true;
  for (const Part& part : string.parts) {
    std::string_view text = part.text;
    if (const std::string_view name = BareVariable(part); !name.empty()) {
      diags.Report(part.span, Diag::kBareDollar, {name});
    }
    if (part.kind == Part::Kind::kParam) {
      const auto found = params.find(part.text);
      if (found == params.end()) {
        std::vector<std::string_view> names;
        names.reserve(params.size());
        for (const auto& [name, declared] : params) names.emplace_back(name);
        diags.Report(part.span, Diag::kUnknownParam, {Quoted(part.text)})
            .Suggest(part.text, names, "a file sees only the params that it declares");
        known = false;
        continue;
      }
      if (!found->second.param.value) {
        if (of_ceiling) diags.Report(part.span, Diag::kCeilingParam, {Quoted(part.text)});
        result.pending = true;
        result.text += "${" + part.text + "}";
        result.glob += "${" + part.text + "}";
        continue;
      }
      text = *found->second.param.value;
      if (!Spend(text.size(), part.span)) return std::nullopt;
    }
    result.text += text;
    for (const char c : text) {
      if (part.kind != Part::Kind::kText && llvm::StringRef("\\*?[]{}").contains(c)) {
        result.glob += '\\';
      }
      result.glob += c;
    }
    if (result.text.size() > kMaxStringBytes) {
      diags.Report(string.span, Diag::kLimit,
                   {"this string is too long", std::to_string(kMaxStringBytes) + " bytes"});
      return std::nullopt;
    }
  }
  return known ? std::optional(std::move(result)) : std::nullopt;
}

std::optional<Path> Scope::PathOf(const ast::String& string, PathSyntax syntax) const {
  if (const std::string why = Misleading(string, syntax); !why.empty()) {
    std::string written;
    for (const Part& part : string.parts) {
      written += part.kind == Part::Kind::kParam ? "${" + part.text + "}" : part.text;
    }
    diags.Report(string.span, Diag::kBadPath, {Quoted(written), why});
    return std::nullopt;
  }
  const std::optional<Expansion> expansion = Expand(string);
  if (!expansion) return std::nullopt;
  // "${a}/b" must not become "/b", nor "/a/${b}" all of "/a".
  bool at_name_start = true;
  for (const Part& part : string.parts) {
    const std::optional<std::string>& value =
        part.kind == Part::Kind::kParam ? params.at(part.text).param.value : part.text;
    if (value == "" && at_name_start) {
      diags.Report(part.span, Diag::kEmptyPath,
                   {"param " + Quoted(part.text) + " is empty, so this would be another path"});
      return std::nullopt;
    }
    at_name_start = value && value->ends_with('/');
  }
  const std::string& text = expansion->text;
  if (text.empty()) {
    diags.Report(string.span, Diag::kEmptyPath, {"the path is empty"});
  } else if (text.size() > kMaxPathBytes) {
    diags.Report(string.span, Diag::kLimit,
                 {"this path is too long", std::to_string(kMaxPathBytes) + " bytes"});
  } else if (text.starts_with('~') && text != "~" && !text.starts_with("~/")) {
    diags.Report(string.span, Diag::kBadPath,
                 {Quoted(text), "'~' is the caller's home, and a '/' must follow it"});
  } else if (syntax == PathSyntax::kGlob && (text.starts_with(' ') || text.ends_with(' '))) {
    diags.Report(string.span, Diag::kBadPath,
                 {Quoted(text), "it starts or ends with a space; write '[ ]' if that is meant"});
  } else {
    return SplitPath(syntax == PathSyntax::kGlob ? expansion->glob : text);
  }
  return std::nullopt;
}

std::optional<std::string> Scope::TextOf(const ast::String& string, bool (*valid)(llvm::StringRef),
                                         std::string_view what, std::string_view form) const {
  const std::optional<Expansion> text = Expand(string);
  if (!text) return std::nullopt;
  if (text->pending || valid(text->text)) return text->text;
  diags.Report(string.span, Diag::kBadValue, {what, Quoted(text->text), form});
  return std::nullopt;
}

std::optional<std::string> Scope::DigestOf(const ast::String& string) const {
  return TextOf(string, IsDigest, "digest",
                "it is 'sha256:' and 64 hexadecimal digits in lower case");
}

std::optional<size_t> Scope::Choose(const ast::Word& word,
                                    std::span<const std::string_view> choices,
                                    std::string_view what) const {
  const auto found = std::ranges::find(choices, word.text);
  if (found != choices.end()) return found - choices.begin();
  diags.Report(word.span, Diag::kUnknownWord, {what, Quoted(word.text)})
      .Suggest(word.text, choices, "expected " + QuotedChoices(choices));
  return std::nullopt;
}

bool Scope::CheckVariable(const ast::Word& word, std::string_view what) const {
  if (IsIdentifier(word.text)) return true;
  diags.Report(word.span, Diag::kBadName, {Quoted(word.text), what});
  return false;
}

void Scope::CheckOptions(const ast::Statement& statement,
                         std::initializer_list<std::string_view> allowed) const {
  std::set<std::string_view> seen;
  for (const ast::Statement& option : statement.options) {
    const ast::Word& name = option.verb;
    if (std::ranges::count(allowed, name.text) == 0) {
      const bool is_default = statement.verb.text == "default";
      const ast::Word& owner = is_default ? statement.words.front() : statement.verb;
      diags.Report(name.span, Diag::kMisplacedOption, {Quoted(name.text), Quoted(owner.text)});
    } else if (!seen.insert(name.text).second) {
      diags.Report(name.span, Diag::kRepeatedOption, {Quoted(name.text)});
    }
  }
}

}  // namespace cordon::check
