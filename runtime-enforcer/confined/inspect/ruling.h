// Decides all that one request asks of a git or MCP server. The request passes whole or not at all.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/policy/network_evaluate.h"
#include "runtime-enforcer/confined/inspect/mcp_message.h"
#include "runtime-enforcer/protocols/gateway_report.h"

namespace cordon::enforcer {

struct Deed {
  Operation operation;    // A push with no name stands for any ref.
  std::string arguments;  // A tool's.
};

ReportedOperation Reported(const Deed& deed);

struct Ruling {
  // One for each call of a tool, and one for all the refs that are pushed or are deleted. If the
  // request is refused, there is only the one that says why.
  std::vector<Report> reports;
  std::vector<Report> questions;  // Each must be approved.

  bool refuses() const { return !reports.empty() && reports.front().refusal; }
};

using Decider = llvm::function_ref<NetworkDecision(const Operation&)>;

// Each report is a copy of `request`, with an operation and its rule.
Ruling RuleOn(const std::vector<Deed>& deeds, const Report& request, Decider decide);

// The calls in a request to the server at `path`.
std::vector<Deed> ToolCalls(const McpRequest& request, const std::string& path);

}  // namespace cordon::enforcer
