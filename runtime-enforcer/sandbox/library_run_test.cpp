// Real work under the standard library and its examples, with nothing refused.
#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

// The user has the settings that tools look for, so that looking for them could be reported.
void Extend(const Site& site, const std::string& parts, const std::string& mounts) {
  for (const char* const name :
       {".gitconfig", ".config/git/ignore", ".bashrc", ".profile", ".npmrc", ".config/pip/pip.conf",
        ".cache/pip/keep", ".npm/keep"}) {
    site.Write(std::string("../home/") + name, "");
  }
  site.Write("p.cordon",
             "policy p extends " + parts + " { isolation namespace; mounts { " + mounts + " } }\n");
}

void CheckWorks(const Site& site, const std::string& script, const std::string& output,
                const Words& flags = {}) {
  const ProcessResult run = site.Run({"bash", "-ec", script}, flags);
  CHECK(run.out == output);
  CHECK_THAT(run.err, Catch::Equals(""));
  CHECK(run.status == 0);
  CHECK_THAT(site.Record("/observed"), Has("file-denied"));
  CHECK(
      site.Cordon({"audit", "query", "--run", "last", "--verdict", "deny,kill", "--format", "json"})
          .out.empty());
}

constexpr const char* kHostGit =
    "git() { command git -c user.name=t -c user.email=t@example.com "
    "-c protocol.file.allow=always \"$@\"; }; set -e; ";

void WriteCMakeProject(const Site& site, const std::string& folder) {
  site.Write(folder + "/CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.16)
project(answer CXX)
add_library(part SHARED part.cpp)
add_executable(answer main.cpp)
target_link_libraries(answer part)
enable_testing()
add_test(NAME runs COMMAND answer)
)");
  site.Write(folder + "/part.cpp", "int Part() { return 42; }\n");
  site.Write(folder + "/main.cpp",
             "#include <cstdio>\nint Part();\nint main() { std::printf(\"%d\\n\", Part()); }\n");
}

TEST_CASE("a pipeline under bash") {
  const Site site = Site::ForEachUser();
  Extend(site, GENERATE("std.base", "std.coding-agent"), R"(write ".")");
  CheckWorks(site, R"(set -o pipefail; seq 100 | tee >(wc -l > n) | grep 7 | sort -rn | sed 1q
    wait; diff <(echo a) - <<< a; find /usr/include -maxdepth 1 -name stdio.h | xargs -P2 basename
    bash -lc 'date; ps ax; df .; getent hosts localhost' > /dev/null)",
             "97\nstdio.h\n");
}

TEST_CASE("std.git commits and makes worktrees, wherever the repository is mounted") {
  const Site site = Site::ForEachUser();
  site.Write("w/a", "one\n");
  REQUIRE(site.Script("git init -qb main w").status == 0);
  const std::string at = GENERATE_REF(site / "w", std::string("/deep/er"));
  Extend(site, "std.git", R"(write "w" at ")" + at + "\"");
  CheckWorks(site, "cd " + at + R"(; git add -A; git commit -qm first
    git worktree add -qb side /tmp/side; cd /tmp/side; echo two >> a; git commit -qam second; cd - > /dev/null
    git worktree remove /tmp/side; git merge -q side; git branch -q -d side 2> /dev/null; echo three >> a; git stash -q; git gc -q; git status -s)",
             "");
  CHECK(site.Script("git -C w log --format='%s %an'").out ==
        "second Cordon sandbox\nfirst Cordon sandbox\n");
}

TEST_CASE("std.git keeps hooks and config as they are, in submodules and worktrees too") {
  const Site site = Site::ForEachUser();
  REQUIRE(
      site.Script(std::string(kHostGit) + R"(git init -q lib; git -C lib commit -qm x --allow-empty
    git init -q w; cd w; git submodule -q add ../lib deps/lib; git commit -qm x
    git worktree add -q tree; git init -q nested)")
          .status == 0);
  Extend(site, "std.git", R"(write ".")");
  const ProcessResult run = site.Shell(R"(cd w; exec 2> /dev/null
    for try in 'touch .git/hooks/pre-commit' 'git config core.pager x' 'rm .git/config' \
        'mv .git/hooks .git/old' 'mv .git old' 'touch nested/.git/hooks/x' 'git -C nested config a.b c' \
        'git -C deps/lib config a.b c' 'touch .git/modules/deps/lib/hooks/x' 'cp /dev/null deps/lib/.git' \
        'cp /dev/null tree/.git' 'mv tree old' 'cp /dev/null .git/worktrees/tree/commondir'; do
      $try && echo "$try"
    done
    git -C tree commit -qm y --allow-empty && git -C deps/lib commit -qm y --allow-empty && echo done)");
  CHECK(run.out == "done\n");
  CHECK_THAT(site.Shell("echo .. > w/.git/commondir").err, Has("commondir: Read-only"));
}

