#include "audit/review/story_out.h"

#include <algorithm>
#include <span>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/journal/json_writer.h"
#include "audit/journal/plural.h"
#include "audit/review/describe.h"
#include "audit/review/table.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr size_t kMaxIndent = 20;

std::string Seconds(int64_t microseconds) {
  const int64_t milliseconds = std::max<int64_t>(microseconds, 0) / 1000;
  return std::to_string(milliseconds / 1000) + "." +
         std::to_string(1000 + milliseconds % 1000).substr(1) + "s";
}

std::string Since(const RunEntry& run, const std::string& time) {
  return Seconds(Microseconds(time) - Microseconds(run.started));
}

void PrintLeftOut(int64_t count, const char* what, std::FILE* out) {
  if (count > 0) std::fprintf(out, "... and %s more %s\n", std::to_string(count).c_str(), what);
}

void PrintProcesses(const RunEntry& run, const Story& story, size_t max_lines, std::FILE* out) {
  Table table(out, {"AT", "PID", "DENIED", "PROGRAM"});
  size_t lines = 0;
  story.WalkTree([&](const Execution& execution, size_t depth) {
    if (++lines > max_lines) return;
    table.Add({Since(run, execution.time), std::to_string(execution.pid),
               execution.refusals > 0 ? std::to_string(execution.refusals) : "",
               std::string(2 * std::min(depth, kMaxIndent), ' ') +
                   Clipped(ExecutionText(execution)) +
                   (execution.call == 0 ? "" : "  (call " + std::to_string(execution.call) + ")")});
  });
  table.Flush();
  PrintLeftOut(story.executions_left_out + lines - std::min(lines, max_lines), "processes", out);
}

void PrintTimeline(const RunEntry& run, const Story& story, std::FILE* out) {
  Table table(out, {"AT", "KIND", "VERDICT", "TARGET", "DETAIL"});
  for (size_t index = 0; const Moment& moment : story.timeline) {
    if (story.moments_left_out > 0 && index++ == story.timeline.size() / 2) {
      table.Add({"...", "", "", "", Plural(story.moments_left_out, "more event")});
    }
    std::string detail = moment.count > 1 ? std::to_string(moment.count) + " times" : "";
    detail += (detail.empty() || moment.detail.empty() ? "" : "; ") + Clipped(moment.detail);
    table.Add({Since(run, moment.time), moment.kind, moment.verdict, moment.target, detail});
  }
  table.Flush();
}

void PrintRefusals(const Story& story, size_t max_lines, std::FILE* out) {
  Table table(out, {"RULE", "COUNT", "KIND", "VERDICT", "TARGET", "FIX"});
  // Every rule gets its lines, so that a flood under one cannot hide another.
  const size_t each = std::max<size_t>(max_lines / std::max<size_t>(story.rules.size(), 1), 3);
  ForEachRefusalLine(story, each, [&table](const auto& cells) { table.Add(cells); });
  table.Flush();
}

void PrintHosts(const Story& story, size_t max_lines, std::FILE* out) {
  Table table(out, {"HOST", "OUT", "IN", "CONNECTIONS", "REQUESTS", "DENIED", "SECRETS"});
  const int64_t rest =
      ForEachHostLine(story, max_lines, [&table](const auto& cells) { table.Add(cells); });
  table.Flush();
  PrintLeftOut(rest, "hosts", out);
}

void WriteProcesses(const Story& story, JsonWriter& json) {
  json.BeginArray("processes");
  story.WalkTree([&json](const Execution& execution, size_t depth) {
    json.BeginObject().Number("depth", depth).String("time", execution.time);
    json.Number("pid", execution.pid).String("program", execution.program);
    json.Strings("argv", execution.argv).String("verdict", execution.verdict);
    if (execution.call != 0) json.Number("call", execution.call);
    json.Number("denied", execution.refusals).EndObject();
  });
  json.EndArray().Number("processes_left_out", story.executions_left_out);
}

void WriteTimeline(const Story& story, JsonWriter& json) {
  json.BeginArray("timeline");
  for (const Moment& moment : story.timeline) {
    json.BeginObject().String("time", moment.time).String("kind", moment.kind);
    json.StringUnlessEmpty("verdict", moment.verdict).StringUnlessEmpty("target", moment.target);
    json.StringUnlessEmpty("detail", moment.detail).Number("count", moment.count).EndObject();
  }
  json.EndArray().Number("timeline_left_out", story.moments_left_out);
}

void WriteRefusals(const Story& story, JsonWriter& json) {
  json.BeginArray("denials");
  for (const auto* const rule : story.RankedRules()) {
    json.BeginObject().String("rule", rule->first).Number("count", rule->second.count);
    json.BeginArray("targets");
    for (const auto* const target : RankedTargets(rule->second)) {
      const auto& [kind, verdict, name] = target->first;
      json.BeginObject().String("kind", kind).String("verdict", verdict).String("target", name);
      json.Number("count", target->second.count).StringUnlessEmpty("fix", target->second.fix);
      json.EndObject();
    }
    json.EndArray().EndObject();
  }
  json.EndArray();
}

