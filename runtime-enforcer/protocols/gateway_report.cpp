#include "runtime-enforcer/protocols/gateway_report.h"

namespace cordon::enforcer {
namespace {

auto Texts(auto& report) {
  return std::array{&report.target, &report.rule,    &report.owner.program,
                    &report.type,   &report.address, &report.proxy,
                    &report.method, &report.path,    &report.error};
}

auto Numbers(auto& report) {
  return std::array{&report.owner.pid, &report.connection, &report.status,
                    &report.bytes_out, &report.bytes_in,   &report.duration_ms};
}

auto Flags(auto& report) { return std::array{&report.open, &report.inbound, &report.tls}; }

}  // namespace

void Report::Take(const NetworkDecision& decision) {
  static_assert(static_cast<int>(NetworkDecision::Reason::kAmbiguousPath) ==
                static_cast<int>(Refusal::kAmbiguousPath));
  rule = decision.origin().ToString();
  if (decision.action == Action::kDeny) refusal = static_cast<Refusal>(decision.reason);
}

std::string Report::Why() const {
  switch (refusal.value_or(Refusal::kRule)) {
    case Refusal::kRule:
      return "by " + rule;
    case Refusal::kDefault:
      return "by default";
    case Refusal::kNotPublic:
      return "because it leads to " + address + ", which is not public, and " + rule +
             " does not say `private`";
    case Refusal::kNoLine:
      return "by " + rule + ", where no line of the HTTP block matches";
    case Refusal::kAmbiguousPath:
      return "by " + rule + ", because servers differ on where this path leads";
    case Refusal::kNotHttp:
      return "by " + rule + ", whose HTTP block lets only HTTP/1 through";
    case Refusal::kNoAuthority:
      return "by " + rule + ", because the run began with no certificate authority to open TLS";
    case Refusal::kUdp:
      return "because UDP, other than DNS, never leaves the sandbox";
    case Refusal::kApproval:
      return "by " + rule + ", whose `ask` was not approved";
    case Refusal::kReload:
      return "by " + rule + " after a reload";
    case Refusal::kNameMismatch:
    case Refusal::kMalformed:
    case Refusal::kLimit:
      break;
  }
  return "under " + rule + ", because " + error;
}

void Report::AppendTo(Fields& fields) const {
  fields.reserve(fields.size() + 24);
  fields.push_back(std::to_string(static_cast<int>(kind)));
  fields.push_back(std::to_string(refusal ? static_cast<int>(*refusal) + 1 : 0));
  for (const std::string* const text : Texts(*this))
    fields.push_back(text->substr(0, kMaxReportedBytes));
  for (const uint64_t* const number : Numbers(*this)) fields.push_back(std::to_string(*number));
  for (const bool* const flag : Flags(*this)) fields.emplace_back(*flag ? "1" : "0");
  AppendList(fields, secrets);
}

Report Report::Read(FieldReader& reader) {
  Report report{static_cast<Kind>(reader.Number(static_cast<int>(Kind::kHttp)))};
  if (const uint64_t refusal = reader.Number(kRefusalNames.size()); refusal > 0) {
    report.refusal = static_cast<Refusal>(refusal - 1);
  }
  for (std::string* const text : Texts(report)) *text = reader.Text().substr(0, kMaxReportedBytes);
  for (uint64_t* const number : Numbers(report)) *number = reader.Number();
  for (bool* const flag : Flags(report)) *flag = reader.Number(1) == 1;
  report.secrets = reader.List();
  return report;
}

}  // namespace cordon::enforcer
