#include "runtime-enforcer/monitor/observe/file_log.h"

#include <algorithm>

#include "compiler/policy/sensitive_paths.h"
#include "runtime-enforcer/monitor/refusal_summary.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Reason = FileDenial::Reason;

constexpr size_t kMaxPaths = 1000;
constexpr size_t kMaxGroups = 200;
constexpr size_t kMaxPathsInGroup = 100;
constexpr size_t kMaxProbedPaths = 200;
constexpr uint64_t kRepeatsWritten = 10;

std::string AccessName(Intent intent) {
  if (intent == Intent::kExecute) return "execute";
  if (intent == Intent::kConnect) return "connect";
  return Writes(intent) ? "write" : "read";
}

audit::Event Describe(const FileAccess& access) {
  audit::Event event{
      .kind = audit::EventKind::kFile,
      .basis = access.is_certain ? audit::Basis::kEnforced : audit::Basis::kClaimed,
      .target = access.path,
      .pid = access.pid,
      .program = access.program,
      .details = {{"access", AccessName(access.intent)}, {"syscall", std::string(access.syscall)}},
      .call = access.call};
  if (!access.needed_by.empty()) event.details.push_back({"needed_by", access.needed_by});
  if (access.is_exception) event.details.push_back({"exception", true});
  return event;
}

std::string RuleOf(const FileDenial& denial) {
  const bool by_rule = denial.reason != Reason::kNotMounted &&
                       denial.reason != Reason::kNotOnPath && !denial.step.origin.file.empty();
  return by_rule ? denial.step.origin.ToString() : "default";
}

audit::Event Describe(const FileAccess& access, const FileDenial& denial) {
  audit::Event event = Describe(access);
  event.rule = RuleOf(denial);
  event.details.push_back({"reason", std::string(ReasonName(denial.reason))});
  if (!denial.host_path.empty()) event.details.push_back({"host_path", denial.host_path});
  return event;
}

void AddAdvice(const Advice& advice, audit::Event& event) {
  event.details.push_back({advice.is_fix ? "fix" : "advice", advice.text});
}

std::string SummaryLine(const FileAccess& access, const FileDenial& denial) {
  std::string line = AccessName(access.intent) + " " + Printable(access.path);
  if (!access.needed_by.empty()) {
    line += ", the loader or interpreter of " + Printable(access.needed_by);
  } else if (!access.program.empty()) {
    line += " from " + Printable(access.program);
  }
  if (denial.reason == Reason::kNotMounted) {
    const bool of_folder = Writes(access.intent) && denial.host_path != access.path;
    return line + (of_folder ? ": its folder is" : ": it is") + " on the host, but not mounted";
  }
  const std::string rule = RuleOf(denial);
  if (denial.reason == Reason::kMountPoint) return line + ": it is mounted by " + Printable(rule);
  return line + ": " + std::string(ReasonName(denial.reason)) + " by " +
         (rule == "default" ? "Cordon itself" : Printable(rule));
}

// The first three folders of a path.
std::string_view TopOf(std::string_view path) {
  size_t end = 0;
  for (int depth = 0; depth < 3; ++depth) {
    const size_t next = path.find('/', end + 1);
    if (next == std::string_view::npos) break;
    end = next;
  }
  return path.substr(0, end);
}

}  // namespace

llvm::Error FileLog::Denied(const FileAccess& access, const FileDenial& denial) {
  const bool is_credential = IsCredential(access.path);
  const std::string kind = RuleOf(denial) + '\0' + std::string(ReasonName(denial.reason)) +
                           AccessName(access.intent) + (is_credential ? "!" : "");
  std::string key = kind + '\0' + access.path + '\0' + access.program;
  bool exact = denials_.contains(key);
  if (!exact) {
    std::string group = kind + '\0' + std::string(TopOf(access.path));
    if (paths_in_group_.size() >= kMaxGroups && !paths_in_group_.contains(group)) group = kind;
    size_t& paths = paths_in_group_[group];
    exact = paths < kMaxPathsInGroup && paths_ < kMaxPaths;
    if (exact) {
      ++paths;
      ++paths_;
    } else {
      key = std::move(group);
    }
  }
  Tally& tally = denials_[key];
  tally.line = SummaryLine(access, denial) + (exact ? "" : ", and others near it");
  if (!exact || tally.advice.text.empty())
    tally.advice = advisor_.Advise(denial, access.path, access.intent);
  tally.is_credential = is_credential;
  audit::Event event = Describe(access, denial);
  event.verdict = audit::EventVerdict::kDeny;
  AddAdvice(tally.advice, event);
  return tally.fold.Add(std::move(event), exact ? kRepeatsWritten : Fold::kUsual, sink_);
}

