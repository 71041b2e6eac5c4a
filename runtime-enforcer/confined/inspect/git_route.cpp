#include "runtime-enforcer/confined/inspect/git_route.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/git_request.h"
#include "runtime-enforcer/confined/inspect/json_parts.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using GitStep = GitRoute::Step;

GitRoute Unrouted(std::string why) { return {.fault = std::move(why)}; }

bool IsLfsObject(llvm::StringRef text) {
  return text.size() == 64 && llvm::all_of(text, llvm::isHexDigit);
}

// The batch API and the locks have standard paths. A server chooses its own for objects, and these
// are the usual ones: "/objects/ID", with perhaps a size or a file's name after it.
GitRoute RouteLfs(std::string_view method, const GitRequest& request) {
  const bool reads = method == "GET";
  const bool posts = method == "POST";
  const auto step = [&](GitStep which) { return GitRoute{which, request.repository}; };
  llvm::StringRef rest = request.rest;
  if (posts && rest == "/objects/batch") return step(GitStep::kLfsBatch);
  if (rest == "/locks" && (reads || posts))
    return step(reads ? GitStep::kLfsListLocks : GitStep::kLfsLock);
  if (posts && (rest == "/locks/verify" || rest == "/verify" || rest == "/objects/verify"))
    return step(GitStep::kBeforePush);
  if (rest.consume_front("/locks/")) {
    if (posts && rest.split('/').second == "unlock") return step(GitStep::kLfsUnlock);
  } else if (rest.consume_front("/objects/") && IsLfsObject(rest.split('/').first)) {
    const auto [object, more] = rest.split('/');
    if (posts && more == "verify") return step(GitStep::kBeforePush);
    if (!more.contains('/') && (reads || method == "PUT"))
      return {reads ? GitStep::kLfsDownload : GitStep::kLfsUpload, request.repository,
              object.str()};
  }
  return Unrouted("LFS has no such request");
}

}  // namespace

Operation::Kind GitRoute::Kind() const {
  const bool fetches = step == Step::kFetch || step == Step::kLfsBatch ||
                       step == Step::kLfsDownload || step == Step::kLfsListLocks;
  return fetches ? Operation::Kind::kFetch : Operation::Kind::kPush;
}

GitRoute RouteGit(std::string_view method, std::string_view target) {
  using Service = GitRequest::Service;
  const auto [path, query] = llvm::StringRef(target).split('?');
  const GitRequest request = ClassifyGitRequest(path).value_or(GitRequest{});
  const std::string dumb =
      "`fetch` and `push` allow only git's smart HTTP, and not its dumb protocol";
  switch (request.service) {
    case Service::kAmbiguous:
      return Unrouted("servers differ on where this path leads");
    case Service::kDumb:
      return Unrouted(dumb);
    case Service::kLfs:
      return RouteLfs(method, request);
    case Service::kRefs:
      if (method != "GET") return Unrouted(dumb);
      if (query == "service=git-upload-pack") return {GitStep::kFetch, request.repository};
      if (query == "service=git-receive-pack") return {GitStep::kBeforePush, request.repository};
      return Unrouted(query.empty() ? dumb : "its query is not one that git sends");
    case Service::kUploadPack:
    case Service::kReceivePack:
      break;
  }
  if (method != "POST" || !query.empty())
    return Unrouted("git sends only a POST there, with no query");
  return {.step = request.service == Service::kUploadPack ? GitStep::kFetch : GitStep::kPush,
          .repository = request.repository,
          .body_type = "application/x-" + path.rsplit('/').second.str() + "-request"};
}

LfsRequest ReadLfsRequest(GitRoute::Step step, std::string_view body) {
  LfsRequest request{.fault = JsonFault(body)};
  if (!request.fault.empty()) return request;
  const std::string_view deciding = step == GitStep::kLfsBatch ? "operation" : "force";
  ForEachMember(body, [&](const std::string& key, std::string_view /*value*/) {
    if (MimicsKey(key, deciding))
      request.fault = "a server could take the key " + Quoted(key.substr(0, 64)) + " for another";
  });
  const std::string_view value = FindMember(body, deciding);
  if (step != GitStep::kLfsBatch) {
    request.kind =
        value.empty() || value == "false" ? Operation::Kind::kPush : Operation::Kind::kDelete;
    return request;
  }
  const std::optional<std::string> operation = JsonString(value);
  if (operation == "upload") {
    request.kind = Operation::Kind::kPush;
  } else if (operation != "download") {
    request.fault = "its operation is neither upload nor download";
  }
  ForEachElement(FindMember(body, "objects"), [&](std::string_view object) {
    const std::string id = JsonString(FindMember(object, "oid")).value_or("");
    if (IsLfsObject(id)) request.objects.push_back(id);
  });
  return request;
}

}  // namespace cordon::enforcer
