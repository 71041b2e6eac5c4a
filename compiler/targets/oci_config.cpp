#include "compiler/targets/oci_config.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MathExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/targets/cgroup.h"

namespace cordon {
namespace {

using Json = nlohmann::ordered_json;

std::string OneLine(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void Print(const Json& json, std::string_view key, const std::string& indent, std::string& text) {
  const bool is_object = json.is_object();
  const bool whole = key == "args" || key == "uidMappings" || key == "gidMappings" ||
                     (is_object && key.empty() && !indent.empty() && !json.contains("action"));
  if (!json.is_structured() || json.empty() || whole) {
    text += OneLine(json);
    return;
  }
  text += is_object ? "{" : "[";
  const char* separator = "\n";
  for (auto item = json.begin(); item != json.end(); ++item) {
    text.append(separator).append(indent).append("  ");
    if (is_object) text += OneLine(item.key()) + ": ";
    Print(*item, is_object ? item.key() : "", indent + "  ", text);
    separator = ",\n";
  }
  text += "\n" + indent + (is_object ? "}" : "]");
}

Json MountJson(const OciMount& mount) {
  return {{"destination", mount.destination},
          {"type", mount.type},
          {"source", mount.source},
          {"options", mount.options}};
}

Json ProcessJson(const OciConfig& config) {
  Json names = Json::array();
  for (size_t i = 0; i < CapabilityNames().size(); ++i) {
    if ((config.capabilities >> i & 1) == 0) continue;
    names.push_back("CAP_" + llvm::StringRef(CapabilityNames()[i]).upper());
  }
  Json json = {{"terminal", config.terminal}, {"user", {{"uid", config.uid}, {"gid", config.gid}}},
               {"args", config.args},         {"env", config.env},
               {"cwd", config.cwd},           {"noNewPrivileges", true}};
  for (const char* set : {"bounding", "effective", "permitted", "inheritable", "ambient"}) {
    json["capabilities"][set] = names;
  }
  const auto limit = [&](const char* type, uint64_t value) {
    json["rlimits"].push_back({{"type", type}, {"soft", value}, {"hard", value}});
  };
  limit("RLIMIT_CORE", 0);
  if (config.limits.files) limit("RLIMIT_NOFILE", config.limits.files->value);
  if (config.limits.file_size) limit("RLIMIT_FSIZE", config.limits.file_size->value);
  return json;
}

Json ResourcesJson(const Limits& limits) {
  Json json;
  if (limits.memory) {
    json["memory"] = {{"limit", limits.memory->value}, {"swap", MemoryAndSwap(limits)}};
  }
  if (limits.cpu) {
    const CpuQuota cpu = CpuQuotaOf(limits.cpu->value);
    json["cpu"] = {{"quota", cpu.quota}, {"period", cpu.period}};
  }
  if (limits.pids) json["pids"] = {{"limit", limits.pids->value}};
  return json;
}

}  // namespace

uint64_t MemoryAndSwap(const Limits& limits) {
  const uint64_t swap = limits.swap ? limits.swap->value : 0;
  return std::min<uint64_t>(llvm::SaturatingAdd(limits.memory->value, swap), INT64_MAX);
}

std::string OciMountJson(const OciMount& mount) { return OneLine(MountJson(mount)); }

std::string OciConfigJson(const OciConfig& config) {
  Json system;
  for (const std::string& type : config.namespaces)
    system["namespaces"].push_back({{"type", type}});
  if (config.user_namespace) {
    system["namespaces"].push_back({{"type", "user"}});
    for (const char* key : {"uidMappings", "gidMappings"}) {
      system[key].push_back({{"containerID", 0}, {"hostID", 0}, {"size", 1}});
    }
  }
  if (!config.masked_paths.empty()) system["maskedPaths"] = config.masked_paths;
  if (Json resources = ResourcesJson(config.limits); !resources.is_null()) {
    system["resources"] = std::move(resources);
  }
  if (!config.seccomp.empty()) system["seccomp"] = Json::parse(config.seccomp);

  Json json = {{"ociVersion", "1.0.2"},
               {"process", ProcessJson(config)},
               {"root", {{"path", config.root}, {"readonly", config.read_only_root}}},
               {"hostname", config.hostname},
               {"mounts", Json::array()},
               {"linux", std::move(system)}};
  for (const OciMount& mount : config.mounts) json["mounts"].push_back(MountJson(mount));
  if (!config.hook.empty()) {
    json["hooks"]["createRuntime"].push_back(
        {{"path", "/bin/sh"}, {"args", {"sh", "-c", config.hook}}});
  }
  std::string text;
  Print(json, "", "", text);
  return text + "\n";
}

}  // namespace cordon
