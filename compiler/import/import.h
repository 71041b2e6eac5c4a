// Turns another tool's seccomp profile into a policy that gives the same verdicts.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/kernel_abi.h"
#include "support/error.h"

namespace cordon {

enum class ProfileFormat {
  kOci,               // Docker, Podman and OCI: a bare profile or a whole config.json.
  kFirecracker,       // seccompiler's JSON.
  kMinijail,          // As libminijail reads it.
  kMinijailCompiler,  // As compile_seccomp_policy.py reads it.
};

inline constexpr std::array<std::string_view, 4> kProfileFormatNames = {
    "oci", "firecracker", "minijail", "minijail-compiler"};
std::optional<ProfileFormat> ParseProfileFormat(std::string_view name);

struct ImportOptions {
  std::optional<ProfileFormat> format;  // Detected if absent.
  Arch arch = kHostArch;
  std::string name;  // The policy's name, or the one Firecracker thread to import. May be empty.

  // OCI only.
  std::vector<std::string> cap_add;   // Changes to Docker's default capabilities: "SYS_ADMIN",
  std::vector<std::string> cap_drop;  // "CAP_SYS_ADMIN" or "ALL", in any letter case.
  std::string kernel;                 // "5.10", for `minKernel`. Empty is newer than any.
  bool runc_enosys = false;           // ENOSYS above the last syscall that the profile names.

  // minijail only.
  std::vector<std::string> include_dirs;
};

struct ImportedPolicy {
  std::string text;                   // It passes `cordon check`.
  std::vector<std::string> warnings;  // Whole lines, safe to print.
};

inline constexpr size_t kMaxProfileBytes = 8 << 20;

llvm::Expected<ImportedPolicy> ImportFile(const std::string& path, const ImportOptions& options);

// `path` names the policy and the places of warnings, and is where includes are looked for.
llvm::Expected<ImportedPolicy> ImportText(const std::string& path, std::string_view bytes,
                                          const ImportOptions& options);

}  // namespace cordon
