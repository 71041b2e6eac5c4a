#include "runtime-enforcer/run/denial_list.h"

#include <algorithm>
#include <utility>

#include "runtime-enforcer/run/denial_text.h"

namespace cordon::enforcer {
namespace {

using audit::Event;
using audit::EventKind;
using audit::EventVerdict;

// The limit for each kind and verdict, so that a flood of one does not hide another.
constexpr size_t kMaxInGroup = 10;

}  // namespace

void DenialList::Add(const Event& event) {
  if (!event.verdict || event.verdict == EventVerdict::kAllow) return;
  // These repeat an event of another kind, or occurrences that were shown one by one.
  if (event.kind == EventKind::kApproval || event.kind == EventKind::kAlert) return;
  if (event.count > 0 && HasDetail(event, "foretold")) return;
  const uint64_t count = std::max<uint64_t>(event.count, 1);

  Denial denial{
      .kind = std::string(audit::kKindNames.at(static_cast<size_t>(event.kind))),
      .verdict = std::string(audit::kVerdictNames.at(static_cast<size_t>(*event.verdict))),
      .target = event.target,
      .program = event.program,
      .rule = event.rule,
      .text = Sentence(event),
      .fix = AdviceOf(event),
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
