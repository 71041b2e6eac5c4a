// What the journal and the summary say of files and programs, beside what the kernel answered.
#include <sys/stat.h>

#include <algorithm>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

Words Denials(const Site& site, Words fields = {"access", "target", "reason", "rule"}) {
  fields.insert(fields.begin(), "verdict");
  Words denials;
  for (const std::string& event : site.Events(fields, "file")) {
    if (event.starts_with("deny ")) denials.push_back(event.substr(5));
  }
  return denials;
}

std::string WriteKey(const Site& site) {
  site.Script("mkdir ~/.ssh && echo made-up > ~/.ssh/id_ed25519");
  return site.Outside("home/.ssh/id_ed25519");
}

TEST_CASE("a try at a file that is on the host but not mounted is explained") {
  const Site site = Site::ForEachUser();
  const std::string key = WriteKey(site);
  site.Policy("");
  const ProcessResult run = site.Run({"cat", key});
  CHECK(run.status == 1);
  CHECK_THAT(run.err, Has("No such file") && Has("refused 1 file access\n  read " + key) &&
                          Has("this may be a private key") && Has("\n  see: cordon audit"));
  CHECK(Denials(site, {"access", "target", "reason", "rule", "program", "basis", "pid"}) ==
        Words{"read " + key + " not-mounted default /usr/bin/cat claimed 2"});

  site.Policy("mounts { read \"" + key + "\" }");
  const ProcessResult fixed = site.Run({"cat", key});
  CHECK(fixed.out + fixed.err == "made-up\n");
}

