#include "cli/audit/audit_evidence.h"

#include <llvm/ADT/StringExtras.h>

#include "cli/command.h"

namespace cordon::cli {

llvm::Expected<std::vector<audit::HeldCheckpoint>> ReadHeld(const std::vector<std::string>& paths) {
  std::vector<audit::HeldCheckpoint> all;
  for (const std::string& path : paths) {
    CORDON_ASSIGN(const auto held, audit::ReadHeldCheckpoints(path));
    all.insert(all.end(), held.begin(), held.end());
  }
  return all;
}

llvm::Expected<audit::Catalog> ReadOwnCatalog() {
  CORDON_ASSIGN(const std::string location, audit::StoreLocation());
  return audit::ReadCatalog(location);
}

std::string Describe(const std::string& subject, const audit::Findings& findings) {
  return subject + ": " + std::string(Name(findings.status)) + ": " +
         llvm::join(findings.problems, "; ");
}

void WriteFindings(audit::JsonWriter& json, const audit::Findings& findings) {
  json.String("status", Name(findings.status)).Strings("problems", findings.problems);
}

void WriteRuns(audit::JsonWriter& json, std::string_view name,
               const std::vector<audit::RunFindings>& runs) {
  json.BeginArray(name);
  for (const audit::RunFindings& run : runs) {
    json.BeginObject().String("run", run.run).Number("events", run.events);
    WriteFindings(json, run);
    json.Number("signed_events", run.signed_events).EndObject();
  }
  json.EndArray();
}

int StatusOf(llvm::Expected<int> status) {
  return status ? *status : Fail(status.takeError(), kExitUsage);
}

}  // namespace cordon::cli
