#include "compiler/policy/operation_match.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/git_request.h"
#include "compiler/policy/network_path.h"

namespace cordon {
namespace {

bool MatchesLeniently(std::string_view glob, std::string_view normal_path) {
  return RequestPathMatches(llvm::StringRef(glob).lower(),
                            llvm::StringRef(LenientRequestPath(normal_path)).lower());
}

bool MatchesName(const OperationRule& line, const Operation& operation) {
  return RequestPathMatches(NameAsPath(line.kind, line.name),
                            NameAsPath(operation.kind, operation.name));
}

}  // namespace

std::string NameAsPath(Operation::Kind kind, std::string_view name) {
  std::string path = "/";
  for (const char c : name) {
    if (c == '%' || (c == '/' && kind == Operation::Kind::kTool)) {
      path += '%' + llvm::utohexstr(c);
    } else {
      path += c;
    }
  }
  return path;
}

std::string PathAsName(std::string_view path) { return DecodePath(path.substr(1)); }

std::string TypicalName(Operation::Kind kind, std::string_view glob) {
  std::string name;
  for (llvm::StringRef rest = glob; !rest.empty();) {
    // The checker lets no glob hold a '~'.
    if (kind != Operation::Kind::kTool && rest.consume_front("**")) {
      name += "~/~/~/~/~/~/~/~";
    } else if (rest.consume_front("*")) {
      name += '~';
    } else {
      if (rest.size() > 1) rest.consume_front("\\");
      name += rest.front();
      rest = rest.drop_front();
    }
  }
  return name;
}

bool Names(const OperationRule& line, const Operation& operation) {
  return line.kind == operation.kind && RequestPathMatches(line.path, operation.path) &&
         MatchesName(line, operation);
}

bool Restricts(const OperationRule& line, const Operation& operation) {
  const bool same_kind =
      line.kind == operation.kind ||
      (line.kind == Operation::Kind::kPush && operation.kind == Operation::Kind::kDelete);
  return line.action != Action::kAllow && same_kind && MatchesName(line, operation) &&
         (RequestPathMatches(line.path, operation.path) ||
          MatchesLeniently(line.path, operation.path));
}

bool MayReachServer(std::string_view glob, std::string_view normal_path) {
  const std::string below = AtOrBelow(glob);
  return RequestPathMatches(below, normal_path) || MatchesLeniently(below, normal_path);
}

std::string AtOrBelow(std::string_view glob) {
  return llvm::StringRef(glob).rtrim('/').str() + (glob.ends_with("/**") ? "" : "/**");
}

bool IsMcpMethod(std::string_view method) {
  return method == "POST" || method == "GET" || method == "DELETE";
}

std::string CarrierPath(Operation::Kind kind, const std::string& path) {
  if (kind == Operation::Kind::kTool) return path;
  return path + (kind == Operation::Kind::kFetch ? "/git-upload-pack" : "/git-receive-pack");
}

std::vector<HttpRule> CarriersOf(const OperationRule& line) {
  std::vector<HttpRule> carriers;
  for (const char* const method : {"GET", "POST", "PUT", "DELETE"}) {
    const auto add = [&](std::string path) {
      carriers.push_back({Action::kAllow, method, std::move(path), line.origin});
    };
    if (line.kind != Operation::Kind::kTool) {
      std::ranges::for_each(GitRequestGlobs(line.path, line.kind, method), add);
    } else if (IsMcpMethod(method)) {
      add(line.path);
    }
  }
  return carriers;
}

std::string OperationText(Operation::Kind kind, const std::string& path, const std::string& name) {
  switch (kind) {
    case Operation::Kind::kFetch:
      return "fetch " + path;
    case Operation::Kind::kPush:
      return "push " + path + " to " + name;
    case Operation::Kind::kDelete:
      return "delete " + name + " from " + path;
    case Operation::Kind::kTool:
      break;
  }
  return "tool " + name + (path.empty() ? "" : " at " + path);
}

}  // namespace cordon
