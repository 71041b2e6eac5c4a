// What `audit verify`, `audit bundle` and `audit prune` share.
#pragma once

#include <string>
#include <vector>

#include "audit/journal/json_writer.h"
#include "audit/verify/verify.h"

namespace cordon::cli {

llvm::Expected<std::vector<audit::HeldCheckpoint>> ReadHeld(const std::vector<std::string>& paths);

// Reads the catalog of the store that the environment names.
llvm::Expected<audit::Catalog> ReadOwnCatalog();

// "SUBJECT: STATUS: PROBLEMS".
std::string Describe(const std::string& subject, const audit::Findings& findings);

void WriteFindings(audit::JsonWriter& json, const audit::Findings& findings);
void WriteRuns(audit::JsonWriter& json, std::string_view name,
               const std::vector<audit::RunFindings>& runs);

// Returns the exit status. An error counts as wrong usage or unreadable input.
int StatusOf(llvm::Expected<int> status);

}  // namespace cordon::cli
