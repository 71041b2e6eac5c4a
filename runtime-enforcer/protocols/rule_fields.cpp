#include "runtime-enforcer/protocols/rule_fields.h"

#include <string>

namespace cordon::enforcer {
namespace {

template <typename... Numbers>
void AppendNumbers(Fields& fields, Numbers... numbers) {
  (fields.push_back(std::to_string(static_cast<uint64_t>(numbers))), ...);
}

template <typename Rule>
void AppendVerdict(Fields& fields, const Rule& rule) {
  AppendNumbers(fields, rule.action, rule.origin.line);
  fields.push_back(rule.origin.file);
}

template <typename Rule>
void ReadVerdict(FieldReader& reader, Rule& rule) {
  rule.action = static_cast<Action>(reader.Number(static_cast<uint64_t>(Action::kDeny)));
  rule.origin.line = reader.Number(UINT32_MAX);
  rule.origin.file = reader.Text();
}

}  // namespace

void AppendHostRules(Fields& fields, const std::vector<HostRule>& rules) {
  AppendNumbers(fields, rules.size());
  for (const HostRule& rule : rules) {
    AppendVerdict(fields, rule);
    const PortRange ports = rule.pattern.ports.value_or(PortRange{});
    fields.push_back(rule.pattern.host);
    AppendNumbers(fields, rule.pattern.kind, rule.pattern.prefix_length, ports.first, ports.last,
                  rule.allow_private, rule.http.has_value());
    if (!rule.http) continue;
    AppendNumbers(fields, rule.http->size());
    for (const HttpRule& line : *rule.http) {
      AppendVerdict(fields, line);
      fields.insert(fields.end(), {line.method, line.path});
    }
  }
}

std::vector<HostRule> ReadHostRules(FieldReader& reader) {
  using Kind = HostPattern::Kind;
  std::vector<HostRule> rules;
  for (uint64_t count = reader.Number(); count > 0 && reader.ok(); --count) {
    HostRule& rule = rules.emplace_back();
    ReadVerdict(reader, rule);
    rule.pattern.host = reader.Text();
    rule.pattern.kind = static_cast<Kind>(reader.Number(static_cast<uint64_t>(Kind::kIpv6)));
    rule.pattern.prefix_length = reader.Number(128);
    const PortRange ports{static_cast<uint16_t>(reader.Number(UINT16_MAX)),
                          static_cast<uint16_t>(reader.Number(UINT16_MAX))};
    if (ports.first != 0) rule.pattern.ports = ports;
    rule.allow_private = reader.Number(1) == 1;
    if (reader.Number(1) == 0) continue;
    rule.http.emplace();
    for (uint64_t lines = reader.Number(); lines > 0 && reader.ok(); --lines) {
      HttpRule& line = rule.http->emplace_back();
      ReadVerdict(reader, line);
      line.method = reader.Text();
      line.path = reader.Text();
    }
  }
  return rules;
}

}  // namespace cordon::enforcer
