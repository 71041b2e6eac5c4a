// Runs with an `overlay`, on the real kernel.
#include <unistd.h>

#include <csignal>

#include "runtime-enforcer/testing/needs_runsc.h"
#include "runtime-enforcer/testing/overlay_site.h"
#include "runtime-enforcer/testing/prepared_guest.h"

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

void CheckFolderRenames(const Site& site, Words flags) {
  UseOverlay(site, R"(hide "/w/kept/deep/secret"; protect "/w/held/Makefile")");
  REQUIRE(site.Script(R"(set -e; cd w; mkdir -p d/e/f d/ro empty x kept/deep held
    echo three | tee d/e/f/c d/ro/r x/y kept/k kept/deep/secret held/Makefile; ln -s b d/link
    chmod 555 d/ro; chmod 750 d; touch -d @7 d/e/f; cp -a . ../direct)")
              .status == 0);
  // Unlike `mv`, Perl does not fall back to copying.
  const std::string rename =
      R"(umask 022; r() { perl -e 'rename shift, shift or die $!' "$@"; }; )";
  const std::string first = rename + "echo new > d/e/new; r d x/moved";
  const std::string second = rename + "r x empty; cd empty/moved; cat e/f/c; stat -c %Y e/f";
  const std::string before = Tree(site);
  REQUIRE(site.Script("set -e; cd direct; " + first + "; " + second).status == 0);
  const std::string covered = "; r kept k || r kept/deep k || r held h || echo held";
  CHECK(site.Run({"sh", "-ec", first + covered}, flags).out == "held\n");
  flags.insert(flags.end(), {"--continue", "last"});
  CHECK(site.Run({"sh", "-ec", second}, flags).out == "three\n7\n");
  CHECK(Tree(site) == before);
  CHECK(Changes(site, "apply").status == 0);
  CHECK(Tree(site) == Tree(site, "direct"));
}

TEST_CASE("the host's folders can be renamed, unless they hold a cover") {
  CheckFolderRenames(Site::ForEachUser(), {});
}

TEST_CASE("the host's folders can be renamed under gVisor") {
  CORDON_NEEDS_RUNSC;
  CheckFolderRenames(Site::ForEachUser(), {"--isolation", "gvisor"});
}

TEST_CASE("the host's folders can be renamed in a guest", "[.slow]") {
  if (!IsOnPath("qemu-system-x86_64") || PreparedGuest().empty())
    CORDON_SKIP("it needs qemu-system-x86_64, and apt to prepare a guest");
  Site site = Site::ForEachUser();
  site.options.env["CORDON_VM_DIR"] = PreparedGuest();
  site.options.env["CORDON_VMM"] = "qemu-tcg";
  CheckFolderRenames(site, {"--isolation", "microvm", "--accept-missing", "kvm"});
}

TEST_CASE("copies that the first release stored can be listed, compared, continued and applied") {
  const Site site = Site::ForThisUser();
  UseOverlay(site);
  const std::string run = "b24ab8873d71b2ea";
  REQUIRE(site.Shell("true").status == 0);
  std::filesystem::copy(SourcePath("testdata/stores/v1-changes"), site.Outside("store/changes"),
                        std::filesystem::copy_options::recursive);
  REQUIRE(site.Script(R"(set -e; chmod 644 w/a w/d/b; w=$PWD/w; cd ../store/changes/*
    sed -i "s,/home/user/project,$w,g" *.json*; mkdir 0/upper/d; mknod 0/upper/d/b c 0 0
    chmod -R u=rwX,go=rX 0/upper; chmod --reference "$w/d" 0/upper/d)")
              .status == 0);
  const std::string applied =
      "modified  w/a\ndeleted   w/d/b\nadded     w/new/\nadded     w/new/c\n";
  CHECK(site.Cordon({"changes", "list", run}).out ==
        "added     w/Makefile  (refused: it is protected by p.cordon:1)\n" + applied);
  CHECK_THAT(site.Cordon({"changes", "diff", run}).out,
             Has(" one\n+run\n") && Has("-two\n") && Has("+three\n"));
  const bool continued = GENERATE(false, true);
  if (continued) CHECK(Continue(site, "cat a new/c; ls d", run).out == "one\nrun\nthree\n");
  CHECK(site.Cordon({"changes", "apply", continued ? "last" : run, "--skip-refused"}).out ==
        applied);
  CHECK(site.Script("cd w; grep -r . | sort").out == "a:one\na:run\nnew/c:three\n");
}

TEST_CASE("in a large tree, a later run finds a foreign file that is new") {
  if (::geteuid() != 0) CORDON_SKIP("only root can give files to others");
  const Site site = Site::ForOrdinaryUser();
  UseOverlay(site);
  // Folders that changed a moment ago are not cached.
  REQUIRE(site.Script("cd w; mkdir d/e many; seq -f many/%g 5000 | xargs touch; sleep 2").status ==
          0);
  REQUIRE(Run({"chgrp", "4242", site / "w/a"}).status == 0);
  REQUIRE(site.Shell("echo two >> a").status == 0);
  CHECK(site.Script("ls ../store/cache/survey-*").status == 0);
  REQUIRE(Run({"sh", "-ec", "umask 022; echo root > e/new; mkdir -m 777 ../many/open"},
              {.cwd = site / "w/d"})
              .status == 0);
  CHECK(site.Shell("echo two >> a && echo two >> d/e/new && touch many/open/f").status == 0);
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
