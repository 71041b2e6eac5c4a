// The target docker: a seccomp profile, and a script with the arguments for Docker or Podman.
//
// An engine drops a limit that its kernel lacks, and makes each volume of an image writable. So the
// script creates the container, reads back what it got, and only then starts it.
#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "compiler/targets/cgroup.h"
#include "compiler/targets/compose.h"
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

constexpr std::string_view kImageFromCaller = R"sh(image=${CORDON_IMAGE-}
[ -n "$image" ] || die 'name the image in CORDON_IMAGE, or compile with --image'
)sh";

constexpr std::string_view kEngine = R"sh(engine=${CORDON_ENGINE:-docker}
command -v "${engine%% *}" > /dev/null || die "${engine%% *} is not on PATH"
case $($engine --version) in podman*) podman=yes ;; *) podman= ;; esac
)sh";

// Podman would fill a tmpfs with a copy of the files that it is mounted over.
constexpr const char* kLeaveEmpty = R"("${podman:+,notmpcopyup}")";

// Puts `arguments`, which is shell text, before those that the script has gathered.
std::string Prepend(const std::string& arguments) { return "set -- " + arguments + " \"$@\""; }

class DockerBundle {
 public:
  explicit DockerBundle(Emission& out) : out_(out), policy_(out.policy()) {}

  llvm::Error Emit() {
    CORDON_ASSIGN(container_.image, ImageOf(out_));
    CORDON_ASSIGN(container_.view, ResolveView(out_, SystemFiles::kImage));
    CORDON_ASSIGN(container_.mounts, ContainerMounts(out_, container_.view));
    CORDON_ASSIGN(std::string profile, OciSeccomp(out_, SeccompRuntime::kRunc));
    CORDON_TRY(CgroupSettingsFor(policy_.limits).takeError());
    out_.Provides(Isolation::kNamespace);
    out_.ProvidesNoNetwork();
    container_.low_ports = AnswerForHostCapabilities(out_);
    AnswerForView(out_, container_.view);
    AnswerForImage(out_, container_.view);
    CORDON_TRY(AddMounts());
    CORDON_TRY(AnswerForLimits());
    for (const EnvRule& rule : container_.view.passed) out_.Enforced(rule);
    out_.Adds(
        "the image's files and variables, HOSTNAME, /sys, /dev/shm, /dev/mqueue, and a /dev "
        "that id 0 can write to",
        "the engine puts them in every container");
    out_.AddFile("run", Script(HasOwnDefaultErrno(profile)));
    out_.AddFile("seccomp.json", std::move(profile));
    out_.AddFile("compose.yaml", ComposeFile(out_, container_));
    out_.SetCommand(container_.image.empty() ? "CORDON_IMAGE=\"$IMAGE\" docker/run" : "docker/run");
    return llvm::Error::success();
  }

 private:
  llvm::Error AddMounts() {
    for (const ViewCover& cover : container_.view.covers) out_.Enforced(cover.rule);
    for (const ViewMount& mount : container_.view.mounts) {
      out_.Enforced({mount.rule, Feature::kOptionalMounts});
      if (mount.source.empty()) {
        out_.Enforced({mount.rule, Feature::kNoexec});
      } else {
        out_.Cannot({mount.rule, Feature::kNoexec}, Feature::kNoexec,
                    "Docker has no such option for the host's files; programs there could run");
      }
    }
    for (size_t i = 0; i < container_.mounts.size(); ++i) {
      const ContainerMount& mount = container_.mounts[i];
      if (mount.kind == Kind::kFile) out_.AddFile("files/" + std::to_string(i), mount.source);
      // The engines split their arguments at these, and do not agree on how to quote them.
      for (const std::string& path :
           {mount.target, mount.kind == Kind::kFile ? "" : mount.source}) {
        if (path.find_first_of(",:\"\r\n") == std::string::npos && !path.ends_with(' ')) continue;
        return out_.Refuse(mount.origin, "cannot mount " + Quoted(path) +
                                             ": it has a comma, a colon, a quote, a line break "
                                             "or a final space");
      }
    }
    return llvm::Error::success();
  }

  llvm::Error AnswerForLimits() {
    const Limits& limits = policy_.limits;
    if (limits.memory && limits.memory->value < (6 << 20)) {
      return out_.Refuse(limits.memory->origin, "takes no 'memory' below 6MiB");
    }
    for (const auto* limit : {&limits.memory, &limits.swap, &limits.cpu, &limits.pids,
                              &limits.files, &limits.file_size}) {
      out_.Enforced(*limit);
    }
    out_.Enforced(limits.time, "by the script");
    return llvm::Error::success();
  }

