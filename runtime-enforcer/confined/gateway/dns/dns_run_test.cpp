// Lookups, as real clients make them.
#include <fstream>

#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/network/world.h"
#include "support/scope_exit.h"

namespace cordon::testing {
namespace {

using Catch::Matchers::VectorContains;

// A name server at 127.0.0.2, which prints each name that reaches it.
constexpr const char* kNameServer = R"(
import socketserver, struct, threading
def answer(query, limit):
    end = query.index(0, 12) + 5
    name, kind = query[12:end - 5], query[end - 3]
    print(*name.translate(bytes(46 if c < 32 else c for c in range(256))).decode().split(), flush=True)
    records = {33: [struct.pack("!3H", 1, 2, 5432) + b"\5node1\xc0\x0c"], 16: [b"\3a=b\1c"]}[kind]
    if b"big" in name:
        records = [bytes([200]) + b"%200d" % i for i in range(20)]
    code = 3 if b"absent" in name else 2 if b"broken" in name else 0
    body = b"".join(struct.pack("!3HIH", 0xC00C, kind, 1, 60, len(r)) + r for r in records)
    cut = len(body) > limit
    count = 0 if cut or code else len(records)
    return query[:2] + struct.pack("!5H", 0x8180 | cut << 9 | code, 1, count, 0, 0) + query[12:end] + body * bool(count)
class Datagram(socketserver.BaseRequestHandler):
    def handle(self):
        self.request[1].sendto(answer(self.request[0], 400), self.client_address)
class Stream(socketserver.StreamRequestHandler):
    def handle(self):
        reply = answer(self.rfile.read(int.from_bytes(self.rfile.read(2), "big")), 9999)
        self.wfile.write(struct.pack("!H", len(reply)) + reply)
socketserver.TCPServer.allow_reuse_address = True
servers = socketserver.UDPServer(("127.0.0.2", 53), Datagram), socketserver.TCPServer(("127.0.0.2", 53), Stream)
threading.Thread(target=servers[0].serve_forever).start()
print("ready", flush=True)
servers[1].serve_forever())";

// World has covered this file, in the test's own mount namespace.
void SetResolver(const World& /*world*/, const std::string& text) {
  std::ofstream("/etc/resolv.conf") << text;
}

TEST_CASE("SRV and TXT records are real, and their lookups carry nothing out") {
  if (!IsOnPath("dig")) CORDON_SKIP("it needs dig");
  const World world;
  const Process server({"/usr/bin/python3", "-Ic", kNameServer});
  REQUIRE(Eventually([&] { return server.OutputSoFar() == "ready\n"; }));
  world.Network(R"(allow "db.example.com:5432", "*.open.example.com"; ask "asked.example.com"
    allow "*.ruled.example.com" { GET "/" }; deny "bad.open.example.com")");
  SetResolver(world, "nameserver 127.0.0.2\nsearch corp.example\n");
  const ScopeExit restore([&] { SetResolver(world, "nameserver 127.0.0.1\n"); });
  const ProcessResult run = world.site.Shell(R"(
    dig +short SRV _postgresql._tcp.DB.example.com; dig +short +tcp +ednsopt=65001:6869 TXT db.example.com
    dig +short TXT big.open.example.com | wc -l
    for q in "TXT absent.open" "TXT broken.open" "SRV _secret._tcp.db" "TXT secret.db" "TXT asked" "TXT secret.ruled" \
        "SRV _ldap._tcp.bad.open" "MX db" "TYPE65 db"; do
      dig $q.example.com | sed -n "s/.*status: \([A-Z]*\).*/\1/p"
    done)");
  CHECK(run.out ==
        "1 2 5432 node1._postgresql._tcp.db.example.com.\n\"a=b\" \"c\"\n20\n"
        "NXDOMAIN\nSERVFAIL\nNXDOMAIN\nNXDOMAIN\nREFUSED\nREFUSED\nNXDOMAIN\nREFUSED\nNOERROR\n");
  CHECK_THAT(server.OutputSoFar(), Has("._postgresql._tcp.db.example.com\n") && !Has("secret") &&
                                       !Has("asked") && !Has("bad") && !Has("corp"));
  CHECK(world.site.Events({"verdict", "type", "target", "reason"}, "dns") ==
        Words{"allow SRV _postgresql._tcp.db.example.com -", "allow TXT db.example.com -",
              "allow TXT big.open.example.com -", "allow TXT big.open.example.com -",
              "allow TXT absent.open.example.com -", "- TXT broken.open.example.com -",
              "deny SRV _secret._tcp.db.example.com default",
              "deny TXT secret.db.example.com default", "deny TXT asked.example.com record-type",
              "deny TXT secret.ruled.example.com record-type", "deny SRV bad.open.example.com rule",
              "deny MX db.example.com record-type", "- HTTPS db.example.com record-type"});
}

TEST_CASE("a made-up address looks public, has a name, and is none that a rule grants") {
  const World world;
  const std::string program = R"(
import ipaddress
addresses = [socket.getaddrinfo("api.example.com", 1, family)[0][4][0] for family in (socket.AF_INET, socket.AF_INET6)]
for address in addresses:
    print(ipaddress.ip_address(address).is_global, socket.gethostbyaddr(address)[0], ask(address, 7000, b"hi"))
print(addresses[0], outcome(ask, "28.67.0.1", 7000, b"hi")))";
  const std::string answers = "True api.example.com hi\nTrue api.example.com hi\n";
  world.Network(R"(allow "api.example.com:7000")");
  CHECK(world.Python(program).out == answers + "28.67.0.1 hi\n");
  world.Network(R"(allow "api.example.com:7000", "28.0.0.0/8:7000")");
  CHECK(world.Python(program).out == answers + "29.67.0.1 hi\n");
  CHECK_THAT(world.Events("connect", {"target", "address"}),
             VectorContains<std::string>("28.67.0.1:7000 28.67.0.1"));
}

