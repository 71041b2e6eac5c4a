// The monitor blocks the signals that end a run, and reads them only in its loop. Code that waits
// outside that loop asks here.
#pragma once

#include <csignal>
#include <optional>

namespace cordon::enforcer {

inline std::optional<int> PendingEndSignal() {
  sigset_t pending;
  ::sigpending(&pending);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    if (::sigismember(&pending, signal) == 1) return signal;
  }
  return std::nullopt;
}

}  // namespace cordon::enforcer