  static std::string MountArgument(const ContainerMount& mount, size_t index) {
    if (mount.kind == Kind::kTmpfs)
      return "--tmpfs " + ShellWord(TmpfsArgument(mount)) + kLeaveEmpty;
    if (mount.kind == Kind::kDevice) {
      return "--device " + ShellWord(mount.source + ":" + mount.target + ":rw");
    }
    const std::string source = mount.kind == Kind::kBind
                                   ? ShellWord(mount.source)
                                   : "\"$work/" + std::to_string(index) + "\"";
    return "--mount type=bind,src=" + source + ",dst=" + ShellWord(mount.target) +
           (mount.writable ? "" : ",readonly");
  }

  // Both engines read --mount as CSV.
  static std::string FoundMountLine(const ContainerMount& mount, bool is_folder) {
    if (mount.kind == Kind::kTmpfs)
      return Prepend("--tmpfs '" + TmpfsArgument(mount) + "'" + kLeaveEmpty) + "\n";
    const std::string source = mount.kind == Kind::kBind ? mount.source
                               : is_folder               ? R"('"$work"'/folder)"
                                                         : R"('"$work"'/file)";
    return Prepend("--mount 'type=bind,\"src=" + source + "\",\"dst=" + mount.target +
                   (mount.writable ? "\"'" : "\",readonly'")) +
           "\n";
  }

  static std::string InQuotedField(char byte) {
    if (byte == '\r') return "";  // The engine would drop it before a line break.
    if (byte == '\n') return R"('"$newline"')";
    if (byte == '\'') return R"('\'')";
    return std::string(byte == '"' ? 2 : 1, byte);
  }

