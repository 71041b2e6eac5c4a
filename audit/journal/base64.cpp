#include "audit/journal/base64.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Base64.h>
#include <sodium/utils.h>

namespace cordon::audit {

std::string Base64(std::string_view bytes) {
  // LLVM 14 sign-extends plain `char`.
  return llvm::encodeBase64(llvm::arrayRefFromStringRef(bytes));
}

std::optional<std::string> DecodeBase64(std::string_view text) {
  if (text.empty()) return "";
  std::string bytes(text.size(), '\0');
  size_t size = 0;
  if (sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.data(),
                        text.size(), nullptr, &size, nullptr,
                        sodium_base64_VARIANT_ORIGINAL) != 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  // Some versions of libsodium read bytes above 127 as digits.
  if (Base64(bytes) != text) return std::nullopt;
  return bytes;
}

}  // namespace cordon::audit
