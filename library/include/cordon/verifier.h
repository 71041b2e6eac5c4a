// Cordon's verifier. `public_key` is the path of a PEM file, which must not come from the same
// place as what is verified. Nothing is written.
//
// Within v1, a later release may add members at the end of a struct, so rebuild when you upgrade.
#pragma once

#include <string>
#include <vector>

namespace cordon {
inline namespace v1 {

struct VerifyResult {
  bool ok = false;
  std::vector<std::string> problems;  // For a person. Empty exactly if `ok`.
};

// A compiled and signed policy, as `cordon verify` checks it.
[[nodiscard]] VerifyResult VerifyPolicyBundle(const std::string& folder,
                                              const std::string& public_key);

// A store's ledger and one run, or each run if `run` is empty, as `cordon audit verify` checks
// them. A run that has not finished is a problem. The index, which is derived, is not read.
[[nodiscard]] VerifyResult VerifyStore(const std::string& folder, const std::string& public_key,
                                       const std::string& run = {});

// What `cordon audit bundle` wrote.
[[nodiscard]] VerifyResult VerifyEvidenceBundle(const std::string& folder,
                                                const std::string& public_key);

}  // namespace v1
}  // namespace cordon
