// Each request opens the folder that it names from the root, through no symbolic link, and acts on
// one name in it. Only regular files and folders are ever opened.
#include "runtime-enforcer/microvm/file_server.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "runtime-enforcer/launch/host_tree.h"
#include "runtime-enforcer/microvm/file_budget.h"
#include "runtime-enforcer/microvm/fuse_message.h"
#include "runtime-enforcer/microvm/node_table.h"
#include "runtime-enforcer/microvm/protocol.h"

namespace cordon::enforcer::vm {
namespace {

using Reply = FuseReply;

constexpr uint32_t kMinorVersion = 31;
constexpr uint64_t kSteadySeconds = 60;
constexpr int kOpenFlags = O_ACCMODE | O_TRUNC | O_SYNC;

// A name in an open folder.
struct Place {
  UniqueFd folder;  // If it is invalid, errno says why.
  std::string name;

  explicit operator bool() const { return static_cast<bool>(folder); }
  int at() const { return folder.get(); }
  const char* c_str() const { return name.c_str(); }
  bool Stat(struct stat& status) const {
    return folder && ::fstatat(at(), c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
  }
};

class Server final : public FileServer {
 public:
  Server(UniqueFd root, FileService service)
      : root_(std::move(root)),
        steady_(std::move(service.steady)),
        reading_(service.bytes_a_second),
        writing_(service.bytes_a_second),
        space_(service.space, std::move(service.on_full)) {
    nodes_.Find(NodeTable::kRoot)->steady = steady_["/"];
  }

  std::string Answer(std::string_view bytes) override {
    FuseRequest request(bytes);
    switch (request.header().opcode) {
      case FUSE_FORGET:
        nodes_.Forget(request.node(), request.Take<fuse_forget_in>().nlookup);
        return "";
      case FUSE_BATCH_FORGET:
        for (auto left = request.Take<fuse_batch_forget_in>().count; request.ok() && left-- > 0;) {
          const auto [node, lookups] = request.Take<fuse_forget_one>();
          nodes_.Forget(node, lookups);
        }
        return "";
      case FUSE_INTERRUPT:
        return "";
      default:
        return Dispatch(request).Encode(request.header().unique);
    }
  }

 private:
  struct Handle {
    UniqueFd file;
    uint64_t node = 0;
  };

  Reply Dispatch(FuseRequest& request) {
    switch (request.header().opcode) {
        // clang-format off
      case FUSE_INIT: return Greet(request);
      case FUSE_LOOKUP: return LookUp(request);
      case FUSE_GETATTR: return Attributes(request.node());
      case FUSE_SETATTR: return SetAttributes(request);
      case FUSE_ACCESS: return Access(request);
      case FUSE_READLINK: return ReadLink(request);
      case FUSE_STATFS: return DescribeFileSystem(request);
      case FUSE_MKDIR: case FUSE_MKNOD: case FUSE_SYMLINK: case FUSE_LINK: return Make(request);
      case FUSE_UNLINK: return Remove(request, 0);
      case FUSE_RMDIR: return Remove(request, AT_REMOVEDIR);
      case FUSE_RENAME: return Rename(request, {request.Take<fuse_rename_in>().newdir});
      case FUSE_RENAME2: return Rename(request, request.Take<fuse_rename2_in>());
      case FUSE_CREATE: return Create(request);
      case FUSE_OPEN: case FUSE_OPENDIR: return Open(request);
      case FUSE_READ: return Read(request);
      case FUSE_READDIR: return List(request);
      case FUSE_WRITE: return Write(request);
      case FUSE_FSYNC: case FUSE_FSYNCDIR:
        return Reply::Status(::fsync(FileOf(request.Take<fuse_fsync_in>().fh)));
      case FUSE_RELEASE: case FUSE_RELEASEDIR: return Release(request);
      default: return Reply::Failure(ENOSYS);  // The kernel does without, and asks no more.
        // clang-format on
    }
  }

  static Reply Greet(FuseRequest& request) {
    const auto [major, minor, readahead, flags] = request.Take<std::array<uint32_t, 4>>();
    if (major != FUSE_KERNEL_VERSION || minor < kMinorVersion) return Reply::Failure(EPROTO);
    constexpr uint32_t kWanted = FUSE_ASYNC_READ | FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES |
                                 FUSE_PARALLEL_DIROPS | FUSE_CACHE_SYMLINKS;
    return Reply::Of(fuse_init_out{.major = major,
                                   .minor = kMinorVersion,
                                   .max_readahead = readahead,
                                   .flags = flags & kWanted,
                                   .max_write = kMaxFileTransferBytes,
                                   .time_gran = 1});
  }

