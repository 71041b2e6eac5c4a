#include "runtime-enforcer/commands/mcp/run_tool.h"

#include <algorithm>
#include <cmath>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "runtime-enforcer/sandbox/mount_step.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Json = nlohmann::json;
using std::chrono::milliseconds;

constexpr size_t kMaxCommandText = 100 << 10;  // The kernel takes 128 KiB in one argument.
constexpr size_t kMaxInputBytes = 1 << 20;
constexpr size_t kMaxListed = 30;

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

constexpr std::string_view kOutputSchema = R"({
  "type": "object",
  "properties": {
    "version": {"type": "integer"},
    "run": {"type": "string"},
    "call": {"type": "integer"},
    "status": {"type": "integer"},
    "outcome": {"type": "string"},
    "message": {"type": "string"},
    "stdout": {"type": "string"},
    "stderr": {"type": "string"},
    "stdout_omitted": {"type": "integer"},
    "stderr_omitted": {"type": "integer"},
    "denials": {
      "type": "array",
      "items": {
        "type": "object",
        "properties": {
          "kind": {"type": "string"},
          "verdict": {"type": "string"},
          "target": {"type": "string"},
          "count": {"type": "integer"},
          "text": {"type": "string"},
          "fix": {"type": "string"}
        },
        "required": ["kind", "verdict", "target", "count", "text"]
      }
    },
    "denials_omitted": {"type": "integer"}
  },
  "required": ["version", "status", "outcome", "stdout", "stderr", "denials"]
})";

std::string Listed(const std::string& lead, std::vector<std::string> items) {
  if (items.empty()) return "";
  if (items.size() > kMaxListed) {
    items.resize(kMaxListed);
    items.emplace_back("and more");
  }
  return " " + lead + " " + Printable(llvm::join(items, ", ")) + ".";
}

// Enough for a model to plan by. The denials tell it the rest.
std::string Grants(const Policy& policy) {
  std::vector<std::string> writable;
  std::vector<std::string> overlays;
  std::vector<std::string> readable;
  for (const Mount& mount : policy.mounts) {
    const MountKind kind = mount.kind;
    if (kind == MountKind::kWrite || kind == MountKind::kOverlay || kind == MountKind::kTmpfs ||
        kind == MountKind::kKeep)
      writable.push_back(mount.target.ToString());
    if (kind == MountKind::kOverlay) overlays.push_back(mount.target.ToString());
    if (kind == MountKind::kRead && !IsBuiltIn(mount.origin))
      readable.push_back(mount.target.ToString());
  }
  std::vector<std::string> hosts;
  for (const HostRule& rule : policy.network.hosts) {
    if (rule.action != Action::kDeny) hosts.push_back(rule.pattern.ToString());
  }
  return (policy.workdir ? Listed("It starts in", {policy.workdir->value.ToString()}) : "") +
         Listed("It may write in", writable) +
         Listed(
             "Later calls see its writes, but the user's own files change only when the user "
             "applies them, in",
             overlays) +
         Listed("It may also read", readable) +
         (hosts.empty() ? " It has no network." : Listed("It may connect only to", hosts));
}

llvm::Expected<std::string> TextArgument(const std::string& name, const Json& value,
                                         size_t max_bytes) {
  if (!value.is_string()) return MakeError("`" + name + "` must be a string");
  const auto& text = value.get_ref<const std::string&>();
  if (text.size() <= max_bytes) return text;
  return MakeError("`" + name + "` may have at most " + std::to_string(max_bytes) + " bytes");
}

std::string Section(const std::string& title, const std::string& text) {
  if (text.empty()) return "";
  return "\n" + title + ":\n" + text + (text.ends_with('\n') ? "" : "\n");
}

Json Content(const std::string& text) { return Json::array({{{"type", "text"}, {"text", text}}}); }

}  // namespace

Json DescribeRunTool(const Policy& policy, const McpOptions& options) {
  const milliseconds time_limit = policy.limits.time
                                      ? std::min(policy.limits.time->value, options.time_limit)
                                      : options.time_limit;
  const std::string description =
      "Runs a shell command in a sandbox, under the fixed policy " + Quoted(policy.name) +
      ", and returns its output, its exit status and what the policy refused." + Grants(policy) +
      (options.keep_state
           ? " Calls run one at a time in one sandbox, so its files stay from call to call."
           : " Each call has a new sandbox, so its temporary folders start empty.") +
      " No process outlives its call, which may take " + DurationText(time_limit) +
      ". Of each stream, the first and last " + std::to_string(options.max_output_bytes / 2) +
      " bytes are kept.";
  return {{"name", kRunToolName},
          {"title", "Run a command in a sandbox"},
          {"description", description},
          {"inputSchema", Json::parse(kInputSchema)},
          {"outputSchema", Json::parse(kOutputSchema)}};
}

llvm::Expected<ToolArguments> ParseToolArguments(const Json& arguments, const McpOptions& options) {
  if (!arguments.is_object() || !arguments.contains("command"))
    return MakeError("the argument `command` is missing");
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
      return MakeError("there is no argument " + Quoted(name.substr(0, 100)) +
                       ", and none changes the policy; there are `command`, `stdin` and "
                       "`timeout_seconds`");
    }
  }
  return parsed;
}

Json ToolResult(const RunReport& report, const Excerpt& output, const Excerpt& errors,
                const std::string& note) {
  std::string text = note + "Exit status " + std::to_string(report.outcome.status);
  if (!report.outcome.message.empty()) text += ": " + report.outcome.message;
  if (!report.run.empty()) text += " (run " + report.run + ")";
  text += report.sandbox_ended ? ". The sandbox has ended; the next call gets a new one.\n" : ".\n";
  // First, so that nothing that the command printed can pass for it.
  text += Section(
      "The sandbox's policy refused the following. Trying again will not help, and only the user "
      "can change the policy; find another way, or tell the user the change that is shown",
      report.DenialLines());
  text += Section("Standard output", output.Text()) + Section("Standard error", errors.Text());

  Json facts = Json::parse(report.Json());
  facts.update({{"stdout", output.Text()},
                {"stderr", errors.Text()},
                {"stdout_omitted", output.omitted()},
                {"stderr_omitted", errors.omitted()}});
  return {{"content", Content(text)},
          {"structuredContent", std::move(facts)},
          {"isError", report.outcome.status != 0}};
}

Json ToolRefusal(const std::string& message) {
  return {{"content", Content("Nothing was run: " + message)}, {"isError", true}};
}

}  // namespace cordon::enforcer
