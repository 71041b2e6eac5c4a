#include "compiler/policy/file_evaluate.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Path.h>

#include "support/files.h"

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

std::string Normalised(const std::string& path) {
  llvm::SmallString<128> text(path);
  llvm::sys::path::remove_dots(text, /*remove_dot_dot=*/true);
  return "/" + text.str().ltrim('/').str();
}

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
  const bool writable = mount.kind == MountKind::kWrite || mount.kind == MountKind::kTmpfs;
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
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home != '/') {
    const passwd* const user = ::getpwuid(::geteuid());
    home = user != nullptr && *user->pw_dir == '/' ? user->pw_dir : "/(no home)";
  }
  std::error_code error;
  const std::string cwd = std::filesystem::current_path(error);
  return {Normalised(home), error ? "/(no current folder)" : cwd};
}

std::string Places::Absolute(const Path& path) const {
  const std::string& start = path.base == Path::Base::kHome ? home : cwd;
  return Moved(path.rest, "", path.base == Path::Base::kRoot ? "/" : start);
}

FileView::FileView(const Policy& policy, const Places& places, const Resolver& resolve) {
  if (policy.root) root_ = policy.root->origin;
  for (const Mount& mount : policy.mounts) {
    const auto place = [&](const Path& path) {
      return places.Absolute(WithoutUnknowns(policy, path, mount.origin, /*is_glob=*/false));
    };
    Entry entry{&mount, "", place(mount.target), RightsOf(mount)};
    if (mount.kind != MountKind::kTmpfs && mount.kind != MountKind::kFile) {
      entry.source = place(mount.source);
      std::optional<std::string> real = resolve ? resolve(mount, entry.source) : entry.source;
      if (!real) continue;
      entry.source = std::move(*real);
    }
    // Targets that differ as written can meet once `~` and `.` are known.
    const auto [other, added] = entries_.try_emplace(entry.target, entry);
    if (!added && Overrides(policy.lineage, mount.origin, other->second.mount->origin)) {
      other->second = entry;
    }
  }
  const Places escaped{EscapeGlob(places.home), EscapeGlob(places.cwd)};
  for (const Cover& cover : policy.covers) {
    std::optional<PathGlob> glob = ParsePathGlob(
        escaped.Absolute(WithoutUnknowns(policy, cover.pattern, cover.origin, /*is_glob=*/true)));
    CORDON_CHECK(glob.has_value(), "patterns were checked");
    patterns_.push_back({cover.kind, std::move(*glob), cover.origin});
  }
}

void FileView::CoverOnHost(const std::string& host_path, Pattern rest) {
  // No path has a NUL, so the workload cannot name this target.
  const std::string name = '\0' + std::to_string(patterns_.size());
  entries_["/" + name] = {nullptr, host_path, "/" + name};
  rest.glob.insert(rest.glob.begin(), NameGlob{name, {name.begin(), name.end()}});
  patterns_.push_back(std::move(rest));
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

const Pattern* FileView::CoverAtOrAbove(std::string_view path) const {
  const Pattern* strongest = nullptr;
  for (const Pattern& pattern : patterns_) {
    if (llvm::is_contained(MatchedDepths(pattern.glob, path), true)) {
      strongest = Stronger(strongest, &pattern);
    }
  }
  return strongest;
}

const Pattern* FileView::CoverOfHostFile(std::string_view host_path) const {
  const Pattern* strongest = nullptr;
  for (const auto& [target, entry] : entries_) {
    if (entry.source.empty() || !IsWithin(host_path, entry.source)) continue;
    // A pattern finds only what this mount shows, which ends where another mount lies over it.
    std::string seen = Moved(host_path, entry.source, target);
    while (seen != target && Providing(seen) != &entry) {
      seen.resize(std::max<size_t>(seen.rfind('/'), 1));
    }
    strongest = Stronger(strongest, CoverAtOrAbove(seen));
  }
  return strongest;
}

FileDecision FileView::DecideUnmounted(Access access, std::string_view path) const {
  const auto holds = [&](std::string_view device) { return IsWithin(path, device); };
  if (std::ranges::any_of(kOwnDevices, holds)) {
    return {access == Access::kRead || access == Access::kWrite, Reason::kBuiltIn};
  }
  if (path == "/dev" || holds("/proc")) return {access == Access::kRead, Reason::kBuiltIn};
  if (root_ && !holds("/dev")) return Judge(access, kRead | kExecute, *root_, CoverAtOrAbove(path));
  const bool on_the_way = path == "/" || std::ranges::any_of(entries_, [&](const auto& entry) {
                            return IsWithin(entry.first, path);
                          });
  if (!on_the_way) return {};
  const Pattern* const cover = CoverAtOrAbove(path);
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
  const Pattern* cover = on_host ? CoverOfHostFile(*on_host) : CoverAtOrAbove(entry->target);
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
    if (entry.mount == nullptr || entry.source.empty() || !IsWithin(host_path, entry.source) ||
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
