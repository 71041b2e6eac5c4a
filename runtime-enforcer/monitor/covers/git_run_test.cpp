// Real git in a live repository, under std.git.
#include "runtime-enforcer/testing/live_site.h"

namespace cordon::testing {
namespace {

constexpr const char* kClone = R"sh(
  git init -qb main lib; (cd lib; echo a > a; commit)
  git init -qb main top; (cd top; git -c protocol.file.allow=always submodule -q add ../lib lib; commit)
  git clone -q --bare top origin.git; git clone -q origin.git app
  (cd app; git push -q origin main:theirs; git worktree add -q ../old)
)sh";

void CheckEverydayGit(const LiveSite& site) {
  const ProcessResult run = site.Live(std::string(kClone) + R"sh(start
    inside 'cd app; git switch -qc new; git push -qu origin new; git branch -m newer'
    git -C app config core.pager cat; git -C app branch -q --track mine origin/main
    inside 'git switch -q theirs; git remote add other https://example.com/other.git
      git branch -qD mine; git -c protocol.file.allow=always submodule -q update --init; cat lib/a
      git worktree remove ../old; git worktree add -q ../side
      git -C ../side commit -q --allow-empty -m side'
    finish; cd app; git config --get-regexp 'merge$|other.url|pager'; git -C ../side log -1 --format=%s
    git -C lib log -1 --format=%s; git worktree list | wc -l; git status --short; ls -A .git | grep -c cordon)sh");
  CHECK(run.out ==
        "a\nstatus 0\ncore.pager cat\nbranch.main.merge refs/heads/main\n"
        "branch.newer.merge refs/heads/new\nbranch.theirs.merge refs/heads/theirs\n"
        "remote.other.url https://example.com/other.git\nside\nchange\n2\n0\n");
  CHECK(run.err.empty());
}

void CheckOverlaySettings(const LiveSite& site) {
  site.Agent(R"(mounts { overlay "." })");
  const ProcessResult run = site.Live(std::string(kClone) + R"sh(start
    inside 'cd app; git switch -qc new; git push -qu origin new; git branch -m newer'
    git -C app config core.pager cat
    inside 'git remote add other https://example.com/other.git
      git config core.editor program 2> /dev/null || echo refused'
    finish; git -C app config core.editor vi; "$0" changes apply last > /dev/null; cd app
    git config --get-regexp 'merge$|other.url|pager|editor'; git branch --show-current
    git ls-remote origin new | wc -l)sh");
  CHECK(run.out ==
        "refused\nstatus 0\ncore.pager cat\ncore.editor vi\nbranch.main.merge refs/heads/main\n"
        "branch.newer.merge refs/heads/new\nremote.other.url https://example.com/other.git\n"
        "newer\n1\n");
}

void CheckTrackedSecrets(const LiveSite& site) {
  const ProcessResult run =
      site.Live(R"sh(git init -qb main; echo PORT=1 > .env; echo one > .npmrc; echo old > a; commit
    git switch -qc other; echo two > .npmrc; echo dev > .env.dev; commit; git switch -q main
    echo KEY=made-up >> .env; start
    inside 'cat .env; git status --short; echo new > a; git stash -q; git stash pop -q; git add -A
      git commit -qam two; git reset -q --hard; git merge -q --no-edit other; git status --short
      cat .npmrc .env.dev; git log -p --all | grep -c made-up'
    git status --short; cat .npmrc .env.dev; git show HEAD:.env
    echo PORT=2 > .env; commit; inside 'cat .env; git status --short'; finish)sh");
  CHECK(run.out == "PORT=1\ntwo\ndev\n0\n M .env\ntwo\ndev\nPORT=1\nPORT=2\nstatus 0\n");
}

TEST_CASE("upstreams, remotes, submodules and worktrees work, while the host changes the config") {
  CORDON_LIVE_SITE(GENERATE("namespace", "gvisor"));
  CheckEverydayGit(site);
}

TEST_CASE("a hidden file that git tracks shows its staged content, and git stays true") {
  CORDON_LIVE_SITE(GENERATE("namespace", "gvisor"));
  CheckTrackedSecrets(site);
}

TEST_CASE("git can rewrite covered files that it tracks, and the host's stay as they are") {
  CORDON_LIVE_SITE(GENERATE("namespace", "gvisor"));
  // With `user`, no file has the owner that the index has, so `reset --hard` rewrites them all.
  site.Agent(std::string("user \"agent\"; mounts { ") + GENERATE("write", "overlay") + " \".\" }");
  const ProcessResult run = site.Live(R"sh(git init -qb main; mkdir .husky
    fill() { for file in .env .envrc .husky/pre-commit; do echo $1 > $file; done; commit; }
    fill one; git switch -qc other; fill two; git switch -q main; echo made-up >> .env
    show='git status --short; cat .env .envrc .husky/pre-commit'
    run sh -ec "git reset -q --hard; git checkout -q .; git switch -q other; $show
      git switch -q main; $show" 2>&1
    run sh -c 'git checkout -q other -- .envrc; echo more >> .envrc || rm .envrc || echo held'
    run sh -ec 'touch .git/index.lock; rm p.cordon; echo changed | dd of=p.cordon conv=excl
      head -c 7 p.cordon'
    cat .env .envrc .husky/pre-commit)sh");
  CHECK(run.out == "two\ntwo\ntwo\none\none\none\nheld\npolicy one\nmade-up\none\none\n");
  CHECK_THAT(run.err, Has(".envrc' is covered, so git did not change"));
}

TEST_CASE("a protected file that a merge left behind is not committed back by a later run") {
  CORDON_LIVE_SITE(GENERATE("namespace", "gvisor"));
  const ProcessResult run = site.Live(R"sh(git init -qb main; echo one > .envrc; echo a > a; commit
    git switch -qc other; echo two > .envrc; commit; git switch -q main
    run git merge -q other 2> /dev/null
    run sh -c 'echo b > a; git commit -qam a; git show --name-only --format=; cat .envrc'
    cat .envrc; echo mine > .envrc; run cat .envrc)sh");
  CHECK(run.out == "a\ntwo\none\nmine\n");
}

TEST_CASE("git passes over hidden files that it neither tracks nor ignores") {
  CORDON_LIVE_SITE(GENERATE("namespace", "gvisor"));
  const std::string late = level == "namespace" ? "b [1]/.env.local" : ".env";
  const ProcessResult run = site.Live("late='" + late + R"sh('
    git init -qb main; echo a > a; commit; mkdir 'b [1]'
    echo made-up > .env; start; inside 'touch new; git add -A; git status --short'
    echo made-up > "$late"
    inside 'git stash -qu; git stash pop -q; git add -A; git status --short'; finish
    git status --short .env)sh");
  CHECK(run.out == "A  new\nA  new\nstatus 0\n?? .env\n");
  CHECK(run.err.empty());
}

TEST_CASE("an overlay's harmless settings are merged with the host's") {
  CORDON_LIVE_SITE(GENERATE("namespace", "gvisor"));
  CheckOverlaySettings(site);
}

TEST_CASE(
    "an overlay's new submodules and worktrees are applied, unless they would run a program") {
  const LiveSite site;
  site.Agent(R"(mounts { overlay "." })");
  const auto [more, refusal] = GENERATE(table<std::string, std::string>({
      {"true", ""},
      {"git -C lib config core.pager program", "it sets core.pager"},
      {"touch .git/modules/lib/hooks/pre-commit", "hooks/pre-commit"},
      {"echo ../../../lib > .git/worktrees/side/commondir", "side/commondir"},
      {"echo gitdir: ../.git/modules/lib/../../../plain > lib/.git", "plants a git repository"},
  }));
  CAPTURE(more);
  const ProcessResult run = site.Live(std::string(kClone) + R"sh(
    run sh -ec 'cd app; git -c protocol.file.allow=always submodule -q update --init
      git worktree add -q side; git -C side commit -q --allow-empty -m side; )sh" +
                                      more + R"sh('
    "$0" changes apply last > /dev/null && cd app && git -C lib log -1 --format=%s &&
      git -C side log -1 --format=%s && git status --short && git -C side status --short)sh");
  CHECK(run.out == (refusal.empty() ? "change\nside\n?? side/\n" : ""));
  CHECK_THAT(run.err, Has(refusal));
}

