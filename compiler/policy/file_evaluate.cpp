#include "compiler/policy/file_evaluate.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/spared_folders.h"
#include "support/accounts.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon {
namespace {

using Reason = FileDecision::Reason;
using Pattern = FileView::Pattern;

constexpr Rights kRead = RightOf(Access::kRead);
constexpr Rights kWrite = RightOf(Access::kWrite);
constexpr Rights kExecute = RightOf(Access::kExecute);

constexpr std::array<std::string_view, 12> kOwnDevices = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
    "/dev/ptmx", "/dev/pts",  "/dev/fd",   "/dev/stdin",  "/dev/stdout",  "/dev/stderr"};

std::string Moved(std::string_view path, std::string_view from, const std::string& to) {
  return Normalised((to == "/" ? "" : to) + "/" +
                    llvm::StringRef(path.substr(from.size())).ltrim('/').str());
}

// A param that is still required could lead anywhere but out of its `under`. So the path up to the
// last such param becomes one name, which is within nothing but the root or that folder.
Path WithoutUnknowns(const Policy& policy, Path path, const Origin& origin, bool is_glob) {
  if (path.rest.find("${") == std::string::npos) return path;
  size_t end = 0;
  const Param* last = nullptr;
  for (const Param& param : policy.params) {
    const std::string mark = "${" + param.name + "}";
    const size_t at = path.rest.rfind(mark);
    if (param.value || param.origin.file != origin.file || at == std::string::npos) continue;
    if (at + mark.size() > end) last = &param;
    end = std::max(end, at + mark.size());
  }
  if (last == nullptr) return path;
  const bool leads = path.base == Path::Base::kCurrent && end == last->name.size() + 3;
  if (leads && last->under) {
    const std::string& folder = last->under->rest;
    return {last->under->base, (is_glob ? EscapeGlob(folder) : folder) + "/" + path.rest};
  }
  std::string name =
      leads ? path.rest.substr(0, end) : Path{path.base, path.rest.substr(0, end)}.ToString();
  std::ranges::replace(name, '/', '|');
  return {Path::Base::kRoot, name + path.rest.substr(end)};
}

Rights RightsOf(const Mount& mount) {
  if (mount.kind == MountKind::kDevice) return RightOf(Access::kDevice);
  if (mount.kind == MountKind::kSocket) return RightOf(Access::kSocket);
  const bool writable = mount.kind == MountKind::kWrite || mount.kind == MountKind::kTmpfs ||
                        mount.kind == MountKind::kKeep;
  return kRead | (writable ? kWrite : 0) |
         (mount.noexec || mount.kind == MountKind::kFile ? 0 : kExecute);
}

const Pattern* Stronger(const Pattern* a, const Pattern* b) {
  return a == nullptr || (b != nullptr && b->kind < a->kind) ? b : a;
}

FileDecision Judge(Access access, Rights rights, const Origin& mount, const Pattern* cover) {
  if (cover != nullptr && cover->kind == Cover::Kind::kHide) {
    return {false, Reason::kHidden, cover->origin};
  }
  if ((rights & RightOf(access)) == 0) {
    const bool is_file = (rights & kRead) != 0;
    if (is_file && access == Access::kWrite) return {false, Reason::kReadOnly, mount};
    if (is_file && access == Access::kExecute) return {false, Reason::kNoexec, mount};
    return {false, Reason::kWrongKind, mount};
  }
  if (cover != nullptr && access == Access::kWrite) {
    return {false, Reason::kProtected, cover->origin};
  }
  return {true, Reason::kMounted, mount};
}

}  // namespace

std::string_view AccessName(Access access) {
  constexpr std::array<std::string_view, 5> kNames = {"read", "write", "execute", "device",
                                                      "socket"};
  return kNames[static_cast<size_t>(access)];
}

std::string_view ReasonText(Reason reason) {
  constexpr std::array<std::string_view, 8> kTexts = {
      "mounted", "the sandbox's own",    "not mounted", "read-only",
      "noexec",  "another kind of file", "hidden",      "protected"};
  return kTexts[static_cast<size_t>(reason)];
}

Places Places::Current() {
  const std::string home = HomeFolder();
  std::error_code error;
  const std::string cwd = std::filesystem::current_path(error);
  return {home.empty() ? "/(no home)" : Normalised("/" + home),
          error ? "/(no current folder)" : cwd};
}

std::string Places::Absolute(const Path& path) const {
  if (path.base == Path::Base::kVariable) return "/" + path.ToString();
  const std::string& start = path.base == Path::Base::kHome ? home : cwd;
  return Moved(path.rest, "", path.base == Path::Base::kRoot ? "/" : start);
}

