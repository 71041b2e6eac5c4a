// Turns what the patterns match into covers. It keeps its searches, so that the monitor can go on
// with them when the host's files change during a run.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/cover_set.h"
#include "runtime-enforcer/sandbox/view_glob.h"

namespace cordon::enforcer {

struct CoverSearch {
  enum class Scope {
    kSandbox,   // Its paths are the workload's.
    kHost,      // Its paths are the host's, as for "~/.ssh".
    kHostFile,  // The same, for one file that no pattern names: a policy, or where a link leads.
  };

  ViewSearch view;
  Scope scope;
};

struct CoverHooks {
  // Told of each folder of the host that the sandbox shows, and in which a pattern could match.
  std::function<void(const CoverSearch&, const SearchPlace&, const std::string& on_host)> on_folder;
  // Given a host file that a rule protects, the host paths to protect with it.
  std::function<std::vector<std::string>(const Cover&, const std::string& on_host)> protects_too;
};

class CoverFinder {
 public:
  CoverFinder(Host host, MountTable table, std::vector<MountStep> steps, CoverHooks hooks)
      : host_(std::move(host)),
        table_(std::move(table)),
        steps_(std::move(steps)),
        hooks_(std::move(hooks)) {}

  const std::vector<MountStep>& steps() const { return steps_; }
  // They stay where they are when more are added.
  const std::deque<CoverSearch>& searches() const { return searches_; }
  CoverSet NewSet() const { return {steps_, table_}; }

  // From here on a pending signal is the workload's, and no longer ends a search.
  void Launched() { heeds_signals_ = false; }

  // Adds a search over `view`, and covers what it finds. Returns how often each rule matched.
  llvm::Expected<std::vector<size_t>> Add(std::vector<Cover> rules, std::vector<MountStep> view,
                                          CoverSearch::Scope scope, CoverSet& covers);
  // The same for one path of the host, if the sandbox shows it. It need not exist.
  llvm::Error AddHostFile(const std::string& path, Cover::Kind kind, const Origin& origin,
                          CoverSet& covers);

  SearchOptions OptionsFor(const CoverSearch& search) const;
  llvm::Error Apply(const CoverSearch& search, const SearchHit& hit, CoverSet& covers);

 private:
  bool Shows(const std::string& on_host) const;
  llvm::Error ApplyInside(const WalkedPath& match, const Cover& rule, CoverSet& covers);

  Host host_;
  MountTable table_;
  std::vector<MountStep> steps_;
  CoverHooks hooks_;
  std::deque<CoverSearch> searches_;
  std::set<std::pair<std::string, Cover::Kind>> host_files_;
  bool heeds_signals_ = true;
};

MountStep::Kind KindOf(const Cover& rule);

llvm::Error CannotCoverOwn(const std::string& path);

}  // namespace cordon::enforcer
