// Host rules, with real clients against servers in the test's own network namespace.
#include <sys/resource.h>

#include <csignal>

#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

using Catch::Matchers::UnorderedEquals;
using Catch::Matchers::VectorContains;

TEST_CASE("a raw socket reaches allowed names, and nothing else is even looked up") {
  const World world;
  world.Network(R"(allow "api.example.com:7000", "dns.example.com:7000", "*.cdn.example.com:7000"
    deny "dns-bad.cdn.example.com")");
  const ProcessResult run = world.Python(R"(
for host in ["api.example.com", "API.Example.COM.", "a.cdn.example.com", "dns.example.com",
             "dns-other.example.com", "dns-bad.cdn.example.com", "cdn.example.com", "11.0.0.1"]:
    print(outcome(ask, host, 7000, b"hi"))
print(outcome(ask, "api.example.com", 7001, b""))
socket.gethostbyname("dns-unused.cdn.example.com")
u = socket.socket(type=socket.SOCK_DGRAM)
for labels in [[b"dns\0", b"cdn", b"example", b"com"], [b"api.example", b"com"]]:
    name = b"".join(bytes([len(label)]) + label for label in labels)
    u.sendto(b"id\1\0\0\1" + bytes(6) + name + b"\0\0\1\0\1", ("11.0.0.53", 53))
    reply, server = u.recvfrom(512)
    print(reply[3] & 15, server[0]))");
  CHECK(run.out ==
        "hi\nhi\nhi\nhi\nno name\nno name\nno name\nreset\nreset\n3 11.0.0.53\n3 11.0.0.53\n");
  CHECK(world.Log() == "echo\necho\necho\nlookup dns.example.com\nlookup dns.example.com\necho\n");
  CHECK_THAT(run.err, Has("lookup of dns-bad.cdn.example.com from /usr/bin/python3"));
  CHECK_THAT(run.err, Has("denied by p.cordon:3"));
  CHECK_THAT(world.Events("dns", {"verdict", "target", "type", "rule"}),
             VectorContains<std::string>("deny dns-other.example.com A default"));
  CHECK_THAT(
      world.Events("connect", {"verdict", "target", "rule", "address", "bytes_out", "bytes_in"}),
      UnorderedEquals(Words{"allow api.example.com:7000 p.cordon:2 11.0.0.1 2 2",
                            "allow api.example.com:7000 p.cordon:2 11.0.0.1 2 2",
                            "allow a.cdn.example.com:7000 p.cordon:2 11.0.0.2 2 2",
                            "allow dns.example.com:7000 p.cordon:2 11.0.0.9 2 2",
                            "deny 11.0.0.1:7000 default - 0 0",
                            "deny api.example.com:7001 default - 0 0"}));
}

TEST_CASE("a search list in a mounted resolv.conf changes no name") {
  const World world;
  world.site.Write("resolv.conf", "nameserver 127.0.0.1\nsearch corp.example\noptions ndots:5\n");
  world.Network(R"(allow "*")", R"(mounts { read "resolv.conf" at "/etc/resolv.conf" })");
  CHECK(world.site.Shell("curl -s https://api.example.com/a").out == "GET api.example.com /a\n");
}

