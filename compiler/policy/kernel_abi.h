// What the kernel calls things, by architecture: syscalls, their arguments, constants, errnos and
// capabilities. The tables are ours, so a policy means the same on every host that compiles it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace cordon {

enum class Arch { kX86_64, kAarch64 };
inline constexpr std::array kArchs = {Arch::kX86_64, Arch::kAarch64};

#if defined(__x86_64__)
inline constexpr Arch kHostArch = Arch::kX86_64;
#elif defined(__aarch64__)
inline constexpr Arch kHostArch = Arch::kAarch64;
#endif

std::string_view ArchName(Arch arch);  // "x86_64", "aarch64"
std::optional<Arch> ParseArch(std::string_view name);
uint32_t AuditArch(Arch arch);  // The value of seccomp_data::arch.

// On x86-64, numbers from here up belong to the x32 ABI or to no call at all.
inline constexpr uint32_t kFirstX32Number = 0x40000000;

// Empty where the architecture lacks the call.
std::optional<uint32_t> SyscallNumber(Arch arch, std::string_view name);
std::optional<std::string_view> SyscallName(Arch arch, uint32_t number);
uint32_t LastSyscallNumber(Arch arch);

// Every name that a policy may use, sorted. Some exist only on architectures that we do not target.
std::span<const std::string_view> SyscallNames();

// The calls in `@name`, given without its `@`. Empty if there is no such group.
std::span<const std::string_view> SyscallGroup(std::string_view name);
std::span<const std::string_view> SyscallGroupNames();

enum class ArgWidth { k16 = 16, k32 = 32, k64 = 64 };  // How much of the register the kernel reads.

constexpr uint64_t WidthMask(ArgWidth width) {
  return ~uint64_t{0} >> (64 - static_cast<int>(width));
}

struct SyscallArg {
  std::string_view name;  // As in the manual page.
  ArgWidth width;
};

// In the raw syscall's order, which can differ between architectures (clone).
std::vector<SyscallArg> SyscallArgs(Arch arch, std::string_view syscall);

// Negative constants, such as AT_FDCWD, are negative here. Errnos are constants too.
std::optional<int64_t> ConstantValue(Arch arch, std::string_view name);
std::span<const std::string_view> ConstantNames();

// The constants that are meant for one argument, so that a value can be printed by name.
struct ArgConstants {
  bool flags = false;  // Whether they combine with `|`.
  std::vector<std::string_view> names;
};
ArgConstants ConstantsFor(Arch arch, std::string_view syscall, unsigned arg_index);

std::optional<uint16_t> ErrnoNumber(std::string_view name);  // "EPERM"
std::optional<std::string_view> ErrnoName(uint16_t number);
std::span<const std::string_view> ErrnoNames();

// Lower case and without "cap_". A name's index is its number.
std::span<const std::string_view> CapabilityNames();
std::optional<unsigned> CapabilityNumber(std::string_view name);

}  // namespace cordon
