// What the host and a file operation in the sandbox say to each other, over the streams of a call.
// The sandbox answers each request, ending with Done, and exits when its input ends.
//
// A tree is sent depth first: an Entry for each name, then a file's further Data, or a folder's
// entries and a Leave. An Entry holds one name and never a path, so none can point outside the
// tree.
//
// The call server links no library, so nothing in this folder needs one.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "runtime-enforcer/protocols/files/file_requests.h"
#include "runtime-enforcer/protocols/files/file_status.h"

namespace cordon::enforcer::files {

inline constexpr size_t kDataBytes = 128 << 10;
inline constexpr size_t kMaxPathBytes = 4095;  // Also of a path within a tree.
inline constexpr size_t kMaxMessageBytes = kDataBytes + 4 * kMaxPathBytes;
inline constexpr size_t kMaxDepth = 256;  // Each level takes a descriptor on both sides.
// Both sides remember the files that have several names. Past this many, each name gets a copy.
inline constexpr size_t kMaxLinkedBytes = 32 << 20;
inline size_t CostOfLinked(const std::string& path) { return path.size() + 64; }

struct Data {
  std::string bytes;
  bool is_last = true;
};

struct Entry {
  FileStatus status;  // A hard link's `link` is the path of the earlier name, within the tree.
  bool may_be_linked = false;  // A later entry may be a hard link to this file.
  Data data;                   // The start of a file's content.
};

struct Leave {};

// In the middle of a file's content, it means that the rest will not come.
struct Failure {
  enum class Step : uint8_t {
    kFind,
    kRead,
    kWrite,
    kList,
    kMakeFolder,
    kMakeLink,
    kRemove,
    kRename,
    kLock,
    kNotRegular,
    kTooLarge,
    kTooDeep,
    // These only say what a copy has left out.
    kSpecial,
    kHidden,
    kDestination,
  };

  bool is_note() const { return step >= Step::kSpecial; }

  Step step = Step::kRead;
  int32_t error = 0;
  std::string path;  // Within the tree. Empty for the path that was asked for.
};

using TreeMessage = std::variant<Entry, Data, Leave, Failure>;

// Reads a whole file, and keeps other edits from it until the call ends.
struct Hold {
  std::string path;
};
struct SendTree {
  std::string path;
  bool follows_link = false;
  std::string leave_out;  // Within the tree.
};
// The tree's messages follow.
struct ReceiveTree {
  std::string path;
  std::string name;  // What the tree is called if `path` is a folder. Empty to merge the two.
  bool is_exact = false;
};

// A Write's content follows it as Data. A Failure outside a tree only sets the call's exit status.
using ToSandbox = std::variant<Entry, Data, Leave, Failure, Read, Hold, Write, List, Stat,
                               MakeFolder, Remove, Rename, SendTree, ReceiveTree>;

// Comes before any content, and says where the file or tree really is.
struct Placed {
  std::string path;           // Absolute and without links. Empty if it is not known.
  bool is_in_folder = false;  // A tree went to ReceiveTree's `name`.
};
// One for each regular file of a tree, in order.
struct Stored {
  int32_t error = 0;
};
struct Done {
  bool has_more = false;  // A Read stopped before the end of the file.
};

using ToHost = std::variant<Entry, Data, Leave, Failure, Placed, Stored, Done>;

// `path` within `folder`. Either may be empty.
inline std::string Beneath(const std::string& folder, const std::string& path) {
  const bool needs_slash = !folder.empty() && !path.empty() && !folder.ends_with('/');
  return folder + (needs_slash ? "/" : "") + path;
}

}  // namespace cordon::enforcer::files
