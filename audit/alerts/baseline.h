// What a policy's earlier runs did, so that a run that does otherwise stands out. It is derived
// from the journals and cached, so a start reads only the runs that have finished since the last.
// Policies go by their names. A run that an alert ended teaches nothing: a second try must not
// pass.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "audit/journal/event.h"
#include "audit/store/layout.h"

namespace cordon::audit {

// Hosts or programs that were tried. One that was only ever refused is new again when it is
// allowed.
class Habit {
 public:
  static constexpr size_t kMaxNames = 20000;

  // Returns whether it was new. Past the limit, a new name is not remembered, and so stays new.
  bool Add(const std::string& name, bool allowed);

  // Each name, and whether it was ever allowed.
  const std::map<std::string, bool>& names() const { return names_; }

 private:
  std::map<std::string, bool> names_;
};

// Each part is absent until a run has observed it.
struct Baseline {
  std::optional<Habit> hosts;
  std::optional<Habit> programs;
  std::optional<uint64_t> most_bytes_out;
};

// Empty unless the event is of the network.
std::string HostOf(EventKind kind, std::string_view target);

// Without a cache, only the policy's latest 100 runs are read.
llvm::Expected<Baseline> LoadBaseline(const StorePaths& store, const std::string& policy);

}  // namespace cordon::audit
