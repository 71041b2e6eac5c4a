#include "runtime-enforcer/services/egress/stand_ins.h"

#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

llvm::Error CheckSource(const SecretBinding& secret, const Job& job, Setup& setup) {
  const auto [kind, where] = llvm::StringRef(secret.source).split(':');
  // The source is not repeated in the message: it may be the value, by mistake.
  if (where.empty() || (kind != "env" && kind != "file" && kind != "command")) {
    return SecretError(secret, "its source must be env:VARIABLE, file:PATH or command:SHELL");
  }
  for (const EnvRule& rule : job.policy.env) {
    if (kind == "env" && !rule.value && rule.name == where) {
      return SecretError(secret, Printable(rule.origin.ToString()) + " passes " +
                                     Printable(rule.name) +
                                     ", which holds its value, to the workload");
    }
  }
  struct stat status;
  if (kind != "file" || ::stat(where.str().c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return llvm::Error::success();
  if (struct stat input; ::fstat(STDIN_FILENO, &input) == 0 && input.st_dev == status.st_dev &&
                         input.st_ino == status.st_ino) {
    return SecretError(
        secret,
        "its file is the workload's standard input too; name the file by its path, and do "
        "not redirect it");
  }
  if (status.st_nlink > 0) {
    CORDON_ASSIGN(setup.hidden.emplace_back(), RealPath(where.str()));
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Expected<std::vector<SecretBinding>> BindSecrets(const Job& job, Setup& setup) {
  std::vector<SecretBinding> bindings;
  for (const SecretRule& rule : job.policy.network.secrets) {
    if (std::ranges::count(bindings, rule.name, &SecretBinding::name) > 0) continue;
    std::array<uint8_t, 12> random{};
    if (::getentropy(random.data(), random.size()) != 0) return SysError("read", "random bytes");
    const auto bound = job.config.secrets.find(rule.name);
    // The end is fixed, because Claude Code remembers by that which key its user has approved.
    const std::string stand_in =
        "cordon_stand_in_" + llvm::toHex(random, /*LowerCase=*/true) + "_not_the_real_secret";
    bindings.push_back({rule.name,
                        bound == job.config.secrets.end() ? "env:" + rule.name : bound->second,
                        stand_in, rule.origin});
    CORDON_TRY(CheckSource(bindings.back(), job, setup));
    std::erase_if(setup.env, [&](const EnvRule& variable) { return variable.name == rule.name; });
    setup.env.push_back({rule.name, bindings.back().stand_in, rule.origin});
  }
  return bindings;
}

}  // namespace cordon::enforcer
