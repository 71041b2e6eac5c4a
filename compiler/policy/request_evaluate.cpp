// Decides requests, and the operations in them, by the blocks of all the rules that match a host.
// Something is granted if a line of a rule that has not lapsed names it. Then the strictest line
// that holds for it decides, whether its rule has lapsed or not.
#include <algorithm>

#include "compiler/policy/git_request.h"
#include "compiler/policy/network_evaluate.h"
#include "compiler/policy/network_path.h"
#include "compiler/policy/operation_match.h"

namespace cordon {
namespace {

struct HostBlock {
  const HostRule* rule;
  const Lapse* lapse;
};
using HostBlocks = std::vector<HostBlock>;

HostBlocks BlocksOf(const NetworkRules& rules, const Endpoint& endpoint) {
  HostBlocks blocks;
  for (const HostRule& rule : rules.hosts) {
    if (rule.http && Matches(rule.pattern, rule.action, endpoint)) {
      blocks.push_back({&rule, FindLapse(rules, rule)});
    }
  }
  return blocks;
}

NetworkDecision NoLine(const HostBlocks& blocks) {
  if (blocks.empty()) return {};
  return {Action::kDeny, NetworkDecision::Reason::kNoLine, blocks.front().rule};
}

// Collects the lines that bear on one request or operation.
class Tally {
 public:
  explicit Tally(const NetworkDecision& no_line) : ungranted_(no_line) {}

  // `decision` is what the line would decide alone.
  void Add(const NetworkDecision& decision, const Lapse* lapse, bool names, bool restricts) {
    const bool grants = names && decision.action != Action::kDeny;
    if (grants && lapse != nullptr) ungranted_ = LapsedDecision(*decision.rule, *lapse);
    granted_ = granted_ || (grants && lapse == nullptr);
    if (!restricts && !(grants && lapse == nullptr)) return;
    if (!strictest_ || std::pair(decision.action, !decision.quiet()) >
                           std::pair(strictest_->action, !strictest_->quiet())) {
      strictest_ = decision;
    }
  }

  NetworkDecision Result() const {
    return granted_ || (strictest_ && strictest_->action == Action::kDeny) ? *strictest_
                                                                           : ungranted_;
  }