  // The arguments are one string with a line per mount, so that the covers can edit it.
  std::string Mounts() const {
    LaunchCovers covers(out_, container_.view);
    std::string script;
    std::string arguments;
    for (size_t i = 0; i < container_.mounts.size(); ++i) {
      const ContainerMount& mount = container_.mounts[i];
      const std::string name = std::to_string(i);
      if (mount.kind == Kind::kMask) script += MakeMask(mount, "\"$work/" + name + "\"");
      if (mount.kind == Kind::kFile) {
        script += "install -m 644 \"$here/files/" + name + "\" \"$work\"\n";
      }
      if (mount.kind == Kind::kBind && !mount.writable) {
        script += NoMountsBeneath(mount.source, mount.origin);
      }
      if (mount.only_if_present) arguments += "[ ! -e " + ShellWord(mount.source) + " ] || ";
      arguments += Prepend(MountArgument(mount, i)) + "\n";
      covers.Add(mount, i + 1, i + 1);
    }
    script += covers.Script(
        {.lines = FoundMountLine, .spell = InQuotedField, .needs_utf8 = true, .trims_paths = true},
        NextLine(arguments));
    return script + MakeSharedMasks("\"$work\"") + R"sh(printf '%s\n' "$covers" > "$work/edits"
LC_ALL=C sed -f "$work/edits" > "$work/mounts" << 'END'
)sh" + arguments +
           R"sh(:
END
newline='
'
. "$work/mounts"
)sh";
  }

  std::string Variables() const {
    std::string script;
    const std::vector<std::string> unwanted = UnwantedProxies(container_.view);
    for (const EnvRule& rule : container_.view.env) {
      script += Prepend("--env " + ShellWord(rule.name + "=" + *rule.value)) + "\n";
    }
    for (const EnvRule& rule : container_.view.passed) {
      script += Prepend("--env " + ShellWord(rule.name)) + "\n";
    }
    return script + "for name in " + ShellWords(unwanted) + "; do\n  unset \"$name\"\n  " +
           Prepend("--env \"$name\"") + "\ndone\n";
  }

  struct Limit {
    std::string flag;
    std::string field;  // A field of HostConfig.
    uint64_t value;
    Origin origin;
  };

  std::vector<Limit> CgroupLimits() const {
    const Limits& limits = policy_.limits;
    std::vector<Limit> all;
    if (const auto& memory = limits.memory) {
      all.push_back({"--memory", "Memory", memory->value, memory->origin});
      all.push_back({"--memory-swap", "MemorySwap", MemoryAndSwap(limits), memory->origin});
    }
    if (limits.cpu) {
      const CpuQuota cpu = CpuQuotaOf(limits.cpu->value);
      all.push_back({"--cpu-period", "CpuPeriod", cpu.period, limits.cpu->origin});
      all.push_back({"--cpu-quota", "CpuQuota", cpu.quota, limits.cpu->origin});
    }
    if (limits.pids) {
      all.push_back({"--pids-limit", "PidsLimit", limits.pids->value, limits.pids->origin});
    }
    return all;
  }

  std::string Create() const {
    const View& view = container_.view;
    std::vector<std::string> lines = {
        R"($engine create --name "$id" --interactive --log-driver none --no-healthcheck)",
        "--network none --ipc private --cgroupns private --read-only",
        "--cap-drop ALL --security-opt no-new-privileges",
        R"(--security-opt seccomp="$here/seccomp.json")",
        "--sysctl " + std::string(kLowPortsSetting) + (container_.low_ports ? "=0" : "=1024"),
        R"(--user "$uid:$gid" --hostname )" + ShellWord(view.hostname) + " --workdir " +
            ShellWord(view.workdir)};
    for (const auto& [name, value] : Ulimits(policy_.limits)) {
      lines.push_back("--ulimit " + name + "=" + std::to_string(value));
    }
    for (const Limit& limit : CgroupLimits()) {
      lines.push_back(limit.flag + " " + std::to_string(limit.value));
    }
    return "(set -- " + llvm::join(lines, " \\\n  ") + " \\\n  \"$@\"\n" +
           RestorePassed(view.passed) + "exec \"$@\") > /dev/null || exit 125\n";
  }

  std::string ReadBack() const {
    std::string script = R"sh(got=$($engine container inspect "$id" | tr -d ' \t') || exit 125
has() { printf '%s\n' "$got" | grep -Eqx "$1,?"; }
! has '"Type":"volume"' ||
  die 'the image declares a VOLUME, which would be writable; mount something there in the policy'
)sh";
    for (const Limit& limit : CgroupLimits()) {
      script += "has '\"" + limit.field + "\":" + std::to_string(limit.value) + "' ||\n  die " +
                ShellWord(Printable(limit.origin.ToString()) + ": the engine cannot apply " +
                          limit.flag + " on this host") +
                "\n";
    }
    return script;
  }

  std::string Script(bool has_own_default_errno) const {
    std::string script = ScriptStart("Usage: run [COMMAND...]. Starts it under the policy " +
                                         policy_.name + ", with the engine in $CORDON_ENGINE.",
                                     container_.view.passed);
    script += OnlyOn(out_.options().arch);
    script += container_.image.empty() ? std::string(kImageFromCaller)
                                       : "image=" + ShellWord(container_.image) + "\n";
    script += kEngine;
    if (has_own_default_errno) {
      script +=
          R"sh([ "$podman" ] || [ "$($engine version -f '{{.Server.Version}}' | cut -d . -f 1)" -ge 23 ] ||
  die )sh" +
          ShellWord(Printable(policy_.syscalls.fallback.origin.ToString()) +
                    ": Docker before 23 would answer unlisted syscalls with EPERM") +
          "\n";
    }
    script += HostChecks(container_.view) + ScriptOutOfReach(container_.view) +
              RuntimeOutOfReach(R"("${engine%% *}")") + "covers=\n" +
              WorkFolder(
                  R"sh($engine rm --force --volumes ${podman:+--time 0} "$id" > /dev/null 2>&1)sh" +
                  std::string(kSweepProtected)) +
              "id=cordon-${work##*.}\n";
    const std::string uid = std::to_string(container_.view.uid);
    script += policy_.user ? "uid=" + uid + " gid=" + uid + "\n" : "uid=$(id -u) gid=$(id -g)\n";
    if (!out_.options().command.empty()) {
      script += "[ $# -gt 0 ] || set -- " + ShellWords(out_.options().command) + "\n";
    }
    script += "set -- ${1+--entrypoint=} -- \"$image\" \"$@\"\n";
    script +=
        "if [ \"$podman\" ]; then\n  " +
        Prepend("--read-only-tmpfs=false --http-proxy=false --systemd=false --sdnotify=ignore") +
        "\n  [ \"$(id -u)\" = 0 ] || " + Prepend("--userns \"keep-id:uid=$uid,gid=$gid\"") +
        "\nfi\n";
    return script + Mounts() + Variables() + Create() + ReadBack() +
           RunWithin(policy_.limits, R"sh($engine start --attach --interactive "$id")sh");
  }

  Emission& out_;
  const Policy& policy_;
  EngineContainer container_;
};

}  // namespace

llvm::Error EmitDocker(Emission& out) { return DockerBundle(out).Emit(); }

}  // namespace cordon
