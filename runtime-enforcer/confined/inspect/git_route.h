// Tells what a request of git's smart HTTP or of LFS does: from its method and target, and for two
// of LFS's requests from their body.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/network_rules.h"

namespace cordon::enforcer {

inline constexpr size_t kMaxLfsRequestBytes = 1 << 20;

struct GitRoute {
  enum class Step {
    kFetch,       // Any request of a fetch.
    kBeforePush,  // It changes nothing: the refs that a push starts from, or a check by LFS.
    kPush,        // Its body has the commands.
    kLfsBatch,    // Its body says whether objects are to go up or down.
    kLfsDownload,
    kLfsUpload,
    kLfsListLocks,
    kLfsLock,
    kLfsUnlock,  // Its body says whether the lock may be someone else's.
  };

  Step step = Step::kFetch;
  std::string repository;
  std::string object;     // For a download or an upload.
  std::string body_type;  // The Content-Type that it must have, if it must have one.
  std::string fault;      // If set, nothing else is.

  // What the request is a part of, as far as that is known without its body.
  Operation::Kind Kind() const;
};

// `target` is a normal path and any query.
GitRoute RouteGit(std::string_view method, std::string_view target);

// The body of a kLfsBatch or a kLfsUnlock.
struct LfsRequest {
  Operation::Kind kind = Operation::Kind::kFetch;  // To break a lock by force is a deletion.
  std::vector<std::string> objects;
  std::string fault;
};

LfsRequest ReadLfsRequest(GitRoute::Step step, std::string_view body);

}  // namespace cordon::enforcer
