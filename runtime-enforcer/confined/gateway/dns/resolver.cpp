#include "runtime-enforcer/confined/gateway/dns/resolver.h"

// What replaces ares_query is newer than the oldest c-ares that we build with.
#define CARES_NO_DEPRECATED

#include <ares.h>
#include <poll.h>

#include <algorithm>

#include "runtime-enforcer/confined/gateway/dns/dns_message.h"
#include "runtime-enforcer/os/socket_address.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxEntries = 4096;
constexpr size_t kMaxAddresses = 16;
constexpr int kMaxCachedSeconds = 30;

int ReadServices(const unsigned char* reply, int size, std::vector<std::string>& records) {
  ares_srv_reply* found = nullptr;
  const int status = ::ares_parse_srv_reply(reply, size, &found);
  for (const ares_srv_reply* each = found; each != nullptr; each = each->next)
    records.push_back(ServiceRecord(each->priority, each->weight, each->port, each->host));
  ::ares_free_data(found);
  std::erase(records, "");
  return status;
}

int ReadTexts(const unsigned char* reply, int size, std::vector<std::string>& records) {
  ares_txt_ext* found = nullptr;
  const int status = ::ares_parse_txt_reply_ext(reply, size, &found);
  for (const ares_txt_ext* each = found; each != nullptr; each = each->next) {
    if (each->record_start != 0 || records.empty()) records.emplace_back();
    (records.back() += static_cast<char>(each->length)).append(each->txt, each->txt + each->length);
  }
  ::ares_free_data(found);
  return status;
}

}  // namespace

Resolver::Resolver() : timer_([this] { Process(ARES_SOCKET_BAD); }) {}

llvm::Error Resolver::Start() {
  ares_options options{};
  options.timeout = 2000;
  options.tries = 2;
  options.sock_state_cb_data = this;
  options.sock_state_cb = [](void* self, ares_socket_t fd, int readable, int writable) {
    static_cast<Resolver*>(self)->WatchSocket(fd, readable != 0, writable != 0);
  };
  const int status = ::ares_init_options(
      &channel_, &options, ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
  if (status == ARES_SUCCESS) return llvm::Error::success();
  return MakeError(llvm::Twine("cannot read the host's resolver settings: ") +
                   ::ares_strerror(status));
}

Resolver::Entry* Resolver::Join(const std::string& name, uint16_t type,
                                const std::shared_ptr<Callback>& callback) {
  // A callback that is running may hold a reference into the map, so it is trimmed by the timer.
  if (entries_.size() >= kMaxEntries) timer_.After({});
  if (entries_.size() >= 2 * kMaxEntries) {
    (*callback)({{}, "too many lookups at once"});
    return nullptr;
  }
  Entry& entry = entries_[{name, type}];
  entry.type = type;
  if (!entry.pending && SteadyClock::now() < entry.expiry) {
    (*callback)(entry.result);
    return nullptr;
  }
  std::erase_if(entry.waiting, [](const auto& waiter) { return waiter.expired(); });
  entry.waiting.push_back(callback);
  return std::exchange(entry.pending, true) ? nullptr : &entry;
}

void Resolver::Resolve(const std::string& name, const std::shared_ptr<Callback>& callback) {
  Entry* const entry = Join(name, 0, callback);
  if (entry == nullptr) return;
  const ares_addrinfo_hints hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  const auto complete = [](void* self, int status, int /*timeouts*/, ares_addrinfo* found) {
    Complete(*static_cast<Entry*>(self), status, found);
  };
  ::ares_getaddrinfo(channel_, name.c_str(), nullptr, &hints, complete, entry);
  if (entry->pending) timer_.After({});
}

void Resolver::Query(const std::string& name, uint16_t type,
                     const std::shared_ptr<Callback>& callback) {
  constexpr int kInternetClass = 1;
  Entry* const entry = Join(name, type, callback);
  if (entry == nullptr) return;
  const auto complete = [](void* self, int status, int /*timeouts*/, unsigned char* reply,
                           int size) {
    Entry& done = *static_cast<Entry*>(self);
    Result result;
    if (status == ARES_SUCCESS)
      status =
          (done.type == DnsQuery::kSrv ? ReadServices : ReadTexts)(reply, size, result.records);
    result.no_such_name = status == ARES_ENOTFOUND;
    if (status != ARES_SUCCESS && status != ARES_ENODATA && !result.no_such_name)
      result.error =
          std::string("the host's name server gave no answer: ") + ::ares_strerror(status);
    Settle(done, result, result.records.empty() ? 1 : kMaxCachedSeconds);
  };
  ::ares_query(channel_, name.c_str(), kInternetClass, type, complete, entry);
  if (entry->pending) timer_.After({});
}

void Resolver::Complete(Entry& entry, int status, ares_addrinfo* found) {
  Result result;
  int seconds = kMaxCachedSeconds;
  for (const auto* node = found != nullptr ? found->nodes : nullptr;
       node != nullptr && result.addresses.size() < kMaxAddresses; node = node->ai_next) {
    // An IPv4-mapped address in a reply stays mapped, because it has its own address class.
    result.addresses.push_back(
        node->ai_family == AF_INET6
            ? FromBytes(&reinterpret_cast<const sockaddr_in6*>(node->ai_addr)->sin6_addr, true)
            : FromBytes(&reinterpret_cast<const sockaddr_in*>(node->ai_addr)->sin_addr, false));
    seconds = std::min(seconds, node->ai_ttl);
  }
  ::ares_freeaddrinfo(found);
  if (result.addresses.empty()) {
    result.error = std::string("cannot resolve the name: ") +
                   ::ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    seconds = 1;
  }
  Settle(entry, result, seconds);
}

void Resolver::Settle(Entry& entry, const Result& result, int seconds) {
  entry.pending = false;
  entry.expiry = SteadyClock::now() + std::chrono::seconds(std::max(seconds, 1));
  entry.result = result;
  for (const std::weak_ptr<Callback>& waiter : std::exchange(entry.waiting, {})) {
    if (const std::shared_ptr<Callback> callback = waiter.lock()) (*callback)(result);
  }
}

void Resolver::WatchSocket(int fd, bool readable, bool writable) {
  sockets_.try_emplace(fd, [this, fd] { Process(fd); }).first->second.Watch(fd, readable, writable);
}

void Resolver::Process(int fd) {
  pollfd ready{fd, POLLOUT};
  ::ares_process_fd(channel_, fd, ::poll(&ready, 1, 0) > 0 ? fd : ARES_SOCKET_BAD);
  if (entries_.size() >= kMaxEntries) {
    std::erase_if(entries_, [](const auto& entry) { return !entry.second.pending; });
  }
  if (timeval wait{}; ::ares_timeout(channel_, nullptr, &wait) != nullptr) {
    timer_.After(std::chrono::milliseconds(wait.tv_sec * 1000 + wait.tv_usec / 1000 + 1));
  }
}

}  // namespace cordon::enforcer
