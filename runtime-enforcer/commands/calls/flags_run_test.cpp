// The flags of `cordon exec`, and `cordon signal`.
#include <csignal>

#include "runtime-enforcer/testing/kept.h"
#include "runtime-enforcer/testing/terminal.h"

namespace cordon::testing {
namespace {

TEST_CASE("a call has its own folder and variables, and the journal has no value") {
  const Site site = Site::ForEachUser();
  site.Policy(R"(env { set KEPT = "policy"; set CHANGED = "policy" }; workdir "/tmp")");
  const Kept kept(site);
  kept.Shell("mkdir bin; printf '#!/bin/sh\\necho mine' > bin/tool; chmod +x bin/tool");
  const std::string show = "echo $PWD $KEPT $CHANGED $NEW; env | grep -c ^CHANGED=";
  CHECK(kept.Shell(show, {"--cwd", "bin", "--env", "CHANGED=call", "--env", "NEW=a=made-up"}).out ==
        "/tmp/bin policy call a=made-up\n1\n");
  CHECK(kept.Shell(show).out == "/tmp policy policy\n1\n");
  CHECK(site.Cordon({"exec", "last", "--env", "PATH=/tmp/bin", "--", "tool"}).out == "mine\n");
  kept.Shell("mkdir plain; : > plain/tool; echo 'echo bare' > bin/bare; chmod +x bin/bare");
  const auto search = [&](const std::string& path, const std::string& name) {
    return site.Cordon({"exec", "last", "--cwd", "bin", "--env", "PATH=" + path, "--", name});
  };
  CHECK(search("/absent:/usr/bin:/tmp/plain:", "tool").out == "mine\n");
  CHECK(search("/tmp/bin", "bare").out == "bare\n");
  CHECK(search("/tmp/plain:/absent", "tool").status == 126);

  const ProcessResult absent = kept.Shell("echo ran", {"--cwd", "/absent"});
  CHECK(absent.status == 126);
  CHECK(absent.out.empty());
  CHECK_THAT(absent.err, Has("cannot enter the folder '/absent': No such file"));
  CHECK_THAT(kept.Shell("true", {"--env", "made-up"}).err,
             Has("--env takes NAME=VALUE") && !Has("made-up"));
  CHECK_THAT(site.Cordon({"audit", "query", "--format", "json"}).out,
             Has(R"("cwd":"bin","env":["CHANGED","NEW"])") && !Has("made-up"));
}

TEST_CASE("a command may be as long as the kernel allows") {
  const Site site = Site::ForThisUser();
  site.Policy("");
  const Kept kept(site);
  Words line = {"exec", "last", "--", "sh", "-c", "printf %s \"$@\" | wc -c", "sh"};
  line.resize(line.size() + 15, std::string(100000, 'x'));
  CHECK(site.Cordon(line).out == "1500000\n");
  CHECK_THAT(site.Cordon({"audit", "query", "--kind", "lifecycle", "--format", "json"}).out,
             Has(R"("command_cut":true)"));
  site.Cordon({"stop", kept.id});
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("a call in the background keeps its time limit, and can be signalled") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const Kept kept(site);
  const auto signal = [&](Words words) {
    words.insert(words.begin(), {"signal", "last"});
    return site.Cordon(words);
  };
  const auto ends_as = [&](const std::string& call, const std::string& outcome) {
    return Eventually([&] {
      return Has("call-end; number " + call + "; " + outcome)
          .match(site.Cordon({"audit", "query", "--call", call}).out);
    });
  };
  CHECK(ends_as(kept.Background("sleep 100", {"--time", "50ms"}), "time-limit"));
  CHECK(ends_as(kept.Background("cat; head -c 1M /dev/zero"), "exited"));
  CHECK(site.Cordon({"exec", "last", "--background", "--", "absent"}).status == 127);

  const std::string call = kept.Background(
      "trap 'echo got > /tmp/usr1' USR1; setsid sleep 77001 & while :; do sleep 0.05; done");
  REQUIRE(Eventually([&] { return kept.Runs("77001"); }));
  CHECK(signal({call, "sigusr1"}).status == 0);
  CHECK(Eventually([&] { return kept.Shell("cat /tmp/usr1").out == "got\n"; }));
  CHECK(signal({call}).status == 0);
  CHECK(ends_as(call, "signaled"));
  CHECK(kept.Runs("77001"));
  CHECK(signal({call, "15"}).status == 0);
  CHECK(Eventually([&] { return Has("has no process left").match(signal({call}).err); }));
  CHECK_THAT(site.Cordon({"audit", "query", "--call", call}).out,
             Has("call-signal; number " + call + "; signal 10"));

  CHECK_THAT(signal({"9999"}).err, Has("has had no call 9999"));
  CHECK_THAT(signal({"one"}).err, Has("expected a call's number"));
  CHECK_THAT(signal({call, "0"}).err, Has("there is no signal '0'"));
}

TEST_CASE("a call that keeps forking and exiting is killed, and no other is") {
  const Site site = Site::ForThisUser();
  site.Policy("");
  const Kept kept(site, {}, {"sleep", "78001"});
  // One process at a time, each in a new session. It gives up by itself.
  const std::string hopper = R"(python3 -Sc "
import os, time
end = time.time() + 20
if os.fork(): time.sleep(20)
while time.time() < end:
    if os.fork(): os._exit(0)
    os.setsid()
    os.write(1, b'.')
" >> /tmp/hops)";
  CHECK(kept.Shell(hopper, {"--time", "500ms"}).status == 124);
  CHECK(kept.Shell("sleep 0.1; test -s /tmp/hops && : > /tmp/hops; sleep 0.1; wc -c < /tmp/hops")
            .out == "0\n");
  CHECK(kept.Shell("grep ^State /proc/$(pgrep -f 'sleep 7800[1]')/status").out ==
        "State:\tS (sleeping)\n");
}

TEST_CASE("a sandbox that is out of descriptors refuses a call, and still ends the others") {
  const Site site = Site::ForThisUser();
  site.Policy("resources { files 32 }");
  const Kept kept(site);
  const std::string first = kept.Background("setsid sleep 78002 & exec sleep 100");
  REQUIRE(Eventually([&] { return kept.Runs("78002"); }));
  ProcessResult last;
  for (int i = 0; i < 32 && last.status == 0; ++i)
    last = kept.Shell("exec sleep 100", {"--background"});
  CHECK_THAT(last.err, Has("cannot start a process in the sandbox: Too many open files"));
  CHECK(site.Cordon({"signal", "last", first, "KILL"}).status == 0);
  CHECK(Eventually([] { return !IsRunning("78002"); }));
}

TEST_CASE("a call that an approval holds at its start does not hold up the others") {
  const Site site = Site::ForThisUser();
  site.Policy("syscalls { ask chdir }");
  const Kept kept(site);
  Process held(kept.Line("echo $PWD", {"--cwd", "/tmp"}), site.options);
  REQUIRE(Eventually([&] { return Has("chdir").match(site.Cordon({"approve"}).out); }));
  CHECK(kept.Shell("echo other").out == "other\n");
  CHECK(site.Cordon({"signal", "last", "1", "KILL"}).status == 0);
  CHECK(held.Wait().status == 137);
  site.Cordon({"stop", kept.id});
  CHECK(site.Events({"target", "call"}, "approval") == Words{"chdir 1"});
}

TEST_CASE("a call's terminal takes piped input, and its end") {
  Site site = Site::ForEachUser();
  site.Policy("");
  const Kept kept(site);
  site.options.input = "one\ntwo";
  CHECK(kept.Shell("cat > /tmp/typed", {"--tty"}).status == 0);
  CHECK(kept.Shell("cat /tmp/typed").out == "one\ntwo");
  site.options.input = "";
  CHECK(kept.Shell("seq 50000", {"--tty"}).out.size() == 338894);
}

TEST_CASE("at a terminal, a call gets the keys and the size, and the modes are restored") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const Kept kept(site);
  Terminal terminal(site);
  const std::string exec = site.Outside("cordon") + " exec last --tty --env 'PS1=in''ner> ' -- ";
  terminal.Type(exec + "bash --norc --noediting\n");
  terminal.Expect("inner> ");
  CHECK_FALSE(terminal.EditsLines());
  terminal.Resize({40, 100});
  terminal.Type(
      "until [ \"$(stty size)\" = '40 100' ]; do :; done; sh -c 'echo $((6*7)); exec sleep 100'\n");
  terminal.Expect("42\r\n");
  terminal.Type("\x03");
  terminal.Expect("inner> ");
  terminal.Type("printf '<\\033]52;c;eA==\\007>\\033[?25l'; exit 3\n");
  terminal.Expect("<>\x1b[?25l");
  terminal.Expect("\x1b[?25h");
  terminal.ExpectStatus(3);
  CHECK(terminal.EditsLines());
}

}  // namespace
}  // namespace cordon::testing
