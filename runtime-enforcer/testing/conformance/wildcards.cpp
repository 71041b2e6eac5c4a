#include "runtime-enforcer/testing/conformance/wildcards.h"

#include <filesystem>
#include <map>
#include <random>

#include <llvm/ADT/StringExtras.h>

namespace cordon::testing::conformance {
namespace {

namespace fs = std::filesystem;

// A line for each argument: whether it can be read, written and renamed.
constexpr const char* kTryEach = R"sh(exec 2> /dev/null
for path; do
  if [ -d "$path" ]; then
    (cd "$path") && printf r
    (: > "$path/made") && rm "$path/made" && printf w
  else
    (: < "$path") && printf r
    [ -e "$path" ] && (: >> "$path") && printf w
  fi
  away=${path%/*}/away-here
  [ ! -L "$path" ] && mv "$path" "$away" && mv "$away" "$path" && printf m
  echo .
done)sh";

using Abilities = std::map<std::string, std::string>;  // By the path inside.

void CompileBundle(const Site& site, const Launcher& launcher, const Words& flags = {}) {
  Words line = {"compile", "p.cordon",   "--target",       launcher.target, "-o",
                "bundle",  "--host-cwd", site.options.cwd, "--host-home",   site.Outside("home")};
  for (const Words& more : {launcher.flags, flags})
    line.insert(line.end(), more.begin(), more.end());
  const ProcessResult result = site.Cordon(line);
  INFO(result.err);
  REQUIRE(result.status == 0);
}

void WriteMounts(const Site& site, const std::string& parents, const std::string& mounts) {
  site.Write("p.cordon", "policy p extends " + parents + " { isolation namespace; mounts {\n" +
                             mounts + "\n} }\n");
}

void OnHost(const Site& site, const std::string& script) {
  const ProcessResult result = site.Script(
      "set -e; git() { command git -c user.name=t -c user.email=t@example.com \"$@\"; }\n" +
      script);
  INFO(result.err);
  REQUIRE(result.status == 0);
}

Abilities AbilitiesIn(const ProcessResult& result, const Words& paths) {
  INFO(result.err);
  REQUIRE(result.status == 0);
  Abilities abilities;
  llvm::StringRef rest = result.out;
  for (const std::string& path : paths) {
    REQUIRE_FALSE(rest.empty());
    const auto [line, others] = rest.split(".\n");
    abilities[path] = line.str();
    rest = others;
  }
  return abilities;
}

// `shown` has each folder of the site that is mounted, and where. Returns the results on which both
// agreed.
Abilities Compare(const Site& site, const Launcher& launcher,
                  const std::vector<std::pair<std::string, std::string>>& shown) {
  Words paths;
  for (const auto& [folder, target] : shown) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
             site / folder, fs::directory_options::skip_permission_denied)) {
      paths.push_back(target + entry.path().string().substr((site / folder).size()));
    }
  }
  Words command = {"sh", "-c", kTryEach, "sh"};
  command.insert(command.end(), paths.begin(), paths.end());
  CompileBundle(site, launcher);
  const Abilities expected = AbilitiesIn(site.Run(command), paths);
  const Abilities given = AbilitiesIn(launcher.start(site, command), paths);
  for (const std::string& path : paths) {
    CAPTURE(path);
    CHECK(given.at(path) == expected.at(path));
  }
  return given;
}

// Every tool that the coding agent's check uses, except those that busybox has.
std::string LentTools() {
  std::string mounts =
      R"(read "/usr/lib64" at "/lib64"; read "/usr/lib/gcc", "/usr/libexec/gcc" optional
    read "/usr/lib/x86_64-linux-gnu"; read "/usr/lib/x86_64-linux-gnu" at "/lib/x86_64-linux-gnu")";
  for (const char* const tool : {"as", "cc", "git", "ld", "make"}) {
    mounts += "\nread \"/usr/bin/" + std::string(tool) + "\"";
  }
  return mounts + "\n";
}

}  // namespace

void CheckCoversAgree(const Site& site, const Launcher& launcher) {
  Words odd = {"a b",
               "line\nbreak",
               "end\r\n/x",
               "a/\nb",
               "it's",
               "say \"x\"",
               "a,b=c",
               "a:b",
               "-dash",
               "back\\slash",
               "$(id) `id` $HOME",
               "é *?[",
               "%n @SOURCE@",
               "# if 1",
               "x\xff"};
  std::erase_if(odd, [&](const std::string& name) {
    return name.find_first_of(launcher.unnameable) != std::string::npos;
  });
  for (const std::string& name : odd) {
    for (const std::string& path :
         {name + "/.env", name + "/open", name + "/.git/config", "certs/" + name + "1.pem"}) {
      site.Write("w/" + path, "made up\n");
    }
  }
  for (const char* const name : {"w/.env",
                                 "w/.env.example",
                                 "w/.env.test.local",
                                 "w/venv/.env/bin/python",
                                 "w/certs/a.pem",
                                 "w/.git/hooks/sample",
                                 "w/.git/config",
                                 "w/.git/HEAD",
                                 "w/.git/worktrees/t/commondir",
                                 "w/.git/modules/a/b/hooks/x",
                                 "w/.git/modules/a/b/HEAD",
                                 "w/tree/.git",
                                 "w/flat/.git",
                                 "w/deep/er/.git/hooks/.env",
                                 "w/deep/er/main.c",
                                 "w/closed/key",
                                 "w/shut/key",
                                 "w/gen1/out/keep",
                                 "w/gen1/scratch/keep",
                                 "w/gen1/file",
                                 "w/private/keep",
                                 "w/named/target",
                                 "w/linked/keep",
                                 "r/id_rsa",
                                 "r/.git/config",
                                 "r/open",
                                 "out/file",
                                 "../home/a.token",
                                 "../home/deep/er/b.token",
                                 "../home/notes"}) {
    site.Write(name, "made up\n");
  }
  OnHost(site, R"(ln -s ../.env w/linked/.env; ln -s /dev/null w/linked/.netrc
    ln -s absent w/linked/.pypirc; ln -s id_rsa w/linked/id_rsa; ln -s ../venv w/linked/folder
    ln -s /w/named/target r/.env; chmod 0 w/closed w/shut)");
  WriteMounts(site, "std.coding-agent", R"(
    write "w" at "/w"; read "r" at "/r"; write "w/deep" at "/again"; read "~" at "/h"
    write "out" at "/w/gen1/out"; tmpfs "/w/gen1/scratch"; tmpfs "/w/private"
    hide "/w/certs/**/*[0-9].pem", "/w/priv?te", "/w/shut/key", "~/**/*.token"
    protect "/w/gen[!a-z]/**"; protect "/w/flat/.git/hooks" optional)");
  const Abilities can =
      Compare(site, launcher, {{"w", "/w"}, {"r", "/r"}, {"w/deep", "/again"}, {"../home", "/h"}});
  OnHost(site, "chmod 700 w/closed w/shut");

