#include "runtime-enforcer/monitor/observe/file_advice.h"

#include <dirent.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <deque>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/store/layout.h"
#include "compiler/policy/sensitive_paths.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/policy_string.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxSearchedEntries = 2000;

// Services that act with the user's or root's rights for whoever connects.
constexpr std::array kPowerfulSockets = {"*/docker.sock",  "*/podman.sock", "*/containerd.sock",
                                         "*/bus",          "/run/dbus",     "/run/systemd",
                                         "/tmp/.X11-unix", "/tmp/tmux-*",   "*/libvirt"};

Advice Fix(const std::string& change) { return {"to allow it, " + change, true}; }

std::string AboutCredential(const std::string& path) {
  if (IsUnderAny(kPowerfulSockets, path.c_str()))
    return "whoever reaches this service can run programs outside the sandbox";
  if (path.ends_with("/known_hosts"))
    return "the folder holds your keys; `cordon init --with ssh` gives ssh your known hosts alone";
  if (IsUnderAny(std::array{"*/.ssh", "*/id_*"}, path.c_str())) {
    return "this may be a private key; to let ssh use a key that the workload cannot read, mount "
           "your agent's socket, as `cordon init --with ssh` does";
  }
  if (IsWithin(path, "/etc")) return "it holds the host's own credentials";
  return "it may hold credentials; to let a program use a token that it cannot read, declare a "
         "`secret` in network { }";
}

// Most .pem files hold only certificates.
bool MayHoldKeys(const std::string& path) {
  constexpr size_t kMaxPemBytes = 64 << 10;
  if (TypeOnHost(path) != S_IFREG) return false;
  return IsNamedLikeKeys(path) ||
         (path.ends_with(".pem") &&
          ToOptional(ReadFile(path, kMaxPemBytes)).value_or("").find("PRIVATE KEY-----") !=
              std::string::npos);
}

// Whether the user's shell would find a program that is put at or beneath `path`.
bool HoldsPrograms(const std::string& path) {
  const char* const folders = std::getenv("PATH");
  return LeafOf(path) == "bin" || LeafOf(ParentOf(path)) == "bin" ||
         llvm::any_of(
             llvm::split(folders == nullptr ? "" : folders, ':'), [&](llvm::StringRef each) {
               if (each.empty() || each.front() != '/') return false;
               const std::string folder = ToOptional(RealPath(each.str())).value_or(each.str());
               return IsWithin(folder, path) || ParentOf(path) == folder;
             });
}

Advice AboutCover(const Origin& origin, bool hides) {
  if (origin.file.empty()) return {"no rule can allow it: it is the sandbox's or Cordon's own"};
  if (!IsBuiltIn(origin)) return {"the policy forbids it on purpose, at " + origin.ToString()};
  if (hides) return {"the standard library hides it, because it may hold credentials"};
  return {
      "the standard library protects it, because your own tools would run what it says; make that "
      "change yourself, outside the sandbox"};
}

}  // namespace

FileAdvisor::FileAdvisor(const Policy& policy, const std::string& home, bool has_network)
    : policy_(&policy), home_(Normalised("/" + home)), has_network_(has_network) {}

Advice FileAdvisor::Advise(const FileDenial& denial, const std::string& path, Intent intent) {
  using Reason = FileDenial::Reason;
  const MountStep& step = denial.step;
  const std::string rule = step.origin.ToString();
  if (denial.reason == Reason::kNotOnPath) {
    return {"to use it, mount its installation, and see that PATH in env { } has " +
            ParentOf(denial.host_path)};
  }
  if (denial.reason == Reason::kMountPoint)
    return {"the kernel answers that it is busy; its content can change, but not its name"};
  if (denial.reason != Reason::kProtected && IsCredential(path) &&
      (denial.reason != Reason::kHidden || !Writes(intent)))
    return {AboutCredential(path)};
  if (denial.reason == Reason::kNotMounted) {
    const bool is_socket = TypeOnHost(denial.host_path) == S_IFSOCK;
    return Grant(denial.host_path, is_socket ? path : denial.host_path, path, intent);
  }
  if (step.kind == MountStep::Kind::kPin)
    return {"it cannot be moved or removed, because it holds a hidden or protected file"};
  if (step.IsCover() || step.origin.file.empty())
    return AboutCover(step.origin, denial.reason == Reason::kHidden);
  if (denial.reason == Reason::kNoexec) return Fix("remove `noexec` from " + rule);
  if (step.kind != MountStep::Kind::kBind || ReplacesHostFiles(step))
    return {"it is made by " + rule + ", and cannot change"};
  const bool needs_folder = TypeOnHost(Rebase(path, step.target, step.source)) == 0 ||
                            intent == Intent::kRemove || intent == Intent::kReplace;
  const std::string target = needs_folder && path != step.target ? ParentOf(path) : path;
  Advice advice = Grant(Rebase(target, step.target, step.source), target, path, intent);
  if (!advice.is_fix || target != step.target || IsBuiltIn(step.origin)) return advice;
  return Fix("change `read` to `write` at " + rule);
}

