// Target `systemd`: a drop-in for a service of the system's manager, and a script that runs one
// command under it. A list in a drop-in adds to the unit's own, so each list that grants is emptied
// first.
#include <algorithm>
#include <array>
#include <utility>

#include <llvm/ADT/StringExtras.h>

#include "compiler/targets/cgroup.h"
#include "compiler/targets/emitters.h"
#include "compiler/targets/jail_mounts.h"
#include "compiler/targets/launch_checks.h"
#include "compiler/targets/launch_covers.h"
#include "compiler/targets/launch_script.h"
#include "compiler/targets/systemd_syscalls.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon {
namespace {

constexpr std::string_view kUnitHeader =
    R"(# Written by `cordon compile`. Install it as /etc/systemd/system/NAME.service.d/cordon.conf, for a
# service with a User= of its own. It needs systemd 252 or later.
)";

constexpr std::string_view kNamespaces = R"(NoNewPrivileges=yes
PrivateUsers=yes
PrivateNetwork=yes
NetworkNamespacePath=
PrivateIPC=yes
IPCNamespacePath=
ProtectHostname=yes
KeyringMode=private
)";

// If one path has two settings, systemd keeps only one, and never the tmpfs. At "/" it would keep
// ProtectSystem=strict, which DynamicUser= implies. So an empty folder is placed beneath that
// tmpfs.
constexpr std::string_view kEmptyRoot = R"(
RuntimeDirectory=cordon-root/%n
RootDirectory=%t/cordon-root/%n
RootImage=
MountImages=
PrivateTmp=no
BindPaths=
ReadWritePaths=
ExecPaths=
TemporaryFileSystem=
MountAPIVFS=yes
PrivateDevices=yes
ProtectProc=invisible
ProtectKernelTunables=yes
ProtectControlGroups=yes
DeviceAllow=
InaccessiblePaths=-+/run/cordon-root -+/dev/mqueue -+/dev/hugepages
)";

constexpr std::string_view kStartUnit = R"sh(
[ $# -gt 0 ] || die 'usage: run [SYSTEMD-RUN OPTION...] [--] COMMAND...'
[ "$(id -u)" = 0 ] || die "the system's manager takes units only from root; use sudo"
[ -d /run/systemd/system ] || die 'systemd is not running'
case $1 in -*) ;; *) set -- -- "$@" ;; esac
# systemd-run would look for the program on the host, and systemd expand variables in its arguments.
state=options
for word; do
  shift
  case $state in
    options) [ "$word" != -- ] || state=program ;;
    *)
      if [ $state = program ] && { [ "${word#/}" = "$word" ] || [ ! -x "$word" ]; }; then
        case $word in *=*) die "the program's name may not hold '='" ;; esac
        set -- "$@" /usr/bin/env --
      fi
      state=arguments
      case $word in *'$'*) word=$(printf '%s.' "$word" | sed 's/\$/$$/g') && word=${word%.} ;; esac
      ;;
  esac
  set -- "$@" "$word"
done
[ $state = arguments ] || die "a command must follow '--'"
# If an assertion fails, systemd-run starts nothing and reports success.
failed=$(grep '^Assert' "$here/cordon.conf" | xargs -d '\n' systemd-analyze condition 2>&1) ||
  die "$(printf '%s\n' "$failed" | grep -v ' succeeded\.$')"
folder=$(mktemp -d /run/systemd/system/cordon-XXXXXXXXXX.service.d)
unit=$(basename "$folder" .d)
trap 'PATH=$safe_path; systemctl stop "$unit" 2> /dev/null || :; rm -r "$folder"' EXIT
trap 'exit 130' HUP INT TERM
printf '%s\n' "$covers" | LC_ALL=C sed -f - "$here/cordon.conf" > "$folder/cordon.conf"
systemd-run --quiet --pipe --wait --collect --unit "$unit" --uid "${SUDO_UID:-nobody}" "$@"
)sh";

// What systemd puts in a service's environment by itself.
constexpr auto kOwnVariables = std::to_array<std::string_view>(
    {"CREDENTIALS_DIRECTORY", "HOME", "INVOCATION_ID", "JOURNAL_STREAM", "LANG", "LOGNAME",
     "MEMORY_PRESSURE_WATCH", "MEMORY_PRESSURE_WRITE", "PATH", "RUNTIME_DIRECTORY", "SHELL",
     "SYSTEMD_EXEC_PID", "TERM", "USER"});

// For a value that systemd unescapes. `%` is left to the caller, as not all values expand it.
std::string Escaped(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    if (llvm::isAlnum(c) || std::string_view("_-./:,=+%").find(c) != std::string_view::npos) {
      text += c;
    } else {
      text += "\\x" + llvm::toHex(llvm::StringRef(&c, 1), /*LowerCase=*/true);
    }
  }
  return text;
}

