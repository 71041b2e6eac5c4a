// Checks one run's files against its entries in the ledger. The caller must establish that those
// entries are genuine, from the whole ledger or from inclusion proofs.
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
  std::string origin;                                   // The ledger's origin.
  uint64_t committed = UINT64_MAX;                      // How many lines of the ledger count.
  std::map<std::string, std::vector<SignedHead>> held;  // By run.
  // By digest. Empty for a policy with no problem.
  std::map<std::string, std::string> policy_problems;
};

RunFindings CheckRun(const CatalogRun& run, RunContext& context);

// Checks the signatures of `held`. Adds the runs' heads to the context, and returns the ledger's
// heads.
std::vector<SignedHead> OpenHeld(std::span<const HeldCheckpoint> held, RunContext& context,
                                 Findings& findings);

}  // namespace cordon::audit
