// The limits that are safe to reach on any machine. guest_test.cpp has the rest.
#include <csignal>
#include <filesystem>

#include "runtime-enforcer/services/limits/own_cgroups.h"
#include "runtime-enforcer/testing/needs_runsc.h"
#include "runtime-enforcer/testing/site.h"

namespace cordon::enforcer {
namespace {

using testing::Has;
using testing::ProcessResult;
using testing::Site;
using testing::Words;

// The last run's events of kind `resource` that have a verdict.
Words Hits(const Site& site, const Words& fields = {"verdict", "target", "rule"}) {
  Words hits = site.Events(fields, "resource");
  std::erase_if(hits, [](const std::string& event) { return event.starts_with("-"); });
  return hits;
}

TEST_CASE("a process finds its cgroups on v1, on v2 and inside a container") {
  const MountTable table(
      "1 1 0:1 / / rw - ext4 /dev/a rw\n"
      "2 1 0:2 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
      "3 1 0:3 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
      "4 1 0:4 /box /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
      "5 1 0:5 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n");
  const OwnCgroups own =
      OwnCgroups::Parse("3:cpu,cpuacct:/a:b\n2:memory:/box/job\n1:pids:/\n0::/\n", table);
  CHECK(own.v1.at("cpu") == "/sys/fs/cgroup/cpu,cpuacct/a:b");
  CHECK(own.v1.at("memory") == "/sys/fs/cgroup/memory/job");
  CHECK(own.v1.at("pids").empty());
  CHECK(own.v2 == "/sys/fs/cgroup/unified");

  const OwnCgroups outside = OwnCgroups::Parse("2:memory:/boxes\n0::/../other\n", table);
  CHECK(outside.v1.at("memory").empty());
  CHECK(outside.v2.empty());
}

TEST_CASE("a small run is held by this machine's cgroups, or refused with a fix") {
  const Site site = Site::ForEachUser();
  site.Policy("resources { memory 8MiB; pids 4 }");
  const ProcessResult result =
      site.Run({"dd", "if=/dev/urandom", "of=/dev/null", "bs=12M", "count=1"});
  if (result.status == 125) {
    CHECK_THAT(result.err, Has("p.cordon:2: cannot enforce `memory`: ") && Has("`pids`") &&
                               Has("--accept-missing memory-limit"));
    CHECK(site.Run({"true"}, {"--accept-missing", "memory-limit,pids-limit"}).status == 0);
    CHECK(site.Record("/accepted_missing") == R"(["memory-limit","pids-limit"])");
    return;
  }
  CHECK(result.status == 137);
  CHECK(Hits(site) == Words{"kill memory p.cordon:2"});
  CHECK(site.Shell("sleep 9 & sleep 9 & sleep 9 &").status == 0);
  CHECK(Hits(site).empty());
  CHECK(site.Shell("sleep 9 & sleep 9 & sleep 9 & sleep 9 &").status != 0);
  CHECK(Hits(site) == Words{"deny pids p.cordon:2"});
}

TEST_CASE("a level with no machine refuses each size of one") {
  const Site site = Site::ForThisUser();
  const std::string sizes = "vm { cpus 1\nmemory 1GiB\ndisk 1GiB\nbandwidth 1MB }";
  for (const std::string level : {"process", "namespace", "gvisor"}) {
    site.Write("p.cordon", "policy p extends std.base { isolation " + level + "; " + sizes + " }");
    const ProcessResult result = site.Run({"echo", "ran"});
    CHECK(result.status == 125);
    int line = 0;
    for (const char* const name : {"cpus", "memory", "disk", "bandwidth"}) {
      CHECK_THAT(result.err, Has("p.cordon:" + std::to_string(++line) + ": level " + level +
                                 " cannot hold `" + name + "` in `vm`"));
    }
  }
  site.Policy(sizes);
  const Words flags = {"--accept-missing",
                       "cpu-limit,memory-limit,file-size-limit,bandwidth-limit"};
  CHECK(site.Run({"echo", "ran"}, flags).out == "ran\n");
  CHECK(site.Record("/accepted_missing") ==
        R"(["bandwidth-limit","cpu-limit","file-size-limit","memory-limit"])");
}

TEST_CASE("output and file-size hold at level process") {
  const Site site = Site::ForEachUser();
  site.Write("p.cordon",
             "policy p extends std.base { isolation process\n"
             "resources { output 4B; file-size 1KiB } }");
  CHECK(site.Run({"yes"}).out == "y\ny\n");
  CHECK(site.Record("/outcome/kind") == "output-limit");
  CHECK(site.Shell("exec truncate -s 1025 $(mktemp)").status == 128 + SIGXFSZ);
  CHECK(Hits(site) == Words{"deny file-size p.cordon:2"});
}

TEST_CASE("a policy without cgroup limits makes no cgroup") {
  const Site site = Site::ForEachUser();
  site.Policy("resources { files 64; output 1MiB; file-size 1MiB; time 1m }");
  const ProcessResult result = site.Shell("cut -d: -f3 /proc/self/cgroup | sort -u; ulimit -Hn");
  CHECK(result.out == "/\n64\n");
  CHECK(result.err.empty());
}

TEST_CASE("file-size stops a file at the limit, and cannot be raised") {
  const Site site = Site::ForEachUser();
  site.Policy("resources { file-size 4KiB }\nmounts { write \".\" }");
  const ProcessResult killed = site.Run({"dd", "if=/dev/zero", "of=big", "bs=1k", "count=5"});
  CHECK(killed.status == 128 + SIGXFSZ);
  CHECK_THAT(killed.err, Has("killed by the file-size limit of 4KiB (p.cordon:2)"));
  CHECK(std::filesystem::file_size(site / "big") == 4096);
  CHECK(site.Record("/outcome/kind") == "file-size-limit");
  CHECK(Hits(site, {"verdict", "target", "program"}) == Words{"deny file-size /usr/bin/dd"});

  const ProcessResult survived =
      site.Shell("ulimit -f unlimited; trap '' XFSZ; head -c 5000 /dev/zero >big; wc -c <big");
  CHECK(survived.out == "4096\n");
  CHECK_THAT(survived.err, Has("(p.cordon:2) refused 1 write; to allow more, raise `file-size`"));
  CHECK(site.Record("/outcome/kind") == "exited");
}

TEST_CASE("a flood of hits is folded, and counted in full") {
  const Site site = Site::ForEachUser();
  site.Policy("resources { file-size 1KiB }");
  site.Shell(
      "exec 2>/dev/null; trap '' XFSZ; truncate -s 1024 /tmp/f; "
      "for i in $(seq 1000); do echo >>/tmp/f; done");
  int total = 0;
  const Words hits = Hits(site, {"target", "count"});
  for (const std::string& hit : hits) total += hit.ends_with("-") ? 1 : std::stoi(hit.substr(10));
  CHECK(total == 1000);
  CHECK(hits.size() < 110);
}

TEST_CASE("output counts both streams, to the byte") {
  const Site site = Site::ForEachUser();
  site.Policy("resources { output 10B }");
  const ProcessResult within = site.Shell("printf 123456; printf 7890 >/dev/stderr; exit 3");
  CHECK(within.status == 3);
  CHECK(within.out == "123456");
  CHECK(within.err == "7890");
  CHECK(Hits(site).empty());

  for (const char* const script : {"printf 1234567890x", "yes 1234567890"}) {
    const ProcessResult over = site.Shell(script);
    CHECK(over.status == 137);
    CHECK(over.out == "1234567890");
    CHECK_THAT(over.err, Has("ended by the output limit of 10B (p.cordon:2)"));
    CHECK(site.Record("/outcome/kind") == "output-limit");
    CHECK(Hits(site) == Words{"kill output p.cordon:2"});
  }
}

TEST_CASE("counted output keeps its order, its bytes and its pipes' behaviour") {
  const Site site = Site::ForEachUser();
  site.Policy("resources { output 1GiB }");
  CHECK(site.Script("run sh -c 'echo a; echo b >&2; echo c' 2>&1 | cat").out == "a\nb\nc\n");
  CHECK(site.Script("run seq 200000 | (sleep 0.3; cksum)").out ==
        site.Script("seq 200000 | cksum").out);
  // The workload has ended long before its reader starts.
  CHECK(site.Script("run head -c 100000 /dev/zero | (sleep 0.5; wc -c)").out == "100000\n");
  CHECK(site.Script("(run yes; echo $? >&2) | head -n 1").err == "141\n");
  const ProcessResult full = site.Script("run echo a >/dev/full");
  CHECK(full.status == 125);
  CHECK_THAT(full.err, Has("No space left on device"));
}

TEST_CASE("a reader that never reads does not stall the monitor") {
  const Site site = Site::ForEachUser();
  site.Policy("resources { output 1GiB }\nmounts { write \".\" }");
  const ProcessResult result = site.Script(
      "mkfifo pipe; exec 3<>pipe; "
      "\"$0\" run -p p.cordon -- sh -c 'yes & sleep 0.3; /probe call 169 >seen' >pipe & "
      "until [ -s seen ]; do sleep 0.05; done; cat seen; "
      "(while kill $! 2>/dev/null; do sleep 0.05; done) & wait");
  CHECK(result.out == "EPERM\n");
  CHECK(site.Record("/outcome/kind") != "no record");
}

TEST_CASE("output to a terminal is counted too") {
  if (!testing::IsOnPath("script")) CORDON_SKIP("script is not installed");
  const Site site = Site::ForEachUser();
  site.Policy("resources { output 5B }");
  const ProcessResult result = site.Script(
      "mkfifo keys; script -qec \"$0 run -p p.cordon -- sh -c 'test -t 1 && yes 1234567890'\" "
      "/dev/null <>keys");
  CHECK(result.status == 137);
  CHECK_THAT(result.out, Has("12345cordon: "));
  CHECK(Hits(site) == Words{"kill output p.cordon:2"});
}

TEST_CASE("a run that lasts is sampled, even without a cgroup") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  testing::Process run(site.RunLine({"sh", "-c", "sleep 60 & sleep 60 & wait"}), site.options);
  REQUIRE(testing::Eventually([&] {
    ::usleep(500'000);
    return !site.Cordon({"audit", "query", "--kind", "resource", "--format", "json"}).out.empty();
  }));
  ::kill(run.pid(), SIGTERM);
  run.Wait();
  CHECK(site.Events({"target", "pids"}, "resource").at(0) == "usage 3");
  CHECK(std::stoll(site.Events({"resident_bytes"}, "resource").at(0)) > 100'000);
}

TEST_CASE("modest limits do not break ordinary tools") {
  const Site site = Site::ForEachUser();
  site.Policy(
      "resources { memory 512MiB; cpu 2; pids 64; files 256; file-size 64MiB; output 1MiB }");
  const auto [program, script] = GENERATE(table<std::string, std::string>(
      {{"mktemp", "test -f $(mktemp)"},
       {"g++", "echo 'int main() {}' >a.cpp && g++ a.cpp && ./a.out"},
       {"python3",
        "python3 -m venv --without-pip v && v/bin/python -c 'import multiprocessing as m; "
        "assert m.Pool(2).map(abs, [-1]) == [1]'"},
       {"node", "node -e 'require(\"child_process\").execSync(\"true\")'"}}));
  if (!std::filesystem::exists("/usr/bin/" + program)) CORDON_SKIP(program + " is not installed");
  const ProcessResult result = site.Run({"sh", "-c", "cd /tmp && " + script},
                                        {"--accept-missing", "memory-limit,cpu-limit,pids-limit"});
  CHECK(result.status == 0);
  CHECK(Hits(site).empty());
}

TEST_CASE("a runtime sees the policy's limits, and nobody else's cgroup") {
  if (!testing::IsOnPath("javac")) CORDON_SKIP("no JDK is installed");
  const Site site = Site::ForThisUser();
  site.Write("Sizes.java", R"(class Sizes { public static void main(String[] a) {
      System.out.println(Runtime.getRuntime().maxMemory() <= 512 << 20); } })");
  REQUIRE(site.Script("javac Sizes.java").status == 0);
  site.Policy(R"(resources { memory 512MiB }; mounts { read "." })");
  const ProcessResult result = site.Shell("java Sizes; find /sys/fs/cgroup -mindepth 2 -type d");
  if (result.status == 125) CORDON_SKIP("this user can make no cgroup");
  CHECK(result.out == "true\n");
  CHECK(result.err.empty());
  if (testing::RunscDate() < 20240729) return;
  CHECK(site.Run({"java", "Sizes"}, {"--isolation", "gvisor"}).out == "true\n");
}

}  // namespace
}  // namespace cordon::enforcer
