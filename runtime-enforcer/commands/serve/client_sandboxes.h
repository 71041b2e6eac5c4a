// One client's sandboxes, under numbers that mean nothing to another client, and the requests that
// create, copy, replace and stop them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime-enforcer/commands/serve/client_snapshots.h"
#include "runtime-enforcer/commands/serve/interpreter.h"
#include "runtime-enforcer/commands/serve/task_table.h"

namespace cordon::enforcer::serve {

class ClientSandboxes {
 public:
  struct Entry {
    ServedSandbox::Pointer sandbox;  // A roll-back replaces it.
    Traits traits;
    std::shared_ptr<Interpreter> interpreter;
  };

  // `client` is its name in the journal. `on_cleared` is called whenever a sandbox or a
  // snapshot has gone.
  ClientSandboxes(Shared& shared, Connection& connection, TaskTable& tasks, std::string client,
                  std::function<void()> on_cleared);

  // Fails if the sandbox has ended.
  llvm::Expected<Entry&> FindLive(uint64_t number);

  // Each of these either returns an error, or sees to the reply.
  llvm::Error On(op::Create& create, Reply reply);
  llvm::Error On(const op::Stop& stop, Reply reply);
  llvm::Error On(const op::Snapshot& snapshot, Reply reply);
  llvm::Error On(const op::RemoveSnapshot& remove, Reply reply);
  llvm::Error On(const op::Rollback& rollback, Reply reply);
  llvm::Error On(op::Fork& fork, Reply reply);

  // For when the connection has closed.
  void StopAll();
  void RemoveSnapshots(std::function<void()> done) { snapshots_.RemoveOwn(std::move(done)); }

  size_t size() const { return entries_.size(); }
  bool is_clearing() const { return clearing_ > 0; }

 private:
  using Sandboxes = std::vector<ServedSandbox::Pointer>;
  using Started = std::function<void(llvm::Expected<Sandboxes> sandboxes)>;

  llvm::Expected<Entry&> Find(uint64_t number);
  llvm::Error Permit(const Traits& traits, uint64_t count) const;
  // Gives all of the sandboxes or none.
  void Start(uint64_t count, const Traits& traits, const std::string& snapshot,
             const std::string& replaces, Started started);
  void StartFrom(const std::string& snapshot, uint64_t count, const Traits& traits,
                 Started started);
  void Adopt(uint64_t number, const ServedSandbox::Pointer& sandbox, const Traits& traits);
  Members Describe(uint64_t number) const;
  void Stop(const ServedSandbox::Pointer& sandbox, const std::string& reason,
            std::function<void()> done = nullptr);
  void DropSnapshot(const std::string& id);
  // Takes the sandbox out of the table.
  ServedSandbox::Pointer Release(uint64_t number);

  Shared& shared_;
  Connection& connection_;
  TaskTable& tasks_;
  std::string client_;
  std::function<void()> on_cleared_;
  ClientSnapshots snapshots_{shared_};
  std::map<uint64_t, Entry> entries_;
  uint64_t last_number_ = 0;
  size_t clearing_ = 0;  // How many sandboxes and snapshots are on their way out.
};

}  // namespace cordon::enforcer::serve