TEST_CASE("addresses, IPv6, private names, the host's loopback and UDP") {
  const World world;
  world.Network(R"(allow "*.example.com:7000", "11.0.1.0/24:6999-7000", "[2600::/16]:7000"
    allow "loop.example.com:7000" private
    deny "11.0.0.2"
    allow "localhost:7001")");
  const ProcessResult run = world.Python(R"(
for host in ["11.0.1.7", "::ffff:11.0.1.7", "2600::7", "six.example.com", "loop.example.com",
             "11.0.2.7", "2601::7", "inner.example.com", "other.example.com", "localhost"]:
    print(outcome(ask, host, 7000, b"hi"), end=" ")
print(ask(socket.getaddrinfo("api.example.com", 1, socket.AF_INET6)[0][4][0], 7000, b"six"))
print(ask("localhost", 7001, b"abc").split(), ask("::1", 7001, b"").split())
own = socket.create_server(("", 7000))
dial("localhost", 7000).sendall(b"own")
print(own.accept()[0].recv(3), ask("api.example.com", 7000, b"far"))
print(outcome(socket.socket(type=socket.SOCK_DGRAM).sendto, b"x", ("11.0.1.7", 7000))))");
  CHECK(run.out ==
        "hi hi hi hi hi reset reset reset reset refused six\n"
        "['hello', '3'] ['hello', '0']\nb'own' far\nEPERM\n");
  Words denied = world.Events("connect", {"verdict", "protocol", "target", "reason", "rule"});
  CHECK_THAT(denied, VectorContains<std::string>("allow tcp localhost:7001 - p.cordon:5"));
  std::erase_if(denied, [](const std::string& event) { return event.starts_with("allow"); });
  CHECK(denied == Words{"deny tcp 11.0.2.7:7000 default default",
                        "deny tcp [2601::7]:7000 default default",
                        "deny tcp inner.example.com:7000 not-public p.cordon:2",
                        "deny tcp other.example.com:7000 rule p.cordon:4",
                        "deny udp 11.0.1.7:7000 udp default"});
}

