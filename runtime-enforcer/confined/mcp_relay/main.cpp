// The MCP relay's process. It gets the rules and its four streams from the monitor, confines
// itself, and only then reads from them.
#include <sys/prctl.h>

#include <csignal>

#include "runtime-enforcer/confined/mcp_relay/relay.h"
#include "runtime-enforcer/os/confine.h"
#include "runtime-enforcer/os/helper_program.h"

namespace cordon::enforcer {
namespace {

llvm::Error Serve(mcp_relay::RelayEnd& monitor) {
  KeepOnlyDescriptors({monitor.fd()});
  std::optional<mcp_relay::ToRelay> message = monitor.Await(RawChannel::kForever);
  auto* const start = message ? std::get_if<mcp_relay::Start>(&*message) : nullptr;
  std::vector<UniqueFd> streams = monitor.TakeDescriptors();
  if (start == nullptr || streams.size() != mcp_relay::kDescriptors)
    return MakeError("the MCP relay cannot read its rules; it may be of another version of Cordon");
  CORDON_TRY(ConfineSelf({"the MCP relay", {}, McpRelayFilter()}));
  return McpRelay(monitor, std::move(start->rules), std::move(streams)).Run();
}

}  // namespace
}  // namespace cordon::enforcer

int main(int argc, char** argv) {
  using namespace cordon::enforcer;
  mcp_relay::RelayEnd monitor(SocketToStarter({argv, argv + argc}), gateway::kMaxBytesToGateway);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_NAME, "cordon-mcp");
  std::signal(SIGPIPE, SIG_IGN);
  if (llvm::Error error = Serve(monitor)) {
    monitor.Send(gateway::Failed{llvm::toString(std::move(error))}, RawChannel::kForever);
    return 1;
  }
  return monitor.Send(gateway::Done{}, RawChannel::kForever) ? 0 : 1;
}
