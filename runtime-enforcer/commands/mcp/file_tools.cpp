#include "runtime-enforcer/commands/mcp/file_tools.h"

#include <algorithm>
#include <cmath>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "audit/journal/plural.h"
#include "runtime-enforcer/commands/files/file_call.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr double kMaxLineNumber = 1e15;

// Each tool's arguments are checked against its schema, so the two cannot disagree.
constexpr std::string_view kFileTools = R"([
{"name": "read_file", "title": "Read a file in the sandbox",
 "description": "Reads a text file, or some of its lines.",
 "annotations": {"readOnlyHint": true, "openWorldHint": false},
 "inputSchema": {"required": ["path"], "properties": {
   "offset": {"type": "integer", "minimum": 1, "description": "The first line to read, from 1."},
   "limit": {"type": "integer", "minimum": 1, "description": "The most lines to read."}}}},
{"name": "write_file", "title": "Write a file in the sandbox",
 "description": "Creates a file and its folders, or replaces all of a file's content.",
 "annotations": {"idempotentHint": true, "openWorldHint": false},
 "inputSchema": {"required": ["path", "content"], "properties": {
   "content": {"type": "string"}}}},
{"name": "edit_file", "title": "Edit a file in the sandbox",
 "description": "Replaces exact text in a file, and changes nothing else. A file with CRLF keeps it.",
 "annotations": {"openWorldHint": false},
 "inputSchema": {"required": ["path", "old_text", "new_text"], "properties": {
   "old_text": {"type": "string", "description": "It must occur once, unless replace_all is set."},
   "new_text": {"type": "string"},
   "replace_all": {"type": "boolean", "description": "Replace each occurrence."}}}}
])";

const Json& FileTools() {
  static const Json kTools = [] {
    Json tools = Json::parse(kFileTools);
    for (Json& tool : tools) {
      Json& schema = tool["inputSchema"];
      schema.update({{"type", "object"}, {"additionalProperties", false}});
      schema["properties"]["path"] = {
          {"type", "string"},
          {"description", "Absolute, or from the folder in which `run` starts."}};
    }
    return tools;
  }();
  return kTools;
}

const Json* FindFileTool(const std::string& name) {
  for (const Json& tool : FileTools()) {
    if (tool["name"] == name) return &tool;
  }
  return nullptr;
}

llvm::Error CheckArgument(const std::string& name, const Json& value, const Json& type) {
  if (type == "string") return TextArgument(name, value, SIZE_MAX).takeError();
  if (type == "boolean" && !value.is_boolean())
    return MakeError("`" + name + "` must be true or false");
  const double number = value.is_number() ? value.get<double>() : 0;
  if (type == "integer" && (number < 1 || number > kMaxLineNumber || number != std::floor(number)))
    return MakeError("`" + name + "` must be a whole number from 1");
  return llvm::Error::success();
}

// The arguments without those that are null.
llvm::Expected<Json> CheckArguments(const Json& arguments, const Json& schema) {
  const Json& known = schema["properties"];
  Json given = Json::object();
  for (const auto& item : (arguments.is_object() ? arguments : given).items()) {
    if (!known.contains(item.key())) {
      std::vector<std::string> names;
      for (const auto& each : known.items()) names.push_back("`" + each.key() + "`");
      return UnknownArgument(item.key(), llvm::join(names, ", "));
    }
    if (item.value().is_null()) continue;
    CORDON_TRY(CheckArgument(item.key(), item.value(), known[item.key()]["type"]));
    given[item.key()] = item.value();
  }
  for (const Json& name : schema["required"]) {
    if (!given.contains(name.get<std::string>())) return MissingArgument(name.get<std::string>());
  }
  return given;
}

