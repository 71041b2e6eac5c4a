// Writes a bundle to disk.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "support/error.h"

namespace cordon {

inline constexpr std::string_view kManifestName = "manifest.json";
inline constexpr std::string_view kSignatureName = "signature.json";
inline constexpr std::string_view kBundleFormat = "cordon-bundle";

// Contents by relative path.
using BundleFiles = std::map<std::string, std::string>;

// Makes `folder`, or replaces the bundle in it. Only files that the earlier manifest lists are
// replaced or removed, and its signature is removed. After an error the folder is unchanged.
llvm::Error WriteBundle(const std::string& folder, const BundleFiles& files);

}  // namespace cordon
