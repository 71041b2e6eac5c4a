// A checked policy: its parents' rules merged in, its params substituted, and every rule with the
// place where it was written. Host paths are not resolved, so it is the same on every machine.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/audit_rules.h"
#include "compiler/policy/network_rules.h"
#include "compiler/policy/origin.h"
#include "compiler/policy/path.h"
#include "compiler/policy/runtime_rules.h"
#include "compiler/policy/syscall_rules.h"

namespace cordon {

// From the weakest to the strongest. level_traits.h says what each can do.
enum class Isolation { kLanguage, kProcess, kNamespace, kGvisor, kMicrovm };

std::string_view IsolationName(Isolation isolation);
std::optional<Isolation> ParseIsolation(std::string_view name);

// What the workload's output may do to the caller's terminal, from the least to the most.
enum class TerminalAccess { kFiltered, kClipboard, kUnfiltered };

inline constexpr std::array<std::string_view, 3> kTerminalAccessNames = {"filtered", "clipboard",
                                                                         "unfiltered"};

inline std::string_view TerminalAccessName(TerminalAccess access) {
  return kTerminalAccessNames.at(static_cast<size_t>(access));
}

enum class MountKind { kRead, kWrite, kTmpfs, kOverlay, kDevice, kSocket, kFile, kKeep };

std::string_view MountKindName(MountKind kind);

// Whether a mount of this kind shows the user's own files.
constexpr bool HasHostSource(MountKind kind) {
  return kind != MountKind::kTmpfs && kind != MountKind::kFile && kind != MountKind::kKeep;
}

struct Mount {
  MountKind kind = MountKind::kRead;
  Path source;  // Unused without HasHostSource. A run sets a kKeep's to its kept folder.
  Path target;  // Without `at`, the same as `source`.
  bool optional = false;
  bool noexec = false;
  std::optional<uint64_t> size;  // In bytes, for kTmpfs and kOverlay.
  std::string content;           // For kFile.
  Origin origin;
};

// `hide` or `protect`.
struct Cover {
  enum class Kind { kHide, kProtect };
  Kind kind = Kind::kHide;
  Path pattern;  // A glob, in which a backslash makes the next character literal.
  bool optional = false;
  Origin origin;
};

struct CapabilityRule {
  std::string name;  // One of CapabilityNames().
  bool allow = true;
  Origin origin;
};

// An absent limit is unbounded.
struct Limits {
  std::optional<Setting<uint64_t>> memory;  // In bytes.
  std::optional<Setting<uint64_t>> cpu;     // In thousandths of a core.
  std::optional<Setting<uint64_t>> pids;
  std::optional<Setting<uint64_t>> files;  // Open descriptors of each process.
  std::optional<Setting<std::chrono::milliseconds>> time;
  // In bytes, on top of `memory`, and never without it. If absent while `memory` is set, it is 0.
  std::optional<Setting<uint64_t>> swap;
  std::optional<Setting<uint64_t>> io;         // In bytes a second, for each direction.
  std::optional<Setting<uint64_t>> file_size;  // In bytes.
  std::optional<Setting<uint64_t>> output;     // In bytes of standard output and error together.
};

struct User {
  std::string name;
  uint32_t uid = 1000;
};

// What replaces the host's system files.
struct Root {
  Path path;           // A host folder, or an OCI image layout in one.
  std::string digest;  // "sha256:…", or empty.
};

// A file on the host, and the digest that it must have.
struct PinnedFile {
  Path path;
  std::string digest;  // "sha256:…"
};

// The `vm` section. Omitted values come from the prepared image and the policy's limits.
struct VmSettings {
  std::optional<Setting<PinnedFile>> kernel;
  std::optional<Setting<PinnedFile>> initrd;  // For a kernel whose drivers are modules.
  std::optional<Setting<PinnedFile>> image;   // The guest's system files.
  std::optional<Setting<uint64_t>> cpus;
  std::optional<Setting<uint64_t>> memory;     // In bytes, the guest's kernel included.
  std::optional<Setting<uint64_t>> disk;       // In bytes, for all that the guest may write.
  std::optional<Setting<uint64_t>> bandwidth;  // In bytes a second, for each direction.
};

// One lint of a `waive` statement.
struct Waiver {
  std::string lint;
  std::string reason;
  Origin origin;
};

struct EnvRule {
  std::string name;
  std::optional<std::string> value;  // Absent for `pass`.
  Origin origin;
};

struct SourceFile {
  std::string name;  // Relative to the folder of the main file, or "std/NAME.cordon".
  std::string text;
  bool builtin = false;
};

struct Param {
  std::string name;
  std::optional<std::string>
      value;  // Absent while it is still required; rules then hold "${name}".
  std::optional<Path> under;
  Origin origin;
};

struct LineageEntry {
  std::string name;
  std::vector<uint32_t> ancestors;  // Indices of all that it extends, directly or not.
};

struct Policy;

// A policy that bounds another. Its origins refer to its own lineage and sources.
struct Ceiling {
  std::shared_ptr<const Policy> policy;
  // The position of the name after `within`. Empty for a ceiling imposed from outside.
  Origin origin;
};

struct Policy {
  std::string name;
  // The policy itself, then what it extends. Each comes before all of its ancestors.
  std::vector<LineageEntry> lineage;
  std::vector<SourceFile> sources;  // The main file first.
  std::vector<Param> params;

  Setting<Isolation> isolation{Isolation::kMicrovm};
  std::optional<Setting<Path>> workdir;
  std::vector<CapabilityRule> capabilities;
  SyscallRules syscalls;
  std::vector<Mount> mounts;  // Leaves out the mounts that a child replaced.
  std::vector<Cover> covers;
  NetworkRules network;
  Limits limits;
  std::vector<EnvRule> env;  // One for each name.
  std::optional<Setting<User>> user;
  std::optional<Setting<std::string>> hostname;
  std::optional<Setting<Root>> root;
  AuditRules audit;
  VmSettings vm;
  std::vector<PythonRule> python;
  std::vector<Minimum> minimums;
  std::optional<Setting<TerminalAccess>> terminal;  // kFiltered, if absent.
  std::optional<McpRules> mcp;

  std::vector<Waiver> waivers;
  // Includes its ancestors' ceilings, and the ceilings' own. Each has been proved.
  std::vector<Ceiling> ceilings;
};

inline TerminalAccess TerminalAccessOf(const Policy& policy) {
  return policy.terminal ? policy.terminal->value : TerminalAccess::kFiltered;
}

// Whether a rule at `child` may replace one at `parent`.
bool Overrides(const std::vector<LineageEntry>& lineage, const Origin& child, const Origin& parent);

}  // namespace cordon
