// The targets oci and gvisor: a config.json, and a script that starts a runtime on it.
//
// The specification has no optional mount, passed variable or time limit, and its id mappings name
// the caller. So the script copies config.json into a private folder and edits those lines on the
// way. The runtime makes its mount points there too, and the bundle stays as it was signed.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/targets/cgroup.h"
#include "compiler/targets/container.h"
#include "compiler/targets/emitters.h"
#include "compiler/targets/launch_checks.h"
#include "compiler/targets/launch_covers.h"
#include "compiler/targets/launch_script.h"
#include "compiler/targets/oci_config.h"
#include "compiler/targets/oci_seccomp.h"
#include "support/text.h"

namespace cordon {
namespace {

using Kind = ContainerMount::Kind;

constexpr std::string_view kEditing = R"sh(cd "$work"
mkdir rootfs masks
printf '%s\n' "$covers" > edits
: > env
edit() { printf '%s\n' "$@" >> edits; }
json() {
  printf '%s' "$1" | od -An -v -tu1 | LC_ALL=C awk '
    BEGIN { printf "\"" }
    { for (i = 1; i <= NF; i++) printf ($i < 32 || $i == 34 || $i == 92) ? "\\u%04x" : "%c", $i }
    END { printf "\"" }'
}
pass() { printf '%s,\n' "$(json "$1")" >> env; }
)sh";

// runsc writes to a regular file from offset 0, over whatever is there.
constexpr std::string_view kThroughPipes = R"sh(copiers=
if [ -f /dev/stdout ]; then mkfifo out; cat out & copiers=$!; exec > out; fi
if [ -f /dev/stderr ]; then mkfifo err; cat err >&2 & copiers="$copiers $!"; exec 2> err; fi
)sh";

// Without root, crun silently drops the limits if it cannot make a cgroup. It does not show a
// hook's output.
constexpr std::string_view kHasOwnCgroup =
    R"sh(its=$(cat /proc/$(grep -Eo '"pid": *[0-9]+' | tr -dc 0-9)/cgroup) && )sh"
    R"sh([ "$its" != "$(cat /proc/self/cgroup)" ] || { : > no-cgroup; exit 1; })sh";
constexpr std::string_view kExplainNoCgroup = R"sh(
  if [ -e "$work/no-cgroup" ]; then
    rm -rf "$work"
    die 'the runtime may make no cgroup here, so the limits on memory, cpu and pids would not hold'
  fi)sh";

// crun accepts these options only for a folder.
bool IsRecursiveOption(const std::string& option) { return option == "rro" || option == "rnoexec"; }

std::string InJsonString(char byte) {
  if (static_cast<unsigned char>(byte) >= ' ' && byte != '"' && byte != '\\') return {byte};
  return "\\u00" + llvm::toHex(llvm::StringRef(&byte, 1));
}

class OciBundle {
 public:
  OciBundle(Emission& out, SeccompRuntime runtime)
      : out_(out),
        policy_(out.policy()),
        runtime_(runtime),
        for_runsc_(runtime == SeccompRuntime::kRunsc) {}

  llvm::Error Emit() {
    // runc cannot start unless id 0 is mapped, and an ordinary user can map only one id.
    CORDON_ASSIGN(view_, ResolveView(out_, SystemFiles::kHost, /*uid=*/0));
    CORDON_ASSIGN(mounts_, ContainerMounts(out_, view_));
    CORDON_ASSIGN(config_.seccomp, OciSeccomp(out_, runtime_));
    CORDON_TRY(CgroupSettingsFor(policy_.limits).takeError());
    out_.ProvidesNoNetwork();
    AnswerForView(out_, view_);
    CORDON_TRY(AddRoot());
    AddProcess();
    AddCapabilities();
    LaunchCovers covers(out_, view_);
    if (const auto tripwire = covers.Tripwire()) mounts_.push_back(*tripwire);
    AddMounts();
    AddLimits();
    if (!for_runsc_) {
      config_.user_namespace = true;
      config_.namespaces.emplace_back("cgroup");
    }
    text_ = OciConfigJson(config_);
    out_.AddFile("config.json", text_);
    out_.AddFile("run", Script(ExpandCovers(covers)));
    out_.SetCommand(std::string(out_.target()) + "/run");
    return llvm::Error::success();
  }

 private:
  llvm::Error AddRoot() {
    if (!policy_.root) return llvm::Error::success();
    if (!policy_.root->value.digest.empty()) {
      return out_.Refuse(policy_.root->origin,
                         "cannot unpack an image; unpack it, as 'umoci raw unpack' does, and name "
                         "that folder");
    }
    config_.root = view_.root;
    out_.Enforced(policy_.root, "the runtime creates the mount points that the folder lacks");
    return llvm::Error::success();
  }