TEST_CASE("a setting that both sides changed stays the host's") {
  const LiveSite site;
  site.Agent(R"(mounts { overlay "." })");
  const ProcessResult run = site.Live(R"sh(git init -q; run git config pull.ff only
    git config pull.ff false; "$0" changes apply last; git config pull.ff)sh");
  CHECK(run.out == "false\n");
  CHECK_THAT(run.err, Has("the host has changed pull.ff too"));
}

TEST_CASE("git works in a guest", "[.slow]") {
  CORDON_LIVE_SITE("microvm");
  SECTION("everyday commands") { CheckEverydayGit(site); }
  SECTION("settings in an overlay") { CheckOverlaySettings(site); }
  SECTION("tracked secrets") { CheckTrackedSecrets(site); }
}

TEST_CASE("no setting that makes the host's git run a program can be made") {
  const LiveSite site;
  const ProcessResult run = site.Live(std::string(kClone) + R"sh(
    git -C app config core.editor vi; cp app/.git/config ../home/before; start
    inside 'cd app; mkdir plain; while read -r key value; do
        git config "$key" "$value" 2> /dev/null && echo "set $key"
      done << END
core.pager program
core.fsmonitor program
core.hooksPath plain
core.sshCommand program
core.editor program
core.worktree /tmp
alias.st !program
include.path ../plain/more
filter.a.clean program
credential.helper program
remote.origin.uploadpack program
remote.origin.url ext::program
remote.origin.url ./plain
submodule.lib.update !program
some.later key
END
      { git config --unset core.editor || echo >> .git/config || rm .git/config || mv .git moved ||
        echo "gitdir: /tmp" > ../old/.git || git config -f ../origin.git/config core.pager program ||
        echo held; } 2> /dev/null'
    finish; cmp app/.git/config ../home/before)sh");
  CHECK(run.out == "held\nstatus 0\n");
}

