#include "runtime-enforcer/sandbox/command.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "support/installation.h"
#include "support/text.h"

namespace cordon::enforcer {

std::vector<std::string> Candidates(const std::string& program,
                                    const std::vector<std::string>& env) {
  if (program.empty() || program.find('/') != std::string::npos) return {program};
  llvm::StringRef path = kSandboxPath;
  for (llvm::StringRef variable : env) {
    if (variable.consume_front("PATH=")) path = variable;
  }
  llvm::SmallVector<llvm::StringRef> folders;
  path.split(folders, ':');
  std::vector<std::string> candidates;
  for (const llvm::StringRef folder : folders)
    candidates.push_back((folder.empty() ? "." : folder.str()) + "/" + program);
  return candidates;
}

std::string HintAtCallersPath(const std::string& program, const std::vector<std::string>& tried) {
  const char* const path = std::getenv("PATH");
  if (path == nullptr) return "";
  for (const std::string& place : Candidates(program, {std::string("PATH=") + path})) {
    if (::access(place.c_str(), X_OK) != 0) continue;
    if (std::ranges::count(tried, place) > 0) break;
    return "; on your PATH it is " + Quoted(place) +
           ", so mount that and add its folder to the policy's PATH";
  }
  return "";
}

}  // namespace cordon::enforcer
