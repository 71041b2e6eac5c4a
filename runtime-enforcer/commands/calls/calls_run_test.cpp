#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <filesystem>
#include <thread>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/commands/calls/caller_protocol.h"
#include "runtime-enforcer/protocols/control_socket.h"
#include "runtime-enforcer/testing/kept.h"
#include "runtime-enforcer/testing/messages.h"
#include "runtime-enforcer/testing/needs_runsc.h"

namespace cordon::testing {
namespace {

namespace control = enforcer::control;
using Json = nlohmann::json;

TEST_CASE("a sandbox keeps files and processes from call to call, until it is stopped") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const Kept kept(site, {}, {"sleep", "71001"});
  CHECK(kept.Shell("echo one > /tmp/state; sleep 71002 &").status == 0);
  const ProcessResult second = kept.Shell("cat /tmp/state; echo two >&2; exit 7");
  CHECK(second.out == "one\n");
  CHECK(second.err == "two\n");
  CHECK(second.status == 7);
  CHECK(kept.Shell("kill -SEGV $$").status == 139);
  CHECK(site.Cordon({"exec", "last", "--", "absent"}).status == 127);
  CHECK(site.Cordon({"exec", "last", "--", "/tmp/state"}).status == 126);
  CHECK(kept.Runs("71001"));
  CHECK(Eventually([&] { return kept.Runs("71002"); }));

  CHECK(site.Cordon({"stop", kept.id}).status == 0);
  CHECK_FALSE(IsRunning("71002"));
  // The monitor's command line has this marker too, and it exits just after it has answered.
  CHECK(Eventually([] { return !IsRunning("71001"); }));
  CHECK(site.Record("/outcome/kind") == "stopped");
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
  const ProcessResult late = kept.Shell("true");
  CHECK(late.status == 125);
  CHECK_THAT(late.err, Has("no detached sandbox is running"));
}

TEST_CASE("a call's streams lose no byte, and unread input does not reach the next call") {
  const Site site = Site::ForEachUser();
  // Under `output`, the streams pass through the server and the monitor.
  site.Policy(GENERATE("", "resources { output 1GiB }"));
  const Kept kept(site);
  CHECK(site.Script("head -c 9000000 /dev/urandom > in; $0 exec last -- cat < in | cmp - in")
            .status == 0);
  CHECK(site.Script("$0 exec last -- head -c 3 < in | wc -c").out == "3\n");
  CHECK(site.Script("$0 exec last -- yes | head -n 1").out == "y\n");
  CHECK(kept.Shell("wc -c").out == "0\n");
  CHECK(site.Script("cat in | $0 exec last -- cat >> out && cmp in out").status == 0);
  CHECK(site.Script("$0 exec last -- sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1").out == "1\n2\n3\n");
  CHECK(site.Script("yes | $0 exec last -- sh -c 'exec <&-; sleep 0.1; echo on'").out == "on\n");
  // The call ends while its reader is still asleep, and its background process goes on writing.
  CHECK(site.Script(
                "$0 exec last -- sh -c 'head -c 100000 /dev/zero; (sleep 0.5; head -c 1M "
                "/dev/zero | tr \"\\\\0\" x && touch /tmp/done) &' | (sleep 0.3; tr -d x | wc -c)")
            .out == "100000\n");
  CHECK(Eventually([&] { return kept.Shell("test -e /tmp/done").status == 0; }));
}

TEST_CASE("a call's output and report wait for room in a stream that does not block") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const Kept kept(site);
  site.Write("slow.py", R"(
import json, os, subprocess, sys
reader, writer = os.pipe2(os.O_NONBLOCK)
os.set_blocking(reader, True)
call = subprocess.Popen(sys.argv[1:], stdout=writer, stderr=writer)
os.close(writer)
data = b"".join(iter(lambda: os.read(reader, 7), b""))
print(call.wait(), data.count(0), json.loads(data.lstrip(b"\0"))["outcome"])
)");
  CHECK(site.Script("python3 slow.py $0 exec last --report /dev/stdout -- "
                    "sh -c 'head -c 200000 /dev/zero; head -c 200000 /dev/zero >&2'")
            .out == "0 400000 exited\n");
}

TEST_CASE("neither a call nor gVisor hands a workload the caller's network socket") {
  Site site = Site::ForEachUser();
  site.Policy("");
  const Kept kept(site);
  site.options.before_exec = [] { ::dup2(::socket(AF_INET, SOCK_DGRAM, 0), STDIN_FILENO); };
  CHECK(kept.Shell("stat -L -c %F /proc/self/fd/0").out == "fifo\n");
  CORDON_NEEDS_RUNSC;
  CHECK(site.Run({"python3", "-Sc", "import _socket; print(_socket.socket(fileno=0).family)"},
                 {"--isolation", "gvisor"})
            .out == std::to_string(AF_UNIX) + "\n");
}

