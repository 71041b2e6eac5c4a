// One target's output for a policy: its files, the command that uses them, and an answer for each
// rule, such as "enforced". The answers apply to that command. A rule with no answer counts as one
// that the target cannot enforce. If a rule has several answers, the worst counts. So a mistake in
// an emitter is never silent.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "compiler/bpf/compile.h"
#include "compiler/targets/bundle_folder.h"
#include "compiler/targets/rules.h"

namespace cordon {

inline constexpr std::string_view kNoKeep =
    "only 'cordon run' keeps a folder between runs; it would be an empty tmpfs each time";

// With the policy, all that a target may depend on. It never looks at the machine that compiles.
struct TargetOptions {
  Arch arch = kHostArch;
  FilterBackend backend = FilterBackend::kCordon;
  std::vector<std::string> command;  // The workload's command. Empty if none was given.
  std::string image;                 // A container image's reference, or empty.
  std::string runtime_class;         // A Kubernetes RuntimeClass, or empty.
  // What `.` and `~` mean on the host that will use the bundle. Absolute, or empty if unknown.
  std::string host_cwd;
  std::string host_home;
};

// From the best to the worst.
enum class Holding { kEnforced, kNotApplicable, kStricter, kCannot };

std::string_view HoldingName(Holding holding);

// One line of the manifest's table: the names of one statement that have the same answer.
struct RuleRow {
  Origin origin;
  std::string_view section;
  std::string_view statement;
  std::vector<std::string> subjects;
  Holding holding = Holding::kCannot;
  Feature feature = Feature::kIsolation;  // Only for kCannot.
  std::string note;
};

struct Addition {
  std::string what;
  std::string why;
};

class Emission {
 public:
  // `policy` has no unset param. It and `options` must outlive this object.
  Emission(std::string_view target, const Policy& policy, const TargetOptions& options);

  std::string_view target() const { return target_; }
  const Policy& policy() const { return policy_; }
  const TargetOptions& options() const { return options_; }

  // `name` is relative to the target's folder. A file that starts with "#!" is made executable.
  void AddFile(std::string_view name, std::string content);
  // One shell command, to be run in the bundle's folder, such as "oci/run".
  void SetCommand(std::string command) { command_ = std::move(command); }
  // Records something that the workload gets beyond the policy, because the runtime needs it.
  void Adds(std::string what, std::string why);

  // Answers for `isolation`. It marks as not applicable each `minimum` of a component outside
  // `components`, and the files of the `vm` section below level microvm.
  void Provides(Isolation level, std::initializer_list<Minimum::Component> components = {});
  // Answers the network section for a workload that has only its own loopback.
  void ProvidesNoNetwork();

  // Each of these answers for the rule without its options: see RuleRef.
  void Enforced(const RuleRef& rule, std::string_view note = "");
  void Stricter(const RuleRef& rule, std::string_view how);
  // These answer for the rule's options too. Withheld means that a grant is left out, which is
  // stricter.
  void Withheld(const RuleRef& rule, std::string_view why);
  // The caller should still emit the closest equivalent, which is written only if the user accepts
  // `feature` as missing. `why` gives the cause, and what happens instead.
  void Cannot(const RuleRef& rule, Feature feature, std::string_view why);

  // For a rule that no --accept-missing can help: "file:line: target 'T' WHAT".
  llvm::Error Refuse(const Origin& origin, const llvm::Twine& what) const;

  const BundleFiles& files() const { return files_; }  // By their paths in the bundle.
  const std::string& command() const { return command_; }
  const std::vector<Addition>& additions() const { return additions_; }
  std::optional<Isolation> level() const { return level_; }
  std::vector<RuleRow> Table() const;

 private:
  struct Answer {
    Holding holding;
    Feature feature;
    std::string note;
  };
  using Key = std::tuple<std::string, uint32_t, uint32_t, std::string, std::optional<Feature>>;

  static Key KeyOf(const RuleRef& rule);
  void Say(const RuleRef& rule, Answer answer);
  void SayWithOptions(const RuleRef& rule, const Answer& answer);

  std::string_view target_;
  const Policy& policy_;
  const TargetOptions& options_;
  BundleFiles files_;
  std::string command_;
  std::vector<Addition> additions_;
  std::optional<Isolation> level_;
  // A rule has several answers only if several features are missing.
  std::map<Key, std::vector<Answer>> answers_;
};

}  // namespace cordon
