#include "compiler/targets/bundle.h"

#include <algorithm>
#include <array>
#include <tuple>

#include <nlohmann/json.hpp>

#include "compiler/bpf/disassemble.h"
#include "compiler/policy/policy_json.h"
#include "compiler/targets/cgroup.h"
#include "compiler/targets/lower.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kManifestVersion = 1;
constexpr int kCgroupVersion = 1;

// Those that this version emits come first, in the order of Target.
constexpr size_t kSupportedTargets = 2;
constexpr std::array<std::string_view, 11> kTargetNames = {
    "bpf",    "cgroup", "firecracker",       "qemu",       "gvisor", "oci",
    "docker", "nsjail", "restricted-python", "kubernetes", "systemd"};

// A file's name need not be UTF-8. policy.json keeps its exact bytes.
std::string Text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

// Both architectures are little-endian.
std::string RawFilter(const BpfProgram& program) {
  std::string bytes;
  const auto append = [&](uint32_t value, int size) {
    for (int i = 0; i < size; ++i) bytes.push_back(static_cast<char>(value >> (8 * i)));
  };
  for (const BpfInstruction& instruction : program) {
    append(instruction.code, 2);
    append(instruction.jt, 1);
    append(instruction.jf, 1);
    append(instruction.k, 4);
  }
  return bytes;
}

llvm::Error RefuseAsk(const SyscallRules& syscalls, Arch arch, AcceptMissing& accept_missing) {
  const auto asks = std::ranges::find_if(syscalls.rules, [&](const SyscallRule& rule) {
    return rule.verdict.action == Action::kAsk && SyscallNumber(arch, rule.syscall);
  });
  const bool by_rule = asks != syscalls.rules.end();
  if (!by_rule && syscalls.fallback.value.action != Action::kAsk) return llvm::Error::success();
  if (accept_missing.Waive(Feature::kApprovals)) return llvm::Error::success();
  return MakeError(Printable((by_rule ? asks->origin : syscalls.fallback.origin).ToString()) +
                   ": target 'bpf' cannot enforce " +
                   Quoted(by_rule ? "ask " + asks->syscall : "default ask") +
                   ": a filter alone has nobody to ask; write 'allow' or 'deny', or pass "
                   "--accept-missing approvals to refuse such calls with EPERM");
}

llvm::Expected<std::string> CgroupJson(const Limits& limits) {
  CORDON_ASSIGN(const CgroupSettings settings, CgroupSettingsFor(limits));
  Json json = {{"version", kCgroupVersion}, {"v2", Json::object()}, {"v1", Json::object()}};
  for (const auto& [file, value] : settings.v2) json["v2"][file] = value;
  for (const auto& [file, value] : settings.v1) json["v1"][file] = value;
  for (const auto& [file, value] : settings.v2_each_disk) json["v2_each_disk"][file] = value;
  for (const auto& [file, value] : settings.v1_each_disk) json["v1_each_disk"][file] = value;
  return Text(json);
}

struct Statement {
  Origin origin;
  std::string_view section;
  std::string_view keyword;

  auto Key() const { return std::tie(section, origin.file, origin.line, keyword); }
};

// The statements that none of `targets` holds, each once.
std::vector<Statement> OutOfScope(const Policy& policy, const std::set<Target>& targets) {
  std::vector<Statement> all;
  const auto add = [&](const Origin& origin, std::string_view section, std::string_view keyword) {
    if (!origin.file.empty()) all.push_back({origin, section, keyword});
  };
  const auto add_if_set = [&](const auto& setting, std::string_view section,
                              std::string_view keyword) {
    if (setting) add(setting->origin, section, keyword);
  };

  add(policy.isolation.origin, "isolation", "isolation");
  add_if_set(policy.workdir, "workdir", "workdir");
  add_if_set(policy.user, "user", "user");
  add_if_set(policy.hostname, "hostname", "hostname");
  add_if_set(policy.root, "root", "root");
  for (const CapabilityRule& rule : policy.capabilities) {
    add(rule.origin, "capabilities", rule.allow ? "allow" : "deny");
  }
  if (!targets.contains(Target::kBpf)) {
    add(policy.syscalls.fallback.origin, "syscalls", "default");
    for (const SyscallRule& rule : policy.syscalls.rules) {
      add(rule.origin, "syscalls", ActionName(rule.verdict.action));
    }
  }
  for (const Mount& mount : policy.mounts) add(mount.origin, "mounts", MountKindName(mount.kind));
  for (const Cover& cover : policy.covers) {
    add(cover.origin, "mounts", cover.kind == Cover::Kind::kHide ? "hide" : "protect");
  }
  for (const HostRule& rule : policy.network.hosts) {
    add(rule.origin, "network", ActionName(rule.action));
  }
  for (const SecretRule& rule : policy.network.secrets) add(rule.origin, "network", "secret");
  for (const auto& port : policy.network.published) add(port.origin, "network", "publish");
  if (!targets.contains(Target::kCgroup)) {
    add_if_set(policy.limits.memory, "resources", "memory");
    add_if_set(policy.limits.swap, "resources", "swap");
    add_if_set(policy.limits.io, "resources", "io");
    add_if_set(policy.limits.cpu, "resources", "cpu");
    add_if_set(policy.limits.pids, "resources", "pids");
  }
  add_if_set(policy.limits.files, "resources", "files");
  add_if_set(policy.limits.file_size, "resources", "file-size");
  add_if_set(policy.limits.output, "resources", "output");
  add_if_set(policy.limits.time, "resources", "time");
  for (const EnvRule& rule : policy.env) add(rule.origin, "env", rule.value ? "set" : "pass");
  add(policy.audit.files.origin, "audit", "files");
  for (const AlertRule& rule : policy.audit.alerts) add(rule.origin, "audit", "alert");
  for (const auto& sink : policy.audit.checkpoint_sinks) add(sink.origin, "audit", "checkpoints");

  std::ranges::sort(all, {}, &Statement::Key);
  all.erase(std::ranges::unique(all, {}, &Statement::Key).begin(), all.end());
  return all;
}

}  // namespace

