#include "runtime-enforcer/services/image/layer.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <array>
#include <memory>

#include <climits>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "support/folders.h"
#include "support/text.h"

namespace cordon::image {
namespace {

constexpr uint64_t kMaxEntries = 5'000'000;
constexpr uint64_t kMaxBytes = uint64_t{64} << 30;
constexpr std::string_view kWhiteout = ".wh.";
constexpr std::string_view kOpaque = ".wh..wh..opq";

llvm::Error ReaderError(archive* reader) {
  const char* const text = ::archive_error_string(reader);
  return MakeError("it is not a sound tar archive: " + Printable(text != nullptr ? text : ""));
}

llvm::Expected<std::string> CleanPath(const char* written) {
  const llvm::StringRef text = written != nullptr ? written : "";
  if (text.size() >= PATH_MAX) return SysError("unpack", text.take_front(64), ENAMETOOLONG);
  llvm::SmallVector<llvm::StringRef> names;
  text.split(names, '/', -1, /*KeepEmpty=*/false);
  std::string path = "/";
  for (const llvm::StringRef name : names) {
    if (name == "..") return MakeError("the path " + Quoted(text) + " has '..' in it");
    if (name != ".") path = ChildOf(path, name.str());
  }
  return path;
}

// The sandbox's only user owns every file, and must be able to read it and to remove the cache.
mode_t ModeOf(archive_entry* entry, mode_t least) {
  return (::archive_entry_perm(entry) & ACCESSPERMS) | least;
}

}  // namespace

llvm::Error LayerExtractor::AddLayer(int tar) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(::archive_read_new(),
                                                           ::archive_read_free);
  if (::archive_read_support_filter_gzip(reader.get()) != ARCHIVE_OK ||
      ::archive_read_support_filter_zstd(reader.get()) != ARCHIVE_OK ||
      ::archive_read_support_format_tar(reader.get()) != ARCHIVE_OK ||
      ::archive_read_support_format_empty(reader.get()) != ARCHIVE_OK ||
      ::archive_read_open_fd(reader.get(), tar, size_t{1} << 16) != ARCHIVE_OK) {
    return ReaderError(reader.get());
  }
  added_.clear();
  while (true) {
    archive_entry* entry = nullptr;
    const int status = ::archive_read_next_header(reader.get(), &entry);
    if (status == ARCHIVE_EOF) return llvm::Error::success();
    // libarchive warns about a name that the C locale cannot represent, but returns its bytes.
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return ReaderError(reader.get());
    const auto size = static_cast<uint64_t>(::archive_entry_size(entry));
    if (++entries_ > kMaxEntries || size > kMaxBytes - bytes_)
      return MakeError("the image unpacks to more than 64 GiB or 5,000,000 files");
    bytes_ += size;
    CORDON_TRY(AddEntry(reader.get(), entry));
  }
}

