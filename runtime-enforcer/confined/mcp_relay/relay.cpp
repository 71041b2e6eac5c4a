#include "runtime-enforcer/confined/mcp_relay/relay.h"

#include <poll.h>

#include <array>

#include <climits>

namespace cordon::enforcer {
namespace {

constexpr size_t kRelayBytes = 64 << 10;

bool WouldBlock() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

void McpRelay::Outlet::Add(std::string_view more) {
  if (fd) bytes += more;
}

void McpRelay::Outlet::Write() {
  const std::string_view next = std::string_view(bytes).substr(written, max_write);
  const ssize_t size = ::write(fd.get(), next.data(), next.size());
  if (size < 0 && !WouldBlock()) fd.Reset();
  if (size > 0) written += size;
  if (fd && written < bytes.size()) return;
  std::string().swap(bytes);
  written = 0;
}

bool McpRelay::Outlet::is_full() const { return bytes.size() > kRelayBytes; }

// The client's streams are shared with other processes, so they stay blocking. A pipe that poll
// calls writable takes PIPE_BUF bytes at once.
McpRelay::McpRelay(mcp_relay::RelayEnd& monitor, McpRules rules, std::vector<UniqueFd> streams)
    : monitor_(monitor),
      from_client_(std::move(streams[mcp_relay::kFromClient])),
      from_server_(std::move(streams[mcp_relay::kFromServer])),
      to_client_{std::move(streams[mcp_relay::kToClient]), PIPE_BUF},
      to_server_{std::move(streams[mcp_relay::kToServer]), kRelayBytes},
      lines_(std::move(rules),
             {[this](std::string_view bytes) { to_client_.Add(bytes); },
              [this](std::string_view bytes) { to_server_.Add(bytes); },
              [this](const gateway::ToMonitor& message) { monitor_.Queue(message); }}),
      buffer_(kRelayBytes, '\0') {}

llvm::Error McpRelay::Run() {
  CORDON_TRY(ReadMonitor());
  while (!finishing_ || from_server_ || !to_client_.bytes.empty()) {
    monitor_.Flush();
    // A call reaches the server only after its report has left.
    const bool reported = monitor_.queued() == 0;
    const auto watch = [](const UniqueFd& fd, short events, bool wanted) {
      return pollfd{wanted ? fd.get() : -1, events};
    };
    // A client may write a long request before it reads, so only a far longer queue stops it.
    const bool takes_requests = listening_ && reported && !to_server_.is_full() &&
                                to_client_.bytes.size() < 2 * kMaxMcpReplyBytes;
    std::array watched = {
        pollfd{monitor_.fd(), static_cast<short>(reported ? POLLIN : POLLIN | POLLOUT)},
        watch(to_server_.fd, POLLOUT, reported && !to_server_.bytes.empty()),
        watch(to_client_.fd, POLLOUT, !to_client_.bytes.empty()),
        watch(from_client_, POLLIN, takes_requests),
        watch(from_server_, POLLIN, !to_client_.is_full())};
    // At the end, all that the server wrote is in its pipe, whoever still holds that open.
    const bool drains = finishing_ && from_server_ && !to_client_.is_full();
    if (::poll(watched.data(), watched.size(), drains ? 0 : -1) < 0 && errno != EINTR)
      return SysError("wait for", "an MCP client and server");
    const auto& [monitor, to_server, to_client, from_client, from_server] = watched;
    if (to_server.revents != 0) to_server_.Write();
    if (to_client.revents != 0) to_client_.Write();
    if (from_client.revents != 0) ReadClient();
    if (from_server.revents != 0 || drains) CORDON_TRY(ReadServer());
    if (monitor.revents != 0) CORDON_TRY(ReadMonitor());
    PassOnEnds();
  }
  return llvm::Error::success();
}

llvm::Error McpRelay::ReadMonitor() {
  monitor_.Fill();
  while (const std::optional<mcp_relay::ToRelay> message = monitor_.Next()) {
    if (const auto* const reply = std::get_if<gateway::Reply>(&*message))
      lines_.OnAnswer(reply->ticket, reply->allow);
    listening_ = listening_ || std::holds_alternative<gateway::Listen>(*message);
    if (const auto* const finish = std::get_if<gateway::Finish>(&*message)) {
      finishing_ = true;
      from_client_.Reset();
      lines_.WithdrawQuestions();
      if (!finish->drain) to_client_ = {};
    }
  }
  PassOnEnds();
  return monitor_.broken() ? MakeError("the monitor has gone") : llvm::Error::success();
}

void McpRelay::ReadClient() {
  const ssize_t size = ::read(from_client_.get(), buffer_.data(), buffer_.size());
  if (size > 0) return lines_.FromClient(std::string_view(buffer_).substr(0, size));
  if (size < 0 && WouldBlock()) return;
  lines_.ClientEnded();
  from_client_.Reset();
}

llvm::Error McpRelay::ReadServer() {
  const ssize_t size = ::read(from_server_.get(), buffer_.data(), buffer_.size());
  if (size > 0 && !lines_.FromServer(std::string_view(buffer_).substr(0, size))) {
    return MakeError("the MCP server wrote a line of more than " +
                     std::to_string(kMaxMcpReplyBytes >> 20) + " MiB");
  }
  if (size == 0 || (size < 0 && (finishing_ || !WouldBlock()))) {
    lines_.ServerEnded();
    from_server_.Reset();
  }
  return llvm::Error::success();
}

void McpRelay::PassOnEnds() {
  if (!from_client_ && !lines_.has_questions() && to_server_.bytes.empty()) to_server_.fd.Reset();
  if (!to_server_.fd) from_client_.Reset();
  if (!from_server_ && to_client_.bytes.empty()) to_client_.fd.Reset();
  if (!to_client_.fd) from_server_.Reset();
}

}  // namespace cordon::enforcer
