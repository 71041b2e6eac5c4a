// The parts of the gateway that need no socket.
#include <map>
#include <random>

#include "runtime-enforcer/confined/gateway/opening.h"
#include "runtime-enforcer/confined/gateway/proxy.h"
#include "runtime-enforcer/confined/gateway/request_check.h"
#include "runtime-enforcer/confined/gateway/testing/fuzz_parsers.h"
#include "runtime-enforcer/sandbox/network/capture.h"
#include "runtime-enforcer/services/egress/network_log.h"
#include "support/files.h"
#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

using Kind = Opening::Kind;
using testing::ClientHello;

Endpoint At(std::string_view text) { return Endpoint::Parse(text).value(); }

TEST_CASE("mutations of the seeds break no parser") {
  const std::vector<std::string> seeds = testing::NetworkSeeds();
  std::mt19937 random(1);  // A fixed seed, so that a failure repeats.
  size_t requests = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string bytes = seeds[random() % seeds.size()];
    for (auto edits = random() % 4; edits > 0 && !bytes.empty(); --edits) {
      const std::string& donor = seeds[random() % seeds.size()];
      bytes.replace(random() % bytes.size(), random() % 3, donor, random() % donor.size(),
                    random() % 4);
    }
    testing::FuzzNetworkParsers(bytes);
    CHECK(ParseDropped(bytes).empty());
    requests += ReadOpening(bytes).kind == Kind::kHttp;
  }
  CHECK(requests > 500);
}

TEST_CASE("a server name is found however the hello is cut up") {
  for (const size_t record_bytes : {1, 7, 16384}) {
    const std::string hello = ClientHello({"a.com"}, record_bytes);
    CHECK(ReadOpening(hello).server_name == "a.com");
    for (size_t size = 3; size < hello.size(); ++size)
      REQUIRE(ReadOpening(hello.substr(0, size)).kind == Kind::kUnfinished);
  }
  CHECK(ReadOpening(ClientHello({})).kind == Kind::kTls);
  CHECK(ReadOpening(ClientHello({"a.com", "b.com"})).kind == Kind::kMalformed);
  CHECK(ReadOpening(std::string("\x15\3\1\0\2\1Z", 7) + ClientHello({"b.com"})).kind ==
        Kind::kMalformed);
  CHECK(NamesEndpoint("A.com.", At("a.com:443")));
  CHECK_FALSE(NamesEndpoint(std::string("a.com\0b.com", 11), At("a.com:443")));
  CHECK_FALSE(NamesEndpoint("a.com:444", At("a.com:443")));
}

TEST_CASE("a server name is found whatever version its record claims") {
  for (const std::string version : {"\3\5", "\3\xff", "\1\1", "\x0f\1"}) {
    const std::string hello = ClientHello({"a.com"}).replace(1, 2, version);
    CHECK(ReadOpening(hello).server_name == "a.com");
    for (size_t size = 1; size < hello.size(); ++size)
      REQUIRE(ReadOpening(hello.substr(0, size)).kind <= Kind::kUnfinished);
    CHECK(ReadOpening("\x15" + version + std::string("\0\2\1Z", 4) + hello).kind ==
          Kind::kMalformed);
  }
  // A message that starts with its length, 278, and then its number.
  CHECK(ReadOpening(std::string("\x16\1\0\0\1\0\0\0", 8)).kind == Kind::kOther);
}

TEST_CASE("what a lenient server would take for HTTP is treated as HTTP") {
  for (const char* text :
       {"\r\nGET / HTTP/1.1\r\n", "get\t/  http/1.0 \n", "M-SEARCH * HTTP/1.1\r\n",
        "G.T / HTTP/1.1\r\n", "GET\v/\rHTTP/1.1\r\n"}) {
    CHECK(ReadOpening(text).kind == Kind::kHttp);
  }
  for (const char* text :
       {"SSH-2.0-x\r\n", "GET /key\r\n", "*1\r\n", "PRI * HTTP/2.0\r\n", "\x16\4other"}) {
    CHECK(ReadOpening(text).kind == Kind::kOther);
  }
  CHECK(ReadOpening("GET /" + std::string(kMaxOpeningBytes, 'a')).kind == Kind::kMalformed);
  CHECK(ReadOpening("say " + std::string(kMaxOpeningBytes, 'a')).kind == Kind::kOther);
}

