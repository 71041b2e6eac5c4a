// The store's folder `snapshots`:
//
//   ID/snapshot.json  what the snapshot holds, and which layers show it
//   ID/overlays/      what its overlays knew of the host; see overlay/change_set.h
//   names/NAME        a link to ID
//   layers/           see files/layers.h
//
// Removing a snapshot removes only the first three. A layer stays for as long as a snapshot or a
// run's kept changes list it, or a run has it locked.
#pragma once

#include <string>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime-enforcer/protocols/snapshot_summary.h"
#include "runtime-enforcer/services/lapse/lapses.h"
#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::snapshot {

struct SavedFolder {
  bool is_overlay() const { return !source.empty(); }
  Ground ground() const { return is_overlay() ? Ground::kHost : Ground::kNothing; }

  std::string target;
  std::string source;  // An overlay's folder on the host.
  LayerIds layers;
  uint64_t bytes = 0;
  std::vector<std::string> mount_points;  // Where the sandbox had other mounts in it.
};

struct Snapshot {
  const SavedFolder* Find(const std::string& target) const;  // Null if there is none.
  bool has_overlays() const;

  Summary summary;
  // By target. It has the private folders that hold anything, and all the overlays or none.
  std::vector<SavedFolder> folders;
  std::vector<overlay::Guard> guards;  // The `hide` and `protect` rules that it was made under.
  enforcer::ReadHistory reads;
};

// A snapshot whose layers cannot be freed while this lives.
struct HeldSnapshot : Snapshot {
  std::vector<UniqueFd> locks;
};

class Catalog {
 public:
  explicit Catalog(std::string store) : store_(std::move(store)) {}

  const std::string& store() const { return store_; }
  std::string OverlaysOf(const std::string& id) const;
  bool Has(const std::string& id) const;

  // Refuses a name that is malformed or taken. The empty one is neither.
  llvm::Error CheckNewName(const std::string& name) const;

  // `word` is an id, a name, the start of an id, or `last`.
  llvm::Expected<HeldSnapshot> Open(const std::string& word) const;
  llvm::Expected<std::vector<Summary>> List() const;  // The oldest first.

  // Moves the new layers and `snapshot/overlays` out of the folder `work`. Nothing can find the
  // snapshot until `announce` has succeeded.
  llvm::Expected<HeldSnapshot> Publish(const Snapshot& snapshot, const std::string& work,
                                       llvm::function_ref<llvm::Error()> announce) const;

  llvm::Error Remove(const std::string& word) const;
  // Removes the layers that nothing needs.
  llvm::Error Free() const;

 private:
  std::string PathOf(const std::string& name) const;
  llvm::Expected<UniqueFd> Lock(int operation) const;
  llvm::Expected<std::vector<std::string>> Ids() const;
  std::string IdNamed(const std::string& name) const;
  llvm::Expected<std::string> Resolve(const std::string& word) const;
  llvm::Expected<Snapshot> Read(const std::string& id) const;
  llvm::Expected<HeldSnapshot> Hold(const Snapshot& snapshot) const;
  llvm::Expected<std::vector<std::string>> ListedLayers() const;

  std::string store_;
};

}  // namespace cordon::snapshot
