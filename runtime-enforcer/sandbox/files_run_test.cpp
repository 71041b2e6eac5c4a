// Each mount rule, on the real kernel.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <array>
#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;

UniqueFd Listen(const std::string& path) {
  UniqueFd server(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  REQUIRE(::bind(server.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  REQUIRE(::listen(server.get(), 1) == 0);
  REQUIRE(::chmod(address.sun_path, 0777) == 0);
  return server;
}

void TakeLandlockAway() {
  std::array<sock_filter, 4> code = {
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
       BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_landlock_create_ruleset, 0, 1),
       BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{code.size(), code.data()};
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

TEST_CASE("read, write and tmpfs grant what they say, and nothing else is there") {
  const Site site = Site::ForEachUser();
  site.Write("in/a", "input\n");
  site.Write("out/keep", "");
  site.Write("one", "single\n");
  const std::string secret = site.Write("secret", "made up\n");
  site.Policy(
      R"(mounts { read "in" at "/in"; write "out" at "/out"; read "one" at "/etc/one"; tmpfs "/t" })");

  CHECK(site.Shell("cat /in/a /etc/one; echo made > /out/b; echo lost > /t/c; cat /t/c").out ==
        "input\nsingle\nlost\n");
  CHECK(Read(site / "out/b") == "made\n");
  CHECK(site.Shell("ls -A /t /tmp/cordon-test-*/home").out ==
        "/t:\n\n" + site.Outside("home") + ":\n");
  for (const char* const change :
       {"echo x > /in/a", "touch /in/new", "rm /in/a", "chmod 777 /in/a", "echo x > /etc/one",
        "mkdir /new", "touch /dev/new", "touch /usr/new"}) {
    CAPTURE(change);
    CHECK_THAT(site.Shell(change).err, Has("Read-only file system"));
  }
  CHECK_THAT(site.Shell("touch /new").err, Has("its folder is on the host, but not mounted"));
  CHECK(Read(site / "in/a") == "input\n");
  CHECK_THAT(site.Run({"cat", secret}).err, Has("No such file"));
  CHECK_THAT(site.Run({"cat", "/in/../secret"}).err, Has("No such file"));
  CHECK(site.Shell("ls /dev | xargs").out ==
        "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n");
}

TEST_CASE("noexec and size hold") {
  const Site site = Site::ForEachUser();
  site.Policy(R"(mounts { tmpfs "/small" size 1MiB noexec; write "." at "/w" noexec })");
  CHECK(site.Shell("cp /bin/true /tmp && /tmp/true").status == 0);
  CHECK(site.Shell("cp /bin/true /small && /small/true").status == 126);
  CHECK(site.Shell("cp /bin/true /w && /w/true").status == 126);
  const ProcessResult full = site.Shell("head -c 2000000 /dev/zero > /small/f; wc -c < /small/f");
  CHECK(full.out == "1048576\n");
  CHECK_THAT(full.err, Has("No space left"));
}

TEST_CASE("the longest target decides, whatever the order") {
  const Site site = Site::ForEachUser();
  site.Write("tree/fixed/open/keep", "");
  site.Policy(
      R"(mounts { write "tree/fixed/open" at "/t/fixed/open"; write "tree" at "/t"; read "tree/fixed" at "/t/fixed" })");
  CHECK(site.Shell("for d in /t /t/fixed /t/fixed/open; do touch $d/x && echo $d; done").out ==
        "/t\n/t/fixed/open\n");
}

TEST_CASE("a nested mount cannot be left behind by renaming a folder above it") {
  const Site site = Site::ForEachUser();
  site.Write("w/a/b/fixed/f", "");
  site.Write("w/c/masked/f", "");
  site.Write("w/loose", "");
  site.Policy(
      R"(mounts { write "w" at "/w"; read "w/a/b/fixed" at "/w/a/b/fixed"; tmpfs "/w/c/masked" })");
  CHECK(site.Shell("cd /w; for d in a a/b a/b/fixed c c/masked; do mv $d $d-2 || echo held; done | "
                   "uniq -c")
            .out == "      5 held\n");
  // Pinning must not put a mount boundary in the way of a rename, or leave a second view of the
  // files.
  CHECK(site.Run({"python3", "-c", "import os; os.rename('/w/loose', '/w/a/b/loose')"}).status ==
        0);
  CHECK_THAT(site.Run({"ls", "/proc/fs"}).err, Has("Permission denied"));
}

TEST_CASE("a mount without `at` is at its own path, and the command starts there") {
  Site site = Site::ForEachUser();
  site.Policy(R"(mounts { write "." }; waive writable-home "It is a test's.")");
  CHECK(site.Run({"pwd"}).out == site.options.cwd + "\n");
  site.options.env["HOME"] = site.options.cwd;  // Now it coincides with std.base's private home.
  CHECK(site.Shell("ls ~").out == "p.cordon\n");
}

TEST_CASE("the host's whole root can be mounted") {
  if (::access("/etc/hosts", F_OK) != 0) CORDON_SKIP("std.base needs an /etc/hosts to cover");
  const Site site = Site::ForEachUser();
  site.Write("p.cordon",
             R"(policy p extends std.base { isolation namespace; mounts { read "/" } })");
  const ProcessResult run = site.Shell("test -e /var && echo $$; touch /var/new");
  CHECK(run.out == "2\n");
  CHECK_THAT(run.err, Has("Read-only file system"));
}

TEST_CASE("a missing source is an error unless optional, and drops no other rule") {
  const Site site = Site::ForEachUser();
  site.Write("in/a", "");
  site.Policy(R"(mounts { read "absent" at "/absent"; read "in" at "/in" })");
  const ProcessResult run = site.Shell("echo ran");
  CHECK(run.status == 125);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has("p.cordon:2") && Has(site / "absent") && Has("optional"));

  site.Policy(R"(mounts { read "absent" at "/absent" optional; read "in" at "/in" })");
  CHECK(site.Shell("ls /in; test -e /absent || touch /in/b || echo held").out == "a\nheld\n");
}

TEST_CASE("a mount that cannot be what it says is refused") {
  const Site site = Site::ForEachUser();
  site.Write("w/keep", "");
  fs::create_directory_symlink(site.Outside("home"), site / "w/link");
  const auto [rule, message] = GENERATE(table<std::string, std::string>({
      {R"(tmpfs "/w/absent")", "adds nothing to the host's folders"},
      {R"(tmpfs "/w/link")", "is a symbolic link"},
      {R"(read "w/link" at "/other")", "leads out of the writable mount"},
      {R"(read "/dev/null" at "/null")", "is a device"},
      {R"(device "w/keep" at "/dev/x")", "is not a device"},
      {R"(socket "w/keep" at "/s")", "is not a socket"},
      {R"(device "/dev/zero" at "/dev/null")", "its own /proc"},
      {R"(tmpfs "/proc/sys")", "its own /proc"},
      {R"(hide "/proc/cpu*")", "its own /proc"},
      {R"(hide "/dev/*random")", "its own /proc"},
      {R"(write "/proc/sys" at "/s")", "controls the host's kernel"},
      {R"(read "../store" at "/s")", "Cordon's store"},
  }));
  site.Policy(R"(mounts { write "w" at "/w"; )" + rule + " }");
  const ProcessResult run = site.Run({"true"});
  CHECK(run.status == 125);
  CHECK_THAT(run.err, Has("p.cordon:2") && Has(message));
  CHECK_FALSE(fs::exists(site / "w/absent"));
}

TEST_CASE("mounts nested under a read-only one are read-only, and keep their locked flags") {
  const Site site = Site::ForEachUser();
  site.Write("tree/inner/keep", "");
  site.Policy(R"(mounts { read "tree" at "/r"; write "tree" at "/w" })");
  const ProcessResult run = site.ShellAfterMounting(
      "mount -t tmpfs -o nosuid,nodev,noexec,noatime none tree/inner; echo nested > tree/inner/f",
      "cat /r/inner/f; touch /r/inner/g; grep /inner /proc/self/mountinfo | cut -d' ' -f5,6");
  CHECK(
      run.out ==
      "nested\n/r/inner ro,nosuid,nodev,noexec,noatime\n/w/inner rw,nosuid,nodev,noexec,noatime\n");
  CHECK_THAT(run.err, Has("Read-only file system"));
}

TEST_CASE("`file` has its content and `device` works, and neither can be changed") {
  const Site site = Site::ForEachUser();
  site.Policy(
      R"(mounts { file "/etc/note" = "one\ntwo\n"; device "/dev/zero" at "/dev/sub/nought" })");
  CHECK(site.Shell("cat /etc/note; head -c2 /dev/sub/nought; echo > /dev/sub/nought").out ==
        std::string("one\ntwo\n\0\0", 10));
  CHECK(
      site.Shell("echo > /etc/note || chmod u+w /etc/note || chmod +0 /dev/sub/nought || echo held")
          .out == "held\n");
}

TEST_CASE("a host's socket inside a mount is connectable only by a `socket` rule") {
  const Site site = Site::ForEachUser();
  const UniqueFd server = Listen(site / "s");
  const Words connect = {"python3", "-c",
                         "import socket; socket.socket(socket.AF_UNIX).connect('/r/s')"};
  site.Policy(R"(mounts { read "." at "/r"; socket "s" at "/r/s" })");
  CHECK(site.Run(connect).status == 0);
  site.Policy(R"(mounts { read "." at "/r" })");
  CHECK_THAT(site.Run(connect).err, Has("PermissionError") || Has("ConnectionRefusedError"));
}

TEST_CASE("without Landlock's help, the sockets that are there at launch are covered") {
  Site site = Site::ForEachUser();
  // One lies deeper than the search goes, and one has a name that the kernel does not know.
  for (int i = 0; i < 4001; ++i) site.Write("r/" + std::to_string(i), "");
  site.Write("r/deep/keep", "");
  const std::array servers = {Listen(site / "r/deep/s"), Listen(site / "r/old"),
                              Listen(site / "r/granted")};
  fs::rename(site / "r/old", site / "r/renamed");
  site.Policy(R"(mounts { read "r" at "/r"; socket "r/granted" at "/r/granted" })");
  site.options.before_exec = TakeLandlockAway;
  const ProcessResult run = site.Run({"python3", "-c", R"(
import socket
for name in ("deep/s", "renamed", "granted"):
    print(socket.socket(socket.AF_UNIX).connect_ex("/r/" + name) == 0)
)"},
                                     {"--accept-missing", "landlock"});
  CHECK(run.out == "False\nFalse\nTrue\n");
  CHECK(site.Record("/mechanisms/landlock_abi") == "0");
}

TEST_CASE("a planted link does not lead a mount to what another mount withholds") {
  const Site site = Site::ForEachUser();
  site.Write("w/fixed/f", "");
  site.Write("w/open/f", "");
  fs::create_directory_symlink("fixed", site / "w/out");
  site.Policy(
      R"(mounts { write "w" at "/w"; read "w/fixed" at "/w/fixed"; write "w/out" at "/out" })");
  CHECK_THAT(site.Run({"true"}).err, Has("leads out of the writable mount"));
  fs::remove(site / "w/out");
  fs::create_directory_symlink("open", site / "w/out");
  CHECK(site.Run({"ls", "/out"}).out == "f\n");
}

TEST_CASE("a tmpfs's size also bounds its empty files") {
  const Site site = Site::ForEachUser();
  site.Policy(R"(mounts { tmpfs "/small" size 2MiB })");
  CHECK(site.Shell("cd /small; seq 3000 | xargs touch 2> /dev/null; ls | wc -l").out == "2047\n");
}

TEST_CASE("`user` and `hostname` are what programs see") {
  const Site site = Site::ForEachUser();
  site.Write("w/keep", "");
  site.Write("../home/notes", "mine\n");
  site.Policy(R"(user "agent" id 1234; hostname "box"; workdir "~"
    mounts { write "w" at "/w"; read "~/notes" })");
  const ProcessResult run = site.Shell(
      "id; echo $USER $LOGNAME $HOME ~agent $PWD; cat ~/notes; getent hosts box | xargs; "
      "touch /w/new; stat -c %U:%G /w/new");
  CHECK_THAT(run.out,
             Catch::StartsWith("uid=1234(agent) gid=1234(agent)") &&
                 Catch::EndsWith("\nagent agent /home/agent /home/agent /home/agent\nmine\n"
                                 "127.0.0.1 localhost box\nagent:agent\n"));
  struct stat status;
  REQUIRE(::stat((site / "w/new").c_str(), &status) == 0);
  CHECK(status.st_uid == site.user());

  site.Policy(
      R"(user "root"; env { set USER = "other" }; mounts { file "/etc/group" = "g:x:0:\n" })");
  CHECK(site.Shell("echo $(id -un) $(id -gn) $USER $HOME").out == "root g other /root\n");
}

TEST_CASE("neither root nor a granted capability reaches the host or undoes a mount") {
  const Site site = Site::ForEachUser();
  site.Write("in/a", "");
  site.Policy(
      R"(capabilities { allow sys_admin, dac_override, dac_read_search, mknod, sys_ptrace, fowner }
    syscalls { allow @mount, unshare, sethostname, mknodat, mknod }
    mounts { read "in" at "/in" })");
  // Each attempt only opens a file, so the host is unchanged even if a guard is missing.
  const ProcessResult run = site.Run({"python3", "-c", R"(
import ctypes, os, socket, stat, struct
libc = ctypes.CDLL(None, use_errno=True)
def refused(name, action):
    try:
        if action() != -1:
            print(name)
    except OSError:
        pass
socket.sethostname(socket.gethostname())  # Shows that sys_admin is in force.
for path in ("/proc/sys/kernel/core_pattern", "/proc/sys/kernel/modprobe", "/proc/sysrq-trigger", "/proc/1/mem"):
    refused(path, lambda: os.open(path, os.O_WRONLY))
for path in ("/proc/kcore", "/proc/kpageflags", "/proc/1/environ", "/proc/1/root/in", "/proc/1/fd/3", "/sys/kernel"):
    refused(path, lambda: os.open(path, os.O_RDONLY))
refused("mknod", lambda: os.mknod("/tmp/zero", stat.S_IFCHR | 0o600, os.makedev(1, 5)))
refused("chmod", lambda: os.chmod("/dev/null", os.stat("/dev/null").st_mode))
refused("umount", lambda: libc.umount2(b"/in", 2))
refused("remount", lambda: libc.mount(None, b"/in", None, 32 | 4096, None))
refused("proc", lambda: libc.mount(b"proc", b"/tmp", b"proc", 0, None))
refused("cgroup", lambda: libc.unshare(0x02000000))
for path in (b"/in", b"/proc"):
    refused("setattr", lambda: libc.syscall(442, -100, path, 0, struct.pack("4Q", 0, 1, 0, 0), 32))
refused("write", lambda: os.open("/in/a", os.O_WRONLY))
print("done")
)"});
  CHECK(run.out == "done\n");
}

}  // namespace
}  // namespace cordon::testing
