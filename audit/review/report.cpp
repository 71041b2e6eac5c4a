#include "audit/review/report.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <span>
#include <utility>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/index/check.h"
#include "audit/index/progress.h"
#include "audit/journal/base64.h"
#include "audit/journal/event.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/plural.h"
#include "audit/journal/timestamp.h"
#include "audit/review/coverage.h"
#include "audit/review/describe.h"
#include "audit/review/report_chart.h"
#include "audit/review/report_run.h"
#include "audit/verify/verify.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

#include "report_assets.inc"

constexpr size_t kMaxEvents = 20'000;
constexpr size_t kMaxEventBytes = size_t{8} << 20;
constexpr size_t kMaxRunsListed = 1000;
constexpr size_t kMaxRunsTold = 25;
constexpr size_t kMaxProblems = 100;

// The events that the page carries. When they do not all fit, refusals come before other notable
// events, and those before the rest.
class EventSample {
 public:
  void Add(const JsonObject& event) {
    const size_t rank = IsRefusal(event) ? 0 : IsNotable(event) ? 1 : 2;
    ++total_;
    if (ranks_[rank].size() >= kMaxEvents || bytes_[rank] >= kMaxEventBytes) return;
    const std::optional<int64_t> pid = event.Number("pid");
    std::vector<std::string> cells = {
        event.Bytes("time"),    event.Bytes("run"),    event.Bytes("kind"),
        event.Bytes("verdict"), event.Bytes("target"), pid ? std::to_string(*pid) : "",
        event.Bytes("program"), event.Bytes("rule"),   EventDetail(event)};
    for (std::string& cell : cells) cell = Printable(cell);
    std::string plain;
    JsonWriter(plain).BeginObject().Strings("cells", cells).EndObject();
    std::string json;
    // Within a script element only "<" can begin markup.
    for (const char c : plain) json += c == '<' ? "\\u003c" : std::string_view(&c, 1);
    bytes_[rank] += json.size();
    ranks_[rank].emplace_back(total_, std::move(json));
  }

  Html Finish() {
    std::map<uint64_t, std::string> kept;
    size_t bytes = 0;
    for (auto& rank : ranks_) {
      for (auto& [order, json] : rank) {
        if (kept.size() == kMaxEvents || bytes >= kMaxEventBytes) break;
        bytes += json.size();
        kept.emplace(order, std::move(json));
      }
    }
    std::string data = "[";
    for (const auto& [order, json] : kept) {
      if (data.size() > 1) data += ',';
      data += json;
    }
    const Html note =
        Tag("p",
            "This page carries " + std::to_string(kept.size()) + " of " + Plural(total_, "event") +
                ", denials first. 'cordon audit query' has them all.",
            "notice");
    return (kept.size() < total_ ? note : Html()) +
           Html::Element("script", {{"id", "data"}, {"type", "application/json"}},
                         Html::Verbatim(data + "]"));
  }

 private:
  std::array<std::vector<std::pair<uint64_t, std::string>>, 3> ranks_;
  std::array<size_t, 3> bytes_{};
  uint64_t total_ = 0;
};

struct RunLine {
  std::string id;
  std::string started;
  std::string policy;
  std::string outcome;
  std::string command;
  int64_t refusals = 0;
  int64_t bytes_out = 0;
  Html story;  // Only for the latest runs.
};

struct Totals {
  int64_t events = 0;
  int64_t refusals = 0;
  int64_t bytes_out = 0;
};

struct Checked {
  Trust status = Trust::kVerified;
  std::map<std::string, Trust> runs;
  std::vector<std::string> problems;
};