TEST_CASE("a program's own names in a tmpfs are routine, and credentials among settings are not") {
  const Site site = Site::ForEachUser();
  for (const char* const name :
       {".cache/tool/a", ".cache/huggingface/token", ".bash_history", "work/a"})
    site.Write(std::string("../home/") + name, "made up\n");
  const std::string stale = site.Write("stale", "");
  site.Policy("");
  CHECK(site.Shell("mkdir -p ~/.cache/tool; rm -f " + stale).err.empty());
  const std::string home = site.Outside("home");
  site.Run({"python3", "-c", R"(
import os
for name in (".cache/huggingface/" + "token", ".bash_" + "history"):
    try:
        open(os.path.expanduser("~/" + name))
    except OSError:
        pass
)"});
  CHECK(Denials(site, {"target"}) ==
        Words{home + "/.cache/huggingface/token", home + "/.bash_history"});
  CHECK_THAT(site.Run({"rm", "-rf", home + "/work"}).err, Has("refused 1 file access"));
}

TEST_CASE("a name in an open folder is judged as its whole path is") {
  const Site site = Site::ForEachUser();
  site.Write("plain", "");
  site.Write("key", "made up\n");
  site.Write("../home/notes", "");
  site.Policy(R"(mounts { read "." at "/w"; hide "/w/key" })");
  site.Script("ln -s key link");
  site.Run({"python3", "-c", R"(
import os
for folder, name, flags in [("/w", "plain", os.O_NOFOLLOW), ("/w", "key", os.O_NOFOLLOW),
        ("/w", "link", os.O_NOFOLLOW), ("/w", "link", 0), (os.getenv("HOME"), "notes", os.O_NOFOLLOW)]:
    try:
        os.open(name, flags, dir_fd=os.open(folder, 0))
    except OSError:
        pass
)"});
  CHECK(Denials(site, {"target"}) == Words{"/w/key", "/w/key", site.Outside("home/notes")});
}

TEST_CASE("a remedy is one that a policy can follow") {
  const Site site = Site::ForEachUser();
  site.Write(".env", "made up\n");
  site.Write(
      "p.cordon",
      R"(policy p extends std.base, std.secrets { isolation namespace; mounts { write "." } })");
  CHECK_THAT(site.Run({"touch", "/dev/new"}).err, Has("have the program write in the project"));
  CHECK_THAT(site.Run({"cat", ".env"}).err, Has("declare a `secret` in network { }"));
  site.Write("p.cordon", "policy p extends std.base { isolation process }");
  CHECK_THAT(site.Run({"ls", "/"}, {"--accept-missing", "mount-namespace,pid-namespace"}).err,
             Has("mount only the files that the program needs"));
}

TEST_CASE("the path that is journalled is the one that links, dots and descriptors lead to") {
  const Site site = Site::ForEachUser();
  const std::string key = WriteKey(site);
  site.Policy("");
  const std::string script = GENERATE(
      "ln -s ~/.ssh /tmp/s; cat /tmp/s/id_ed25519", "cd /tmp; cat ..$HOME/./.ssh//id_ed25519",
      "cat /proc/self/root$HOME/.ssh/id_ed25519", "exec 3< ~; cat /dev/fd/3/.ssh/id_ed25519",
      "test -e ~/.ssh/id_ed25519", "cd ~; echo x >> .ssh/id_ed25519");
  CAPTURE(script);
  CHECK(site.Shell(script).status != 0);
  CHECK(Denials(site, {"target"}) == Words{key});
}

TEST_CASE("each kind of refused access names its rule, and the kernel does refuse it") {
  const Site site = Site::ForEachUser();
  for (const char* const name : {"r/a", "w/.env", "w/keys/k", "w/Makefile", "w/d/kept"})
    site.Write(name, "x\n");
  site.Policy(
      "mounts { read \"r\" at \"/r\"\nwrite \"w\" at \"/w\"\nhide \"/w/.env\", \"/w/keys\"\n"
      "protect \"/w/Makefile\", \"/w/d/kept\"\ntmpfs \"/t\" noexec }");
  const auto [script, denial] = GENERATE(table<std::string, std::string>({
      {"echo > /r/a", "write /r/a read-only p.cordon:2"},
      {"echo > /r/new", "write /r/new read-only p.cordon:2"},
      {"mkdir /r/new", "write /r/new read-only p.cordon:2"},
      {"unlink /r/a", "write /r/a read-only p.cordon:2"},
      {"chmod 600 /r/a", "write /r/a read-only p.cordon:2"},
      {"ln -s x /r/link", "write /r/link read-only p.cordon:2"},
      {"cat /w/.env", "read /w/.env hidden p.cordon:4"},
      {"cat /w/keys/k", "read /w/keys/k hidden p.cordon:4"},
      {"echo > /w/keys/new", "write /w/keys/new hidden p.cordon:4"},
      {"echo >> /w/Makefile", "write /w/Makefile protected p.cordon:5"},
      {"cp /bin/true /t/true && /t/true", "execute /t/true noexec p.cordon:6"},
      {"echo > /etc/no-such-file", "write /etc/no-such-file not-mounted default"},
  }));
  CAPTURE(script);
  CHECK(site.Shell(script).status != 0);
  CHECK(Denials(site) == Words{denial});
}

TEST_CASE("what succeeds, or would fail anywhere, is no denial") {
  const Site site = Site::ForEachUser();
  site.Write("w/.env", "x\n");
  site.Policy("mounts { write \"w\" at \"/w\"; hide \"/w/.env\" }");
  const ProcessResult run = site.Shell(
      "mkdir -p /usr/bin /w/a/b && echo > /dev/null && echo > /dev/stdout && ls -la /w > /w/a/f && "
      "mv /w/a /w/b && rm -r /w/b && mkfifo /tmp/p && ! cat /w/none /no/such/file 2> /dev/null");
  CHECK(run.status == 0);
  CHECK(run.err.empty());
  CHECK(Denials(site).empty());
}

TEST_CASE("routine probing is journalled without a verdict, unless the program was sent there") {
  const Site site = Site::ForEachUser();
  site.Script("echo > ~/.bashrc");
  const std::string file = site.Outside("home/.bashrc");
  site.Policy("");
  CHECK_THAT(site.Run({"bash", "-ic", "true"}).err, !Has("cordon"));
  const Words events = site.Events({"verdict", "target", "routine"}, "file");
  CHECK(std::ranges::count(events, "- " + file + " true") == 1);
  site.Run({"cat", file});
  CHECK(Denials(site, {"target"}) == Words{file});
}

TEST_CASE("the depth chooses what is journalled, and the record says what was observed") {
  const Site site = Site::ForEachUser();
  const std::string key = WriteKey(site);
  const auto [depth, denials, observed] = GENERATE(table<std::string, size_t, std::string>({
      {"off", 0, R"("exec"])"},
      {"writes", 1, R"("exec","file-writes"])"},
      {"denied", 2, R"("exec","file-writes","file-denied"])"},
      {"all", 2, R"("exec","file-writes","file-denied","file-all"])"},
  }));
  site.Policy("audit { files " + depth + " }");
  site.Shell("echo > /usr/new; cat " + key + "; echo > /tmp/fine");
  CHECK(Denials(site).size() == denials);
  CHECK(std::ranges::count(site.Events({"verdict", "access", "target"}, "file"),
                           "allow write /tmp/fine") == (depth == "all" ? 1 : 0));
  CHECK_THAT(site.Record("/observed"), Has(observed));
}

TEST_CASE("each program is journalled with its arguments and its parent") {
  const Site site = Site::ForEachUser();
  site.Policy("workdir \"/tmp\"");
  site.Shell("(/bin/true 'a b' ''; :); timeout 9 /bin/false; :");
  const Words events = site.Events({"pid", "parent", "target", "cwd", "argv"}, "exec");
  REQUIRE(events.size() == 4);
  CHECK_THAT(events[0], Has("2 - /usr/bin/dash /tmp [\"sh\",\"-c\""));
  CHECK(events[1] == R"(4 2 /usr/bin/true /tmp ["/bin/true","a b",""])");
  CHECK(events[3] == R"(6 5 /usr/bin/false /tmp ["/bin/false"])");
}

TEST_CASE("a missing loader or interpreter is named") {
  const Site site = Site::ForEachUser();
  site.Write("host/sh", "");
  ::chmod(site.Write("w/absent", "#!/opt/none/python -u\n").c_str(), 0755);
  ::chmod(site.Write("w/unmounted", "#! " + site / "host/sh" + "\n").c_str(), 0755);
  site.Policy("mounts { read \"w\" at \"/w\" }");
  const ProcessResult direct = site.Run({"/w/absent"});
  CHECK(direct.status == 127);
  CHECK_THAT(direct.err,
             Has("'/w/absent' exists, but its loader or interpreter '/opt/none/python' is not"));
  CHECK_THAT(site.Shell("/w/absent; :").err, Has("loader or interpreter '/opt/none/python'"));
  CHECK_THAT(site.Shell("/w/unmounted; :").err,
             Has(site / "host/sh" + ", the loader or interpreter of /w/unmounted"));

  site.Write("p.cordon",
             "policy p { isolation namespace; syscalls { default allow; deny ptrace }\n"
             "mounts { read \"/usr/bin\" } }\n");
  CHECK_THAT(site.Run({"/usr/bin/true"}).err, Has("its loader or interpreter '/lib"));
}

TEST_CASE("a command that cannot start is explained like any other refusal") {
  Site site = Site::ForEachUser();
  ::chmod(site.Write("bin/tool", "#!/bin/sh\n").c_str(), 0755);
  site.Policy("");
  CHECK(site.Run({site / "bin/tool"}).status == 127);
  CHECK(Denials(site) == Words{"execute " + site / "bin/tool" + " not-mounted default"});
  site.options.env["PATH"] += ":" + site / "bin";
  CHECK_THAT(site.Run({"tool"}).err, Has("on your PATH it is '" + site / "bin/tool"));
  site.Policy(R"(mounts { read "bin" at "/b" noexec })");
  CHECK(site.Run({"/b/tool"}).status == 126);
  CHECK(Denials(site) == Words{"execute /b/tool noexec p.cordon:2"});
}

TEST_CASE("a storm of signals gives an observed open or execve no EINTR") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const ProcessResult run = site.Shell(
      "trap : CHLD; i=0; while [ $i -lt 400 ]; do true & : > /tmp/f || exit 1; "
      "/bin/true < /tmp/f || exit 2; i=$((i + 1)); done");
  CHECK(run.status == 0);
  CHECK(run.err.empty());
  CHECK(site.Probe("open-storm", {}) == "ok");
}

TEST_CASE("a policy that lets the workload use ptrace cannot also ask for files to be observed") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { allow ptrace }");
  const ProcessResult unobserved = site.Run({"true"});
  CHECK(unobserved.status == 0);
  CHECK_THAT(unobserved.err,
             Has("warning: programs and ") && Has(" were not journalled, because p.cordon:2 "));
  CHECK_THAT(site.Record("/observed"), !Has("exec") && !Has("file"));
  const ProcessResult agreed = site.Run({"true"}, {"--accept-missing", "ptrace"});
  CHECK(agreed.status == 0);
  CHECK(agreed.err.empty());
  CHECK_THAT(site.Record("/accepted_missing"), Has("ptrace"));
  site.Policy("syscalls { allow ptrace }\naudit { files denied }");
  const ProcessResult run = site.Run({"true"});
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("p.cordon:3") && Has("p.cordon:2") && Has("ptrace"));
}

TEST_CASE("a flood of file denials is counted, and hides no later one") {
  const Site site = Site::ForEachUser();
  const std::string key = WriteKey(site);
  site.Policy("");
  const ProcessResult run = site.Shell(
      "i=0; while [ $i -lt 5000 ]; do true > /usr/f$i; true > /usr/same; i=$((i + 1)); "
      "done 2> /dev/null; cat " +
      key);
  CHECK_THAT(run.err, Has("refused 10001 file accesses\n  read " + key));
  uint64_t total = 0;
  const Words counts = Denials(site, {"count"});
  for (const std::string& count : counts) total += count == "-" ? 1 : std::stoull(count);
  CHECK(total == 10001);
  CHECK(counts.size() < 300);
  CHECK(std::ranges::count(Denials(site, {"target"}), key) == 1);
}

}  // namespace
}  // namespace cordon::testing
