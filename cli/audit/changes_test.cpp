// `overlay` and `cordon changes`, on the real kernel.
#include <csignal>
#include <filesystem>

#include "runtime-enforcer/testing/site.h"
#include "support/sha256.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;

void UseOverlay(const Site& site, const std::string& more = "") {
  site.Write("w/a", "one\n");
  site.Write("w/d/b", "two\n");
  site.Policy(R"(workdir "/w"; mounts { overlay "w" at "/w"; )" + more + " }");
}

// Each name, type, mode, link and content.
std::string Tree(const Site& site, const std::string& folder = "w") {
  return site
      .Script("cd " + folder +
              "; find . -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs -r cksum")
      .out;
}

ProcessResult Changes(const Site& site, const std::string& verb, Words more = {}) {
  more.insert(more.begin(), {"changes", verb, "last"});
  ProcessResult result = site.Cordon(more);
  UNSCOPED_INFO("changes " << verb << ": " << result.err);
  return result;
}

bool KeepsNothing(const Site& site) { return fs::is_empty(site.Outside("store/changes")); }

TEST_CASE("an overlay takes the writes, and applying them gives what a `write` would have") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  for (const char* const name : {"again/old", "to-file/x/y", "to-folder", "same", "moved/m", "run"})
    site.Write(std::string("w/") + name, name);
  REQUIRE(site.Script("cp -a w direct").status == 0);
  const std::string work = R"(umask 022; echo more >> a; rm -r d; touch same; chmod +x run
    rm -r again; mkdir again; echo new > again/new; rm -r to-file; echo f > to-file
    rm to-folder; mkdir -p to-folder/in; mv moved there; ln -s there/m link; ln a hard
    mkdir ro; : > ro/empty; chmod 555 ro; chmod 700 there)";
  const std::string before = Tree(site);
  const ProcessResult run = site.Run({"sh", "-ec", work});
  CHECK((run.status == 0 && run.err.empty()));
  CHECK(Tree(site) == before);
  CHECK(Changes(site, "list", {"w/a", "w/d", "w/same/../run", "w/again"}).out ==
        "modified  w/a\nadded     w/again/new\ndeleted   w/again/old\ndeleted   w/d/\n"
        "deleted   w/d/b\nmodified  w/run  (mode 755)\n");
  CHECK_THAT(Changes(site, "list").out, !Has("same"));
  CHECK_THAT(site.Record("/changes/first"), Has(Sha256Hex("one\nmore\n")));
  CHECK_THAT(site.Record("/mounts"), Has(R"("kind":"overlay")"));

  CHECK(Changes(site, "apply").status == 0);
  REQUIRE(site.Script("set -e; cd direct; " + work).status == 0);
  CHECK(Tree(site) == Tree(site, "direct"));
  CHECK(KeepsNothing(site));
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
  site.Script("chmod -R u+w .");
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

