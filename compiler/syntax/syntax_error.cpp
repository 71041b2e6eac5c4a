// Turns "the parser wanted one of these tokens" into a sentence, by looking at the tokens around
// the failure. It knows the common mistakes, and learns from the grammar which words are valid
// where.
#include "compiler/syntax/syntax_error.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/syntax/diag.h"
#include "compiler/syntax/source_text.h"
#include "support/text.h"

namespace cordon::syntax {
namespace {

bool IsOneOf(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

bool IsWord(std::string_view text) {
  return !text.empty() && (llvm::isAlpha(text.front()) || text.front() == '_');
}

class Explainer {
 public:
  Explainer(const Failure& failure, const std::vector<antlr4::Token*>& tokens,
            const TokenReader& reader, Diagnostics& diags)
      : failure_(failure), reader_(reader), diags_(diags) {
    for (const antlr4::Token* const token : tokens) {
      const bool blank_line = token->getType() == Parser::NL && !tokens_.empty() &&
                              tokens_.back()->getType() == Parser::NL;
      if (!blank_line) tokens_.push_back(token);
      if (token == failure.token) at_ = tokens_.size() - 1;
    }
    for (size_t i = 0; i < at_; ++i) {
      if (Text(i) == "{") open_.push_back(i);
      if (Text(i) == "}" && !open_.empty()) open_.pop_back();
    }
    for (const ssize_t type : failure.expected.toList()) {
      if (type <= 0) continue;
      const std::string literal(failure.vocabulary.getLiteralName(type));
      if (literal.size() < 3 || type == Parser::NL) continue;
      const std::string text = literal.substr(1, literal.size() - 2);
      (IsWord(text) ? keywords_ : signs_).push_back(text);
    }
  }

  BadStatement Explain() {
    // The parser looks for a ')' on the next line too, but the mistake is on this one.
    if (Expects(")") && Text(at_ - 1) == "\n" && Separates(at_ - 1)) --at_;
    Report();
    if (AtEnd(at_)) return {};
    const size_t first = StatementStart(at_);
    const size_t last = std::max(StatementEnd(), first + 1) - 1;
    return {tokens_[first]->getStartIndex(), tokens_[last]->getStopIndex() + 1, !open_.empty()};
  }

 private:
  // Empty before the first token and after the last.
  std::string_view Text(size_t i) const {
    return i < tokens_.size() ? reader_.Text(tokens_[i]) : std::string_view();
  }
  ast::Span Span(size_t i) const { return reader_.SpanOf(tokens_[i]); }
  bool AtEnd(size_t i) const { return Text(i).empty(); }
  bool Expects(size_t type) const { return failure_.expected.contains(type); }
  bool Expects(std::string_view sign) const { return std::ranges::count(signs_, sign) > 0; }

  bool Separates(size_t i) const {
    if (Text(i) != "\n") return Text(i) == ";";
    return !IsOneOf(Text(i - 1), {",", "(", "and", "or"}) &&
           !IsOneOf(Text(i + 1), {"{", ")", "extends", "within"});
  }

  size_t StatementStart(size_t i) const {
    while (i > 0 && !Separates(i - 1) && !IsOneOf(Text(i - 1), {"{", "}"})) --i;
    return i;
  }

  size_t StatementEnd() const {
    size_t depth = 0;
    size_t i = at_;
    for (; !AtEnd(i); ++i) {
      if (depth == 0 && (Separates(i) || Text(i) == "}")) break;
      if (Text(i) == "{") ++depth;
      if (Text(i) == "}" && --depth == 0) return i + 1;
    }
    return i;
  }

  // The trailing comma, if one caused the failure.
  std::optional<size_t> TrailingComma() const {
    const size_t before = Text(at_ - 1) == "\n" ? at_ - 2 : at_ - 1;
    const auto starts_rule = [&](size_t i) {
      return IsWord(Text(i)) && tokens_[i]->getType() != Parser::WORD && Text(i - 1) == "\n";
    };
    if (Text(before) == "," && (IsOneOf(Text(at_), {"", "}", ")", ";", "{"}) || starts_rule(at_))) {
      return before;
    }
    // Keywords are names too, so the next statement's verb was taken for an item.
    if (starts_rule(at_ - 1) && Text(at_ - 3) == "," &&
        IsOneOf(Text(at_ - 1), {"allow", "log", "trace", "ask", "deny", "trap", "kill-thread",
                                "kill", "default", "pass", "set"})) {
      return at_ - 3;
    }
    return std::nullopt;
  }

  void Report() {
    const size_t type = tokens_[at_]->getType();
    const std::string_view found = Text(at_);
    const std::vector<std::string_view> keywords(keywords_.begin(), keywords_.end());
    if (type == Parser::OPEN_STRING) {
      if (!ReportCurlyQuote(found, Span(at_), diags_)) diags_.Report(Span(at_), Diag::kOpenString);
    } else if (type == Parser::STRAY) {
      Diagnostic& diagnostic =
          diags_.Report(Span(at_), Diag::kStrayCharacter,
                        {DescribeCharacter(reader_.text.substr(tokens_[at_]->getStartIndex()))});
      if (found == "*" && !open_.empty()) diagnostic.Hint(AdviceForWildcard());
    } else if (const std::optional<size_t> comma = TrailingComma()) {
      diags_.Report(Span(*comma), Diag::kTrailingComma);
    } else if (AtEnd(at_) && !open_.empty()) {
      diags_.Report(Span(open_.back()), Diag::kOpenBrace);
    } else if (IsWord(found) && StatementStart(at_) == at_ && !Expects(Parser::WORD) &&
               Expects(";") && !keywords.empty()) {
      diags_.Report(Span(at_), Diag::kUnknownStatement, {Quoted(found), Place()})
          .Suggest(found, keywords, "expected " + QuotedChoices(keywords));
    } else {
      Diagnostic& diagnostic = diags_.Report(Span(at_), Diag::kUnexpected, {Wanted(), Found()});
      // A keyword is not a typo, even where it does not belong.
      const bool mistyped = type == Parser::WORD && !Expects(Parser::WORD);
      diagnostic.Suggest(found, mistyped ? keywords : std::vector<std::string_view>(), Advice());
    }
  }

  std::string AdviceForWildcard() const {
    const std::string_view section = Text(StatementStart(open_.back()));
    if (section == "env") return "name each variable, since a pattern would also pass secrets";
    if (section == "syscalls") return "name each syscall or @group, or set the 'default'";
    if (section == "python") return "name each one; a module's name covers its submodules";
    return Expects(Parser::STRING) ? "a pattern goes in double quotes" : "a name takes no wildcard";
  }

  std::string Place() const {
    if (open_.empty()) return "at the top of a file";
    const std::string_view owner = Text(StatementStart(open_.back()));
    return IsOneOf(owner, {"main", "policy"}) ? "in a policy" : "in " + Quoted(owner);
  }

  std::string Wanted() const {
    std::vector<std::string> wanted;
    if (StatementStart(at_) == at_ && Expects(";") && !keywords_.empty()) return "a statement";
    if (Expects(Parser::WORD)) wanted.emplace_back("a name");
    if (Expects(Parser::GROUP)) wanted.emplace_back("a @group");
    if (Expects(Parser::NUMBER)) wanted.emplace_back("a number");
    if (Expects(Parser::STRING)) wanted.emplace_back("a string in double quotes");
    if (Expects("==")) wanted.emplace_back("a comparison");
    for (const std::string& sign : signs_) {
      if (IsOneOf(sign, {",", "{", "(", ")"}) || (sign == "=" && !Expects(",")))
        wanted.push_back(Quoted(sign));
    }
    for (const std::string& keyword : keywords_) {
      if (!Expects(Parser::WORD) && keyword != "in") wanted.push_back(Quoted(keyword));
    }
    if (Expects(";")) wanted.emplace_back("the end of the statement");
    return Listed(wanted, "or");
  }

  std::string Found() const {
    if (AtEnd(at_)) return "the end of the file";
    if (tokens_[at_]->getType() == Parser::STRING) return "a string";
    return Text(at_) == "\n" ? "the end of the line" : Quoted(Text(at_));
  }

  std::string Advice() const {
    const std::string_view found = Text(at_);
    const size_t type = tokens_[at_]->getType();
    if (found == "}" && open_.empty()) return "there is no '{' for it to close";
    if (reader_.text.substr(tokens_[at_]->getStartIndex(), 7) == "<<<<<<<") {
      return "resolve the merge conflict";
    }
    if (found == "{" && Text(at_ - 1) == "\n" && Text(at_ - 2).starts_with('"')) {
      return "an HTTP block opens on the line of its host";
    }
    if (found == "," && at_ > 0 && tokens_[at_ - 1]->getType() == Parser::NUMBER &&
        !AtEnd(at_ + 1) && tokens_[at_ + 1]->getType() == Parser::NUMBER) {
      return "a number has no comma, as in 1.5 or 1000";
    }
    if (!Expects(Parser::WORD) && std::ranges::count(keywords_, "from") > 0) {
      return "write 'delete \"REF\" from \"REPOSITORY\"' for git, or 'DELETE' for the HTTP method";
    }
    if (found == "=" && Expects("==")) return "write '==' to compare";
    if (found == "not" && Text(at_ + 1) == "in") return "write 'not ARGUMENT in (...)'";
    if (IsOneOf(found, {"&", "|"}) && Text(at_ - 1) == found) {
      return found == "&" ? "write 'and' for '&&'" : "write 'or' for '||'";
    }
    if (IsOneOf(found, {"=", ":"}) && StatementStart(at_) + 1 == at_) return "leave it out";
    if (type == Parser::STRING && (Expects(Parser::WORD) || Expects(Parser::NUMBER))) {
      return "leave out the quotes";
    }
    if (type == Parser::NUMBER && at_ > 0 && tokens_[at_ - 1]->getType() == Parser::NUMBER &&
        !Expects(",")) {
      return "write it with no space, as in 1h30m";
    }
    if (Expects(",") && (type == Parser::STRING || IsWord(found))) {
      return "a ',' goes between items, and a ';' or a new line between statements";
    }
    return "";
  }

  const Failure& failure_;
  const TokenReader& reader_;
  Diagnostics& diags_;
  std::vector<const antlr4::Token*> tokens_;  // Without blank lines.
  size_t at_ = 0;                             // The token that failed.
  std::vector<size_t> open_;                  // The braces that are open there.
  std::vector<std::string> keywords_;         // The keywords that were expected there.
  std::vector<std::string> signs_;
};

}  // namespace

BadStatement ExplainFailure(const Failure& failure, const std::vector<antlr4::Token*>& tokens,
                            const TokenReader& reader, Diagnostics& diags) {
  return Explainer(failure, tokens, reader, diags).Explain();
}

}  // namespace cordon::syntax
