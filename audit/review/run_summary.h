// What the first and last lines of a journal say of its run, and the choosing of runs by it.
// None of it has been verified.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "audit/review/catalog.h"

namespace cordon::audit {

enum class RunState { kFinished, kRunning, kUnfinished, kUnreadable };

std::string_view Name(RunState state);

struct RunSummary {
  const CatalogRun* run = nullptr;
  RunState state = RunState::kUnreadable;
  std::string problem;  // Why it is unreadable.
  std::string started;
  std::string finished;
  std::string policy;
  std::vector<std::string> command;
  std::vector<std::string> observed;
  std::map<std::string, std::string> labels;
  std::string outcome;  // Its kind.
  std::optional<int64_t> status;
  std::optional<int64_t> refusals;  // Denials and kills.
  std::string json;                 // On one line.
};

// Empty fields choose every run. Times are as FormatTime writes them.
struct RunFilter {
  std::string run;  // As FindRun takes it.
  std::string since;
  std::string until;  // Not included.
  std::string policy;
  std::vector<std::pair<std::string, std::string>> labels;
};

// Visits the runs that match, oldest first. A run matches a period if any part of it lies there.
// An unreadable run may have had any policy and labels, so they do not rule it out.
llvm::Error ForEachRun(const Catalog& catalog, const RunFilter& filter,
                       llvm::function_ref<void(const RunSummary&)> visit);

}  // namespace cordon::audit
