#include "runtime-enforcer/monitor/observe/trip.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/un.h>

#include <algorithm>

#include <llvm/ADT/StringRef.h>

#include "support/files.h"

namespace cordon::enforcer {
namespace {

// The kernel shows a thread's call only once the thread sleeps, and our own waking may have taken
// its processor.
std::optional<SyscallProbe> WaitingCallOf(pid_t thread) {
  constexpr int kYields = 8;
  constexpr int kTries = 2000;
  const std::string path = "/proc/" + std::to_string(thread) + "/syscall";
  std::string text = "running";
  for (int tries = 0; tries < kTries && text.starts_with("running"); ++tries) {
    if (tries > kYields) ::usleep(50);
    if (tries > 0) ::sched_yield();
    text = ToOptional(ReadFile(path, 256)).value_or("");
  }
  llvm::StringRef rest = text;
  SyscallProbe probe{AuditArch(kHostArch)};
  if (rest.consumeInteger(10, probe.number)) return std::nullopt;
  for (uint64_t& argument : probe.args) {
    if (!rest.consume_front(" 0x") || rest.consumeInteger(16, argument)) return std::nullopt;
  }
  return probe;
}

}  // namespace

std::optional<Trip> Trip::Capture(pid_t thread, std::string name,
                                  const std::vector<SyscallRule>& stopped) {
  Trip trip;
  trip.thread_ = thread;
  trip.name_ = std::move(name);
  HostTracee live;
  live.Choose(thread);
  if (const std::optional<SyscallProbe> probe = WaitingCallOf(thread)) {
    trip.probe_ = *probe;
    const PathCall* const call = trip.call_ = FindPathCall(probe->number);
    if (call == nullptr) return std::nullopt;
    const auto stops = [&](const SyscallRule& guard) {
      return guard.syscall == call->name && Matches(guard, kHostArch, probe->args);
    };
    if (std::ranges::none_of(stopped, stops)) {
      trip.Keep(live, call->first);
      if (call->second) trip.Keep(live, *call->second);
      if (call->flags == PathCall::Flags::kOpenHow)
        trip.KeepBytes(live, probe->args[call->flags_index], sizeof(uint64_t));
    } else if (trip.name_ == kLastOnPath) {
      return std::nullopt;
    }
  }
  trip.caller_ = live.Identify();
  trip.arguments_ = live.Arguments();
  return trip;
}

std::string Trip::Key() const {
  std::string key = name_ + '\0' + caller_.program + '\0' + std::to_string(caller_.call);
  if (is_shortened_) return key;
  key += '\0' + std::to_string(thread_) + ' ' + std::to_string(probe_.number);
  if (call_ != nullptr && call_->flags != PathCall::Flags::kNone)
    key += ' ' + std::to_string(probe_.args[call_->flags_index]);
  for (const auto& [address, bytes] : memory_) key += '\0' + bytes;
  for (const auto& [descriptor, folder] : folders_) key += '\0' + folder;
  return key;
}

void Trip::Shorten() {
  is_shortened_ = true;
  call_ = nullptr;
  memory_.clear();
  arguments_.clear();
}

void Trip::KeepBytes(const HostTracee& live, uint64_t address, size_t size) {
  if (std::string bytes(size, '\0'); live.Read(address, bytes)) memory_[address] = std::move(bytes);
}

void Trip::Keep(HostTracee& live, const PathArgument& argument) {
  const uint64_t address = probe_.args[argument.path];
  if (argument.intent == Intent::kConnect) {
    KeepBytes(live, address, std::min<uint32_t>(probe_.args[2], sizeof(sockaddr_un)));
  } else if (std::optional<std::string> path = live.ReadPath(address)) {
    memory_[address] = std::move(*path);
    if (memory_[address].starts_with('/')) return;
  }
  const int folder =
      argument.folder == kNoArgument ? AT_FDCWD : static_cast<int>(probe_.args[argument.folder]);
  if (std::optional<std::string> start = live.PathOf(folder)) folders_[folder] = std::move(*start);
}

bool Trip::Read(uint64_t address, std::span<char> bytes) const {
  const std::optional<std::string> kept = ReadPath(address);
  return kept && kept->copy(bytes.data(), bytes.size()) == bytes.size();
}

std::optional<std::string> Trip::ReadPath(uint64_t address) const {
  errno = EFAULT;
  const auto found = memory_.find(address);
  return found == memory_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string> Trip::PathOf(int descriptor) {
  errno = EBADF;
  const auto found = folders_.find(descriptor);
  return found == folders_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace cordon::enforcer
