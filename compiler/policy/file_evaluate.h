// The reference evaluator for paths. It reads no file: it assumes that each path exists and is not
// a symbolic link, and that the host's permissions allow everything.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/glob.h"
#include "compiler/policy/policy.h"

namespace cordon {

// kDevice and kSocket are the use of a device node and of a host's Unix socket.
enum class Access { kRead, kWrite, kExecute, kDevice, kSocket };

std::string_view AccessName(Access access);  // "read"

using Rights = uint8_t;  // A bit for each Access.
constexpr Rights RightOf(Access access) { return 1U << static_cast<unsigned>(access); }

// What `~` and `.` mean. Both are absolute.
struct Places {
  std::string home;
  std::string cwd;

  // The places of this process. A missing one becomes a folder that no policy names.
  static Places Current();

  // Resolves each `..` as text, without following links.
  std::string Absolute(const Path& path) const;
};

struct FileDecision {
  enum class Reason {
    kMounted,
    kBuiltIn,  // /dev, /proc, and the folders on the way to a mount.
    kNotMounted,
    kReadOnly,
    kNoexec,
    kWrongKind,  // The mount grants another kind of file.
    kHidden,
    kProtected,
  };
  bool allowed = false;
  Reason reason = Reason::kNotMounted;
  Origin origin;
};

std::string_view ReasonText(FileDecision::Reason reason);  // "not mounted"

// The files of one policy, which must outlive it, at given places.
class FileView {
 public:
  struct Entry {
    const Mount* mount = nullptr;
    std::string source;  // Empty for what the sandbox makes itself.
    std::string target;
    Rights rights = 0;       // The rights over the host's files, or else over the sandbox's own.
    bool is_system = false;  // Part of the `root`, or a system mount that a `root` would replace.
  };
  struct Pattern {
    Cover::Kind kind;
    PathGlob glob;  // From the root.
    Origin origin;
    bool on_host = false;  // It names the host's files, wherever the sandbox sees them.
    bool sparing = false;  // The standard library's `**`, which searches only some mounts.

    bool Searches(const Entry& entry) const;
    // The path before the first wildcard. Empty for the root.
    std::string LiteralStart() const;
  };
  // Given a mount and its absolute source, what is really mounted. Empty if nothing is.
  using Resolver = std::function<std::optional<std::string>(const Mount&, const std::string&)>;

  FileView(const Policy& policy, const Places& places, const Resolver& resolve = {});

  // `path` is absolute and normalised, as the workload sees it.
  FileDecision Decide(Access access, std::string_view path) const;
  // Whether the access reaches this file of the host, through any mount.
  FileDecision DecideOnHost(Access access, std::string_view host_path) const;

  // Covers what matches `rest` beneath a host path, wherever the sandbox sees it.
  void CoverOnHost(const std::string& host_path, Pattern rest);

  // A path as the workload sees it: `~` is its home, and a relative one starts where it does.
  std::string Inside(const Path& path) const;

  // The mount with the longest target that holds `path`, or null.
  const Entry* Providing(std::string_view path) const;
  // Empty for what the sandbox makes itself.
  std::optional<std::string> HostPathOf(std::string_view path) const;

  const std::map<std::string, Entry, std::less<>>& entries() const { return entries_; }
  // One for each of the policy's covers, and then those on the host's side.
  const std::vector<Pattern>& patterns() const { return patterns_; }

 private:
  const Pattern* CoverAtOrAbove(std::string_view path, const Entry* entry) const;
  const Pattern* CoverOfHostFile(std::string_view host_path) const;
  FileDecision DecideUnmounted(Access access, std::string_view path) const;

  void AddMounts(const Policy& policy, const Resolver& resolve);
  void AddCovers(const Policy& policy);

  Places host_;
  Places inside_;
  std::optional<Path> workdir_;
  std::shared_ptr<const Mount> root_;
  std::map<std::string, Entry, std::less<>> entries_;  // By target.
  std::vector<Pattern> patterns_;
};

}  // namespace cordon
