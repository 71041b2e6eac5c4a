// `cordon changes` in a git repository, with the real git.
#include "runtime-enforcer/testing/overlay_site.h"

namespace cordon::testing {
namespace {

// The repository w has one commit on main, with the files a and d/b, and ten lines in `list`.
void UseRepository(const Site& site, const std::string& more = "", const std::string& flags = "") {
  UseOverlay(site, more);
  REQUIRE(site.Script("set -e; cd w; git init -q -b main " + flags + R"(; seq 0 9 > list
    git config user.name t; git config user.email t@example.com
    printf 'out/\n*.log\n' > .gitignore; git add -A; git commit -qm base)")
              .status == 0);
}

std::string OnHost(const Site& site, const std::string& script) {
  const ProcessResult result = site.Script("set -e; cd w; " + script);
  INFO(script << ": " << result.err);
  REQUIRE(result.status == 0);
  return result.out;
}

void Inside(const Site& site, const std::string& script, const Words& flags = {}) {
  const ProcessResult result = site.Run({"sh", "-ec", script}, flags);
  INFO(script << ": " << result.err);
  REQUIRE(result.status == 0);
}

// The host's script runs after the workload's, but before the run ends.
void Meanwhile(const Site& site, const std::string& inside, const std::string& on_host) {
  REQUIRE(site.Run({}, {"--detach"}).status == 0);
  CHECK(site.Cordon({"exec", "last", "--", "sh", "-ec", inside}).status == 0);
  CHECK(site.Script("set -e; cd w; " + on_host).status == 0);
  REQUIRE(site.Cordon({"stop", "last"}).status == 0);
}

std::string OwnBranch(const Site& site, const std::string& name = "main") {
  return "cordon-" + site.Record("/run").substr(0, 8) + "/" + name;
}

TEST_CASE("what the host has staged is not lost to the run's commit") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  Inside(site, "sed -i 1s/.*/run/ list; git commit -qam run");
  OnHost(site, "sed -i 9s/.*/staged/ list; git add list; sed -i 9s/.*/later/ list");
  CHECK_THAT(Changes(site, "list").out, Has("the host has staged a change to 'list'"));
  CHECK(Changes(site, "apply").status == 0);
  CHECK(OnHost(site, "git show :list | sed -n '1p;9p'; sed -n '1p;9p' list; git show " +
                         OwnBranch(site) + ":list | head -1") == "0\nstaged\n0\nlater\nrun\n");
}

TEST_CASE("another branch's files, which a run saw and committed, do not land on the host's") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  OnHost(site,
         "git switch -qc other; touch e; git rm -q a; git add e; git commit -qm e; git switch -q "
         "main");
  Inside(site, "echo run >> list; git commit -qam one");
  OnHost(site, "git switch -q other");
  Inside(site, "git add -A; git commit -qm two", {"--continue", "last"});
  OnHost(site, "git switch -q main");
  CHECK_THAT(Changes(site, "list").out, Has("the host switched branches"));
  CHECK(Changes(site, "apply").status == 0);
  CHECK(OnHost(site, "git status -s; git log --format=%s") == "base\n");
}

TEST_CASE("a run that tidies its working tree does not undo the host's later commit") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  Inside(site, GENERATE("echo run >> list; git commit -qam one", "mkdir out; touch out/x"));
  OnHost(site, "echo host >> a; touch new; git add .; git commit -qm host");
  Inside(site, "git reset -q --hard; git clean -fdq", {"--continue", "last"});
  CHECK(Changes(site, "apply").status == 0);
  CHECK(OnHost(site, "git status -s; tail -1 a; ls new") == "host\nnew\n");
}

TEST_CASE("the review shows commits and the working tree, and folds what the host ignores") {
  const Site site = Site::ForEachUser();
  UseRepository(site, R"(hide "/w/secret.log" optional)");
  Inside(site, R"sh(echo fixed > a; git commit -qam "$(printf 'Fix \033[2J')"; git tag v1
    mkdir -p out/deep; touch out/deep/x run.log secret.log; echo s > forced.log; git add -f forced.log
    echo sly >> .gitignore; echo sly > sly)sh");
  const std::string list = Changes(site, "list").out;
  CHECK_THAT(list, Has("branch    main in w/.git  (1 commit)\n") && Has(" Fix \\x1b[2J\n") &&
                       Has("tag       v1") && Has("staged    w/forced.log\n"));
  CHECK(list.substr(list.find("modified")) ==
        "modified  w/.gitignore\nmodified  w/a\nadded     w/forced.log\n"
        "added     w/secret.log  (refused: it is hidden by p.cordon:2)\nadded     w/sly\n"
        "ignored   w/out/, w/run.log  (4 changes, which --all shows)\n");
  CHECK_THAT(Changes(site, "list", {"--all"}).out, Has("w/.git/index") && Has("w/out/deep/x"));
  CHECK_THAT(Changes(site, "list", {"w/out"}).out, Has("w/out/deep/x"));
  CHECK_THAT(Changes(site, "list", {"--format", "json"}).out,
             Has(R"("type":"ref")") && Has(R"("ignored":true)") && !Has("objects"));
  CHECK_THAT(Changes(site, "diff", {"--commits"}).out, Has("+fixed") && !Has("sly"));
  const std::string patch = Changes(site, "diff").out;
  CHECK_THAT(patch,
             Has("# branch    main") && Has("+fixed") && !Has("b/w/.git/") && !Has("b/w/out"));
  site.Write("patch", patch);
  CHECK(site.Script("git apply --check patch").status == 0);
  CHECK(Changes(site, "apply", {"--skip-refused"}).status == 0);
  CHECK(OnHost(site, "ls out/deep; git status -s") == "x\n M .gitignore\nA  forced.log\n");
}

