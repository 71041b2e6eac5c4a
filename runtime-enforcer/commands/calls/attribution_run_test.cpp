// Events that reach the monitor after their process, or their call, has gone.
#include <map>
#include <sstream>

#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/kept.h"
#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

// For each target, "CALL:COUNT" for each call that it was put down to.
std::map<std::string, Words> CallsByTarget(const Site& site, const std::string& kinds) {
  std::map<std::string, Words> calls;
  std::istringstream rows(site.Cordon({"audit", "query", "--kind", kinds, "--group-by",
                                       "target,call", "--format", "json"})
                              .out);
  for (std::string line; std::getline(rows, line);) {
    const nlohmann::json row = nlohmann::json::parse(line);
    Words& known = calls[row.at("target")];
    known.push_back((row.at("call").is_null() ? "none" : row.at("call").get<std::string>()) + ":" +
                    row.at("count").dump());
    std::ranges::sort(known);
  }
  return calls;
}

TEST_CASE("traffic belongs to the call that caused it, however late the gateway reports it") {
  const std::string level = GENERATE("namespace", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  World world;
  Site& site = world.site;
  if (level != "namespace" && site.user() != ::geteuid()) return;  // One user is enough.
  if (level == "microvm" && site.Script(": <> /dev/net/tun").status != 0)
    CORDON_SKIP("this user cannot open /dev/net/tun");
  const Kept kept(site, AtLevel(site, level, R"(network {
    allow "api.example.com" { GET "/**" }; allow "11.0.0.1:7000", "11.0.0.2:7000" })"));
  // Call 1 leaves a process behind, which acts during call 2.
  kept.Shell(R"(mkfifo /tmp/go /tmp/done
    (read x < /tmp/go; curl -s http://api.example.com/; curl -s http://late.example.com/
     echo > /tmp/done; sleep 100) > /dev/null 2>&1 &)");
  CHECK(kept.Report("echo > /tmp/go; read x < /tmp/done").at("denials").empty());
  // Calls 3 to 5 do not wait for the gateway, and that does not keep a denial from the report.
  const auto dial = [&](const std::string& address) {
    return kept.Report("exec bash -c 'echo hi > /dev/tcp/" + address + "/7000'").at("denials");
  };
  CHECK(dial("11.0.0.1").empty());
  CHECK(dial("11.0.0.1").empty());
  CHECK(dial("11.0.0.3").at(0).at("target") == "11.0.0.3:7000");
  CHECK(kept.Report("curl -s -d x http://api.example.com:80/").at("denials").at(0).at("kind") ==
        "http");
  site.Cordon({"stop", kept.id});

  auto connections = CallsByTarget(site, "connect");
  CHECK(connections["api.example.com:80"] == Words{"1:1", "6:1"});
  CHECK(connections["11.0.0.1:7000"] == Words{"3:1", "4:1"});
  CHECK(CallsByTarget(site, "http")["api.example.com:80"] == Words{"1:1", "6:1"});
  const Words lookups = CallsByTarget(site, "dns")["late.example.com"];
  REQUIRE(lookups.size() == 1);
  CHECK(lookups[0].starts_with("1:"));
}

TEST_CASE("floods of two calls at once are folded apart") {
  World world;
  const Site& site = world.site;
  if (site.user() != ::geteuid()) return;
  world.Network(R"(allow "api.example.com")", "resources { file-size 1KiB }");
  const Kept kept(site);
  const auto flood = [&](int times) {
    Words line = {site.Outside("cordon"), "exec", "last", "--report", std::to_string(times), "--"};
    const Words python = World::PythonLine(R"(
big = os.open("/tmp/big", os.O_WRONLY | os.O_CREAT)
for _ in range()" + std::to_string(times) + R"():
    outcome(ask, "11.0.0.1", 7000, b"")
    for attempt in [lambda: open("/usr/a", "w"), lambda: os.chroot("/"), lambda: os.pwrite(big, b"x", 5000)]:
        try:
            attempt()
        except OSError:
            pass)");
    line.insert(line.end(), python.begin(), python.end());
    return line;
  };
  Process first(flood(300), site.options);
  REQUIRE(Eventually([&] { return Has("number 1").match(site.Cordon({"audit", "query"}).out); }));
  CHECK(Run(flood(400), site.options).status == 0);
  CHECK(first.Wait().status == 0);
  site.Cordon({"stop", kept.id});
  auto calls = CallsByTarget(site, "file,syscall,resource");
  for (const char* const target : {"/usr/a", "chroot", "file-size"})
    CHECK(calls[target] == Words{"1:300", "2:400"});
  // A folded line may name only the site.
  CHECK(site.Script("$0 audit query --kind connect --group-by call --format csv | cut -d, -f1,2")
            .out == "call,count\n2,400\n1,300\n");
}

TEST_CASE("a hit of the memory or pids limit belongs to its call, while another runs") {
  const Site site = Site::ForThisUser();
  site.Policy("resources { memory 32MiB; pids 16 }");
  const Kept kept(site, {"--accept-missing", "memory-limit,pids-limit"}, {"sleep", "100"});
  if (!kept.Report("true").at("accepted_missing").empty()) CORDON_SKIP("this user has no cgroups");
  const std::string hog = "dd if=/dev/urandom of=/dev/null bs=64M count=1";
  CHECK(kept.Report("exec " + hog).at("outcome") == "out-of-memory");
  CHECK(kept.Report(hog + "; true").at("denials").at(0).at("target") == "memory");
  const nlohmann::json forks = kept.Report("while :; do sleep 100 & done", {"--time", "1m"});
  CHECK(forks.at("denials").at(0).at("target") == "pids");
  site.Cordon({"stop", kept.id});
  auto calls = CallsByTarget(site, "resource");
  CHECK(calls["memory"] == Words{"3:1", "4:1"});
  CHECK(calls["pids"] == Words{"5:1"});
}

TEST_CASE("without a tracer, a refused syscall still belongs to its call") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { allow ptrace }");
  const Kept kept(site, {"--accept-missing", "ptrace"}, {"sleep", "100"});
  const nlohmann::json report = kept.Report("ulimit -w 5 || unshare --user true");
  CHECK(report.at("denials").at(0).at("target") == "unshare");
}

TEST_CASE("a call cannot replace a secret's stand-in or the run's authorities") {
  World world;
  world.site.options.env["TOKEN"] = kToken;
  world.Network(R"(allow "api.example.com"; secret TOKEN for "api.example.com")");
  const Kept kept(world.site);
  const ProcessResult secret = kept.Shell("echo ran", {"--env", "TOKEN=made-up"});
  CHECK(secret.status == 125);
  CHECK(secret.out.empty());
  CHECK_THAT(secret.err, Has("cannot set 'TOKEN'") && Has("p.cordon:2"));
  CHECK_THAT(kept.Shell("true", {"--env", "SSL_CERT_FILE=/tmp/a"}).err,
             Has("cannot set 'SSL_CERT_FILE'"));
}

}  // namespace
}  // namespace cordon::testing
