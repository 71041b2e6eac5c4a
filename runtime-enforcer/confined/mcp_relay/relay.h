// Carries the standard input and output of an MCP server through McpLines. Each side is read only
// while the other keeps up, and learns of the other's end as it would without the relay.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/filter_spec.h"
#include "runtime-enforcer/confined/inspect/mcp_lines.h"
#include "runtime-enforcer/protocols/mcp_relay_protocol.h"

namespace cordon::enforcer {

// The build compiles this from relay.cordon.
BpfProgram McpRelayFilter();

class McpRelay {
 public:
  // `streams` are in the order of mcp_relay::Descriptor. The server's do not block.
  McpRelay(mcp_relay::RelayEnd& monitor, McpRules rules, std::vector<UniqueFd> streams);

  // Returns once the monitor has sent Finish, and the client has the server's last message.
  llvm::Error Run();

 private:
  struct Outlet {
    UniqueFd fd;
    size_t max_write = 0;
    std::string bytes;
    size_t written = 0;

    void Add(std::string_view more);
    void Write();
    bool is_full() const;
  };

  llvm::Error ReadMonitor();
  void ReadClient();
  llvm::Error ReadServer();
  void PassOnEnds();

  mcp_relay::RelayEnd& monitor_;
  UniqueFd from_client_;
  UniqueFd from_server_;
  Outlet to_client_;
  Outlet to_server_;
  McpLines lines_;
  std::string buffer_;
  bool listening_ = false;
  bool finishing_ = false;
};

}  // namespace cordon::enforcer
