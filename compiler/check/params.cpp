#include "compiler/check/params.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "compiler/syntax/diag.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::check {
namespace {

bool IsConstant(const ast::Statement& option, Diagnostics& diags) {
  for (const ast::String::Part& part : option.strings.front().parts) {
    if (part.kind != ast::String::Part::Kind::kParam) continue;
    diags.Report(part.span, Diag::kParamNotAllowed, {"the declaration of a param"});
    return false;
  }
  return true;
}

void Declare(const ast::Statement& statement, Scope& scope) {
  const ast::Word& name = statement.words.front();
  scope.CheckOptions(statement, {"=", "under"});
  Param param{.name = name.text, .origin = scope.OriginOf(name.span)};
  const ast::Statement* const fallback = statement.Option("=");
  if (fallback != nullptr && IsConstant(*fallback, scope.diags)) {
    if (const auto value = scope.Expand(fallback->strings.front())) param.value = value->text;
  }
  const ast::Statement* const under = statement.Option("under");
  if (under != nullptr && IsConstant(*under, scope.diags)) {
    param.under = scope.PathOf(under->strings.front());
  }
  const auto [entry, added] =
      scope.params.emplace(name.text, Scope::Declared{param, name.span, param.value});
  if (added) return;
  const ast::Span& first = entry->second.span;
  scope.diags.Report(name.span, Diag::kRedeclared,
                     {"the param " + Quoted(name.text), scope.diags.Where(first.file, first.line)});
}

// The value that the compile gave `param`, if it comes from a bundle and was given one.
std::optional<std::string> BoundValue(const Bundle* bundle, const Param& param) {
  if (bundle == nullptr) return std::nullopt;
  for (const Param& bound : bundle->bound) {
    if (bound.name == param.name && bound.origin.file == param.origin.file) return bound.value;
  }
  return std::nullopt;
}

llvm::Error Set(const std::string& name, const std::string& value, const Bundle* bundle,
                std::vector<Scope>& scopes) {
  if (!IsUtf8(value) || value.find('\0') != std::string::npos) {
    return MakeError("--set: the value of " + Quoted(name) + " is not UTF-8 text");
  }
  bool set = false;
  std::vector<std::string_view> names;
  for (Scope& scope : scopes) {
    for (auto& [declared, entry] : scope.params) {
      if (std::ranges::count(names, declared) == 0) names.emplace_back(declared);
      if (declared != name || BoundValue(bundle, entry.param)) continue;
      entry.param.value = value;
      set = true;
    }
  }
  if (set) return llvm::Error::success();
  if (std::ranges::count(names, name) > 0) {
    return MakeError("--set: the param " + Quoted(name) +
                     " was fixed when the bundle was compiled; only a param that was left "
                     "required can be set on a bundle");
  }
  const std::optional<std::string_view> nearest = Nearest(name, names);
  const std::string choices =
      names.empty() ? "the policy has none" : "expected " + QuotedChoices(names);
  return MakeError("--set: unknown param " + Quoted(name) + "; " +
                   (nearest ? "did you mean " + Quoted(*nearest) + "?" : choices));
}

// With symbolic links resolved as far as the path exists. Empty if that fails.
std::string OnThisHost(const Path& path) {
  std::string text = path.ToString();
  if (path.base == Path::Base::kHome) {
    const char* const home = std::getenv("HOME");
    if (home == nullptr || *home != '/') return "";
    text.replace(0, 1, home);
  }
  std::error_code error;
  std::filesystem::path real = std::filesystem::absolute(text, error);
  // Two passes, because dropping "absent/.." can expose another link.
  for (int pass = 0; pass < 2 && !error; ++pass)
    real = std::filesystem::weakly_canonical(real, error);
  return error ? "" : SplitPath(real.string()).ToString();
}

void CheckUnder(const Scope::Declared& declared, const LoadOptions& options, Diagnostics& diags) {
  const Param& param = declared.param;
  if (!param.under || !param.value) return;
  const Path path = SplitPath(*param.value);
  const bool on_host = !options.keep_required_params;
  // Only the host can tell how paths with different starts are related.
  if (!on_host && path.base != param.under->base) return;
  const std::string value = on_host ? OnThisHost(path) : LexicalForm(path);
  const std::string folder = on_host ? OnThisHost(*param.under) : LexicalForm(*param.under);
  if (!folder.empty() && value != folder && IsWithin(value, folder) &&
      !IsWithin(value, folder + "/..")) {
    return;
  }
  const bool differs = !value.empty() && value != *param.value;
  diags.Report(
      declared.span, Diag::kNotUnder,
      {Quoted(param.name), Quoted(*param.value) + (differs ? " (" + Quoted(value) + ")" : ""),
       Quoted(param.under->ToString())});
}

}  // namespace

llvm::Expected<std::vector<Scope>> BindParams(const SourceSet& sources, const LoadOptions& options,
                                              const Bundle* bundle, Diagnostics& diags) {
  constexpr size_t kMaxParams = 256;
  std::vector<Scope> scopes;
  const auto expanded = std::make_shared<size_t>();
  size_t count = 0;
  for (const Source& source : sources.files()) {
    Scope& scope = scopes.emplace_back(Scope{diags, source.content.name, expanded});
    scope.of_ceiling = options.as_ceiling;
    for (const ast::Statement& statement : source.syntax.statements) {
      if (statement.verb.text != "param") continue;
      if (++count > kMaxParams) {
        diags.Report(statement.verb.span, Diag::kLimit,
                     {"too many params", std::to_string(kMaxParams)});
        break;
      }
      Declare(statement, scope);
    }
    for (auto& [name, entry] : scope.params) {
      if (const auto bound = BoundValue(bundle, entry.param)) entry.param.value = bound;
    }
  }
  std::map<std::string, std::string> given;
  for (const std::string& assignment : options.set) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) {
      return MakeError("--set takes NAME=VALUE, not " + Quoted(assignment));
    }
    const std::string name = assignment.substr(0, equals);
    const std::string value = assignment.substr(equals + 1);
    if (given.emplace(name, value).first->second != value) {
      return MakeError("--set: the param " + Quoted(name) + " is given two different values");
    }
    const auto declares = [&](const Scope& scope) { return scope.params.contains(name); };
    if (options.one_of_two && std::ranges::none_of(scopes, declares)) continue;
    CORDON_TRY(Set(name, value, bundle, scopes));
  }
  for (const Scope& scope : scopes) {
    for (const auto& [name, entry] : scope.params) CheckUnder(entry, options, diags);
  }
  return scopes;
}

void ReportUnsetParams(const Scope& scope) {
  for (const auto& [name, entry] : scope.params) {
    if (!entry.param.value) scope.diags.Report(entry.span, Diag::kRequiredParam, {name});
  }
}

}  // namespace cordon::check
