// Our additions to SQLite's SQL.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "audit/index/database.h"
#include "audit/store/layout.h"

namespace cordon::audit {

// rfc3339(microseconds); host_of(kind, target); and journal_line(date, run, offset), which is NULL
// if the line cannot be read. event_line also takes its checksum, and fails unless that matches.
void DefineFunctions(Database& database, const StorePaths& store);

void DefinePredicate(Database& database, const char* name,
                     std::function<bool(std::string_view)> test);

// Shows on a terminal that a statement is still running, when its progress cannot be measured.
class Waiting {
 public:
  Waiting(Database& database, std::string label);
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting() { End(); }

  // Call it before printing.
  void End();

 private:
  void Tick();

  Database* database_;  // Null once it has ended.
  std::string label_;
  std::chrono::steady_clock::time_point start_;
  int64_t seconds_shown_ = 0;
};

}  // namespace cordon::audit