  void AddProcess() {
    config_.args = out_.options().command;
    if (config_.args.empty()) config_.args = {"sh"};
    config_.cwd = view_.workdir;
    config_.hostname = view_.hostname;
    for (const EnvRule& rule : view_.env) config_.env.push_back(rule.name + "=" + *rule.value);
    for (const EnvRule& rule : view_.passed) out_.Enforced(rule);
    if (std::ranges::count(view_.env, "PATH", &EnvRule::name) == 0) {
      // A passed PATH comes earlier in the list, and the script then drops this one.
      config_.env.insert(config_.env.begin(), "PATH=/usr/local/bin:/usr/bin:/bin");
      out_.Adds("the variable PATH", "the runtime looks for the command on it");
    }
    if (std::ranges::count(view_.env, "HOME", &EnvRule::name) == 0) {
      config_.env.push_back("HOME=" + view_.home);
      out_.Adds("the variable HOME", "the runtime would set one itself");
    }
    if (policy_.user && policy_.user->value.uid != 0) {
      out_.Cannot(policy_.user, Feature::kUser,
                  "the runtime maps the caller to id 0; the user would have its name and home, "
                  "and that id");
    }
    out_.Enforced(policy_.user);
  }

  void AddCapabilities() {
    const uint64_t granted = GrantedCapabilities(policy_);
    out_.Enforced(Unlisted::kCapabilities);
    if (for_runsc_) AnswerForOpenLowPorts(out_);
    for (const CapabilityRule& rule : policy_.capabilities) {
      const uint64_t bit = granted & uint64_t{1} << *CapabilityNumber(rule.name);
      if (rule.allow && bit != 0 && rule.name == "sys_admin") {
        out_.Cannot(rule, Feature::kCapabilities,
                    "it could undo the mounts, which are not locked; it would be left out");
      } else if (rule.allow && for_runsc_ && rule.name == "net_raw") {
        out_.Withheld(rule, "runsc gives no raw socket");
      } else if (rule.allow && bit != 0 && for_runsc_ && rule.name == "sys_resource" &&
                 (policy_.limits.files || policy_.limits.file_size)) {
        out_.Cannot(rule, Feature::kCapabilities,
                    "under runsc it could raise 'files' and 'file-size'; it would be left out");
      } else {
        out_.Enforced(rule, rule.allow && for_runsc_
                                ? "started by root, it counts on any user's files in the mounts"
                                : "");
        if (rule.allow) config_.capabilities |= bit;
      }
    }
  }

  OciMount OciMountOf(const ContainerMount& mount, size_t index) const {
    OciMount result{mount.target, "bind", mount.source, {"rbind", "nosuid"}};
    if (mount.kind == Kind::kTmpfs) {
      result = {mount.target, "tmpfs", "tmpfs", {"nosuid", "mode=1777"}};
      if (mount.size) result.options.push_back("size=" + std::to_string(*mount.size));
    }
    if (mount.kind == Kind::kFile) result.source = "files/" + std::to_string(index);
    if (mount.kind == Kind::kMask) result.source = "masks/" + std::to_string(index);
    if (mount.kind != Kind::kDevice) result.options.emplace_back("nodev");
    if (mount.noexec) result.options.emplace_back("noexec");
    if (!mount.writable) result.options.emplace_back("ro");
    // `ro` leaves what is mounted beneath the source writable. runsc shows it all as one mount.
    if (mount.kind == Kind::kBind && !for_runsc_) {
      if (!mount.writable) result.options.emplace_back("rro");
      if (mount.noexec) result.options.emplace_back("rnoexec");
    }
    return result;
  }

