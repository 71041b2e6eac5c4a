// What the `cordon audit` commands share.
#pragma once

#include <string>
#include <vector>

#include "audit/review/catalog.h"
#include "audit/review/run_summary.h"
#include "cli/command.h"

namespace cordon::cli {

// The flags that choose runs.
struct RunFlags {
  void Declare(Command& command);
  llvm::Expected<audit::RunFilter> Parse() const;

  std::string run;
  std::string since;
  std::string until;
  std::string policy;
  std::vector<std::string> labels;
};

void DeclareAuditFormat(Command& command, std::string& format);

// Of the store that the environment names.
llvm::Expected<audit::Catalog> OpenCatalog();

// A journal's time, to the second.
std::string ShortTime(std::string_view time);

void PrintLine(std::string_view line);

}  // namespace cordon::cli
