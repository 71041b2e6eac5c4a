#include "runtime-enforcer/protocols/gateway_report.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/lapse_evaluate.h"
#include "support/text.h"

namespace cordon::enforcer {

std::string_view ReportedOperation::Verb() const {
  constexpr std::array<std::string_view, 5> kVerbs = {"", "fetch", "push", "delete", "tool"};
  return kVerbs.at(static_cast<size_t>(kind));
}

std::string ReportedOperation::Describe() const {
  if (kind == Kind::kDelete && !refs.empty()) return "delete " + refs.front() + " from " + name;
  std::string text = std::string(Verb()) + " " + name;
  if (!refs.empty()) text += " to " + llvm::join(refs, ", ");
  if (more_refs > 0) text += " and " + std::to_string(more_refs) + " more";
  return text;
}

void Report::Take(const NetworkDecision& decision) {
  static_assert(static_cast<int>(NetworkDecision::Reason::kAmbiguousPath) ==
                static_cast<int>(Refusal::kAmbiguousPath));
  rule = decision.origin().ToString();
  quiet = decision.quiet();
  if (decision.action != Action::kDeny) return;
  if (decision.lapse != nullptr) error = decision.lapse->file;
  if (decision.rule != nullptr) note.line = UntilText(*decision.rule);
  using Reason = NetworkDecision::Reason;
  refusal = decision.reason == Reason::kLapsed   ? Refusal::kLapsed
            : decision.reason == Reason::kUpload ? Refusal::kUpload
            : decision.reason == Reason::kRate   ? Refusal::kRate
                                                 : static_cast<Refusal>(decision.reason);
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
      if (operation.kind != ReportedOperation::Kind::kNone)
        return "by " + rule + ", where no `" + std::string(operation.Verb()) + "` line matches";
      return "by " + rule + ", where no line of the HTTP block matches";
    case Refusal::kAmbiguousPath:
      return "by " + rule + ", because servers differ on where this path leads";
    case Refusal::kNotHttp:
      return "by " + rule + ", whose HTTP block lets only HTTP through";
    case Refusal::kNoAuthority:
      return "by " + rule + ", because the run began with no certificate authority to open TLS";
    case Refusal::kUdp:
      return "because UDP, other than DNS, never leaves the sandbox";
    case Refusal::kApproval:
      return "by " + rule + ", whose `ask` was not approved";
    case Refusal::kReload:
      return "by " + rule + " after a reload";
    case Refusal::kUpload:
      return "by " + rule + ", whose `upload` budget is spent" +
             (error.empty() ? "" : ": " + error);
    case Refusal::kRate:
      return "by " + rule + ", whose `rate` is exceeded" + (error.empty() ? "" : ": " + error);
    case Refusal::kLapsed:
      return "by " + rule + ", which lapsed when " + error + " was read";
    case Refusal::kRecordType:
      if (!error.empty()) break;
      return "because the gateway does not answer " + type + " lookups";
    case Refusal::kNameMismatch:
    case Refusal::kMalformed:
    case Refusal::kLimit:
      break;
  }
  return "under " + rule + ", because " + error;
}

std::string Report::Denial() const {
  const std::string what = operation.kind != ReportedOperation::Kind::kNone
                               ? operation.Describe() + " at " + target
                           : path.empty() ? "this request to " + target
                                          : method + " " + target + path;
  return "cordon: " + Printable(what + " is denied " + Why());
}

ApprovalRequest Report::Question() const {
  ApprovalRequest question{.subject = kind == Kind::kHttp ? "http" : "connect",
                           .target = target,
                           .method = method,
                           .path = path,
                           .arguments = operation.arguments,
                           .rule = rule,
                           .program = owner.program,
                           .pid = owner.pid,
                           .refs = operation.refs,
                           .call = owner.call};
  if (operation.kind == ReportedOperation::Kind::kNone) return question;
  question.subject = operation.Verb();
  (operation.kind == ReportedOperation::Kind::kTool ? question.tool : question.repository) =
      operation.name;
  return question;
}

void Report::Shorten() {
  if (operation.refs.size() > kMaxReportedRefs) {
    operation.more_refs += operation.refs.size() - kMaxReportedRefs;
    operation.refs.resize(kMaxReportedRefs);
  }
  for (std::string& ref : operation.refs) ref.resize(std::min(ref.size(), kMaxReportedBytes));
  for (std::string* const text :
       {&target, &rule, &owner.program, &type, &address, &proxy, &method, &path, &error,
        &http.grpc_status, &operation.name, &operation.arguments, &note.detail, &note.line}) {
    text->resize(std::min(text->size(), kMaxReportedBytes));
  }
}

}  // namespace cordon::enforcer
