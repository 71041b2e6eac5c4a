// A value that is kept in the store's `cache` folder. It answers only the very binary and the very
// inputs that made it. Whatever goes wrong, reading finds nothing and writing does nothing.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon::enforcer {

// Bytes that change whenever the file does, for a key. Empty if there is no such file.
std::string FileIdentity(const std::string& path);

// One of 256 files of its kind, chosen by the inputs, which bounds the cache without any sweeping.
// It holds the digest of the inputs and the value together, and then the value.
class CacheEntry {
 public:
  CacheEntry(const std::string& kind, std::string_view inputs);

  std::optional<std::string> Read() const;
  void Write(const std::string& value) const;

 private:
  std::string Seal(std::string_view value) const;

  std::string key_;
  std::string store_;
  std::string path_;
};

}  // namespace cordon::enforcer
