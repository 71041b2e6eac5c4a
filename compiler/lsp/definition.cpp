#include "compiler/lsp/definition.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "compiler/check/load.h"
#include "compiler/lsp/cursor.h"
#include "compiler/syntax/string_literal.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/sha256.h"

namespace cordon::lsp {
namespace {

namespace fs = std::filesystem;
using Kind = Token::Kind;

constexpr size_t kMaxUsedFiles = 256;

std::string CommentText(const Token& token) {
  return llvm::StringRef(token.text).drop_front().trim().str() + "\n";
}

// Fills in the readable parts of the declaration whose keyword is `tokens[at]`.
void Describe(const std::vector<Token>& tokens, size_t at, Declaration& declaration) {
  size_t first = at;
  while (first > 0 && tokens[first - 1].text == "main") --first;
  size_t end = at;
  while (end < tokens.size() && tokens[end].kind != Kind::kNewline &&
         tokens[end].kind != Kind::kComment && tokens[end].text != "{" && tokens[end].text != ";") {
    ++end;
  }
  declaration.head.assign(tokens[first].text.begin(), tokens[end - 1].text.end());
  if (end < tokens.size() && tokens[end].kind == Kind::kComment) {
    declaration.comment = CommentText(tokens[end]);
    return;
  }
  // The standard library describes each policy at the top of its file.
  const bool from_top = !declaration.builtin_text.empty();
  size_t begin = from_top ? 0 : first;
  while (begin >= 2 && tokens[begin - 2].kind == Kind::kComment &&
         (begin == 2 || tokens[begin - 3].kind == Kind::kNewline)) {
    begin -= 2;
  }
  for (; begin < first; ++begin) {
    if (tokens[begin].kind == Kind::kComment) declaration.comment += CommentText(tokens[begin]);
  }
}

// The indices of `keyword` outside braces, where a token of `kind` follows it.
std::vector<size_t> TopLevel(const std::vector<Token>& tokens, std::string_view keyword,
                             Kind kind) {
  std::vector<size_t> found;
  int depth = 0;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    depth = std::max(0, depth + int{tokens[i].text == "{"} - int{tokens[i].text == "}"});
    if (depth == 0 && tokens[i].text == keyword && tokens[i + 1].kind == kind) found.push_back(i++);
  }
  return found;
}

void AddDeclarations(const Document& document, std::string_view keyword,
                     std::string_view builtin_text, std::vector<Declaration>& all) {
  const std::vector<Token> tokens = Lex(document.text());
  for (const size_t at : TopLevel(tokens, keyword, Kind::kWord)) {
    const std::string_view name = tokens[at + 1].text;
    all.push_back({.name = std::string(name),
                   .path = document.path(),
                   .range = document.RangeOf(name),
                   .builtin_text = builtin_text});
    Describe(tokens, at, all.back());
  }
}

// Empty for what `use` would refuse.
std::string UsedPath(const Document& user, const Token& string) {
  Diagnostics ignored;
  std::string written;
  for (const ast::String::Part& part :
       ParseString(string.text, {ignored.AddFile("", "")}, ignored).parts) {
    written += part.text;
  }
  if (!written.ends_with(".cordon")) return "";
  return Normalised((fs::path(user.path()).parent_path() / written).native());
}

std::optional<Declaration> Named(std::vector<Declaration> all, std::string_view name) {
  const auto found = std::ranges::find(all, name, &Declaration::name);
  return found == all.end() ? std::nullopt : std::optional(std::move(*found));
}

}  // namespace

std::vector<Declaration> VisiblePolicies(const Document& document, const FileReader& read) {
  std::vector<Declaration> all;
  std::set<std::string> seen = {"", document.path()};
  for (std::vector<Document> todo = {document}; !todo.empty();) {
    const Document next = std::move(todo.back());
    todo.pop_back();
    AddDeclarations(next, "policy", {}, all);
    const std::vector<Token> tokens = Lex(next.text());
    for (const size_t at : TopLevel(tokens, "use", Kind::kString)) {
      const std::string path = UsedPath(next, tokens[at + 1]);
      if (seen.size() > kMaxUsedFiles || !seen.insert(path).second) continue;
      if (llvm::Expected<std::string> bytes = read(path)) {
        todo.emplace_back(path, *bytes);
      } else {
        llvm::consumeError(bytes.takeError());  // The diagnostics report it.
      }
    }
  }
  for (const auto& [name, text] : StandardLibrary()) {
    AddDeclarations({std::string(name.substr(name.find('.') + 1)) + ".cordon", text}, "policy",
                    text, all);
  }
  return all;
}

std::vector<Declaration> Params(const Document& document) {
  std::vector<Declaration> all;
  AddDeclarations(document, "param", {}, all);
  return all;
}

std::optional<Declaration> FindDefinition(const Document& document, size_t offset,
                                          const FileReader& read) {
  const Cursor cursor(document.text(), offset);
  if (!cursor.token) return std::nullopt;
  const Token& token = *cursor.token;
  if (const std::optional<std::string_view> param = ParamAt(document.text(), token, offset)) {
    return Named(Params(document), *param);
  }
  if (token.kind == Kind::kWord && cursor.NameRole() == Role::kPolicy) {
    return Named(VisiblePolicies(document, read), token.text);
  }
  if (token.kind == Kind::kString && cursor.statement == Words{"use"}) {
    const std::string path = UsedPath(document, token);
    if (!path.empty() && !llvm::errorToBool(read(path).takeError())) {
      return Declaration{.path = path};
    }
  }
  return std::nullopt;
}

llvm::Expected<std::string> OpenablePath(const Declaration& declaration) {
  if (declaration.builtin_text.empty()) return declaration.path;
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return fs::path(value != nullptr && *value == '/' ? value : "");
  };
  fs::path cache = variable("XDG_CACHE_HOME");
  if (cache.empty()) cache = variable("HOME") / ".cache";
  if (cache.is_relative()) return MakeError("set HOME to have a place for the standard library");
  const fs::path folder = cache / "cordon/std" / Sha256Hex(declaration.builtin_text).substr(0, 12);
  CORDON_TRY(MakeDirectories(folder, 0700));
  CORDON_TRY(ReplaceFile(folder / declaration.path, declaration.builtin_text, 0444));
  return folder / declaration.path;
}

}  // namespace cordon::lsp
