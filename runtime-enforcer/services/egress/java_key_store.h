#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cordon::enforcer {

// The certificates of a PEM bundle as a trust store in Java's JKS format, with the customary
// password. Those with OpenSSL's own trust settings are left out, because Java cannot apply them.
class JavaKeyStore {
 public:
  void Add(std::string_view pem);
  std::string Finish() &&;

 private:
  std::string bytes_;
  uint32_t count_ = 0;
};

}  // namespace cordon::enforcer
