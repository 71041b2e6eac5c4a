// The order of checking: read and parse the files, bind params, check each policy's own rules,
// merge them with their parents', and analyse the result.
#include "compiler/check/load.h"

#include <sys/stat.h>

#include "compiler/check/bundle.h"
#include "compiler/check/inherit.h"
#include "compiler/check/params.h"
#include "compiler/check/test_block.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon {
namespace {

using namespace check;

// The index of the policy that was asked for, if there is one.
llvm::Expected<std::optional<size_t>> Choose(const SourceSet& sources, const LoadOptions& options,
                                             Diagnostics& diags) {
  std::optional<size_t> chosen;
  std::vector<std::string_view> names;
  // The main file's policies come first.
  for (const DeclaredPolicy& policy : sources.policies()) {
    if (policy.file != 0) break;
    const bool is_main = policy.statement->Option("main") != nullptr;
    if (options.name.empty() ? is_main : options.name == policy.name().text) chosen = names.size();
    names.emplace_back(policy.name().text);
  }
  if (chosen) return chosen;
  if (names.empty()) {
    diags.Report({}, Diag::kNoPolicy);
  } else if (!options.name.empty()) {
    return MakeError("--name: " + Quoted(sources.files().front().path) + " has no policy " +
                     Quoted(options.name) + "; it takes " + QuotedChoices(names));
  } else if (names.size() == 1) {
    chosen = 0;
  } else {
    diags.Report(sources.policies()[1].name().span,
                 options.whole_file ? Diag::kNoMainYet : Diag::kNoMain);
  }
  return chosen;
}

// Merges each other policy of the main file with its parents, for the diagnostics alone.
void CheckOthers(const SourceSet& sources, const std::vector<Layer>& layers,
                 std::optional<size_t> chosen, Diagnostics& diags) {
  constexpr size_t kMaxMergedRules = 250'000;
  size_t merged = 0;
  for (size_t i = 0; i < layers.size() && sources.policies()[i].file == 0; ++i) {
    if (i == chosen) continue;
    for (const size_t member : Lineage(sources, i)) merged += layers[member].RuleCount();
    if (merged > kMaxMergedRules) {
      diags.Report(sources.policies()[i].name().span, Diag::kLimit,
                   {"the policies of this file inherit too many rules",
                    std::to_string(kMaxMergedRules) + " in all"});
      return;
    }
    Inherit(sources, layers, i, diags);
  }
}

llvm::Expected<std::optional<Policy>> Check(const SourceSet& sources, const LoadOptions& options,
                                            const Bundle* bundle, Diagnostics& diags) {
  CORDON_ASSIGN(const std::optional<size_t> chosen, Choose(sources, options, diags));
  CORDON_ASSIGN(const std::vector<Scope> scopes, BindParams(sources, options, bundle, diags));
  const std::vector<DeclaredPolicy>& declared = sources.policies();
  std::vector<Layer> layers;
  layers.reserve(declared.size());
  size_t syscall_budget = kMaxSyscallRules;
  for (const DeclaredPolicy& policy : declared) {
    layers.push_back(CheckLayer(*policy.statement, scopes[policy.file], syscall_budget));
  }
  CheckTests(sources, scopes.front(), options.whole_file);

  if (options.whole_file) CheckOthers(sources, layers, chosen, diags);
  if (!chosen) return std::nullopt;
  Policy policy = Inherit(sources, layers, *chosen, diags);
  for (const size_t member : Lineage(sources, *chosen)) {
    if (!options.keep_required_params) ReportUnsetParams(scopes[declared[member].file]);
  }
  for (const Source& file : sources.files()) policy.sources.push_back(file.content);
  for (const Scope& scope : scopes) {
    for (const auto& [name, param] : scope.params) policy.params.push_back(param.param);
  }
  return policy;
}

llvm::Expected<LoadedPolicy> Load(const std::string& path, std::string_view bytes,
                                  const LoadOptions& options, const Bundle* bundle) {
  if (!options.within.empty() || options.permitted_waivers) {
    return MakeError("ceilings and waivers are not supported by this version");
  }
  Diagnostics diags;
  SourceSet sources(diags, bundle != nullptr ? &bundle->sources : nullptr, options);
  LoadedPolicy loaded;
  if (sources.Load(path, bytes)) {
    CORDON_ASSIGN(loaded.policy, Check(sources, options, bundle, diags));
  }
  loaded.has_errors = diags.error_count() > 0;
  if (loaded.has_errors) loaded.policy.reset();
  for (const Source& file : sources.files()) {
    if (!file.content.builtin) loaded.host_files.push_back(file.path);
  }
  if (bundle != nullptr) {
    loaded.host_files = bundle->host_files;
    loaded.manifest_sha256 = bundle->manifest_sha256;
  }
  loaded.findings = diags.Sorted();
  for (const Diagnostic& finding : loaded.findings) loaded.diagnostics += finding.Render();
  if (diags.omitted() > 0) {
    loaded.diagnostics += std::to_string(diags.omitted()) + " more are not shown\n";
  }
  return loaded;
}

}  // namespace

llvm::Expected<LoadedPolicy> LoadPolicy(const std::string& path, const LoadOptions& options) {
  struct stat status;
  if (options.read_file || ::stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
    if (!options.manifest_sha256.empty()) return MakeError(Quoted(path) + " is not a bundle");
    CORDON_ASSIGN(const std::string bytes,
                  options.read_file ? options.read_file(path) : ReadFile(path, kMaxSourceBytes));
    return Load(path, bytes, options, nullptr);
  }
  CORDON_ASSIGN(const Bundle bundle, ReadBundle(path, options.manifest_sha256));
  if (!options.name.empty() && options.name != bundle.name) {
    return MakeError("--name: the bundle " + Quoted(path) + " was compiled from the policy " +
                     Quoted(bundle.name) + ", not " + Quoted(options.name));
  }
  LoadOptions fixed = options;
  fixed.name = bundle.name;
  return Load(bundle.sources.front().name, bundle.sources.front().text, fixed, &bundle);
}

LoadedPolicy LoadPolicyText(const std::string& name, std::string_view text,
                            const LoadOptions& options) {
  llvm::Expected<LoadedPolicy> loaded = Load(name, text, options, nullptr);
  if (loaded) return std::move(*loaded);
  return {.diagnostics = "error: " + llvm::toString(loaded.takeError()) + "\n", .has_errors = true};
}

}  // namespace cordon
