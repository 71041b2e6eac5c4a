// What a guest is told about its run, once it has booted. Only the init of the same build reads it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/targets/guest_plan.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/sandbox/network/routed.h"

namespace cordon::enforcer::vm {

// Where the guest's init mounts the files that the porter serves, and the policy's `vm { image }`.
inline constexpr const char* kHostFiles = "/host";
inline constexpr const char* kImageFiles = "/image";

// How one of the caller's standard streams appears in the guest.
struct StreamForm {
  enum class Kind { kPipe, kSocket, kTerminal, kDevice, kSameAsOutput };
  Kind kind = Kind::kPipe;
  std::string device;
  int access = 0;
};

struct GuestOrder {
  GuestPlan plan;
  std::vector<MountStep> mounts;  // Their sources are the guest's paths.
  bool has_image = false;
  std::vector<Cover> image_covers;  // The host cannot match them against an image's files.
  Host host;
  Setting<std::string> workdir;
  std::vector<std::string> argv;
  std::vector<std::string> env;
  uint32_t uid = 0;  // This and the next five fields are the caller's.
  uint32_t gid = 0;
  uint32_t umask = 0;
  uint64_t open_files = 0;
  uint64_t most_open_files = 0;
  uint64_t ignored_signals = 0;  // Bit 0 is signal 1.
  std::vector<StreamForm> streams;
  std::string terminal;  // The bytes of a TerminalSpec, or none.
  bool has_network = false;
  std::vector<LoopbackRoute> routes;
  bool needs_landlock = true;
  std::string entropy;
};

std::string PackOrder(const GuestOrder& order);
llvm::Expected<GuestOrder> UnpackOrder(std::string_view bytes);

}  // namespace cordon::enforcer::vm
