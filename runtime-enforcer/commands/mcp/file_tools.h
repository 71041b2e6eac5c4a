// The tools that read, write and edit a file, as a model sees them: their descriptions, their
// arguments and their results.
#pragma once

#include <string>

#include "runtime-enforcer/commands/files/operations.h"
#include "runtime-enforcer/commands/mcp/server.h"
#include "runtime-enforcer/commands/mcp/tool_text.h"

namespace cordon::enforcer {

bool IsFileTool(const std::string& name);

Json DescribeFileTools(const McpOptions& options);  // An array.

// The error is for the model, who can try again.
llvm::Expected<files::Operation> ParseFileTool(const std::string& name, const Json& arguments,
                                               const McpOptions& options);

// `note` is said first.
Json FileToolResult(const files::Operation& operation, files::Result result,
                    const std::string& note);

}  // namespace cordon::enforcer
