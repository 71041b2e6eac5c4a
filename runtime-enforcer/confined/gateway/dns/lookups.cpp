#include "runtime-enforcer/confined/gateway/dns/lookups.h"

#include "compiler/policy/record_lookup.h"
#include "runtime-enforcer/confined/gateway/hold.h"
#include "runtime-enforcer/sandbox/network/made_up_block.h"
#include "runtime-enforcer/sandbox/network/routed.h"

namespace cordon::enforcer {
namespace {

using DnsCode = DnsQuery::Code;

// An address is never reused, because a program may keep it indefinitely.
constexpr size_t kMaxNames = 65'000;
constexpr size_t kMaxWaitingLookups = 256;

size_t NumberAt(const IpAddress& address) { return MadeUpPrefixLength(address.is_ipv6) / 8; }

void RefuseLookup(Report& report, Refusal refusal, std::string why) {
  report.refusal = refusal;
  report.error = std::move(why);
}

}  // namespace

Lookups::Lookups(GatewayContext& context)
    : context_(context),
      blocks_{ChooseMadeUpBlock(context.rules.hosts, false),
              ChooseMadeUpBlock(context.rules.hosts, true)} {}

void Lookups::Answer(const DnsQuery& query, const IpAddress& server, Owner owner,
                     const Reply& reply) {
  // The name may leave the machine, so the monitor's checks come first, as for any other bytes.
  if (!MayForward()) return reply(query.Reply(DnsCode::kFailure));
  const std::optional<std::string> name = CanonicalName(query.name);
  if (name == kLocalhost) {
    std::vector<std::string> records;
    if (query.type == DnsQuery::kA) records = {AddressRecord(kLoopback4)};
    if (query.type == DnsQuery::kAaaa) records = {AddressRecord(kLoopback6)};
    return reply(query.Reply(DnsCode::kOk, records));
  }
  Report report{.kind = Report::Kind::kDns,
                .target = name.value_or(query.name),
                .rule = "default",
                .owner = std::move(owner),
                .type = query.TypeName()};
  if (query.type == DnsQuery::kSrv || query.type == DnsQuery::kTxt)
    return AskNameServer(query, std::move(report), reply);
  std::string message;
  if (query.question.empty()) {
    report.target = Endpoint{.address = server, .port = kDnsPort}.ToString();
    report.type.clear();
    RefuseLookup(report, Refusal::kMalformed, "it is not a standard DNS query");
    message = query.Reply(DnsCode::kMalformed);
  } else if (const std::optional<IpAddress> address = AddressOfReverseName(query.name)) {
    message = AnswerReverse(query, *address, report);
  } else {
    message = AnswerLocally(query, report);
  }
  context_.monitor.Tell(report);
  reply(message);
}

std::string Lookups::AnswerLocally(const DnsQuery& query, Report& report) {
  report.Take(DecideLookup(context_.rules, query.name));
  if (report.refusal) return query.Reply(DnsCode::kNoSuchName);
  if (query.type != DnsQuery::kA && query.type != DnsQuery::kAaaa) {
    report.refusal = Refusal::kRecordType;
    // Clients ask for these along with an address, and do without them.
    report.quiet = query.type == DnsQuery::kHttps || query.type == DnsQuery::kSvcb ||
                   query.type == DnsQuery::kCname;
    return query.Reply(report.quiet ? DnsCode::kOk : DnsCode::kRefused);
  }
  if (const std::optional<IpAddress> address =
          AddressOf(report.target, query.type == DnsQuery::kAaaa))
    return query.Reply(DnsCode::kOk, {AddressRecord(*address)});
  RefuseLookup(report, Refusal::kLimit,
               "a run can look up at most " + std::to_string(kMaxNames) + " names");
  return query.Reply(DnsCode::kFailure);
}

std::string Lookups::AnswerReverse(const DnsQuery& query, const IpAddress& address,
                                   Report& report) const {
  const std::string* const name = query.type == DnsQuery::kPtr ? NameOf(address) : nullptr;
  if (name == nullptr) {
    report.refusal = Refusal::kRecordType;
    // A server asks what its own address is called.
    report.quiet = Classify(address) == AddressClass::kLoopback || address == kRouterAddress ||
                   address == kGuestAddress;
    return query.Reply(DnsCode::kNoSuchName);
  }
  report.target = *name;
  report.Take(DecideLookup(context_.rules, *name));
  return report.refusal ? query.Reply(DnsCode::kNoSuchName)
                        : query.Reply(DnsCode::kOk, {NameRecord(*name)});
}

void Lookups::AskNameServer(const DnsQuery& query, Report report, const Reply& reply) {
  const RecordLookupDecision decision = DecideRecordLookup(context_.rules, query.name);
  report.Take(decision.host);
  const DnsCode refusal = report.refusal ? DnsCode::kNoSuchName : DnsCode::kRefused;
  if (report.refusal) {
    report.target = decision.name;
  } else if (!decision.withheld.empty()) {
    RefuseLookup(report, Refusal::kRecordType, decision.withheld);
  } else if (waiting_.size() >= kMaxWaitingLookups) {
    RefuseLookup(report, Refusal::kLimit, "too many lookups wait for the host's name server");
  }
  if (report.refusal) {
    context_.monitor.Tell(report);
    return reply(query.Reply(refusal));
  }
  const std::string name = report.target;
  const uint64_t number = ++asked_;
  const auto callback = std::make_shared<Resolver::Callback>(
      [this, number, query, reply](const Resolver::Result& result) {
        auto done = waiting_.extract(number);
        done.mapped().report.error = result.error;
        context_.monitor.Tell(done.mapped().report);
        reply(query.Reply(!result.error.empty() ? DnsCode::kFailure
                          : result.no_such_name ? DnsCode::kNoSuchName
                                                : DnsCode::kOk,
                          result.records));
      });
  waiting_[number] = {std::move(report), callback};
  context_.resolver.Query(name, query.type, callback);
}

void Lookups::Abandon() {
  for (auto& [number, lookup] : std::exchange(waiting_, {})) {
    lookup.report.error = "the run ended before the name server answered";
    context_.monitor.Tell(lookup.report);
  }
}

std::optional<IpAddress> Lookups::AddressOf(const std::string& name, bool ipv6) {
  auto found = numbers_.find(name);
  if (found == numbers_.end()) {
    if (names_.size() >= kMaxNames) return std::nullopt;
    names_.push_back(name);
    found = numbers_.emplace(names_.back(), names_.size()).first;
  }
  IpAddress address = blocks_.at(ipv6 ? 1 : 0);
  address.bytes.at(NumberAt(address)) = found->second >> 8;
  address.bytes.at(NumberAt(address) + 1) = found->second & 0xff;
  return address;
}

const std::string* Lookups::NameOf(const IpAddress& address) const {
  const size_t at = NumberAt(address);
  const size_t number = address.bytes.at(at) << 8 | address.bytes.at(at + 1);
  const bool made_up = address.IsInBlock(blocks_.at(address.is_ipv6 ? 1 : 0), at * 8);
  return made_up && number >= 1 && number <= names_.size() ? &names_[number - 1] : nullptr;
}

}  // namespace cordon::enforcer