llvm::Error FileLog::Probed(const FileAccess& access, const FileDenial& denial) {
  audit::Event event = Describe(access, denial);
  event.details.push_back({"routine", true});
  const bool has_room = others_.size() < kMaxProbedPaths || others_.contains(access.path);
  if (has_room) {
    Advice& advice = advice_for_probed_[access.path];
    if (advice.text.empty()) advice = advisor_.Advise(denial, access.path, access.intent);
    AddAdvice(advice, event);
  }
  return others_[has_room ? access.path : "routine"].Add(std::move(event), 1, sink_);
}

llvm::Error FileLog::Allowed(const FileAccess& access) {
  audit::Event event = Describe(access);
  event.verdict = audit::EventVerdict::kAllow;
  if (allowed_budget_.Spend(access.path.size() + access.program.size())) return sink_(event);
  return others_[AccessName(access.intent)].Add(std::move(event), 1, sink_);
}

llvm::Error FileLog::Absent(const FileAccess& access) {
  if (absent_.empty()) {
    absent_ = "cordon: " + Quoted(access.needed_by) + " exists, but its loader or interpreter " +
              Quoted(access.path) + " does not\n";
  }
  audit::Event event = Describe(access);
  event.details.push_back({"reason", std::string("absent")});
  return others_["absent"].Add(std::move(event), kRepeatsWritten, sink_);
}

llvm::Error FileLog::Unseen(const FileAccess& access) {
  audit::Event event = Describe(access);
  event.details.push_back({"unseen", true});
  return others_["unseen"].Add(std::move(event), kRepeatsWritten, sink_);
}

llvm::Error FileLog::TriedNetwork(const FileAccess& access, const std::string& endpoint) {
  if (advisor_.has_network()) return llvm::Error::success();
  // The name that is looked up comes in a later call, which is not stopped.
  const bool is_lookup = endpoint.ends_with(":53");
  return others_["network"].Add(
      {.kind = is_lookup ? audit::EventKind::kDns : audit::EventKind::kConnect,
       .basis = audit::Basis::kClaimed,
       .verdict = audit::EventVerdict::kDeny,
       .target = is_lookup ? "*" : endpoint,
       .pid = access.pid,
       .program = access.program,
       .rule = "default",
       .details = {{"reason", std::string("no-network")},
                   {"advice", std::string("to reach a host, name it with `allow` in network { }")}},
       .call = access.call},
      kRepeatsWritten, sink_);
}

llvm::Error FileLog::Flush() {
  for (auto& [key, tally] : denials_) CORDON_TRY(tally.fold.Flush(sink_));
  for (auto& [key, fold] : others_) CORDON_TRY(fold.Flush(sink_));
  return llvm::Error::success();
}

std::string FileLog::Summary() const {
  std::vector<const Tally*> tallies;
  tallies.reserve(denials_.size());
  for (const auto& [key, tally] : denials_) tallies.push_back(&tally);
  std::ranges::sort(tallies, [](const Tally* a, const Tally* b) {
    return std::tuple(a->is_credential, a->fold.total(), std::string_view(b->line)) >
           std::tuple(b->is_credential, b->fold.total(), std::string_view(a->line));
  });
  std::vector<RefusedKind> kinds;
  kinds.reserve(tallies.size());
  for (const Tally* tally : tallies)
    kinds.push_back({tally->line, tally->fold.total(), tally->advice.text});
  return absent_ + SummariseRefusals("file access", "file accesses", kinds);
}

}  // namespace cordon::enforcer
