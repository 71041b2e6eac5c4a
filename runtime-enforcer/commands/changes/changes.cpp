#include "runtime-enforcer/commands/changes/changes.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include "audit/store/layout.h"
#include "runtime-enforcer/commands/changes/git_folder.h"
#include "runtime-enforcer/commands/changes/listing.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

using Verb = ChangesRequest::Verb;

llvm::Error Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size())
    return llvm::Error::success();
  return SysError("write to", "standard output");
}

// For a terminal: the workload wrote these lines, and could move the cursor to hide one.
llvm::Error PrintPatch(std::string_view patch) {
  static const bool kIsTerminal = ::isatty(STDOUT_FILENO) == 1;
  if (!kIsTerminal) return Print(patch);
  for (llvm::StringRef rest = patch; !rest.empty();) {
    const size_t end = std::min(rest.find_first_of("\n\t\\"), rest.size());
    CORDON_TRY(Print(Printable(rest.take_front(end)) + rest.substr(end, 1).str()));
    rest = rest.substr(end + 1);
  }
  return llvm::Error::success();
}

llvm::Expected<std::vector<std::string>> HostPaths(const std::vector<std::string>& words,
                                                   const ChangeSet& set) {
  namespace fs = std::filesystem;
  std::vector<std::string> paths;
  for (const std::string& word : words) {
    const auto is_changed = [&](const std::string& path) {
      return std::ranges::any_of(set.changes,
                                 [&](const Change& change) { return IsWithin(change.path, path); });
    };
    std::error_code error;
    std::string path = Normalised(fs::absolute(word, error).string());
    if (!is_changed(path)) path = fs::weakly_canonical(path, error);
    if (error || word.empty() || !is_changed(path))
      return MakeError("the run changed nothing at " + Quoted(word) + "; name it as the host does");
    paths.push_back(std::move(path));
  }
  return paths;
}

llvm::Error ListRuns(const std::string& store, const ChangesRequest& request) {
  CORDON_ASSIGN(const std::vector<std::string> kept, KeptRuns(store));
  for (const std::string& id : kept)
    CORDON_TRY(Print(request.format == "json" ? R"({"run":")" + id + "\"}\n" : id + "\n"));
  return llvm::Error::success();
}

llvm::Error DiscardAll(const std::string& folder) {
  CORDON_ASSIGN(ChangeSet set, LockChangeSet(folder));
  // A damaged set can be discarded too.
  if (!llvm::errorToBool(ReadStart(set))) CORDON_TRY(RemoveStaging(set));
  return RemoveKept(folder);
}

// Needs no free space until the copies are gone.
llvm::Error DiscardSome(const std::string& folder, const std::vector<std::string>& words) {
  CORDON_ASSIGN(ChangeSet set, OpenChangeSet(folder));
  CORDON_ASSIGN(const std::vector<std::string> paths, HostPaths(words, set));
  std::vector<std::string> copies;
  for (const std::string& path : paths) {
    if (!GitFolderAbove(path).empty())
      return MakeError(Quoted(path) + " is part of a repository; discard all of its .git or none");
    CORDON_ASSIGN(const std::optional<struct stat> on_host, StatusOf(path));
    for (size_t i = 0; i < set.overlays.size(); ++i) {
      const std::string& source = set.overlays[i].source;
      if (IsWithin(source, path))
        return MakeError(Quoted(path) + " holds a whole overlay; name no path to discard it");
      if (!IsWithin(path, source)) continue;
      if (on_host && !ShowsHost(set, i, ParentOf(path)))
        return MakeError("the run removed a folder above " + Quoted(path) +
                         "; discard that folder");
      copies.push_back(set.CopyOf(i, path));
    }
  }
  for (const std::string& copy : copies) {
    const UniqueFd parent = OpenOwn(ParentOf(copy), O_PATH | O_DIRECTORY);
    const Widened writable(parent, S_IRWXU);
    if (parent) CORDON_TRY(RemoveTree(LeafOf(copy), parent.get()));
  }
  const Selection discarded{paths};
  std::erase_if(set.changes, [&](const Change& change) { return discarded.Includes(change.path); });
  return set.changes.empty() ? RemoveKept(folder) : SaveChanges(set);
}

