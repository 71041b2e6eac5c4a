// What the workload's process inherits, and how it ends.
#include <fcntl.h>
#include <linux/keyctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

// A duration that identifies one test's `sleep` among the host's processes.
std::string Marker() { return "600." + std::to_string(::getpid()); }

TEST_CASE("the workload has each namespace to itself, as the caller") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  for (const std::string kind : {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
    const std::string link = "/proc/self/ns/" + kind;
    CHECK_THAT(site.Run({"readlink", link}).out,
               Has(kind + ":[") && !Has(std::filesystem::read_symlink(link)));
  }
  CHECK(site.Shell("id -u; uname -n; echo /proc/[0-9]*; grep -E '^(NoNewPrivs|Seccomp):' "
                   "/proc/self/status")
            .out ==
        std::to_string(site.user()) + "\ncordon\n/proc/1 /proc/2\nNoNewPrivs:\t1\nSeccomp:\t2\n");
}

TEST_CASE("the workload has the policy's capabilities and no others") {
  const Site site = Site::ForEachUser();
  const Words bind = {"python3", "-c", "import socket; socket.socket().bind(('127.0.0.1', 80))"};
  const std::string sets = "grep -E '^Cap(Prm|Eff|Bnd)' /proc/self/status | cut -f2 | uniq";
  site.Policy("");
  CHECK(site.Shell(sets).out == "0000000000000000\n");
  CHECK_THAT(site.Run(bind).err, Has("PermissionError"));
  site.Policy("capabilities { allow net_bind_service }");
  CHECK(site.Shell(sets).out == "0000000000000400\n");
  CHECK(site.Run(bind).status == 0);
}

TEST_CASE("inherited descriptors and variables do not leak in") {
  Site site = Site::ForEachUser();
  site.Write("p.cordon", R"(policy p { isolation namespace; syscalls { default allow }
    mounts { read "/usr"; read "/bin"; read "/lib"; read "/lib64" optional }
    env { pass WANTED, UNSET_HERE; set FIXED = "a b" } })");
  site.options.env.insert({{"WANTED", "yes"}, {"TOKEN", "made-up-secret"}, {"FIXED", "other"}});
  site.options.before_exec = [] {
    for (const int fd : {3, 9, 200}) ::dup2(::open("/", O_RDONLY), fd);
  };
  CHECK_THAT(site.Run({"env"}).out,
             Catch::Equals("WANTED=yes\nFIXED=a b\n") || Catch::Equals("FIXED=a b\nWANTED=yes\n"));
  CHECK(site.Shell("ls /proc/$$/fd").out == "0\n1\n2\n");
  CHECK_THAT(site.Run({"cat", "/proc/1/environ", "/proc/1/cmdline"}).out,
             !Has("made-up-secret") && !Has("p.cordon"));
}

TEST_CASE("the caller's session keyring does not leak in") {
  Site site = Site::ForEachUser();
  site.options.before_exec = [] {
    ::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr);
    ::syscall(SYS_add_key, "user", "made-up", "x", 1, KEY_SPEC_SESSION_KEYRING);
  };
  // Reading a keyring gives its size: four bytes for each key.
  const std::string count = "import ctypes; print(ctypes.CDLL(None).syscall(" +
                            std::to_string(SYS_keyctl) + ", 11, -3, None, 0))";
  if (Run({"python3", "-c", count}, site.options).out != "4\n")
    CORDON_SKIP("this kernel has no keyrings");
  site.Policy(GENERATE("syscalls { allow keyctl }", "syscalls { ask keyctl }"));
  CHECK(site.Run({"python3", "-c", count}, {"--approver", "echo once"}).out == "0\n");
}

TEST_CASE("a standard stream gives no more rights than it has") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  site.Write("input", "one\ntwo\nthree\n");
  CHECK(site.Script("{ read first; run sh -c 'read second; echo $second'; cat; } < input").out ==
        "two\nthree\n");
  CHECK(site.Script("run sh -c 'cat /dev/stdin > /dev/stdout' < input").out == "one\ntwo\nthree\n");
  CHECK(site.Script("run sh -c 'echo > /dev/stdin || chmod 777 /dev/stdin || echo held' < input; "
                    "stat -c '%a %s' input")
            .out == "held\n644 14\n");
  CHECK(site.Script("run sh -c 'chmod +0 /dev/stdin || echo held' < /dev/null").out == "held\n");
  CHECK_THAT(site.Script("run true < .").err, Has("descriptor 0 is a folder"));
}

TEST_CASE("a standard stream may be a Unix socket, but none of the host's network") {
  Site site = Site::ForEachUser();
  site.Policy("");
  const int family = GENERATE(AF_UNIX, AF_INET);
  site.options.before_exec = [=] { ::dup2(::socket(family, SOCK_STREAM, 0), STDIN_FILENO); };
  const ProcessResult run = site.Run({"true"});
  CHECK(run.status == (family == AF_UNIX ? 0 : 125));
  if (family != AF_UNIX) CHECK_THAT(run.err, Has("descriptor 0 is a network socket"));
}

