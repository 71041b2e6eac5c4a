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
  json.BeginArray("denials");
  for (const Denial& denial : denials) {
    json.BeginObject().String("kind", denial.kind).String("verdict", denial.verdict);
    json.String("target", denial.target).StringUnlessEmpty("program", denial.program);
    json.StringUnlessEmpty("rule", denial.rule).Number("count", static_cast<int64_t>(denial.count));
    json.String("text", denial.text).StringUnlessEmpty("fix", denial.fix).EndObject();
  }
  json.EndArray().Number("denials_omitted", static_cast<int64_t>(denials_omitted)).EndObject();
  return line;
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

void RunReport::AppendTo(Fields& fields) const {
  using std::to_string;
  fields.insert(fields.end(), {run, to_string(call), sandbox_ended ? "1" : "0",
                               to_string(static_cast<int>(outcome.kind)), to_string(outcome.status),
                               to_string(outcome.signal.value_or(0)), outcome.message, isolation});
  AppendList(fields, observed);
  AppendList(fields, accepted_missing);
  fields.insert(fields.end(), {to_string(denials_omitted), to_string(denials.size())});
  for (const Denial& denial : denials) {
    fields.insert(fields.end(), {denial.kind, denial.verdict, denial.target, denial.program,
                                 denial.rule, denial.text, denial.fix, to_string(denial.count)});
  }
}

RunReport RunReport::Read(FieldReader& reader) {
  const auto byte = [&] { return static_cast<int>(reader.Number(UINT8_MAX)); };
  // The elements of a braced list are evaluated in order.
  RunReport report{reader.Text(),
                   reader.Number(),
                   reader.Number(1) == 1,
                   {static_cast<audit::OutcomeKind>(byte()), byte(), byte(), reader.Text()},
                   reader.Text(),
                   reader.List(),
                   reader.List(),
                   {},
                   reader.Number()};
  if (report.outcome.signal == 0) report.outcome.signal.reset();
  for (uint64_t left = reader.Number(); left > 0 && reader.ok(); --left) {
    report.denials.push_back({reader.Text(), reader.Text(), reader.Text(), reader.Text(),
                              reader.Text(), reader.Text(), reader.Text(), reader.Number()});
  }
  return report;
}

}  // namespace cordon::enforcer
