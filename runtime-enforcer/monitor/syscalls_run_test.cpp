// Each syscall verdict, on the real kernel: what the call returned, and what the journal says.
#include <linux/sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "compiler/policy/kernel_abi.h"
#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

constexpr uint64_t kJunk = 0xdeadbeefULL << 32;

// A policy that may use ptrace is watched by notification, and any other by ptrace.
void Syscalls(const Site& site, const std::string& rules) {
  const std::string monitor = GENERATE("", "; allow ptrace");
  site.Policy("syscalls { " + rules + monitor + " }");
}

TEST_CASE("allow, log and deny hold, and are journalled with their rule") {
  const Site site = Site::ForEachUser();
  Syscalls(site, "log getpgid; deny getsid with EACCES; deny sched_yield with ENOTSUP quiet");
  CHECK(site.Probe("call", {SYS_gettid}) == "ok");
  CHECK(site.Events().empty());
  CHECK(site.Probe("call", {SYS_getsid}) == "EACCES");
  CHECK(site.Events({"verdict", "target", "rule", "errno", "pid", "program", "basis"}) ==
        Words{"deny getsid p.cordon:2 EACCES 2 /probe enforced"});
  CHECK(site.Probe("call", {SYS_getpgid}) == "ok");
  CHECK(site.Events() == Words{"allow getpgid p.cordon:2"});
  CHECK(site.Probe("call", {SYS_personality, 0xffffffff}) == "EPERM");
  CHECK(site.Events() == Words{"deny personality default"});

  const ProcessResult quiet =
      site.Run({"/probe", "call", std::to_string(SYS_sched_yield)}, {"--accept-missing", "ptrace"});
  CHECK(quiet.out == "EOPNOTSUPP\n");
  CHECK(quiet.err.empty());
  CHECK(site.Events().empty());
}

TEST_CASE("each of many busy threads gets its share of the monitor") {
  const Site site = Site::ForThisUser();
  Syscalls(site, "deny getsid");
  CHECK(site.Probe("share", {SYS_getsid}) == "ok");
}

TEST_CASE("a denied call has no effect") {
  const Site site = Site::ForEachUser();
  Syscalls(site, "deny mkdir, mkdirat");
  CHECK(site.Shell("mkdir /tmp/new; test -e /tmp/new || echo absent").out == "absent\n");
}

TEST_CASE("kill ends the whole process, and the record says why") {
  const Site site = Site::ForEachUser();
  Syscalls(site, "kill getsid");
  CHECK(site.Probe("thread", {SYS_getsid}) == "status 137");
  CHECK(site.Events() == Words{"kill getsid p.cordon:2"});
  CHECK(site.Record("/outcome/kind") == "policy-kill");
}

TEST_CASE("a killed child is journalled though the command exits 0") {
  const Site site = Site::ForEachUser();
  Syscalls(site, "kill getsid");
  const ProcessResult run = site.Shell("/probe call " + std::to_string(SYS_getsid) + "; exit 0");
  CHECK(run.status == 0);
  CHECK_THAT(run.err, Has("getsid from /probe: killed the process by p.cordon:2"));
  CHECK(site.Events() == Words{"kill getsid p.cordon:2"});
  CHECK(site.Record("/outcome/kind") == "exited");
}

TEST_CASE("trap raises SIGSYS, and kill-thread spares the other threads") {
  const Site site = Site::ForEachUser();
  const bool traced = GENERATE(true, false);
  site.Policy(std::string("syscalls { trap getsid; kill-thread getpgid") +
              (traced ? " }" : "; allow ptrace }"));
  CHECK(site.Probe("catch", {SYS_getsid}) == "SIGSYS");
  CHECK(site.Events() == (traced ? Words{"deny getsid p.cordon:2"} : Words{}));
  CHECK(site.Probe("thread", {SYS_getpgid}) == "thread died");
  CHECK(site.Events() == (traced ? Words{"kill getpgid p.cordon:2"} : Words{}));
  CHECK(site.Probe("call", {SYS_getpgid}) == "status 159");
  CHECK(site.Events() == (traced ? Words{"kill getpgid p.cordon:2"} : Words{}));
  CHECK((site.Record("/observed").find("syscall-trap") != std::string::npos) == traced);
}

