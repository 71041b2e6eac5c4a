#include "runtime-enforcer/commands/serve/task_table.h"

#include <algorithm>

#include "runtime-enforcer/commands/serve/later.h"

namespace cordon::enforcer::serve {

void TaskTable::Start(const std::shared_ptr<Task>& task) {
  tasks_[task->id()] = task;
  task->Start();
}

llvm::Expected<Task&> TaskTable::Find(uint64_t id) const {
  if (const auto found = tasks_.find(id); found != tasks_.end()) return *found->second;
  return Refusal(Code::kNotFound, "no command, code or file operation is in progress as request " +
                                      std::to_string(id));
}

void TaskTable::OnAnswered(uint64_t id) {
  auto task = tasks_.extract(id);
  if (!task) return;
  DropLater(loop_, std::move(task.mapped()));
  FinishStops();
}

void TaskTable::CancelAll() {
  // A copy, since a task may be answered at once.
  for (const auto& [id, task] : std::map(tasks_)) {
    if (tasks_.contains(id)) task->Cancel();
  }
}

void TaskTable::WidenWindows(const ServedSandbox& sandbox) const {
  for (const auto& [id, task] : tasks_) {
    if (&task->sandbox() == &sandbox) task->WidenWindow();
  }
}

void TaskTable::Stop(const ServedSandbox::Pointer& sandbox, const std::string& reason,
                     std::function<void()> done) {
  sandbox->Stop(reason);
  WidenWindows(*sandbox);
  sandbox->WhenEnded([this, sandbox, done = std::move(done)] {
    WidenWindows(*sandbox);  // A command may have filled them again before it was killed.
    stopped_.push_back({sandbox, done});
    FinishStops();
  });
}

void TaskTable::FinishStops() {
  std::list<Stopped> finished;
  for (auto at = stopped_.begin(); at != stopped_.end();) {
    const auto each = at++;
    const auto is_its = [&](const auto& entry) {
      return &entry.second->sandbox() == each->sandbox.get();
    };
    if (std::ranges::none_of(tasks_, is_its)) finished.splice(finished.end(), stopped_, each);
  }
  for (const Stopped& each : finished) each.done();
}

}  // namespace cordon::enforcer::serve
