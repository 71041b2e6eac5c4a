// In a profile the first clause that matches decides; in a policy the strictest rule does. So a
// rule gets `and not (...)` for each earlier clause that could match with it and would not beat it.
// Syscalls whose rules then read the same share a statement.
#include "compiler/import/policy_text.h"

#include <algorithm>
#include <tuple>

#include <llvm/ADT/StringExtras.h>

#include "compiler/import/condition_text.h"
#include "compiler/import/import.h"

namespace cordon::import {
namespace {

constexpr size_t kColumns = 100;
constexpr size_t kFewNames = 6;

// Neighbouring clauses that are written as one condition.
struct Alternatives {
  std::vector<const Clause*> clauses;
  std::string text;

  const Verdict& verdict() const { return clauses.front()->verdict; }
};

struct Statement {
  Verdict verdict;
  std::string condition;
  std::vector<std::string> comments;
  std::vector<std::string> names;
  size_t position = 0;  // In the order of first use.
};

// Breaks `text` after a `separator`, wherever a line would be too long.
std::string Wrap(llvm::StringRef text, llvm::StringRef separator, const std::string& first_prefix,
                 const std::string& next_prefix) {
  std::string lines;
  std::string line = first_prefix;
  for (bool fresh = true; !text.empty(); fresh = false) {
    const size_t at = text.find(separator);
    const llvm::StringRef piece =
        text.take_front(at == llvm::StringRef::npos ? at : at + separator.size());
    if (!fresh && line.size() + piece.rtrim().size() > kColumns) {
      lines += llvm::StringRef(line).rtrim().str() + "\n";
      line = next_prefix;
    }
    line += piece;
    text = text.drop_front(piece.size());
  }
  return lines + llvm::StringRef(line).rtrim().str() + "\n";
}

// In ASCII, since a policy refuses the characters that a reviewer could not see.
std::string Comment(std::string text, const std::string& indent) {
  std::ranges::replace_if(text, [](char c) { return !llvm::isPrint(c); }, '?');
  return Wrap(text, " ", indent + "# ", indent + "# ");
}

std::vector<Alternatives> Gather(const std::vector<Clause>& clauses, Arch arch,
                                 const std::string& syscall) {
  std::vector<Alternatives> all;
  std::map<std::pair<unsigned, uint64_t>, size_t> lists;  // By argument and mask.
  for (const Clause& clause : clauses) {
    if (!all.empty() && !SameVerdict(all.back().verdict(), clause.verdict)) lists.clear();
    size_t at = all.size();
    if (clause.tests.size() == 1 && clause.tests[0].comparison == Comparison::kEq) {
      at = lists.try_emplace({clause.tests[0].index, clause.tests[0].mask}, at).first->second;
    }
    if (at == all.size()) all.emplace_back();
    all[at].clauses.push_back(&clause);
  }
  for (Alternatives& group : all) {
    std::vector<ArgTest> tests;
    for (const Clause* clause : group.clauses) {
      std::ranges::copy(clause->tests, std::back_inserter(tests));
    }
    group.text = (group.clauses.size() == 1 ? SpellAllOf : SpellAnyOf)(tests, arch, syscall);
  }
  return all;
}

bool MustExclude(const Alternatives& earlier, const Alternatives& later) {
  if (SameVerdict(earlier.verdict(), later.verdict()) ||
      earlier.verdict().action > later.verdict().action) {
    return false;
  }
  return std::ranges::any_of(earlier.clauses, [&](const Clause* a) {
    return std::ranges::any_of(later.clauses, [&](const Clause* b) { return MayOverlap(*a, *b); });
  });
}

class Statements {
 public:
  explicit Statements(Arch arch) : arch_(arch) {}

  llvm::Error Add(const std::string& syscall, const std::vector<Clause>& clauses) {
    CORDON_TRY(CheckMixedCount(syscall, clauses));
    const std::vector<Alternatives> groups = Gather(clauses, arch_, syscall);
    auto run = groups.begin();  // Where the current verdict began.
    for (auto group = groups.begin(); group != groups.end(); ++group) {
      if (!SameVerdict(run->verdict(), group->verdict())) run = group;
      Statement statement{group->verdict(), group->text};
      for (auto earlier = groups.begin(); earlier != run; ++earlier) {
        if (!MustExclude(*earlier, *group)) continue;
        statement.condition += statement.condition.empty() ? "not (" : " and not (";
        statement.condition += earlier->text + ")";
      }
      bytes_ += statement.condition.size();
      if (bytes_ > kMaxProfileBytes) {
        return ErrorAt(group->clauses.front()->place, "the policy would be too large");
      }
      statement.comments = CommentsOf(*group, syscall);
      Merge(std::move(statement), syscall);
    }
    return llvm::Error::success();
  }

