// Private to this library: hands the tokens of lexer.h to ANTLR's parser.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/syntax/tokens.h"

namespace cordon::syntax {

// Its tokens hold only positions. TokenReader has the text.
class TokenStream final : public antlr4::TokenStream {
 public:
  explicit TokenStream(std::string_view text);

  // The last is the end of the file.
  std::vector<antlr4::Token*> All();

  antlr4::Token* LT(ssize_t k) override;
  size_t LA(ssize_t k) override { return LT(k)->getType(); }
  antlr4::Token* get(size_t index) const override { return &tokens_.at(index); }
  void consume() override { seek(at_ + 1); }
  void seek(size_t index) override { at_ = std::min(index, tokens_.size() - 1); }
  size_t index() override { return at_; }
  size_t size() override { return tokens_.size(); }

  // All tokens stay in memory, so a mark has nothing to hold.
  ssize_t mark() override { return 0; }
  void release(ssize_t /*marker*/) override {}

  // Only ANTLR's own error messages and recovery ask for these, and we use neither.
  antlr4::TokenSource* getTokenSource() const override { return nullptr; }
  std::string getSourceName() const override { return {}; }
  std::string getText() override { return {}; }
  std::string getText(const antlr4::misc::Interval& /*interval*/) override { return {}; }
  std::string getText(antlr4::RuleContext* /*context*/) override { return {}; }
  std::string getText(antlr4::Token* /*start*/, antlr4::Token* /*stop*/) override { return {}; }

 private:
  mutable std::vector<antlr4::CommonToken> tokens_;
  size_t at_ = 0;
};

}  // namespace cordon::syntax
