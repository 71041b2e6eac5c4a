// The VMM, in a sandbox of its own: it sees the system's libraries, the guest's kernel, initrd and
// image, and three sockets. It has none of the workload's files and no route out.
#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"
#include "runtime-enforcer/levels/microvm/vmm.h"
#include "runtime-enforcer/sandbox/sandbox.h"
#include "runtime-enforcer/services/limits/run_group.h"

namespace cordon::enforcer {

struct VmmLaunch {
  VmmCommand command;
  std::string store;  // Real paths on the host.
  std::string kernel;
  std::string initrd;
  std::string image;
  std::string snapshot;
  uint64_t folder_mib = 1;
  std::vector<std::string> devices;
  std::vector<ChildHook> hooks;
  const RunGroup* group = nullptr;
};

class VmmProcess {
 public:
  // The VMM is running when this returns.
  static llvm::Expected<std::unique_ptr<VmmProcess>> Start(VmmLaunch launch);

  VmmProcess(const VmmProcess&) = delete;
  VmmProcess& operator=(const VmmProcess&) = delete;
  ~VmmProcess() { End(); }

  // After AwaitGuest, the message port may be the connection itself.
  UniqueFd TakeListener(int port) { return std::move(listeners_.at(port - 1)); }
  // Waits until the VMM has connected to the port on which it takes commands. Call it only once.
  llvm::Expected<UniqueFd> AcceptOrders();

  enum class Answer { kSpoke, kSilent, kInterrupted };
  // Waits until the guest has sent something on port `number`, and leaves that for the porter to
  // read. With `wake`, it first asks a restored guest to send a message. kInterrupted means that a
  // signal to end the run is pending. Call it only once.
  Answer AwaitGuest(int number, bool wake, std::chrono::seconds limit);
  int seconds_waited() const;

  // A path at which the monitor finds a file of kVmFolder.
  std::string OnHost(const std::string& file) const;

  // Readable when the VMM has ended.
  int channel() const { return sandbox_->channel(); }
  int console() const { return console_.get(); }
  // Reads the console, and keeps its last output. Returns false at end of file.
  bool ReadConsole();

  // Kills the VMM, and returns any clues to why it ended, as text for the end of a sentence.
  std::string PostMortem();
  void End();

 private:
  VmmProcess() = default;
  llvm::Error Describe(VmmLaunch& launch, int console);
  llvm::Error Release(const RunGroup* group);

  LaunchSpec spec_;
  std::unique_ptr<Sandbox> sandbox_;
  // A pidfd, since the monitor's wait for any child may already have reaped the process.
  UniqueFd init_;
  std::array<UniqueFd, 3> listeners_;
  UniqueFd folder_;
  UniqueFd console_;
  std::string last_words_;
  int ticks_waited_ = 0;
};

}  // namespace cordon::enforcer