TEST_CASE("a call's time limit ends all that it started, and nothing else") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const Kept kept(site);
  const bool had_older = GENERATE(false, true);
  if (had_older) kept.Shell("sleep 72001 &");
  REQUIRE(Eventually([&] { return kept.Runs("72001") == had_older; }));
  const Json report =
      kept.Report("(setsid sleep 72002 &); trap '' TERM; sleep 72003", {"--time", "300ms"});
  CHECK(report.at("status") == 124);
  CHECK(report.at("outcome") == "time-limit");
  CHECK(kept.Shell("sleep 72004 &", {"--time", "1m"}).status == 0);
  CHECK(kept.Runs("72001") == had_older);
  for (const char* const word : {"72002", "72003", "72004"})
    CHECK(Eventually([&] { return !kept.Runs(word); }));
}

TEST_CASE("each call has its own labels, denials and events") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const Kept kept(site);
  const std::string flood = "for i in $(seq 150); do true > /usr/a; done 2> /dev/null";
  CHECK(kept.Report(flood, {"--label", "step=a"}).at("denials").at(0).at("count") == 150);
  CHECK(kept.Report("true", {"--label", "step=b"}).at("denials").empty());
  const Json third = kept.Report("true > /usr/a; unshare --user true", {"--label", "step=a"});
  CHECK(third.at("call") == 3);
  CHECK(third.at("run") == kept.id);
  CHECK(third.at("denials").size() == 2);

  const auto query = [&](const std::string& flags) {
    const ProcessResult result =
        site.Script("$0 audit query --format csv " + flags + " | tr -d '\\r'");
    return result.out + result.err;
  };
  for (int round = 0; round < 2; ++round) {  // While it runs, and after.
    const std::string counts = " --verdict deny --group-by target";
    CHECK_THAT(query("--call 1" + counts), Has("\n/usr/a,150,") && !Has("unshare"));
    CHECK_THAT(query("--call 3" + counts), Has("\n/usr/a,1,") && Has("\nunshare,1,"));
    CHECK_THAT(query("--call step=a" + counts), Has("\n/usr/a,151,"));
    CHECK_THAT(query(counts), Has("\n/usr/a,151,"));
    CHECK_THAT(query("--call step=b" + counts), !Has("/usr/a"));
    CHECK_THAT(query("--call step=a --call 1 --target unshare"), !Has(",unshare,"));
    CHECK_THAT(query("--call 2 --run last"), Has("call; number 2; sh -c true") && !Has("number 3"));
    site.Cordon({"stop", kept.id});
  }
  CHECK_THAT(query("--call 4"), Has("no call matches"));
  CHECK_THAT(query("--call first"), Has("--call takes a call's number"));
}

TEST_CASE("a call's end names the rule behind it, and the sandbox lives on") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { kill unshare }");
  const Kept kept(site, {});
  const Json killed = kept.Report("exec unshare --user true");
  CHECK(killed.at("outcome") == "policy-kill");
  CHECK_THAT(killed.at("message"), Has("p.cordon:2"));
  CHECK(kept.Report("kill -KILL $$").at("outcome") == "signaled");
}

TEST_CASE("a sandbox that shows the host's root takes calls") {
  if (::access("/etc/hosts", F_OK) != 0) CORDON_SKIP("std.base needs an /etc/hosts to cover");
  const Site site = Site::ForEachUser();
  site.Write("p.cordon",
             R"(policy p extends std.base { isolation namespace; mounts { read "/" } })");
  CHECK(Kept(site).Shell("echo hi").out == "hi\n");
}

TEST_CASE("a sandbox ends when it is idle, but not during a call") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  {
    const Kept kept(site, {"--idle", "100ms"});
    CHECK(Eventually([&] { return kept.HasEnded(); }));
    CHECK(site.Record("/outcome/message") == "no call came for 100ms");
    CHECK(site.Cordon({"audit", "verify"}).status == 0);
  }
  if (!site.is_root() && ::geteuid() == 0) return;  // This test waits, so run it for only one user.
  const Kept kept(site, {"--idle", "3s"});
  CHECK(kept.Shell("sleep 3.2").status == 0);
}

TEST_CASE("a call ends with its caller or its sandbox") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const Kept kept(site);
  {
    const Process caller(kept.Line("echo on; sleep 73001"), site.options);
    REQUIRE(Eventually([&] { return caller.OutputSoFar() == "on\n"; }));
  }
  CHECK(Eventually([&] { return !kept.Runs("73001"); }));

  Process caller(kept.Line("echo on; sleep 73002", {"--report", "r.json"}), site.options);
  REQUIRE(Eventually([&] { return caller.OutputSoFar() == "on\n"; }));
  site.Cordon({"stop", kept.id});
  CHECK(caller.Wait().status == 137);
  CHECK(Json::parse(Read(site / "r.json")).at("sandbox_ended") == true);
}