TEST_CASE("the index follows the commits, whatever the host did to it") {
  const Site site = Site::ForEachUser();
  const auto [flags, meddling, status] = GENERATE(table<std::string, std::string, std::string>({
      {"", "touch d/b; git status", ""},
      {"", "echo host > d/b; git add d/b", "M  d/b\n"},
      {"", "sed -i s/9/host/ list", " M list\n"},
      {"", "git update-index --split-index; git gc -q", ""},
      {"--object-format=sha256", "git status", ""},
  }));
  CAPTURE(flags, meddling);
  UseRepository(site, "", flags);
  Meanwhile(site, "git mv a moved; sed -i s/0/run/ list; git commit -qam fix", meddling);
  CHECK(Changes(site, "apply").status == 0);
  CHECK(OnHost(site, "git fsck --no-dangling; git log --format=%s; head -1 list; git status -s") ==
        "fix\nbase\nrun\n" + status);
  CHECK(KeepsNothing(site));
}

TEST_CASE("if the host has moved on, the commits go on a branch that git can merge") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  const std::string work = GENERATE("", "git checkout -q --detach; ");
  Meanwhile(site, work + R"(sed -i s/0/run/ list; mkdir n; touch n/f; git rm -qr d; git add -A
    git commit -qm run; git gc -q; echo loose > a)",
            "sed -i s/9/host/ list; git commit -qam host");
  const std::string branch = OwnBranch(site, work.empty() ? "main" : "HEAD");
  CHECK_THAT(Changes(site, "diff").out, Has("-0\n+run\n") && !Has("-host"));
  CHECK_THAT(Changes(site, "apply").out, Has(branch) && Has("because the host has moved on"));
  CHECK(KeepsNothing(site));
  CHECK(OnHost(site, "git log --format=%s; git status -s; ls") == "host\nbase\n M a\na\nd\nlist\n");
  CHECK(OnHost(site, "git merge -q --no-edit " + branch + " >&2; ls; sed -n '1p;$p' list") ==
        "a\nlist\nn\nrun\nhost\n");
}

TEST_CASE("a commit whose files cannot all be applied does not move the host's branch") {
  const Site site = Site::ForEachUser();
  UseRepository(site, R"(protect "/w/ci" optional)");
  const auto [work, meddling, flag] = GENERATE(table<std::string, std::string, std::string>({
      {"true", "echo host > a", "--all"},
      {"true", "true", "--except=w/a"},
      {"touch ci; git add ci", "true", "--skip-refused"},
      {"git update-index --add --cacheinfo 100644,$(git rev-parse :a),ci", "true", "--all"},
      {"true", "git rev-parse HEAD > .git/MERGE_HEAD", "--all"},
  }));
  CAPTURE(work, meddling);
  Inside(site, "echo run | tee a d/b; git add -u; " + work + "; git commit -qm run");
  const std::string status = OnHost(site, meddling + "; git status -s");
  CHECK(Changes(site, "apply", {flag}).status == 0);
  CHECK(OnHost(site, "git status -s") == status);
  CHECK(OnHost(site, "git log --format=%s; git show " + OwnBranch(site) + ":a") == "base\nrun\n");
}

TEST_CASE("a host's commit between two runs is not reverted by the second") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  const bool used_git = GENERATE(true, false);
  Inside(site, std::string("echo run > a") + (used_git ? "; git add a" : ""));
  OnHost(site, "echo host > mine; git add mine; git commit -qm host");
  Inside(site, "git commit -qam run", {"--continue", "last"});
  CHECK(Changes(site, "apply").status == 0);
  if (used_git) OnHost(site, "git merge -q --no-edit " + OwnBranch(site));
  CHECK(OnHost(site, "git status -s; git show HEAD:a HEAD:mine") == "run\nhost\n");
}

TEST_CASE("uncommitted edits are merged with what the host committed during the run") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  Meanwhile(site, "sed -i s/0/run/ list; echo new > new; git add new; git stash -q -- new",
            "sed -i s/9/host/ list; git commit -qam host; echo h > a; git stash -q");
  CHECK(Changes(site, "apply").status == 0);
  CHECK(OnHost(site, "git status -s; sed -n '1p;$p' list; git show stash@{0}:new stash@{1}:a") ==
        " M list\nrun\nhost\nnew\nh\n");
}

