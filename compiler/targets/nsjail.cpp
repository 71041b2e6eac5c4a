// Target `nsjail`: a config in protobuf's text format, and a script that fits it to the host.
//
// nsjail creates each mount point that is absent, cannot mount a folder over a file, and makes only
// the top of a tree read-only. So a line whose mount depends on the host ends with a tag, the
// script drops those that do not apply, and it refuses a tree that would stay partly writable.
#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/targets/cgroup.h"
#include "compiler/targets/emitters.h"
#include "compiler/targets/jail_mounts.h"
#include "compiler/targets/kafel.h"
#include "compiler/targets/launch_checks.h"
#include "compiler/targets/launch_covers.h"
#include "compiler/targets/launch_script.h"
#include "support/text.h"

namespace cordon {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;
constexpr uint64_t kMostMillicores = 4'294'967;  // nsjail counts microseconds in 32 bits.

constexpr std::string_view kHeader =
    R"(# Written by `cordon compile`. Start it with the script `run` beside it, which checks the host and
# drops each line that ends with "# if N" where that does not apply.
mode: ONCE
log_level: ERROR
nice_level: 0
keep_env: false
keep_caps: false
)";

constexpr std::string_view kSubmountCheck = R"sh(
# whole RULE OPTION PATH: every mount beneath PATH must have OPTION already.
whole() {
  [ -d "$3" ] || return 0
  top=$(CDPATH='' cd -P -- "$3" && pwd)
  odd=$(TOP=${top%/}/ awk -v option="$2" '{
    gsub(/\\040/, " ", $5); gsub(/\\011/, "\t", $5); gsub(/\\012/, "\n", $5); gsub(/\\134/, "\\", $5)
    if ($5 != "/" && index($5, ENVIRON["TOP"]) == 1 && !index("," $6 ",", "," option ",")) { print $5; exit }
  }' /proc/self/mountinfo)
  [ -z "$odd" ] || die "$1: nsjail cannot make the mount at '$odd' $2; mount the folders beside it instead"
}
)sh";

constexpr std::string_view kStart = R"sh(
config=$(printf '%s\n' "$covers" "$drop" 's/ mandatory: false } # if [0-9]*$/ }/' |
  LC_ALL=C sed -f - "$here/nsjail.cfg")