// On aarch64 the first argument and the result share a register.
TEST_CASE("the arguments of a call that the kernel has refused are read as they were") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { trap getsid if arg0 == 77; kill-thread getpgid if arg0 == 78 }");
  CHECK(site.Probe("catch", {SYS_getsid, 77}) == "SIGSYS");
  CHECK(site.Events() == Words{"deny getsid p.cordon:2"});
  CHECK(site.Probe("thread", {SYS_getpgid, 78}) == "thread died");
  CHECK(site.Events() == Words{"kill getpgid p.cordon:2"});
  CHECK(site.Probe("call", {SYS_getpgid, 78}) == "status 159");
  CHECK(site.Events() == Words{"kill getpgid p.cordon:2"});
}

TEST_CASE("threads start, and clone3 and unknown numbers get ENOSYS") {
  const Site site = Site::ForEachUser();
  Syscalls(site, "allow getpid");
  CHECK(site.Probe("thread", {SYS_getpid}) == "ok");
  CHECK(site.Events().empty());
  CHECK(site.Probe("clone3", {0}) == "ENOSYS");
  CHECK(site.Probe("call", {999}) == "ENOSYS");
  CHECK(site.Events() == Words{"deny syscall-999 default"});
}

TEST_CASE("junk above a 32-bit argument neither evades a deny nor fails an allow") {
  const Site site = Site::ForEachUser();
  Syscalls(
      site,
      "allow ioctl; deny ioctl if arg1 == TIOCSTI with EACCES; deny socket if domain == AF_INET");
  CHECK(site.Probe("call", {SYS_ioctl, 0, kJunk | TIOCSTI}) == "EACCES");
  CHECK(site.Probe("call", {SYS_socket, kJunk | AF_INET, SOCK_STREAM}) == "EPERM");
  CHECK(site.Probe("call", {SYS_socket, kJunk | AF_UNIX, SOCK_STREAM}) == "ok");
}

TEST_CASE("a call with the x32 bit kills the process") {
  if (kHostArch != Arch::kX86_64) CORDON_SKIP("x32 exists only on x86-64");
  const Site site = Site::ForEachUser();
  Syscalls(site, "allow getpid");
  CHECK(site.Probe("call", {kFirstX32Number | SYS_getpid}) == "status 137");
  CHECK(site.Events({"verdict", "reason"}) == Words{"kill foreign-abi"});
}

TEST_CASE("a call of the 32-bit architecture kills the process") {
  const ProcessResult bare = Run({BuiltPath("probe"), "exit-32-bit"});
  if (bare.status != 0 || !bare.out.empty()) CORDON_SKIP("this machine runs no 32-bit calls");
  const Site site = Site::ForEachUser();
  Syscalls(site, "allow exit");
  CHECK(site.Probe("exit-32-bit", {}) == "status 137");
  const std::string arch = kHostArch == Arch::kX86_64 ? "0x40000003" : "0x40000028";
  CHECK(site.Events({"verdict", "reason", "audit_arch"}) == Words{"kill foreign-abi " + arch});
}

TEST_CASE("a 64-bit comparison is right on both sides of 2^32") {
  const Site site = Site::ForEachUser();
  Syscalls(site, "deny gettid if arg0:64 > 0xffffffff and arg0:64 < 0x100000002 with EDOM");
  CHECK(site.Probe("call", {SYS_gettid, 0xffffffff}) == "ok");
  CHECK(site.Probe("call", {SYS_gettid, 0x100000000}) == "EDOM");
  CHECK(site.Probe("call", {SYS_gettid, 0x100000001}) == "EDOM");
  CHECK(site.Probe("call", {SYS_gettid, 0x100000002}) == "ok");
  CHECK(site.Probe("call", {SYS_gettid, 0x200000001}) == "ok");
}