TEST_CASE("std.build makes and tests a CMake project") {
  const Site site = Site::ForEachUser();
  WriteCMakeProject(site, ".");
  Extend(site, "std.build", R"(write ".")");
  const std::string generator = site.is_root() ? "Ninja" : "'Unix Makefiles'";
  CheckWorks(site,
             "{ cmake -B b -G " + generator +
                 "; cmake --build b -j2; ctest --test-dir b; } > log; b/answer",
             "42\n");
}

TEST_CASE("std.python runs a venv with pip, pytest and multiprocessing") {
  const Site site = Site::ForEachUser();
  if (site.Script("python3 -c 'import ensurepip, pytest'").status != 0)
    CORDON_SKIP("needs python3-venv and python3-pytest");
  site.Write("test_pool.py", R"(
import hashlib, mimetypes, multiprocessing, sys
import pytest

@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pool(method: str, tmp_path: object) -> None:
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]

def test_library() -> None:
    assert sys.prefix != sys.base_prefix and hashlib.sha256().digest()
    assert mimetypes.guess_type("a.html")[0] == "text/html"
    with multiprocessing.Manager() as manager:
        assert manager.list([1])[0] == 1
)");
  site.Write(".env", "made up\n");  // pytest looks at each entry of its folder.
  Extend(site, "std.python, std.secrets", R"(write ".")");
  // Installing pip takes most of the time, so only one user does it.
  CheckWorks(site,
             std::string("python3 -m venv --system-site-packages v") +
                 (site.is_root() ? " --without-pip" : "; v/bin/pip list > /dev/null") +
                 "; v/bin/python -m pytest -q | grep -o '4 passed'",
             "4 passed\n");
}

TEST_CASE("std.node runs a script with a child process, a worker and a server") {
  const Site site = Site::ForEachUser();
  if (!std::filesystem::exists("/usr/bin/node")) CORDON_SKIP("needs nodejs");
  site.Write("package.json", R"({"scripts": {"test": "node main.js"}})");
  site.Write("main.js", R"js(
const {execSync, fork} = require("child_process"), {once} = require("events");
const {Worker} = require("worker_threads"), http = require("http"), os = require("os");
if (process.send) process.send("child");
else (async () => {
  const [child] = await once(fork(__filename), "message");
  await once(new Worker("require('crypto').randomUUID()", {eval: true}), "exit");
  const server = http.createServer((_, reply) => reply.end("served")).listen(0, "localhost");
  await once(server, "listening");
  const [reply] = await once(http.get({port: server.address().port, agent: false}), "response");
  const [body] = await once(reply, "data");
  server.close();
  os.cpus(), os.networkInterfaces();
  await require("fs/promises").writeFile("out", "");
  console.log(child, `${body}`, `${execSync("echo shell")}`.trim());
})();
)js");
  Extend(site, "std.node", R"(write ".")");
  CheckWorks(site, std::filesystem::exists("/usr/bin/npm") ? "npm -s test" : "node main.js",
             "child served shell\n");
}

TEST_CASE("std.secrets hides credentials in the home and in a project, and not their templates") {
  const Site site = Site::ForEachUser();
  for (const char* const name : {"../home/.ssh/id_ed25519", "../home/.aws/credentials", "w/.env",
                                 "w/api/.env.test.local", "w/deploy/id_rsa"}) {
    site.Write(name, "made up\n");
  }
  site.Write("w/.env.example", "template\n");
  Extend(site, "std.base, std.secrets",
         R"(write "w" at "/w"; read "~" at "/h"; read "/etc" at "/e")");
  CHECK(site.Shell("cat /h/.ssh/id_ed25519 /h/.aws/credentials /w/.env /w/*/.env* /w/*/id_rsa "
                   "/w/.env.example; head -c0 /e/shadow && echo shown")
            .out == "template\n");
}

TEST_CASE("the coding agent's work reaches the project once it is applied") {
  const Site site = Site::ForEachUser();
  site.Write("p.cordon", Read(SourcePath("policies/examples/coding-agent.cordon")));
  site.Write("w/.gitignore", ".env\nanswer\n");
  site.Write("w/.env", "made up\n");
  REQUIRE(
      site.Script(std::string(kHostGit) + "git init -q w; cd w; git add -A; git commit -qm first")
          .status == 0);
  CheckWorks(site, R"(echo 'int main(void) { return 0; }' > answer.c; make -s answer; ./answer
    git add -A; git commit -qm second; whoami)",
             "agent\n", {"--set", "workspace=w"});
  CHECK(site.Script("git -C w log --format=%s").out == "first\n");
  CHECK(site.Cordon({"changes", "apply", "last"}).status == 0);
  CHECK(site.Script("git -C w log --format=%s; git -C w status -s").out == "second\nfirst\n");
}