bool Pattern::Searches(const Entry& entry) const {
  if (sparing && entry.mount != nullptr && entry.mount->kind == MountKind::kKeep) return false;
  return !sparing || (entry.rights & kWrite) != 0 || entry.mount->kind == MountKind::kOverlay ||
         (kind == Cover::Kind::kHide && !entry.is_system);
}

std::string Pattern::LiteralStart() const {
  std::string start;
  for (const NameGlob& name : glob) {
    const std::optional<std::string> literal = name.Literal();
    if (!literal) break;
    start += "/" + *literal;
  }
  return start;
}

FileView::FileView(const Policy& policy, const Places& places, const Resolver& resolve)
    : host_(places), inside_(places) {
  if (policy.user) {
    const std::string& name = policy.user->value.name;
    inside_.home = name == "root" ? "/root" : "/home/" + name;
  }
  if (policy.workdir) workdir_ = policy.workdir->value;
  AddMounts(policy, resolve);
  AddCovers(policy);
}

void FileView::AddMounts(const Policy& policy, const Resolver& resolve) {
  const auto add = [&](const Mount& mount, bool is_system) {
    const auto known = [&](const Path& path) {
      return WithoutUnknowns(policy, path, mount.origin, /*is_glob=*/false);
    };
    Entry entry{&mount, "", inside_.Absolute(known(mount.target)), RightsOf(mount), is_system};
    const bool names_user =
        policy.user && is_system && (entry.target == "/etc/passwd" || entry.target == "/etc/group");
    if (policy.root && is_system && !names_user && &mount != root_.get()) return;
    if (HasHostSource(mount.kind) && !names_user) {
      entry.source = host_.Absolute(known(mount.source));
      std::optional<std::string> real = resolve ? resolve(mount, entry.source) : entry.source;
      if (!real) return;
      entry.source = std::move(*real);
    }
    // Targets that differ as written can meet once `~` and `.` are known.
    const auto [other, added] = entries_.try_emplace(entry.target, entry);
    if (!added && Overrides(policy.lineage, mount.origin, other->second.mount->origin)) {
      other->second = entry;
    }
  };
  for (const Mount& mount : policy.mounts) {
    add(mount, IsBuiltIn(mount.origin) && mount.kind == MountKind::kRead &&
                   mount.source.base == Path::Base::kRoot && mount.source == mount.target);
  }
  if (!policy.root) return;
  root_ = std::make_shared<Mount>(
      Mount{.source = policy.root->value.path, .origin = policy.root->origin});
  add(*root_, /*is_system=*/true);
}

void FileView::AddCovers(const Policy& policy) {
  std::vector<Pattern> on_host;
  for (const Cover& cover : policy.covers) {
    const Path path = WithoutUnknowns(policy, cover.pattern, cover.origin, /*is_glob=*/true);
    const auto parse = [&](const Places& places) {
      std::optional<PathGlob> glob =
          ParsePathGlob(Places{EscapeGlob(places.home), EscapeGlob(places.cwd)}.Absolute(path));
      CORDON_CHECK(glob.has_value(), "patterns were checked");
      return std::move(*glob);
    };
    const bool is_std = IsBuiltIn(cover.origin);
    const bool deep = path.rest.find("**") != std::string::npos;
    patterns_.push_back({cover.kind, parse(inside_), cover.origin, false, is_std && deep});
    if (cover.pattern.base == Path::Base::kHome || (is_std && !path.rest.starts_with("**"))) {
      on_host.push_back({cover.kind, parse(host_), cover.origin, /*on_host=*/true});
    }
  }
  std::ranges::move(on_host, std::back_inserter(patterns_));
}

void FileView::CoverOnHost(const std::string& host_path, Pattern rest) {
  const PathGlob start = *ParsePathGlob(EscapeGlob(host_path));
  rest.glob.insert(rest.glob.begin(), start.begin(), start.end());
  rest.on_host = true;
  patterns_.push_back(std::move(rest));
}

std::string FileView::Inside(const Path& path) const {
  std::string start = workdir_ ? inside_.Absolute(*workdir_) : "/";
  size_t closest = 0;
  for (const auto& [target, entry] : entries_) {
    if (workdir_ || entry.source.size() <= closest || !IsWithin(host_.cwd, entry.source)) continue;
    const std::string seen = Moved(host_.cwd, entry.source, target);
    if (entry.mount == root_.get() || Providing(seen) != &entry) continue;
    closest = entry.source.size();
    start = seen;
  }
  return Places{inside_.home, start}.Absolute(path);
}

const FileView::Entry* FileView::Providing(std::string_view path) const {
  // The sandbox's own /dev and /proc lie over a mount of the root.
  const bool is_own = IsWithin(path, "/dev") || IsWithin(path, "/proc");
  while (true) {
    const auto found = entries_.find(path);
    if (found != entries_.end() && !(is_own && path == "/")) return &found->second;
    if (path.size() <= 1) return nullptr;
    path = path.substr(0, std::max<size_t>(path.rfind('/'), 1));
  }
}

