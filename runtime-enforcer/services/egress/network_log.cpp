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
  std::string key = {static_cast<char>(report.kind),
                     static_cast<char>(report.open),
                     static_cast<char>(report.quiet),
                     static_cast<char>(report.IsUnanswered()),
                     static_cast<char>(report.operation.kind),
                     static_cast<char>(report.note.kind),
                     static_cast<char>(report.refusal ? static_cast<int>(*report.refusal) : -1)};
  for (const std::string* const part :
       {&report.target, &report.rule, &report.owner.program, &report.method, &report.path,
        &report.operation.name, &report.note.detail}) {
    (key += *part) += '\0';
  }
  return key + llvm::join(report.secrets, ",") + '\0' + llvm::join(report.operation.refs, " ");
}

// "a.b.example.com:443" is at "*.example.com". An address is a site of its own, on any port.
Report AtSite(const Report& report) {
  Report site{report.kind, report.refusal, "*", report.rule};
  site.secrets = report.secrets;
  site.open = report.open;
  site.quiet = report.quiet;
  if (report.IsUnanswered()) site.error = report.error;
  site.note.kind = report.note.kind;
  if (const std::optional<Endpoint> endpoint = Endpoint::Parse(report.target, 1)) {
    const std::string& name = endpoint->name;
    const size_t last = name.rfind('.');
    const size_t before = last == std::string::npos ? last : name.rfind('.', last - 1);
    site.target = before == std::string::npos ? endpoint->Host() : "*" + name.substr(before);
  }
  return site;
}

// These would end a policy's string, start a param or be wildcards.
constexpr llvm::StringLiteral kSpecial = "\"$*[";

// The line of a block that allows just this operation, or "" if its names cannot be written there.
std::string LineFor(const Report& report) {
  const ReportedOperation& operation = report.operation;
  const auto is_plain = [](llvm::StringRef name) {
    return !name.empty() && name.find_first_of(kSpecial) == llvm::StringRef::npos &&
           name.find_first_of("?\\") == llvm::StringRef::npos && llvm::all_of(name, llvm::isPrint);
  };
  const bool pushes = operation.kind == ReportedOperation::Kind::kPush;
  // Before it sends any ref, a push asks whether it may push at all.
  const std::string ref = operation.refs.empty() ? "refs/heads/BRANCH" : operation.refs.front();
  if (!is_plain(operation.name) || !is_plain(ref)) return "";
  if (operation.kind == ReportedOperation::Kind::kDelete)
    return "delete \"" + ref + "\" from \"" + operation.name + "\"";
  // Without `at`, the line would speak for every path of the host.
  if (operation.kind == ReportedOperation::Kind::kTool && report.kind == Report::Kind::kHttp)
    return is_plain(report.path) ? "tool \"" + operation.name + "\" at \"" + report.path + "\""
                                 : "";
  return std::string(operation.Verb()) + " \"" + operation.name + "\"" +
         (pushes ? " to \"" + ref + "\"" : "");
}

