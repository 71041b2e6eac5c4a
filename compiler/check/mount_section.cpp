// The `mounts` section. Nothing here looks at the host's files.
#include <llvm/ADT/StringExtras.h>

#include "compiler/check/layer.h"
#include "compiler/check/numbers.h"
#include "compiler/policy/glob.h"
#include "compiler/syntax/string_literal.h"
#include "support/text.h"

namespace cordon::check {
namespace {

MountKind KindOf(const ast::Word& verb) {
  auto kind = MountKind::kRead;
  while (MountKindName(kind) != verb.text)
    kind = static_cast<MountKind>(static_cast<int>(kind) + 1);
  return kind;
}

void CheckCovers(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  scope.CheckOptions(rule, {"optional"});
  for (const ast::String& string : rule.strings) {
    const std::optional<Path> pattern = CheckFilePattern(string, scope);
    if (!pattern) continue;
    layer.covers.push_back({rule.verb.text == "hide" ? Cover::Kind::kHide : Cover::Kind::kProtect,
                            *pattern, rule.Option("optional") != nullptr,
                            scope.OriginOf(string.span)});
  }
}

std::optional<Path> CheckTarget(const ast::String& string, const Scope& scope) {
  std::optional<Path> target = scope.PathOf(string);
  if (!target || target->base != Path::Base::kCurrent) return target;
  const ast::String::Part& first = string.parts.front();
  if (first.kind == ast::String::Part::Kind::kParam || first.text == "." ||
      first.text.starts_with("./") || first.text.starts_with("../")) {
    return target;
  }
  scope.diags.Report(string.span, Diag::kBadPath,
                     {Quoted(target->rest), "the path after 'at' starts with '/', '~' or './'"});
  return std::nullopt;
}

// A socket such as an SSH agent's has another path after each login, and a variable names it.
std::optional<Path> CheckSource(const ast::String& string, const ast::Statement& rule,
                                const Scope& scope) {
  const bool is_plain =
      string.parts.size() == 1 && string.parts.front().kind == ast::String::Part::Kind::kText;
  llvm::StringRef name = is_plain ? llvm::StringRef(string.parts.front().text) : "";
  if (rule.verb.text != "socket" || !name.consume_front("$") || !IsIdentifier(name))
    return scope.PathOf(string);
  if (rule.Option("at") != nullptr) return Path{Path::Base::kVariable, name.str()};
  scope.diags.Report(string.span, Diag::kBadPath,
                     {Quoted("$" + name.str()), "a socket that a variable names needs 'at'"});
  return std::nullopt;
}

// What the paths of a statement share.
Mount CheckOptions(const ast::Statement& rule, const Scope& scope) {
  Mount mount{.kind = KindOf(rule.verb),
              .optional = rule.Option("optional") != nullptr,
              .noexec = rule.Option("noexec") != nullptr};
  if (mount.kind == MountKind::kTmpfs) {
    scope.CheckOptions(rule, {"size", "noexec"});
  } else if (mount.kind == MountKind::kOverlay) {
    scope.CheckOptions(rule, {"at", "optional", "noexec", "size"});
  } else if (mount.kind == MountKind::kKeep) {
    scope.CheckOptions(rule, {"noexec"});
  } else if (mount.kind == MountKind::kFile) {
    scope.CheckOptions(rule, {"="});
    if (const ast::Statement* const content = rule.Option("=")) {
      mount.content = scope.Expand(content->strings.front()).value_or(Expansion()).text;
    } else {
      scope.diags.Report(rule.verb.span, Diag::kMissingContent);
    }
  } else if (mount.kind == MountKind::kDevice || mount.kind == MountKind::kSocket) {
    scope.CheckOptions(rule, {"at", "optional"});
  } else {
    scope.CheckOptions(rule, {"at", "optional", "noexec"});
  }
  const bool has_size = mount.kind == MountKind::kTmpfs || mount.kind == MountKind::kOverlay;
  if (const ast::Statement* const size = rule.Option("size"); size != nullptr && has_size)
    mount.size = ParseBytes(size->words.front(), scope.diags);
  return mount;
}

// Equal for mounts that do the same.
std::string Fingerprint(const Mount& mount) {
  return llvm::join_items('\0', MountKindName(mount.kind).data(), mount.source.ToString(),
                          mount.optional ? "optional" : "", mount.noexec ? "noexec" : "",
                          std::to_string(mount.size.value_or(0)), mount.content);
}

}  // namespace

std::optional<Path> CheckFilePattern(const ast::String& string, const Scope& scope) {
  std::optional<Path> pattern = scope.PathOf(string, PathSyntax::kGlob);
  if (!pattern) return std::nullopt;
  if (!ParsePathGlob(pattern->rest)) {
    scope.diags.Report(string.span, Diag::kBadPath,
                       {Quoted(pattern->ToString()),
                        "a '[' starts a set such as '[a-z]'; write '\\[' for a bracket"});
    return std::nullopt;
  }
  const auto seems_deep = [](const NameGlob& name) {
    const std::string& text = name.text;
    for (size_t at = 0; at + 1 < text.size(); at += text[at] == '\\' ? 2 : 1) {
      if (text[at] == '*' && text[at + 1] == '*') return !name.IsAnyDepth();
    }
    return false;
  };
  if (llvm::any_of(*ParsePathGlob(pattern->rest), seems_deep)) {
    scope.diags.Report(
        string.span, Diag::kBadPath,
        {Quoted(pattern->ToString()), "'**' stands for whole names, as in '/a/**/*.pem'"});
    return std::nullopt;
  }
  return pattern;
}

void CheckMountRule(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  if (rule.verb.text == "hide" || rule.verb.text == "protect") {
    return CheckCovers(rule, scope, layer);
  }
  Mount mount = CheckOptions(rule, scope);
  const ast::Statement* const at = rule.Option("at");
  for (const ast::Statement* const single : {at, rule.Option("=")}) {
    if (single == nullptr || rule.strings.size() == 1) continue;
    scope.diags.Report(single->verb.span, Diag::kMisplacedOption,
                       {Quoted(single->verb.text), "a list of paths"});
    return;
  }
  const std::optional<Path> target =
      at != nullptr ? CheckTarget(at->strings.front(), scope) : std::nullopt;
  for (const ast::String& string : rule.strings) {
    const std::optional<Path> path = CheckSource(string, rule, scope);
    if (!path || (at != nullptr && !target)) continue;
    mount.source = *path;
    mount.target = target.value_or(*path);
    layer.choices.push_back({"the mount at " + Quoted(LexicalForm(mount.target)),
                             Fingerprint(mount), string.span,
                             [mount](Policy& policy, const Origin& origin) {
                               policy.mounts.emplace_back(mount).origin = origin;
                             },
                             /*repeatable=*/false});
  }
}

}  // namespace cordon::check
