// A run cannot start before its authority exists. OpenSSL's EVP functions would first set up its
// providers, which takes ten times as long as the work itself. So this file uses the older
// functions for one curve, which need no provider.
#include "runtime-enforcer/confined/gateway/authority.h"

#include <sys/random.h>

#include <array>
#include <vector>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <openssl/rand.h>

#include "runtime-enforcer/confined/gateway/openssl_objects.h"
#include "support/sha256.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace cordon::enforcer {
namespace {

constexpr long kDaySeconds = 86400;
constexpr size_t kKeyIdBytes = 20;
constexpr std::string_view kAuthorityName = "Cordon's authority for one run";

using Extensions = std::vector<std::pair<int, std::string>>;

// Copies and frees a buffer that `make` allocates, as an i2d function does.
template <typename Make>
std::string BytesFrom(Make make) {
  unsigned char* bytes = nullptr;
  const auto size = static_cast<int>(make(&bytes));
  const Owned<void> owner(bytes);
  return size > 0 ? std::string(reinterpret_cast<char*>(bytes), size) : "";
}

// In hexadecimal, as in method 1 of RFC 7093.
std::string KeyId(std::string_view point) {
  return Hex(Sha256({point})).substr(0, 2 * kKeyIdBytes);
}

bool SetName(X509_NAME* name, std::string_view common_name) {
  return ::X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_ASC, Unsigned(common_name),
                                      common_name.size(), -1, 0) == 1;
}

bool SetKey(X509* certificate, std::string_view point) {
  auto* const copy =
      static_cast<unsigned char*>(::CRYPTO_memdup(point.data(), point.size(), "", 0));
  return copy != nullptr &&
         ::X509_PUBKEY_set0_param(::X509_get_X509_PUBKEY(certificate),
                                  ::OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                  ::OBJ_nid2obj(NID_X9_62_prime256v1), copy, point.size()) == 1;
}

bool Sign(X509* certificate, EC_KEY* key) {
  const ASN1_BIT_STRING* field = nullptr;
  const X509_ALGOR* outer = nullptr;
  ::X509_get0_signature(&field, &outer, certificate);
  for (const X509_ALGOR* const algorithm : {::X509_get0_tbs_sigalg(certificate), outer}) {
    ::X509_ALGOR_set0(const_cast<X509_ALGOR*>(algorithm), ::OBJ_nid2obj(NID_ecdsa_with_SHA256),
                      V_ASN1_UNDEF, nullptr);
  }
  const std::string body =
      BytesFrom([&](auto** out) { return ::i2d_re_X509_tbs(certificate, out); });
  const auto digest = Sha256({body});
  // ECDSA_do_sign would choose its nonce with a provider's hash. This one is purely random.
  BIGNUM* inverse = nullptr;
  BIGNUM* r = nullptr;
  if (body.empty() || ::ECDSA_sign_setup(key, nullptr, &inverse, &r) != 1) return false;
  const std::array owners = {Owned<BIGNUM>(inverse), Owned<BIGNUM>(r)};
  const Owned<ECDSA_SIG> signature(::ECDSA_do_sign_ex(
      reinterpret_cast<const unsigned char*>(digest.data()), digest.size(), inverse, r, key));
  if (!signature) return false;
  const std::string bytes =
      BytesFrom([&](auto** out) { return ::i2d_ECDSA_SIG(signature.get(), out); });
  auto* const bits = const_cast<ASN1_BIT_STRING*>(field);
  bits->flags = ASN1_STRING_FLAG_BITS_LEFT;  // Or final zero bits would be dropped.
  return ::ASN1_STRING_set(bits, bytes.data(), bytes.size()) == 1;
}

// Null on failure.
Owned<X509> Certify(std::string_view subject, std::string_view point, Extensions extensions,
                    EC_KEY* signer) {
  Owned<X509> owned(::X509_new());
  X509* const certificate = owned.get();
  uint64_t serial = 0;
  if (certificate == nullptr || ::getentropy(&serial, sizeof serial) != 0) return nullptr;
  bool ok = ::X509_set_version(certificate, X509_VERSION_3) &&
            ::ASN1_INTEGER_set_uint64(::X509_get_serialNumber(certificate), serial | 1) &&
            ::X509_gmtime_adj(::X509_getm_notBefore(certificate), -kDaySeconds) &&
            ::X509_gmtime_adj(::X509_getm_notAfter(certificate), 365 * kDaySeconds) &&
            SetName(::X509_get_subject_name(certificate), subject) &&
            SetName(::X509_get_issuer_name(certificate), kAuthorityName) &&
            SetKey(certificate, point);
  extensions.emplace_back(NID_subject_key_identifier, KeyId(point));
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION> extension(
        ::X509V3_EXT_nconf_nid(nullptr, nullptr, id, value.c_str()));
    ok = ok && extension && ::X509_add_ext(certificate, extension.get(), -1);
  }
  return ok && Sign(certificate, signer) ? std::move(owned) : nullptr;
}

}  // namespace

llvm::Expected<Authority> Authority::Make() {
  // The kernel's generator stands in for OpenSSL's, which is a provider's.
  static constexpr RAND_METHOD kKernel{
      .bytes = [](unsigned char* out, int size) -> int { return ::getentropy(out, size) == 0; }};
  ::RAND_set_rand_method(&kKernel);
  const auto restore = llvm::make_scope_exit([] { ::RAND_set_rand_method(nullptr); });

  Authority authority;
  EC_KEY* const key = ::EC_KEY_new_by_curve_name(NID_X9_62_prime256v1);
  authority.key_.reset(key, ::EC_KEY_free);
  const Owned<BIO> sink(::BIO_new(::BIO_s_mem()));
  if (key != nullptr && sink && ::EC_KEY_generate_key(key) == 1) {
    const std::string point = BytesFrom([&](auto** out) { return ::i2o_ECPublicKey(key, out); });
    authority.key_id_ = KeyId(point);
    const Owned<X509> certificate = Certify(kAuthorityName, point,
                                            {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                             {NID_key_usage, "critical,keyCertSign,cRLSign"}},
                                            key);
    if (certificate && ::PEM_write_bio_X509(sink.get(), certificate.get()) == 1) {
      char* text = nullptr;
      const long size = ::BIO_ctrl(sink.get(), BIO_CTRL_INFO, 0, static_cast<void*>(&text));
      authority.pem_.assign(text, size);
      return authority;
    }
  }
  return MakeError(llvm::Twine("cannot make the run's certificate authority: ") +
                   LastOpensslError());
}

std::string Authority::Issue(const std::string& names, std::string_view point) const {
  // SEQUENCE { [0] keyIdentifier }, in DER.
  const std::string issuer_id = "DER:30168014" + key_id_;
  const Owned<X509> certificate = Certify("Cordon's gateway", point,
                                          {{NID_subject_alt_name, names},
                                           {NID_basic_constraints, "critical,CA:FALSE"},
                                           {NID_key_usage, "critical,digitalSignature"},
                                           {NID_ext_key_usage, "serverAuth"},
                                           {NID_authority_key_identifier, issuer_id}},
                                          key_.get());
  if (!certificate) return "";
  return BytesFrom([&](auto** out) { return ::i2d_X509(certificate.get(), out); });
}

}  // namespace cordon::enforcer

#pragma GCC diagnostic pop