std::string Remedy(const Report& report) {
  if (report.kind == Report::Kind::kSecret)
    return report.note.line.empty() ? "" : "to replace it there: " + report.note.line;
  if (!report.refusal) return "";
  if (report.kind == Report::Kind::kTool) {
    const std::string line = report.refusal == Refusal::kDefault ? LineFor(report) : "";
    return line.empty() ? "" : "to allow it, add to mcp { }: " + line;
  }
  // Advice without the refusing rule's `until read` would outlast it.
  const std::string allow = "network { allow \"" + report.target + "\"" + report.note.line;
  const std::optional<Endpoint> endpoint = Endpoint::Parse(report.target, 1);
  for (const std::optional<IpAddress>& address :
       {IpAddress::Parse(report.address),
        endpoint ? std::optional(endpoint->address) : std::nullopt}) {
    if (address && MayBeMetadataService(*address)) return "";
  }
  if (report.refusal == Refusal::kNotPublic) return "to allow it: " + allow + " private }";
  if (report.refusal == Refusal::kNoLine &&
      report.operation.kind != ReportedOperation::Kind::kNone) {
    const std::string line = LineFor(report);
    return line.empty() ? "" : "to allow it: " + allow + " { " + line + " } }";
  }
  if (report.refusal == Refusal::kNoLine) {
    std::string glob;
    for (const char c : report.path) {
      glob += kSpecial.contains(c) ? "%" + llvm::utohexstr(c) : std::string(1, c);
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
  if (report.operation.kind != ReportedOperation::Kind::kNone)
    text = report.operation.Describe() + " at " + report.target;
  if (!report.owner.program.empty()) text += " from " + report.owner.program;
  return text + ": denied " + report.Why();
}

// What the summary says of a kSecret, or "" if nothing went wrong.
std::string WarningAbout(const Report& report) {
  const std::string name = llvm::join(report.secrets, ", ");
  if (report.note.kind == SecretNote::Kind::kRefreshed) {
    return report.error.empty()
               ? ""
               : "the secret " + name + " could not be read again: " + report.error;
  }
  std::string text = (report.owner.program.empty() ? "the workload" : report.owner.program) +
                     " sent the stand-in for " + name + " to " + report.target;
  if (!report.note.detail.empty()) text += " in " + report.note.detail;
  return text + (report.note.kind == SecretNote::Kind::kMisplaced
                     ? ", where it is not replaced"
                     : "; the secret is not for that host, and was not sent");
}

// An event with no verdict counts neither as allowed nor as a violation.
std::optional<audit::EventVerdict> VerdictOf(const Report& report) {
  if (report.refusal)
    return report.quiet ? std::nullopt : std::optional(audit::EventVerdict::kDeny);
  if (report.IsUnanswered() || report.kind == Report::Kind::kSecret) return std::nullopt;
  return audit::EventVerdict::kAllow;
}

void AddOperation(const ReportedOperation& operation, std::vector<audit::Detail>& details) {
  if (operation.kind == ReportedOperation::Kind::kNone) return;
  if (operation.kind == ReportedOperation::Kind::kTool)
    return details.push_back({"tool", operation.name});
  details.push_back({"git", std::string(operation.Verb())});
  details.push_back({"repository", operation.name});
  if (!operation.refs.empty()) details.push_back({"refs", operation.refs});
  if (operation.more_refs > 0) {
    details.push_back(
        {"more_refs", static_cast<int64_t>(std::min<uint64_t>(operation.more_refs, INT64_MAX))});
  }
}

}  // namespace

audit::Event LapseEvent(const std::string& rule, const std::string& path, const Owner& reader) {
  audit::Event event{.kind = audit::EventKind::kLifecycle,
                     .target = "lapse",
                     .program = reader.program,
                     .rule = rule,
                     .details = {{"phase", std::string("lapse")}},
                     .call = reader.call};
  if (reader.pid != 0) event.pid = reader.pid;
  if (!path.empty()) event.details.push_back({"path", path});
  return event;
}

uint64_t NetworkLog::Count(const std::string& key) {
  return ++counts_[std::hash<std::string>()(key)];
}

llvm::Error NetworkLog::Record(const Report& report) {
  if (report.refusal && !report.quiet) Remember(report);
  if (report.kind == Report::Kind::kSecret && warnings_.size() < kMaxRefusalKinds) {
    const std::string warning = WarningAbout(report);
    const std::string remedy = Remedy(report);
    if (!warning.empty()) {
      warnings_.insert("cordon: " + Printable(warning) + "\n" +
                       (remedy.empty() ? "" : "    " + Pasteable(remedy) + "\n"));
    }
  }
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
  Tally& tally = folded_[key + '\0' + std::to_string(report.owner.call)];
  if (tally.count++ == 0) {
    tally.report = wider.value_or(report);
    tally.report.owner.call = report.owner.call;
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
  constexpr std::array kKinds = {EventKind::kDns, EventKind::kConnect, EventKind::kHttp,
                                 EventKind::kTool, EventKind::kSecret};
  audit::Event event{.kind = kKinds.at(static_cast<size_t>(report.kind)),
                     .verdict = VerdictOf(report),
                     .target = report.target,
                     .program = report.owner.program,
                     .rule = report.rule,
                     .count = count,
                     .call = report.owner.call};
  if (report.owner.pid != 0) event.pid = report.owner.pid;
  if (report.refusal && report.quiet) event.details.push_back({"routine", true});
  if (report.IsUnanswered()) event.details.push_back({"unanswered", true});
  const auto text = [&](const char* name, std::string_view value) {
    if (!value.empty()) event.details.push_back({name, std::string(value)});
  };
  const auto number = [&](const char* name, uint64_t value, bool present) {
    if (present) event.details.push_back({name, static_cast<int64_t>(value)});
  };
  if (report.refusal) text("reason", kRefusalNames.at(static_cast<size_t>(*report.refusal)));
  if (event.kind == EventKind::kSecret) {
    constexpr std::array kFindings = {"misplaced", "other-host", "refreshed"};
    text("finding", kFindings.at(static_cast<size_t>(report.note.kind)));
    text(report.note.kind == SecretNote::Kind::kRefreshed ? "trigger" : "place",
         report.note.detail);
  }
  if (!report.target.starts_with('*')) text("fix", Remedy(report));
  if (event.kind == EventKind::kConnect)
    text("protocol", report.refusal == Refusal::kUdp ? "udp" : "tcp");
  number("connection", report.connection, report.connection != 0);
  text("type", report.type);
  text("address", report.address);
  text("proxy", report.proxy);
  text("method", report.method);
  text("path", report.path);
  const uint64_t version = report.http.version;
  text("http_version", version == 20 ? "2" : version == 11 ? "1.1" : version == 10 ? "1.0" : "");
  text("grpc_status", report.http.grpc_status);
  AddOperation(report.operation, event.details);
  number("status", report.status, report.status != 0);
  text("error", report.error);
  if (event.kind == EventKind::kHttp) event.details.push_back({"tls", report.tls});
  if (report.inbound) event.details.push_back({"inbound", true});
  if (report.open) event.details.push_back({"open", true});
  const size_t shared = event.details.size();
  const bool ended =
      (event.kind == EventKind::kConnect || event.kind == EventKind::kHttp) && !report.open;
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
  std::string text = RefusalSummary();
  size_t shown = 0;
  for (const std::string& warning : warnings_) {
    if (++shown > kSummaryLines)
      return text + "cordon: there is more in `cordon audit events --kind secret`\n";
    text += warning;
  }
  return text;
}

std::string NetworkLog::RefusalSummary() const {
  if (refused_ == 0) return "";
  std::vector<const Tally*> tallies;
  tallies.reserve(refusals_.size());
  for (const auto& [key, tally] : refusals_) tallies.push_back(&tally);
  std::ranges::sort(tallies, [](const Tally* a, const Tally* b) {
    return a->count != b->count ? a->count > b->count : a->report.target < b->report.target;
  });
  std::string text = "cordon: refused " + std::to_string(refused_) +
                     (refused_ == 1 ? " use" : " uses") + " of " + used_ + "\n";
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
