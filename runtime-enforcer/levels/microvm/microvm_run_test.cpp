// Real guests, emulated. Each boot takes seconds, so each test checks many things, and those marked
// [.slow] run only under `tools/test --all`.
#include <netinet/in.h>

#include <filesystem>
#include <fstream>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "runtime-enforcer/levels/microvm/vm_image/prepared.h"
#include "runtime-enforcer/testing/conformance/suite.h"
#include "runtime-enforcer/testing/network/world.h"
#include "runtime-enforcer/testing/prepared_guest.h"
#include "runtime-enforcer/testing/terminal.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::VectorContains;

Words Flags(const std::string& accepted = "kvm") {
  return {"--isolation", "microvm", "--accept-missing", accepted};
}

bool CanBoot() { return IsOnPath("qemu-system-x86_64") && !PreparedGuest().empty(); }

#define NEED_A_GUEST() \
  if (!CanBoot()) CORDON_SKIP("it needs qemu-system-x86_64, and apt to prepare a guest")

void Emulate(Site& site) {
  site.options.env["CORDON_VM_DIR"] = PreparedGuest();
  site.options.env["CORDON_VMM"] = "qemu-tcg";
}

ProcessResult Shell(const Site& site, const std::string& script) {
  return site.Run({"sh", "-c", script}, Flags());
}

// On the host, where `vm` runs a command in a guest.
ProcessResult Script(const Site& site, const std::string& script) {
  ProcessResult result =
      site.Script("vm() { " + llvm::join(site.RunLine({}, Flags()), " ") + " \"$@\"; }\n" + script);
  UNSCOPED_INFO(result.err);
  return result;
}

