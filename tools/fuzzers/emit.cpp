#include "tools/fuzzers/emit.h"

#include <array>

#include <nlohmann/json.hpp>

#include "compiler/targets/bundle.h"
#include "compiler/targets/emitters.h"

namespace cordon::fuzz {
namespace {

AcceptMissing AcceptAll() {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(Feature::kUser); ++i) {
    names.emplace_back(FeatureName(static_cast<Feature>(i)));
  }
  return llvm::cantFail(AcceptMissing::Parse(names));
}

}  // namespace

BundleFiles EmitEverywhere(const cordon::Policy& policy, size_t variant) {
  constexpr std::array<const char*, 4> kFolders = {"/a", "/", "/a b/[c]/../*//", ""};
  const TargetOptions options{.arch = variant % 5 == 0 ? Arch::kAarch64 : Arch::kX86_64,
                              .command = {"true"},
                              .host_cwd = kFolders[variant % 4],
                              .host_home = kFolders[variant / 4 % 4]};
  std::vector<std::string_view> targets = {"bpf", "cgroup"};
  for (const Emitter& emitter : Emitters()) targets.push_back(emitter.name);
  BundleFiles files;
  for (const std::string_view target : targets) {
    llvm::Expected<cordon::Bundle> bundle = BuildBundle(policy, {{target}, options, AcceptAll()});
    if (!bundle) {
      const std::string why = llvm::toString(bundle.takeError());
      CORDON_CHECK(!why.empty() && why.find('\x1b') == std::string::npos,
                   "a target's refusal says why, with no escape sequence");
      continue;
    }
    for (const auto& [name, content] : bundle->files) {
      CORDON_CHECK(!name.ends_with(".json") || nlohmann::json::accept(content),
                   "a bundle's JSON files are JSON");
    }
    files.merge(bundle->files);
  }
  return files;
}

}  // namespace cordon::fuzz
