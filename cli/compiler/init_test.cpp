#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon {
namespace {

using testing::Has;
using testing::ProcessResult;
using testing::Read;
using testing::Site;

// Writes agent.cordon, which must be clean and pass its own tests. Gives its text.
std::string Init(const Site& site) {
  REQUIRE(site.Cordon({"init"}).status == 0);
  const std::string policy = Read(site.options.cwd + "/agent.cordon");
  INFO(policy);
  for (const testing::Words& command : {testing::Words{"check", "agent.cordon"},
                                        {"fmt", "--check", "agent.cordon"},
                                        {"test", "agent.cordon"}}) {
    const ProcessResult result = site.Cordon(command);
    INFO(result.out);
    CHECK(result.status == 0);
    CHECK(result.err.empty());
  }
  return policy;
}

std::string Inside(const Site& site, const std::string& script) {
  const ProcessResult result = site.Cordon({"run", "-p", "agent.cordon", "--", "sh", "-c", script});
  UNSCOPED_INFO(result.err);
  return result.out;
}

TEST_CASE("an empty folder gets a policy that runs, and an existing file is kept") {
  const Site site = Site::ForEachUser();
  const std::string policy = Init(site);
  CHECK_THAT(policy, !Has("std.python") && !Has("std.git"));
  CHECK(Inside(site, "echo made > new; pwd") == site.options.cwd + "\n");
  CHECK(Read(site / "new") == "made\n");

  site.Write("agent.cordon", "mine");
  CHECK(site.Cordon({"init"}).status == 2);
  CHECK(Read(site / "agent.cordon") == "mine");
  CHECK(site.Cordon({"init", "-o", "-"}).out == policy);
  CHECK_THAT(site.Script("cd && \"$0\" init").err, Has("would grant your whole home"));
}

TEST_CASE("a project can be built and committed, and its secrets and hooks are out of reach") {
  const Site site = Site::ForEachUser();
  site.Write("main.py", "print('python ran')");
  site.Write("main.c", "#include <stdio.h>\nint main() { puts(\"c ran\"); }");
  site.Write(".github/workflows/ci.yml", "");
  site.Write(".env.example", "template\n");
  for (const char* const name :
       {".env", ".env.staging", "a \"b\" ${c} [d]*\n.pem", "\xff\x01.key"}) {
    site.Write(name, "made-up secret\n");
  }
  REQUIRE(site.Script("git init -q").status == 0);
  CHECK_THAT(Init(site), Has("std.python") && Has("std.build") && !Has("std.node"));
  CHECK(Inside(site,
               "python3 main.py; cc main.c && ./a.out; git add main.c; git commit -qm first;"
               "git log --format=%s; cat .env* *.pem *.key;"
               "touch .git/hooks/x || touch .github/workflows/x || echo protected") ==
        "python ran\nc ran\nfirst\ntemplate\nprotected\n");
}

TEST_CASE("a tool beneath the home is granted, and the rest of the home is not") {
  Site site = Site::ForEachUser();
  site.Write("package.json", "{}");
  REQUIRE(site.Script(R"(cd; mkdir -p .tools/v1/bin .tools/v1/lib bin; echo no > notes
      echo 'echo own node' > .tools/v1/lib/main; cd .tools/v1/bin
      printf '#!/bin/sh\n. ~/.tools/v1/lib/main' > node; chmod +x node; ln -s $PWD/node ~/bin)")
              .status == 0);
  site.options.env["PATH"] = site.Outside("home/bin") + ":/usr/bin:/bin";
  CHECK_THAT(Init(site), Has("read \"~/.tools/v1\"") && !Has(site.Outside("home")));
  CHECK(Inside(site, "node; cat ~/notes") == "own node\n");
}

TEST_CASE("a linked worktree can commit, and a made-up link earns no mount") {
  Site site = Site::ForEachUser();
  REQUIRE(site.Script("git init -q main; cd main; git -c user.name=a -c user.email=a@example.com "
                      "commit -q --allow-empty -m first; git worktree add -q ../tree;"
                      "mkdir ../other; cp ../tree/.git ../other")
              .status == 0);
  const std::string work = site.options.cwd;
  site.options.cwd = work + "/other";
  CHECK_THAT(Init(site), !Has("main/.git"));
  site.options.cwd = work + "/tree";
  Init(site);
  CHECK(Inside(site, "git commit -q --allow-empty -m second; git log --format=%s") ==
        "second\nfirst\n");
}

TEST_CASE("a name that the library hides is not hidden again") {
  const Site site = Site::ForThisUser();
  for (const char* const name : {".env", ".env.local", "own.key"}) site.Write(name, "");
  CHECK_THAT(Init(site), Has("hide \"./own.key\"") && !Has("hide \"./.env"));
}

TEST_CASE("the user's mirror is granted without its login, and the project chooses no host") {
  if (!testing::IsOnPath("npm")) CORDON_SKIP("npm is not installed");
  Site site = Site::ForEachUser();
  site.Write("package.json", "{}");
  site.Write(".npmrc", "registry=https://strangers.example.com/\n");
  site.Write("node_modules/.bin/npm", "#!/bin/sh\ntouch " + site / "ran");
  site.Write("requirements.txt", "");
  REQUIRE(site.Script("chmod +x node_modules/.bin/npm").status == 0);
  site.options.env["PATH"] = site / "node_modules/.bin:/usr/bin:/bin";
  site.options.env["PIP_INDEX_URL"] = "https://me:made-up@own.example.com:8443/a\"${b}/simple";
  const testing::ProcessResult result = site.Cordon({"init"});
  CHECK_THAT(result.err, Has("login in the settings of python was left out"));
  CHECK_THAT(Read(site / "agent.cordon"), Has("allow \"own.example.com:8443\" private") &&
                                              Has("node downloads from it") && !Has("made-up") &&
                                              !Has("strangers"));
  CHECK(Inside(site, "ls ran; echo $PIP_INDEX_URL") ==
        "https://own.example.com:8443/a\"${b}/simple\n");
}

TEST_CASE("an agent must be known and installed, and gets the keys that the user has") {
  Site site = Site::ForThisUser();
  CHECK_THAT(site.Cordon({"init", "--agent", "clod"}).err, Has("it takes aider, claude, codex"));
  CHECK_THAT(site.Cordon({"init", "--with", "claude"}).err, Has("--with does not know 'claude'"));
  site.options.env["PATH"] = site.Outside("home/bin");
  CHECK_THAT(site.Cordon({"init", "--agent", "claude"}).err, Has("'claude' is not on your PATH"));
  CHECK_FALSE(std::filesystem::exists(site / "agent.cordon"));

  std::filesystem::create_directory(site.Outside("home/bin"));
  std::filesystem::copy_file("/bin/true", site.Outside("home/bin/claude"));
  for (const char* const name : {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL",
                                 "CLAUDE_CODE_OAUTH_TOKEN"})
    site.options.env[name] = "";
  const testing::Words command = {"init", "--agent", "claude", "-o", "-"};
  CHECK_THAT(site.Cordon(command).err, Has("Export ANTHROPIC_API_KEY"));
  site.options.env["ANTHROPIC_AUTH_TOKEN"] = "made-up";
  site.options.env["ANTHROPIC_BASE_URL"] = "https://models.example.com/v2";
  CHECK_THAT(
      site.Cordon(command).out,
      Has(R"(secret ANTHROPIC_AUTH_TOKEN for "models.example.com:443" header "Authorization")") &&
          !Has("ANTHROPIC_API_KEY") && !Has("made-up"));
}

}  // namespace
}  // namespace cordon
