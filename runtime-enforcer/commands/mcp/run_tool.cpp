#include "runtime-enforcer/commands/mcp/run_tool.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/commands/mcp/tool_text.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMaxCommandText = 100 << 10;  // The kernel takes 128 KiB in one argument.
constexpr size_t kMaxInputBytes = 1 << 20;

constexpr std::string_view kInputSchema = R"({
  "type": "object",
  "properties": {
    "command": {"type": "string", "description": "Run by sh -c. At most 100 KiB."},
    "stdin": {"type": "string", "description": "Its standard input. At most 1 MiB."},
    "timeout_seconds": {"type": "number", "description": "A shorter time limit."}
  },
  "required": ["command"],
  "additionalProperties": false
})";

}  // namespace

Json DescribeRunTool(const Policy& policy, const McpOptions& options) {
  const milliseconds time_limit = policy.limits.time
                                      ? std::min(policy.limits.time->value, options.time_limit)
                                      : options.time_limit;
  const std::string description =
      "Runs a shell command in a sandbox, under the fixed policy " + Quoted(policy.name) +
      ", and returns its output, its exit status and what the policy refused." + Grants(policy) +
      (options.keep_state
           ? " Calls run side by side in one sandbox, so its files stay from call to call. A "
             "process that is left in the background keeps running, but its later output is "
             "discarded unless it goes to a file. At its time limit, a call ends with all of its "
             "processes. A call may take "
           : " Each call has a new sandbox, so its temporary folders start empty. No process "
             "outlives its call, which may take ") +
      DurationText(time_limit) + ". Of each stream, the first and last " +
      std::to_string(options.max_output_bytes / 2) + " bytes are kept.";
  return {{"name", kRunToolName},
          {"title", "Run a command in a sandbox"},
          {"description", description},
          {"inputSchema", Json::parse(kInputSchema)},
          {"outputSchema", OutputSchema({{"stdout", "string"},
                                         {"stderr", "string"},
                                         {"stdout_omitted", "integer"},
                                         {"stderr_omitted", "integer"}},
                                        {"stdout", "stderr"})}};
}

llvm::Expected<ToolArguments> ParseToolArguments(const Json& arguments, const McpOptions& options) {
  if (!arguments.is_object() || !arguments.contains("command")) return MissingArgument("command");
  ToolArguments parsed{.time_limit = options.time_limit};
  for (const auto& [name, value] : arguments.get_ref<const Json::object_t&>()) {
    if (name == "command") {
      CORDON_ASSIGN(parsed.command, TextArgument(name, value, kMaxCommandText));
      if (parsed.command.find('\0') != std::string::npos)
        return MakeError("`command` cannot hold a NUL character");
    } else if (name == "stdin") {
      if (value.is_null()) continue;
      CORDON_ASSIGN(parsed.input, TextArgument(name, value, kMaxInputBytes));
    } else if (name == "timeout_seconds") {
      if (value.is_null()) continue;
      const double limit = value.is_number() ? std::round(value.get<double>() * 1000) : 0;
      if (limit < 1 || limit > static_cast<double>(options.time_limit.count())) {
        return MakeError("`timeout_seconds` must be a number above 0, and the limit is " +
                         DurationText(options.time_limit));
      }
      parsed.time_limit = milliseconds(static_cast<int64_t>(limit));
    } else {
      return UnknownArgument(name, "`command`, `stdin` and `timeout_seconds`");
    }
  }
  return parsed;
}

Json ToolResult(const RunReport& report, const Excerpt& output, const Excerpt& errors,
                const std::string& note) {
  std::string summary = note + "Exit status " + std::to_string(report.outcome.status);
  if (!report.outcome.message.empty()) summary += ": " + report.outcome.message;
  return ReportResult(
      report, summary,
      Section("Standard output", output.Text()) + Section("Standard error", errors.Text()),
      {{"stdout", output.Text()},
       {"stderr", errors.Text()},
       {"stdout_omitted", output.omitted()},
       {"stderr_omitted", errors.omitted()}});
}

}  // namespace cordon::enforcer