llvm::Expected<Checked> CheckEvidence(const StorePaths& store, const std::vector<RunLine>& lines,
                                      const PublicKey& key) {
  std::set<std::string> ids;
  for (const RunLine& line : lines) ids.insert(line.id);
  Checked checked;
  const auto note = [&checked](const std::string& subject, const Findings& findings) {
    checked.status = std::max(checked.status, findings.status);
    if (findings.status <= Trust::kPruned) return;
    checked.problems.push_back(subject + ": " + llvm::join(findings.problems, "; "));
  };
  {
    CORDON_ASSIGN(const Catalog catalog, ReadCatalog(store.root));
    Progress progress("verifying", catalog.runs.size());
    const auto wanted = [&](const CatalogRun& run) {
      progress.Advance(1);
      return ids.contains(run.id);
    };
    const Verification found = Verify(catalog, key, nullptr, {.wanted = wanted});
    note("The ledger", found.ledger);
    for (const RunFindings& run : found.runs) {
      note("Run " + run.run, run);
      checked.runs[run.run] = std::max(checked.runs[run.run], run.status);
    }
  }
  for (const std::string& id : ids) {
    if (checked.runs.try_emplace(id, Trust::kFailed).second) {
      note("Run " + id, {Trust::kFailed, {"only the index has it"}});
    }
  }
  // The page's content was selected through the index, so check the index too.
  CORDON_ASSIGN(const std::vector<IndexProblem> problems,
                CheckIndex(store, ids.size() == 1 ? *ids.begin() : ""));
  for (const IndexProblem& problem : problems) {
    note(problem.run.empty() ? "The index" : "Run " + problem.run,
         {Trust::kFailed, {problem.text}});
    if (ids.contains(problem.run)) checked.runs[problem.run] = Trust::kFailed;
  }
  return checked;
}

std::string StyleOf(Trust trust) {
  return trust <= Trust::kPruned ? "good" : trust <= Trust::kUnfinished ? "warn" : "bad";
}

Html VerificationHtml(const Checked& checked, const ReportKey& key) {
  std::map<Trust, uint64_t> counts;
  for (const auto& [id, trust] : checked.runs) ++counts[trust];
  std::vector<std::string> totals;
  totals.reserve(counts.size());
  for (const auto& [trust, runs] : counts)
    totals.push_back(Plural(runs, "run") + " " + std::string(Name(trust)));
  const std::string style = StyleOf(checked.status);
  Html html = Tag("h2", style == "good"   ? "Verified"
                        : style == "warn" ? "Not finished, so not wholly verified"
                                          : "Verification FAILED");
  html += Tag("p", Html(llvm::join(totals, ", ") + ", against " +
                        (key.pinned ? "the pinned key " : "the store's own key ")) +
                       Tag("code", key.key.Id().substr(0, 16)) +
                       ". This page is not signed; 'cordon audit bundle' exports the evidence.");
  Html problems;
  for (const std::string& problem :
       llvm::ArrayRef<std::string>(checked.problems).take_front(kMaxProblems)) {
    problems += Tag("li", problem);
  }
  if (checked.problems.size() > kMaxProblems)
    problems += Tag("li", "'cordon audit verify' lists the rest.");
  if (!checked.problems.empty()) html += Tag("ul", problems);
  return Html::Element("section", {{"id", "verification"}, {"class", style}}, html);
}

Html TotalsHtml(size_t runs, const Totals& totals, bool saw_network) {
  const auto figure = [](const std::string& value, const char* name) {
    return Tag("div", Tag("strong", value) + name);
  };
  return Tag("div",
             figure(std::to_string(runs), runs == 1 ? "run" : "runs") +
                 figure(std::to_string(totals.events), "events") +
                 figure(std::to_string(totals.refusals), "denied or killed") +
                 figure(saw_network ? ByteText(totals.bytes_out) : "not observed", "sent out"),
             "figures");
}