std::string WithoutSpecifiers(std::string_view text) {
  std::string result;
  for (const char c : text) result.append(c == '%' ? 2 : 1, c);
  return result;
}

std::string PathWord(std::string_view path) { return "\"" + WithoutSpecifiers(path) + "\""; }

class UnitWriter {
 public:
  UnitWriter(Emission& out, const View& view)
      : out_(out), policy_(out.policy()), view_(view), mounts_(JailMounts(out, view)) {}

  llvm::Error Write() {
    CORDON_TRY(CheckPaths());
    service_ = std::string(kUnitHeader) + "[Unit]\n" + Assertions() + "\n[Service]\n";
    service_ += kNamespaces;
    Set("WorkingDirectory", WithoutSpecifiers(view_.workdir));
    out_.Enforced(policy_.workdir);
    if (policy_.user) {
      out_.Cannot(policy_.user, Feature::kUser, "the service would keep the id of its User=");
    }
    Capabilities();
    CORDON_TRY(Environment());
    CORDON_TRY(Resources());
    const std::string expand_covers = Mounts();
    out_.AddFile("cordon.conf", service_ + "\n" + SystemdSyscalls(out_));

    const std::vector<std::string>& command = out_.options().command;
    std::string script =
        ScriptStart("Runs a command as a transient service, under policy " + policy_.name + ".");
    script += HostChecks(view_) + ScriptOutOfReach(view_) + SafePath() + expand_covers;
    if (!command.empty()) script += "[ $# -gt 0 ] || set -- -- " + ShellWords(command) + "\n";
    out_.AddFile("run", script.append(kStartUnit));
    out_.SetCommand(command.empty() ? "sudo systemd/run COMMAND..." : "sudo systemd/run");
    return llvm::Error::success();
  }

 private:
  void Set(std::string_view key, const std::string& value) {
    service_.append(key).append("=").append(value).append("\n");
  }

  // Settings differ in how they unquote, and some split twice. None of them can carry these
  // characters.
  llvm::Error CheckPath(const std::string& path, const Origin& origin) const {
    if (Printable(path) == path && path.find_first_of(":\"'") == std::string::npos &&
        !path.ends_with(' ')) {
      return llvm::Error::success();
    }
    return out_.Refuse(origin, "cannot write " + Quoted(path) +
                                   " in a unit; use a path without colons, quotes, backslashes, "
                                   "control characters or a last space");
  }

  llvm::Error CheckPaths() const {
    if (policy_.workdir) CORDON_TRY(CheckPath(view_.workdir, policy_.workdir->origin));
    for (const ViewMount& mount : view_.mounts) {
      for (const std::string& path : {mount.source, mount.target}) {
        CORDON_TRY(CheckPath(path, mount.rule.origin));
      }
    }
    for (const ViewCover& cover : view_.covers)
      CORDON_TRY(CheckPath(cover.target, cover.rule.origin));
    return llvm::Error::success();
  }

  // Without one of these controllers, systemd would silently drop the limit. cgroup v1 has none for
  // swap.
  std::vector<std::string> Controllers() const {
    const Limits& limits = policy_.limits;
    std::vector<std::string> names;
    if (limits.memory) names = {"v2", "memory"};
    if (limits.cpu) names.emplace_back("cpu");
    if (limits.pids) names.emplace_back("pids");
    return names;
  }

  // The checks of HostChecks as unit assertions, for a service that is started without the script.
  std::string Assertions() const {
    std::string text = out_.options().arch == Arch::kX86_64 ? "AssertArchitecture=x86-64\n"
                                                            : "AssertArchitecture=arm64\n";
    for (const std::string& name : Controllers())
      text += "AssertControlGroupController=" + name + "\n";
    for (const ViewMount& mount : view_.mounts) {
      if (mount.mount_point.empty() || mount.mount_point == mount.source) continue;
      text += "AssertPathExists=" + WithoutSpecifiers(mount.mount_point) + "\n";
    }
    for (const ViewCover& cover : view_.covers) {
      for (size_t end = cover.source.size(); end > cover.mount_source.size();
           end = cover.source.rfind('/', end - 1)) {
        text +=
            "AssertPathIsSymbolicLink=!" + WithoutSpecifiers(cover.source.substr(0, end)) + "\n";
      }
    }
    return text;
  }

