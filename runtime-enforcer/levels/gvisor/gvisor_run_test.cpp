// Level `gvisor`, under the real runsc. Each start costs a few tenths of a second, so a run tries
// several things.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <csignal>
#include <filesystem>

#include "runtime-enforcer/testing/needs_runsc.h"
#include "runtime-enforcer/testing/network/world.h"
#include "runtime-enforcer/testing/terminal.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::VectorContains;

// Raises the level of the policy that the site has.
void Raise(const Site& site) {
  std::string text = Read(site / "p.cordon");
  const std::string level = "isolation namespace";
  site.Write("p.cordon", text.replace(text.find(level), level.size(), "isolation gvisor"));
}

void Policy(const Site& site, const std::string& body) {
  site.Policy(body);
  Raise(site);
}

std::string Call(long number) { return " " + std::to_string(number) + " 0 0; "; }

TEST_CASE("the workload runs on gVisor, as the caller, and the record says so") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForEachUser();
  Policy(site, R"(syscalls { allow syslog }; env { set A = "b c" }; hostname "box")");
  const ProcessResult run = site.Shell(
      R"(dmesg | grep -c 'Starting gVisor'; id -u; uname -n; echo "$A"; ls /dev | xargs
         grep CapEff /proc/self/status; ls /proc/self/fd | xargs; echo oops >&2; exit 7)");
  CHECK(run.out ==
        "1\n" + std::to_string(site.user()) +
            "\nbox\nb c\ncordon fd full null ptmx pts random shm stderr stdin stdout tty "
            "urandom zero\nCapEff:\t0000000000000000\n0 1 2 3\n");
  CHECK_THAT(run.err, Has("oops\n"));
  CHECK(run.status == 7);
  CHECK(site.Record("/isolation") == "gvisor");
  CHECK(site.Record("/mechanisms/network_stack") == "gvisor");
  CHECK_THAT(site.Script("runsc --version").out,
             Has(" " + site.Record("/mechanisms/runsc") + "\n"));
  CHECK_THAT(Run({"sha256sum", "/bin/sh"}).out, Has(site.Record("/executable/digest") + " "));
  CHECK_THAT(site.Events({"basis", "target", "parent"}, "exec"),
             VectorContains(std::string("guest /usr/bin/uname 2")));
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("the record names the platform and the directfs mode that served") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  Policy(site, "");
  const bool is_direct = site.Shell("grep ' / .*directfs' /proc/mounts").status == 0;
  CHECK(site.Record("/mechanisms/runsc_directfs") == (is_direct ? "true" : "false"));
  CHECK(site.Record("/mechanisms/runsc_platform") == "systrap");
}

TEST_CASE("in gVisor a named semaphore wakes another process") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForEachUser();
  site.Write("w/wake.py", R"(import multiprocessing, time
from multiprocessing.shared_memory import SharedMemory
def child(semaphore, ready, name):
    memory = SharedMemory(name)
    ready.send(1); time.sleep(0.3); memory.buf[0] = 7; semaphore.release()
if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    semaphore, (here, there) = context.Semaphore(0), context.Pipe()
    memory = SharedMemory(create=True, size=1)
    context.Process(target=child, args=(semaphore, there, memory.name)).start()
    here.recv()
    began = time.time()
    print(semaphore.acquire(timeout=20) and time.time() - began < 15, memory.buf[0])
    memory.unlink()
    with context.Pool(2) as pool: print(pool.map_async(abs, [-1, -2, -3]).get(20)))");
  Policy(site, R"(mounts { read "w" at "/w" }; resources { time 60s })");
  CHECK(site.Run({"python3", "/w/wake.py"}).out == "True 7\n[1, 2, 3]\n");
}

TEST_CASE("in gVisor a futex in a shared file wakes another process, in each kind of mount") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  for (const char* const name : {"w/file", "o/file"}) site.Write(name, "");
  Policy(site, R"(mounts { write "w" at "/w"; overlay "o" at "/o" })");
  // The child maps the file anew, by a name that the parent has not used. It stays alive, because
  // its SIGCHLD would make the parent look again.
  const std::string script = R"(import ctypes, mmap, os, sys, time
libc = ctypes.CDLL(None)
def semaphore_in(path):
    with open(path, "r+b") as file: return (ctypes.c_char * 64).from_buffer(mmap.mmap(file.fileno(), 64))
