// Parses each request, and answers those about names and attributes.
#include "runtime-enforcer/confined/porter/file_server.h"

#include <fcntl.h>
#include <sys/statfs.h>

#include <array>
#include <cstdio>
#include <map>

#include "runtime-enforcer/confined/porter/open_files.h"
#include "runtime-enforcer/os/fuse_message.h"
#include "runtime-enforcer/os/movable_folder.h"
#include "runtime-enforcer/protocols/microvm/fuse_relay.h"
#include "runtime-enforcer/protocols/microvm/protocol.h"

namespace cordon::enforcer::vm {
namespace {

// Whatever the guest asks, no file on the host becomes set-id.
constexpr mode_t kPlainModes = ALLPERMS & ~(S_ISUID | S_ISGID);

using Reply = FuseReply;

constexpr uint32_t kMinorVersion = 31;

class Server final : public FileServer {
 public:
  Server(UniqueFd root, FileService service)
      : tree_(std::move(root), std::move(service.steady)),
        space_(service.space, std::move(service.on_full)),
        files_(tree_, space_, service.bytes_a_second),
        ask_([this, ask = std::move(service.ask)](NameQuestion question) {
          question.cause = cause_;
          return ask(question);
        }) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  std::string Answer(std::string_view bytes) override {
    FuseRequest request(bytes);
    cause_ = request.header().pid;
    switch (request.header().opcode) {
      case FUSE_FORGET:
        tree_.nodes().Forget(request.node(), request.Take<fuse_forget_in>().nlookup);
        return "";
      case FUSE_BATCH_FORGET:
        for (auto left = request.Take<fuse_batch_forget_in>().count; request.ok() && left-- > 0;) {
          const auto [node, lookups] = request.Take<fuse_forget_one>();
          tree_.nodes().Forget(node, lookups);
        }
        return "";
      case FUSE_INTERRUPT:
        return "";
      default:
        const Reply reply = Dispatch(request);
        return request.header().unique == kWantsNoReply ? ""
                                                        : reply.Encode(request.header().unique);
    }
  }

 private:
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
      case FUSE_READDIR: return files_.List(request);
      case FUSE_WRITE: return files_.Write(request);
      case FUSE_FSYNC: case FUSE_FSYNCDIR:
        return Reply::Status(::fsync(files_.FileOf(request.Take<fuse_fsync_in>().fh)));
      case FUSE_RELEASE: case FUSE_RELEASEDIR: 
        guarded_.erase(FuseRequest(request).Take<fuse_release_in>().fh);
        return files_.Release(request);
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

  // The name that comes next in the request.
  Place Named(FuseRequest& request, uint64_t folder) const {
    std::string name = request.Name();
    errno = EINVAL;
    return request.ok() ? tree_.In(folder, std::move(name)) : Place();
  }

  Reply Entry(uint64_t parent, const Place& place) {
    struct stat status;
    if (!place.Stat(status)) return Reply::Failure();
    const fuse_entry_out entry = tree_.Enter(parent, place.name, status);
    return entry.nodeid == 0 ? Reply::Failure(ENOMEM) : Reply::Of(entry);
  }

  Reply LookUp(FuseRequest& request) {
    const Place place = Named(request, request.node());
    if (!place) return Reply::Failure();
    Reply reply = Entry(request.node(), place);
    if (reply.error != ENOENT || !tree_.nodes().Find(request.node())->steady) return reply;
    return Reply::Of(fuse_entry_out{.entry_valid = kSteadySeconds});
  }

