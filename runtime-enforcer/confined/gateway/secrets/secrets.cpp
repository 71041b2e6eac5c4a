#include "runtime-enforcer/confined/gateway/secrets/secrets.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/base64.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using llvm::StringRef;

constexpr size_t kMaxSecretBytes = 16 << 10;
// A shorter value would turn up in replies by chance, and masking it would damage them.
constexpr size_t kMinMaskedBytes = 8;

// The alphabet of bearer tokens and of base64.
bool IsTokenByte(char c) { return llvm::isAlnum(c) || StringRef("-._~+/=").contains(c); }
bool IsControl(uint8_t c) { return c < ' ' || c == 0x7f; }

llvm::Expected<std::string> ReadSource(const SecretBinding& secret) {
  const auto [kind, where] = StringRef(secret.source).split(':');
  if (kind == "file") return ReadFile(where.str(), kMaxSecretBytes);
  if (kind == "env") {
    if (const char* const value = std::getenv(where.str().c_str())) return value;
    return MakeError("the variable " + Printable(where) +
                     " is not set; set it, or name a source by --secret " + secret.name +
                     "=file:PATH");
  }
  CORDON_ASSIGN(Captured command,
                Capture({"/bin/sh", "-c", where.str()},
                        {.name = "sh", .descriptors = {{STDERR_FILENO, STDERR_FILENO}}},
                        {.max_bytes = kMaxSecretBytes + 1}));
  if (command.ok() || command.exceeded == Captured::Limit::kSize) return std::move(command.out);
  return MakeError("its command " + command.exit.Describe());
}

bool ReplaceAll(std::string& text, const std::string& from, const std::string& to) {
  bool found = false;
  for (size_t at = 0; text.size() < 4 * kMaxHeadBytes; at += to.size()) {
    at = text.find(from, at);
    if (at == std::string::npos) break;
    text.replace(at, from.size(), to);
    found = true;
  }
  return found;
}

bool Swap(std::string& header, const Secrets::Value& secret, Mask& mask) {
  StringRef encoded = header;
  if (encoded.consume_front_insensitive("basic ")) {
    std::optional<std::string> credentials = audit::DecodeBase64(encoded.trim());
    if (credentials && ReplaceAll(*credentials, secret.stand_in, secret.real)) {
      const std::string swapped = audit::Base64(*credentials);
      mask.Add(swapped);
      header = "Basic " + swapped;
      return true;
    }
  }
  return ReplaceAll(header, secret.stand_in, secret.real);
}

}  // namespace

bool Mask::Add(const std::string& value) {
  if (value.size() < kMinMaskedBytes) return false;
  if (std::ranges::count(values_, value) == 0) values_.push_back(value);
  longest_ = std::max(longest_, value.size());
  only_tokens_ = only_tokens_ && llvm::all_of(value, IsTokenByte);
  return true;
}

void Mask::Apply(std::string& text) const {
  for (const std::string& value : values_) {
    char* const end = text.data() + text.size();
    for (char* at = text.data(); (at = static_cast<char*>(::memmem(at, end - at, value.data(),
                                                                   value.size()))) != nullptr;) {
      at = std::fill_n(at, value.size(), '*');
    }
  }
}

std::string_view Mask::Feed(std::string_view piece) {
  if (values_.empty()) return piece;
  out_ = Finish();
  out_ += piece;
  Apply(out_);
  // The workload sees where a reply is split. If only a real prefix of a value were held back, the
  // workload could make the server end a piece with a guess, and so learn the value a byte at a
  // time.
  const std::string_view end = StringRef(out_).take_back(longest_ - 1);
  const size_t hold =
      std::find_if(end.rbegin(), end.rend(),
                   [&](char c) { return only_tokens_ ? !IsTokenByte(c) : IsControl(c); }) -
      end.rbegin();
  held_ = out_.substr(out_.size() - hold);
  return std::string_view(out_).substr(0, out_.size() - hold);
}

llvm::Expected<Secrets> Secrets::Read(const std::vector<SecretRule>& rules,
                                      const std::vector<SecretBinding>& bindings) {
  std::vector<Value> values;
  for (const SecretBinding& secret : bindings) {
    llvm::Expected<std::string> text = ReadSource(secret);
    if (!text) return SecretError(secret, llvm::toString(text.takeError()));
    StringRef value = StringRef(*text).rtrim("\r\n");
    value.consume_front("\xef\xbb\xbf");  // A byte order mark, as some editors save it.
    if (value.empty()) return SecretError(secret, "its value is empty");
    if (text->size() > kMaxSecretBytes)
      return SecretError(secret, "its value is longer than 16 KiB");
    if (llvm::any_of(value, IsControl)) {
      return SecretError(
          secret, "its value has a line break or control character, which no header can hold");
    }
    values.push_back({secret.name, secret.stand_in, value.str()});
  }
  return Secrets(rules, std::move(values));
}

bool Secrets::AnyFor(const Endpoint& endpoint) const {
  return std::ranges::any_of(rules_,
                             [&](const auto& rule) { return SecretApplies(rule, endpoint); });
}

std::vector<std::string> Secrets::Insert(const Endpoint& endpoint, HttpHead& request,
                                         Mask& mask) const {
  // A compressed reply could not be masked.
  if (AnyFor(endpoint)) {
    request.Remove("accept-encoding");
    request.fields.emplace_back("Accept-Encoding", "identity");
  }
  std::vector<std::string> used;
  for (const SecretRule& rule : rules_) {
    if (!SecretApplies(rule, endpoint)) continue;
    const Value& secret = *std::ranges::find(values_, rule.name, &Value::name);
    mask.Add(secret.real);
    // A reply to TRACE echoes the request.
    if (StringRef(request.method).equals_insensitive("TRACE")) continue;
    for (auto& [name, value] : request.fields) {
      if (StringRef(name).equals_insensitive(rule.header) && Swap(value, secret, mask) &&
          std::ranges::count(used, secret.name) == 0) {
        used.push_back(secret.name);
      }
    }
  }
  return used;
}

}  // namespace cordon::enforcer
