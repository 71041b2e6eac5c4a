// Reads an OCI image layout, from a pinned digest down to its layers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace cordon::image {

#ifdef __aarch64__
inline constexpr std::string_view kArchitecture = "arm64";
#else
inline constexpr std::string_view kArchitecture = "amd64";
#endif

bool IsLayout(const std::string& folder);

// "; it has DIGEST (TAG), …", to end a message.
std::string DescribeImages(const std::string& layout);

// The layers' digests, lowest first. `digest` names a manifest, or an index that has one for this
// machine.
llvm::Expected<std::vector<std::string>> FindLayers(const std::string& layout,
                                                    const std::string& digest);

}  // namespace cordon::image
