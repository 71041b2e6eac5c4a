#include "compiler/policy/kernel_abi.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>

#include <seccomp.h>

#include "support/sha256.h"
#include "support/testing/catch.h"
#include "support/unique_fd.h"

namespace cordon {
namespace {

std::string Signature(Arch arch, std::string_view syscall) {
  std::string text;
  for (const auto& [name, width] : SyscallArgs(arch, syscall)) {
    text.append(text.empty() ? "" : " ").append(name);
    text += ":" + std::to_string(static_cast<int>(width));
  }
  return text;
}

TEST_CASE("every syscall that libseccomp knows has the same number here") {
  for (const Arch arch : kArchs) {
    size_t known = 0;
    for (uint32_t number = 0; number <= LastSyscallNumber(arch); ++number) {
      char* const raw = seccomp_syscall_resolve_num_arch(AuditArch(arch), static_cast<int>(number));
      if (raw == nullptr) continue;
      const std::string name = raw;
      std::free(raw);
      CAPTURE(ArchName(arch), name);
      CHECK(SyscallNumber(arch, name) == number);
      CHECK(SyscallName(arch, number) == name);
      ++known;
    }
    CHECK(known > 280);
  }
}

TEST_CASE("newer, absent and foreign syscalls") {
  CHECK(SyscallNumber(Arch::kX86_64, "uretprobe") == 335U);
  CHECK(SyscallNumber(Arch::kAarch64, "mseal") == 462U);
  CHECK(SyscallName(Arch::kX86_64, 471) == "rseq_slice_yield");
  CHECK_FALSE(SyscallName(Arch::kX86_64, 400));
  CHECK_FALSE(SyscallName(Arch::kX86_64, 472));
  CHECK_FALSE(SyscallNumber(Arch::kAarch64, "open"));
  CHECK_FALSE(SyscallNumber(Arch::kX86_64, "socketcall"));
  CHECK(std::ranges::binary_search(SyscallNames(), "socketcall"));
}

TEST_CASE("arguments have the kernel's order and widths") {
  CHECK(Signature(Arch::kX86_64, "socket") == "domain:32 type:32 protocol:32");
  CHECK(Signature(Arch::kX86_64, "openat") == "dirfd:32 pathname:64 flags:32 mode:16");
  CHECK(Signature(Arch::kX86_64, "ioctl") == "fd:32 request:32 arg:64");
  CHECK(Signature(Arch::kX86_64, "mmap") == "addr:64 length:64 prot:64 flags:64 fd:32 offset:64");
  CHECK(Signature(Arch::kX86_64, "clone") == "flags:32 stack:64 parent_tid:64 child_tid:64 tls:64");
  CHECK(Signature(Arch::kAarch64, "clone") ==
        "flags:32 stack:64 parent_tid:64 tls:64 child_tid:64");
  for (const std::string_view syscall : SyscallNames()) {
    CAPTURE(syscall);
    std::set<std::string_view> names;
    for (const SyscallArg& arg : SyscallArgs(kHostArch, syscall)) {
      CHECK(names.insert(arg.name).second);
    }
    CHECK(names.size() <= 6);
  }
}

TEST_CASE("the kernel ignores the upper half of arguments that it declares as long") {
  constexpr uint64_t kJunk = uint64_t{0xdead} << 32;
  const UniqueFd file(::memfd_create("widths", MFD_CLOEXEC));
  char byte = 'x';
  const iovec part{&byte, 1};
  REQUIRE(::syscall(SYS_writev, kJunk | file.get(), &part, 1L) == 1);
  // Debian's Linux 6.12 for aarch64 refuses such a count. Either way, no other count takes effect.
  const long written = ::syscall(SYS_writev, long{file.get()}, &part, kJunk | 1);
  CHECK((written == 1 || (written == -1 && errno == EINVAL)));
  const long mapped =
      ::syscall(SYS_mmap, 0L, 1L, long{PROT_READ}, long{MAP_SHARED}, kJunk | file.get(), 0L);
  REQUIRE(mapped != -1);
  CHECK(*reinterpret_cast<char*>(mapped) == 'x');
  ::munmap(reinterpret_cast<void*>(mapped), 1);
  CHECK(Signature(kHostArch, "writev") == "fd:32 iov:64 iovcnt:32");
}

TEST_CASE("constants are those of the system's headers") {
#define ROW(name) {#name, name}
  // clang-format off
  const std::pair<std::string_view, int64_t> rows[] = {
      ROW(AF_UNIX), ROW(AF_PACKET), ROW(AF_VSOCK), ROW(SOCK_RAW), ROW(SOCK_CLOEXEC), ROW(O_CREAT),
      ROW(O_DIRECTORY), ROW(O_TMPFILE), ROW(O_NOFOLLOW), ROW(CLONE_NEWUSER), ROW(CLONE_IO),
      ROW(PROT_EXEC), ROW(MAP_FIXED_NOREPLACE), ROW(MADV_FREE), ROW(F_DUPFD_CLOEXEC), ROW(SIGSYS),
      ROW(PR_SET_NO_NEW_PRIVS), ROW(PR_SET_PTRACER), ROW(TIOCSTI), ROW(TIOCLINUX), ROW(TIOCGPTN),
      ROW(TCGETS), ROW(FIONREAD), ROW(FUTEX_WAIT_BITSET_PRIVATE),
      ROW(SECCOMP_FILTER_FLAG_NEW_LISTENER), ROW(PER_LINUX32), ROW(SOL_SOCKET), ROW(SO_REUSEADDR),
      ROW(IPPROTO_TCP), ROW(NETLINK_AUDIT), ROW(AT_FDCWD), ROW(AT_EMPTY_PATH), ROW(MS_BIND),
      ROW(RLIMIT_NOFILE), ROW(S_IFIFO), ROW(S_ISUID), ROW(PTRACE_SEIZE), ROW(ENOSYS)};
  // clang-format on
#undef ROW
  for (const auto& [name, value] : rows) {
    CAPTURE(name);
    CHECK(ConstantValue(kHostArch, name) == value);
  }
  // Newer headers clear more flags in this mask, and a policy's meaning must not follow the
  // builder's.
  CHECK(ConstantValue(kHostArch, "FUTEX_CMD_MASK") == ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME));
  CHECK(ConstantValue(Arch::kX86_64, "O_DIRECTORY") == 0200000);
  CHECK(ConstantValue(Arch::kAarch64, "O_DIRECTORY") == 040000);
  CHECK_FALSE(ConstantValue(kHostArch, "AF_"));
}

TEST_CASE("an argument knows its constants") {
  const ArgConstants types = ConstantsFor(kHostArch, "socket", 1);
  CHECK(types.flags);
  CHECK(std::ranges::find(types.names, "SOCK_RAW") < std::ranges::find(types.names, "SOCK_DGRAM"));
  const ArgConstants domains = ConstantsFor(kHostArch, "socket", 0);
  CHECK_FALSE(domains.flags);
  CHECK(std::ranges::count(domains.names, "AF_UNIX") == 1);
  CHECK(std::ranges::count(domains.names, "AF_LOCAL") == 0);
  CHECK(ConstantsFor(kHostArch, "socket", 5).names.empty());
}

TEST_CASE("errnos and capabilities are those of the system") {
  for (uint16_t number = 1; number <= EHWPOISON; ++number) {
    const char* const name = ::strerrorname_np(number);
    CAPTURE(number);
    CHECK(ErrnoName(number).value_or("") == (name == nullptr ? "" : name));
    if (name != nullptr) CHECK(ErrnoNumber(name) == number);
  }
  CHECK(ErrnoNumber("EWOULDBLOCK") == EAGAIN);
  CHECK_FALSE(ErrnoNumber("EFD_CLOEXEC"));
  CHECK(CapabilityNumber("net_bind_service") == unsigned{CAP_NET_BIND_SERVICE});
  CHECK(CapabilityNumber("sys_admin") == unsigned{CAP_SYS_ADMIN});
  CHECK(CapabilityNumber("checkpoint_restore") == unsigned{CAP_CHECKPOINT_RESTORE});
}

TEST_CASE("released groups never change") {
  std::string all;
  for (const std::string_view group :
       {"aio",    "basic-io", "clock-set", "credentials", "debug", "events", "file-io", "io-uring",
        "ipc",    "keyring",  "memory",    "module",      "mount", "numa",   "process", "raw-io",
        "reboot", "sandbox",  "signals",   "sockets",     "swap",  "time"}) {
    all.append("@").append(group);
    for (const std::string_view syscall : SyscallGroup(group)) all.append(" ").append(syscall);
  }
  CHECK(Sha256Hex(all) == "1c4e6ecc3222f016a83956aa5bb3ce8d5f69a97db2bc4d0915af53508a82d4e0");
}

TEST_CASE("everyday groups hold real calls, and none that widens a sandbox") {
  const std::set<std::string_view> withheld = {
      "bpf",         "clone",      "clone3",  "io_uring_setup", "ioctl",
      "keyctl",      "mknod",      "mknodat", "mount",          "open_by_handle_at",
      "personality", "prctl",      "ptrace",  "seccomp",        "setns",
      "socket",      "socketpair", "unshare", "userfaultfd"};
  for (const std::string_view group : {"basic-io", "file-io", "memory", "process", "signals",
                                       "time", "events", "sockets", "credentials", "ipc"}) {
    for (const std::string_view syscall : SyscallGroup(group)) {
      CAPTURE(group, syscall);
      CHECK_FALSE(withheld.contains(syscall));
    }
  }
  for (const std::string_view group : SyscallGroupNames()) {
    for (const std::string_view syscall : SyscallGroup(group)) {
      CAPTURE(group, syscall);
      CHECK(SyscallNumber(Arch::kX86_64, syscall));
    }
  }
  CHECK(std::ranges::includes(SyscallGroup("file-io"), SyscallGroup("basic-io")));
}

}  // namespace
}  // namespace cordon