Json ReadResult(const files::Read& read, files::Result result, const std::string& note) {
  std::string& content = result.content;
  const std::string path = Quoted(read.path);
  if (content.find('\0') != std::string::npos) {
    result.error = EINVAL;
    result.message = path + " holds " + std::to_string(result.status.size) +
                     " bytes that are not text; look at it with the tool `run`";
    return ReportResult(files::ReportOf(result), note + result.message, "", Json::object());
  }
  // Only whole lines, so that the next call can go on from here.
  const size_t whole = content.rfind('\n') + 1;
  const bool is_cut = result.has_more && whole == 0;
  if (result.has_more && !is_cut) content.resize(whole);
  const uint64_t lines = std::ranges::count(content, '\n') + (whole < content.size() ? 1 : 0);
  const uint64_t first = read.offset + 1;
  std::string summary = lines > 0 ? "Lines " + std::to_string(first) + " to " +
                                        std::to_string(first + lines - 1) + " of " + path
                        : first == 1 && !result.has_more
                            ? path + " is empty"
                            : path + " has no line " + std::to_string(first);
  Json fields = {{"content", content}, {"lines", lines}, {"size", result.status.size}};
  if (is_cut) {
    summary = "Only the first " + std::to_string(content.size()) + " bytes of line " +
              std::to_string(first) + " of " + path + "; the tool `run` can show the rest of it";
    fields["line_cut"] = true;
  }
  if (result.has_more) {
    const uint64_t next = first + std::max<uint64_t>(lines, 1);
    summary += "; to read on, use offset " + std::to_string(next);
    fields["next_offset"] = next;
  }
  if (!is_cut && !IsUtf8(content)) summary += "; bytes that are not UTF-8 show as U+FFFD";
  return ReportResult(files::ReportOf(result), note + summary,
                      content.empty() ? "" : "\n" + content, fields);
}

}  // namespace

bool IsFileTool(const std::string& name) { return FindFileTool(name) != nullptr; }

Json DescribeFileTools(const McpOptions& options) {
  Json tools = FileTools();
  for (Json& tool : tools) {
    auto& description = tool["description"].get_ref<std::string&>();
    description += " It has the same files and rights as the tool `run`.";
    if (tool["name"] == "read_file") {
      description += " It returns at most " + std::to_string(options.max_output_bytes) +
                     " bytes, and says where to go on.";
      tool["outputSchema"] = OutputSchema({{"content", "string"},
                                           {"lines", "integer"},
                                           {"size", "integer"},
                                           {"next_offset", "integer"},
                                           {"line_cut", "boolean"}});
      continue;
    }
    if (!options.keep_state)
      description += " Temporary folders do not last, so it cannot use them.";
    tool["outputSchema"] =
        OutputSchema({{tool["name"] == "edit_file" ? "replacements" : "size", "integer"}});
  }
  return tools;
}

llvm::Expected<files::Operation> ParseFileTool(const std::string& name, const Json& arguments,
                                               const McpOptions& options) {
  CORDON_ASSIGN(const Json given, CheckArguments(arguments, FindFileTool(name)->at("inputSchema")));
  const auto text = [&](const char* key) { return given.at(key).get<std::string>(); };
  if (name == "write_file") return files::Write{text("path"), text("content")};
  if (name == "edit_file") {
    return files::Edit{text("path"), text("old_text"), text("new_text"),
                       given.value("replace_all", false)};
  }
  return files::Read{.path = text("path"),
                     .offset = given.value("offset", uint64_t{1}) - 1,
                     .limit = given.value("limit", files::kUnlimited),
                     .counts_lines = true,
                     .max_bytes = options.max_output_bytes,
                     .truncates = true};
}

Json FileToolResult(const files::Operation& operation, files::Result result,
                    const std::string& note) {
  const RunReport report = files::ReportOf(result);
  if (result.error != 0)
    return ReportResult(report, note + "Failed: " + result.message, "", Json::object());
  if (const auto* const read = std::get_if<files::Read>(&operation))
    return ReadResult(*read, std::move(result), note);
  if (const auto* const edit = std::get_if<files::Edit>(&operation)) {
    return ReportResult(report,
                        note + "Replaced " + audit::Plural(result.matches, "occurrence") + " in " +
                            Quoted(edit->path),
                        "", {{"replacements", result.matches}});
  }
  return ReportResult(report,
                      note + "Wrote " + audit::Plural(result.bytes, "byte") + " to " +
                          Quoted(std::get<files::Write>(operation).path),
                      "", {{"size", result.bytes}});
}

}  // namespace cordon::enforcer
