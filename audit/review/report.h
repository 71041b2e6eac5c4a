// One HTML page about some runs, which needs no other file and is forbidden to load any.
#pragma once

#include <string>

#include "audit/review/store_source.h"
#include "audit/signing/keys.h"
#include "audit/verify/findings.h"

namespace cordon::audit {

struct ReportKey {
  PublicKey key;
  bool pinned = false;  // Whether it came from elsewhere than the store.
};

struct Report {
  std::string page;
  Trust status = Trust::kFailed;  // The worst of the ledger's, the index's and the runs'.
};

llvm::Expected<Report> MakeReport(StoreSource& source, const RunFilter& filter,
                                  const ReportKey& key);

}  // namespace cordon::audit
