#include "runtime-enforcer/levels/microvm/vmm_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/levels/microvm/helper_filters.h"
#include "runtime-enforcer/os/pending_signal.h"
#include "runtime-enforcer/protocols/microvm/protocol.h"
#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/covers.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/landlock.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kKeptBytes = 8192;
constexpr size_t kShownLines = 12;
constexpr int kTicksPerSecond = 10;

Path Absolute(const std::string& path) { return {.rest = path.substr(1)}; }

std::vector<Mount> MountsFor(const VmmLaunch& launch) {
  std::vector<Mount> mounts;
  std::vector<std::string> readable = {"/usr", "/lib", "/lib64", "/etc/ld.so.cache",
                                       launch.command.argv.front()};
  std::ranges::copy(launch.command.readable, std::back_inserter(readable));
  for (const std::string& path : readable) {
    const auto holds = [&](const Mount& mount) { return IsWithin(path, mount.target.ToString()); };
    if (std::ranges::none_of(mounts, holds))
      mounts.push_back({.source = Absolute(path), .target = Absolute(path), .optional = true});
  }
  mounts.push_back({.kind = MountKind::kTmpfs,
                    .target = Absolute(kVmFolder),
                    .noexec = true,
                    .size = launch.folder_mib << 20});
  for (const auto& [source, target] : {std::pair{launch.kernel, kVmKernel},
                                       {launch.initrd, kVmInitrd},
                                       {launch.image, kVmImage}}) {
    if (!source.empty())
      mounts.push_back({.source = Absolute(source), .target = Absolute(target), .noexec = true});
  }
  // Another run may remove it at any time.
  if (!launch.snapshot.empty()) {
    mounts.push_back({.source = Absolute(launch.snapshot), .target = Absolute(kVmSnapshot)});
    mounts.back().noexec = mounts.back().optional = true;
  }
  for (const auto& [path, content] : launch.command.files)
    mounts.push_back({.kind = MountKind::kFile, .target = Absolute(path), .content = content});
  for (const std::string& path : launch.devices)
    mounts.push_back({MountKind::kDevice, Absolute(path), Absolute(path)});
  return mounts;
}

// The socket was made outside, so the sandbox has only its name.
ChildHook Listen(int socket, int port) {
  sockaddr_un address{AF_UNIX};
  (kVmChannel + ("_" + std::to_string(port))).copy(address.sun_path, sizeof address.sun_path - 1);
  return {ChildHook::When::kInit, "listen for the guest", {socket}, [socket, address] {
            return ::bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
                       0 &&
                   ::listen(socket, 1) == 0;
          }};
}

}  // namespace

llvm::Error VmmProcess::Describe(VmmLaunch& launch, int console) {
  const Host host{.cwd = "/", .is_root = ::geteuid() == 0};
  CORDON_ASSIGN(const MountTable table, MountTable::Read());
  CORDON_ASSIGN(spec_.mounts, ResolveMounts(MountsFor(launch), {}, host, table));
  // This step mounts nothing. It only tells Landlock about the sockets.
  spec_.mounts.push_back(
      {.kind = MountStep::Kind::kSocket, .target = kVmFolder, .unmounted = true});
  CORDON_ASSIGN(const std::vector<MountStep> covers, PlainCovers({}, host, spec_.mounts));
  std::ranges::copy(covers, std::back_inserter(spec_.mounts));
  if (const MountStep& holder = Providing(spec_.mounts, launch.store); holder.ShowsHostFiles())
    spec_.mounts.push_back({.kind = MountStep::Kind::kHide, .target = launch.store});
  spec_.workdir.value = kVmFolder;
  spec_.argv = launch.command.argv;
  spec_.candidates = {spec_.argv.front()};
  spec_.landlock_abi = LandlockAbi();
  spec_.mode = FilterMode::kStandalone;
  spec_.filter = VmmFilter();
  ::sigemptyset(&spec_.signal_mask);

  spec_.hooks = std::move(launch.hooks);
  for (size_t i = 0; i < listeners_.size(); ++i) {
    listeners_.at(i).Reset(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!listeners_.at(i)) return SysError("create", "the guest's channel");
    spec_.hooks.push_back(Listen(listeners_.at(i).get(), static_cast<int>(i) + 1));
  }
  spec_.hooks.push_back({ChildHook::When::kInit, "give the VMM its streams", {console}, [console] {
                           const int input = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
                           return ::dup2(input, STDIN_FILENO) >= 0 &&
                                  ::dup2(console, STDOUT_FILENO) >= 0 &&
                                  ::dup2(console, STDERR_FILENO) >= 0;
                         }});
  if (const RunGroup* const group = launch.group) {
    spec_.hooks.push_back({ChildHook::When::kWorkload, "join the VMM's cgroups",
                           group->SelfDescriptors(), [group] { return group->JoinV1(); }});
  }
  return llvm::Error::success();
}

