#include "runtime-enforcer/confined/gateway/tls.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include <climits>

#include "runtime-enforcer/confined/gateway/authority.h"
#include "runtime-enforcer/confined/gateway/trusted_roots.h"
#include "runtime-enforcer/os/socket_address.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxCertificates = 256;
// By Alpn, as the extension lists them.
constexpr std::array<std::string_view, 3> kAlpnLists = {"\x08http/1.1", "\x02h2",
                                                        "\x02h2\x08http/1.1"};

// OpenSSL's own for TLS 1.3, but with the fastest first, as browsers have them.
constexpr const char* kSuites =
    "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";

// The buffers of the call in progress. OpenSSL reads and writes them in place, through Ends.
std::string_view wire_in;
std::string* wire_out = nullptr;

const BIO_METHOD* Ends() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = ::BIO_meth_new(BIO_TYPE_SOURCE_SINK, "the gateway's buffers");
    CORDON_CHECK(made != nullptr, "there is memory");
    ::BIO_meth_set_read_ex(made, [](BIO* bio, char* out, size_t room, size_t* size) -> int {
      ::BIO_set_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY);
      *size = wire_in.copy(out, room);
      wire_in.remove_prefix(*size);
      return *size > 0;
    });
    ::BIO_meth_set_write_ex(made, [](BIO* /*bio*/, const char* bytes, size_t size, size_t* taken) {
      wire_out->append(bytes, size);
      *taken = size;
      return 1;
    });
    ::BIO_meth_set_ctrl(made, [](BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return made;
  }();
  return method;
}