  void AddMounts() {
    for (const ViewCover& cover : view_.covers) out_.Enforced(cover.rule);
    for (const ViewMount& mount : view_.mounts) {
      out_.Enforced({mount.rule, Feature::kNoexec});
      out_.Enforced({mount.rule, Feature::kOptionalMounts});
      if (for_runsc_ && mount.rule.kind == MountKind::kDevice) {
        out_.Cannot(mount.rule, Feature::kDevices, "runsc opens no device of the host");
      } else if (mount.rule.kind == MountKind::kDevice) {
        out_.Stricter(mount.rule, "started by root, the runtime admits only its usual devices");
      } else if (for_runsc_ && mount.rule.kind == MountKind::kSocket) {
        out_.Cannot(mount.rule, Feature::kSockets,
                    "runsc opens all of the host's sockets or none; it would open none");
      }
    }
    if (for_runsc_) {
      std::erase_if(mounts_,
                    [](const ContainerMount& mount) { return mount.kind == Kind::kDevice; });
      // In gVisor, `ro` would also block writes to /dev/null.
      config_.mounts = {{"/dev", "tmpfs", "tmpfs", {"nosuid", "noexec"}}};
      out_.Adds(
          "/sys, a writable /dev with gVisor's devices, and a writable /tmp where the policy has "
          "none",
          "runsc mounts its own");
    } else {
      config_.mounts = {
          {"/dev", "tmpfs", "tmpfs", {"nosuid", "noexec", "ro", "mode=755", "size=64k"}},
          {"/dev/pts",
           "devpts",
           "devpts",
           {"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"}}};
      // Masks what the kernel shows to anyone, and what it shows to root's user id if the caller is
      // root.
      config_.masked_paths = {"/proc/acpi",         "/proc/asound",      "/proc/bus",
                              "/proc/cmdline",      "/proc/kallsyms",    "/proc/kcore",
                              "/proc/keys",         "/proc/kmsg",        "/proc/kpagecgroup",
                              "/proc/kpagecount",   "/proc/kpageflags",  "/proc/latency_stats",
                              "/proc/pagetypeinfo", "/proc/sched_debug", "/proc/scsi",
                              "/proc/slabinfo",     "/proc/timer_list",  "/proc/vmallocinfo"};
      AddsSocketsInMounts(out_, view_);
    }
    for (size_t i = 0; i < mounts_.size(); ++i) {
      config_.mounts.push_back(OciMountOf(mounts_[i], i));
      if (mounts_[i].kind == Kind::kFile)
        out_.AddFile(config_.mounts.back().source, mounts_[i].source);
    }
    // This mount comes last, so that each line that the script may drop ends with a comma.
    config_.mounts.push_back({"/proc", "proc", "proc", {"nosuid", "nodev", "noexec", "ro"}});
  }

  void AddLimits() {
    const Limits& limits = policy_.limits;
    config_.limits = limits;
    for (const auto* limit : {&limits.memory, &limits.swap, &limits.cpu}) {
      out_.Enforced(*limit, for_runsc_ ? "it counts runsc's own use too" : "");
    }
    out_.Enforced(limits.files);
    out_.Enforced(limits.file_size);
    out_.Enforced(limits.time, "by the script");
    out_.Enforced(limits.pids);
    if (!for_runsc_ && (limits.memory || limits.cpu || limits.pids)) config_.hook = kHasOwnCgroup;
    if (for_runsc_) {
      config_.limits.pids.reset();
      out_.Cannot(
          limits.pids, Feature::kPidsLimit,
          "a cgroup counts runsc's threads and not the workload's; there would be no limit");
    }
  }

  size_t LineNumberOf(std::string_view start) const {
    const size_t at = text_.find("  " + std::string(start));
    CORDON_CHECK(at != std::string::npos, "config.json has the line");
    return NextLine(std::string_view(text_).substr(0, at));
  }

  std::string LineOf(std::string_view start) const { return std::to_string(LineNumberOf(start)); }

  std::string ExpandCovers(LaunchCovers& covers) const {
    const size_t end = LineNumberOf(OciMountJson(config_.mounts.back()));
    size_t line = end - mounts_.size();
    for (const ContainerMount& mount : mounts_) {
      covers.Add(mount, line, line);
      ++line;
    }
    const auto lines = [&](const ContainerMount& mount, bool is_folder) {
      OciMount written = OciMountOf(mount, 0);
      if (mount.kind == Kind::kMask) written.source = is_folder ? "masks/folder" : "masks/file";
      if (!is_folder) std::erase_if(written.options, IsRecursiveOption);
      return OciMountJson(written) + ",\n";
    };
    MountSyntax syntax{.lines = lines, .spell = InJsonString, .needs_utf8 = true};
    // runsc takes a descriptor for each mount, and all of its own must be below 256.
    if (for_runsc_) syntax.most_mounts = 230;
    return covers.Script(syntax, end);
  }

