// `until read`, with real workloads that race it.
#include "runtime-enforcer/testing/live_site.h"
#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

constexpr const char* kRules =
    R"(allow "api.example.com:80", "api.example.com:7000-7002" until read "/data/private/**"
  allow "other.example.com:7000")";

// `mount` is the verb for "data", and "elsewhere" holds a hard link to a private file.
void Furnish(const World& world, const std::string& mount, const std::string& rules = kRules) {
  for (const char* const file :
       {"private/key", "private/deep/down/key", "private/linked", "public"}) {
    world.site.Write(std::string("data/") + file, "made-up\n");
  }
  REQUIRE(world.site
              .Script(R"(mkdir -p elsewhere; ln -f data/private/linked elsewhere/link
    cp /usr/bin/true data/private/program; ln -sf /data/private/key elsewhere/symlink)")
              .status == 0);
  world.Network(rules, "mounts { " + mount + R"( "data" at "/data"; read "elsewhere" at "/elsewhere"
    read "data/private/deep" at "/again" })");
}

Words FlagsFor(World& world, const std::string& level) {
  if (level != "microvm") return {"--isolation", level};
  world.site.options.env["CORDON_VM_DIR"] = PreparedGuest();
  world.site.options.env["CORDON_VMM"] = "qemu-tcg";
  return {"--isolation", level, "--accept-missing", "kvm"};
}

// Prints what an open connection, a new one, a lookup and a lasting grant give after `read`.
std::string AfterReading(const World& world, const std::string& read, const Words& flags = {}) {
  const ProcessResult run = world.site.Run(World::PythonLine(R"(import mmap, subprocess
def echo(s):
    s.sendall(b"x")
    return s.recv(1).decode() or "reset"
address = socket.gethostbyname("api.example.com")
lapsing, lasting = dial(address, 7000), dial("other.example.com", 7000)
print(echo(lapsing), end=" ")
)" + read + R"(
print(outcome(echo, lapsing), outcome(lambda: echo(dial(address, 7000))),
      outcome(lambda: dial("api.example.com", 7000) and "found"), echo(lasting)))"),
                                           flags);
  UNSCOPED_INFO(run.err);
  return run.out;
}

// The rows in which a replay under the run's own policy differs from the run.
std::string Replayed(const World& world) {
  const ProcessResult replay = world.site.Cordon({"audit", "replay", "--policy", "p.cordon"});
  UNSCOPED_INFO(replay.out);
  return replay.status == 0 ? "" : replay.out + replay.err;
}

constexpr const char* kLapsed = "x reset reset no name x\n";
constexpr const char* kStands = "x x x found x\n";

TEST_CASE("a read ends the grant, its open connections and its lookups, and no other") {
  const std::string level = GENERATE("namespace", "gvisor");
  CORDON_NEEDS_LEVEL(level);
  World world;
  Furnish(world, "read");
  const Words flags = FlagsFor(world, level);
  CHECK(AfterReading(world, R"(open("/data/public").read(); os.listdir("/data/private"))", flags) ==
        kStands);
  CHECK(AfterReading(world, R"(open("/data/private/key").read())", flags) == kLapsed);
  CHECK_THAT(world.site.Events({"target", "rule", "path", "pattern", "cause"}, "lifecycle"),
             Catch::Matchers::VectorContains<std::string>(
                 "lapse p.cordon:2 /data/private/key /data/private/** opened"));
  for (const char* const kind : {"connect", "dns"}) {
    CHECK_THAT(
        world.Events(kind, {"verdict", "reason", "rule", "error"}),
        Catch::Matchers::VectorContains<std::string>("deny lapsed p.cordon:2 /data/private/key"));
  }
  CHECK(Replayed(world).empty());
}

TEST_CASE("every way to a file's content is a read") {
  const World world;
  const auto [mount, read] = GENERATE(table<std::string, std::string>({
      {"read", R"(mmap.mmap(os.open("/data/private/deep/down/key", os.O_RDONLY), 0, prot=1))"},
      {"read", R"(subprocess.run("/data/private/program"))"},
      {"read", R"(open("/elsewhere/link"))"},
      {"read", R"(open("/elsewhere/symlink"))"},
      {"read", R"(open("/again/down/key"))"},
      {"write", R"(os.link("/data/private/key", "/data/mine"); open("/data/mine"))"},
      {"write", R"(os.rename("/data/private/key", "/data/mine"); open("/data/mine"))"},
      {"write", R"(os.rename("/data/private", "/data/mine"); open("/data/mine/key"))"},
      {"write", R"(handle = os.open("/data/private/key", os.O_PATH); os.unlink("/data/private/key")
open(f"/proc/self/fd/{handle}"))"},
      {"overlay", R"(open("/data/private/key"))"},
      {"overlay", R"(os.rename("/data/private/key", "/data/mine"); open("/data/mine"))"},
  }));
  CAPTURE(mount, read);
  Furnish(world, mount);
  CHECK(AfterReading(world, read) == kLapsed);
}

// Each thread sends the file's content the moment that any of them has it.
void CheckRace(World& world, const std::string& level, int rounds) {
  Furnish(world, "read", R"(allow "api.example.com" until read "/data/private/key")");
  const Words line = World::PythonLine(R"(import http.client, ssl, threading
known, ready = ["early"], threading.Barrier(5)
def send(kind):
    connection = None
    for number in range(100000):
        try:
            if connection is None or kind == "new":
                secure = kind == "tls"
                connection = (http.client.HTTPSConnection if secure else http.client.HTTPConnection)("api.example.com")
            connection.request("GET", "/" + known[-1])
            connection.getresponse().read()
        except (OSError, http.client.HTTPException):
            return
        if number == 0:
            ready.wait()
threads = [threading.Thread(target=send, args=[kind]) for kind in ("new", "kept", "tls", "kept")]
for thread in threads:
    thread.start()
idle = dial("api.example.com", 80)
idle.sendall(b"GET /early HTTP/1.1\r\nHost: api.example.com\r\n\r\nGET /")
ready.wait()
content = os.read(os.open("/data/private/key", os.O_RDONLY), 7)
outcome(idle.sendall, content + b" HTTP/1.1\r\nHost: api.example.com\r\n\r\n")
known.append(content.decode())
for thread in threads:
    thread.join()
print(known[-1]))");
  for (int round = 0; round < rounds; ++round) {
    const ProcessResult run = world.site.Run(line, FlagsFor(world, level));
    CHECK_THAT(run.err, Has("has lapsed: '/data/private/key' was opened"));
    REQUIRE(run.out == "made-up\n");
  }
  CHECK_THAT(world.Log(), Has("/early") && !Has("made-up"));
}

TEST_CASE("no byte leaves after the read, however soon it is sent") {
  const std::string level = GENERATE("namespace", "gvisor");
  CORDON_NEEDS_LEVEL(level);
  World world;
  CheckRace(world, level, level == "namespace" ? 3 : 1);
}

// The gateway does not open this TLS, so it cannot decide the second request by itself.
constexpr const char* kOneRequest = R"(import http.client
connection = http.client.HTTPSConnection("api.example.com")
connection.request("GET", "/early"); connection.getresponse().read()
def send_key():
    connection.request("GET", "/" + open("/data/private/key").read(7))
)";

// Runs `first`, and then sends the key, while the monitor is stopped.
ProcessResult SendWhileStopped(const World& world, const std::string& first) {
  Furnish(world, "read");
  // With no call to stop at, the workload runs on without the monitor.
  world.Network(R"(allow "api.example.com" until read "/data/private")",
                R"(mounts { read "data" at "/data" }; audit { files off })");
  world.site.Write("shared/send.py",
                   World::PythonLine(kOneRequest + ("print(); most = int(input())\n" + first) + R"(
send_key(); print(); print(outcome(lambda: connection.getresponse().status)))")
                       .back());
  ProcessResult run = world.site.Script(R"sh(mkfifo in out
    "$0" run -p p.cordon -- python3 -uIS /shared/send.py < in > out & job=$!
    exec 8> in 9< out; read -r line <&9
    kill -STOP $job; cat /proc/sys/fs/inotify/max_queued_events >&8; read -r line <&9
    sleep 0.1; kill -CONT $job; cat <&9; wait $job)sh");
  CHECK(run.out == "reset\n");
  CHECK_THAT(world.Log(), Has("/early") && !Has("made-up"));
  return run;
}

TEST_CASE("no byte leaves while the monitor has yet to hear of the read") {
  const World world;
  CHECK_THAT(SendWhileStopped(world, "").err, Has("was opened"));
}

TEST_CASE("a read that is lost in a flood of events still ends the grant") {
  const World world;
  CHECK_THAT(
      SendWhileStopped(world, R"(for folder in ["/data/private", "/data/private/deep"] * most:
    os.close(os.open(folder, os.O_RDONLY)))")
          .err,
      Has("the kernel dropped events"));
}

TEST_CASE("a push that a lapsed line allowed is refused, and a fetch goes on") {
  const World world;
  world.Prepare("git init -q --bare git/app.git; git -C git/app.git config http.receivepack true");
  Furnish(world, "read", R"(allow "api.example.com" { fetch "/app" }
    allow "api.example.com" until read "/data/private" { push "/app" to "refs/heads/*" })");
  const ProcessResult run =
      world.site.Shell(R"(cd /tmp; git init -q; url=https://api.example.com/app.git
    git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a
    git push -q $url HEAD:refs/heads/early; cat /data/private/key
    git push -q $url HEAD:refs/heads/late; git ls-remote $url | cut -f 2)");
  CHECK(run.out == "made-up\nrefs/heads/early\n");
  CHECK_THAT(run.err, Has("which lapsed when /data/private/key was read"));
  CHECK(Replayed(world).empty());
}

TEST_CASE("what the workload reads just before it exits does not leave either") {
  const World world;
  Furnish(world, "read", R"(allow "api.example.com" until read "/data/private")");
  // The gateway may close the connection before the request is written.
  CHECK(world.Python(kOneRequest + std::string("try: send_key()\nfinally: os._exit(0)")).status ==
        0);
  CHECK_THAT(world.Log(), Has("/early") && !Has("made-up"));
}

TEST_CASE("a lapse takes away the lines of its own block, and names the file") {
  const World world;
  Furnish(world, "read", R"(allow "api.example.com" { GET "/**" }
    allow "api.example.com" until read "/data/private" { POST "/notes" })");
  const ProcessResult run = world.Python(R"(import http.client
connection = http.client.HTTPSConnection("api.example.com")
def send(method):
    connection.request(method, "/notes")
    reply = connection.getresponse()
    print(reply.status, reply.read().decode(), end="")
send("POST"); open("/data/private/key"); send("GET"); send("POST"))");
  CHECK_THAT(run.out, Has("200 POST") && Has("200 GET") && Has("403 cordon: POST") &&
                          Has("p.cordon:3, which lapsed when /data/private/key was read"));
}

TEST_CASE("no name reaches a name server after the read") {
  const World world;
  Furnish(world, "read", R"(allow "*.example.com" until read "/data/private")");
  const ProcessResult run = world.Python(R"(
def look_up(label):
    query = bytes.fromhex("000101000001000000000000") + bytes([len(label)]) + label
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.sendto(query + b"\7example\3com\0\0\x10\0\1", ("127.0.0.1", 53))
    server.recv(512)
    outcome(ask, label.decode() + "2.example.com", 80, b"")
look_up(b"early")
look_up(open("/data/private/key", "rb").read(7)); print("done"))");
  CHECK(run.out == "done\n");
  CHECK_THAT(world.Log(),
             Has("lookup early.example.com") && Has("lookup early2.") && !Has("made-up"));
}

TEST_CASE("the advice for a request keeps the `until read` of its block") {
  const World world;
  Furnish(world, "read", R"(allow "api.example.com:80" until read "/data/private" { GET "/a" })");
  const std::string rule = R"(allow "api.example.com:80" until read "/data/private" { GET "/b" })";
  CHECK_THAT(world.Python(R"(ask("api.example.com", 80, b"GET /b HTTP/1.0\r\n\r\n"))").err,
             Has(rule));
  CHECK_THAT(world.site.Cordon({"audit", "show", "last", "--suggest"}).out, Has(rule));
}

TEST_CASE("a private file that is passed in as a stream has been read") {
  const World world;
  Furnish(world, "read");
  const ProcessResult run = world.site.Script("run getent hosts api.example.com < elsewhere/link");
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has("'/data/private/linked' is one of the run's standard streams"));
}

constexpr const char* kReach =
    R"(reach() { inside 'getent hosts api.example.com > /dev/null && echo granted || echo lapsed'; }
)";

TEST_CASE("a matching file that appears during the run ends the grant, and others do not") {
  const World world;
  const auto [mount, harmless, appears] = GENERATE(table<std::string, std::string, std::string>({
      {"read", "mkdir -p data/a/b; echo > data/a/b/c; cat data/public > /dev/null",
       "mkdir data/a/b/d; echo > data/a/b/d/e.pem"},
      {"read", "echo > data/new", "mkdir tree; echo > tree/e.pem; mv tree data"},
      {"overlay", "inside 'mkdir /data/build; echo > /data/build/a'", "echo > data/e.pem"},
      {"write", "inside 'echo > /data/new; mv /data/public /data/moved'", "mkdir data/a"},
  }));
  CAPTURE(mount, appears);
  Furnish(world, mount, R"(allow "api.example.com" until read "/data/**/*.pem")");
  const ProcessResult run = world.site.Script(std::string(kLiveFunctions) + kReach + "start; " +
                                              harmless + "; reach; " + appears + "; reach; finish");
  CHECK(run.out == "granted\nlapsed\nstatus 0\n");
  CHECK_THAT(run.err, Has("appeared during the run"));
}

