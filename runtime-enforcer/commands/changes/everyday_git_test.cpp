// Random everyday git commands and edits, by a workload and by the repository's owner while that
// workload runs. The repository must end as it does when the same commands run without Cordon.
// CORDON_GIT_SEEDS=N tries more seeds.
#include <array>
#include <cstdlib>
#include <random>
#include <span>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

// How the workload gets the repository. To test another kind of mount, add a row.
struct Arrangement {
  std::string policy;   // What follows `extends`.
  std::string resume;   // Flags for each run of a round but the first.
  std::string settle;   // Ends a round.
  bool shares = false;  // Each side sees the other's work at once.
};

constexpr const char* kApply = R"("$0" changes apply last > /dev/null)";

const std::vector<Arrangement> kArrangements = {
    {R"(std.base { workdir "/w"; mounts { overlay "." at "/w" })", "--continue last", kApply},
    {R"(std.coding-agent { mounts { overlay "." })", "--continue last", kApply},
    {R"(std.coding-agent { mounts { write "." })", "", ":", /*shares=*/true},
};

// In these, # is a number that is new each time, and ? is 0, 1 or 2. Any of them may fail, if it
// fails without Cordon too.
constexpr std::array kByWorkload = {"echo # >> src/f?",
                                    "echo # >> src/f?",
                                    "sed -i 1s/^/#/ src/f?",
                                    "echo # > src/new#",
                                    "mkdir -p src/d?; echo # > src/d?/f",
                                    "rm -r src/d?",
                                    "chmod +x src/f?",
                                    "ln -sf f? src/link",
                                    "mkdir -p out; echo # > out/f?",
                                    "git mv src/f? src/f?",
                                    "git mv src/d? src/d?",
                                    "git rm -q src/f?",
                                    "git add src",
                                    "git add src/f?",
                                    "git commit -qm c#",
                                    "git add src; git commit -qm c#",
                                    "echo # >> src/f?; git add src; git commit -qm c#",
                                    "git commit -q --amend -m a#",
                                    "git checkout -q -b b?",
                                    "git checkout -q b?",
                                    "git checkout -q main",
                                    "git checkout -q --detach",
                                    "git branch -D b?",
                                    "git tag t#",
                                    "git tag -a -m t t#",
                                    "git merge -q --no-edit b?",
                                    "git merge --abort",
                                    "git cherry-pick b?",
                                    "git cherry-pick --abort",
                                    "git rev-parse HEAD~ && git revert --no-edit HEAD",
                                    "git reset -q --soft HEAD~",
                                    "git reset -q",
                                    "git checkout -q -- src",
                                    "git stash -q -- src",
                                    "git stash pop -q",
                                    "git status",
                                    "git gc -q",
                                    "git push -qfu origin HEAD",
                                    "git fetch -q; git checkout -q --track origin/b?",
                                    "git pull -q --no-rebase --no-edit",
                                    "git branch -m b?",
                                    "git branch -q --track t# main",
                                    "git remote add r? https://example.com/#",
                                    "git remote remove r?",
                                    "git config pull.ff only",
                                    "git pack-refs --all"};

// Where the repository is shared, either side may run those above, and these.
constexpr std::array kWhenShared = {
    "git commit -qam c#",
    "git add -A",
    "git stash -q",
    "git reset -q --hard",
    "git rebase -q main",
    "git rebase --abort",
    "git worktree add -q trees/w#",
    "for tree in trees/*; do git -C $tree commit -q --allow-empty -m w#; done",
    "for tree in trees/*; do git worktree remove -f $tree; done",
    "git -c protocol.file.allow=always submodule -q update --init",
    "git submodule -q deinit -f --all"};

constexpr const char* kRemoteStart = R"(echo remotes >> .gitignore
git init -q --bare remotes/origin/.git; git remote add origin ./remotes/origin/.git
)";

constexpr const char* kSharedStart = R"(echo trees >> .gitignore
git init -q -b main remotes/lib; git -C remotes/lib -c user.name=t -c user.email=t@example.com \
  commit -q --allow-empty -m lib
git -c protocol.file.allow=always submodule -q add "$PWD/remotes/lib" lib
)";

// The owner's editor, file watcher and prompt, which run for as long as the workload does.
constexpr const char* kBackground = R"(rm -f ../stop; while test ! -e ../stop; do
  echo made-up > ../saving; mv ../saving .env; read line < .env; git --no-optional-locks status; sleep 0.02
done > /dev/null 2>&1 &
)";

// The result of these does not depend on whether the workload sees them.
constexpr std::array kByOwnerMeanwhile = {"echo # >> notes",
                                          "echo # > draft?",
                                          "rm draft?",
                                          "touch readme; git status",
                                          "git diff",
                                          "git branch own# root",
                                          "git tag own# root",
                                          "git pack-refs --all",
                                          "git repack -qd",
                                          "git config own.key #",
                                          "cp .npmrc ../copy; mv ../copy .npmrc",
                                          "git config core.pager p#"};

constexpr std::array kByOwnerAfterwards = {"echo # >> readme; git commit -qm h# readme",
                                           "echo # >> src/f?", "git add src", "git gc -q",
                                           "git checkout -q main"};