TEST_CASE("a call cannot read the call server, and harming it only ends the sandbox") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const Kept kept(site);
  for (const std::string attempt : {"readlink -v fd/0", "cat environ", "head -c 0 mem"})
    CHECK_THAT(kept.Shell("cd /proc/$PPID && " + attempt).err, Has("Permission denied"));
  CHECK(kept.Shell("ls /proc/$$/fd").out == "0\n1\n2\n");
  const bool stops = site.is_root();
  const Json report =
      kept.Report(stops ? "kill -STOP $PPID" : "kill -KILL $PPID", {"--time", "1s"});
  CHECK(report.at("sandbox_ended") == true);
  CHECK(report.at("status") != 0);
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE(
    "a client that breaks the protocol, or is of another version, loses only its connection") {
  const Site site = Site::ForThisUser();
  site.Policy("");
  const Kept sandbox(site);
  const auto refusal = [&](const std::string& folder, const std::string& bytes) {
    const UniqueFd proof(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
    control::ClientEnd client(UniqueFd(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)), 1024);
    const sockaddr_un address = enforcer::ControlAddress(proof.get(), sandbox.id);
    REQUIRE(::connect(client.fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
            0);
    REQUIRE(enforcer::SendWithDescriptors(client.fd(), bytes, std::array{proof.get()}) > 0);
    const auto reply = client.Await(std::chrono::minutes(1));
    CHECK((!client.Await(std::chrono::minutes(1)) && client.closed()));
    return std::get<control::Refused>(reply.value()).reason;
  };
  const std::string hello = Framed(control::Request(control::Hello{}));
  const std::string later = Framed(control::Request(control::Hello{control::kVersion + 1}));
  const std::string unknown = Framed(uint8_t{99});
  const std::string stop = Framed(control::Request(control::Stop{}));
  const std::string call = Framed(enforcer::caller::Request(enforcer::CallRequest{{"true"}}));
  const std::string store = site.Outside("store");
  for (const std::string& start : {std::string(), later, hello + hello, hello + unknown}) {
    CHECK(refusal(enforcer::ControlFolder(store), start + stop) == control::kOtherVersion);
    CHECK(refusal(enforcer::CallsFolder(store), start + call) == control::kOtherVersion);
  }
  CHECK(sandbox.Shell("echo alive").out == "alive\n");
}

TEST_CASE("a client says so if a run of another version hangs up, or answers in its own way") {
  const Site site = Site::ForThisUser();
  const std::string store = site.Outside("store");
  const bool is_call = GENERATE(false, true);
  const bool answers = GENERATE(false, true);
  enforcer::ControlListener listener;
  Must(listener.Open(is_call ? enforcer::CallsFolder(store) : enforcer::ControlFolder(store), "1"));
  const std::jthread other_version([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (pollfd wait{listener.fd(), POLLIN}; ::poll(&wait, 1, 20) <= 0) continue;
      enforcer::Channel<std::string, std::string> client(listener.Accept().socket, 1024);
      client.Await(std::chrono::minutes(1));
      if (answers) client.Send("error");
    }
  });
  const ProcessResult result =
      site.Cordon(is_call ? Words{"exec", "1", "--", "true"} : Words{"stop", "1"});
  CHECK(result.status == (is_call ? 125 : 2));
  CHECK_THAT(result.err, Has("another version of Cordon started"));
}

TEST_CASE("what cannot be detached is refused by name, and leaves nothing running") {
  const Site site = Site::ForEachUser();
  const auto refusal = [&](Words flags, const Words& command = {}) {
    flags.emplace_back("--detach");
    const ProcessResult result = site.Run(command, flags);
    CHECK(result.status >= 125);
    CHECK(result.out.empty());
    CHECK(site.Cordon({"stop", "last"}).status == 2);
    return result.err;
  };
  site.Policy("syscalls { deny setsid }");
  CHECK_THAT(refusal({}), Has("p.cordon:2") && Has("refuses setsid"));
  site.Policy("python { allow import math }");
  CHECK_THAT(refusal({}), Has("p.cordon:2") && Has("do not pass through the Python guard"));
  site.Policy("mounts { read \"absent\" }");
  CHECK_THAT(refusal({}), Has("absent"));
  site.Policy("");
  CHECK_THAT(refusal({}, {"absent"}), Has("'absent'"));
  CHECK(site.Script("$0 run -p p.cordon --detach > /dev/full").status == 125);
  CHECK_THAT(refusal({"--idle", "soon"}), Has("--idle takes a time"));
  CHECK_THAT(refusal({"--report", "r.json"}), Has("give --report to `cordon exec`"));
  CHECK_THAT(site.Run({"true"}, {"--idle", "1s"}).err, Has("--idle needs --detach"));
  site.Write("p.cordon", "policy p extends std.base { isolation process }");
  CHECK_THAT(refusal({}), Has("level process cannot be kept"));
}

}  // namespace
}  // namespace cordon::testing
