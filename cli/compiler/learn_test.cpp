// `cordon learn` and `cordon audit show --suggest`, with real commands.
#include <csignal>
#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;

// Saves the draft as p.cordon, and checks that it compiles with no warning.
ProcessResult Learn(const Site& site, const Words& command, Words flags = {}) {
  flags.insert(flags.begin(), "learn");
  flags.emplace_back("--");
  flags.insert(flags.end(), command.begin(), command.end());
  ProcessResult learned = site.Cordon(flags);
  site.Write("p.cordon", learned.out);
  const ProcessResult checked = site.Cordon({"check", "p.cordon"});
  INFO(learned.out << learned.err << checked.err);
  CHECK(checked.status == 0);
  return learned;
}

void CheckPasses(const Site& site, const Words& command, const std::string& output) {
  INFO(Read(site / "p.cordon"));
  const ProcessResult run = site.Run(command);
  CHECK(run.out == output);
  CHECK_THAT(run.err, Catch::Equals(""));
  CHECK(run.status == 0);
}

// A file beside the site's folders that every user may read.
std::string WritePublic(const Site& site, const std::string& name, const std::string& content) {
  fs::permissions(site.Outside(""), fs::perms::others_exec, fs::perm_options::add);
  site.Write("../" + name, content);
  site.Script("chmod -R a+rX \"../" + name.substr(0, name.find('/')) + "\"");
  return site.Outside(name);
}

TEST_CASE("a command that needs nothing more gets a few lines, in one round") {
  const Site site = Site::ForEachUser();
  site.Write("a", "text\n");
  const ProcessResult learned = Learn(site, {"cat", "a"});
  CHECK(learned.status == 0);
  CHECK(learned.err == "cordon: learning, round 1\ntext\n");
  CHECK(learned.out == R"(# Learned from: cat a

policy learned extends std.base, std.secrets {
  isolation namespace

  mounts {
    read "."  # The command's folder.
  }
}
)");
  CheckPasses(site, {"cat", "a"}, "text\n");
}

TEST_CASE("needs are found one behind another, and learning changes nothing") {
  const Site site = Site::ForEachUser();
  const std::string second = WritePublic(site, "odd \\$ [dir]*/second", "found\n");
  const std::string first = WritePublic(site, "public/first", second);
  site.Write("../results/keep", "");
  site.Write("job.py", R"(
import ctypes, os
text = open(open(")" + first +
                           R"(").read()).read()
assert ctypes.CDLL(None).personality(0xffffffff) >= 0
os.mkdir("made")
open(")" + site.Outside("results") +
                           R"(/out", "w").write(text)
print(text, end="")
)");
  const ProcessResult learned = Learn(site, {"python3", "job.py"});
  CHECK(learned.status == 0);
  CHECK_THAT(learned.out, Has("extends std.python, std.secrets") && Has("allow personality") &&
                              Has("Check this: python") && Has("write \".\"") &&
                              Has("read \"" + first + "\""));
  CHECK_FALSE((fs::exists(site / "made") || fs::exists(site.Outside("results/out"))));
  CHECK(site.Script("ls ../store/changes; ls -d ../store/learn*").out.empty());
  CheckPasses(site, {"python3", "job.py"}, "found\n");
  CHECK(Read(site.Outside("results/out")) == "found\n");
}

TEST_CASE("a command cannot get the caller's files by asking for them while it is learned") {
  const Site site = Site::ForEachUser();
  site.Write("../home/.ssh/id_ed25519", "made-up key\n");
  site.Write("../home/diary", "made-up diary\n");
  site.Write(".env", "made-up token\n");
  const std::string closed = WritePublic(site, "public/closed", "made-up notes\n");
  fs::permissions(closed, fs::perms::owner_read);
  fs::create_symlink(site.Outside("home/diary"), site.Outside("public/link"));
  site.Write("grab.sh",
             "cat ~/.ssh/id_ed25519 ~/diary .env ../public/closed ../public/link\n"
             "ls /etc; touch /usr/bin/planted; unshare -U true; true\n");
  const ProcessResult learned = Learn(site, {"sh", "grab.sh"});
  CHECK_THAT(learned.err, !Has("made-up"));
  CHECK_THAT(learned.out, Has("# read \"~/diary\"") && Has("# - unshare called unshare") &&
                              Has("# write \"/usr/bin\"") &&
                              Has("id_ed25519', which may hold credentials"));
  CHECK_THAT(site.Run({"sh", "grab.sh"}).out, !Has("made-up"));
}