 private:
  NetworkDecision ungranted_;
  std::optional<NetworkDecision> strictest_;
  bool granted_ = false;
};

void AddLines(const HostBlocks& blocks, std::string_view method, const std::string& path,
              bool may_grant, Tally& tally) {
  for (const auto& [rule, lapse] : blocks) {
    for (const HttpRule& line : *rule->http) {
      if (line.method != method) continue;
      const bool names = RequestPathMatches(line.path, path);
      const bool restricts = line.action != Action::kAllow &&
                             (names || RequestPathMatches(line.path, LenientRequestPath(path)));
      tally.Add({line.action, NetworkDecision::Reason::kRule, rule, &line}, lapse,
                names && may_grant, restricts);
    }
  }
}

void AddOperations(const std::vector<OperationRule>& lines, const HostBlock& block,
                   const Operation& operation, Tally& tally) {
  for (const OperationRule& line : lines) {
    tally.Add({line.action, NetworkDecision::Reason::kRule, block.rule, nullptr, &line},
              block.lapse, Names(line, operation), Restricts(line, operation));
  }
}

NetworkDecision DecideInBlocks(const HostBlocks& blocks, const Operation& operation) {
  Tally tally(NoLine(blocks));
  for (const HostBlock& block : blocks)
    AddOperations(block.rule->operations, block, operation, tally);
  return tally.Result();
}

// Of two denials, the one that has more to say.
void KeepMilder(NetworkDecision& mildest, const NetworkDecision& other) {
  if (other.action < mildest.action || mildest.reason == NetworkDecision::Reason::kNoLine)
    mildest = other;
}

NetworkDecision DecideAnyInBlocks(const HostBlocks& blocks, Operation::Kind kind,
                                  std::string_view path) {
  NetworkDecision mildest = NoLine(blocks);
  for (const HostBlock& block : blocks) {
    for (const OperationRule& line : block.rule->operations) {
      if (line.kind != kind || !RequestPathMatches(line.path, path)) continue;
      KeepMilder(mildest,
                 DecideInBlocks(blocks, {kind, std::string(path), TypicalName(kind, line.name)}));
      if (mildest.action == Action::kAllow) return mildest;
    }
  }
  return mildest;
}

bool AnyOperationRule(const HostBlocks& blocks, const auto& wanted) {
  return std::ranges::any_of(blocks, [&](const HostBlock& block) {
    return std::ranges::any_of(block.rule->operations, wanted);
  });
}

// Whether the git lines allow anything that a request to this service could hold.
NetworkDecision AdmitGit(const HostBlocks& blocks, std::string_view method,
                         const GitRequest& request) {
  if (request.service == GitRequest::Service::kAmbiguous) {
    return {Action::kDeny, NetworkDecision::Reason::kAmbiguousPath, blocks.front().rule};
  }
  NetworkDecision mildest = NoLine(blocks);
  using enum Operation::Kind;
  for (const Operation::Kind kind : {kFetch, kPush, kDelete}) {
    if (!MayCarry(request.service, method, kind)) continue;
    KeepMilder(mildest, DecideAnyInBlocks(blocks, kind, request.repository));
  }
  return mildest;
}

// A server may be spoken to if a line grants some tool at its path.
NetworkDecision AdmitMcp(const HostBlocks& blocks, const std::string& path) {
  NetworkDecision decision = NoLine(blocks);
  for (const auto& [rule, lapse] : blocks) {
    for (const OperationRule& line : rule->operations) {
      if (line.kind != Operation::Kind::kTool || line.action == Action::kDeny ||
          !RequestPathMatches(line.path, path)) {
        continue;
      }
      if (lapse == nullptr)
        return {Action::kAllow, NetworkDecision::Reason::kRule, rule, nullptr, &line};
      decision = LapsedDecision(*rule, *lapse);
    }
  }
  return decision;
}

NetworkDecision DecideByLines(const HostBlocks& blocks, std::string_view method,
                              const std::string& path) {
  Tally tally(NoLine(blocks));
  AddLines(blocks, method, path, /*may_grant=*/true, tally);
  return tally.Result();
}

// `admitted` is what the protocol's own lines say. Their `ask` is left to the operation.
NetworkDecision Restrict(const HostBlocks& blocks, std::string_view method, const std::string& path,
                         NetworkDecision admitted) {
  Tally tally(admitted);
  if (admitted.action != Action::kDeny) {
    admitted.action = Action::kAllow;
    tally.Add(admitted, nullptr, /*names=*/true, /*restricts=*/false);
  }
  AddLines(blocks, method, path, /*may_grant=*/false, tally);
  return tally.Result();
}

NetworkDecision DecideByBlocks(const HostBlocks& blocks, std::string_view method,
                               const std::string& path) {
  const auto is_git = [](const OperationRule& line) { return line.kind != Operation::Kind::kTool; };
  if (AnyOperationRule(blocks, is_git)) {
    if (const std::optional<GitRequest> request = ClassifyGitRequest(path)) {
      NetworkDecision decision = Restrict(blocks, method, path, AdmitGit(blocks, method, *request));
      decision.inspect = NetworkDecision::Inspect::kGit;
      return decision;
    }
  }
  const NetworkDecision plain = DecideByLines(blocks, method, path);
  const auto serves = [&](const OperationRule& line) {
    return !is_git(line) && MayReachServer(line.path, path);
  };
  if (!IsMcpMethod(method) || !AnyOperationRule(blocks, serves)) {
    return plain;
  }
  const bool also_plain = method != "POST" && plain.action != Action::kDeny;
  NetworkDecision decision =
      also_plain ? plain : Restrict(blocks, method, path, AdmitMcp(blocks, path));
  decision.inspect = NetworkDecision::Inspect::kMcp;
  decision.also_plain = also_plain;
  return decision;
}

}  // namespace

const HostRule* FindHttpBlock(const NetworkRules& rules, const Endpoint& endpoint) {
  const auto found = std::ranges::find_if(rules.hosts, [&](const HostRule& rule) {
    return rule.NeedsHttp() && Matches(rule.pattern, rule.action, endpoint);
  });
  return found == rules.hosts.end() ? nullptr : &*found;
}

NetworkDecision DecideRequest(const NetworkRules& rules, const Endpoint& endpoint,
                              std::string_view method, std::string_view target) {
  NetworkDecision connection = DecideConnect(rules, endpoint);
  const HostBlocks blocks = BlocksOf(rules, endpoint);
  if (connection.action == Action::kDeny || blocks.empty()) return connection;
  const std::optional<std::string> path = NormalizeRequestPath(target.substr(0, target.find('?')));
  if (!path) return {Action::kDeny, NetworkDecision::Reason::kAmbiguousPath, blocks.front().rule};
  const NetworkDecision decision = DecideByBlocks(blocks, method, *path);
  if (decision.action >= connection.action) return decision;
  connection.inspect = decision.inspect;
  connection.also_plain = decision.also_plain;
  return connection;
}

NetworkDecision DecideOperation(const NetworkRules& rules, const Endpoint& endpoint,
                                const Operation& operation) {
  const NetworkDecision connection = DecideConnect(rules, endpoint);
  if (connection.action == Action::kDeny) return connection;
  return DecideInBlocks(BlocksOf(rules, endpoint), operation);
}

NetworkDecision DecideAnyOperation(const NetworkRules& rules, const Endpoint& endpoint,
                                   Operation::Kind kind, std::string_view path) {
  const NetworkDecision connection = DecideConnect(rules, endpoint);
  if (connection.action == Action::kDeny) return connection;
  return DecideAnyInBlocks(BlocksOf(rules, endpoint), kind, path);
}

NetworkDecision DecideTool(const McpRules& rules, std::string_view tool) {
  Tally tally(NetworkDecision{});
  AddOperations(rules.tools, {}, {Operation::Kind::kTool, "/", std::string(tool)}, tally);
  return tally.Result();
}

}  // namespace cordon
