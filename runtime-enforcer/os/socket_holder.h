// Finds, through /proc, the process that holds a socket. It labels events and decides nothing.
//
// This file needs no library, so the init inside gVisor uses it too.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>

namespace cordon::enforcer {

// The monitor asks this of a guest, because the host sees only the guest's runtime.
struct SocketQuestion {
  uint64_t ticket = 0;
  bool udp = false;
  uint16_t own_port = 0;
  uint16_t peer_port = 0;
};

struct SocketAnswer {
  uint64_t ticket = 0;
  uint32_t pid = 0;  // In the sandbox. 0 if it is not known.
  std::string program;
  int64_t call = 0;  // See os/call_mark.h.
};

// One search. It looks at a limited number of entries, so that the workload cannot hold it up.
class ProcSearch {
 public:
  explicit ProcSearch(int steps = 4096) : steps_(steps) {}

  // Whether `test` holds for some entry of the folder. It gets the folder's descriptor and a name.
  bool AnyEntry(const std::string& folder, const std::function<bool(int, const char*)>& test);

  bool Holds(pid_t process, uint64_t socket_inode);

  // False once the search has gone on for too long.
  bool Step() { return --steps_ > 0; }

 private:
  int steps_;
};

// Searches all processes, and the caller's own network namespace. 0 if it finds none.
pid_t FindSocketHolder(const SocketQuestion& question);

}  // namespace cordon::enforcer
