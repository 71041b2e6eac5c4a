// Real programs doing real work under the shipped policies, with nothing refused.
#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

void UseExample(const Site& site, const std::string& name) {
  site.Write("p.cordon", Read(SourcePath("policies/examples/" + name + ".cordon")));
}

void CheckQuiet(const ProcessResult& run, const std::string& output) {
  CHECK(run.out == output);
  CHECK(run.err.empty());
  CHECK(run.status == 0);
}

TEST_CASE("sh and coreutils work under the shell example") {
  const Site site = Site::ForEachUser();
  UseExample(site, "shell");
  const std::string shell = GENERATE("sh", "bash");
  CheckQuiet(site.Run({shell, "-ec", R"(
    cd $(mktemp -d); mkdir -p a/b; seq 1000 > a/b/n; cp -a a c; mv c ~/d; ln -s a e; mkfifo f
    tar czf t.tgz a; rm -r a; tar xzf t.tgz; cmp a/b/n ~/d/b/n; rm -r ~/d
    { ls -l; date; id; df .; du; stat e; nproc; find . -newer f; timeout 9 nice sleep 0; } > /dev/null 2>&1
    echo piped > f & cat f; wait
    sort -rn e/b/n | awk '{ sum += $1 } END { print sum }')"}),
             "piped\n500500\n");
}

TEST_CASE("python3 works under the analysis example") {
  Site site = Site::ForEachUser();
  UseExample(site, "analysis");
  site.Write("data/values.csv", "n\n1\n2\n3\n");
  site.options.input = R"py(
import csv, math, multiprocessing, sqlite3, subprocess
from concurrent.futures import ThreadPoolExecutor
values = [int(row["n"]) for row in csv.DictReader(open("/data/values.csv"))]
with multiprocessing.get_context("fork").Pool(2) as pool, ThreadPoolExecutor() as threads:
    values = list(threads.map(abs, pool.map(math.factorial, values)))
db = sqlite3.connect("results.db")
db.execute("create table t(n)")
db.executemany("insert into t values (?)", [(v,) for v in values])
print(db.execute("select sum(n) from t").fetchone()[0], subprocess.check_output(["ls"]).split()[0])
)py";
  CheckQuiet(site.Run({"python3", "-"}, {"--set", "data=data"}), "9 b'results.db'\n");
}

TEST_CASE("gcc and git work under the workspace example") {
  Site site = Site::ForEachUser();
  UseExample(site, "workspace");
  site.Write("main.c", "#include <stdio.h>\nint main(void) { printf(\"%d\\n\", 6 * 7); }\n");
  for (const std::string role : {"AUTHOR", "COMMITTER"}) {
    site.options.env.insert(
        {{"GIT_" + role + "_NAME", "test"}, {"GIT_" + role + "_EMAIL", "test@example.com"}});
  }
  CheckQuiet(site.Shell("gcc -O2 main.c -o answer && ./answer"), "42\n");
  CheckQuiet(
      site.Shell(
          "git init -qb main && git add main.c p.cordon && git commit -qm first && git gc -q && "
          "git clone -q . /tmp/copy && git -C /tmp/copy log --format=%s"),
      "first\n");
  CHECK(site.Record("/policy_git") == "null");

  // The policy is now in a commit, and the next record says which.
  const ProcessResult head = site.Run({"git", "rev-parse", "HEAD"});
  CHECK(site.Record("/policy_git/commit") + "\n" == head.out);
  CHECK(site.Record("/policy_git/modified") == "false");
  CHECK(site.Shell("git commit -q --allow-empty -m second").status == 0);
  const ProcessResult second = site.Run({"git", "rev-parse", "HEAD"});
  CHECK(site.Record("/policy_git/commit") + "\n" == second.out);
  site.Write("p.cordon", Read(site / "p.cordon") + "# edited\n");
  CHECK(site.Run({"true"}).status == 0);
  CHECK(site.Record("/policy_git/modified") == "true");
}

}  // namespace
}  // namespace cordon::testing
