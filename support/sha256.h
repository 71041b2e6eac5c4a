#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "support/error.h"

namespace cordon {

using Digest = std::array<uint8_t, 32>;

// The digest of the parts, joined.
Digest Sha256(std::initializer_list<std::string_view> parts);

// A digest of parts that come one at a time.
class Sha256Stream {
 public:
  Sha256Stream();

  void Add(std::string_view bytes);
  Digest Finish();

 private:
  std::array<uint64_t, 14> context_{};  // OpenSSL's, whose header stays out of this one.
};

// The digest of what is left to read from `fd`. `name` is for the error.
llvm::Expected<Digest> Sha256OfFile(int fd, const std::string& name);

std::string Hex(const Digest& digest);

inline std::string Sha256Hex(std::string_view bytes) { return Hex(Sha256({bytes})); }

inline std::string_view AsBytes(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

}  // namespace cordon
