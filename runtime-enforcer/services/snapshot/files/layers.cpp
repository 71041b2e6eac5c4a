#include "runtime-enforcer/services/snapshot/files/layers.h"

#include <fcntl.h>
#include <sys/random.h>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/services/snapshot/files/content.h"
#include "runtime-enforcer/services/snapshot/files/walk.h"
#include "runtime-enforcer/services/snapshot/files/write.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/packing.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::snapshot {
namespace {

constexpr uint32_t kIndexVersion = 1;
constexpr size_t kMaxIndexBytes = size_t{4} << 30;

uint64_t CostOf(const Tree& tree) { return BytesOf(tree) + tree.size() * kBlockBytes; }

// What a copy on the disk need not share with its entry. A file system may round a time.
Entry AsOnDisk(Entry entry) {
  if (entry.type == Entry::Type::kGone) entry.type = Entry::Type::kRemoved;
  entry.seconds = 0;
  entry.nanoseconds = 0;
  entry.group.clear();
  return entry;
}

}  // namespace

std::string FilesOfLayer(const std::string& store, const std::string& id) {
  return LayersFolder(store) + "/" + id + "/files";
}

std::string NewId() {
  std::array<uint8_t, 8> bytes{};
  CORDON_CHECK(::getentropy(bytes.data(), bytes.size()) == 0, "the kernel has random bytes");
  return llvm::toHex(bytes, /*LowerCase=*/true);
}

llvm::Expected<Layers> Layers::Read(const std::string& store, const LayerIds& ids, Ground ground) {
  Layers layers;
  layers.ground_ = ground;
  for (const std::string& id : ids) {
    const std::string folder = FilesOfLayer(store, id);
    UniqueFd files = OpenStrictly(AT_FDCWD, folder.c_str(), O_PATH | O_DIRECTORY);
    if (!files) return SysError("open", folder);
    const std::string index = ChildOf(ParentOf(folder), "index");
    CORDON_ASSIGN(const std::string packed, audit::ReadRegularFile(index, kMaxIndexBytes));
    uint32_t version = 0;
    Listing listing;
    if (!Unpack(packed, version, listing) || version != kIndexVersion)
      return MakeError(Quoted(index) + " is damaged, or from a later version of Cordon");
    Tree tree = TreeIn(files.get(), std::move(listing));
    layers.layers_.push_back({id, std::move(files), std::move(tree)});
  }
  return layers;
}

Tree Layers::Lowest(size_t count) const {
  Tree tree;
  for (size_t i = 0; i < count; ++i) tree = Stack(std::move(tree), layers_[i].tree, ground_);
  return tree;
}

// A layer is written again only with others that together are about as large, so a long chain of
// small snapshots never copies a large layer beneath them.
size_t Layers::CountToKeep(const Tree& change) const {
  size_t count = layers_.size();
  if (count < enforcer::kMaxSavedLayers) return count;
  uint64_t cost = CostOf(change);
  do {
    cost += CostOf(layers_[--count].tree);
  } while (count > 0 && CostOf(layers_[count - 1].tree) <= 2 * cost);
  return count;
}

llvm::Expected<Layers::Growth> Layers::Grow(const Tree& tree, const std::string& work,
                                            const std::string& name) const {
  if (tree.empty()) return Growth();
  Tree below = Whole();
  Tree change = Difference(below, tree);
  const size_t kept = change.empty() ? layers_.size() : CountToKeep(change);
  if (kept < layers_.size()) {
    below = Lowest(kept);
    change = Difference(below, tree);
  }
  Growth growth{.whole = Stack(std::move(below), change, ground_),
                .new_files = change.size(),
                .new_bytes = BytesOf(change)};
  for (size_t i = 0; i < kept; ++i) growth.ids.push_back(layers_[i].id);
  if (change.empty()) return growth;

  const std::string layer = ChildOf(work, growth.ids.emplace_back(NewId()));
  CORDON_TRY(MakeDirectories(layer + "/files", audit::kFolderMode));
  const UniqueFd files = OpenStrictly(AT_FDCWD, (layer + "/files").c_str(), O_PATH | O_DIRECTORY);
  CORDON_TRY(Write(change, files.get(), name));
  CORDON_TRY(
      ReplaceFile(layer + "/index", Pack(kIndexVersion, ListingOf(change)), audit::kFileMode));
  return growth;
}

llvm::Error Layers::Verify(const std::string& name) const {
  for (const Layer& layer : layers_) {
    CORDON_ASSIGN(const Tree found, Walk(layer.files.get(), {.name = name, .is_layer = true}));
    const auto agree = [](const auto& one, const auto& other) {
      return one.first == other.first && AsOnDisk(one.second.entry) == AsOnDisk(other.second.entry);
    };
    const auto [saved, there] = std::ranges::mismatch(layer.tree, found, agree);
    if (saved == layer.tree.end() && there == found.end()) continue;
    const bool is_extra =
        saved == layer.tree.end() || (there != found.end() && there->first < saved->first);
    return MakeError("the store's copy of " +
                     Quoted(Normalised(name + (is_extra ? there->first : saved->first))) +
                     " is not what was saved");
  }
  return llvm::Error::success();
}

}  // namespace cordon::snapshot
