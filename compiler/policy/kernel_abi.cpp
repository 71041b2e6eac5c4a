// Architectures, syscalls and capabilities. Every index is built by the compiler, so a lookup is a
// binary search or an array access and nothing runs at start-up.
#include "compiler/policy/kernel_abi.h"

#include <linux/audit.h>

#include <algorithm>

namespace cordon {
namespace {

constexpr int16_t kAbsent = -1;

struct Syscall {
  std::string_view name;
  int16_t x86_64;
  int16_t aarch64;
  std::string_view args;

  constexpr int16_t Number(Arch arch) const { return arch == Arch::kX86_64 ? x86_64 : aarch64; }
};

constexpr Syscall kSyscalls[] = {
#include "compiler/policy/syscall_table.inc"
};

// The only call whose arguments have a different order on aarch64.
constexpr std::string_view kAarch64CloneArgs = "flags:32 stack parent_tid tls child_tid";

constexpr auto kSyscallNames = [] {
  std::array<std::string_view, std::size(kSyscalls)> names;
  std::ranges::transform(kSyscalls, names.begin(), &Syscall::name);
  return names;
}();
static_assert(std::ranges::is_sorted(kSyscallNames));

// New calls get the same number on every architecture.
constexpr uint32_t kLastNumber = std::ranges::max(kSyscalls, {}, &Syscall::x86_64).x86_64;
static_assert(kLastNumber == std::ranges::max(kSyscalls, {}, &Syscall::aarch64).aarch64);

// For each architecture and number, a row of kSyscalls.
constexpr auto kRowOfNumber = [] {
  std::array<std::array<int16_t, kLastNumber + 1>, kArchs.size()> rows{};
  for (const Arch arch : kArchs) {
    auto& of_arch = rows[static_cast<size_t>(arch)];
    of_arch.fill(kAbsent);
    for (size_t row = 0; row < std::size(kSyscalls); ++row) {
      const int16_t number = kSyscalls[row].Number(arch);
      if (number != kAbsent) of_arch[number] = static_cast<int16_t>(row);
    }
  }
  return rows;
}();

// clang-format off
constexpr std::string_view kCapabilities[] = {
    "chown", "dac_override", "dac_read_search", "fowner", "fsetid", "kill", "setgid", "setuid",
    "setpcap", "linux_immutable", "net_bind_service", "net_broadcast", "net_admin", "net_raw",
    "ipc_lock", "ipc_owner", "sys_module", "sys_rawio", "sys_chroot", "sys_ptrace", "sys_pacct",
    "sys_admin", "sys_boot", "sys_nice", "sys_resource", "sys_time", "sys_tty_config", "mknod",
    "lease", "audit_write", "audit_control", "setfcap", "mac_override", "mac_admin", "syslog",
    "wake_alarm", "block_suspend", "audit_read", "perfmon", "bpf", "checkpoint_restore"};
// clang-format on

const Syscall* FindSyscall(std::string_view name) {
  const Syscall* const found = std::ranges::lower_bound(kSyscalls, name, {}, &Syscall::name);
  return found != std::end(kSyscalls) && found->name == name ? found : nullptr;
}

SyscallArg ParseArg(std::string_view word) {
  const std::string_view name = word.substr(0, word.find(':'));
  if (word.ends_with(":16")) return {name, ArgWidth::k16};
  return {name, word.ends_with(":32") ? ArgWidth::k32 : ArgWidth::k64};
}

}  // namespace

std::string_view ArchName(Arch arch) { return arch == Arch::kX86_64 ? "x86_64" : "aarch64"; }

std::optional<Arch> ParseArch(std::string_view name) {
  for (const Arch arch : kArchs) {
    if (ArchName(arch) == name) return arch;
  }
  return std::nullopt;
}

uint32_t AuditArch(Arch arch) {
  return arch == Arch::kX86_64 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_AARCH64;
}

std::optional<uint32_t> SyscallNumber(Arch arch, std::string_view name) {
  const Syscall* const syscall = FindSyscall(name);
  if (syscall == nullptr || syscall->Number(arch) == kAbsent) return std::nullopt;
  return syscall->Number(arch);
}

std::optional<std::string_view> SyscallName(Arch arch, uint32_t number) {
  if (number > kLastNumber) return std::nullopt;
  const int16_t row = kRowOfNumber[static_cast<size_t>(arch)][number];
  if (row == kAbsent) return std::nullopt;
  return kSyscalls[row].name;
}

uint32_t LastSyscallNumber(Arch /*arch*/) { return kLastNumber; }

std::span<const std::string_view> SyscallNames() { return kSyscallNames; }

std::vector<SyscallArg> SyscallArgs(Arch arch, std::string_view syscall) {
  const Syscall* const found = FindSyscall(syscall);
  if (found == nullptr) return {};
  std::string_view rest =
      arch == Arch::kAarch64 && syscall == "clone" ? kAarch64CloneArgs : found->args;
  std::vector<SyscallArg> args;
  args.reserve(6);
  while (!rest.empty()) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    args.push_back(ParseArg(word));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  return args;
}

std::span<const std::string_view> CapabilityNames() { return kCapabilities; }

std::optional<unsigned> CapabilityNumber(std::string_view name) {
  const auto* const found = std::ranges::find(kCapabilities, name);
  if (found == std::end(kCapabilities)) return std::nullopt;
  return found - std::begin(kCapabilities);
}

}  // namespace cordon
