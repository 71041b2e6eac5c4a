// The order of checking: read and parse the files, bind params, check each policy's own rules,
// merge them with their parents', analyse the result, and prove it within its ceilings.
#include "compiler/check/load.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/check/bundle.h"
#include "compiler/check/ceilings.h"
#include "compiler/check/inherit.h"
#include "compiler/check/lints.h"
#include "compiler/check/params.h"
#include "compiler/check/test_block.h"
#include "compiler/syntax/diag.h"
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
                 options.whole_file || options.with_tests || options.one_of_two ? Diag::kNoMainYet
                                                                                : Diag::kNoMain);
  }
  return chosen;
}

class Checker {
 public:
  Checker(const SourceSet& sources, const LoadOptions& options, std::vector<Scope> scopes,
          std::vector<Ceiling> imposed, Diagnostics& diags)
      : sources_(sources),
        declared_(sources.policies()),
        options_(options),
        scopes_(std::move(scopes)),
        imposed_(std::move(imposed)),
        diags_(diags) {}

  llvm::Error Run(std::optional<size_t> chosen, LoadedPolicy& loaded) {
    layers_ = CheckLayers(scopes_, [](size_t) { return true; });
    for (const DeclaredPolicy& policy : declared_) {
      if (policy.file == 0) loaded.names.push_back(policy.name().text);
    }
    for (const Scope& scope : scopes_) {
      for (const auto& [name, param] : scope.params) loaded.params.push_back(name);
    }
    if (chosen) CORDON_TRY(RefuseSettingCeilings(*chosen));
    CheckTests(chosen, loaded.tests);
    const std::set<size_t> parts =
        chosen && !imposed_.empty() ? PartsOf(*chosen) : std::set<size_t>();
    for (size_t i = 0; options_.whole_file && i < declared_.size() && declared_[i].file == 0; ++i) {
      if (i != chosen && Afford(i))
        Build(i, /*impose=*/options_.name.empty() && !parts.contains(i));
    }
    if (!chosen) return llvm::Error::success();
    loaded.policy = Build(*chosen, /*impose=*/true);
    AddSources(*loaded.policy);
    for (const size_t member : Lineage(sources_, *chosen)) {
      if (!options_.keep_required_params) ReportUnsetParams(scopes_[declared_[member].file]);
    }
    return llvm::Error::success();
  }

 private:
  static constexpr size_t kMaxMergedRules = 250'000;

  std::vector<Layer> CheckLayers(const std::vector<Scope>& scopes,
                                 llvm::function_ref<bool(size_t)> wanted) const {
    std::vector<Layer> layers(declared_.size());
    size_t syscall_budget = kMaxSyscallRules;
    for (size_t i = 0; i < layers.size(); ++i) {
      if (!wanted(i)) continue;
      layers[i] = CheckLayer(*declared_[i].statement, scopes[declared_[i].file], syscall_budget);
    }
    return layers;
  }

  // The policies that `policy` extends or is within. They may be incomplete, so no ceiling is
  // imposed on them.
  std::set<size_t> PartsOf(size_t policy) const {
    std::set<size_t> parts;
    const auto add = [&](size_t whole) {
      for (const size_t member : Lineage(sources_, whole)) parts.insert(member);
    };
    add(policy);
    for (const NamedCeiling& ceiling : CeilingsOf(sources_, policy)) add(ceiling.policy);
    return parts;
  }

  // Charges the rules of a policy other than the chosen one to the budget, each time they are
  // processed.
  bool Afford(size_t policy) {
    if (merged_rules_ > kMaxMergedRules) return false;
    for (const size_t member : Lineage(sources_, policy)) {
      merged_rules_ += 1 + layers_[member].RuleCount();
    }
    if (merged_rules_ <= kMaxMergedRules) return true;
    diags_.Report(declared_[policy].name().span, Diag::kLimit,
                  {"the policies of this file inherit too many rules",
                   std::to_string(kMaxMergedRules) + " in all"});
    return false;
  }

