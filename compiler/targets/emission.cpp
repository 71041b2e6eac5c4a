#include "compiler/targets/emission.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>

#include "compiler/policy/level_traits.h"
#include "support/text.h"

namespace cordon {

std::string_view HoldingName(Holding holding) {
  constexpr std::array<std::string_view, 4> kNames = {"enforced", "not-applicable", "stricter",
                                                      "cannot"};
  return kNames[static_cast<size_t>(holding)];
}

Emission::Emission(std::string_view target, const Policy& policy, const TargetOptions& options)
    : target_(target), policy_(policy), options_(options) {
  if (policy.audit.files.value == FileAudit::kOff) Enforced(policy.audit.files);
  if (TerminalAccessOf(policy) == TerminalAccess::kUnfiltered) {
    Enforced(policy.terminal);
  } else {
    Cannot(policy.terminal, Feature::kTerminal,
           "only 'cordon run' filters output; every escape sequence would reach the terminal");
  }
  if (policy.mcp) {
    Cannot(*policy.mcp, Feature::kMcp,
           "only 'cordon run' reads a server's messages; every tool could be called");
  }
}

void Emission::AddFile(std::string_view name, std::string content) {
  files_[std::string(target_).append("/").append(name)] = std::move(content);
}

void Emission::Adds(std::string what, std::string why) {
  additions_.push_back({std::move(what), std::move(why)});
}

void Emission::Provides(Isolation level, std::initializer_list<Minimum::Component> components) {
  level_ = level;
  const std::string name(IsolationName(level));
  if (level >= policy_.isolation.value) {
    Enforced(policy_.isolation, "at level " + name);
  } else {
    Cannot(policy_.isolation, Feature::kIsolation,
           "it gives only level " + name + "; write 'isolation " + name + "' if that is enough");
  }
  for (const Minimum& minimum : policy_.minimums) {
    if (llvm::is_contained(components, minimum.component)) continue;
    Say(minimum, {Holding::kNotApplicable, {}, "the target does not use this component"});
  }
  if (TraitsOf(level).is_machine) return;
  for (const auto* file : {&policy_.vm.kernel, &policy_.vm.initrd, &policy_.vm.image}) {
    Say(*file, {Holding::kNotApplicable, {}, "there is no VM"});
  }
}

void Emission::ProvidesNoNetwork() {
  Enforced(Unlisted::kNetwork, "the only interface is the workload's own loopback");
  for (const HostRule& rule : policy_.network.hosts) {
    if (rule.action == Action::kDeny) {
      SayWithOptions(rule, {Holding::kEnforced, {}, ""});
    } else {
      Cannot(rule, Feature::kHostRules,
             "only 'cordon run' has the gateway; the workload would have no network");
    }
  }
  for (const SecretRule& rule : policy_.network.secrets) {
    Cannot(rule, Feature::kSecrets,
           "only 'cordon run' has the gateway; the workload would not get the secret");
  }
  for (const auto& port : policy_.network.published) {
    Cannot(port, Feature::kPublish, "the workload has no network; the port would stay closed");
  }
}

Emission::Key Emission::KeyOf(const RuleRef& rule) {
  return {rule.origin.file, rule.origin.line, rule.origin.column, rule.subject, rule.part};
}

void Emission::Say(const RuleRef& rule, Answer answer) {
  std::vector<Answer>& answers = answers_[KeyOf(rule)];
  if (answers.empty() || answer.holding > answers.front().holding) {
    answers = {std::move(answer)};
  } else if (answer.holding == Holding::kCannot &&
             std::ranges::count(answers, answer.feature, &Answer::feature) == 0) {
    answers.push_back(std::move(answer));
  }
}

void Emission::SayWithOptions(const RuleRef& rule, const Answer& answer) {
  Say(rule, answer);
  if (rule.part) return;
  for (const Feature option : {Feature::kNoexec, Feature::kTmpfsSize, Feature::kOptionalMounts,
                               Feature::kHttpRules, Feature::kUntilRead, Feature::kBudgets}) {
    Say({rule, option}, answer);
  }
}

void Emission::Enforced(const RuleRef& rule, std::string_view note) {
  Say(rule, {Holding::kEnforced, {}, std::string(note)});
}

void Emission::Stricter(const RuleRef& rule, std::string_view how) {
  Say(rule, {Holding::kStricter, {}, std::string(how)});
}

void Emission::Withheld(const RuleRef& rule, std::string_view why) {
  SayWithOptions(rule, {Holding::kStricter, {}, std::string(why)});
}

void Emission::Cannot(const RuleRef& rule, Feature feature, std::string_view why) {
  SayWithOptions(rule, {Holding::kCannot, feature, std::string(why)});
}

llvm::Error Emission::Refuse(const Origin& origin, const llvm::Twine& what) const {
  const std::string where = origin.file.empty() ? "" : Printable(origin.ToString()) + ": ";
  return MakeError(where + "target " + Quoted(target_) + " " + what);
}

std::vector<RuleRow> Emission::Table() const {
  using RowKey = std::tuple<std::string, uint32_t, std::string_view, std::string_view, Holding,
                            Feature, std::string>;
  std::vector<RuleRow> rows;
  std::map<RowKey, size_t> index;
  for (const auto& [ref, section, statement, feature] : RulesOf(policy_)) {
    const std::vector<Answer> silence = {
        {Holding::kCannot, feature,
         section == "audit" ? "only 'cordon run' keeps a journal"
                            : "it has no such setting; the rule would have no effect"}};
    const auto said = answers_.find(KeyOf(ref));
    for (const Answer& answer : said == answers_.end() ? silence : said->second) {
      const auto [at, added] =
          index.try_emplace({ref.origin.file, ref.origin.line, section, statement, answer.holding,
                             answer.feature, answer.note},
                            rows.size());
      if (added) {
        rows.push_back(
            {ref.origin, section, statement, {}, answer.holding, answer.feature, answer.note});
      }
      std::vector<std::string>& subjects = rows[at->second].subjects;
      if (!ref.subject.empty() && (subjects.empty() || subjects.back() != ref.subject)) {
        subjects.push_back(ref.subject);
      }
    }
  }
  return rows;
}

}  // namespace cordon
