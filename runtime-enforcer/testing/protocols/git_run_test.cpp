// `fetch`, `push` and `delete`, with git and git-lfs in a sandbox and `git http-backend` outside.
#include "runtime-enforcer/testing/protocols/served_world.h"

namespace cordon::testing {
namespace {

using Catch::Matchers::VectorContains;

constexpr const char* kGitPrelude = R"(
export HOME=/tmp GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_NAME=a
export GIT_COMMITTER_EMAIL=a@example.com
cd /tmp; u=https://api.example.com:8443
change() { echo $$ "$@" >> file; git add -A; git commit -qm change; }
try() { "$@" 2>&1; echo "[$?]"; }
)";

constexpr const char* kAgentRules = R"(fetch "/acme/*"
push "/acme/app" to "refs/heads/agent/**")";

class GitWorld : public ServedWorld {
 public:
  // Each repository has the branches main and agent/old, with three commits.
  explicit GitWorld(const std::string& format = "sha1")
      : ServedWorld("/usr/bin/python3", "git_server.py") {
    Prepare("git init -q -b main --object-format=" + format + R"( first
      for n in 1 2 3; do git -C first -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m $n; done
      git -C first branch agent/old
      git clone -q --bare first bare
      for setting in 'advertisePushOptions true' 'certNonceSeed seed' 'shallowUpdate true'; do
        git -C bare config receive.$setting
      done
      mkdir git/acme git/other git/private
      for name in acme/app acme/lib other/app private/app; do cp -r bare git/$name.git; done)");
  }

  void Rules(const std::string& lines, const std::string& more = "") const {
    Network(Block(lines) + "\n" + more);
  }

  ProcessResult Git(const std::string& script, const Words& flags = {}) const {
    ProcessResult result = site.Run({"sh", "-c", kGitPrelude + script}, flags);
    UNSCOPED_INFO(result.out << result.err);
    return result;
  }

  // Each branch with its number of commits.
  std::string Branches(const std::string& repository = "acme/app") const {
    const Scratch scratch;
    Prepare("cd git/" + repository +
            R"(.git; for ref in $(git for-each-ref --format='%(refname:short)'); do
      printf '%s ' $ref:$(git rev-list --count $ref); done > )" +
            scratch / "refs");
    return Read(scratch / "refs");
  }

  Words Operations() const { return Events("http", {"verdict", "git", "repository", "refs"}); }
};

TEST_CASE("git fetches the repositories that a line names, in each version of its protocol") {
  const GitWorld world;
  world.Rules(kAgentRules);
  const ProcessResult run = world.Git(R"(
    for v in 0 1 2; do git -c protocol.version=$v clone -q $u/acme/lib.git $v && git -C $v rev-list --count HEAD; done
    git clone -q --depth 1 $u/acme/lib bare && git -C bare fetch -q --unshallow && git -C bare rev-list --count HEAD
    try git clone -q $u/other/app.git; try git -C 0 push -q origin HEAD:agent/a)");
  CHECK_THAT(run.out, Catch::StartsWith("3\n3\n3\n3\n"));
  CHECK_THAT(run.out, Has("remote: cordon: fetch /other/app at api.example.com:8443 is denied by "
                          "p.cordon:2, where no `fetch` line matches"));
  CHECK_THAT(run.out, Has("remote: cordon: push /acme/lib at api.example.com:8443 is denied"));
  CHECK_THAT(run.err, Has(R"({ fetch "/other/app" })"));
  CHECK_THAT(world.Log(), !Has("other") && !Has("receive-pack"));
  CHECK_THAT(world.Operations(), VectorContains<std::string>("allow fetch /acme/lib -"));
}

TEST_CASE("a push that is over its budget changes no ref, and git says why") {
  const GitWorld world;
  std::string block = world.Block(kAgentRules);
  world.Network(block.insert(block.find('{'), "upload 50KB "));
  const ProcessResult run = world.Git(R"(git clone -q $u/acme/app; cd app
    head -c 200000 /dev/urandom > big; change; try git push -q origin HEAD:agent/a)");
  CHECK_THAT(run.out, Has("[remote rejected]") && Has("upload") && Has("[1]"));
  CHECK(world.Branches() == "agent/old:3 main:3 ");
}

TEST_CASE("a push changes every ref or none, and git says why") {
  const std::string format = GENERATE("sha1", "sha256");
  const GitWorld world(format);
  world.Rules(kAgentRules);
  const ProcessResult run = world.Git(R"(
    git clone -q --depth 1 $u/acme/app; cd app; change
    git push -q -o ci.skip origin HEAD:agent/a/b && git push -q $u/acme/app.git HEAD:agent/c && echo pushed
    try git push -q origin HEAD:agent/d HEAD:main
    try git push -q origin :agent/old)");
  CHECK_THAT(run.out, Catch::StartsWith("pushed\n"));
  CHECK_THAT(run.out,
             Has("HEAD -> main (cordon: denied by p.cordon:2, where no `push` line matches)") &&
                 Has("HEAD -> agent/d (cordon: the whole push is denied by p.cordon:2") &&
                 Has("agent/old (cordon: denied by p.cordon:2, where no `delete` line matches)") &&
                 !Has("[0]"));
  CHECK(world.Branches() == "agent/a/b:4 agent/c:4 agent/old:3 main:3 ");
  CHECK_THAT(run.err, Has(R"({ push "/acme/app" to "refs/heads/main" })"));
  CHECK_THAT(world.Operations(),
             VectorContains<std::string>(
                 R"(deny push /acme/app ["refs/heads/main","refs/heads/agent/d"])"));
  CHECK(world.site
            .Cordon({"audit", "query", "--git", "push,delete", "--verdict", "deny", "--group-by",
                     "git,repository", "--format", "csv"})
            .out ==
        "git,repository,count,bytes_out,bytes_in\ndelete,/acme/app,1,0,0\npush,/acme/app,1,0,0\n");
  CHECK_THAT(world.site.Cordon({"audit", "show", "last"}).out,
             Has("git push /acme/app; refs refs/heads/agent/c"));

  world.Rules(kAgentRules + std::string(R"(; delete "refs/heads/agent/**" from "/acme/app")"));
  CHECK(world.Git("git clone -q $u/acme/app; git -C app push -q origin :agent/old HEAD:agent/e")
            .status == 0);
  CHECK(world.Branches() == "agent/a/b:4 agent/c:4 agent/e:3 main:3 ");
  CHECK_THAT(world.Operations(),
             VectorContains<std::string>(R"(allow delete /acme/app ["refs/heads/agent/old"])"));
}

TEST_CASE("large, signed and compressed pushes are judged, in HTTP/1 and HTTP/2") {
  const GitWorld world;
  world.Rules(kAgentRules);
  const ProcessResult run = world.Git(R"sh(
    git clone -q $u/acme/app; cd app
    printf '#!/bin/sh\ncat > /dev/null; printf "\\n[GNUPG:] SIG_CREATED \\n" >&2
      printf -- "-----BEGIN PGP SIGNATURE-----\\n\\nAAAA\\n-----END PGP SIGNATURE-----\\n"' > ../sign
    chmod +x ../sign; git config gpg.program /tmp/sign
    for v in 1.1 2; do
      git config http.version HTTP/$v
      head -c 3000000 /dev/urandom > big; change
      git push -q origin HEAD:main 2>&1 | grep -c 'cordon: denied'
      git push -q origin HEAD:agent/large$v
    done
    git push -q --signed origin HEAD:main 2>&1 | grep -c 'cordon: denied'
    git push -q --signed origin HEAD:agent/signed
    for ref in main agent/gzip; do
      line="0000000000000000000000000000000000000000 $(git rev-parse HEAD) refs/heads/$ref"
      { printf '%04x%s\0report-status0000' $((${#line} + 18)) "$line"; git pack-objects -q --stdout < /dev/null; } |
        gzip | curl -s --data-binary @- -H Content-Encoding:gzip \
          -H Content-Type:application/x-git-receive-pack-request $u/acme/app/git-receive-pack | grep -ao '.. refs.*'
    done)sh");
  CHECK(run.out ==
        "1\n1\n1\nng refs/heads/main cordon: denied by p.cordon:2, where no `push` line "
        "matches\nok refs/heads/agent/gzip\n");
  CHECK(world.Branches() ==
        "agent/gzip:5 agent/large1.1:4 agent/large2:5 agent/old:3 agent/signed:5 main:3 ");
  CHECK_THAT(world.Log(), Has("git-receive-pack chunked") && Has("git-receive-pack gzip"));
  CHECK_THAT(world.Events("http", {"verdict", "git", "http_version"}),
             VectorContains<std::string>("deny push 1.1") &&
                 VectorContains<std::string>("deny push 2") &&
                 VectorContains<std::string>("allow push 2"));
}

TEST_CASE("HTTP lines and the dumb protocol are no way round the git lines") {
  const GitWorld world;
  world.Rules(kAgentRules + std::string(R"(; GET, POST, PUT "/**")"));
  const ProcessResult run = world.Git(R"(
    git clone -q $u/acme/app; cd app; change
    git push -q origin HEAD:main 2>&1 | grep -c 'cordon: denied'
    GIT_SMART_HTTP=0 git ls-remote origin 2>&1 | grep -c 'dumb protocol'
    id=$(git rev-parse origin/main | sed 's|..|&/|')
    status() { curl -s -o /dev/null -w '%{http_code} ' "$@"; }
    for path in other/app.git/HEAD other/app/objects/$id other/app/objects/info/packs other/app/info/refs; do
      status $u/$path
    done
    status -T file $u/acme/app.git/refs/heads/main
    for path in git-receive-pack/ 'git-receive-pack;a' git-%72eceive-pack GIT-RECEIVE-PACK git-receive-pack?a; do
      status -H Content-Type:application/x-git-receive-pack-request -d 0000PACK "$u/acme/app/$path"
    done
    status $u/page)");
  CHECK(run.out == "1\n1\n400 400 400 400 400 403 403 400 403 400 404 ");
  CHECK_THAT(world.Log(),
             !Has("other") && !Has("PUT") && !Has("POST /acme/app/git-r") && Has("GET /page"));
  CHECK(world.Branches() == "agent/old:3 main:3 ");
}

TEST_CASE(
    "an approver sees the repository and the refs, and the secret goes only with what is "
    "approved") {
  GitWorld world;
  world.site.options.env["API_TOKEN"] = kToken;
  world.Rules(R"(ask fetch "/private/app"; push "/private/app" to "refs/heads/agent/**"
                 ask push "/private/app" to "refs/heads/main", "refs/heads/release")",
              R"(secret API_TOKEN for "api.example.com:8443")");
  const ProcessResult run = world.Git(R"(
    git clone -q https://agent:$API_TOKEN@api.example.com:8443/private/app.git; cd app
    head -c 2000000 /dev/urandom > big; change
    try git push -q origin HEAD:release HEAD:agent/a
    git push -q origin HEAD:main HEAD:agent/b)",
                                      Approver(world.site, "release"));
  CHECK(run.status == 0);
  CHECK_THAT(run.out, Has("HEAD -> release (cordon: the whole push is denied by p.cordon:4, whose "
                          "`ask` was not approved)"));
  CHECK(world.Branches("private/app") == "agent/b:4 agent/old:3 main:4 ");
  CHECK(world.site.Events({"subject", "repository", "refs", "answer"}, "approval") ==
        Words{"fetch /private/app - once", R"(push /private/app ["refs/heads/release"] no)",
              R"(push /private/app ["refs/heads/main"] once)"});
  CHECK_THAT(Read(world.site / "asked"),
             Has("push api.example.com:8443/private/app to refs/heads/main from "));
  CHECK_THAT(world.Events("http", {"verdict", "git", "secret"}),
             VectorContains<std::string>("allow push API_TOKEN") &&
                 VectorContains<std::string>("deny push -"));
}

TEST_CASE("a reload decides again a push that waits for its approver") {
  const GitWorld world;
  world.Rules(kAgentRules);
  world.site.Write("tighter.cordon", Read(world.site / "p.cordon"));
  world.Rules(R"(fetch "/acme/app"; ask push "/acme/app" to "refs/heads/main")");
  Process run(
      world.site.RunLine(
          {"sh", "-c",
           kGitPrelude + std::string("git clone -q $u/acme/app; cd app; change; try git push -q")}),
      world.site.options);
  REQUIRE(
      Eventually([&] { return Has("refs/heads/main").match(world.site.Cordon({"approve"}).out); }));
  CHECK(world.site.Cordon({"reload", "last", "-p", "tighter.cordon"}).status == 0);
  CHECK_THAT(run.Wait().out, Has("main (cordon: denied by tighter.cordon:2") && Has("[1]"));
  CHECK(world.Branches() == "agent/old:3 main:3 ");
  CHECK(world.site.Events({"answer"}, "approval") == Words{"withdrawn"});
}

TEST_CASE("a grant to push lapses, while another rule's grant to fetch stands") {
  const GitWorld world;
  world.site.Write("shared/private", "made-up\n");
  world.Rules(
      R"(fetch "/acme/app")",
      R"(allow "api.example.com:8443" until read "/shared/private" { push "/acme/app" to "refs/**" })");
  const ProcessResult run = world.Git(R"(
    git clone -q $u/acme/app; cd app; change; git push -q
    change $(cat /shared/private); try git push -q; git fetch -q)");
  CHECK(run.status == 0);
  CHECK_THAT(run.out, Has("remote: cordon: push /acme/app") && Has("lapsed") && Has("[128]"));
  CHECK(world.Branches() == "agent/old:3 main:4 ");
}

TEST_CASE("LFS downloads with `fetch`, and uploads and locks with `push`") {
  if (!IsOnPath("git-lfs")) CORDON_SKIP("it needs git-lfs");
  const GitWorld world;
  world.Rules(
      R"(fetch "/acme/*"; push "/acme/app" to "refs/heads/agent/**"; ask push "/other/app" to "refs/heads/*")");
  const ProcessResult run = world.Git(R"(
    git lfs install --skip-repo > /dev/null; git clone -q $u/acme/app.git; cd app
    git lfs track '*.bin' > /dev/null; echo large > a.bin; echo larger > b.bin; change
    git push -q origin HEAD:agent/a > /dev/null
    git clone -q -b agent/a $u/acme/app.git ../again; cat ../again/a.bin
    git lfs lock a.bin; try git lfs unlock --force a.bin; git lfs unlock a.bin
    git remote add lib $u/acme/lib.git; git remote add other $u/other/app.git
    try git lfs push --all lib; try git lfs lock -r lib b.bin
    curl -s -T a.bin $u/acme/lib.git/info/lfs/objects/$(sha256sum a.bin | cut -c-64)
    git push -q other HEAD:next > /dev/null)",
                                      Approver(world.site, "nothing"));
  CHECK(run.status == 0);
  CHECK_THAT(run.out,
             Catch::StartsWith("large\nLocked a.bin\n") && Has("Unlocked a.bin") && !Has("[0]"));
  CHECK_THAT(run.out,
             Has("no `delete` line matches") && Has("batch response: cordon: push /acme/lib at"));
  CHECK_THAT(world.Log(), Has("PUT /acme/app.git/info/lfs/objects/") && Has("PUT /other/") &&
                              !Has("lib.git/info/lfs"));
  CHECK(world.site.Events({"path", "refs"}, "approval") ==
        Words{"/other/app.git/info/lfs/objects/batch -",
              R"(/other/app.git/git-receive-pack ["refs/heads/next"])"});
}

}  // namespace
}  // namespace cordon::testing
