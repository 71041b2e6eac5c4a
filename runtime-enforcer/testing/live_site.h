// A Site whose scripts work on the host and in a running sandbox by turns, at any level.
#pragma once

#include <string>

#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {

// The shell functions that LiveSite::Live adds:
//
//   start           starts a shell under p.cordon
//   begin SCRIPT    gives that shell a script
//   collect         waits for the script, and prints both of its streams
//   inside SCRIPT   does both
//   finish          ends the run, and prints its status
inline constexpr const char* kLiveFunctions = R"sh(
mkdir -p "$HOME/../pipes"; pipes=$(mktemp -d -p "$HOME/../pipes"); mkfifo "$pipes/in" "$pipes/out"
cordon=$0 policy=$PWD/p.cordon
run() { "$cordon" run -p p.cordon $FLAGS -- "$@"; }
start() {
  "$cordon" run -p "$policy" $FLAGS -- sh < "$pipes/in" > "$pipes/out" & job=$!
  exec 8> "$pipes/in" 9< "$pipes/out"
  inside true
}
begin() { printf '{ %s\n} < /dev/null 2>&1; echo @end\n' "$1" >&8; }
collect() { while IFS= read -r line <&9 && [ "$line" != @end ]; do printf '%s\n' "$line"; done; }
inside() { begin "$1"; collect; }
finish() { exec 8>&- 9<&-; wait $job; echo "status $?"; }
export GIT_AUTHOR_NAME=dev GIT_AUTHOR_EMAIL=dev@example.com
export GIT_COMMITTER_NAME=dev GIT_COMMITTER_EMAIL=dev@example.com
commit() { git add -A && git commit -q --allow-empty -m "${1:-change}"; }
)sh";

class LiveSite : public Site {
 public:
  // The slow levels run as one user only.
  explicit LiveSite(const std::string& level = "namespace")
      : Site(level == "namespace" ? ForEachUser() : ForOrdinaryUser()) {
    options.env["FLAGS"] = "--isolation " + level;
    if (level == "microvm") {
      options.env["FLAGS"] += " --accept-missing kvm";
      options.env["CORDON_VM_DIR"] = PreparedGuest();
      options.env["CORDON_VMM"] = "qemu-tcg";
    }
    Agent();
  }

  // Writes p.cordon: `body`, on line 2, on top of std.coding-agent.
  void Agent(const std::string& body = R"(mounts { write "." })") const {
    Write("p.cordon",
          "policy p extends std.coding-agent {\n" + body + "\nisolation namespace\n}\n");
  }

  ProcessResult Live(const std::string& script) const {
    ProcessResult result = Script(kLiveFunctions + script);
    UNSCOPED_INFO(result.err);
    return result;
  }
};

}  // namespace cordon::testing

// Declares `site`, or skips the test.
#define CORDON_LIVE_SITE(which)      \
  const std::string level = (which); \
  CORDON_NEEDS_LEVEL(level);         \
  const LiveSite site(level)
