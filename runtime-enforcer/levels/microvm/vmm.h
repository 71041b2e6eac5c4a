// A virtual machine monitor, as a command line. The level runs it confined: without capabilities,
// in namespaces of its own, where it sees the system's libraries, its program, and kVmFolder.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "support/error.h"

namespace cordon::enforcer {

class VmmProcess;

// What the VMM sees. The folder is a small tmpfs, and the other files are read-only.
inline constexpr const char* kVmFolder = "/vm";
inline constexpr const char* kVmKernel = "/vm/kernel";
inline constexpr const char* kVmInitrd = "/vm/initrd";
inline constexpr const char* kVmImage = "/vm/image";
inline constexpr const char* kVmSnapshot = "/vm/snapshot";
// The host listens at this path followed by "_1" and "_2", which are the guest's ports 1 and 2.
inline constexpr const char* kVmChannel = "/vm/channel";

// Memory for the code that the emulator has translated.
inline constexpr uint64_t kEmulatorMib = 128;

inline constexpr std::chrono::seconds kLongestSnapshotWait{60};
// Takes the next part of a snapshot: `hole` zeros, and then `bytes`.
using SnapshotSink = llvm::function_ref<llvm::Error(uint64_t hole, std::string_view bytes)>;

enum class Accelerator { kKvm, kEmulation };

struct Machine {
  Accelerator accelerator = Accelerator::kKvm;
  uint64_t cpus = 1;
  uint64_t memory_mib = 0;
  bool has_image = false;  // kVmImage, as the first disk.
  std::string tap;         // The name of a device in the VMM's network namespace, or empty.
  std::string mac;
  uint64_t bandwidth = 0;   // In bytes a second, or 0. Only for a VMM that LimitsBandwidth.
  std::string boot_line;    // For the kernel. The VMM adds `cordon.channel=` and what it needs.
  bool restore = false;     // It does not boot, but waits for Restore.
  bool only_saves = false;  // It boots only to be saved. For a VMM that MapsSnapshots.
};

struct VmmCommand {
  std::vector<std::string> argv;             // argv[0] is a real path on the host.
  std::map<std::string, std::string> files;  // To be made in kVmFolder, by path.
  std::vector<std::string> readable;         // Host paths that it needs besides the system's.
};

// The guest's console and the VMM's own errors go to standard output and error. The VMM exits when
// the guest reboots.
class Vmm {
 public:
  virtual ~Vmm() = default;

  virtual std::string Name() const = 0;  // "qemu" or "firecracker".
  virtual llvm::Expected<std::string> Version() const = 0;
  virtual VmmCommand Command(const Machine& machine) const = 0;
  virtual bool Emulates() const { return false; }
  virtual bool LimitsBandwidth() const { return false; }

  // Such a VMM writes a snapshot's files itself, and saving closes the guest's ports. So a machine
  // is booted only to be saved: its guest writes to port 3, and connects to the others once it has
  // been restored. The VMM finds its snapshot at kVmSnapshot.
  virtual bool MapsSnapshots() const { return false; }
  // Writes the waiting guest's state to the sink. The guest goes on, unless the machine
  // `only_saves`. After an error, the VMM is unusable.
  virtual llvm::Error Save(VmmProcess& process, SnapshotSink sink) const = 0;
  // The guest runs when this returns. After an error, the VMM is unusable.
  virtual llvm::Error Restore(VmmProcess& process, std::string_view snapshot) const = 0;
};

// Each is null if its program is not on PATH.
std::unique_ptr<Vmm> FindQemu();
std::unique_ptr<Vmm> FindFirecracker();

}  // namespace cordon::enforcer
