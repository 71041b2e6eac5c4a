#include "runtime-enforcer/levels/gvisor/runsc_streams.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "runtime-enforcer/levels/gvisor/outer_sandbox.h"
#include "support/text.h"

namespace cordon::enforcer::gvisor {
namespace {

constexpr off_t kRunscOutputBytes = 64 << 10;

bool Listen(int socket) {
  sockaddr_un address{AF_UNIX};
  std::strncpy(address.sun_path, kListenerPath, sizeof address.sun_path - 1);
  return ::bind(socket, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 &&
         ::listen(socket, 1) == 0;
}

// A file that cannot grow, so that runsc never waits for a reader and cannot fill the memory.
UniqueFd MakeOutputFile() {
  UniqueFd file(::memfd_create("runsc", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool ready = file && ::ftruncate(file.get(), kRunscOutputBytes) == 0 &&
                     ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SEAL) == 0;
  return ready ? std::move(file) : UniqueFd();
}

}  // namespace

llvm::Error RunscStreams::Open(LaunchSpec& launch) {
  streams_ = MakeSocketPair();
  output_ = MakeOutputFile();
  if (launch.terminal) {
    listener_.Reset(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    launch.hooks.push_back({ChildHook::When::kInit,
                            "listen for gVisor's init",
                            {listener_.get()},
                            [socket = listener_.get()] { return Listen(socket); }});
  } else {
    channel_ = MakeSocketPair();
  }
  if (!streams_.far || !output_ || (!listener_ && !channel_.far))
    return SysError("create", "the channel to gVisor");

  // The streams are taken only now, because a terminal or a limit on output may have replaced them.
  const auto hand_over = [inlet = streams_.far.get(), input = channel_.far.get(),
                          output = output_.get()] {
    const int terminal = input < 0 ? ::open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;
    // The terminal's signals would end runsc. The outer sandbox's init passes them to the monitor.
    if (input < 0 && (terminal < 0 || ::tcsetpgrp(terminal, 1) != 0)) return false;
    // runsc takes any one of its three streams for the terminal.
    const int rest = input < 0 ? terminal : output;
    return SendWithDescriptors(inlet, "!", std::array{0, 1, 2}) == 1 &&
           ::dup2(input < 0 ? terminal : input, STDIN_FILENO) >= 0 &&
           ::dup2(rest, STDOUT_FILENO) >= 0 && ::dup2(rest, STDERR_FILENO) >= 0;
  };
  launch.hooks.push_back({ChildHook::When::kWorkload,
                          "hand the standard streams to gVisor",
                          {streams_.far.get(), output_.get()},
                          hand_over});
  if (channel_.far) launch.hooks.back().descriptors.push_back(channel_.far.get());
  return llvm::Error::success();
}

void RunscStreams::AwaitStreams(LiveRun& run,
                                std::function<llvm::Error(std::vector<UniqueFd>)> take) {
  channel_.far.Reset();
  streams_.far.Reset();
  run.Watch(streams_.near.get(), POLLIN, [this, &run, take = std::move(take)]() -> llvm::Error {
    run.Unwatch(streams_.near.get());
    RawChannel outlet(std::move(streams_.near), 0);
    outlet.Fill();
    std::vector<UniqueFd> streams = outlet.TakeDescriptors();
    // If the streams are missing, the outer sandbox's init reports why.
    return streams.size() == 3 ? take(std::move(streams)) : llvm::Error::success();
  });
}

llvm::Error RunscStreams::AwaitChannel(LiveRun& run, std::function<llvm::Error(UniqueFd)> take) {
  if (!listener_) return take(std::move(channel_.near));
  // Init connects before the command starts, so the workload cannot get there first.
  run.Watch(listener_.get(), POLLIN, [this, &run, take = std::move(take)]() -> llvm::Error {
    UniqueFd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) return SysError("accept", "gVisor's init");
    run.Unwatch(listener_.get());
    ::shutdown(listener_.get(), SHUT_RDWR);
    listener_.Reset();
    return take(std::move(socket));
  });
  return llvm::Error::success();
}

void RunscStreams::OpenLog(const std::string& root) {
  log_.Reset(::open((root + kLogPath).c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
}

// runsc's child processes write their errors only to the log.
std::string RunscStreams::Complaint() const {
  for (const UniqueFd* const file : {&log_, &output_}) {
    std::array<char, 1024> text{};
    if (::pread(file->get(), text.data(), text.size() - 1, 0) <= 0 || text[0] == '\0') continue;
    llvm::StringRef line = llvm::StringRef(text.data()).split('\n').first;
    if (line.consume_front(R"({"msg":")")) line = line.split(R"(","level":)").first;
    return ", saying: " + Printable(line.str());
  }
  return "";
}

}  // namespace cordon::enforcer::gvisor
