#include "runtime-enforcer/confined/inspect/mcp_message.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/confined/inspect/json_parts.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using llvm::StringRef;

constexpr int kInvalidRequest = -32600;
constexpr int kMethodNotFound = -32601;
constexpr int kInvalidParams = -32602;  // What a server answers for a tool that it does not have.

constexpr auto kEnvelopeKeys =
    std::to_array<std::string_view>({"jsonrpc", "id", "method", "params", "result", "error"});
// Any other method might be a way to call a tool, or belong to another API.
constexpr auto kMcpMethods = std::to_array<std::string_view>(
    {"initialize", "ping", "server/discover", "tools/list", "tools/call"});
constexpr auto kMcpMethodFamilies =
    std::to_array<std::string_view>({"notifications/", "resources/", "prompts/", "completion/",
                                     "logging/", "tasks/", "subscriptions/"});

bool IsMcpMethod(std::string_view method) {
  const auto is_plain = [](char c) { return llvm::isAlnum(c) || c == '/' || c == '_' || c == '-'; };
  const auto starts = [method](std::string_view family) { return method.starts_with(family); };
  return llvm::is_contained(kMcpMethods, method) ||
         (std::ranges::any_of(kMcpMethodFamilies, starts) && std::ranges::all_of(method, is_plain));
}

// A server might trim a name, or cut it at a NUL, and so reach a tool that a `deny` line names.
bool IsToolName(std::string_view name) {
  static constexpr auto kSpaces = std::to_array<std::string_view>(
      {" ",      "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003",
       "\u2004", "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200a",
       "\u2028", "\u2029", "\u202f", "\u205f", "\u3000", "\ufeff"});
  const auto is_at_edge = [name](std::string_view space) {
    return name.starts_with(space) || name.ends_with(space);
  };
  return !name.empty() && name.size() <= kMaxMcpNameBytes && Printable(name) == name &&
         std::ranges::none_of(kSpaces, is_at_edge);
}

// An id in a form that is safe to send back, or "" if it is neither a string nor a number.
std::string IdOf(std::string_view value) {
  if (value.empty() || value.size() > kMaxMcpNameBytes) return "";
  if (const std::optional<std::string> text = JsonString(value)) return QuoteJson(*text);
  const bool is_number = (llvm::isDigit(value[0]) || value[0] == '-') && JsonFault(value).empty();
  return is_number ? std::string(value) : "";
}

std::string ShortArguments(std::string_view arguments) {
  constexpr size_t kShown = kMaxReportedBytes - 64;
  if (arguments.size() <= kShown) return std::string(arguments);
  size_t end = kShown;
  while (end > 0 && (arguments[end] & 0xc0) == 0x80) --end;
  return std::string(arguments.substr(0, end)) + "... and " +
         std::to_string(arguments.size() - end) + " more bytes";
}

// These two return a fault, or "".
std::string ReadCall(std::string_view params, McpMessage& message) {
  std::string fault;
  ForEachMember(params, [&](const std::string& key, std::string_view value) {
    if (MimicsKey(key, "name") || MimicsKey(key, "arguments"))
      fault = "a server could take the key " + Quoted(key.substr(0, 64)) + " for another";
    if (key == "name") message.tool = JsonString(value).value_or("");
    if (key == "arguments") message.arguments = ShortArguments(value);
  });
  return !fault.empty() || IsToolName(message.tool) ? fault : "it does not name a tool plainly";
}

std::string ReadMessage(std::string_view text, McpMessage& message) {
  std::string fault = IsJsonObject(text) ? "" : "it is not a JSON-RPC message";
  std::array<std::string_view, kEnvelopeKeys.size()> values;
  ForEachMember(text, [&](const std::string& key, std::string_view value) {
    const auto* const known = std::ranges::find(kEnvelopeKeys, key);
    if (known != kEnvelopeKeys.end()) {
      values.at(known - kEnvelopeKeys.begin()) = value;
    } else {
      fault = "JSON-RPC has no key " + Quoted(key.substr(0, 64));
    }
  });
  const auto& [version, id, method, params, result, error] = values;
  const bool is_answer = !result.empty() || !error.empty();
  if (!is_answer || !method.empty()) message.id = IdOf(id);
  if (!fault.empty()) return fault;
  if (JsonString(version) != "2.0" || is_answer != method.empty() || (is_answer && !params.empty()))
    return "it is not a JSON-RPC message";
  if (is_answer) return "";
  message.method = JsonString(method).value_or("").substr(0, kMaxMcpNameBytes);
  if (message.method.empty() || message.method.size() == kMaxMcpNameBytes)
    return "it does not name a method";
  if (message.method == "notifications/cancelled")
    message.cancels = IdOf(FindMember(params, "requestId"));
  return message.method == "tools/call" ? ReadCall(params, message) : "";
}

