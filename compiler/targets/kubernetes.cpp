// The target kubernetes: a Job, with its NetworkPolicy, files and seccomp profile.
//
// The objects that the Job refers to are named after their content, so a changed policy never
// alters a Job that is running, and a node with an old profile does not start a new one.
#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/policy/level_traits.h"
#include "compiler/targets/container.h"
#include "compiler/targets/emitters.h"
#include "compiler/targets/network_policy.h"
#include "compiler/targets/oci_seccomp.h"
#include "compiler/targets/yaml.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon {
namespace {

using Json = nlohmann::ordered_json;
using Kind = ContainerMount::Kind;

constexpr std::string_view kNetworkLabel = "cordon-network";

// Formats `bytes` in the largest unit that is exact.
std::string Quantity(uint64_t bytes) {
  std::string unit;
  for (const char* next : {"Ki", "Mi", "Gi"}) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    unit = next;
  }
  return std::to_string(bytes) + unit;
}

Json EgressJson(const EgressRule& rule) {
  Json block = {{"cidr", rule.block.ToString()}};
  for (const AddressBlock& hole : rule.except) block["except"].push_back(hole.ToString());
  Json ports = {{"protocol", "TCP"}, {"port", rule.ports.first}};
  if (rule.ports.last != rule.ports.first) ports["endPort"] = rule.ports.last;
  return {{"to", Json::array({{{"ipBlock", block}}})}, {"ports", Json::array({ports})}};
}

class JobBundle {
 public:
  explicit JobBundle(Emission& out)
      : out_(out), policy_(out.policy()), name_(DnsLabel(policy_.name)) {}

  llvm::Error Emit() {
    CORDON_ASSIGN(std::string image, ImageOf(out_));
    if (image.empty()) {
      image = "image.invalid/replace-me";
      out_.Adds("the image " + image + ", which cannot be pulled", "name yours with --image");
    }
    CORDON_ASSIGN(view_, ResolveView(out_, SystemFiles::kImage));
    pod_ = {{"restartPolicy", "Never"},
            {"automountServiceAccountToken", false},
            {"enableServiceLinks", false},
            {"terminationGracePeriodSeconds", 1}};
    // The profile names its syscalls, so it would also load on another architecture, with calls
    // missing.
    pod_["nodeSelector"] = {
        {"kubernetes.io/os", "linux"},
        {"kubernetes.io/arch", out_.options().arch == Arch::kX86_64 ? "amd64" : "arm64"}};
    container_ = {{"name", "workload"}, {"image", image}};
    AnswerForView(out_, view_);
    AnswerForImage(out_, view_);
    out_.Adds(
        "the image's files and variables, HOSTNAME, KUBERNETES_*, /sys, /dev/shm, "
        "/dev/mqueue, /dev/termination-log, and a /dev that id 0 can write to",
        "the kubelet and its runtime put them in every container");
    CORDON_TRY(AddRuntimeClass());
    AddProcess();
    CORDON_TRY(AddSecurity());
    AddLimits();
    CORDON_TRY(AddMounts());
    const std::string network = AddNetworkPolicy();
    pod_["containers"].push_back(std::move(container_));
    const Json labels = {{"app.kubernetes.io/name", name_}, {kNetworkLabel, network}};
    const Json pod = {{"metadata", {{"labels", labels}}}, {"spec", std::move(pod_)}};
    out_.AddFile("job.yaml",
                 YamlText({{"apiVersion", "batch/v1"},
                           {"kind", "Job"},
                           {"metadata", {{"generateName", name_ + "-"}, {"labels", labels}}},
                           {"spec", {{"backoffLimit", 0}, {"template", pod}}}}));
    out_.AddFile("setup.yaml", llvm::join(setup_, "---\n"));
    // Two commands, because kubectl continues after it fails to create an object.
    out_.SetCommand(
        "kubectl apply -f kubernetes/setup.yaml && kubectl create -f kubernetes/job.yaml");
    return llvm::Error::success();
  }

 private:
  std::string NameFor(const std::string& content) const {
    return name_ + "-" + Sha256Hex(content).substr(0, 16);
  }

  llvm::Error AddRuntimeClass() {
    const std::string& name = out_.options().runtime_class;
    const Isolation wanted = policy_.isolation.value;
    if (name.empty()) {
      if (TraitsOf(wanted).has_own_kernel) {
        out_.Cannot(policy_.isolation, Feature::kIsolation,
                    "name the cluster's RuntimeClass for that level with --runtime-class, or the "
                    "pod would share the node's kernel");
      }
      out_.Provides(Isolation::kNamespace);
      return llvm::Error::success();
    }
    for (const llvm::StringRef label : llvm::split(name, '.')) {
      if (IsDnsLabel(label)) continue;
      return MakeError("--runtime-class: " + Quoted(name) + " is not a name that Kubernetes takes");
    }
    pod_["runtimeClassName"] = name;
    const Isolation level = std::max(wanted, Isolation::kNamespace);
    out_.Enforced(policy_.isolation, "if the RuntimeClass " + Quoted(name) + " gives level " +
                                         std::string(IsolationName(level)));
    for (const Minimum& minimum : policy_.minimums) {
      out_.Cannot(minimum, Feature::kMinimum, "a Job cannot ask for a version of its runtime");
    }
    out_.Provides(level);
    return llvm::Error::success();
  }