void WriteHosts(const Story& story, JsonWriter& json) {
  json.BeginArray("hosts");
  for (const auto* const entry : story.RankedHosts()) {
    const auto& [host, traffic] = *entry;
    json.BeginObject().String("host", host).Number("bytes_out", traffic.bytes_out);
    json.Number("bytes_in", traffic.bytes_in).Number("connections", traffic.connections);
    json.Number("requests", traffic.requests).Number("denied", traffic.refused);
    json.Strings("secrets", {traffic.secrets.begin(), traffic.secrets.end()}).EndObject();
  }
  json.EndArray();
}

}  // namespace

std::vector<std::pair<std::string, std::string>> RunFacts(const RunEntry& run) {
  std::vector<std::pair<std::string, std::string>> facts = {{"Run", run.id}};
  const auto add = [&facts](const char* name, const std::string& value) {
    if (!value.empty()) facts.emplace_back(name, value);
  };
  JsonParser parser;
  if (const JsonObject start = parser.Parse(run.start)) {
    add("Command", CommandText(start.Strings("command")));
    add("Policy", start.Object("policy").Bytes("name") + ", at level " + start.Bytes("isolation"));
    add("Started", ShortTime(run.started) + " by " + UserName(start.Object("user")) + " on " +
                       start.Object("host").Bytes("name"));
    std::vector<std::string> labels;
    for (const auto& [key, value] : start.StringMap("labels")) {
      labels.emplace_back(key).append("=").append(value);
    }
    add("Labels", CommandText(labels));
    if (const JsonObject from = start.Object("snapshot"))
      add("From", "snapshot " + from.Bytes("id") + " of run " + from.Bytes("run"));
    add("Without", llvm::join(start.Strings("accepted_missing"), ", "));
    add("Observed", llvm::join(start.Strings("observed"), ", "));
  }
  const JsonObject end = parser.Parse(run.end);
  std::string outcome = OutcomeText(run, end);
  if (const std::optional<int64_t> status = end.Object("outcome").Number("status")) {
    outcome += ", status " + std::to_string(*status);
  }
  if (!run.finished.empty()) outcome += ", after " + Since(run, run.finished);
  const std::string message = end.Object("outcome").Bytes("message");
  add("Outcome", message.empty() ? outcome : outcome + ": " + message);
  return facts;
}

std::string NoneText(const RunEntry& run, const std::string& subject) {
  if (run.state == RunState::kPruned) return "pruned";
  if (!run.problem.empty()) return "unknown";
  if (subject.empty()) return "none, of what was observed";
  JsonParser parser;
  const std::vector<std::string> observed = parser.Parse(run.start).Strings("observed");
  return llvm::is_contained(observed, subject) ? "none" : "not observed";
}

std::string ExecutionText(const Execution& execution) {
  std::vector<std::string> words = execution.argv;
  words.resize(std::max<size_t>(words.size(), 1));
  words.front() = execution.program;
  return (execution.verdict == "deny" ? "(denied) " : "") + CommandText(words);
}

void ForEachRefusalLine(const Story& story, size_t each, LineVisitor visit) {
  for (const auto* const entry : story.RankedRules()) {
    const auto& [rule, refusals] = *entry;
    int64_t rest = refusals.count;
    const auto ranked = RankedTargets(refusals);
    for (const auto* const target : std::span(ranked).first(std::min(each, ranked.size()))) {
      const auto& [kind, verdict, name] = target->first;
      visit({rule, std::to_string(target->second.count), kind, verdict, name, target->second.fix});
      rest -= target->second.count;
    }
    if (rest > 0) visit({rule, std::to_string(rest), "", "", "(others)", ""});
  }
}

int64_t ForEachHostLine(const Story& story, size_t max_lines, LineVisitor visit) {
  const auto ranked = story.RankedHosts();
  const size_t shown = std::min(max_lines, ranked.size());
  for (const auto* const entry : std::span(ranked).first(shown)) {
    const auto& [host, traffic] = *entry;
    visit({host.empty() ? "(others)" : host, ByteText(traffic.bytes_out),
           ByteText(traffic.bytes_in), std::to_string(traffic.connections),
           std::to_string(traffic.requests), std::to_string(traffic.refused),
           llvm::join(traffic.secrets, ", ")});
  }
  return ranked.size() - shown;
}

void PrintStory(const RunEntry& run, const Story& story, size_t max_lines, std::FILE* out) {
  for (const auto& [name, value] : RunFacts(run)) {
    std::fprintf(out, "%-10s%s\n", name.c_str(), Printable(value).c_str());
  }
  const auto heading = [&](const char* title, bool empty, const char* subject) {
    std::fprintf(out, "\n%s%s\n", title, empty ? (": " + NoneText(run, subject)).c_str() : "");
  };
  heading("Processes", story.executions.empty(), "exec");
  PrintProcesses(run, story, max_lines, out);
  heading("Timeline", story.timeline.empty(), "");
  PrintTimeline(run, story, out);
  heading("Denials by rule", story.rules.empty(), "");
  PrintRefusals(story, max_lines, out);
  heading("Network by host", story.hosts.empty(), "network");
  PrintHosts(story, max_lines, out);
}

std::string StoryJson(const RunEntry& run, const Story& story) {
  std::string line = RunJson(run);
  line.pop_back();
  JsonWriter json(line);
  WriteProcesses(story, json);
  WriteTimeline(story, json);
  WriteRefusals(story, json);
  WriteHosts(story, json);
  json.EndObject();
  return line;
}

}  // namespace cordon::audit
