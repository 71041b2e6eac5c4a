#include "compiler/policy/network_rules.h"

#include <array>

#include "compiler/policy/glob.h"
#include "compiler/policy/operation_match.h"

namespace cordon {

std::string_view OperationName(Operation::Kind kind) {
  constexpr std::array<std::string_view, 4> kOperationNames = {"fetch", "push", "delete", "tool"};
  return kOperationNames.at(static_cast<size_t>(kind));
}

std::string OperationRule::ToString() const {
  const bool anywhere = kind == Operation::Kind::kTool && path == "/**";
  return (action == Action::kAllow ? "" : std::string(ActionName(action)) + " ") +
         OperationText(kind, anywhere ? "" : GlobLiteral(path), GlobLiteral(name)) +
         (quiet ? " quiet" : "");
}

std::string SecretRule::ToString() const {
  std::string text = "secret " + name + " for ";
  for (const HostPattern& host : hosts) {
    text += (&host == &hosts.front() ? "\"" : ", \"") + host.ToString() + '"';
  }
  if (form == Form::kSigV4) return text + " sigv4";
  if (form == Form::kQuery) return text + " query \"" + parameter + '"';
  return header == "Authorization" ? text : text + " header \"" + header + '"';
}

std::string HostPattern::ToString() const {
  std::string text = host;
  if (kind == Kind::kBelow) text.insert(0, "*.");
  if (kind == Kind::kAnyName) text = '*';
  if ((kind == Kind::kIpv4 && prefix_length < 32) || (kind == Kind::kIpv6 && prefix_length < 128)) {
    text += "/" + std::to_string(prefix_length);
  }
  if (kind == Kind::kIpv6) text = '[' + text + ']';
  if (ports) text += ":" + std::to_string(ports->first);
  if (ports && ports->last != ports->first) text += "-" + std::to_string(ports->last);
  return text;
}

}  // namespace cordon