TEST_CASE("a lapse outlasts a reload, which cannot name files that were not watched") {
  const World world;
  Furnish(world, "read");
  const ProcessResult run = world.site.Script(std::string(kLiveFunctions) + kReach + R"sh(
    sed 's/:80"/:443"/' p.cordon > again.cordon; sed 's,private/\*\*,public,' p.cordon > other.cordon
    start; "$cordon" reload last -p again.cordon > /dev/null; reach
    inside 'cat /data/private/key'; "$cordon" reload last -p again.cordon > /dev/null; reach
    "$cordon" reload last -p other.cordon; echo "reload $?"; finish)sh");
  CHECK(run.out == "granted\nmade-up\nlapsed\nreload 1\nstatus 0\n");
  CHECK_THAT(run.err, Has("'/data/public' has not been watched"));
}

TEST_CASE("an earlier run's copy of a private file is watched too") {
  const World world;
  Furnish(world, "overlay");
  REQUIRE(world.site.Shell("echo more >> /data/private/key").status == 0);
  CHECK(AfterReading(world, R"(open("/data/public"))", {"--continue", "last"}) == kStands);
  CHECK(AfterReading(world, R"(assert "more" in open("/data/private/key").read())",
                     {"--continue", "last"}) == kLapsed);
}

TEST_CASE("a grant lapses in a sandbox that takes calls, and in a kept folder") {
  const World world;
  world.Network(R"(allow "api.example.com" until read "/kept/login")",
                R"(mounts { keep "/kept" })");
  REQUIRE(world.site.Shell("echo made-up > /kept/login").status == 0);
  const ProcessResult run = world.site.Script(R"sh(run=$("$0" run -p p.cordon --detach)
    reach() { "$0" exec $run -- getent hosts api.example.com > /dev/null && echo granted || echo lapsed; }
    reach; "$0" exec $run -- cat /kept/login; reach; "$0" stop $run > /dev/null)sh");
  INFO(run.err);
  CHECK(run.out == "granted\nmade-up\nlapsed\n");
}

