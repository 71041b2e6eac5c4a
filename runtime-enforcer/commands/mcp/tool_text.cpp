#include "runtime-enforcer/commands/mcp/tool_text.h"

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "runtime-enforcer/sandbox/mount_step.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxListed = 30;

constexpr std::string_view kReportSchema = R"({
  "type": "object",
  "properties": {
    "version": {"type": "integer"},
    "run": {"type": "string"},
    "call": {"type": "integer"},
    "status": {"type": "integer"},
    "outcome": {"type": "string"},
    "message": {"type": "string"},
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
  "required": ["version", "status", "outcome", "denials"]
})";

std::string Listed(const std::string& lead, std::vector<std::string> items) {
  if (items.empty()) return "";
  if (items.size() > kMaxListed) {
    items.resize(kMaxListed);
    items.emplace_back("and more");
  }
  return " " + lead + " " + Printable(llvm::join(items, ", ")) + ".";
}

Json Content(const std::string& text) { return Json::array({{{"type", "text"}, {"text", text}}}); }

}  // namespace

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

Json OutputSchema(const std::map<std::string, std::string>& fields,
                  const std::vector<std::string>& required) {
  Json schema = Json::parse(kReportSchema);
  for (const auto& [name, type] : fields) schema["properties"][name] = {{"type", type}};
  for (const std::string& name : required) schema["required"].push_back(name);
  return schema;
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

llvm::Error MissingArgument(const std::string& name) {
  return MakeError("the argument `" + name + "` is missing");
}

llvm::Error UnknownArgument(const std::string& name, const std::string& known) {
  return MakeError("there is no argument " + Quoted(name.substr(0, 100)) +
                   ", and none changes the policy; there are " + known);
}

Json ReportResult(const RunReport& report, const std::string& summary, const std::string& body,
                  const Json& fields) {
  std::string text = summary;
  if (!report.run.empty()) text += " (run " + report.run + ")";
  text += report.sandbox_ended ? ". The sandbox has ended; the next call gets a new one.\n" : ".\n";
  text += Section(
      "The sandbox's policy refused the following. Trying again will not help, and only the user "
      "can change the policy; find another way, or tell the user the change that is shown",
      report.DenialLines());
  Json facts = Json::parse(report.Json());
  facts.update(fields);
  return {{"content", Content(text + body)},
          {"structuredContent", std::move(facts)},
          {"isError", report.outcome.status != 0}};
}

Json ToolRefusal(const std::string& message) {
  return {{"content", Content("Nothing was run: " + message)}, {"isError", true}};
}

}  // namespace cordon::enforcer
