// One policy with the rules that the suite leaves out, for the targets that make containers:
// covers, made-up files, variables, rlimits and conditions on arguments.
#pragma once

#include <string>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing::conformance {

struct Scene {
  std::string target;
  bool in_image = false;  // The image is busybox's, with the host's C library mounted in.
  bool hides = true;
};

inline constexpr const char* kImage = "example.com/busybox";

// Writes the policy and its files, and compiles them into the folder `bundle`, with a command.
void SetScene(Site& site, const Scene& scene);

// Checks what that command printed, and what it left on the host.
void CheckScene(const Site& site, const Scene& scene, const ProcessResult& result);

// The path of a program that tools/engines copies in, or "" if the host lacks it.
std::string PeerInGuest(const std::string& name);

// Compiles p.cordon into the folder `bundle`.
void CompileFor(const Site& site, const std::string& target, const Words& flags = {});

}  // namespace cordon::testing::conformance
