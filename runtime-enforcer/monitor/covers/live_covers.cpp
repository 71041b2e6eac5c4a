#include "runtime-enforcer/monitor/covers/live_covers.h"

#include <linux/capability.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime-enforcer/monitor/covers/tracked_files.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/policy_string.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Depth = FolderWatch::Depth;

constexpr uint32_t kAppeared = IN_CREATE | IN_MOVED_TO;

}  // namespace

std::string SummaryStart(const MountStep& cover) {
  const std::string rule =
      cover.origin.file.empty() ? "" : Printable(cover.origin.ToString()) + ": ";
  return "cordon: " + rule + Quoted(cover.target);
}

llvm::Error LiveCovers::Launch(const std::vector<Cover>& rules, const OwnFiles& own,
                               const Host& host, const MountTable& table,
                               std::vector<MountStep>& steps, FileAccessBy by) {
  by_ = by;
  as_device_ = own.IgnoresModes();
  can_protect_ = by != FileAccessBy::kWorkload || (own.capabilities & 1U << CAP_SYS_ADMIN) == 0;
  const auto protects_too = [this, cwd = host.cwd](const Cover& rule, const std::string& on_host) {
    const MountStep cover{.kind = KindOf(rule), .target = on_host, .origin = rule.origin};
    if (GitFileOf(cover) != GitFile::kConfig) return std::vector<std::string>();
    if (!callers_git_) callers_git_ = CallersGitSettings(cwd);
    return PathsNamedByConfig(on_host, *callers_git_);
  };
  CORDON_ASSIGN(finder_,
                AddCovers(rules, own, host, table, steps,
                          {std::bind_front(&LiveCovers::WatchFolder, this), protects_too}));
  finder_->Launched();
  names_.emplace(finder_->steps(), finder_->searches());
  // Twice, because whether git's folder can be read depends on the other covers.
  const auto is_held = [&](const MountStep& step) {
    return step.kind > MountStep::Kind::kPin && names_->ProviderOf(step.target).ShowsHostFiles();
  };
  for (const MountStep& step : steps) {
    if (is_held(step)) names_->Place(step);
  }
  for (MountStep& step : steps) {
    if (is_held(step)) Place(step);
    if (step.kind == MountStep::Kind::kPin && step.is_folder &&
        names_->ProviderOf(step.target).target != step.target)
      pins_.insert(step.target);
    if (GitFileOf(step) == GitFile::kPointer &&
        step.target == ChildOf(DefaultWorkdir(steps, host), ".git"))
      NoteUnreachableRepository(step);
  }
  excludes_.Launch(steps);
  const auto is_gits = [](const Cover& rule) { return rule.origin.file == kGitPolicyFile; };
  if (const auto rule = std::ranges::find_if(rules, is_gits); rule != rules.end())
    git_rule_ = rule->origin;
  return llvm::Error::success();
}

// Only the policy can grant it, and git's own message does not say what is missing.
void LiveCovers::NoteUnreachableRepository(const MountStep& pointer) {
  const std::optional<std::string> own = GitFolderOf(ParentOf(names_->OnHost(pointer.target)));
  if (!own || !PathsOf(*own).empty()) return;
  const std::string repository = CommonFolderOf(*own);
  // Anyone may have written the pointer, so the advice needs a repository that names it in turn.
  if (ReadPlainFile(*own + "/gitdir") != names_->OnHost(pointer.target) + "\n" ||
      ParentOf(ParentOf(*own)) != repository) {
    return;
  }
  summary_ +=
      "cordon: git cannot work in this linked worktree, because its repository is not mounted\n";
  if (const std::optional<std::string> text = PolicyString(repository))
    summary_ += "  to allow it, add to mounts { }: write " + *text + "\n";
}

GitSafety LiveCovers::git() const {
  return GitSafety([this](const std::string& path) {
    return std::ranges::all_of(finder_->steps(), [&](const MountStep& step) {
      if (!step.ShowsHostFiles() || !step.writable || !IsWithin(path, step.source)) return true;
      return names_->At(Rebase(path, step.source, step.target)).cover.has_value();
    });
  });
}

bool LiveCovers::IsCheckingOut(const std::string& path) const {
  const std::optional<Checkout> checkout = CheckoutOf(names_->OnHost(path));
  const auto exists = [&](const std::string& lock) {
    return static_cast<bool>(view_->Open(lock, O_PATH | O_NOFOLLOW));
  };
  return checkout && std::ranges::any_of(PathsOf(checkout->git_folder + "/index.lock"), exists);
}

