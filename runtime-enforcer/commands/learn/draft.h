// Turns what a run was refused into the fewest rules that would allow it, and sorts them by how far
// they can be trusted: some refusals are intended.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/commands/learn/exposure.h"
#include "runtime-enforcer/commands/learn/tries.h"

namespace cordon::learn {

enum class Standing {
  kSafe,      // Exposes nothing of the caller's, so it is granted during learning.
  kToReview,  // Drafted, but a person must review it.
  kWithheld,  // Shown as a comment.
};

struct Rule {
  std::string why;
  Standing standing = Standing::kSafe;
};

struct MountRule : Rule {
  std::string verb;
  std::string source;
  bool is_readable =
      false;  // For a `write`: whether the command may read the existing files during learning.
};

struct Draft {
  std::map<std::string, Rule> syscalls;     // By their text.
  std::map<std::string, MountRule> mounts;  // By their target.
  std::map<std::string, Rule> network;      // By their text.
  std::map<std::string, Rule> tools;        // By their text.
  std::set<std::string> notes;  // Notes on refusals that no added rule should or could allow.
};

class Drafter {
 public:
  // `named` says whether the user's own command line names a path.
  Drafter(const std::string& home, std::function<bool(const std::string&)> named)
      : exposure_(home), named_(std::move(named)) {}

  void AddRefusals(const Tries& tries, Draft& draft);
  // Adds rules for the public files among those that programs probe for but usually do not need.
  void AddProbes(const Tries& tries, Draft& draft);
  static void AddConnections(const Tries& tries, Draft& draft);

 private:
  void AddFile(const Try& attempt, const Tries& tries, Draft& draft);
  void AddRead(const Try& attempt, Draft& draft);
  void AddWrite(const Try& attempt, const std::string& source, const std::string& target,
                Draft& draft);
  void GatherSiblings(Draft& draft);

  Exposure exposure_;
  std::function<bool(const std::string&)> named_;
};

}  // namespace cordon::learn
