#include "runtime-enforcer/admission/cache_entry.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "audit/store/layout.h"
#include "support/files.h"
#include "support/packing.h"
#include "support/sha256.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

std::string FileIdentity(const std::string& path) {
  struct stat file;
  return ::stat(path.c_str(), &file) == 0 ? FileIdentity(file) : "";
}

std::string FileIdentity(const struct stat& file) {
  // Every change to a file updates its change time.
  return Pack(file.st_dev, file.st_ino, file.st_size, file.st_ctim, file.st_mtim);
}

CacheEntry::CacheEntry(const std::string& kind, std::string_view inputs, off_t max_bytes)
    : max_bytes_(max_bytes) {
  std::optional<std::string> store = ToOptional(audit::StoreLocation());
  const std::string binary = FileIdentity("/proc/self/exe");
  if (!store || binary.empty()) return;
  key_ = Hex(Sha256({Pack(kind, binary), inputs}));
  store_ = std::move(*store);
  path_ = store_ + "/cache/" + kind + "-" + key_.substr(0, 2);
}

std::optional<std::string> CacheEntry::Read() const {
  const UniqueFd file(::open(path_.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status;
  if (!file || ::fstat(file.get(), &status) != 0 || status.st_uid != ::geteuid() ||
      (status.st_mode & 077) != 0 || status.st_size > max_bytes_) {
    return std::nullopt;
  }
  std::string bytes(status.st_size, '\0');
  if (::read(file.get(), bytes.data(), bytes.size()) != status.st_size) return std::nullopt;
  const std::string seal = bytes.substr(0, key_.size());
  bytes.erase(0, seal.size());
  return seal == Seal(bytes) ? std::optional(std::move(bytes)) : std::nullopt;
}

void CacheEntry::Write(const std::string& value) const {
  // Under the caller's limit on files' sizes, a write could raise SIGXFSZ.
  if (rlimit size{};
      ::getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur < static_cast<rlim_t>(max_bytes_))
    return;
  // Write only to a store that exists and belongs to the caller.
  struct stat store;
  if (std::ssize(key_) + std::ssize(value) > max_bytes_ || ::stat(store_.c_str(), &store) != 0 ||
      store.st_uid != ::geteuid()) {
    return;
  }
  ::mkdir((store_ + "/cache").c_str(), 0700);
  llvm::consumeError(ReplaceFile(path_, Seal(value) + value, 0600));
}

std::string CacheEntry::Seal(std::string_view value) const { return Hex(Sha256({key_, value})); }

}  // namespace cordon::enforcer
