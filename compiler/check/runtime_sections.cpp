// `vm`, `python` and `minimum`: what a policy asks of the runtimes at the other levels.
#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/layer.h"
#include "compiler/check/numbers.h"
#include "compiler/policy/runtime_evaluate.h"
#include "compiler/syntax/string_literal.h"
#include "support/text.h"

namespace cordon::check {
namespace {

using llvm::StringRef;

constexpr uint64_t kMaxCpus = 255;  // More would need x2APIC, which a small VM lacks.

// CPython's builtins, except the exception classes and the names that no rule can grant.
constexpr StringRef kPlainBuiltins =
    "abs aiter all anext any ascii bin bool bytearray bytes callable chr classmethod complex "
    "copyright credits delattr dict dir divmod enumerate exit filter float format frozenset "
    "getattr hasattr hash hex id input int isinstance issubclass iter len license list map max "
    "memoryview min next object oct open ord pow print property quit range repr reversed round set "
    "setattr slice sorted staticmethod str sum super tuple type zip";

// A misspelled denial would leave the intended builtin allowed.
bool CheckDeniedBuiltin(const ast::Word& word, const Scope& scope) {
  std::vector<std::string_view> names;
  for (const StringRef name : llvm::split(kPlainBuiltins, ' ')) names.push_back(name);
  if (llvm::is_contained(names, word.text) ||
      DefaultInPython(PythonRule::Kind::kBuiltin, word.text) != PythonDefault::kClosed) {
    return true;
  }
  scope.diags
      .Report(word.span, Diag::kBadValue,
              {"builtin", Quoted(word.text), "Python looks up no such name, so nothing is denied"})
      .Suggest(word.text, names);
  return false;
}

struct VmFile {
  std::string_view key;
  std::optional<Setting<PinnedFile>> VmSettings::* field;
};

constexpr auto kVmFiles = std::to_array<VmFile>({
    {"kernel", &VmSettings::kernel},
    {"initrd", &VmSettings::initrd},
    {"image", &VmSettings::image},
});

struct VmNumber {
  std::string_view key;
  std::optional<uint64_t> (*parse)(const ast::Word&, Diagnostics&);
  std::optional<Setting<uint64_t>> VmSettings::* field;
};

constexpr auto kVmNumbers = std::to_array<VmNumber>({
    {"cpus", ParseCountUpTo<kMaxCpus>, &VmSettings::cpus},
    {"memory", ParseBytes, &VmSettings::memory},
    {"disk", ParseBytes, &VmSettings::disk},
    {"bandwidth", ParseBytes, &VmSettings::bandwidth},
});

std::string VmSubject(const ast::Statement& rule) { return Quoted(rule.verb.text) + " in 'vm'"; }

void CheckVmFile(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  const std::optional<Path> path = scope.PathOf(rule.strings.front());
  const ast::Statement* const option = rule.Option("digest");
  if (option == nullptr) {
    scope.diags.Report(rule.strings.front().span, Diag::kMissingDigest, {rule.verb.text});
    return;
  }
  const std::optional<std::string> digest = scope.DigestOf(option->strings.front());
  if (!path || !digest) return;
  const auto field = std::ranges::find(kVmFiles, rule.verb.text, &VmFile::key)->field;
  layer.choices.push_back(
      {VmSubject(rule), *digest + " " + path->ToString(), rule.verb.span,
       [field, file = PinnedFile{*path, *digest}](Policy& policy, const Origin& origin) {
         policy.vm.*field = {file, origin};
       }});
}

void CheckVmNumber(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  const VmNumber& kind = *std::ranges::find(kVmNumbers, rule.verb.text, &VmNumber::key);
  const std::optional<uint64_t> value = kind.parse(rule.words.front(), scope.diags);
  if (!value) return;
  layer.choices.push_back({VmSubject(rule), std::to_string(*value), rule.verb.span,
                           [value, field = kind.field](Policy& policy, const Origin& origin) {
                             policy.vm.*field = {*value, origin};
                           }});
}

bool IsVersion(StringRef text) {
  constexpr size_t kMaxDigits = 9;
  constexpr size_t kMaxDots = 3;
  const auto is_number = [](StringRef part) {
    return !part.empty() && part.size() <= kMaxDigits && llvm::all_of(part, llvm::isDigit);
  };
  return text.count('.') <= kMaxDots && llvm::all_of(llvm::split(text, '.'), is_number);
}

}  // namespace

void CheckVmRule(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  if (rule.strings.empty()) return CheckVmNumber(rule, scope, layer);
  CheckVmFile(rule, scope, layer);
}

bool CheckPythonName(PythonRule::Kind kind, const ast::Word& word, const Scope& scope) {
  if (kind != PythonRule::Kind::kImport) {
    return scope.CheckVariable(word,
                               kind == PythonRule::Kind::kBuiltin ? "a builtin" : "an attribute");
  }
  if (llvm::all_of(llvm::split(word.text, '.'), IsIdentifier)) return true;
  scope.diags.Report(word.span, Diag::kBadValue,
                     {"module", Quoted(word.text), "write its name as 'import' takes it"});
  return false;
}

void CheckPythonRule(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  const PythonRule::Kind kind =
      *std::ranges::find(kPythonKinds, rule.words.front().text, PythonKindName);
  const bool allow = rule.verb.text == "allow";
  for (const ast::Word& word : llvm::drop_begin(rule.words)) {
    if (!CheckPythonName(kind, word, scope)) continue;
    if (!allow && kind == PythonRule::Kind::kBuiltin && !CheckDeniedBuiltin(word, scope)) continue;
    if (allow && DefaultInPython(kind, word.text) == PythonDefault::kNever) {
      scope.diags.Report(word.span, Diag::kBadValue,
                         {"builtin", Quoted(word.text),
                          "it would undo every other rule of the `python` section; remove it"});
      continue;
    }
    layer.python.push_back({kind, word.text, allow, scope.OriginOf(word.span)});
  }
}

void CheckMinimum(const ast::Statement& setting, const Scope& scope, Layer& layer) {
  std::array<std::string_view, kComponents.size()> names;
  std::ranges::transform(kComponents, names.begin(), ComponentName);
  const std::optional<size_t> index = scope.Choose(setting.words.front(), names, "component");
  const ast::String& string = setting.strings.front();
  for (const ast::String::Part& part : string.parts) {
    if (part.kind != ast::String::Part::Kind::kParam) continue;
    scope.diags.Report(part.span, Diag::kParamNotAllowed, {"a minimum version"});
    return;
  }
  const std::optional<std::string> version =
      scope.TextOf(string, IsVersion, "version",
                   "it is up to four numbers joined by dots, such as 7.2 or 20240101");
  if (!index || !version) return;
  layer.minimums.push_back({kComponents[*index], *version, scope.OriginOf(setting.verb.span)});
}

}  // namespace cordon::check
