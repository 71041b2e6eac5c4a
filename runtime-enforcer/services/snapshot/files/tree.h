// The listing of a folder's saved files, and the arithmetic of layers. Nothing here touches a file.
//
// A layer is a folder in overlayfs's format, and so is the folder that takes a sandbox's writes.
// Stack gives the one layer that would show the same as two, and Difference is its inverse.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace cordon::snapshot {

inline constexpr size_t kMaxPathBytes = 4000;  // Within a saved folder.
inline constexpr size_t kMaxEntries = 2'000'000;

// Indexes in the store hold this in packed form. If it changes, raise kIndexVersion.
struct Entry {
  enum class Type : uint8_t {
    kFile,
    kFolder,
    kLink,
    kPipe,
    kSocket,
    kRemoved,  // The host's file of this name is not shown.
    kGone,     // Only in a layer: what a lower layer has under this name no longer exists.
  };

  bool is_folder() const { return type == Type::kFolder; }
  bool exists() const { return type < Type::kRemoved; }
  bool operator==(const Entry&) const = default;

  Type type = Type::kFile;
  uint32_t mode = 0;
  int64_t seconds = 0;  // Of the last modification.
  uint32_t nanoseconds = 0;
  uint64_t size = 0;
  uint64_t used = 0;       // The size without holes.
  std::string content;     // A file's ContentDigest, or a link's text.
  bool is_opaque = false;  // A folder that shows nothing of the layers below.
  std::map<std::string, std::string> attributes;
  std::string group;  // The same for all the names of a file that has several.
};

// Where a file's content can be read.
struct Place {
  int fd = -1;          // A folder, or an archive. It is borrowed.
  std::string path;     // Within the folder. Empty for an archive.
  uint64_t offset = 0;  // Within the archive.
};

struct Item {
  Entry entry;
  Place place;
};

// By path within the folder, as in "/a/b". So each folder comes before what it holds.
using Tree = std::map<std::string, Item>;
using Listing = std::map<std::string, Entry>;

Listing ListingOf(const Tree& tree);
// `folder` has each file at its own path.
Tree TreeIn(int folder, Listing listing);

// What lies beneath the lowest layer: the host's folder for an overlay, and nothing for a tmpfs.
enum class Ground { kHost, kNothing };

Tree Stack(Tree lower, const Tree& upper, Ground ground);

// The layer that turns `before` into `after`.
Tree Difference(const Tree& before, const Tree& after);

// Whether `tree` leaves `path` to the ground: it has nothing there, and hides no folder above it.
bool ShowsGround(const Tree& tree, const std::string& path);

// The bytes that writing the tree would take.
uint64_t BytesOf(const Tree& tree);

// One line of JSON for each entry. A snapshot's digest covers this text.
std::string Describe(const Tree& tree);

// Whether a snapshot can hold an extended attribute of this name.
bool IsSavedAttribute(const std::string& name);

}  // namespace cordon::snapshot