  Place In(uint64_t folder, std::string name) const {
    const std::optional<std::string> path = nodes_.PathOf(folder);
    errno = ESTALE;
    return {path ? OpenStrictly(root_.get(), path->c_str(), O_PATH | O_DIRECTORY) : UniqueFd(),
            std::move(name)};
  }

  // The name that comes next in the request.
  Place Named(FuseRequest& request, uint64_t folder) const {
    std::string name = request.Name();
    errno = EINVAL;
    return request.ok() ? In(folder, std::move(name)) : Place();
  }

  // Where the node is, if it still is. ESTALE makes the guest's kernel look its path up again.
  Place Locate(uint64_t id, struct stat& status) {
    const Node* const node = nodes_.Find(id);
    if (node != nullptr) {
      Place place = id == NodeTable::kRoot ? In(id, ".") : In(node->parent, node->name);
      const bool found = place.Stat(status);
      if (found && node->Is(status)) return place;
      if (!found && errno == EACCES) return {};
    }
    errno = ESTALE;
    return {};
  }

  int FileOf(uint64_t handle) const {
    const auto found = handles_.find(handle);
    return found == handles_.end() ? -1 : found->second.file.get();
  }

  int AnyFileOf(uint64_t id) {
    const Node* const node = nodes_.Find(id);
    return node == nullptr || node->opens.empty() ? -1 : FileOf(node->opens.front());
  }

  // The guest sees one device, so the host's tell their inodes apart in the top bits.
  fuse_attr Describe(const struct stat& status) {
    const uint64_t device = devices_.try_emplace(status.st_dev, devices_.size()).first->second;
    fuse_attr attributes{.ino = status.st_ino ^ (device << 48)};
    attributes.size = status.st_size;
    attributes.blocks = status.st_blocks;
    attributes.atime = status.st_atim.tv_sec;
    attributes.mtime = status.st_mtim.tv_sec;
    attributes.ctime = status.st_ctim.tv_sec;
    attributes.atimensec = status.st_atim.tv_nsec;
    attributes.mtimensec = status.st_mtim.tv_nsec;
    attributes.ctimensec = status.st_ctim.tv_nsec;
    attributes.mode = status.st_mode;
    attributes.nlink = status.st_nlink;
    attributes.uid = status.st_uid;
    attributes.gid = status.st_gid;
    attributes.rdev = status.st_rdev;
    attributes.blksize = kMaxFileTransferBytes;
    return attributes;
  }

  // Its node is 0 if the table is full.
  fuse_entry_out Enter(uint64_t parent, const std::string& name, const struct stat& status) {
    const uint64_t id = nodes_.Remember(parent, name, status);
    Node* const node = nodes_.Find(id);
    if (node == nullptr) return {};
    const auto mount = steady_.find(nodes_.PathOf(id).value_or(".").substr(1));
    node->steady = mount != steady_.end() ? mount->second : nodes_.Find(parent)->steady;
    // Elsewhere only a folder's name is cached, since what is beneath it is found by path anyway.
    const uint64_t seconds = node->steady ? kSteadySeconds : 0;
    return {.nodeid = id,
            .entry_valid = std::max<uint64_t>(seconds, S_ISDIR(status.st_mode) ? 1 : 0),
            .attr_valid = seconds,
            .attr = Describe(status)};
  }

  Reply Entry(uint64_t parent, const Place& place) {
    struct stat status;
    if (!place.Stat(status)) return Reply::Failure();
    const fuse_entry_out entry = Enter(parent, place.name, status);
    return entry.nodeid == 0 ? Reply::Failure(ENOMEM) : Reply::Of(entry);
  }

  Reply LookUp(FuseRequest& request) {
    const Place place = Named(request, request.node());
    if (!place) return Reply::Failure();
    Reply reply = Entry(request.node(), place);
    if (reply.error != ENOENT || !nodes_.Find(request.node())->steady) return reply;
    return Reply::Of(fuse_entry_out{.entry_valid = kSteadySeconds});
  }

  Reply Attributes(uint64_t id) {
    struct stat status;
    if (::fstat(AnyFileOf(id), &status) != 0 && !Locate(id, status)) return Reply::Failure();
    const Node* const node = nodes_.Find(id);
    return Reply::Of(
        fuse_attr_out{.attr_valid = node->steady ? kSteadySeconds : 0, .attr = Describe(status)});
  }

  static timespec TimeToSet(uint32_t valid, uint32_t set, uint32_t now, uint64_t seconds,
                            uint32_t nanoseconds) {
    if ((valid & set) == 0) return {0, UTIME_OMIT};
    if ((valid & now) != 0) return {0, UTIME_NOW};
    return {static_cast<time_t>(seconds), nanoseconds};
  }