llvm::Error ShowCommits(const Review& review) {
  for (const std::unique_ptr<Repository>& repository : review.repositories) {
    if (!repository->selected()) continue;
    if (!repository->refusal().empty())
      return MakeError(Quoted(repository->git_folder()) + ": " + repository->refusal());
    CORDON_ASSIGN(const std::string patches, repository->CommitPatches());
    CORDON_TRY(PrintPatch(patches));
  }
  return llvm::Error::success();
}

llvm::Expected<ChangesOutcome> ApplyReviewed(const ChangeSet& set, const Review& review,
                                             const Listing& listing,
                                             const ChangesRequest& request) {
  const std::string refusals = listing.Refusals();
  std::fputs(refusals.c_str(), stderr);
  if (!refusals.empty() && !request.skip_refused) return ChangesOutcome::kRefused;
  CORDON_TRY(review.Apply(set));
  if (review.IsComplete()) CORDON_TRY(RemoveKept(set.folder));
  CORDON_TRY(Print(listing.Applied()));
  return ChangesOutcome::kDone;
}

llvm::Expected<ChangesOutcome> ReviewAndAct(const std::string& folder,
                                            const ChangesRequest& request) {
  CORDON_ASSIGN(const ChangeSet set,
                request.verb == Verb::kApply ? OpenChangeSet(folder) : PeekAtChangeSet(folder));
  Selection selection;
  CORDON_ASSIGN(selection.only, HostPaths(request.paths, set));
  CORDON_ASSIGN(selection.except, HostPaths(request.except, set));
  CORDON_ASSIGN(
      const Review review,
      Review::Make(set, selection,
                   request.allow_outside_links ? OutsideLinks::kAllow : OutsideLinks::kRefuse,
                   request.verb == Verb::kDiff ? Purpose::kContent : Purpose::kVerdicts));
  const Listing listing(review, selection,
                        request.all ? Listing::Detail::kAll : Listing::Detail::kFolded);
  if (request.verb == Verb::kApply) return ApplyReviewed(set, review, listing, request);
  if (request.verb == Verb::kList) {
    CORDON_TRY(Print(request.format == "json" ? listing.Json() : listing.Text()));
  } else {
    CORDON_TRY(request.commits ? ShowCommits(review) : listing.WritePatch(set, PrintPatch));
  }
  return ChangesOutcome::kDone;
}

llvm::Expected<ChangesOutcome> Dispatch(const ChangesRequest& request) {
  CORDON_ASSIGN(const std::string location, audit::StoreLocation());
  CORDON_ASSIGN(const std::string store, audit::Exists(location) ? RealPath(location) : location);
  Sweep(ChangesFolder(store));
  if (request.verb == Verb::kList && request.run.empty()) {
    CORDON_TRY(ListRuns(store, request));
    return ChangesOutcome::kDone;
  }
  CORDON_ASSIGN(const std::string run, FindKeptRun(store, request.run));
  const std::string folder = ChildOf(ChangesFolder(store), run);
  if (!audit::Exists(folder)) {
    std::fprintf(stderr, "cordon: run %s has no changes, or they were applied or discarded\n",
                 run.c_str());
  } else if (request.verb == Verb::kDiscard) {
    CORDON_TRY(request.paths.empty() ? DiscardAll(folder) : DiscardSome(folder, request.paths));
  } else {
    return ReviewAndAct(folder, request);
  }
  return ChangesOutcome::kDone;
}

}  // namespace

llvm::Expected<ChangesOutcome> HandleChanges(const ChangesRequest& request) {
  // If a pager quits early, SIGPIPE ends this process only after it has cleaned up.
  sigset_t broken_pipe;
  sigset_t before;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  ::sigprocmask(SIG_BLOCK, &broken_pipe, &before);
  llvm::Expected<ChangesOutcome> outcome = Dispatch(request);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  return outcome;
}

}  // namespace cordon::overlay
