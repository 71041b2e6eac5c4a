#include "runtime-enforcer/admission/program_version.h"

#include "runtime-enforcer/admission/cache_entry.h"
#include "support/child_process.h"
#include "support/packing.h"
#include "support/search_path.h"
#include "support/text.h"

namespace cordon::enforcer {

llvm::Expected<std::string> AskVersion(const std::string& program) {
  const std::optional<std::string> path = program.starts_with('/') ? program : FindOnPath(program);
  if (!path) return MakeError(Quoted(program) + " is not on PATH");
  CORDON_ASSIGN(const Captured answer, Capture({*path, "--version"}, {}, {.merge_errors = true}));
  std::string text = llvm::StringRef(answer.out).trim().str();
  if (answer.ok()) return text;
  return MakeError(Quoted(program) + " does not give its version: " + Printable(text));
}

llvm::Expected<std::string> ProgramVersion(const std::string& program) {
  const std::string file = FileIdentity(program);
  if (file.empty()) return SysError("examine", program);
  const CacheEntry entry("version", Pack(program, file));
  if (std::optional<std::string> known = entry.Read()) return std::move(*known);
  CORDON_ASSIGN(std::string version, AskVersion(program));
  entry.Write(version);
  return version;
}

}  // namespace cordon::enforcer
