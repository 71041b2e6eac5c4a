#include "runtime-enforcer/services/egress/network_log.h"

#include <algorithm>
#include <span>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/sensitive_paths.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

// How many lines are written individually before folding starts.
struct Allowance {
  uint64_t target;
  uint64_t site;
  uint64_t program;
};
constexpr Allowance kRefused{100, 1000, 10'000};
constexpr Allowance kAllowed{5000, 50'000, 200'000};

constexpr unsigned kSpareLinesPerSecond = 10;
constexpr size_t kMaxCounts = 50'000;
constexpr size_t kMaxFolded = 128;
constexpr size_t kMaxRefusalKinds = 64;
constexpr size_t kSummaryLines = 5;

std::string KeyOf(const Report& report) {
  std::string key = {static_cast<char>(report.kind), static_cast<char>(report.open),
                     static_cast<char>(report.quiet),
                     static_cast<char>(report.refusal ? static_cast<int>(*report.refusal) : -1)};
  for (const std::string* const part :
       {&report.target, &report.rule, &report.owner.program, &report.method, &report.path}) {
    (key += *part) += '\0';
  }
  return key + llvm::join(report.secrets, ",");
}

// "a.b.example.com:443" is at "*.example.com". An address is a site of its own, on any port.
Report AtSite(const Report& report) {
  Report site{report.kind, report.refusal, "*", report.rule};
  site.secrets = report.secrets;
  site.open = report.open;
  site.quiet = report.quiet;
  if (const std::optional<Endpoint> endpoint = Endpoint::Parse(report.target, 1)) {
    const std::string& name = endpoint->name;
    const size_t last = name.rfind('.');
    const size_t before = last == std::string::npos ? last : name.rfind('.', last - 1);
    site.target = before == std::string::npos ? endpoint->Host() : "*" + name.substr(before);
  }
  return site;
}

std::string Remedy(const Report& report) {
  const std::string allow = "network { allow \"" + report.target + "\"";
  const std::optional<Endpoint> endpoint = Endpoint::Parse(report.target, 1);
  for (const std::optional<IpAddress>& address :
       {IpAddress::Parse(report.address),
        endpoint ? std::optional(endpoint->address) : std::nullopt}) {
    if (address && MayBeMetadataService(*address)) return "";
  }
  if (report.refusal == Refusal::kNotPublic) return "to allow it: " + allow + " private }";
  if (report.refusal == Refusal::kNoLine) {
    std::string glob;
    for (const char c : report.path) {
      // These would end the string, start a param or be wildcards.
      glob += llvm::StringRef("\"$*[").contains(c) ? "%" + llvm::utohexstr(c) : std::string(1, c);
    }
    return "to allow it: " + allow + " { " + report.method + " \"" + glob + "\" } }";
  }
  if (report.refusal != Refusal::kDefault || !Endpoint::Parse(report.target, 1)) return "";
  return "to allow it: " + allow + " }" +
         (report.kind == Report::Kind::kDns ? ", with :PORT unless that is 80 or 443" : "");
}

std::string Describe(const Report& report) {
  std::string text = report.kind == Report::Kind::kDns       ? "lookup of "
                     : report.kind == Report::Kind::kConnect ? "connect "
                     : report.method.empty()                 ? "request to "
                                                             : report.method + " ";
  text += report.target + report.path;
  if (!report.owner.program.empty()) text += " from " + report.owner.program;
  return text + ": denied " + report.Why();
}

}  // namespace

uint64_t NetworkLog::Count(const std::string& key) {
  return ++counts_[std::hash<std::string>()(key)];
}

llvm::Error NetworkLog::Record(const Report& report) {
  if (report.refusal && !report.quiet) Remember(report);
  // What has been seen only a few times is forgotten first, so a flood keeps its count.
  if (counts_.size() >= kMaxCounts) {
    for (uint64_t few = 1; counts_.size() > kMaxCounts / 2; few *= 2) {
      std::erase_if(counts_, [&](const auto& entry) { return entry.second <= few; });
    }
  }
  const Allowance& allowance = report.refusal ? kRefused : kAllowed;
  std::string key = KeyOf(report);
  std::optional<Report> wider;
  if (Count(key) <= allowance.target) {
    wider = AtSite(report);
    key = KeyOf(*wider);
    if (Count("site" + key) <= allowance.site) {
      wider->target = "*";
      wider->owner.program = report.owner.program;
      key = KeyOf(*wider);
      if (Count("program" + key) <= allowance.program) return Write(report, 1);
      if (spare_lines_ > 0) {
        --spare_lines_;
        return Write(report, 1);
      }
    }
  }
  Tally& tally = folded_[key];
  if (tally.count++ == 0) {
    tally.report = wider.value_or(report);
    tally.report.connection = tally.report.duration_ms = 0;
    tally.report.bytes_in = tally.report.bytes_out = 0;
  }
  if (tally.report.status != report.status) tally.report.status = 0;
  tally.report.bytes_in += report.bytes_in;
  tally.report.bytes_out += report.bytes_out;
  return folded_.size() < kMaxFolded ? llvm::Error::success() : Flush();
}