  void Capabilities() {
    Set("AmbientCapabilities", "");
    Set("CapabilityBoundingSet", "");
    out_.Enforced(Unlisted::kCapabilities);
    for (const CapabilityRule& rule : policy_.capabilities) {
      if (rule.allow) {
        out_.Withheld(rule, "the service's user namespace owns nothing on which it would work");
      } else {
        out_.Enforced(rule);
      }
    }
  }

  llvm::Error Environment() {
    service_ += "\nEnvironment=\nEnvironmentFile=\nPassEnvironment=\nUnsetEnvironment=\n";
    std::set<std::string_view> unset(kOwnVariables.begin(), kOwnVariables.end());
    for (const EnvRule& rule : view_.env) {
      const std::string value = rule.value.value_or("");
      if (!IsUtf8(value)) return out_.Refuse(rule.origin, "takes only UTF-8 in a variable");
      Set("Environment", WithoutSpecifiers(Escaped(rule.name + "=" + value)));
      unset.erase(rule.name);
      out_.Enforced(rule);
    }
    for (const EnvRule& rule : view_.passed) {
      Set("PassEnvironment", rule.name);
      unset.erase(rule.name);
      out_.Enforced(rule, "from the manager's environment");
    }
    Set("UnsetEnvironment", llvm::join(std::vector<std::string>(unset.begin(), unset.end()), " "));
    out_.Enforced(Unlisted::kEnv);
    out_.Adds(
        "the variables of the manager's DefaultEnvironment=, and those of the unit's features",
        "systemd can unset variables only by name");
    return llvm::Error::success();
  }

  llvm::Error Resources() {
    const Limits& limits = policy_.limits;
    CORDON_TRY(CgroupSettingsFor(limits).takeError());
    service_ += "\nLimitCORE=0\n";
    const auto set = [&](std::string_view key, const std::optional<Setting<uint64_t>>& limit) {
      if (limit) Set(key, std::to_string(std::min<uint64_t>(limit->value, INT64_MAX)));
      out_.Enforced(limit);
    };
    set("MemoryMax", limits.memory);
    if (limits.memory)
      Set("OOMPolicy", "continue");  // Only the process that the kernel picks ends.
    if (limits.memory && !limits.swap) Set("MemorySwapMax", "0");
    set("MemorySwapMax", limits.swap);
    set("TasksMax", limits.pids);
    set("LimitNOFILE", limits.files);
    set("LimitFSIZE", limits.file_size);
    if (limits.cpu) {
      // systemd counts hundredths of a percent in an int.
      const uint64_t thousandths = std::min<uint64_t>(limits.cpu->value, 100'000'000);
      Set("CPUQuota",
          std::to_string(thousandths / 10) + "." + std::to_string(thousandths % 10) + "%");
      out_.Enforced(limits.cpu);
    }
    if (limits.time) {
      const std::string span = std::to_string(limits.time->value.count()) + "ms";
      Set("RuntimeMaxSec", span);
      // A Type=oneshot service counts as starting for its whole life.
      Set("TimeoutStartSec", span);
      Set("KillMode", "control-group");
      Set("KillSignal", "SIGKILL");
      out_.Enforced(limits.time, "for the start, and again for the run; stopping kills at once");
    }
    return llvm::Error::success();
  }

  void Bind(const JailMount& mount, const std::string& source) {
    Set(mount.writable ? "BindPaths" : "BindReadOnlyPaths",
        (mount.optional ? "-" : "") + source + ":" + PathWord(mount.target));
  }

  void Add(const JailMount& mount) {
    const std::string if_present = PathWord((mount.optional ? "-+" : "+") + mount.target);
    if (mount.kind == JailMount::Kind::kTmpfs ||
        (mount.kind == JailMount::Kind::kMask && !IsInHostMount(mount))) {
      Set("TemporaryFileSystem",
          PathWord(mount.target + ":nosuid," +
                   (mount.kind == JailMount::Kind::kTmpfs ? mount.options : "mode=0") +
                   (mount.writable ? "" : ",ro") + (mount.noexec ? ",noexec" : "")));
    } else if (mount.kind == JailMount::Kind::kMask) {
      Set("InaccessiblePaths", if_present);
    } else if (mount.kind == JailMount::Kind::kFile && mount.content.empty()) {
      Bind(mount, "/dev/null");
    } else if (mount.kind == JailMount::Kind::kFile) {
      const std::string name = "cordon-file-" + std::to_string(++files_);
      Set("SetCredential", name + ":" + Escaped(mount.content));
      Bind(mount, "%d/" + name);
    } else {
      Bind(mount, PathWord(mount.source));
      if (mount.kind == JailMount::Kind::kDevice)
        Set("DeviceAllow", PathWord(mount.source) + " rw");
      if (mount.noexec) Set("NoExecPaths", if_present);
    }
    // NoExecPaths reaches into the mounts beneath.
    const JailMount* const above = MountAbove(mounts_, mount.target);
    if (above != nullptr && above->noexec && !mount.noexec &&
        mount.kind == JailMount::Kind::kBind) {
      Set("ExecPaths", if_present);
    }
  }

