// Which reads make an `until read` lapse. Its patterns cover files as those of `hide` do: all below
// a folder that matches, and through any mount that shows the same file of the host.
#pragma once

#include <list>
#include <string_view>
#include <vector>

#include "compiler/policy/file_evaluate.h"

namespace cordon {

// Each pattern once, as a `hide` at the first rule that has it.
std::vector<Cover> UntilPatterns(const std::vector<HostRule>& rules);

// As a policy writes it after the host: ` until read "/a", "/b"`, or nothing.
std::string UntilText(const HostRule& rule);

// The mounts of `policy`, with `covers` in place of its own.
Policy WithCovers(const Policy& policy, std::vector<Cover> covers);

// Whether a mount's files were there before the run. Only those are watched.
bool OutlastsRun(const FileView::Entry& entry);

// Whether the first pattern of `view` could match in a mount that is `wanted`.
bool MayMatchIn(const FileView& view, bool (*wanted)(const FileView::Entry&));

class LapseRules {
 public:
  LapseRules(const Policy& policy, const Places& places);

  // Adds to `lapses` those that a read of `path` causes. `path` is as in FileView::Decide.
  void Read(std::string_view path, std::vector<Lapse>& lapses) const;

 private:
  struct Watched {
    Watched(Policy one, const Places& places) : policy(std::move(one)), files(policy, places) {}

    Policy policy;  // Its only cover is the pattern.
    FileView files;
  };

  std::list<Watched> watched_;
};

}  // namespace cordon
