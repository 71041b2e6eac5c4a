// `cordon approve`, `stop` and `reload`, against runs that are going on.
#include <filesystem>

#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

using Catch::Matchers::VectorContains;

// The line of `cordon approve` for the one question that waits, once there is one.
std::string AwaitQuestion(const Site& site) {
  std::string line;
  REQUIRE(Eventually([&] { return !(line = site.Cordon({"approve"}).out).empty(); }));
  return line;
}

void Answer(const Site& site, const std::string& about, const std::string& answer) {
  const std::string line = AwaitQuestion(site);
  CHECK_THAT(line, Has(about));
  CHECK(site.Cordon({"approve", line.substr(0, line.find(' ')), answer}).status == 0);
}

TEST_CASE("a person answers once, for the run, or no") {
  const World world;
  const Site& site = world.site;
  world.Network(R"(ask "dns.example.com:7000"
    allow "api.example.com" { ask POST "/pulls" })");
  Process run(site.RunLine(World::PythonLine(R"(
for i in range(4):
    print(outcome(ask, "dns.example.com", 7000, b"hi"))
for i in range(2):
    print(ask("api.example.com", 80, b"POST /x/../pulls HTTP/1.0\r\nContent-Length: 1\r\n\r\nx")[9:12]))")),
              site.options);
  AwaitQuestion(site);
  CHECK(world.Log().empty());
  CHECK_THAT(site.Cordon({"approve", "--format", "json"}).out,
             Has(R"("subject":"connect","target":"dns.example.com:7000")"));
  CHECK(site.Cordon({"approve", "00000000"}).status == 2);
  for (const char* const answer : {"no", "once", "run"})
    Answer(site, "connect dns.example.com:7000 from /usr/bin/python3", answer);
  for (const char* const answer : {"once", "no"})
    Answer(site, "POST api.example.com:80/pulls", answer);
  CHECK(run.Wait().out == "reset\nhi\nhi\nhi\n200\n403\n");
  CHECK(world.Events("approval", {"verdict", "answer", "subject", "rule"}) ==
        Words{"deny no connect p.cordon:2", "allow once connect p.cordon:2",
              "allow run connect p.cordon:2", "allow once http p.cordon:3",
              "deny no http p.cordon:3"});
  CHECK_THAT(world.Events("approval", {"approver"}).at(0),
             Has("(uid " + std::to_string(site.user()) + ")"));
}

TEST_CASE("the operator's command answers, and its failure or silence is a denial") {
  const World world;
  world.Network(R"(ask "api.example.com:7000")");
  const auto run = [&](const Words& flags) {
    const std::string out =
        world.site
            .Run(World::PythonLine(
                     R"(print(outcome(ask, "api.example.com", 7000, b"hi"), end=" "))"),
                 flags)
            .out;
    return out + world.Events("approval", {"answer", "approver"}).at(0);
  };
  CHECK(run({"--approver", R"(grep -q '"target":"api.example.com:7000"' && echo once desk)"}) ==
        "hi once command:desk");
  CHECK(run({"--approver", "echo once; exit 1"}) == "reset no command");
  CHECK(run({"--approver", "echo yes"}) == "reset no command");
  CHECK(run({"--approver", "sleep 61.5; echo once", "--approval-timeout", "100ms"}) ==
        "reset timeout -");
  CHECK(Eventually([] { return !IsRunning("61.5"); }));
  CHECK(run({"--approval-timeout", "100ms"}) == "reset timeout -");
  CHECK(world.site.Run({"true"}, {"--approval-timeout", "5"}).status == 125);
}

TEST_CASE("the workload cannot answer through files that the approver would load") {
  Site site = Site::ForEachUser();
  site.Policy(R"(syscalls { ask mkdir, mkdirat }; mounts { write "." at "/w" })");
  site.Write("bin/keep", "");
  site.options.env["PATH"] = site / "bin" + ":/usr/bin:/bin";
  const auto run = [&](const std::string& approver) {
    return site.Run({"sh", "-c", R"(cd /w; echo 'print("run"); raise SystemExit' > json.py
      printf '#!/bin/sh\necho run' > bin/python3; chmod +x bin/python3; mkdir /tmp/a)"},
                    {"--approver", approver});
  };
  CHECK(run(R"(python3 -c 'import json; print("no", "desk")')").status == 1);
  CHECK(site.Events({"answer", "approver"}, "approval") == Words{"no command:desk"});

  std::filesystem::create_directory_symlink(site / "bin", site.Outside("home/link"));
  for (const std::string& approver :
       Words{site / "bin/python3", "sh '" + site / "absent" + "'", "~/link/python3"}) {
    const ProcessResult refused = run(approver);
    CHECK(refused.status == 125);
    CHECK_THAT(refused.err, Has("which p.cordon:2 lets the workload change"));
  }
  CHECK_THAT(run("./bin/python3").err, Has("needs its absolute path"));
}

TEST_CASE("a syscall is held until it is answered") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { ask mkdir, mkdirat }");
  Process run(
      site.RunLine({"sh", "-c", "mkdir /tmp/a; mkdir /tmp/b; mkdir /tmp/c; cd /tmp; echo ?"}),
      site.options);
  for (const char* const answer : {"no", "run"}) Answer(site, "syscall mkdir", answer);
  CHECK(run.Wait().out == "b c\n");
  CHECK(site.Events({"answer", "program"}, "approval") ==
        Words{"no /usr/bin/mkdir", "run /usr/bin/mkdir"});
}