TEST_CASE("the workload cannot answer for itself") {
  const Site site = Site::ForEachUser();
  Syscalls(site, "allow seccomp; deny getsid with EACCES");
  CHECK(site.Probe("listen", {SYS_getsid}) == "EPERM");
  CHECK(site.Events({"target", "reason"}) == Words{"seccomp guard"});
  CHECK(site.Probe("own-trace", {SYS_getsid}) == "EACCES");
  CHECK(site.Probe("own-trace", {SYS_gettid}) == "ENOSYS");
}

TEST_CASE("no policy grants a vsock, which no network namespace holds") {
  const Site site = Site::ForEachUser();
  Syscalls(site, "allow socket");
  CHECK(site.Probe("call", {SYS_socket, kJunk | AF_VSOCK, SOCK_STREAM}) == "EPERM");
  CHECK(site.Events({"target", "reason"}) == Words{"socket guard"});
}

TEST_CASE("no process escapes the tracer") {
  const Site site = Site::ForEachUser();
  site.Write("p.cordon", R"(policy p { isolation namespace; syscalls { default allow; deny ptrace }
    mounts { read "/usr"; read "/lib"; read "/lib64" optional; read "../probe" at "/probe" } })");
  CHECK(site.Probe("call", {SYS_clone, CLONE_UNTRACED}) == "EPERM");
  CHECK(site.Probe("call", {SYS_ioctl, 0, TIOCSTI}) == "EPERM");
  CHECK(site.Probe("clone3", {0}) == "ok");
  CHECK(site.Probe("thread", {SYS_getpid}) == "ok");
  const ProcessResult run = site.Run({"/probe", "clone3", std::to_string(CLONE_UNTRACED)});
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("CLONE_UNTRACED"));
}

TEST_CASE("a policy that allows ptrace can use it") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { allow ptrace }");
  CHECK(site.Run({"python3", "-c", R"(
import ctypes, os, signal
child = os.fork()
if child == 0:
    signal.pause()
print(ctypes.CDLL(None).ptrace(0x4206, child, 0, 0), ctypes.CDLL(None).ptrace(0x4206, 1, 0, 0)))"})
            .out == "0 -1\n");
}

TEST_CASE("a storm of signals changes neither a logged call nor a denied one") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { log getpgid; deny getsid with EACCES }");
  CHECK(site.Probe("storm", {SYS_getpgid}) == "ok");
  CHECK(site.Probe("storm", {SYS_getsid}) == "EACCES");
}

TEST_CASE("a flood is folded and counted, and hides no later denial") {
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { deny getsid }");
  const ProcessResult run = site.Shell("/probe repeat " + std::to_string(SYS_getsid) +
                                       "; /probe call " + std::to_string(SYS_personality));
  CHECK_THAT(run.err, Has("refused 5001 calls") && Has("5000 times") && Has("personality"));
  const Words events = site.Events({"target", "count"});
  CHECK(events.size() == 108);
  int total = 0;
  for (const std::string& event : events)
    total += event.ends_with('-') ? 1 : std::stoi(event.substr(event.find(' ')));
  CHECK(total == 5001);
}

TEST_CASE("the line that a summary gives does allow the call") {
  const Site site = Site::ForEachUser();
  const auto [call, line] = GENERATE(table<std::vector<uint64_t>, std::string>(
      {{{SYS_personality, 0xffffffff}, "allow personality"},
       {{SYS_socket, AF_NETLINK, SOCK_RAW, 15},
        "allow socket if domain == AF_NETLINK and protocol == "}}));
  site.Policy("");
  CHECK(site.Probe("call", call) == "EPERM");
  const std::string fix = site.Events({"fix"}).at(0);
  REQUIRE_THAT(fix, Has("add to syscalls { }: " + line));
  site.Policy("syscalls { " + fix.substr(fix.find(line)) + " }");
  CHECK(site.Probe("call", call) == "ok");
}

TEST_CASE("a policy may deny execve to all but Cordon's own start of the command") {
  const Site site = Site::ForEachUser();
  Syscalls(site, "deny execve");
  const ProcessResult run = site.Shell("echo started; /bin/true");
  CHECK(run.out == "started\n");
  CHECK(run.status == 126);
  CHECK(site.Events() == Words{"deny execve p.cordon:2"});
}

}  // namespace
}  // namespace cordon::testing