TEST_CASE("the code interpreter reads its input and leaves its output") {
  const Site site = Site::ForEachUser();
  site.Write("p.cordon", Read(SourcePath("policies/examples/code-interpreter.cordon")));
  site.Write("in/cell.py", "import helper\nprint(helper.TOTAL, file=open('total', 'w'))\n");
  site.Write("in/helper.py", "import statistics\nTOTAL = statistics.mean([1, 3])\n");
  site.Write("out/keep", "");
  CheckWorks(site, "python3 /input/cell.py", "", {"--set", "input=in", "--set", "output=out"});
  CHECK(Read(site / "out/total") == "2\n");
}

TEST_CASE("the CI job builds a checkout that it cannot change") {
  const Site site = Site::ForEachUser();
  site.Write("p.cordon", Read(SourcePath("policies/examples/ci-job.cordon")));
  WriteCMakeProject(site, "src");
  site.Write("out/keep", "");
  REQUIRE(site.Script(std::string(kHostGit) +
                      "git init -q src; cd src; git add -A; git commit -qm first")
              .status == 0);
  CheckWorks(
      site,
      "git -C /src status -s; git -C /src log --format=%s; c++ /src/*.cpp -o answer; ./answer",
      "first\n42\n", {"--set", "checkout=src", "--set", "build=out"});
}

TEST_CASE("std.base shows the processors and the user's own terminal, but no other file by it") {
  if (!IsOnPath("tic")) CORDON_SKIP("tic is not installed");
  Site site = Site::ForEachUser();
  site.Policy("");
  site.Write("own.info", "own|a terminal of the user's,\n\tcolors#42,\n");
  REQUIRE(
      site.Script("tic -o ~/.terminfo own.info; ln -s $PWD/own.info ~/.terminfo/o/other").status ==
      0);
  site.options.env["TERM"] = "own";
  CheckWorks(site, "tput colors; cat /sys/devices/system/cpu/online",
             "42\n" + site.Script("cat /sys/devices/system/cpu/online").out);
  site.options.env["TERM"] = "other";
  CheckWorks(site, "echo ${TERMINFO-none}", "none\n");
}

TEST_CASE("a run says when a name leads to another program than on the caller's PATH") {
  Site site = Site::ForEachUser();
  REQUIRE(site.Script("mkdir ~/bin; printf '#!/bin/sh\\necho own' > ~/bin/uname; chmod +x ~/bin/*")
              .status == 0);
  site.options.env["PATH"] = site.Outside("home/bin") + ":/usr/bin:/bin";
  site.Policy("");
  CHECK_THAT(site.Run({"uname"}).err, Has("'uname' was '/usr/bin/uname'") && Has("home/bin/uname"));
  CHECK(site.Run({"true"}).err.empty());
  site.Policy(R"(user "agent"; mounts { read "~/bin" }; env { pass PATH })");
  const ProcessResult moved = site.Run({"uname"});
  CHECK(moved.out == "own\n");
  CHECK(moved.err.empty());
}

TEST_CASE("a variable names a socket, which is optional or else needed") {
  Site site = Site::ForEachUser();
  site.Policy(R"(mounts { socket "$AGENT" at "/run/agent" })");
  CHECK_THAT(site.Run({"true"}).err, Has("p.cordon:2") && Has("AGENT is not set"));
  CHECK_THAT(site.Cordon({"compile", "p.cordon", "--target", "nsjail", "-o", "out"}).err,
             Has("only 'cordon run' reads '$AGENT'"));
  site.Policy(R"(mounts { socket "$AGENT" at "/run/agent" optional })");
  CheckWorks(site, "test ! -e /run/agent", "");
  site.options.env["AGENT"] = site.Outside("home");
  CHECK_THAT(site.Run({"true"}).err, Has("is not a socket"));
  site.options.env["AGENT"] = site.Outside("home/s");
  REQUIRE(
      site.Script(R"sh(python3 -c "import socket; socket.socket(1).bind('$AGENT')")sh").status ==
      0);
  CheckWorks(site, "test -S /run/agent", "");
}

}  // namespace
}  // namespace cordon::testing