  void AddProcess() {
    for (const std::string& word : out_.options().command) {
      container_["command"].push_back(WithoutVariables(word));
    }
    container_["workingDir"] = view_.workdir;
    for (const EnvRule& rule : view_.env) {
      container_["env"].push_back({{"name", rule.name}, {"value", WithoutVariables(*rule.value)}});
    }
    for (const EnvRule& rule : view_.passed) out_.Withheld(rule, "a Job has no caller to pass it");
    pod_["hostname"] = IsDnsLabel(view_.hostname) ? view_.hostname : DnsLabel(view_.hostname);
    if (!IsDnsLabel(view_.hostname)) {
      out_.Cannot(
          policy_.hostname, Feature::kHostname,
          "a pod's is one label in lower case; it would be " + Quoted(DnsLabel(view_.hostname)));
    }
  }

  // A runtime class may be stronger than the policy's level, so any class might be runsc or Kata.
  void AnswerForRuntimeClass() {
    const std::string runsc = "runsc ignores the profile unless the node gives it --oci-seccomp";
    const std::string kata =
        "Kata ignores the profile unless the node sets disable_guest_seccomp to false";
    const LevelTraits& traits = TraitsOf(*out_.level());
    const bool may_be_runsc = !traits.is_machine;
    std::string why = may_be_runsc ? runsc : kata;
    if (!traits.has_own_kernel) why = "the class's runtime is unknown; " + runsc + ", and " + kata;
    if (policy_.syscalls.fallback.value.action != Action::kAllow) {
      out_.Cannot(policy_.syscalls.fallback, Feature::kSyscalls, why);
    }
    for (const SyscallRule& rule : policy_.syscalls.rules) {
      if (rule.verdict.action != Action::kAllow) out_.Cannot(rule, Feature::kSyscalls, why);
    }
    if (may_be_runsc) AnswerForOpenLowPorts(out_);
    if (!traits.has_own_kernel) return;
    for (const ViewMount& mount : view_.mounts) {
      if (mount.rule.kind != MountKind::kSocket) continue;
      out_.Stricter(mount.rule, "runsc connects to it only with --host-uds, and a VM never");
    }
  }

  llvm::Error AddSecurity() {
    const LevelTraits& traits = TraitsOf(*out_.level());
    const bool is_runsc = traits.has_own_kernel && !traits.is_machine;
    CORDON_ASSIGN(std::string profile,
                  OciSeccomp(out_, is_runsc ? SeccompRuntime::kRunsc : SeccompRuntime::kRunc));
    if (!out_.options().runtime_class.empty()) AnswerForRuntimeClass();
    const std::string file = "cordon/" + NameFor(profile) + ".json";
    out_.AddFile("seccomp/" + file, std::move(profile));
    const Json low_ports = {{"name", kLowPortsSetting},
                            {"value", AnswerForHostCapabilities(out_) ? "0" : "1024"}};
    // The pod's own profile is for the process that holds its namespaces.
    pod_["securityContext"] = {{"runAsNonRoot", view_.uid != 0},
                               {"runAsUser", view_.uid},
                               {"runAsGroup", view_.uid},
                               {"seccompProfile", {{"type", "RuntimeDefault"}}},
                               {"sysctls", Json::array({low_ports})}};
    container_["securityContext"] = {
        {"allowPrivilegeEscalation", false},
        {"readOnlyRootFilesystem", true},
        {"capabilities", {{"drop", {"ALL"}}}},
        {"seccompProfile", {{"type", "Localhost"}, {"localhostProfile", file}}}};
    return llvm::Error::success();
  }

  void AddLimits() {
    const Limits& limits = policy_.limits;
    // The requests default to the limits, and such a container gets no swap.
    if (limits.memory) container_["resources"]["limits"]["memory"] = Quantity(limits.memory->value);
    out_.Enforced(limits.memory);
    out_.Enforced(limits.swap);
    if (limits.swap && limits.swap->value != 0) out_.Stricter(limits.swap, "it gets no swap");
    if (limits.cpu) {
      container_["resources"]["limits"]["cpu"] = std::to_string(limits.cpu->value) + "m";
      out_.Enforced(limits.cpu);
      if (limits.cpu->value < 10) {
        out_.Cannot(limits.cpu, Feature::kCpuLimit, "the kubelet would raise it to 0.01");
      }
    }
    out_.Cannot(limits.pids, Feature::kPidsLimit,
                "only the kubelet's podPidsLimit, for all pods of a node, limits processes");
    if (!limits.time) return;
    const auto seconds = std::chrono::floor<std::chrono::seconds>(limits.time->value);
    pod_["activeDeadlineSeconds"] = std::clamp<int64_t>(seconds.count(), 1, INT32_MAX);
    if (seconds.count() == 0) {
      out_.Cannot(limits.time, Feature::kTimeLimit, "a deadline is at least one second");
    }
    out_.Enforced(limits.time,
                  "in whole seconds from before the image is pulled; the kubelet may take some "
                  "more to act");
  }