TEST_CASE("a request that servers could frame or route differently is refused") {
  const auto refused = [](const std::string& target, HttpFields fields) {
    fields.emplace_back("Host", "a.com");
    HttpHead head{.method = "POST", .target = target, .fields = std::move(fields)};
    return CheckRequest(head, At("a.com:80"), true).has_value();
  };
  CHECK_FALSE(refused("http://A.com:80", {{"Transfer-Encoding", "Chunked"}}));
  for (const char* target :
       {"http://b.com/", "http://a.com@b.com/", "http://b.com#@a.com/", "a.com", "ftp://a.com/"}) {
    CHECK(refused(target, {}));
  }
  for (const HttpFields& fields :
       std::vector<HttpFields>{{{"host", "a.com"}},
                               {{"Content-Length", "1"}, {"content-length", "1"}},
                               {{"Content-Length", "1, 1"}},
                               {{"Transfer-Encoding", "gzip"}},
                               {{"Transfer_Encoding", "chunked"}},
                               {{"Connection", "close, Content-Length"}},
                               {{"X_HTTP_Method_Override", "DELETE"}},
                               {{"X-Original-URL", "/admin"}}}) {
    CAPTURE(fields[0].first);
    CHECK(refused("/", fields));
  }
}

TEST_CASE("NO_PROXY takes names, blocks and ports") {
  const std::map<std::string, const char*> variables = {
      {"HTTPS_PROXY", "http://[::1]:3128"},
      {"no_proxy", "*.a.com,B.com:8443 10.0.0.0/8, fd00::1,bad/"}};
  const Proxies proxies = testing::Must(Proxies::Read(
      [&](const char* name) { return variables.contains(name) ? variables.at(name) : nullptr; }));
  for (const char* direct :
       {"a.com:1", "x.a.com:1", "b.com:8443", "10.9.9.9:1", "[fd00::1]:1", "localhost:1"}) {
    CHECK(proxies.For(At(direct)) == nullptr);
  }
  for (const char* proxied : {"xa.com:1", "b.com:443", "11.0.0.1:80"})
    CHECK(proxies.For(At(proxied)) != nullptr);
}

TEST_CASE("floods at each level are folded with their counts and bytes") {
  for (const std::string pattern : {"a.com", "#.a.com", "a#.com"}) {
    uint64_t lines = 0;
    uint64_t total = 0;
    int64_t bytes = 0;
    std::string last;
    NetworkLog log([&](const audit::Event& event) {
      ++lines;
      total += event.count;
      last = event.target;
      for (const audit::Detail& detail : event.details) {
        if (detail.name == "bytes_out") bytes += std::get<int64_t>(detail.value);
      }
      return llvm::Error::success();
    });
    for (int i = 0; i < 15'000; ++i) {
      std::string target = pattern + ":443";
      if (const size_t at = target.find('#'); at != std::string::npos)
        target.replace(at, 1, std::to_string(i));
      testing::Must(log.Record({.refusal = Refusal::kDefault, .target = target, .bytes_out = 2}));
    }
    testing::Must(log.Flush());
    CHECK(lines == (pattern == "a.com" ? 101 : pattern == "#.a.com" ? 1001 : 10'001));
    CHECK(total == 15'000);
    CHECK(bytes == 30'000);
    testing::Must(log.Record({.refusal = Refusal::kDefault, .target = "later.net:22"}));
    CHECK(last == "later.net:22");
  }
}

}  // namespace
}  // namespace cordon::enforcer
