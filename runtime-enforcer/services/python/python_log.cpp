#include "runtime-enforcer/services/python/python_log.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/monitor/refusal_summary.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

// The code chooses the names. Past this many, only the kind and the rule tell refusals apart.
constexpr size_t kMaxNames = 1000;
constexpr uint64_t kRepeatsWritten = 10;
constexpr std::array<llvm::StringRef, 4> kKinds = {"import", "builtin", "attribute", "syntax"};

}  // namespace

PythonLog::PythonLog(std::span<const PythonRule> rules, audit::Event who, EventSink sink)
    : who_(std::move(who)), sink_(std::move(sink)) {
  for (const PythonRule& rule : rules) {
    const std::string place = rule.origin.ToString();
    places_.insert(IsUtf8(place) ? place : Printable(place));
  }
}

llvm::Error PythonLog::Add(llvm::ArrayRef<llvm::StringRef> fields) {
  uint32_t line = 0;
  if (fields.size() != 5 || !llvm::is_contained(kKinds, fields[0]) ||
      !places_.contains(fields[2].str()) || fields[4].getAsInteger(10, line)) {
    return MakeError("the Python guard reported a refusal that it cannot have made");
  }
  const std::string kind = fields[0].str();
  audit::Event event = who_;
  event.kind = audit::EventKind::kPython;
  event.basis = audit::Basis::kClaimed;
  event.verdict = audit::EventVerdict::kDeny;
  event.target = fields[1].str();
  event.rule = fields[2].str();
  event.details = {{"access", kind}, {"line", int64_t{line}}, {"fix", fields[3].str()}};

  const std::string group = kind + '\0' + event.rule;
  const std::string key = group + '\0' + event.target;
  const bool exact = tallies_.size() < kMaxNames || tallies_.contains(key);
  Tally& tally = tallies_[exact ? key : group];
  if (tally.fold.total() == 0) {
    tally.order = tallies_.size();
    tally.fix = fields[3].str();
    tally.what = (kind == "syntax" ? "" : kind + " ") + Printable(fields[1].rtrim('.')) +
                 ", on line " + std::to_string(line) + (exact ? "" : ", and others") +
                 ": denied by " + Printable(event.rule);
  }
  return tally.fold.Add(std::move(event), kRepeatsWritten, sink_);
}

llvm::Error PythonLog::Flush() {
  for (auto& [key, tally] : tallies_) CORDON_TRY(tally.fold.Flush(sink_));
  return llvm::Error::success();
}

std::string PythonLog::Summary() const {
  std::vector<RefusedKind> kinds(tallies_.size());
  for (const auto& [key, tally] : tallies_)
    kinds.at(tally.order - 1) = {tally.what, tally.fold.total(), tally.fix};
  return SummariseRefusals("use of Python", "uses of Python", kinds);
}

}  // namespace cordon::enforcer
