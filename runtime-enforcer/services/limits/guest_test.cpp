// These cases need a machine of their own, because they change its cgroups and sysctls and exhaust
// its memory. They are hidden, and tools/guest runs them by their tags: [v2], [v1] and [systemd].
#include "runtime-enforcer/testing/guest.h"

#include <algorithm>
#include <csignal>
#include <memory>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/testing/site.h"

namespace cordon::enforcer {
namespace {

using testing::AsGuestRoot;
using testing::GuestMode;
using testing::Has;
using testing::ProcessResult;
using testing::Site;
using testing::Words;

// Not zeros, whose pages Linux 6.12 and later take back from a group that is at its limit.
constexpr const char* kEat = "dd if=/dev/urandom of=/dev/null count=1 status=none bs=";

std::string Leftovers() { return AsGuestRoot("find . -name 'cordon-*'"); }

// A group that root has delegated to the site's user, in each hierarchy.
class Delegation {
 public:
  explicit Delegation(const Site& site)
      : folders_(GuestMode() == "v1" ? "memory/own cpu,cpuacct/own pids/own blkio/own" : "own") {
    if (GuestMode() == "v2") AsGuestRoot("echo +cpu +io +memory +pids >cgroup.subtree_control");
    AsGuestRoot("mkdir " + folders_ + "; chown -R " + std::to_string(site.user()) + " " + folders_);
  }
  Delegation(const Delegation&) = delete;
  Delegation& operator=(const Delegation&) = delete;
  ~Delegation() {
    testing::Run(
        {"sh", "-c", "cd /sys/fs/cgroup; find " + folders_ + " -depth -type d -exec rmdir {} +"});
  }

  // Runs `line` on the host as the group's only process.
  Words Alone(const Site& site, const Words& line) const {
    const std::string user = std::to_string(site.user());
    Words whole = {"sh", "-ec",
                   "for f in " + folders_ + "; do echo $$ >/sys/fs/cgroup/$f/cgroup.procs; done; " +
                       "exec setpriv --reuid " + user + " --regid " + user +
                       " --clear-groups \"$@\"",
                   "sh"};
    whole.insert(whole.end(), line.begin(), line.end());
    return whole;
  }

  ProcessResult Shell(const Site& site, const std::string& script, const Words& flags = {}) const {
    return Start(site, Alone(site, site.RunLine({"sh", "-c", script}, flags)));
  }

  static ProcessResult Start(const Site& site, const Words& line) {
    testing::ProcessOptions options = site.options;
    options.user.reset();
    ProcessResult result = testing::Run(line, options);
    UNSCOPED_INFO("user " << site.user() << ", standard error: " << result.err);
    return result;
  }

