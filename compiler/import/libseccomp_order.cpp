// A rule without conditions beats all that have some, and the first such rule beats later ones.
// Between rules with conditions, the winner depends on the shape of libseccomp's tree, which no
// document describes. So libseccomp builds its filter, and the prover looks for a call on which
// that differs from the clauses. They are reordered to explain each such call, until there is none.
#include "compiler/import/libseccomp_order.h"

#include <algorithm>

#include "compiler/import/libseccomp_run.h"
#include "support/text.h"

namespace cordon::import {
namespace {

// The limit for a whole profile. An attempt that ran out of time or steps counts as many.
constexpr int kMaxProofs = 500;
constexpr int kCostOfFailure = 100;

// Repeatedly picks a clause that gives the right answer for every remaining call that it matches.
bool Explain(std::vector<Answer> answers, const Verdict& fallback, std::vector<Clause>& clauses) {
  auto rest = clauses.begin();
  for (; rest != clauses.end(); ++rest) {
    const auto next = std::find_if(rest, clauses.end(), [&](const Clause& clause) {
      return std::ranges::none_of(answers, [&](const Answer& answer) {
        return answer.returned != LibseccompReturn(clause.verdict) && clause.Matches(answer.args);
      });
    });
    if (next == clauses.end()) break;
    std::rotate(rest, next, next + 1);
    std::erase_if(answers, [&](const Answer& answer) { return rest->Matches(answer.args); });
  }
  return rest == clauses.end() && std::ranges::all_of(answers, [&](const Answer& answer) {
           return answer.returned == LibseccompReturn(fallback);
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

// Whether some order of `clauses` is proved to do what `filter` does.
bool Reorder(const LibseccompResult& filter, const Verdict& fallback, std::vector<Clause>& clauses,
             int& proofs_left) {
  std::vector<Answer> answers;
  while (proofs_left-- > 0) {
    llvm::Expected<std::optional<Answer>> difference = filter.Difference(fallback, clauses);
    if (llvm::errorToBool(difference.takeError())) return false;
    if (!*difference) return true;
    answers.push_back(**difference);
    if (!Explain(answers, fallback, clauses)) return false;
  }
  return false;
}

// libseccomp can lose a rule where several compare one argument in different ways. That is a bug in
// some versions, so the import does not reproduce it, but the user should know.
void WarnIfMiscompiled(const std::string& syscall, const Verdict& fallback,
                       const std::vector<Clause>& clauses, int& proofs_left, Warnings& warnings) {
  if (clauses.size() < 2 || clauses.size() > kMaxLibseccompClauses || proofs_left-- <= 0) return;
  const auto warn = [&](const std::string& fault) {
    warnings.Add(clauses.front().place,
                 "this machine's libseccomp " + fault + "; the policy follows the rules");
  };
  const std::optional<LibseccompResult> filter = RunLibseccomp(fallback, clauses);
  if (!filter) {
    proofs_left -= kCostOfFailure;
    return warn("cannot compile the rules for " + Quoted(syscall));
  }
  llvm::Expected<std::optional<Answer>> difference = filter->Difference(fallback, clauses);
  if (llvm::errorToBool(difference.takeError())) {
    proofs_left -= kCostOfFailure;
  } else if (*difference) {
    std::string args;
    for (const uint64_t arg : (*difference)->args)
      args += (args.empty() ? "" : ", ") + std::to_string(arg);
    warn("does not do what the rules say for " + syscall + "(" + args + ")");
  }
}

llvm::Error Order(const std::string& syscall, const Verdict& fallback, std::vector<Clause>& clauses,
                  int& proofs_left, Warnings& warnings) {
  CORDON_TRY(CheckMixedCount(syscall, clauses));

  // runc never passes these to libseccomp.
  const auto idle = [&](const Clause& clause) { return SameVerdict(clause.verdict, fallback); };
  std::vector<Clause> skipped;
  std::ranges::copy_if(clauses, std::back_inserter(skipped), idle);
  std::erase_if(clauses, idle);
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
  const Clause* const rival = std::ranges::all_of(clauses, agrees) ? nullptr : FindRival(clauses);
  if (rival == nullptr) {
    WarnIfMiscompiled(syscall, fallback, clauses, proofs_left, warnings);
    return llvm::Error::success();
  }

  const std::string place = rival->place;
  const std::string overlap = "rules with different actions for " + Quoted(syscall) + " overlap";
  if (const std::optional<LibseccompResult> filter = RunLibseccomp(fallback, clauses)) {
    for (size_t i = clauses.size(); i-- > 0;) {
      if (!filter->refused[i]) continue;
      warnings.Add(clauses[i].place,
                   "this rule for " + Quoted(syscall) +
                       " contradicts an earlier one; libseccomp keeps the first and "
                       "reports an error, so this one is dropped");
      clauses.erase(clauses.begin() + i);
    }
    if (Reorder(*filter, fallback, clauses, proofs_left)) {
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

}  // namespace

llvm::Error OrderAsLibseccomp(Profile& profile, Warnings& warnings) {
  int proofs_left = kMaxProofs;
  for (auto& [syscall, clauses] : profile.syscalls) {
    CORDON_TRY(Order(syscall, profile.fallback, clauses, proofs_left, warnings));
  }
  return llvm::Error::success();
}

}  // namespace cordon::import