TEST_CASE("names resolve on a host whose nsswitch.conf does not lead to DNS") {
  const World world;
  world.Network(R"(allow "api.example.com")");
  const std::string script = "curl -s http://api.example.com/a; grep passwd /etc/nsswitch.conf";
  const std::string expected = "GET api.example.com /a\npasswd: files\n";
  for (const std::string services : {"files resolve", "files [NOTFOUND=return] dns"}) {
    world.site.Write("etc/switch", "passwd: files\nhosts: " + services + "\n");
    world.site.Write("etc/hosts", "");
    CHECK(world.site.ShellAfterMounting("mount --bind etc/switch /etc/nsswitch.conf", script).out ==
          expected);
  }
  // The file may also be a link, in a folder that is mounted whole.
  REQUIRE(::symlink("switch", (world.site / "etc/nsswitch.conf").c_str()) == 0);
  world.site.Write("p.cordon", R"(policy p { isolation namespace; syscalls { default allow }
    network { allow "api.example.com" }; env { set PATH = "/usr/bin" }
    mounts { read "/usr", "/bin", "/lib", "/lib64" optional; read ")" +
                                   (world.site / "etc") + "\" at \"/etc\" } }");
  CHECK(world.site.Shell(script).out == expected);
}

void CheckProgramsAreNamed(const std::string& level) {
  World world;
  // Some hosts keep this device from ordinary users.
  if (level == "microvm" && world.site.Script("test -w /dev/net/tun").status != 0) return;
  const Words flags = AtLevel(world.site, level, R"(network { allow "api.example.com" })");
  const ProcessResult run = world.site.Run({"sh", "-c", R"(curl -s http://api.example.com/a
    RES_OPTIONS=use-vc getent hosts api.example.com | wc -l)"},
                                           flags);
  CHECK(run.out == "GET api.example.com /a\n1\n");
  CHECK(world.Events("connect", {"program"}) == Words{"/usr/bin/curl"});
  const Words lookups = world.Events("dns", {"program"});
  CHECK_THAT(lookups, VectorContains<std::string>("/usr/bin/curl") &&
                          VectorContains<std::string>("/usr/bin/getent"));
  CHECK(world.Events("http", {"pid"}) != Words{"-"});
}

TEST_CASE("lookups work over UDP and TCP, and events name their program") {
  const std::string level = GENERATE("namespace", "gvisor");
  CORDON_NEEDS_LEVEL(level);
  CheckProgramsAreNamed(level);
}

TEST_CASE("a guest's lookups work over UDP and TCP, and events name their program", "[.slow]") {
  const std::string level = "microvm";
  CORDON_NEEDS_LEVEL(level);
  CheckProgramsAreNamed(level);
}

}  // namespace
}  // namespace cordon::testing
