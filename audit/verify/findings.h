// The results of verifying the ledger, a run or the index.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace cordon::audit {

// From best to worst.
enum class Trust {
  kVerified,
  kPruned,  // Its journal is gone, and a signed entry says so.
  kRunning,
  kUnfinished,   // A crash leaves this state, so tampering can imitate it.
  kUnconfirmed,  // The run has no problem of its own, but the ledger failed verification.
  kFailed,
};

std::string_view Name(Trust trust);

struct Findings {
  // Keeps the worse status.
  void Add(Trust trust, std::string problem);
  void FailOn(llvm::Error error);

  Trust status = Trust::kVerified;
  std::vector<std::string> problems;
};

struct RunFindings : Findings {
  std::string run;
  uint64_t events = 0;
  uint64_t signed_events = 0;  // How many events, from the first on, a valid signature covers.
  std::string root;            // The Merkle root of the journal as it was found, in hex.
  std::chrono::steady_clock::duration hashing{};  // Spent on reading and hashing the journal.
};

struct Verification {
  Trust Worst() const;

  Findings ledger;
  std::vector<RunFindings> runs;
};

// "WHAT is not valid: …".
llvm::Error NotValid(const std::string& what, llvm::Error error);

}  // namespace cordon::audit