// The entry of a list of tools is shown only if each name that a client could find in it is.
bool IsShown(std::string_view tool, llvm::function_ref<bool(std::string_view)> shown) {
  bool named = false;
  bool hidden = false;
  ForEachMember(tool, [&](const std::string& key, std::string_view value) {
    if (!StringRef(key).equals_insensitive("name")) return;
    const std::string name = JsonString(value).value_or("");
    named = true;
    hidden = hidden || !IsToolName(name) || !shown(name);
  });
  return named && !hidden;
}

void ForEachMessage(std::string_view text, llvm::function_ref<void(std::string_view)> visit) {
  IsJsonArray(text) ? ForEachElement(text, visit) : visit(text);
}

void ForEachNamed(std::string_view object, StringRef name,
                  llvm::function_ref<void(std::string_view)> visit) {
  ForEachMember(object, [&](const std::string& key, std::string_view value) {
    if (name.equals_insensitive(key)) visit(value);
  });
}

}  // namespace

bool McpRequest::ListsTools() const {
  return std::ranges::count(messages, "tools/list", &McpMessage::method) > 0;
}

bool McpRequest::AwaitsAnswer() const {
  return std::ranges::any_of(messages, [](const McpMessage& each) { return !each.id.empty(); });
}

McpRequest ReadMcpRequest(std::string_view text) {
  McpRequest request{.is_batch = IsJsonArray(text)};
  request.fault = text.size() > kMaxMcpRequestBytes
                      ? "it is longer than " + std::to_string(kMaxMcpRequestBytes >> 20) + " MiB"
                      : JsonFault(text);
  const auto note = [&request](std::string fault) {
    if (request.fault.empty()) request.fault = std::move(fault);
  };
  ForEachMessage(text, [&](std::string_view message) {
    if (request.messages.size() < kMaxMcpBatch)
      return note(ReadMessage(message, request.messages.emplace_back()));
    if (request.fault.empty())
      note("a batch has at most " + std::to_string(kMaxMcpBatch) + " messages");
  });
  if (request.messages.empty()) note("the batch is empty");
  for (const McpMessage& message : request.messages) {
    if (!request.fault.empty() || message.method.empty() || IsMcpMethod(message.method)) continue;
    request.fault = "MCP has no method " + Quoted(message.method);
    request.has_unknown_method = true;
  }
  return request;
}

std::string McpRefusal(const McpRequest& request, const Report& report) {
  const int code = request.has_unknown_method ? kMethodNotFound
                   : request.fault.empty()    ? kInvalidParams
                                              : kInvalidRequest;
  const std::string error = R"(,"error":{"code":)" + std::to_string(code) +
                            ",\"message\":" + QuoteJson(report.Denial()) + "}}";
  const std::string start = R"({"jsonrpc":"2.0","id":)";
  std::vector<std::string> errors;
  for (const McpMessage& message : request.messages) {
    if (!message.id.empty()) errors.push_back(llvm::join_items("", start, message.id, error));
  }
  if (errors.empty()) return start + "null" + error;
  return request.is_batch ? "[" + llvm::join(errors, ",") + "]" : errors.front();
}

std::string HideTools(std::string_view text, llvm::function_ref<bool(std::string_view)> shown) {
  std::string out;
  size_t copied = 0;
  const auto edit = [&](std::string_view list) {
    std::string kept;
    bool hides = false;
    ForEachElement(list, [&](std::string_view tool) {
      if (IsShown(tool, shown)) {
        (kept += kept.empty() ? "" : ",") += tool;
      } else {
        hides = true;
      }
    });
    if (!hides) return;
    const size_t start = list.data() - text.data();
    out.append(text.substr(copied, start - copied)).append("[").append(kept).append("]");
    copied = start + list.size();
  };
  ForEachMessage(text, [&](std::string_view message) {
    ForEachNamed(message, "result",
                 [&](std::string_view result) { ForEachNamed(result, "tools", edit); });
  });
  return out.append(text.substr(copied));
}

}  // namespace cordon::enforcer