for folder in sys.argv[2:]:
    with open(folder + "/first", "wb") as file: file.write(bytes(64))
    semaphore = semaphore_in(folder + "/first")
    libc.sem_init(semaphore, 1, 0)
    getattr(os, sys.argv[1])(folder + "/first", folder + "/" + sys.argv[1])
    if os.fork() == 0:
        time.sleep(0.2)
        libc.sem_post(semaphore_in(folder + "/" + sys.argv[1]))
        time.sleep(600)
    print(libc.sem_timedwait(semaphore, (ctypes.c_long * 2)(int(time.time()) + 10, 0)), end=" "))";
  const auto wake = [&](Words arguments) {
    arguments.insert(arguments.begin(), {"python3", "-Sc", script});
    return site.Run(arguments).out;
  };
  CHECK(wake({"rename", "/dev/shm", "/tmp", "/w", "/o"}) == "0 0 0 0 ");
  CHECK(wake({"link", "/dev/shm"}) == "0 ");
}

TEST_CASE("gVisor holds the rules for /dev/shm, and the record says who kept its files") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  site.Write("w/file", "text\n");
  const auto run = [&](const std::string& rules) {
    Policy(site, "mounts { " + rules + " }");
    return site
        .Shell(R"(try() { "$@" > /dev/null 2>&1 && echo "$1"; }
          try cp /bin/true /dev/shm; try /dev/shm/true; cat /dev/shm/w/file
          try dd if=/dev/zero of=/dev/shm/big bs=1M count=2; try touch /dev/shm/w/file)")
        .out;
  };
  CHECK(run("") == "cp\n/dev/shm/true\ndd\n");
  CHECK(site.Record("/mechanisms/shared_memory") == "gvisor");
  CHECK(run(R"(tmpfs "/dev/shm" size 1MiB noexec; read "w" at "/dev/shm/w")") == "cp\ntext\n");
  CHECK(run(R"(protect "/dev/shm")").empty());
  CHECK(site.Record("/mechanisms/shared_memory") == "host");
  CHECK(run(R"(hide "/dev/shm")").empty());
  CHECK(run(R"(write "w" at "/dev/shm")") == "cp\n/dev/shm/true\ndd\n");
  CHECK(fs::exists(site / "w/big"));
}

TEST_CASE("in gVisor the requests of termios2 work on any terminal, and a rule still denies them") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  // The script makes the requests itself, because glibc does so only since 2.42.
  site.Write("w/ask.py", R"(import errno, fcntl, os, struct, termios
TCGETS2, SETTERS, LAYOUT = 0x802C542A, (0x402C542B, 0x402C542C, 0x402C542D), "4I20s2I"
def get(fd): return list(struct.unpack(LAYOUT, fcntl.ioctl(fd, TCGETS2, b"?" * 44)))
def toggle_echo(fd, request):
    settings = get(fd)
    settings[3] ^= termios.ECHO
    try: fcntl.ioctl(fd, request, struct.pack(LAYOUT, *settings))
    except OSError as error: return errno.errorcode[error.errno]
    return int(termios.tcgetattr(fd)[3] & termios.ECHO != 0)
for fd in 0, os.openpty()[1]:
    print(os.isatty(fd), *(toggle_echo(fd, request) for request in SETTERS), end=", ")
try: get(os.pipe()[0])
except OSError as error: print(errno.errorcode[error.errno], *get(0)[5:]))");
  const std::string mounts = R"(mounts { read "w" at "/w" })";
  Policy(site, mounts);
  Terminal terminal(site);
  terminal.Type("$RUN python3 /w/ask.py\n");
  terminal.Expect("True 0 1 0, True 0 1 0, ENOTTY 38400 38400");
  terminal.ExpectStatus(0);
  Policy(site, mounts + "; syscalls { deny ioctl if arg1 == TCSETSW2 with EIO }");
  terminal.Type("$RUN python3 /w/ask.py\n");
  terminal.Expect("True 0 EIO 1, True 0 EIO 1, ENOTTY");
  terminal.ExpectStatus(0);
}

