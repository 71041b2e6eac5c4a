#include "compiler/import/minijail_line.h"

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon::import {
namespace {

constexpr unsigned kMaxNesting = 32;
constexpr size_t kMaxShownOfLine = 60;

constexpr std::pair<std::string_view, Comparison> kMinijailOperators[] = {
    {"==", Comparison::kEq}, {"!=", Comparison::kNe}, {"<", Comparison::kLt},
    {"<=", Comparison::kLe}, {">", Comparison::kGt},  {">=", Comparison::kGe}};

constexpr std::pair<std::string_view, Action> kNamedActions[] = {
    {"allow", Action::kAllow},
    {"log", Action::kLog},
    {"trace", Action::kTrace},
    {"trap", Action::kTrap},
    {"kill-thread", Action::kKillThread},
    {"kill-process", Action::kKill}};

bool IsWordCharacter(char c) { return llvm::isAlnum(c) || c == '_' || c == '-' || c == '@'; }

class Parser {
 public:
  Parser(llvm::StringRef text, const MinijailContext& context) : rest_(text), context_(context) {}

  llvm::Expected<MinijailStatement> Statement() {
    CORDON_TRY(OneOrBraced([&] { return Syscall(); }));
    CORDON_TRY(Expect(":"));
    CORDON_TRY(OneOrBraced([&] { return Filter(); }));
    CORDON_TRY(End());
    return std::move(statement_);
  }

  llvm::Expected<MinijailAction> ParseAction() {
    if (Take("1")) return MinijailAction{.verdict = {Action::kAllow}};
    if (Take("return")) {
      if (Peek().empty()) return MinijailAction{MinijailAction::Kind::kBlock};
      CORDON_ASSIGN(const uint64_t number, Value(0));
      if (number > UINT16_MAX) return ErrorAt(context_.place, "the errno is out of range");
      return MinijailAction{.verdict = ErrnoVerdict(number, context_.place, context_.warnings)};
    }
    statement_.compiler_only = true;
    if (Take("kill")) return MinijailAction{MinijailAction::Kind::kBlock};
    if (Take("user-notify")) {
      return MinijailAction{.verdict = NotifyVerdict(context_.place, context_.warnings)};
    }
    for (const auto& [name, action] : kNamedActions) {
      if (Take(name)) return MinijailAction{.verdict = {action}};
    }
    return Unexpected("'1', 'return ERRNO', an action or a condition");
  }

  llvm::Error End() {
    return Peek().empty() ? llvm::Error::success() : Unexpected("the end of the line");
  }

 private:
  llvm::StringRef Peek() {
    rest_ = rest_.ltrim();
    if (const llvm::StringRef word = rest_.take_while(IsWordCharacter); !word.empty()) return word;
    for (const llvm::StringRef pair : {"||", "&&", "==", "!=", "<=", ">="}) {
      if (StartsWith(rest_, pair)) return pair;
    }
    return rest_.take_front();
  }

  bool Take(llvm::StringRef token) { return Peek() == token && rest_.consume_front(token); }

  llvm::Error Unexpected(const std::string& wanted) {
    const std::string found =
        Peek().empty() ? "the end of the line" : Quoted(rest_.take_front(kMaxShownOfLine).rtrim());
    return ErrorAt(context_.place, "expected " + wanted + ", found " + found);
  }

  llvm::Error Expect(llvm::StringRef token) {
    return Take(token) ? llvm::Error::success() : Unexpected(Quoted(token));
  }

  llvm::Expected<llvm::StringRef> Word(const std::string& wanted) {
    const llvm::StringRef word = Peek();
    if (word.empty() || !IsWordCharacter(word.front())) return Unexpected(wanted);
    Take(word);
    return word;
  }

  llvm::Error OneOrBraced(llvm::function_ref<llvm::Error()> item) {
    if (!Take("{")) return item();
    statement_.compiler_only = true;
    do {
      CORDON_TRY(item());
    } while (Take(","));
    return Expect("}");
  }

  // "[arch=x86_64,arm64]": whether it includes the architecture.
  llvm::Expected<bool> Metadata() {
    statement_.compiler_only = true;
    bool wanted = true;
    do {
      CORDON_ASSIGN(const llvm::StringRef key, Word("a key"));
      CORDON_TRY(Expect("="));
      bool listed = false;
      do {
        CORDON_ASSIGN(const llvm::StringRef value, Word("a value"));
        listed |= value == (context_.arch == Arch::kX86_64 ? "x86_64" : "arm64");
      } while (Take(","));
      if (key == "arch") {
        wanted = listed;
      } else {
        context_.warnings.Add(context_.place, "the unknown key " + Quoted(key) + " is ignored");
      }
    } while (Take(";"));
    CORDON_TRY(Expect("]"));
    return wanted;
  }

  llvm::Error Syscall() {
    CORDON_ASSIGN(const llvm::StringRef name, Word("a minijail rule such as 'read: 1'"));
    if (Take("[")) {
      CORDON_ASSIGN(const bool wanted, Metadata());
      if (!wanted) return llvm::Error::success();
    }
    if (name.contains('@')) {
      return ErrorAt(context_.place, "the syscall group " + Quoted(name) +
                                         " is not supported by this version; list its calls");
    }
    if (!IsSyscallName(name))
      return ErrorAt(context_.place, UnknownSyscall(name.take_front(kMaxShownOfLine)));
    if (!SyscallNumber(context_.arch, name)) {
      context_.warnings.Add(context_.place,
                            std::string(ArchName(context_.arch)) + " has no " + Quoted(name) +
                                "; was this policy written for another architecture?");
    }
    statement_.syscalls.push_back(name.str());
    return llvm::Error::success();
  }

  llvm::Error Filter() {
    MinijailFilter& filter = statement_.filters.emplace_back();
    if (StartsWith(Peek(), "arg")) {
      do {
        std::vector<ArgTest>& tests = filter.alternatives.emplace_back();
        do {
          CORDON_ASSIGN(tests.emplace_back(), Test());
        } while (Take("&&"));
      } while (Take("||"));
      if (!Take(";") || Peek().empty()) return llvm::Error::success();
    }
    CORDON_ASSIGN(filter.action, ParseAction());
    return llvm::Error::success();
  }

  llvm::Expected<ArgTest> Test() {
    const llvm::StringRef arg = Peek();
    unsigned index = 0;
    if (!StartsWith(arg, "arg") || arg.drop_front(3).getAsInteger(10, index) ||
        index >= kArgCount) {
      return Unexpected("an argument from 'arg0' to 'arg5'");
    }
    Take(arg);
    for (const auto& [sign, comparison] : kMinijailOperators) {
      if (!Take(sign)) continue;
      CORDON_ASSIGN(const uint64_t value, Value(0));
      return ArgTest{index, comparison, value};
    }
    // `&` holds if any of the bits is set, and `in` if no other bit is.
    const bool any = Take("&");
    if (!any && !Take("in")) return Unexpected("a comparison, '&' or 'in'");
    CORDON_ASSIGN(const uint64_t bits, Value(0));
    return ArgTest{index, any ? Comparison::kNe : Comparison::kEq, 0, any ? bits : ~bits};
  }

  llvm::Expected<uint64_t> Value(unsigned depth) {
    if (depth > kMaxNesting) return ErrorAt(context_.place, "parentheses nest too deeply");
    uint64_t value = 0;
    do {
      const bool complement = Take("~");
      const bool nested = Take("(");
      CORDON_ASSIGN(const uint64_t part, nested ? Value(depth + 1) : Constant());
      if (nested) CORDON_TRY(Expect(")"));
      value |= complement ? ~part : part;
    } while (Take("|"));
    return value;
  }

  llvm::Expected<uint64_t> Constant() {
    CORDON_ASSIGN(const llvm::StringRef word, Word("a constant"));
    uint64_t number = 0;
    int64_t negative = 0;
    if (!word.getAsInteger(0, number)) return number;
    if (!word.getAsInteger(0, negative)) return negative;
    if (const std::optional<uint64_t> named = context_.constant(word)) return *named;
    return ErrorAt(
        context_.place,
        "unknown constant " + Quoted(word.take_front(kMaxShownOfLine)) +
            "; write it as a number, or put minijail's constants.json beside the policy");
  }

  llvm::StringRef rest_;
  const MinijailContext& context_;
  MinijailStatement statement_;
};

}  // namespace

llvm::Expected<MinijailStatement> ParseMinijailStatement(std::string_view line,
                                                         const MinijailContext& context) {
  return Parser(line, context).Statement();
}

llvm::Expected<MinijailAction> ParseMinijailAction(std::string_view text,
                                                   const MinijailContext& context) {
  Parser parser(text, context);
  CORDON_ASSIGN(const MinijailAction action, parser.ParseAction());
  CORDON_TRY(parser.End());
  return action;
}

}  // namespace cordon::import
