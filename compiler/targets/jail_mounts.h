// Flattens a view into a list with one mount per path, which is all that nsjail and systemd can
// build.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/targets/container.h"

namespace cordon {

struct JailMount {
  using Kind = ContainerMount::Kind;

  Kind kind = Kind::kBind;
  std::string source;  // A host path. For kMask, the hidden path, if it is on the host.
  std::string target;
  std::string content;  // For kFile.
  std::string options;  // For kTmpfs.
  bool writable = false;
  bool noexec = false;
  bool optional = false;  // It is left out where `source` is absent.
  Origin origin;
};

// Sorted by target. Answers for the view's mounts and covers.
std::vector<JailMount> JailMounts(Emission& out, const View& view);

// Converts the fields of a mount that LaunchCovers reads and writes.
ContainerMount ToContainerMount(const JailMount& mount);
JailMount ToJailMount(const ContainerMount& mount);

// The mount that holds `path`, other than one at `path` itself, or null.
const JailMount* MountAbove(const std::vector<JailMount>& mounts, const std::string& path);

// Refuses a policy that denies execve, because the jail loads its filter before it starts the
// command.
llvm::Error RequireExecve(const Emission& out);

}  // namespace cordon
