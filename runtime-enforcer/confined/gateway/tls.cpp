#include "runtime-enforcer/confined/gateway/tls.h"

#include <sys/random.h>

#include <array>
#include <map>
#include <vector>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "runtime-enforcer/os/socket_address.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kRecordBytes = 16 << 10;
constexpr size_t kMaxCertificates = 256;
constexpr long kDaySeconds = 86400;
// By Alpn, as the extension lists them.
constexpr std::array<std::string_view, 3> kAlpnLists = {"\x08http/1.1", "\x02h2",
                                                        "\x02h2\x08http/1.1"};

struct Free {
  void operator()(X509* object) const { ::X509_free(object); }
  void operator()(X509_EXTENSION* object) const { ::X509_EXTENSION_free(object); }
  void operator()(EVP_PKEY* object) const { ::EVP_PKEY_free(object); }
  void operator()(SSL_CTX* object) const { ::SSL_CTX_free(object); }
  void operator()(BIO* object) const { ::BIO_free(object); }
};
template <typename T>
using Owned = std::unique_ptr<T, Free>;

const unsigned char* Unsigned(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string LastError() {
  const char* const reason = ::ERR_reason_error_string(::ERR_peek_error());
  return reason != nullptr ? reason : "unknown error";
}

void MoveOut(BIO* bio, std::string& out) {
  const auto size = static_cast<int>(::BIO_ctrl(bio, BIO_CTRL_PENDING, 0, nullptr));
  out.resize(out.size() + size);
  if (size > 0) ::BIO_read(bio, &out[out.size() - size], size);
}

using Extensions = std::vector<std::pair<int, std::string>>;

// Without an `issuer`, the certificate is self-signed. Null on failure.
Owned<X509> Issue(const std::string& subject, EVP_PKEY* key, X509* issuer, EVP_PKEY* signer,
                  Extensions extensions) {
  Owned<X509> owned(::X509_new());
  X509* const certificate = owned.get();
  uint64_t serial = 0;
  if (certificate == nullptr || ::getentropy(&serial, sizeof serial) != 0) return nullptr;
  if (issuer == nullptr) issuer = certificate;
  bool ok = ::X509_set_version(certificate, X509_VERSION_3) &&
            ::ASN1_INTEGER_set_uint64(::X509_get_serialNumber(certificate), serial | 1) &&
            ::X509_gmtime_adj(::X509_getm_notBefore(certificate), -kDaySeconds) &&
            ::X509_gmtime_adj(::X509_getm_notAfter(certificate), 365 * kDaySeconds) &&
            ::X509_NAME_add_entry_by_txt(::X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                         Unsigned(subject), subject.size(), -1, 0) &&
            ::X509_set_issuer_name(certificate, ::X509_get_subject_name(issuer)) &&
            ::X509_set_pubkey(certificate, key);
  X509V3_CTX context{};
  ::X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  if (issuer != certificate) extensions.emplace_back(NID_authority_key_identifier, "keyid");
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION> extension(
        ::X509V3_EXT_nconf_nid(nullptr, &context, id, value.c_str()));
    ok = ok && extension && ::X509_add_ext(certificate, extension.get(), -1);
  }
  return ok && ::X509_sign(certificate, signer, ::EVP_sha256()) > 0 ? std::move(owned) : nullptr;
}

