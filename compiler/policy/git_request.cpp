#include "compiler/policy/git_request.h"

#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/network_path.h"
#include "support/text.h"

namespace cordon {
namespace {

using Service = GitRequest::Service;

struct Marker {
  std::string_view text;
  Service service;

  std::string Glob() const { return std::string(text) + (service == Service::kLfs ? "*/**" : ""); }
};

constexpr auto kMarkers = std::to_array<Marker>({{"/info/refs", Service::kRefs},
                                                 {"/git-upload-pack", Service::kUploadPack},
                                                 {"/git-upload-archive", Service::kUploadPack},
                                                 {"/git-receive-pack", Service::kReceivePack},
                                                 {"/info/lfs/", Service::kLfs},
                                                 {"/gitlab-lfs/", Service::kLfs}});

// In lower case.
constexpr auto kRepositoryEntries = std::to_array<std::string_view>(
    {"head", "config", "packed-refs", "objects", "refs", "info", "hooks", "logs"});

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

// A repository's folder need not end in ".git", and then only its objects can be recognised.
bool IsRepositoryFile(llvm::StringRef path) {
  const auto is_id = [](llvm::StringRef text, size_t missing) {
    const size_t digits = text.size() + missing;
    return (digits == 40 || digits == 64) && llvm::all_of(text, llvm::isHexDigit);
  };
  std::array<llvm::StringRef, 3> last;
  for (const llvm::StringRef segment : llvm::split(path, '/')) {
    last = {last[1], last[2], segment};
    if (EndsWith(last[1], ".git") &&
        llvm::is_contained(kRepositoryEntries, std::string_view(segment)))
      return true;
  }
  auto [objects, folder, file] = last;
  if (objects != "objects") return false;
  if (folder == "info") return file == "packs" || EndsWith(file, "alternates");
  if (folder == "pack") return file.consume_front("pack-") && is_id(file.split('.').first, 0);
  return folder.size() == 2 && is_id(file.split('_').first, 2);
}

}  // namespace

std::optional<GitRequest> ClassifyGitRequest(std::string_view normal_path) {
  const std::string lenient = LenientRequestPath(normal_path);
  const std::string lower = llvm::StringRef(lenient).lower();
  const std::optional<GitRequest> loose = SplitAtMarker(lower);
  std::optional<GitRequest> request = SplitAtMarker(normal_path);
  if (!loose && !request)
    return IsRepositoryFile(lower) ? std::optional(GitRequest{Service::kDumb}) : std::nullopt;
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

bool MayCarry(Service service, std::string_view method, Operation::Kind kind) {
  const bool reads = kind == Operation::Kind::kFetch;
  switch (service) {
    case Service::kRefs:
      return method == "GET";
    case Service::kUploadPack:
      return method == "POST" && reads;
    case Service::kReceivePack:
      return method == "POST" && !reads;
    case Service::kLfs:
      return kind != Operation::Kind::kDelete &&
             (method == "GET" || method == "POST" || (method == "PUT" && !reads));
    case Service::kDumb:
    case Service::kAmbiguous:
      break;
  }
  return false;
}

std::vector<std::string> GitRequestGlobs(std::string_view repositories, Operation::Kind kind,
                                         std::string_view method) {
  const std::string start = llvm::StringRef(repositories).rtrim('/').str();
  std::vector<std::string> globs;
  for (const Marker& marker : kMarkers) {
    if (!MayCarry(marker.service, method, kind)) continue;
    for (const char* const suffix : {"", ".git", "/.git", ".git/.git"}) {
      if (suffix[0] == '.' && (start.empty() || start.ends_with("**"))) continue;
      globs.push_back(start + suffix + marker.Glob());
    }
  }
  return globs;
}

std::vector<std::string> GitRequestGlobs() {
  std::vector<std::string> globs = {"/**/objects/*/*"};
  for (const std::string_view entry : kRepositoryEntries) {
    globs.push_back("/**/*.git/" + std::string(entry) + "/**");
  }
  for (const Marker& marker : kMarkers) globs.push_back("/**" + marker.Glob());
  return globs;
}

}  // namespace cordon
