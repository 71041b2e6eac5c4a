#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>

#include "compiler/policy/evaluate.h"
#include "compiler/targets/cgroup.h"
#include "runtime-enforcer/inside/standalone_init/guest.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/command.h"
#include "runtime-enforcer/sandbox/covers.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/identity.h"
#include "runtime-enforcer/sandbox/landlock.h"
#include "runtime-enforcer/sandbox/sandbox.h"
#include "support/child_process.h"
#include "support/files.h"

namespace cordon::enforcer::vm_boot {
namespace {

llvm::Error Put(const std::string& path, const std::string& text) {
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file ? WriteAll(file.get(), text, path) : SysError("write", path);
}

// The file by which the workload joins the group.
llvm::Expected<UniqueFd> MakeCgroup(const Limits& limits) {
  const std::string group = "/sys/fs/cgroup/workload/";
  CORDON_ASSIGN(const CgroupSettings settings, CgroupSettingsFor(limits));
  CORDON_TRY(MakeDirectories(group, 0755));
  for (const auto& [file, value] : settings.v2) {
    if (file == "memory.swap.max") continue;  // The guest has no swap.
    CORDON_TRY(Put(group + "../cgroup.subtree_control", "+" + file.substr(0, file.find('.'))));
    CORDON_TRY(Put(group + file, value));
  }
  UniqueFd members(::open((group + "cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC));
  if (!members) return SysError("join", group);
  return members;
}

llvm::Error AddFiles(const GuestPlan& plan, const GuestJob& job, LaunchSpec& launch) {
  const Policy& policy = plan.policy;
  std::vector<Mount> mounts = policy.mounts;
  for (size_t i = plan.disks.size(); i-- > 0;) {
    if (job.sources[i].empty()) {
      mounts.erase(mounts.begin() + plan.disks[i]);
    } else {
      mounts[plan.disks[i]].source = {Path::Base::kRoot, job.sources[i].substr(1)};
    }
  }
  Host host = job.host;
  host.is_root = true;
  std::vector<EnvRule> unused;
  ApplyIdentity(policy, host, mounts, unused);
  std::vector<Cover> covers = policy.covers;
  covers.insert(covers.end(), job.covers.begin(), job.covers.end());

  CORDON_ASSIGN(const MountTable table, MountTable::Read());
  CORDON_ASSIGN(launch.mounts, ResolveMounts(mounts, policy.lineage, host, table));
  // A fresh guest has no socket to look for.
  const OwnFiles own{"/sys/fs/cgroup", {}, {}, INT32_MAX, launch.capabilities};
  CORDON_TRY(AddCovers(covers, own, host, table, launch.mounts).takeError());
  launch.workdir.value = DefaultWorkdir(launch.mounts, host);
  if (policy.workdir) {
    launch.workdir.origin = policy.workdir->origin;
    CORDON_ASSIGN(launch.workdir.value, host.Inside(policy.workdir->value));
  }
  return llvm::Error::success();
}

// False at the end of the output.
bool Relay(int output) {
  std::array<char, 4096> buffer;
  const ssize_t count = ::read(output, buffer.data(), buffer.size());
  return count > 0 && !llvm::errorToBool(WriteAll(
                          STDOUT_FILENO, {buffer.data(), static_cast<size_t>(count)}, "console"));
}

llvm::Expected<Message> AwaitEnd(Sandbox& sandbox, int output) {
  EventLoop loop;
  std::optional<Message> end;
  loop.Watch(output, POLLIN, [&] {
    if (!Relay(output)) loop.Unwatch(output);
    return llvm::Error::success();
  });
  loop.Watch(sandbox.channel(), POLLIN, [&]() -> llvm::Error {
    using enum Message::Kind;
    const std::optional<Received> received = Receive(sandbox.channel());
    if (!received) return MakeError("the sandbox's init has gone");
    const Message::Kind kind = received->message.kind;
    if (kind == kEnded || kind == kTimedOut || kind == kFailed) end = received->message;
    return kind == kWorkloadReady ? sandbox.Release() : llvm::Error::success();
  });
  while (!end) CORDON_TRY(loop.RunOnce());
  return *end;
}

// The workload writes to a pipe, so it has no terminal.
llvm::Expected<std::unique_ptr<Sandbox>> Start(const LaunchSpec& launch, UniqueFd& output) {
  std::array<int, 2> ends{};
  const UniqueFd console(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  if (!console || ::pipe2(ends.data(), O_CLOEXEC) != 0) return SysError("create", "a pipe");
  output.Reset(ends[0]);
  const UniqueFd input(ends[1]);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(input.get(), stream);
  llvm::Expected<std::unique_ptr<Sandbox>> sandbox = Sandbox::Start(launch);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(console.get(), stream);
  return sandbox;
}

int StatusOf(const Message& end, const LaunchSpec& launch, const Limits& limits) {
  if (end.kind == Message::Kind::kEnded) return ChildExit{end.value}.ShellCode();
  if (end.kind == Message::Kind::kTimedOut) {
    std::fprintf(stderr, "cordon: stopped at the time limit of %s\n",
                 limits.time->origin.ToString().c_str());
    return kExitTimeLimit;
  }
  std::fprintf(stderr, "cordon: error: %s\n", Explain(end.failure, launch).c_str());
  const LaunchStep step = end.failure.step;
  if (step != LaunchStep::kFindCommand && step != LaunchStep::kExecute) return kExitCannotGoOn;
  return end.failure.error == ENOENT ? kExitNotFound : kExitCannotExecute;
}

}  // namespace

llvm::Expected<int> RunWorkload(const GuestPlan& plan, const GuestJob& job) {
  const Policy& policy = plan.policy;
  const Limits& limits = policy.limits;
  LaunchSpec launch{.argv = job.argv,
                    .env = job.env,
                    .candidates = Candidates(job.argv.front(), job.env),
                    .capabilities = GrantedCapabilities(policy),
                    .landlock_abi = LandlockAbi(),
                    .filter = plan.filter,
                    .mode = FilterMode::kStandalone};
  if (policy.user) launch.user = policy.user->value.uid;
  if (policy.hostname) launch.hostname = policy.hostname->value;
  if (limits.time) launch.time_limit = limits.time->value;
  CORDON_TRY(AddFiles(plan, job, launch));

  constexpr rlimit kMostFiles{1 << 20, 1 << 20};  // The kernel's fs.nr_open.
  if (::setrlimit(RLIMIT_NOFILE, &kMostFiles) != 0) return SysError("set", "RLIMIT_NOFILE");
  launch.max_files = limits.files ? std::min(limits.files->value, kMostFiles.rlim_max) : 4096;
  if (limits.file_size) {
    const rlim_t most = std::min<rlim_t>(limits.file_size->value, INT64_MAX);
    launch.hooks.push_back({ChildHook::When::kWorkload, "limit the size of files", {}, [most] {
                              const rlimit limit{most, most};
                              return ::setrlimit(RLIMIT_FSIZE, &limit) == 0;
                            }});
  }
  CORDON_ASSIGN(const UniqueFd members, MakeCgroup(limits));
  launch.hooks.push_back({ChildHook::When::kWorkload, "join the cgroup", {members.get()}, [&] {
                            return ::write(members.get(), "0", 1) == 1;
                          }});

  UniqueFd output;
  CORDON_ASSIGN(const std::unique_ptr<Sandbox> sandbox, Start(launch, output));
  CORDON_ASSIGN(const Message end, AwaitEnd(*sandbox, output.get()));
  sandbox->End();
  while (Relay(output.get())) {
  }
  return StatusOf(end, launch, limits);
}

}  // namespace cordon::enforcer::vm_boot
