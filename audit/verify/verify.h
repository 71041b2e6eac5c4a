// Checks a store against one public key. The chain is: the checkpoint signs the ledger; the ledger
// fixes each journal's first line and each record's bytes; a record signs its journal's root and
// its policies' digests.
//
// A rewrite by the key's holder, or a rollback of the whole store, can be detected only with a
// checkpoint that was held elsewhere.
#pragma once

#include <functional>
#include <span>

#include "audit/signing/keys.h"
#include "audit/verify/catalog.h"
#include "audit/verify/findings.h"
#include "audit/verify/held_checkpoints.h"

namespace cordon::audit {

struct VerifyOptions {
  std::span<const HeldCheckpoint> held;
  // Called before each run is checked, so it can also show progress. If unset, every run is
  // checked.
  std::function<bool(const CatalogRun&)> wanted;
};

// Checks the ledger, and the run `only`, or every run if that is null. `key` is any key that the
// store has had.
Verification Verify(const Catalog& catalog, const PublicKey& key, const CatalogRun* only,
                    const VerifyOptions& options = {});

}  // namespace cordon::audit
