// What the `cordon audit` commands share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "audit/review/describe.h"
#include "audit/review/store_source.h"
#include "cli/command.h"

namespace cordon::cli {

// The flags that choose runs.
struct RunFlags {
  // `policy_flag` is for a command in which --policy means something else.
  void Declare(Command& command, const std::string& policy_flag = "--policy");
  llvm::Expected<audit::RunFilter> Parse() const;

  std::string run;
  std::string since;
  std::string until;
  std::string policy;
  std::vector<std::string> labels;
};

// The flags that choose events.
struct QueryFlags {
  void Declare(Command& command, const std::string& policy_flag = "--policy");
  llvm::Expected<audit::Query> Parse() const;

  RunFlags runs;
  std::vector<std::string> verdicts;
  std::vector<std::string> kinds;
  std::string target;
  std::string secret;
  std::vector<std::string> git;
  std::vector<std::string> repositories;
  std::vector<std::string> tools;
};

// --format text|json.
void DeclareAuditFormat(Command& command, std::string& format);

// --format text|json|csv.
void DeclareRowFormat(Command& command, std::string& format);
audit::Format ParseFormat(const std::string& format);

// Runs `question` on the store that the environment names. An incomplete answer is an error.
llvm::Error AskStore(llvm::function_ref<llvm::Error(audit::StoreSource&)> question);

// --from URL.
void DeclareSource(Command& command, std::string& url);

// Like AskStore, but uses the ClickHouse database at `url` if that is not empty.
llvm::Error Ask(const std::string& url, llvm::function_ref<llvm::Error(audit::Source&)> question);

// Makes `answer` the command's action. An error exits with kExitUsage.
void Answer(Command& command, std::function<llvm::Error()> answer);

// An error once standard output can take no more.
llvm::Error CheckOutput();

void PrintLine(std::string_view line);

// On standard error, after all that was printed so far.
void PrintNotes(const std::vector<std::string>& notes);

}  // namespace cordon::cli