llvm::Expected<std::unique_ptr<VmmProcess>> VmmProcess::Start(VmmLaunch launch) {
  std::unique_ptr<VmmProcess> vmm(new VmmProcess);
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return SysError("create", "a pipe");
  vmm->console_.Reset(ends[0]);
  const UniqueFd inlet(ends[1]);
  ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  CORDON_TRY(vmm->Describe(launch, inlet.get()));
  CORDON_ASSIGN(vmm->sandbox_, Sandbox::Start(vmm->spec_));
  vmm->init_.Reset(static_cast<int>(::syscall(SYS_pidfd_open, vmm->sandbox_->init(), 0)));
  if (!vmm->init_) return SysError("start", "the VMM");
  CORDON_TRY(vmm->Release(launch.group));
  return vmm;
}

llvm::Error VmmProcess::Release(const RunGroup* group) {
  for (int ready = 0; ready < 2; ++ready) {
    const std::optional<Received> received = Receive(channel());
    if (!received) return MakeError("the VMM's sandbox was killed");
    const Message& message = received->message;
    if (message.kind == Message::Kind::kWorkloadReady) {
      const std::string folder = "/proc/" + std::to_string(received->sender) + "/root" + kVmFolder;
      folder_.Reset(::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
      if (group != nullptr) CORDON_TRY(group->AddToV2(received->sender));
    } else if (message.kind != Message::Kind::kInitReady) {
      return MakeError("cannot confine the VMM: " + Explain(message.failure, spec_));
    }
  }
  return sandbox_->Release();
}

std::string VmmProcess::OnHost(const std::string& file) const {
  return "/proc/self/fd/" + std::to_string(folder_.get()) + "/" + LeafOf(file);
}

llvm::Expected<UniqueFd> VmmProcess::AcceptOrders() {
  const UniqueFd listener = TakeListener(vm::kOrderPort);
  std::array<pollfd, 2> waits = {{{listener.get(), POLLIN}, {channel(), POLLIN}}};
  ::poll(waits.data(), waits.size(), std::chrono::milliseconds(kLongestSnapshotWait).count());
  if (waits[0].revents == 0) return MakeError("the VMM did not connect for its orders");
  UniqueFd orders(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!orders) return SysError("accept", "the VMM's control socket");
  return orders;
}

// Counts ticks, so that time during which the monitor was stopped does not count against the guest.
VmmProcess::Answer VmmProcess::AwaitGuest(int number, bool wake, std::chrono::seconds limit) {
  UniqueFd& port = listeners_.at(number - 1);
  for (bool connected = false; seconds_waited() < limit.count();) {
    if (PendingEndSignal()) return Answer::kInterrupted;
    std::array<pollfd, 2> waits = {{{port.get(), POLLIN}, {channel(), POLLIN}}};
    if (::poll(waits.data(), waits.size(), 1000 / kTicksPerSecond) <= 0) ++ticks_waited_;
    ReadConsole();
    if (waits[1].revents != 0) break;
    if (waits[0].revents == 0) continue;
    if (char byte = 0; connected)
      return ::recv(port.get(), &byte, 1, MSG_PEEK) == 1 ? Answer::kSpoke : Answer::kSilent;
    UniqueFd socket(::accept4(port.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) break;
    port = std::move(socket);
    connected = true;
    if (wake)
      vm::PacketChannel(UniqueFd(::fcntl(port.get(), F_DUPFD_CLOEXEC, 0)), 0).Send(vm::Wake{});
  }
  return Answer::kSilent;
}

int VmmProcess::seconds_waited() const { return ticks_waited_ / kTicksPerSecond; }

bool VmmProcess::ReadConsole() {
  std::array<char, 64 << 10> buffer;
  const ssize_t count = ::read(console_.get(), buffer.data(), buffer.size());
  if (count > 0) last_words_.append(buffer.data(), count);
  if (last_words_.size() > kKeptBytes) last_words_.erase(0, last_words_.size() - kKeptBytes);
  return count != 0;
}

std::string VmmProcess::PostMortem() {
  std::string text;
  // The VMM's sockets close a moment before its init can report how it ended.
  pollfd ended{channel(), POLLIN};
  if (const auto last = ::poll(&ended, 1, 200) > 0 ? Receive(channel()) : std::nullopt) {
    const Message& message = last->message;
    if (message.kind == Message::Kind::kFailed) {
      text = ": " + Explain(message.failure, spec_);
    } else if (message.kind == Message::Kind::kEnded && WIFSIGNALED(message.value)) {
      text = ": the VMM was killed by signal " + std::to_string(WTERMSIG(message.value));
    }
  }
  End();
  ReadConsole();
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::SplitString(last_words_, lines, "\r\n");
  // After a panic come the registers and the stack, which would push its cause out of sight.
  const auto* const panic =
      llvm::find_if(lines, [](auto line) { return line.contains("panic - "); });
  if (panic != lines.end()) lines.truncate(panic - lines.begin() + 1);
  if (!lines.empty()) text += "; the last lines of its console:";
  for (const llvm::StringRef line : llvm::ArrayRef<llvm::StringRef>(lines).take_back(kShownLines))
    text += "\n  " + Printable(line);
  return text;
}

void VmmProcess::End() {
  if (!init_) return;
  ::syscall(SYS_pidfd_send_signal, init_.get(), SIGKILL, nullptr, 0);
  siginfo_t ended{};
  ::waitid(P_PIDFD, init_.get(), &ended, WEXITED);
  init_.Reset();
  sandbox_->Reaped({});
}

}  // namespace cordon::enforcer
