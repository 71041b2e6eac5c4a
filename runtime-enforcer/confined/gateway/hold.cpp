#include "runtime-enforcer/confined/gateway/hold.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "runtime-enforcer/confined/gateway/loop.h"
#include "support/packing.h"

namespace cordon::enforcer {
namespace {

class LapseFeed {
 public:
  LapseFeed(UniqueFd socket, NetworkRules& rules)
      : socket_(std::move(socket)), rules_(rules), trigger_([this] { Receive(); }) {
    trigger_.Watch(socket_.get(), true, false);
  }

  // False once the monitor's end has closed, since a lapse could then go untold.
  bool Receive() {
    static std::array<char, 32 << 10> message;
    while (true) {
      const ssize_t size = ::recv(socket_.get(), message.data(), message.size(), MSG_DONTWAIT);
      if (size < 0 && errno == EAGAIN) return true;
      if (size <= 0) break;
      Lapse& lapse = rules_.lapses.emplace_back();
      CORDON_CHECK(Unpack({message.data(), static_cast<size_t>(size)}, lapse),
                   "the monitor sends lapses");
      has_news = true;
    }
    trigger_.Stop();
    return false;
  }

  const Lapse& latest() const { return rules_.lapses.back(); }

  bool has_news = false;

 private:
  UniqueFd socket_;
  NetworkRules& rules_;
  Trigger trigger_;
};

std::vector<UniqueFd> holds;
LapseFeed* lapse_feed = nullptr;  // It lasts as long as the process.

bool IsSocket(int descriptor) {
  int type = 0;
  socklen_t size = sizeof type;
  return ::getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0;
}

}  // namespace

void SetHolds(std::vector<UniqueFd> descriptors, NetworkRules& rules) {
  for (UniqueFd& descriptor : descriptors) {
    if (IsSocket(descriptor.get())) {
      lapse_feed = new LapseFeed(std::move(descriptor), rules);
    } else {
      holds.push_back(std::move(descriptor));
    }
  }
  const auto lasts = [](const HostRule& rule) { return rule.until_read.empty(); };
  CORDON_CHECK(lapse_feed != nullptr || std::ranges::all_of(rules.hosts, lasts),
               "the monitor watches the files of an `until read`");
}

bool MayForward() {
  constexpr timespec kPause{0, 50'000};
  for (const UniqueFd& hold : holds) {
    // Nothing tells of a descriptor that has stopped being readable.
    for (pollfd state{hold.get(), POLLIN}; ::poll(&state, 1, 0) != 0;) {
      if ((state.revents & ~POLLIN) != 0) return false;
      ::ppoll(nullptr, 0, &kPause, nullptr);
    }
  }
  return lapse_feed == nullptr || lapse_feed->Receive();
}

size_t SafeToRead(int socket, size_t most) {
  if (lapse_feed == nullptr) return most;
  int waiting = 0;
  if (::ioctl(socket, FIONREAD, &waiting) != 0 || waiting == 0) {
    // What is there is the stream's end, an error, or the byte after an urgent one.
    pollfd state{socket, POLLIN};
    if (::poll(&state, 1, 0) != 1) return 0;
    waiting = 1;
  }
  // If this fails, so does the caller's own call after its read.
  MayForward();
  return lapse_feed->has_news ? 0 : std::min<size_t>(waiting, most);
}

const Lapse* TakeLapse() {
  return lapse_feed != nullptr && std::exchange(lapse_feed->has_news, false) ? &lapse_feed->latest()
                                                                             : nullptr;
}

}  // namespace cordon::enforcer
