#include "runtime-enforcer/commands/files/host_paths.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "audit/journal/json_reader.h"
#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/protocols/files/plain_calls.h"
#include "runtime-enforcer/protocols/files/tree_writer.h"
#include "runtime-enforcer/sandbox/host.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer::files {
namespace {

constexpr size_t kMaxPolicyBytes = 256 << 20;

bool IsWritable(const audit::MountFacts& mount) {
  return mount.kind == "write" || mount.kind == "keep";
}

std::string StrictlyWithin(const std::string& path, const std::string& tree) {
  return IsWithin(path, tree) ? Rebase(path, tree, "/").substr(1) : "";
}

bool WasCopiedOut(const std::string& path) {
  struct stat link;
  return ::lstat(path.c_str(), &link) == 0 && S_ISLNK(link.st_mode) &&
         link.st_mtim.tv_nsec == kPlantedLinkNanoseconds;
}

// Like realpath, but whatever is missing is taken as it is written.
llvm::Expected<std::string> Resolve(const std::string& path, const SandboxView& view) {
  const auto read_link =
      [&](const std::string& each) -> llvm::Expected<std::optional<std::string>> {
    const std::optional<std::string> text = ReadLinkText(AT_FDCWD, each);
    if (!text) return std::nullopt;
    const bool is_in_mount = std::ranges::any_of(view.mounts, [&](const audit::MountFacts& mount) {
      return IsWritable(mount) && IsWithin(each, mount.source);
    });
    if (!is_in_mount && !WasCopiedOut(each)) return text;
    return llvm::make_error<llvm::StringError>(
        Quoted(each) + " is a symbolic link " +
            (is_in_mount ? "that the sandbox can change" : "that came out of a sandbox") +
            "; if you mean what it leads to, " + Quoted(*text) + ", name that",
        std::make_error_code(std::errc::too_many_symbolic_link_levels));
  };
  CORDON_ASSIGN(WalkedPath walked, Walk(path, read_link));
  return std::move(walked.real);
}

UniqueFd OpenReal(const std::string& real, bool makes_it) {
  const auto open = [&] { return OpenStrictly(AT_FDCWD, real.c_str(), O_PATH | O_DIRECTORY); };
  if (UniqueFd folder = open(); folder || errno != ENOENT || !makes_it) return folder;
  const UniqueFd parent = OpenReal(ParentOf(real), makes_it);
  if (!parent ||
      (::mkdirat(parent.get(), LeafOf(real).c_str(), ACCESSPERMS) != 0 && errno != EEXIST))
    return {};
  return open();
}

// A pattern that starts at `~` or `.` is known only by the covers that it gave at launch.
llvm::Error ReadHidden(const std::string& policy_file, SandboxView& view) {
  CORDON_ASSIGN(const std::string text, ReadFile(policy_file, kMaxPolicyBytes));
  audit::LightJsonParser parser;
  const audit::LightJsonObject rules = parser.Parse(text).Object("rules");
  if (!rules) return MakeError(Quoted(policy_file) + " is not a policy");
  for (const audit::LightJsonObject& cover : rules.Objects("covers")) {
    const std::string pattern = cover.Bytes("pattern");
    if (cover.Text("kind") != "hide" || !pattern.starts_with('/')) continue;
    if (std::optional<PathGlob> glob = ParsePathGlob(pattern))
      view.hidden.push_back(std::move(*glob));
  }
  return llvm::Error::success();
}

}  // namespace

