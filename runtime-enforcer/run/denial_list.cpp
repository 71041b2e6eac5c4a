#include "runtime-enforcer/run/denial_list.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include <llvm/ADT/StringSwitch.h>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

using audit::Event;
using audit::EventKind;
using audit::EventVerdict;

// The limit for each kind and verdict, so that a flood of one does not hide another.
constexpr size_t kMaxInGroup = 10;
constexpr size_t kMaxWordBytes = 300;

const audit::Detail* Find(const Event& event, std::string_view name) {
  const auto found = std::ranges::find(event.details, name, &audit::Detail::name);
  return found == event.details.end() ? nullptr : &*found;
}

// The workload's text, made safe and short.
std::string Word(std::string_view bytes) {
  return Printable(bytes.substr(0, kMaxWordBytes)) + (bytes.size() > kMaxWordBytes ? "..." : "");
}

std::string Detail(const Event& event, std::string_view name) {
  const audit::Detail* const detail = Find(event, name);
  const auto* const text = detail == nullptr ? nullptr : std::get_if<std::string>(&detail->value);
  return text == nullptr ? "" : *text;
}

std::string Deed(const Event& event) {
  const std::string target = Word(event.target);
  switch (event.kind) {
    case EventKind::kSyscall:
      return "make the system call " + target;
    case EventKind::kFile: {
      const std::string access = Word(Detail(event, "access"));
      return (access == "connect" ? "connect to" : access.empty() ? "use" : access) + " " + target;
    }
    case EventKind::kDns:
      return "look up the host " + target;
    case EventKind::kConnect:
      return "connect to " + target;
    case EventKind::kHttp: {
      const std::string method = Word(Detail(event, "method"));
      return "send " + (method.empty() ? "a request" : method + " " + Word(Detail(event, "path"))) +
             " to " + target;
    }
    case EventKind::kResource:
      return "go past the `" + target + "` limit";
    default:
      return "run " + target;
  }
}

std::string Cause(const Event& event) {
  const std::string reason = Detail(event, "reason");
  const std::string_view cause =
      llvm::StringSwitch<std::string_view>(reason)
          .Case("hidden", "the path is hidden")
          .Case("protected", "the path is protected from changes")
          .Case("read-only", "the path is read-only")
          .Case("not-mounted", "the path is not in the sandbox")
          .Case("noexec", "programs cannot be run from there")
          .Case("not-public", "its address is not a public one")
          .Case("no-line", "only other requests to this host are allowed")
          .Case("ambiguous-path", "the request's path is ambiguous")
          .Case("name-mismatch", "the request names another host")
          .Case("malformed", "the request is malformed")
          .Case("not-http", "only HTTP/1 may go to this host")
          .Case("udp", "UDP never leaves the sandbox")
          .Case("approval", "nobody approved it")
          .Case("limit", "too many connections are open")
          .Case("guard", "no sandbox allows it")
          .Default("");
  const bool by_rule = !event.rule.empty() && event.rule != "default";
  if (cause.empty()) return by_rule ? "the rule is at " + Word(event.rule) : "no rule allows it";
  return std::string(cause) + (by_rule ? " (" + Word(event.rule) + ")" : "");
}

std::string Sentence(const Event& event) {
  const std::string who = event.program.empty() ? "The command" : Word(event.program);
  const std::string error = Word(Detail(event, "errno"));
  const std::string answer = event.verdict == EventVerdict::kKill ? "was killed"
                             : error.empty()                      ? "was refused"
                                                                  : "was refused with " + error;
  return who + " tried to " + Deed(event) + " and " + answer + ": " + Cause(event) + ".";
}

}  // namespace

void DenialList::Add(const Event& event) {
  if (!event.verdict || event.verdict == EventVerdict::kAllow) return;
  // These repeat an event of another kind, or occurrences that were shown one by one.
  if (event.kind == EventKind::kApproval || event.kind == EventKind::kAlert) return;
  if (event.count > 0 && Find(event, "foretold") != nullptr) return;
  const uint64_t count = std::max<uint64_t>(event.count, 1);

  Denial denial{
      .kind = std::string(audit::kKindNames.at(static_cast<size_t>(event.kind))),
      .verdict = std::string(audit::kVerdictNames.at(static_cast<size_t>(*event.verdict))),
      .target = event.target,
      .program = event.program,
      .rule = event.rule,
      .text = Sentence(event),
      .fix = Word(Detail(event, "fix")),
      .count = count};
  const std::string key = denial.text + denial.fix;
  if (const auto found = by_text_.find(key); found != by_text_.end()) {
    denials_[found->second].count += count;
  } else if (++in_group_[denial.kind + denial.verdict] > kMaxInGroup) {
    omitted_ += count;
  } else {
    by_text_[key] = denials_.size();
    denials_.push_back(std::move(denial));
  }
}

void DenialList::MoveTo(RunReport& report) {
  DenialList list = std::exchange(*this, {});
  std::stable_partition(list.denials_.begin(), list.denials_.end(),
                        [](const Denial& denial) { return denial.verdict == "kill"; });
  report.denials = std::move(list.denials_);
  report.denials_omitted = list.omitted_;
}

}  // namespace cordon::enforcer
