// OpenSSL's functions, found at run time. Linking them, even statically, would slow every start of
// `cordon`; this way only a gateway that opens TLS pays, and the host's security updates apply.
#pragma once

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "support/error.h"

// clang-format off
#define CORDON_OPENSSL_FUNCTIONS(F)                                                               \
  F(ASN1_INTEGER_set_uint64) F(BIO_ctrl) F(BIO_free) F(BIO_new) F(BIO_new_mem_buf) F(BIO_read)    \
  F(BIO_s_mem) F(BIO_write) F(ERR_clear_error) F(ERR_peek_error) F(ERR_reason_error_string)       \
  F(EVP_PKEY_Q_keygen) F(EVP_PKEY_free) F(EVP_sha256) F(PEM_read_bio_X509_AUX)                    \
  F(SSL_CTX_ctrl) F(SSL_CTX_free) F(SSL_CTX_get_cert_store) F(SSL_CTX_new)                        \
  F(SSL_CTX_set_alpn_protos) F(SSL_CTX_set_alpn_select_cb) F(SSL_CTX_set_num_tickets)             \
  F(SSL_CTX_set_options) F(SSL_CTX_set_verify) F(SSL_ctrl) F(SSL_free) F(SSL_get0_param)          \
  F(SSL_get_error) F(SSL_get_verify_result) F(SSL_is_init_finished) F(SSL_new) F(SSL_read)        \
  F(SSL_set_accept_state) F(SSL_set_bio) F(SSL_set_connect_state) F(SSL_shutdown)                 \
  F(SSL_use_PrivateKey) F(SSL_use_certificate) F(SSL_write) F(TLS_method) F(X509V3_EXT_nconf_nid) \
  F(X509V3_set_ctx) F(X509_EXTENSION_free) F(X509_NAME_add_entry_by_txt) F(X509_STORE_add_cert)   \
  F(PEM_write_bio_X509) F(X509_VERIFY_PARAM_set1_host) F(X509_VERIFY_PARAM_set1_ip_asc)           \
  F(X509_VERIFY_PARAM_set_hostflags) F(X509_add_ext) F(X509_free) F(X509_get_serialNumber)        \
  F(X509_get_subject_name) F(X509_getm_notAfter) F(X509_getm_notBefore) F(X509_gmtime_adj)        \
  F(X509_new) F(X509_set_issuer_name) F(X509_set_pubkey) F(X509_set_version) F(X509_sign)         \
  F(X509_verify_cert_error_string)
// clang-format on

namespace cordon::enforcer {

struct OpenSsl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration cannot be parenthesised.
#define CORDON_DECLARE(name) decltype(&::name) name;
  CORDON_OPENSSL_FUNCTIONS(CORDON_DECLARE)
#undef CORDON_DECLARE
};

llvm::Error LoadOpenSsl();
const OpenSsl& Ssl();  // Once it is loaded.

}  // namespace cordon::enforcer