Owned<SSL_CTX> NewContext() {
  Owned<SSL_CTX> context(::SSL_CTX_new(::TLS_method()));
  if (!context) return nullptr;
  ::SSL_CTX_ctrl(context.get(), SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  ::SSL_CTX_ctrl(context.get(), SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, nullptr);
  ::SSL_CTX_ctrl(context.get(), SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, nullptr);
  ::SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  ::SSL_CTX_set_num_tickets(context.get(), 0);
  return context;
}

int ChooseProtocol(SSL* ssl, const unsigned char** chosen, unsigned char* size,
                   const unsigned char* offered, unsigned offered_size, void* /*unused*/) {
  const std::string_view ours = static_cast<const char*>(::SSL_get_ex_data(ssl, 0));
  const int found = ::SSL_select_next_proto(const_cast<unsigned char**>(chosen), size,
                                            Unsigned(ours), ours.size(), offered, offered_size);
  return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

TlsSession::TlsSession(ssl_st* ssl)
    : ssl_(ssl), in_(::BIO_new(::BIO_s_mem())), out_(::BIO_new(::BIO_s_mem())) {
  CORDON_CHECK(ssl_ != nullptr && in_ != nullptr && out_ != nullptr, "there is memory");
  ::SSL_set_bio(ssl_, in_, out_);
}

TlsSession::~TlsSession() { ::SSL_free(ssl_); }

// A record at a time, because a memory BIO keeps the largest size that it has had.
void TlsSession::Receive(std::string_view bytes, std::string& plain, std::string& wire) {
  std::array<char, kRecordBytes> record;
  do {
    const std::string_view slice = bytes.substr(0, kRecordBytes);
    bytes.remove_prefix(slice.size());
    ::ERR_clear_error();
    ::BIO_write(in_, slice.data(), slice.size());
    int size = 0;
    while ((size = ::SSL_read(ssl_, record.data(), record.size())) > 0)
      plain.append(record.data(), size);
    const int why = ::SSL_get_error(ssl_, size);
    ended_ = why == SSL_ERROR_ZERO_RETURN;
    if (!ended_ && why != SSL_ERROR_WANT_READ) Fail();
  } while (!bytes.empty() && !ended_ && error_.empty());
  established_ = established_ || ::SSL_is_init_finished(ssl_) == 1;
  MoveOut(out_, wire);
}

void TlsSession::Send(std::string_view plain, std::string& wire) {
  while (!plain.empty() && error_.empty()) {
    const int size = ::SSL_write(ssl_, plain.data(), std::min(plain.size(), kRecordBytes));
    if (size <= 0) return Fail();
    plain.remove_prefix(size);
    MoveOut(out_, wire);
  }
}

void TlsSession::End(std::string& wire) {
  if (established_ && error_.empty()) ::SSL_shutdown(ssl_);
  MoveOut(out_, wire);
}

bool TlsSession::http2() const {
  const unsigned char* chosen = nullptr;
  unsigned size = 0;
  ::SSL_get0_alpn_selected(ssl_, &chosen, &size);
  return std::string_view(reinterpret_cast<const char*>(chosen), size) == "h2";
}

void TlsSession::Fail() {
  const long verdict = ::SSL_get_verify_result(ssl_);
  error_ = verdict == X509_V_OK ? "TLS failed: " + LastError()
                                : std::string("the server's certificate cannot be verified: ") +
                                      ::X509_verify_cert_error_string(verdict);
}

struct Tls::State {
  Owned<EVP_PKEY> authority_key;
  Owned<X509> authority;
  Owned<EVP_PKEY> host_key;  // Shared by every host's certificate.
  std::map<std::string, Owned<X509>> certificates;
  Owned<SSL_CTX> server;
  Owned<SSL_CTX> client;
  std::string unread_trust;

  // Called at the first connection, so that a run which makes none does not pay for it.
  void ReadTrust() {
    const std::string pem = std::exchange(unread_trust, {});
    const Owned<BIO> source(::BIO_new_mem_buf(pem.data(), pem.size()));
    // An unreadable certificate does not hide those after it.
    while (source && ::BIO_ctrl(source.get(), BIO_CTRL_PENDING, 0, nullptr) > 0) {
      const Owned<X509> root(::PEM_read_bio_X509_AUX(source.get(), nullptr, nullptr, nullptr));
      if (root) ::X509_STORE_add_cert(::SSL_CTX_get_cert_store(client.get()), root.get());
    }
  }
};

Tls::Tls() : state_(std::make_unique<State>()) {}
Tls::~Tls() = default;

llvm::Expected<std::unique_ptr<Tls>> Tls::Make(std::string trusted) {
  // The host's configuration may be for another OpenSSL, and may name modules to load.
  if (::OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) != 1)
    return MakeError("cannot start OpenSSL");
  std::unique_ptr<Tls> tls(new Tls);
  State& state = *tls->state_;
  state.unread_trust = std::move(trusted);
  for (Owned<EVP_PKEY>* const key : {&state.authority_key, &state.host_key}) {
    key->reset(::EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  }
  state.server = NewContext();
  state.client = NewContext();
  if (EVP_PKEY* const key = state.authority_key.get()) {
    state.authority = Issue("Cordon's authority for one run", key, nullptr, key,
                            {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                             {NID_key_usage, "critical,keyCertSign,cRLSign"}});
  }
  if (!state.authority || !state.host_key || !state.server || !state.client) {
    return MakeError("cannot make the run's certificate authority: " + LastError());
  }
  ::SSL_CTX_set_alpn_select_cb(state.server.get(), ChooseProtocol, nullptr);
  ::SSL_CTX_set_verify(state.client.get(), SSL_VERIFY_PEER, nullptr);
  return tls;
}

std::string Tls::AuthorityPem() const {
  const Owned<BIO> sink(::BIO_new(::BIO_s_mem()));
  CORDON_CHECK(sink && ::PEM_write_bio_X509(sink.get(), state_->authority.get()),
               "there is memory");
  std::string pem;
  MoveOut(sink.get(), pem);
  return pem;
}

std::unique_ptr<TlsSession> Tls::Accept(const Endpoint& endpoint, Alpn alpn) {
  std::string names =
      endpoint.name.empty() ? "IP:" + endpoint.address.ToString() : "DNS:" + endpoint.name;
  if (NamesLocalhost(endpoint)) names = "DNS:localhost,IP:127.0.0.1,IP:::1";
  if (state_->certificates.size() >= kMaxCertificates) state_->certificates.clear();
  Owned<X509>& certificate = state_->certificates[names];
  if (!certificate) {
    certificate = Issue("Cordon's gateway", state_->host_key.get(), state_->authority.get(),
                        state_->authority_key.get(),
                        {{NID_subject_alt_name, names},
                         {NID_basic_constraints, "critical,CA:FALSE"},
                         {NID_key_usage, "critical,digitalSignature"},
                         {NID_ext_key_usage, "serverAuth"}});
  }
  SSL* const ssl = ::SSL_new(state_->server.get());
  auto session = std::make_unique<TlsSession>(ssl);
  // Without a certificate the handshake fails, and says so.
  ::SSL_use_certificate(ssl, certificate.get());
  ::SSL_use_PrivateKey(ssl, state_->host_key.get());
  ::SSL_set_ex_data(ssl, 0, const_cast<char*>(kAlpnLists.at(static_cast<size_t>(alpn)).data()));
  ::SSL_set_accept_state(ssl);
  return session;
}

std::unique_ptr<TlsSession> Tls::Connect(const Endpoint& endpoint, Alpn alpn) {
  state_->ReadTrust();
  SSL* const ssl = ::SSL_new(state_->client.get());
  auto session = std::make_unique<TlsSession>(ssl);
  X509_VERIFY_PARAM* const demands = ::SSL_get0_param(ssl);
  std::string name = endpoint.name;
  ::X509_VERIFY_PARAM_set_hostflags(demands, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const bool named =
      name.empty() ? ::X509_VERIFY_PARAM_set1_ip_asc(demands, endpoint.address.ToString().c_str())
                   : ::X509_VERIFY_PARAM_set1_host(demands, name.data(), name.size()) &&
                         ::SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
                                    name.data());
  CORDON_CHECK(named, "no server is trusted without a name to check");
  const std::string_view offers = kAlpnLists.at(static_cast<size_t>(alpn));
  ::SSL_set_alpn_protos(ssl, Unsigned(offers), offers.size());
  ::SSL_set_connect_state(ssl);
  return session;
}

}  // namespace cordon::enforcer