  Reply Attributes(uint64_t id) {
    struct stat status;
    if (::fstat(files_.AnyFileOf(id), &status) != 0 && !tree_.Locate(id, status))
      return Reply::Failure();
    const Node* const node = tree_.nodes().Find(id);
    return Reply::Of(fuse_attr_out{.attr_valid = node->steady ? kSteadySeconds : 0,
                                   .attr = tree_.Describe(status)});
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
    const int file = has(FATTR_FH) ? files_.FileOf(in.fh) : files_.AnyFileOf(request.node());
    struct stat status;
    const Place place = tree_.Locate(request.node(), status);
    if (!place && file < 0) return Reply::Failure();
    if (const auto result = place ? ask_({NameCall::kAlter, place.path}).result : std::nullopt)
      return Reply::Failure(*result);
    const int at = place.at();
    const char* const name = place.c_str();
    if (has(FATTR_MODE)) {
      if (file < 0 && S_ISLNK(status.st_mode)) return Reply::Failure(EOPNOTSUPP);
      if (file >= 0 && ::fstat(file, &status) != 0) return Reply::Failure();
      const mode_t mode = in.mode & (kPlainModes | (S_ISDIR(status.st_mode) ? S_ISGID : 0));
      if ((file >= 0 ? ::fchmod(file, mode) : ::fchmodat(at, name, mode, 0)) != 0)
        return Reply::Failure();
    }
    if (has(FATTR_UID | FATTR_GID) &&
        ::fchownat(file >= 0 ? file : at, file >= 0 ? "" : name, has(FATTR_UID) ? in.uid : -1,
                   has(FATTR_GID) ? in.gid : -1, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0) {
      return Reply::Failure();
    }
    if (has(FATTR_SIZE)) {
      const UniqueFd opened = has(FATTR_FH) ? UniqueFd() : tree_.Open(request.node(), O_WRONLY);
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
    const Place place = tree_.Locate(request.node(), status);
    if (!place) return Reply::Failure();
    return Reply::Status(
        ::faccessat(place.at(), place.c_str(), mask, AT_EACCESS | AT_SYMLINK_NOFOLLOW));
  }

  Reply ReadLink(FuseRequest& request) {
    struct stat status;
    const Place place = tree_.Locate(request.node(), status);
    std::array<char, PATH_MAX - 1> text;
    const ssize_t size =
        place ? ::readlinkat(place.at(), place.c_str(), text.data(), text.size()) : -1;
    return size < 0 ? Reply::Failure() : Reply{0, std::string(text.data(), size)};
  }

  Reply DescribeFileSystem(FuseRequest& request) {
    const UniqueFd file = tree_.ReferTo(request.node());
    struct statfs host;
    if (!file || ::fstatfs(file.get(), &host) != 0) return Reply::Failure();
    const auto block = static_cast<uint32_t>(host.f_frsize);
    return Reply::Of(fuse_kstatfs{host.f_blocks, host.f_bfree, host.f_bavail, host.f_files,
                                  host.f_ffree, block, NAME_MAX, block});
  }

  // `make` returns 0 or sets errno.
  template <typename Maker>
  Reply MakeAt(const FuseRequest& request, const Place& place, const NameQuestion& question,
               Maker make) {
    if (!request.ok()) return Reply::Failure(EINVAL);
    if (!place) return Reply::Failure();
    if (!space_.Admits(Space::kEntryBytes)) return Reply::Failure(ENOSPC);
    if (const auto result = ask_(question).result) return Reply::Failure(*result);
    if (make(place.at(), place.c_str()) != 0) return Reply::Failure();
    space_.Spend(Space::kEntryBytes);
    return Entry(request.node(), place);
  }

  Reply Make(FuseRequest& request) {
    const uint32_t opcode = request.header().opcode;
    if (opcode == FUSE_MKDIR) {
      const mode_t mode = request.Take<fuse_mkdir_in>().mode & ALLPERMS;
      const Place place = Named(request, request.node());
      return MakeAt(request, place, {NameCall::kMakeFolder, place.path},
                    [&](int at, const char* name) { return ::mkdirat(at, name, mode); });
    }
    if (opcode == FUSE_MKNOD) {
      const mode_t mode = request.Take<fuse_mknod_in>().mode;
      if (!S_ISREG(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode)) return Reply::Failure(EPERM);
      const Place place = Named(request, request.node());
      return MakeAt(request, place, {NameCall::kCreate, place.path}, [&](int at, const char* name) {
        return ::mknodat(at, name, mode & (S_IFMT | kPlainModes), 0);
      });
    }
    if (opcode == FUSE_SYMLINK) {
      const Place place = Named(request, request.node());
      const std::string text = request.Text();
      return MakeAt(request, place, {NameCall::kMakeSymlink, place.path},
                    [&](int at, const char* name) { return ::symlinkat(text.c_str(), at, name); });
    }
    struct stat status;
    const Place old = tree_.Locate(request.Take<fuse_link_in>().oldnodeid, status);
    if (!old) return Reply::Failure();
    const Place place = Named(request, request.node());
    return MakeAt(
        request, place, {NameCall::kLink, old.path, place.path},
        [&](int at, const char* name) { return ::linkat(old.at(), old.c_str(), at, name, 0); });
  }

  Reply Remove(FuseRequest& request, int flags) {
    const Place place = Named(request, request.node());
    if (!place) return Reply::Failure();
    const auto result =
        ask_({flags == 0 ? NameCall::kRemove : NameCall::kRemoveFolder, place.path}).result;
    if (result.value_or(0) != 0) return Reply::Failure(*result);
    if (!result && ::unlinkat(place.at(), place.c_str(), flags) != 0) return Reply::Failure();
    tree_.nodes().Unname(request.node(), place.name);
    return {};
  }

  // The guest itself refuses a rename between its mounts, so EXDEV comes from an overlay.
  bool RenameOnHost(const Place& from, const Place& to, unsigned flags) {
    const auto rename = [&] {
      return ::renameat2(from.at(), from.c_str(), to.at(), to.c_str(), flags) == 0;
    };
    if (rename()) return true;
    if (errno != EXDEV) return false;
    const auto make_movable = [&](const Place& folder) {
      MakeMovable(folder.at(), folder.name, [&](const std::string& within) {
        const NameAnswer answer = ask_({NameCall::kRead, folder.path + "/" + within});
        return answer.result || answer.only_inode;
      });
    };
    make_movable(from);
    if ((flags & RENAME_EXCHANGE) != 0) make_movable(to);
    return rename();
  }

  Reply Rename(FuseRequest& request, const fuse_rename2_in& in) {
    if ((in.flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE)) != 0) return Reply::Failure(EINVAL);
    const Place from = Named(request, request.node());
    if (!from) return Reply::Failure();
    const Place to = Named(request, in.newdir);
    if (!to) return Reply::Failure();
    const auto result = ask_({NameCall::kRename, from.path, to.path, in.flags}).result;
    if (result.value_or(0) != 0) return Reply::Failure(*result);
    if (!result && !RenameOnHost(from, to, in.flags)) return Reply::Failure();
    const uint64_t moved = tree_.nodes().Unname(request.node(), from.name);
    const uint64_t replaced = tree_.nodes().Unname(in.newdir, to.name);
    tree_.nodes().Name(moved, in.newdir, to.name);
    if ((in.flags & RENAME_EXCHANGE) != 0) tree_.nodes().Name(replaced, request.node(), from.name);
    return {};
  }

  Reply Open(FuseRequest& request) {
    const uint32_t flags = request.Take<fuse_open_in>().flags;
    struct stat status;
    const Place place = tree_.Locate(request.node(), status);
    if (!place) return Reply::Failure();
    const bool writes = (flags & (O_ACCMODE | O_TRUNC)) != O_RDONLY;
    const NameAnswer answer = ask_({writes ? NameCall::kWrite : NameCall::kRead, place.path});
    if (answer.result) return Reply::Failure(*answer.result);
    UniqueFd file = tree_.Open(request.node(), flags);
    return file ? Reply::Of(Hold(request.node(), std::move(file), place, answer))
                : Reply::Failure();
  }

  fuse_open_out Hold(uint64_t node, UniqueFd file, const Place& place, const NameAnswer& answer) {
    const fuse_open_out handle = files_.Hold(node, std::move(file));
    if (answer.only_inode) guarded_[handle.fh] = place.path;
    return handle;
  }

  // It asks after the read, because the host may put a secret in the file at any time.
  Reply Read(FuseRequest& request) {
    const auto guarded = guarded_.find(FuseRequest(request).Take<fuse_read_in>().fh);
    Reply reply = files_.Read(request);
    if (guarded == guarded_.end()) return reply;
    struct stat status;
    const bool may_read = ::fstat(files_.FileOf(guarded->first), &status) == 0 &&
                          ask_({NameCall::kRead, guarded->second}).only_inode == status.st_ino;
    return may_read ? reply : Reply::Failure(EACCES);
  }

  Reply Create(FuseRequest& request) {
    const auto in = request.Take<fuse_create_in>();
    const Place place = Named(request, request.node());
    if (!place) return Reply::Failure();
    if (!space_.Admits(Space::kEntryBytes)) return Reply::Failure(ENOSPC);
    struct stat status;
    if (place.Stat(status) && !S_ISREG(status.st_mode)) return Reply::Failure(EEXIST);
    const NameAnswer answer =
        ask_({(in.flags & O_EXCL) != 0 ? NameCall::kCreate : NameCall::kWriteOrCreate, place.path});
    if (answer.result) return Reply::Failure(*answer.result);
    UniqueFd file =
        place.Open((in.flags & (kOpenFlags | O_EXCL)) | O_CREAT, in.mode & kPlainModes, status);
    if (!file) return Reply::Failure();
    space_.Spend(Space::kEntryBytes);
    const fuse_entry_out entry = tree_.Enter(request.node(), place.name, status);
    if (entry.nodeid == 0) return Reply::Failure(ENOMEM);
    return Reply::Of(entry, Hold(entry.nodeid, std::move(file), place, answer));
  }

  ServedTree tree_;
  Space space_;
  OpenFiles files_;
  std::function<NameAnswer(const NameQuestion&)> ask_;
  uint32_t cause_ = 0;                       // Of the request at hand.
  std::map<uint64_t, std::string> guarded_;  // The handles of files with hidden names.
};

}  // namespace

std::unique_ptr<FileServer> MakeFileServer(UniqueFd root, FileService service) {
  return std::make_unique<Server>(std::move(root), std::move(service));
}

}  // namespace cordon::enforcer::vm
