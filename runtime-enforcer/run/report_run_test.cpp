#include <filesystem>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

using Json = nlohmann::json;

Json Report(const Site& site, const std::string& script) {
  const ProcessResult result = site.Run({"sh", "-c", script}, {"--report", "r.json"});
  Json report = Json::parse(Read(site / "r.json"));
  CHECK(report.at("status") == result.status);
  return report;
}

TEST_CASE("a report gives the status, the run and each denial in words") {
  const Site site = Site::ForEachUser();
  site.Write("data/note", "");
  site.Policy("mounts { read \"data\" at \"/data\" }\nsyscalls { kill unshare }");
  const Json quiet = Report(site, "exit 3");
  CHECK(quiet.at("outcome") == "exited");
  CHECK(quiet.at("isolation") == "namespace");
  CHECK(quiet.at("denials").empty());
  CHECK(quiet.at("run") == site.Events({"run"}, "lifecycle").at(0));

  const Json report = Report(site,
                             "for i in $(seq 300); do true > /data/note; done 2> /dev/null; "
                             "unshare --user true");
  const Json& denials = report.at("denials");
  REQUIRE(denials.size() == 2);
  CHECK(denials[0].at("text") ==
        "/usr/bin/unshare tried to make the system call unshare and was killed: the rule is at "
        "p.cordon:3.");
  CHECK(denials[1].at("target") == "/data/note");
  CHECK(denials[1].at("count") == 300);
  CHECK_THAT(denials[1].at("text"), Has("the path is read-only (p.cordon:2)"));
  CHECK_THAT(denials[1].at("fix"), Has("write"));
}

TEST_CASE("a flood of denials is counted and hides no other, and names stay text") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const Json report = Report(site, R"sh(true > "$(printf '/usr/a\033[2J\nb\377')"
                        for i in $(seq 50); do true > /usr/$i; done; unshare --user true)sh");
  const Json& denials = report.at("denials");
  REQUIRE(denials.size() == 11);
  CHECK(report.at("denials_omitted") == 41);
  CHECK(denials.back().at("target") == "unshare");
  CHECK(denials[0].contains("target_base64"));
  CHECK(denials[0].at("text").get<std::string>().find_first_of("\n\033") == std::string::npos);
}

TEST_CASE("a refused host is in the report") {
  const World world;
  world.Network("allow \"api.example.com:443\"");
  const Json denials = Report(world.site, "curl -s https://other.example.com").at("denials");
  REQUIRE_FALSE(denials.empty());
  CHECK_THAT(denials[0].at("text"), Has("other.example.com"));
  CHECK_THAT(denials[0].at("fix"), Has("allow \"other.example.com"));
}

TEST_CASE("a report tells Cordon's failures and limits from the command's status") {
  const Site site = Site::ForEachUser();
  site.Policy("resources { time 200ms }");
  CHECK(Report(site, "sleep 100").at("outcome") == "time-limit");
  site.Policy("");
  CHECK(Report(site, "exit 125").at("outcome") == "exited");
  site.Policy("syscalls { allow opnat }");
  const Json broken = Report(site, "true");
  CHECK(broken.at("outcome") == "error");
  CHECK_FALSE(broken.contains("run"));
  CHECK_THAT(broken.at("message"), Has("unknown syscall 'opnat'"));
}

TEST_CASE("the workload cannot choose what a report says or where it goes") {
  const Site site = Site::ForEachUser();
  site.Policy(R"(mounts { write "." at "/w" })");
  const std::string victim = site.Write("victim", "kept");
  CHECK(Report(site, "ln -s " + victim + " /w/r.json").at("outcome") == "exited");
  CHECK(Read(victim) == "kept");

  site.Write("out/other", "");
  const ProcessResult moved =
      site.Run({"sh", "-c", "mv /w/out /w/old && mkdir /w/out && echo {} > /w/out/r.json"},
               {"--report", "out/r.json"});
  CHECK(moved.status == 125);
  CHECK_THAT(moved.err, Has("was moved during the run"));

  CHECK(site.Run({"touch", "/w/ran"}, {"--report", "absent/r.json"}).status == 125);
  CHECK_FALSE(std::filesystem::exists(site / "ran"));
  const ProcessResult piped = site.Script(
      "$0 run -p p.cordon --report /dev/fd/3 -- sh -c 'echo forged >&3' 3>&1 > /dev/null | cat");
  CHECK(Json::parse(piped.out).at("status") == 2);
}

TEST_CASE("the Python example runs a command and words the result") {
  Site site = Site::ForEachUser();
  site.options.env["PATH"] += ":" + site.Outside("");
  site.Write("tool.py", Read(SourcePath("integrations/agent_tool.py")));
  site.Policy("");
  const ProcessResult result = site.Script("python3 tool.py p.cordon 'echo hello; touch /usr/x'");
  CHECK_THAT(result.out, Has("Exit status 1 (exited), run " + site.Events({"run"}, "exec").at(0)));
  CHECK_THAT(result.out, Has("/usr/bin/touch tried to write /usr/x"));
  CHECK_THAT(result.out, Has("Output:\nhello\n"));
  // Under a limit on the size of files, since a flood must not reach the disk.
  CHECK_THAT(site.Script("ulimit -f 2000; python3 tool.py p.cordon 'yes | head -c 5032768'").out,
             Has("Exit status 0") && Has("y\n\n[5000000 bytes left out]\n"));
  CHECK_THAT(site.Script("python3 tool.py absent.cordon true").err, Has("RuntimeError: cannot"));
}

}  // namespace
}  // namespace cordon::testing
