#include "audit/review/story.h"

#include <algorithm>

#include "audit/index/rows.h"
#include "audit/review/describe.h"

namespace cordon::audit {
namespace {

constexpr size_t kMaxEntries = 10'000;
constexpr size_t kMaxArgvBytes = 2048;

std::vector<std::string> ShortArgv(std::vector<std::string> argv) {
  size_t room = kMaxArgvBytes;
  for (size_t i = 0; i < argv.size(); ++i) {
    if (argv[i].size() >= room) {
      argv[i] = argv[i].substr(0, room) + "...";
      return {argv.begin(), argv.begin() + i + 1};
    }
    room -= argv[i].size() + 1;
  }
  return argv;
}

void AddTo(int64_t& sum, int64_t amount) { sum = SaturatingSum(sum, amount); }

template <typename Map, typename Weight>
std::vector<const typename Map::value_type*> Ranked(const Map& map, Weight weight) {
  std::vector<const typename Map::value_type*> ranked;
  ranked.reserve(map.size());
  for (const auto& entry : map) ranked.push_back(&entry);
  std::ranges::sort(ranked, [&weight](const auto* a, const auto* b) {
    const int64_t first = weight(a->second);
    const int64_t second = weight(b->second);
    return first == second ? a->first < b->first : first > second;
  });
  return ranked;
}

}  // namespace

std::vector<const decltype(RuleRefusals::targets)::value_type*> RankedTargets(
    const RuleRefusals& rule) {
  return Ranked(rule.targets, [](const Refusal& refusal) { return refusal.count; });
}

bool IsNotable(const JsonObject& event) {
  const std::string_view kind = event.Text("kind");
  if (IsRefusal(event) || event.IsTrue("unanswered")) return true;
  if (kind == "file") {
    const bool reads = event.Text("access") == "read" || event.Text("access") == "execute";
    return !event.IsTrue("routine") && !(reads && event.Text("verdict") == "allow");
  }
  if (kind == "resource") return event.Text("target") != "usage";
  return kind != "syscall" && kind != "dns" && !event.IsTrue("routine");
}

void Story::Add(const JsonObject& event) {
  const std::string_view kind = event.Text("kind");
  // A refused approval is not counted: the connection, request or syscall has its own refusal.
  const bool refused = IsRefusal(event) && kind != "approval";
  if (refused) AddRefusal(event);
  if (kind == "exec") AddExecution(event);
  if (kind == "connect" || kind == "http" || (kind == "dns" && refused)) AddTraffic(event, refused);
  // Every connection has ended by the end of the run, but a merged last line does not name its
  // connection.
  if (kind == "lifecycle" && event.Text("phase") == "end") {
    while (!lasting_.empty()) Withdraw(lasting_.begin()->first);
  }
  if (max_moments_ > 0 && IsNotable(event)) AddMoment(event);
}

void Story::AddExecution(const JsonObject& event) {
  const int64_t pid = event.Number("pid").value_or(0);
  if (executions.size() == kMaxEntries) {
    ++executions_left_out;
    processes_.erase(pid);
    return;
  }
  const int64_t parent = event.Number("parent").value_or(0);
  // A process that executes again becomes a child of its earlier execution. If its parent differs,
  // it is a new process that reuses a pid.
  auto above = processes_.find(pid);
  if (above == processes_.end() || (above->second.parent != parent && parent != pid)) {
    above = processes_.find(parent);
  }
  (above == processes_.end() ? roots_ : executions[above->second.execution].children)
      .push_back(executions.size());
  if (!IsRefusal(event)) processes_[pid] = {executions.size(), parent};
  executions.push_back({std::string(event.Text("time")), pid, event.Bytes("target"),
                        ShortArgv(event.Strings("argv")), event.Bytes("verdict"),
                        event.Number("call").value_or(0)});
}

void Story::AddMoment(const JsonObject& event) {
  Moment moment{std::string(event.Text("time")),
                event.Bytes("kind"),
                event.Bytes("verdict"),
                event.Bytes("target"),
                EventDetail(event, Counting::kLeftOut),
                std::max<int64_t>(Occurrences(event), 1)};
  if (moment.detail.size() > kMaxArgvBytes) moment.detail.replace(kMaxArgvBytes, -1, "...");
  const auto likeness = [](const Moment& m) {
    return std::tie(m.kind, m.verdict, m.target, m.detail);
  };
  if (!timeline.empty() && likeness(timeline.back()) == likeness(moment)) {
    AddTo(timeline.back().count, moment.count);
    return;
  }
  timeline.push_back(std::move(moment));
  if (timeline.size() > max_moments_) {
    timeline.erase(timeline.begin() + max_moments_ / 2);
    ++moments_left_out;
  }
}

void Story::AddRefusal(const JsonObject& event) {
  const int64_t count = Occurrences(event);
  if (const auto process = processes_.find(event.Number("pid").value_or(-1));
      process != processes_.end()) {
    AddTo(executions[process->second.execution].refusals, count);
  }
  RuleRefusals& rule = rules[event.Bytes("rule")];
  AddTo(rule.count, count);
  const std::tuple key(event.Bytes("kind"), event.Bytes("verdict"), event.Bytes("target"));
  if (!rule.targets.contains(key) && ++refused_targets_ > kMaxEntries) return;
  Refusal& refusal = rule.targets[key];
  AddTo(refusal.count, count);
  refusal.fix = OfferedFix(event);
}

void Story::AddTraffic(const JsonObject& event, bool refused) {
  const std::string_view kind = event.Text("kind");
  std::string host(HostOf(kind, event.Bytes("target")));
  if (hosts.size() >= kMaxEntries && !hosts.contains(host)) host.clear();
  HostTraffic& traffic = hosts[host];
  if (refused) {
    AddTo(traffic.refused, Occurrences(event));
  } else {
    AddTo(kind == "http" ? traffic.requests : traffic.connections, Occurrences(event));
    if (!event.Text("secret").empty()) traffic.secrets.insert(event.Bytes("secret"));
  }
  // A connection's bytes include those of its requests.
  if (kind != "connect") return;
  const int64_t connection = event.Number("connection").value_or(0);
  Withdraw(connection);
  AddTo(traffic.bytes_out, event.Number("bytes_out").value_or(0));
  AddTo(traffic.bytes_in, event.Number("bytes_in").value_or(0));
  // In an interrupted or running run, this line is the only evidence of an upload.
  if (connection != 0 && event.IsTrue("open") && lasting_.size() < kMaxEntries) {
    const int64_t bytes = std::max<int64_t>(event.Number("bytes_out_so_far").value_or(0), 0);
    lasting_[connection] = {host, bytes};
    AddTo(traffic.connections, 1);
    AddTo(traffic.bytes_out, bytes);
  }
}

void Story::Withdraw(int64_t connection) {
  const auto lasting = lasting_.extract(connection);
  if (!lasting) return;
  HostTraffic& traffic = hosts[lasting.mapped().host];
  traffic.connections -= std::min<int64_t>(traffic.connections, 1);
  traffic.bytes_out -= std::min(traffic.bytes_out, lasting.mapped().bytes_out);
}

std::vector<const std::pair<const std::string, RuleRefusals>*> Story::RankedRules() const {
  return Ranked(rules, [](const RuleRefusals& rule) { return rule.count; });
}

std::vector<const std::pair<const std::string, HostTraffic>*> Story::RankedHosts() const {
  return Ranked(hosts, [](const HostTraffic& host) { return host.bytes_out; });
}

}  // namespace cordon::audit
