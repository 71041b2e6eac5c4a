// `cordon changes` on files, on the real kernel.
#include <csignal>

#include "runtime-enforcer/testing/overlay_site.h"
#include "support/sha256.h"

namespace cordon::testing {
namespace {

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
      {"git init -q --bare .git/modules/m; touch .git/modules/m/hooks/update", "config or hooks"},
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
      {"rm -r d; ln -s ../outside d", "'w/d/b': it has changed on the host"},
  }));
  REQUIRE(site.Script("cd w; " + meddling).status == 0);
  const std::string before = Tree(site, ".");
  const ProcessResult refused = Changes(site, "apply");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Has(message));
  CHECK(Tree(site, ".") == before);
}

TEST_CASE("a removed folder stays if the host has put a file in it") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  site.Write("w/gone/deep/old", "");
  REQUIRE(site.Shell("rm -r gone").status == 0);
  site.Write("w/gone/deep/mine", "");
  CHECK_THAT(Changes(site, "list").out, Has("w/gone/  (kept, because you have put files in it)"));
  CHECK(Changes(site, "apply").status == 0);
  CHECK(site.Script("cd w; find gone").out == "gone\ngone/deep\ngone/deep/mine\n");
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

TEST_CASE("neither half of a rename is applied without the other") {
  const Site site = Site::ForEachUser();
  UseOverlay(site, R"(hide "/w/**/*.pem")");
  REQUIRE(site.Script("cd w; seq 20 > old; seq 30 50 > next; : > empty; ln -s a link").status == 0);
  const auto [work, meddling, flags] = GENERATE(table<std::string, std::string, std::string>({
      {"mv old new.pem", "", ""},
      {"mv old new.pem; echo edited >> new.pem; sed -i 3d new.pem", "", ""},
      {"mv old new.pem; echo fresh > old", "", ""},
      {"mv old new.pem; mv next old", "", ""},
      {"mv empty new.pem", "", ""},
      {"mv link new.pem", "", ""},
      {"mv d keys.pem", "", ""},
      {"mv old new", "echo mine > new", ""},
      {"mv old new", "echo mine >> old", ""},
      {"mv old new", "", "--except w/new"},
  }));
  CAPTURE(work, meddling);
  site.Write("w/unrelated", "goes\n");
  REQUIRE(site.Run({"sh", "-ec", work + "; rm unrelated"}).status == 0);
  REQUIRE(
      site.Script("cd w; " + meddling + "\ncp -a . ../expected; rm ../expected/unrelated").status ==
      0);
  CHECK(site.Script(R"("$0" changes apply last --skip-refused )" + flags).status == 0);
  CHECK(Tree(site) == Tree(site, "expected"));
  CHECK(!KeepsNothing(site));
}

TEST_CASE("edits to different lines are merged, and edits to the same line are not") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  REQUIRE(site.Script("cd w; seq 9 | tee apart > same").status == 0);
  REQUIRE(site.Shell("sed -i s/1/run/ apart same").status == 0);
  REQUIRE(
      site.Script("cd w; sed -i s/9/host/ apart; chmod 700 apart; sed -i s/1/host/ same").status ==
      0);
  CHECK(Changes(site, "list").out ==
        "modified  w/apart  (merged with the host's edit)\n"
        "modified  w/same  (refused: it has changed on the host since the run)\n");
  CHECK_THAT(Changes(site, "diff", {"w/apart"}).out, Has("-1\n+run\n") && !Has("host"));
  CHECK(Changes(site, "apply", {"--skip-refused"}).status == 0);
  CHECK(site.Script("cd w; stat -c %a apart; cat apart same | tr -d '\\n'").out ==
        "700\nrun2345678hosthost23456789");
  CHECK_THAT(Changes(site, "list").out, Has("w/apart  (applied)"));
}

