#include "runtime-enforcer/levels/gvisor/outer_sandbox.h"

#include <linux/capability.h>
#include <sys/stat.h>

#include <algorithm>

#include "compiler/targets/oci_config.h"
#include "runtime-enforcer/levels/gvisor/quick_start.h"
#include "runtime-enforcer/protocols/gvisor_protocol.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "support/files.h"

namespace cordon::enforcer::gvisor {
namespace {

using Kind = MountStep::Kind;

constexpr uint64_t Bits(std::initializer_list<int> numbers) {
  uint64_t bits = 0;
  for (const int number : numbers) bits |= uint64_t{1} << number;
  return bits;
}

// runsc's capabilities in the outer sandbox's user namespace, where the view's mounts are locked.
constexpr uint64_t kRunscCapabilities = Bits(
    {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH, CAP_FOWNER, CAP_FSETID, CAP_KILL, CAP_SETGID,
     CAP_SETUID, CAP_SETPCAP, CAP_SYS_CHROOT, CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_SETFCAP});
constexpr uint64_t kInitCapabilities = Bits({CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_KILL, CAP_SETUID,
                                             CAP_SYS_PTRACE, CAP_SYS_RESOURCE, CAP_SETFCAP});

// gVisor has its own /proc, so the host's is left out. The pins still need their place.
void RemoveProc(std::vector<MountStep>& view) {
  std::erase_if(view, [](const MountStep& step) {
    return step.IsCover() && IsWithin(step.target, "/proc") && step.target != kPinStack;
  });
  const auto proc = std::ranges::find(view, Kind::kProc, &MountStep::kind);
  proc->kind = Kind::kSkeleton;
  view.insert(
      proc + 1,
      {.kind = Kind::kSkeleton, .target = kPinStack, .make_target = true, .unmounted = true});
}

// Shows what the view has at `target`, with the flags of `step`.
OciMount EntryFor(const std::string& target, const MountStep& step) {
  OciMount mount{target, "bind", kViewFolder + target, {"rbind"}};
  if (!step.writable) mount.options.emplace_back("ro");
  if (step.noexec) mount.options.emplace_back("noexec");
  return mount;
}

OciMount OwnTmpfsFor(const MountStep& step) {
  OciMount mount{step.target, "tmpfs", "tmpfs", {"mode=" + step.mode}};
  if (!step.size.empty()) mount.options.push_back("size=" + step.size);
  if (step.noexec) mount.options.emplace_back("noexec");
  return mount;
}

// The type of the /tmp that comes with a mount of the host's files at '/', or 0.
mode_t TypeOfUnmountedTmp(const MountStep& holder) {
  struct stat status;
  const bool exists = holder.target == "/" && holder.kind == Kind::kBind &&
                      ::lstat(Rebase("/tmp", "/", holder.source).c_str(), &status) == 0;
  return exists ? status.st_mode & S_IFMT : 0;
}

// runsc mounts a writable tmpfs over a /tmp that is absent or empty, unless that has an entry.
std::vector<OciMount> EntryForUnmountedTmp(const std::vector<MountStep>& view) {
  const MountStep& holder = Providing(view, "/tmp");
  if (holder.target == "/tmp") return {};
  const mode_t type = TypeOfUnmountedTmp(holder);
  if (type != 0 && type != S_IFDIR) return {};
  const auto is_in_tmp = [](const MountStep& step) { return IsWithin(step.target, "/tmp"); };
  if (type == S_IFDIR || std::ranges::any_of(view, is_in_tmp)) return {EntryFor("/tmp", holder)};
  return {{"/tmp", "tmpfs", "tmpfs", {"ro"}}};
}

// runsc serves the view as one file system, which it caches. A mount needs an entry of its own only
// if the host may change it, if gVisor has to know its flags, or if another entry would hide it.
std::vector<OciMount> ListMounts(const std::vector<MountStep>& view) {
  std::vector<OciMount> mounts = EntryForUnmountedTmp(view);
  for (const MountStep& step : view) {
    const bool is_own = step.origin.file.empty() &&
                        (IsWithin(step.target, "/proc") || IsWithin(step.target, "/dev"));
    if (step.IsCover() || step.buried || step.target == "/" || step.kind == Kind::kSymlink ||
        step.kind == Kind::kSocket || (is_own && !IsWithin(step.target, "/dev/cordon")) ||
        (IsWithin(step.target, "/sys") && step.IsSystem())) {
      continue;
    }
    const auto holder = std::ranges::find_if(
        mounts, [&](const OciMount& mount) { return IsWithin(step.target, mount.destination); });
    // In what it caches, gVisor keeps the files' times to itself, and a snapshot needs them.
    const bool is_live = (step.kind == Kind::kBind && !step.IsSystem()) || step.saver >= 0;
    const bool is_covered = IsWithin(step.target, "/dev") || IsWithin(step.target, "/sys");
    if (!is_live && !is_covered && !step.noexec && step.target != "/tmp" && holder == mounts.end())
      continue;
    const bool is_replaced = step.target == kSharedMemory && HasOwnSharedMemory(view);
    mounts.push_back(is_replaced ? OwnTmpfsFor(step) : EntryFor(step.target, step));
  }
  return mounts;
}

std::string Config(const std::vector<MountStep>& view, const OuterSandboxOptions& options) {
  OciConfig config{.args = {kInitPath},
                   .hostname = options.hostname,
                   .capabilities = kInitCapabilities,
                   .root = kViewFolder,
                   .mounts = ListMounts(view),
                   .namespaces = {"pid", "ipc", "uts", "mount"},
                   // With the host's sockets, runsc would otherwise run gVisor in the same user
                   // namespace as itself.
                   .user_namespace = options.uses_gateway,
                   .terminal = options.has_terminal,
                   .read_only_root = false};  // The host's mounts enforce that.
  config.env = {"HOME=/"};  // Otherwise runsc looks for a home in the view's /etc/passwd.
  if (options.has_terminal)
    config.mounts.push_back({kChannelPath, "bind", kListenerPath, {"bind"}});
  return OciConfigJson(config);
}

Path At(std::string_view path) { return {.rest = std::string(path.substr(1))}; }

// runsc writes id maps and its OOM score, so its /proc is writable, except the parts that root's
// user id alone may write. The kernel lets it mount a new /proc only if an existing one is fully
// visible.
void OpenProc(std::vector<MountStep>& steps) {
  std::ranges::find(steps, Kind::kProc, &MountStep::kind)->writable = true;
  steps.push_back(
      {.kind = Kind::kProc, .target = "/whole-proc", .noexec = true, .make_target = true});
  for (const char* const path : {"/proc/acpi", "/proc/asound", "/proc/bus", "/proc/fs", "/proc/irq",
                                 "/proc/scsi", "/proc/sys", "/proc/sysrq-trigger"}) {
    if (struct stat status; ::lstat(path, &status) == 0)
      steps.push_back({.kind = Kind::kProtect, .target = path});
  }
}

}  // namespace

// sem_open maps a new file and then links it to the name by which other processes open it. Among
// the host's files gVisor gives each name its own futexes, so a post would wake nobody. But only
// the host can enforce a cover.
bool HasOwnSharedMemory(const std::vector<MountStep>& view) {
  const MountStep& step = Providing(view, kSharedMemory);
  const auto covers_it = [](const MountStep& other) {
    return other.IsCover() && IsWithin(other.target, kSharedMemory);
  };
  return step.target == kSharedMemory && step.kind == Kind::kTmpfs && !step.buried &&
         std::ranges::none_of(view, covers_it);
}

llvm::Error BuildOuterSandbox(std::vector<MountStep> view, const OuterSandboxOptions& options,
                              const Host& host, const MountTable& table, LaunchSpec& launch) {
  if (const MountStep& holder = Providing(view, "/tmp"); TypeOfUnmountedTmp(holder) == S_IFLNK) {
    return enforcer::At(
        holder.origin,
        MakeError("level gvisor cannot take a '/tmp' that is a symbolic link, because runsc "
                  "would make what it leads to writable; put a folder in its place"));
  }
  RemoveProc(view);
  std::vector<Mount> mounts = {
      {.kind = MountKind::kRead, .source = At(options.runsc.path), .target = At("/runsc")},
      {.kind = MountKind::kFile,
       .target = At("/bundle/config.json"),
       .content = Config(view, options)},
      {.kind = MountKind::kTmpfs, .target = At("/run"), .size = 1 << 20},
      {.kind = MountKind::kTmpfs, .target = At("/tmp")}};
  for (const auto& [name, path] : options.runsc.helpers) {
    mounts.push_back({.kind = MountKind::kRead,
                      .source = At(path),
                      .target = {.rest = kHelperFolder + ("/" + name)}});
  }
  CORDON_ASSIGN(std::vector<MountStep> outer, ResolveMounts(mounts, {}, host, table, {}));
  outer.push_back(
      {.kind = Kind::kSkeleton, .target = kViewFolder, .make_target = true, .unmounted = true});
  OpenProc(outer);
  // runsc takes its kernel's size from this file, and runtimes size themselves by that.
  if (options.memory) {
    outer.push_back({.kind = Kind::kFile,
                     .source = "MemTotal: " + std::to_string(*options.memory / 1024) + " kB\n",
                     .target = "/proc/meminfo",
                     .is_folder = false});
  }

  const MountStep& root = view.front();
  const bool root_is_live = (root.kind == Kind::kBind && !root.is_root) || root.saver >= 0;
  launch.outer_steps = outer.size();
  launch.mounts = std::move(outer);
  launch.mounts.insert(launch.mounts.end(), view.begin(), view.end());
  launch.argv = {"runsc",
                 "--rootless",
                 "--root=/run/state",  // What runsc mounts there ends with the outer sandbox.
                 std::string("--platform=") + kPlatform,
                 std::string("--directfs=") + kDirectfs,
                 "--ignore-cgroups",
                 std::string("--log=") + kLogPath,
                 std::string("--panic-log=") + kLogPath,
                 options.uses_gateway ? "--network=host" : "--network=none",
                 options.opens_sockets ? "--host-uds=open" : "--host-uds=none",
                 root_is_live ? "--file-access=shared" : "--file-access=exclusive",
                 "--overlay2=none",
                 "run",
                 "--bundle=/bundle",
                 "cordon"};
  launch.candidates = {"/runsc"};
  launch.workdir.value = "/";
  launch.user = 0;
  launch.capabilities = kRunscCapabilities;
  // runsc loads its own filters, and Landlock would forbid its mounts.
  launch.mode = FilterMode::kStandalone;
  QuickenStart(launch);
  return llvm::Error::success();
}

}  // namespace cordon::enforcer::gvisor
