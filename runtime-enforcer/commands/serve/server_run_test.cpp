// The server's clients, and what becomes of their sandboxes.
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "runtime-enforcer/testing/network/world.h"
#include "runtime-enforcer/testing/serve_client.h"

namespace cordon::testing {
namespace {

using Json = nlohmann::json;

bool AllAreSigned(const Site& site, size_t count) {
  const std::vector<Json> runs = RunsOf(site);
  return runs.size() == count &&
         std::ranges::all_of(runs, [](const Json& run) { return run.contains("finished"); }) &&
         site.Cordon({"audit", "verify"}).status == 0;
}

void Linger(ServeClient& client, const Json& sandbox, const std::string& seconds) {
  client.Call("run", {{"sandbox", sandbox}, {"command", {"sleep", seconds}}, {"background", true}});
  REQUIRE(Eventually([&] { return IsRunning(seconds); }));
}

class SocketServer {
 public:
  explicit SocketServer(const Site& site, Words flags = {}, std::string socket = "")
      : path(socket.empty() ? site.Outside("socket") : std::move(socket)),
        process(ServeClient::ServerLine(site, WithSocket(std::move(flags))), site.options) {
    REQUIRE(Eventually([&] { return process.OutputSoFar() == "ready\n"; }));
  }

  ProcessResult End(int signal) {
    ::kill(process.pid(), signal);
    return process.Wait();
  }

  std::string path;
  Process process;

 private:
  Words WithSocket(Words flags) const {
    flags.insert(flags.end(), {"--socket", path});
    return flags;
  }
};

TEST_CASE("a sandbox has a record of its own, which is signed when `stop` is answered") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  ServeClient client(site, {"--label", "team=a"});
  Json first = client.Create({{"labels", {{"task", "one"}}}});
  client.Shell(first["sandbox"], "echo kept > /tmp/note");
  CHECK(client.Shell(first["sandbox"], "cat /tmp/note") == "kept\n");
  const int sleep =
      client.Send("run", {{"sandbox", 1}, {"command", "echo up; sleep 90"}, {"stream", true}});
  client.AwaitOutput(sleep, "up");
  const int stop = client.Send("stop", {{"sandbox", 1}});
  CHECK(client.Await([](const Json& each) { return !each.contains("event"); })["id"] == sleep);
  Json report = client.AwaitReply(stop);
  CHECK(report["run"] == first["run"]);
  CHECK(report["outcome"] == "stopped");
  CHECK(AllAreSigned(site, 1));
  CHECK(site.Record("/labels") == R"({"task":"one","team":"a"})");
  CHECK(client.Call("run", {{"sandbox", 1}, {"command", "true"}})["code"] == "not_found");