TEST_CASE("a submodule's commits are brought over with its parent's") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  OnHost(site,
         R"(git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add "$PWD/../lib"
    git commit -qm module; cd lib; git config user.name t; git config user.email t@example.com)");
  Inside(site, "cd lib; echo run > a; git commit -qam inner; cd ..; git commit -qam outer");
  CHECK(Changes(site, "apply").status == 0);
  CHECK(OnHost(site, "git status -s; git log -1 --format=%s; git -C lib log -1 --format=%s") ==
        "outer\ninner\n");
}

TEST_CASE("a review and an apply run no program that the workload named or wrote") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  const std::string trap = site / "w/hooks/trap";
  // The host's own config points into the working tree, as hook managers arrange.
  OnHost(site, "git config core.hooksPath hooks; git config filter.own.clean " + trap +
                   "; git config core.fsmonitor " + trap);
  Inside(site, R"(echo run > a; git commit -qam run; mkdir hooks
    printf '#!/bin/sh\ntouch )" +
                   site / "sprung" + R"(\n' > hooks/trap; chmod +x hooks/trap
    for hook in reference-transaction post-index-change; do cp hooks/trap hooks/$hook; done
    echo '* filter=own diff=x merge=x' | tee .gitattributes > .git/info/attributes
    for key in diff.x.command diff.x.textconv merge.x.driver core.pager; do git config $key )" +
                   trap + R"(; done
    echo /elsewhere > .git/objects/info/alternates)");
  REQUIRE(Changes(site, "apply", {"w/hooks", "w/.gitattributes"}).status == 0);
  CHECK_THAT(Changes(site, "diff", {"--commits"}).out, Has("+run"));
  CHECK(Changes(site, "apply", {"--skip-refused"}).status == 0);
  CHECK(!std::filesystem::exists(site / "sprung"));
  CHECK(!std::filesystem::exists(site / "w/.git/objects/info/alternates"));
  CHECK(OnHost(site, "git log --format=%s") == "run\nbase\n");
}

TEST_CASE("a damaged or false repository does not reach the host, and the files still can") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  const std::string object =
      R"(object() { echo .git/objects/$(git rev-parse $1 | sed 's,..,&/,'); }; )";
  const auto [work, refusal] = GENERATE(table<std::string, std::string>({
      {"git commit -qam run; rm -f $(object HEAD:a)", "cannot be taken"},
      {"git commit -qam run; cp -f $(object HEAD:list) $(object HEAD:a)", "cannot be taken"},
      {"echo junk > .git/index", "cannot be taken"},
      {"git replace HEAD:a HEAD:list", "in place of another"},
      {"rm -r .git", "refused 'w/.git'"},
      {"cp -f $(object HEAD:list) $(object HEAD:a); rm -f $(object HEAD:d/b)", ""},
      {"git update-index --assume-unchanged a", ""},
  }));
  CAPTURE(work);
  Inside(site, object + "echo run > a; " + work);
  const ProcessResult applied = Changes(site, "apply", {"--skip-refused"});
  CHECK(applied.status == 0);
  CHECK_THAT(applied.err, Has(refusal));
  CHECK(OnHost(site, "git fsck; git log --format=%s; git status -s; git show HEAD:a") ==
        "base\n M a\none\n");
}

TEST_CASE("if a reference cannot be moved, the files and the index are put back") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  Inside(site, "echo run > a; git commit -qam run; git checkout -qb topic");
  site.Write("w/.git/refs/heads/main.lock", "");
  CHECK_THAT(Changes(site, "apply").err, Has("nothing was changed"));
  CHECK(OnHost(site, "git status -sb; rm .git/refs/heads/main.lock") == "## main\n");
  CHECK(Changes(site, "apply").status == 0);
  CHECK(OnHost(site, "git status -sb; cat a") == "## topic\nrun\n");
}

TEST_CASE("commits that were stored without a pinned HEAD are applied too") {
  const Site site = Site::ForEachUser();
  UseRepository(site);
  Inside(site, "echo run > a; git commit -qam run");
  REQUIRE(site.Script(R"(cd ../store/changes/*; rm bases.jsonl
    sed -i -E 's/,"pins":.*/}/; s/"resumed_ns":[0-9]+,"continues":\[\],//' run.json
    ! grep -e pins -e resumed run.json)")
              .status == 0);
  const bool moved_on = GENERATE(false, true);
  if (moved_on) OnHost(site, "echo host > d/b; git commit -qam host");
  CHECK(Changes(site, "apply").status == 0);
  if (moved_on) OnHost(site, "git merge -q --no-edit " + OwnBranch(site));
  CHECK(OnHost(site, "git status -s; git show HEAD:a") == "run\n");
}

}  // namespace
}  // namespace cordon::testing
