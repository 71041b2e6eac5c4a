#include "compiler/targets/bundle.h"

#include <algorithm>
#include <map>
#include <tuple>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/bpf/disassemble.h"
#include "compiler/policy/policy_json.h"
#include "compiler/targets/cgroup.h"
#include "compiler/targets/emitters.h"
#include "compiler/targets/lower.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kManifestVersion = 1;
constexpr int kCgroupVersion = 1;

constexpr size_t kMaxRefusalsOfAFeature = 5;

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

bool InCgroup(Feature feature) {
  return feature == Feature::kMemoryLimit || feature == Feature::kSwapLimit ||
         feature == Feature::kCpuLimit || feature == Feature::kPidsLimit ||
         feature == Feature::kIoLimit;
}

// The statements that the `bpf` and `cgroup` targets among `targets` do not enforce, each once.
std::vector<Statement> OutOfScope(const Policy& policy, std::span<const std::string_view> targets) {
  const bool bpf = llvm::is_contained(targets, "bpf");
  const bool cgroup = llvm::is_contained(targets, "cgroup");
  std::vector<Statement> all;
  for (const auto& [ref, section, statement, feature] : RulesOf(policy)) {
    if (ref.origin.file.empty() || ref.part || (bpf && section == "syscalls") ||
        (cgroup && section == "resources" && InCgroup(feature))) {
      continue;
    }
    all.push_back({ref.origin, section, statement});
  }
  std::ranges::sort(all, {}, &Statement::Key);
  all.erase(std::ranges::unique(all, {}, &Statement::Key).begin(), all.end());
  return all;
}

// "'hide /a, /b, /c and 2 more'"
std::string Described(const RuleRow& row) {
  constexpr size_t kShown = 3;
  std::string text(row.statement);
  for (size_t i = 0; i < std::min(row.subjects.size(), kShown); ++i) {
    text.append(i == 0 ? " " : ", ").append(row.subjects[i]);
  }
  if (row.subjects.size() > kShown) text += ", ...";
  return Quoted(text);
}

// The rules that the targets cannot enforce, so that one compile names all that is missing.
class Shortfall {
 public:
  void Add(std::string_view target, const RuleRow& row) {
    const std::string_view feature = FeatureName(row.feature);
    features_.insert(feature);
    const size_t count = ++counts_[{target, feature}];
    if (count == kMaxRefusalsOfAFeature + 1) {
      text_ += "target " + Quoted(target) + " lacks " + Quoted(feature) + " for more rules\n";
    }
    if (count > kMaxRefusalsOfAFeature) return;
    text_ += Printable(row.origin.ToString()) + ": target " + Quoted(target) + " cannot enforce " +
             Described(row) + ": " + row.note + " [" + std::string(feature) + "]\n";
  }

  llvm::Error Take() const {
    if (features_.empty()) return llvm::Error::success();
    std::string names;
    for (const std::string_view name : features_)
      names.append(names.empty() ? "" : ",").append(name);
    return MakeError(text_ + "change these rules, or go on without them: --accept-missing " +
                     names);
  }

 private:
  std::string text_;
  std::set<std::string_view> features_;
  std::map<std::pair<std::string_view, std::string_view>, size_t> counts_;
};

Json RowJson(const RuleRow& row) {
  Json json = {{"rule", row.origin.ToString()},
               {"section", row.section},
               {"statement", row.statement},
               {"names", row.subjects},
               {"status", HoldingName(row.holding)}};
  if (row.holding == Holding::kCannot) json["feature"] = FeatureName(row.feature);
  if (!row.note.empty()) json["note"] = row.note;
  return json;
}

// Adds the target's files to `bundle`, and returns its entry in the manifest.
llvm::Expected<Json> Emit(const Emitter& emitter, const Policy& policy, BundleOptions& options,
                          Bundle& bundle, Shortfall& shortfall) {
  Emission out(emitter.name, policy, options.target);
  for (const Param& param : policy.params) {
    if (param.value) continue;
    return out.Refuse(param.origin, "needs a value for the param " + Quoted(param.name) +
                                        "; give it with --set " + Printable(param.name) + "=VALUE");
  }
  CORDON_TRY(emitter.emit(out));
  CORDON_CHECK(!out.command().empty() && out.level(), "a target names its command and level");
  bundle.files.insert(out.files().begin(), out.files().end());
  bundle.commands.push_back(out.command());

  Json json = {{"command", out.command()},
               {"isolation", IsolationName(*out.level())},
               {"added", Json::array()}};
  for (const auto& [what, why] : out.additions()) {
    json["added"].push_back({{"what", what}, {"why", why}});
    bundle.warnings.push_back("note: target " + Quoted(emitter.name) + " adds " + what + ": " +
                              why);
  }
  for (const RuleRow& row : out.Table()) {
    json["rules"].push_back(RowJson(row));
    if (row.holding == Holding::kCannot && !options.accept_missing.Waive(row.feature)) {
      shortfall.Add(emitter.name, row);
    }
    if (row.holding == Holding::kStricter && !row.origin.file.empty() && !IsBuiltIn(row.origin)) {
      bundle.warnings.push_back(Printable(row.origin.ToString()) + ": warning: target " +
                                Quoted(emitter.name) + " is stricter than " + Described(row) +
                                ": " + row.note);
    }
  }
  return json;
}

}  // namespace

