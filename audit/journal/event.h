// One line of a journal, before the journal gives it its `seq`, `time` and `run`.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace cordon::audit {

enum class EventKind {
  kLifecycle,
  kExec,
  kSyscall,
  kFile,
  kDns,
  kConnect,
  kHttp,
  kResource,
  kApproval,
  kAlert,
  kPython,
  kTool,
  kSecret,
};

// How an event is known: Cordon saw the outcome, read it from the workload's memory, or was told by
// a guest.
enum class Basis { kEnforced, kClaimed, kGuest };

enum class EventVerdict { kAllow, kDeny, kKill };

// How a journal spells them, in the order of the enumerators.
inline constexpr std::array<std::string_view, 13> kKindNames = {
    "lifecycle", "exec",     "syscall", "file",   "dns",  "connect", "http",
    "resource",  "approval", "alert",   "python", "tool", "secret"};
inline constexpr std::array<std::string_view, 3> kBasisNames = {"enforced", "claimed", "guest"};
inline constexpr std::array<std::string_view, 3> kVerdictNames = {"allow", "deny", "kill"};

// A field that only some events have, such as a syscall's `errno`. Strings may hold any bytes.
struct Detail {
  std::string name;
  std::variant<bool, int64_t, std::string, std::vector<std::string>> value;
};

// Empty strings are left out of the line. Strings may hold any bytes.
struct Event {
  EventKind kind = EventKind::kLifecycle;
  Basis basis = Basis::kEnforced;
  std::optional<EventVerdict> verdict;
  std::string target;
  std::optional<int64_t> pid;
  std::string program;
  std::string rule;
  // The number of similar events that this line represents. Written when above 1.
  uint64_t count = 1;
  std::vector<Detail> details;
  int64_t call = 0;  // In a detached sandbox, the call that caused it. 0 if that is not known.
};

}  // namespace cordon::audit
