#include "audit/review/run_summary.h"

#include <algorithm>
#include <array>

#include "audit/journal/journal_writer.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/line_reader.h"

namespace cordon::audit {
namespace {

void CopyObjects(const JsonObject& from, std::initializer_list<std::string_view> names,
                 JsonWriter& to) {
  for (const std::string_view name : names) {
    if (const JsonObject object = from.Object(name)) to.Raw(name, object.Json());
  }
}

llvm::Error ReadStart(JsonParser& parser, RunSummary& summary, JsonWriter& json) {
  JsonObject start;
  const auto parse_first = [&](std::string_view line) {
    start = parser.Parse(line);
    return false;
  };
  CORDON_TRY(ForEachLine(summary.run->paths.Journal(), parse_first).takeError());
  if (start.Text("phase") != "start") return MakeError("its journal lacks its first event");
  if (start.Number("version") != kJournalVersion) {
    return MakeError("the format of its journal is not supported by this version");
  }
  summary.started = start.Text("time");
  summary.policy = start.Object("policy").Bytes("name");
  summary.command = start.Strings("command");
  summary.observed = start.Strings("observed");
  summary.labels = start.StringMap("labels");
  CopyObjects(start, {"policy", "user", "host"}, json);
  json.Strings("command", summary.command).String("isolation", start.Bytes("isolation"));
  json.Strings("accepted_missing", start.Strings("accepted_missing"));
  json.Strings("observed", summary.observed).StringMap("labels", summary.labels);
  return llvm::Error::success();
}

llvm::Error ReadEnd(JsonParser& parser, RunSummary& summary, JsonWriter& json) {
  CORDON_ASSIGN(const std::string line, ReadLastLine(summary.run->paths.Journal()));
  const JsonObject end = parser.Parse(line);
  if (end.Text("phase") != "end") return MakeError("its journal lacks its last event");
  summary.outcome = end.Object("outcome").Text("kind");
  summary.status = end.Object("outcome").Number("status");
  const JsonObject verdicts = end.Object("counts").Object("verdicts");
  summary.refusals = static_cast<uint64_t>(verdicts.Number("deny").value_or(0)) +
                     static_cast<uint64_t>(verdicts.Number("kill").value_or(0));
  CopyObjects(end, {"outcome", "resources", "counts"}, json);
  return llvm::Error::success();
}

RunSummary Summarize(const CatalogRun& run, JsonParser& parser) {
  RunSummary summary{.run = &run,
                     .state = run.running ? RunState::kRunning : RunState::kUnfinished};
  if (run.begin) summary.started = run.begin->time;
  if (run.finish) {
    summary.state = RunState::kFinished;
    summary.finished = run.finish->time;
  }
  std::string facts;
  JsonWriter facts_json(facts);
  summary.problem = llvm::toString(ReadStart(parser, summary, facts_json));
  if (summary.problem.empty() && run.finish) {
    summary.problem = llvm::toString(ReadEnd(parser, summary, facts_json));
  }
  // A run that was killed before it entered the ledger may have written nothing.
  if (!run.begin && !run.finish && !Exists(run.paths.Record())) summary.problem.clear();
  if (!summary.problem.empty()) summary.state = RunState::kUnreadable;
  JsonWriter json(summary.json);
  json.BeginObject().String("run", run.id).String("state", Name(summary.state));
  json.StringUnlessEmpty("problem", summary.problem).StringUnlessEmpty("started", summary.started);
  json.StringUnlessEmpty("finished", summary.finished).Members(facts).EndObject();
  return summary;
}

bool OverlapsPeriod(const CatalogRun& run, const RunFilter& filter) {
  if (run.finish && run.finish->time < filter.since) return false;
  return filter.until.empty() || !run.begin || run.begin->time < filter.until;
}

bool HasPolicyAndLabels(const RunSummary& summary, const RunFilter& filter) {
  if (summary.state == RunState::kUnreadable && summary.policy.empty()) return true;
  if (!filter.policy.empty() && summary.policy != filter.policy) return false;
  return std::ranges::all_of(filter.labels, [&summary](const auto& wanted) {
    const auto label = summary.labels.find(wanted.first);
    return label != summary.labels.end() && label->second == wanted.second;
  });
}

}  // namespace

std::string_view Name(RunState state) {
  constexpr std::array kNames = {"finished", "running", "unfinished", "unreadable"};
  return kNames[static_cast<size_t>(state)];
}

llvm::Error ForEachRun(const Catalog& catalog, const RunFilter& filter,
                       llvm::function_ref<void(const RunSummary&)> visit) {
  const CatalogRun* named = nullptr;
  if (!filter.run.empty()) {
    CORDON_ASSIGN(named, FindRun(catalog, filter.run));
  }
  JsonParser parser;
  for (const CatalogRun& run : catalog.runs) {
    if ((named != nullptr && named != &run) || !OverlapsPeriod(run, filter)) continue;
    const RunSummary summary = Summarize(run, parser);
    if (HasPolicyAndLabels(summary, filter)) visit(summary);
  }
  return llvm::Error::success();
}

}  // namespace cordon::audit
