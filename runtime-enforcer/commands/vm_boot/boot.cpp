#include "runtime-enforcer/commands/vm_boot/boot.h"

#include <poll.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

#include <climits>
#include <llvm/Support/MathExtras.h>

#include "runtime-enforcer/admission/config.h"
#include "runtime-enforcer/admission/program_version.h"
#include "runtime-enforcer/commands/vm_boot/host_files.h"
#include "runtime-enforcer/levels/microvm/vm_image/image_parts.h"
#include "runtime-enforcer/levels/microvm/vm_image/prepared.h"
#include "runtime-enforcer/levels/microvm/vm_image/vm_image.h"
#include "runtime-enforcer/levels/mount_facts.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/monitor/minimum.h"
#include "runtime-enforcer/services/overlay/overlay_service.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/helpers.h"
#include "support/own_installation.h"
#include "support/packing.h"
#include "support/text.h"

namespace cordon::enforcer::vm_boot {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint64_t kDefaultDiskBytes = uint64_t{4} << 30;
constexpr size_t kMaxFileBytes = size_t{1} << 30;
constexpr uint64_t kLeastUsualBytes = 128 << 20;
constexpr size_t kMaxRefusalsShown = 20;
// Extra time beyond the time limit, for booting and for sending the changes. The guest enforces the
// limit itself.
constexpr std::chrono::minutes kGrace(5);
constexpr std::chrono::milliseconds kMoment(20);
constexpr uint64_t kMaxBacklogBytes = 64 << 20;  // The backlog is kept on the host's disk.

struct Stop {
  int status;
  std::string message;
};

void Say(const std::string& text) { std::fprintf(stderr, "cordon: %s\n", text.c_str()); }

sigset_t AwaitedSignals() {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM})
    ::sigaddset(&set, signal);
  return set;
}

class Machine {
 public:
  explicit Machine(BootRequest request) : request_(std::move(request)), policy_(request_.policy) {}

  llvm::Expected<int> Run() {
    CORDON_TRY(CheckHostOfGuests());
    CORDON_TRY(CheckMonitor());
    // Root's files in another user's store would lock its owner out.
    struct stat store;
    const bool is_ours = ::stat(request_.store.c_str(), &store) == 0 && store.st_uid == ::geteuid();
    if (is_ours) CORDON_TRY(FindImage(""));
    const sigset_t awaited = AwaitedSignals();
    ::sigprocmask(SIG_BLOCK, &awaited, nullptr);
    CORDON_TRY(MakeWorkFolder());
    if (!is_ours) CORDON_TRY(FindImage(Folder() + "/pinned"));
    CORDON_TRY(Pack());
    CORDON_ASSIGN(ChildProcess monitor, Start());
    CORDON_ASSIGN(const std::optional<int> stopped, Watch(monitor));
    if (stopped) return *stopped;
    return Unpack();
  }

 private:
  std::string Folder() const { return work_.path() + "/machine"; }

  llvm::Error CheckMonitor() {
    const bool is_qemu = LeafOf(request_.target) == "qemu";
    emulates_ = request_.accept.Waive(Feature::kKvm);
    if (emulates_ && !is_qemu)
      return MakeError("Firecracker needs KVM; the target qemu can emulate");
    if (!emulates_ && ::access("/dev/kvm", R_OK | W_OK) != 0) {
      return MakeError(llvm::toString(SysError("open", "/dev/kvm")) +
                       "; the target qemu can emulate, which is no security boundary, with "
                       "--accept-missing kvm");
    }
    CORDON_ASSIGN(const std::string version,
                  AskVersion(is_qemu ? "qemu-system-x86_64" : "firecracker"));
    return CheckMinimum(policy_,
                        is_qemu ? Minimum::Component::kQemu : Minimum::Component::kFirecracker,
                        version, request_.accept);
  }

  llvm::Error FindImage(const std::string& copies) {
    CORDON_ASSIGN(image_, FindVmImage(policy_.vm, request_.store, copies));
    if (image_.root.path.empty()) {
      CORDON_ASSIGN(const auto prepared, ReadPrepared(VmFolder(request_.store)));
      if (prepared) image_.root = prepared->root;
    }
    if (image_.root.path.empty())
      return MakeError(
          "this target needs a root image; run `cordon vm prepare` without --kernel-only");
    return CheckMinimum(policy_, Minimum::Component::kKernel, image_.kernel_version,
                        request_.accept);
  }

