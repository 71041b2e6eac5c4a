// The tool `run` as a model sees it: its description, its arguments and its result.
#pragma once

#include <chrono>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "runtime-enforcer/commands/mcp/server.h"
#include "runtime-enforcer/commands/mcp/tool_call.h"

namespace cordon::enforcer {

inline constexpr std::string_view kRunToolName = "run";

struct ToolArguments {
  std::string command;
  std::string input;
  std::chrono::milliseconds time_limit{};
};

nlohmann::json DescribeRunTool(const Policy& policy, const McpOptions& options);

// The error is for the model, who can try again.
llvm::Expected<ToolArguments> ParseToolArguments(const nlohmann::json& arguments,
                                                 const McpOptions& options);

// `note` is said first.
nlohmann::json ToolResult(const RunReport& report, const Excerpt& output, const Excerpt& errors,
                          const std::string& note);

}  // namespace cordon::enforcer
