// One reader for each format. Argument tests apply to all 64 bits, as in the source's tool.
#pragma once

#include <string>
#include <vector>

#include "compiler/import/import.h"
#include "compiler/import/json_node.h"
#include "compiler/import/profile.h"

namespace cordon::import {

bool LooksLikeOci(const JsonNode& root);
llvm::Expected<Profile> ReadOci(const JsonNode& root, const ImportOptions& options,
                                Warnings& warnings);

// One profile for each thread.
bool LooksLikeFirecracker(const JsonNode& root);
llvm::Expected<std::vector<Profile>> ReadFirecracker(const JsonNode& root,
                                                     const ImportOptions& options,
                                                     Warnings& warnings);

llvm::Expected<Profile> ReadMinijail(const std::string& path, const std::string& text,
                                     const ImportOptions& options, Warnings& warnings);

}  // namespace cordon::import
