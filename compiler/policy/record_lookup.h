// Decides a lookup of SRV or TXT records. Unlike a lookup of an address, it goes to a real name
// server, so its name must carry nothing that a connection could not.
#pragma once

#include <string>
#include <string_view>

#include "compiler/policy/network_evaluate.h"

namespace cordon {

struct RecordLookupDecision {
  NetworkDecision host;  // For the name, or for the host of a well-known service.
  std::string name;      // The one that `host` is for.
  // If not empty, `host` is a grant, and this says why the lookup is refused all the same.
  std::string withheld;
};

RecordLookupDecision DecideRecordLookup(const NetworkRules& rules, std::string_view name);

}  // namespace cordon
