// The tripwire sees what stopping each call sees, and the workload cannot tell the two apart.
#include <filesystem>

#include "runtime-enforcer/sandbox/tripwire_mounts.h"
#include "runtime-enforcer/testing/site.h"
#include "support/files.h"

namespace cordon::testing {
namespace {

#define NEED_A_TRIPWIRE() \
  if (llvm::Error error = enforcer::TryTripwire()) CORDON_SKIP(llvm::toString(std::move(error)))

Site WithKeys() {
  Site site = Site::ForThisUser();
  for (const std::string name : {".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml"}) {
    const std::string path = site.Outside("home/" + name);
    std::filesystem::create_directories(std::filesystem::path(path).parent_path());
    Must(ReplaceFile(path, "made up", 0600));
  }
  site.Write("w/.env", "made up");
  site.Write("w/private/diary", "made up");
  site.Write("w/open/note", "hello\n");
  return site;
}

Words Denials(const Site& site) {
  Words events = site.Events({"verdict", "access", "target", "reason", "program"}, "file");
  std::erase_if(events, [](const std::string& event) { return !event.starts_with("deny"); });
  return events;
}

ProcessResult WithoutFuse(const Site& site, const std::string& script) {
  return site.ShellAfterMounting("mount --bind /dev/null /dev/fuse", script);
}

TEST_CASE("a refusal is journalled alike with a tripwire and with stops") {
  NEED_A_TRIPWIRE();
  const Site site = WithKeys();
  const auto [covers, script] = GENERATE(table<std::string, std::string>(
      {{"", "stat ~/.ssh/id_ed25519"},
       {"", "cd /var/log"},
       {"", "test -r /etc/shadow; test -r /etc/shadow; cat /etc/shadow"},
       {"", "test -e ~/.config/tool; cat ~/.config/gh/hosts.yml"},
       {"", "ln -s ~/.aws /tmp/link; cd /tmp; stat -L link/credentials"},
       {"", "cd /etc; find . shadow -maxdepth 0"},
       {"", "mkdir ~/.aws; cat ~/.aws/credentials"},
       {R"(hide "/w/.env", "/w/private")", "grep -r word /w"},
       {R"(hide "/w/.env", "/w/private")", "find /w; stat /w/private/diary; test -r /w/private/a"},
       {R"(hide "/w/.env")", "cat /w/.env; echo > /w/.env; touch /new"}}));
  CAPTURE(covers, script);
  site.Policy(R"(mounts { write "w" at "/w"; )" + covers + "}");
  const ProcessResult stopped = WithoutFuse(site, script);
  REQUIRE(site.Record("/mechanisms/file_observer") == "stops");
  const Words expected = Denials(site);
  REQUIRE(!expected.empty());

  const ProcessResult tripped = site.Shell(script);
  REQUIRE(site.Record("/mechanisms/file_observer") == "tripwire");
  CHECK(Denials(site) == expected);
  CHECK(tripped.status == stopped.status);
  CHECK(tripped.out == stopped.out);
}

TEST_CASE("the folders around the mounts and the private home work as without a tripwire") {
  NEED_A_TRIPWIRE();
  const Site site = WithKeys();
  site.Policy(R"(mounts {
    read "w/open" at "~/src/deep/project"
    file "~/.rc" = "setting"
    file "/opt/note" = "text"
    tmpfs "~" size 1MiB
  })");
  const std::string script = R"(
    ls -A / /etc /dev /opt ~ ~/src; cat /opt/note /etc/hosts ~/.rc ~/src/deep/project/note
    stat -c '%a %F' / /etc /opt/note ~; readlink /dev/stdin; cd /etc/..; pwd -P
    cd; mkdir -p a/b src/c; echo one > a/b/f; ln a/b/f g; mv a/b b; mv src/c a; rm -r a
    cat b/f g; cp /bin/true t; ./t; mkfifo p; ls -A; rm -r b g t p; rmdir src/deep
    head -c 2M /dev/zero > big; rm big; touch /opt/x; mkdir /x; chmod 0 /opt/note)";
  const ProcessResult stopped = WithoutFuse(site, "exec 2>&1; " + script);
  REQUIRE_THAT(stopped.out, Has("one\none\n") && Has("No space left"));
  CHECK(site.Shell("exec 2>&1; " + script).out == stopped.out);
}

TEST_CASE("a thread that changes a path while it is read cannot hide the refusal") {
  NEED_A_TRIPWIRE();
  const Site site = WithKeys();
  site.Policy("");
  // Each run has one refusal, and in about half of them Cordon reads the harmless path.
  for (int turn = 0; turn < 16; ++turn) {
    REQUIRE(site.Run({"/probe", "swapped-look"}).out == "ok\n");
    CHECK(std::ranges::count(site.Events({"target"}, "file"), "/etc/shadow") == 1);
  }
}

TEST_CASE("a workload that may use ptrace keeps the events of what it cannot read") {
  NEED_A_TRIPWIRE();
  const Site site = WithKeys();
  site.Policy(R"(syscalls { allow ptrace }; mounts { read "w" at "/w"; hide "/w/.env" })");
  const ProcessResult run = site.Shell("cat /w/.env /etc/shadow ~/.aws/credentials /w/open/note");
  CHECK(run.out == "hello\n");
  CHECK(Denials(site) ==
        Words{"deny read /w/.env hidden /usr/bin/cat",
              "deny read /etc/shadow not-mounted /usr/bin/cat",
              "deny read " + site.Outside("home/.aws/credentials") + " not-mounted /usr/bin/cat"});
  CHECK_THAT(run.err, Has("programs and refused writes were not journalled"));
}

TEST_CASE("a flood of misses from many processes is counted in full") {
  NEED_A_TRIPWIRE();
  const Site site = Site::ForThisUser();
  site.Policy("");
  const ProcessResult run = site.Shell(
      "for name in shadow shadow gshadow; do "
      "(for i in $(seq 2000); do test -r /etc/$name; done) & done; wait");
  CHECK_THAT(run.err, Has("refused 6000 file accesses"));
}

TEST_CASE("a flood of different paths beneath a hidden folder is counted in full") {
  NEED_A_TRIPWIRE();
  const Site site = WithKeys();
  site.Policy(R"(mounts { read "w" at "/w"; hide "/w/private" })");
  const ProcessResult run = site.Shell(
      "for name in a b c d e f; do "
      "(for i in $(seq 3000); do test -r /w/private/$name$i; done) & done; wait");
  CHECK_THAT(run.err, Has("refused 18000 file accesses"));
}

TEST_CASE("nothing is left waiting when the monitor is killed amid lookups") {
  NEED_A_TRIPWIRE();
  const Site site = Site::ForThisUser();
  site.Policy("");
  const std::string marker = "tripwire-" + std::to_string(::getpid());
  const ProcessResult run = site.Script(
      "for turn in 1 2 3 4 5 6 7 8 9 10; do mkfifo ready; "
      "\"$0\" run -p p.cordon -- sh -c 'echo; while :; do test -r /etc/shadow; "
      "true 2> /dev/null < /etc/gshadow; done' " +
      marker +
      " > ready & read line < ready; sleep 0.02; kill -9 $!; wait $!; rm ready; done; echo done");
  CHECK(run.out == "done\n");
  CHECK(Eventually([&] { return !IsRunning(marker); }));
}

}  // namespace
}  // namespace cordon::testing
