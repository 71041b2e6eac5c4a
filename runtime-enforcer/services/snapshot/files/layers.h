// The store's folder snapshots/layers. A layer never changes once it is there:
//
//   ID/files  a folder that overlayfs can use as a lower layer
//   ID/index  its listing
//
// A saved folder is a list of layers, which later snapshots share. A run holds a shared lock on
// each layer that it needs.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/services/snapshot/files/tree.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::snapshot {

using LayerIds = std::vector<std::string>;  // The lowest first.

inline std::string SnapshotsFolder(const std::string& store) { return store + "/snapshots"; }
inline std::string LayersFolder(const std::string& store) { return store + "/snapshots/layers"; }
std::string FilesOfLayer(const std::string& store, const std::string& id);

// 16 random hex digits.
std::string NewId();

class Layers {
 public:
  static llvm::Expected<Layers> Read(const std::string& store, const LayerIds& ids, Ground ground);

  // What they show together. It borrows descriptors from this object.
  Tree Whole() const { return Lowest(layers_.size()); }

  struct Growth {
    LayerIds ids;  // The layers that show the tree. Only the last can be new.
    Tree whole;    // What they show.
    uint64_t new_files = 0;
    uint64_t new_bytes = 0;
  };

  // Writes what `tree` has that these layers lack, as a new layer in the folder `work`. If that
  // would make too many, the new layer also takes the place of the top ones. `name` is for errors.
  llvm::Expected<Growth> Grow(const Tree& tree, const std::string& work,
                              const std::string& name) const;

  // Reads every file, and fails unless each layer has exactly what its index says.
  llvm::Error Verify(const std::string& name) const;

 private:
  struct Layer {
    std::string id;
    UniqueFd files;
    Tree tree;
  };

  Tree Lowest(size_t count) const;
  size_t CountToKeep(const Tree& change) const;

  Ground ground_ = Ground::kHost;
  std::vector<Layer> layers_;
};

}  // namespace cordon::snapshot
