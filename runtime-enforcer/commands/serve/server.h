// `cordon serve`: gives clients sandboxes under one policy. docs/reference/serve.md describes it.
//
//   client ── server ── launcher ─┬─ monitor ── [ init ── call server ── commands ]
//   client ──┘                    └─ monitor ── …
//
// The server has one thread, and waits only in its event loop. It has a channel to each monitor,
// and makes calls through the monitor's socket as `cordon exec` does. It never reads the key.
#pragma once

#include <string>

#include "runtime-enforcer/run/run.h"

namespace cordon::enforcer::serve {

struct ServeOptions {
  std::string socket;  // Empty for one client on the standard streams.
  size_t pool = 0;
  size_t max_sandboxes = 1024;
  bool allows_copy = false;
};

// Refuses a policy or flags that cannot be served.
llvm::Error CheckServable(RunRequest& request, const ServeOptions& options);

// Returns once its clients have gone, or a signal has ended it, and every record is signed.
llvm::Error Serve(RunRequest request, const ServeOptions& options);

}  // namespace cordon::enforcer::serve