  // Not in /tmp, which may be memory, or may refuse the devices that the jailer makes.
  llvm::Error MakeWorkFolder() {
    CORDON_ASSIGN(work_, TemporaryFolder::Make(TemporaryRoot("/var/tmp"), "cordon-vm-"));
    return MakeDirectories(Folder(), 0700);
  }

  llvm::Expected<OwnFiles> Own() const {
    OwnFiles own{request_.store, {ParentOf(request_.target)}, {work_.path()}, INT32_MAX};
    CORDON_ASSIGN(const OperatorConfig config, LoadOperatorConfig({}, request_.store));
    if (!config.file.empty()) own.hidden.push_back(config.file);
    if (const std::string images = VmFolder(request_.store); ::access(images.c_str(), F_OK) == 0)
      own.policy_files.push_back(images);
    std::ranges::move(OwnInstallation(), std::back_inserter(own.policy_files));
    return own;
  }

  llvm::Error Pack() {
    CORDON_ASSIGN(const std::string packed, ReadFile(request_.target + "/plan", kMaxFileBytes));
    CORDON_ASSIGN(const GuestPlan plan, UnpackGuestPlan(packed));
    GuestJob job{.argv = request_.command,
                 .disk = policy_.vm.disk ? policy_.vm.disk->value : kDefaultDiskBytes};
    changes_.folder = work_.path() + "/changes";
    changes_.started =
        std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
    CORDON_ASSIGN(changes_.guards, GuardsOf(policy_));
    CORDON_ASSIGN(const OwnFiles own, Own());
    CORDON_ASSIGN(steps_, ResolveFiles(plan, own, job));
    CORDON_TRY(CheckCeilings(policy_, steps_));
    CORDON_TRY(MakeDisks(job.disk));
    CORDON_TRY(MakeInitrd(packed, job));
    for (const auto& [name, file] :
         {std::pair{"/kernel", image_.kernel}, {"/image", image_.root}}) {
      if (::symlink(file.path.c_str(), (Folder() + name).c_str()) != 0)
        return SysError("create", Folder() + name);
    }
    return llvm::Error::success();
  }

