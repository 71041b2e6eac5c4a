#include "compiler/policy/operation_match.h"

#include <llvm/ADT/StringExtras.h>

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
  const std::string below = llvm::StringRef(glob).rtrim('/').str() + "/**";
  return RequestPathMatches(below, normal_path) || MatchesLeniently(below, normal_path);
}

}  // namespace cordon
