// Looks names up as the host does, in /etc/hosts and at its name servers, through c-ares.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/policy/network_address.h"
#include "runtime-enforcer/confined/gateway/loop.h"
#include "support/error.h"

// NOLINTBEGIN(readability-identifier-naming): the names are c-ares's.
struct ares_addrinfo;
struct ares_channeldata;
// NOLINTEND(readability-identifier-naming)

namespace cordon::enforcer {

class Resolver {
 public:
  struct Result {
    std::vector<IpAddress> addresses;  // The best first.
    std::string error;                 // Set if there are no addresses, or if Query got no answer.
    std::vector<std::string> records;  // From Query, as DnsQuery::Reply takes them.
    bool no_such_name = false;         // From Query.
  };
  using Callback = std::function<void(const Result&)>;

  Resolver();

  // Reads the resolver's configuration, so call it before the gateway confines itself.
  llvm::Error Start();

  // It may call back before it returns. It never calls back once `callback` has expired.
  void Resolve(const std::string& name, const std::shared_ptr<Callback>& callback);

  // The same for DnsQuery::kSrv or kTxt. It sends a query of its own, which has only the name and
  // the type, and uses no search list.
  void Query(const std::string& name, uint16_t type, const std::shared_ptr<Callback>& callback);

 private:
  struct Entry {
    uint16_t type = 0;  // 0 for addresses.
    bool pending = false;
    SteadyClock::time_point expiry;
    Result result;
    std::vector<std::weak_ptr<Callback>> waiting;
  };

  // The entry, if a lookup has to be started for it.
  Entry* Join(const std::string& name, uint16_t type, const std::shared_ptr<Callback>& callback);
  static void Complete(Entry& entry, int status, ares_addrinfo* found);
  static void Settle(Entry& entry, const Result& result, int seconds);
  void WatchSocket(int fd, bool readable, bool writable);
  void Process(int fd);

  ares_channeldata* channel_ = nullptr;  // It lasts as long as the gateway's process.
  std::map<int, Trigger> sockets_;
  Trigger timer_;
  std::map<std::pair<std::string, uint16_t>, Entry> entries_;
};

}  // namespace cordon::enforcer
