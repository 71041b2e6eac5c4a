#include "audit/review/query.h"

#include <fnmatch.h>

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/journal/line_reader.h"
#include "audit/review/plural.h"

namespace cordon::audit {
namespace {

bool Admits(const std::vector<std::string>& wanted, std::string_view value) {
  return wanted.empty() || llvm::is_contained(wanted, value);
}

bool MatchesGlob(const std::string& glob, std::string target) {
  // A target that was copied from an answer may look like a pattern, as [::1]:443 does.
  if (glob == target) return true;
  std::ranges::replace(target, '\0', '\1');
  if (::fnmatch(glob.c_str(), target.c_str(), 0) == 0) return true;
  // As in a policy, /**/ may stand for no folder at all.
  const size_t folders = glob.find("/**/");
  return folders != std::string::npos &&
         MatchesGlob(std::string(glob).erase(folders, 3), std::move(target));
}

bool MatchesButForVerdict(const Query& query, const JsonObject& event) {
  const std::string_view time = event.Text("time");
  return time >= query.runs.since && (query.runs.until.empty() || time < query.runs.until) &&
         Admits(query.kinds, event.Text("kind")) &&
         (query.target.empty() || MatchesGlob(query.target, event.Bytes("target")));
}

// The entries of `observed` that a run needs for its answer to be whole.
std::vector<std::string> Subjects(const Query& query) {
  std::vector<std::string> kinds = query.kinds;
  if (kinds.empty()) kinds = {"syscall", "exec", "file", "dns", "connect", "http"};
  std::vector<std::string> subjects;
  for (const std::string& kind : kinds) {
    if (kind == "lifecycle" || llvm::is_contained(subjects, kind)) continue;
    subjects.push_back(kind);
    if (kind == "syscall") subjects.emplace_back("syscall-trap");
  }
  return subjects;
}

void ScanJournal(const RunSummary& summary, const Query& query, JsonParser& parser,
                 llvm::function_ref<void(const JsonObject&, std::string_view)> visit,
                 QueryResult& result) {
  uint64_t damaged = 0;
  const auto scan = [&](std::string_view line) {
    const JsonObject event = parser.Parse(line);
    if (!event) {
      ++damaged;
    } else if (MatchesButForVerdict(query, event)) {
      const std::string_view verdict = event.Text("verdict");
      if (Admits(query.verdicts, verdict)) {
        ++result.matches;
        visit(event, line);
      } else if (verdict == "kill") {
        ++result.kills_left_out;
      }
    }
    return true;
  };
  std::string problem = llvm::toString(ForEachLine(summary.run->paths.Journal(), scan).takeError());
  if (summary.started.empty()) problem.clear();  // It was killed before it had a journal.
  if (damaged > 0) problem = "its journal has " + Plural(damaged, "damaged line");
  if (problem.empty()) problem = summary.problem;
  if (!problem.empty()) result.problems.push_back("run " + summary.run->id + ": " + problem);
}

std::string ExplainEmptyAnswer(const Query& query, const QueryResult& result) {
  std::vector<std::string> observed;
  for (const auto& [subject, runs] : result.observers) {
    if (runs > 0) observed.push_back(subject);
  }
  if (observed.empty()) {
    return result.observers.empty() ? "no event matches" : "cannot tell: this was not observed";
  }
  const bool asks_for_denials = llvm::is_contained(query.verdicts, "deny") &&
                                query.target.empty() && result.kills_left_out == 0 &&
                                query.runs.since.empty() && query.runs.until.empty();
  return (asks_for_denials ? "nothing was denied in " : "no event matches in ") +
         Plural(result.runs, "run") + ", of what was observed: " + llvm::join(observed, ", ");
}

}  // namespace

llvm::Expected<QueryResult> RunQuery(
    const Catalog& catalog, const Query& query,
    llvm::function_ref<void(const JsonObject&, std::string_view)> visit) {
  QueryResult result;
  for (const std::string& subject : Subjects(query)) result.observers.emplace_back(subject, 0);
  JsonParser parser;
  CORDON_TRY(ForEachRun(catalog, query.runs, [&](const RunSummary& summary) {
    ++result.runs;
    ++result.states[summary.state];
    for (auto& [subject, runs] : result.observers) {
      if (llvm::is_contained(summary.observed, subject)) ++runs;
    }
    ScanJournal(summary, query, parser, visit, result);
  }));
  return result;
}

std::vector<std::string> ExplainResult(const Query& query, const QueryResult& result) {
  if (result.runs == 0) return {"no run matches"};
  std::vector<std::string> notes;
  if (result.matches == 0 && result.problems.empty()) {
    notes.push_back(ExplainEmptyAnswer(query, result));
  }
  const auto of_all = [&result](uint64_t runs) {
    return std::to_string(runs) + " of " + Plural(result.runs, "run");
  };
  std::map<uint64_t, std::vector<std::string>> unobserved;
  for (const auto& [subject, runs] : result.observers) {
    if (runs < result.runs) unobserved[result.runs - runs].push_back(subject);
  }
  for (const auto& [runs, subjects] : unobserved) {
    notes.push_back("not observed in " + of_all(runs) + ": " + llvm::join(subjects, ", "));
  }
  const bool asks_for_allowed = llvm::is_contained(query.verdicts, "allow") ||
                                (query.verdicts.empty() && result.matches == 0);
  if (asks_for_allowed && Admits(query.kinds, "syscall")) {
    notes.emplace_back("an allowed syscall is observed only if the policy says 'log' for it");
  }
  if (result.kills_left_out > 0 && llvm::is_contained(query.verdicts, "deny")) {
    notes.push_back("left out: " + Plural(result.kills_left_out, "event") +
                    " with the verdict 'kill'; use --verdict deny,kill");
  }
  for (const auto& [state, runs] : result.states) {
    if (state == RunState::kRunning) notes.push_back("still running: " + of_all(runs));
    if (state == RunState::kUnfinished) {
      notes.push_back("unfinished, so events may be missing: " + of_all(runs));
    }
  }
  return notes;
}

}  // namespace cordon::audit
