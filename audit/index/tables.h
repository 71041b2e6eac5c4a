// The index's tables. They are private to one build: a file with other tables is built anew.
//
//   position     how much of the ledger is indexed, and how many events
//   run_rows     a RunRow each, with run_labels
//   event_rows   an EventRow each, by EventId, with where its line is
//   strings      targets, paths and lists of what was observed, each stored once; 0 is ""
//   shapes       the combinations of kShapeFields
//   spans        for each shape, the stretches of runs where it occurs, with their sums
//   targets      for each target, the events that have it
//
// The key of `targets` starts with `chunk`, which grows by one for every kRowsPerChunk events, and
// its rows are sorted before they are written. So they are only ever appended, however large the
// store, and a search costs one seek for each chunk.
#pragma once

#include <cstdint>
#include <string>

#include "audit/index/database.h"
#include "audit/index/rows.h"

namespace cordon::audit {

inline constexpr int64_t kRowsPerChunk = int64_t{1} << 16;

void CreateTables(Database& database);

// Whether the file has exactly the tables that CreateTables makes.
bool HasOurTables(Database& database);

// kShapeFields, joined by commas.
std::string ShapeColumns();

// Reads the rows of run_rows, known as `r`, that `clauses` (WHERE, ORDER BY) choose.
class RunReader {
 public:
  RunReader(Database& database, const std::string& clauses);

  std::optional<RunRow> Next();

 private:
  Statement runs_;
  Statement labels_;
};

}  // namespace cordon::audit
