// Lists a store's runs from both its ledger and its folders, to reveal a run that is in only one of
// them. The list is a consistent snapshot, even while runs are in progress. Nothing in it has been
// verified, and reading it changes nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "audit/store/layout.h"
#include "audit/store/ledger_entry.h"

namespace cordon::audit {

struct NumberedEntry : LedgerEntry {
  uint64_t index = 0;  // Its line's index, from 0.
};

struct CatalogRun {
  std::string id;
  std::string date;
  RunPaths paths;
  std::optional<NumberedEntry> begin;
  std::optional<NumberedEntry> finish;
  std::optional<NumberedEntry> prune;
  bool running = false;
};

struct Catalog {
  StorePaths store;
  std::string ledger;
  std::vector<CatalogRun> runs;  // Oldest first.
  std::vector<NumberedEntry> breaks;
  std::vector<NumberedEntry> rotations;
  std::vector<uint64_t> unreadable_lines;  // Their indexes.
  std::optional<std::string> checkpoint;   // Absent if it cannot be read.
  UniqueFd pruning_lock;                   // Stops another process from pruning the journals.
};

enum class CatalogUse { kReading, kPruning };

// It is an error if there is no store at `location`.
llvm::Expected<Catalog> ReadCatalog(const std::string& location,
                                    CatalogUse use = CatalogUse::kReading);

// `name` is "last", a run's id, or the start of just one id.
llvm::Expected<const CatalogRun*> FindRun(const Catalog& catalog, const std::string& name);

}  // namespace cordon::audit
