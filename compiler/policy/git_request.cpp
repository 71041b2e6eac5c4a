#include "compiler/policy/git_request.h"

#include <array>

#include <llvm/ADT/StringRef.h>

#include "compiler/policy/network_path.h"

namespace cordon {
namespace {

using Service = GitRequest::Service;

struct Marker {
  std::string_view text;
  Service service;
};

constexpr auto kMarkers = std::to_array<Marker>({{"/info/refs", Service::kRefs},
                                                 {"/git-upload-pack", Service::kUploadPack},
                                                 {"/git-upload-archive", Service::kUploadPack},
                                                 {"/git-receive-pack", Service::kReceivePack},
                                                 {"/info/lfs/", Service::kLfs},
                                                 {"/gitlab-lfs/", Service::kLfs}});

// A path with two markers has two readings.
std::optional<GitRequest> SplitAtMarker(std::string_view path) {
  std::optional<GitRequest> found;
  for (const auto& [text, service] : kMarkers) {
    const bool is_lfs = service == Service::kLfs;
    if (is_lfs ? path.find(text) == std::string_view::npos : !path.ends_with(text)) continue;
    const size_t at = path.rfind(text);
    if (found || (is_lfs && at != path.find(text))) return GitRequest{};
    found = {service, std::string(path.substr(0, at)),
             is_lfs ? std::string(path.substr(at + text.size() - 1)) : ""};
  }
  return found;
}

}  // namespace

std::optional<GitRequest> ClassifyGitRequest(std::string_view normal_path) {
  const std::string lenient = LenientRequestPath(normal_path);
  const std::optional<GitRequest> loose = SplitAtMarker(llvm::StringRef(lenient).lower());
  std::optional<GitRequest> request = SplitAtMarker(normal_path);
  if (!loose && !request) return std::nullopt;
  if (!loose || !request || loose->service != request->service || lenient != normal_path) {
    return GitRequest{};
  }
  // git serves "/a", "/a.git", "/a/.git" and "/a.git/.git" from the same folders.
  llvm::StringRef repository = request->repository;
  repository.consume_back("/.git");
  repository.consume_back(".git");
  if (repository.lower().ends_with(".git") || repository.consume_back("/")) return GitRequest{};
  request->repository = repository.empty() ? "/" : repository.str();
  return request;
}

}  // namespace cordon