  std::string Text() {
    std::ranges::sort(all_, {}, [](const Statement& statement) {
      const bool plain = statement.condition.empty();
      return std::tuple(statement.verdict.action, !plain, plain && !statement.comments.empty(),
                        statement.position);
    });
    std::string text;
    bool spaced = false;  // Whether a blank line is due.
    for (const Statement& statement : all_) {
      if (!statement.comments.empty() || text.empty() || spaced) text += "\n";
      spaced = !statement.comments.empty() || statement.names.size() > kFewNames;
      for (const std::string& comment : statement.comments) text += Comment(comment, "    ");
      text += Spell(statement);
    }
    return text;
  }

 private:
  std::vector<std::string> CommentsOf(const Alternatives& group, const std::string& syscall) const {
    if (!SyscallNumber(arch_, syscall)) return {"Not on " + std::string(ArchName(arch_)) + "."};
    std::vector<std::string> comments;
    std::set<std::string_view> seen = {""};
    for (const Clause* clause : group.clauses) {
      if (seen.insert(clause->comment).second) comments.push_back(clause->comment);
    }
    return comments;
  }

  void Merge(Statement statement, const std::string& syscall) {
    const auto [found, is_new] = index_.try_emplace(
        {DescribeVerdict(statement.verdict), statement.condition, statement.comments}, all_.size());
    statement.position = all_.size();
    if (is_new) all_.push_back(std::move(statement));
    all_[found->second].names.push_back(syscall);
  }

  // Replaces the names that make up a whole group with the group, the largest first.
  static std::vector<std::string> WithGroups(std::vector<std::string> names) {
    std::vector<std::string_view> groups(SyscallGroupNames().begin(), SyscallGroupNames().end());
    std::ranges::sort(groups, std::greater(), [](std::string_view group) {
      return std::pair(SyscallGroup(group).size(), group);
    });
    std::vector<std::string> words;
    for (const std::string_view group : groups) {
      const std::span<const std::string_view> members = SyscallGroup(group);
      if (!std::includes(names.begin(), names.end(), members.begin(), members.end())) continue;
      std::erase_if(
          names, [&](std::string_view name) { return std::ranges::binary_search(members, name); });
      words.push_back("@" + std::string(group));
    }
    std::ranges::sort(words);
    words.insert(words.end(), names.begin(), names.end());
    return words;
  }

  static std::string Spell(const Statement& statement) {
    const std::string verdict = DescribeVerdict(statement.verdict);
    const size_t action_size = ActionName(statement.verdict.action).size();
    std::string line = verdict.substr(0, action_size) + " " +
                       llvm::join(WithGroups(statement.names), ", ") + verdict.substr(action_size);
    if (!statement.condition.empty()) line += " if " + statement.condition;
    return Wrap(line, ", ", "    ", "      ");
  }

  Arch arch_;
  std::vector<Statement> all_;
  std::map<std::tuple<std::string, std::string, std::vector<std::string>>, size_t> index_;
  size_t bytes_ = 0;
};

}  // namespace

llvm::Expected<std::string> PolicyText(const std::vector<Profile>& profiles, Arch arch,
                                       const std::string& source) {
  std::string text = "cordon 1\n\n";
  text += Comment("Imported for " + std::string(ArchName(arch)) + " from " + source +
                      ". It has only syscalls: to run under it, add mounts and an isolation level.",
                  "");
  for (const Profile& profile : profiles) {
    Statements statements(arch);
    for (const auto& [syscall, clauses] : profile.syscalls) {
      CORDON_TRY(statements.Add(syscall, clauses));
    }
    for (const std::string& note : profile.notes) text += Comment(note, "");
    const bool first = &profile == &profiles.front();
    text += !first ? "\n" : profiles.size() > 1 ? "main " : "";
    text += "policy " + profile.name + " {\n  syscalls {\n    default " +
            DescribeVerdict(profile.fallback) + "\n" + statements.Text() + "  }\n}\n";
  }
  return text;
}

}  // namespace cordon::import