  // A pod can cover only a whole mount: the kubelet would create a path that is absent.
  void DropCoversWithinMounts() {
    const auto is_mount = [&](const std::string& target) {
      return std::ranges::count(view_.mounts, target, &ViewMount::target) != 0;
    };
    std::erase_if(view_.covers, [&](const ViewCover& cover) {
      out_.Enforced(cover.rule);
      if (is_mount(cover.target)) return false;
      out_.Cannot(cover.rule, FeatureOf(cover.rule),
                  "a pod cannot cover a part of a mount; it would stay uncovered");
      return true;
    });
    for (const ViewPattern& each : view_.patterns) {
      out_.Enforced(each.rule, "no mount exposes it");
      if (!each.meets_mount) continue;
      out_.Cannot(each.rule, FeatureOf(each.rule),
                  "a pod has no script to expand wildcards; matches would stay uncovered");
    }
    std::erase_if(view_.pins, [&](const ViewPin& pin) {
      return std::ranges::none_of(
          view_.mounts, [&](const ViewMount& mount) { return IsWithin(mount.target, pin.target); });
    });
  }

  void AnswerForMount(const ViewMount& mount) {
    const Mount& rule = mount.rule;
    if (rule.kind == MountKind::kDevice) {
      out_.Cannot(rule, Feature::kDevices, "only a device plugin gives one; it would be left out");
    }
    out_.Cannot({rule, Feature::kNoexec}, Feature::kNoexec,
                "a volume has no such option; programs there could run");
    out_.Stricter({rule, Feature::kOptionalMounts}, "the pod does not start where it is absent");
  }

  Json HostPathOf(const ContainerMount& mount) const {
    const auto found = std::ranges::find(view_.mounts, mount.target, &ViewMount::target);
    const bool is_socket = found != view_.mounts.end() && found->rule.kind == MountKind::kSocket;
    // Without a type, the runtime would create what is absent.
    return {{"path", mount.source}, {"type", is_socket ? "Socket" : "Directory"}};
  }

  llvm::Error AddMounts() {
    DropCoversWithinMounts();
    for (const ViewMount& mount : view_.mounts) AnswerForMount(mount);
    CORDON_ASSIGN(const std::vector<ContainerMount> mounts, ContainerMounts(out_, view_));
    Json files;
    for (const ContainerMount& mount : mounts) {
      if (mount.kind == Kind::kDevice) continue;
      const std::string name = "mount-" + std::to_string(container_["volumeMounts"].size());
      Json use = {{"name", name}, {"mountPath", mount.target}, {"readOnly", !mount.writable}};
      if (mount.kind == Kind::kFile) {
        files[name] = mount.source;
        use.update({{"name", "files"}, {"subPath", name}});
      } else if (mount.kind == Kind::kBind) {
        pod_["volumes"].push_back({{"name", name}, {"hostPath", HostPathOf(mount)}});
        if (!mount.writable) use["recursiveReadOnly"] = "Enabled";
      } else {
        Json empty = {{"medium", "Memory"}};
        if (mount.size) empty["sizeLimit"] = Quantity(*mount.size);
        pod_["volumes"].push_back({{"name", name}, {"emptyDir", empty}});
      }
      container_["volumeMounts"].push_back(std::move(use));
    }
    if (files.is_null()) return llvm::Error::success();
    const std::string name = NameFor(YamlText(files));
    pod_["volumes"].push_back({{"name", "files"}, {"configMap", {{"name", name}}}});
    setup_.push_back(YamlText({{"apiVersion", "v1"},
                               {"kind", "ConfigMap"},
                               {"metadata", {{"name", name}}},
                               {"immutable", true},
                               {"data", files}}));
    return llvm::Error::success();
  }

  // Adds the NetworkPolicy, and returns the value of the label that it selects.
  std::string AddNetworkPolicy() {
    Json egress = Json::array();
    for (const EgressRule& rule : EgressRules(out_)) egress.push_back(EgressJson(rule));
    std::string name = NameFor(egress.dump());
    Json spec = {{"podSelector", {{"matchLabels", {{kNetworkLabel, name}}}}},
                 {"policyTypes", Json::array({"Ingress", "Egress"})}};
    if (!egress.empty()) spec["egress"] = std::move(egress);
    setup_.push_back(YamlText({{"apiVersion", "networking.k8s.io/v1"},
                               {"kind", "NetworkPolicy"},
                               {"metadata", {{"name", name}}},
                               {"spec", spec}}));
    return name;
  }

  Emission& out_;
  const Policy& policy_;
  std::string name_;
  View view_;
  Json pod_;
  Json container_;
  std::vector<std::string> setup_;
};

}  // namespace

llvm::Error EmitKubernetes(Emission& out) { return JobBundle(out).Emit(); }

}  // namespace cordon