Owned<SSL_CTX> NewContext() {
  Owned<SSL_CTX> context(::SSL_CTX_new(::TLS_method()));
  CORDON_CHECK(context != nullptr, "OpenSSL has its built-in algorithms");
  ::SSL_CTX_ctrl(context.get(), SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  ::SSL_CTX_ctrl(context.get(), SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, nullptr);
  ::SSL_CTX_ctrl(context.get(), SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, nullptr);
  ::SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  ::SSL_CTX_set_ciphersuites(context.get(), kSuites);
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

TlsSession::TlsSession(ssl_st* ssl) : ssl_(ssl) {
  BIO* const ends = ::BIO_new(Ends());
  CORDON_CHECK(ssl_ != nullptr && ends != nullptr, "there is memory");
  ::BIO_set_init(ends, 1);
  ::SSL_set_bio(ssl_, ends, ends);
}

TlsSession::~TlsSession() { ::SSL_free(ssl_); }

size_t TlsSession::Receive(std::string_view bytes, std::span<char> plain, std::string& wire) {
  CORDON_CHECK(plain.size() > bytes.size() + kTlsRecordBytes, "there is room for all of it");
  wire_in = bytes;
  wire_out = &wire;
  ::ERR_clear_error();
  size_t total = 0;
  for (size_t size = 0; ::SSL_read_ex(ssl_, &plain[total], plain.size() - total, &size) == 1;)
    total += size;
  const int why = ::SSL_get_error(ssl_, 0);
  ended_ = why == SSL_ERROR_ZERO_RETURN;
  if (!ended_ && why != SSL_ERROR_WANT_READ) Fail();
  established_ = established_ || ::SSL_is_init_finished(ssl_) == 1;
  wire_in = {};
  return total;
}

void TlsSession::Send(std::string_view plain, std::string& wire) {
  wire_out = &wire;
  size_t size = 0;
  if (error_.empty() && ::SSL_write_ex(ssl_, plain.data(), plain.size(), &size) != 1) Fail();
}

void TlsSession::End(std::string& wire) {
  wire_out = &wire;
  if (established_ && error_.empty()) ::SSL_shutdown(ssl_);
}

bool TlsSession::http2() const {
  const unsigned char* chosen = nullptr;
  unsigned size = 0;
  ::SSL_get0_alpn_selected(ssl_, &chosen, &size);
  return std::string_view(reinterpret_cast<const char*>(chosen), size) == "h2";
}

void TlsSession::Fail() {
  const long verdict = ::SSL_get_verify_result(ssl_);
  error_ = verdict == X509_V_OK ? std::string("TLS failed: ") + LastOpensslError()
                                : std::string("the server's certificate cannot be verified: ") +
                                      ::X509_verify_cert_error_string(verdict);
}

// All but the authority is made at the first connection, so that a start does not wait for it.
struct Tls::State {
  Authority authority;
  UniqueFd unread_trust;
  std::optional<TrustedRoots> roots;
  Owned<EVP_PKEY> host_key;  // Shared by every host's certificate.
  std::map<std::string, Owned<X509>> certificates;
  Owned<SSL_CTX> server;
  Owned<SSL_CTX> client;

  SSL_CTX* Server() {
    if (server) return server.get();
    server = NewContext();
    host_key.reset(::EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
    ::SSL_CTX_set_options(server.get(), SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    ::SSL_CTX_set_alpn_select_cb(server.get(), ChooseProtocol, nullptr);
    return server.get();
  }

  SSL_CTX* Client() {
    if (client) return client.get();
    client = NewContext();
    ::lseek(unread_trust.get(), 0, SEEK_SET);
    roots.emplace(ToOptional(ReadAll(unread_trust.get(), INT_MAX, "")).value_or(""));
    unread_trust.Reset();
    ::SSL_CTX_set_verify(client.get(), SSL_VERIFY_PEER, nullptr);
    const auto verify = [](X509_STORE_CTX* verification, void* trusted) {
      static_cast<TrustedRoots*>(trusted)->Supply(verification);
      return std::max(::X509_verify_cert(verification), 0);
    };
    ::SSL_CTX_set_cert_verify_callback(client.get(), verify, &*roots);
    return client.get();
  }

  // Null on failure.
  X509* CertificateFor(const std::string& names) {
    if (certificates.size() >= kMaxCertificates) certificates.clear();
    Owned<X509>& certificate = certificates[names];
    if (certificate) return certificate.get();
    unsigned char* point = nullptr;
    const size_t size = ::EVP_PKEY_get1_encoded_public_key(host_key.get(), &point);
    const Owned<void> owner(point);
    const std::string der = authority.Issue(names, {reinterpret_cast<char*>(point), size});
    const unsigned char* at = Unsigned(der);
    certificate.reset(::d2i_X509(nullptr, &at, der.size()));
    return certificate.get();
  }
};

Tls::Tls() : state_(std::make_unique<State>()) {}
Tls::~Tls() = default;

llvm::Expected<std::unique_ptr<Tls>> Tls::Make(UniqueFd trusted) {
  // The host's configuration may be for another OpenSSL, and may name modules to load.
  if (::OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) != 1)
    return MakeError("cannot start OpenSSL");
  std::unique_ptr<Tls> tls(new Tls);
  tls->state_->unread_trust = std::move(trusted);
  CORDON_ASSIGN(tls->state_->authority, Authority::Make());
  return tls;
}

std::string Tls::AuthorityPem() const { return state_->authority.pem(); }

std::unique_ptr<TlsSession> Tls::Accept(const Endpoint& endpoint, Alpn alpn) {
  std::string names =
      endpoint.name.empty() ? "IP:" + endpoint.address.ToString() : "DNS:" + endpoint.name;
  if (NamesLocalhost(endpoint)) names = "DNS:localhost,IP:127.0.0.1,IP:::1";
  SSL* const ssl = ::SSL_new(state_->Server());
  auto session = std::make_unique<TlsSession>(ssl);
  // Without a certificate the handshake fails, and says so.
  ::SSL_use_certificate(ssl, state_->CertificateFor(names));
  ::SSL_use_PrivateKey(ssl, state_->host_key.get());
  ::SSL_set_ex_data(ssl, 0, const_cast<char*>(kAlpnLists.at(static_cast<size_t>(alpn)).data()));
  ::SSL_set_accept_state(ssl);
  return session;
}

std::unique_ptr<TlsSession> Tls::Connect(const Endpoint& endpoint, Alpn alpn) {
  SSL* const ssl = ::SSL_new(state_->Client());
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
