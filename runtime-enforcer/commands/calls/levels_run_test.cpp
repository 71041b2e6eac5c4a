// What calls do at each level. Each level uses one sandbox, since starting one is slow.
#include <csignal>
#include <list>

#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/kept.h"

namespace cordon::testing {
namespace {

void CheckStreams(const Site& site, const Kept& kept) {
  CHECK(kept.Shell("echo inside > note; cp note /tmp").status == 0);
  CHECK(kept.Shell("cat /tmp/note; exit 3").out == "inside\n");
  CHECK(
      site.Script("head -c 300000 /dev/urandom > in; $0 exec last -- cat < in | cmp - in").status ==
      0);
  CHECK(kept.Shell("echo $PWD $A", {"--cwd", "/tmp", "--env", "A=b c"}).out == "/tmp b c\n");
  CHECK(kept.Shell("test -t 0 && test -t 2 && stty size", {"--tty"}).out == "24 80\r\n");
}

// Each waits for all the others, so they can end only if they run at once.
void CheckSideBySide(const Site& site, const Kept& kept) {
  std::list<Process> calls;
  for (const std::string name : {"a", "b", "c"}) {
    calls.emplace_back(kept.Line("cd /tmp; : > " + name +
                                     "; until [ -e a -a -e b -a -e c ]; do sleep 0.05; done; "
                                     "true > /usr/" +
                                     name + "; unshare --user true; echo " + name,
                                 {"--report", name + ".json", "--label", "name=" + name}),
                       site.options);
  }
  for (const std::string name : {"a", "b", "c"}) {
    CHECK(calls.front().Wait().out == name + "\n");
    calls.pop_front();
    Words denials;
    const nlohmann::json report = nlohmann::json::parse(Read(site / (name + ".json")));
    for (const nlohmann::json& denial : report.at("denials"))
      denials.push_back(denial.at("target").get<std::string>() + " " + denial.at("count").dump());
    CHECK(denials == Words{"/usr/" + name + " 1", "unshare 1"});
  }
  CHECK_THAT(site.Cordon({"audit", "query", "--call", "name=b", "--verdict", "deny"}).out,
             Has("/usr/b") && !Has("/usr/a") && !Has("/usr/c"));
}

void CheckKills(const Site& site, const Kept& kept) {
  const auto escaping = [](const std::string& word) {
    return "(setsid sleep " + word + " &); trap '' TERM; echo on; sleep 1000";
  };
  Process older(kept.Line(escaping("76001")), site.options);
  REQUIRE(Eventually([&] { return kept.Runs("76001"); }));
  kept.Shell("(setsid sleep 76002 &)");
  const std::string newer = kept.Background(escaping("76003"));
  REQUIRE(Eventually([&] { return kept.Runs("76002") && kept.Runs("76003"); }));

  ::kill(older.pid(), SIGKILL);
  CHECK(Eventually([&] { return !kept.Runs("76001"); }));
  CHECK(kept.Report(escaping("76004"), {"--time", "1s"}).at("outcome") == "time-limit");
  CHECK(Eventually([&] { return !kept.Runs("76004"); }));
  CHECK(kept.Runs("76003"));
  CHECK(site.Cordon({"signal", kept.id, newer, "KILL"}).status == 0);
  CHECK(Eventually([&] { return !kept.Runs("76003"); }));
  CHECK(kept.Runs("76002"));
}

// A process of a call that has ended tries to shed its mark, and then acts during a later call.
void CheckLateEvents(const Site& site, const Kept& kept) {
  kept.Shell(R"(mkfifo /tmp/go /tmp/done
    (read x < /tmp/go; prlimit --locks=5 --rss=5 true || : > /tmp/kept; true > /usr/late
     echo > /tmp/done) > /dev/null 2>&1 &)",
             {"--label", "name=early"});
  const nlohmann::json later = kept.Report("echo > /tmp/go; read x < /tmp/done; test -e /tmp/kept");
  CHECK(later.at("status") == 0);
  CHECK(later.at("denials").empty());
  CHECK(kept.Report("true > new.pem").at("denials").size() == 1);
  CHECK_THAT(site.Cordon({"audit", "query", "--call", "name=early"}).out,
             Has("/usr/late") && Has("/usr/bin/prlimit"));
}

TEST_CASE("calls run side by side at each level, each with its own processes and events") {
  const std::string level = GENERATE("namespace", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  Site site = Site::ForOrdinaryUser();
  const Kept kept(site, AtLevel(site, level, R"(mounts { hide "w/*.pem" })"));
  CHECK(kept.Report("true").at("isolation") == level);
  CheckStreams(site, kept);
  CheckSideBySide(site, kept);
  CheckKills(site, kept);
  CheckLateEvents(site, kept);
  CHECK(site.Cordon({"stop", kept.id}).status == 0);
  CHECK(Read(site / "w/note") == "inside\n");
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
  CHECK_THAT(site.Cordon({"audit", "replay", "--policy", "p.cordon"}).out,
             !Has("/dev/cordon/calls"));
  CHECK_THAT(site.Cordon({"audit", "show", "last"}).out, Has("cat /tmp/note  (call 3)"));
}

}  // namespace
}  // namespace cordon::testing