  Policy Merge(size_t index, const std::vector<Layer>& layers, const std::vector<Scope>& scopes) {
    Policy policy = Inherit(sources_, layers, index, diags_);
    for (const Scope& scope : scopes) {
      for (const auto& [name, param] : scope.params) policy.params.push_back(param.param);
    }
    return policy;
  }

  void AddSources(Policy& policy) const {
    for (const Source& file : sources_.files()) policy.sources.push_back(file.content);
  }

  Policy Build(size_t index, bool impose) {
    Policy policy = Merge(index, layers_, scopes_);
    ReportLints(sources_, policy, options_, diags_);
    for (const auto& [ceiling, span] : CeilingsOf(sources_, index)) {
      if (!Afford(ceiling) || (!policy.ceilings.empty() && !Afford(index))) break;
      policy.ceilings.push_back({CeilingPolicy(ceiling), scopes_[span.file].OriginOf(span)});
    }
    if (impose) policy.ceilings.insert(policy.ceilings.end(), imposed_.begin(), imposed_.end());
    // If a rule was dropped because of an error, the proof could give a false counterexample.
    if (diags_.error_count() == ceiling_errors_) {
      ProveWithin(sources_, policy, !options_.keep_required_params, diags_);
      ceiling_errors_ = diags_.error_count();
    }
    return policy;
  }

  // A ceiling is checked again, with each param at its default.
  std::shared_ptr<const Policy> CeilingPolicy(size_t index) {
    std::shared_ptr<const Policy>& ceiling = ceilings_[index];
    if (ceiling) return ceiling;
    const std::vector<size_t> members = Lineage(sources_, index);
    const auto has_params = [&](size_t i) { return !scopes_[declared_[i].file].params.empty(); };
    if (std::ranges::none_of(members, has_params)) {
      return ceiling = std::make_shared<Policy>(Merge(index, layers_, scopes_));
    }
    std::vector<Scope> scopes = scopes_;
    for (Scope& scope : scopes) {
      scope.of_ceiling = true;
      for (auto& [name, entry] : scope.params) entry.param.value = entry.fallback;
    }
    const auto is_member = [&](size_t i) { return std::ranges::count(members, i) > 0; };
    return ceiling = std::make_shared<Policy>(Merge(index, CheckLayers(scopes, is_member), scopes));
  }

  // Refuses a --set that would have no effect.
  llvm::Error RefuseSettingCeilings(size_t chosen) const {
    const auto declares = [&](size_t policy, const std::string& name) {
      return std::ranges::any_of(Lineage(sources_, policy), [&](size_t member) {
        return scopes_[declared_[member].file].params.contains(name);
      });
    };
    for (const std::string& assignment : options_.set) {
      const std::string name = assignment.substr(0, assignment.find('='));
      if (declares(chosen, name)) continue;
      for (const NamedCeiling& ceiling : CeilingsOf(sources_, chosen)) {
        if (!declares(ceiling.policy, name)) continue;
        return MakeError("--set: the param " + Quoted(name) + " belongs to the ceiling " +
                         Quoted(declared_[ceiling.policy].name().text) +
                         ", and what a ceiling bounds cannot set its params");
      }
    }
    return llvm::Error::success();
  }

  void CheckTests(std::optional<size_t> chosen, std::vector<PolicyTest>& tests) {
    std::map<size_t, std::shared_ptr<const Policy>> subjects;
    for (const ast::Statement& statement : sources_.files().front().syntax.statements) {
      if (statement.verb.text != "test") continue;
      PolicyTest test = CheckTest(statement, scopes_.front(), options_.with_tests);
      const ast::Statement* const named = statement.Option("for");
      const auto subject = named != nullptr ? sources_.Find(named->words.front(), 0) : chosen;
      if (named == nullptr && !subject) diags_.Report(statement.verb.span, Diag::kNoSubject);
      if (!subject || !options_.with_tests) continue;
      if (!subjects.contains(*subject) && (subject == chosen || Afford(*subject))) {
        subjects[*subject] = std::make_shared<Policy>(Merge(*subject, layers_, scopes_));
      }
      test.subject = subjects[*subject];
      tests.push_back(std::move(test));
    }
  }

