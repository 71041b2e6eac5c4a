// An overlay shows a rename as two changes: one path lost its content, and another gained it. This
// finds such pairs the way git does, by content, so that neither half is applied alone. A file
// counts as renamed if at least half of it is in the other file.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime-enforcer/commands/changes/reviewed.h"

namespace cordon::overlay {

class Renames {
 public:
  explicit Renames(const ChangeSet& set) : set_(set) {}

  // Notes a change that will not be applied.
  void LeaveOut(const Reviewed& item);

  // Why `item` must wait for a change that was left out, or "".
  std::string OtherHalf(const Reviewed& item);

 private:
  enum class Side { kHost, kRun };
  using Lines = std::unordered_map<size_t, size_t>;  // From a line's hash to the bytes it takes.

  // The content that only one side of each of these changes has.
  struct Halves {
    std::vector<const Reviewed*> unread;
    std::map<std::string, const Reviewed*> by_digest;
    std::unordered_map<size_t, std::vector<const Reviewed*>> by_line;
  };

  Lines LinesOf(const Reviewed& item, Side side) const;
  Lines LinesOnlyOn(const Reviewed& item, Side side) const;
  const Reviewed* Match(const Reviewed& item, Side side, Halves& halves) const;

  const ChangeSet& set_;
  std::set<const Reviewed*> left_out_;
  Halves destinations_;
  Halves sources_;
};

}  // namespace cordon::overlay