TEST_CASE("a server name or Host header for another host is refused") {
  const World world;
  world.Network(R"(allow "api.example.com")");
  const ProcessResult run = world.site.Shell(R"(
    curl -s https://api.example.com/a http://api.example.com/b
    curl -s --connect-to ::api.example.com: https://other.example.com/c || echo cut
    curl -s http://api.example.com/d --next -s -H 'Host: other.example.com' http://api.example.com/e)");
  CHECK(run.out ==
        "GET api.example.com /a\nGET api.example.com /b\ncut\nGET api.example.com /d\n"
        "cordon: GET api.example.com:80/e is denied under p.cordon:2, because the request names "
        "the host other.example.com\n");
  CHECK_THAT(world.Events("connect", {"target", "reason", "program"}),
             VectorContains<std::string>("api.example.com:443 name-mismatch /usr/bin/curl"));

  // Sent slowly, so that it first looks like another protocol.
  CHECK(world
            .Python(R"(
s = dial("api.example.com", 80)
s.sendall(b"\r\n")
time.sleep(0.3)
s.sendall(b"GET /f HTTP/1.1\r\nHost: other.example.com\r\nConnection: close\r\n\r\n")
print("200" in outcome(rest, s)))")
            .out == "False\n");
  CHECK_THAT(world.Log(), !Has("other"));
}

TEST_CASE("half-closed connections, short exchanges and what is sent just before the exit") {
  const World world;
  world.Network(R"(allow "api.example.com:7000-7003")");
  const ProcessResult run = world.Python(R"(
s = dial("api.example.com", 7001)
print(s.recv(6))
s.sendall(bytes(20_000_000))
s.shutdown(socket.SHUT_WR)
print(rest(s), end="")
import threading
data = b"\0" + os.urandom(12_000_000)
s = dial("api.example.com", 7000)
threading.Thread(target=lambda: (s.sendall(data), s.shutdown(socket.SHUT_WR))).start()
time.sleep(0.1)
assert rest(s) == data.decode("latin-1")
for word in [b"G", b"hello there", b"\x16", b"GET key\r\n"]:
    s = dial("api.example.com", 7000)
    s.sendall(word)
    assert s.recv(99) == word
print(outcome(ask, "api.example.com", 7003, b""))
dial("api.example.com", 7002).sendall(bytes(3_000_000))
os._exit(0))");
  CHECK(run.out == "b'hello\\n'\n20000000\nreset\n");
  CHECK(run.err.empty());
  CHECK(Eventually([&] { return world.Log().ends_with("sunk 3000000\n"); }));
  CHECK_THAT(world.Events("connect", {"verdict", "target", "error"}),
             VectorContains<std::string>("allow api.example.com:7003 Connection refused"));
}

TEST_CASE("the host's proxy carries what NO_PROXY does not except") {
  World world;
  world.Network(R"(allow "*.example.com", "far.example.com:7001"
    allow "ruled.example.com" { GET "/**" })");
  world.site.options.env["HTTPS_PROXY"] = "http://user:p%40ss@inner.example.com:3128";
  world.site.options.env["http_proxy"] = "user:p%40ss@127.0.0.1:3128/";
  world.site.options.env["NO_PROXY"] = "example.org, .other.example.com";
  const ProcessResult run = world.site.Shell(R"(
    curl -s https://far.example.com/a https://ruled.example.com/b https://other.example.com/c
    curl -s http://far.example.com/d; curl -s https://inner.example.com/e; env | grep -ci proxy)");
  CHECK(run.out ==
        "GET far.example.com /a\nGET ruled.example.com /b\nGET other.example.com /c\nfrom the "
        "proxy\n0\n");
  CHECK(world.Python(R"(print(ask("far.example.com", 7001, b"abcd").split()))").out ==
        "['hello', '4']\n");
  CHECK(world.site.Shell("curl -s http://far.example.com/quote").out == "Basic ************\n");
  const std::string log = world.Log();
  CHECK_THAT(log, Has("proxy CONNECT far.example.com:443") &&
                      Has("proxy CONNECT ruled.example.com:443") &&
                      Has("proxy GET http://far.example.com/d") && !Has("CONNECT other") &&
                      !Has("CONNECT inner"));

  world.site.options.env["HTTPS_PROXY"] = "socks5://user:hunter2@127.0.0.1:1080";
  const ProcessResult refused = world.site.Run({"true"});
  CHECK(refused.status == 125);
  CHECK_THAT(refused.err, Has("HTTPS_PROXY") && !Has("hunter2"));
}

TEST_CASE("a published port is reachable from the host's loopback, and only while the run lasts") {
  const World world;
  world.Network(R"(publish 3000; allow "localhost:2999-3001")");
  Process run(world.site.RunLine(World::PythonLine(R"(
server = socket.create_server(("127.0.0.1", 3000))
print("up")
s = server.accept()[0]
s.recv(999)
s.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + bytes(2_000_000))
os._exit(0))")),
              world.site.options);
  REQUIRE(Eventually([&] { return run.OutputSoFar() == "up\n"; }));
  const ProcessResult second = world.site.Run({"true"});
  CHECK(second.status == 125);
  CHECK_THAT(second.err, Has("p.cordon:2: cannot publish the host's port '3000'"));
  CHECK(Run({"curl", "-s", "http://11.0.0.1:3000"}).status == 7);
  CHECK(Run({"curl", "-s", "http://localhost:3000"}).out.size() == 2'000'000);
  CHECK(run.Wait().status == 0);
  CHECK(Run({"curl", "-s", "http://localhost:3000"}).status == 7);
  CHECK_THAT(world.site.Cordon({"audit", "query", "--kind", "connect", "--format", "json"}).out,
             Has("\"inbound\":true") && Has("\"bytes_out\":2000019"));
}

TEST_CASE("a flood of lookups is folded, and hides no later denial") {
  const World world;
  world.Network(R"(deny "*")");
  world.Python(R"(
for i in range(2000):
    outcome(socket.gethostbyname, f"n{i}.flood.example.")
outcome(socket.gethostbyname, "later.example.net."))");
  const Words events = world.Events("dns", {"count", "target"});
  CHECK(events.size() < 1200);
  CHECK_THAT(events, VectorContains<std::string>("- later.example.net"));
  size_t total = 0;
  for (const std::string& event : events) total += event[0] == '-' ? 1 : std::stoul(event);
  CHECK(total == 2001);
}

TEST_CASE("a connection past the limit is refused at once, and the others go on") {
  World world;
  world.Network(R"(allow "api.example.com:7000")");
  world.site.options.before_exec = [] {
    const rlimit files{192, 192};
    ::setrlimit(RLIMIT_NOFILE, &files);
  };
  const ProcessResult run = world.Python(R"(
held = [dial("api.example.com", 7000) for i in range(64)]
print(outcome(ask, "api.example.com", 7000, b"hi"))
held[0].sendall(b"hi")
print(held[0].recv(2)))");
  CHECK(run.out == "reset\nb'hi'\n");
  CHECK_THAT(run.err, Has("at most 64 connections"));
}

TEST_CASE("the gateway is confined, and the run ends if it does") {
  const World world;
  world.Network(R"(allow "api.example.com")");
  Process run(world.site.RunLine({"sh", "-c", "echo up; sleep 60"}), world.site.options);
  REQUIRE(Eventually([&] { return run.OutputSoFar() == "up\n"; }));
  const std::string monitor = std::to_string(run.pid());
  const pid_t gateway = std::stoi(Read("/proc/" + monitor + "/task/" + monitor + "/children"));
  const std::string status = Read("/proc/" + std::to_string(gateway) + "/status");
  REQUIRE_THAT(status, Has("cordon-gateway"));
  CHECK_THAT(status,
             Has("Seccomp:\t2") && Has("NoNewPrivs:\t1") && Has("CapPrm:\t0000000000000000"));
  ::kill(gateway, SIGKILL);
  const ProcessResult result = run.Wait();
  CHECK(result.status == 125);
  CHECK_THAT(result.err, Has("the gateway ended"));
}

TEST_CASE("a quiet deny refuses and is journalled, but is no violation unless another deny is") {
  const World world;
  world.Network(R"(allow "api.example.com:80" { GET "/**"; deny POST "/metrics" quiet }
    deny "other.example.com", "*.cdn.example.com", "11.0.0.2" quiet; deny "a.cdn.example.com")");
  const ProcessResult quiet = world.Python(R"(
for host in ["other.example.com", "b.cdn.example.com", "11.0.0.2"]:
    print(outcome(ask, host, 7000, b"hi"))
print(ask("api.example.com", 80, b"POST /metrics HTTP/1.1\r\nHost: api.example.com\r\n\r\n")[:12]))");
  CHECK(quiet.out == "no name\nno name\nreset\nHTTP/1.1 403\n");
  CHECK(quiet.err.empty());
  CHECK_THAT(world.Events("dns", {"verdict", "target", "rule", "routine"}),
             VectorContains<std::string>("- other.example.com p.cordon:3 true"));
  CHECK(world.Events("http", {"verdict", "path", "routine"}) == Words{"- /metrics true"});
  CHECK_THAT(world.Python("outcome(dial, 'a.cdn.example.com', 80)").err,
             Has("lookup of a.cdn.example.com"));
  CHECK_THAT(world.site.Cordon({"explain", "p.cordon", "connect", "other.example.com"}).out,
             Has("deny quiet"));

  // What goes unseen is wider.
  const std::string policy = Read(world.site / "p.cordon");
  for (const size_t at : {policy.find(" quiet"), policy.rfind(" quiet")}) {
    world.site.Write("loud.cordon", std::string(policy).erase(at, 6));
    CHECK(world.site.Cordon({"diff", "loud.cordon", "p.cordon"}).status == 1);
    CHECK(world.site.Cordon({"diff", "p.cordon", "loud.cordon"}).status == 0);
  }
}

TEST_CASE("ping is answered on the loopback, and no other host seems to answer") {
  const World world;
  for (const char* const rules : {"", R"(allow "api.example.com")"}) {
    world.Network(rules);
    CHECK(world
              .Python(R"(
def ping(address):
    s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)
    s.sendto(b"\x08" + bytes(7) + b"echo", (address, 0))
    return s.recv(64)[8:].decode()
print(ping("127.0.0.1"))
try:
    print(ping("11.0.0.1"))
except OSError:
    print("not sent"))")
              .out == "echo\nnot sent\n");
  }
}

}  // namespace
}  // namespace cordon::testing
