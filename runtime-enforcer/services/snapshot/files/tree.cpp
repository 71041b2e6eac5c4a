#include "runtime-enforcer/services/snapshot/files/tree.h"

#include <set>

#include <llvm/ADT/iterator_range.h>
#include <llvm/Support/MathExtras.h>

#include "audit/journal/json_writer.h"
#include "support/paths.h"

namespace cordon::snapshot {
namespace {

// '0' is the character after '/'.
template <typename Map>
auto Beneath(Map& tree, const std::string& folder) {
  return llvm::make_range(tree.lower_bound(folder + "/"), tree.lower_bound(folder + "0"));
}

}  // namespace

Listing ListingOf(const Tree& tree) {
  Listing listing;
  for (const auto& [path, item] : tree) listing.emplace_hint(listing.end(), path, item.entry);
  return listing;
}

Tree TreeIn(int folder, Listing listing) {
  Tree tree;
  for (auto& [path, entry] : listing)
    tree.emplace_hint(tree.end(), path, Item{std::move(entry), {folder, path}});
  return tree;
}

Tree Stack(Tree lower, const Tree& upper, Ground ground) {
  for (const auto& [path, item] : upper) {
    const auto [at, is_new] = lower.try_emplace(path);
    const Entry& old = at->second.entry;
    const Entry& next = item.entry;
    if (old.is_folder() && (!next.is_folder() || next.is_opaque)) {
      const auto hidden = Beneath(lower, path);
      lower.erase(hidden.begin(), hidden.end());
    }
    // Beneath an opaque folder the mark changes nothing. All there get it, so that equal trees are
    // equal.
    const auto is_in_opaque = [&lower, folder = ParentOf(path)] {
      const auto parent = lower.find(folder);
      return parent != lower.end() && parent->second.entry.is_opaque;
    };
    const bool is_opaque =
        ground == Ground::kHost && next.is_folder() &&
        (next.is_opaque || (is_new ? is_in_opaque() : !old.is_folder() || old.is_opaque));
    at->second = item;
    at->second.entry.is_opaque = is_opaque;
    if (next.type == Entry::Type::kGone || (!next.exists() && ground == Ground::kNothing))
      lower.erase(at);
  }
  return lower;
}

Tree Difference(const Tree& before, const Tree& after) {
  Tree layer;
  const auto add_folders_above = [&](const std::string& path) {
    for (std::string at = ParentOf(path); at != "/" && !layer.contains(at); at = ParentOf(at))
      layer.emplace(at, after.at(at)).first->second.entry.is_opaque = false;
  };
  std::set<std::string> replaced;  // Folders in which nothing of `before` shows.
  for (const auto& [path, item] : after) {
    const auto found = replaced.contains(ParentOf(path)) ? before.end() : before.find(path);
    const Entry* const old = found == before.end() ? nullptr : &found->second.entry;
    if (old != nullptr && *old == item.entry) continue;
    add_folders_above(path);
    Entry& entry = layer.emplace(path, item).first->second.entry;
    if (old != nullptr && old->is_opaque) entry.is_opaque = false;
    if (entry.is_folder() && (old == nullptr || entry.is_opaque)) replaced.insert(path);
  }
  for (const auto& [path, item] : before) {
    if (after.contains(path)) continue;
    const std::string folder = ParentOf(path);
    const auto parent = after.find(folder);
    const bool stays = parent != after.end() && parent->second.entry.is_folder();
    if (folder != "/" && (!stays || replaced.contains(folder))) continue;
    add_folders_above(path);
    layer[path].entry.type = Entry::Type::kGone;
  }
  return layer;
}

bool ShowsGround(const Tree& tree, const std::string& path) {
  for (std::string at = path; at != "/"; at = ParentOf(at)) {
    const auto found = tree.find(at);
    if (found == tree.end()) continue;
    if (at == path || !found->second.entry.is_folder() || found->second.entry.is_opaque)
      return false;
  }
  return true;
}

uint64_t BytesOf(const Tree& tree) {
  uint64_t bytes = 0;
  std::map<std::string, const Entry*> groups;
  for (const auto& [path, item] : tree) {
    const Entry& entry = item.entry;
    if (!entry.group.empty()) {
      const auto [first, is_first] = groups.emplace(entry.group, &entry);
      if (!is_first && *first->second == entry) continue;
    }
    bytes = llvm::SaturatingAdd(bytes, entry.used);
  }
  return bytes;
}

std::string Describe(const Tree& tree) {
  std::string text;
  for (const auto& [path, item] : tree) {
    const Entry& entry = item.entry;
    std::string line;
    audit::JsonWriter(line)
        .BeginObject()
        .String("path", path)
        .Number("type", static_cast<int64_t>(entry.type))
        .Number("mode", entry.mode)
        .Number("seconds", entry.seconds)
        .Number("nanoseconds", entry.nanoseconds)
        .Number("size", static_cast<int64_t>(entry.size))
        .String("content", entry.content)
        .Bool("opaque", entry.is_opaque)
        .StringMap("attributes", entry.attributes)
        .EndObject();
    text.append(line).push_back('\n');
  }
  return text;
}

// Overlayfs would obey its own attributes. It spells a workload's attribute of such a name with the
// prefix twice.
bool IsSavedAttribute(const std::string& name) {
  if (name.starts_with("user.overlay.")) return name.starts_with("user.overlay.overlay.");
  return name.starts_with("user.") || name.starts_with("system.posix_acl_");
}

}  // namespace cordon::snapshot