std::optional<uint64_t> LiveCovers::ReadableInode(const std::string& path) const {
  const std::optional<MountStep> cover = names_->At(path).cover;
  if (!cover || !cover->Hides()) return std::nullopt;
  const UniqueFd file = view_->Open(path, O_PATH | O_NOFOLLOW);
  struct stat status;
  if (::fstat(file.get(), &status) != 0) return 0;
  // An overlay's copies are the workload's, and so is all that is in a hidden folder of its own.
  const auto own = FindAtOrAbove(own_.names, path);
  const bool is_own =
      own != own_.names.end() && (own->first != path || own->second.inode == status.st_ino);
  const bool is_copy = !names_->ProviderOf(path).layers.empty() &&
                       (own_.removed.contains(path) || InodeOf(names_->OnHost(path)) == 0);
  return is_own || is_copy || IsMountRoot(file.get()) ? status.st_ino : 0;
}

void LiveCovers::WatchFolder(const CoverSearch& search, const SearchPlace& place,
                             const std::string& on_host) {
  const auto is_top = [&](const MountStep& step) { return step.target == place.folder.real; };
  const bool closely =
      by_ != FileAccessBy::kPorter && search.scope != CoverSearch::Scope::kHostFile &&
      (search.view.Names(place) || std::ranges::any_of(search.view.steps(), is_top));
  FolderWatch::Watched* const watched =
      watch_.AddFolder(on_host, closely ? Depth::kClosely : Depth::kNames);
  if (++searched_ % 1024 == 0) watch_.Drain();
  if (watched == nullptr) return;
  std::erase_if(watched->routes, [&](const FolderWatch::Route& route) {
    return route.search == &search && route.place.folder.links == place.folder.links;
  });
  watched->routes.push_back({&search, place});
}

void LiveCovers::Place(MountStep& cover) {
  if (const std::optional<std::string> index = ShowTrackedContent(cover, *names_, finder_->steps());
      index && names_->ProviderOf(cover.target).layers.empty()) {
    hidden_by_index_[*index].insert(cover.target);
    watch_.AddFolder(*index, Depth::kNames);
  }
  names_->Place(cover);
  ever_covered_.insert(cover.target);
  excludes_.Note(cover, names_->OnHost(cover.target));
  if (struct stat status; cover.Hides() && !cover.is_folder && !cover.origin.file.empty() &&
                          ::lstat(names_->OnHost(cover.target).c_str(), &status) == 0) {
    calls_.opens.NoteHiddenFile(status.st_ctime);
  }
  if (by_ != FileAccessBy::kPorter && !cover.is_folder && !cover.origin.file.empty())
    watch_.AddFolder(ParentOf(names_->OnHost(cover.target)), Depth::kClosely);
}

std::vector<std::string> LiveCovers::PathsOf(const std::string& on_host) const {
  std::vector<std::string> paths;
  for (const MountStep& step : finder_->steps()) {
    if (!step.ShowsHostFiles() || !IsWithin(on_host, step.source)) continue;
    std::string path = Rebase(on_host, step.source, step.target);
    if (&names_->ProviderOf(path) == &step) paths.push_back(std::move(path));
  }
  return paths;
}

llvm::Error LiveCovers::Attach(pid_t process) {
  CORDON_ASSIGN(view_, LateMounts::Of(process));
  CORDON_TRY(CatchUp());
  has_started_ = true;
  return ShowIndexForStaleFiles();
}

// git would take such a file for an edit, and the next `commit -a` would undo the commit that
// changed it.
llvm::Error LiveCovers::ShowIndexForStaleFiles() {
  std::vector<MountStep> covers;
  for (const std::string& on_host : git_rule_ ? StaleFiles() : std::vector<std::string>()) {
    for (const std::string& path : PathsOf(on_host)) {
      const NamedCover named = names_->At(path);
      if (!named.cover || named.cover->Hides() || !named.IsLibrarys()) continue;
      MountStep shown{.kind = MountStep::Kind::kHide,
                      .target = path,
                      .is_folder = false,
                      .origin = named.cover->origin};
      ShowTrackedContent(shown, *names_, finder_->steps());
      if (shown.ShowsContent()) covers.push_back(std::move(shown));
    }
  }
  return covers.empty() ? llvm::Error::success() : view_->Add(covers);
}

llvm::Error LiveCovers::Journal(const MountStep& cover, const char* change,
                                std::optional<audit::EventVerdict> verdict, int64_t call) {
  return run_->Journal({.kind = audit::EventKind::kFile,
                        .verdict = verdict,
                        .target = cover.target,
                        .rule = cover.origin.ToString(),
                        .details = {{"change", std::string(change)}},
                        .call = call});
}

