#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <filesystem>

#include <nlohmann/json.hpp>

#include "support/sha256.h"
#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using nlohmann::json;
using testing::Has;
using testing::ProcessResult;
using testing::Read;
using testing::Scratch;

constexpr std::string_view kPolicy = R"(param data
policy agent {
  syscalls {
    default allow
    deny mkdir, mkdirat with EROFS
    kill socketcall
  }
  mounts { read "${data}" at "/data" }
  resources { memory 512MiB; cpu 0.5; pids 128
    time 10m }
}
)";

ProcessResult Compile(const Scratch& scratch, std::string_view policy,
                      std::vector<std::string> flags) {
  scratch.Write("p.cordon", policy);
  flags.insert(flags.begin(), {"compile", "p.cordon", "-o", "out"});
  return testing::RunCordon(flags, {.cwd = scratch.path()});
}

json Manifest(const Scratch& scratch) { return json::parse(Read(scratch / "out/manifest.json")); }

TEST_CASE("the manifest accounts for every file and every rule") {
  const Scratch scratch;
  const ProcessResult result =
      Compile(scratch, kPolicy, {"--target", "bpf,cgroup", "--arch", "aarch64"});
  REQUIRE(result.status == 0);
  CHECK_THAT(result.err, Has("p.cordon:10: warning: 'time' is not a cgroup setting"));

  const json manifest = Manifest(scratch);
  CHECK(manifest["version"] == 1);
  CHECK(manifest["arch"] == "aarch64");
  CHECK(manifest["skipped_syscalls"] == json{"mkdir", "socketcall"});
  CHECK(manifest["accepted_missing"] == json::array());
  CHECK(manifest["out_of_scope"] == R"([
      {"section": "mounts", "statement": "read", "rule": "p.cordon:8"},
      {"section": "resources", "statement": "time", "rule": "p.cordon:10"}])"_json);
  CHECK(manifest["files"].size() == 4);
  for (const auto& [name, digest] : manifest["files"].items()) {
    CHECK(digest == Sha256Hex(Read(scratch / ("out/" + name))));
  }
  const json cgroup = json::parse(Read(scratch / "out/cgroup/cgroup.json"));
  CHECK(cgroup["v2"]["memory.max"] == "536870912");
  CHECK(cgroup["v1"]["cpu.cfs_quota_us"] == "50000");
  CHECK_THAT(Read(scratch / "out/bpf/seccomp.txt"), Has("p.cordon:5"));
  CHECK(testing::RunCordon({"check", scratch / "out"}).status == 0);

  REQUIRE(Compile(scratch, kPolicy, {"--target", "cgroup"}).status == 0);
  CHECK_FALSE(std::filesystem::exists(scratch / "out/bpf"));
  CHECK(Manifest(scratch)["out_of_scope"].back() ==
        R"({"section": "syscalls", "statement": "kill", "rule": "p.cordon:6"})"_json);
}

TEST_CASE("each statement is either in a target's files or out of scope") {
  const Scratch scratch;
  REQUIRE(Compile(scratch, R"(policy p {
    user "u"; hostname "h"; root "/r"
    resources { memory 1GB; swap 1GB; io 5MB; file-size 1GB; output 1MB }
    audit { files all; alert a on any; checkpoints to w }
  })",
                  {"--target", "cgroup"})
              .status == 0);
  const json cgroup = json::parse(Read(scratch / "out/cgroup/cgroup.json"));
  CHECK(cgroup["v2"]["memory.swap.max"] == "1000000000");
  CHECK(cgroup["v2_each_disk"]["io.max"] == "rbps=5000000 wbps=5000000");
  const json manifest = Manifest(scratch);
  std::string statements;
  for (const json& entry : manifest["out_of_scope"]) {
    statements += entry["statement"].get<std::string>() + " ";
  }
  CHECK(statements == "alert checkpoints files hostname file-size output root user ");
}

TEST_CASE("the kernel enforces the compiled filter") {
  const Scratch scratch;
  const std::string backend = GENERATE("cordon", "libseccomp");
  REQUIRE(Compile(scratch, kPolicy, {"--target", "bpf", "--backend", backend}).status == 0);
  CHECK(Manifest(scratch)["backend"] == backend);
  std::string bytes = Read(scratch / "out/bpf/seccomp.bpf");
  const sock_fprog program{static_cast<uint16_t>(bytes.size() / sizeof(sock_filter)),
                           reinterpret_cast<sock_filter*>(bytes.data())};
  const auto load = [&] {
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
  };
  const ProcessResult result =
      testing::Run({"sh", "-c", "echo ran; mkdir new"},
                   {.cwd = scratch.path(), .env = {{"LC_ALL", "C"}}, .before_exec = load});
  CHECK(result.out == "ran\n");
  CHECK_THAT(result.err, Has("Read-only file system"));
}

TEST_CASE("a bundle is the same wherever and however it is compiled") {
  const Scratch here;
  const Scratch there;
  REQUIRE(Compile(here, kPolicy, {"--target", "bpf,cgroup"}).status == 0);
  REQUIRE(testing::RunCordon({"compile", there.Write("a/p.cordon", kPolicy), "--target", "cgroup",
                              "--target", "bpf", "-o", there / "out"},
                             {.env = {{"HOME", "/elsewhere"}}})
              .status == 0);
  CHECK(Read(here / "out/manifest.json") == Read(there / "out/manifest.json"));
}

TEST_CASE("a filter cannot ask, unless that is accepted as missing") {
  const Scratch scratch;
  const std::string policy = "policy p { syscalls { ask mount } }";
  const ProcessResult refused = Compile(scratch, policy, {"--target", "bpf"});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Has("p.cordon:1: target 'bpf' cannot enforce 'ask mount'"));
  CHECK_FALSE(std::filesystem::exists(scratch / "out"));
  REQUIRE(Compile(scratch, policy, {"--target", "bpf", "--accept-missing", "approvals,landlock"})
              .status == 0);
  CHECK(Manifest(scratch)["accepted_missing"] == json{"approvals"});
}

TEST_CASE("a compile that is refused names the cause and writes nothing") {
  struct Row {
    std::string_view policy;
    std::vector<std::string> flags;
    int status;
    std::string message;
  };
  const Row rows[] = {
      {kPolicy, {"--target", "cgroups"}, 2, "did you mean 'cgroup'?"},
      {kPolicy, {"--target", "bpf", "--arch", "riscv64"}, 2, "riscv64"},
      {kPolicy, {"--target", "bpf", "--set", "dat=/x"}, 2, "'dat'"},
      {kPolicy, {"--target", "bpf", "--accept-missing", "all"}, 2, "unknown feature 'all'"},
      {"policy p { syscalls { allow opnat } }", {"--target", "bpf"}, 1, "unknown syscall 'opnat'"},
  };
  for (const Row& row : rows) {
    const Scratch scratch;
    const ProcessResult result = Compile(scratch, row.policy, row.flags);
    CHECK_THAT(result.err, Has(row.message));
    CHECK(result.status == row.status);
    CHECK_FALSE(std::filesystem::exists(scratch / "out"));
  }
}

}  // namespace
}  // namespace cordon
