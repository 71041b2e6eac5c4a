// The requests that are one call each: `run`, and the file operations.
#pragma once

#include <memory>

#include "runtime-enforcer/commands/serve/task.h"

namespace cordon::enforcer::serve {

std::shared_ptr<Task> MakeTask(EventLoop& loop, Reply reply, ServedSandbox::Pointer sandbox,
                               op::Run run);
std::shared_ptr<Task> MakeTask(EventLoop& loop, Reply reply, ServedSandbox::Pointer sandbox,
                               op::File file);

}  // namespace cordon::enforcer::serve
