// One HTML page about some runs, which needs no other file and is forbidden to load any.
#pragma once

#include <string>

#include "audit/review/store_source.h"
#include "audit/signing/keys.h"
#include "audit/verify/findings.h"

namespace cordon::audit {

struct ReportKey {
  PublicKey key;
  bool pinned = false;  // Whether the key came from outside the store.
};

struct Report {
  std::string page;
  Trust status = Trust::kFailed;  // The worst status of the ledger, the index and the runs.
};

llvm::Expected<Report> MakeReport(StoreSource& source, const RunFilter& filter,
                                  const ReportKey& key);

}  // namespace cordon::audit
