// A rule without conditions beats all that have some, and the first such rule beats later ones.
// Between rules with conditions, the winner depends on the shape of libseccomp's tree, which no
// document describes. So where two that disagree can match one call, libseccomp is asked: its
// filter is run on every combination of boundary values, and the clauses are put in an order that
// explains all of the answers.
#include "compiler/import/libseccomp_order.h"

#include <algorithm>

#include "compiler/bpf/interpret.h"
#include "compiler/bpf/libseccomp_filter.h"
#include "compiler/policy/filter_spec.h"
#include "support/text.h"

namespace cordon::import {
namespace {

constexpr size_t kMaxRivals = 64;
constexpr size_t kMaxProbes = 100'000;

// libseccomp treats all numbers alike, and may be too old to know the real one.
constexpr int kStandIn = SCMP_SYS(read);

uint32_t ReturnOf(const Verdict& verdict) {
  return ReturnValue(
      verdict, verdict.action == Action::kAsk ? FilterMode::kNotified : FilterMode::kStandalone);
}

scmp_arg_cmp ToLibseccomp(const ArgTest& test) {
  constexpr scmp_compare kInOrderOfComparison[] = {SCMP_CMP_EQ, SCMP_CMP_NE, SCMP_CMP_LT,
                                                   SCMP_CMP_LE, SCMP_CMP_GT, SCMP_CMP_GE};
  if (test.mask != kAllBits) return {test.index, SCMP_CMP_MASKED_EQ, test.mask, test.value};
  return {test.index, kInOrderOfComparison[static_cast<size_t>(test.comparison)], test.value, 0};
}

// Removes the clauses that libseccomp turns down.
llvm::Expected<BpfProgram> BuildFilter(const std::string& syscall, const Verdict& fallback,
                                       std::vector<Clause>& clauses, Warnings& warnings) {
  CORDON_ASSIGN(LibseccompFilter filter,
                LibseccompFilter::Create(kHostArch, LibseccompFilter::Shape::kList,
                                         ReturnOf(fallback), SCMP_ACT_KILL_PROCESS));
  std::vector<Clause> taken;
  for (Clause& clause : clauses) {
    std::vector<scmp_arg_cmp> tests;
    std::ranges::transform(clause.tests, std::back_inserter(tests), ToLibseccomp);
    const std::string error = llvm::toString(filter.Add(kStandIn, ReturnOf(clause.verdict), tests));
    if (error.ends_with(std::generic_category().message(EEXIST))) {
      warnings.Add(clause.place, "this rule for " + Quoted(syscall) +
                                     " contradicts an earlier one; libseccomp keeps the first and "
                                     "reports an error, so this one is dropped");
    } else if (!error.empty()) {
      return ErrorAt(clause.place, "libseccomp refuses this rule");
    } else {
      taken.push_back(std::move(clause));
    }
  }
  clauses = std::move(taken);
  return filter.Export();
}

// One value for each way in which the tests on argument `index` can come out. Empty if there are
// too many.
std::vector<uint64_t> BoundaryValues(const std::vector<Clause>& clauses, unsigned index) {
  std::set<ArgTest> tests;
  std::set<uint64_t> seeds = {0, UINT32_MAX, kAllBits};
  for (const Clause& clause : clauses) {
    for (const ArgTest& test : clause.tests) {
      if (test.index != index) continue;
      tests.insert(test);
      seeds.insert({test.value - 1, test.value, test.value + 1});
    }
  }
  for (const ArgTest& test : tests) {
    if (test.mask == kAllBits) continue;
    for (const uint64_t seed : std::set(seeds)) {
      const uint64_t rest = seed & ~test.mask;
      seeds.insert({rest | test.value, rest | (~test.value & test.mask)});
    }
    if (seeds.size() > kMaxProbes) return {};
  }
  std::set<std::vector<bool>> outcomes;
  std::vector<uint64_t> values;
  for (const uint64_t seed : seeds) {
    std::vector<bool> outcome;
    outcome.reserve(tests.size());
    for (const ArgTest& test : tests) outcome.push_back(test.Holds(seed));
    if (outcomes.insert(outcome).second) values.push_back(seed);
  }
  return values;
}

struct Answer {
  Args args{};
  uint32_t returned = 0;
};

// Empty if there would be too many.
std::vector<Answer> Ask(const BpfProgram& program, const std::vector<Clause>& clauses) {
  std::vector<Answer> answers(1);
  for (unsigned index = 0; index < kArgCount; ++index) {
    const std::vector<uint64_t> values = BoundaryValues(clauses, index);
    if (answers.size() * values.size() > kMaxProbes) return {};
    std::vector<Answer> more;
    for (Answer answer : answers) {
      for (const uint64_t value : values) {
        answer.args[index] = value;
        more.push_back(answer);
      }
    }
    answers = std::move(more);
  }
  for (Answer& answer : answers) {
    answer.returned = RunBpf(program, {AuditArch(kHostArch), kStandIn, answer.args}).value;
  }
  return answers;
}

// Again and again, takes a clause that is right about every remaining call that it matches.
bool Explain(std::vector<Answer> answers, const Verdict& fallback, std::vector<Clause>& clauses) {
  auto rest = clauses.begin();
  for (; rest != clauses.end(); ++rest) {
    const auto next = std::find_if(rest, clauses.end(), [&](const Clause& clause) {
      return std::ranges::none_of(answers, [&](const Answer& answer) {
        return answer.returned != ReturnOf(clause.verdict) && clause.Matches(answer.args);
      });
    });
    if (next == clauses.end()) break;
    std::rotate(rest, next, next + 1);
    std::erase_if(answers, [&](const Answer& answer) { return rest->Matches(answer.args); });
  }
  return rest == clauses.end() && std::ranges::all_of(answers, [&](const Answer& answer) {
           return answer.returned == ReturnOf(fallback);
         });
}

// The first clause that disagrees with an earlier one about some call, if there may be one.
const Clause* FindRival(const std::vector<Clause>& clauses) {
  for (auto later = clauses.begin(); later != clauses.end(); ++later) {
    if (std::any_of(clauses.begin(), later, [&](const Clause& earlier) {
          return !SameVerdict(earlier.verdict, later->verdict) && MayOverlap(earlier, *later);
        })) {
      return &*later;
    }
  }
  return nullptr;
}

}  // namespace

llvm::Error OrderAsLibseccomp(const std::string& syscall, const Verdict& fallback,
                              std::vector<Clause>& clauses, Warnings& warnings) {
  CORDON_TRY(CheckMixedCount(syscall, clauses));

  // runc never passes these on.
  const auto idle = std::ranges::stable_partition(
      clauses, [&](const Clause& clause) { return !SameVerdict(clause.verdict, fallback); });
  const std::vector<Clause> skipped(idle.begin(), idle.end());
  clauses.erase(idle.begin(), idle.end());
  for (const Clause& clause : skipped) {
    if (std::ranges::any_of(clauses,
                            [&](const Clause& kept) { return MayOverlap(clause, kept); })) {
      warnings.Add(clause.place, "this rule for " + Quoted(syscall) +
                                     " has the default action, so runc skips it and it makes no "
                                     "exception to the other rules; it is dropped");
    }
  }

  const auto plain = std::ranges::find_if(clauses, [](const Clause& c) { return c.tests.empty(); });
  if (plain != clauses.end()) {
    for (const Clause& clause : clauses) {
      if (SameVerdict(clause.verdict, plain->verdict) && clause.tests.empty()) continue;
      warnings.Add(clause.place, "this rule for " + Quoted(syscall) +
                                     " has no effect: libseccomp keeps only the first rule without "
                                     "conditions, which says " +
                                     Quoted(DescribeVerdict(plain->verdict)));
    }
    clauses = {*plain};
    return llvm::Error::success();
  }

  const auto agrees = [&](const Clause& c) { return SameVerdict(c.verdict, clauses[0].verdict); };
  if (std::ranges::all_of(clauses, agrees)) return llvm::Error::success();
  const Clause* const rival = FindRival(clauses);
  if (rival == nullptr) return llvm::Error::success();

  const std::string place = rival->place;
  const std::string overlap = "rules with different actions for " + Quoted(syscall) + " overlap";
  if (clauses.size() <= kMaxRivals) {
    CORDON_ASSIGN(const BpfProgram program, BuildFilter(syscall, fallback, clauses, warnings));
    std::vector<Answer> answers = Ask(program, clauses);
    if (!answers.empty() && Explain(std::move(answers), fallback, clauses)) {
      if (FindRival(clauses) != nullptr) {
        warnings.Add(place, overlap + "; the policy picks the winner that libseccomp picks");
      }
      return llvm::Error::success();
    }
  }
  return ErrorAt(place, overlap +
                            ", and what libseccomp makes of them cannot be stated exactly; "
                            "change the conditions so that no call matches two of them");
}

}  // namespace cordon::import