llvm::Error NetworkLog::Flush() {
  spare_lines_ = kSpareLinesPerSecond;
  for (const auto& [key, tally] : std::exchange(folded_, {})) {
    CORDON_TRY(Write(tally.report, tally.count));
  }
  return llvm::Error::success();
}

llvm::Error NetworkLog::Write(const Report& report, uint64_t count) {
  using audit::EventKind;
  constexpr std::array kKinds = {EventKind::kDns, EventKind::kConnect, EventKind::kHttp};
  audit::Event event{
      .kind = kKinds.at(static_cast<size_t>(report.kind)),
      .verdict = report.refusal ? audit::EventVerdict::kDeny : audit::EventVerdict::kAllow,
      .target = report.target,
      .program = report.owner.program,
      .rule = report.rule,
      .count = count};
  if (report.owner.pid != 0) event.pid = report.owner.pid;
  // Like a routine look at a file, it has no verdict, so that nothing counts it as a violation.
  if (report.refusal && report.quiet) {
    event.verdict.reset();
    event.details.push_back({"routine", true});
  }
  const auto text = [&](const char* name, std::string_view value) {
    if (!value.empty()) event.details.push_back({name, std::string(value)});
  };
  const auto number = [&](const char* name, uint64_t value, bool present) {
    if (present) event.details.push_back({name, static_cast<int64_t>(value)});
  };
  if (report.refusal) text("reason", kRefusalNames.at(static_cast<size_t>(*report.refusal)));
  if (report.refusal && !report.target.starts_with('*')) text("fix", Remedy(report));
  if (event.kind == EventKind::kConnect)
    text("protocol", report.refusal == Refusal::kUdp ? "udp" : "tcp");
  number("connection", report.connection, report.connection != 0);
  text("type", report.type);
  text("address", report.address);
  text("proxy", report.proxy);
  text("method", report.method);
  text("path", report.path);
  number("status", report.status, report.status != 0);
  text("error", report.error);
  if (event.kind == EventKind::kHttp) event.details.push_back({"tls", report.tls});
  if (report.inbound) event.details.push_back({"inbound", true});
  if (report.open) event.details.push_back({"open", true});
  const size_t shared = event.details.size();
  const bool ended = event.kind != EventKind::kDns && !report.open;
  number("bytes_out_so_far", report.bytes_out, report.open);
  number("bytes_out", report.bytes_out, ended);
  number("bytes_in", report.bytes_in, ended);
  number("duration_ms", report.duration_ms, ended && count == 1);
  if (report.secrets.empty()) return sink_(event);
  for (const std::string& secret : report.secrets) {
    text("secret", secret);
    CORDON_TRY(sink_(event));
    event.details.resize(shared);
  }
  return llvm::Error::success();
}

void NetworkLog::Remember(const Report& report) {
  ++refused_;
  const std::string key = Describe(report);
  if (refusals_.size() >= kMaxRefusalKinds && !refusals_.contains(key)) return;
  Tally& tally = refusals_[key];
  if (tally.count++ == 0) tally.report = report;
}

std::string NetworkLog::Summary() const {
  if (refused_ == 0) return "";
  std::vector<const Tally*> tallies;
  tallies.reserve(refusals_.size());
  for (const auto& [key, tally] : refusals_) tallies.push_back(&tally);
  std::ranges::sort(tallies, [](const Tally* a, const Tally* b) {
    return a->count != b->count ? a->count > b->count : a->report.target < b->report.target;
  });
  std::string text = "cordon: refused " + std::to_string(refused_) +
                     (refused_ == 1 ? " use" : " uses") + " of the network\n";
  for (const Tally* const tally :
       std::span(tallies).first(std::min(tallies.size(), kSummaryLines))) {
    text += "  " + Printable(Describe(tally->report));
    if (tally->count > 1) text += ", " + std::to_string(tally->count) + " times";
    text += "\n";
    if (const std::string remedy = Remedy(tally->report); !remedy.empty()) {
      text += "    " + Pasteable(remedy) + "\n";
    }
  }
  if (tallies.size() > kSummaryLines) text += "  and more\n";
  return text;
}

}  // namespace cordon::enforcer
