#include "runtime-enforcer/run/run_report.h"

#include "audit/journal/json_writer.h"
#include "audit/store/record.h"
#include "runtime-enforcer/monitor/exit_status.h"

namespace cordon::enforcer {

RunReport RunReport::Failed(std::string message) {
  return {.outcome = {audit::OutcomeKind::kError, kExitCannotGoOn, {}, std::move(message)}};
}

std::string RunReport::Json() const {
  std::string line;
  audit::JsonWriter json(line);
  json.BeginObject().Number("version", kRunReportVersion).StringUnlessEmpty("run", run);
  if (call != 0) json.Number("call", static_cast<int64_t>(call));
  if (sandbox_ended) json.Bool("sandbox_ended", true);
  json.Number("status", outcome.status).String("outcome", audit::Name(outcome.kind));
  if (outcome.signal) json.Number("signal", *outcome.signal);
  json.StringUnlessEmpty("message", outcome.message).StringUnlessEmpty("isolation", isolation);
  json.Strings("observed", observed).Strings("accepted_missing", accepted_missing);
  json.Members(DenialMembers()).EndObject();
  return line;
}

std::string RunReport::DenialMembers() const {
  std::string members;
  audit::JsonWriter json(members);
  json.BeginArray("denials");
  for (const Denial& denial : denials) {
    json.BeginObject().String("kind", denial.kind).String("verdict", denial.verdict);
    json.String("target", denial.target).StringUnlessEmpty("program", denial.program);
    json.StringUnlessEmpty("rule", denial.rule).Number("count", static_cast<int64_t>(denial.count));
    json.String("text", denial.text).StringUnlessEmpty("fix", denial.fix).EndObject();
  }
  json.EndArray().Number("denials_omitted", static_cast<int64_t>(denials_omitted));
  return members;
}

std::string RunReport::DenialLines() const {
  std::string text;
  for (const Denial& denial : denials) {
    text += "  " + denial.text;
    if (denial.count > 1) text += " (" + std::to_string(denial.count) + " times)";
    text += denial.fix.empty() ? "\n" : "\n    " + denial.fix + "\n";
  }
  if (denials_omitted > 0) text += "  and " + std::to_string(denials_omitted) + " more\n";
  return text;
}

}  // namespace cordon::enforcer
