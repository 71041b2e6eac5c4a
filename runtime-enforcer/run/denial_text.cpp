#include "runtime-enforcer/run/denial_text.h"

#include <algorithm>

#include <llvm/ADT/StringSwitch.h>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

using audit::Event;
using audit::EventKind;
using audit::EventVerdict;

constexpr size_t kMaxWordBytes = 300;

const audit::Detail* Find(const Event& event, std::string_view name) {
  const auto found = std::ranges::find(event.details, name, &audit::Detail::name);
  return found == event.details.end() ? nullptr : &*found;
}

// The workload's text, made safe and short.
std::string Word(std::string_view bytes) {
  return Printable(bytes.substr(0, kMaxWordBytes)) + (bytes.size() > kMaxWordBytes ? "..." : "");
}

std::string Deed(const Event& event) {
  const std::string target = Word(event.target);
  if (HasDetail(event, "tool"))
    return "call the tool " + Word(DetailText(event, "tool")) + " at " + target;
  if (HasDetail(event, "git")) {
    return (DetailText(event, "git") == "fetch" ? "fetch " : "push to ") + target +
           Word(DetailText(event, "repository"));
  }
  switch (event.kind) {
    case EventKind::kSyscall:
      return "make the system call " + target;
    case EventKind::kFile: {
      const std::string access = Word(DetailText(event, "access"));
      if (DetailText(event, "reason") == "not-on-path")
        return "find " + Word(DetailText(event, "host_path"));
      return (access == "connect" ? "connect to" : access.empty() ? "use" : access) + " " + target;
    }
    case EventKind::kDns:
      return target == "*" ? "look up a host" : "look up the host " + target;
    case EventKind::kConnect:
      return "connect to " + target;
    case EventKind::kHttp: {
      const std::string method = Word(DetailText(event, "method"));
      return "send " +
             (method.empty() ? "a request" : method + " " + Word(DetailText(event, "path"))) +
             " to " + target;
    }
    case EventKind::kResource:
      return "go past the `" + target + "` limit";
    default:
      return "run " + target;
  }
}

std::string Cause(const Event& event) {
  const std::string reason = DetailText(event, "reason");
  const std::string_view cause =
      llvm::StringSwitch<std::string_view>(reason)
          .Case("hidden", "the path is hidden")
          .Case("protected", "the path is protected from changes")
          .Case("read-only", "the path is read-only")
          .Case("not-mounted", "the path is not in the sandbox")
          .Case("noexec", "programs cannot be run from there")
          .Case("mount-point", "the path is a mount point")
          .Case("not-on-path", "it is on your PATH, but the sandbox's does not lead to it")
          .Case("no-network", "the policy has no network")
          .Case("not-public", "its address is not a public one")
          .Case("no-line", "only other requests to this host are allowed")
          .Case("ambiguous-path", "the request's path is ambiguous")
          .Case("name-mismatch", "the request names another host")
          .Case("malformed", "the request is malformed")
          .Case("not-http", "only HTTP may go to this host")
          .Case("udp", "UDP never leaves the sandbox")
          .Case("approval", "nobody approved it")
          .Case("limit", "too many connections are open")
          .Case("upload", "the run has sent all that it may to this host")
          .Case("rate", "the run has made too many requests to this host for now")
          .Case("lapsed", "the grant ended when the run read a file that it names")
          .Case("record-type", "this type of lookup is not answered")
          .Case("guard", "no sandbox allows it")
          .Default("");
  const bool by_rule = !event.rule.empty() && event.rule != "default";
  if (cause.empty()) return by_rule ? "the rule is at " + Word(event.rule) : "no rule allows it";
  return std::string(cause) + (by_rule ? " (" + Word(event.rule) + ")" : "");
}

}  // namespace

bool HasDetail(const Event& event, std::string_view name) { return Find(event, name) != nullptr; }

std::string DetailText(const Event& event, std::string_view name) {
  const audit::Detail* const detail = Find(event, name);
  const auto* const text = detail == nullptr ? nullptr : std::get_if<std::string>(&detail->value);
  return text == nullptr ? "" : *text;
}

std::string Sentence(const Event& event) {
  const std::string who = event.program.empty() ? "The command" : Word(event.program);
  const std::string error = Word(DetailText(event, "errno"));
  const std::string answer = event.verdict == EventVerdict::kKill ? "was killed"
                             : error.empty()                      ? "was refused"
                                                                  : "was refused with " + error;
  return who + " tried to " + Deed(event) + " and " + answer + ": " + Cause(event) + ".";
}

std::string AdviceOf(const Event& event) {
  constexpr size_t kMaxAdviceBytes = 1000;
  return Pasteable(
      DetailText(event, HasDetail(event, "fix") ? "fix" : "advice").substr(0, kMaxAdviceBytes));
}

}  // namespace cordon::enforcer