llvm::Error LiveCovers::CatchUp() {
  if (!has_work_left() && !watch_.HasEvents()) return llvm::Error::success();
  watch_.Hold();
  llvm::Error error = ReadEvents();
  // Bounded, so that a flood of new folders cannot keep the monitor from its other work.
  for (int round = 0; round < 8 && !error && has_work_left(); ++round) {
    error = SettleCalls();
    if (!error) error = CoverChanges();
  }
  if (error) {
    watch_.HoldForGood();
  } else if (!has_work_left()) {
    histories_.clear();
    lost_history_ = false;
    watch_.Release();
  }
  return error;
}

llvm::Error LiveCovers::SearchAgain() {
  lost_events_ = true;
  return CatchUp();
}

llvm::Error LiveCovers::ReadEvents() {
  for (const FolderWatch::Event& event : watch_.Read()) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) lost_events_ = lost_history_ = true;
    if ((event.mask & IN_IGNORED) != 0) watch_.Remove(event.watch);
    if (const FolderWatch::Watched* const watched = watch_.Find(event.watch))
      CORDON_TRY(OnEvent(*watched, event));
  }
  return llvm::Error::success();
}

llvm::Error LiveCovers::OnEvent(const FolderWatch::Watched& watched,
                                const FolderWatch::Event& event) {
  if (!watched.is_folder) return OnWrite(watched.on_host, event.mask);
  // Most events are of files being read, while nothing is bare.
  const bool is_read = (event.mask & (IN_OPEN | IN_CLOSE_NOWRITE)) != 0;
  if (event.name.empty() || (is_read && histories_.empty() && lent_.empty()))
    return llvm::Error::success();
  const std::string on_host = ChildOf(watched.on_host, event.name);
  CORDON_TRY(OnLent(on_host, event.mask));
  if ((event.mask & kAppeared) != 0) {
    const auto goes_on = [&](const FolderWatch::Route& route) {
      return route.search->view.GoesOn(route.place, event.name, (event.mask & IN_ISDIR) != 0);
    };
    if (std::ranges::any_of(watched.routes, goes_on)) {
      changed_.emplace(event.watch, event.name);
      histories_[on_host].is_lent = (event.mask & IN_CREATE) != 0 && lent_.contains(on_host);
      has_bare_file_ |= (event.mask & IN_ISDIR) == 0;
    }
    if (event.name == "index" && hidden_by_index_.contains(watched.on_host))
      changed_indexes_.insert(watched.on_host);
  }
  if (const auto history = histories_.find(on_host); history != histories_.end())
    history->second.Note(event.mask, !calls_.sees_reads || calls_.opens.MayGoUnseen());
  if ((event.mask & IN_CLOSE_WRITE) != 0) return OnWrite(on_host, event.mask);
  if ((event.mask & (IN_DELETE | IN_MOVED_FROM)) == 0) return llvm::Error::success();
  for (const std::string& path : PathsOf(on_host)) {
    // An overlay keeps what it has looked up, and with it the cover.
    if (names_->ProviderOf(path).layers.empty()) names_->ForgetWithin(path);
    own_.Forget(path);
  }
  return llvm::Error::success();
}

llvm::Error LiveCovers::OnWrite(const std::string& on_host, uint32_t mask) {
  if (own_.names.empty()) return llvm::Error::success();
  for (const std::string& path : PathsOf(on_host)) {
    const auto found = own_.names.find(path);
    if (found == own_.names.end()) continue;
    OwnName& name = found->second;
    if (!name.cover.Hides()) {
      if (!name.awaited) CORDON_TRY(Vet(path));
    } else if ((mask & IN_CLOSE_WRITE) != 0) {
      name.writers = std::max(name.writers - 1, 0);
    } else if (name.writers == 0 && !name.awaited) {
      // The host is writing, perhaps the real key into the workload's template.
      name.inode = 0;
      lost_events_ = true;
    }
  }
  return llvm::Error::success();
}

