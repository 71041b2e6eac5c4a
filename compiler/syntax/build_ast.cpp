// Copies ANTLR's tree into plain data. Each rule of the grammar is a statement, an option, an
// expression, or a mere grouping whose tokens go to the statement around it.
#include "compiler/syntax/build_ast.h"

#include "compiler/syntax/lexer.h"
#include "compiler/syntax/string_literal.h"

namespace cordon::syntax {
namespace {

using ast::Expression;

class Builder {
 public:
  Builder(const TokenReader& reader, Diagnostics& diags) : reader_(reader), diags_(diags) {}

  void Collect(antlr4::ParserRuleContext& context, ast::Statement& into) {
    for (antlr4::tree::ParseTree* const child : context.children) {
      // Only an empty rule and a token have no children, and the cast is slow.
      auto* const leaf =
          child->children.empty() ? dynamic_cast<antlr4::tree::TerminalNode*>(child) : nullptr;
      if (leaf != nullptr) {
        AddToken(leaf->getSymbol(), into);
      } else {
        AddRule(static_cast<antlr4::ParserRuleContext&>(*child), into);
      }
    }
  }

 private:
  void AddToken(const antlr4::Token* token, ast::Statement& into) {
    constexpr std::string_view kPunctuation = "\n;,()}=";
    const std::string_view text = reader_.Text(token);
    if (token->getType() == Parser::STRING) {
      into.strings.push_back(ParseString(text, reader_.SpanOf(token), diags_));
    } else if (into.verb.text.empty()) {
      into.verb = reader_.WordOf(token);
    } else if (text == "{") {
      into.has_body = true;
    } else if (kPunctuation.find(text) == std::string_view::npos) {
      into.words.push_back(reader_.WordOf(token));
    }
  }

  void AddRule(antlr4::ParserRuleContext& rule, ast::Statement& into) {
    switch (rule.getRuleIndex()) {
      case Parser::RuleEdition:
      case Parser::RuleUse:
      case Parser::RuleParam:
      case Parser::RulePolicy:
      case Parser::RuleSetting:
      case Parser::RuleSection:
      case Parser::RuleCapabilityRule:
      case Parser::RuleSyscallRule:
      case Parser::RuleMountRule:
      case Parser::RuleNetworkRule:
      case Parser::RuleHttpRule:
      case Parser::RuleMcpRule:
      case Parser::RuleLimit:
      case Parser::RuleEnvRule:
      case Parser::RuleAuditRule:
      case Parser::RuleVmRule:
      case Parser::RulePythonRule:
      case Parser::RuleTest:
      case Parser::RuleExpectation:
      case Parser::RuleProbe:
        return Collect(rule, into.body.emplace_back());
      case Parser::RuleParamOption:
      case Parser::RuleMainMark:
      case Parser::RuleParents:
      case Parser::RuleCeilings:
      case Parser::RuleDenial:
      case Parser::RuleGuard:
      case Parser::RuleMountOption:
      case Parser::RuleHostOption:
      case Parser::RuleHttpOption:
      case Parser::RuleHttpAction:
      case Parser::RuleSecretHosts:
      case Parser::RuleSecretForm:
      case Parser::RulePushRefs:
      case Parser::RuleDeleteFrom:
      case Parser::RuleToolPaths:
      case Parser::RuleCircumstance:
      case Parser::RuleUserId:
      case Parser::RuleDigest:
      case Parser::RuleAlertSubjects:
      case Parser::RuleAlertOption:
      case Parser::RuleSinks:
      case Parser::RuleSubject:
        return Collect(rule, into.options.emplace_back());
      case Parser::RuleDisjunction:
        return into.expressions.push_back(Build(static_cast<Parser::DisjunctionContext&>(rule)));
      case Parser::RuleBits:
        return into.expressions.push_back(Build(static_cast<Parser::BitsContext&>(rule)));
      case Parser::RuleName:
        return AddToken(rule.getStart(), into);
      case Parser::RuleQuantity:
        return into.words.push_back(Quantity(rule));
      default:
        return Collect(rule, into);
    }
  }

  // One word, as if no space came before the unit.
  ast::Word Quantity(antlr4::ParserRuleContext& rule) const {
    ast::Word number = reader_.WordOf(rule.getStart());
    if (rule.children.size() == 1) return number;
    const ast::Word unit = reader_.WordOf(rule.getStop());
    number.text += (IsUnit(unit.text) ? "" : " ") + unit.text;
    number.span.length = unit.span.column + unit.span.length - number.span.column;
    return number;
  }

  // An operator's node, or its only operand.
  template <typename Context>
  Expression Chain(Expression::Kind kind, antlr4::ParserRuleContext& rule,
                   const std::vector<Context*>& operands) {
    if (operands.size() == 1) return Build(*operands.front());
    const auto* const op = dynamic_cast<antlr4::tree::TerminalNode*>(rule.children[1])->getSymbol();
    Expression chain{kind, reader_.WordOf(op)};
    for (Context* const operand : operands) chain.operands.push_back(Build(*operand));
    return chain;
  }

  Expression Build(Parser::DisjunctionContext& rule) {
    return Chain(Expression::Kind::kOr, rule, rule.conjunction());
  }

  Expression Build(Parser::ConjunctionContext& rule) {
    return Chain(Expression::Kind::kAnd, rule, rule.negation());
  }

  Expression Build(Parser::NegationContext& rule) {
    Parser::ComparisonContext& comparison = *rule.comparison();
    Expression result = Chain(Expression::Kind::kCompare, comparison, comparison.bits());
    // Any even number of `not`s becomes two, which keeps the tree shallow.
    for (size_t left = rule.nots.empty() ? 0 : 2 - rule.nots.size() % 2; left > 0; --left) {
      Expression negated{Expression::Kind::kNot, reader_.WordOf(rule.nots.front())};
      negated.operands.push_back(std::move(result));
      result = std::move(negated);
    }
    return result;
  }

  Expression Build(Parser::BitsContext& rule) {
    const auto all = [&](std::string_view op) {
      return std::ranges::all_of(rule.ops, [&](auto* token) { return reader_.Text(token) == op; });
    };
    const Expression::Kind unless_and =
        all("|") ? Expression::Kind::kBitOr : Expression::Kind::kMixedBits;
    return Chain(all("&") ? Expression::Kind::kBitAnd : unless_and, rule, rule.primary());
  }

  Expression Build(Parser::PrimaryContext& rule) {
    if (rule.disjunction() != nullptr) return Build(*rule.disjunction());
    if (rule.identifier() == nullptr)
      return {Expression::Kind::kNumber, reader_.WordOf(rule.getStart())};
    Expression name{Expression::Kind::kName, reader_.WordOf(rule.getStart())};
    if (rule.NUMBER() != nullptr) name.width = reader_.WordOf(rule.NUMBER()->getSymbol());
    return name;
  }

  const TokenReader& reader_;
  Diagnostics& diags_;
};

}  // namespace

ast::File BuildAst(Parser::FileContext& tree, const TokenReader& reader, Diagnostics& diags) {
  ast::Statement file;
  Builder(reader, diags).Collect(tree, file);
  return {std::move(file.body)};
}

}  // namespace cordon::syntax