  llvm::Error MakeDisks(uint64_t free_bytes) {
    const std::string tree = Folder() + "/tree";
    CORDON_TRY(CopyIn(steps_, tree));
    // ext4 reserves up to 2%. The guest fills any excess space.
    CORDON_TRY(WriteDisk(tree, Folder() + "/files", free_bytes + free_bytes / 32));
    CORDON_TRY(RemoveTree(tree));
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(Folder() + "/files", error);
    result_.Reset(::open((Folder() + "/result").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (error || !result_ || ::ftruncate(result_.get(), static_cast<off_t>(size)) != 0)
      return SysError("create", Folder() + "/result");
    return llvm::Error::success();
  }

  llvm::Error MakeInitrd(const std::string& plan, const GuestJob& job) const {
    std::string initrd;
    if (!image_.initrd.path.empty()) {
      CORDON_ASSIGN(initrd, ReadFile(image_.initrd.path, kMaxFileBytes));
      initrd.resize(llvm::alignTo(initrd.size(), 4));
    }
    CORDON_ASSIGN(const std::string helper, FindHelper("standalone-init"));
    CORDON_ASSIGN(std::string init, ReadFile(helper, kMaxFileBytes));
    Packer packer;
    packer(job);
    const std::array<CpioFile, 3> files = {
        {{"init", 0755, std::move(init)}, {"plan", 0600, plan}, {"job", 0600, packer.bytes()}}};
    return ReplaceFile(Folder() + "/initrd", initrd + Cpio(files), 0600);
  }

  // The console is a file, because Firecracker drops what a full pipe does not take.
  llvm::Expected<ChildProcess> Start() {
    const std::string path = Folder() + "/console";
    const UniqueFd output(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    console_.Reset(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (!output || !console_) return SysError("create", path);
    std::vector<std::string> words = {"/bin/sh", request_.target + "/start", Folder()};
    if (emulates_) words.emplace_back("emulate");
    return ChildProcess::Spawn(words, {.descriptors = {{STDIN_FILENO, ChildOptions::kDevNull},
                                                       {STDOUT_FILENO, output.get()}},
                                       .close_others = true,
                                       .death_signal = SIGTERM});
  }

  uint64_t Written() const {
    struct stat status{};
    ::fstat(console_.get(), &status);
    return status.st_size;
  }

  uint64_t Backlog() const {
    const std::optional<Setting<uint64_t>>& limit = policy_.limits.output;
    return std::min(Written(), limit ? limit->value : UINT64_MAX) - relayed_;
  }

  // Relays output for a short time, and never waits longer for its reader. Returns an exit status
  // if a signal came or the reader has gone.
  std::optional<int> Relay() {
    const Clock::time_point until = Clock::now() + kMoment;
    pollfd output{STDOUT_FILENO, POLLOUT};
    std::array<char, PIPE_BUF> buffer;
    while (Backlog() > 0 && Clock::now() < until && ::poll(&output, 1, kMoment.count()) > 0) {
      const ssize_t count =
          ::read(console_.get(), buffer.data(), std::min<uint64_t>(buffer.size(), Backlog()));
      if (count <= 0) return kExitCannotGoOn;
      const std::string_view bytes(buffer.data(), count);
      if (llvm::errorToBool(WriteAll(STDOUT_FILENO, bytes, "standard output")))
        return 128 + SIGPIPE;
      relayed_ += count;
    }
    ::fallocate(console_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                static_cast<off_t>(relayed_));
    const sigset_t awaited = AwaitedSignals();
    const timespec pause{0, Backlog() > 0 ? 0 : std::chrono::nanoseconds(kMoment).count()};
    const int signal = ::sigtimedwait(&awaited, nullptr, &pause);
    if (signal > 0 && signal != SIGCHLD) return 128 + signal;
    return std::nullopt;
  }

  std::optional<Stop> PassedBound(Clock::duration elapsed) const {
    const Limits& limits = policy_.limits;
    if (limits.output && Written() > limits.output->value) {
      return Stop{128 + SIGKILL,
                  "stopped at the output limit of " + Printable(limits.output->origin.ToString())};
    }
    if (limits.time && elapsed - kGrace > limits.time->value) {
      return Stop{kExitTimeLimit, "the guest went on past the time limit of " +
                                      Printable(limits.time->origin.ToString())};
    }
    if (Backlog() > kMaxBacklogBytes)
      return Stop{kExitCannotGoOn, "stopped, because 64 MiB of output was waiting to be read"};
    return std::nullopt;
  }

  // Returns an exit status if the machine had to be stopped, or its VMM failed.
  llvm::Expected<std::optional<int>> Watch(ChildProcess& monitor) {
    const Clock::time_point begun = Clock::now();
    std::optional<int> interrupt;
    std::optional<Stop> stop;
    bool ended = false;
    while (!interrupt && !stop && !ended) {
      interrupt = Relay();
      ended = monitor.EndsWithin({});
      stop = PassedBound(Clock::now() - begun);
    }
    if (!ended) monitor.Signal(SIGTERM);
    CORDON_ASSIGN(const ChildExit exit, monitor.Wait());
    while (!interrupt && Backlog() > 0) interrupt = Relay();
    if (interrupt) return interrupt;
    if (!stop && !exit.ok()) {
      stop = Stop{kExitCannotGoOn,
                  "the machine's monitor " + exit.Describe() + ", so no file was changed"};
    }
    if (!stop) return std::nullopt;
    Say(stop->message);
    return stop->status;
  }

  llvm::Expected<int> Unpack() {
    ResultHeader header;
    if (::pread(result_.get(), &header, sizeof header, 0) != sizeof header ||
        header.magic != ResultHeader::kMagic) {
      return MakeError(std::string("the guest stopped without a result, so no file was changed") +
                       (policy_.vm.memory && policy_.vm.memory->value < kLeastUsualBytes
                            ? "; its kernel may need more `memory` in vm { }"
                            : ""));
    }
    CORDON_ASSIGN(const std::vector<std::string> refusals,
                  CopyOut(result_.get(), steps_, changes_));
    if (refusals.empty()) return header.status & 0xff;
    llvm::consumeError(RemoveTree(Folder()));
    for (size_t i = 0; i < std::min(refusals.size(), kMaxRefusalsShown); ++i)
      Say("left out " + refusals[i]);
    return MakeError("the command exited with " + std::to_string(header.status) + ", and " +
                     std::to_string(refusals.size()) +
                     " of its changes were left out; the files that it wrote are in " +
                     Quoted(work_.Keep()));
  }

  BootRequest request_;
  const Policy& policy_;
  bool emulates_ = false;
  VmImage image_;
  TemporaryFolder work_;
  std::vector<MountStep> steps_;
  overlay::ChangeSet changes_;
  UniqueFd result_;
  UniqueFd console_;
  uint64_t relayed_ = 0;
};

}  // namespace

llvm::Expected<int> Boot(BootRequest request) { return Machine(std::move(request)).Run(); }

}  // namespace cordon::enforcer::vm_boot
