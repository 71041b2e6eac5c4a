// What the targets oci, gvisor, docker and kubernetes have in common.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/targets/view.h"

namespace cordon {

// A mount as a container runtime makes it. Covers and pins are mounts too.
struct ContainerMount {
  enum class Kind { kBind, kDevice, kTmpfs, kFile, kMask };
  Kind kind = Kind::kBind;
  std::string target;
  // On the host. For kFile, the content; for kMask, the file or folder that it hides, if any.
  std::string source;
  bool writable = false;
  bool noexec = false;
  std::optional<uint64_t> size;
  bool only_if_present = false;  // Left out where `source` does not exist.
  Origin origin;
};

// Sorted by target, one for each. An `overlay` is read-only, and is answered for as such.
llvm::Expected<std::vector<ContainerMount>> ContainerMounts(Emission& out, const View& view);

// Answers that the view's mounts and their sizes are held, and the rest of the identity but `user`.
void AnswerForView(Emission& out, const View& view);

// For a target that takes its programs from an image, and has no user namespace.
void AnswerForImage(Emission& out, const View& view);

// Says that only `cordon run` keeps a workload from the sockets in the policy's own mounts.
void AddsSocketsInMounts(Emission& out, const View& view);

// Shell text that makes `path` an unreadable file or folder, whichever the mask must cover.
std::string MakeMask(const ContainerMount& mask, const std::string& quoted_path);

// Shell text that makes `folder`/file and `folder`/folder, which hide what is found at launch.
std::string MakeSharedMasks(const std::string& quoted_folder);

// The value of --image, or empty.
llvm::Expected<std::string> ImageOf(const Emission& out);

// For a runtime with no user namespace, in which a capability would count on the host. Grants only
// low ports, and says whether the policy does.
bool AnswerForHostCapabilities(Emission& out);

// For runsc, whose own network stack asks for no capability to bind a low port.
void AnswerForOpenLowPorts(Emission& out);

inline constexpr std::string_view kNoOverlay =
    "only 'cordon run' keeps changes aside, and 'write' makes them at once; the folder would be "
    "read-only";

inline constexpr std::string_view kLowPortsSetting = "net.ipv4.ip_unprivileged_port_start";

// As RFC 1123 has it, in lower case.
bool IsDnsLabel(std::string_view text);
// The nearest one, short enough to take a suffix.
std::string DnsLabel(std::string_view text);

}  // namespace cordon