UniqueFd LayerExtractor::OpenFolder(const std::string& path) const {
  return OpenStrictly(root_.get(), path.c_str(), O_PATH | O_DIRECTORY,
                      RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

llvm::Expected<UniqueFd> LayerExtractor::MakeFolders(const std::string& path) {
  if (UniqueFd folder = OpenFolder(path)) return folder;
  if (errno != ENOENT || path == "/") return SysError("unpack into", path);
  CORDON_ASSIGN(const UniqueFd parent, MakeFolders(ParentOf(path)));
  if (::mkdirat(parent.get(), LeafOf(path).c_str(), 0755) == 0) {
    if (UniqueFd folder = OpenFolder(path)) return folder;
  }
  return SysError("unpack into", path);
}

llvm::Error LayerExtractor::RemoveLower(const std::string& path) {
  const UniqueFd parent = OpenFolder(ParentOf(path));
  if (!parent) return llvm::Error::success();
  if (!added_.contains(path)) return RemoveTree(LeafOf(path), parent.get());
  const bool is_folder(OpenStrictly(parent.get(), LeafOf(path).c_str(), O_PATH | O_DIRECTORY));
  return is_folder ? RemoveLowerWithin(path) : llvm::Error::success();
}

llvm::Error LayerExtractor::RemoveLowerWithin(const std::string& folder) {
  CORDON_ASSIGN(const auto entries, ListFolder(".", OpenFolder(folder).get()));
  for (const FolderEntry& entry : entries) CORDON_TRY(RemoveLower(ChildOf(folder, entry.name)));
  return llvm::Error::success();
}

llvm::Error LayerExtractor::AddEntry(archive* reader, archive_entry* entry) {
  CORDON_ASSIGN(const std::string path, CleanPath(::archive_entry_pathname(entry)));
  if (path == "/") return llvm::Error::success();
  const std::string name = LeafOf(path);
  const std::string folder = ParentOf(path);
  if (name.starts_with(kWhiteout) && name != kOpaque) {
    const std::string gone = name.substr(kWhiteout.size());
    if (gone.empty() || gone == "." || gone == "..")
      return MakeError("the whiteout " + Quoted(path) + " names no file");
    return RemoveLower(ChildOf(folder, gone));
  }
  CORDON_ASSIGN(const UniqueFd parent, MakeFolders(folder));
  for (std::string above = path; added_.insert(above).second;) above = ParentOf(above);
  if (name == kOpaque) return RemoveLowerWithin(folder);

  const char* const existing = ::archive_entry_hardlink(entry);
  const mode_t type = existing != nullptr ? 0 : ::archive_entry_filetype(entry);
  struct stat old;
  if (type == AE_IFDIR && ::fstatat(parent.get(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0 &&
      S_ISDIR(old.st_mode)) {
    return ::fchmodat(parent.get(), name.c_str(), ModeOf(entry, S_IRWXU), 0) == 0
               ? llvm::Error::success()
               : SysError("unpack", path);
  }
  CORDON_TRY(RemoveTree(name, parent.get()));
  if (existing != nullptr) {
    CORDON_ASSIGN(const std::string clean, CleanPath(existing));
    return Link(clean, parent.get(), path);
  }
  if (type == AE_IFREG) return WriteFile(reader, entry, parent.get(), path);
  const char* const text = ::archive_entry_symlink(entry);
  if ((type == AE_IFDIR && ::mkdirat(parent.get(), name.c_str(), ModeOf(entry, S_IRWXU)) != 0) ||
      (type == AE_IFLNK &&
       ::symlinkat(text != nullptr ? text : "", parent.get(), name.c_str()) != 0)) {
    return SysError("unpack", path);
  }
  return llvm::Error::success();
}

llvm::Error LayerExtractor::Link(const std::string& existing, int parent, const std::string& path) {
  const UniqueFd from = OpenFolder(ParentOf(existing));
  if (from && ::linkat(from.get(), LeafOf(existing).c_str(), parent, LeafOf(path).c_str(), 0) == 0)
    return llvm::Error::success();
  return SysError("link " + Quoted(path) + " to", existing);
}

llvm::Error LayerExtractor::WriteFile(archive* reader, archive_entry* entry, int parent,
                                      const std::string& path) {
  const UniqueFd file(::openat(parent, LeafOf(path).c_str(),
                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, ModeOf(entry, S_IRUSR)));
  if (!file) return SysError("unpack", path);
  if (::archive_read_data_into_fd(reader, file.get()) != ARCHIVE_OK) {
    const int error = ::archive_errno(reader);
    return error == ENOSPC || error == EDQUOT ? SysError("unpack", path, error)
                                              : ReaderError(reader);
  }
  // Python and make use a file's time to decide whether files derived from it are stale.
  const timespec time{::archive_entry_mtime(entry), ::archive_entry_mtime_nsec(entry)};
  if (::ftruncate(file.get(), ::archive_entry_size(entry)) != 0 ||
      ::futimens(file.get(), std::array{time, time}.data()) != 0) {
    return SysError("unpack", path);
  }
  return llvm::Error::success();
}

}  // namespace cordon::image
