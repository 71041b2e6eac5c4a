// `user`, `hostname` and `root`: how the machine appears to the workload.
#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/layer.h"
#include "compiler/check/numbers.h"
#include "support/text.h"

namespace cordon::check {
namespace {

using llvm::StringRef;

bool IsUserName(StringRef text) {
  constexpr size_t kMaxBytes = 32;
  const auto valid = [](char c) { return llvm::isAlnum(c) || StringRef("_-.").contains(c); };
  return !text.empty() && text.size() <= kMaxBytes && llvm::all_of(text, valid) &&
         (llvm::isAlpha(text.front()) || text.front() == '_');
}

bool IsHostname(StringRef text) {
  constexpr size_t kMaxBytes = 64;  // HOST_NAME_MAX
  const auto valid = [](StringRef label) {
    return !label.empty() && label.front() != '-' && label.back() != '-' &&
           llvm::all_of(label, [](char c) { return llvm::isAlnum(c) || c == '-'; });
  };
  return text.size() <= kMaxBytes && llvm::all_of(llvm::split(text, '.'), valid);
}

}  // namespace

void CheckUser(const ast::Statement& setting, const Scope& scope, Layer& layer) {
  constexpr uint64_t kMaxUid = 2'147'483'647;
  const std::optional<std::string> name = scope.TextOf(
      setting.strings.front(), IsUserName, "user name",
      "it is up to 32 letters, digits, '_', '-' and '.', and starts with a letter or '_'");
  if (!name) return;
  User user{.name = *name};
  if (user.name == "root") user.uid = 0;
  if (const ast::Statement* const id = setting.Option("id")) {
    const ast::Word& number = id->words.front();
    const std::optional<uint64_t> uid = ParseCount(number, kMaxUid, scope.diags, /*least=*/0);
    if (!uid) return;
    user.uid = *uid;
  }
  layer.choices.push_back(
      {"'user'", user.name + ":" + std::to_string(user.uid), setting.verb.span,
       [user](Policy& policy, const Origin& origin) { policy.user = {user, origin}; }});
}

void CheckHostname(const ast::Statement& setting, const Scope& scope, Layer& layer) {
  const std::optional<std::string> name =
      scope.TextOf(setting.strings.front(), IsHostname, "hostname",
                   "it is up to 64 letters, digits, and inner '-' and '.'");
  if (!name) return;
  layer.choices.push_back(
      {"'hostname'", *name, setting.verb.span,
       [name](Policy& policy, const Origin& origin) { policy.hostname = {*name, origin}; }});
}

void CheckRoot(const ast::Statement& setting, const Scope& scope, Layer& layer) {
  const std::optional<Path> path = scope.PathOf(setting.strings.front());
  std::optional<std::string> digest = "";
  if (const ast::Statement* const option = setting.Option("digest")) {
    digest = scope.DigestOf(option->strings.front());
  }
  if (!path || !digest) return;
  layer.choices.push_back({"'root'", *digest + " " + path->ToString(), setting.verb.span,
                           [root = Root{*path, *digest}](Policy& policy, const Origin& origin) {
                             policy.root = {root, origin};
                           }});
}

}  // namespace cordon::check
