// Answers a stopped call by the names in it, before the kernel looks them up. That closes the
// moment between a change on the host and the mount that covers it. The names are only what the
// workload claimed, so a gate may refuse a call, or make a checked change itself, but it grants
// nothing.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/monitor/observe/file_judge.h"
#include "support/error.h"

namespace cordon::enforcer {

struct NamedFile {
  std::string path;  // Without links. Empty if it leads through a descriptor in /proc.
  Intent intent = Intent::kLook;
  bool exists = false;
};

struct NamedCall {
  std::string_view syscall;
  NamedFile first;
  std::optional<NamedFile> second;  // The new name of a rename or a link.
  uint64_t flags = 0;               // Of renameat2 or unlinkat.
  pid_t thread = 0;
  // In a detached sandbox, the call whose process this is. Finding that takes a while.
  std::function<int64_t()> find_call = [] { return 0; };

  const NamedFile& last() const { return second ? *second : first; }
};

struct GateAnswer {
  std::optional<int> result;  // The call's errno, or 0. If absent, the kernel makes the call.
  // The cover that refuses the call, and the path that it holds.
  std::optional<MountStep> refused_by;
  std::string path;
  bool is_exception = false;    // A cover has that name, and yet the call is allowed.
  bool opens_existing = false;  // The call goes on without O_EXCL.

  FileDenial Denial() const {
    using Reason = FileDenial::Reason;
    const bool hides = refused_by->kind == MountStep::Kind::kHide;
    return {hides ? Reason::kHidden : Reason::kProtected, *refused_by};
  }
};

class NameGate {
 public:
  // Covers what the host has changed so far.
  virtual llvm::Error CatchUp() = 0;
  virtual llvm::Expected<GateAnswer> Admit(const NamedCall& call) = 0;
  // A call goes on whose path could not be read.
  virtual void OnUnseen(pid_t thread, Intent intent) = 0;
  // Same contracts as in CallObserver.
  virtual bool WatchesOpens() const = 0;
  virtual bool WatchesReturn(pid_t thread, llvm::function_ref<bool()> has_own_descriptors) = 0;
  virtual llvm::Error OnReturned(pid_t thread, bool failed) = 0;
  // Whether a `hide` rule has this path, whether or not a file is there.
  virtual bool IsHidden(const std::string& path) const = 0;

 protected:
  ~NameGate() = default;
};

}  // namespace cordon::enforcer
