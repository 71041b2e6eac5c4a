#include "audit/review/story_out.h"

#include <algorithm>
#include <span>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/journal/json_writer.h"
#include "audit/review/describe.h"
#include "audit/review/plural.h"
#include "audit/review/table.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr size_t kMaxIndent = 20;
constexpr size_t kMaxCellBytes = 160;

std::string Clipped(std::string text) {
  if (text.size() <= kMaxCellBytes) return text;
  size_t end = kMaxCellBytes;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return text.substr(0, end) + "...";
}

std::string Seconds(int64_t microseconds) {
  const int64_t milliseconds = std::max<int64_t>(microseconds, 0) / 1000;
  return std::to_string(milliseconds / 1000) + "." +
         std::to_string(1000 + milliseconds % 1000).substr(1) + "s";
}

class StoryPrinter {
 public:
  StoryPrinter(const RunEntry& run, const Story& story, size_t max_lines, std::FILE* out)
      : run_(run), story_(story), max_lines_(max_lines), out_(out) {}

  void Print() {
    PrintFacts();
    PrintProcesses();
    PrintTimeline();
    PrintRefusals();
    PrintHosts();
  }

 private:
  void Line(const std::string& text) const { std::fprintf(out_, "%s\n", text.c_str()); }

  void Fact(const char* name, const std::string& value) const {
    if (!value.empty()) std::fprintf(out_, "%-10s%s\n", name, Printable(value).c_str());
  }

  void LeftOut(int64_t count, const char* what) const {
    if (count > 0) Line("... and " + std::to_string(count) + " more " + what);
  }

  std::string Since(const std::string& time) const {
    return Seconds(Microseconds(time) - Microseconds(run_.started));
  }

  std::string NoneOr(const char* subject) const {
    return llvm::is_contained(observed_, subject) ? "none" : "not observed";
  }

  void PrintFacts() {
    JsonParser parser;
    const JsonObject start = parser.Parse(run_.start);
    observed_ = start.Strings("observed");
    Fact("Run", run_.id);
    Fact("Command", CommandText(start.Strings("command")));
    if (start) {
      Fact("Policy",
           start.Object("policy").Bytes("name") + ", at level " + start.Bytes("isolation"));
      Fact("Started", ShortTime(run_.started) + " by " + UserName(start.Object("user")) + " on " +
                          start.Object("host").Bytes("name"));
    }
    std::vector<std::string> labels;
    for (const auto& [key, value] : start.StringMap("labels")) {
      labels.emplace_back(key).append("=").append(value);
    }
    Fact("Labels", CommandText(labels));
    Fact("Without", llvm::join(start.Strings("accepted_missing"), ", "));
    Fact("Observed", llvm::join(observed_, ", "));
    const JsonObject end = parser.Parse(run_.end);
    std::string outcome = OutcomeText(run_, end);
    if (const std::optional<int64_t> status = end.Object("outcome").Number("status")) {
      outcome += ", status " + std::to_string(*status);
    }
    if (!run_.finished.empty()) outcome += ", after " + Since(run_.finished);
    const std::string message = end.Object("outcome").Bytes("message");
    Fact("Outcome", message.empty() ? outcome : outcome + ": " + message);
  }

  void PrintProcesses() const {
    Line("\nProcesses" + (story_.executions.empty() ? ": " + NoneOr("exec") : ""));
    Table table(out_, {"AT", "PID", "DENIED", "PROGRAM"});
    size_t lines = 0;
    story_.WalkTree([&](const Execution& execution, size_t depth) {
      if (++lines > max_lines_) return;
      std::vector<std::string> words = execution.argv;
      words.resize(std::max<size_t>(words.size(), 1));
      words.front() = execution.program;
      table.Add({Since(execution.time), std::to_string(execution.pid),
                 execution.refusals > 0 ? std::to_string(execution.refusals) : "",
                 std::string(2 * std::min(depth, kMaxIndent), ' ') +
                     (execution.verdict == "deny" ? "(denied) " : "") +
                     Clipped(CommandText(words))});
    });
    table.Flush();
    LeftOut(story_.executions_left_out + lines - std::min(lines, max_lines_), "processes");
  }

  void PrintTimeline() const {
    Line(story_.timeline.empty() ? "\nTimeline: none" : "\nTimeline");
    Table table(out_, {"AT", "KIND", "VERDICT", "TARGET", "DETAIL"});
    for (size_t index = 0; const Moment& moment : story_.timeline) {
      if (story_.moments_left_out > 0 && index++ == story_.timeline.size() / 2) {
        table.Add({"...", "", "", "", Plural(story_.moments_left_out, "more event")});
      }
      std::string detail = moment.count > 1 ? std::to_string(moment.count) + " times" : "";
      detail += (detail.empty() || moment.detail.empty() ? "" : "; ") + Clipped(moment.detail);
      table.Add({Since(moment.time), moment.kind, moment.verdict, moment.target, detail});
    }
    table.Flush();
  }

  void PrintRefusals() const {
    Line(story_.rules.empty() ? "\nDenials: none, of what was observed" : "\nDenials by rule");
    Table table(out_, {"RULE", "COUNT", "KIND", "VERDICT", "TARGET", "FIX"});
    // Every rule gets its lines, so that a flood under one cannot hide another.
    const size_t each = std::max<size_t>(max_lines_ / std::max<size_t>(story_.rules.size(), 1), 3);
    for (const auto* const entry : story_.RankedRules()) {
      const auto& [rule, refusals] = *entry;
      int64_t rest = refusals.count;
      const auto ranked = RankedTargets(refusals);
      for (const auto* const target : std::span(ranked).first(std::min(each, ranked.size()))) {
        const auto& [kind, verdict, name] = target->first;
        table.Add(
            {rule, std::to_string(target->second.count), kind, verdict, name, target->second.fix});
        rest -= target->second.count;
      }
      if (rest > 0) table.Add({rule, std::to_string(rest), "", "", "(others)", ""});
    }
    table.Flush();
  }

  void PrintHosts() const {
    Line(story_.hosts.empty() ? "\nNetwork: " + NoneOr("network") : "\nNetwork by host");
    Table table(out_, {"HOST", "OUT", "IN", "CONNECTIONS", "REQUESTS", "DENIED", "SECRETS"});
    const auto ranked = story_.RankedHosts();
    const size_t shown = std::min(max_lines_, ranked.size());
    for (const auto* const entry : std::span(ranked).first(shown)) {
      const auto& [host, traffic] = *entry;
      table.Add({host.empty() ? "(others)" : host, ByteText(traffic.bytes_out),
                 ByteText(traffic.bytes_in), std::to_string(traffic.connections),
                 std::to_string(traffic.requests), std::to_string(traffic.refused),
                 llvm::join(traffic.secrets, ", ")});
    }
    table.Flush();
    LeftOut(ranked.size() - shown, "hosts");
  }

  const RunEntry& run_;
  const Story& story_;
  size_t max_lines_;
  std::FILE* out_;
  std::vector<std::string> observed_;
};

void WriteProcesses(const Story& story, JsonWriter& json) {
  json.BeginArray("processes");
  story.WalkTree([&json](const Execution& execution, size_t depth) {
    json.BeginObject().Number("depth", depth).String("time", execution.time);
    json.Number("pid", execution.pid).String("program", execution.program);
    json.Strings("argv", execution.argv).String("verdict", execution.verdict);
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

void PrintStory(const RunEntry& run, const Story& story, size_t max_lines, std::FILE* out) {
  StoryPrinter(run, story, max_lines, out).Print();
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
