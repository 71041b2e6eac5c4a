// The `firecracker` and `qemu` targets: one machine in each VMM's format, and the plan that its
// init applies. The script `run` calls `cordon vm boot`, which makes the machine's files for a
// command. That calls the script `start`, which has the VMM's exact command line.
#include <llvm/ADT/STLExtras.h>

#include "compiler/targets/cgroup.h"
#include "compiler/targets/emitters.h"
#include "compiler/targets/guest_plan.h"
#include "compiler/targets/launch_script.h"
#include "compiler/targets/lower.h"
#include "compiler/vm/vm_spec.h"
#include "support/text.h"

namespace cordon {
namespace {

using Component = Minimum::Component;

constexpr std::string_view kInTheGuest = "by the guest's kernel";

constexpr std::string_view kJail = R"sh(cd -- "$1"
[ "$(id -u)" = 0 ] || die 'the jailer needs root'
command -v jailer > /dev/null || die 'jailer is not on PATH'
program=$(readlink -f -- "$(command -v firecracker)")
name=${program##*/}
id=cordon-$$
user=${CORDON_JAIL_UID:-$((0x70000000 + $$))} # One that nothing else has.
jail=$PWD/$name/$id/root
mkdir -p "$jail"
for file in kernel initrd image files result; do
  ln -L "$file" "$jail/" 2> /dev/null || cp -L "$file" "$jail/"
done
cp "$here/vm.json" "$jail/"
(cd "$jail" && chmod a+r kernel image vm.json && chown "$user" initrd files result)
)sh";

// The jailer leaves its cgroups behind. A signal ends the first wait.
constexpr std::string_view kJailer =
    R"sh(unshare --net jailer --id "$id" --exec-file "$program" --uid "$user" --gid "$user" \
  --chroot-base-dir "$PWD" "$@" -- --no-api --config-file vm.json --level off &
monitor=$!
trap 'kill -s KILL "$monitor"' HUP INT QUIT TERM
status=0
wait "$monitor" || status=$?
wait
rmdir "/sys/fs/cgroup/$name/$id" /sys/fs/cgroup/*/"$name/$id" 2> /dev/null || :
exit "$status"
)sh";

// Without the clock's rate, an emulated guest may hang while it measures that.
constexpr std::string_view kAccelerator = R"sh(cd -- "$1"
if [ "${2-}" = emulate ]; then
  clock=$(awk '/^cpu MHz/ { printf " tsc=reliable tsc_early_khz=%d", $4 * 1000; exit }' /proc/cpuinfo)
  set -- -accel tcg -cpu qemu64,+rdrand
else
  clock=
  set -- -accel kvm -cpu host
fi
)sh";

void AnswerForSyscalls(Emission& out) {
  const auto answer = [&](const RuleRef& rule, const Verdict& verdict) {
    if (verdict.action == Action::kAsk) {
      out.Cannot(rule, Feature::kApprovals, "there is nobody to ask; the call would get EPERM");
    } else if (verdict.action == Action::kLog || verdict.action == Action::kTrace) {
      out.Cannot(rule, Feature::kSyscallActions,
                 verdict.action == Action::kLog
                     ? "the guest's log is thrown away; the call would only be allowed"
                     : "the guest has no tracer; the call would get ENOSYS");
    } else {
      out.Enforced(rule, kInTheGuest);
    }
  };
  const SyscallRules& syscalls = out.policy().syscalls;
  answer(syscalls.fallback, syscalls.fallback.value);
  for (const SyscallRule& rule : syscalls.rules) answer(rule, rule.verdict);
}

// Changes `mounts` to those that a guest can have.
llvm::Error AnswerForMounts(Emission& out, std::vector<Mount>& mounts) {
  const auto check_place = [&](const Path& path, const Origin& origin) -> llvm::Error {
    if (path.base != Path::Base::kCurrent) return llvm::Error::success();
    return HostPath(out, path, origin).takeError();
  };
  const Policy& policy = out.policy();
  for (Mount& mount : mounts) {
    for (const Feature option : {Feature::kNoexec, Feature::kTmpfsSize, Feature::kOptionalMounts})
      out.Enforced({mount, option});
    out.Enforced(mount);
    CORDON_TRY(check_place(mount.target, mount.origin));
    if (mount.kind == MountKind::kKeep) {
      out.Cannot(mount, Feature::kKeep, kNoKeep);
      mount.kind = MountKind::kTmpfs;
    }
    if (!HasHostSource(mount.kind)) continue;
    CORDON_TRY(HostPath(out, mount.source, mount.origin).takeError());
    if (mount.kind == MountKind::kWrite) {
      out.Stricter(mount,
                   "the guest changes a copy, which comes back when the command ends, but for what "
                   "'cordon changes apply' would refuse");
    } else if (mount.kind == MountKind::kOverlay) {
      out.Cannot(mount, Feature::kOverlay,
                 "only 'cordon run' keeps changes; it would be read-only");
      mount.kind = MountKind::kRead;
    } else if (mount.kind != MountKind::kRead) {
      out.Cannot(mount, mount.kind == MountKind::kDevice ? Feature::kDevices : Feature::kSockets,
                 "the guest has only copies of files; it would be absent");
    }
  }
  std::erase_if(mounts, [](const Mount& mount) {
    return mount.kind == MountKind::kDevice || mount.kind == MountKind::kSocket;
  });
  for (const Cover& cover : policy.covers) {
    CORDON_TRY(check_place(cover.pattern, cover.origin));
    out.Enforced(cover, "in the guest, and by the host as it copies");
  }
  if (policy.workdir) CORDON_TRY(check_place(policy.workdir->value, policy.workdir->origin));
  out.Enforced(policy.workdir);
  out.Enforced(Unlisted::kFiles);
  out.Cannot(policy.root, Feature::kRoot,
             "name a disk image in 'vm { image }' instead; the prepared image would serve");
  out.Adds("the root image's files, at the standard library's mounts", "the guest has no others");
  return llvm::Error::success();
}

void AnswerForProcess(Emission& out) {
  const Policy& policy = out.policy();
  out.Enforced(policy.user);
  out.Enforced(policy.hostname);
  out.Enforced(Unlisted::kEnv);
  for (const EnvRule& rule : policy.env) out.Enforced(rule);
  out.Enforced(Unlisted::kCapabilities);
  for (const CapabilityRule& rule : policy.capabilities) out.Enforced(rule, kInTheGuest);
}

void AnswerForLimits(Emission& out, Component monitor) {
  const Limits& limits = out.policy().limits;
  const VmSettings& vm = out.policy().vm;
  const bool jailed = monitor == Component::kFirecracker;
  out.Enforced(limits.memory, "by the guest's kernel; the host bounds the whole machine");
  out.Enforced(limits.cpu, jailed ? "by the guest's kernel, and the jailer's cgroup" : kInTheGuest);
  for (const auto* limit : {&limits.pids, &limits.files, &limits.file_size})
    out.Enforced(*limit, kInTheGuest);
  out.Enforced(limits.time, "by the guest; the host stops the machine five minutes later");
  out.Enforced(limits.output, "by the host");
  out.Enforced(limits.swap);
  if (limits.swap && limits.swap->value > 0) out.Stricter(limits.swap, "the guest has no swap");
  out.Enforced(limits.io, "by the monitor, for each disk");
  if (jailed) out.Stricter(limits.io, "reading and writing share each disk's rate limiter");

  for (const auto* file : {&vm.kernel, &vm.initrd, &vm.image})
    out.Enforced(*file, "its digest is checked at each start");
  out.Enforced(vm.cpus);
  out.Enforced(vm.memory);
  out.Enforced(vm.disk, "a tmpfs counts as memory instead");
  out.Enforced(vm.bandwidth, "the guest has no network card");
  for (const Minimum& minimum : out.policy().minimums) {
    if (minimum.component == monitor || minimum.component == Component::kKernel)
      out.Enforced(minimum, "at each start");
  }
}

std::string RunScript(const Emission& out) {
  const TargetOptions& options = out.options();
  std::string script =
      ScriptStart("Usage: run [--accept-missing FEATURE] [COMMAND...]. Runs it under the policy " +
                  out.policy().name + ".");
  script += R"sh(command -v cordon > /dev/null || die 'cordon is not on PATH'
accept=
while [ $# -gt 0 ]; do
  case $1 in
    --accept-missing) [ $# -gt 1 ] || die "$1 needs a feature"; shift ;;
    --accept-missing=*) ;;
    --) shift; break ;;
    -*) die 'usage: run [--accept-missing kvm|minimum]... [--] [COMMAND...]' ;;
    *) break ;;
  esac
  accept=${accept:+$accept,}${1#--accept-missing=}
  shift
done
[ $# -gt 0 ] || )sh";
  script +=
      options.command.empty() ? "die 'give a command'" : "set -- " + ShellWords(options.command);
  script += "\nexec cordon vm boot \"$here\" ${accept:+--accept-missing \"$accept\"}";
  script += " --host-cwd " + ShellWord(options.host_cwd.empty() ? "/" : options.host_cwd);
  if (!options.host_home.empty()) script += " --host-home " + ShellWord(options.host_home);
  return script + " -- \"$@\"\n";
}

// Emits all that the two targets share.
llvm::Expected<VmSpec> EmitMachine(Emission& out, Component monitor) {
  if (out.options().arch != Arch::kX86_64) return out.Refuse({}, "describes only x86_64 guests");
  out.Provides(Isolation::kMicrovm, {monitor, Component::kKernel});
  out.ProvidesNoNetwork();
  Policy policy = out.policy();
  CORDON_TRY(AnswerForMounts(out, policy.mounts));
  AnswerForSyscalls(out);
  AnswerForProcess(out);
  AnswerForLimits(out, monitor);
  CORDON_TRY(CgroupSettingsFor(policy.limits).takeError());
  CORDON_ASSIGN(const Plan plan, Lower(policy, Isolation::kMicrovm,
                                       {Arch::kX86_64, FilterMode::kStandalone, policy.syscalls},
                                       out.options().backend));
  out.AddFile("plan", PackGuestPlan(StandalonePlan(policy, plan)));
  out.AddFile("run", RunScript(out));
  out.SetCommand(std::string(out.target()) +
                 (out.options().command.empty() ? "/run COMMAND..." : "/run"));

  VmSpec spec = DescribeVm(policy.vm, policy.limits);
  spec.boot_line += " loglevel=1";  // Only a panic may interrupt the workload's console output.
  spec.kernel = "kernel";
  spec.initrd = "initrd";
  spec.disks = {{"image", "image", true}, {"files", "files", false}, {"result", "result", false}};
  return spec;
}

std::string CgroupArguments(const char* version, const std::vector<CgroupSetting>& settings) {
  std::string line = std::string("  set -- --cgroup-version ") + version;
  for (const auto& [file, value] : settings)
    line += " \\\n    --cgroup " + ShellWord(file + "=" + value);
  return line + "\n";
}

}  // namespace

llvm::Error EmitFirecracker(Emission& out) {
  CORDON_ASSIGN(const VmSpec spec, EmitMachine(out, Component::kFirecracker));
  if (spec.cpus > kMaxFirecrackerCpus) {
    return out.Refuse(out.policy().vm.cpus->origin,
                      "gives at most " + std::to_string(kMaxFirecrackerCpus) + " processors");
  }
  CORDON_ASSIGN(const CgroupSettings cgroup,
                CgroupSettingsFor(MonitorLimits(spec, out.policy().limits)));
  out.AddFile("vm.json", FirecrackerConfig(spec));
  std::string script =
      ScriptStart("Usage: start FOLDER. Runs vm.json on the files there, under the jailer.");
  script += kJail;
  script += "if [ -e /sys/fs/cgroup/cgroup.controllers ]; then\n" +
            CgroupArguments("2", cgroup.v2) + "else\n" + CgroupArguments("1", cgroup.v1) + "fi\n";
  out.AddFile("start", script.append(kJailer));
  return llvm::Error::success();
}

llvm::Error EmitQemu(Emission& out) {
  CORDON_ASSIGN(const VmSpec spec, EmitMachine(out, Component::kQemu));
  std::string script =
      ScriptStart("Usage: start FOLDER [emulate]. Runs the machine on the files there.");
  script.append(kAccelerator).append("exec qemu-system-x86_64 \"$@\"");
  std::string option;
  for (const std::string& word : QemuArguments(spec)) {
    script += (word.starts_with('-') ? " \\\n  " : " ") + ShellWord(word);
    if (option == "-append") script += "\"$clock\"";
    option = word;
  }
  out.AddFile("start", script + "\n");
  return llvm::Error::success();
}

}  // namespace cordon
