// One file operation in a detached sandbox, driven by an event loop. It is a call like any other: a
// process in the sandbox does the work with the workload's rights, and needs no program there.
// Everything that this process sends is treated as hostile.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/commands/files/operations.h"
#include "runtime-enforcer/os/event_loop.h"

namespace cordon::enforcer::files {

struct CallOptions {
  std::map<std::string, std::string> labels;
  std::optional<std::chrono::milliseconds> time_limit;
};

class FileCall {
 public:
  // The loop calls these, and Start and the methods below never do. An error from one is returned
  // by the loop's RunOnce. Only `ended` may destroy the call.
  struct Listener {
    // If it is set, it gets what Read reads, in place of Result::content.
    std::function<llvm::Error(std::string_view bytes)> content;
    // `unwritten()` has fallen to 0. May be empty.
    std::function<llvm::Error()> drained;
    // Called once. An error means that the sandbox refused the call, or that its end is not known.
    std::function<llvm::Error(llvm::Expected<Result> result)> ended;
  };

  // `run` is a whole id. `loop` must outlive the call. An error about a path, such as a source that
  // the host lacks, carries its errno.
  static llvm::Expected<std::unique_ptr<FileCall>> Start(EventLoop& loop, const std::string& run,
                                                         Operation operation, Listener listener,
                                                         const CallOptions& options = {});

  // Cancels the operation if it has not ended.
  virtual ~FileCall() = default;

  // For a Write with `has_more`. Same contract as CallClient's.
  virtual void Write(std::string_view bytes) = 0;
  virtual size_t unwritten() const = 0;
  virtual void CloseInput() = 0;

  // While paused, the sandbox's further messages wait, so `content` is soon no longer called.
  virtual void PauseOutput(bool paused) = 0;
  // `ended` follows, with ECANCELED. A file that was being replaced keeps its old content.
  virtual void Cancel() = 0;
};

// The call's report, with the operation's own status and message. The status is 1 after a failure,
// unless the call's end caused that.
RunReport ReportOf(const Result& result);

}  // namespace cordon::enforcer::files
