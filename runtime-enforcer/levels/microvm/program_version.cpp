#include "runtime-enforcer/levels/microvm/program_version.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/admission/cache_entry.h"
#include "runtime-enforcer/os/child.h"
#include "support/files.h"
#include "support/packing.h"
#include "support/text.h"

namespace cordon::enforcer {

std::optional<std::string> FindProgram(const std::string& name) {
  const char* const path = std::getenv("PATH");
  for (const llvm::StringRef folder : llvm::split(path != nullptr ? path : "/usr/bin", ':')) {
    const std::string candidate = folder.str() + "/" + name;
    struct stat status;
    if (!StartsWith(folder, "/") || ::stat(candidate.c_str(), &status) != 0 ||
        !S_ISREG(status.st_mode) || ::access(candidate.c_str(), X_OK) != 0) {
      continue;
    }
    if (auto real = ToOptional(RealPath(candidate))) return real;
  }
  return std::nullopt;
}

llvm::Expected<std::string> ProgramVersion(const std::string& program) {
  struct stat status;
  if (::stat(program.c_str(), &status) != 0) return SysError("examine", program);
  Packer file;
  file(program, status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  const CacheEntry entry("version", file.bytes());
  if (std::optional<std::string> known = entry.Read()) return std::move(*known);
  const auto ask = [&] {
    ::execl(program.c_str(), program.c_str(), "--version", nullptr);
    return SysError("execute", program);
  };
  CORDON_ASSIGN(const ChildResult result, RunInChild(ask));
  if (result.status != 0)
    return MakeError(Quoted(program) + " does not give its version: " + Printable(result.output));
  entry.Write(result.output);
  return result.output;
}

}  // namespace cordon::enforcer
