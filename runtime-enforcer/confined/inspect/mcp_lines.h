// Judges MCP on standard input and output, where each line is a message. It does no input or output
// itself. While one call waits for an approver, later messages pass it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "runtime-enforcer/confined/inspect/ruling.h"
#include "runtime-enforcer/protocols/gateway_protocol.h"

namespace cordon::enforcer {

class McpLines {
 public:
  // A call is told to the monitor before it is passed on or refused.
  struct Outputs {
    std::function<void(std::string_view)> to_client;
    std::function<void(std::string_view)> to_server;
    std::function<void(gateway::ToMonitor)> to_monitor;
  };

  McpLines(McpRules rules, Outputs outputs) : rules_(std::move(rules)), out_(std::move(outputs)) {}

  void FromClient(std::string_view bytes);
  void ClientEnded();
  bool FromServer(std::string_view bytes);  // False if a line is longer than kMaxMcpReplyBytes.
  void ServerEnded();

  void OnAnswer(uint64_t ticket, bool allow);
  void WithdrawQuestions();
  bool has_questions() const { return !held_.empty(); }

 private:
  struct Held {
    std::string line;
    McpRequest request;
    Ruling ruling;  // It loses each question that is approved.
  };

  void TakeRequest(std::string line);
  void TakeReply(std::string_view ending);
  void Proceed(Held held);
  void Withdraw(uint64_t ticket);
  void Refuse(const McpRequest& request, Report report);

  McpRules rules_;
  Outputs out_;
  std::string request_;
  bool skipping_ = false;  // The rest of a line that is too long.
  std::string reply_;
  std::map<uint64_t, Held> held_;
  uint64_t tickets_ = 0;
};

}  // namespace cordon::enforcer