  Reply SetAttributes(FuseRequest& request) {
    const auto in = request.Take<fuse_setattr_in>();
    const auto has = [&](uint32_t bits) { return (in.valid & bits) != 0; };
    const int file = has(FATTR_FH) ? FileOf(in.fh) : AnyFileOf(request.node());
    struct stat status;
    const Place place = Locate(request.node(), status);
    if (!place && file < 0) return Reply::Failure();
    const int at = place.at();
    const char* const name = place.c_str();
    if (has(FATTR_MODE)) {
      if (file < 0 && S_ISLNK(status.st_mode)) return Reply::Failure(EOPNOTSUPP);
      const mode_t mode = in.mode & ALLPERMS;
      if ((file >= 0 ? ::fchmod(file, mode) : ::fchmodat(at, name, mode, 0)) != 0)
        return Reply::Failure();
    }
    if (has(FATTR_UID | FATTR_GID) &&
        ::fchownat(file >= 0 ? file : at, file >= 0 ? "" : name, has(FATTR_UID) ? in.uid : -1,
                   has(FATTR_GID) ? in.gid : -1, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0) {
      return Reply::Failure();
    }
    if (has(FATTR_SIZE)) {
      const UniqueFd opened = has(FATTR_FH) ? UniqueFd() : OpenFile(request.node(), O_WRONLY);
      if (!has(FATTR_FH) && !opened) return Reply::Failure();
      if (::ftruncate(opened ? opened.get() : file, static_cast<off_t>(in.size)) != 0)
        return Reply::Failure();
    }
    const std::array times = {
        TimeToSet(in.valid, FATTR_ATIME, FATTR_ATIME_NOW, in.atime, in.atimensec),
        TimeToSet(in.valid, FATTR_MTIME, FATTR_MTIME_NOW, in.mtime, in.mtimensec)};
    if (has(FATTR_ATIME | FATTR_MTIME) &&
        (file >= 0 ? ::futimens(file, times.data())
                   : ::utimensat(at, name, times.data(), AT_SYMLINK_NOFOLLOW)) != 0) {
      return Reply::Failure();
    }
    return Attributes(request.node());
  }

  Reply Access(FuseRequest& request) {
    const auto mask = static_cast<int>(request.Take<fuse_access_in>().mask & (R_OK | W_OK | X_OK));
    struct stat status;
    const Place place = Locate(request.node(), status);
    if (!place) return Reply::Failure();
    return Reply::Status(
        ::faccessat(place.at(), place.c_str(), mask, AT_EACCESS | AT_SYMLINK_NOFOLLOW));
  }

  Reply ReadLink(FuseRequest& request) {
    struct stat status;
    const Place place = Locate(request.node(), status);
    std::array<char, PATH_MAX - 1> text;
    const ssize_t size =
        place ? ::readlinkat(place.at(), place.c_str(), text.data(), text.size()) : -1;
    return size < 0 ? Reply::Failure() : Reply{0, std::string(text.data(), size)};
  }

  Reply DescribeFileSystem(FuseRequest& request) {
    const std::string path = nodes_.PathOf(request.node()).value_or(".");
    const UniqueFd file = OpenStrictly(root_.get(), path.c_str(), O_PATH | O_NOFOLLOW);
    struct statfs host;
    if (!file || ::fstatfs(file.get(), &host) != 0) return Reply::Failure();
    const auto block = static_cast<uint32_t>(host.f_frsize);
    return Reply::Of(fuse_kstatfs{host.f_blocks, host.f_bfree, host.f_bavail, host.f_files,
                                  host.f_ffree, block, NAME_MAX, block});
  }

  // `make` returns 0 or sets errno.
  template <typename Maker>
  Reply MakeAt(const FuseRequest& request, const Place& place, Maker make) {
    if (!request.ok()) return Reply::Failure(EINVAL);
    if (!place) return Reply::Failure();
    if (!space_.Admits(Space::kEntryBytes)) return Reply::Failure(ENOSPC);
    if (make(place.at(), place.c_str()) != 0) return Reply::Failure();
    space_.Spend(Space::kEntryBytes);
    return Entry(request.node(), place);
  }

  Reply Make(FuseRequest& request) {
    const uint32_t opcode = request.header().opcode;
    if (opcode == FUSE_MKDIR) {
      const mode_t mode = request.Take<fuse_mkdir_in>().mode & ALLPERMS;
      return MakeAt(request, Named(request, request.node()),
                    [&](int at, const char* name) { return ::mkdirat(at, name, mode); });
    }
    if (opcode == FUSE_MKNOD) {
      const mode_t mode = request.Take<fuse_mknod_in>().mode;
      if (!S_ISREG(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode)) return Reply::Failure(EPERM);
      return MakeAt(request, Named(request, request.node()),
                    [&](int at, const char* name) { return ::mknodat(at, name, mode, 0); });
    }
    if (opcode == FUSE_SYMLINK) {
      const Place place = Named(request, request.node());
      const std::string text = request.Text();
      return MakeAt(request, place,
                    [&](int at, const char* name) { return ::symlinkat(text.c_str(), at, name); });
    }
    struct stat status;
    const Place old = Locate(request.Take<fuse_link_in>().oldnodeid, status);
    if (!old) return Reply::Failure();
    return MakeAt(request, Named(request, request.node()), [&](int at, const char* name) {
      return ::linkat(old.at(), old.c_str(), at, name, 0);
    });
  }

  Reply Remove(FuseRequest& request, int flags) {
    const Place place = Named(request, request.node());
    if (!place || ::unlinkat(place.at(), place.c_str(), flags) != 0) return Reply::Failure();
    nodes_.Unname(request.node(), place.name);
    return {};
  }

  Reply Rename(FuseRequest& request, const fuse_rename2_in& in) {
    if ((in.flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE)) != 0) return Reply::Failure(EINVAL);
    const Place from = Named(request, request.node());
    if (!from) return Reply::Failure();
    const Place to = Named(request, in.newdir);
    if (!to || ::renameat2(from.at(), from.c_str(), to.at(), to.c_str(), in.flags) != 0)
      return Reply::Failure();
    const uint64_t moved = nodes_.Unname(request.node(), from.name);
    const uint64_t replaced = nodes_.Unname(in.newdir, to.name);
    nodes_.Name(moved, in.newdir, to.name);
    if ((in.flags & RENAME_EXCHANGE) != 0) nodes_.Name(replaced, request.node(), from.name);
    return {};
  }