  // A user's text cannot be mistaken for a key, because its quotes are escaped.
  std::string Edits() const {
    std::string script = std::string(kEditing) + MakeSharedMasks("masks");
    for (size_t i = 0; i < mounts_.size(); ++i) {
      const ContainerMount& mount = mounts_[i];
      if (mount.kind == Kind::kMask) script += MakeMask(mount, "masks/" + std::to_string(i));
      const OciMount written = OciMountOf(mount, i);
      const std::string source = ShellWord(mount.source);
      const std::string line = LineOf(OciMountJson(written));
      if (mount.only_if_present) script += "[ -e " + source + " ] || edit " + line + "d\n";
      if (IsRecursiveOption(written.options.back())) {
        script += "[ -d " + source + " ] || edit '" + line + R"(s/,"rro"//' ')" + line +
                  R"(s/,"rnoexec"//')" + "\n";
      }
    }
    for (const EnvRule& rule : view_.passed) {
      script += "if printenv " + ShellWord(rule.name) + " > /dev/null; then pass " +
                ShellWord(rule.name + "=") + PassedValue(rule) + "; " +
                (rule.name == "PATH" ? "edit " + LineOf("\"PATH=") + "d; " : "") + "fi\n";
    }
    const std::string args = LineOf("\"args\": ");
    script += "edit '" + LineOf("\"env\": ") + "r env'\n";
    script += R"sh(if [ $# -gt 0 ]; then
  words=
  for word; do words=${words:+$words,}$(json "$word"); done
  printf '"args": [%s],\n' "$words" > args
  edit ')sh" + args +
              "r args' " + args + "d\nfi\n";
    if (!for_runsc_) {
      script += "edit \"" + LineOf("\"uidMappings\"") + "s/:0,.size/:$(id -u),\\\"size/\" \"" +
                LineOf("\"gidMappings\"") + "s/:0,.size/:$(id -g),\\\"size/\"\n";
    }
    return script + R"sh(LC_ALL=C sed -f edits "$here/config.json" > config.json
[ ! -d "$here/files" ] || cp -R "$here/files" .
)sh";
  }

  std::string RunscChecks() const {
    std::string script;
    for (const Minimum& minimum : policy_.minimums) {
      if (minimum.component != Minimum::Component::kRunsc) continue;
      out_.Enforced(minimum, "by the script");
      script += R"sh(version=$($runtime --version | grep -Eo '[0-9]{8}(\.[0-9]+)*' | head -n 1)
printf '%s\n' )sh" +
                ShellWord(minimum.version) + " \"$version\" | sort -CV ||\n  die " +
                ShellWord(Printable(minimum.origin.ToString()) + ": this needs runsc " +
                          minimum.version + " or later, not ") +
                "\"${version:-an unknown version}\"\n";
    }
    const bool in_cgroup = policy_.limits.memory || policy_.limits.cpu;
    script += "runtime=\"$runtime --network=none --oci-seccomp";
    script += in_cgroup ? "\"\n" : " --ignore-cgroups\"\n";
    return script + "[ \"$(id -u)\" = 0 ] || " +
           (in_cgroup ? "die 'runsc applies the limits on memory and cpu only for root'\n"
                      : "runtime=\"$runtime --rootless\"\n");
  }

  std::string Script(const std::string& expand_covers) const {
    std::string script = ScriptStart("Usage: run [COMMAND...]. Starts it under the policy " +
                                         policy_.name + ", with the runtime in $CORDON_RUNTIME.",
                                     view_.passed);
    script += OnlyOn(out_.options().arch);
    script += std::string("runtime=${CORDON_RUNTIME:-") + (for_runsc_ ? "runsc" : "runc") + "}\n";
    // Debian 12 installs runc outside an ordinary user's PATH.
    if (!for_runsc_) {
      script +=
          R"sh([ "$runtime" != runc ] || command -v runc > /dev/null || [ ! -x /usr/sbin/runc ] ||
  runtime=/usr/sbin/runc
)sh";
    }
    script += R"sh(command -v "${runtime%% *}" > /dev/null || die "${runtime%% *} is not on PATH"
)sh";
    if (for_runsc_) script += RunscChecks();
    script += HostChecks(view_) + ScriptOutOfReach(view_);
    if (policy_.root && !for_runsc_) script += NoMountsBeneath(view_.root, policy_.root->origin);
    std::string cleanup =
        R"sh($runtime --root "$work/state" delete --force "$id" > /dev/null 2>&1)sh";
    cleanup += kSweepProtected;
    // Run by root, runsc leaves a network namespace mounted there.
    if (for_runsc_) cleanup += "\n  umount -l \"$work/state/null-netns\" 2> /dev/null";
    if (for_runsc_)
      cleanup += "\n  exec >&- 2>&-\n  for pid in ${copiers-}; do wait \"$pid\"; done";
    if (!config_.hook.empty()) cleanup += kExplainNoCgroup;
    script += RuntimeOutOfReach(R"("${runtime%% *}")") + expand_covers + WorkFolder(cleanup) +
              "id=cordon-${work##*.}\n" + Edits();
    if (for_runsc_) script += kThroughPipes;
    return script + RunWithin(policy_.limits, R"sh($runtime --root "$work/state" run "$id")sh");
  }

  Emission& out_;
  const Policy& policy_;
  SeccompRuntime runtime_;
  bool for_runsc_;
  View view_;
  std::vector<ContainerMount> mounts_;
  OciConfig config_;
  std::string text_;
};

}  // namespace

llvm::Error EmitOci(Emission& out) {
  out.Provides(Isolation::kNamespace);
  return OciBundle(out, SeccompRuntime::kRunc).Emit();
}

llvm::Error EmitGvisor(Emission& out) {
  out.Provides(Isolation::kGvisor, {Minimum::Component::kRunsc});
  return OciBundle(out, SeccompRuntime::kRunsc).Emit();
}

}  // namespace cordon