TEST_CASE("the folder of core.hooksPath and an included file are protected, also if set later") {
  const LiveSite site;
  CHECK(site.Live(R"sh(git init -q; mkdir first second; touch more; git config core.hooksPath first
    git config include.path ../more; start
    try='for file in first/pre-commit second/pre-commit more; do
      echo true 2> /dev/null >> $file && echo $file; done'
    inside "$try"; git config core.hooksPath second; inside "$try"; finish)sh")
            .out == "second/pre-commit\nstatus 0\n");
}

TEST_CASE("husky is stopped at the step at which it gives up quietly") {
  const LiveSite site;
  CHECK(site.Live(R"sh(git init -q; mkdir -p .husky/_; git config core.hooksPath .husky/_
    run sh -c 'git config core.hooksPath .husky/_ || echo stopped; git remote add a https://example.com/a'
    git remote)sh")
            .out == "stopped\na\n");
}

TEST_CASE("a repository or a rebase that the workload leaves behind runs nothing on the host") {
  const LiveSite site;
  site.Write("plant", R"sh(exec > /dev/null 2>&1
    unsafe() { printf '[core]\nfsmonitor = touch %s/ran\n' "$PWD" >> "$1/config"; }
    git init harmless; git init --bare harmless-bare
    git init new; unsafe new/.git
    git init node_modules/a; unsafe node_modules/a/.git
    git init --bare made; git -C made config core.bare false; git -C made config core.worktree ..
    unsafe made; mv made bare; mkdir pointing; echo 'gitdir: ../bare' > pointing/.git
    GIT_SEQUENCE_EDITOR="printf 'break\nexec touch ran\n' >" git rebase -i HEAD~)sh");
  const ProcessResult run = site.Live(R"sh(git init -q; commit; commit; run sh plant
    for folder in new node_modules/a bare pointing; do git -C $folder status; done > /dev/null 2>&1
    git rebase --continue 2> /dev/null; find . -name ran -o -name '*.set-aside' | sort)sh");
  CHECK(run.out ==
        "./.git/rebase-merge.set-aside\n./bare/HEAD.set-aside\n./new/.git/config.set-aside\n"
        "./node_modules/a/.git/HEAD.set-aside\n./pointing/.git.set-aside\n");
}

TEST_CASE("a new worktree keeps its copies of protected files") {
  const LiveSite site;
  site.Write(".vscode/settings.json", "{}\n");
  site.Write(".husky/pre-commit", "true\n");
  CHECK(site.Live("git init -q; commit; run git worktree add -q side; git -C side status --short; "
                  "cat side/.husky/pre-commit")
            .out == "true\n");
}

TEST_CASE("in a linked worktree, Cordon names the repository to mount, and then git commits") {
  const LiveSite site;
  const std::string commit =
      R"sh(cd side; "$0" run -p ../p.cordon -- git commit -q --allow-empty -m inside
    git log -1 --format=%s)sh";
  const ProcessResult lacking =
      site.Live("git init -q main; (cd main; commit; git worktree add -q ../side); " + commit);
  const std::string advice = "write \"" + site / "main/.git\"";
  CHECK_THAT(lacking.err, Has("linked worktree") && Has(advice));
  site.Agent("mounts { write \".\"; " + advice + " }");
  const ProcessResult granted = site.Live(commit);
  CHECK(granted.out == "inside\n");
  CHECK_THAT(granted.err, !Has("linked worktree"));
}

}  // namespace
}  // namespace cordon::testing