  // The name may have become a pipe's since it was looked at.
  static UniqueFd OpenAt(const Place& place, uint32_t flags, mode_t mode, struct stat& status) {
    UniqueFd file(::openat(place.at(), place.c_str(),
                           static_cast<int>(flags) | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                           mode));
    if (!file || ::fstat(file.get(), &status) != 0) return {};
    errno = EACCES;
    return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ? std::move(file) : UniqueFd();
  }

  UniqueFd OpenFile(uint64_t id, uint32_t flags) {
    struct stat status;
    const Place place = Locate(id, status);
    if (!place) return {};
    errno = EACCES;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return {};
    return OpenAt(place, flags & kOpenFlags, 0, status);
  }

  // Whether the guest's cache of the content is good. Change times are coarse, so one that is
  // recent may yet stand for another change.
  static bool IsUnchanged(Node& node, int file) {
    struct stat status;
    if (::fstat(file, &status) != 0) return false;
    const bool settled = status.st_ctime + 2 < std::time(nullptr);
    const timespec before = std::exchange(node.settled, settled ? status.st_ctim : timespec{});
    return settled && before.tv_sec == status.st_ctime && before.tv_nsec == status.st_ctim.tv_nsec;
  }

  fuse_open_out Hold(uint64_t id, UniqueFd file) {
    Node& node = *nodes_.Find(id);
    uint32_t flags = IsUnchanged(node, file.get()) ? FOPEN_KEEP_CACHE : 0;
    if (S_ISDIR(node.type) && node.steady) flags |= FOPEN_CACHE_DIR;
    node.opens.push_back(++last_handle_);
    handles_[last_handle_] = {std::move(file), id};
    return {last_handle_, flags};
  }

  Reply Open(FuseRequest& request) {
    UniqueFd file = OpenFile(request.node(), request.Take<fuse_open_in>().flags);
    return file ? Reply::Of(Hold(request.node(), std::move(file))) : Reply::Failure();
  }

  Reply Create(FuseRequest& request) {
    const auto in = request.Take<fuse_create_in>();
    const Place place = Named(request, request.node());
    if (!place) return Reply::Failure();
    if (!space_.Admits(Space::kEntryBytes)) return Reply::Failure(ENOSPC);
    struct stat status;
    if (place.Stat(status) && !S_ISREG(status.st_mode)) return Reply::Failure(EEXIST);
    UniqueFd file =
        OpenAt(place, (in.flags & (kOpenFlags | O_EXCL)) | O_CREAT, in.mode & ALLPERMS, status);
    if (!file) return Reply::Failure();
    space_.Spend(Space::kEntryBytes);
    const fuse_entry_out entry = Enter(request.node(), place.name, status);
    if (entry.nodeid == 0) return Reply::Failure(ENOMEM);
    return Reply::Of(entry, Hold(entry.nodeid, std::move(file)));
  }

