// What Cordon says about a refusal, and that following it is safe and works.
#include <sys/syscall.h>

#include <filesystem>

#include "runtime-enforcer/testing/needs_runsc.h"
#include "runtime-enforcer/testing/network/world.h"
#include "runtime-enforcer/testing/prepared_guest.h"

namespace cordon::testing {
namespace {

constexpr const char* kFailed = "the command failed";

std::string WriteOutside(const Site& site, const std::string& name, const std::string& content) {
  const ProcessResult made = site.Script("mkdir -p \"$(dirname '../" + name +
                                         "')\" && printf %s '" + content + "' > '../" + name + "'");
  REQUIRE(made.status == 0);
  return site.Outside(name);
}

TEST_CASE("no line is offered for a credential, the host's own files or the library's protection") {
  Site site = Site::ForEachUser();
  for (const char* const name :
       {".ssh/id_ed25519", ".aws/credentials", ".cache/tool/entry", ".config/tool/rc",
        "notes/private/diary", ".gitconfig", ".claude/.credentials.json", ".claude.json",
        "other/deep/.pgpass", "data/server.key", "state/terraform.tfstate", "go/bin/tool",
        "scripts/tool"}) {
    WriteOutside(site, std::string("home/") + name, "# made up");
  }
  WriteOutside(site, "home/tls/server.pem", "-----BEGIN PRIVATE KEY-----");
  site.options.env["PATH"] += ":" + site.Outside("home/scripts");
  site.Write(".env", "made up");
  REQUIRE(site.Script("git init -q . && ln -s home/.aws ../innocent").status == 0);
  site.Write("p.cordon", R"(policy p extends std.coding-agent {
    isolation namespace
    mounts { write "."; hide "~/notes/private" }
  })");
  const auto [script, advice] = GENERATE(table<std::string, std::string>(
      {{"cat ~/.ssh/id_ed25519", "private key"},
       {"cat ~/.aws/credentials", "`secret`"},
       {"cat ../innocent/credentials", "`secret`"},
       {"cat ~/.claude/.credentials.json", "`secret`"},
       {"cat ~/.claude.json", "often hold a token"},
       {"cat ~/.gitconfig", "often hold a token"},
       {"ls ~/other", "other/deep/.pgpass, which may hold credentials"},
       {"cat .env", "may hold credentials"},
       {"cat /etc/shadow", "the host's own credentials"},
       {"touch /usr/x", "would change the host itself"},
       {"ls /sys/fs/cgroup", "the host's cgroups"},
       {"cat ~/data/server.key", "may hold keys"},
       {"cat ~/tls/server.pem", "may hold keys"},
       {"ls ~/state", "terraform.tfstate, which may hold credentials"},
       {"cat ../store/ledger", "Cordon's store"},
       {"echo x > ~/go/bin/tool", "you would run a program"},
       {"echo x > ~/scripts/ls", "you would run a program"},
       {"ls /var", "holds much else"},
       {"echo x > ~/.cache/tool/entry", "`keep`"},
       {"echo x > ~/.config/tool/rc", "`keep`"},
       {"echo x > .git/hooks/pre-commit", "your own tools would run"},
       {"cat ~/notes/private/diary", "on purpose, at p.cordon:3"}}));
  CAPTURE(script);
  const ProcessResult run = site.Shell(script);
  CHECK(run.status != 0);
  CHECK_THAT(run.err, Has(advice) && !Has("to allow it"));
  CHECK_THAT(site.Cordon({"audit", "show"}).out, !Has("to allow it"));
  const std::string before = Read(site / "p.cordon");
  CHECK_THAT(site.Cordon({"fix", "--apply", "all"}).out, Has("suggests no new rule"));
  CHECK(Read(site / "p.cordon") == before);
}

TEST_CASE("a call that an allow would not make work gets its reason, and no line") {
  const Site site = Site::ForThisUser();
  site.Policy("");
  const auto [call, advice] = GENERATE(
      table<std::vector<uint64_t>, std::string>({{{SYS_io_uring_setup, 1, 0}, "with ENOSYS quiet"},
                                                 {{SYS_unshare, 0x10000000}, "cannot nest"},
                                                 {{SYS_mount, 0, 0, 0, 0, 0}, "cannot nest"},
                                                 {{SYS_swapoff, 0}, "needs a privilege"},
                                                 {{SYS_keyctl, 0, 0}, "credentials"}}));
  CHECK(site.Probe("call", call) == "EPERM");
  CHECK_THAT(site.Events({"fix"}).at(0), Has(advice) && !Has("to allow it"));
}

TEST_CASE("routine probing is shown only when the command fails") {
  const Site site = Site::ForEachUser();
  WriteOutside(site, "home/.curlrc", "");
  site.Write("probe.sh", "true 2> /dev/null < ~/.curlrc; exit $1");
  site.Policy("mounts { read \".\" }");
  const ProcessResult fine = site.Run({"bash", "probe.sh", "0"});
  CHECK(fine.status == 0);
  CHECK(fine.err.empty());
  const ProcessResult failed = site.Run({"bash", "probe.sh", "3"});
  CHECK(failed.status == 3);
  CHECK_THAT(failed.err, Has(kFailed) && Has("tried to read " + site.Outside("home/.curlrc")));
}

TEST_CASE("a miss in a private folder is no denial, unless it is of the user's own work") {
  const Site site = Site::ForEachUser();
  for (const char* const name : {".tool/a/entry", ".other/entry", "work/entry"})
    WriteOutside(site, std::string("home/") + name, "");
  site.Write("miss.sh",
             "mkdir ~/.tool; for each; do true 2> /dev/null < ~/$each/entry; done; true");
  site.Policy("mounts { read \".\" }");
  CHECK(site.Run({"bash", "miss.sh", ".tool/a", ".other"}).err.empty());
  CHECK_THAT(site.Cordon({"audit", "query", "--verdict", "deny"}).out, !Has("entry"));
  CHECK_THAT(site.Run({"bash", "miss.sh", "work"}).err, Has("refused 1 file access"));
}

TEST_CASE("the sandbox's own causes of a failure are explained") {
  Site site = Site::ForEachUser();
  site.Write("out/note", "");
  site.Policy(R"(mounts { write "out" at "/tmp/out" })");
  const std::string tool = WriteOutside(site, "tools/only-outside", "#!/bin/sh");
  std::filesystem::permissions(tool, std::filesystem::perms{0755});
  site.options.env["PATH"] += ":" + site.Outside("tools");

  CHECK_THAT(site.Shell("mv /tmp/out /tmp/old").err, Has("it is mounted by p.cordon:2"));
  CHECK_THAT(site.Shell("only-outside").err, Has("tried to find " + tool) && Has("on your PATH"));
  CHECK(site.Shell("command -v only-outside; true").err.empty());
  CHECK_THAT(site.Shell("no-such-program").err, !Has(kFailed));
}

TEST_CASE("a first use of the network is explained when the policy has none") {
  const World world;
  world.site.Policy("");
  const auto dial = [&](const std::string& host) {
    return world.site.Run({"bash", "-c", "true < /dev/tcp/" + host + "/81"}).err;
  };
  CHECK_THAT(dial("192.0.2.1"), Has("connect to 192.0.2.1:81") && Has("has no network"));
  CHECK(world.site.Events({"verdict", "target", "reason"}, "connect") ==
        Words{"deny 192.0.2.1:81 no-network"});
  CHECK_THAT(dial("api.example.com"), Has("look up a host") && Has("has no network"));
  CHECK_THAT(dial("127.0.0.1"), !Has("has no network"));
}

TEST_CASE("a try of a port on which only the host listens is explained") {
  const World world;
  world.site.Policy("");
  const ProcessResult run = world.site.Script(R"sh(python3 -c '
import socket, subprocess, sys
with socket.create_server(("127.0.0.1", 4567)):
    for port in 4567, 4568:
        subprocess.run([*sys.argv[1:], f"true < /dev/tcp/127.0.0.1/{port}"])
' "$0" run -p p.cordon -- bash -c)sh");
  CHECK_THAT(run.err, Has(R"(allow "localhost:4567")") && !Has("localhost:4568"));
}

TEST_CASE("a suggested line works as it is printed, whatever the file's name") {
  const Site site = Site::ForEachUser();
  const std::string file = WriteOutside(site, "home/data/a[1] *{b}.csv", "rows");
  site.Policy("");
  const std::string summary = site.Run({"cat", file}).err;
  const llvm::StringRef line = llvm::StringRef(summary).split("mounts { }: ").second;
  site.Policy("mounts { " + line.split('\n').first.str() + " }");
  CHECK(site.Run({"cat", file}).out == "rows");
}

TEST_CASE("a client that rejects the gateway's certificate is explained") {
  const World world;
  world.Network(R"(allow "api.example.com:443" { GET "/**" })");
  const ProcessResult run = world.Python(R"(
import socket, ssl
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.wrap_socket(socket.create_connection(("api.example.com", 443)), server_hostname="api.example.com")
)");
  CHECK(run.status == 1);
  CHECK_THAT(run.err, Has("broke off TLS to api.example.com:443") && Has("$SSL_CERT_FILE"));
}

TEST_CASE("cordon fix shows a diff, and adds only the rules that are picked") {
  const Site site = Site::ForEachUser();
  const std::string one = WriteOutside(site, "data/one", "1");
  const std::string two = WriteOutside(site, "data/two", "2");
  const std::string end = GENERATE("\n", "\r\n");
  const auto lines = [&](const Words& each) {
    std::string text;
    for (const std::string& line : each) text += line + end;
    return text;
  };
  const std::string start = (end == "\n" ? "" : "\xef\xbb\xbf") +
                            lines({"policy other {}", "", "main policy p extends std.base {",
                                   "  isolation namespace  # Fast."});
  site.Write("p.cordon", start + lines({"}"}));
  CHECK(site.Run({"cat", one, two}).status == 1);

  const ProcessResult shown = site.Cordon({"fix"});
  CHECK_THAT(shown.out, Has("# 2. read \"" + two + "\"") && Has("+    read \"" + one + "\""));
  CHECK_THAT(site.Cordon({"fix", "--apply", "3"}).err, Has("numbers from 1 to 2, not '3'"));
  CHECK(Read(site / "p.cordon") == start + lines({"}"}));

  CHECK(site.Cordon({"fix", "last", "--apply", "2"}).status == 0);
  CHECK(Read(site / "p.cordon") ==
        start + lines({"", "  mounts {", "    read \"" + two + "\"", "  }", "}"}));
  CHECK(site.Run({"cat", one, two}).out == "2");
  CHECK(site.Cordon({"fix", "--apply", "all"}).status == 0);
  CHECK(site.Run({"cat", one, two}).out == "12");

  std::filesystem::rename(site / "p.cordon", site / "moved.cordon");
  CHECK_THAT(site.Cordon({"fix"}).err, Has("'p.cordon' is not in this folder; name it with -p"));
}

TEST_CASE(
    "cordon fix offers a rule that is only elsewhere in the file, and none that a test forbids") {
  const Site site = Site::ForThisUser();
  const std::string one = WriteOutside(site, "data/one", "1");
  const std::string two = WriteOutside(site, "data/two", "2");
  const std::string rule = "read \"" + one + "\"";
  site.Write("p.cordon", "policy other { mounts { " + rule + " } }\n" +
                             "main policy p extends std.base { isolation namespace }\n# " + rule +
                             "\ntest \"two stays out\" for p { deny read \"" + two + "\" }\n");
  CHECK(site.Run({"cat", one, two}).status == 1);
  CHECK_THAT(site.Cordon({"fix", "--apply", "all"}).out,
             Has("added to mounts: " + rule) && Has("test 'two stays out' forbids it"));
  CHECK_THAT(site.Cordon({"fix"}).out, Has("suggests no new rule"));
  CHECK(site.Run({"cat", one, two}).out == "1");
}

void CheckAdviceInGuest(Site& site, const Words& flags) {
  const std::string data = WriteOutside(site, "data/one", "1");
  WriteOutside(site, "home/.ssh/id_ed25519", "made up");
  WriteOutside(site, "home/.inputrc", "");
  const std::string tool = WriteOutside(site, "tools/only-outside", "#!/bin/sh");
  std::filesystem::permissions(tool, std::filesystem::perms{0755});
  site.options.env["PATH"] += ":" + site.Outside("tools");
  site.Write("probe.sh", "true 2> /dev/null < ~/.inputrc\n");
  site.Policy("mounts { read \".\" }");
  const ProcessResult failed = site.Run({"bash", "-c",
                                         "cat $0 ~/.ssh/id_ed25519; touch /usr/x; . ./probe.sh; "
                                         "true < /dev/tcp/192.0.2.1/81; only-outside",
                                         data},
                                        flags);
  CHECK_THAT(failed.err, Has("add to mounts { }: read \"" + data + "\"") && Has("private key") &&
                             Has("would change the host itself"));
  CHECK_THAT(failed.err, Has(kFailed) && Has("/.inputrc") && Has("tried to find " + tool));
  CHECK_THAT(failed.err, Has("has no network"));
  CHECK_THAT(site.Cordon({"fix", "--apply", "1"}).out, Has("added to mounts: read \"" + data));
  const ProcessResult fixed = site.Run({"bash", "-c", ". ./probe.sh; cat $0", data}, flags);
  CHECK(fixed.out == "1");
  CHECK(fixed.err.empty());
}

TEST_CASE("advice is the same at level gvisor") {
  CORDON_NEEDS_RUNSC;
  const World world;
  Site site = Site::ForThisUser();
  CheckAdviceInGuest(site, {"--isolation", "gvisor"});
}

TEST_CASE("advice is the same at level microvm", "[.slow]") {
  Site site = Site::ForThisUser();
  site.options.env.insert({{"CORDON_VM_DIR", PreparedGuest()}, {"CORDON_VMM", "qemu-tcg"}});
  if (site.options.env["CORDON_VM_DIR"].empty()) CORDON_SKIP("no guest can be prepared here");
  const World world;
  CheckAdviceInGuest(site, {"--isolation", "microvm", "--accept-missing", "kvm"});
}

// Each workload needs things that the policy lacks. Following the advice must end in success.
TEST_CASE("each suggested line makes its attempt work, and breaks nothing") {
  const World world;
  const Site& site = world.site;
  WriteOutside(site, "data/in", "#include <stdio.h>\nint main() { puts(\"done\"); }\n");
  WriteOutside(site, "out/keep", "");
  const std::string script = GENERATE(
      "cc -x c $0/data/in -o $0/out/a && $0/out/a",
      "git init -q /tmp/r && git -C /tmp/r hash-object $0/data/in > $0/out/id && echo done",
      "setarch -R true && echo done",
      R"(node -e 'fs.copyFileSync(process.argv[1] + "/data/in", process.argv[1] + "/out/n"); console.log("done")' $0)",
      R"(python3 -c 'import ssl, socket; socket.create_connection(("other.example.com", 80)); print("done")')",
      "curl -fsS -o /dev/null -d x http://api.example.com/post && echo done");
  CAPTURE(script);
  world.Network(R"(allow "api.example.com:80" { GET "/" })");
  const Words command = {"sh", "-c", script, site.Outside("")};
  ProcessResult run = site.Run(command);
  CHECK(run.status != 0);
  for (int round = 0; round < 6 && run.status != 0; ++round) {
    CAPTURE(run.err, Read(site / "p.cordon"));
    const ProcessResult fixed = site.Cordon({"fix", "--apply", "all"});
    REQUIRE_THAT(fixed.out, Has("added to"));
    run = site.Run(command);
    // A current node probes for io_uring, which no line allows.
    std::string left = site.Cordon({"fix"}).out;
    if (left.starts_with("# no rule for syscall io_uring_setup")) left.erase(0, left.find('\n'));
    CHECK_THAT(left, !Has("no rule for"));
  }
  CHECK(run.out == "done\n");
  CHECK(run.status == 0);
}

}  // namespace
}  // namespace cordon::testing
