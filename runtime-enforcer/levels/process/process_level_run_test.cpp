// Level `process`, on the real kernel.
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/sched.h>
#include <sys/ipc.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

// Older kernels need the waiver. It changes nothing on newer ones.
const Words kFlags = {"--accept-missing", "pid-namespace"};

void WritePolicy(const Site& site, const std::string& body = "") {
  site.Write("w/kept", "x\n");
  site.Write("r/file", "x\n");
  site.Write("p.cordon", "policy p extends std.base {\n" + body +
                             "\nisolation process\nmounts { write \"w\"; read \"r\", \"" +
                             site.Outside("probe") + "\" }\n}\n");
}

ProcessResult Shell(const Site& site, const std::string& script) {
  return site.Run({"sh", "-c", script}, kFlags);
}

std::string Call(const Site& site, const std::vector<uint64_t>& numbers) {
  Words command = {site.Outside("probe"), "call"};
  for (const uint64_t number : numbers) command.push_back(std::to_string(number));
  return site.Run(command, kFlags).out;
}

struct stat StatusOf(const std::string& path) {
  struct stat status = {};
  ::stat(path.c_str(), &status);
  return status;
}

TEST_CASE("level process does real work where user namespaces are forbidden") {
  const Site site = Site::ForEachUser();
  WritePolicy(site);
  const ProcessResult run = site.Script(
      "unshare --user --map-root-user sh -c 'echo 0 > /proc/sys/user/max_user_namespaces && "
      "! unshare --user true 2> /dev/null && \"$0\" run -p p.cordon --accept-missing pid-namespace "
      "-- sh -ec \"cp -p r/file w/copy; chmod +x w/copy; touch -d 2001-01-01 w/copy; "
      "tar -C w -cf \\$TMPDIR/t.tar .; tar -C ~ -xf \\$TMPDIR/t.tar; cat ~/copy; echo ~\"' \"$0\"");
  CHECK_THAT(run.err, Has("/home/copy'") && !Has("refused"));
  REQUIRE(run.out.starts_with("x\n/"));
  CHECK((StatusOf(site / "w/copy").st_mode & S_IXUSR) != 0);
  CHECK(StatusOf(site / "w/copy").st_mtime < 1'000'000'000);
  CHECK(!std::filesystem::exists(run.out.substr(2, run.out.size() - 3)));
  CHECK(site.Record("/isolation") == "process");
}

TEST_CASE("at level process, git commits under std.git") {
  const Site site = Site::ForEachUser();
  site.Write("w/file", "x\n");
  site.Write("p.cordon", R"(policy p extends std.git { isolation process; mounts { write "w" } })");
  const ProcessResult run = Shell(
      site,
      "cd w && git init -qb main && git add file && git commit -qm one && git log --format=%s");
  CHECK(run.out + run.err == "one\n");
}

TEST_CASE("at level process, what is not granted cannot be read or changed in any way") {
  const Site site = Site::ForEachUser();
  WritePolicy(site);
  const std::string secret = site.Write("secret", "x\n");
  const std::string name = GENERATE("secret", "r/file");
  const struct stat before = StatusOf(site / name);
  for (const char* const command : {"echo >>", "chmod 777", "touch -c -d 2001-01-01", "rm -f",
                                    "truncate -s 0", "chgrp $(id -g)"}) {
    CAPTURE(command, name);
    CHECK(Shell(site, std::string(command) + " " + name).status != 0);
    const Words events = site.Events({"verdict", "access", "target"}, "file");
    CHECK(std::ranges::count(events, "deny write " + site / name) > 0);
  }
  CHECK(Shell(site, "ln -s ../" + name + " w/link; chmod 777 w/link").status != 0);
  CHECK(Shell(site, "touch -d 2001-01-01 - 1< " + name).status != 0);
  const struct stat after = StatusOf(site / name);
  CHECK(after.st_ctim.tv_sec == before.st_ctim.tv_sec);
  CHECK(after.st_ctim.tv_nsec == before.st_ctim.tv_nsec);
  CHECK_THAT(Shell(site, "cat secret").err, Has("Permission denied") && Has("read \"" + secret));
  CHECK(Shell(site, "ls " + site.Outside("store")).status != 0);
}

TEST_CASE("at level process, the host's network, IPC and processes are out of reach") {
  const Site site = Site::ForEachUser();
  WritePolicy(site);
  CHECK(Call(site, {SYS_socket, AF_INET, SOCK_STREAM, 0}) == "EPERM\n");
  CHECK(site.Events({"verdict", "target", "reason"}) == Words{"deny socket guard"});
  CHECK(Call(site, {SYS_shmctl, 0x7fffffff, IPC_STAT, 0}) == "EPERM\n");
  CHECK(Shell(site, "cat /proc/$PPID/cmdline").status != 0);
  if (std::stoi(site.Record("/mechanisms/landlock_abi")) >= 6) {
    CHECK(Shell(site, "kill -0 $PPID").status != 0);
  } else {
    CHECK_THAT(site.Run({"true"}).err, Has("--accept-missing pid-namespace"));
  }
}

TEST_CASE("at level process, no process outlives the command or its time") {
  const Site site = Site::ForEachUser();
  WritePolicy(site, "resources { time 2s }");
  const std::string marker = "98765." + std::to_string(::getpid());
  CHECK(Shell(site, "setsid sleep " + marker + " & sleep 0.1; exit 3").status == 3);
  CHECK(!IsRunning(marker));
  CHECK(Shell(site, "setsid sleep " + marker + " & wait").status == 124);
  CHECK(!IsRunning(marker));
}

TEST_CASE("at level process, the guards hold under a policy that allows every call") {
  const Site site = Site::ForEachUser();
  site.Write("p.cordon", R"(policy p { isolation process; syscalls { default allow }
    mounts { read "/usr", "../probe"; read "/lib", "/lib64" optional } })");
  CHECK(site.Run({site.Outside("probe"), "clone3", std::to_string(CLONE_UNTRACED)}, kFlags).out ==
        "ENOSYS\n");
  CHECK(Call(site, {SYS_ioctl, 99, FS_IOC_GETFLAGS}) == "EBADF\n");
  CHECK(Call(site, {SYS_ioctl, 99, FS_IOC_SETFLAGS}) == "EPERM\n");
  CHECK(Call(site, {SYS_ioctl, 99, BTRFS_IOC_SNAP_CREATE_V2}) == "EPERM\n");
}

