// A lookup that reached the tripwire, with what was read of its thread while the thread waited.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/evaluate.h"
#include "runtime-enforcer/monitor/observe/path_calls.h"
#include "runtime-enforcer/monitor/observe/tracee.h"

namespace cordon::enforcer {

// A search of PATH gets here only after it has failed in /usr/bin, whose misses trip nothing. So
// this link trips each time that it is followed.
inline constexpr std::string_view kLastOnPath = "/bin";

class Trip final : public Tracee {
 public:
  // Nothing for a call that names no path that the observer knows. The paths of a call that one of
  // the `stopped` guards matches are not read, because the observer has seen that call.
  static std::optional<Trip> Capture(pid_t thread, std::string name,
                                     const std::vector<SyscallRule>& stopped);

  // The path up to the first name that is missing or hidden. The kernel gave it, so it is certain.
  const std::string& name() const { return name_; }
  // Null if the thread's registers could not be read.
  const PathCall* call() const { return call_; }
  const SyscallProbe& probe() const { return probe_; }
  bool has_paths() const { return !memory_.empty(); }
  bool is_shortened() const { return is_shortened_; }

  // Equal for trips that would be journalled alike.
  std::string Key() const;
  void Repeat() { ++repeats_; }
  // Keeps only the name and the program, of which a flood has few.
  void Shorten();

  void Choose(pid_t /*thread*/) override {}
  pid_t thread() const override { return thread_; }
  bool Read(uint64_t address, std::span<char> bytes) const override;
  std::optional<std::string> ReadPath(uint64_t address) const override;
  std::optional<std::string> PathOf(int descriptor) override;
  Caller Identify() const override { return caller_; }
  std::vector<std::string> Arguments() const override { return arguments_; }
  uint64_t repeats() const override { return repeats_; }

 private:
  void Keep(HostTracee& live, const PathArgument& argument);
  void KeepBytes(const HostTracee& live, uint64_t address, size_t size);

  pid_t thread_ = -1;
  std::string name_;
  const PathCall* call_ = nullptr;
  SyscallProbe probe_;
  std::map<uint64_t, std::string> memory_;
  std::map<int, std::string> folders_;
  Caller caller_;
  std::vector<std::string> arguments_;
  uint64_t repeats_ = 1;
  bool is_shortened_ = false;
};

}  // namespace cordon::enforcer
