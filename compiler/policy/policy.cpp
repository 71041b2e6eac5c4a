#include "compiler/policy/policy.h"

#include <algorithm>
#include <array>

namespace cordon {
namespace {

constexpr std::array<std::string_view, 5> kIsolationNames = {"language", "process", "namespace",
                                                             "gvisor", "microvm"};
constexpr std::array<std::string_view, 8> kMountKindNames = {"read",   "write",  "tmpfs", "overlay",
                                                             "device", "socket", "file",  "keep"};
constexpr std::array<std::string_view, 8> kActionNames = {"allow", "log",  "trace",       "ask",
                                                          "deny",  "trap", "kill-thread", "kill"};
constexpr std::array<std::string_view, 4> kFileAuditNames = {"off", "writes", "denied", "all"};
constexpr std::array<std::string_view, 3> kAnomalyNames = {"new-host", "new-program",
                                                           "more-bytes-out"};

}  // namespace

std::string_view IsolationName(Isolation isolation) {
  return kIsolationNames[static_cast<size_t>(isolation)];
}

std::optional<Isolation> ParseIsolation(std::string_view name) {
  const auto* const found = std::ranges::find(kIsolationNames, name);
  if (found == kIsolationNames.end()) return std::nullopt;
  return static_cast<Isolation>(found - kIsolationNames.begin());
}

std::string_view MountKindName(MountKind kind) {
  return kMountKindNames[static_cast<size_t>(kind)];
}

std::string_view ActionName(Action action) { return kActionNames[static_cast<size_t>(action)]; }

std::string_view FileAuditName(FileAudit depth) {
  return kFileAuditNames[static_cast<size_t>(depth)];
}

std::string_view AnomalyName(Anomaly anomaly) {
  return kAnomalyNames[static_cast<size_t>(anomaly)];
}

std::string Path::ToString() const {
  if (base == Base::kRoot) return "/" + rest;
  if (base == Base::kVariable) return "$" + rest;
  const std::string start = base == Base::kHome ? "~" : ".";
  return rest.empty() ? start : start + "/" + rest;
}

bool Overrides(const std::vector<LineageEntry>& lineage, const Origin& child,
               const Origin& parent) {
  return std::ranges::count(lineage.at(child.policy).ancestors, parent.policy) > 0;
}

}  // namespace cordon
