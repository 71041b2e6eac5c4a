// How the action, the GitLab example and the hooks get a `cordon`. It uses real releases on a test
// server, from a source tree whose tools/build only pretends to compile.
#include <algorithm>
#include <set>

#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

// `program FILE WORD` writes a `cordon` that prints WORD, and then runs the real one.
constexpr const char* kProgramMaker = R"(
program() {
  mkdir -p "${1%/*}"
  printf '#!/bin/sh\necho "is %s" >&2\nexec %s "$@"\n' "$2" "$REAL" > "$1"
  chmod +x "$1"
}
)";

class Project {
 public:
  Project() {
    // A PATH with all of the host's programs but an installed `cordon`.
    Do("mkdir ~/path; ln -s /usr/bin/* ~/path; rm -f ~/path/cordon");
    world.site.options.env["PATH"] = world.site.Outside("home/path");
    for (const char* const file :
         {"integrations/get-cordon", "integrations/may-restore-cache", "integrations/install",
          "tools/pin-release", ".pre-commit-hooks.yaml", ".gitignore", "CMakeLists.txt"}) {
      world.site.Write(std::string("source/") + file, Read(SourcePath(file)));
    }
    world.site.Write("source/tools/packages.sh",
                     "install_missing() { echo $* >> ~/work; }; build_packages=(tools); "
                     "run_packages=(libraries)\n");
    world.site.Write("source/tools/build", std::string("#!/bin/sh -e") + kProgramMaker + R"sh(
      cd "$(dirname "$0")/.."
      echo build >> ~/work
      program build/cordon "built from $(cat code)"
      mkdir -p build/libexec/cordon; touch build/libexec/cordon/helper)sh");
    Do(R"(git config --global user.name a; git config --global user.email a@example.com; touch ~/work
      cd source; echo one > code; chmod +x integrations/* tools/*
      git init -q -b main; git add -A; git commit -qm one)");
  }

  ProcessResult Shell(const std::string& script) const {
    ProcessResult result = world.site.Script(
        std::string("set -e; export REAL=$0; unset XDG_CACHE_HOME; name=cordon-" CORDON_VERSION
                    "-linux-$(uname -m); get=$PWD/source/integrations/get-cordon;") +
        kProgramMaker + script);
    UNSCOPED_INFO(result.out << result.err);
    return result;
  }

  std::string Do(const std::string& script) const {
    const ProcessResult result = Shell(script);
    REQUIRE(result.status == 0);
    return result.out;
  }

  // As the release workflow does it.
  void Release() const {
    Do(R"(program $name/bin/cordon released; mkdir source/dist; tar -czf source/dist/$name.tar.gz $name
      touch source/stray; source/tools/pin-release tag https://api.example.com; rm source/stray)");
    world.Prepare("cp " + world.site / "source/dist/* files/");
  }

  // What the program that is found says of itself, or else the error.
  std::string Found(const std::string& variables = "") const {
    return Shell(variables + " $get run --version").err;
  }

  std::string Work() const { return Read(world.site.Outside("home/work")); }

  World world;
};

TEST_CASE("a revision that is a release gets its tarball, once, and no later revision does") {
  const Project project;
  project.Release();
  CHECK(project.Do("git -C source diff --name-only HEAD~ v" CORDON_VERSION) ==
        "integrations/release.lock\n");
  // GitHub hands an action its files without the repository.
  project.Do("mkdir action; git -C source archive v" CORDON_VERSION " | tar -x -C action");
  CHECK_THAT(project.Shell("action/integrations/get-cordon run --version").err, Has("is released"));
  CHECK(project.Found() == "is released\n");
  CHECK(project.Do("$get key").empty());
  CHECK(project.Work().empty());

  project.Do("echo two > source/code");
  CHECK_THAT(project.Found(), Has("is built from two"));
  CHECK(std::ranges::count(project.world.Log(), '\n') == 1);
}

TEST_CASE("a release that is changed or missing is an error, and nothing is built instead") {
  const Project project;
  project.Release();
  project.world.Prepare("for file in files/*; do echo >> $file; done");
  for (const auto& [variables, message] : {
           std::pair{"", "not the pinned"},
           {"CORDON_RELEASE_URL=https://api.example.com/private", "cannot fetch the release"},
           {"CORDON_RELEASE_URL='-o x $(touch x)'", "cannot fetch the release"},
           {"CORDON_RELEASE_SHA256=../x", "is not a SHA-256 digest"},
           {"echo two > source/code; CORDON_RELEASE_URL=http://127.0.0.1/a", "SHA256 is needed"},
           {"CORDON_RELEASE_SHA256=abc", "URL is needed"},
           {": > source/integrations/release.lock;", "names no source"},
       }) {
    const ProcessResult result = project.Shell(std::string(variables) + " $get run --version");
    CHECK(result.status == 2);
    CHECK_THAT(result.err, Has(message) && !Has("is released"));
  }
  CHECK(project.Work().empty());
  CHECK(project.Do("ls -A ~/.cache/cordon-programs; test ! -e x").empty());
}

TEST_CASE("a cordon on PATH wins, except over a release that the user asks for") {
  const Project project;
  project.Release();
  project.Do("program bin/cordon installed");
  CHECK(project.Found("PATH=$PWD/bin:$PATH") == "is installed\n");
  CHECK(project.world.Log().empty());
  CHECK_THAT(project.Found(R"(echo two > source/code; PATH=$PWD/bin:$PATH \
                CORDON_RELEASE_URL=http://127.0.0.1/$name.tar.gz \
                CORDON_RELEASE_SHA256=$(sha256sum < source/dist/$name.tar.gz | cut -c-64))"),
             Has("is released"));
}

TEST_CASE("a package carries this source's programs, whatever is on PATH or npm leaves behind") {
  const Project project;
  const std::string script = R"(program bin/cordon installed; PATH=$PWD/bin:$PATH
    mkdir -p source/node_modules/$$; echo $$ > source/package-lock.json
    prefix=$($get prefix); test -e $prefix/libexec/cordon/helper; $prefix/bin/cordon --version)";
  CHECK_THAT(project.Shell(script).err, Has("is built from one"));
  CHECK_THAT(project.Shell(script).err, Has("is built from one"));
  CHECK(project.Work() == "build\n");
}

TEST_CASE("any other revision is built once, and again whenever its source changes") {
  const Project project;
  project.Do("program source/build/cordon stale; for i in 1 2 3 4; do $get path & done; wait");
  CHECK(project.Work() == "build\n");
  CHECK(project.Found() == "is built from one\n");
  project.Do("test -e ~/.cache/cordon-programs/$($get key)/libexec/cordon/helper");

  std::set<std::string> keys = {project.Do("$get key")};
  for (const char* const change : {"echo two > code", "touch new", "mv new 'new\nname'"}) {
    CHECK(keys.insert(project.Do(std::string("cd source; ") + change + "; $get key")).second);
  }
  CHECK_THAT(project.Shell("$get --install-packages run --version").err, Has("built from two"));
  project.Do("$get --install-packages path");
  CHECK(project.Work() == "build\ntools\nbuild\nlibraries\nlibraries\n");

  CHECK_THAT(project.Found("echo '; false' >> source/tools/build;"), Has("the build failed"));
  CHECK_THAT(project.Found(), Has("the build failed"));
}

TEST_CASE("a cache that others can write gives only a build that was signed for this source") {
  const Project project;
  project.Do("$0 key generate -o ci; $0 key generate -o other");
  const auto job = [&](const std::string& variables) {
    return project.Found(
        "rm -rf ~/.cache; export CORDON_SHARED_CACHE=shared CORDON_CACHE_PUBLIC_KEY=\"$(cat "
        "ci.pub)\";" +
        variables);
  };
  const auto rebuilt = Has("so it is built");
  CHECK_THAT(job("mkdir elsewhere; ln -s elsewhere shared; CORDON_SIGNING_KEY=ci.key"), rebuilt);
  CHECK(project.Do("ls elsewhere").empty());
  CHECK_THAT(job(""), Has("is built from one") && !Has("so it is built"));
  CHECK_THAT(job("CORDON_CACHE_PUBLIC_KEY="), rebuilt && Has("is not set"));
  CHECK_THAT(job("CORDON_CACHE_PUBLIC_KEY=x"), Has("not a public key") && !Has("is built"));
  CHECK_THAT(job("CORDON_CACHE_PUBLIC_KEY=$(cat other.pub)"), rebuilt);
  CHECK_THAT(job("echo two > source/code; CORDON_SIGNING_KEY=ci.key"), rebuilt && Has("from two"));
  CHECK_THAT(job("program p/bin/cordon poison; tar -czf shared/build.tar.gz -C p .;"), rebuilt);
}

TEST_CASE("the action restores a build only if a pull request cannot have saved it") {
  const Project project;
  const auto ask = [&](const std::string& ref) {
    return project.Shell("GITHUB_REF=" + ref + " TOKEN=" + kToken +
                         " DEFAULT_BRANCH=main GITHUB_API_URL=https://api.example.com"
                         " GITHUB_REPOSITORY=o/r source/integrations/may-restore-cache k");
  };
  const auto list = [&](const std::string& count) {
    project.world.Prepare("mkdir -p files/repos/o/r/actions; echo '{\"total_count\": " + count +
                          ", \"actions_caches\": []}' > files/repos/o/r/actions/caches");
  };
  list("0");
  CHECK(ask("refs/pull/7/merge").status == 0);
  CHECK_THAT(project.world.Log(), Has("caches?ref=refs%2") && Has("merge&key=k authorised"));
  list("10");
  CHECK(ask("refs/pull/7/merge").status == 1);
  CHECK(ask("refs/tags/main").status == 1);
  CHECK(ask("refs/heads/main").status == 0);
  const ProcessResult refused = project.Shell(
      "GITHUB_REF=r TOKEN=t DEFAULT_BRANCH=main GITHUB_API_URL=https://api.example.com/private "
      "GITHUB_REPOSITORY=o/r source/integrations/may-restore-cache k");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.out, Has("actions: read"));
}

TEST_CASE("a release's tag must match the version, and its source must be committed") {
  const Project project;
  CHECK(project.Do("source/tools/pin-release check release-" CORDON_VERSION) == CORDON_VERSION
        "\n");
  for (const auto& [script, message] : {
           std::pair{"$pin check release-99.0.0", "the tag for this commit"},
           {"$pin check v" CORDON_VERSION, "the tag for this commit"},
           {"$pin tag https://example.com", "no tarball"},
           {"echo two > source/code; $pin tag https://example.com", "not committed"},
       }) {
    const ProcessResult result =
        project.Shell(std::string("pin=source/tools/pin-release;") + script);
    CHECK(result.status == 1);
    CHECK_THAT(result.err, Has(message));
  }
  CHECK(project.Do("git -C source tag").empty());
}

TEST_CASE("pre-commit runs the hooks with an installed cordon, a release or a build") {
  const Project project;
  if (project.Shell("command -v pre-commit").status != 0)
    CORDON_SKIP("pre-commit is not installed");
  project.Release();
  project.Do("program bin/cordon installed; git init -q repo; cd repo; pre-commit install");
  const auto commit = [&](const std::string& revision, const std::string& text,
                          const std::string& variables = "") {
    project.world.site.Write("repo/-a.cordon", text);
    return project.Shell(R"(echo "repos: [{repo: '$PWD/source', rev: '$(git -C source rev-parse )" +
                         revision +
                         R"()', hooks: [id: cordon-fmt, id: cordon-check, id: cordon-test]}]" \
        > repo/.pre-commit-config.yaml
      cd repo; git add -A; )" +
                         variables + " git commit -qm change");
  };
  const ProcessResult refused = commit("HEAD", "policy a{syscalls{allow opnat}}");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Has("unknown syscall 'opnat'") && Has("is released"));
  CHECK(project.Do("cat repo/-a.cordon") == "policy a { syscalls { allow opnat } }\n");
  CHECK(commit("HEAD", "policy a {}\ntest \"t\" { allow read \"/x\" }\n").status == 1);
  CHECK(commit("HEAD", "policy a {}\n").status == 0);
  CHECK_THAT(commit("HEAD~", "policy b {}\n", "PATH=$OLDPWD/bin:$PATH").err, Has("is installed"));
  CHECK(project.Work().empty());
  CHECK_THAT(commit("HEAD~", "policy c {}\n").err, Has("is built from one"));
  CHECK(project.Work() == "build\n");
}

}  // namespace
}  // namespace cordon::testing
