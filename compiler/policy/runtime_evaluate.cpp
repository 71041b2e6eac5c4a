#include "compiler/policy/runtime_evaluate.h"

#include <llvm/ADT/StringExtras.h>

namespace cordon {
namespace {

// The guard of target `restricted-python` has the same lists.
constexpr std::string_view kInternals =
    "ag_await ag_code ag_frame co_code cr_await cr_code cr_frame cr_origin f_back f_builtins "
    "f_code "
    "f_generator f_globals f_locals f_trace gi_code gi_frame gi_yieldfrom tb_frame tb_next";
constexpr std::string_view kPartlyOpen =
    "__init__ attrgetter methodcaller Formatter ForwardRef get_type_hints";
constexpr std::string_view kNeverGranted =
    "__import__ breakpoint compile eval exec globals help locals vars";
constexpr std::string_view kOpenBuiltins =
    "BaseException BaseExceptionGroup Ellipsis Exception ExceptionGroup GeneratorExit "
    "KeyboardInterrupt NotImplemented StopAsyncIteration StopIteration SystemExit";

// Takes a number and its dot from the front of `version`. No digits stand for 0.
std::string_view TakeNumber(llvm::StringRef& version) {
  const llvm::StringRef digits = version.take_while(llvm::isDigit);
  version = version.drop_front(digits.size());
  if (digits.empty() || !version.consume_front(".")) version = {};
  return digits.ltrim('0');
}

bool PythonRuleMatches(const PythonRule& rule, std::string_view name) {
  if (!name.starts_with(rule.name)) return false;
  return name.size() == rule.name.size() ||
         (rule.kind == PythonRule::Kind::kImport && name[rule.name.size()] == '.');
}

bool IsAmong(llvm::StringRef name, llvm::StringRef words) {
  return llvm::is_contained(llvm::split(words, ' '), name);
}

}  // namespace

std::string_view ComponentName(Minimum::Component component) {
  constexpr std::array kNames = {"firecracker", "kernel", "qemu", "runsc"};
  return kNames[static_cast<size_t>(component)];
}

std::string_view PythonKindName(PythonRule::Kind kind) {
  constexpr std::array kNames = {"import", "builtin", "attribute"};
  return kNames[static_cast<size_t>(kind)];
}

std::strong_ordering CompareVersions(std::string_view a, std::string_view b) {
  for (llvm::StringRef left = a, right = b; !left.empty() || !right.empty();) {
    const std::string_view x = TakeNumber(left);
    const std::string_view y = TakeNumber(right);
    if (x != y) return std::pair(x.size(), x) <=> std::pair(y.size(), y);
  }
  return std::strong_ordering::equal;
}

const Minimum* BindingMinimum(std::span<const Minimum> minimums, Minimum::Component component) {
  const Minimum* highest = nullptr;
  for (const Minimum& minimum : minimums) {
    if (minimum.component != component) continue;
    if (highest == nullptr || std::is_gt(CompareVersions(minimum.version, highest->version))) {
      highest = &minimum;
    }
  }
  return highest;
}

const PythonRule* DecidePython(std::span<const PythonRule> rules, PythonRule::Kind kind,
                               std::string_view name) {
  const PythonRule* allow = nullptr;
  for (const PythonRule& rule : rules) {
    if (rule.kind != kind || !PythonRuleMatches(rule, name)) continue;
    if (!rule.allow) return &rule;
    if (allow == nullptr) allow = &rule;
  }
  return allow;
}

PythonDefault DefaultInPython(PythonRule::Kind kind, std::string_view name) {
  if (kind == PythonRule::Kind::kImport) return PythonDefault::kClosed;
  if (kind == PythonRule::Kind::kAttribute) {
    if (IsAmong(name, kPartlyOpen)) return PythonDefault::kPartly;
    const bool is_private = name.starts_with('_') && name != "_";
    return is_private || IsAmong(name, kInternals) ? PythonDefault::kClosed : PythonDefault::kOpen;
  }
  if (IsAmong(name, kNeverGranted)) return PythonDefault::kNever;
  const bool is_open =
      name.ends_with("Error") || name.ends_with("Warning") || IsAmong(name, kOpenBuiltins);
  return is_open ? PythonDefault::kOpen : PythonDefault::kClosed;
}

std::vector<Origin> VmOrigins(const VmSettings& vm) {
  std::vector<Origin> origins;
  const auto add = [&](const auto&... settings) {
    ((settings ? origins.push_back(settings->origin) : void()), ...);
  };
  const auto& [kernel, initrd, image, cpus, memory, disk, bandwidth] = vm;
  add(kernel, initrd, image, cpus, memory, disk, bandwidth);
  return origins;
}

}  // namespace cordon
