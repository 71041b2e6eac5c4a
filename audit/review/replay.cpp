#include "audit/review/replay.h"

#include <algorithm>
#include <array>
#include <utility>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

#include "audit/index/rows.h"
#include "audit/journal/plural.h"
#include "compiler/policy/evaluate.h"
#include "compiler/policy/level_rules.h"
#include "compiler/policy/level_traits.h"
#include "compiler/policy/network_evaluate.h"
#include "compiler/policy/record_lookup.h"
#include "support/files.h"

namespace cordon::audit {
namespace {

constexpr size_t kMaxDifferences = 100'000;

// As a journal's verdicts, so that `log` and `allow` are no difference.
std::string NewSyscallVerdict(const Verdict& verdict) {
  if (verdict.action <= Action::kLog) return "allow";
  if (verdict.action >= Action::kKillThread) return "kill";
  if (verdict.action != Action::kDeny) return std::string(ActionName(verdict.action));
  if (verdict.error == EPERM) return "deny";
  const std::optional<std::string_view> name = ErrnoName(verdict.error);
  return "deny with " + (name ? std::string(*name) : std::to_string(verdict.error));
}

std::string PastSyscallVerdict(const JsonObject& event) {
  const std::string_view action = event.Text("action");
  if (action == "ask" || action == "trap" || action == "trace") return std::string(action);
  const std::string error = event.Bytes("errno");
  return event.Bytes("verdict") + (error.empty() || error == "EPERM" ? "" : " with " + error);
}

std::optional<SyscallProbe> ProbeOf(const JsonObject& event, Arch arch) {
  SyscallProbe probe{.audit_arch = AuditArch(arch)};
  llvm::StringRef name = event.Text("target");
  if (const std::optional<uint32_t> number = SyscallNumber(arch, name)) {
    probe.number = *number;
  } else if (!name.consume_front("syscall-") || !llvm::to_integer(name, probe.number, 10)) {
    return std::nullopt;
  }
  const std::vector<std::string> args = event.Strings("args");
  for (size_t i = 0; i < std::min(args.size(), probe.args.size()); ++i) {
    if (!llvm::to_integer(args[i], probe.args[i])) return std::nullopt;
  }
  return probe;
}

std::string RequestText(const JsonObject& event) {
  if (event.Text("method").empty()) return event.Bytes("tool");
  return event.Bytes("method") + " " + event.Bytes("path") + OperationDetail(event);
}

bool IsUpToMounts(const FileView& files, Isolation level, const std::string& path,
                  const FileDecision& decision) {
  const FileWall wall = TraitsOf(level).files;
  if (wall == FileWall::kNone) return false;
  if (wall == FileWall::kLandlock) {
    // It has no tmpfs and no `file`, and stands in for some with private folders of the host.
    const FileView::Entry* const entry = files.Providing(path);
    if (entry != nullptr && entry->source.empty()) return false;
    if (decision.reason == FileDecision::Reason::kBuiltIn) return false;
  }
  return decision.reason != FileDecision::Reason::kBuiltIn ||
         !(IsWithin(path, "/proc") || IsWithin(path, "/dev"));
}

}  // namespace

void Replay::BeginRun(const std::string& id, const JsonObject& start) {
  run_ = id;
  arch_ = ParseArch(start.Object("host").Text("arch"));
  asked_.clear();
  unended_.clear();
  seen_by_http_.clear();
  Places places{start.Object("places").Bytes("home"), start.Object("places").Bytes("cwd")};
  if (!places.cwd.starts_with('/')) ++runs_without_places_;
  const Places here = Places::Current();
  if (!places.cwd.starts_with('/')) places.cwd = here.cwd;
  if (!places.home.starts_with('/')) places.home = here.home;
  const Isolation level =
      std::max(policy_.isolation.value,
               ParseIsolation(start.Text("isolation")).value_or(Isolation::kNamespace));
  if (!files_ || level != level_ || places.home != places_.home || places.cwd != places_.cwd) {
    level_ = level;
    places_ = places;
    held_ = HeldAt(level_, policy_);
    files_.emplace(held_, places_);
  }
  network_.emplace(held_, places_);
  has_all_reads_ = llvm::is_contained(start.Strings("observed"), "file-all");
}

void Replay::Doubtful(Doubt doubt, int64_t count) {
  if (count > 0) doubts_[doubt] = SaturatingSum(doubts_[doubt], count);
}

void Replay::Add(const JsonObject& event) {
  if (const std::optional<int64_t> connection = event.Number("connection")) {
    const std::pair key(*connection, event.Bytes("kind"));
    unended_.erase(key);
    if (event.IsTrue("open")) unended_.emplace(key, event.Json());
  }
  Compare(event, Occurrences(event));
}

void Replay::AddUnended() {
  JsonParser parser;
  for (const auto& [key, line] : std::exchange(unended_, {})) Compare(parser.Parse(line), 1);
}

void Replay::Compare(const JsonObject& event, int64_t count) {
  Difference action{
      .was = event.Bytes("verdict"), .kind = event.Bytes("kind"), .target = event.Bytes("target")};
  if (action.kind == "approval") asked_.insert(action.target + " " + RequestText(event));
  if (action.kind == "http") seen_by_http_.insert(action.target);
  if (action.kind == "lifecycle" && action.target == "lapse") network_->Lapsed(event);
  if (count == 0) return;
  if (action.kind == "tool") DecideTool(event, action);
  if (action.kind == "python") return Doubtful(Doubt::kPython, count);
  if (action.kind == "syscall") DecideSyscall(event, action);
  // Cordon mounts a detached sandbox's call server itself, whatever the policy.
  if (action.kind == "exec" && action.target == "/dev/cordon/calls") return;
  if (action.kind == "exec" || action.kind == "file") DecideFile(event, action);
  if (!HostOf(action.kind, action.target).empty()) DecideNetwork(event, action);
  if (action.now.empty()) return;
  compared_ = SaturatingSum(compared_, count);
  if (action.now == action.was) return;
  different_ = SaturatingSum(different_, count);
  if (differences_.size() >= kMaxDifferences && !differences_.contains(action)) {
    unlisted_ = SaturatingSum(unlisted_, count);
    return;
  }
  DifferenceTally& tally = differences_[action];
  tally.count = SaturatingSum(tally.count, count);
  if (std::exchange(tally.last_run, run_) != run_) ++tally.runs;
}

void Replay::DecideSyscall(const JsonObject& event, Difference& action) {
  if (event.Text("reason") == "guard" || event.Text("reason") == "foreign-abi") {
    return Doubtful(Doubt::kNotByPolicy, Occurrences(event));
  }
  const std::optional<SyscallProbe> probe = arch_ ? ProbeOf(event, *arch_) : std::nullopt;
  if (!probe) return Doubtful(Doubt::kUnreadable, Occurrences(event));
  const Decision decision = Decide(held_.syscalls, *arch_, *probe);
  action.was = PastSyscallVerdict(event);
  action.now = NewSyscallVerdict(decision.verdict);
  action.rule = decision.rule != nullptr ? decision.rule->origin.ToString() : "default";
  const auto looks_at_arguments = [&action](const SyscallRule& rule) {
    return rule.syscall == action.target && rule.condition != nullptr;
  };
  if (Occurrences(event) > 1 && std::ranges::any_of(policy_.syscalls.rules, looks_at_arguments)) {
    Doubtful(Doubt::kFolded, Occurrences(event) - 1);
  }
}

void Replay::DecideFile(const JsonObject& event, Difference& action) {
  if (event.IsTrue("unseen")) return Doubtful(Doubt::kUnseenPath, Occurrences(event));
  // It depends on who made the file, or on what is in it.
  if (event.IsTrue("exception")) return Doubtful(Doubt::kNotByPolicy, Occurrences(event));
  // The kernel refused it all the same.
  if (event.IsTrue("routine")) action.was = "deny";
  if (action.kind == "file") action.detail = event.Bytes("access");
  const std::string what = action.kind == "exec" ? "execute" : action.detail;
  const auto access = llvm::StringSwitch<std::optional<Access>>(what)
                          .Case("read", Access::kRead)
                          .Case("write", Access::kWrite)
                          .Case("connect", Access::kSocket)
                          .Case("execute", Access::kExecute)
                          .Default(std::nullopt);
  if (!access || action.was.empty()) return;
  if (!action.target.starts_with('/')) return Doubtful(Doubt::kUnseenPath, Occurrences(event));
  const FileDecision decision = files_->Decide(*access, action.target);
  if (!IsUpToMounts(*files_, level_, action.target, decision))
    return Doubtful(Doubt::kNotByPolicy, Occurrences(event));
  action.now = decision.allowed ? "allow" : "deny";
  action.rule = decision.origin.ToString();
  if (decision.allowed && action.was == "allow" && access != Access::kSocket) {
    network_->Read(action.target);
  }
  if (!event.IsTrue("routine")) Doubtful(Doubt::kFolded, Occurrences(event) - 1);
}

void Replay::Settle(const JsonObject& event, const NetworkDecision& decision, Difference& action) {
  if (network_->MayPrecedeLapse(event, decision)) {
    return Doubtful(Doubt::kAtLapse, Occurrences(event));
  }
  action.now = ActionName(decision.action);
  action.rule = decision.origin().ToString();
}

void Replay::DecideNetwork(const JsonObject& event, Difference& action) {
  const NetworkRules& rules = network_->rules();
  const std::string_view reason = event.Text("reason");
  if (llvm::is_contained(std::array{"name-mismatch", "malformed", "udp", "limit", "record-type"},
                         reason)) {
    return Doubtful(Doubt::kNotByPolicy, Occurrences(event));
  }
  Doubtful(Doubt::kFolded, Occurrences(event) - 1);
  if (event.IsTrue("routine")) action.was = "deny";
  if (action.kind == "dns") {
    if (event.Text("type") == "SRV" || event.Text("type") == "TXT") {
      const RecordLookupDecision decision = DecideRecordLookup(rules, action.target);
      Settle(event, decision.host, action);
      if (!decision.withheld.empty()) action.now = "deny";
      return;
    }
    Settle(event, DecideLookup(rules, action.target), action);
    // Nobody is asked until there is a connection.
    if (action.now == "ask") action.now = "allow";
    return;
  }
  const std::optional<Endpoint> endpoint = Endpoint::Parse(action.target);
  if (!endpoint) return Doubtful(Doubt::kUnreadable, Occurrences(event));
  if (event.IsTrue("inbound")) {
    const auto port = std::ranges::find(rules.published, endpoint->port, &Setting<uint16_t>::value);
    action.detail = "inbound";
    action.now = port == rules.published.end() ? "deny" : "allow";
    action.rule = port == rules.published.end() ? "default" : port->origin.ToString();
    return;
  }
  action.detail = RequestText(event);
  if (reason == "approval" || asked_.contains(action.target + " " + action.detail) ||
      (action.was == "allow" && asked_.contains(action.target + " "))) {
    action.was = "ask";
  }
  if (!has_all_reads_ && network_->MayMissLapse())
    Doubtful(Doubt::kUnseenReads, Occurrences(event));
  if (action.kind == "http") return DecideHttp(event, *endpoint, action);
  const std::optional<IpAddress> address = IpAddress::Parse(event.Text("address"));
  Settle(event,
         address ? DecideResolved(rules, *endpoint, *address) : DecideConnect(rules, *endpoint),
         action);
  // Where requests are journalled, they have been charged for the connection's bytes.
  if (!seen_by_http_.contains(action.target)) Charge(event, *endpoint, action);
  if (action.now.empty() || action.now == "deny" || FindHttpBlock(rules, *endpoint) == nullptr)
    return;
  if (reason == "not-http") {
    action.now = "deny";
  } else if (!seen_by_http_.contains(action.target)) {
    Doubtful(Doubt::kUnseenRequests, Occurrences(event));
  }
}

void Replay::DecideHttp(const JsonObject& event, const Endpoint& endpoint, Difference& action) {
  const NetworkDecision decision = network_->DecideHttp(event, endpoint);
  Settle(event, decision, action);
  if (LacksOperation(event, decision)) Doubtful(Doubt::kUnseenOperation, Occurrences(event));
  // A request with two secrets has two lines, and only the first has its bytes.
  if (event.Number("bytes_out")) Charge(event, endpoint, action);
  const std::string secret = event.Bytes("secret");
  const auto applies = [&](const SecretRule& rule) {
    return rule.name == secret && SecretApplies(rule, endpoint);
  };
  if (!secret.empty() && !action.now.empty() && action.now != "deny" &&
      std::ranges::none_of(policy_.network.secrets, applies)) {
    action.now += " without " + secret;
  }
}

void Replay::Charge(const JsonObject& event, const Endpoint& endpoint, Difference& action) {
  if (action.now.empty() || action.now == "deny") return;
  if (event.Text("reason") == "upload" && network_->HasUploadLimit(endpoint)) {
    action.now.clear();
    return Doubtful(Doubt::kUnsentBytes, Occurrences(event));
  }
  if (const auto denial = network_->Spend(event, endpoint, Occurrences(event)))
    Settle(event, *denial, action);
}

void Replay::DecideTool(const JsonObject& event, Difference& action) {
  action.detail = event.Bytes("tool");
  if (action.detail.empty() || event.Text("reason") == "malformed" ||
      event.Text("reason") == "limit") {
    return Doubtful(Doubt::kNotByPolicy, Occurrences(event));
  }
  if (event.IsTrue("routine")) action.was = "deny";
  if (event.Text("reason") == "approval" || asked_.contains(action.target + " " + action.detail)) {
    action.was = "ask";
  }
  Settle(event,
         policy_.mcp ? cordon::DecideTool(*policy_.mcp, action.detail)
                     : NetworkDecision{Action::kAllow},
         action);
}

std::vector<std::string> Replay::Notes() const {
  constexpr std::array kDoubts = {
      "were folded into the line of a like one, and are judged by that one's arguments or target",
      "had a path that was not recorded",
      "were connections whose requests were not recorded, and the new policy has rules for those",
      "were decided by Cordon itself and not by a policy, and are not compared",
      "were refusals in Python, which are not compared",
      "could not be read",
      "were requests that name no ref or tool, and the new policy has lines for those",
      "were cut short by an `upload`, so how much they would have sent was not recorded",
      "came after reads that may not have been recorded, and the new policy has an `until read`",
      "were journalled just after a lapse, and may have come before it"};
  std::vector<std::string> notes = {std::to_string(different_) + " of " +
                                    Plural(compared_, "recorded action") +
                                    " would be decided differently"};
  if (unlisted_ > 0) notes.push_back(std::to_string(unlisted_) + " of those are too many to list");
  for (const auto& [doubt, count] : doubts_) {
    notes.push_back("cannot know: " + std::to_string(count) + " " +
                    kDoubts[static_cast<size_t>(doubt)]);
  }
  if (runs_without_places_ > 0) {
    notes.push_back("cannot know what '.' and '~' were in " + Plural(runs_without_places_, "run") +
                    "; took them to be the current folder and your home");
  }
  notes.emplace_back(
      "cannot know: syscalls that were allowed without 'log' or denied as 'quiet', the effect of "
      "limits and variables, or what a workload would do after another answer; 'cordon diff' "
      "compares the policies themselves");
  return notes;
}

}  // namespace cordon::audit