TEST_CASE("a reader sees the end as soon as the workload closes its output") {
  const Site site = Site::ForEachUser();
  site.Policy(std::string(R"(mounts { write "." }; resources { time 20s })") +
              GENERATE("", "; syscalls { allow ptrace }"));
  site.Script(R"("$0" run -p p.cordon -- sh -c 'exec >&-; until test -e seen; do sleep 0.01; done' |
                 { cat; touch seen; })");
  CHECK(site.Record("/outcome/kind") == "exited");
}

TEST_CASE("with no network, socketpair, asyncio and loopback servers work") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const ProcessResult run = site.Run({"python3", "-c", R"(
import asyncio, socket
async def echo(reader, writer):
    writer.write(await reader.readline())
    writer.close()
async def main():
    server = await asyncio.start_server(echo, "127.0.0.1", 8080)
    unix = await asyncio.start_unix_server(echo, "/tmp/s")
    for reader, writer in (await asyncio.open_connection("localhost", 8080), await asyncio.open_unix_connection("/tmp/s")):
        writer.write(b"hi\n")
        print(await reader.readline())
a, b = socket.socketpair()
a.send(b"pair")
print(b.recv(4))
socket.gethostbyname(socket.gethostname())
asyncio.run(main())
print(len(open("/proc/net/route").readlines()[1:]), "routes")
)"});
  CHECK(run.out == "b'pair'\nb'hi\\n'\nb'hi\\n'\n0 routes\n");
  CHECK(run.err.empty());
}

TEST_CASE("run exits as the command did, or as a shell would") {
  const Site site = Site::ForEachUser();
  std::filesystem::permissions(site.Write("orphan", "#!/absent/interpreter\n"),
                               std::filesystem::perms::owner_all);
  site.Policy(R"(mounts { read "orphan" at "/orphan" })");
  CHECK(site.Shell("exit 42").status == 42);
  CHECK(site.Shell("kill -TERM $$").status == 143);
  CHECK(site.Record("/outcome/kind") == "signaled");
  CHECK(site.Run({"absent"}).status == 127);
  CHECK(site.Record("/outcome/kind") == "not-started");
  CHECK(site.Run({"/etc/passwd"}).status == 126);
  CHECK(site.Run({"/usr"}).status == 126);
  CHECK_THAT(site.Run({"/orphan"}).err, Has("loader or interpreter"));
  CHECK(site.Run({"printf", "%s|", "[a,b]", "", "--", "--help", "\xff"}).out ==
        "[a,b]||--|--help|\xff|");
  site.Policy(R"(workdir "/absent")");
  CHECK_THAT(site.Run({"true"}).err, Has("cannot enter the workdir '/absent'"));
}

TEST_CASE("the limits on time and open files hold") {
  const Site site = Site::ForEachUser();
  site.Policy("resources { files 64 }");
  CHECK(site.Shell("ulimit -Sn; ulimit -Hn").out == "64\n64\n");
  site.Policy("resources { time 1s }");
  const ProcessResult run =
      site.Shell("trap '' TERM; setsid sleep " + Marker() + " & kill -STOP $$");
  CHECK(run.status == 124);
  CHECK_THAT(run.err, Has("time limit") && Has("p.cordon:2"));
  CHECK(site.Record("/outcome/kind") == "time-limit");
  CHECK_FALSE(IsRunning(Marker()));
}

TEST_CASE("pipes work, orphans are reaped, and no process outlives the run") {
  Site site = Site::ForEachUser();
  site.Policy("");
  site.options.input = "through\n";
  CHECK(site.Shell("cat; yes | head -n1").out == "through\ny\n");
  CHECK(site.Shell("(true & echo $! > /tmp/p); while test -e /proc/$(cat /tmp/p); do :; done")
            .status == 0);
  CHECK(site.Shell("setsid sleep " + Marker() + " & sleep 0.1").status == 0);
  CHECK_FALSE(IsRunning(Marker()));
}

TEST_CASE("signals reach the command, and the workload's reach nobody outside") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const int signal = GENERATE(SIGTERM, SIGINT, SIGHUP, SIGUSR1);
  ProcessOptions options = site.options;
  options.before_exec = [=] {
    ::signal(signal, SIG_DFL);
    ::setsid();
  };
  Process cordon(
      site.RunLine(
          {"sh", "-c", "trap 'exit 7' " + std::to_string(signal) + "; echo up; sleep 600 & wait"}),
      options);
  REQUIRE(Eventually([&] { return cordon.OutputSoFar() == "up\n"; }));
  ::kill(cordon.pid(), signal);
  CHECK(cordon.Wait().status == 7);

  CHECK(Run(site.RunLine({"sh", "-c", "kill -KILL 1 0"}), options).status == 137);
  CHECK(site.Record("/outcome/kind") == "signaled");
}

TEST_CASE("if the monitor dies, the workload dies") {
  const Site site = Site::ForEachUser();
  site.Policy(GENERATE("", "syscalls { allow ptrace }"));
  Process cordon(site.RunLine({"sh", "-c", "setsid sleep " + Marker() + " & wait"}), site.options);
  REQUIRE(Eventually([] { return IsRunning(Marker()); }));
  ::kill(cordon.pid(), SIGKILL);
  CHECK(Eventually([] { return !IsRunning(Marker()); }));
}

}  // namespace
}  // namespace cordon::testing
