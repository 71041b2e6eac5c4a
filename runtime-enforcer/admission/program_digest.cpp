#include "runtime-enforcer/admission/program_digest.h"

#include <sys/stat.h>

#include <ctime>
#include <optional>

#include "runtime-enforcer/admission/cache_entry.h"
#include "support/sha256.h"

namespace cordon::enforcer {

llvm::Expected<std::string> ProgramDigest(int file, const std::string& name) {
  constexpr off_t kLargeBytes = 2 << 20;
  // Until the kernel has written a page back, a further write through a mapping changes no time.
  constexpr time_t kSettledSeconds = 60;
  std::optional<CacheEntry> entry;
  if (struct stat status; ::fstat(file, &status) == 0 && status.st_size >= kLargeBytes &&
                          status.st_ctime + kSettledSeconds < std::time(nullptr)) {
    entry.emplace("digest", FileIdentity(status));
    if (std::optional<std::string> kept = entry->Read()) return std::move(*kept);
  }
  CORDON_ASSIGN(const Digest digest, Sha256OfFile(file, name));
  if (entry) entry->Write(Hex(digest));
  return Hex(digest);
}

}  // namespace cordon::enforcer
