// What the tools share in what they say to a model, and in how they read its arguments.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "compiler/policy/policy.h"
#include "runtime-enforcer/run/run_report.h"
#include "support/error.h"

namespace cordon::enforcer {

using Json = nlohmann::json;

// Sentences that are enough for a model to plan by. The denials tell it the rest.
std::string Grants(const Policy& policy);

// The schema of a report that has these further fields, each with the name of its type.
Json OutputSchema(const std::map<std::string, std::string>& fields,
                  const std::vector<std::string>& required = {});

// These errors are for the model, who can try again.
llvm::Expected<std::string> TextArgument(const std::string& name, const Json& value,
                                         size_t max_bytes);
llvm::Error MissingArgument(const std::string& name);
llvm::Error UnknownArgument(const std::string& name, const std::string& known);

// Empty if `text` is.
std::string Section(const std::string& title, const std::string& text);

// The text has `summary`, the denials and then `body`, so that nothing that came from the sandbox
// can pass for the first two. The structured content is the report with `fields`.
Json ReportResult(const RunReport& report, const std::string& summary, const std::string& body,
                  const Json& fields);

// For a call that was not made.
Json ToolRefusal(const std::string& message);

}  // namespace cordon::enforcer
