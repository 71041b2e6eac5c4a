#include "compiler/targets/python_guard.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include "compiler/policy/runtime_evaluate.h"
#include "support/text.h"

namespace cordon {
namespace {

constexpr std::string_view kTemplate =
#include "cordon_guard.inc"
    ;
constexpr std::string_view kRulesStart = "RULES: tuple[tuple[str, str, str, str], ...] = (";

constexpr std::string_view kComputingModules =
    "__future__ abc array base64 binascii bisect calendar cmath collections copy csv dataclasses "
    "datetime decimal difflib enum fractions functools graphlib hashlib heapq hmac html itertools "
    "json math numbers operator pprint random re statistics string struct textwrap typing "
    "unicodedata zlib";

// Names and operators. Other special attributes, such as __globals__, allow an escape from the
// subset.
constexpr std::string_view kComputingSpecials =
    "abs add and bool call contains delitem doc enter eq exit float floordiv format ge getitem gt "
    "hash index init int invert iter le len lt matmul mod mul name ne neg next or pos pow qualname "
    "radd repr reversed rmul round rsub setitem str sub truediv version xor";

bool Lists(llvm::StringRef words, llvm::StringRef word) {
  return llvm::is_contained(llvm::split(words, ' '), word);
}

bool OnlyComputes(const PythonRule& rule) {
  llvm::StringRef name = rule.name;
  switch (rule.kind) {
    case PythonRule::Kind::kImport:
      return Lists(kComputingModules, name.split('.').first);
    case PythonRule::Kind::kBuiltin:
      return name != "open" && !StartsWith(name, "_");
    case PythonRule::Kind::kAttribute:
      return name.consume_front("__") && name.consume_back("__") && Lists(kComputingSpecials, name);
  }
  return false;
}

// In ASCII. A file's name may hold any bytes, and those that are not UTF-8 are spelled as escapes.
std::string PythonString(std::string_view bytes) {
  std::wstring text;
  const bool converted = llvm::ConvertUTF8toWide(IsUtf8(bytes) ? bytes : Printable(bytes), text);
  CORDON_CHECK(converted, "Printable gives UTF-8");
  std::string literal = "\"";
  for (const wchar_t c : text) {
    if (c >= ' ' && c <= '~' && c != '"' && c != '\\') {
      literal += static_cast<char>(c);
    } else {
      const std::string hex = llvm::utohexstr(static_cast<uint64_t>(c));
      literal.append("\\U").append(8 - hex.size(), '0').append(hex);
    }
  }
  return literal + "\"";
}

}  // namespace

std::string DescribeGrant(const PythonRule& rule) {
  return "`allow " + std::string(PythonKindName(rule.kind)) + " " + Printable(rule.name) + "` at " +
         Printable(rule.origin.ToString());
}

llvm::Expected<std::string> PythonGuardModule(std::span<const PythonRule> rules) {
  std::string rows;
  for (const PythonRule& rule : rules) {
    if (rule.allow && DefaultInPython(rule.kind, rule.name) == PythonDefault::kNever) {
      return MakeError(Printable(rule.origin.ToString()) + ": the builtin " + Quoted(rule.name) +
                       " would undo every other rule of the `python` section; remove it");
    }
    const std::array fields = {PythonString(rule.allow ? "allow" : "deny"),
                               PythonString(PythonKindName(rule.kind)), PythonString(rule.name),
                               PythonString(rule.origin.ToString())};
    rows += "\n    (" + llvm::join(fields, ", ") + "),";
  }
  std::string module(kTemplate);
  const size_t start = module.find(kRulesStart);
  CORDON_CHECK(start != std::string::npos, "cordon_guard.py has a place for the rules");
  return module.insert(start + kRulesStart.size(), rows.empty() ? rows : rows + "\n");
}

const PythonRule* FirstGrantReachingHost(std::span<const PythonRule> rules) {
  const auto found = std::ranges::find_if(rules, [&](const PythonRule& rule) {
    return rule.allow && !OnlyComputes(rule) && DecidePython(rules, rule.kind, rule.name)->allow;
  });
  return found == rules.end() ? nullptr : &*found;
}

}  // namespace cordon
