// Paths are compared as text. What only the host knows, such as a symbolic link on the way to a
// covered path, is left to the checks of launch_checks.h.
#include "compiler/targets/view.h"

#include <algorithm>
#include <map>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "support/files.h"
#include "support/text.h"

namespace cordon {
namespace {

using Entry = FileView::Entry;
using Pattern = FileView::Pattern;

constexpr std::string_view kDefaultHome = "/home/cordon";

std::string Rebased(const std::string& path, const std::string& from, const std::string& to) {
  const std::string rest = llvm::StringRef(path).substr(from.size()).ltrim('/').str();
  return rest.empty() ? to : (to == "/" ? "" : to) + "/" + rest;
}

// Calling this repeatedly on any text ends at the root.
std::string Parent(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == 0 || slash == std::string::npos ? "/" : path.substr(0, slash);
}

std::string HomeOf(const User& user) {
  return user.name == "root" ? "/root" : "/home/" + user.name;
}

bool IsWritable(const Mount& mount) {
  return mount.kind == MountKind::kWrite || mount.kind == MountKind::kOverlay;
}

// A final `**` means everything in the folder, so it is best to cover the folder itself.
PathGlob Simplified(const PathGlob& written) {
  PathGlob glob;
  for (const NameGlob& name : written) {
    if (!name.IsAnyDepth() || glob.empty() || !glob.back().IsAnyDepth()) glob.push_back(name);
  }
  if (!glob.empty() && glob.back().IsAnyDepth()) glob.pop_back();
  return glob;
}

// Whether the pattern could match `path`, or something above or beneath it.
bool MayMeet(const PathGlob& glob, const std::string& path) {
  const std::vector<std::string_view> names = PathNames(path);
  for (size_t i = 0; i < std::min(glob.size(), names.size()); ++i) {
    if (glob[i].IsAnyDepth()) return true;
    if (!glob[i].Matches(names[i])) return false;
  }
  return true;
}

class Resolver {
 public:
  Resolver(Emission& out, SystemFiles system, const Places& places, std::optional<uint32_t> uid)
      : out_(out), policy_(out.policy()), system_(system), files_(policy_, places) {
    view_.uid = uid.value_or(policy_.user ? policy_.user->value.uid : view_.uid);
  }

  llvm::Expected<View> Resolve() {
    view_.home = files_.Inside({Path::Base::kHome, ""});
    view_.workdir = files_.Inside(policy_.workdir ? policy_.workdir->value : Path{});
    view_.hostname = policy_.hostname ? policy_.hostname->value : "cordon";
    if (policy_.root) {
      CORDON_ASSIGN(view_.root, HostPath(out_, policy_.root->value.path, policy_.root->origin));
    }
    AddMounts();
    AddIdentity();
    AddEnvironment();
    for (auto& [target, mount] : mounts_) {
      const ViewMount* const above = target == "/" ? nullptr : Providing(Parent(target));
      if (above == nullptr || above->source.empty()) continue;
      mount.mount_point = Rebased(target, above->target, above->source);
      PinAbove(target, *above);
    }
    for (size_t i = 0; i < policy_.covers.size(); ++i) AddCover(i);

    for (const auto& [target, cover] : covers_) {
      if (!IsBeneathHidden(target)) view_.covers.push_back(cover);
    }
    for (const auto& [target, pin] : pins_) {
      // A pin is writable, so it would undo a cover above it.
      const auto holds = [&](const auto& cover) { return IsWithin(pin.target, cover.first); };
      if (std::ranges::none_of(covers_, holds)) view_.pins.push_back(pin);
    }
    for (const auto& [target, mount] : mounts_) view_.mounts.push_back(mount);
    return std::move(view_);
  }

 private:
  void AddMounts() {
    for (const Mount& mount : policy_.mounts) {
      const Entry* const entry = Find(mount);
      if (entry == nullptr || (entry->is_system && system_ == SystemFiles::kImage)) {
        Dropped(mount, entry != nullptr || policy_.root ? "the image has its own"
                                                        : "another mount replaces it");
      } else {
        ViewMount& shown = mounts_[entry->target];
        shown = {mount, entry->source, entry->target, entry->is_system};
        if (mount.kind != MountKind::kKeep) continue;
        out_.Cannot(mount, Feature::kKeep, kNoKeep);
        shown.rule.kind = MountKind::kTmpfs;
      }
    }
  }

  const Entry* Find(const Mount& mount) const {
    for (const auto& [target, entry] : files_.entries()) {
      if (entry.mount == &mount) return &entry;
    }
    return nullptr;
  }

