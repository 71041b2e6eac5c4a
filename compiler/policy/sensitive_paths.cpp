#include "compiler/policy/sensitive_paths.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <llvm/ADT/STLExtras.h>

#include "support/files.h"

namespace cordon {
namespace {

// All that std.secrets hides, and a few more.
constexpr std::array kCredentialPaths = {"*/.ssh",
                                         "*/.gnupg",
                                         "*/.password-store",
                                         "*/.local/share/keyrings",
                                         "*/.pki",
                                         "*/.aws",
                                         "*/.azure",
                                         "*/.config/gcloud",
                                         "*/.oci",
                                         "*/.kube",
                                         "*/.docker",
                                         "*/.config/containers/auth.json",
                                         "*/.config/rclone",
                                         "*/.s3cfg",
                                         "*/.boto",
                                         "*/.vault-token",
                                         "*/credentials.tfrc.json",
                                         "*/.terraformrc",
                                         "*/.netrc",
                                         "*/.git-credentials",
                                         "*/.config/git/credentials",
                                         "*/.config/gh",
                                         "*/.config/glab-cli",
                                         "*/.npmrc",
                                         "*/.pypirc",
                                         "*/.gem/credentials",
                                         "*/.cargo/credentials*",
                                         "*/.m2/settings.xml",
                                         "*/.gradle/gradle.properties",
                                         "*/huggingface/token",
                                         "*/.claude/.credentials.json",
                                         "*/.codex/auth.json",
                                         "*/.gemini/oauth_creds.json",
                                         "*/.config/github-copilot",
                                         "*/opencode/auth.json",
                                         "*/.config/cursor/auth.json",
                                         "*/.pgpass",
                                         "*/.my.cnf",
                                         "*/.mozilla",
                                         "*/.config/google-chrome",
                                         "*/.config/chromium",
                                         "*/.bash_history",
                                         "*/.zsh_history",
                                         "*/.env",
                                         "*/.env*.local",
                                         "*/.env.secret",
                                         "*/.env.secrets",
                                         "*/.env.dev",
                                         "*/.env.development",
                                         "*/.env.stage",
                                         "*/.env.staging",
                                         "*/.env.prod",
                                         "*/.env.production",
                                         "*/.env.preview",
                                         "*/.env.qa",
                                         "*/.env.uat",
                                         "*/.env.test",
                                         "*/.env.ci",
                                         "*/.env.keys",
                                         "*/secret.env",
                                         "*/secrets.env",
                                         "*/prod.env",
                                         "*/production.env",
                                         "*/staging.env",
                                         "*/.dev.vars",
                                         "*/.env*~",
                                         "*/.env*.sw*",
                                         "*/.env*___jb_*",
                                         "*/.env*.bak",
                                         "*/.env*.backup",
                                         "*/.env*.old",
                                         "*/.env*.save",
                                         "*/.env*.vsctmp",
                                         "*/.env.orig",
                                         "*/.env.new",
                                         "*/.env.[0-9]*",
                                         "*/.goutputstream-*",
                                         "*/.env.tmp*",
                                         "*/.env.local.tmp*",
                                         "*/id_rsa",
                                         "*/id_ecdsa",
                                         "*/id_ed25519",
                                         "/etc/*shadow",
                                         "/etc/*shadow-",
                                         "/etc/sudoers",
                                         "/etc/ssh/*key",
                                         "/etc/ssl/private",
                                         "*/docker.sock"};

// Files of settings, in which people also put tokens and URLs with a login.
constexpr std::array kSettingsWithLogins = {"*/.gitconfig",
                                            "*/.config/git/config",
                                            "*/.bashrc",
                                            "*/.bash_profile",
                                            "*/.bash_login",
                                            "*/.profile",
                                            "*/.zshrc",
                                            "*/.zshenv",
                                            "*/.zprofile",
                                            "*/.*_history",
                                            "*/.curlrc",
                                            "*/.wgetrc",
                                            "*/pip.conf",
                                            "*/.config/uv/uv.toml",
                                            "/etc/uv/uv.toml",
                                            "*/etc/npmrc",
                                            "*/.yarnrc*",
                                            "*/.bunfig.toml",
                                            "*/.cargo/config*",
                                            "*/.config/go/env",
                                            "/etc/maven/settings.xml",
                                            "/etc/environment",
                                            "*/.claude.json",
                                            "*/.claude/settings*.json",
                                            "*/.codex/config.toml",
                                            "*/.gemini/settings.json",
                                            "*/.aider.conf.yml",
                                            "*/.config/opencode/opencode.json*"};

constexpr std::array kKeyFiles = {"*.key",
                                  "*.p12",
                                  "*.pfx",
                                  "*.jks",
                                  "*.keystore",
                                  "*.kdbx",
                                  "*.tfstate",
                                  "*.tfstate.backup",
                                  "*.tfvars",
                                  "*.env",
                                  "*/credentials.json",
                                  "*/secrets.json",
                                  "*/secrets.y*ml"};

constexpr std::array kSystemPaths = {"/bin",  "/boot", "/dev",  "/etc", "/lib", "/lib64",
                                     "/proc", "/run",  "/sbin", "/sys", "/usr", "/var/spool"};

constexpr std::array kBroadFolders = {"/",     "/boot", "/dev", "/etc",     "/home",   "/proc",
                                      "/root", "/run",  "/sys", "/tmp",     "/usr",    "/var",
                                      "/mnt",  "/opt",  "/srv", "/var/lib", "/var/tmp"};

// These two lists are relative to the home.
constexpr std::array kBroadHomeFolders = {"/.config", "/.local", "/.local/share"};
constexpr std::array kSharedCaches = {
    "/.cache",       "/.npm",   "/.yarn",   "/.pnpm-store", "/.local/share/pnpm",
    "/.bun/install", "/.m2",    "/.gradle", "/.ivy2",       "/.cargo/registry",
    "/.cargo/git",   "/go/pkg", "/.nuget",  "/.ccache"};

}  // namespace

bool IsUnderAny(std::span<const char* const> patterns, const char* path) {
  // fnmatch is slow after a star. Most paths have no dot file, and lack a pattern's first letters.
  const std::string_view text = path;
  const bool has_dot_name = text.find("/.") != std::string_view::npos;
  return std::ranges::any_of(patterns, [&](const char* pattern) {
    const char* const start = pattern + (*pattern == '*' ? 1 : 0);
    if (!has_dot_name && start[0] == '/' && start[1] == '.') return false;
    return text.find(std::string_view(start, std::strcspn(start, "*?["))) !=
               std::string_view::npos &&
           ::fnmatch(pattern, path, FNM_LEADING_DIR | FNM_NOESCAPE) == 0;
  });
}

bool IsCredential(const std::string& path) { return IsUnderAny(kCredentialPaths, path.c_str()); }

bool MayHoldLogin(const std::string& path) { return IsUnderAny(kSettingsWithLogins, path.c_str()); }

bool IsNamedLikeKeys(const std::string& path) { return IsUnderAny(kKeyFiles, path.c_str()); }

bool IsSystemPath(const std::string& path) {
  return IsUnderAny(kSystemPaths, path.c_str()) &&
         !IsUnderAny(std::array{"/usr/src", "/usr/local/src"}, path.c_str());
}

bool IsBroadFolder(const std::string& path, const std::string& home) {
  return IsWithin(home, path) || llvm::is_contained(kBroadFolders, path) ||
         (IsWithin(path, home) && llvm::is_contained(kBroadHomeFolders, path.substr(home.size())));
}

bool IsSharedCache(const std::string& path, const std::string& home) {
  return IsWithin(path, "/var/cache") ||
         (IsWithin(path, home) && IsUnderAny(kSharedCaches, path.c_str() + home.size()));
}

bool MayBeMetadataService(const IpAddress& address) {
  return Classify(address) == AddressClass::kLinkLocal ||
         llvm::is_contained(std::array{"100.100.100.200", "fd00:ec2::254", "fd20:ce::254"},
                            address.ToString());
}

}  // namespace cordon
