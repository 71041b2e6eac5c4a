// What all of a server's clients have in common.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "runtime-enforcer/commands/serve/pool.h"
#include "runtime-enforcer/commands/serve/server.h"

namespace cordon::enforcer::serve {

struct Shared {
  EventLoop& loop;
  Pool& pool;
  const RunRequest& request;
  const ServeOptions& options;
  // The snapshots that go with some client's connection. No other client may name them.
  std::set<std::string> private_snapshots;
};

}  // namespace cordon::enforcer::serve
