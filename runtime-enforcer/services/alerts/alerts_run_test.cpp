#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/confined/sender/hide_store.h"
#include "runtime-enforcer/sandbox/landlock.h"
#include "runtime-enforcer/testing/network/world.h"

namespace cordon::enforcer {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

// Each `nice` is one denial of setpriority.
constexpr std::string_view kDeny = "syscalls { allow getpriority; deny setpriority }\n";
constexpr std::string_view kProbe = "nice -n 1 true 2>/dev/null; ";

void Audit(const Site& site, const std::string& rules) {
  site.Policy(std::string(kDeny) + "audit { " + rules + " }");
}

ProcessResult Shell(const Site& site, const std::string& script, const std::string& sink) {
  return site.Run({"sh", "-c", script}, {"--sink", "out=" + sink});
}

std::string Probes(int count) {
  std::string script;
  for (int i = 0; i < count; ++i) script += kProbe;
  return script;
}

std::string ReadIfThere(const std::string& path) { return fs::exists(path) ? Read(path) : ""; }

TEST_CASE("an alert is journalled, and reaches standard error") {
  const Site site = Site::ForEachUser();
  Audit(site,
        "alert nice on syscall matching \"setp*\" to out; alert no on syscall verdict kill to out");
  const ProcessResult run = Shell(site, Probes(1) + "exit 3", "stderr");
  CHECK(run.status == 3);
  CHECK_THAT(run.err, Has("cordon: alert nice (p.cordon:3): deny syscall 'setpriority' by '"));
  CHECK(site.Events({"target", "trigger", "cause_target"}, "alert") ==
        Words{"nice match setpriority"});
  CHECK(Shell(site, "true", "stderr").err.empty());
}

TEST_CASE("a rate of denials ends the run") {
  const Site site = Site::ForEachUser();
  Audit(site, "alert probing on any verdict deny rate 3 per 10m to out stop");
  const std::string sink = "command:cat >> got";
  CHECK(Shell(site, Probes(2), sink).status == 0);
  CHECK(!fs::exists(site / "got"));
  const ProcessResult run = Shell(site, Probes(3) + "sleep 200", sink);
  CHECK(run.status == 128 + SIGKILL);
  CHECK_THAT(run.err, Has("stopped by the alert probing (p.cordon:3): 3 events within 10m"));
  CHECK_THAT(site.Record("/outcome/kind"), Has("alert"));
  CHECK_THAT(Read(site / "got"), Has(R"({"version":1,"type":"alert",)") &&
                                     Has(R"("trigger":"rate")") && Has(R"("action":"stop")"));
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("denials count toward a rate as they happen, and once, though their lines are folded") {
  const Site site = Site::ForEachUser();
  site.Write("secret", "");
  site.Policy(R"(mounts { read "." at "/w"; hide "/w/secret" }
      audit { alert probing on any verdict deny rate 20 per 10m stop })");
  const auto tries = [](int count) {
    return "for i in $(seq " + std::to_string(count) + "); do true < /w/secret; done; ";
  };
  CHECK(site.Shell(tries(19) + "true").status == 0);
  CHECK(site.Events({"target"}, "alert").empty());
  CHECK(site.Shell(tries(20) + "sleep 20").status == 128 + SIGKILL);
}

TEST_CASE("an alert finds a path by `~` and `**`, and a refused program as `exec`") {
  const Site site = Site::ForEachUser();
  site.Write("tool", "");
  fs::permissions(site / "tool", fs::perms::all);
  site.Policy(R"(mounts { read "." at "~/w"; hide "~/w/tool" }
      audit { alert home on file matching "~/w/**/tool"; alert run on exec verdict deny })");
  site.Shell("~/w/tool");
  CHECK(site.Events({"target"}, "alert") == Words{"home", "run"});
}

TEST_CASE("an alert that could never fire keeps the command from starting") {
  const Site site = Site::ForEachUser();
  const auto [alert, problem] = GENERATE(table<std::string, std::string>({
      {R"(file, exec matching "*.pem", ".env")", "for '.env': a path is matched whole"},
      {"file verdict allow", "only under `files all`"},
      {"file verdict kill", "answered by a kill"},
      {"dns, connect", "attempts unrecorded"},
      {R"(http matching "/repos/*")", "has no '/'"},
      {R"(syscall matching "setpriorty")", "no syscall has such a name"},
      {R"(syscall matching "getpriority")", "`log` it"},
      {R"(file matching "/[[:alpha:]]")", "named classes"},
      {R"(file, syscall matching "setpriority", "/etc/*")", ""},
      {R"(any matching ".env")", "a path is matched whole"},
      {R"(any matching "getpriority")", "`log` it"},
      {R"(any matching "*.example.com", "/etc/*", "memory")", ""},
      {R"(dns matching ".example.com")", "a host is matched whole"},
      {"python", "no `python` rule"},
      {"file, syscall verdict kill", ""},
      {"connect verdict allow", ""},
  }));
  CAPTURE(alert);
  Audit(site, "alert a on " + alert);
  const ProcessResult run = site.Run({"true"});
  CHECK(run.status == (problem.empty() ? 0 : 125));
  if (!problem.empty()) CHECK_THAT(run.err, Has("p.cordon:3:") && Has(problem));
  const ProcessResult check = site.Cordon({"check", "--strict", "p.cordon"});
  CHECK(check.status == (problem.empty() ? 0 : 1));
  CHECK_THAT(check.err, Has(problem));
}

TEST_CASE("a program that earlier runs did not start ends the run, at the second try too") {
  const Site site = Site::ForEachUser();
  Audit(site, "alert drift on new-program stop");
  CHECK(site.Shell("cat /dev/null").status == 0);
  CHECK_THAT(site.Record("/mechanisms/baseline"), Has("none"));
  CHECK(site.Shell("cat /dev/null").status == 0);
  for (int i = 0; i < 2; ++i) {
    const ProcessResult run = site.Shell("sleep 200");
    CHECK(run.status == 128 + SIGKILL);
    CHECK_THAT(run.err, Has("a program that is new to this policy") && Has("/sleep'"));
  }
}

TEST_CASE("a new host is reported, and an upload far beyond the usual is cut while it lasts") {
  const World world;
  world.Network(R"(allow "*.example.com:7000-7002")",
                "audit { alert host on new-host; alert leak on more-bytes-out stop }");
  REQUIRE(world.Python(R"(ask("api.example.com", 7000, b"hi"))").status == 0);
  const ProcessResult run = world.Python(R"(
ask("api.example.com", 7000, b"hi")
upload = dial("other.example.com", 7002)
upload.sendall(bytes(4 << 20))
__import__("time").sleep(200))");
  CHECK(run.status == 128 + SIGKILL);
  CHECK(world.site.Events({"trigger"}, "alert") == Words{"new-host", "more-bytes-out"});
  CHECK_THAT(world.site.Events({"cause_target"}, "alert").at(0), Has("other.example.com"));
}

TEST_CASE("alerts on a run's own events and on other alerts do not feed themselves") {
  const Site site = Site::ForEachUser();
  Audit(site, "alert life on lifecycle; alert echo on alert");
  CHECK(site.Run({"true"}).status == 0);
  CHECK(site.Events({"target", "cause_target"}, "alert") ==
        Words{"life start", "echo life", "life end", "echo life"});
}

TEST_CASE("a sink that is unbound or cannot work keeps the command from starting") {
  const Site site = Site::ForEachUser();
  Audit(site, GENERATE("alert a on any to out", "checkpoints to out"));
  const auto [flag, problem] = GENERATE(table<std::string, std::string>({
      {"other=stderr", "p.cordon:3: the sink 'out' is not bound; pass --sink out=stderr"},
      {"out=ftp://made-up-token", "must be bound to stderr,"},
      {"out=command: ", "must be bound to stderr,"},
      {"out=syslog:absent", "cannot connect to 'absent'"},
  }));
  const ProcessResult run = site.Run({"echo", "ran"}, {"--sink", flag});
  CHECK(run.status == 125);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has(problem) && !Has("made-up-token"));
}

TEST_CASE("a sink's command may not run where the workload can write") {
  const Site site = Site::ForEachUser();
  site.Policy("mounts { write \".\" }; audit { alert a on exec to out }");
  const auto run = [&](const std::string& command) {
    return site.Run({"true"}, {"--sink", "out=command:" + command});
  };
  CHECK_THAT(run("cat >> got").err, Has("p.cordon:2 lets the workload change; begin it with"));
  CHECK_THAT(run("cd / && sh " + site / "hook").err, Has("its command uses"));
  CHECK(run("cd " + site.Outside("home") + " && cat >> got").status == 0);
  CHECK_THAT(Read(site.Outside("home/got")), Has("\"alert\""));
}

TEST_CASE("syslog gets the message as JSON") {
  const Site site = Site::ForEachUser();
  const UniqueFd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  (site / "log").copy(address.sun_path, sizeof address.sun_path - 1);
  REQUIRE(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  fs::permissions(site / "log", fs::perms::all);
  Audit(site, "alert nice on syscall to out");
  Shell(site, Probes(1), "syslog:" + site / "log");
  std::array<char, 4096> got{};
  REQUIRE(::recv(socket.get(), got.data(), got.size() - 1, MSG_DONTWAIT) > 0);
  CHECK_THAT(got.data(), Catch::StartsWith(R"(<84>cordon: {"version":1,"type":"alert",)"));
}

// Answers one request, and returns it.
std::string Answer(int listener, const std::string& status) {
  pollfd wait{listener, POLLIN};
  REQUIRE(::poll(&wait, 1, 60000) == 1);
  const UniqueFd peer(::accept(listener, nullptr, nullptr));
  std::string request;
  for (char byte = 0; !request.ends_with("\"}") && ::read(peer.get(), &byte, 1) == 1;)
    request += byte;
  const std::string answer = "HTTP/1.1 " + status + "\r\nContent-Length: 0\r\n\r\n";
  CHECK(::write(peer.get(), answer.data(), answer.size()) == std::ssize(answer));
  return request;
}

TEST_CASE("a webhook is tried again, while the workload goes on") {
  const Site site = Site::ForEachUser();
  const UniqueFd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  REQUIRE((::bind(listener.get(), generic, size) == 0 && ::listen(listener.get(), 4) == 0 &&
           ::getsockname(listener.get(), generic, &size) == 0));
  const std::string url =
      "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port)) + "/made-up-token";
  site.Policy(
      "mounts { read \".\" at \"/w\" }\naudit { alert life on lifecycle matching \"start\" to out "
      "}");
  const std::string script = "echo up; until [ -e /w/go ]; do sleep 0.02; done";
  Process run(site.RunLine({"sh", "-c", script}, {"--sink", "out=" + url}), site.options);
  REQUIRE(Eventually([&] { return run.OutputSoFar() == "up\n"; }));

  const bool recovers = GENERATE(true, false);
  for (int i = 0; i < 2; ++i) Answer(listener.get(), "503 Busy");
  CHECK_THAT(Answer(listener.get(), recovers ? "200 OK" : "302 Found"),
             Has("POST /made-up-token ") && Has("Content-Type: application/json") &&
                 Has(R"("alert":"life")"));
  site.Write("go", "");
  const std::string complaint = run.Wait().err;
  CHECK(complaint.empty() == recovers);
  CHECK_THAT(complaint, !Has("made-up-token"));
}

TEST_CASE("a webhook over HTTPS reaches only a server whose certificate verifies") {
  const World world;
  world.site.Policy("audit { alert life on lifecycle matching \"start\" to out }");
  CHECK(world.site.Run({"true"}, {"--sink", "out=https://api.example.com/hook"}).err.empty());
  CHECK_THAT(world.site.Run({"true"}, {"--sink", "out=https://unsigned.example.org/hook"}).err,
             Has("'out'"));
  CHECK(world.Log() == "POST api.example.com /hook\n");
}

TEST_CASE("a sink's command cannot reach the store or the monitor") {
  const Site site = Site::ForEachUser();
  Audit(site, "alert life on lifecycle matching \"start\" to out");
  site.Write("sink.sh", R"(
    exec > got 2>/dev/null
    monitor=$(cut -d ' ' -f 4 /proc/$1/stat)
    cat /proc/$monitor/comm
    umount "$CORDON_HOME"
    cat "$CORDON_HOME/keys/signing.key" "/proc/$monitor/root$CORDON_HOME/keys/signing.key"
    touch "$CORDON_HOME/planted" && echo planted
    ls -l /proc/$monitor/fd/ /proc/$1/fd/ /proc/self/fd/ | grep -F "$CORDON_HOME"
    echo done)");
  CHECK(Shell(site, "true", "command:sh sink.sh $PPID").err.empty());
  CHECK(Read(site / "got") == "cordon\ndone\n");
}

TEST_CASE("where there are no user namespaces, Landlock hides the store") {
  if (LandlockAbi() == 0) CORDON_SKIP("the kernel has no Landlock");
  const Scratch scratch;
  scratch.Write("state/store/key", "secret");
  scratch.Write("state/other/log", "old\n");
  fs::create_directory_symlink("store", scratch / "state/link");
  const auto hide = [&] {
    if (llvm::errorToBool(HideStoreByLandlock(scratch / "state/store"))) ::_exit(1);
  };
  const ProcessResult run =
      Run({"sh", "-c", "cat store/key link/key other/log; : > store/key; echo new > other/new"},
          {.cwd = scratch / "state", .before_exec = hide});
  CHECK(run.out == "old\n");
  CHECK(Read(scratch / "state/store/key") == "secret");
}

TEST_CASE("a receiver that hangs or fails holds up nothing, and what it missed is on record") {
  const Site site = Site::ForEachUser();
  site.Policy(std::string(kDeny) + "audit { alert nice on syscall to slow, broken, out }");
  const std::string marker = "200." + std::to_string(::getpid());
  const ProcessResult run = site.Run({"sh", "-c", Probes(3) + "echo done"},
                                     {"--sink", "slow=command:sleep " + marker, "--sink",
                                      "broken=command:exit 7", "--sink", "out=command:cat >> got"});
  CHECK(run.status == 0);
  CHECK(run.out == "done\n");
  CHECK_THAT(run.err, Has("the sink 'slow' did not get") && Has("still busy 5 s after") &&
                          Has("its command exited with status 7") && !Has("sink 'out'"));
  CHECK_THAT(Read(site / "got"), Has(R"("alert":"nice")"));
  CHECK_THAT(site.Events({"phase", "target"}, "lifecycle"),
             Catch::VectorContains<std::string>("undelivered slow") &&
                 Catch::VectorContains<std::string>("undelivered broken"));
  CHECK(Eventually([&] { return !IsRunning(marker); }));
}

TEST_CASE("checkpoints that a sink holds show what was cut from a killed run") {
  const Site site = Site::ForEachUser();
  Audit(site, "checkpoints to out");
  const Words flags = {"--sink", "out=command:cat >> held"};
  const Words verify = {"audit", "verify", "--allow-unfinished", "--checkpoint", "held"};
  CHECK(site.Run({"true"}, flags).err.empty());
  CHECK_THAT(Read(site / "held"), Has("\\n1\\n") && Has("\\n2\\n"));
  CHECK(site.Cordon(verify).status == 0);

  Process run(site.RunLine({"sh", "-c", Probes(1) + "sleep 200"}, flags), site.options);
  const std::string store = site.options.env.at("CORDON_HOME");
  fs::path folder;
  REQUIRE(Eventually([&] {
    for (const auto& entry : fs::recursive_directory_iterator(store + "/runs")) {
      const fs::path parent = entry.path().parent_path();
      if (entry.path().filename() == "checkpoints" && !fs::exists(parent / "record.json")) {
        folder = parent;
      }
    }
    const std::string held = ReadIfThere(site / "held");
    return !folder.empty() && held.find("/" + folder.filename().string()) != std::string::npos;
  }));
  ::kill(run.pid(), SIGKILL);
  run.Wait();
  CHECK_THAT(site.Cordon(verify).out, Has("ok: 1 run verified, 1 run unfinished"));

  const std::string journal = Read(folder / "events.jsonl");
  std::ofstream(folder / "events.jsonl") << journal.substr(0, journal.find('\n') + 1);
  fs::remove(folder / "checkpoints");
  CHECK(site.Cordon({"audit", "verify", "--allow-unfinished"}).status == 0);
  const ProcessResult caught = site.Cordon(verify);
  CHECK(caught.status == 1);
  CHECK_THAT(caught.out, Has("its journal has 1 event, but the checkpoint in 'held', line"));
}

}  // namespace
}  // namespace cordon::enforcer