TEST_CASE("gVisor holds mounts and covers, and refusals are journalled") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForEachUser();
  for (const char* const name : {"w/.env", "w/keys/a", "w/sub/Makefile", "ro/file", "other"})
    site.Write(name, "text\n");
  Policy(site, R"(mounts { write "w" at "/w"; read "ro" at "/ro"; tmpfs "/small" size 1MiB noexec
    hide "/w/.env", "/w/keys"
    protect "/w/sub/Makefile" }; workdir "/w")");
  const ProcessResult run = site.Shell(R"(try() { "$@" > /dev/null 2>&1 && echo "could $*"; }
    try cat .env; try ls keys; try touch keys/b; try ln .env link; try rm .env
    try mv .env moved; try mv keys moved; try rm sub/Makefile; try mv sub/Makefile moved
    try cp /ro/file sub/Makefile; try mv sub moved; try ln sub/Makefile link; try touch /ro/new
    try touch /dev/new; try touch /new; try chmod 777 /dev
    cp /bin/true /small; try /small/true; try dd if=/dev/zero of=/small/big bs=1M count=2
    cp /ro/file sub/new; cp /bin/true /tmp; try /tmp/true; cat sub/Makefile; cat )" +
                                       site / "other");
  CHECK(run.out == "could /tmp/true\ntext\n");
  CHECK(Read(site / "w/sub/new") == "text\n");
  CHECK(Read(site / "w/sub/Makefile") == "text\n");
  const Words events = site.Events({"basis", "verdict", "target", "rule", "program"}, "file");
  for (const std::string& event :
       Words{"/w/.env p.cordon:3 /usr/bin/cat", "/w/sub/Makefile p.cordon:4 /usr/bin/cp",
             "/ro/new p.cordon:2 /usr/bin/touch", site / "other" + " default /usr/bin/cat"}) {
    CHECK_THAT(events, VectorContains("guest deny " + event));
  }
}

TEST_CASE("gVisor takes a root, and adds no writable /tmp to any view") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForEachUser();
  REQUIRE(site.Script(R"(set -e; mkdir -p tree/bin w; cp /bin/sh tree/bin; echo tree > tree/which
    cp --parents -L $(ldd /bin/sh | grep -o '/[^ ]*') tree)")
              .status == 0);
  const auto run = [&](const std::string& rules) {
    site.Write("p.cordon",
               "policy p { isolation gvisor; syscalls { default allow }; " + rules + " }");
    return site
        .Run({"/bin/sh", "-c", R"(read which < /which; echo $which /tmp/*
          for name in /which /new /tmp/new /tmp/w/new; do echo > $name && echo $name; done)"})
        .out;
  };
  const std::string root = R"(root "tree")";
  const std::string parts =
      R"(mounts { read "/usr"; read "/bin"; read "/lib"; read "/lib64" optional })";
  const std::string inner = R"(; mounts { write "w" at "/tmp/w" })";
  CHECK(run(parts) == "/tmp/*\n");
  CHECK(run(parts + inner) == "/tmp/w\n/tmp/w/new\n");
  CHECK(run(root) == "tree /tmp/*\n");
  CHECK(run(root + inner) == "tree /tmp/w\n/tmp/w/new\n");
  CHECK(Read(site / "w/new") == "\n");
  CHECK_FALSE(fs::exists(site / "tree/tmp"));

  REQUIRE(site.Script("mkdir -m 1777 tree/tmp").status == 0);
  CHECK(run(root) == "tree /tmp/*\n");
  site.Write("tree/tmp/old", "");
  CHECK(run(root) == "tree /tmp/old\n");
  CHECK(run(root + R"(; mounts { hide "/tmp" })") == "tree /tmp/*\n");
  Policy(site, root);
  CHECK(site.Shell("echo > /tmp/new; echo /tmp/n* /bin/*").out == "/tmp/new /bin/sh\n");

  fs::remove_all(site / "tree/tmp");
  fs::create_symlink("absent", site / "tree/tmp");
  CHECK(site.Shell("echo > /tmp/new; echo /tmp/n*").out == "/tmp/new\n");
  CHECK(run(root).empty());
  CHECK_THAT(site.Run({"/bin/sh"}).err, Has("p.cordon:1: level gvisor cannot take a '/tmp' that"));
}