Html RunsHtml(const std::vector<RunLine>& lines, const Checked& checked) {
  if (lines.size() == 1) return Tag("section", Tag("h2", "Run") + lines.front().story);
  HtmlTable table(
      {"Run", "Started", "Policy", "Outcome", "Evidence", "#Denied", "#Out", "Command"});
  Html stories;
  const llvm::ArrayRef<RunLine> all = lines;
  const llvm::ArrayRef<RunLine> told = all.take_back(kMaxRunsTold);
  const RunLine& opened =
      *std::ranges::max_element(told.rbegin(), told.rend(), {}, &RunLine::refusals);
  for (const RunLine& line : llvm::reverse(all.take_back(kMaxRunsListed))) {
    const Trust trust = checked.runs.at(line.id);
    table.Add({Html::Element("a", {{"href", "#text=" + line.id}}, line.id), ShortTime(line.started),
               line.policy, line.outcome,
               Tag("span", std::string(Name(trust)), "badge " + StyleOf(trust)),
               std::to_string(line.refusals), ByteText(line.bytes_out), line.command});
    if (line.story.markup().empty()) continue;
    stories +=
        Html::Element("details", {{"open", &line == &opened ? "open" : ""}},
                      Tag("summary", Tag("code", line.id) + " " + line.command) + line.story);
  }
  const auto heading = [&lines](const std::string& title, size_t limit) {
    return Tag("h2",
               lines.size() > limit ? title + ": the latest " + std::to_string(limit) : title);
  };
  return Tag("section", heading("Runs", kMaxRunsListed) + table.Finish("runs")) +
         Tag("section", heading("Each run", kMaxRunsTold) + stories);
}

Html EventsHtml(EventSample& sample) {
  const auto choice = [](const char* id, const char* label,
                         std::span<const std::string_view> values) {
    Html options = Html::Verbatim(R"(<option value="">any</option>)");
    for (const std::string_view value : values) options += Tag("option", std::string(value));
    return Tag("label", label + Html::Element("select", {{"id", id}}, options));
  };
  const Html filters = Html::Verbatim(R"(<label>Text<input id="text" type="search"></label>)") +
                       choice("kind", "Kind", kKindNames) +
                       choice("verdict", "Verdict", kVerdictNames) +
                       Html::Element("button", {{"id", "period"}, {"hidden", "hidden"}}) +
                       Html::Element("output", {{"id", "shown"}});
  const HtmlTable table(
      {"Time", "Run", "Kind", "Verdict", "Target", "#PID", "Program", "Rule", "Detail"});
  return Html::Element(
      "section", {{"id", "list"}},
      Tag("h2", "Events") + Tag("noscript", "The list of events needs JavaScript.") +
          sample.Finish() + Tag("div", filters, "filters") + table.Finish("events") +
          Html::Element("button", {{"id", "more"}, {"hidden", "hidden"}}, "Show more"));
}

std::string Page(const Html& body) {
  const auto allowed = [](std::string_view text) {
    return "'sha256-" + Base64(AsBytes(Sha256({text}))) + "'";
  };
  const Html head = Html::Verbatim(
      R"(<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="default-src 'none'; )"
      "base-uri 'none'; form-action 'none'; style-src " +
      allowed(kStyle) + "; script-src " + allowed(kScript) +
      R"("><meta name="viewport" content="width=device-width, initial-scale=1">)");
  const Html page = Html::Element("html", {{"lang", "en"}},
                                  Tag("head", head + Tag("title", "Cordon audit report") +
                                                  Tag("style", Html::Verbatim(kStyle))) +
                                      Tag("body", body + Tag("script", Html::Verbatim(kScript))));
  return "<!DOCTYPE html>\n" + page.markup() + "\n";
}

// Counts the runs, and returns an empty chart from the first start to the latest event.
llvm::Expected<Chart> Survey(StoreSource& source, const RunFilter& filter, uint64_t& runs) {
  std::string first;
  std::string last;
  CORDON_TRY(source.ForEachRun(filter, [&](const RunEntry& run) {
    ++runs;
    if (!run.started.empty() && (first.empty() || run.started < first)) first = run.started;
    return llvm::Error::success();
  }));
  JsonParser parser;
  CORDON_TRY(source.ForEachLatestEvent({.runs = filter}, 1, [&](std::string_view line) {
    last = parser.Parse(line).Text("time");
    return llvm::Error::success();
  }));
  return Chart(Microseconds(std::max(first, filter.since)), Microseconds(last));
}

