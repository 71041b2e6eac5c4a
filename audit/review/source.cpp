#include "audit/review/source.h"

#include <algorithm>
#include <utility>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

#include "support/text.h"

namespace cordon::audit {

std::vector<std::string_view> GroupFields() {
  std::vector<std::string_view> fields = {"run",  "policy", "machine", "user", "target", "host",
                                          "path", "pid",    "day",     "hour", "minute", "call"};
  fields.insert(fields.end(), kShapeFields.begin(), kShapeFields.end());
  std::ranges::sort(fields);
  return fields;
}

size_t TimeFieldLength(std::string_view field) {
  return llvm::StringSwitch<size_t>(field)
      .Case("day", 10)
      .Case("hour", 13)
      .Case("minute", 16)
      .Default(0);
}

void Source::AddProblem(const std::string& run, const std::string& problem) {
  const std::string start = "run " + Printable(run) + ": ";
  if (problems_.empty() || !problems_.back().starts_with(start)) {
    problems_.push_back(start + problem);
  }
}

llvm::Error Source::TakeProblems() {
  if (problems_.empty()) return llvm::Error::success();
  std::vector<std::string> problems = std::exchange(problems_, {});
  std::ranges::sort(problems);
  problems.erase(std::unique(problems.begin(), problems.end()), problems.end());
  return MakeError("the answer is incomplete; see 'cordon audit verify'\n  " +
                   llvm::join(problems, "\n  "));
}

llvm::Expected<std::string> OnlyRun(const std::string& name, const std::vector<std::string>& ids) {
  if (ids.size() == 1) return ids.front();
  if (ids.size() > 1) {
    return MakeError(Quoted(name) + " is the start of more than one run's id, such as " +
                     Printable(ids[0]) + " and " + Printable(ids[1]));
  }
  if (name == "last") return MakeError("the store has no runs");
  return MakeError("no run's id starts with " + Quoted(name) + "; 'cordon audit runs' lists them");
}

std::string GroupOrder(const std::vector<std::string>& fields) {
  std::string order = !fields.empty() && TimeFieldLength(fields[0]) > 0 ? "k0, n DESC" : "n DESC";
  for (size_t i = 0; i < fields.size(); ++i) order += ", k" + std::to_string(i);
  return " ORDER BY " + order;
}

}  // namespace cordon::audit
