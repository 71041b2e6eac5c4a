// What can be checked of the container targets without a runtime. The runtimes' own answers are in
// runtime-enforcer/testing/conformance.
#include <linux/seccomp.h>

#include <random>
#include <set>

#include <nlohmann/json.hpp>

#include "compiler/bpf/testing/specs.h"
#include "compiler/check/load.h"
#include "compiler/policy/network_evaluate.h"
#include "compiler/targets/bundle.h"
#include "compiler/targets/network_policy.h"
#include "compiler/targets/oci_seccomp.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using nlohmann::json;
using testing::ErrorText;
using testing::Has;
using testing::Must;

// `body` is on line 2.
Policy Load(const std::string& body, const std::string& parent = "extends std.base") {
  const std::string level = body.starts_with("isolation") ? "" : "isolation namespace";
  LoadedPolicy loaded =
      LoadPolicyText("p.cordon", "policy p " + parent + " { " + level + "\n" + body + "\n}");
  INFO(loaded.diagnostics);
  REQUIRE(loaded.policy);
  return std::move(*loaded.policy);
}

llvm::Expected<Bundle> Compile(std::string_view target, const std::string& body,
                               const std::vector<std::string>& accepted = {},
                               const TargetOptions& options = {.image = "example.com/a"}) {
  return BuildBundle(Load(body), {{target}, options, Must(AcceptMissing::Parse(accepted))});
}

uint32_t ValueOf(const json& rule, const char* action_key, const char* errno_key) {
  static const std::map<std::string, uint32_t> actions = {
      {"SCMP_ACT_ALLOW", SECCOMP_RET_ALLOW},
      {"SCMP_ACT_LOG", SECCOMP_RET_LOG},
      {"SCMP_ACT_TRACE", SECCOMP_RET_TRACE},
      {"SCMP_ACT_ERRNO", SECCOMP_RET_ERRNO},
      {"SCMP_ACT_TRAP", SECCOMP_RET_TRAP},
      {"SCMP_ACT_KILL", SECCOMP_RET_KILL_THREAD},
      {"SCMP_ACT_KILL_PROCESS", SECCOMP_RET_KILL_PROCESS}};
  return actions.at(rule.at(action_key)) | rule.value(errno_key, 0U);
}

// The value of each rule that matches, or else the default.
std::set<uint32_t> Readings(const json& profile, const std::string& name,
                            const SyscallProbe& call) {
  std::set<uint32_t> values;
  for (const json& rule : profile.at("syscalls")) {
    const json& names = rule.at("names");
    const auto is_named = [&](const json& one) {
      return one.get_ref<const std::string&>() == name;
    };
    if (std::none_of(names.begin(), names.end(), is_named)) continue;
    bool matches = true;
    std::set<size_t> tested;
    for (const json& test : rule.value("args", json::array())) {
      if (test.at("op") != "SCMP_CMP_MASKED_EQ" ||
          !tested.insert(test.at("index").get<size_t>()).second) {
        FAIL("runtimes would read this rule in different ways: " << rule);
      }
      matches &= (call.args.at(test.at("index")) & test.at("value").get<uint64_t>()) ==
                 test.at("valueTwo").get<uint64_t>();
    }
    if (matches) values.insert(ValueOf(rule, "action", "errnoRet"));
  }
  if (values.empty()) values.insert(ValueOf(profile, "defaultAction", "defaultErrnoRet"));
  return values;
}

