#include "runtime-enforcer/protocols/approval.h"

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/json_writer.h"
#include "support/text.h"

namespace cordon::enforcer {

std::optional<Answer> ParseAnswer(std::string_view word) {
  for (const Answer answer : {Answer::kOnce, Answer::kRun, Answer::kNo}) {
    if (word == kAnswerNames.at(static_cast<size_t>(answer))) return answer;
  }
  return std::nullopt;
}

std::string ApprovalRequest::Describe() const {
  std::string text = (method.empty() ? subject : method) + " " + target + path;
  if (!repository.empty()) text = subject + " " + target + repository;
  if (!refs.empty()) text += (subject == "delete" ? ": " : " to ") + llvm::join(refs, ", ");
  if (subject == "tool") text = "at " + target + ", call " + tool;
  if (!arguments.empty()) text += "(" + arguments + ")";
  if (!program.empty()) text += " from " + program;
  return Printable(text + ", asked by " + rule);
}

std::string ApprovalRequest::Json() const {
  std::string line;
  audit::JsonWriter json(line);
  json.BeginObject().String("id", id).String("run", run).String("subject", subject);
  json.String("target", target).StringUnlessEmpty("method", method).StringUnlessEmpty("path", path);
  json.StringUnlessEmpty("repository", repository).StringUnlessEmpty("tool", tool);
  if (!refs.empty()) json.Strings("refs", refs);
  json.StringUnlessEmpty("arguments", arguments).String("rule", rule);
  json.StringUnlessEmpty("program", program);
  if (pid != 0) json.Number("pid", static_cast<int64_t>(pid));
  json.Number("seconds_left", static_cast<int64_t>(seconds_left)).EndObject();
  return line;
}

}  // namespace cordon::enforcer
