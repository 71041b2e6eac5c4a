// Expands `hide` and `protect` patterns over the files that the workload will see, by looking at
// the host's. Symbolic links are followed as they would be inside the sandbox; `**` follows none.
// All patterns advance together, so each folder is listed once however many of them reach it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/spared_folders.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/sandbox/pattern_trie.h"

namespace cordon::enforcer {

inline constexpr size_t kMaxCoverMatches = 10000;

// A folder that a search has reached, and from which it can go on later.
struct SearchPlace {
  WalkedPath folder;
  PatternTrie::State state;
  Terrain terrain = Terrain::kProject;
};

struct SearchHit {
  size_t rule = 0;
  WalkedPath path;      // A link that leads nowhere has its `links` and an empty `real`.
  bool closed = false;  // It is a folder that could not be searched, so all of it matches.
};

// What the patterns say of a path's text.
struct NameMatch {
  // The strongest that matches the path or a folder above it, and of those the innermost.
  const Cover* rule = nullptr;
  std::string path;  // What it matches.
  // The folder where the pattern's last `**` ended. Empty if it has none.
  std::string anchor;
  bool by_policy = false;  // A rule that is not the standard library's matches too.
  bool leads_on = false;   // A pattern names the path as a folder on its way.
};

struct SearchOptions {
  // Told of each folder of the host in which a pattern could match, before it is looked at.
  std::function<void(const SearchPlace&, const std::string& on_host)> on_folder;
  // Gives up when a signal that would end Cordon is pending.
  bool heeds_signals = true;
};

class ViewSearch {
 public:
  static llvm::Expected<ViewSearch> Make(std::vector<Cover> rules, const Host& host,
                                         std::vector<MountStep> steps);

  const std::vector<Cover>& rules() const { return rules_; }
  const std::vector<MountStep>& steps() const { return steps_; }

  llvm::Expected<std::vector<SearchHit>> Everywhere(const SearchOptions& options = {}) const;
  // At and beneath one entry of a folder that an earlier search has reached.
  llvm::Expected<std::vector<SearchHit>> Beneath(const SearchPlace& place, const std::string& name,
                                                 const SearchOptions& options) const;

  // Whether a pattern could match at or beneath that entry. It looks at no file.
  bool GoesOn(const SearchPlace& place, std::string_view name, bool is_folder) const;
  // Whether a pattern that may hide spells out the folder, and does not just reach it by `**`.
  bool Names(const SearchPlace& place) const;

  // `path` passes no link, and `provider` is the step that shows it. It looks at no file.
  NameMatch Match(std::string_view path, const MountStep& provider) const;

 private:
  class Expansion;

  // Whether the patterns at a node pass over what `provider` shows.
  bool Spares(PatternTrie::NodeId node, const MountStep& provider, Terrain terrain) const;

  std::vector<Cover> rules_;
  std::vector<MountStep> steps_;
  PatternTrie trie_;
  std::vector<std::optional<size_t>> tails_;  // For each rule, its names after the last `**`.
};

// One whole search, in the order of the rules.
llvm::Expected<std::vector<SearchHit>> ExpandInView(const std::vector<Cover>& rules,
                                                    const Host& host,
                                                    const std::vector<MountStep>& steps);

// Whether `a` decides where both rules match: a `hide` before a `protect`, and a policy's own rule
// before the standard library's.
bool IsStronger(const Cover& a, const Cover& b);

// The host's file behind a path inside the sandbox. Empty for what the sandbox makes itself.
std::optional<std::string> HostPathOf(const std::vector<MountStep>& steps,
                                      const std::string& inside);

}  // namespace cordon::enforcer
