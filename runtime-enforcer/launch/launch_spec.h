// All that the sandbox's processes need between `clone` and `execve`, worked out beforehand,
// because they may not allocate.
#pragma once

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/filter_spec.h"
#include "compiler/policy/origin.h"

namespace cordon::enforcer {

// A folder cannot be renamed while it is a mount point anywhere in the namespace. Pinned folders
// are stacked here, under a last cover, so that a rename into or out of one crosses no mount.
inline constexpr const char* kPinStack = "/proc/fs";

struct MountStep {
  enum class Kind {
    // Something new at the target.
    kBind,
    kDevice,
    kSocket,
    kFile,
    kTmpfs,
    kSkeleton,  // A tmpfs that holds mount points, and is read-only once they are made.
    kProc,
    kDevpts,
    kSymlink,
    // A cover over what is already there.
    kPin,  // Cannot be renamed or removed.
    kProtect,
    kHide,
  };

  Kind kind = Kind::kBind;
  std::string source;  // A real host path, a link's text, or a file's content.
  std::string target;  // Absolute, inside the sandbox.
  bool is_folder = true;
  bool writable = false;
  bool noexec = false;
  std::string size;  // A tmpfs's, in bytes.
  std::string mode = "0755";
  // The target is made only in a tmpfs of the sandbox, never among the host's files.
  bool make_target = false;
  std::vector<std::string> make_folders;
  bool buried = false;  // Beneath a hidden folder.
  Origin origin;

  bool ShowsHostFiles() const { return kind <= Kind::kSocket; }
  bool IsCover() const { return kind >= Kind::kPin; }
};

// The sandbox's own terminal, which stands in for the user's.
struct TerminalSpec {
  std::array<bool, 3> replaces{};  // Which standard streams.
  termios settings{};
  winsize size{};
};

// How to reopen a standard stream. With neither a file nor a device, it is passed on as it is.
struct StreamSpec {
  std::string file;
  const char* device = nullptr;
  int access = 0;
};

struct LaunchSpec {
  std::vector<MountStep> mounts;  // The root first, and each after all that hold it.
  Setting<std::string> workdir;
  std::array<StreamSpec, 3> streams;
  std::vector<std::string> argv;
  std::vector<std::string> env;
  std::vector<std::string> candidates;  // The paths at which to look for argv[0].
  uint64_t capabilities = 0;
  int landlock_abi = 0;  // 0 goes without.
  bool new_keyring = false;
  BpfProgram filter;
  FilterMode mode = FilterMode::kTraced;
  std::optional<uint64_t> max_files;
  std::optional<std::chrono::milliseconds> time_limit;
  std::optional<TerminalSpec> terminal;
  sigset_t signal_mask{};
};

}  // namespace cordon::enforcer