TEST_CASE("in gVisor each syscall action has its effect and its event") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  Policy(site, R"(syscalls { deny getpriority with EACCES
    kill getsid
    trap getpgid
    kill-thread times
    log getrusage
    ask getitimer })");
  const ProcessResult run =
      site.Run({"sh", "-c",
                "/probe call" + Call(SYS_getpriority) + "/probe call" + Call(SYS_getsid) +
                    "echo $?; /probe catch" + Call(SYS_getpgid) + "/probe thread" +
                    Call(SYS_times) + "/probe call" + Call(SYS_getrusage) + "/probe call" +
                    Call(SYS_getitimer) + "exec /probe call" + Call(SYS_getsid)},
               {"--approver", "false"});
  CHECK(run.out == "EACCES\n137\nSIGSYS\nthread died\nEFAULT\nEPERM\n");
  CHECK(run.status == 137);
  CHECK_THAT(run.err, Has("the command was killed at getsid, by p.cordon:3"));
  CHECK(site.Events({"basis", "verdict", "target", "rule", "program"}) ==
        Words{"guest deny getpriority p.cordon:2 /probe", "guest kill getsid p.cordon:3 /probe",
              "guest deny getpgid p.cordon:4 /probe", "guest kill times p.cordon:5 /probe",
              "guest allow getrusage p.cordon:6 /probe", "guest deny getitimer p.cordon:7 /probe",
              "guest kill getsid p.cordon:3 /probe"});
}

TEST_CASE("in gVisor the workload can register for a memory barrier, though runsc does not") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  Policy(site, "");
  const std::string script =
      "import ctypes; call = ctypes.CDLL(None).syscall; barrier, register = 8, 16\n"
      "print([call(" +
      std::to_string(SYS_membarrier) + ", order, 0, 0) for order in (barrier, register, barrier)])";
  CHECK(site.Run({"python3", "-c", script}).out == "[-1, 0, 0]\n");
}

TEST_CASE("in gVisor the workload cannot reach init, nor lift a limit") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  Policy(site, R"(syscalls { allow unshare }; resources { pids 8; files 64; file-size 4KiB })");
  const ProcessResult run = site.Shell(R"(try() { "$@" > /dev/null 2>&1 && echo "could $*"; }
    try kill -STOP 1; try kill -KILL 1; try head -c0 /proc/1/mem; try unshare --user true
    try ulimit -n 65; try prlimit --nproc=100 true; ulimit -n
    head -c 5000 /dev/zero > /tmp/big; wc -c < /tmp/big)");
  CHECK(run.out == "64\n4096\n");
  CHECK_THAT(site.Events({"basis", "verdict", "target"}, "resource"),
             VectorContains(std::string("guest deny file-size")));
  // Standard output is a file here.
  CHECK(site.Shell("head -c 5000 /dev/zero").out.size() == 4096);
}

TEST_CASE("gVisor leaves the caller's files, pipes and sockets as it found them") {
  CORDON_NEEDS_RUNSC;
  Site site = Site::ForEachUser();
  Policy(site, "");
  site.Write("input", "one\ntwo\nthree\n");
  const ProcessResult run = site.Script(R"(
    { read a; echo "$a"; run sh -c 'read b; echo "$b"; echo and >&2'; cat; } < input > file 2>&1
    cat file
    echo in | { run sh -c 'cat /dev/stdin > /dev/stdout; exec yes'; echo $? > status; } | head -n 1
    cat status
    seq 50000 | { run cat; python3 -c 'import os; print(os.get_blocking(0), os.get_blocking(1))'; } |
      tail -n 2
    python3 -c 'import socket, subprocess, sys
near, far = socket.socketpair()
near.sendall(b"echoed ")
near.shutdown(socket.SHUT_WR)
subprocess.run([sys.argv[1], "run", "-p", "p.cordon", "--", "cat"], stdin=far, stdout=far)
far.sendall(b"after")
print(near.recv(99).decode(), far.getblocking())' "$0")");
  CHECK(run.out == "one\ntwo\nand\nthree\nin\n141\n50000\nTrue True\nechoed after True\n");
  CHECK(run.err.empty());
}

TEST_CASE("in gVisor a signal is told from an exit, and a missing command from both") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  Policy(site, "");
  CHECK(site.Shell("kill -USR1 $$").status == 128 + SIGUSR1);
  CHECK(site.Record("/outcome/signal") == std::to_string(SIGUSR1));
  const ProcessResult missing = site.Run({"no-such-program"});
  CHECK(missing.status == 127);
  CHECK_THAT(missing.err, Has("'no-such-program' was not found in the sandbox"));
  CHECK(site.Run({"/etc/passwd"}).status == 126);
  Policy(site, R"(workdir "/absent")");
  CHECK_THAT(site.Run({"true"}).err, Has("p.cordon:2: cannot enter the workdir '/absent'"));
}

