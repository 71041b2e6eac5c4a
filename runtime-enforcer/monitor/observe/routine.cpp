#include "runtime-enforcer/monitor/observe/routine.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <span>

#include <llvm/ADT/StringRef.h>

#include "compiler/policy/sensitive_paths.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Reason = FileDenial::Reason;

// In these lists `*` matches slashes too.

// What libc, the loader and common libraries and tools read if it is there.
constexpr std::array kSystemSettings = {"/sys",
                                        "/proc",
                                        "/run/systemd",
                                        "*/run/nscd",
                                        "*/run/utmp",
                                        "/dev/log",
                                        "/tmp/hsperfdata_*",
                                        "/dev/tty*",
                                        "/etc/ld.so.*",
                                        "/etc/locale*",
                                        "/etc/default",
                                        "/etc/timezone",
                                        "/etc/localtime",
                                        "/etc/*-release",
                                        "/etc/debian_version",
                                        "/etc/machine-id",
                                        "/etc/mtab",
                                        "/etc/selinux",
                                        "/etc/host.conf",
                                        "/etc/hosts",
                                        "/etc/gai.conf",
                                        "/etc/resolv.conf",
                                        "/etc/nsswitch.conf",
                                        "/etc/passwd",
                                        "/etc/group",
                                        "/etc/login.defs",
                                        "/etc/ssl/certs",
                                        "/etc/ssl/openssl.cnf",
                                        "/etc/pki",
                                        "/etc/gnutls",
                                        "/etc/gcrypt",
                                        "/etc/gss",
                                        "/etc/krb5.conf",
                                        "/etc/ldap",
                                        "/etc/terminfo",
                                        "/etc/inputrc",
                                        "/etc/profile*",
                                        "/etc/bash*",
                                        "/etc/zsh",
                                        "/etc/vim",
                                        "/etc/nanorc",
                                        "/etc/*less*",
                                        "/etc/wgetrc",
                                        "/etc/magic*",
                                        "/etc/mime.types",
                                        "/etc/fonts",
                                        "/etc/xdg",
                                        "/etc/gitconfig",
                                        "/etc/gitattributes",
                                        "/etc/python*",
                                        "/etc/pip.conf",
                                        "/etc/perl",
                                        "/etc/java*",
                                        "/etc/npmrc",
                                        "/etc/ssh/ssh_config*",
                                        "/etc/debuginfod",
                                        "/etc/dpkg",
                                        "/etc/mailname"};

// The same, beneath the caller's home.
constexpr std::array kUserSettings = {
    ".bash_profile",    ".bash_login", ".bash_logout",   ".bashrc",
    ".profile",         ".z*rc",       ".inputrc",       ".*_history",
    ".terminfo",        ".less*",      ".vim*",          ".nanorc",
    ".curlrc",          ".wgetrc",     ".gitconfig",     ".config/git",
    ".config/pip",      ".config/go",  ".config/procps", ".pip",
    ".pydistutils.cfg", ".cache",      ".npm",           ".node_modules",
    ".node_libraries",  ".local/lib",  ".local/state",   ".cmake",
    ".cargo/config*"};

// What tools look for in each folder above the one that they work in.
constexpr std::array kProjectFiles = {
    "*/.git",         "*/HEAD",           "*/.gitignore",    "*/.ignore",        "*/.editorconfig",
    "*/package.json", "*/node_modules",   "*/tsconfig.json", "*/pyproject.toml", "*/setup.cfg",
    "*/setup.py",     "*/tox.ini",        "*/*pytest.ini",   "*/conftest.py",    "*/pyvenv.cfg",
    "*/Cargo.toml",   "*/.cargo/config*", "*/go.mod",        "*/go.work",        "*/.clang-*"};

// Caches that a tool keeps beside its input if it can.
constexpr std::array kOptionalWrites = {"*/__pycache__", "*/.pytest_cache",
                                        "*/pytest-cache-files-*", "/tmp/hsperfdata_*", "/proc"};

// A program that looks for a file of credentials at each start, and does without it.
struct OwnCredential {
  const char* program;
  const char* path;
};
constexpr auto kOwnCredentials = std::to_array<OwnCredential>({
#include "probes.inc"  // The `probes` facts of policies/std/tools.
    {"wget", "*/.netrc"},
    {"psql", "*/.pgpass"},
    {"bash", "*/.bash_history"},
    {"zsh", "*/.zsh_history"}});

bool Matches(const char* pattern, const char* path) { return IsUnderAny({&pattern, 1}, path); }

bool Matches(std::span<const char* const> patterns, const char* path) {
  return IsUnderAny(patterns, path);
}

// A system's program looks for settings under its own name: ~/.jq, ~/.config/nvim, /etc/manpath.
bool IsOwnSetting(const FileTry& attempt) {
  const std::string name = attempt.program.substr(attempt.program.rfind('/') + 1);
  if (!IsWithin(attempt.program, "/usr") || name.size() < 2) return false;
  const std::string& home = attempt.home;
  return std::ranges::any_of(
      std::array{home + "/.", home + "/.config/", home + "/.local/share/", std::string("/etc/")},
      [&](const std::string& start) {
        llvm::StringRef rest = attempt.path;
        return rest.consume_front(start + name) &&
               (rest.empty() || rest.front() == '/' || rest.front() == '.' || rest == "rc" ||
                StartsWith(rest, "path"));
      });
}

