// The parts of ComparePolicies.
#pragma once

#include <algorithm>
#include <span>

#include "compiler/analysis/compare.h"
#include "compiler/analysis/rule_diagram.h"

namespace cordon::compare {

using Effect = Difference::Effect;

// For kCeiling, a section may leave out the differences that are not wider.
enum class Purpose { kReview, kCeiling };

void CompareSyscalls(const SyscallRules& before, const SyscallRules& after, Purpose purpose,
                     Differences& into);

// Compares access to the host's files. Examples hold absolute paths, which `show` rewrites.
using ShowPath = std::function<std::string(const std::string&)>;
void CompareHostFiles(const FileView& before, const FileView& after, const ShowPath& show,
                      Differences& into);
// Finds the extra access to the host's files when optional mounts are absent, and so hide nothing.
void CompareWhereAbsent(const FileView& before, const FileView& after, const ShowPath& show,
                        Differences& into);
// Adds each wider difference, with `note` if there is one, unless `into` already has one for the
// same pair of rules.
void AddNewlyWider(Differences found, const std::string& note, Differences& into);
// Compares access to the host's files wherever `~` and `.` may be, and where the workload sees each
// file.
void ReviewFiles(const Policy& before, const Policy& after, Differences& into);
// A run needs the path of a `protect`, or of a mount, unless it is optional. Adds what the workload
// could create because `after` lacks that need.
void AddCreatable(const Policy& before, const Policy& after, const Places& places,
                  const ShowPath& show, Differences& into);
// What `before` covers and `after` does not, though a mount of `after` might show it. The result
// holds differences of every effect.
Differences FindUncoveredElsewhere(const Policy& before, const Policy& after, const Places& apart,
                                   const ShowPath& show);
Policy FileRulesOf(const Policy& policy);
// An overlay only reads the host's files, but what it may write to its copies can be applied.
Policy WithCopiesApplied(const Policy& policy);
// A path that the ceiling protects must also be protected in an overlay's copy.
void BoundCopies(const Policy& ceiling, const Policy& policy, const Places& places,
                 Differences& into);
void BoundScratch(MountKind kind, const FileView& ceiling, const FileView& view, Differences& into);

void CompareNetwork(const NetworkRules& before, const NetworkRules& after, Purpose purpose,
                    Differences& into);

// One side of an endpoint that is not denied and has HTTP blocks.
struct Blocks {
  const HostRule* connection;  // The rule that decides it.
  std::vector<const HostRule*> rules;
  std::vector<const HostRule*> lapsed;  // Those of `rules` that only restrict.

  bool HasLapsed(const HostRule* rule) const { return std::ranges::count(lapsed, rule) > 0; }
  auto operator<=>(const Blocks&) const = default;
};
void CompareRequests(const Blocks& before, const Blocks& after, const std::string& origin_url,
                     StepBudget& budget, Differences& into);

// The same, and then the git and `tool` lines.
void CompareBlocks(const Blocks& before, const Blocks& after, const std::string& origin_url,
                   Purpose purpose, StepBudget& budget, Differences& into);
void CompareMcp(const std::optional<McpRules>& before, const std::optional<McpRules>& after,
                Differences& into);

// What one side does with a request or an operation.
struct Outcome {
  Action action;
  Origin origin;
  bool quiet = false;

  Difference::Side Describe() const {
    return {std::string(ActionName(action)) + (quiet ? " quiet" : ""), origin};
  }
};

// Adds what differs only once some file has been read. `compare` is given policies that have
// nothing but mounts and covers.
using CompareFiles = std::function<Differences(const Policy& before, const Policy& after)>;
void CompareUntil(const Policy& before, const Policy& after, Purpose purpose,
                  const CompareFiles& compare, Differences& into);

// Adds the excess of the old side over the new one, which was found with the two swapped.
void AddAsNarrower(Differences excess, Differences& into);

// Isolation, identity, capabilities, limits, variables and auditing.
void CompareSettings(const Policy& before, const Policy& after, Differences& into);

// `minimum`, `vm` and `python`.
void CompareRuntimes(const Policy& before, const Policy& after, Purpose purpose, Differences& into);

// A budget that is ample for ordinary rules, and small enough that a hard case ends quickly.
inline constexpr size_t kBaseSteps = 400'000;
inline constexpr size_t kStepsPerRule = 1'000;

// Replaces a required param's placeholder in `path` with the param as it was written.
std::string ShowParams(const std::string& path);

// Quotes a string as a policy would, and makes it printable.
std::string StringText(std::string_view text);

Difference Undecided(std::string_view section, const std::string& what, const Origin& before,
                     const Origin& after);

// Orders origins, so that they can be keys.
inline auto KeyOf(const Origin& origin) {
  return std::tuple(origin.line, origin.column, origin.file);
}
using OriginKey = decltype(KeyOf({}));

}  // namespace cordon::compare
