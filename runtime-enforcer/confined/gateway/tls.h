// TLS on both sides of the gateway, over memory buffers. It acts as the run's certificate authority
// towards the workload, and verifies servers.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "compiler/policy/network_evaluate.h"
#include "support/error.h"
#include "support/unique_fd.h"

struct ssl_st;

namespace cordon::enforcer {

inline constexpr size_t kTlsRecordBytes = 16 << 10;

// The protocols that a session offers or accepts.
enum class Alpn { kHttp1, kHttp2, kBoth };

// What is to be sent to the peer is appended to `wire`.
class TlsSession {
 public:
  explicit TlsSession(ssl_st* ssl);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  // Returns how much of `plain` it has filled. That must be more than a record longer than `bytes`.
  size_t Receive(std::string_view bytes, std::span<char> plain, std::string& wire);
  // Call it only once the session is established.
  void Send(std::string_view plain, std::string& wire);
  void End(std::string& wire);

  // For a client, this means that the certificate of the server has been verified.
  bool established() const { return established_; }
  bool http2() const;  // Whether ALPN has chosen it.
  bool ended() const { return ended_; }
  const std::string& error() const { return error_; }

 private:
  void Fail();

  ssl_st* ssl_;
  bool established_ = false;
  bool ended_ = false;
  std::string error_;
};

class Tls {
 public:
  // Makes the authority. `trusted` is a file of PEM, which is read at the first connection.
  static llvm::Expected<std::unique_ptr<Tls>> Make(UniqueFd trusted);
  ~Tls();

  std::string AuthorityPem() const;

  std::unique_ptr<TlsSession> Accept(const Endpoint& endpoint, Alpn alpn);
  std::unique_ptr<TlsSession> Connect(const Endpoint& endpoint, Alpn alpn);

 private:
  struct State;
  Tls();

  std::unique_ptr<State> state_;
};

}  // namespace cordon::enforcer