  client.Shell(client.Create()["sandbox"], "test ! -e /tmp/note");
  const ProcessResult ended = client.Close();
  CHECK(ended.status == 0);
  CHECK(ended.err.empty());
  CHECK(AllAreSigned(site, 2));
}

TEST_CASE("a client cannot change the policy, the server's labels or its limits") {
  const Site site = Site::ForThisUser();
  site.Policy("");
  ServeClient client(site, {"--label", "team=a", "--max-sandboxes", "2", "--approver", "echo no"});
  for (const char* const field : {"policy", "params", "isolation", "accept_missing"})
    CHECK(client.Call("create", {{field, "x"}})["message"] ==
          "unknown field '" + std::string(field) + "'");
  CHECK(client.Call("create", {{"labels", {{"team", "b"}}}})["code"] == "forbidden");
  CHECK(client.Call("create", {{"labels", {{"cordon.continues", "b"}}}})["code"] == "bad_request");
  CHECK(client.Call("create", {{"approvals", true}})["code"] == "forbidden");
  const std::array ids = {client.Send("create"), client.Send("create"), client.Send("create")};
  CHECK(client.AwaitReply(ids[2])["code"] == "limit");
  for (const int id : {ids[0], ids[1]}) CHECK(client.AwaitReply(id).contains("sandbox"));
  client.Call("stop", {{"sandbox", 1}});
  client.Create();
}

TEST_CASE("a mistake fails its request, and what cannot be read closes the connection") {
  const Site site = Site::ForThisUser();
  site.Policy("");
  ServeClient client(site);
  client.Create();
  CHECK(client.Call("dance", Json::object(), "payload")["message"] == "unknown operation 'dance'");
  CHECK(client.Call("run", {{"sandbox", 1}})["message"] == "`command` is missing");
  CHECK(client.Call("run", {{"sandbox", 1}, {"command", "wc"}},
                    std::string((16 << 20) + 1, 'x'))["code"] == "limit");
  client.SendBytes(R"({"id":900,"op":"run","sandbox":1,"command":"echo \ud800"})"
                   "\n");
  CHECK_THAT(client.AwaitReply(900)["message"], Has("surrogate"));
  CHECK(client.Shell(1, "echo fine") == "fine\n");

  client.SendBytes(GENERATE(std::string("nonsense\n"), std::string((8 << 20) + 1, ' '),
                            std::string(R"({"op":"input","request":"a"})"
                                        "\n"),
                            std::string(R"({"id":5,"op":"create"})"
                                        "\n"
                                        R"({"id":5,"op":"status"})"
                                        "\n")));
  CHECK(client.AwaitEvent("fatal")["error"]["code"] == "protocol");
  CHECK(client.Close().status == 0);
  CHECK(AllAreSigned(site, RunsOf(site).size()));
}

TEST_CASE("a server that cannot serve says why, to its client too") {
  Site site = Site::ForThisUser();
  const auto serve = [&](const Words& flags) {
    return Run(ServeClient::ServerLine(site, flags), site.options);
  };
  site.Policy("syscalls { allow opnat }");
  const ProcessResult refused = serve({});
  CHECK(refused.status == 1);
  CHECK(Json::parse(refused.out)["error"]["code"] == "policy");
  CHECK_THAT(refused.out, Has("p.cordon:2") && Has("opnat"));
  site.Policy("");
  CHECK_THAT(serve({"--pool", "-1"}).err, Has("--pool takes a number"));
  CHECK_THAT(serve({"--socket", "p.cordon"}).err, Has("is not a socket"));
  site.options.input = R"({"id":1,"op":"hello","version":2,"new":1})"
                       "\n"
                       R"({"id":2,"op":"create"})"
                       "\n";
  CHECK_THAT(serve({}).out, Has(R"("code":"version")") && Has("must be `hello`"));

  site.Policy(R"(mounts { read "absent" })");
  ServeClient client(site, {"--pool", "1"});
  Json failed = client.Call("create");
  CHECK(failed["code"] == "start_failed");
  CHECK_THAT(failed["message"], Has("absent"));
  site.Write("absent/file", "");
  client.AwaitPool(1);
  CHECK_THAT(client.Close().err, Has("a sandbox for the pool failed"));
}

TEST_CASE("a killed client or server leaves no sandbox, and the records are signed") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  SECTION("the server") {
    ServeClient client(site, {"--pool", "1"});
    Linger(client, client.Create()["sandbox"], "72001");
    ::kill(client.server_pid(), SIGKILL);
    CHECK(Eventually([&] { return AllAreSigned(site, 1); }));
    CHECK(site.Record("/outcome/message") == "its server went away");
  }
  SECTION("a client whose child still has the connection") {
    Process client({"python3", "-c", R"(
import os, subprocess, sys, time
server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
for request in (b'"hello","version":1,"ends_with_process":true', b'"create"',
                b'"run","sandbox":1,"command":"exec sleep 72001","background":true'):
    server.stdin.write(b'{"id":1,"op":%s}\n' % request)
    server.stdout.readline()
if os.fork() == 0:
    server.stdout.read()
    os._exit(0)
print("up", flush=True)
time.sleep(99))",
                    site.Outside("cordon"), "serve", "-p", "p.cordon"},
                   site.options);
    REQUIRE(Eventually([&] { return client.OutputSoFar() == "up\n" && IsRunning("72001"); }));
    ::kill(client.pid(), SIGKILL);
    CHECK(Eventually([&] { return AllAreSigned(site, 1); }));
    CHECK(site.Record("/outcome/message") == "its client went away");
  }
  CHECK_FALSE(IsRunning("72001"));
}

