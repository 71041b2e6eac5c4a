// The server's tools, and their calls: it decides when each starts, and in which sandbox.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "runtime-enforcer/commands/mcp/tasks.h"

namespace cordon::enforcer {

class Toolbox {
 public:
  using Answer = std::function<llvm::Error(Json result)>;

  Toolbox(EventLoop& loop, RunRequest request, const McpOptions& options);

  // Under an overlay, each run continues the last one's changes, so that a call sees what earlier
  // calls wrote. Call it before any tool.
  llvm::Error FollowOverlays();

  Json Describe() const;
  std::optional<std::string> WhyNotOffered(const std::string& name) const;

  // `answer` is called once, unless the call is cancelled. An error is `answer`'s.
  llvm::Error Call(const Json& id, const std::string& name, const Json& arguments, Answer answer);
  void Cancel(const Json& id);
  // To be called after each round of the loop.
  llvm::Error Advance();
  bool is_busy() const { return !jobs_.empty(); }

  // Cancels what is left, and returns once each record is written.
  llvm::Error Close();

 private:
  enum class Kind { kCommand, kRead, kChange };
  using Work = std::variant<ToolArguments, files::Operation>;

  struct ToolJob {
    Json id;
    Answer answer;  // Empty once it is cancelled.
    Kind kind = Kind::kCommand;
    Work work;
    std::unique_ptr<ToolTask> task;  // Empty while it waits.
  };

  llvm::Expected<Work> Parse(const std::string& name, const Json& arguments) const;
  bool MustWaitFor(Kind later, Kind earlier) const;
  llvm::Error StartWaiting();
  StartedTask Start(Work work);
  llvm::Error FindChanges();
  llvm::Expected<std::string> KeepSandbox();

  EventLoop& loop_;
  RunRequest request_;
  const McpOptions& options_;
  std::string why_no_file_tools_;  // Empty if they are offered.
  std::list<ToolJob> jobs_;        // In the order in which they came.
  std::string store_;              // Empty if the policy has no overlay.
  std::string last_run_;
  std::string holder_;   // The run that has the overlays' changes, if there are any.
  std::string sandbox_;  // The run that keeps the state.
  UniqueFd self_;        // Ends that run if this process is killed.
};

}  // namespace cordon::enforcer