TEST_CASE("level process refuses by name what it cannot hold") {
  const Site site = Site::ForEachUser();
  const auto [rule, message] = GENERATE(table<std::string, std::string>({
      {R"(mounts { tmpfs "/scratch" })", "`tmpfs`"},
      {R"(mounts { read "r" at "/r" })", "`at`"},
      {R"(mounts { hide "r/file" })", "hiding"},
      {R"(mounts { protect "w/kept" })", "protecting"},
      {R"(mounts { read "w/kept" })", "a `read` inside a `write`"},
      {R"(capabilities { allow net_raw })", "a capability"},
      {R"(hostname "box")", "`hostname`"},
  }));
  WritePolicy(site, rule);
  const ProcessResult run = Shell(site, "echo ran");
  CHECK(run.status == 125);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has("p.cordon:2: level process cannot hold " + message));
}

TEST_CASE("level process goes on without a cover only if told to, and never shows the store") {
  const Site site = Site::ForEachUser();
  const Words flags = {"--accept-missing", "pid-namespace,mount-namespace"};
  WritePolicy(site, R"(mounts { protect "w/kept" })");
  CHECK(site.Run({"true"}, flags).status == 0);
  CHECK_THAT(site.Record("/accepted_missing"), Has("mount-namespace"));
  WritePolicy(site, R"(mounts { read "w/kept" })");
  const ProcessResult waived = site.Run({"sh", "-c", "echo y > w/kept"}, flags);
  CHECK(Read(site / "w/kept") == "y\n");
  CHECK(waived.err.empty());
  WritePolicy(site, R"(mounts { read ".." })");
  CHECK_THAT(site.Run({"true"}, flags).err, Has("keep Cordon's own files outside"));
}

}  // namespace
}  // namespace cordon::testing