  Reply Release(FuseRequest& request) {
    const auto handle = handles_.find(request.Take<fuse_release_in>().fh);
    if (handle == handles_.end()) return Reply::Failure(EBADF);
    if (Node* const node = nodes_.Find(handle->second.node)) std::erase(node->opens, handle->first);
    handles_.erase(handle);
    return {};
  }

  Reply Read(FuseRequest& request) {
    const auto in = request.Take<fuse_read_in>();
    if (in.size > kMaxFileTransferBytes) return Reply::Failure(EINVAL);
    std::string bytes(in.size, '\0');
    const ssize_t count =
        ::pread(FileOf(in.fh), bytes.data(), bytes.size(), static_cast<off_t>(in.offset));
    if (count < 0) return Reply::Failure();
    bytes.resize(count);
    // The system's files would come from the host's cache, which `io` does not count either.
    const Node* const node = nodes_.Find(handles_.at(in.fh).node);
    if (node == nullptr || !node->steady) reading_.Spend(count);
    return {0, std::move(bytes)};
  }

  Reply Write(FuseRequest& request) {
    const auto in = request.Take<fuse_write_in>();
    const std::string_view bytes = request.Bytes(in.size);
    const int file = FileOf(in.fh);
    const auto offset = static_cast<off_t>(in.offset);
    if (!request.ok() || offset < 0) return Reply::Failure(EINVAL);
    const bool appends = (in.flags & O_APPEND) != 0 && (in.write_flags & FUSE_WRITE_CACHE) == 0;
    // All from the first hole on counts as new, and the end of a file is a hole.
    uint64_t growth = bytes.size();
    if (const off_t hole = space_.bounded() && !appends ? ::lseek(file, offset, SEEK_HOLE) : -1;
        hole >= 0) {
      growth -= std::min<uint64_t>(growth, hole - offset);
    }
    // A byte far from the others takes a whole block.
    struct stat before{};
    if (space_.bounded() && ::fstat(file, &before) != 0) return Reply::Failure();
    if (!space_.Admits(growth)) return Reply::Failure(ENOSPC);
    const iovec part{const_cast<char*>(bytes.data()), bytes.size()};
    const ssize_t count = ::pwritev2(file, &part, 1, offset, appends ? RWF_APPEND : 0);
    if (count < 0) return Reply::Failure();
    if (struct stat after; space_.bounded() && ::fstat(file, &after) == 0) {
      const blkcnt_t blocks = std::max<blkcnt_t>(after.st_blocks - before.st_blocks, 0);
      space_.Spend(std::max<uint64_t>(growth, blocks * S_BLKSIZE));
    }
    writing_.Spend(count);
    return Reply::Of(fuse_write_out{static_cast<uint32_t>(count)});
  }

  Reply List(FuseRequest& request) {
    const auto in = request.Take<fuse_read_in>();
    const int folder = FileOf(in.fh);
    alignas(dirent64) std::array<char, 8192> buffer;
    struct stat status;
    if (::fstat(folder, &status) != 0 ||
        ::lseek(folder, static_cast<off_t>(in.offset), SEEK_SET) < 0) {
      return Reply::Failure();
    }
    const ssize_t size =
        ::getdents64(folder, buffer.data(), std::min<size_t>(buffer.size(), in.size));
    if (size < 0) return Reply::Failure();
    Reply reply;
    for (ssize_t at = 0; at < size;) {
      const auto* const entry = reinterpret_cast<const dirent64*>(&buffer[at]);
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      const size_t end = reply.body.size() + FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + name.size());
      if (end > in.size) break;
      status.st_ino = entry->d_ino;
      reply.body += Reply::Of(Describe(status).ino, entry->d_off,
                              static_cast<uint32_t>(name.size()), uint32_t{entry->d_type})
                        .body;
      reply.body.append(name).resize(end);
    }
    return reply;
  }

  UniqueFd root_;
  std::map<std::string, bool> steady_;
  Pace reading_;
  Pace writing_;
  Space space_;
  NodeTable nodes_;
  std::map<uint64_t, Handle> handles_;
  uint64_t last_handle_ = 0;
  std::map<dev_t, uint64_t> devices_;
};

}  // namespace

std::unique_ptr<FileServer> MakeFileServer(UniqueFd root, FileService service) {
  return std::make_unique<Server>(std::move(root), std::move(service));
}

}  // namespace cordon::enforcer::vm