  const SourceSet& sources_;
  const std::vector<DeclaredPolicy>& declared_;
  const LoadOptions& options_;
  std::vector<Scope> scopes_;
  std::vector<Ceiling> imposed_;
  Diagnostics& diags_;
  std::vector<Layer> layers_;
  std::map<size_t, std::shared_ptr<const Policy>> ceilings_;
  size_t merged_rules_ = 0;
  size_t ceiling_errors_ = 0;
};

llvm::Expected<LoadedPolicy> LoadBundle(const Bundle& bundle, LoadOptions options);

// Loads the ceilings of `within` and of a bundle. Their errors are added to `loaded`.
llvm::Expected<std::vector<Ceiling>> LoadImposed(const LoadOptions& options, const Bundle* bundle,
                                                 LoadedPolicy& loaded) {
  std::vector<Ceiling> imposed;
  const auto add = [&](llvm::Expected<LoadedPolicy> ceiling) -> llvm::Error {
    if (!ceiling) return ceiling.takeError();
    std::ranges::copy(ceiling->host_files, std::back_inserter(loaded.ceiling_files));
    if (ceiling->policy) {
      imposed.push_back({std::make_shared<Policy>(std::move(*ceiling->policy))});
      return llvm::Error::success();
    }
    loaded.has_errors = true;
    std::ranges::copy(ceiling->findings, std::back_inserter(loaded.findings));
    return llvm::Error::success();
  };
  const LoadOptions own{.keep_required_params = true, .as_ceiling = true};
  for (const Bundle& each :
       bundle != nullptr ? std::span(bundle->imposed) : std::span<const Bundle>()) {
    CORDON_TRY(add(LoadBundle(each, own)));
  }
  for (const std::string& path : options.within) CORDON_TRY(add(LoadPolicy(path, own)));
  return imposed;
}

llvm::Expected<LoadedPolicy> Load(const std::string& path, std::string_view bytes,
                                  const LoadOptions& options, const Bundle* bundle) {
  Diagnostics diags;
  SourceSet sources(diags, bundle != nullptr ? &bundle->sources : nullptr, options);
  LoadedPolicy loaded;
  CORDON_ASSIGN(std::vector<Ceiling> imposed, LoadImposed(options, bundle, loaded));
  if (sources.Load(path, bytes)) {
    CORDON_ASSIGN(const std::optional<size_t> chosen, Choose(sources, options, diags));
    CORDON_ASSIGN(std::vector<Scope> scopes, BindParams(sources, options, bundle, diags));
    CORDON_TRY(Checker(sources, options, std::move(scopes), std::move(imposed), diags)
                   .Run(chosen, loaded));
  }
  loaded.has_errors = loaded.has_errors || diags.error_count() > 0;
  if (loaded.has_errors) {
    loaded.policy.reset();
    loaded.tests.clear();
  }
  for (const Source& file : sources.files()) {
    if (!file.content.builtin) loaded.host_files.push_back(file.path);
  }
  if (bundle != nullptr) {
    loaded.host_files = bundle->host_files;
    loaded.manifest_sha256 = bundle->manifest_sha256;
  }
  std::ranges::copy(loaded.ceiling_files, std::back_inserter(loaded.host_files));
  std::ranges::copy(diags.Sorted(), std::back_inserter(loaded.findings));
  for (const Diagnostic& finding : loaded.findings) loaded.diagnostics += finding.Render();
  if (diags.omitted() > 0) {
    loaded.diagnostics += std::to_string(diags.omitted()) + " more are not shown\n";
  }
  return loaded;
}

llvm::Expected<LoadedPolicy> LoadBundle(const Bundle& bundle, LoadOptions options) {
  options.name = bundle.name;
  return Load(bundle.sources.front().name, bundle.sources.front().text, options, &bundle);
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
  return LoadBundle(bundle, options);
}

LoadedPolicy LoadPolicyText(const std::string& name, std::string_view text,
                            const LoadOptions& options) {
  llvm::Expected<LoadedPolicy> loaded = Load(name, text, options, nullptr);
  if (loaded) return std::move(*loaded);
  return {.diagnostics = "error: " + llvm::toString(loaded.takeError()) + "\n", .has_errors = true};
}

}  // namespace cordon
