#include "runtime-enforcer/services/control/reload.h"

#include <algorithm>
#include <array>
#include <set>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/policy/policy_json.h"
#include "runtime-enforcer/admission/admission.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Json = nlohmann::json;

// Removes source positions and ordering, and leaves only what each rule says.
void DropPositions(Json& value) {
  if (!value.is_structured()) return;
  if (value.is_object()) {
    value.erase("rule");
    value.erase("policy");
  }
  for (Json& member : value) DropPositions(member);
  if (value.is_array() && !value.empty() && value.front().is_object()) {
    std::sort(value.begin(), value.end());
  }
}

// The parts of a policy that cannot change during a run, by name.
Json FixedParts(const std::string& policy_json) {
  Json parts = Json::parse(policy_json).at("rules");
  parts["secret"] = parts["network"]["secrets"];
  parts["publish"] = parts["network"]["published"];
  parts.erase("network");
  DropPositions(parts);
  return parts;
}

std::vector<std::string> ChangedParts(const std::string& before, const std::string& after) {
  Json old_parts = FixedParts(before);
  Json new_parts = FixedParts(after);
  Json all = old_parts;
  all.update(new_parts);
  std::vector<std::string> changed;
  for (const auto& [name, part] : all.items()) {
    if (old_parts[name] != new_parts[name]) changed.push_back("`" + name + "`");
  }
  return changed;
}

std::set<std::string> UntilPatternsOf(const std::string& policy_json) {
  const Json policy = Json::parse(policy_json);
  std::set<std::string> patterns;
  for (const Json& rule : policy.at("rules").at("network").value("hosts", Json::array())) {
    patterns.merge(rule.value("until_read", std::set<std::string>()));
  }
  return patterns;
}

}  // namespace

llvm::Expected<ReloadResult> Reload(const LiveRuns& runs, const std::string& run,
                                    const ReloadRequest& request) {
  CORDON_ASSIGN(const auto running, runs.Call<control::Description>(run, control::Describe{}));
  AdmissionRequest admission{running.path};
  admission.load.name = running.name;
  admission.load.set = running.set;
  admission.trust = running.trust;
  admission.accept_missing = running.accept_missing;
  if (!request.policy.empty()) admission.path = request.policy;
  if (!request.name.empty()) admission.load.name = request.name;
  for (const std::string& setting : request.set) {
    const std::string param = setting.substr(0, setting.find('=')) + "=";
    std::erase_if(admission.load.set, [&](const auto& old) { return old.starts_with(param); });
    admission.load.set.push_back(setting);
  }

  CORDON_ASSIGN(const Admission admitted, Admit(admission));
  if (!admitted.loaded.policy) return ReloadResult{false, admitted.loaded.diagnostics};
  const Policy& policy = *admitted.loaded.policy;
  const std::string json = PolicyJson(policy);
  if (const std::vector<std::string> changed = ChangedParts(running.policy_json, json);
      !changed.empty()) {
    return ReloadResult{false,
                        "cordon: only `allow`, `ask` and `deny` in `network` can change "
                        "during a run, and this policy also changes " +
                            llvm::join(changed, ", ") + "\n"};
  }

  const std::set<std::string> watched = UntilPatternsOf(running.policy_json);
  for (const std::string& pattern : UntilPatternsOf(json)) {
    if (watched.contains(pattern)) continue;
    return ReloadResult{false, "cordon: an `until read` can only name what the run began with; " +
                                   Quoted(pattern) + " has not been watched\n"};
  }

  const control::Reload message{{policy.name, json, admitted.bundle}, policy.network.hosts};
  CORDON_ASSIGN(const control::Done done, runs.Call(run, message));
  return ReloadResult{true, done.warning};
}

}  // namespace cordon::enforcer
