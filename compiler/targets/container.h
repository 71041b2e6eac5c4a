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

// Returns one mount per target, sorted by target. An `overlay` becomes read-only, and the manifest
// says so.
llvm::Expected<std::vector<ContainerMount>> ContainerMounts(Emission& out, const View& view);

// Records as enforced the view's mounts and their sizes, and all identity rules except `user`.
void AnswerForView(Emission& out, const View& view);

// Records the answers for a target that takes its programs from an image and has no user namespace.
void AnswerForImage(Emission& out, const View& view);

// Records in the manifest that only `cordon run` blocks the sockets inside the policy's own mounts.
void AddsSocketsInMounts(Emission& out, const View& view);

// Shell text that makes `path` an unreadable file or folder, whichever the mask must cover.
std::string MakeMask(const ContainerMount& mask, const std::string& quoted_path);

// Shell text that makes `folder`/file and `folder`/folder, which hide what is found at launch.
std::string MakeSharedMasks(const std::string& quoted_folder);

// The value of --image, or empty.
llvm::Expected<std::string> ImageOf(const Emission& out);

// For a runtime with no user namespace, where a capability would apply on the host. It grants only
// binding to low ports, and returns whether the policy grants that.
bool AnswerForHostCapabilities(Emission& out);

// For runsc, whose network stack needs no capability to bind a low port.
void AnswerForOpenLowPorts(Emission& out);

inline constexpr std::string_view kNoOverlay =
    "only 'cordon run' keeps changes aside, and 'write' makes them at once; the folder would be "
    "read-only";

inline constexpr std::string_view kLowPortsSetting = "net.ipv4.ip_unprivileged_port_start";

// Whether `text` is a lower-case DNS label, as RFC 1123 defines it.
bool IsDnsLabel(std::string_view text);
// The closest valid label to `text`, short enough to take a suffix.
std::string DnsLabel(std::string_view text);

}  // namespace cordon
