// Matches the `fetch`, `push`, `delete` and `tool` lines of a block against an operation.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/network_rules.h"

namespace cordon {

// A ref or a tool, or a glob for either, in the form that RequestPathMatches takes. A ref's slashes
// divide it into segments, and a tool is a single segment.
std::string NameAsPath(Operation::Kind kind, std::string_view name);

std::string PathAsName(std::string_view path);

// A name that `glob` matches, and that no other glob matches but by its wildcards.
std::string TypicalName(Operation::Kind kind, std::string_view glob);

// Whether the line is for this very operation. Only then can it grant it.
bool Names(const OperationRule& line, const Operation& operation);

// Whether the line is a `deny` or an `ask` that holds for the operation. It also holds for the path
// as a lenient server reads it, in any case, and a `push` line holds for a deletion too.
bool Restricts(const OperationRule& line, const Operation& operation);

// Whether an MCP server at a path of `glob` might answer `normal_path`: servers are often mounted
// on all that is below their path.
bool MayReachServer(std::string_view glob, std::string_view normal_path);

// A glob for all paths at or below those of `glob`.
std::string AtOrBelow(std::string_view glob);

bool IsMcpMethod(std::string_view method);

// The path of the POST that carries an operation on a repository or a server at `path`.
std::string CarrierPath(Operation::Kind kind, const std::string& path);

// The requests that a line lets be read, as HTTP lines that allow them.
std::vector<HttpRule> CarriersOf(const OperationRule& line);

// As a line or a test spells it. `path` and `name` are in quotes, and a tool's `path` may be empty.
std::string OperationText(Operation::Kind kind, const std::string& path, const std::string& name);

}  // namespace cordon
