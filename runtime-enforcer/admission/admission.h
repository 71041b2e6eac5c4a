// The only entry point for loading a policy that is about to be enforced, at a run's start and at
// each reload.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <optional>
#include <string>
#include <vector>

#include "audit/store/run_facts.h"
#include "compiler/policy/policy.h"
#include "support/error.h"

namespace cordon::enforcer {

// The host administrator's requirements for every run. No flag or variable can change this path.
inline constexpr const char* kHostConfigPath = "/etc/cordon/host.json";

// Whether the path exists. A dangling link counts as a broken config, not as an absent one.
inline bool HostHasConfig() {
  struct stat status;
  return ::lstat(kHostConfigPath, &status) == 0 || errno != ENOENT;
}

struct AdmissionRequest {
  struct Choice {
    std::string name;              // Which policy of the file. Empty for its only or main one.
    std::vector<std::string> set;  // "K=V"
  };

  std::string path;  // A policy file or a bundle's folder.
  Choice load;
  std::vector<std::string> trust;           // --trust: files of public keys.
  std::vector<std::string> accept_missing;  // As typed.
};

struct Admission {
  struct Loaded {
    std::optional<Policy> policy;  // Absent if it has errors, or exceeds the host's ceiling.
    // The files that were read, the main one first. A bundle's manifest is the second.
    std::vector<std::string> host_files;
    std::string diagnostics;  // Why there is no policy.
  };

  Loaded loaded;
  std::optional<audit::BundleFacts> bundle;
  std::string host_config_digest;  // Empty if the host has no config.
  // Keys, the signature and the host's config. A workload that could rewrite them would choose what
  // the next run trusts.
  std::vector<std::string> trust_files;
};

// Loads the policy under what the request and the host's config demand. An Error is a refusal.
llvm::Expected<Admission> Admit(const AdmissionRequest& request);

}  // namespace cordon::enforcer