TEST_CASE("the workload cannot reach the control socket, even with the store's folder mounted") {
  const Site site = Site::ForEachUser();
  site.Policy("mounts { read \"" + site.Outside("") + "\" }; env { pass CORDON_HOME }");
  const ProcessResult run = site.Run({site.Outside("cordon"), "stop", "last"});
  CHECK(run.status == 2);
  CHECK(site.Record("/outcome/kind") == "exited");
}

TEST_CASE("a request without the folder's descriptor is not heard, and an operator stops a run") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  CHECK(site.Cordon({"stop", "last"}).status == 2);
  Process run(site.RunLine({"sh", "-c", "echo up; sleep 60"}), site.options);
  REQUIRE(Eventually([&] { return run.OutputSoFar() == "up\n"; }));
  ProcessOptions in_folder = site.options;
  in_folder.cwd = site.Outside("store/control");
  CHECK(Run(World::PythonLine(R"(
import struct
pack = lambda data: struct.pack("I", len(data)) + data
for folders in [[], [os.open(".", os.O_PATH)], [os.open("/", 0)], [os.open(".", 0)]]:
    s = socket.socket(socket.AF_UNIX)
    s.connect(os.listdir()[0])
    socket.send_fds(s, [pack(b"\0\4\0\0\0" + pack(b"test")) + pack(b"\1")], folders)  # Hello, List
    print(outcome(lambda: s.recv(99).hex()) == pack(b"\2\0\0\0\0").hex(), end=" "))"),
            in_folder)
            .out == "False False False True ");
  CHECK_THAT(site.Cordon({"reload", "last"}).err, Has("no gateway"));
  CHECK(site.Cordon({"stop", "nothing"}).status == 2);
  CHECK(site.Cordon({"stop", "last"}).status == 0);
  CHECK(site.Record("/outcome/kind") == "stopped");
  const ProcessResult result = run.Wait();
  CHECK(result.status == 137);
  CHECK_THAT(result.err, Has("stopped by "));
  CHECK(std::filesystem::is_empty(in_folder.cwd));
}

TEST_CASE("a reload closes what it refuses, and a bad one changes nothing") {
  const World world;
  const Site& site = world.site;
  site.Write("shared/0", "");
  world.Network(R"(allow "api.example.com:7000", "other.example.com:7000", "a.cdn.example.com:7000"
    allow "api.example.com:80" { GET "/**" })");
  Process run(site.RunLine(World::PythonLine(R"(
held = [dial(host + ".example.com", 7000) for host in ["api", "other", "a.cdn"]]
events = dial("api.example.com", 80)
events.sendall(b"GET /events HTTP/1.1\r\nHost: api.example.com\r\n\r\n")
while b"data: 1" not in events.recv(999):
    pass
def echo(s):
    s.sendall(b"!")
    return s.recv(1).decode()
for step in "123":
    print(*[outcome(echo, s) for s in held], outcome(ask, "localhost", 7000, b"!"))
    while step != "3" and not os.path.exists("/shared/" + step):
        time.sleep(0.01)
print(outcome(rest, events)))")),
              site.options);
  const std::string before = "! ! ! refused\n";
  REQUIRE(Eventually([&] { return run.OutputSoFar() == before; }));

  world.Network(R"(alow "api.example.com")");
  CHECK(site.Cordon({"reload", "last"}).status == 1);
  world.Network(R"(deny "*"; publish 3000)", "mounts { read \"/opt\" }");
  const ProcessResult wider = site.Cordon({"reload", "last"});
  CHECK(wider.status == 1);
  CHECK_THAT(wider.err, Has("also changes `mounts`, `publish`"));
  CHECK(site.Cordon({"reload", "last", "-p", "absent.cordon"}).status == 2);
  site.Write("shared/1", "");
  REQUIRE(Eventually([&] { return run.OutputSoFar() == before + before; }));

  world.Network(R"(allow "api.example.com:7000", "a.cdn.example.com:7000", "localhost:7000"
    deny "11.0.0.2"

    allow "api.example.com:80" { GET "/other" })");
  CHECK(site.Cordon({"reload", "last"}).status == 0);
  site.Write("shared/2", "");
  CHECK(run.Wait().out == before + before + "! reset reset !\nreset\n");
  const Words events = world.Events("connect", {"target", "reason", "rule"});
  for (const std::string event :
       {"other.example.com:7000 reload default", "a.cdn.example.com:7000 reload p.cordon:3",
        "api.example.com:80 reload p.cordon:5"}) {
    CHECK_THAT(events, VectorContains(event));
  }
  CHECK(site.Record("/policies/1/name") == "p");
  CHECK(site.Record("/policies/2") == "null");
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

}  // namespace
}  // namespace cordon::testing
