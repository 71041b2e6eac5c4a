// What a target or a host may be unable to enforce. Cordon never drops a feature by itself: the
// user must name it, and the name is recorded in the manifest or the signed record.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace cordon {

enum class Feature {
  kAlerts,
  kApprovals,
  kAudit,
  kBandwidthLimit,
  kBudgets,
  kCapabilities,
  kCpuLimit,
  kDevices,
  kEnv,
  kFileSizeLimit,
  kFilesLimit,
  kHide,
  kHostRules,
  kHostname,
  kHttpRules,
  kIoLimit,
  kIsolation,
  kKeep,
  kKvm,
  kLandlock,
  kMcp,
  kMemoryLimit,
  kMinimum,
  kMountNamespace,
  kMounts,
  kNetwork,
  kNoexec,
  kOptionalMounts,
  kOutputLimit,
  kOverlay,
  kPidNamespace,
  kPidsLimit,
  kProtect,
  kPtrace,
  kPublish,
  kPython,
  kRoot,
  kSecrets,
  kSockets,
  kSwapLimit,
  kSyscallActions,
  kSyscallConditions,
  kSyscalls,
  kTerminal,
  kTimeLimit,
  kTmpfsSize,
  kUntilRead,
  kUser,
};

// The names that --accept-missing takes. They are stable.
std::string_view FeatureName(Feature feature);

class AcceptMissing {
 public:
  AcceptMissing() = default;
  AcceptMissing(std::initializer_list<Feature> features) : accepted_(features) {}

  static llvm::Expected<AcceptMissing> Parse(std::span<const std::string> names);

  // Whether the user agreed to go on without `feature`. If so, it is recorded as missing.
  bool Waive(Feature feature);

  // The features that were both accepted and found missing, sorted.
  std::vector<std::string> MissingNames() const;

 private:
  std::set<Feature> accepted_;
  std::set<Feature> missing_;
};

}  // namespace cordon
