// `upload` and `rate`, measured by what reaches the servers.
#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

TEST_CASE("an upload budget counts heads and bodies, over all connections") {
  const World world;
  world.Network(R"(allow "api.example.com" upload 10KiB { GET, POST "/**" })");
  const ProcessResult run =
      world.site.Shell(R"(u=https://api.example.com; x() { head -c $1 /dev/zero | tr '\0' x; }
    c() { curl -s -o /dev/null -w '%{http_code} ' "$@"; }
    c -d $(x 3000) $u/body; c -d $(x 8000) $u/too-much; c $u/?$(x 3000); c -H X:$(x 3000) http://api.example.com/field
    c $u/too-much?$(x 1000); x 1000 | c -X POST -T - $u/too-much; c $u/small
    curl -s $u/too-much/$(x 900) | grep -o 'whose .upload. budget is spent: [0-9]* bytes are left' | tr -d 0-9)");
  CHECK(run.out == "200 403 200 200 403 403 200 whose `upload` budget is spent:  bytes are left\n");
  CHECK_THAT(world.Log(), !Has("too-much"));
  CHECK(world.Events("http", {"reason"}) ==
        Words{"-", "upload", "-", "-", "upload", "upload", "-", "upload"});
}

TEST_CASE("an upload budget holds for bytes that the gateway does not read") {
  const World world;
  world.Network(R"(allow "api.example.com:7001", "11.0.0.2:7000" upload 3MiB
    allow "other.example.com" upload 100KiB; allow "*.cdn.example.com:7000" upload 40B)");
  world.Prepare("head -c 3000000 /dev/zero > files/big");
  CHECK(world
            .Python(R"(
def push(size):
    return outcome(ask, "api.example.com", 7001, bytes(size)).split()[-1]
print(push(2 << 20), push(1 << 20), push(1))
s, back = dial("11.0.0.2", 7000), 0
def more():
    s.sendall(bytes(1 << 16))
    return len(s.recv(1 << 16, socket.MSG_WAITALL))
s.settimeout(None)
while (size := outcome(more)) not in ("reset", 0):
    back += size
print(back)
print(*[outcome(ask, "a.cdn.example.com", 7000, b"!") for i in range(3)]))")
            .out == "2097152 1048576 reset\n3145728\n! ! reset\n");
  CHECK(world.Events("connect", {"reason", "bytes_out"}) ==
        Words{"- 2097152", "- 1048576", "upload 0", "upload 3145728", "- 1", "- 1", "upload 0"});

  CHECK(world.site
            .Shell(R"(u=https://other.example.com; curl -s -o /tmp/big $u/big; wc -c < /tmp/big
    curl -s -T /tmp/big $u/digest || echo cut)")
            .out == "3000000\ncut\n");
  const Words events = world.Events("connect", {"reason", "bytes_out"});
  REQUIRE(events.size() == 2);
  REQUIRE(events[1].starts_with("upload "));
  CHECK(std::stoi(events[0].substr(2)) + std::stoi(events[1].substr(7)) <= 100 << 10);
}

TEST_CASE("an upload budget holds after an upgrade") {
  const World world;
  world.Network(R"(allow "api.example.com" upload 1KiB { GET "/ws" })");
  CHECK(world
            .Python(R"(
s = dial("api.example.com", 80)
s.sendall(b"GET /ws HTTP/1.1\r\nHost: api.example.com\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
s.recv(999)
for i in range(2):
    s.sendall(b"x" * 600)
    print(outcome(lambda: len(s.recv(999)))))")
            .out == "600\nreset\n");
  CHECK(world.Events("http", {"reason"}) == Words{"upload"});
}

TEST_CASE("a rate counts requests in every version of HTTP, and lets nothing else through") {
  World world;
  world.Serve("http2_hosts.js");
  world.Network(R"(allow "api.example.com:80-8443" rate 3 per 1h)");
  CHECK(
      world.site
          .Shell(
              R"(u=api.example.com; curl -s -w '%{http_code} %header{retry-after}\n' -o /dev/null -o /dev/null -o /dev/null \
      -o /dev/null -o /dev/null http://$u/1 https://$u/2 https://$u:8443/3 https://$u:8443/4 https://$u/5 | cut -c-5)")
          .out == "200 \n200 \n200 \n429 3\n429 3\n");
  CHECK(world.Events("http", {"reason"}) == Words{"-", "-", "-", "rate", "rate"});
  CHECK(world.Python(R"(print(outcome(ask, "api.example.com", 7000, b"\0\1\2\3")))").out ==
        "reset\n");
  CHECK_THAT(world.Log(), !Has("/4") && !Has("/5") && !Has("echo"));
}

TEST_CASE("a reload does not refill a budget, and can put one on an open connection") {
  const World world;
  const Site& site = world.site;
  site.Write("shared/0", "");
  const std::string kept = R"(allow "api.example.com:80" rate 1 per 1h
    allow "api.example.com:7000" upload 10B)";
  world.Network(kept + R"(; allow "other.example.com:7002")");
  Process run(site.RunLine(World::PythonLine(R"(
def spend():
    print(ask("api.example.com", 80, b"GET / HTTP/1.0\r\n\r\n")[9:12], outcome(ask, "api.example.com", 7000, b"!" * 8))
s = dial("other.example.com", 7002)
s.sendall(bytes(8 << 20))
spend()
while not os.path.exists("/shared/1"):
    time.sleep(0.01)
spend()
print(outcome(s.sendall, bytes(64 << 20))))")),
              site.options);
  REQUIRE(Eventually([&] { return !run.OutputSoFar().empty(); }));
  world.Network("\n" + kept + R"(; allow "other.example.com:7002" upload 4MiB)");
  CHECK(site.Cordon({"reload", "last"}).status == 0);
  site.Write("shared/1", "");
  CHECK(run.Wait().out == "200 !!!!!!!!\n429 reset\nreset\n");
}

}  // namespace
}  // namespace cordon::testing
