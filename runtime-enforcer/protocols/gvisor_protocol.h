// What the monitor and the init inside gVisor say to each other, over a Wire. Each message's first
// field is one of the names below. Both sides are built from this file, so it is no stored format.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime-enforcer/os/wire.h"

namespace cordon::enforcer::gvisor {

inline constexpr const char* kInitPath = "/dev/cordon/init";
// Where init finds the monitor if runsc's standard input has to be a terminal.
inline constexpr const char* kChannelPath = "/dev/cordon/channel";

// To init.
inline constexpr const char* kPlan = "plan";      // A InitPlan, with the standard streams.
inline constexpr const char* kAnswer = "answer";  // A Stop's serial, an Answer, an errno.
inline constexpr const char* kSignal = "signal";  // Its number, and whether it is for the job.
// To the monitor.
inline constexpr const char* kStarted = "started";    // The command's pid.
inline constexpr const char* kStop = "stop";          // A Stop.
inline constexpr const char* kExecuted = "executed";  // An Executed.
inline constexpr const char* kFileTooLarge = "file-too-large";
inline constexpr const char* kForkRefused = "fork-refused";
inline constexpr const char* kSuspended = "suspended";
inline constexpr const char* kFailed = "failed";  // A Step and an errno.
inline constexpr const char* kEnded = "ended";    // A wait status, and standard input's offset.

inline constexpr size_t kMaxArgumentBytes = 128 << 10;
inline constexpr uint64_t kNoLimit = UINT64_MAX;

enum class Step { kSetUp, kTerminal, kIdentity, kLimits, kWorkdir, kFilter, kExecute, kTrace };
enum class Answer { kProceed, kProceedToFork, kRefuse, kKill };

// An argument that points at a path, and the one with the descriptor where a relative path starts.
struct PathSlot {
  static constexpr uint64_t kNone = 6;

  uint64_t syscall = 0;
  uint64_t path = 0;
  uint64_t folder = kNone;
};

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
  uint64_t terminal_streams = 0;  // A bit for each that is init's own standard input.
  uint64_t input_offset = 0;
  bool joins_output = false;       // Standard output and error are one.
  bool has_shared_memory = false;  // The policy mounts /dev/shm.
  bool reports_exits = false;
  std::vector<PathSlot> slots;
};

// What one PathSlot of a stopped call leads to.
struct Snapshot {
  uint64_t address = 0;
  std::string bytes;
  uint64_t descriptor = 0;
  std::string folder;
};

// A thread that waits for an Answer.
struct Stop {
  enum class Cause {
    kCall,
    kOwnCall,  // Init's, before the command has started.
    kTrapped,  // gVisor has already refused the call in these two cases.
    kThreadKilled,
  };

  uint64_t serial = 0;
  Cause cause = Cause::kCall;
  uint64_t pid = 0;
  std::string program;
  uint64_t syscall = 0;
  std::array<uint64_t, 6> args{};
  std::vector<Snapshot> snapshots;
};

struct Executed {
  uint64_t pid = 0;
  uint64_t parent = 0;  // The nearest ancestor that executed something. 0 for the command.
  std::string program;
  std::string folder;
  std::string arguments;  // As in /proc/PID/cmdline, cut one byte past kMaxArgumentBytes.
};

Fields Encode(const InitPlan& plan);
Fields Encode(const Stop& stop);
Fields Encode(const Executed& executed);

// These read what follows the message's name. Check the reader afterwards.
InitPlan ReadPlan(FieldReader& in);
Stop ReadStop(FieldReader& in);
Executed ReadExecuted(FieldReader& in);

template <typename... Numbers>
Fields Say(const char* name, Numbers... numbers) {
  return {name, std::to_string(static_cast<uint64_t>(numbers))...};
}

}  // namespace cordon::enforcer::gvisor