  void Dropped(const Mount& mount, std::string_view why) {
    out_.Enforced(mount, why);
    for (const Feature option : {Feature::kOptionalMounts, Feature::kNoexec, Feature::kTmpfsSize}) {
      out_.Enforced({mount, option}, why);
    }
  }

  void PutFile(const std::string& target, std::string content, const Origin& origin) {
    if (const auto old = mounts_.find(target); old != mounts_.end()) {
      if (!IsBuiltIn(old->second.rule.origin)) return;
      Dropped(old->second.rule, "made anew for the policy's user or host name");
    }
    const Mount mount{.kind = MountKind::kFile,
                      .target = {Path::Base::kRoot, target.substr(1)},
                      .content = std::move(content),
                      .origin = origin};
    mounts_[target] = {mount, "", target};
  }

  void AddIdentity() {
    if (const auto& name = policy_.hostname) {
      PutFile("/etc/hosts", "127.0.0.1 localhost " + name->value + "\n::1 localhost\n",
              name->origin);
    }
    if (!policy_.user) return;
    const User user{policy_.user->value.name, view_.uid};
    std::string passwd;
    std::string group;
    for (const User& entry : {user, User{"root", 0}, User{"nobody", 65534}}) {
      if (!passwd.empty() && (entry.name == user.name || entry.uid == user.uid)) continue;
      const std::string id = std::to_string(entry.uid);
      passwd +=
          llvm::join_items(':', entry.name, "x", id, id, entry.name, HomeOf(entry), "/bin/sh\n");
      group += llvm::join_items(':', entry.name, "x", id, "\n");
    }
    PutFile("/etc/passwd", passwd, policy_.user->origin);
    PutFile("/etc/group", group, policy_.user->origin);
  }

  void AddEnvironment() {
    std::map<std::string, std::string> known = {{"HOME", view_.home}};
    if (policy_.user) known["USER"] = known["LOGNAME"] = policy_.user->value.name;
    for (EnvRule rule : policy_.env) {
      const auto node = known.extract(rule.name);
      if (!rule.value && node) rule.value = node.mapped();
      (rule.value ? view_.env : view_.passed).push_back(std::move(rule));
    }
    if (!policy_.user) return;
    for (const auto& [name, value] : known)
      view_.env.push_back({name, value, policy_.user->origin});
  }

  const ViewMount* Providing(std::string path) const {
    while (!mounts_.contains(path) && path != "/") path = Parent(path);
    const auto found = mounts_.find(path);
    return found == mounts_.end() ? nullptr : &found->second;
  }

  bool IsBeneathHidden(std::string path) const {
    while (path != "/") {
      path = Parent(path);
      const auto found = covers_.find(path);
      if (found != covers_.end() && found->second.rule.kind == Cover::Kind::kHide) return true;
    }
    return false;
  }

  void PinAbove(const std::string& target, const ViewMount& mount) {
    if (mount.rule.kind != MountKind::kWrite || target == mount.target) return;
    for (std::string at = Parent(target); at.size() > mount.target.size(); at = Parent(at)) {
      pins_[at] = {at, Rebased(at, mount.target, mount.source), mount.rule.noexec};
    }
  }

  void Put(const Cover& rule, const std::string& target, const ViewMount& mount) {
    if (rule.kind == Cover::Kind::kProtect && !IsWritable(mount.rule) &&
        mount.rule.kind != MountKind::kTmpfs) {
      return;
    }
    if (mount.rule.optional && !mount.mount_point.empty() && target != mount.target) {
      out_.Cannot(rule, FeatureOf(rule),
                  "where the optional mount above it is absent, it would stay uncovered");
    }
    const std::string source =
        mount.source.empty() ? "" : Rebased(target, mount.target, mount.source);
    const ViewCover cover{rule, target, source, mount.source, mount.rule.noexec};
    PinAbove(target, mount);
    const auto [old, added] = covers_.try_emplace(target, cover);
    if (!added && std::pair(rule.kind, rule.optional) <
                      std::pair(old->second.rule.kind, old->second.rule.optional)) {
      old->second = cover;
    }
  }

  // A cover applies to the host's file through every mount that shows it or a part of it.
  void Follow(const Cover& rule, const std::string& on_host) {
    view_.covered_on_host.emplace_back(rule, on_host);
    for (const auto& [target, mount] : mounts_) {
      if (mount.source.empty()) continue;
      if (IsWithin(mount.source, on_host)) {
        Put(rule, target, mount);
      } else if (IsWithin(on_host, mount.source)) {
        const std::string seen = Rebased(on_host, mount.source, target);
        if (Providing(seen) == &mount) Put(rule, seen, mount);
      }
    }
  }

