#include "runtime-enforcer/protocols/gateway_report.h"

#include <algorithm>

namespace cordon::enforcer {

void Report::Take(const NetworkDecision& decision) {
  static_assert(static_cast<int>(NetworkDecision::Reason::kAmbiguousPath) ==
                static_cast<int>(Refusal::kAmbiguousPath));
  rule = decision.origin().ToString();
  quiet = decision.quiet();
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

void Report::Shorten() {
  for (std::string* const text :
       {&target, &rule, &owner.program, &type, &address, &proxy, &method, &path, &error}) {
    text->resize(std::min(text->size(), kMaxReportedBytes));
  }
}

}  // namespace cordon::enforcer
