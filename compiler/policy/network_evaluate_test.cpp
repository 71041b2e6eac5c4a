#include "compiler/policy/network_evaluate.h"

#include "compiler/policy/network_path.h"
#include "support/testing/catch.h"

namespace cordon {
namespace {

using Kind = HostPattern::Kind;
using Reason = NetworkDecision::Reason;

HostRule Rule(Action action, Kind kind, const std::string& host, uint16_t port = 0,
              unsigned prefix_length = 0) {
  HostRule rule{action, {kind, host, prefix_length}};
  if (port != 0) rule.pattern.ports = {port, port};
  return rule;
}

Endpoint At(std::string_view text) { return Endpoint::Parse(text).value(); }
IpAddress Ip(std::string_view text) { return IpAddress::Parse(text).value(); }

Action Connect(const NetworkRules& rules, std::string_view text) {
  return DecideConnect(rules, At(text)).action;
}

TEST_CASE("a name has one spelling, and matches by whole labels") {
  const NetworkRules rules{
      {Rule(Action::kAllow, Kind::kBelow, "a.com"), Rule(Action::kDeny, Kind::kName, "bad.a.com")}};
  CHECK(Connect(rules, "X.y.A.com.:443") == Action::kAllow);
  for (const char* text : {"a.com:443", "xa.com:443", "x.a.com.evil.net:443", "x.a.com:22",
                           "BAD.a.com.:443", "192.0.2.1:443"}) {
    CAPTURE(text);
    CHECK(Connect(rules, text) == Action::kDeny);
  }
  CHECK_FALSE(CanonicalName(std::string("evil.net\0.a.com", 15)));
  for (const char* name : {"", ".", "x.a.com..", "x..a.com", "x y.a.com", "127.1", "0x7f.0x1"}) {
    CAPTURE(name);
    CHECK_FALSE(CanonicalName(name));
  }
  for (const char* text : {"a.com", "a.com:0", "a.com:65536", "::1:80", "[a.com]:80", "[]:80"}) {
    CAPTURE(text);
    CHECK_FALSE(Endpoint::Parse(text));
  }
  CHECK(At("[::ffff:10.0.0.1]:80").ToString() == "10.0.0.1:80");
}

TEST_CASE("a lookup is answered if any port could be reached") {
  NetworkRules rules{{Rule(Action::kAsk, Kind::kName, "a.com", 22),
                      Rule(Action::kDeny, Kind::kName, "a.com", 22)}};
  CHECK(DecideLookup(rules, "a.com").rule == &rules.hosts[1]);
  rules.hosts[0].pattern.ports->last = 23;
  CHECK(DecideLookup(rules, "a.com").action == Action::kAsk);
  CHECK(DecideLookup(rules, "b.com").reason == Reason::kDefault);
}

TEST_CASE("only `private` lets a name lead to an address that is not public") {
  NetworkRules rules{{Rule(Action::kAllow, Kind::kAnyName, "")}};
  const auto behind = [&](const char* address) {
    return DecideResolved(rules, At("a.com:443"), Ip(address));
  };
  for (const char* address : {"127.0.0.1",
                              "127.9.9.9",
                              "0.0.0.0",
                              "10.1.2.3",
                              "172.31.255.255",
                              "192.168.0.1",
                              "169.254.169.254",
                              "100.100.100.200",
                              "168.63.129.16",
                              "224.0.0.1",
                              "255.255.255.255",
                              "198.18.0.1",
                              "::",
                              "::1",
                              "::ffff:8.8.8.8",
                              "::ffff:127.0.0.1",
                              "::10.0.0.1",
                              "fe80::1",
                              "fd00:ec2::254",
                              "ff02::1",
                              "64:ff9b::a00:1",
                              "2002:7f00:1::",
                              "2001::1"}) {
    CAPTURE(address);
    CHECK(behind(address).reason == Reason::kNotPublic);
  }
  for (const char* address : {"8.8.8.8", "172.32.0.0", "2606:4700::1", "64:ff9b::808:808"}) {
    CAPTURE(address);
    CHECK(behind(address).action == Action::kAllow);
  }
  rules.hosts[0].allow_private = true;
  CHECK(behind("10.1.2.3").action == Action::kAllow);
  rules.hosts.push_back(Rule(Action::kDeny, Kind::kIpv4, "10.0.0.0", 0, 8));
  for (const char* address : {"10.1.2.3", "::ffff:10.1.2.3", "64:ff9b::a01:203"}) {
    CHECK(behind(address).rule == &rules.hosts[1]);
  }
}

TEST_CASE("the host's loopback is granted only by a rule that names it") {
  const NetworkRules rules{{Rule(Action::kAllow, Kind::kAnyName, ""),
                            Rule(Action::kAllow, Kind::kIpv4, "0.0.0.0"),
                            Rule(Action::kAllow, Kind::kName, "localhost", 5432),
                            Rule(Action::kAllow, Kind::kIpv4, "127.0.0.1", 6379, 32)}};
  CHECK(Connect(rules, "localhost:80") == Action::kDeny);
  CHECK(Connect(rules, "127.0.0.1:80") == Action::kDeny);
  CHECK(Connect(rules, "0.0.0.0:80") == Action::kDeny);
  CHECK(Connect(rules, "[::1]:5432") == Action::kAllow);
  CHECK(Connect(rules, "localhost:6379") == Action::kAllow);
  CHECK(DecideResolved(rules, At("localhost:5432"), Ip("127.0.0.1")).action == Action::kAllow);
}

TEST_CASE("a path is matched in one spelling, or refused") {
  NetworkRules rules{
      {Rule(Action::kAllow, Kind::kName, "a.com"), Rule(Action::kAllow, Kind::kAnyName, "")}};
  rules.hosts[0].http = {{Action::kAllow, "GET", "/public/**"},
                         {Action::kAllow, "GET", "/@*"},
                         {Action::kDeny, "GET", "/public/keys/*.pem"},
                         {Action::kAsk, "GET", "/public/a\\*b"}};
  const auto get = [&](const char* path) {
    return DecideRequest(rules, At("a.com:443"), "GET", path).action;
  };
  for (const char* path : {"/public", "/public/", "/public/a/b?x=../..", "/x/../public/a",
                           "/@scope%2fname", "/%40scope%2Fname", "/public/axb", "/public/a..b"}) {
    CAPTURE(path);
    CHECK(get(path) == Action::kAllow);
  }
  for (const char* path :
       {"/public/../secret", "/public/%2e%2E/secret", "/public/..%2fsecret", "/public/..;/secret",
        "/public/%252e%252e/secret", "/public/..%5csecret", "/public/..\\secret", "/publicity",
        "/public/%00", "/public/%zz", "/public//keys/a.pem", "/public/keys%2fa.pem",
        "/public/keys;x/a.pem/", "/public/%6beys/a.pem", "/@a/b", "public", "*", ""}) {
    CAPTURE(path);
    CHECK(get(path) == Action::kDeny);
  }
  rules.hosts[0].http->push_back({Action::kAsk, "GET", "/asked"});
  CHECK(get("/asked;x") == Action::kDeny);
  CHECK(get("/public/a%2Ab") == Action::kAsk);
  CHECK(DecideRequest(rules, At("a.com:443"), "POST", "/public/a").reason == Reason::kNoLine);
  CHECK(DecideRequest(rules, At("b.com:443"), "POST", "/..%2f").action == Action::kAllow);
  CHECK(NormalizeRequestPath("/a/./b//../%7ec%2f/") == "/a/~c%2f/");
}

}  // namespace
}  // namespace cordon