TEST_CASE("a socket's clients reach only their own sandboxes") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  SocketServer server(site, {"--pool", "1"});
  struct stat status;
  CHECK((::stat(server.path.c_str(), &status) == 0 && (status.st_mode & 0777) == 0600));
  CHECK_THAT(Run(ServeClient::ServerLine(site, {"--socket", server.path}), site.options).err,
             Has("another program has the socket"));
  ServeClient one(server.path);
  ServeClient other(server.path);
  Linger(one, one.Create()["sandbox"], "72002");
  const int request = one.Send("run", {{"sandbox", 1}, {"command", "sleep 90"}});
  CHECK(other.Call("run", {{"sandbox", 1}, {"command", "true"}})["code"] == "not_found");
  CHECK(other.Call("stop", {{"sandbox", 1}})["code"] == "not_found");
  CHECK(other.Call("cancel", {{"request", request}})["code"] == "not_found");
  Linger(other, other.Create()["sandbox"], "72003");
  CHECK(other.Call("copy_in",
                   {{"sandbox", 1}, {"host_path", "/etc/passwd"}, {"path", "/tmp/p"}})["code"] ==
        "forbidden");

  one.Close();
  CHECK_FALSE(IsRunning("72002"));
  CHECK(IsRunning("72003"));
  CHECK(server.End(SIGTERM).status == 0);
  CHECK_FALSE(IsRunning("72003"));
  CHECK_FALSE(std::filesystem::exists(server.path));
  CHECK(AllAreSigned(site, 2));
}

TEST_CASE("a workload cannot reach the server's socket, and a dead server's socket is replaced") {
  const Site site = Site::ForThisUser();
  site.Write("w/file", "");
  site.Policy(R"(mounts { write "w" at "/w" })");
  SocketServer(site, {}, site / "w/socket").End(SIGKILL);
  SocketServer server(site, {}, site / "w/socket");
  ServeClient client(server.path);
  client.Create();
  client.Shell(1, "test -f /w/file && ! test -S /w/socket");
}

TEST_CASE("a sandbox that ends by itself says so, and still has its report") {
  const Site site = Site::ForThisUser();
  site.Policy("");
  ServeClient client(site);
  const std::string run = client.Create()["run"];
  CHECK(site.Cordon({"stop", run}).status == 0);
  Json ended = client.AwaitEvent("ended");
  CHECK(ended["sandbox"] == 1);
  CHECK(ended["report"]["outcome"] == "stopped");
  CHECK(client.Call("run", {{"sandbox", 1}, {"command", "true"}})["code"] == "sandbox_ended");
  CHECK(client.Call("stop", {{"sandbox", 1}})["run"] == run);
}

TEST_CASE("a client answers the questions of its sandbox, and the journal names it") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { ask mkdir, mkdirat }");
  ServeClient client(site, {"--pool", "1"});
  client.AwaitPool(1);
  client.Create({{"approvals", true}});
  for (const std::string answer : {"no", "once"}) {
    const int run = client.Send("run", {{"sandbox", 1}, {"command", {"mkdir", "/tmp/a"}}});
    Json asked = client.AwaitEvent("approval");
    CHECK(asked["question"]["subject"] == "syscall");
    const Json fields = {
        {"sandbox", asked["sandbox"]}, {"question", asked["question"]["id"]}, {"answer", answer}};
    CHECK_FALSE(client.Call("answer", fields).contains("code"));
    CHECK(client.AwaitReply(run)["status"] == (answer == "no" ? 1 : 0));
    CHECK(client.Call("answer", fields)["code"] == "not_found");
  }
  CHECK(site.Events({"answer", "call"}, "approval") == Words{"no 1", "once 2"});
  CHECK_THAT(site.Events({"approver"}, "approval").at(0),
             Has("a client of cordon serve") && Has("pid " + std::to_string(::getpid())));
  client.Create();
  CHECK(client.Call("answer", {{"sandbox", 2}, {"question", "a"}, {"answer", "run"}})["code"] ==
        "forbidden");
}

TEST_CASE("each sandbox's published port has a port of the host to itself") {
  const World world;
  world.Network("publish 3000");
  ServeClient client(world.site, {"--pool", "1"});
  client.AwaitPool(1);
  std::vector<Json> sandboxes = {client.Create(), client.Create()};
  for (Json& each : sandboxes) {
    const int server = client.Send("run", {{"sandbox", each["sandbox"]},
                                           {"stream", true},
                                           {"command", World::PythonLine(R"(
server = socket.create_server(("127.0.0.1", 3000))
print("up", flush=True)
s = server.accept()[0]
s.recv(999)
s.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + os.environ["NAME"].encode()))")},
                                           {"env", {{"NAME", each["run"]}}}});
    client.AwaitOutput(server, "up");
  }
  for (Json& each : sandboxes) {
    CHECK(each["ports"][0]["port"] == 3000);
    const std::string port = each["ports"][0]["host_port"].dump();
    CHECK(each["run"] == Run({"curl", "-s", "http://127.0.0.1:" + port}).out);
    CHECK_THAT(world.site.Cordon({"audit", "query", "--run", each["run"], "--format", "json"}).out,
               Has("\"host_port\":" + port));
  }
}

}  // namespace
}  // namespace cordon::testing
