// The folders that the standard library's `**` patterns leave alone: those of dependencies and
// caches, which tools remove and fill again as a whole, and git's objects. Only names beneath a
// mount count, so a project that itself lies in ~/.cache is still searched.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace cordon {

inline constexpr auto kSparedFolders = std::to_array<std::string_view>(
    {".cache", ".mypy_cache", ".nox", ".pnpm-store", ".pytest_cache", ".terraform", ".tox", ".venv",
     "__pycache__", "_deps", "bower_components", "node_modules", "site-packages"});

// Where a path has led, from the top of its mount. In git's own folder a submodule may have any
// name, so only `objects` is spared there.
enum class Terrain : uint8_t { kProject, kGitFolder, kInsideGit, kSpared };

constexpr Terrain Enter(Terrain from, std::string_view name) {
  if (from == Terrain::kGitFolder)
    return name == "objects" ? Terrain::kSpared : Terrain::kInsideGit;
  if (from != Terrain::kProject) return from;
  if (name == ".git") return Terrain::kGitFolder;
  return std::ranges::binary_search(kSparedFolders, name) ? Terrain::kSpared : Terrain::kProject;
}

static_assert(std::ranges::is_sorted(kSparedFolders));

}  // namespace cordon
