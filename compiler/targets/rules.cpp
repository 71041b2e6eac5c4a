#include "compiler/targets/rules.h"

#include <array>

namespace cordon {
namespace {

Feature MountFeature(MountKind kind) {
  switch (kind) {
    case MountKind::kOverlay:
      return Feature::kOverlay;
    case MountKind::kKeep:
      return Feature::kKeep;
    case MountKind::kDevice:
      return Feature::kDevices;
    case MountKind::kSocket:
      return Feature::kSockets;
    default:
      return Feature::kMounts;
  }
}

class Lister {
 public:
  void Enter(std::string_view section) { section_ = section; }

  void Add(const RuleRef& ref, std::string_view statement, Feature feature) {
    rules_.push_back({ref, section_.empty() ? statement : section_, statement, feature});
  }
  template <typename T>
  void AddIfSet(const std::optional<T>& setting, std::string_view statement, Feature feature) {
    if (setting) Add(*setting, statement, feature);
  }
  void AddPart(const RuleRef& whole, std::string_view option, Feature feature) {
    Add({whole, feature}, option, feature);
  }

  std::vector<Rule> Take() { return std::move(rules_); }

 private:
  std::string_view section_;  // Empty outside a section.
  std::vector<Rule> rules_;
};

void ListFiles(const Policy& policy, Lister& list) {
  list.Enter("mounts");
  list.Add(Unlisted::kFiles, "deny", Feature::kMounts);
  for (const Mount& mount : policy.mounts) {
    list.Add(mount, MountKindName(mount.kind), MountFeature(mount.kind));
    if (mount.optional) list.AddPart(mount, "optional", Feature::kOptionalMounts);
    if (mount.noexec) list.AddPart(mount, "noexec", Feature::kNoexec);
    if (mount.size) list.AddPart(mount, "size", Feature::kTmpfsSize);
  }
  for (const Cover& cover : policy.covers) {
    const bool hides = cover.kind == Cover::Kind::kHide;
    list.Add(cover, hides ? "hide" : "protect", hides ? Feature::kHide : Feature::kProtect);
  }
}

void ListNetwork(const NetworkRules& network, Lister& list) {
  list.Enter("network");
  list.Add(Unlisted::kNetwork, "deny", Feature::kNetwork);
  for (const HostRule& rule : network.hosts) {
    list.Add(rule, ActionName(rule.action), Feature::kHostRules);
    if (rule.http) list.AddPart(rule, "requests to", Feature::kHttpRules);
    if (!rule.until_read.empty()) list.AddPart(rule, "until read for", Feature::kUntilRead);
    if (rule.upload || rule.rate) list.AddPart(rule, "budget for", Feature::kBudgets);
  }
  for (const SecretRule& rule : network.secrets) list.Add(rule, "secret", Feature::kSecrets);
  for (const auto& port : network.published) list.Add(port, "publish", Feature::kPublish);
}

void ListLimits(const Limits& limits, Lister& list) {
  list.Enter("resources");
  list.AddIfSet(limits.memory, "memory", Feature::kMemoryLimit);
  list.AddIfSet(limits.swap, "swap", Feature::kSwapLimit);
  list.AddIfSet(limits.cpu, "cpu", Feature::kCpuLimit);
  list.AddIfSet(limits.pids, "pids", Feature::kPidsLimit);
  list.AddIfSet(limits.io, "io", Feature::kIoLimit);
  list.AddIfSet(limits.files, "files", Feature::kFilesLimit);
  list.AddIfSet(limits.file_size, "file-size", Feature::kFileSizeLimit);
  list.AddIfSet(limits.output, "output", Feature::kOutputLimit);
  list.AddIfSet(limits.time, "time", Feature::kTimeLimit);
}

void ListRuntimes(const Policy& policy, Lister& list) {
  list.Enter("vm");
  list.AddIfSet(policy.vm.kernel, "kernel", Feature::kRoot);
  list.AddIfSet(policy.vm.initrd, "initrd", Feature::kRoot);
  list.AddIfSet(policy.vm.image, "image", Feature::kRoot);
  list.AddIfSet(policy.vm.cpus, "cpus", Feature::kCpuLimit);
  list.AddIfSet(policy.vm.memory, "memory", Feature::kMemoryLimit);
  list.AddIfSet(policy.vm.disk, "disk", Feature::kFileSizeLimit);
  list.AddIfSet(policy.vm.bandwidth, "bandwidth", Feature::kBandwidthLimit);
  list.Enter("python");
  for (const PythonRule& rule : policy.python) {
    list.Add(rule, rule.allow ? "allow" : "deny", Feature::kPython);
  }
  list.Enter("");
  list.AddIfSet(policy.mcp, "mcp", Feature::kMcp);
  for (const Minimum& rule : policy.minimums) list.Add(rule, "minimum", Feature::kMinimum);
}

}  // namespace

RuleRef::RuleRef(Unlisted what) {
  constexpr std::array<std::string_view, 4> kNames = {"other capabilities", "other variables",
                                                      "other files", "other hosts"};
  subject = kNames[static_cast<size_t>(what)];
}

std::vector<Rule> RulesOf(const Policy& policy) {
  Lister list;
  list.Add(policy.isolation, "isolation", Feature::kIsolation);
  list.AddIfSet(policy.workdir, "workdir", Feature::kMounts);
  list.AddIfSet(policy.user, "user", Feature::kUser);
  list.AddIfSet(policy.hostname, "hostname", Feature::kHostname);
  list.AddIfSet(policy.root, "root", Feature::kRoot);
  list.AddIfSet(policy.terminal, "terminal", Feature::kTerminal);

  list.Enter("capabilities");
  list.Add(Unlisted::kCapabilities, "deny", Feature::kCapabilities);
  for (const CapabilityRule& rule : policy.capabilities) {
    list.Add(rule, rule.allow ? "allow" : "deny", Feature::kCapabilities);
  }
  list.Enter("syscalls");
  list.Add(policy.syscalls.fallback, "default", Feature::kSyscalls);
  for (const SyscallRule& rule : policy.syscalls.rules) {
    list.Add(rule, ActionName(rule.verdict.action), Feature::kSyscalls);
  }
  ListFiles(policy, list);
  ListNetwork(policy.network, list);
  ListLimits(policy.limits, list);
  list.Enter("env");
  list.Add(Unlisted::kEnv, "deny", Feature::kEnv);
  for (const EnvRule& rule : policy.env) list.Add(rule, rule.value ? "set" : "pass", Feature::kEnv);

  // Only `cordon run` has a journal. So an audit setting counts as a rule only if the policy writes
  // it out.
  list.Enter("audit");
  if (!policy.audit.files.origin.file.empty()) {
    list.Add(policy.audit.files, "files", Feature::kAudit);
  }
  for (const AlertRule& rule : policy.audit.alerts) list.Add(rule, "alert", Feature::kAlerts);
  for (const auto& sink : policy.audit.checkpoint_sinks) {
    list.Add(sink, "checkpoints", Feature::kAudit);
  }
  ListRuntimes(policy, list);
  return list.Take();
}

}  // namespace cordon
