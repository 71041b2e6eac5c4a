// What the tests of `overlay` and of `cordon changes` share.
#pragma once

#include <filesystem>
#include <string>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {

// The folder w, with two files, becomes the overlay /w. `more` has further mounts.
inline void UseOverlay(const Site& site, const std::string& more = "") {
  site.Write("w/a", "one\n");
  site.Write("w/d/b", "two\n");
  site.Policy(R"(workdir "/w"; mounts { overlay "w" at "/w"; )" + more + " }");
}

// Each name, type, mode, link and content.
inline std::string Tree(const Site& site, const std::string& folder = "w") {
  return site
      .Script("cd " + folder +
              "; find . -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs -r cksum")
      .out;
}

inline ProcessResult Changes(const Site& site, const std::string& verb, Words more = {}) {
  more.insert(more.begin(), {"changes", verb, "last"});
  ProcessResult result = site.Cordon(more);
  UNSCOPED_INFO("changes " << verb << ": " << result.err);
  return result;
}

inline bool KeepsNothing(const Site& site) {
  return std::filesystem::is_empty(site.Outside("store/changes"));
}

}  // namespace cordon::testing