llvm::Expected<std::set<Target>> ParseTargets(std::span<const std::string> names) {
  const std::string supported = "the targets are bpf and cgroup";
  std::set<Target> targets;
  for (const std::string& name : names) {
    const size_t index = std::ranges::find(kTargetNames, name) - kTargetNames.begin();
    if (index == kTargetNames.size()) {
      const std::optional<std::string_view> nearest = Nearest(name, kTargetNames);
      return MakeError("unknown target " + Quoted(name) + "; " +
                       (nearest ? "did you mean " + Quoted(*nearest) + "?" : supported));
    }
    if (index >= kSupportedTargets) {
      return MakeError("target " + Quoted(name) + " is not supported by this version; " +
                       supported);
    }
    targets.insert(static_cast<Target>(index));
  }
  if (targets.empty()) return MakeError("no target was named; " + supported);
  return targets;
}

llvm::Expected<Bundle> BuildBundle(const Policy& policy, BundleOptions options) {
  Bundle bundle;
  Json manifest = {{"format", kBundleFormat},
                   {"version", kManifestVersion},
                   {"compiler", "cordon " CORDON_VERSION},
                   {"policy", policy.name},
                   {"arch", ArchName(options.arch)},
                   {"targets", Json::array()}};
  for (const Target target : options.targets) {
    manifest["targets"].push_back(kTargetNames[static_cast<size_t>(target)]);
  }

  std::vector<std::string> skipped;
  if (options.targets.contains(Target::kBpf)) {
    CORDON_TRY(RefuseAsk(policy.syscalls, options.arch, options.accept_missing));
    FilterSpec spec{options.arch, FilterMode::kStandalone, policy.syscalls};
    CORDON_ASSIGN(const Plan plan,
                  Lower(policy, policy.isolation.value, std::move(spec), options.backend));
    bundle.files["bpf/seccomp.bpf"] = RawFilter(plan.filter);
    bundle.files["bpf/seccomp.txt"] = Disassemble(plan.filter, plan.filter_spec);
    manifest["backend"] = FilterBackendName(options.backend);
    skipped = plan.skipped_syscalls;
  }
  if (options.targets.contains(Target::kCgroup)) {
    CORDON_ASSIGN(bundle.files["cgroup/cgroup.json"], CgroupJson(policy.limits));
  }
  bundle.files["policy.json"] = PolicyJson(policy);

  for (const auto& [name, content] : bundle.files) manifest["files"][name] = Sha256Hex(content);
  manifest["skipped_syscalls"] = skipped;
  manifest["accepted_missing"] = options.accept_missing.MissingNames();
  Json& out_of_scope = manifest["out_of_scope"] = Json::array();
  for (const auto& [origin, section, keyword] : OutOfScope(policy, options.targets)) {
    out_of_scope.push_back(
        {{"section", section}, {"statement", keyword}, {"rule", origin.ToString()}});
    // Whoever asks for the cgroup target may well expect it to hold the whole section.
    if (section == "resources" && options.targets.contains(Target::kCgroup)) {
      bundle.warnings.push_back(Printable(origin.ToString()) + ": warning: " + Quoted(keyword) +
                                " is not a cgroup setting, so cgroup/cgroup.json does not hold "
                                "it; the manifest lists it as out of scope");
    }
  }
  bundle.files[std::string(kManifestName)] = Text(manifest);
  return bundle;
}

}  // namespace cordon
