// Finds the host's end of a copy without following a link that a sandbox may have planted.
#pragma once

#include <string>
#include <vector>

#include "audit/store/run_facts.h"
#include "compiler/policy/glob.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::files {

// What a sandbox shows of the host, as the first line of its journal says.
struct SandboxView {
  static llvm::Expected<SandboxView> OfRun(const std::string& run);

  // Absolute and normalised. It does not know the sandbox's links.
  std::string Absolute(const std::string& path) const;
  // The mount that shows the sandbox's `path`, if any does.
  const audit::MountFacts* MountOf(const std::string& path) const;
  // Where the sandbox's `path` lies within the host's folder `tree`, or the other way round. Empty
  // if it does not lie beneath it.
  std::string WithinHostTree(const std::string& path, const std::string& tree) const;
  std::string WithinSandboxTree(const std::string& host_path, const std::string& tree) const;
  // Whether the policy hides the sandbox's `path`, or the host's file wherever a mount shows it.
  bool Hides(const std::string& path) const;
  bool HidesHostFile(const std::string& host_path) const;

  std::string workdir = "/";
  std::vector<PathGlob> hidden;
  std::vector<audit::MountFacts> mounts;
};

// A name in a folder. Nothing need be there.
struct HostPlace {
  UniqueFd folder;
  std::string name;  // "." for the folder itself.
  std::string real;  // The absolute path, without links.
};

enum class LastLink {
  kKeep,
  kFollow,
  kFollowUnlessCopied,  // A link that an earlier copy left there is kept, to be replaced.
};

// Refuses a path that leads through a link in one of the sandbox's writable mounts, or through one
// that was copied out of a sandbox.
llvm::Expected<HostPlace> FindOnHost(const std::string& path, const SandboxView& view,
                                     LastLink last_link, bool makes_parents = false);

}  // namespace cordon::enforcer::files
