// One client's tasks, by the ids of their requests.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "runtime-enforcer/commands/serve/task.h"

namespace cordon::enforcer::serve {

class TaskTable {
 public:
  explicit TaskTable(EventLoop& loop) : loop_(loop) {}

  void Start(const std::shared_ptr<Task>& task);
  llvm::Expected<Task&> Find(uint64_t id) const;
  void OnAnswered(uint64_t id);
  void CancelAll();

  // Stops the sandbox. Calls `done` when its record is signed and its tasks have been answered.
  void Stop(const ServedSandbox::Pointer& sandbox, const std::string& reason,
            std::function<void()> done);

 private:
  struct Stopped {
    ServedSandbox::Pointer sandbox;
    std::function<void()> done;
  };

  void WidenWindows(const ServedSandbox& sandbox) const;
  void FinishStops();

  EventLoop& loop_;
  std::map<uint64_t, std::shared_ptr<Task>> tasks_;
  std::list<Stopped> stopped_;  // They have ended, but still have tasks.
};

}  // namespace cordon::enforcer::serve
