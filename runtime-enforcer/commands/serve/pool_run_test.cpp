#include <filesystem>
#include <set>
#include <thread>

#include "audit/journal/timestamp.h"
#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/serve_client.h"

namespace cordon::testing {
namespace {

using Json = nlohmann::json;

TEST_CASE("a pooled sandbox is used once, and its run begins when it is handed out") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  ServeClient client(site, {"--pool", "2"});
  client.AwaitPool(2);
  CHECK(RunsOf(site).empty());
  CHECK_THAT(site.Cordon({"stop", "last"}).err, Has("nothing is running"));
  CHECK(site.Cordon({"exec", "last", "--", "true"}).status == 125);

  std::set<std::string> runs;
  for (const std::string task : {"a", "b", "c"}) {
    client.AwaitPool(2);
    const std::string before = audit::FormatTime(audit::Now());
    Json created = client.Create({{"labels", {{"task", task}}}});
    runs.insert(created["run"]);
    client.Shell(created["sandbox"], "test ! -e /tmp/used && touch /tmp/used");
    CHECK(site.Cordon({"exec", "last", "--", "test", "-e", "/tmp/used"}).status == 0);
    client.Call("stop", {{"sandbox", created["sandbox"]}});
    CHECK(site.Record("/labels/task") == task);
    CHECK(site.Record("/started") >= before);
  }
  CHECK(runs.size() == 3);
  client.AwaitPool(2);
  CHECK(client.Close().status == 0);
  CHECK(RunsOf(site).size() == 3);
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("the time in the pool does not count against the policy's limit") {
  const std::string level = GENERATE("namespace", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  Site site = Site::ForThisUser();
  Words flags = AtLevel(site, level, "resources { time 1s }");
  flags.insert(flags.end(), {"--pool", "1"});
  ServeClient client(site, flags);
  client.AwaitPool(1);
  std::this_thread::sleep_for(std::chrono::milliseconds(1200));
  const auto before = std::chrono::steady_clock::now();
  client.Create();
  CHECK(client.AwaitEvent("ended")["report"]["outcome"] == "time-limit");
  CHECK(std::chrono::steady_clock::now() - before >= std::chrono::seconds(1));
  CHECK_THAT(client.Close().err, !Has("for the pool failed"));
}

TEST_CASE("a pooled sandbox is not handed out after its mount's source has been replaced") {
  const Site site = Site::ForThisUser();
  site.Write("w/file", "old");
  site.Policy(R"(mounts { write "w" at "/w" })");
  ServeClient client(site, {"--pool", "2"});
  client.AwaitPool(2);
  std::filesystem::rename(site / "w", site / "earlier");
  site.Write("w/file", "new");
  for (int i = 0; i < 2; ++i) {
    Json created = client.Create();
    CHECK(created["host_writes"] == Json{"/w"});
    CHECK(client.Shell(created["sandbox"], "cat /w/file") == "new");
  }
  client.Close();
  CHECK(RunsOf(site).size() == 2);
}

TEST_CASE("a pooled overlay begins with the host's files as they are when it is handed out") {
  const Site site = Site::ForEachUser();
  site.Write("w/file", "one\n");
  const std::string commit = "git -C w -c user.name=a -c user.email=a@example.com commit -qam ";
  REQUIRE(site.Script("git init -q w && git -C w add . && " + commit + "first").status == 0);
  site.Policy(R"(mounts { overlay "w" at "/w" })");
  const std::string no_changes = site.Cordon({"changes", "list"}).out;
  ServeClient client(site, {"--pool", "1"});
  client.AwaitPool(1);
  CHECK(site.Cordon({"changes", "list"}).out == no_changes);
  site.Write("w/file", "two\n");
  if (GENERATE(true, false)) {
    REQUIRE(site.Script(commit + "second").status == 0);
    CHECK(client.Shell(client.Create()["sandbox"],
                       "cd /w; git log -1 --format=%s; git status -s") == "second\n");
  } else {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    client.Create();
  }
  client.Shell(1, "echo three >> /w/file");
  client.Close();
  CHECK(site.Cordon({"changes", "apply", "last"}).status == 0);
  CHECK(Read(site / "w/file") == "two\nthree\n");
  CHECK(std::filesystem::is_empty(site.Outside("store/changes")));
}

TEST_CASE("an alert goes to the server's standard error, and not into a command's") {
  const Site site = Site::ForThisUser();
  site.Policy("audit { alert refusals on file verdict deny to ops }");
  ServeClient client(site, {"--pool", "1", "--sink", "ops=stderr"});
  client.AwaitPool(1);
  client.Create();
  const Json refused = {{"sandbox", 1}, {"command", "touch /usr/x 2> /dev/null; sleep 0.1"}};
  CHECK(client.Call("run", refused)["stderr_bytes"] == 0);
  CHECK_THAT(client.Close().err, Has("alert refusals") && Has("/usr/x"));
}

TEST_CASE("a pooled sandbox tells its sinks nothing until it is handed out") {
  const Site site = Site::ForThisUser();
  site.Policy("audit { checkpoints to log }");
  const std::string log = site.Outside("log");
  ServeClient client(site, {"--pool", "2", "--sink", "log=command:cd / && cat >> " + log});
  client.AwaitPool(2);
  const std::string run = client.Create({{"labels", {{"task", "a"}}}})["run"];
  client.AwaitPool(2);
  client.Close();
  std::istringstream lines(Read(log));
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) CHECK(Json::parse(line)["run"] == run);
  CHECK(count > 0);
}

}  // namespace
}  // namespace cordon::testing
