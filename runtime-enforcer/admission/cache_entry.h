// A value in the store's `cache` folder. It is valid only for the exact binary and inputs that made
// it. On any error, a read finds nothing and a write does nothing.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>

namespace cordon::enforcer {

// Bytes that change whenever the file does, for a key. Empty if there is no such file.
std::string FileIdentity(const std::string& path);
std::string FileIdentity(const struct stat& file);

// Each entry is one of 256 files of its kind, chosen by the inputs, so the cache is bounded without
// any cleanup. The file holds a digest of the inputs and the value, and then the value.
class CacheEntry {
 public:
  CacheEntry(const std::string& kind, std::string_view inputs, off_t max_bytes = 1 << 20);

  std::optional<std::string> Read() const;
  void Write(const std::string& value) const;

 private:
  std::string Seal(std::string_view value) const;

  off_t max_bytes_;
  std::string key_;
  std::string store_;
  std::string path_;
};

}  // namespace cordon::enforcer
