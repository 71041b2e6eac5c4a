// Finds events by reading the journals of the runs that match, and keeps count of what those runs
// could not have recorded: an empty answer is only as good as what was observed.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "audit/journal/json_reader.h"
#include "audit/review/run_summary.h"

namespace cordon::audit {

// Empty fields match every event.
struct Query {
  RunFilter runs;  // Its period also applies to each event.
  std::vector<std::string> verdicts;
  std::vector<std::string> kinds;
  std::string target;  // A glob, in which `*` also matches `/`.
};

struct QueryResult {
  uint64_t runs = 0;
  uint64_t matches = 0;
  uint64_t kills_left_out = 0;  // Events that only their verdict `kill` kept from matching.
  std::map<RunState, uint64_t> states;
  // For each thing that was asked about, how many runs observed it.
  std::vector<std::pair<std::string, uint64_t>> observers;
  std::vector<std::string> problems;  // What could not be read. The answer is incomplete.
};

// Gives `visit` each matching event and its line: run by run, in the order of the journal.
llvm::Expected<QueryResult> RunQuery(
    const Catalog& catalog, const Query& query,
    llvm::function_ref<void(const JsonObject&, std::string_view)> visit);

// What a person must know to read the answer rightly, one line each.
std::vector<std::string> ExplainResult(const Query& query, const QueryResult& result);

}  // namespace cordon::audit
