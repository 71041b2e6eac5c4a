#include "runtime-enforcer/inside/microvm_init/machine.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/random.h>
#include <linux/vm_sockets.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/protocols/microvm/guest_order.h"
#include "support/files.h"
#include "support/folders.h"

namespace cordon::guest {
namespace {

constexpr size_t kMaxModuleBytes = 64 << 20;

llvm::Error Mount(const char* source, const char* target, const char* type, unsigned long flags) {
  ::mkdir(target, 0755);
  if (::mount(source, target, type, flags | MS_NOSUID, nullptr) == 0) return llvm::Error::success();
  return SysError(std::string("mount ") + type + " at", target);
}

// A driver finds its devices in the background. The host ends a guest that never starts.
template <typename Attempt>
UniqueFd Retry(Attempt attempt) {
  while (true) {
    if (UniqueFd file = attempt()) return file;
    ::usleep(2000);
  }
}

UniqueFd TrySerialPort(int port) {
  const std::string end = "p" + std::to_string(port);
  for (int device = 0; device < 4; ++device) {
    const std::string path = "/dev/vport" + std::to_string(device) + end;
    UniqueFd file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    pollfd connected{file.get(), POLLOUT};
    if (file && ::poll(&connected, 1, 0) == 1 && connected.revents == POLLOUT) return file;
  }
  return {};
}

}  // namespace

llvm::Expected<std::set<std::string>> MountSystem() {
  // pivot_root refuses to move the kernel's first root, but not a copy of it that is mounted on
  // top.
  CORDON_TRY(Mount("/", "/root", "none", MS_BIND));
  if (::chdir("/root") != 0 || ::mount(".", "/", nullptr, MS_MOVE, nullptr) != 0 ||
      ::chroot(".") != 0) {
    return SysError("enter", "the guest's root");
  }
  CORDON_TRY(Mount("dev", "/dev", "devtmpfs", 0));
  CORDON_TRY(Mount("proc", "/proc", "proc", MS_NODEV | MS_NOEXEC));
  CORDON_TRY(Mount("sys", "/sys", "sysfs", MS_NODEV | MS_NOEXEC));
  CORDON_TRY(Mount("cgroup", "/sys/fs/cgroup", "cgroup2", MS_NODEV | MS_NOEXEC));
  // The machine is only as large as the memory limit. The limit, which produces an event, should be
  // what refuses memory.
  const UniqueFd overcommit(::open("/proc/sys/vm/overcommit_memory", O_WRONLY | O_CLOEXEC));
  CORDON_TRY(WriteAll(overcommit.get(), "1", "vm.overcommit_memory"));
  CORDON_ASSIGN(const std::string line, ReadFile("/proc/cmdline", 1 << 16));
  llvm::SmallVector<llvm::StringRef> words;
  llvm::SplitString(line, words);
  return std::set<std::string>(words.begin(), words.end());
}

llvm::Error LoadModule(const std::string& name) {
  const std::string path = "/modules/" + name + ".ko";
  if (::access(path.c_str(), F_OK) != 0) return llvm::Error::success();
  CORDON_ASSIGN(const std::string module, ReadFile(path, kMaxModuleBytes));
  ::unlink(path.c_str());  // Unlinking frees the module's memory, and marks it as loaded.
  constexpr std::string_view kKey("\0depends=", 9);
  if (const void* const found = ::memmem(module.data(), module.size(), kKey.data(), kKey.size())) {
    std::string needs = static_cast<const char*>(found) + kKey.size();
    std::ranges::replace(needs, '-', '_');
    for (const llvm::StringRef needed : llvm::split(needs, ','))
      CORDON_TRY(LoadModule(needed.str()));
  }
  if (::syscall(SYS_init_module, module.data(), module.size(), "") == 0 || errno == EEXIST)
    return llvm::Error::success();
  return SysError("load the module", name);
}

llvm::Error MountImage() {
  CORDON_TRY(LoadModule("virtio_blk"));
  CORDON_TRY(LoadModule("crc32c_generic"));  // ext4 needs it without saying so in `depends`.
  const UniqueFd disk = Retry([] { return UniqueFd(::open("/dev/vda", O_RDONLY | O_CLOEXEC)); });
  struct Format {
    const char* type;
    off_t offset;
    std::string_view magic;
  };
  for (const auto& [type, offset, magic] : {Format{"squashfs", 0, "hsqs"},
                                            {"erofs", 1024, "\xe2\xe1\xf5\xe0"},
                                            {"ext4", 1080, "\x53\xef"}}) {
    std::string found(magic.size(), '\0');
    if (::pread(disk.get(), found.data(), found.size(), offset) < 0 || found != magic) continue;
    CORDON_TRY(LoadModule(type));
    return Mount("/dev/vda", enforcer::vm::kImageFiles, type, MS_RDONLY | MS_NODEV);
  }
  return MakeError("the `image` holds no ext4, EROFS or SquashFS file system");
}

llvm::Expected<UniqueFd> OpenPort(Transport transport, int port) {
  if (transport == Transport::kSerial) return Retry([&] { return TrySerialPort(port); });
  UniqueFd socket(::socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_vm host{
      .svm_family = AF_VSOCK, .svm_port = static_cast<unsigned>(port), .svm_cid = VMADDR_CID_HOST};
  const timeval patience{60, 0};
  if (!socket ||
      ::setsockopt(socket.get(), AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &patience,
                   sizeof patience) != 0 ||
      ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&host), sizeof host) != 0) {
    return SysError("connect to the host's port", std::to_string(port));
  }
  return socket;
}

llvm::Error Reseed(const std::string& entropy) {
  struct {
    int bits;
    int size;
    std::array<char, 64> bytes;
  } seed{};
  seed.size = static_cast<int>(entropy.copy(seed.bytes.data(), seed.bytes.size()));
  seed.bits = 8 * seed.size;
  const UniqueFd random(::open("/dev/urandom", O_WRONLY | O_CLOEXEC));
  if (::ioctl(random.get(), RNDADDENTROPY, &seed) == 0 && ::ioctl(random.get(), RNDRESEEDCRNG) == 0)
    return llvm::Error::success();
  return SysError("reseed", "the guest's generator");
}

llvm::Error SetClock(int64_t nanoseconds) {
  const timespec now{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  if (::clock_settime(CLOCK_REALTIME, &now) == 0) return llvm::Error::success();
  return SysError("set", "the guest's clock");
}

}  // namespace cordon::guest
