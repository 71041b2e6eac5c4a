// Ownership of OpenSSL's objects. Only source files include this, as it brings OpenSSL's headers.
#pragma once

#include <memory>
#include <string_view>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace cordon::enforcer {

struct OpensslFree {
  void operator()(BIGNUM* object) const { ::BN_clear_free(object); }
  void operator()(BIO* object) const { ::BIO_free(object); }
  void operator()(ECDSA_SIG* object) const { ::ECDSA_SIG_free(object); }
  void operator()(EVP_PKEY* object) const { ::EVP_PKEY_free(object); }
  void operator()(SSL_CTX* object) const { ::SSL_CTX_free(object); }
  void operator()(X509* object) const { ::X509_free(object); }
  void operator()(X509_EXTENSION* object) const { ::X509_EXTENSION_free(object); }
  void operator()(X509_NAME* object) const { ::X509_NAME_free(object); }
  void operator()(void* bytes) const { ::CRYPTO_free(bytes, "", 0); }
};
template <typename T>
using Owned = std::unique_ptr<T, OpensslFree>;

inline const unsigned char* Unsigned(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

inline const char* LastOpensslError() {
  const char* const reason = ::ERR_reason_error_string(::ERR_peek_error());
  return reason != nullptr ? reason : "unknown error";
}

}  // namespace cordon::enforcer
