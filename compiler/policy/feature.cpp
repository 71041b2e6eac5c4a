#include "compiler/policy/feature.h"

#include <algorithm>
#include <array>

#include "support/text.h"

namespace cordon {
namespace {

constexpr auto kNames = std::to_array<std::string_view>({"alerts",
                                                         "approvals",
                                                         "audit",
                                                         "bandwidth-limit",
                                                         "budgets",
                                                         "capabilities",
                                                         "cpu-limit",
                                                         "devices",
                                                         "env",
                                                         "file-size-limit",
                                                         "files-limit",
                                                         "hide",
                                                         "host-rules",
                                                         "hostname",
                                                         "http-rules",
                                                         "io-limit",
                                                         "isolation",
                                                         "keep",
                                                         "kvm",
                                                         "landlock",
                                                         "mcp",
                                                         "memory-limit",
                                                         "minimum",
                                                         "mount-namespace",
                                                         "mounts",
                                                         "network",
                                                         "noexec",
                                                         "optional-mounts",
                                                         "output-limit",
                                                         "overlay",
                                                         "pid-namespace",
                                                         "pids-limit",
                                                         "protect",
                                                         "ptrace",
                                                         "publish",
                                                         "python",
                                                         "root",
                                                         "secrets",
                                                         "sockets",
                                                         "swap-limit",
                                                         "syscall-actions",
                                                         "syscall-conditions",
                                                         "syscalls",
                                                         "terminal",
                                                         "time-limit",
                                                         "tmpfs-size",
                                                         "until-read",
                                                         "user"});

}  // namespace

std::string_view FeatureName(Feature feature) { return kNames[static_cast<size_t>(feature)]; }

llvm::Expected<AcceptMissing> AcceptMissing::Parse(std::span<const std::string> names) {
  AcceptMissing result;
  for (const std::string& name : names) {
    const auto* const found = std::ranges::find(kNames, name);
    if (found == kNames.end()) {
      std::string message = "--accept-missing: unknown feature " + Quoted(name) + "; it takes";
      for (const std::string_view known : kNames) {
        message.append(known == kNames.front() ? " " : ", ").append(known);
      }
      return MakeError(message);
    }
    result.accepted_.insert(static_cast<Feature>(found - kNames.begin()));
  }
  return result;
}

bool AcceptMissing::Waive(Feature feature) {
  if (!accepted_.contains(feature)) return false;
  missing_.insert(feature);
  return true;
}

std::vector<std::string> AcceptMissing::MissingNames() const {
  std::vector<std::string> names;
  names.reserve(missing_.size());
  for (const Feature feature : missing_) names.emplace_back(FeatureName(feature));
  return names;
}

}  // namespace cordon
