// The snapshots that one client has made, and its right to name others.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "runtime-enforcer/commands/serve/shared.h"
#include "runtime-enforcer/protocols/snapshot_summary.h"

namespace cordon::enforcer::serve {

class ClientSnapshots {
 public:
  using Done = std::function<void(llvm::Error error)>;
  enum class Life { kConnection, kKept };

  explicit ClientSnapshots(Shared& shared) : shared_(shared) {}

  void Save(const ServedSandbox::Pointer& sandbox, Life life,
            std::function<void(llvm::Expected<snapshot::Summary> saved)> done);

  // Fails unless `id` is the whole id of this client's snapshot, or of a kept one.
  void Check(const std::string& id, Done done);

  void Remove(const std::string& id, Done done);
  // Removes those that were not to be kept.
  void RemoveOwn(std::function<void()> done);

 private:
  Shared& shared_;
  std::set<std::string> own_;
};

}  // namespace cordon::enforcer::serve