TEST_CASE("a run is refused if its `until read` could not be kept") {
  const World world;
  Furnish(world, "read", R"(allow "api.example.com" until read "/tmp/key")");
  CHECK_THAT(world.Python("").err, Has("p.cordon:2: `until read` could never lapse"));
  for (const std::string pattern : {"/data/privat/**", "/data/privat"}) {
    Furnish(world, "read", R"(allow "api.example.com" until read ")" + pattern + '"');
    CHECK_THAT(world.Python("").err, Has("p.cordon:2: `until read` names '/data/privat', but"));
  }
  if (world.site.is_root()) return;
  Furnish(world, "write");
  const ProcessResult run = world.site.Script(
      "chmod 0 data/private/key; run true; status=$?; chmod 600 data/private/key; exit $status");
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("watch for reads of") && Has("data/private/key"));
}

TEST_CASE("grants lapse under another kernel too, through each kind of mount", "[.slow]") {
  const std::string level = GENERATE("gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  World world;
  // Some hosts keep this device from ordinary users.
  if (level == "microvm" && world.site.Script("test -w /dev/net/tun").status != 0) return;
  CheckRace(world, level, 1);
  const Words flags = FlagsFor(world, level);
  Furnish(world, "read");
  CHECK(AfterReading(world, R"(open("/data/public").read(); os.listdir("/data/private"))", flags) ==
        kStands);
  CHECK(AfterReading(world, R"(mmap.mmap(os.open("/elsewhere/link", os.O_RDONLY), 0, prot=1))",
                     flags) == kLapsed);
  Furnish(world, "overlay");
  CHECK(AfterReading(world, R"(subprocess.run("/data/private/program"))", flags) == kLapsed);
  Furnish(world, "write");
  CHECK(AfterReading(world, R"(os.rename("/data/private", "/data/mine"); open("/data/mine/key"))",
                     flags) == kLapsed);
}

}  // namespace
}  // namespace cordon::testing