class Reader {
 public:
  Reader(StoreSource& source, RunFilter filter, Chart empty)
      : chart(empty), source_(source), query_{.runs = std::move(filter)} {}

  llvm::Error Read(const RunEntry& run, uint64_t later_runs) {
    const bool told = later_runs < kMaxRunsTold;
    Story story(0);
    const Totals before = totals;
    query_.runs.run = run.id;
    CORDON_TRY(source_.ForEachEvent(query_, [&](std::string_view line) {
      const JsonObject event = parser_.Parse(line);
      Add(event);
      if (told) story.Add(event);
      return llvm::Error::success();
    }));
    for (const auto& [host, traffic] : story.hosts) {
      totals.bytes_out = SaturatingSum(totals.bytes_out, traffic.bytes_out);
    }
    const std::string outcome = OutcomeText(run, parser_.Parse(run.end));
    const JsonObject start = parser_.Parse(run.start);
    lines.push_back({run.id, run.started, start.Object("policy").Bytes("name"), outcome,
                     Clipped(CommandText(start.Strings("command"))),
                     totals.refusals - before.refusals, totals.bytes_out - before.bytes_out,
                     told ? RunHtml(run, story) : Html()});
    return llvm::Error::success();
  }

  std::vector<RunLine> lines;
  Totals totals;
  Chart chart;
  EventSample sample;

 private:
  void Add(const JsonObject& event) {
    const int64_t count = Occurrences(event);
    const bool refused = IsRefusal(event) && event.Text("kind") != "approval";
    totals.events = SaturatingSum(totals.events, count);
    if (refused) totals.refusals = SaturatingSum(totals.refusals, count);
    chart.Add(Microseconds(event.Text("time")), refused, count);
    sample.Add(event);
  }

  StoreSource& source_;
  Query query_;
  JsonParser parser_;
};

}  // namespace

llvm::Expected<Report> MakeReport(StoreSource& source, const RunFilter& filter,
                                  const ReportKey& key) {
  CORDON_ASSIGN(const std::vector<RunClass> classes, source.Classify(filter));
  uint64_t runs = 0;
  CORDON_ASSIGN(const Chart empty, Survey(source, filter, runs));
  Reader reader(source, filter, empty);
  {
    Progress progress("reading", runs);
    CORDON_TRY(source.ForEachRun(filter, [&](const RunEntry& run) {
      progress.Advance(1);
      return reader.Read(run, runs - reader.lines.size() - 1);
    }));
  }
  if (reader.lines.empty()) return MakeError("no run matches");
  CORDON_ASSIGN(Checked checked, CheckEvidence(source.index().store, reader.lines, key.key));
  if (llvm::Error gaps = source.TakeProblems()) {
    checked.status = Trust::kFailed;
    const std::string text = llvm::toString(std::move(gaps));
    for (const llvm::StringRef line : llvm::split(text, '\n'))
      checked.problems.push_back(line.trim().str());
  }

  std::string scope = "Made " + ShortTime(FormatTime(Now())) + ". Times are in UTC.";
  if (!filter.since.empty()) scope += " Only events from " + ShortTime(filter.since) + ".";
  if (!filter.until.empty()) scope += " Only events before " + ShortTime(filter.until) + ".";
  Html notes;
  for (const std::string& note : ExplainCoverage(Subjects({}), classes)) notes += Tag("li", note);
  const Html body = Tag("header", Tag("h1", "Cordon audit report") + Tag("p", scope, "quiet")) +
                    VerificationHtml(checked, key) +
                    Tag("section", TotalsHtml(reader.lines.size(), reader.totals,
                                              CountRuns(classes, "network") > 0) +
                                       Tag("ul", notes, "quiet")) +
                    Tag("section", Tag("h2", "Timeline") + reader.chart.Svg()) +
                    RunsHtml(reader.lines, checked) + EventsHtml(reader.sample);
  return Report{Page(body), checked.status};
}

}  // namespace cordon::audit