TEST_CASE("whatever modes the workload left can be listed, shown, continued and applied") {
  const Site site = Site::ForOrdinaryUser();
  UseOverlay(site);
  REQUIRE(site.Script(R"(cd w; mkdir ro shut; echo old | tee ro/f ro/gone shut/f blind
    chmod 0 blind shut; chmod 555 ro; cd ..)")
              .status == 0);
  const std::string work = R"(umask 022; chmod 755 ro shut; echo new | tee ro/f ro/more shut/f
    rm ro/gone; chmod 555 ro; chmod 0 shut; chmod 600 blind; echo new > blind; chmod 0 blind
    mkdir -p n/in; echo new > n/in/f; ln -s f n/in/l; chmod 0 n/in/f; chmod 100 n/in; chmod 400 n)";
  REQUIRE(site.Run({"sh", "-ec", work}).status == 0);
  CHECK(site.Run({"stat", "-c", "%a", "n", "blind", "shut"}, {"--continue", "last"}).out ==
        "400\n0\n0\n");
  CHECK_THAT(Changes(site, "diff").out,
             Has("+++ b/w/n/in/f\n") && Has("+++ b/w/shut/f\n@@ -1 +1 @@\n-old\n+new\n"));
  REQUIRE(site.Script("chmod 555 w").status == 0);
  CHECK(Changes(site, "apply").status == 0);
  CHECK(KeepsNothing(site));
  CHECK(
      site.Script(
              R"(cd w; for f in . ro shut blind n n/in n/in/f; do stat -c %a $f; chmod u+rwx $f; done
    cat ro/* shut/f blind n/in/l; ls -A)")
          .out ==
      "555\n555\n0\n0\n400\n100\n0\nnew\nnew\nnew\nnew\nnew\na\nblind\nd\nn\nro\nshut\n");
}

TEST_CASE("a sandbox that is running can be listed and compared, and goes on") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  REQUIRE(site.Run({}, {"--detach"}).status == 0);
  REQUIRE(site.Cordon({"exec", "last", "--", "sh", "-c", "echo live > a; chmod 0 a"}).status == 0);
  CHECK(Changes(site, "list").out == "modified  w/a  (mode 0)\n");
  CHECK_THAT(Changes(site, "diff").out, Has("-one\n+live\n"));
  CHECK_THAT(Changes(site, "apply").err, Has("still going on"));
  CHECK(site.Cordon({"exec", "last", "--", "sh", "-c", "stat -c %a a; rm d/b"}).out == "0\n");
  CHECK(site.Cordon({"stop", "last"}).status == 0);
  CHECK(Changes(site, "list").out == "modified  w/a  (mode 0)\ndeleted   w/d/b\n");
}

TEST_CASE("killing apply leaves all of the changes on the host or none, and nothing else") {
  const Site site = Site::ForThisUser();
  UseOverlay(site);
  REQUIRE(site.Shell("seq -f f%g 1000 | xargs touch").status == 0);
  const std::string sign = GENERATE("w/.cordon-apply-*/1", "w/f1");
  // The set's lock is free once the process that applies has gone.
  const std::string count = site.Script(R"(setsid "$0" changes apply last > /dev/null &
    until test -e )" + sign + R"( || test -e w/f999; do :; done; kill -KILL -$!; wait
    for set in ../store/changes/*/; do test ! -d $set || flock $set true; done; ls -A w | wc -l)")
                                .out;
  CHECK((count == "2\n" || count == "1002\n"));
  CHECK(Changes(site, "apply").status == 0);
  CHECK(site.Script("ls -A w | wc -l").out == "1002\n");
  CHECK(KeepsNothing(site));
}

TEST_CASE("a staging folder that a power cut left is removed") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  REQUIRE(site.Shell("echo run > a").status == 0);
  site.Write("w/.cordon-apply-" + site.Record("/run") + "-abcdef/0", "run\n");
  CHECK(Changes(site, GENERATE("apply", "discard")).status == 0);
  CHECK(site.Script("ls -A w").out == "a\nd\n");
}

TEST_CASE("some of the changes can be discarded") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  REQUIRE(site.Shell("echo run | tee a junk > kept; rm -r d").status == 0);
  CHECK_THAT(Changes(site, "discard", {"w/d/b"}).err, Has("removed a folder above"));
  CHECK(Changes(site, "discard", {"w/junk", "w/a", "w/d"}).status == 0);
  CHECK(Changes(site, "list").out == "added     w/kept\n");
  CHECK(site.Run({"sh", "-c", "ls; cat a d/b"}, {"--continue", "last"}).out ==
        "a\nd\nkept\none\ntwo\n");
}

TEST_CASE("a full store still lists and applies, even if the run could not save its list") {
  const Site site = Site::ForEachUser();
  UseOverlay(site);
  const ProcessResult result = site.Script(R"(mkdir disk; export CORDON_HOME=$PWD/disk/store
    unshare -rm sh -c 'mount -t tmpfs -o size=16m none disk
      "$0" run -p p.cordon -- sh -c "echo precious > a; cat /dev/zero > big" 2> /dev/null
      "$0" audit verify > /dev/null && echo recorded
      rm disk/store/changes/*/changes.jsonl; cat /dev/zero > disk/rest
      "$0" changes list last; "$0" changes apply last w/a; "$0" changes discard last' "$0")");
  INFO(result.err);
  CHECK(result.out == "recorded\nmodified  w/a\nadded     w/big\nmodified  w/a\n");
  CHECK(result.status == 0);
  CHECK(Read(site / "w/a") == "precious\n");
}

}  // namespace
}  // namespace cordon::testing
