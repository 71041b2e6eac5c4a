// A call of a tool that is in progress. Each kind works in the server's event loop.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/commands/files/operations.h"
#include "runtime-enforcer/commands/mcp/run_tool.h"
#include "runtime-enforcer/commands/mcp/tool_text.h"

namespace cordon::enforcer {

class ToolTask {
 public:
  struct Finished {
    Json result;
    std::string run;      // Empty if none was started.
    std::string failure;  // Cordon's own, if it had one.
  };

  virtual ~ToolTask() = default;

  // To be called after each round of the loop. It returns something once, when the task is over.
  virtual std::optional<Finished> Advance() = 0;
  virtual void Cancel() = 0;
};

using StartedTask = llvm::Expected<std::unique_ptr<ToolTask>>;

struct TaskSetting {
  EventLoop& loop;
  RunRequest& request;
  const McpOptions& options;
  // The sandbox that keeps the state. If this is empty the task starts one, and is over only when
  // that one's record is signed.
  std::string sandbox;
  std::string note;  // What the model must be told first.
};

StartedTask StartTask(const TaskSetting& setting, ToolArguments arguments);
StartedTask StartTask(const TaskSetting& setting, files::Operation operation);

}  // namespace cordon::enforcer
