// Checks a store against one public key. The chain is: the checkpoint signs the ledger; the ledger
// fixes each journal's first line and each record's bytes; a record signs its journal's root and
// its policy's digest.
//
// It cannot see what the key's holder forged, nor a whole store put back to an earlier state.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "audit/review/catalog.h"
#include "audit/signing/keys.h"

namespace cordon::audit {

// From best to worst.
enum class Trust {
  kVerified,
  kRunning,
  kUnfinished,   // What a crash leaves, and so also what a cover-up can imitate.
  kUnconfirmed,  // A run with nothing wrong of its own, in a ledger that failed.
  kFailed,
};

std::string_view Name(Trust trust);

struct Findings {
  // Keeps the worse status.
  void Add(Trust trust, std::string problem);

  Trust status = Trust::kVerified;
  std::vector<std::string> problems;
};

struct RunFindings : Findings {
  std::string run;
  uint64_t events = 0;
};

struct Verification {
  Trust Worst() const;

  Findings ledger;
  std::vector<RunFindings> runs;
};

// Checks the ledger, and the run `only`, or every run if that is null.
Verification Verify(const Catalog& catalog, const PublicKey& key, const CatalogRun* only);

}  // namespace cordon::audit