  // Otherwise nothing is there but what we mount.
  bool IsInHostMount(const JailMount& mount) const {
    const JailMount* const above = MountAbove(mounts_, mount.target);
    return above != nullptr && above->kind == JailMount::Kind::kBind;
  }

  // systemd mounts /proc, /dev and /sys itself, and only a bind takes their place.
  void KernelFolders() {
    bool shows_sys = false;
    for (const ViewMount& mount : view_.mounts) {
      const bool in_sys = IsWithin(mount.target, "/sys");
      const bool is_top =
          mount.target == "/proc" || mount.target == "/dev" || mount.target == "/sys";
      shows_sys |= in_sys;
      if (is_top ? mount.source.empty() : in_sys) {
        out_.Cannot(mount.rule, Feature::kMounts,
                    "systemd mounts all of that folder of the kernel's, which would stay visible");
      }
    }
    if (!shows_sys) Set("InaccessiblePaths", "-+/sys");
  }

  static std::string InPathWord(char byte) {
    const auto code = static_cast<unsigned char>(byte);
    if (code < ' ' || code == 127 || llvm::StringRef(":\"'\\").contains(byte)) return "";
    return WithoutSpecifiers({&byte, 1});
  }

  std::string FoundMountLines(const ContainerMount& mount) {
    if (mount.kind == JailMount::Kind::kMask)
      return "InaccessiblePaths=" + PathWord("-+" + mount.target) + "\n";
    std::string rest = std::exchange(service_, "");
    Add(ToJailMount(mount));
    return std::exchange(service_, std::move(rest));
  }

  // Returns the part of the script that finds covers at launch.
  std::string Mounts() {
    service_ += kEmptyRoot;
    const auto mounts = [&](const char* target) {
      return std::ranges::count(mounts_, target, &JailMount::target) > 0;
    };
    if (!mounts("/")) Set("TemporaryFileSystem", "/:ro");
    // MountAPIVFS and PrivateDevices would show the host's versions of these.
    for (const char* const target : {"/dev/shm", "/run"}) {
      if (!mounts(target)) Set("TemporaryFileSystem", std::string(target) + ":ro");
    }
    KernelFolders();
    LaunchCovers covers(out_, view_);
    const auto add = [&](const JailMount& mount) {
      const size_t first_line = NextLine(service_);
      Add(mount);
      covers.Add(ToContainerMount(mount), first_line, NextLine(service_) - 1);
    };
    for (const JailMount& mount : mounts_) add(mount);
    if (const auto tripwire = covers.Tripwire()) add(ToJailMount(*tripwire));
    out_.Enforced(Unlisted::kFiles);
    out_.Adds("/proc, and a /dev with null, zero, full, random, tty and the host's terminals",
              "PrivateDevices= has no terminals of its own; those of other users cannot be opened");
    out_.Adds("for a unit with DynamicUser=, systemd's private /tmp and /var/tmp",
              "they replace a tmpfs there, with its size and noexec");
    out_.Adds("the host's name", "systemd 252 cannot give a service another");
    const auto lines = [&](const ContainerMount& mount, bool) { return FoundMountLines(mount); };
    return covers.Script(
        {.lines = lines, .spell = InPathWord, .needs_utf8 = true, .trims_paths = true},
        NextLine(service_));
  }

  Emission& out_;
  const Policy& policy_;
  const View& view_;
  std::vector<JailMount> mounts_;
  std::string service_;
  int files_ = 0;
};

}  // namespace

llvm::Error EmitSystemd(Emission& out) {
  CORDON_TRY(RequireExecve(out));
  if (const auto& root = out.policy().root) {
    return out.Refuse(root->origin,
                      "cannot hold 'root', because systemd would create mount points in it; mount "
                      "its folders instead, as in: read \"ROOT/usr\" at \"/usr\"");
  }
  out.Provides(Isolation::kNamespace);
  out.ProvidesNoNetwork();
  CORDON_ASSIGN(View view, ResolveView(out, SystemFiles::kHost));
  std::erase_if(view.mounts, [&](const ViewMount& mount) {
    if (!IsBuiltIn(mount.rule.origin) || !IsWithin(mount.target, "/sys")) return false;
    out.Withheld(mount.rule, "systemd would show all of /sys");
    return true;
  });
  return UnitWriter(out, view).Write();
}

}  // namespace cordon
