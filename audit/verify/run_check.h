// Checks one run's files against its entries in the ledger. Whether those entries are genuine is
// for the caller to establish: by the whole ledger, or by proofs of inclusion.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "audit/journal/merkle_proof.h"
#include "audit/verify/catalog.h"
#include "audit/verify/findings.h"
#include "audit/verify/held_checkpoints.h"
#include "audit/verify/key_history.h"

namespace cordon::audit {

// A head whose signature has been checked.
struct SignedHead : TreeHead {
  std::string signer;  // For messages, such as "its record".
};

// What the checks of a store's runs share.
struct RunContext {
  StorePaths store;  // For its policies.
  KeyHistory keys;
  std::string origin;                                   // The ledger's.
  uint64_t committed = UINT64_MAX;                      // How many lines of the ledger count.
  std::map<std::string, std::vector<SignedHead>> held;  // By run.
  std::map<std::string, std::string> policy_problems;   // By digest. Empty for a sound one.
};

RunFindings CheckRun(const CatalogRun& run, RunContext& context);

// Checks the signatures of `held`. Adds the heads of runs to the context, and returns the ledger's.
std::vector<SignedHead> OpenHeld(std::span<const HeldCheckpoint> held, RunContext& context,
                                 Findings& findings);

}  // namespace cordon::audit