// Returns how many calls with arguments were compared. Each call that the manifest does not name as
// added or inexact must get the policy's verdict from every rule that matches it.
size_t CompareProfile(const FilterSpec& spec) {
  Policy policy;
  policy.syscalls = spec.rules;
  const TargetOptions options{.arch = spec.arch};
  Emission out("oci", policy, options);
  const json profile = json::parse(Must(OciSeccomp(out, SeccompRuntime::kRunc)));
  std::string named = out.additions().empty() ? "" : out.additions().front().what + ",";
  for (const RuleRow& row : out.Table()) {
    if (row.section != "syscalls" || row.holding != Holding::kCannot) continue;
    for (const std::string& subject : row.subjects) named += " " + subject + ",";
  }
  const FilterSpec standalone{spec.arch, FilterMode::kStandalone, spec.rules};
  size_t compared = 0;
  for (const SyscallProbe& call : testing::BoundaryProbes(standalone, 40)) {
    const std::string name(SyscallName(spec.arch, call.number).value_or(""));
    if (call.audit_arch != AuditArch(spec.arch) || name.empty() ||
        named.find(" " + name + ",") != std::string::npos) {
      continue;
    }
    if (Readings(profile, name, call) != std::set{ExpectedReturn(standalone, call)}) {
      FAIL(name << json(call.args) << " is not as in the policy");
    }
    compared += call.args != SyscallProbe().args ? 1 : 0;
  }
  return compared;
}

TEST_CASE("an OCI profile gives the policy's verdicts, in whatever order its rules are read") {
  size_t compared = 0;
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    compared += CompareProfile(testing::RandomSpec(seed));
  }
  CHECK(compared > 100);
  for (const Arch arch : {Arch::kX86_64, Arch::kAarch64}) {
    CHECK(CompareProfile({arch, FilterMode::kStandalone, Load("").syscalls}) > 100);
  }
  for (const char* rules : {"default allow; deny ioctl if arg1 == TIOCSTI",
                            "default deny; allow dup if arg0 > 3 and arg0 < 9",
                            "default deny; allow socket; deny socket if domain == 17 with EIO",
                            "default allow; deny mseal; deny dup if arg0 == 3"}) {
    CAPTURE(rules);
    CHECK(CompareProfile(testing::SpecOf(rules)) > 0);
  }
}