llvm::Expected<std::vector<std::string_view>> ParseTargets(std::span<const std::string> names) {
  std::vector<std::string_view> known = {"bpf", "cgroup"};
  std::string supported = "the targets are bpf, cgroup";
  for (const Emitter& emitter : Emitters())
    supported.append(", ").append(known.emplace_back(emitter.name));
  for (const std::string& name : names) {
    if (llvm::is_contained(known, name)) continue;
    const std::optional<std::string_view> nearest = Nearest(name, known);
    return MakeError("unknown target " + Quoted(name) + "; " +
                     (nearest ? "did you mean " + Quoted(*nearest) + "?" : supported));
  }
  if (names.empty()) return MakeError("no target was named; " + supported);
  std::erase_if(known, [&](std::string_view name) { return !llvm::is_contained(names, name); });
  return known;
}

llvm::Expected<Bundle> BuildBundle(const Policy& policy, BundleOptions options) {
  const Arch arch = options.target.arch;
  Bundle bundle;
  Json manifest = {{"format", kBundleFormat},
                   {"version", kManifestVersion},
                   {"compiler", "cordon " CORDON_VERSION},
                   {"policy", policy.name},
                   {"arch", ArchName(arch)},
                   {"targets", options.targets}};
  const auto wants = [&](std::string_view name) {
    return llvm::is_contained(options.targets, name);
  };

  std::vector<std::string> skipped;
  if (wants("bpf")) {
    CORDON_TRY(RefuseAsk(policy.syscalls, arch, options.accept_missing));
    FilterSpec spec{arch, FilterMode::kStandalone, policy.syscalls};
    CORDON_ASSIGN(const Plan plan,
                  Lower(policy, policy.isolation.value, std::move(spec), options.target.backend));
    bundle.files["bpf/seccomp.bpf"] = RawFilter(plan.filter);
    bundle.files["bpf/seccomp.txt"] = Disassemble(plan.filter, plan.filter_spec);
    manifest["backend"] = FilterBackendName(options.target.backend);
    skipped = plan.skipped_syscalls;
  }
  if (wants("cgroup")) {
    CORDON_ASSIGN(bundle.files["cgroup/cgroup.json"], CgroupJson(policy.limits));
  }
  Json emitted;
  Shortfall shortfall;
  for (const Emitter& emitter : Emitters()) {
    if (!wants(emitter.name)) continue;
    CORDON_ASSIGN(emitted[std::string(emitter.name)],
                  Emit(emitter, policy, options, bundle, shortfall));
    skipped =
        Lower(policy, policy.isolation.value, FilterSpec{arch}, BpfProgram{}).skipped_syscalls;
  }
  CORDON_TRY(shortfall.Take());
  bundle.files["policy.json"] = PolicyJson(policy);

  for (const auto& [name, content] : bundle.files) manifest["files"][name] = Sha256Hex(content);
  manifest["skipped_syscalls"] = skipped;
  manifest["accepted_missing"] = options.accept_missing.MissingNames();
  Json& out_of_scope = manifest["out_of_scope"] = Json::array();
  for (const auto& [origin, section, keyword] : OutOfScope(policy, options.targets)) {
    if (!emitted.is_null()) break;  // Those targets answer for every statement.
    out_of_scope.push_back(
        {{"section", section}, {"statement", keyword}, {"rule", origin.ToString()}});
    // A user who asks for the cgroup target may expect it to enforce the whole section.
    if (section == "resources" && wants("cgroup")) {
      bundle.warnings.push_back(Printable(origin.ToString()) + ": warning: " + Quoted(keyword) +
                                " is not a cgroup setting, so cgroup/cgroup.json does not hold "
                                "it; the manifest lists it as out of scope");
    }
  }
  if (!emitted.is_null()) manifest["emitted"] = std::move(emitted);
  bundle.files[std::string(kManifestName)] = Text(manifest);
  return bundle;
}

}  // namespace cordon
