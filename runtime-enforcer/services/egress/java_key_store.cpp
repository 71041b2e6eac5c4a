#include "runtime-enforcer/services/egress/java_key_store.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA1.h>

#include "audit/journal/base64.h"

namespace cordon::enforcer {
namespace {

constexpr uint32_t kJksMagic = 0xfeedfeed;
constexpr uint32_t kJksVersion = 2;
constexpr uint32_t kTrustedEntry = 2;

void PutBigEndian(uint64_t number, int bytes, std::string& out) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

void PutCounted(std::string_view text, int length_bytes, std::string& out) {
  PutBigEndian(text.size(), length_bytes, out);
  out += text;
}

}  // namespace

std::string JavaKeyStore(std::string_view pem) {
  std::string entries;
  uint32_t count = 0;
  for (const llvm::StringRef block :
       llvm::drop_begin(llvm::split(pem, "-----BEGIN CERTIFICATE-----"))) {
    std::string text = block.split('-').first.str();
    std::erase_if(text, llvm::isSpace);
    const std::optional<std::string> certificate = audit::DecodeBase64(text);
    if (!certificate) continue;
    PutBigEndian(kTrustedEntry, 4, entries);
    PutCounted("authority-" + std::to_string(++count), 2, entries);
    PutBigEndian(0, 8, entries);  // When it was added.
    PutCounted("X.509", 2, entries);
    PutCounted(*certificate, 4, entries);
  }
  std::string store;
  for (const uint32_t field : {kJksMagic, kJksVersion, count}) PutBigEndian(field, 4, store);
  store += entries;

  // The checksum is of the password in UTF-16, a fixed phrase, and the content.
  std::string summed;
  for (const char c : std::string_view("changeit")) PutBigEndian(c, 2, summed);
  summed += "Mighty Aphrodite" + store;
  const auto sum = llvm::SHA1::hash(llvm::arrayRefFromStringRef(summed));
  return store.append(sum.begin(), sum.end());
}

}  // namespace cordon::enforcer