TEST_CASE("signals reach a workload in gVisor, and it does not outlive the monitor") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  site.Write("w/file", "");
  Policy(site, R"(mounts { write "w" at "/w" })");
  // The pipe has a writer for as long as gVisor lives.
  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0);
  const UniqueFd reader(ends[0]);
  ProcessOptions options = site.options;
  options.before_exec = [&] { ::dup2(ends[1], STDERR_FILENO); };
  Process run(site.RunLine({"sh", "-c",
                            "trap 'echo term' TERM; echo up; while :; do sleep 600 & wait; done"}),
              options);
  ::close(ends[1]);
  REQUIRE(Eventually([&] { return run.OutputSoFar() == "up\n"; }));
  ::kill(run.pid(), SIGTERM);
  REQUIRE(Eventually([&] { return run.OutputSoFar() == "up\nterm\n"; }));
  ::kill(run.pid(), SIGKILL);
  CHECK(Eventually([&] {
    char byte = 0;
    return ::read(reader.get(), &byte, 1) == 0;
  }));
}

TEST_CASE("in gVisor a signal that comes while a call is held is not lost") {
  CORDON_NEEDS_RUNSC;
  Site site = Site::ForThisUser();
  Policy(site, "syscalls { ask getpriority }");
  // The approver signals the monitor, which passes that on before the answer.
  const ProcessResult run = site.Script(
      R"(exec "$0" run -p p.cordon --approver "kill -TERM $$; sleep 0.3" -- /probe call)" +
      Call(SYS_getpriority));
  CHECK(run.status == 128 + SIGTERM);
}

