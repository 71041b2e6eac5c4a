// Places the `hide` and `protect` patterns that can be expanded only on the host, at launch. A
// target lists the mounts of its configuration here. Its script then runs covers.awk, which expands
// the patterns and says how to edit that configuration.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/targets/container.h"

namespace cordon {

// How a target's configuration writes a mount that is found at launch.
struct MountSyntax {
  // Returns whole lines. The mount's paths are placeholders that need no escaping. A mask has no
  // source.
  std::function<std::string(const ContainerMount&, bool is_folder)> lines;
  // Escapes one byte of a path, for use inside the quotes that `lines` writes. Empty if that is
  // impossible.
  std::function<std::string(char)> spell;
  bool needs_utf8 = false;
  bool trims_paths = false;    // A path cannot end with white space.
  size_t most_mounts = 20000;  // The kernel allows 100,000 mounts per namespace.
};

// For WorkFolder's `cleanup`, once the workload has gone. It sets aside the protected names that
// have appeared, and says so.
inline constexpr std::string_view kSweepProtected = R"sh(
  [ -z "$covers" ] ||
    printf '%s\n' "$covers" | (cd / && LC_ALL=C awk -v sweep=1 -f "$here/covers.awk") >&2)sh";

class LaunchCovers {
 public:
  // Answers for the view's patterns. Both arguments must outlive this.
  LaunchCovers(Emission& out, const View& view);

  // A mount that fails, for the end of the list. The script's edits remove it, so a configuration
  // that is used without its script does not start with its wildcards unexpanded.
  std::optional<ContainerMount> Tripwire() const;

  // The configuration has `mount` on these lines, which count from 1. Call it in line order.
  void Add(const ContainerMount& mount, size_t first_line, size_t last_line);

  // Adds covers.awk, if there is anything to find. Returns shell text that sets `$covers` to a sed
  // script, which must come before any other that deletes lines. `end_line` follows the last mount.
  std::string Script(const MountSyntax& syntax, size_t end_line) const;

 private:
  Emission& out_;
  const View& view_;
  std::string rules_;  // Calls of covers.awk's functions.
  std::string mounts_;
};

// The number of the line that would follow `text`.
size_t NextLine(std::string_view text);

}  // namespace cordon