  // On most hosts /bin and similar folders are links into /usr, and the standard library mounts
  // both.
  void FollowIntoUsr(const Cover& rule, const std::string& on_host) {
    for (const std::string link : {"/bin", "/sbin", "/lib", "/lib32", "/lib64"}) {
      if (IsWithin(on_host, link)) Follow(rule, "/usr" + on_host);
      const auto mount = mounts_.find(link);
      if (IsWithin(on_host, "/usr" + link) && mount != mounts_.end() &&
          mount->second.source == link) {
        const std::string seen = Rebased(on_host, "/usr" + link, link);
        if (Providing(seen) == &mount->second) Put(rule, seen, mount->second);
      }
    }
  }

  // Whether the path lies in the /proc or /dev that the target mounts by itself.
  bool IsKernels(const std::string& path) const {
    const ViewMount* const provider = Providing(path);
    return (IsWithin(path, "/proc") || IsWithin(path, "/dev")) &&
           (provider == nullptr || provider->target == "/");
  }

  void PlaceInside(const Cover& rule, const std::string& path) {
    const ViewMount* const provider = Providing(path);
    if (provider != nullptr && !provider->source.empty()) {
      const std::string on_host = Rebased(path, provider->target, provider->source);
      Follow(rule, on_host);
      if (rule.kind == Cover::Kind::kHide) FollowIntoUsr(rule, on_host);
    }
    for (const auto& [target, mount] : mounts_) {
      if (!IsWithin(target, path)) continue;
      if (mount.source.empty()) {
        Put(rule, target, mount);
      } else {
        Follow(rule, mount.source);
      }
    }
  }

  // The image's files are read-only, so only a `hide` of the policy's own can concern them.
  bool MayMeetImage(const Cover& rule, const Pattern& pattern, const std::string& start) const {
    if (system_ == SystemFiles::kHost && !policy_.root) return false;
    return rule.kind == Cover::Kind::kHide && !IsBuiltIn(rule.origin) && !pattern.on_host &&
           Providing(start) == nullptr;
  }

  bool MayMeetMount(const Pattern& pattern) const {
    return std::ranges::any_of(mounts_, [&](const auto& item) {
      const ViewMount& mount = item.second;
      const Entry entry{.mount = &mount.rule,
                        .rights = IsWritable(mount.rule) ? RightOf(Access::kWrite) : Rights{},
                        .is_system = mount.system};
      if (mount.source.empty()) {
        return !pattern.on_host && !pattern.sparing &&
               llvm::is_contained(MatchedDepths(pattern.glob, mount.target), true);
      }
      // A file that is protected in a read-only mount may be writable through another.
      const bool matters = pattern.kind == Cover::Kind::kHide || HasWritable();
      return matters && pattern.Searches(entry) &&
             MayMeet(pattern.glob, pattern.on_host ? mount.source : mount.target);
    });
  }

  bool HasWritable() const {
    return std::ranges::any_of(mounts_,
                               [](const auto& item) { return IsWritable(item.second.rule); });
  }

  bool ShowsUsersFiles() const {
    return std::ranges::any_of(mounts_, [](const auto& item) {
      return !item.second.source.empty() && !item.second.system;
    });
  }

  // The rule matches no mount, which is an error unless the rule is optional.
  void RefuseAdrift(const Cover& rule) {
    if (rule.pattern.base == Path::Base::kHome || IsBuiltIn(rule.origin) || rule.optional) return;
    out_.Cannot(rule, FeatureOf(rule),
                "nothing is mounted there; name it as the workload sees it, or add 'optional'");
  }

  void PlaceAtLaunch(const Cover& rule, const Pattern& pattern) {
    const ViewPattern later{rule, pattern, MayMeetMount(pattern)};
    if (later.meets_mount || later.IsRequired() || (pattern.on_host && ShowsUsersFiles())) {
      view_.patterns.push_back(later);
    }
    const auto may_meet = [&](const auto& item) { return MayMeet(pattern.glob, item.first); };
    if (!pattern.on_host && ShowsUsersFiles() && std::ranges::none_of(mounts_, may_meet)) {
      RefuseAdrift(rule);
    }
  }