TEST_CASE("the diff is a patch that git applies, whatever the names") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  const std::string work = R"sh(printf 'one\nno end' > a; rm d/b; : > d/empty; ln -s a l
    echo x > "$(printf 'odd "\033[2J\n\377')"; echo x > 'with space'; chmod +x a)sh";
  REQUIRE(site.Run({"sh", "-ec", work}).status == 0);
  CHECK_THAT(Changes(site, "list").out, Has(R"(odd "\x1b[2J\n\xff)"));
  CHECK_THAT(Changes(site, "list", {"--format", "json"}).out, Has("path_base64"));
  site.Write("patch", Changes(site, "diff").out);
  REQUIRE(site.Script("mkdir by-git; cp -a w by-git; cd by-git; git apply ../patch").status == 0);
  CHECK(Changes(site, "apply").status == 0);
  CHECK(site.Script("diff -r --no-dereference w by-git/w && test -x by-git/w/a").status == 0);
}

TEST_CASE("discarding removes a tree of any depth and mode, and changes nothing") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  const std::string before = Tree(site);
  REQUIRE(site.Run({"python3", "-c", R"(
import os
for _ in range(300):
    os.mkdir("x" * 20)
    os.chdir("x" * 20)
    os.chmod("..", 0o100)
os.close(os.open("/w/d/closed", os.O_CREAT, 0))
)"})
              .status == 0);
  CHECK_THAT(Changes(site, "list").out, Has("at a path of over 2048 bytes"));
  CHECK(site.Cordon({"changes", "list"}).out == site.Record("/run") + "\n");
  CHECK(Changes(site, "discard").status == 0);
  CHECK(Tree(site) == before);
  CHECK(KeepsNothing(site));
}

TEST_CASE("applying refuses what would harm the host, and then changes nothing") {
  const Site site = Site::ForEachUser();
  UseOverlay(site, R"(protect "/w/ci/jobs", "/again/Makefile" optional; hide "/w/**/*.pem"
                      read "w" at "/again")");
  site.Write("w/key.pem", "made up\n");
  REQUIRE(site.Script("git init -q w").status == 0);
  const auto [work, message] = GENERATE(table<std::string, std::string>({
      {"ln -s /etc/passwd l", "outside the overlay"},
      {"ln -s .. d/up; ln -s d/up/.. l", "outside the overlay"},
      {"ln -s key.pem l", "which is hidden by p.cordon:2"},
      {"ln -s .git/hooks l", "git repository's own folder"},
      {"mkfifo f", "a pipe, socket or device"},
      {"truncate -s 1T f", "a sparse file"},
      {"mkdir -p ci/jobs; touch ci/jobs/x", "protected by p.cordon:2"},
      {"ln -s d ci", "a link on the way to what is protected"},
      {"touch Makefile", "protected by p.cordon:2"},
      {"touch d/new.pem", "hidden by p.cordon:2"},
      {"git init -q d", "plants a git repository"},
      {"git init -q --bare d", "plants a git repository"},
      {"echo gitdir: .. > d/.GIT", "plants a git repository"},
      {"touch .git/hooks/pre-commit", "config or hooks"},
      {"git config core.fsmonitor x", "config or hooks"},
      {"echo ../d > .git/commondir", "config or hooks"},
  }));
  CAPTURE(work);
  const std::string before = Tree(site);
  REQUIRE(site.Run({"sh", "-ec", "echo more >> a; " + work}).status == 0);
  const ProcessResult refused = Changes(site, "apply");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Has(message));
  CHECK(Tree(site) == before);

  CHECK(Changes(site, "apply", {"--skip-refused"}).status == 0);
  CHECK(Read(site / "w/a") == "one\nmore\n");
  CHECK_THAT(Changes(site, "list").out, Has(message));
  CHECK(site.Script("cd w/d; git rev-parse --absolute-git-dir").out == site / "w/.git\n");
}

TEST_CASE("a commit is applied, set-id bits are not, and outside links only on request") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  REQUIRE(site.Script("git init -q w").status == 0);
  REQUIRE(site.Run({"sh", "-ec",
                    R"(git add -A; git -c user.name=t -c user.email=t@example.com commit -qm made
    cp /bin/true t; chmod 6777 t; mkdir s; chmod 3777 s; ln -s /bin/sh l)"})
              .status == 0);
  CHECK(site.Script(R"(umask 022; "$0" changes apply last --allow-outside-links >&2
    cd w; git log --format=%s; git fsck; stat -c %a t s; readlink l)")
            .out == "made\n755\n755\n/bin/sh\n");
}

TEST_CASE("what the host changed meanwhile is never overwritten") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  site.Write("outside/b", "two\n");
  site.Write("w/gone/old", "");
  REQUIRE(site.Shell("echo run | tee a d/b new; rm -r gone").status == 0);
  const auto [meddling, message] = GENERATE(table<std::string, std::string>({
      {"echo host > a", "'w/a': it has changed on the host"},
      {"rm a", "'w/a': it has changed on the host"},
      {"echo host > new", "'w/new': it has changed on the host"},
      {"echo host > gone/mine", "'w/gone': the folder would still hold"},
      {"rm -r d; ln -s ../outside d", "'w/d/b': it has changed on the host"},
  }));
  REQUIRE(site.Script("cd w; " + meddling).status == 0);
  const std::string before = Tree(site, ".");
  const ProcessResult refused = Changes(site, "apply");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Has(message));
  CHECK(Tree(site, ".") == before);
}

TEST_CASE("a run that is killed keeps its changes, and an edit during it is a conflict") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  Process cordon(site.RunLine({"sh", "-c", "echo run | tee a d/b; sleep 600"}), site.options);
  REQUIRE(Eventually([&] { return cordon.OutputSoFar() == "run\n"; }));
  CHECK_THAT(Changes(site, "discard").err, Has("still going on"));
  site.Write("w/a", "host\n");
  REQUIRE(
      Eventually([&] { return site.Script("cat ../store/changes/*/0/upper/d/b").out == "run\n"; }));
  ::kill(cordon.pid(), SIGKILL);
  cordon.Wait();
  CHECK(Changes(site, "list").out ==
        "modified  w/a  (refused: it changed on the host during the run)\nmodified  w/d/b\n");
  CHECK(Changes(site, "apply", {"--except", "w/a"}).status == 0);
  CHECK(Read(site / "w/a") + Read(site / "w/d/b") == "host\nrun\n");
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

TEST_CASE("a failure halfway leaves the host as it was, and the changes still to apply") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  site.Write("w/z/keep", "");
  REQUIRE(site.Shell("echo run > a; rm -r d; mkdir n; echo run > z/last").status == 0);
  const std::string before = Tree(site);
  // No rename crosses a mount, so the last step fails.
  const ProcessResult failed =
      site.Script(R"(unshare -rm sh -c 'mount --bind w/z w/z; exec "$0" changes apply last' "$0")");
  CHECK(failed.status == 2);
  CHECK_THAT(failed.err, Has("z/last") && Has("nothing was changed"));
  CHECK(Tree(site) == before);

  site.Script("sed -i s/run/nur/ ../store/changes/*/0/upper/z/last");
  CHECK_THAT(Changes(site, "apply").err, Has("is not what the run left"));
  CHECK(Tree(site) == before);
  CHECK_THAT(Changes(site, "apply", {"w/typo"}).err, Has("changed nothing at 'w/typo'"));
  CHECK(Changes(site, "apply", {"w/a", "w/d"}).out ==
        "modified  w/a\ndeleted   w/d/\ndeleted   w/d/b\n");
  CHECK_THAT(Changes(site, "list").out, Has("w/a  (applied)\n") && Has("added     w/n/\n"));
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

}  // namespace
}  // namespace cordon::testing
