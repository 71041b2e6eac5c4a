#include "compiler/targets/compose.h"

#include <algorithm>
#include <set>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/targets/cgroup.h"
#include "compiler/targets/oci_config.h"
#include "compiler/targets/yaml.h"

namespace cordon {
namespace {

using Json = nlohmann::ordered_json;
using Kind = ContainerMount::Kind;

// Compose has no conditional mounts, so the source of an optional mount must exist.
void AddMounts(const std::vector<ContainerMount>& mounts, Json& service) {
  for (size_t i = 0; i < mounts.size(); ++i) {
    const ContainerMount& mount = mounts[i];
    if (mount.kind == Kind::kTmpfs) {
      service["tmpfs"].push_back(WithoutVariables(TmpfsArgument(mount)));
    } else if (mount.kind == Kind::kDevice) {
      service["devices"].push_back(WithoutVariables(mount.source + ":" + mount.target + ":rw"));
    } else if (mount.kind != Kind::kMask) {
      service["volumes"].push_back(
          {{"type", "bind"},
           {"source", mount.kind == Kind::kFile ? "./files/" + std::to_string(i)
                                                : WithoutVariables(mount.source)},
           {"target", WithoutVariables(mount.target)},
           {"read_only", !mount.writable},
           {"bind", {{"create_host_path", false}}}});
    }
  }
}

void AddLimits(const Limits& limits, Json& service) {
  if (limits.memory) {
    service["mem_limit"] = limits.memory->value;
    service["memswap_limit"] = MemoryAndSwap(limits);
  }
  if (limits.cpu) {
    const CpuQuota cpu = CpuQuotaOf(limits.cpu->value);
    service["cpu_period"] = cpu.period;
    service["cpu_quota"] = cpu.quota;
  }
  if (limits.pids) service["pids_limit"] = limits.pids->value;
  for (const auto& [name, value] : Ulimits(limits)) {
    service["ulimits"][name] = {{"soft", value}, {"hard", value}};
  }
}

// The rules that are left out, as text that is safe within ${...}.
std::string Missing(const Policy& policy, const EngineContainer& container) {
  std::set<std::string> rules;
  if (policy.limits.time) rules.insert("time at " + policy.limits.time->origin.ToString());
  for (const ViewCover& cover : container.view.covers) {
    if (cover.rule.kind == Cover::Kind::kHide)
      rules.insert("hide at " + cover.rule.origin.ToString());
  }
  for (const ViewPattern& each : container.view.patterns) {
    if (!each.meets_mount) continue;
    rules.insert((each.rule.kind == Cover::Kind::kHide ? "hide at " : "protect at ") +
                 each.rule.origin.ToString());
  }
  std::string text = llvm::join(rules, ", ");
  const auto is_unsafe = [](char c) {
    return !llvm::isAlnum(c) && std::string_view(" ,./:_-").find(c) == std::string_view::npos;
  };
  std::ranges::replace_if(text, is_unsafe, '_');
  return text;
}

}  // namespace

std::string TmpfsArgument(const ContainerMount& mount) {
  return mount.target + (mount.writable ? ":rw" : ":ro") + (mount.noexec ? ",noexec" : ",exec") +
         ",nosuid,nodev,mode=1777" + (mount.size ? ",size=" + std::to_string(*mount.size) : "");
}

std::vector<std::string> UnwantedProxies(const View& view) {
  std::vector<std::string> names = {"ALL_PROXY",  "FTP_PROXY", "HTTPS_PROXY", "HTTP_PROXY",
                                    "NO_PROXY",   "all_proxy", "ftp_proxy",   "https_proxy",
                                    "http_proxy", "no_proxy"};
  for (const auto* rules : {&view.env, &view.passed}) {
    for (const EnvRule& rule : *rules) std::erase(names, rule.name);
  }
  return names;
}

std::vector<std::pair<std::string, uint64_t>> Ulimits(const Limits& limits) {
  std::vector<std::pair<std::string, uint64_t>> all = {{"core", 0}};
  if (limits.files) all.emplace_back("nofile", limits.files->value);
  if (limits.file_size) all.emplace_back("fsize", limits.file_size->value);
  return all;
}

std::string ComposeFile(const Emission& out, const EngineContainer& container) {
  const Policy& policy = out.policy();
  const View& view = container.view;
  const std::string ids = std::to_string(view.uid) + ":" + std::to_string(view.uid);
  Json service = {
      {"image", container.image.empty() ? "${CORDON_IMAGE:?name the image}" : container.image},
      {"user", policy.user ? ids : "${CORDON_USER:-" + ids + "}"},
      {"hostname", view.hostname},
      {"working_dir", WithoutVariables(view.workdir)},
      {"network_mode", "none"},
      {"ipc", "private"},
      {"read_only", true},
      {"cap_drop", {"ALL"}},
      {"security_opt", {"no-new-privileges", "seccomp=./seccomp.json"}},
      {"sysctls", {{kLowPortsSetting, container.low_ports ? 0 : 1024}}},
      {"healthcheck", {{"disable", true}}}};
  if (!out.options().command.empty()) service["entrypoint"] = Json::array();
  for (const std::string& word : out.options().command) {
    service["command"].push_back(WithoutVariables(word));
  }
  for (const EnvRule& rule : view.env) {
    service["environment"][rule.name] = WithoutVariables(*rule.value);
  }
  for (const EnvRule& rule : view.passed) service["environment"][rule.name] = nullptr;
  for (const std::string& name : UnwantedProxies(view)) service["environment"][name] = "";
  AddMounts(container.mounts, service);
  AddLimits(policy.limits, service);
  if (const std::string missing = Missing(policy, container); !missing.empty()) {
    service["labels"]["cordon.accepted-missing"] =
        "${CORDON_ACCEPT_MISSING:?Compose cannot enforce " + missing +
        ". Use the script run, or set this variable to go on without}";
  }
  return YamlText({{"services", {{DnsLabel(policy.name), std::move(service)}}}});
}

}  // namespace cordon