  void Place(const Cover& rule, Pattern pattern) {
    pattern.glob = Simplified(pattern.glob);
    const Feature feature = FeatureOf(rule);
    const auto is_literal = [](const NameGlob& name) { return name.Literal().has_value(); };
    const std::string start = pattern.LiteralStart().empty() ? "/" : pattern.LiteralStart();
    const bool has_wildcards = !std::ranges::all_of(pattern.glob, is_literal);
    if (pattern.on_host && rule.pattern.base == Path::Base::kHome &&
        out_.options().host_home.empty()) {
      if (!ShowsUsersFiles()) return;
      out_.Cannot(rule, feature,
                  "a mount may show the host's home; say where that is with --host-home");
    } else if (!pattern.on_host && IsKernels(start)) {
      out_.Cannot(rule, feature, "the sandbox has its own /proc and /dev, which stay uncovered");
    } else if (MayMeetImage(rule, pattern, start)) {
      out_.Cannot(rule, feature,
                  "the image's files would stay visible; start it at the folder of a mount");
      if (has_wildcards) PlaceAtLaunch(rule, pattern);
    } else if (has_wildcards) {
      PlaceAtLaunch(rule, pattern);
    } else if (pattern.on_host) {
      Follow(rule, start);
    } else {
      PlaceInside(rule, start);
      if (Providing(start) == nullptr && !LeadsToMount(start)) RefuseAdrift(rule);
    }
  }

  bool LeadsToMount(const std::string& path) const {
    return std::ranges::any_of(mounts_,
                               [&](const auto& item) { return IsWithin(item.first, path); });
  }

  void AddCover(size_t index) {
    const Cover& rule = policy_.covers[index];
    const std::vector<Pattern>& patterns = files_.patterns();
    const size_t earlier_patterns = view_.patterns.size();
    Place(rule, patterns[index]);
    // FileView lists the host's side of these covers after all the others, in the same order.
    if (rule.pattern.base == Path::Base::kHome ||
        (IsBuiltIn(rule.origin) && !rule.pattern.rest.starts_with("**"))) {
      Place(rule, patterns.at(policy_.covers.size() + on_host_++));
    }
    const auto is_its = [&](const auto& item) {
      return item.second.rule.origin == rule.origin && item.second.rule.pattern == rule.pattern;
    };
    if (std::ranges::none_of(covers_, is_its) && view_.patterns.size() == earlier_patterns) {
      out_.Enforced(rule, "no mount exposes it");
    }
  }

  Emission& out_;
  const Policy& policy_;
  SystemFiles system_;
  FileView files_;
  View view_;
  std::map<std::string, ViewMount> mounts_;
  std::map<std::string, ViewPin> pins_;
  std::map<std::string, ViewCover> covers_;
  size_t on_host_ = 0;
};

}  // namespace

Feature FeatureOf(const Cover& rule) {
  return rule.kind == Cover::Kind::kHide ? Feature::kHide : Feature::kProtect;
}

llvm::Expected<std::string> HostPath(const Emission& out, const Path& path, const Origin& origin) {
  const Places places{out.options().host_home, out.options().host_cwd};
  const bool at_home = path.base == Path::Base::kHome;
  if (path.base == Path::Base::kVariable) {
    return out.Refuse(origin, "only 'cordon run' reads " + Quoted(path.ToString()) +
                                  "; give the socket's absolute path");
  }
  if (path.base != Path::Base::kRoot && (at_home ? places.home : places.cwd).empty()) {
    return out.Refuse(origin, "cannot know where " + Quoted(path.ToString()) +
                                  " is on the host; give an absolute path, or pass " +
                                  (at_home ? "--host-home DIR" : "--host-cwd DIR"));
  }
  return places.Absolute(path);
}

llvm::Expected<View> ResolveView(Emission& out, SystemFiles system, std::optional<uint32_t> uid) {
  const Policy& policy = out.policy();
  const auto check_inside = [&](const Path& path, const Origin& origin) -> llvm::Error {
    if (path.base != Path::Base::kCurrent) return llvm::Error::success();
    return HostPath(out, path, origin).takeError();
  };
  for (const Mount& mount : policy.mounts) {
    if (HasHostSource(mount.kind)) {
      CORDON_TRY(HostPath(out, mount.source, mount.origin).takeError());
    }
    CORDON_TRY(check_inside(mount.target, mount.origin));
  }
  for (const Cover& cover : policy.covers) CORDON_TRY(check_inside(cover.pattern, cover.origin));
  if (policy.workdir) CORDON_TRY(check_inside(policy.workdir->value, policy.workdir->origin));
  const TargetOptions& options = out.options();
  const Places places{options.host_home.empty() ? std::string(kDefaultHome) : options.host_home,
                      options.host_cwd.empty() ? "/" : options.host_cwd};
  return Resolver(out, system, places, uid).Resolve();
}

}  // namespace cordon