[ $# -gt 0 ] || die 'usage: run [NSJAIL OPTION...] [--] COMMAND...'
case $1 in -*) ;; *) set -- -- "$@" ;; esac
# nsjail does not search PATH.
state=options
for word; do
  shift
  case $state in
    options) [ "$word" != -- ] || state=program ;;
    program)
      state=arguments
      case $word in */*) ;; *=*) die "give the path of '$word'" ;; *) set -- "$@" /usr/bin/env -- ;; esac
      ;;
  esac
  set -- "$@" "$word"
done
[ $state = arguments ] || die "a command must follow '--'"
command -v nsjail > /dev/null || die 'nsjail is not on PATH'
exec 3<< END
$config
END
)sh";

class NsjailWriter {
 public:
  NsjailWriter(Emission& out, const View& view)
      : out_(out),
        policy_(out.policy()),
        view_(view),
        mounts_(JailMounts(out, view)),
        covers_(out, view) {}

  llvm::Error Write() {
    Identity();
    Capabilities();
    Environment();
    CORDON_TRY(Cgroups());
    ProcessLimits();
    const std::string expand_covers = Mounts();
    CORDON_TRY(Syscalls());
    out_.AddFile("nsjail.cfg", config_);
    std::string script =
        ScriptStart("Runs a command in nsjail, under policy " + policy_.name + ".", view_.passed);
    script.append(kSubmountCheck)
        .append(HostChecks(view_))
        .append(ScriptOutOfReach(view_))
        .append("drop=\n")
        .append(checks_)
        .append(expand_covers);
    if (!out_.options().command.empty()) {
      script += "[ $# -gt 0 ] || set -- -- " + ShellWords(out_.options().command) + "\n";
    }
    script.append(kStart).append(RestorePassed(view_.passed));
    out_.AddFile("run", script + "exec nsjail --config /dev/fd/3 \"$@\"\n");
    out_.SetCommand(out_.options().command.empty() ? "nsjail/run COMMAND..." : "nsjail/run");
    return llvm::Error::success();
  }

 private:
  void Set(std::string_view key, const std::string& value) {
    config_.append(key).append(": ").append(value).append("\n");
  }
  void Set(std::string_view key, uint64_t value) { Set(key, std::to_string(value)); }

  void Identity() {
    Set("name", OctalQuoted(policy_.name));
    Set("hostname", OctalQuoted(view_.hostname));
    Set("cwd", OctalQuoted(view_.workdir));
    if (policy_.user) {
      const std::string map = "{ inside_id: " + OctalQuoted(std::to_string(view_.uid)) + " }";
      Set("uidmap", map);
      Set("gidmap", map);
    }
    out_.Enforced(policy_.hostname);
    out_.Enforced(policy_.workdir);
    out_.Enforced(policy_.user);
  }

  void Capabilities() {
    out_.Enforced(Unlisted::kCapabilities);
    const uint64_t granted = GrantedCapabilities(policy_);
    for (const CapabilityRule& rule : policy_.capabilities) {
      if (!rule.allow || ((granted >> CapabilityNumber(rule.name).value_or(0)) & 1) == 0) {
        out_.Enforced(rule);
      } else if (rule.name == "sys_admin") {
        out_.Withheld(rule, "nsjail does not lock its mounts, so this capability could undo them");
      } else {
        Set("cap", OctalQuoted("CAP_" + llvm::StringRef(rule.name).upper()));
        out_.Enforced(rule);
      }
    }
  }

  void Environment() {
    out_.Enforced(Unlisted::kEnv);
    for (const auto* const rules : {&view_.env, &view_.passed}) {
      for (const EnvRule& rule : *rules) {
        Set("envar", OctalQuoted(rule.value ? rule.name + "=" + *rule.value : rule.name));
        out_.Enforced(rule);
      }
    }
  }

  llvm::Error Cgroups() {
    const Limits& limits = policy_.limits;
    CORDON_TRY(CgroupSettingsFor(limits).takeError());
    if (limits.memory || limits.pids || limits.cpu) Set("detect_cgroupv2", "true");
    if (limits.memory) {
      Set("cgroup_mem_max", limits.memory->value);
      Set("cgroup_mem_swap_max",
          limits.swap ? std::min<uint64_t>(limits.swap->value, INT64_MAX) : 0);
    }
    if (limits.pids) Set("cgroup_pids_max", limits.pids->value);
    if (limits.cpu) Set("cgroup_cpu_ms_per_sec", std::min(limits.cpu->value, kMostMillicores));
    out_.Enforced(limits.memory);
    out_.Enforced(limits.swap);
    out_.Enforced(limits.pids);
    out_.Enforced(limits.cpu, "over each second");
    return llvm::Error::success();
  }

  // Converts a limit that nsjail takes only in whole units, where 0 means no limit.
  template <typename T>
  uint64_t InUnits(const Setting<T>& limit, uint64_t value, uint64_t unit, Feature feature,
                   const std::string& unit_name) {
    if (value < unit) {
      out_.Cannot(limit, feature, "nsjail counts whole " + unit_name + "; the limit would be 1");
    } else if (value % unit != 0 || value / unit > UINT32_MAX) {
      out_.Stricter(limit, "rounded down to whole " + unit_name);
    } else {
      out_.Enforced(limit);
    }
    return std::clamp<uint64_t>(value / unit, 1, UINT32_MAX);
  }

  // nsjail's own defaults, such as 32 descriptors and files of 1 MiB, are no part of the policy.
  void ProcessLimits() {
    const Limits& limits = policy_.limits;
    Set("time_limit", limits.time ? InUnits(*limits.time, limits.time->value.count(), 1000,
                                            Feature::kTimeLimit, "seconds")
                                  : 0);
    Set("rlimit_as_type", "SOFT");
    Set("rlimit_cpu_type", "SOFT");
    if (limits.file_size) {
      Set("rlimit_fsize", InUnits(*limits.file_size, limits.file_size->value, kMebibyte,
                                  Feature::kFileSizeLimit, "MiB"));
    } else {
      Set("rlimit_fsize_type", "SOFT");
    }
    if (limits.files) {
      Set("rlimit_nofile", limits.files->value);
    } else {
      Set("rlimit_nofile_type", "HARD");
    }
    out_.Enforced(limits.files);
  }

  static std::string MountText(const std::string& target, const std::string& fields) {
    return "mount { dst: " + OctalQuoted(target) + " " + fields + " }";
  }

  // `test` is a shell condition. The line is kept only if it holds.
  void MountLine(const std::string& target, const std::string& fields,
                 const std::string& test = "") {
    config_ += MountText(target, fields);
    if (!test.empty()) {
      const std::string tag = "# if " + std::to_string(++tags_);
      config_ += " " + tag;
      checks_ += test + " || drop=\"$drop/" + tag + "\\$/d;\"\n";
    }
    config_ += "\n";
  }

  static std::string Bind(const std::string& source) {
    return "src: " + OctalQuoted(source) + " is_bind: true nosuid: true";
  }

  static std::string Fields(const JailMount& mount, bool is_folder) {
    if (mount.kind == JailMount::Kind::kMask) {
      return is_folder ? R"(fstype: "tmpfs" options: "mode=0" is_dir: true)"
                       : Bind("/dev/null") + " nodev: true";
    }
    const std::string flags =
        std::string(mount.kind == JailMount::Kind::kDevice ? "" : " nodev: true") +
        (mount.writable ? " rw: true" : "") + (mount.noexec ? " noexec: true" : "");
    if (mount.kind == JailMount::Kind::kTmpfs) {
      return R"(fstype: "tmpfs" nosuid: true options: )" + OctalQuoted(mount.options) + flags;
    }
    if (mount.kind != JailMount::Kind::kFile) return Bind(mount.source) + flags;
    return mount.content.empty() ? Bind("/dev/null")
                                 : "src_content: " + OctalQuoted(mount.content) + flags;
  }

  void Hide(const JailMount& mount) {
    const std::string folder = Fields(mount, /*is_folder=*/true);
    if (mount.source.empty()) return MountLine(mount.target, folder);
    // Without the script both lines stay, one of them fails, and nothing runs.
    const std::string path = ShellWord(mount.source);
    MountLine(mount.target, folder, "[ -d " + path + " ]");
    MountLine(mount.target, Fields(mount, /*is_folder=*/false),
              "{ [ -e " + path + " ] && [ ! -d " + path + " ]; }");
  }

  void RequireWhole(const Origin& origin, const char* option, const std::string& source) {
    checks_ +=
        "whole " +
        ShellWords(std::array<std::string, 3>{Printable(origin.ToString()), option, source}) + "\n";
  }

  void Add(const JailMount& mount) {
    const size_t first_line = NextLine(config_);
    const std::string fields = Fields(mount, /*is_folder=*/true);
    if (mount.kind == JailMount::Kind::kMask) {
      Hide(mount);
    } else if (mount.kind == JailMount::Kind::kTmpfs || mount.kind == JailMount::Kind::kFile) {
      MountLine(mount.target, fields);
    } else {
      // Without the script, only a mount among the jail's own folders may fail harmlessly.
      const JailMount* const above = MountAbove(mounts_, mount.target);
      const bool may_fail = mount.optional && (above == nullptr || above->source.empty());
      MountLine(mount.target, fields + (may_fail ? " mandatory: false" : ""),
                mount.optional ? "[ -e " + ShellWord(mount.source) + " ]" : "");
      if (!mount.writable) RequireWhole(mount.origin, "ro", mount.source);
      if (mount.noexec) RequireWhole(mount.origin, "noexec", mount.source);
    }
    covers_.Add(ToContainerMount(mount), first_line, NextLine(config_) - 1);
  }

  // nsjail would create a mount point in the user's folder.
  void RequireInRoot(const Origin& origin, const std::string& target) {
    const std::string path = view_.root + target;
    const std::string message = Printable(origin.ToString()) + ": the root needs " + Quoted(path);
    checks_ += "[ -e " + ShellWord(path) + " ] && [ ! -L " + ShellWord(path) + " ] || die " +
               ShellWord(message + " to exist, and not as a symbolic link") + "\n";
  }

  void Root(const Setting<cordon::Root>& root) {
    MountLine("/", Bind(view_.root) + " nodev: true");
    RequireWhole(root.origin, "ro", view_.root);
    for (const char* const target : {"/proc", "/dev"}) RequireInRoot(root.origin, target);
    for (const JailMount& mount : mounts_) {
      if (MountAbove(mounts_, mount.target) == nullptr && !mount.target.starts_with("/dev/")) {
        RequireInRoot(root.origin, mount.target);
      }
    }
    if (root.value.digest.empty()) {
      out_.Enforced(root, "as a folder that holds every mount point; an image is not unpacked");
    } else {
      out_.Cannot(root, Feature::kRoot,
                  "nsjail unpacks no image; the path would be taken as a folder");
    }
  }

  void Kernel() {
    MountLine("/proc", R"(fstype: "proc" nosuid: true nodev: true noexec: true)");
    MountLine("/dev", R"(fstype: "tmpfs" options: "mode=0755" nosuid: true noexec: true)");
    for (const char* const name : {"null", "zero", "full", "random", "urandom"}) {
      MountLine(std::string("/dev/") + name, Bind(std::string("/dev/") + name));
    }
    MountLine("/dev/pts", R"(fstype: "devpts" options: "newinstance,ptmxmode=0666" rw: true)");
    for (const auto& [link, text] : {std::pair{"/dev/fd", "/proc/self/fd"},
                                     {"/dev/stdin", "/proc/self/fd/0"},
                                     {"/dev/stdout", "/proc/self/fd/1"},
                                     {"/dev/stderr", "/proc/self/fd/2"},
                                     {"/dev/ptmx", "pts/ptmx"}}) {
      MountLine(link, "src: " + OctalQuoted(text) + " is_symlink: true");
    }
    out_.Adds(
        "a read-only /proc, and a /dev with terminals of its own, null, zero, full and random",
        "as under 'cordon run', but /proc hides nothing, not even keys, kallsyms and cmdline");
  }

  // Returns the part of the script that finds covers at launch.
  std::string Mounts() {
    out_.Enforced(Unlisted::kFiles);
    if (policy_.root) Root(*policy_.root);
    std::span<const JailMount> rest = mounts_;
    if (!rest.empty() && rest.front().target == "/") {
      Add(rest.front());
      rest = rest.subspan(1);
    }
    Kernel();
    for (const JailMount& mount : rest) Add(mount);
    if (const auto tripwire = covers_.Tripwire()) Add(ToJailMount(*tripwire));
    const auto lines = [](const ContainerMount& mount, bool is_folder) {
      return MountText(mount.target, Fields(ToJailMount(mount), is_folder)) + "\n";
    };
    const auto spell = [](char byte) {
      const std::string quoted = OctalQuoted({&byte, 1});
      return quoted.substr(1, quoted.size() - 2);
    };
    return covers_.Script({.lines = lines, .spell = spell}, NextLine(config_));
  }

  llvm::Error Syscalls() {
    const SyscallRules& rules = policy_.syscalls;
    llvm::Expected<std::vector<std::string>> lines =
        KafelPolicy({.arch = out_.options().arch, .rules = rules});
    if (!lines) return out_.Refuse({}, "cannot be written: " + llvm::toString(lines.takeError()));
    for (const std::string& line : *lines) Set("seccomp_string", OctalQuoted(line));
    // The syscall numbers are for one architecture, and Kafel assumes that it is the host's.
    checks_ += OnlyOn(out_.options().arch);

    const auto answer = [&](const RuleRef& rule, const Verdict& verdict, std::string_view note) {
      if (verdict.action != Action::kAsk) return out_.Enforced(rule, note);
      out_.Cannot(rule, Feature::kApprovals, "only 'cordon run' can ask; the call would get EPERM");
    };
    answer(rules.fallback, rules.fallback.value,
           "a call of a foreign architecture kills only its thread; on x86_64, a number from 1024 "
           "kills the process");
    for (const SyscallRule& rule : rules.rules) answer(rule, rule.verdict, "");
    return llvm::Error::success();
  }

  Emission& out_;
  const Policy& policy_;
  const View& view_;
  std::vector<JailMount> mounts_;
  LaunchCovers covers_;
  std::string config_{kHeader};
  std::string checks_;
  int tags_ = 0;
};

}  // namespace

llvm::Error EmitNsjail(Emission& out) {
  CORDON_TRY(RequireExecve(out));
  out.Provides(Isolation::kNamespace);
  out.ProvidesNoNetwork();
  CORDON_ASSIGN(const View view, ResolveView(out, SystemFiles::kHost));
  return NsjailWriter(out, view).Write();
}

}  // namespace cordon