bool IsUsual(const FileTry& attempt, const FileDenial& denial) {
  const char* const path = attempt.path.c_str();
  if (attempt.intent == Intent::kLook || Matches(kSystemSettings, path) ||
      Matches(kProjectFiles, path) || IsOwnSetting(attempt)) {
    return true;
  }
  // Another root's programs look for their own optional parts.
  if (denial.step.is_root && Matches(std::array{"/usr", "/etc", "/lib*", "/bin", "/sbin"}, path)) {
    return true;
  }
  return attempt.home.size() > 1 && attempt.path != attempt.home &&
         IsWithin(attempt.path, attempt.home) &&
         Matches(kUserSettings, path + attempt.home.size() + 1);
}

// Programs keep their own files under names such as ~/.cache and /tmp/.X0-lock, and in folders in
// /tmp that they open before they make them.
bool IsUsersWork(const FileTry& attempt, const FileDenial& denial) {
  if (IsWithin(attempt.path, attempt.home)) return !attempt.path.starts_with(attempt.home + "/.");
  return !attempt.path.starts_with(denial.step.target + "/.") &&
         TypeOnHost(denial.host_path) == S_IFREG;
}

// Whether the program was told to use the path: `ls /opt`, or a script given on the command line.
bool IsNamed(const FileTry& attempt, const std::vector<std::string>& arguments) {
  return std::ranges::any_of(arguments, [&](const std::string& argument) {
    if (argument == attempt.written) return true;
    const size_t at = argument.find(attempt.path);
    if (at == std::string::npos) return false;
    constexpr std::string_view kBorders = " \t\n\"'=<>;)";
    const size_t end = at + attempt.path.size();
    return (at == 0 || kBorders.find(argument[at - 1]) != std::string_view::npos) &&
           (end == argument.size() || kBorders.find(argument[end]) != std::string_view::npos);
  });
}

// A program goes by the name of its file, by the name that started it, or by its script's.
bool IsOwnCredential(const FileTry& attempt,
                     llvm::function_ref<std::vector<std::string>()> arguments) {
  return std::ranges::any_of(kOwnCredentials, [&](const OwnCredential& own) {
    if (::fnmatch(own.path, attempt.path.c_str(), 0) != 0) return false;
    const auto is_owner = [&](const std::string& name) {
      return Matches(own.program, name.c_str() + (name.rfind('/') + 1));
    };
    int names = 0;
    for (const std::string& word : arguments()) {
      if (!word.starts_with('-') && ++names <= 2 && is_owner(word)) return true;
    }
    return is_owner(attempt.program);
  });
}

// git removes empty folders upwards until one refuses, refreshes its index whenever it reads it,
// and rewrites its config on deleting a branch, whether or not that has settings.
bool IsGitTidying(const FileTry& attempt, const FileDenial& denial,
                  const std::vector<std::string>& arguments) {
  const auto has = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::find_first_of(arguments, words) != arguments.end();
  };
  if (attempt.intent == Intent::kRemove && denial.step.kind == MountStep::Kind::kPin)
    return !IsNamed(attempt, arguments);
  if (denial.reason == Reason::kProtected && attempt.path.ends_with("/config"))
    return has({"branch"}) && has({"-d", "-D", "--delete"}) && !has({"config"});
  return denial.reason == Reason::kReadOnly && attempt.path.ends_with("/index.lock") &&
         has({"status", "diff", "describe"});
}

// In a tmpfs, a program makes or clears a name of its own that the host happens to have too.
bool IsOwnName(const FileTry& attempt, const FileDenial& denial,
               llvm::function_ref<std::vector<std::string>()> arguments) {
  if (denial.reason != Reason::kNotMounted || !denial.step.writable || IsCredential(attempt.path))
    return false;
  // Many libraries make a folder's parents only after the folder itself has failed.
  if (attempt.intent == Intent::kCreate)
    return denial.host_path == attempt.path || attempt.path.starts_with(attempt.home + "/.");
  // `rm -rf ~/work` is still worth a line.
  return attempt.intent == Intent::kRemove &&
         (denial.step.target != attempt.home || !IsNamed(attempt, arguments()));
}

}  // namespace

bool IsRoutine(const FileTry& attempt, const FileDenial& denial,
               llvm::function_ref<std::vector<std::string>()> arguments) {
  const char* const path = attempt.path.c_str();
  if (denial.reason == Reason::kNotOnPath) return true;  // As `command -v` asks.
  if (Writes(attempt.intent)) {
    if (IsOwnName(attempt, denial, arguments)) return true;
    if (Matches("*/git", attempt.program.c_str()) && IsGitTidying(attempt, denial, arguments()))
      return true;
    return denial.reason != Reason::kHidden && Matches(kOptionalWrites, path) &&
           !IsNamed(attempt, arguments());
  }
  if (IsOwnCredential(attempt, arguments)) return !IsNamed(attempt, arguments());
  // Nothing is beneath a file. pytest looks there to see whether .env is a virtual environment.
  if (denial.reason == Reason::kHidden && !denial.step.is_folder &&
      attempt.path != denial.step.target)
    return true;
  const bool own_cover = denial.reason == Reason::kHidden && IsWithin(attempt.path, "/proc");
  if ((denial.reason != Reason::kNotMounted && !own_cover) || IsCredential(attempt.path))
    return false;
  // In a tmpfs, a program looks whether a name is free before it makes its own file there.
  if (attempt.intent == Intent::kLook && denial.step.writable) return true;
  // It also looks there for the caches and settings that it would have kept on the host.
  if (denial.step.writable && !IsUsersWork(attempt, denial)) return !IsNamed(attempt, arguments());
  return IsUsual(attempt, denial) && !IsNamed(attempt, arguments());
}

}  // namespace cordon::enforcer