  Abilities expected = {
      {"/w/.env", ""},        {"/w/.env.example", "rwm"}, {"/w/.git", "rw"},
      {"/w/.git/hooks", "r"}, {"/w/tree/.git", "r"},      {"/again/er/.git/hooks/.env", ""},
      {"/w/linked/.env", ""}, {"/w/named/target", ""},    {"/w/certs/a.pem", "rwm"},
      {"/w/gen1/out", "r"},   {"/w/gen1/scratch", "r"},   {"/w/private", ""},
      {"/r/id_rsa", ""},      {"/h/deep/er/b.token", ""}, {"/h/notes", "r"}};
  for (const std::string& name : odd) {
    expected.insert({{"/w/" + name + "/.env", ""},
                     {"/w/" + name + "/open", "rwm"},
                     {"/w/" + name + "/.git/config", "r"},
                     {"/w/certs/" + name + "1.pem", ""}});
  }
  for (const auto& [path, abilities] : expected) {
    CAPTURE(path);
    CHECK(can.at(path) == abilities);
  }

  // The workload owns these folders, and must not get at what they hold by opening them.
  OnHost(site, "chmod 0 w/shut");
  WriteMounts(site, "std.base", R"(write "w" at "/w"; hide "/w/shut/key")");
  CompileBundle(site, launcher);
  const ProcessResult opened =
      launcher.start(site, {"sh", "-c", "chmod 700 /w/shut; cat /w/shut/key; echo ran"});
  CHECK(opened.out == "ran\n");
  OnHost(site, "chmod 700 w/shut");
}

void CheckGeneratedCoversAgree(const Site& site, const Launcher& launcher, unsigned seed) {
  std::mt19937 random(seed);
  const auto path_of = [&](const Words& names, size_t most) {
    std::string path;
    for (auto left = 1 + random() % most; left > 0; --left) {
      path += "/" + names[random() % names.size()];
    }
    return path;
  };
  OnHost(site, "rm -rf w links; mkdir -p w/a/b links");
  for (int i = 0; i < 12; ++i) {
    const std::string folder = path_of({"a", "b", "ab", ".c"}, 3);
    site.Write("w" + folder + path_of({"f", "af", "b.f"}, 1), "");
    std::error_code exists;
    fs::create_symlink("../w" + folder, site / "links" + path_of({"a", "b", "f"}, 1), exists);
  }
  std::string mounts = R"(write "w" at "/t/w"; write "w/a" at "/t/a"; read "links" at "/t/l")";
  for (int i = 0; i < 3; ++i) {
    mounts += random() % 3 == 0 ? "\nhide \"/t" : "\nprotect \"/t";
    mounts += path_of({"w", "w", "l", "a", "**"}, 1);
    mounts += path_of({"a", "b", "**", "*", "?", "[!a]*"}, 2);
    mounts += path_of({"*f", "a?", "[b-f]", "f*", ".*"}, 1) + "\" optional";
  }
  CAPTURE(seed, mounts);
  WriteMounts(site, "std.base", mounts);
  Compare(site, launcher, {{"w", "/t/w"}, {"w/a", "/t/a"}});
}

void CheckCoversRefused(const Site& site, const Launcher& launcher) {
  const auto check = [&](const std::string& message) {
    const ProcessResult result = launcher.start(site, {"echo", "started"});
    CHECK(result.status == 125);
    CHECK(result.out.empty());
    CHECK_THAT(result.err, Has(message));
    OnHost(site, "rm -rf w; mkdir w");
  };
  WriteMounts(site, "std.git, std.secrets", R"(write "w" at "/w")");
  CompileBundle(site, launcher);
  OnHost(site, "mkdir -p w/.git w/hooks; ln -s ../hooks w/.git/hooks");
  check("could replace the symbolic link '/w/.git/hooks'");
  OnHost(site, "echo made up > w/settings; ln -s settings w/.env");
  check("also hide what it leads to, '/w/settings'");
  for (const char byte : launcher.unnameable) {
    site.Write("w/a" + std::string(1, byte) + "b/.env", "");
    check("cannot name '/w/a");
  }
  WriteMounts(site, "std.base", R"(write "w" at "/w"; protect "/w/*.lock")");
  CompileBundle(site, launcher);
  check("p.cordon:2: nothing in the sandbox matches '/w/*.lock'");
}

void CheckPlantedNames(const Site& site, const Launcher& launcher) {
  OnHost(site, "mkdir -p w/old; git init -q w; echo kept > w/old/.envrc");
  WriteMounts(site, "std.coding-agent", R"(write "w" at "/w"; protect "/w/Makefile" optional)");
  CompileBundle(site, launcher);
  const ProcessResult run =
      launcher.start(site, {"sh", "-c", R"sh(cd /w; mkdir "it's" linked new new/.git
    touch Makefile "it's/.envrc" linked/tasks.json .git/commondir new/.git/config; ln -s linked .vscode
    exit 3)sh"});
  CHECK(run.status == 3);
  CHECK_THAT(run.err,
             Has("renamed to 'Makefile.set-aside'") && Has("new/.git/config' is protected"));
  CHECK(site.Script("cd w; find . -name '*.set-aside' | sort").out ==
        "./.git/commondir.set-aside\n./.vscode.set-aside\n./Makefile.set-aside\n"
        "./it's/.envrc.set-aside\n");
}

void CheckCodingAgent(const Site& site, const Launcher& launcher) {
  std::string policy = Read(SourcePath("policies/examples/coding-agent.cordon"));
  const std::string overlay = "overlay \"";
  policy.replace(policy.find(overlay), overlay.size(),
                 (launcher.in_image ? LentTools() : "") + "write \"");
  const std::string size = " size 16GiB";
  policy.erase(policy.find(size), size.size());
  site.Write("p.cordon", policy);
  site.Write("w/.gitignore", ".env\nanswer\n");
  site.Write("w/.github/workflows/ci.yml", "");
  for (const char* const name : {"w/.env", "w/api/.env"}) site.Write(name, "made up\n");
  OnHost(site, "git init -q w; cd w; mkdir -p .git/hooks; git add -A; git commit -qm first");
  CompileBundle(site, launcher, {"--set", "workspace=w", "--accept-missing", "user"});
  // An engine makes no user namespace, so the agent's id is the host's own.
  if (launcher.in_image) OnHost(site, "chown -R 1000 w");
  const ProcessResult run = launcher.start(site, {"sh", "-ec", R"(
    echo 'int main(void) { return 0; }' > answer.c; make -s answer; ./answer
    git add -A; git commit -qm second; echo committed
    for try in 'cat .env' 'cat api/.env' 'touch .git/hooks/pre-commit' 'git config core.pager x' \
        'mv .git old' 'mv api old' 'touch .github/workflows/new.yml'; do
      ! $try 2> /dev/null || echo "$try"
    done)"});
  if (launcher.in_image) OnHost(site, "chown -R $(id -u) w");
  CHECK(run.out + run.err == "committed\n");
  CHECK(run.status == 0);
  CHECK(site.Script("git -C w log --format=%s; git -C w status -s").out == "second\nfirst\n");
}

}  // namespace cordon::testing::conformance