constexpr const char* kPreamble = R"(umask 022
export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
try() { sh -c "$1" > /dev/null 2>&1 < /dev/null; echo "$1: $?"; }
)";

class Story {
 public:
  Story(unsigned seed, bool shares) : random_(seed), shares_(shares) {
    if (!shares) return;
    by_workload_.insert(by_workload_.end(), kWhenShared.begin(), kWhenShared.end());
    by_workload_.insert(by_workload_.end(), kWhenShared.begin(), kWhenShared.end());
  }

  // A script that calls `first`, `later` and `settle`. The first two run a script as the workload.
  std::string Script(int rounds) {
    std::string script = std::string(kPreamble) + R"(mkdir src; git init -q -b main
git config user.name t; git config user.email t@example.com; echo out > .gitignore
echo .env >> .gitignore; echo .vscode >> .gitignore; echo made-up > .env; mkdir .vscode
for f in src/f0 src/f1 src/f2 notes readme .npmrc .vscode/settings.json; do seq 5 > $f; done
)" + kRemoteStart + (shares_ ? kSharedStart : "") +
                         R"(git add -A; git commit -qm root; git tag root; mkfifo ../go ../said
)";
    for (int round = 0; round < rounds; ++round) {
      script += OneRun("first");
      while (random_() % 3 == 0) script += OneRun("later");
      script += "settle || echo not settled\n" + Pick(kByOwnerAfterwards, random_() % 3) + R"(
git for-each-ref; cat .git/HEAD .git/MERGE_HEAD .git/CHERRY_PICK_HEAD 2>&1;
git config --local --list | sort; git -C remotes/origin for-each-ref
git worktree list; git stash list --format='%H %gs'; git ls-files -s
git status -s; git fsck --no-dangling 2>&1; find . -name .git -prune -o -printf '%p %y %m %l\n' | sort
find . -name .git -prune -o -type f -print | sort | xargs cksum
)";
    }
    return script + "rm ../go ../said";
  }

 private:
  // The workload stops halfway for the owner's commands, so that the two never want the same lock.
  std::string OneRun(const std::string& how) {
    std::string script = "cat > ../work <<'END'\n" + std::string(kPreamble);
    script += Pick(by_workload_, 5) + "echo halfway; read _\n";
    script += Pick(by_workload_, 5) + "END\n" + kBackground + how +
              R"sh( "$(cat ../work)" < ../go > ../said & job=$!
exec 3> ../go 4< ../said
while read -r line <&4 && test "$line" != halfway; do echo "$line"; done
)sh";
    script += Pick(kByOwnerMeanwhile, 3);
    if (shares_) script += Pick(by_workload_, 4);
    return script + "exec 3>&-; cat <&4; wait $job; echo status $?; touch ../stop; wait\n";
  }

  std::string Pick(std::span<const char* const> commands, size_t count) {
    std::string script;
    for (size_t i = 0; i < count; ++i) {
      const std::string number = std::to_string(++numbers_);
      script += "try '";
      for (const char letter : std::string_view(commands[random_() % commands.size()])) {
        if (letter == '?') {
          script += std::to_string(random_() % 3);
        } else {
          script += letter == '#' ? number : std::string(1, letter);
        }
      }
      script += "'\n";
    }
    return script;
  }

  std::mt19937 random_;
  bool shares_;
  std::vector<const char*> by_workload_{kByWorkload.begin(), kByWorkload.end()};
  int numbers_ = 0;
};

TEST_CASE("everyday git ends as it does without Cordon") {
  const char* const asked = std::getenv("CORDON_GIT_SEEDS");
  const unsigned seed =
      GENERATE_COPY(range(0U, asked == nullptr ? 4U : static_cast<unsigned>(std::stoul(asked))));
  const Arrangement arrangement = GENERATE(from_range(kArrangements));
  CAPTURE(seed, arrangement.policy);
  const std::string story = Story(seed, arrangement.shares).Script(4);
  const Site site = Site::ForOrdinaryUser();
  site.Write("p.cordon", "policy p extends " + arrangement.policy + "; isolation namespace }");
  const ProcessResult plain = site.Script(R"(mkdir repository; cd repository
    first() { sh -c "$1"; }; later() { sh -c "$1"; }; settle() { :; }
    )" + story);
  const ProcessResult confined = site.Script(R"(mv repository plain; mkdir repository; cd repository
    first() { "$0" run -p ../p.cordon -- sh -c "$1"; }
    later() { "$0" run -p ../p.cordon )" + arrangement.resume +
                                             R"( -- sh -c "$1"; }
    settle() { )" + arrangement.settle + "; }\n" +
                                             story);
  REQUIRE_THAT(plain.out, Has("refs/tags/root"));
  site.Write("plain.out", plain.out);
  site.Write("confined.out", confined.out);
  INFO(confined.err);
  INFO(site.Script("diff -U 12 plain.out confined.out | head -40").out);
  CHECK((plain.out == confined.out));
}

}  // namespace
}  // namespace cordon::testing
