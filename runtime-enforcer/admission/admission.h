// The one way in for a policy that is about to be enforced, at a run's start and at each reload.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "audit/store/run_facts.h"
#include "compiler/check/load.h"
#include "support/error.h"

namespace cordon::enforcer {

struct AdmissionRequest {
  std::string path;  // A policy file or a bundle's folder.
  LoadOptions load;
  std::vector<std::string> trust;           // --trust: files of public keys.
  std::vector<std::string> accept_missing;  // As typed.
};

struct Admission {
  // Has no policy if that has errors or passes the host's ceiling; its diagnostics then say why.
  LoadedPolicy loaded;
  std::optional<audit::BundleFacts> bundle;
  std::string host_config_digest;  // Empty if the host has no config.
  // Keys, the signature and the host's config. A workload that could rewrite them would choose what
  // the next run trusts.
  std::vector<std::string> trust_files;
};

// Loads the policy under what the request and the host's config demand. An Error is a refusal.
llvm::Expected<Admission> Admit(const AdmissionRequest& request);

}  // namespace cordon::enforcer
