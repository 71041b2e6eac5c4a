// A call that stops by notification behaves as it does outside, whatever signals arrive.
#include "runtime-enforcer/monitor/quick_stops.h"
#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

// Python repeats a call after EINTR, so these go to libc. Its handlers lack SA_RESTART.
ProcessResult RunWithLibc(const Site& site, const std::string& script) {
  return site.Run({"/usr/bin/python3", "-c", R"(
import ctypes, errno, os, signal, time
libc = ctypes.CDLL(None, use_errno=True)
def call(name, *arguments):
    result = getattr(libc, name)(*arguments)
    if name == "open" and result >= 0: os.close(result)
    return "ok" if result >= 0 else errno.errorcode[ctypes.get_errno()]
signal.signal(signal.SIGALRM, lambda *_: None)
os.mkfifo("fifo")
)" + script});
}

// For a minute after a hidden file has changed, each open takes the slower way.
Site SiteWithSecret() {
  Site site = Site::ForThisUser();
  site.Policy(R"(mounts { write "."; hide "**/.env" })");
  site.Write(".env", "made-up");
  if (GENERATE(true, false)) REQUIRE(site.Script("mv .env plain").status == 0);
  return site;
}

TEST_CASE("a storm of signals interrupts no quick call that would not wait outside") {
  const ProcessResult run = RunWithLibc(SiteWithSecret(), R"(
both_ends = os.open("fifo", os.O_RDWR)
signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
answers = set()
for _ in range(1500):
    answers |= {call("mkdir", b"d", 0o700), call("rmdir", b"d"), call("open", b"fifo", os.O_WRONLY),
                call("open", b"f", os.O_CREAT | os.O_EXCL, 0o600), call("unlink", b"f")}
signal.setitimer(signal.ITIMER_REAL, 0)
print(*answers))");
  CHECK(run.out == "ok\n");
}

TEST_CASE("a signal still interrupts an open that waits for a FIFO's other end") {
  const ProcessResult run = RunWithLibc(SiteWithSecret(), R"(
os.symlink("fifo", "link")
folder = os.open(".", os.O_RDONLY)
signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
print(call("open", b"fifo", os.O_RDONLY), call("open", b"link", os.O_WRONLY),
      call("openat", folder, b"fifo", os.O_NOFOLLOW))
signal.setitimer(signal.ITIMER_REAL, 0)
if os.fork() == 0:
    time.sleep(0.05)
    os.write(os.open("fifo", os.O_WRONLY), b"met")
    os._exit(0)
print(open("fifo").read()))");
  CHECK(run.out == "EINTR EINTR EINTR\nmet\n");
}

TEST_CASE("the record says that path calls stopped by notification, where they can") {
  std::vector<SyscallRule> guards = {{.syscall = "openat"}};
  if (!enforcer::Quicken(guards, {})) CORDON_SKIP("this host has no quick stops");
  const Site site = Site::ForEachUser();
  site.Policy("syscalls { log mkdir, mkdirat }");
  CHECK(site.Shell("mkdir /tmp/d && ! touch /usr/f").status == 0);
  CHECK(site.Record("/mechanisms/path_stops") == "notification");
  CHECK(site.Events({"verdict"}) == Words{"allow"});
  CHECK(site.Events({"target", "reason"}, "file") == Words{"/usr/f read-only"});

  site.Policy("resources { files 8 }");
  CHECK(site.Run({"touch", "/usr/f"}).status == 1);
  CHECK(site.Events({"target", "reason"}, "file") == Words{"/usr/f read-only"});
}

}  // namespace
}  // namespace cordon::testing
