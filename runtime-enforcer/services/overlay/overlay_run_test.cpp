// Runs with an `overlay`, on the real kernel.
#include <unistd.h>

#include <csignal>

#include "runtime-enforcer/testing/overlay_site.h"

namespace cordon::testing {
namespace {

ProcessResult Continue(const Site& site, const std::string& script,
                       const std::string& run = "last") {
  ProcessResult result = site.Run({"sh", "-ec", script}, {"--continue", run});
  UNSCOPED_INFO(result.err);
  return result;
}

TEST_CASE("a run that changes nothing, or does not start, keeps nothing") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  CHECK(site.Shell("cat a; touch new; rm new").out == "one\n");
  CHECK(site.Record("/changes/count") == "0");
  CHECK(Changes(site, "list").out.empty());
  site.Policy(R"(mounts { overlay "w/a" at "/w" })");
  CHECK_THAT(site.Run({"true"}).err, Has("p.cordon:2") && Has("is not a folder"));
  UseOverlay(site);
  CHECK_THAT(site.ShellAfterMounting("mount -t tmpfs none w/d", "true").err, Has("is a mount"));
  CHECK(KeepsNothing(site));
}

TEST_CASE("the host may replace a protected file beneath an overlay, and it stays protected") {
  const Site site = Site::ForEachUser();
  site.Write("signal/keep", "");
  UseOverlay(site, R"(protect "/w/a"; read "signal" at "/signal")");
  Process cordon(site.RunLine({"sh", "-c", R"(echo up; until test -e /signal/go; do sleep 0.1; done
    sleep 0.2; echo > a || rm a || echo held)"}),
                 site.options);
  REQUIRE(Eventually([&] { return cordon.OutputSoFar() == "up\n"; }));
  site.Script("echo host > new; mv new w/a; touch signal/go");
  const ProcessResult run = cordon.Wait();
  CHECK(run.out == "up\nheld\n");
  CHECK(run.status == 0);
}

TEST_CASE("covers hold inside an overlay, even of the folder that holds the store") {
  Site site = Site::ForEachUser();
  const std::string name = "odd, name:\\";
  site.Write(name + "/.env", "made up\n");
  site.Write(name + "/Makefile", "all:\n");
  site.Write("other/o", "");
  site.options.env["CORDON_HOME"] = site / (name + "/store");
  site.Policy(R"(mounts { overlay "odd, name:\\" at "/w"; overlay "other" at "/v" noexec
                          hide "/w/.env"; protect "/w/Makefile" })");
  CHECK(site.Shell("cd /w; cat .env || rm Makefile || ls store || grep odd /proc/mounts || "
                   "{ cp /bin/true /v; /v/true; } || touch new && echo held")
            .out == "held\n");
  CHECK(Changes(site, "list").out == "added     odd, name:\\\\/new\nadded     other/true\n");
}

TEST_CASE("a run continues another's changes, and takes them over") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  REQUIRE(site.Shell("echo first >> a; rm -r d; mkdir d; touch d/new undone").status == 0);
  const std::string first = site.Record("/run");
  site.Write("w/late", "host\n");
  CHECK(Continue(site, "cat a late; ls d; echo second | tee -a a >> late; rm undone").out ==
        "one\nfirst\nhost\nnew\n");
  const std::string second = site.Record("/run");
  CHECK_THAT(site.Record("/labels"), Has(first));
  CHECK(site.Record("/changes/count") == "4");
  CHECK(site.Cordon({"changes", "list"}).out == second + "\n");
  CHECK_THAT(site.Cordon({"changes", "apply", first}).err, Has("run " + second + " continued"));
  CHECK_THAT(Continue(site, "true", first).err, Has("run " + second + " continued"));
  CHECK(Changes(site, "apply").out ==
        "modified  w/a\ndeleted   w/d/b\nadded     w/d/new\nmodified  w/late\n");
  CHECK(Read(site / "w/a") + Read(site / "w/late") == "one\nfirst\nsecond\nhost\nsecond\n");
  CHECK_THAT(Continue(site, "true").err, Has("had no changes left"));
  CHECK(KeepsNothing(site));
}

