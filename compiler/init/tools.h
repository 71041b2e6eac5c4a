// What the standard library knows of agents and toolchains: the files in policies/std/tools.
// docs/internals/tools.md describes their format.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cordon {

// A line's first word, and the rest of it with the indented lines that follow.
struct ToolFact {
  std::string key;
  std::string value;
};

struct KnownTool {
  // The words of each fact with this key.
  std::vector<std::string> Words(std::string_view key) const;
  bool IsAgent() const { return !Words("agent").empty(); }

  std::string name;
  std::vector<ToolFact> facts;
};

std::vector<ToolFact> ParseFacts(std::string_view text);

// Sorted by name.
std::span<const KnownTool> KnownTools();

// The part of the standard library for a toolchain's program, such as "std.python" for
// "/usr/bin/python3.11". Empty if there is none.
std::string LibraryPartFor(const std::string& program);

}  // namespace cordon
