#include "runtime-enforcer/services/snapshot/files/write.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <set>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/services/snapshot/files/content.h"
#include "support/paths.h"

namespace cordon::snapshot {
namespace {

class TreeWriter {
 public:
  TreeWriter(int top, std::string name, IfChanged if_changed)
      : top_(top), name_(name == "/" ? "" : std::move(name)), if_changed_(if_changed) {}

  llvm::Error Run(const Tree& tree) {
    for (const auto& [path, item] : tree) CORDON_TRY(Make(path, item));
    // Last, and the deepest first, because a folder's mode may forbid using it.
    for (const auto& [path, item] : llvm::reverse(tree)) {
      if (item.entry.is_folder()) CORDON_TRY(FinishFolder(path, item.entry));
    }
    return llvm::Error::success();
  }

 private:
  llvm::Error Unless(bool done, const std::string& path) const {
    return done ? llvm::Error::success() : SysError("make a copy of", name_ + path);
  }

  static std::array<timespec, 2> TimesOf(const Entry& entry) {
    const timespec time{entry.seconds, entry.nanoseconds};
    return {time, time};
  }

  llvm::Error Make(const std::string& path, const Item& item) {
    using Type = Entry::Type;
    if (const std::string above = ParentOf(path); above != parent_path_) {
      parent_ = OpenWithin(top_, above, O_PATH | O_DIRECTORY);
      parent_path_ = above;
    }
    CORDON_TRY(Unless(static_cast<bool>(parent_), path));
    const int at = parent_.get();
    const std::string leaf = LeafOf(path);
    const Entry& entry = item.entry;
    switch (entry.type) {
      case Type::kFile:
        return MakeFile(leaf, path, item);
      case Type::kFolder:
        return Unless(::mkdirat(at, leaf.c_str(), S_IRWXU) == 0 || errno == EEXIST, path);
      case Type::kRemoved:
      case Type::kGone:
        has_removals_.insert(parent_path_);
        return Unless(::mknodat(at, leaf.c_str(), S_IFCHR, 0) == 0, path);
      case Type::kLink:
        CORDON_TRY(Unless(::symlinkat(entry.content.c_str(), at, leaf.c_str()) == 0, path));
        break;
      case Type::kPipe:
      case Type::kSocket:
        CORDON_TRY(Unless(
            ::mknodat(at, leaf.c_str(), entry.type == Type::kPipe ? S_IFIFO : S_IFSOCK, 0) == 0 &&
                ::fchmodat(at, leaf.c_str(), entry.mode, 0) == 0,
            path));
    }
    return Unless(::utimensat(at, leaf.c_str(), TimesOf(entry).data(), AT_SYMLINK_NOFOLLOW) == 0,
                  path);
  }

  llvm::Error MakeFile(const std::string& leaf, const std::string& path, const Item& item) {
    const Entry& entry = item.entry;
    if (!entry.group.empty()) {
      const auto [first, is_first] = groups_.try_emplace(entry.group, path.substr(1), &entry);
      if (const auto& [other, shared] = first->second; !is_first && *shared == entry)
        return Unless(::linkat(top_, other.c_str(), parent_.get(), leaf.c_str(), 0) == 0, path);
    }
    const UniqueFd file(
        ::openat(parent_.get(), leaf.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    CORDON_TRY(Unless(static_cast<bool>(file), path));
    uint64_t end = 0;
    bool has_room = true;
    llvm::Error error = ReadContent(item, name_ + path, [&](uint64_t at, std::string_view bytes) {
      for (end = at; has_room && !bytes.empty();) {
        const ssize_t count =
            ::pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(end));
        has_room = count > 0;
        end += std::max<ssize_t>(count, 0);
        bytes.remove_prefix(std::max<ssize_t>(count, 0));
      }
      return Unless(has_room, path);
    });
    if (error && (if_changed_ == IfChanged::kFail || !has_room)) return error;
    llvm::consumeError(std::move(error));
    return Unless(
        (end == entry.size || ::ftruncate(file.get(), static_cast<off_t>(entry.size)) == 0) &&
            Resemble(file.get(), entry),
        path);
  }

  llvm::Error FinishFolder(const std::string& path, const Entry& entry) const {
    const UniqueFd folder = OpenWithin(top_, path, O_RDONLY | O_DIRECTORY);
    const auto mark = [&](const char* name, std::string_view value) {
      return ::fsetxattr(folder.get(), name, value.data(), value.size(), 0) == 0;
    };
    // Overlayfs lists a removal as a file if only one layer has the folder, unless it has an
    // origin.
    return Unless(folder && (!entry.is_opaque || mark("user.overlay.opaque", "y")) &&
                      (!has_removals_.contains(path) || mark("user.overlay.origin", "")) &&
                      Resemble(folder.get(), entry),
                  path);
  }

  static bool Resemble(int file, const Entry& entry) {
    // In reverse, because an access list sets the mode, and `user.` attributes need a writable
    // file.
    for (const auto& [name, value] : llvm::reverse(entry.attributes)) {
      if (::fsetxattr(file, name.c_str(), value.data(), value.size(), 0) != 0) return false;
    }
    return ::fchmod(file, entry.mode) == 0 && ::futimens(file, TimesOf(entry).data()) == 0;
  }

  int top_;
  std::string name_;
  IfChanged if_changed_;
  std::string parent_path_;
  UniqueFd parent_;
  std::set<std::string> has_removals_;
  std::map<std::string, std::pair<std::string, const Entry*>> groups_;  // The first name of each.
};

}  // namespace

llvm::Error Write(const Tree& tree, int folder, const std::string& name, IfChanged if_changed) {
  return TreeWriter(folder, name, if_changed).Run(tree);
}

}  // namespace cordon::snapshot