TEST_CASE("continuing does not make a host's edit between the runs lose") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  const auto [first, second] = GENERATE(table<std::string, std::string>({
      {"echo run > a", "true"},
      {"echo run > a", "echo again > a"},
      {"echo run > a", "echo one > a"},
      {"touch a other", "true"},
      {"rm a", "true"},
  }));
  CAPTURE(first, second);
  REQUIRE(site.Shell(first).status == 0);
  site.Write("w/a", "host\n");
  REQUIRE(Continue(site, second).status == 0);
  REQUIRE(Continue(site, "true").status == 0);
  CHECK(Changes(site, "apply").status == 1);
  CHECK(Read(site / "w/a") == "host\n");
}

TEST_CASE("a run that cannot continue leaves the changes, and the earlier rules still hold") {
  const Site site = Site::ForEachUser();
  UseOverlay(site, R"(protect "/w/Makefile" optional)");
  REQUIRE(site.Shell("touch Makefile").status == 0);
  const std::string first = site.Record("/run");
  site.Policy("");
  CHECK_THAT(Continue(site, "true").err, Has("needs a policy with an `overlay`"));
  site.Policy(R"(mounts { overlay "w/d" at "/w" })");
  CHECK_THAT(Continue(site, "true").err, Has("the policy needs the same overlays"));
  UseOverlay(site, R"(read "absent")");
  CHECK(Continue(site, "true").status == 125);
  UseOverlay(site);
  CHECK(Continue(site, "ls Makefile", first).status == 0);
  CHECK_THAT(Changes(site, "list").out, Has("w/Makefile  (refused: it is protected"));
}

TEST_CASE("a killed run can be continued, and leaves nothing if it wrote nothing") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  const bool writes = GENERATE(true, false);
  Process cordon(site.RunLine({"sh", "-c",
                               std::string(writes ? "echo run > a; " : "") + "echo up; sleep 600"}),
                 site.options);
  REQUIRE(Eventually([&] { return cordon.OutputSoFar() == "up\n"; }));
  CHECK_THAT(Continue(site, "true").err, Has("still going on"));
  ::kill(cordon.pid(), SIGKILL);
  cordon.Wait();
  CHECK(site.Cordon({"changes", "list"}).out.empty() == !writes);
  CHECK(site.Script("ls -d ../store/changes/*/launch").status != 0);
  CHECK(Continue(site, "cat a").out == (writes ? "run\n" : "one\n"));
}

TEST_CASE("files of another group or user can be changed if the caller could change them") {
  if (::geteuid() != 0) CORDON_SKIP("only root can give files to others");
  const Site site = Site::ForOrdinaryUser();
  UseOverlay(site);
  const std::string user = std::to_string(site.user());
  REQUIRE(Run({"sh", "-ec", R"(umask 022; mkdir team foreign; chgrp 4242 a d d/b
    echo one | tee team/shared team/untouched left-by-root foreign/f foreign/secret; ln -s a link
    chown -R 4243:4242 team; chmod -R g+w team; chmod 600 foreign/secret)"},
              {.cwd = site / "w"})
              .status == 0);
  const auto in_group = [&](const Words& words) {
    Words line = {"setpriv", "--reuid", user, "--regid", user, "--groups", "4242"};
    line.insert(line.end(), words.begin(), words.end());
    ProcessOptions options = site.options;
    options.user.reset();
    const ProcessResult result = Run(line, options);
    UNSCOPED_INFO(result.err);
    return result.out;
  };
  CHECK(in_group(site.RunLine({"sh", "-ec", R"(echo two >> a; echo two >> team/shared; rm d/b link
    touch d/new team/new; sed -i s/one/two/ left-by-root
    echo two >> foreign/f || cat foreign/secret || echo held)"})) == "held\n");
  CHECK(in_group({site.Outside("cordon"), "changes", "apply", "last"}) ==
        "modified  w/a\ndeleted   w/d/b\nadded     w/d/new\nmodified  w/left-by-root\n"
        "deleted   w/link\nadded     w/team/new\nmodified  w/team/shared\n");
  CHECK(site.Script("cd w; stat -c '%g %a' a team/shared; cat team/shared").out ==
        "4242 644\n4242 664\none\ntwo\n");
  CHECK(KeepsNothing(site));
}

}  // namespace
}  // namespace cordon::testing
