// Reads what a client sends to an MCP server, and edits what the server sends back. The gateway and
// the relay for standard input and output both use it.
//
// A message is passed on as it was sent. So one that a server could read otherwise is refused.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime-enforcer/protocols/gateway_report.h"

namespace cordon::enforcer {

inline constexpr size_t kMaxMcpRequestBytes = 16 << 20;
inline constexpr size_t kMaxMcpReplyBytes = 64 << 20;
inline constexpr size_t kMaxMcpBatch = 256;
inline constexpr size_t kMaxMcpNameBytes = 1024;  // Of a tool, a method or an id.

struct McpMessage {
  std::string id;         // As JSON. Empty unless the sender waits for an answer.
  std::string method;     // Empty in an answer to the server.
  std::string tool;       // For tools/call.
  std::string arguments;  // For tools/call: as JSON, shortened for an approver.
  std::string cancels;    // For notifications/cancelled: an id.
};

// One message, or a batch.
struct McpRequest {
  std::vector<McpMessage> messages;  // After a fault, only their ids are reliable.
  bool is_batch = false;
  std::string fault;
  bool has_unknown_method = false;  // That is the fault.

  bool ListsTools() const;
  bool AwaitsAnswer() const;
};

// `text` may be the start of a request that is too long.
McpRequest ReadMcpRequest(std::string_view text);

// The JSON-RPC errors, on one line, that answer each message of a refused request.
std::string McpRefusal(const McpRequest& request, const Report& report);

// A server's message or batch, without the entries of any list of tools that are not `shown`. All
// else stays as it is, and the text need not be valid.
std::string HideTools(std::string_view text, llvm::function_ref<bool(std::string_view)> shown);

}  // namespace cordon::enforcer