Advice FileAdvisor::Grant(const std::string& source, const std::string& target,
                          const std::string& path, Intent intent) {
  // A harmless name may be a link to something else.
  for (const std::string& each : {source, ToOptional(RealPath(source)).value_or(source)}) {
    if (std::string objection = Objection(each, intent); !objection.empty()) return {objection};
  }
  if (const FileView::Pattern* const cover = CoverOf(path, intent))
    return AboutCover(cover->origin, cover->kind == Cover::Kind::kHide);
  if (const std::string inside = CredentialIn(source); !inside.empty()) {
    return {"that folder holds " + Printable(inside) +
            ", which may hold credentials; `hide` that, or mount only the files that are needed"};
  }
  const mode_t type = TypeOnHost(source);
  std::string verb = Writes(intent) ? "write" : "read";
  if (type == S_IFSOCK) verb = "socket";
  if (type == S_IFCHR) verb = "device";
  const std::optional<std::string> from = PolicyString(source);
  const std::optional<std::string> at = PolicyString(target);
  if (!from || !at) return Fix("mount a folder above it");
  return Fix("add to mounts { }: " + verb + " " + *from + (source == target ? "" : " at " + *at));
}

std::string FileAdvisor::Objection(const std::string& source, Intent intent) const {
  const mode_t type = TypeOnHost(source);
  if (IsCredential(source) || (type == S_IFSOCK && IsUnderAny(kPowerfulSockets, source.c_str())))
    return AboutCredential(source);
  if (MayHoldKeys(source)) return "it may hold keys or other secrets";
  if (const auto store = ToOptional(audit::StoreLocation());
      store && IsWithin(source, ToOptional(RealPath(*store)).value_or(*store)))
    return "it is in Cordon's store, which no workload may see";
  if (type == S_IFBLK ||
      (type == S_IFCHR && IsUnderAny(std::array{"/dev/*mem", "/dev/port"}, source.c_str())))
    return "this device would give the workload the host's disk or memory";
  if (type == S_IFCHR || type == S_IFSOCK) return "";
  if (IsWithin(source, "/proc")) return "the sandbox has its own /proc";
  if (IsWithin(source, "/sys/fs/cgroup"))
    return "these are the host's cgroups; with limits in resources { }, the sandbox sees its own";
  if (IsSharedCache(source, home_)) {
    return "your own tools trust this cache; to give the sandbox its own, which lasts between "
           "runs, name the cache's folder with `keep` in mounts { }";
  }
  const bool is_hosts = IsSystemPath(source) || IsBroadFolder(source, home_);
  if (Writes(intent) && !is_hosts && HoldsPrograms(source))
    return "you would run a program that is put there; have it installed in the project";
  if (Writes(intent) && source.starts_with(home_ + "/.")) {
    return "your own tools obey these settings; to give the sandbox its own, which last between "
           "runs, name their folder with `keep` in mounts { }";
  }
  if (Writes(intent) && is_hosts)
    return "that would change the host itself; have the program write in the project or in /tmp";
  if (IsBroadFolder(source, home_))
    return "that folder holds much else; mount only the files that the program needs";
  if (MayHoldLogin(source)) {
    return "such settings often hold a token; give the program those that it needs with `file` in "
           "mounts { }";
  }
  return "";
}

// The nearest entries come first, and a large folder is not searched to its end.
std::string FileAdvisor::CredentialIn(const std::string& folder) {
  if (IsUnderAny(std::array{"/sys", "/dev", "/usr"}, folder.c_str())) return "";
  std::deque<std::string> pending = {ToOptional(RealPath(folder)).value_or(folder)};
  for (size_t seen = 0; !pending.empty() && seen < kMaxSearchedEntries; pending.pop_front()) {
    const auto entries = ToOptional(ListFolder(pending.front()));
    if (!entries) continue;
    for (const FolderEntry& entry : *entries) {
      if (++seen > kMaxSearchedEntries) break;
      std::string path = ChildOf(pending.front(), entry.name);
      if (IsCredential(path) || MayHoldLogin(path) || MayHoldKeys(path)) {
        if (CoverOf(path, Intent::kRead) == nullptr) return path;
      } else if (entry.type == DT_DIR) {
        pending.push_back(std::move(path));
      }
    }
  }
  return "";
}

const FileView::Pattern* FileAdvisor::CoverOf(const std::string& path, Intent intent) {
  if (!view_) view_ = std::make_shared<FileView>(*policy_, Places::Current());
  for (const FileView::Pattern& pattern : view_->patterns()) {
    if ((pattern.kind == Cover::Kind::kHide || Writes(intent)) &&
        llvm::is_contained(MatchedDepths(pattern.glob, path), true)) {
      return &pattern;
    }
  }
  return nullptr;
}

}  // namespace cordon::enforcer