llvm::Error LiveCovers::CoverChanges() {
  late_.clear();
  const std::set<std::pair<int, std::string>> changed = std::exchange(changed_, {});
  if (std::exchange(lost_events_, false)) {
    // By index, because a hit can add a search.
    for (size_t i = 0; i < finder_->searches().size(); ++i) {  // NOLINT(modernize-loop-convert)
      const CoverSearch& search = finder_->searches()[i];
      CORDON_ASSIGN(const auto hits, search.view.Everywhere(finder_->OptionsFor(search)));
      CORDON_TRY(OnHits(search, hits));
    }
    for (const auto& [git_folder, files] : hidden_by_index_) changed_indexes_.insert(git_folder);
  }
  for (const auto& [id, name] : changed) {
    const FolderWatch::Watched* const watched = watch_.Find(id);
    if (watched == nullptr) continue;
    const std::vector<FolderWatch::Route> routes = watched->routes;
    for (const auto& [search, place] : routes) {
      CORDON_ASSIGN(const auto hits,
                    search->view.Beneath(place, name, finder_->OptionsFor(*search)));
      CORDON_TRY(OnHits(*search, hits));
    }
  }
  std::erase_if(own_.arriving,
                [&](const auto& entry) { return own_.HasBrought(entry.first, *names_); });

  std::vector<MountStep> covers;
  covers.reserve(late_.size());
  for (const Late& late : late_) covers.push_back(late.cover);
  excludes_.Update(covers);
  if (!covers.empty() && !ended_) CORDON_TRY(view_->Add(covers));
  CORDON_TRY(ReadEvents());
  for (const Late& late : late_) {
    CORDON_TRY(Journal(late.cover, late.replaces ? "replaced" : "created"));
    CORDON_TRY(CheckExposure(late));
  }
  for (const std::string& git_folder : std::exchange(changed_indexes_, {}))
    CORDON_TRY(ShowIndex(git_folder));
  return llvm::Error::success();
}

llvm::Error LiveCovers::OnHits(const CoverSearch& search, const std::vector<SearchHit>& hits) {
  for (const SearchHit& hit : hits) {
    if (search.scope == CoverSearch::Scope::kSandbox) {
      CORDON_ASSIGN(const bool is_own, TakeIfOwn(hit, search.view.rules()[hit.rule]));
      if (is_own) continue;
    }
    CoverSet set = finder_->NewSet();
    CORDON_TRY(finder_->Apply(search, hit, set));
    CORDON_ASSIGN(std::vector<MountStep> covers, set.Steps());
    for (MountStep& cover : covers) {
      // Applying an overlay checks its protected names, and the gate stands in for late pins.
      const MountStep& provider = names_->ProviderOf(cover.target);
      if (cover.kind == MountStep::Kind::kPin || !provider.ShowsHostFiles() ||
          (!cover.Hides() && !provider.layers.empty())) {
        continue;
      }
      const auto above = FindAtOrAbove(names_->placed(), ParentOf(cover.target));
      const auto is_same = [&](const Late& late) { return late.cover.target == cover.target; };
      if ((above != names_->placed().end() && above->second.kind >= cover.kind) ||
          std::ranges::any_of(late_, is_same)) {
        continue;
      }
      cover.as_device = as_device_;
      // The cover of a file moves with it.
      if (view_ && view_->IsMountPoint(cover.target)) {
        if (!names_->placed().contains(cover.target)) Place(cover);
        continue;
      }
      const bool replaces = ever_covered_.contains(cover.target);
      CORDON_ASSIGN(const bool is_own, TakeIfOwn(cover));
      if (is_own) continue;
      if (!cover.Hides() && !replaces) appeared_.emplace(cover.target, cover);
      Place(cover);
      late_.push_back({cover, replaces});
    }
  }
  return llvm::Error::success();
}

llvm::Error LiveCovers::ShowIndex(const std::string& git_folder) {
  std::vector<MountStep> covers;
  for (const std::string& path : hidden_by_index_.at(git_folder)) {
    const auto placed = names_->placed().find(path);
    if (placed == names_->placed().end()) continue;
    MountStep cover = placed->second;
    ShowTrackedContent(cover, *names_, finder_->steps());
    if (cover.source == placed->second.source && cover.mode == placed->second.mode) continue;
    names_->Place(cover);
    covers.push_back(std::move(cover));
  }
  return covers.empty() || ended_ ? llvm::Error::success() : view_->Add(covers);
}

llvm::Error LiveCovers::Finish() {
  ended_ = true;
  if (own_.has_closed_folder) {
    OpenOwnFolders();
    for (const std::string& folder : own_.folders)
      own_.arriving.emplace(folder, InodeOf(names_->OnHost(folder)));
  }
  lost_events_ |= own_.has_closed_folder || !own_.links.empty() || watch_.is_partial();
  llvm::Error error = view_ ? CatchUp() : llvm::Error::success();
  watch_.Stop();
  watch_.Release();
  error = llvm::joinErrors(std::move(error), VetAll());
  for (const MountStep& file : shadows_.Changed()) {
    NoteStaleFile(names_->OnHost(file.target));
    summary_ += SummaryStart(file) +
                " is covered, so git did not change or remove it; your file is as it was\n";
    error = llvm::joinErrors(std::move(error), Journal(file, "shadowed"));
  }
  view_.reset();
  return error;
}

}  // namespace cordon::enforcer