llvm::Expected<SandboxView> SandboxView::OfRun(const std::string& run) {
  CORDON_ASSIGN(const std::string root, audit::StoreLocation());
  const audit::StorePaths store{root};
  CORDON_ASSIGN(const std::string runs, RealPath(store.Runs()));
  CORDON_ASSIGN(const std::vector<FolderEntry> days, ListFolder(runs));
  const auto day = std::find_if(days.rbegin(), days.rend(), [&](const FolderEntry& each) {
    return audit::Exists(store.Run(each.name, run).folder);
  });
  if (day == days.rend()) return MakeError("the store has no journal of the run " + Quoted(run));
  const std::string journal = store.Run(day->name, run).Journal();
  std::optional<SandboxView> view;
  std::string digest;
  const auto read_start = [&](std::string_view line) {
    audit::LightJsonParser parser;
    const audit::LightJsonObject start = parser.Parse(line);
    if (start.Text("phase") != "start") return false;
    digest = start.Object("policy").Text("digest");
    view.emplace().workdir = Normalised("/" + start.Bytes("workdir"));
    for (const audit::LightJsonObject& mount : start.Objects("mounts"))
      view->mounts.push_back({mount.Bytes("kind"), mount.Bytes("source"), mount.Bytes("target")});
    return false;
  };
  CORDON_TRY(audit::ForEachLine(journal, read_start).takeError());
  if (!view) return MakeError(Quoted(journal) + " does not begin with the run's start");
  CORDON_TRY(ReadHidden(store.Policy(digest), *view));
  return std::move(*view);
}

bool SandboxView::Hides(const std::string& path) const {
  const std::vector<std::string_view> names = PathNames(path);
  const auto matches = [&](const PathGlob& glob) {
    // Most patterns already differ in the last name.
    return !glob.empty() && !names.empty() &&
           (glob.back().IsAnyDepth() || glob.back().Matches(names.back())) &&
           MatchedDepths(glob, path).back();
  };
  return std::ranges::any_of(hidden, matches) ||
         std::ranges::any_of(mounts, [&](const audit::MountFacts& mount) {
           return mount.kind == "hide" && mount.target == path;
         });
}

bool SandboxView::HidesHostFile(const std::string& host_path) const {
  return std::ranges::any_of(mounts, [&](const audit::MountFacts& mount) {
    return mount.source.starts_with('/') && IsWithin(host_path, mount.source) &&
           Hides(Rebase(host_path, mount.source, mount.target));
  });
}

std::string SandboxView::Absolute(const std::string& path) const {
  return Normalised(path.starts_with('/') ? path : workdir + "/" + path);
}

const audit::MountFacts* SandboxView::MountOf(const std::string& path) const {
  const std::string inside = Absolute(path);
  const audit::MountFacts* holder = nullptr;
  for (const audit::MountFacts& mount : mounts) {
    const bool is_deeper = holder == nullptr || mount.target.size() > holder->target.size();
    if (is_deeper && IsWithin(inside, mount.target)) holder = &mount;
  }
  return holder;
}

std::string SandboxView::WithinHostTree(const std::string& path, const std::string& tree) const {
  const audit::MountFacts* const holder = MountOf(path);
  if (holder == nullptr || !IsWritable(*holder)) return "";
  return StrictlyWithin(Rebase(Absolute(path), holder->target, holder->source), tree);
}

std::string SandboxView::WithinSandboxTree(const std::string& host_path,
                                           const std::string& tree) const {
  for (const audit::MountFacts& mount : mounts) {
    if (!mount.source.starts_with('/') || !IsWithin(host_path, mount.source)) continue;
    std::string found =
        StrictlyWithin(Rebase(host_path, mount.source, mount.target), Absolute(tree));
    if (!found.empty()) return found;
  }
  return "";
}

llvm::Expected<HostPlace> FindOnHost(const std::string& path, const SandboxView& view,
                                     LastLink last_link, bool makes_parents) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) return SysError("find", path, error.value());
  const std::string name = absolute.filename();
  CORDON_ASSIGN(std::string real, Resolve(absolute.parent_path(), view));
  real = Normalised(ChildOf(real, name));
  if (last_link == LastLink::kFollow ||
      (last_link == LastLink::kFollowUnlessCopied && !WasCopiedOut(real))) {
    CORDON_ASSIGN(real, Resolve(real, view));
  }
  // A link that has appeared since makes this fail.
  HostPlace place{OpenReal(ParentOf(real), makes_parents), real == "/" ? "." : LeafOf(real), real};
  if (!place.folder) return SysError("find the folder of", path);
  return place;
}

}  // namespace cordon::enforcer::files
