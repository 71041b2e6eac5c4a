// What the monitor and the init inside gVisor say to each other. Init links no library, so what the
// monitor accepts is in gvisor_checks.h.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/os/socket_holder.h"

namespace cordon::enforcer::gvisor {

inline constexpr const char* kInitPath = "/dev/cordon/init";
// Where init finds the monitor if runsc's standard input has to be a terminal.
inline constexpr const char* kChannelPath = "/dev/cordon/channel";

inline constexpr size_t kMaxArgumentBytes = 128 << 10;
inline constexpr uint64_t kNoLimit = UINT64_MAX;

enum class Step { kSetUp, kTerminal, kIdentity, kLimits, kWorkdir, kFilter, kExecute, kTrace };
enum class Answer { kProceed, kProceedToFork, kRefuse, kKill };

// An argument that points at a path, and the one with the descriptor where a relative path starts.
// Without the first, the descriptor is the file itself.
struct PathSlot {
  static constexpr uint64_t kNone = 6;

  uint64_t syscall = 0;
  uint64_t path = 0;
  uint64_t folder = kNone;
};

// The first message to init. It comes with the three standard streams.
struct InitPlan {
  std::vector<std::string> programs;  // The paths to try.
  std::vector<std::string> argv;
  std::vector<std::string> env;
  std::string workdir;
  std::string filter;
  uint64_t user = 0;
  uint64_t group = 0;
  uint64_t capabilities = 0;
  uint64_t max_files = kNoLimit;
  uint64_t max_file_size = kNoLimit;
  uint64_t max_threads = kNoLimit;
  uint64_t terminal_streams = 0;  // A bit for each stream that is init's own standard input.
  uint64_t input_offset = 0;
  bool joins_output = false;       // Standard output and error are the same stream.
  bool has_shared_memory = false;  // The policy mounts /dev/shm.
  bool reports_exits = false;
  std::vector<PathSlot> slots;
  bool reads_marks = false;  // See os/call_mark.h.
};

struct Reply {
  uint64_t serial = 0;  // The serial of the Stop that it answers.
  Answer answer = Answer::kRefuse;
  int error = 0;
  std::optional<std::array<uint64_t, 6>> args;  // With which the call proceeds, if not its own.
};

struct SendSignal {
  int number = 0;
  bool for_job = false;  // For the foreground process group, and not only the command.
};

using ToInit = std::variant<InitPlan, Reply, SendSignal, SocketQuestion>;

struct Started {
  int32_t pid = 0;  // The command's pid.
};

// The memory and the folder that one PathSlot of a stopped call refers to.
struct Snapshot {
  uint64_t address = 0;
  std::string bytes;
  int descriptor = 0;
  std::string folder;
};

// A thread that waits for a Reply.
struct Stop {
  enum class Cause {
    kCall,
    kOwnCall,  // Init's own call, before the command has started.
    kTrapped,  // gVisor has already refused the call in these two cases.
    kThreadKilled,
  };

  uint64_t serial = 0;
  Cause cause = Cause::kCall;
  int32_t pid = 0;
  std::string program;
  uint32_t syscall = 0;
  std::array<uint64_t, 6> args{};
  std::vector<Snapshot> snapshots;
  int64_t call = 0;
};

struct Executed {
  int32_t pid = 0;
  int32_t parent = 0;  // The nearest ancestor that executed something. 0 for the command.
  std::string program;
  std::string folder;
  std::string arguments;  // As in /proc/PID/cmdline, cut one byte past kMaxArgumentBytes.
  int64_t call = 0;
};

struct FileTooLarge {
  int64_t call = 0;
};
struct ForkRefused {
  int64_t call = 0;
};
struct Suspended {};

struct Failure {
  Step step = Step::kSetUp;
  int error = 0;  // 0 for none.
};

struct Ended {
  uint16_t status = 0;  // A wait status.
  int64_t input_offset = 0;
};

using ToMonitor = std::variant<Started, Stop, Executed, FileTooLarge, ForkRefused, Suspended,
                               Failure, Ended, SocketAnswer>;

using InitEnd = Channel<ToInit, ToMonitor>;

}  // namespace cordon::enforcer::gvisor
