// What a policy's earlier runs did, so that a run that does otherwise stands out. It is derived
// from the journals and cached, so a start reads only the runs that have finished since the last.
// Policies are identified by name. A run that an alert ended is left out, so that a second attempt
// raises the alert too.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "audit/journal/event.h"
#include "audit/store/layout.h"

namespace cordon::audit {

// Hosts or programs that were tried. A name that was only ever refused counts as new when it is
// first allowed.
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

// Empty unless the event is a network event.
std::string HostOf(EventKind kind, std::string_view target);

// Without a cache, only the policy's latest 100 runs are read.
llvm::Expected<Baseline> LoadBaseline(const StorePaths& store, const std::string& policy);

}  // namespace cordon::audit
