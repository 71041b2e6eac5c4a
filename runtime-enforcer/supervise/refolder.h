// A service that journals folded events itself, because it needs their lines at other moments than
// each Fold would write them. It gets each occurrence in OnEvent, with a count of 0.
#pragma once

#include <cstdint>

#include "audit/journal/event.h"

namespace cordon::enforcer {

class Refolder {
 public:
  // How many of the occurrences that a Fold's line stands for are this service's to journal.
  virtual uint64_t Claim(const audit::Event& line) = 0;

 protected:
  ~Refolder() = default;
};

}  // namespace cordon::enforcer
