#include "runtime-enforcer/services/egress/stand_ins.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "audit/store/layout.h"
#include "runtime-enforcer/services/control/writable_trees.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr std::chrono::seconds kFilePeriod{2};
constexpr std::chrono::minutes kCommandPeriod{5};
constexpr size_t kSeedBytes = 32;

// A file is read again only if the workload cannot make its name lead to another.
llvm::Error BindFile(const SecretBinding& secret, const std::string& written,
                     const WritableTrees& writable, SecretSource& source, Setup& setup) {
  source.why_once = "its source is not a regular file with a name of its own";
  struct stat status;
  if (::stat(written.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return llvm::Error::success();
  if (struct stat input; ::fstat(STDIN_FILENO, &input) == 0 && input.st_dev == status.st_dev &&
                         input.st_ino == status.st_ino) {
    return SecretError(secret,
                       "its file is the workload's standard input too; name the file by its path, "
                       "and do not redirect it");
  }
  if (status.st_nlink == 0) return llvm::Error::success();
  CORDON_ASSIGN(setup.hidden.emplace_back(), RealPath(written));
  const std::string path = std::filesystem::path(writable.host().cwd) / written;
  if (path.starts_with("/dev/fd/") || path.starts_with("/proc/")) return llvm::Error::success();
  // Kubernetes puts each new value in a new folder beside this link, so all of the volume is
  // hidden.
  CORDON_ASSIGN(const WalkedPath walked, Walk(path));
  for (const std::string& link : walked.links) {
    const std::string volume = link.substr(0, link.rfind('/'));
    if (link.ends_with("/..data") && IsWithin(walked.real, volume)) setup.hidden.back() = volume;
  }
  if (const Origin* const rule = writable.Reaching(path)) {
    source.why_once = Printable(rule->ToString()) + " lets the workload change the way to its file";
  } else {
    source = {source.first, "file:" + path};
  }
  return llvm::Error::success();
}

// Whether a program would load code or settings from a path in this variable.
bool NamesWhatIsLoaded(llvm::StringRef variable) {
  return (EndsWith(variable, "PATH") && variable != "PATH") || EndsWith(variable, "LIB") ||
         EndsWith(variable, "HOME") || EndsWith(variable, "_OPTIONS") ||
         StartsWith(variable, "LD_") || variable.contains("CONFIG") ||
         variable.contains("CREDENTIALS") || variable == "BASH_ENV";
}

// GuardCommand sees only the paths that are spelled out. This looks at those in variables.
llvm::Error GuardVariables(std::string command, const WritableTrees& writable) {
  std::erase_if(command, [](char c) { return llvm::StringRef("\"'{}").contains(c); });
  for (const auto& [variable, value] : OwnVariables()) {
    if (variable == "PATH" || variable == "PWD" || variable == "OLDPWD")
      continue;  // They are reset.
    const std::string mention = "$" + variable;
    std::string text = NamesWhatIsLoaded(variable) ? value : "";
    for (size_t at = 0; (at = command.find(mention, at)) != std::string::npos;) {
      const llvm::StringRef rest = llvm::StringRef(command).substr(at += mention.size());
      if (rest.empty() || (!llvm::isAlnum(rest[0]) && rest[0] != '_'))
        text += " " + value + rest.take_until(llvm::isSpace).str();
    }
    llvm::SmallVector<llvm::StringRef> paths;
    llvm::SplitString(text, paths, " :=;&|()");
    for (const llvm::StringRef path : paths) {
      const Origin* const rule = StartsWith(path, "/") ? writable.Reaching(path.str()) : nullptr;
      if (rule == nullptr) continue;
      return MakeError("its command may use $" + Printable(variable) + ", which leads to what " +
                       Printable(rule->ToString()) + " lets the workload change");
    }
  }
  return llvm::Error::success();
}

// By the time that a command runs again, the workload may have changed what it would load.
llvm::Expected<std::string> GuardedSource(const std::string& command,
                                          const WritableTrees& writable) {
  CORDON_ASSIGN(const std::string guarded, writable.GuardCommand("its command", command));
  CORDON_TRY(GuardVariables(command, writable));
  return "command:cd / || exit; unset OLDPWD; " + guarded;
}

llvm::Error AddSource(SecretBinding& secret, const std::string& variable, const Job& job,
                      Setup& setup) {
  const auto bound = job.config.secrets.find(variable);
  const std::string text = bound == job.config.secrets.end() ? "env:" + variable : bound->second;
  SecretSource& source = secret.sources.emplace_back(SecretSource{text});
  const auto [kind, where] = llvm::StringRef(text).split(':');
  // The source is not repeated in the message: it may be the value, by mistake.
  if (where.empty() || (kind != "env" && kind != "file" && kind != "command"))
    return SecretError(secret, "its source must be env:VARIABLE, file:PATH or command:SHELL");
  if (kind == "env") {
    for (const EnvRule& rule : job.policy.env) {
      if (rule.value || rule.name != where) continue;
      return SecretError(secret, Printable(rule.origin.ToString()) + " passes " +
                                     Printable(rule.name) +
                                     ", which holds its value, to the workload");
    }
    return llvm::Error::success();
  }
  CORDON_ASSIGN(const WritableTrees writable, WritableTrees::Find(job, setup.mounts));
  if (kind == "file") {
    CORDON_TRY(BindFile(secret, where.str(), writable, source, setup));
  } else if (llvm::Expected<std::string> again = GuardedSource(where.str(), writable)) {
    source.again = std::move(*again);
  } else {
    source.why_once = llvm::toString(again.takeError());
  }
  if (!source.again.empty()) {
    secret.period = std::max<std::chrono::milliseconds>(
        secret.period, kind == "file" ? kFilePeriod : kCommandPeriod);
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Expected<std::vector<SecretBinding>> BindSecrets(const Job& job, Setup& setup) {
  const std::vector<SecretRule>& rules = job.policy.network.secrets;
  std::vector<SecretBinding> bindings;
  for (const SecretRule& rule : rules) {
    if (std::ranges::count(bindings, rule.name, &SecretBinding::name) > 0) continue;
    SecretBinding& secret = bindings.emplace_back(SecretBinding{rule.name, rule.origin});
    CORDON_TRY(AddSource(secret, rule.name, job, setup));
    const auto signs = [&](const SecretRule& each) {
      return each.name == rule.name && each.form == SecretRule::Form::kSigV4;
    };
    if (std::ranges::none_of(rules, signs)) continue;
    for (const std::string_view variable : {kAwsKeyIdVariable, kAwsSessionTokenVariable}) {
      CORDON_TRY(AddSource(secret, std::string(variable), job, setup));
    }
  }
  return bindings;
}

llvm::Expected<std::string> StandInSeed(const std::string& store) {
  const std::string path = store + "/stand-ins.seed";
  CORDON_ASSIGN(const UniqueFd file, audit::OpenLocked(path, O_RDWR | O_CREAT, LOCK_EX));
  CORDON_ASSIGN(const std::string seed, ReadAll(file.get(), kSeedBytes, path));
  std::string missing(kSeedBytes - seed.size(), '\0');
  if (::getentropy(missing.data(), missing.size()) != 0) return SysError("read", "random bytes");
  CORDON_TRY(WriteAll(file.get(), missing, path));
  return seed + missing;
}

void GiveStandIns(const std::vector<StandIn>& stand_ins, const NetworkRules& rules, Setup& setup) {
  for (const auto& [variable, value] : stand_ins) {
    const auto rule =
        std::ranges::find_if(rules.secrets, [&name = variable](const SecretRule& each) {
          return each.name == name ||
                 (each.form == SecretRule::Form::kSigV4 && name == kAwsKeyIdVariable);
        });
    if (rule == rules.secrets.end()) continue;
    std::erase_if(setup.env, [&name = variable](const EnvRule& each) { return each.name == name; });
    setup.env.push_back({variable, value, rule->origin});
  }
}

}  // namespace cordon::enforcer
