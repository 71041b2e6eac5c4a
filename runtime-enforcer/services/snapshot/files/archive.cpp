#include "runtime-enforcer/services/snapshot/files/archive.h"

#include <sys/stat.h>

#include <algorithm>

#include <climits>

#include "runtime-enforcer/services/snapshot/files/content.h"
#include "support/packing.h"
#include "support/paths.h"

namespace cordon::snapshot {
namespace {

constexpr size_t kPartBytes = 256 << 10;
constexpr uint64_t kMaxTableBytes = uint64_t{512} << 20;

struct Table {
  std::map<std::string, Listing> folders;
  std::map<std::string, uint64_t> offsets;  // By digest.
};

bool IsText(const std::string& text, size_t most) {
  return !text.empty() && text.size() <= most && text.find('\0') == std::string::npos;
}

// Whether a walk of a tmpfs could have found this.
bool IsSound(const Listing& listing, const std::string& path, const Entry& entry) {
  if (!IsText(path, kMaxPathBytes) || path == "/" || path[0] != '/' || Normalised(path) != path)
    return false;
  const auto parent = listing.find(ParentOf(path));
  const bool is_file = entry.type == Entry::Type::kFile;
  const uint32_t modes = ACCESSPERMS | S_ISVTX | (entry.is_folder() ? S_ISGID : 0);
  return (ParentOf(path) == "/" || (parent != listing.end() && parent->second.is_folder())) &&
         entry.exists() && !entry.is_opaque && (entry.mode & ~modes) == 0 &&
         entry.nanoseconds < 1'000'000'000 && entry.size <= (is_file ? INT64_MAX : 0) &&
         entry.used <= entry.size && (is_file || entry.group.empty()) &&
         (is_file || entry.type == Entry::Type::kLink ? IsText(entry.content, PATH_MAX)
                                                      : entry.content.empty()) &&
         std::ranges::all_of(
             entry.attributes,
             [&](const auto& attribute) {
               return (is_file || entry.is_folder()) && IsText(attribute.first, XATTR_NAME_MAX) &&
                      IsSavedAttribute(attribute.first);
             });
}

bool ReadTable(int archive, Table& table) {
  struct stat status;
  uint64_t size = 0;
  if (::fstat(archive, &status) != 0 || status.st_size < static_cast<off_t>(sizeof size))
    return false;
  const uint64_t end = status.st_size - sizeof size;
  if (!ReadAt(archive, end, &size, sizeof size) || size > std::min(end, kMaxTableBytes))
    return false;
  std::string packed(size, '\0');
  return ReadAt(archive, end - size, packed.data(), size) && Unpack(packed, table);
}

}  // namespace

llvm::Error WriteArchive(const Folders& folders, const std::set<std::string>& omitted,
                         llvm::function_ref<llvm::Error(std::string_view)> sink) {
  std::string part;
  uint64_t written = 0;
  const auto put = [&](std::string_view bytes) -> llvm::Error {
    written += bytes.size();
    for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), kPartBytes / 2))) {
      part += bytes.substr(0, kPartBytes / 2);
      if (part.size() >= kPartBytes) CORDON_TRY(sink(std::exchange(part, {})));
    }
    return llvm::Error::success();
  };
  const auto put_piece = [&](uint64_t offset, std::string_view bytes) {
    return put(Pack(PieceHeader{offset, bytes.size()}).append(bytes));
  };
  Table table;
  for (const auto& [folder, tree] : folders) {
    table.folders[folder] = ListingOf(tree);
    for (const auto& [path, item] : tree) {
      if (item.entry.type != Entry::Type::kFile || omitted.contains(item.entry.content) ||
          !table.offsets.emplace(item.entry.content, written).second) {
        continue;
      }
      CORDON_TRY(ReadContent(item, Normalised(folder + path), put_piece));
      CORDON_TRY(put_piece(0, {}));
    }
  }
  const std::string packed = Pack(table);
  CORDON_TRY(put(packed + Pack(uint64_t{packed.size()})));
  return sink(part);
}

llvm::Expected<Folders> ReadArchive(int archive, const std::map<std::string, Place>& known) {
  const auto damaged = [] { return MakeError("the archive of the private folders is damaged"); };
  Table table;
  if (!ReadTable(archive, table)) return damaged();
  Folders folders;
  for (const auto& [folder, listing] : table.folders) {
    if (listing.size() > kMaxEntries) return damaged();
    Tree& tree = folders[folder];
    for (const auto& [path, entry] : listing) {
      if (!IsSound(listing, path, entry)) return damaged();
      Place& place = tree.emplace_hint(tree.end(), path, Item{entry})->second.place;
      if (entry.type != Entry::Type::kFile) continue;
      if (const auto sent = table.offsets.find(entry.content); sent != table.offsets.end()) {
        place = {archive, "", sent->second};
      } else if (const auto had = known.find(entry.content); had != known.end()) {
        place = had->second;
      } else {
        return damaged();
      }
    }
  }
  return folders;
}

std::map<std::string, Place> ContentsOf(const Folders& folders) {
  std::map<std::string, Place> places;
  for (const auto& [folder, tree] : folders) {
    for (const auto& [path, item] : tree) {
      if (item.entry.type == Entry::Type::kFile) places.emplace(item.entry.content, item.place);
    }
  }
  return places;
}

}  // namespace cordon::snapshot
