#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <memory>

#include "runtime-enforcer/sandbox/launch_spec.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// Owns a sandbox's init, and so every process inside. The command does not run before Release.
class Sandbox {
 public:
  static llvm::Expected<std::unique_ptr<Sandbox>> Start(const LaunchSpec& spec);

  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox() { End(); }

  pid_t init() const { return init_; }
  int channel() const { return channel_.get(); }
  uint64_t cookie() const { return cookie_; }

  llvm::Error Release();
  // The time limit then counts from StartClock, and not from Release.
  void DeferClock() { clock_deferred_ = true; }
  llvm::Error StartClock();

  // Kills whatever is left and waits for it.
  void End();

  // To be called by whoever waits for init.
  void Reaped(const rusage& usage) {
    init_ = -1;
    usage_ = usage;
  }
  bool ended() const { return init_ < 0; }
  const rusage& usage() const { return usage_; }

 private:
  Sandbox() = default;

  pid_t init_ = -1;
  UniqueFd channel_;
  UniqueFd start_gate_;
  uint64_t cookie_ = 0;
  bool clock_deferred_ = false;
  rusage usage_{};
};

}  // namespace cordon::enforcer