 private:
  std::string folders_;
};

// The last sample's figure.
int64_t Used(const Site& site, const std::string& figure) {
  const Words samples = site.Events({figure}, "resource");
  REQUIRE(!samples.empty());
  return std::stoll(samples.back());
}

bool Journalled(const Site& site, const std::string& hit) {
  return std::ranges::count(site.Events({"verdict", "target", "rule"}, "resource"), hit) > 0;
}

TEST_CASE("out of memory, out of time and a kill rule are told apart", "[.v1][.v2]") {
  const Site site = Site::ForEachUser();
  const Delegation group(site);
  site.Policy("resources { memory 32MiB }\nsyscalls { kill sync }");
  const ProcessResult memory = group.Shell(site, std::string("exec ") + kEat + "64M");
  CHECK(memory.status == 137);
  CHECK(memory.err ==
        "cordon: the command ran out of memory and was killed by the memory limit of 32MiB "
        "(p.cordon:2)\n");
  CHECK(site.Record("/outcome/kind") == "out-of-memory");
  CHECK(Journalled(site, "kill memory p.cordon:2"));
  CHECK(Used(site, "peak_memory_bytes") == Approx(32 << 20).epsilon(0.05));
  if (!site.is_root()) return;

  CHECK_THAT(group.Shell(site, "exec sync").err, Has("killed at") && !Has("memory"));
  CHECK(site.Record("/outcome/kind") == "policy-kill");
  CHECK(group.Shell(site, "kill -9 $$").err.empty());
  CHECK(site.Record("/outcome/kind") == "signaled");
  const ProcessResult child = group.Shell(site, std::string(kEat) + "64M; exit 0");
  CHECK(child.status == 0);
  CHECK_THAT(child.err, Has("(p.cordon:2) killed 1 process"));

  site.Policy("resources { memory 32MiB; time 1s }");
  CHECK_THAT(group.Shell(site, "sleep 60").err, Has("time limit") && !Has("memory"));
  CHECK(site.Record("/outcome/kind") == "time-limit");
}

TEST_CASE("swap adds to memory, and a tmpfs counts", "[.v1][.v2]") {
  CORDON_NEED_ROOT();
  const Site site = Site::ForThisUser();
  site.Policy("resources { memory 24MiB; swap 64MiB }");
  CHECK(site.Shell(std::string(kEat) + "40M").status == 0);
  CHECK(site.Shell(std::string(kEat) + "100M").status == 137);
  site.Policy("resources { memory 24MiB }");
  CHECK(site.Shell("head -c 40M /dev/zero >/tmp/f").status != 0);
  CHECK(Leftovers().empty());
}

TEST_CASE("a fork storm stays within pids and ends with the run", "[.v1][.v2]") {
  const Site site = Site::ForEachUser();
  const Delegation group(site);
  site.Policy("resources { pids 40 }");
  const ProcessResult result = group.Shell(site,
                                           "exec perl -e 'if (fork) { sleep 3; exit } fork or "
                                           "select $_, $_, $_, 0.1 while 1' the-storm");
  CHECK(result.status == 0);
  CHECK_THAT(result.err, Has("the pids limit of 40 (p.cordon:2) refused "));
  CHECK(Journalled(site, "deny pids p.cordon:2"));
  // The kernel counts a refused fork before it undoes it.
  CHECK(Used(site, "peak_pids") == Approx(40).margin(1));
  CHECK(!testing::IsRunning("the-storm"));
  CHECK(Leftovers().empty());
}

TEST_CASE("cgroups hold at level process, where the workload cannot change them", "[.v1][.v2]") {
  const Site site = Site::ForEachUser();
  const Delegation group(site);
  site.Write("p.cordon",
             "policy p extends std.base { isolation process\nresources { memory 32MiB } }");
  const ProcessResult result = group.Shell(
      site,
      "own=$(grep -E '^0:|:memory:' /proc/self/cgroup | cut -d: -f3); cd /sys/fs/cgroup; "
      "for f in own/cgroup.procs memory/tasks ./$own/memory.max memory/$own/tasks; do "
      "echo 0 >$f && echo wrote $f; done; exec " +
          std::string(kEat) + "64M",
      {"--accept-missing", "pid-namespace"});
  CHECK(result.out.empty());
  CHECK(site.Record("/outcome/kind") == "out-of-memory");
  CHECK(Leftovers().empty());
}

TEST_CASE("cpu and io slow a workload down", "[.v1][.v2]") {
  CORDON_NEED_ROOT();
  const Site site = Site::ForThisUser();
  site.Policy("resources { cpu 0.2 }");
  site.Shell("timeout 2 sh -c 'while :; do :; done'");
  CHECK(Journalled(site, "- cpu p.cordon:2"));
  CHECK(Used(site, "throttled_us") > 500'000);

  // A lower bound on time holds however slow the machine is.
  const auto seconds = [&](const std::string& copy) {
    const ProcessResult result =
        site.Run({"sh", "-c", "dd bs=256k count=16 " + copy + " 2>&1 | grep -oP '[0-9.]+(?= s,)'"},
                 {"--accept-missing", "io-limit"});
    return std::stod(result.out);
  };
  site.Policy("resources { io 1MiB }\nmounts { write \".\" }");
  CHECK(seconds("if=/dev/zero of=f conv=fsync") > 3);
  CHECK(Used(site, "written_bytes") >= 4 << 20);
  CHECK(site.Record("/accepted_missing") == (GuestMode() == "v1" ? R"(["io-limit"])" : "[]"));
  CHECK(seconds("if=f of=/dev/null iflag=direct") > 3);
  CHECK(Used(site, "read_bytes") >= 4 << 20);
  if (GuestMode() == "v1")
    CHECK_THAT(site.Run({"true"}).err, Has("not writes through the page cache"));
}

TEST_CASE("a later run sweeps up after a killed monitor, and spares a live one", "[.v1][.v2]") {
  CORDON_NEED_ROOT();
  const Site site = Site::ForThisUser();
  site.Policy("resources { memory 64MiB; pids 16 }");
  const auto start = [&] {
    auto run = std::make_unique<testing::Process>(
        site.RunLine({"sh", "-c", "echo up; exec sleep 600"}), site.options);
    REQUIRE(testing::Eventually([&] { return run->OutputSoFar() == "up\n"; }));
    return run;
  };
  const auto live = start();
  const std::string of_live = Leftovers();
  start().reset();  // SIGKILL.
  CHECK(Leftovers().size() == 2 * of_live.size());

  site.Policy("resources { cpu 1 }");
  CHECK(site.Run({"true"}).status == 0);
  CHECK(Leftovers() == of_live);
  ::kill(live->pid(), SIGTERM);
  CHECK(live->Wait().status == 128 + SIGTERM);
  CHECK(Leftovers().empty());
}

TEST_CASE("the kernel takes the cgroup target's values as they are", "[.v1][.v2]") {
  CORDON_NEED_ROOT();
  const Site site = Site::ForThisUser();
  const Delegation group(site);
  site.Policy("resources { memory 64MiB; swap 16MiB; cpu 0.01; pids 9; io 2MiB }");
  REQUIRE(site.Cordon({"compile", "p.cordon", "--target", "cgroup", "-o", "out"}).status == 0);
  const auto json = nlohmann::ordered_json::parse(testing::Read(site / "out/cgroup/cgroup.json"));
  std::string script;
  const auto add = [&](const std::string& list, const std::string& prefix) {
    for (const auto& [file, value] : json.at(list).items()) {
      script += "f=$(ls " + std::string(GuestMode() == "v1" ? "*/" : "") + "own/" + file +
                "); echo " + prefix + value.get<std::string>() + " >$f; cat $f; ";
    }
  };
  add(GuestMode(), "");
  add(GuestMode() + "_each_disk", "254:0 ");
  CHECK(AsGuestRoot(script) ==
        (GuestMode() == "v1" ? "100000\n1000\n67108864\n83886080\n9\n254:0 2097152\n254:0 2097152\n"
                             : "1000 100000\n67108864\n16777216\n9\n"
                               "254:0 rbps=2097152 wbps=2097152 riops=max wiops=max\n"));
}

TEST_CASE("a delegated group is left as it was found, and a shared one alone", "[.v2]") {
  const Site site = Site::ForEachUser();
  const Delegation group(site);
  site.Policy("resources { memory 64MiB; cpu 1 }");
  // The sandbox's cgroup namespace starts at the monitor's leaf.
  CHECK_THAT(group.Shell(site, "cat /proc/self/cgroup").out,
             Catch::Matches("0::/\\.\\./cordon-[0-9a-f]{16}\n"));
  CHECK(AsGuestRoot("cat own/cgroup.subtree_control; find own -mindepth 1 -type d").empty());

  const auto from_shell = [&](const std::string& first) {
    return Delegation::Start(
        site, group.Alone(site, {"sh", "-c", first + "\"$0\" run -p p.cordon -- true; exit $?",
                                 site.Outside("cordon")}));
  };
  const ProcessResult shared = from_shell("");
  CHECK(shared.status == 125);
  CHECK_THAT(shared.err, Has("'/sys/fs/cgroup/own' holds other processes") && Has("CORDON_CGROUP"));
  CHECK_THAT(from_shell("CORDON_CGROUP=/tmp ").err, Has("is not a cgroup v2 folder"));
  CHECK(from_shell("export CORDON_CGROUP=/sys/fs/cgroup/own; mkdir $CORDON_CGROUP/shell; "
                   "echo $$ >$CORDON_CGROUP/shell/cgroup.procs; ")
            .status == 0);
  CHECK(Leftovers().empty());
}

TEST_CASE("a limit that could be left, or is taken away, ends in an error", "[.v2]") {
  CORDON_NEED_ROOT();
  const Site site = Site::ForThisUser();
  site.Write("open.cordon",
             "policy p { isolation namespace; resources { pids 9 }\n"
             "syscalls { default allow }; mounts { read \"/sys\" } }\n");
  CHECK_THAT(site.Cordon({"run", "-p", "open.cordon", "--", "true"}).err,
             Has("open.cordon:2: with clone3"));
  site.Write("open.cordon",
             "policy p { isolation namespace; resources { pids 9 }\n"
             "syscalls { default allow; ask clone3 }; mounts { read \"/sys\" } }\n");
  CHECK_THAT(site.Cordon({"run", "-p", "open.cordon", "--approver", "true", "--", "true"}).err,
             Has("open.cordon:2: with clone3"));

  site.Policy("resources { pids 9 }");
  testing::Process run(site.RunLine({"sh", "-c", "echo up; exec sleep 600"}), site.options);
  REQUIRE(testing::Eventually([&] { return run.OutputSoFar() == "up\n"; }));
  AsGuestRoot("echo -pids >cgroup.subtree_control");
  const ProcessResult result = run.Wait();
  CHECK(result.status == 125);
  CHECK_THAT(result.err, Has("has lost its pids controller"));
}

TEST_CASE("under cpu, the workload is not real-time and cannot become so", "[.v1][.v2]") {
  const Site site = Site::ForEachUser();
  const Delegation group(site);
  const auto run = [&](const std::string& limit) {
    site.Policy("resources { " + limit + " }");
    Words line = {"prlimit", "--rtprio=5", "chrt", "--fifo", "1"};
    const Words script = {"sh", "-c", "chrt -p $$ | grep -o 'SCHED_.*'; chrt --rr 2 echo raised"};
    std::ranges::move(group.Alone(site, site.RunLine(script)), std::back_inserter(line));
    return Delegation::Start(site, line).out;
  };
  CHECK(run("pids 9") == "SCHED_FIFO\nraised\n");
  CHECK(run("cpu 0.5") == "SCHED_OTHER\n");
}

TEST_CASE("a crash is not piped to the host's core dump handler", "[.v2]") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  // With a core_pipe_limit, a crashing process waits for the handler to end.
  AsGuestRoot(
      "cd /proc/sys/kernel; echo 1 >core_pipe_limit; echo '|/usr/bin/touch /tmp/dumped' "
      ">core_pattern");
  const std::string look = "if test -e /tmp/dumped; then rm /tmp/dumped; echo dumped; fi";
  site.Script("ulimit -c 0; kill -SEGV $$");
  CHECK(AsGuestRoot(look) == "dumped\n");
  CHECK(site.Shell("kill -SEGV $$").status == 128 + SIGSEGV);
  CHECK(AsGuestRoot(look).empty());
  AsGuestRoot("echo core >/proc/sys/kernel/core_pattern");
}

TEST_CASE("systemd gives a scope to root and to an ordinary user", "[.systemd]") {
  const Site site = Site::ForEachUser();
  const std::string user = std::to_string(site.user());
  site.Policy("resources { memory 32MiB; cpu 1; pids 16 }");
  if (!site.is_root()) {
    CHECK_THAT(site.Run({"true"}).err, Has("systemd gave no scope") && Has("enable-linger"));
    AsGuestRoot("systemctl start user@" + user);
  }
  testing::Process run(site.RunLine({"sh", "-c", "echo up; exec sleep 600"}), site.options);
  REQUIRE(testing::Eventually([&] { return run.OutputSoFar() == "up\n"; }));
  CHECK_THAT(testing::Read("/proc/" + std::to_string(run.pid()) + "/cgroup"),
             Has(site.is_root() ? "0::/system.slice/cordon-" : "/user@" + user + ".service/"));
  AsGuestRoot("systemctl daemon-reload");
  CHECK(AsGuestRoot("cat $(find . -path '*.scope/cordon-*/pids.max') | sort") == "16\nmax\n");
  ::kill(run.pid(), SIGKILL);
  run.Wait();

  CHECK(site.Shell(std::string("exec ") + kEat + "64M").status == 137);
  CHECK(site.Record("/outcome/kind") == "out-of-memory");
  CHECK(site.Record("/mechanisms/cgroup") == "v2-systemd-scope");
  site.Policy("resources { io 1MiB }");
  if (!site.is_root()) CHECK_THAT(site.Run({"true"}).err, Has("Delegate=cpu io memory pids"));
  CHECK(testing::Eventually(
      [] { return testing::Run({"find", "/sys/fs/cgroup", "-name", "cordon-*"}).out.empty(); }));
}

TEST_CASE("a run stays inside a unit that is delegated, or has limits of its own", "[.systemd]") {
  CORDON_NEED_ROOT();
  const Site site = Site::ForThisUser();
  site.Policy("resources { pids 16 }");
  const auto under = [&](const std::string& property) {
    return site.Script("exec systemd-run -q --scope -p " + property +
                       " \"$0\" run -p p.cordon -- true");
  };
  CHECK(under("Delegate=yes").status == 0);
  CHECK(site.Record("/mechanisms/cgroup") == "v2");
  CHECK_THAT(under("MemoryMax=256M").err, Has("a scope would escape") && Has("Delegate=yes"));
}

}  // namespace
}  // namespace cordon::enforcer
