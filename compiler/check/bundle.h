// What a compiled bundle holds of its policy.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/policy.h"
#include "support/error.h"

namespace cordon::check {

struct Bundle {
  std::string name;
  std::vector<SourceFile> sources;  // At least the main file, which is first.
  std::vector<Param> bound;         // The params that the compile gave a value.
  std::vector<std::string> host_files;
  std::string manifest_sha256;
  std::vector<Bundle> imposed;  // The ceilings of `compile --within`.
};

// Fails unless policy.json has the digest that manifest.json gives it, and manifest.json has
// `manifest_sha256`, if that is not empty.
llvm::Expected<Bundle> ReadBundle(const std::string& folder, const std::string& manifest_sha256);

}  // namespace cordon::check
