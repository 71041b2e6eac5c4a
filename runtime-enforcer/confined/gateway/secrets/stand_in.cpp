#include "runtime-enforcer/confined/gateway/secrets/stand_in.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Base64.h>

#include "support/sha256.h"

namespace cordon::enforcer {
namespace {

// In a shape, "{a36}" is 36 letters and digits, "{A16}" is upper-case base32, "{x32}" is hex and
// "{d12}" is digits.
struct TokenFamily {
  std::string_view prefix;
  std::string_view shape;
};

// Each prefix is one that its issuer publishes. The first that matches decides.
constexpr auto kTokenFamilies = std::to_array<TokenFamily>({
    {"ghp_", "{a36}"},  // GitHub.
    {"gho_", "{a36}"},
    {"ghu_", "{a36}"},
    {"ghs_", "{a36}"},
    {"ghr_", "{a76}"},
    {"github_pat_", "{a22}_{a59}"},
    {"glpat-", "{a20}"},           // GitLab.
    {"sk-ant-api03-", "{a93}AA"},  // Anthropic.
    {"sk-ant-oat01-", "{a93}AA"},
    {"sk-ant-admin01-", "{a93}AA"},
    {"sk-ant-", "{a95}"},
    {"sk-or-v1-", "{x64}"},  // OpenRouter.
    {"sk-proj-", "{a156}"},  // OpenAI.
    {"sk-svcacct-", "{a156}"},
    {"sk-admin-", "{a124}"},
    {"sk-", "{a48}"},
    {"sk_live_", "{a99}"},  // Stripe.
    {"sk_test_", "{a99}"},
    {"rk_live_", "{a99}"},
    {"rk_test_", "{a99}"},
    {"xoxb-", "{d12}-{d13}-{a24}"},  // Slack.
    {"xoxp-", "{d12}-{d12}-{d13}-{x32}"},
    {"xapp-", "1-A{A10}-{d13}-{x64}"},
    {"AKIA", "{A16}"},  // AWS.
    {"ASIA", "{A16}"},
    {"AIza", "{a35}"},  // Google.
    {"ya29.", "{a160}"},
    {"hf_", "{a34}"},        // Hugging Face.
    {"npm_", "{a36}"},       // npm.
    {"pypi-", "{a170}"},     // PyPI.
    {"gsk_", "{a52}"},       // Groq.
    {"xai-", "{a80}"},       // xAI.
    {"pplx-", "{a48}"},      // Perplexity.
    {"r8_", "{a37}"},        // Replicate.
    {"dop_v1_", "{x64}"},    // DigitalOcean.
    {"dapi", "{x32}"},       // Databricks.
    {"dckr_pat_", "{a27}"},  // Docker Hub.
    {"hvs.", "{a90}"},       // Vault.
    {"SG.", "{a22}.{a43}"},  // SendGrid.
    {"lin_api_", "{a40}"},   // Linear.
    {"ntn_", "{a46}"},       // Notion.
    {"sbp_", "{x40}"},       // Supabase.
    {"shpat_", "{x32}"},     // Shopify.
    {"sntrys_", "{a180}"},   // Sentry.
    {"ATATT", "{a187}"},     // Atlassian.
});

// A value with less than this after a prefix may be a password that happens to start so.
constexpr size_t kMinTokenBody = 16;

// Bytes that depend only on a seed and a variable.
class SeededBytes {
 public:
  SeededBytes(std::string_view seed, std::string_view variable)
      : block_(Sha256({seed, "/", variable})), key_(block_) {}

  char Pick(std::string_view alphabet) {
    if (used_ % block_.size() == 0) block_ = Sha256({AsBytes(key_), std::to_string(used_)});
    return alphabet[block_.at(used_++ % block_.size()) % alphabet.size()];
  }

 private:
  Digest block_;
  Digest key_;
  size_t used_ = 0;
};

std::string FillShape(llvm::StringRef shape, SeededBytes random) {
  constexpr std::string_view kLetters =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  constexpr std::string_view kMark = "CordonStandIn";  // So that a person can tell what it is.
  std::string text;
  while (!shape.empty()) {
    if (!shape.consume_front("{")) {
      text += shape.front();
      shape = shape.drop_front();
      continue;
    }
    const char kind = shape.front();
    shape = shape.drop_front();
    size_t count = 0;
    CORDON_CHECK(!shape.consumeInteger(10, count) && shape.consume_front("}"), "a shape is valid");
    const std::string_view alphabet = kind == 'a'   ? kLetters
                                      : kind == 'x' ? kLetters.substr(0, 16)
                                      : kind == 'd' ? kLetters.substr(1, 9)
                                                    : "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    if (kind == 'a' && count >= kMark.size() + kMinTokenBody) {
      text += kMark;
      count -= kMark.size();
    }
    while (count-- > 0) text += random.Pick(alphabet);
  }
  return text;
}

std::string JwtPart(std::string_view json) {
  std::string text = llvm::encodeBase64(json);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

bool IsUuid(llvm::StringRef value) {
  return value.size() == 36 && value.count('-') == 4 && value[8] == '-' && value[23] == '-' &&
         llvm::all_of(value, [](char c) { return c == '-' || llvm::isHexDigit(c); });
}

std::string ShapeOf(std::string_view real) {
  for (const auto& [prefix, shape] : kTokenFamilies) {
    if (real.starts_with(prefix) && real.size() >= prefix.size() + kMinTokenBody)
      return std::string(prefix).append(shape);
  }
  // A client may read a JSON Web Token, to see whether it has expired. This one does so in 2100.
  if (real.starts_with("eyJ") && std::ranges::count(real, '.') == 2) {
    return JwtPart(R"({"alg":"HS256","typ":"JWT"})") + "." +
           JwtPart(R"({"iss":"cordon","sub":"stand-in","exp":4102444800})") + ".{a42}A";
  }
  if (IsUuid(real)) return "{x8}-{x4}-4{x3}-a{x3}-{x12}";
  const size_t size = real.size();
  if ((size == 32 || size == 40 || size == 64) && llvm::all_of(real, llvm::isHexDigit))
    return "{x" + std::to_string(size) + "}";
  return "cordon_stand_in_{x24}_not_the_real_secret";
}

}  // namespace

std::string MakeStandIn(std::string_view seed, std::string_view variable, std::string_view real) {
  return FillShape(ShapeOf(real), {seed, variable});
}

std::string MakeAwsKeyIdStandIn(std::string_view seed) {
  return FillShape("AKIACORDON{A10}", {seed, "AWS key id"});
}

std::string MakeAwsSecretStandIn(std::string_view seed, std::string_view variable) {
  return FillShape("{a40}", {seed, variable});
}

}  // namespace cordon::enforcer
