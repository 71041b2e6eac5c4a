#include "audit/review/coverage.h"

#include <map>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/journal/plural.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

bool Admits(const std::vector<std::string>& wanted, std::string_view value) {
  return wanted.empty() || llvm::is_contained(wanted, value);
}

std::string ExplainEmptyAnswer(const Query& query, const std::vector<RunClass>& classes,
                               bool some_left_out) {
  std::vector<std::string> observed = Subjects(query);
  if (observed.empty()) return "no event matches";
  std::erase_if(observed, [&](const std::string& what) { return CountRuns(classes, what) == 0; });
  if (observed.empty()) return "cannot tell: this was not observed";
  const bool asks_for_denials = llvm::is_contained(query.verdicts, "deny") && !query.target &&
                                query.secret.empty() && query.operation.empty() && !some_left_out &&
                                query.runs.since.empty() && query.runs.until.empty();
  return (asks_for_denials ? "nothing was denied in " : "no event matches in ") +
         Plural(CountRuns(classes), "run") +
         ", of what was observed: " + llvm::join(observed, ", ");
}

llvm::Expected<int64_t> CountKillsLeftOut(Source& source, Query query) {
  int64_t kills = 0;
  if (!llvm::is_contained(query.verdicts, "deny") || Admits(query.verdicts, "kill")) return kills;
  query.verdicts = {"kill"};
  CORDON_TRY(source.ForEachGroup(query, {}, [&kills](const Group& all) { kills = all.count; }));
  return kills;
}

// A program that is refused never runs, so it has no `exec` event.
llvm::Expected<int64_t> CountProgramsLeftOut(Source& source, Query query) {
  int64_t programs = 0;
  if (!llvm::is_contained(query.kinds, "exec") || Admits(query.kinds, "file") ||
      !Admits(query.verdicts, "deny")) {
    return programs;
  }
  query.kinds = {"file"};
  query.verdicts = {"deny"};
  CORDON_TRY(source.ForEachGroup(query, {"access"}, [&programs](const Group& group) {
    if (group.keys.front() == "execute") programs = group.count;
  }));
  return programs;
}

}  // namespace

uint64_t CountRuns(const std::vector<RunClass>& classes, const std::string& subject) {
  uint64_t runs = 0;
  for (const RunClass& alike : classes) {
    if (subject.empty() || (alike.state != RunState::kPruned &&
                            llvm::is_contained(llvm::split(alike.observed, ' '), subject))) {
      runs += alike.runs;
    }
  }
  return runs;
}

std::vector<std::string> Subjects(const Query& query) {
  if (query.operation.contains("tool")) return {"network", "tool"};
  if (!query.secret.empty() || !query.operation.empty()) return {"network"};
  const auto asks = [&query](std::string_view kind) { return Admits(query.kinds, kind); };
  const bool denials = Admits(query.verdicts, "deny");
  std::vector<std::string> subjects;
  const auto add = [&subjects](bool needed, const char* subject) {
    if (needed) subjects.emplace_back(subject);
  };
  // Events for programs, files and hosts never have the verdict `kill`.
  const bool others = denials || Admits(query.verdicts, "allow");
  add(asks("syscall"), "syscall");
  add(asks("syscall") && denials, "syscall-trap");
  add(asks("exec") && others, "exec");
  add(asks("file") && denials, "file-writes");
  add(asks("file") && denials, "file-denied");
  add(asks("file") && Admits(query.verdicts, "allow"), "file-all");
  add((asks("dns") || asks("connect") || asks("http") || asks("secret")) && others, "network");
  add(llvm::is_contained(query.kinds, "resource"), "resource");
  add(llvm::is_contained(query.kinds, "python"), "python");
  add(llvm::is_contained(query.kinds, "tool"), "tool");
  return subjects;
}

std::vector<std::string> ExplainCoverage(const std::vector<std::string>& subjects,
                                         const std::vector<RunClass>& classes) {
  const uint64_t total = CountRuns(classes);
  const auto of_all = [total](uint64_t runs) {
    return std::to_string(runs) + " of " + Plural(total, "run");
  };
  std::map<uint64_t, std::vector<std::string>> unobserved;
  for (const std::string& subject : subjects) {
    unobserved[total - CountRuns(classes, subject)].push_back(subject);
  }
  std::vector<std::string> notes;
  for (const auto& [runs, names] : unobserved) {
    if (runs > 0) {
      notes.push_back("not observed in " + of_all(runs) + ": " + llvm::join(names, ", "));
    } else if (unobserved.size() == 1) {
      notes.push_back("observed in " + of_all(total) + ": " + llvm::join(names, ", "));
    }
  }
  std::map<RunState, uint64_t> states;
  for (const RunClass& alike : classes) states[alike.state] += alike.runs;
  for (const auto& [state, runs] : states) {
    if (state == RunState::kRunning) notes.push_back("still running: " + of_all(runs));
    if (state == RunState::kUnfinished) {
      notes.push_back("interrupted, so events may be missing: " + of_all(runs));
    }
    if (state == RunState::kPruned) notes.push_back("pruned, so events are gone: " + of_all(runs));
  }
  return notes;
}

llvm::Expected<std::vector<std::string>> ExplainAnswer(Source& source, const Query& query,
                                                       bool any_match) {
  CORDON_ASSIGN(const std::vector<RunClass> classes, source.Classify(query.runs));
  if (classes.empty()) return std::vector<std::string>{"no run matches"};
  CORDON_ASSIGN(const int64_t kills, CountKillsLeftOut(source, query));
  CORDON_ASSIGN(const int64_t programs, CountProgramsLeftOut(source, query));
  std::vector<std::string> notes = ExplainCoverage(Subjects(query), classes);
  if (!any_match && !source.has_problems()) {
    notes.insert(notes.begin(), ExplainEmptyAnswer(query, classes, kills > 0 || programs > 0));
  }
  const bool asks_for_allowed =
      llvm::is_contained(query.verdicts, "allow") || (query.verdicts.empty() && !any_match);
  if (asks_for_allowed && llvm::is_contained(Subjects(query), "syscall")) {
    notes.emplace_back("an allowed syscall is observed only if the policy says 'log' for it");
  }
  const auto may_be_connected = [](const RunClass& alike) {
    return (alike.state == RunState::kRunning || alike.state == RunState::kUnfinished) &&
           llvm::is_contained(llvm::split(alike.observed, ' '), "network");
  };
  if (any_match && Admits(query.verdicts, "allow") &&
      (Admits(query.kinds, "connect") || Admits(query.kinds, "http")) &&
      llvm::any_of(classes, may_be_connected)) {
    notes.emplace_back(
        "a connection that has not ended is in no total; 'cordon audit show RUN' counts its bytes "
        "so far");
  }
  if (llvm::is_contained(query.kinds, "http")) {
    notes.emplace_back("requests are observed only for hosts with HTTP rules or secrets");
  }
  if (query.target && query.target->is_literal()) {
    const std::string& name = query.target->prefix();
    if (name.find('.') != std::string::npos && name.find_first_of("/:") == std::string::npos) {
      notes.push_back("--target matches whole targets; connections need " + Quoted(name + ":*") +
                      " and paths " + Quoted("*/" + name));
    }
  }
  if (programs > 0) {
    notes.push_back("left out: " + Plural(programs, "refused program") +
                    ", of the kind 'file' with the access 'execute'; use --kind exec,file");
  }
  if (kills > 0) {
    notes.push_back("left out: " + Plural(kills, "event") +
                    " with the verdict 'kill'; use --verdict deny,kill");
  }
  return notes;
}

}  // namespace cordon::audit
