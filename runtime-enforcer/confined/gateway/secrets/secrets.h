// Swaps a secret's stand-in for its real value in requests, and masks that value in replies.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/policy/network_evaluate.h"
#include "runtime-enforcer/confined/gateway/http_message.h"
#include "runtime-enforcer/protocols/secret_binding.h"

namespace cordon::enforcer {

// Replaces secret values in a stream with the same number of asterisks, even if a value spans two
// pieces.
class Mask {
 public:
  bool Add(const std::string& value);  // False if it is too short to be masked.

  // Holds back any unfinished word, whatever its content. The result is valid until the next call.
  std::string_view Feed(std::string_view piece);
  std::string Finish() { return std::exchange(held_, {}); }

  void Apply(std::string& text) const;

 private:
  std::vector<std::string> values_;
  size_t longest_ = 0;
  bool only_tokens_ = true;  // Otherwise only a control character ends a word.
  std::string held_;
  std::string out_;
};

class Secrets {
 public:
  struct Value {
    std::string name;
    std::string stand_in;
    std::string real;
  };

  Secrets(std::vector<SecretRule> rules, std::vector<Value> values)
      : rules_(std::move(rules)), values_(std::move(values)) {}

  // Call it in the gateway, before it is confined.
  static llvm::Expected<Secrets> Read(const std::vector<SecretRule>& rules,
                                      const std::vector<SecretBinding>& bindings);

  bool AnyFor(const Endpoint& endpoint) const;

  // For a request that goes over verified TLS. Returns the names of the secrets that it now holds,
  // and adds to `mask` each form in which this host could send one back. It also asks for a reply
  // that is not compressed.
  std::vector<std::string> Insert(const Endpoint& endpoint, HttpHead& request, Mask& mask) const;

 private:
  std::vector<SecretRule> rules_;
  std::vector<Value> values_;
};

}  // namespace cordon::enforcer