std::optional<std::string> FileView::HostPathOf(std::string_view path) const {
  const Entry* const entry = Providing(path);
  if (entry == nullptr || entry->source.empty()) return std::nullopt;
  return Moved(path, entry->target, entry->source);
}

// With no `entry`, `path` is the host's.
const Pattern* FileView::CoverAtOrAbove(std::string_view path, const Entry* entry) const {
  // How many of the path's names come before a folder that the standard library spares.
  size_t unspared = entry == nullptr ? 0 : PathNames(entry->target).size();
  const std::vector<std::string_view> names = PathNames(path);
  for (Terrain terrain = Terrain::kProject; unspared < names.size(); ++unspared) {
    terrain = Enter(terrain, names[unspared]);
    if (terrain == Terrain::kSpared) break;
  }
  const Pattern* strongest = nullptr;
  for (const Pattern& pattern : patterns_) {
    if (pattern.on_host != (entry == nullptr) || (entry != nullptr && !pattern.Searches(*entry)))
      continue;
    std::vector<bool> depths = MatchedDepths(pattern.glob, path);
    if (pattern.sparing) depths.resize(unspared + 1);
    if (llvm::is_contained(depths, true)) strongest = Stronger(strongest, &pattern);
  }
  return strongest;
}

const Pattern* FileView::CoverOfHostFile(std::string_view host_path) const {
  const Pattern* strongest = CoverAtOrAbove(host_path, nullptr);
  for (const auto& [target, entry] : entries_) {
    if (entry.source.empty() || !IsWithin(host_path, entry.source)) continue;
    // A pattern finds only what this mount shows, which ends where another mount lies over it.
    std::string seen = Moved(host_path, entry.source, target);
    while (seen != target && Providing(seen) != &entry) {
      seen.resize(std::max<size_t>(seen.rfind('/'), 1));
    }
    strongest = Stronger(strongest, CoverAtOrAbove(seen, &entry));
  }
  return strongest;
}

FileDecision FileView::DecideUnmounted(Access access, std::string_view path) const {
  const auto holds = [&](std::string_view device) { return IsWithin(path, device); };
  if (std::ranges::any_of(kOwnDevices, holds)) {
    return {access == Access::kRead || access == Access::kWrite, Reason::kBuiltIn};
  }
  if (path == "/dev" || holds("/proc")) return {access == Access::kRead, Reason::kBuiltIn};
  const bool on_the_way = path == "/" || std::ranges::any_of(entries_, [&](const auto& entry) {
                            return IsWithin(entry.first, path);
                          });
  if (!on_the_way) return {};
  const Entry folder{.rights = kWrite};
  const Pattern* const cover = CoverAtOrAbove(path, &folder);
  if (cover != nullptr && cover->kind == Cover::Kind::kHide) return Judge(access, 0, {}, cover);
  return {access == Access::kRead, Reason::kBuiltIn};
}

FileDecision FileView::Decide(Access access, std::string_view path) const {
  const Entry* const entry = Providing(path);
  if (entry == nullptr) return DecideUnmounted(access, path);
  const Mount& mount = *entry->mount;
  const bool is_folder = (entry->rights & kRead) != 0 && mount.kind != MountKind::kFile;
  if (!is_folder && path != entry->target) return {};
  // Covers hold what exists at launch, and a tmpfs is empty then.
  const std::optional<std::string> on_host = HostPathOf(path);
  const Pattern* cover =
      on_host ? CoverOfHostFile(*on_host)
              : CoverAtOrAbove(mount.kind == MountKind::kKeep ? path : entry->target, entry);
  Rights rights = entry->rights;
  if (mount.kind == MountKind::kOverlay) rights |= kWrite;
  if (mount.kind == MountKind::kDevice) {
    rights |= access == Access::kExecute ? 0 : kRead | kWrite;
    // A read-only mount does not stop writes to a device.
    if (cover != nullptr && cover->kind == Cover::Kind::kProtect) cover = nullptr;
  }
  return Judge(access, rights, mount.origin, cover);
}

FileDecision FileView::DecideOnHost(Access access, std::string_view host_path) const {
  FileDecision decision;
  for (const auto& [target, entry] : entries_) {
    if (entry.source.empty() || !IsWithin(host_path, entry.source) ||
        ((entry.rights & kRead) == 0 && host_path != entry.source) ||
        Providing(Moved(host_path, entry.source, target)) != &entry) {
      continue;
    }
    decision = Judge(access, entry.rights, entry.mount->origin, CoverOfHostFile(host_path));
    if (decision.allowed) break;
  }
  return decision;
}

}  // namespace cordon
