#include "runtime-enforcer/monitor/covers/folder_watch.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "runtime-enforcer/sandbox/channel.h"

namespace cordon::enforcer {
namespace {

constexpr uint32_t kNameEvents = IN_CREATE | IN_MOVED_TO | IN_DELETE | IN_MOVED_FROM;
constexpr uint32_t kCloseEvents = IN_OPEN | IN_CLOSE;

}  // namespace

// The last close of an inotify instance waits for a grace period of the kernel, often 10 to 20 ms,
// which is longer than a whole short run. So the last reference is left in flight on a socket that
// only holds itself, and the kernel's collector of such cycles does the waiting.
FolderWatch::~FolderWatch() {
  std::array<int, 2> ends{};
  if (!inotify_ || ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return;
  const UniqueFd sender(ends[0]);
  const UniqueFd keeper(ends[1]);
  if (Send(sender.get(), {}, inotify_.get())) Send(sender.get(), {}, keeper.get());
  inotify_.Reset();
}

FolderWatch::Watched* FolderWatch::Add(const std::string& on_host, uint32_t mask) {
  if (!inotify_ && !is_partial_) inotify_.Reset(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  const int watch =
      inotify_ ? ::inotify_add_watch(fd(), on_host.c_str(), mask | IN_MASK_ADD | IN_DONT_FOLLOW)
               : -1;
  if (watch < 0) {
    is_partial_ |= !inotify_ || errno == ENOSPC || errno == ENOMEM;
    return nullptr;
  }
  Watched& watched = watched_[watch];
  // It has moved, or the host shows it in two places. The routes that no longer lead to it do no
  // harm, because a search looks at what is there now.
  watched.on_host = on_host;
  return &watched;
}

FolderWatch::Watched* FolderWatch::AddFolder(const std::string& on_host, Depth depth) {
  return Add(on_host, IN_ONLYDIR | IN_EXCL_UNLINK | kNameEvents |
                          (depth == Depth::kClosely ? kCloseEvents : 0));
}

void FolderWatch::AddFile(const std::string& on_host) {
  if (Watched* const watched = Add(on_host, IN_MODIFY | IN_EXCL_UNLINK)) watched->is_folder = false;
}

FolderWatch::Watched* FolderWatch::AddForReads(const std::string& on_host) {
  return Add(on_host, IN_OPEN | IN_ACCESS | IN_CREATE | IN_MOVED_TO);
}

void FolderWatch::Remove(int watch) { watched_.erase(watch); }

const FolderWatch::Watched* FolderWatch::Find(int watch) const {
  const auto found = watched_.find(watch);
  return found == watched_.end() ? nullptr : &found->second;
}

bool FolderWatch::HasEvents() const {
  int bytes = 0;
  return !drained_.empty() || (inotify_ && ::ioctl(fd(), FIONREAD, &bytes) == 0 && bytes > 0);
}

std::vector<FolderWatch::Event> FolderWatch::Read() {
  Drain();
  return std::exchange(drained_, {});
}

void FolderWatch::Drain() {
  std::array<char, 16384> buffer;
  // More than the kernel's default queue holds, so only a flood is cut short.
  for (int round = 0; round < 512 && inotify_; ++round) {
    const ssize_t size = ::read(fd(), buffer.data(), buffer.size());
    for (ssize_t at = 0; at < size;) {
      struct {
        int32_t watch;
        uint32_t mask, cookie, length;
      } header;
      static_assert(sizeof header == sizeof(inotify_event));
      std::memcpy(&header, &buffer[at], sizeof header);
      at += sizeof header;
      const bool is_listing =
          (header.mask & IN_ISDIR) != 0 && (header.mask & (kCloseEvents | IN_ACCESS)) != 0;
      if (!is_listing)
        drained_.push_back({header.watch, header.mask, header.length > 0 ? &buffer[at] : ""});
      at += header.length;
    }
    if (size < std::ssize(buffer) / 2) break;
  }
}

llvm::Expected<std::vector<int>> FolderWatch::HoldDescriptors() {
  if (!inotify_) return std::vector<int>();
  queue_signal_.Reset(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event readable{.events = EPOLLIN};
  std::array<int, 2> ends{};
  if (!queue_signal_ || ::epoll_ctl(queue_signal_.get(), EPOLL_CTL_ADD, fd(), &readable) != 0 ||
      ::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    return SysError("create", "the gateway's hold");
  }
  hold_outlet_.Reset(ends[0]);
  hold_inlet_.Reset(ends[1]);
  // The queue comes first. If the gateway finds it empty because we have read it, we hold by then.
  return std::vector{queue_signal_.get(), hold_outlet_.get()};
}

void FolderWatch::Hold() {
  if (hold_inlet_ && !held_) held_ = ::write(hold_inlet_.get(), "!", 1) == 1;
}

void FolderWatch::Release() {
  char byte = 0;
  if (hold_inlet_ && held_) held_ = ::read(hold_outlet_.get(), &byte, 1) < 0 && errno != EAGAIN;
}

void FolderWatch::Stop() {
  if (queue_signal_) ::epoll_ctl(queue_signal_.get(), EPOLL_CTL_DEL, fd(), nullptr);
}

}  // namespace cordon::enforcer
