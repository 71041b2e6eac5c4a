// Tells the requests of git's smart HTTP and of LFS from all others, by their path alone.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/network_rules.h"

namespace cordon {

struct GitRequest {
  enum class Service {
    kRefs,         // "/info/refs", whose query says whether a fetch or a push follows.
    kUploadPack,   // "/git-upload-pack" or "/git-upload-archive"
    kReceivePack,  // "/git-receive-pack"
    kLfs,          // Anything below "/info/lfs" or "/gitlab-lfs".
    kDumb,         // One of a repository's files, as the dumb protocol reads and writes them.
    kAmbiguous,    // Only some servers would take it for git's, or for this repository's.
  };
  Service service = Service::kAmbiguous;
  std::string repository;  // Without ".git", as in "/acme/app".
  std::string rest;        // For kLfs, what follows its prefix, as in "/objects/batch".
};

// `normal_path` comes from NormalizeRequestPath. Empty if the request is not git's.
std::optional<GitRequest> ClassifyGitRequest(std::string_view normal_path);

// Whether a request with this method, to this service, can be part of such an operation.
bool MayCarry(GitRequest::Service service, std::string_view method, Operation::Kind kind);

// The paths of such requests for the repositories of a glob, as globs.
std::vector<std::string> GitRequestGlobs(std::string_view repositories, Operation::Kind kind,
                                         std::string_view method);

// Those of every request that is git's.
std::vector<std::string> GitRequestGlobs();

}  // namespace cordon
