// A commit made inside is the one that the user's git would make outside.
#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/testing/at_level.h"

namespace cordon::testing {
namespace {

// Runs on the host, where `inside` runs a script in the sandbox.
ProcessResult OnHost(const Site& site, const Words& flags, const std::string& script) {
  ProcessResult result = site.Script("inside() { " + llvm::join(site.RunLine({}, flags), " ") +
                                     " sh -ec \"$1\"; }; set -e\n" + script);
  UNSCOPED_INFO(result.err);
  return result;
}

constexpr const char* kCommit = R"sh(
  job='export GIT_AUTHOR_DATE="@1 +0000" GIT_COMMITTER_DATE="@1 +0000"
    printf "a\r\n" > text; echo quiet > a.up; echo junk > a.junk; seq 5000 > a.bin
    git add -A 2> /dev/null; git commit -qm one; git rev-parse HEAD; git branch --show-current'
)sh";

TEST_CASE("the user's settings make the same commit inside as outside, and tokens stay out") {
  if (!IsOnPath("git-lfs")) CORDON_SKIP("it needs git-lfs");
  const std::string level = GENERATE("namespace", "process", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  Site site = Site::ForOrdinaryUser();
  const Words flags = AtLevel(site, level, "", "std.git");
  const ProcessResult run = OnHost(site, flags, std::string(kCommit) + R"sh(
    mkdir -p ~/.config/git; echo '*.junk' > ~/.config/git/ignore
    printf '*.up filter=up\n*.bin filter=lfs -text\n' > ~/attributes
    printf '[core]\nautocrlf = input\nattributesFile = ~/attributes\n[include]\npath = more\n' > ~/.config/git/config
    printf '[filter "up"]\nclean = tr a-z A-Z\n' > ~/.config/git/more; : > ~/.gitconfig
    git config --global user.name 'A "Q" \ #;'; git config --global user.email a@example.com
    git config --global init.defaultBranch trunk; git lfs install --skip-repo > /dev/null
    git config --global http.extraHeader 'Authorization: made-up-token'
    git config --global url.https://made-up-token@example.com/.insteadOf https://example.com/
    git config --global alias.up '!curl -u made-up-token'
    git config --global filter.crypt.clean 'openssl enc -k made-up-token'
    rm w/.keep; git init -q w; (cd w; git lfs install > /dev/null)
    git init -q outside; (cd outside; sh -ec "$job")
    inside "$job; git config -l > .git/listed"
    git -C w cat-file -p HEAD:a.bin | head -1 | cut -c1-8; git -C w cat-file -p HEAD:a.up
    ! grep -r made-up-token w/.git/listed "$CORDON_HOME")sh");
  CHECK(run.status == 0);
  const std::string commit = run.out.substr(0, 41);
  CHECK(run.out == commit + "trunk\n" + commit + "trunk\nversion \nQUIET\n");
  CHECK(run.err.empty());
}

TEST_CASE("a conditional include holds for the same repositories, wherever they are mounted") {
  Site site = Site::ForOrdinaryUser();
  site.Write("p.cordon", R"(policy p extends std.git { isolation namespace; user "agent"
    mounts { write "~/src" at "/work" } })");
  const ProcessResult run = OnHost(site, {}, R"sh(
    git config --global user.email home@example.com
    for each in gitdir:~/src/job/=job gitdir/i:CLUB/=club onbranch:release/=release gitdir:work/app/=no; do
      git config --global "includeIf.${each%=*}.path" "${each#*=}.inc"
      git config -f ~/"${each#*=}.inc" user.email "${each#*=}@example.com"
    done
    for each in job/a club app; do git init -q ~/src/$each; done
    job='for each in job/a club app; do git -C /work/$each config user.email; done
      git init -qb release/1 /work/new; git -C /work/new config user.email'
    inside "$job"; git config -f ~/job.inc user.email changed@example.com
    inside 'git -C /work/job/a config user.email')sh");
  CHECK(run.out ==
        "job@example.com\nclub@example.com\nhome@example.com\nrelease@example.com\n"
        "changed@example.com\n");
}

TEST_CASE("what cannot work inside fails or is said") {
  Site site = Site::ForOrdinaryUser();
  const Words flags = AtLevel(site, "namespace", "", "std.git");
  ProcessResult run =
      OnHost(site, flags, R"sh(git init -q w; git config --global commit.gpgSign true
    inside 'git status -s > /dev/null' 2>&1; inside 'git commit -q --allow-empty -m one')sh");
  CHECK(run.status == 0);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has("git signed nothing"));

  run = OnHost(site, flags, R"sh(git config --global filter.own.clean ~/bin/own
    echo '* filter=own' > w/.gitattributes; inside 'git add -A')sh");
  CHECK(run.status == 128);

  run = OnHost(site, flags, R"sh(git config --global user.useConfigOnly true
    inside 'git commit -q --allow-empty -m two')sh");
  CHECK(run.status == 128);

  run = OnHost(site, flags, "echo '[broken' >> ~/.gitconfig; inside true");
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("home/.gitconfig'"));
}

TEST_CASE("a config that the workload can write cannot have the user's files copied in") {
  Site site = Site::ForOrdinaryUser();
  const Words flags = AtLevel(site, "namespace", "", "std.git");
  const ProcessResult run = OnHost(site, flags, R"sh(echo made-up-key > ~/key
    git config --global include.path "$PWD/w/shared"
    inside "git config -f shared core.excludesFile $HOME/key"; inside 'cat /dev/cordon/git/*')sh");
  CHECK(run.status == 125);
  CHECK(run.out.empty());
}

TEST_CASE("a policy with its own /etc/gitconfig gets none of the user's settings") {
  Site site = Site::ForOrdinaryUser();
  const Words flags =
      AtLevel(site, "namespace", R"(mounts { file "/etc/gitconfig" = "" })", "std.git");
  CHECK(OnHost(site, flags, "git config --global user.name A; inside 'git config -l; echo end'")
            .out == "end\n");
}

}  // namespace
}  // namespace cordon::testing
