// A view as one list with one mount for each path, which is all that nsjail and systemd can build.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/targets/container.h"

namespace cordon {

struct JailMount {
  using Kind = ContainerMount::Kind;

  Kind kind = Kind::kBind;
  std::string source;  // On the host. For kMask, what is hidden, if that is the host's.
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

// As much of a mount as LaunchCovers reads, and as it writes.
ContainerMount ToContainerMount(const JailMount& mount);
JailMount ToJailMount(const ContainerMount& mount);

// The mount that holds `path`, other than one at `path` itself, or null.
const JailMount* MountAbove(const std::vector<JailMount>& mounts, const std::string& path);

// Refuses a policy under which the jail could not start the command, since it filters first.
llvm::Error RequireExecve(const Emission& out);

}  // namespace cordon