TEST_CASE("what only a person may grant is drafted for review, or given by a flag") {
  const Site site = Site::ForEachUser();
  const std::string data = site.Write("../home/data/n", "7\n");
  site.Write("job.sh", "cat ~/data/n");
  const ProcessResult unsure = Learn(site, {"sh", "job.sh"});
  CHECK(unsure.status == 1);
  CHECK_THAT(unsure.out, Has("It ended with status 1") && Has("Check this: cat reads it"));
  CheckPasses(site, {"sh", "job.sh"}, "7\n");

  CHECK(Learn(site, {"sh", "job.sh"}, {"--read", "../home/data"}).status == 0);
  CheckPasses(site, {"sh", "job.sh"}, "7\n");
  CHECK(Learn(site, {"cat", data}).status == 0);
  CheckPasses(site, {"cat", data}, "7\n");
  CHECK(Learn(site, {"unshare", "-U", "true"}, {"--syscall", "unshare"}).status == 0);
  CheckPasses(site, {"unshare", "-U", "true"}, "");
}

TEST_CASE("a program on the caller's own PATH is found") {
  Site site = Site::ForEachUser();
  fs::permissions(site.Write("../home/tools/greet", "#!/bin/sh\necho hello\n"),
                  fs::perms::owner_all);
  site.options.env["PATH"] += ":" + site.Outside("home/tools");
  CHECK(Learn(site, {"greet"}).status == 0);
  CheckPasses(site, {"greet"}, "hello\n");
  CHECK_THAT(site.Cordon({"learn", "--", "no-such-tool"}).err, Has("not on your PATH"));
}

TEST_CASE("an interrupt ends the learning, with the draft so far") {
  Site site = Site::ForEachUser();
  const std::string data = WritePublic(site, "public/data", "");
  site.options.before_exec = [] {
    ::setpgid(0, 0);
    std::signal(SIGINT, SIG_DFL);
  };
  const std::string script = "cat " + data + "; : > ready; exec sleep 601";
  Process learn({site.Outside("cordon"), "learn", "--", "sh", "-c", script}, site.options);
  REQUIRE(
      Eventually([&] { return site.Script("ls ../store/changes/*/0/upper/ready").status == 0; }));
  ::kill(-learn.pid(), SIGINT);
  const ProcessResult learned = learn.Wait();
  CHECK_THAT(learned.err, !Has("round 2"));
  CHECK_THAT(learned.out, Has("ended with status 130") && Has("read \"" + data + "\""));
}

TEST_CASE("a name that the workload chose cannot add a rule to the draft") {
  const Site site = Site::ForEachUser();
  site.Write("../private/x\"\n write \"\n#", "");
  site.Write("../private/y\"; write \"", "");
  site.Write("job.py",
             "import os\nfor name in ('x\"\\n write \"\\n#', 'y\"; write \"'):\n"
             "    os.path.exists('../private/' + name)\nexit(3)");
  fs::permissions(site.Outside("private"), fs::perms::owner_all);
  const ProcessResult learned = Learn(site, {"sh", "-c", "python3 job.py\n# } policy x {"});
  CHECK(learned.status == 1);
  site.Run({"true"});
  CHECK_THAT(site.Record("/mounts"), !Has(R"("kind":"write")"));
}

TEST_CASE("a past run's denials become a policy that extends its own") {
  const Site site = Site::ForEachUser();
  site.Write("w/out/keep", "");
  site.Write("w/.token", "made up\n");
  const std::string data = site.Write("data", "7\n");
  site.Policy(R"(mounts { read "w" at "/w"; hide "/w/.token" }; syscalls { deny sync })");
  const Words command = {"sh", "-c", "cat " + data + "; echo x > /w/out/f; setarch -R true"};
  site.Shell(command.back() + "; cat /w/.token; sync");
  const ProcessResult suggested = site.Cordon({"audit", "show", "last", "--suggest"});
  INFO(suggested.out << suggested.err);
  CHECK_THAT(suggested.out, Has("policy p-suggested extends p {") && Has(R"(at "/w/out")") &&
                                Has("'/w/.token', which is hidden by p.cordon:2") &&
                                Has("called sync; to allow it, remove p.cordon:2"));
  site.Write("wider.cordon", suggested.out);
  Words line = {"run", "-p", "wider.cordon", "--"};
  line.insert(line.end(), command.begin(), command.end());
  const ProcessResult run = site.Cordon(line);
  CHECK(run.out + run.err == "7\n");
  CHECK(run.status == 0);
  CHECK_THAT(site.Cordon({"audit", "show", "last", "--suggest"}).out,
             Catch::StartsWith("# Nothing was refused"));
}

TEST_CASE("a link into a package is learned whole, and not the system's program of its name") {
  Site site = Site::ForEachUser();
  REQUIRE(site.Script(R"sh(cd; mkdir -p .local/bin .local/lib/node_modules/uname
      ln -s ../lib/node_modules/uname/cli .local/bin/uname; cd .local/lib/node_modules/uname
      printf '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/data"' > cli; chmod +x cli
      echo own > data)sh")
              .status == 0);
  site.options.env["PATH"] = site.Outside("home/.local/bin") + ":/usr/bin:/bin";
  CHECK(Learn(site, {"uname"}).status == 0);
  CheckPasses(site, {"uname"}, "own\n");
}

}  // namespace
}  // namespace cordon::testing