TEST_CASE("a rule that a container target cannot hold is refused, or recorded as accepted") {
  struct Case {
    std::vector<std::string_view> targets;
    std::string rule;
    std::string feature;
  };
  const std::vector<std::string_view> all = {"oci", "gvisor", "docker", "kubernetes"};
  const std::vector<Case> cases = {
      {all, "isolation microvm", "isolation"},
      {all, R"(network { allow "example.com" })", "host-rules"},
      {all, "network { publish 80 }", "publish"},
      {all, R"(mounts { overlay "/a" })", "overlay"},
      {{"kubernetes"}, R"(mounts { read "/a"; hide "/a/*.pem" })", "hide"},
      {{"docker", "kubernetes"}, R"(mounts { read "/a"; hide "/**/*.pem" })", "hide"},
      {all, R"(mounts { read "/a" at "/b"; hide "/a/*.pem" })", "hide"},
      {all, "resources { output 1MiB }", "output-limit"},
      {all, "resources { io 1MiB }", "io-limit"},
      {all, "capabilities { allow sys_admin }", "capabilities"},
      {all, "syscalls { ask ptrace }", "approvals"},
      {all, "vm { cpus 2 }", "cpu-limit"},
      {{"oci", "docker"}, "syscalls { deny fstatfs }", "syscalls"},
      {{"oci"},
       "syscalls { allow ptrace if arg0 in " + testing::Scattered(600) + " }",
       "syscall-conditions"},
      {{"oci", "gvisor"}, R"(user "a")", "user"},
      {{"gvisor"}, "syscalls { deny ptrace with EIO }", "syscall-actions"},
      {{"gvisor"}, "capabilities { deny net_bind_service }", "capabilities"},
      {{"gvisor"}, "capabilities { allow sys_resource }; resources { files 99 }", "capabilities"},
      {{"gvisor"}, "syscalls { kill ptrace }", "syscall-actions"},
      {{"gvisor", "kubernetes"}, "resources { pids 9 }", "pids-limit"},
      {{"gvisor", "kubernetes"}, R"(mounts { device "/dev/fuse" })", "devices"},
      {{"docker", "kubernetes"}, R"(mounts { read "/a" noexec })", "noexec"},
      {{"docker", "kubernetes"}, R"(root "/a")", "root"},
      {{"kubernetes"}, R"(mounts { write "/a"; protect "/a/b" })", "protect"},
      {{"kubernetes"}, "resources { files 99 }", "files-limit"},
      {{"kubernetes"}, "resources { time 500ms }", "time-limit"},
      {{"kubernetes"}, R"(hostname "a.b")", "hostname"},
      {{"kubernetes"}, R"(network { allow "192.0.2.1" { GET "/" } })", "http-rules"},
      {{"kubernetes"}, R"(network { allow "192.0.2.1" { fetch "/a" } })", "http-rules"},
      {{"kubernetes"}, R"(network { allow "192.0.2.1" until read "/usr/a" })", "until-read"},
      {{"kubernetes"}, R"(network { allow "192.0.2.1" upload 1MB })", "budgets"},
      {{"kubernetes"}, R"(network { allow "192.0.2.1" rate 1 per 1s })", "budgets"},
      {all, R"(mcp { tool "search" })", "mcp"},
      {{"kubernetes"}, R"(network { allow "127.0.0.1:80" })", "host-rules"}};
  for (const auto& [targets, rule, feature] : cases) {
    for (const std::string_view target : targets) {
      CAPTURE(target, rule.substr(0, 60));
      const std::string error = ErrorText(Compile(target, rule));
      CHECK_THAT(error, Has("p.cordon:2: target '" + std::string(target) + "' cannot enforce") &&
                            Has("[" + feature + "]"));
      if (target != targets.back()) continue;
      const json manifest =
          json::parse(Must(Compile(target, rule, {feature})).files.at("manifest.json"));
      CHECK(manifest["accepted_missing"] == json{feature});
    }
  }
}

TEST_CASE("Compose refuses the wildcards that only the script expands") {
  const Bundle bundle = Must(Compile("docker", R"(mounts { write "/a"; protect "/a/*.lock" })"));
  CHECK_THAT(bundle.files.at("docker/compose.yaml"), Has("cannot enforce protect at p.cordon:2"));
}

TEST_CASE("what the runtime needs for its own start is named") {
  const Bundle bundle = Must(BuildBundle(Load("syscalls { allow execve }", ""), {{"oci"}}));
  const json added = json::parse(bundle.files.at("manifest.json"))["emitted"]["oci"]["added"];
  CHECK_THAT(added.at(0).at("what"), Has("the syscalls close,") && !Has("execve"));
  CHECK_THAT(bundle.warnings.at(0), Has("target 'oci' adds the syscalls close,"));
}

TEST_CASE("the container targets refuse text that would not stay text") {
  for (const std::string_view target : {"docker", "kubernetes"}) {
    CHECK_THAT(ErrorText(Compile(target, "", {}, {.image = "--privileged"})), Has("not an image"));
  }
  CHECK_THAT(ErrorText(Compile("docker", R"(mounts { read "/a,src=/" })")), Has("p.cordon:2"));
  CHECK_THAT(ErrorText(Compile("kubernetes", "", {}, {.image = "a", .runtime_class = "A b"})),
             Has("--runtime-class"));
}

TEST_CASE("without an image, the container targets say that one is needed") {
  const Bundle docker = Must(Compile("docker", "", {}, {}));
  CHECK_THAT(docker.commands.at(0), Has("CORDON_IMAGE"));
  CHECK_THAT(docker.files.at("docker/compose.yaml"), Has("${CORDON_IMAGE:?"));
  const Bundle job = Must(Compile("kubernetes", "", {}, {}));
  CHECK_THAT(job.warnings.at(0), Has("--image"));
  CHECK_THAT(job.files.at("kubernetes/job.yaml"), Has("image.invalid/"));
}

TEST_CASE("a runtime class gives the level, but cannot promise the seccomp profile") {
  const TargetOptions options{.image = "a", .runtime_class = "sandboxed"};
  for (const std::string level : {"namespace", "gvisor", "microvm"}) {
    CHECK_THAT(ErrorText(Compile("kubernetes", "isolation " + level, {}, options)),
               Has("ignores the profile") && !Has("[isolation]"));
    const Bundle bundle = Must(Compile("kubernetes", "isolation " + level, {"syscalls"}, options));
    CHECK_THAT(bundle.files.at("kubernetes/job.yaml"), Has("runtimeClassName: \"sandboxed\""));
  }
}

TEST_CASE("a runtime class that may be runsc's cannot close the low ports") {
  const auto error = [](const std::string& level, const std::string& runtime_class) {
    return ErrorText(Compile("kubernetes",
                             "isolation " + level + "; capabilities { deny net_bind_service }",
                             {"syscalls"}, {.image = "a", .runtime_class = runtime_class}));
  };
  CHECK_THAT(error("namespace", "a"), Has("any process bind a low port"));
  CHECK_THAT(error("gvisor", "a"), Has("any process bind a low port"));
  CHECK(Must(Compile("kubernetes", "capabilities { deny net_bind_service }"))
            .files.contains("kubernetes/job.yaml"));
}

TEST_CASE("a Job runs only on nodes of its profile's architecture") {
  for (const auto& [arch, name] :
       {std::pair<Arch, std::string>{Arch::kX86_64, "amd64"}, {Arch::kAarch64, "arm64"}}) {
    const Bundle bundle = Must(Compile("kubernetes", "", {}, {.arch = arch, .image = "a"}));
    CHECK_THAT(bundle.files.at("kubernetes/job.yaml"),
               Has("\"kubernetes.io/arch\": \"" + name + "\""));
  }
}

bool Admits(const std::vector<EgressRule>& rules, const Endpoint& to) {
  const AddressBlock one{to.address, to.address.is_ipv6 ? 128U : 32U};
  return std::ranges::any_of(rules, [&](const EgressRule& rule) {
    return rule.ports.first <= to.port && to.port <= rule.ports.last && rule.block.Holds(one) &&
           std::ranges::none_of(rule.except, [&](const auto& hole) { return hole.Holds(one); });
  });
}

TEST_CASE("a NetworkPolicy admits the addresses that the policy does") {
  const std::vector<std::string> blocks = {"0.0.0.0/0",   "192.0.2.0/24", "192.0.2.128/25",
                                           "192.0.2.129", "[::/0]",       "[2001:db8::/32]"};
  const std::vector<std::string> ports = {"", ":80", ":70-90", ":85-443", ":1-65535"};
  std::mt19937 random(Catch::rngSeed());
  size_t admitted = 0;
  for (int round = 0; round < 60; ++round) {
    std::string text;
    for (const char* action : {"allow", "allow", "deny", "ask"}) {
      text += std::string(action) + " \"" + blocks[random() % blocks.size()] +
              ports[random() % ports.size()] + "\"; ";
    }
    CAPTURE(text);
    const Policy policy = Load("network { " + text + "}", "");
    const TargetOptions options;
    Emission out("kubernetes", policy, options);
    const std::vector<EgressRule> rules = EgressRules(out);
    for (const std::string host : {"198.51.100.1", "192.0.2.1", "192.0.2.129", "192.0.2.130",
                                   "[2001:db8::1]", "[3fff::1]", "[64:ff9b::c000:281]"}) {
      for (const int port : {1, 69, 70, 80, 81, 84, 85, 90, 91, 443, 444, 65535}) {
        const Endpoint to = *Endpoint::Parse(host, port);
        const bool allowed = DecideConnect(policy.network, to).action == Action::kAllow;
        // An IPv6 address that embeds an IPv4 one may be left out.
        if (Admits(rules, to) != allowed && !(allowed && EmbeddedIpv4(to.address))) {
          FAIL(to.ToString());
        }
        admitted += allowed ? 1 : 0;
      }
    }
  }
  CHECK(admitted > 0);
}

TEST_CASE("the page on targets lists every feature") {
  const std::string page = testing::Read(testing::SourcePath("docs/reference/targets.md"));
  for (int i = 0; i <= static_cast<int>(Feature::kUser); ++i) {
    const std::string name(FeatureName(static_cast<Feature>(i)));
    CAPTURE(name);
    CHECK(page.find("`" + name + "`", page.find("\n## Features")) != std::string::npos);
  }
}

}  // namespace
}  // namespace cordon