TEST_CASE("gVisor reaches a socket of the host only by a rule") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  site.Write("w/file", "");
  std::vector<UniqueFd> listeners;
  for (const char* const name : {"w/granted", "w/other"}) {
    const int socket =
        listeners.emplace_back(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
    sockaddr_un address{AF_UNIX};
    (site / name).copy(address.sun_path, sizeof address.sun_path - 1);
    REQUIRE(::bind(socket, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
    REQUIRE(::listen(socket, 4) == 0);
  }
  const Words connect = {"python3", "-Sc", R"(import _socket
for path in "/granted", "/w/other": print(_socket.socket(_socket.AF_UNIX).connect_ex(path) == 0))"};
  Policy(site, R"(mounts { write "w" at "/w" })");
  CHECK(site.Run(connect).out == "False\nFalse\n");
  Policy(site, R"(mounts { write "w" at "/w"; socket "w/granted" at "/granted" })");
  CHECK(site.Run(connect).out == "True\nFalse\n");
}

TEST_CASE("gVisor's connections pass the gateway") {
  CORDON_NEEDS_RUNSC;
  World world;
  world.site.options.env["API_TOKEN"] = kToken;
  world.Network(R"(allow "api.example.com" { GET "/ok" }; secret API_TOKEN for "api.example.com")");
  Raise(world.site);
  const ProcessResult run = world.site.Shell(R"(
    curl -s -H "Authorization: Bearer $API_TOKEN" -o /dev/null -w '%{http_code}\n' https://api.example.com/ok
    curl -s -o /dev/null -w '%{http_code}\n' https://api.example.com/no
    curl -s https://other.example.com/ || echo refused; echo "$API_TOKEN")");
  CHECK_THAT(run.out, Has("200\n403\nrefused\n") && !Has(kToken));
  CHECK_THAT(world.Log(), Has("/ok authorised") && !Has("other") && !Has("/no"));
  CHECK(world.Events("http", {"basis", "verdict", "path"}) ==
        Words{"enforced allow /ok", "enforced deny /no"});
  CHECK(world.site.Record("/mechanisms/network_stack") == "host");
}

TEST_CASE("with the gateway, read and write wait on a blocking socket in gVisor") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  Policy(site, R"(network { allow "api.example.com" })");
  const ProcessResult run = site.Run({"python3", "-Sc", R"(
import _socket, os, signal, time
server = _socket.socket()
server.bind(("127.0.0.1", 0))
server.listen()
size = 16 << 20
if os.fork() == 0:
    peer = server._accept()[0]
    for step in range(2):
        time.sleep(0.2)
        os.write(peer, b"ab")
    time.sleep(0.2)
    while size: size -= len(os.read(peer, 1 << 20))
    os.writev(peer, [b"e", b"nd"])
    os._exit(0)
client = _socket.socket()
client.connect(server.getsockname())
signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, False)
signal.setitimer(signal.ITIMER_REAL, 0.05)
parts = [bytearray(1), bytearray(1)]
print(os.read(client.fileno(), 2), os.readv(client.fileno(), parts), b"".join(parts))
while size: size -= os.write(client.fileno(), bytes(size))
print(os.read(client.fileno(), 3)))"});
  CHECK(run.out == "b'ab' 2 b'ab'\nb'end'\n");
}

TEST_CASE("what level gvisor cannot hold is refused by its line, unless accepted") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  Policy(site, R"(mounts { device "/dev/null" at "/dev/other" }
    syscalls { allow ptrace }
    capabilities { allow net_raw }
    minimum runsc "99990101")");
  const ProcessResult refused = site.Run({"true"});
  CHECK(refused.status == 125);
  CHECK_THAT(refused.err, Has("p.cordon:2: level gvisor cannot open a device") &&
                              Has("p.cordon:3: level gvisor cannot allow ptrace") &&
                              Has("p.cordon:4: level gvisor cannot grant net_raw"));
  CHECK_THAT(site.Run({"true"}, {"--accept-missing", "devices,ptrace,capabilities"}).err,
             Has("p.cordon:5: the policy needs runsc 99990101 or later"));
  const ProcessResult run = site.Run({"sh", "-c", "ls /dev/other; /probe call" + Call(SYS_ptrace)},
                                     {"--accept-missing", "devices,ptrace,capabilities,minimum"});
  CHECK(run.out == "EPERM\n");
  CHECK(site.Record("/accepted_missing") == R"(["capabilities","devices","minimum","ptrace"])");
}

TEST_CASE("level gvisor holds a denial of low ports only with the gateway, and says so") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  const Words bind = {"python3", "-Sc", R"(import _socket
try: _socket.socket().bind(("127.0.0.1", 81)); print("bound")
except PermissionError: print("refused"))"};
  const std::string rule = "capabilities { deny net_bind_service }";
  Policy(site, rule);
  const ProcessResult refused = site.Run(bind);
  CHECK(refused.status == 125);
  CHECK_THAT(refused.err, Has("p.cordon:2: level gvisor cannot deny net_bind_service"));
  CHECK(site.Run(bind, {"--accept-missing", "capabilities"}).out == "bound\n");
  Policy(site, rule + R"(; network { allow "api.example.com" })");
  CHECK(site.Run(bind).out == "refused\n");
}

