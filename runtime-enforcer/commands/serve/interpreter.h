// Runs a sandbox's `run_code` requests, one at a time, in interpreter.py. That program is one long
// call. It is started when the first request comes, and again after it has ended.
#pragma once

#include <memory>

#include "runtime-enforcer/commands/serve/task.h"

namespace cordon::enforcer::serve {

class Interpreter {
 public:
  // The last pointer to it must not be dropped inside a callback of the loop's watches.
  static std::shared_ptr<Interpreter> For(EventLoop& loop, ServedSandbox::Pointer sandbox);

  virtual ~Interpreter() = default;

  // The task keeps the interpreter alive.
  virtual std::shared_ptr<Task> MakeTask(Reply reply, op::RunCode run) = 0;

  // Whether earlier code has left variables, or no result has yet said that they were lost.
  virtual bool HadState() const = 0;
  virtual void NoteLostState() = 0;
};

}  // namespace cordon::enforcer::serve