TEST_CASE("a guest has the caller's streams and files, and its events are marked as its own") {
  NEED_A_GUEST();
  Site site = Site::ForEachUser();
  Emulate(site);
  site.Policy(R"(mounts { write "w" at "/w"; read "r" at "/r" }
    mounts { hide "/w/.env", "/w/private" }
    mounts { protect "/w/sub/Makefile" }
    syscalls { deny getpriority })");
  for (const char* const name : {"w/.env", "w/private/key", "w/sub/Makefile", "w/old", "r/file"})
    site.Write(name, "host\n");
  site.options.input = "typed\n";
  const ProcessResult cold = Shell(site, R"(cd /w; id -u; read line; echo $line > new; echo said >&2
    echo guest >> old; mkdir d; mv old d/; ln -s d/old link; chmod 751 new; echo lost > /tmp/lost
    for path in .env private/key /etc/debian_version; do read line < $path || echo unread; done
    for path in sub/Makefile /r/file; do true > $path || echo unwritten; done
    mv sub moved || echo unmoved; nice; head -c 16 /dev/urandom > random; exit 7)");
  CHECK(cold.status == 7);
  CHECK(cold.out ==
        std::to_string(site.user()) + "\nunread\nunread\nunread\nunwritten\nunwritten\nunmoved\n");
  CHECK_THAT(cold.err, Has("said\n") && Has("/w/.env from /usr/bin/dash: hidden by p.cordon:3") &&
                           Has(R"(add to mounts { }: read "/etc/debian_version")") &&
                           Has("getpriority from /usr/bin/nice: denied with EPERM by p.cordon:5"));
  CHECK(Read(site / "w/new") == "typed\n");
  CHECK(Read(site / "w/link") == "host\nguest\n");
  CHECK(fs::status(site / "w/new").permissions() == fs::perms(0751));
  CHECK(Read(site / "w/sub/Makefile") + Read(site / "r/file") == "host\nhost\n");

  CHECK_THAT(site.Events({"basis", "verdict", "target", "rule"}),
             VectorContains<std::string>("guest deny getpriority p.cordon:5"));
  CHECK_THAT(site.Events({"basis", "verdict", "target", "rule"}, "file"),
             VectorContains<std::string>("guest deny /w/sub/Makefile p.cordon:4"));
  CHECK(site.Events({"basis", "target"}, "exec").at(0) == "guest /usr/bin/dash");
  CHECK(site.Record("/isolation") == "microvm");
  CHECK(site.Record("/accepted_missing") == R"(["kvm"])");
  CHECK(site.Record("/mechanisms/guest_start") == "boot");
  CHECK_THAT(Run({"qemu-system-x86_64", "--version"}).out,
             Has("version " + site.Record("/mechanisms/vmm_version") + " "));
  CHECK_THAT(site.Record("/executable"), Has(Run({"sha256sum", "/bin/sh"}).out.substr(0, 64)));

  // The snapshot knows nothing of the first run.
  const std::string random = Read(site / "w/random");
  const ProcessResult warm = Shell(site,
                                   "test -e /tmp/lost && echo kept; uname -r; head -c 16 "
                                   "/dev/urandom > /w/random; kill -TERM $$");
  CHECK(warm.status == 143);
  CHECK(warm.out == site.Record("/mechanisms/guest_kernel") + "\n");
  CHECK(site.Record("/mechanisms/guest_start") == "snapshot");
  CHECK(Read(site / "w/random").size() == 16);
  CHECK(Read(site / "w/random") != random);
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("what a virtual machine cannot hold is refused by its line") {
  NEED_A_GUEST();
  Site site = Site::ForThisUser();
  Emulate(site);
  const auto refusal = [&](const std::string& body) {
    site.Policy(body);
    const ProcessResult result = Shell(site, "echo ran");
    CHECK(result.status == 125);
    CHECK(result.out.empty());
    return result.err;
  };
  CHECK_THAT(refusal(R"(mounts { device "/dev/loop0" optional })"),
             Has("p.cordon:2: ") && Has("--accept-missing devices"));
  CHECK_THAT(refusal(R"(mounts { socket "s" at "/s" optional })"),
             Has("p.cordon:2: ") && Has("--accept-missing sockets"));
  CHECK_THAT(refusal(R"(vm { bandwidth 1MB }; network { allow "api.example.com" })"),
             Has("p.cordon:2: ") && Has("--accept-missing bandwidth-limit"));
  CHECK_THAT(refusal(R"(network { allow "[::1]:5432" })"),
             Has("p.cordon:2: ") && Has("--accept-missing host-rules"));
  CHECK_THAT(refusal(R"(minimum qemu "99.0")"), Has("p.cordon:2: ") && Has("99.0"));
  CHECK_THAT(refusal(R"(minimum kernel "99.0")"), Has("p.cordon:2: ") && Has("99.0"));
  CHECK_THAT(site.Run({"true"}, {"--isolation", "microvm"}).err, Has("--accept-missing kvm"));
  const std::string path = site.options.env["PATH"];
  site.options.env["PATH"] = site / "bin" + ":" + path;
  fs::permissions(site.Write("bin/qemu-system-x86_64", "#!/bin/sh\n: > planted"),
                  fs::perms::owner_all);
  CHECK_THAT(refusal(R"(mounts { write "." })"), Has("p.cordon:2 lets the workload change it"));
  CHECK_FALSE(fs::exists(site / "planted"));
  site.options.env["PATH"] = path;
  site.options.env["CORDON_VM_DIR"] = site / "none";
  CHECK_THAT(refusal(""), Has("cordon vm prepare"));
  site.options.env["CORDON_VMM"] = "qmeu";
  CHECK_THAT(refusal(""), Has("CORDON_VMM is 'qmeu'"));
}

TEST_CASE("level microvm conforms") {
  NEED_A_GUEST();
  conformance::Driver driver{.name = "level `microvm`",
                             .level = "microvm",
                             .flags = {"--accept-missing", "kvm"},
                             .prepare = Emulate};
  if (::access("/dev/net/tun", R_OK | W_OK) != 0)
    driver.untried[conformance::Probe::kConnection] = "/dev/net/tun cannot be opened";
  conformance::Check(driver);
}

TEST_CASE("guests from one snapshot have their own randomness and the host's time", "[.slow]") {
  NEED_A_GUEST();
  Site site = Site::ForThisUser();
  Emulate(site);
  site.Policy("");
  std::set<std::string> seen;
  for (int run = 0; run < 3; ++run) {
    const time_t before = std::time(nullptr);
    const ProcessResult result =
        Shell(site, "date +%s; od -An -N16 -tx1 /dev/urandom; cat /proc/sys/kernel/random/boot_id");
    CHECK(std::stol(result.out) >= before);
    CHECK(std::stol(result.out) <= std::time(nullptr));
    for (const llvm::StringRef line :
         llvm::split(llvm::StringRef(result.out).split('\n').second, '\n'))
      seen.insert(line.str());
  }
  CHECK(seen.size() == 7);
  fs::remove_all(site.Outside("store/boot"));
  site.options.env["CORDON_VM_SNAPSHOTS"] = "off";
  CHECK(Shell(site, "true").status == 0);
  CHECK_FALSE(fs::exists(site.Outside("store/boot/snapshots")));
}

// How a run that must succeed started: "snapshot", or "boot: " and why no snapshot was used.
std::string HowItStarts(const Site& site, const std::string& first = ":") {
  REQUIRE(Script(site, first + "; vm echo ran").out == "ran\n");
  const auto facts = nlohmann::json::parse(site.Record("/mechanisms"));
  const std::string failure = facts.value("guest_snapshot_failure", "");
  return facts.at("guest_start").get<std::string>() + (failure.empty() ? "" : ": " + failure);
}

fs::path OnlySnapshot(const Site& site) {
  const std::vector<fs::path> files(fs::directory_iterator(site.Outside("store/boot/snapshots")),
                                    {});
  REQUIRE(files.size() == 1);
  fs::permissions(files.front(), fs::perms::owner_all);
  return files.front();
}

// Puts a script in QEMU's place. In `body`, QEMU is the real program.
void WrapQemu(Site& site, const std::string& shell, std::string body) {
  body.replace(body.find("QEMU"), 4, site.Script("printf %s $(command -v qemu-system-x86_64)").out);
  fs::permissions(site.Write("bin/qemu-system-x86_64", "#!" + shell + "\n" + body + "\n"),
                  fs::perms::owner_all);
  site.options.env["PATH"] = site / "bin" + ":" + site.options.env["PATH"];
}

TEST_CASE("a snapshot that is damaged costs one boot") {
  NEED_A_GUEST();
  Site site = Site::ForThisUser();
  Emulate(site);
  site.Policy("");
  CHECK(HowItStarts(site) == "boot");
  const fs::path saved = OnlySnapshot(site);
  // In the guest's memory, where QEMU would not notice.
  std::fstream(saved).seekp(static_cast<std::streamoff>(fs::file_size(saved) / 2)) << "damage";
  CHECK(HowItStarts(site) == "boot: it was damaged");
  CHECK(HowItStarts(site) == "snapshot");
}

TEST_CASE("a snapshot that QEMU rejects costs a boot, and is not tried again", "[.slow]") {
  NEED_A_GUEST();
  World world;
  Site& site = world.site;
  if (site.Script(": <> /dev/net/tun").status != 0) {
    if (site.user() != ::geteuid()) return;  // This has already been tested as root.
    CORDON_SKIP("this user cannot open /dev/net/tun");
  }
  Emulate(site);
  site.Policy("vm { memory 256MiB }");
  CHECK(HowItStarts(site) == "boot");
  fs::rename(OnlySnapshot(site), site / "foreign");
  world.Network(R"(allow "api.example.com" { GET "/**" })");
  CHECK(HowItStarts(site) == "boot");
  fs::rename(site / "foreign", OnlySnapshot(site));

  // The gateway must serve the second VMM's network.
  CHECK(Shell(site, "curl -s https://api.example.com/a").out == "GET api.example.com /a\n");
  CHECK(site.Record("/mechanisms/guest_start") == "boot");
  const std::string failure = site.Record("/mechanisms/guest_snapshot_failure");
  CHECK_THAT(failure, Has("it could not be restored") && Has("ram"));
  const auto noted = fs::last_write_time(OnlySnapshot(site));
  CHECK_THAT(HowItStarts(site), Has("boot: it could not be restored"));
  CHECK(fs::last_write_time(OnlySnapshot(site)) == noted);

  fs::last_write_time(OnlySnapshot(site), noted - std::chrono::hours(2));
  CHECK(HowItStarts(site) == "boot");
  CHECK(HowItStarts(site) == "snapshot");
}

TEST_CASE("a snapshot that cannot be saved costs only the attempt", "[.slow]") {
  NEED_A_GUEST();
  Site site = Site::ForThisUser();
  Emulate(site);
  site.Policy("");
  std::string first = ":";
  std::string cause;
  SECTION("the file cannot grow") {
    first = "ulimit -f 60000";
    cause = "File too large";
  }
  SECTION("QEMU refuses") {
    WrapQemu(site, "/usr/bin/sh",
             "exec QEMU \"$@\" -object cryptodev-backend-builtin,id=c"
             " -device virtio-crypto-device,cryptodev=c");
    cause = "non-migratable";
  }
  SECTION("QEMU dies") {
    // The script takes the commands in QEMU's place, and kills QEMU at the first one.
    WrapQemu(site, "/usr/bin/python3", R"(import os, socket, sys
words = ["QEMU"] + sys.argv[1:]
if "-qmp" in words:
    del words[words.index("-qmp") - 2:words.index("-qmp") + 2]
    orders = socket.socket(socket.AF_UNIX)
    orders.connect("/vm/channel_3")
    qemu = os.getpid()
    if os.fork() == 0:
        orders.recv(999) and os.kill(qemu, 9)
        os._exit(0)
os.execv(words[0], words))");
    cause = "QEMU ended";
  }
  CHECK_THAT(HowItStarts(site, first), Has("boot: it could not be saved") && Has(cause));
  const auto noted = fs::last_write_time(OnlySnapshot(site));
  CHECK_THAT(HowItStarts(site, first), Has("boot: it could not be saved") && Has(cause));
  CHECK(fs::last_write_time(OnlySnapshot(site)) == noted);
}

TEST_CASE("a restored guest that never answers costs a boot", "[.slow]") {
  NEED_A_GUEST();
  Site site = Site::ForThisUser();
  Emulate(site);
  site.Policy("");
  // A restored guest's message port leads nowhere.
  WrapQemu(site, "/usr/bin/python3", R"(import os, sys
words = ["QEMU"] + sys.argv[1:]
if "-incoming" in words:
    words = [word.replace("chardev=port1", "chardev=mute") for word in words]
    words += ["-chardev", "null,id=mute"]
os.execv(words[0], words))");
  CHECK(HowItStarts(site) == "boot");
  CHECK_THAT(HowItStarts(site), Has("boot: the guest that was restored from it did not answer"));
  CHECK(OnlySnapshot(site).extension() == ".failed");
}

TEST_CASE("a signal ends a run that is waiting to save a guest") {
  NEED_A_GUEST();
  Site site = Site::ForThisUser();
  Emulate(site);
  site.Policy("");
  // With -S the guest never boots.
  WrapQemu(site, "/usr/bin/sh", "exec QEMU \"$@\" -S");
  Process run(site.RunLine({"true"}, Flags()), site.options);
  // The monitor's signals are blocked by the time that it makes the initrd.
  REQUIRE(Eventually([&] { return fs::exists(site.Outside("store/boot")); }));
  ::kill(run.pid(), SIGTERM);
  CHECK(run.Wait().status == 128 + SIGTERM);
  CHECK_FALSE(fs::exists(site.Outside("store/boot/snapshots")));
}

TEST_CASE("a guest's streams behave as a process's do", "[.slow]") {
  NEED_A_GUEST();
  Site site = Site::ForThisUser();
  Emulate(site);
  site.Policy("");
  CHECK(Script(site, R"(head -c 5000000 /dev/urandom > big
    cat big | vm cat | { sleep 2; cmp - big; } && echo same
    { vm yes; echo $? > status; } | head -n 1; cat status
    vm sh -c 'for i in 1 2; do echo out; echo err > /dev/stderr; done' 2>&1 | xargs
    printf 'one\ntwo\n' > lines; { vm sh -c 'read line'; cat; } < lines
    vm test -c /dev/stdin < /dev/null && echo device
    vm absent; echo $?; vm /etc/passwd; echo $?)")
            .out == "same\ny\n141\nout err out err\ntwo\ndevice\n127\n126\n");

  Process run(
      site.RunLine({"sh", "-c", "trap 'echo caught; exit 3' TERM; echo up; sleep 600 & wait"},
                   Flags()),
      site.options);
  REQUIRE(Eventually([&] { return run.OutputSoFar() == "up\n"; }));
  ::kill(run.pid(), SIGTERM);
  const ProcessResult result = run.Wait();
  CHECK(result.out == "up\ncaught\n");
  CHECK(result.status == 3);
}

TEST_CASE("a terminal works through a guest", "[.slow]") {
  NEED_A_GUEST();
  Site site = Site::ForThisUser();
  Emulate(site);
  site.Policy("");
  REQUIRE(Shell(site, "true").status == 0);
  for (const std::string pipe : {"", " | cat"}) {
    Terminal terminal(site, Flags());
    terminal.Type("$RUN sh -c 'tty; exec sed -u s/^/got-/'" + pipe + "\n");
    terminal.Expect("/dev/pts/0");
    terminal.Type("one\n");
    terminal.Expect("got-one");
    terminal.Type("\x1a");
    terminal.Expect("Stopped");
    terminal.Expect("outer> ");
    terminal.Type("fg\n");
    terminal.Expect("got-/");
    terminal.Type("two\n");
    terminal.Expect("got-two");
    terminal.Type("\x03");
    terminal.ExpectStatus(130);
    CHECK(terminal.EditsLines());
  }
  Terminal terminal(site, Flags());
  terminal.Type("$RUN sh -c 'trap \"stty size; exit 3\" WINCH; stty size; sleep 600 & wait'\n");
  terminal.Expect("24 80");
  terminal.Resize({40, 100});
  terminal.Expect("40 100");
  terminal.ExpectStatus(3);
}

TEST_CASE("a guest reaches the network through the gateway", "[.slow]") {
  NEED_A_GUEST();
  World world;
  Site& site = world.site;
  if (testing::Run({"sh", "-c", ": <> /dev/net/tun"}, site.options).status != 0) {
    UNSCOPED_INFO("this user cannot open /dev/net/tun");
    Emulate(site);
    world.Network(R"(allow "api.example.com")");
    CHECK_THAT(Shell(site, "true").err, Has("needs /dev/net/tun") && Has("have root run"));
    return;
  }
  Emulate(site);
  site.options.env["API_TOKEN"] = kToken;
  world.Network(R"(allow "api.example.com" { GET "/public/**" }
    secret API_TOKEN for "api.example.com")");
  const ProcessResult run = Shell(site, R"(echo $API_TOKEN; u=https://api.example.com
    curl -s -H "Authorization: Bearer $API_TOKEN" $u/public/a $u/secret
    curl -s http://other.example.com || echo refused)");
  CHECK_THAT(run.out, Has("GET api.example.com /public/a\n") && Has("/secret is denied") &&
                          Has("refused\n") && !Has(kToken));
  CHECK(world.Log() == "GET api.example.com /public/a authorised\n");
  CHECK(world.Events("http", {"basis", "verdict", "path"}) ==
        Words{"enforced allow /public/a", "enforced deny /secret"});

  // From the snapshot. A command's last bytes are not lost with the machine.
  const UniqueFd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(7654), {htonl(INADDR_LOOPBACK)}};
  REQUIRE(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  REQUIRE(::listen(listener.get(), 1) == 0);
  world.Network(R"(allow "localhost:7654")");
  site.Write("shared/go", "");
  Process sender(site.RunLine({"bash", "-c", R"(exec 3> /dev/tcp/127.0.0.1/7654; echo up
    until test -s /shared/go; do sleep 0.1; done; exec head -c 3000000 /dev/zero >&3)"},
                              Flags()),
                 site.options);
  REQUIRE(Eventually([&] { return sender.OutputSoFar() == "up\n"; }));
  world.Network(R"(allow "localhost:7654", "localhost:7655")");
  const ProcessResult reloaded = site.Cordon({"reload", "last"});
  CHECK_THAT(reloaded.err, Has("no further port of the host's loopback"));
  site.Write("shared/go", "go");
  const UniqueFd peer(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  std::array<char, 4096> buffer;
  size_t received = 0;
  for (ssize_t count = 0; (count = ::read(peer.get(), buffer.data(), buffer.size())) > 0;)
    received += count;
  CHECK(received == 3000000);
  CHECK(sender.Wait().status == 0);
}

TEST_CASE("the host's limits and questions hold for a guest", "[.slow]") {
  NEED_A_GUEST();
  Site site = Site::ForThisUser();
  Emulate(site);
  site.Write("w/keep", "");
  site.Policy(R"(vm { disk 1MiB }; mounts { write "w" at "/w" })");
  const ProcessResult full = Shell(site, "head -c 3000000 /dev/zero > /w/big");
  CHECK_THAT(full.err, Has("No space left") && Has("the disk limit of 1MiB (p.cordon:2)"));
  CHECK(fs::file_size(site / "w/big") <= 1 << 20);
  CHECK(site.Events({"basis", "verdict", "target"}, "resource").at(0) == "enforced deny disk");

  site.Policy(R"(resources { file-size 4KiB }; mounts { write "w" at "/w" })");
  Shell(site, "exec head -c 9000 /dev/zero > /w/big");
  CHECK(site.Record("/outcome/kind") == "file-size-limit");
  site.Policy("resources { output 1KiB }");
  CHECK(Shell(site, "yes").out.size() == 1024);
  CHECK(site.Record("/outcome/kind") == "output-limit");
  site.Policy("vm { memory 160MiB }");
  CHECK_THAT(Shell(site, "exec dd if=/dev/urandom of=/dev/null bs=300M count=1").err,
             Has("raise `memory` in vm"));
  CHECK(site.Record("/outcome/kind") == "out-of-memory");
  site.Policy(R"(resources { io 500KB }; mounts { write "w" at "/w" })");
  const auto begun = std::chrono::steady_clock::now();
  CHECK(Shell(site, "head -c 5100000 /dev/zero > /w/big").status == 0);
  CHECK(std::chrono::steady_clock::now() - begun >= std::chrono::seconds(10));
  site.Policy("syscalls { kill getpriority }");
  CHECK(Shell(site, "exec nice").status == 137);
  CHECK(site.Record("/outcome/kind") == "policy-kill");

  site.Policy("syscalls { ask mkdir, mkdirat; allow ptrace }");
  for (const std::string answer : {"no", "once"}) {
    Words flags = Flags();
    flags.insert(flags.end(), {"--approver", "echo " + answer});
    CHECK(site.Run({"mkdir", "/tmp/a"}, flags).status == (answer == "no" ? 1 : 0));
  }
}

TEST_CASE("an overlay, a user and an image work in a guest", "[.slow]") {
  NEED_A_GUEST();
  Site site = Site::ForThisUser();
  Emulate(site);
  site.Write("w/file", "host\n");
  site.Write("r/file", "");
  site.Policy(R"(user "agent"; hostname "box"
    mounts { overlay "w" at "/w"; read "r" at "/opt/a/r"; hide "/opt" })");
  CHECK(Shell(site, "id -un; uname -n; echo guest >> /w/file; cat /w/file; ls /opt || echo hidden")
            .out == "agent\nbox\nhost\nguest\nhidden\n");
  CHECK(Read(site / "w/file") == "host\n");
  CHECK_THAT(site.Record("/changes"), Has("modified"));

  const enforcer::VmFile image = Must(enforcer::RequirePrepared(PreparedGuest())).root;
  site.Policy("vm { image \"" + image.path + "\" digest \"sha256:" + image.digest + R"(" }
    mounts { write "w" at "/w"; hide "/usr/bin/yes" })");
  CHECK(Shell(site,
              "test -e /usr/bin/qemu-system-x86_64 || echo apart; cat /w/file; yes || echo hidden")
            .out == "apart\nhost\nhidden\n");
  CHECK_THAT(site.Record(""), Has(image.digest));
}

TEST_CASE("real tools work on the host's files, and see the host's changes", "[.slow]") {
  NEED_A_GUEST();
  Site site = Site::ForEachUser();
  Emulate(site);
  site.Policy(R"(mounts { write "w" at "/w" })");
  site.Write("w/note", "before\n");
  site.Write("w/try.py", R"py(
import mmap, os, sqlite3
db = sqlite3.connect("db"); db.execute("pragma journal_mode=wal"); db.execute("create table t(x)")
db.execute("insert into t values (42)"); db.commit(); print(*db.execute("select x from t").fetchone())
with open("mapped", "w+b") as f:
    f.truncate(5); mmap.mmap(f.fileno(), 5).write(b"hello")
with open("gone", "w+") as f:
    os.unlink("gone"); f.write("abc"); f.flush(); print(os.fstat(f.fileno()).st_size)
os.mkdir("many"); [open(f"many/{i:040}", "w").close() for i in range(300)]; print(len(os.listdir("many"))))py");
  const ProcessResult tools = Shell(site, R"(cd /w; set -e; python3 -IS try.py
    git init -q; git add note try.py; git -c user.name=a -c user.email=a@example.com commit -qm first
    git fsck; cp -a /usr/bin/echo .; ./echo copied; ln note hard; stat -c %h hard
    touch -d 2001-02-03 hard; mkfifo pipe; echo through > pipe & cat pipe; rm -r many)");
  CHECK(tools.out == "42\n3\n300\ncopied\n2\nthrough\n");
  CHECK(tools.err.empty());
  CHECK(Read(site / "w/mapped") == "hello");
  CHECK(site.Script("cd w; git log --format=%s; date -r note +%F").out == "first\n2001-02-03\n");

  CHECK(Script(site, R"sh(set -e
    run=$("$0" run -p p.cordon --isolation microvm --accept-missing kvm --detach)
    trap '"$0" stop $run' EXIT
    "$0" exec $run -- sh -c 'cat /w/note; test ! -e /w/later; echo kept > /tmp/a'
    echo 'after all' > w/note; echo new > w/later
    "$0" exec $run -- cat /w/note /w/later /tmp/a)sh")
            .out == "before\nafter all\nnew\nkept\n");
}

// The processes beneath `pid`, by the name of their program.
std::multimap<std::string, std::string> Descendants(const std::string& pid) {
  std::multimap<std::string, std::string> found;
  const std::string children = Read("/proc/" + pid + "/task/" + pid + "/children");
  llvm::SmallVector<llvm::StringRef> ids;
  llvm::SplitString(children, ids);
  for (const llvm::StringRef id : ids) {
    found.emplace(llvm::StringRef(Read("/proc/" + id.str() + "/comm")).rtrim().str(), id.str());
    found.merge(Descendants(id.str()));
  }
  return found;
}

TEST_CASE("the VMM and the porter are confined, and none outlives another", "[.slow]") {
  NEED_A_GUEST();
  if (::geteuid() != 0) CORDON_SKIP("only root can look at the porter");
  Site site = Site::ForThisUser();
  Emulate(site);
  site.Policy(R"(mounts { write "w" at "/w"; hide "/w/.env" })");
  site.Write("w/.env", "made up");
  for (const bool kill_vmm : {true, false}) {
    Process run(site.RunLine({"sh", "-c", "echo up; sleep 600"}, Flags()), site.options);
    REQUIRE(Eventually([&] { return run.OutputSoFar() == "up\n"; }));
    const auto processes = Descendants(std::to_string(run.pid()));
    REQUIRE(processes.count("qemu-system-x86") == 1);
    REQUIRE(processes.count("vm-porter") == 2);
    for (const auto& [name, pid] : processes) {
      if (name == "cordon") continue;
      CAPTURE(name);
      const std::string proc = "/proc/" + pid;
      CHECK_THAT(Read(proc + "/status"), Has("Seccomp:\t2") && Has("CapEff:\t0000000000000000"));
      CHECK(fs::read_symlink(proc + "/ns/net") != fs::read_symlink("/proc/self/ns/net"));
      CHECK_FALSE(fs::exists(proc + "/root" + site.Outside("store")));
      CHECK(fs::exists(proc + "/root/w") == (name == "vm-porter"));
      // What a guest's own kernel could ask for.
      if (name == "vm-porter") CHECK(fs::file_size(proc + "/root/w/.env") == 0);
    }
    ::kill(kill_vmm ? std::stoi(processes.find("qemu-system-x86")->second) : run.pid(), SIGKILL);
    const ProcessResult result = run.Wait();
    CHECK(result.status == (kill_vmm ? 125 : 137));
    if (kill_vmm) CHECK_THAT(result.err, Has("before the command ended: the VMM was killed"));
    for (const auto& entry : processes) {
      CHECK(Eventually([&] {
        std::error_code gone;
        return !fs::exists("/proc/" + entry.second + "/exe", gone);
      }));
    }
  }
}

}  // namespace
}  // namespace cordon::testing