TEST_CASE("runsc finds the helpers beside its real file, and the workload must not reach them") {
  CORDON_NEEDS_RUNSC;
  Site site = Site::ForThisUser();
  // Debian's runsc has no helpers. This stand-in looks for them as gVisor does, and one of them is
  // the real runsc.
  site.Write("runsc.c", R"(#include <libgen.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    int main(int argc, char** argv) {
      char path[4096];
      int size = sprintf(path, "%s/gvisor-bin", dirname(realpath("/proc/self/exe", NULL)));
      setenv("GVISOR_SIDECAR_BINARIES_DIR", path, 1);
      sprintf(path + size, "/helper");
      return execv(path, argv);
    })");
  REQUIRE(
      site.Script(R"sh(set -e; mkdir bin release helpers links; cc -static runsc.c -o release/runsc
    real=$(realpath "$(command -v runsc)")
    if [ -d "${real%/*}/gvisor-bin" ]; then ln -s "${real%/*}"/gvisor-bin/* helpers; fi
    ln -s ../release/runsc bin; ln -s ../helpers release/gvisor-bin
    ln -s ../links/helper helpers; ln -s "$real" links/helper)sh")
          .status == 0);
  site.options.env["PATH"] = site / "bin";
  Policy(site, "");
  CHECK(site.Run({"echo", "ran"}).out == "ran\n");
  for (const std::string folder : {"helpers", "links"}) {
    Policy(site, "mounts { write \"" + folder + "\" }");
    const ProcessResult refused = site.Run({"true"});
    CHECK(refused.status == 125);
    CHECK_THAT(refused.err, Has("p.cordon:2 lets the workload change it"));
  }
}

TEST_CASE("neither the level nor the target leaves runsc's null-netns mounted") {
  CORDON_NEEDS_RUNSC;
  if (::geteuid() != 0) CORDON_SKIP("only root's runsc mounts it where it would stay");
  const Site site = Site::ForThisUser();
  Policy(site, "");
  // Behaves like a current runsc, in case this host's is older.
  site.Write("runtime", R"(#!/bin/sh
    runsc "$@" || exit
    until [ "$1" = --root ]; do shift; done
    [ "$3" != run ] || [ -e "$2/null-netns" ] ||
      { touch "$2/null-netns" && mount --bind /proc/self/ns/net "$2/null-netns"; })");
  const ProcessResult run = site.Script(R"(set -e; chmod +x runtime; mkdir tmp
    "$0" compile --target gvisor p.cordon -o bundle > /dev/null 2>&1
    TMPDIR=$PWD/tmp CORDON_RUNTIME=$PWD/runtime unshare --mount sh -ec '
      "$0" run -p p.cordon -- echo level; bundle/gvisor/run echo target
      ls tmp; ! grep -F "$PWD" /proc/mounts' "$0")");
  CHECK(run.out == "level\ntarget\n");
  CHECK(run.status == 0);
}

TEST_CASE("a runsc before 20240729 is refused, and run and doctor say how to get a later one") {
  Site site = Site::ForThisUser();
  Policy(site, "");
  site.options.env["PATH"] = site / "bin";
  const auto run = [&](const std::string& version, const Words& flags = {}) {
    fs::permissions(site.Write("bin/runsc", "#!/bin/sh\necho runsc version " + version + "\n"),
                    fs::perms::owner_all);
    const ProcessResult result = site.Run({"true"}, flags);
    CHECK(result.status == 125);
    return result.err;
  };
  const Words waive = {"--accept-missing", "minimum"};
  const auto needs = Has("level gvisor needs runsc 20240729 or later");
  const auto advice = Has("apt install -t bookworm-backports runsc");
  // These pass, and fail later for being scripts.
  for (const char* const version :
       {"0.0~20240729.0", "release-20240729.0", "release-20260817.0-70-g3c5eee17d"}) {
    CHECK_THAT(run(version), Has("runsc did not start"));
  }
  CHECK_THAT(run("VERSION_MISSING"), needs && Has("--accept-missing minimum"));
  CHECK_THAT(run("VERSION_MISSING", waive), Has("runsc did not start"));
  CHECK_THAT(run("release-20240722.0", waive), needs && Has("is 20240722.0") && advice);
  CHECK_THAT(run("0.0~20221219.0"), needs && Has("is 20221219.0") && advice);
  CHECK_THAT(site.Cordon({"doctor"}).out, needs && advice);
}

TEST_CASE("a runsc that is absent, replaceable or broken is named, and nothing runs") {
  Site site = Site::ForThisUser();
  const std::string fake =
      site.Write("bin/runsc", "#!/bin/sh\necho runsc version release-20250101.0\n");
  Policy(site, R"(mounts { write "bin" })");
  site.options.env["PATH"] = site / "bin";
  const auto failure = [&] {
    const ProcessResult run = site.Run({"echo", "ran"});
    CHECK(run.status == 125);
    CHECK(run.out.empty());
    return run.err;
  };
  CHECK_THAT(failure(), Has("level gvisor needs runsc, which is not on PATH"));
  fs::permissions(fake, fs::perms::owner_all);
  CHECK_THAT(failure(), Has("p.cordon:2 lets the workload change it"));
  Policy(site, "");
  CHECK_THAT(failure(), Has("runsc did not start"));
  site.Write("bin/runsc", "#!/bin/sh\necho something else\n");
  fs::permissions(fake, fs::perms::owner_all);
  CHECK_THAT(failure(), Has("is not runsc: to --version it says 'something else'"));
}

}  // namespace
}  // namespace cordon::testing
