// The files and identity that a workload gets, as far as they can be known without a host. The
// enforcer works this out at launch, but a target's files are written in advance.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/file_evaluate.h"
#include "compiler/targets/emission.h"

namespace cordon {

// Where /usr and the rest of the standard library's `read` mounts come from.
enum class SystemFiles { kHost, kImage };

struct ViewMount {
  // The rule to answer for. A file that `user` or `hostname` creates has no rule in the policy.
  Mount rule;
  std::string source;   // Absolute. Empty for kTmpfs and kFile.
  std::string target;   // Absolute and normalised.
  bool system = false;  // One of the standard library's `read` mounts.
  // If the target lies inside another mount of host files, its host path. That path must exist, or
  // a runtime would create it among the user's files.
  std::string mount_point;
};

// One place where a `hide` or `protect` without wildcards applies.
struct ViewCover {
  Cover rule;
  std::string target;        // As the workload sees it.
  std::string source;        // On the host. Empty for a tmpfs or `file` mount.
  std::string mount_source;  // The source of the mount that shows it.
  bool noexec = false;       // Whether that mount is `noexec`.

  bool MayBeAbsent() const { return rule.kind == Cover::Kind::kHide || rule.optional; }
};

// A `hide` or `protect` with wildcards, which only the host can expand.
struct ViewPattern {
  Cover rule;
  FileView::Pattern pattern;  // No `**` follows another `**`, or ends the pattern.
  // If false, a mount could show a match only through a link on the host.
  bool meets_mount = false;

  bool IsRequired() const {
    return rule.kind == Cover::Kind::kProtect && !rule.optional && !pattern.on_host;
  }
};

// A writable folder above a cover or a nested mount. Bind it onto itself, or it can be renamed.
struct ViewPin {
  std::string target;
  std::string source;
  bool noexec = false;
};

struct View {
  std::vector<ViewMount> mounts;  // Sorted by target, so each comes after those above it.
  std::vector<ViewPin> pins;      // Sorted by target.
  std::vector<ViewCover> covers;  // Sorted by target. None is beneath a hidden one.
  std::vector<ViewPattern> patterns;
  // Each path on the host that a cover applies to, whether or not a mount is known to show it.
  std::vector<std::pair<Cover, std::string>> covered_on_host;
  std::string root;  // The host path of `root`, or empty.
  std::string workdir;
  std::string home;
  std::string hostname;
  uint32_t uid = 1000;  // Also the group id.
  // The variables with a value: each `set`, HOME, USER and LOGNAME. The target answers for these,
  // and for each `pass`.
  std::vector<EnvRule> env;
  std::vector<EnvRule> passed;
};

// Answers for the mounts that it drops, the covers that can match nothing and those that it cannot
// place. The target answers for all that the view holds. Fails on a path that needs --host-cwd or
// --host-home. Pass `uid` if the runtime fixes the user id.
llvm::Expected<View> ResolveView(Emission& out, SystemFiles system,
                                 std::optional<uint32_t> uid = std::nullopt);

Feature FeatureOf(const Cover& rule);

// An absolute path on the host, for the rule at `origin`.
llvm::Expected<std::string> HostPath(const Emission& out, const Path& path, const Origin& origin);

}  // namespace cordon
