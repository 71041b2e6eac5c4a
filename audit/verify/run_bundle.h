// One run's evidence as a folder that verifies anywhere with only a public key. The ledger would
// reveal other runs, so the folder instead holds the run's own entries with proofs of their
// inclusion.
#pragma once

#include <span>
#include <string>

#include "audit/verify/verify.h"

namespace cordon::audit {

// Makes `folder`, whole or not at all. The run must have been verified, with `held` too. For each
// of the ledger's checkpoints in `held`, the bundle proves that the ledger has only grown since.
llvm::Error WriteRunBundle(const Catalog& catalog, const CatalogRun& run,
                           std::span<const HeldCheckpoint> held, const std::string& folder);

// It is an error if `folder` is no bundle at all.
llvm::Expected<Verification> VerifyRunBundle(const std::string& folder, const PublicKey& key,
                                             std::span<const HeldCheckpoint> held);

}  // namespace cordon::audit
