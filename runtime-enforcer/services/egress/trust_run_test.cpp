// Each distribution's trust store, laid out in a mount namespace, against real TLS servers.
#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

// Sets up a host that trusts no authority. ca.pem signed the servers' certificate, and other.pem
// signed nothing.
constexpr const char* kEmptyHost = R"(
hash=$(openssl x509 -noout -hash -in ca.pem).0
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other \
  -keyout other.key -out other.pem 2> /dev/null
openssl x509 -in ca.pem -addtrust serverAuth -out trusted.pem
openssl x509 -in ca.pem -addreject serverAuth -out rejected.pem
mkdir etc own
for name in hosts resolv.conf passwd group ld.so.cache; do cp /etc/$name etc/; done
mount --rbind etc /etc
mount -t tmpfs none /usr/lib/ssl
put() { mkdir -p "${2%/*}"; cp "$1" "$2"; }
link() { mkdir -p "${2%/*}"; ln -s "$1" "$2"; }
debian() { link /etc/ssl/certs /usr/lib/ssl/certs; put "$1" /etc/ssl/certs/ca-certificates.crt; }
hashed() { link "$PWD/$1" "$2/$hash"; }
unset SSL_CERT_FILE
)";

// curl verifies api's certificate itself. The gateway verifies other's, and libcurl verifies the
// sink's.
constexpr const char* kEveryClient = R"(
"$0" run -p p.cordon --sink out=https://api.example.com/sink -- sh -c '
  curl -s https://api.example.com/sandbox; curl -s https://other.example.com/gateway
  ! grep -s PRIVATE /dev/cordon/ca.pem' > /dev/null
"$0" audit ship --to https://six.example.com:443 || true)";

// The clients that reach their server on the host that `layout` makes.
Words ClientsThatVerify(const std::string& layout) {
  const World world;
  world.Network(R"(allow "api.example.com"; allow "other.example.com" { GET "/**" })",
                "audit { alert life on lifecycle matching \"start\" to out }");
  const ProcessResult run = Run({"unshare", "--user", "--map-root-user", "--mount", "sh", "-ec",
                                 kEmptyHost + layout + kEveryClient, world.site.Outside("cordon")},
                                world.site.options);
  INFO(run.err);
  REQUIRE(run.status == 0);
  Words clients;
  for (const char* const sign : {"/sandbox", "/gateway", "/sink", "wait_end_of_query"}) {
    if (world.Log().find(sign) != std::string::npos) clients.emplace_back(sign);
  }
  return clients;
}

TEST_CASE("the sandbox, the gateway, webhooks and ClickHouse all find the host's trust store") {
  const auto [host, layout] = GENERATE(table<std::string, std::string>({
      {"Debian", "debian ca.pem; link /etc/ssl/certs/ca-certificates.crt /usr/lib/ssl/cert.pem"},
      {"Debian, with one authority only hashed", "debian other.pem; hashed ca.pem /etc/ssl/certs"},
      {"NixOS, or Debian without openssl", "put ca.pem /etc/ssl/certs/ca-certificates.crt"},
      {"Red Hat", "put ca.pem /etc/pki/tls/cert.pem"},
      {"Fedora, by its folder",
       "put ca.pem /etc/pki/ca-trust/extracted/pem/directory-hash/tests.pem;"
       "link /etc/pki/ca-trust/extracted/pem/directory-hash/tests.pem /etc/pki/tls/certs/$hash;"
       "link /gone /etc/pki/tls/certs/00000000.0; mkfifo /etc/pki/tls/certs/11111111.0"},
      {"Fedora, by its extracted bundle",
       "mkdir -p /etc/pki/tls/certs; put ca.pem /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"},
      {"Alpine or Arch, with an empty leftover",
       "put ca.pem /etc/ssl/cert.pem; mkdir -p /etc/pki/tls/certs"},
      {"SUSE", "link $PWD/ca.pem /etc/ssl/ca-bundle.pem"},
      {"trust settings, and a key", "cat other.key trusted.pem > both; debian both"},
      {"SSL_CERT_DIR", "debian other.pem; hashed ca.pem own; export SSL_CERT_DIR=/gone:$PWD/own"},
      {"SSL_CERT_DIR beside the system's file", "debian ca.pem; export SSL_CERT_DIR=$PWD/own"},
      {"both variables",
       "hashed ca.pem own; export SSL_CERT_FILE=$PWD/other.pem SSL_CERT_DIR=$PWD/own"},
      {"a stale SSL_CERT_FILE", "hashed ca.pem /etc/ssl/certs; export SSL_CERT_FILE=/gone"},
  }));
  CAPTURE(host);
  CHECK(ClientsThatVerify(layout) == Words{"/sandbox", "/gateway", "/sink", "wait_end_of_query"});
}

TEST_CASE("the next run sees an authority that was replaced in place") {
  const std::string layout =
      R"(debian other.pem; cp other.pem later.pem; hashed later.pem /etc/ssl/certs
    "$0" run -p p.cordon --sink out=stderr -- true
    cat ca.pem > later.pem)";
  CHECK(ClientsThatVerify(layout) == Words{"/sandbox", "/gateway", "/sink", "wait_end_of_query"});
}

TEST_CASE("no client trusts an authority that the host does not") {
  const auto [host, layout] = GENERATE(table<std::string, std::string>({
      {"no store", "true"},
      {"a file that is not hashed", "debian other.pem; put ca.pem /etc/ssl/certs/localhost.crt"},
      {"another directory's store", "debian other.pem; put ca.pem /etc/pki/tls/cert.pem"},
      {"rejected in the file", "debian rejected.pem; hashed ca.pem /etc/ssl/certs"},
      {"rejected in the folder", "hashed rejected.pem /etc/pki/tls/certs"},
      {"SSL_CERT_FILE",
       "debian ca.pem; hashed ca.pem /etc/ssl/certs; export SSL_CERT_FILE=$PWD/other.pem"},
      {"SSL_CERT_DIR", "debian other.pem; hashed ca.pem /etc/ssl/certs; export SSL_CERT_DIR=own"},
  }));
  CAPTURE(host);
  CHECK(ClientsThatVerify(layout).empty());
}

}  // namespace
}  // namespace cordon::testing
