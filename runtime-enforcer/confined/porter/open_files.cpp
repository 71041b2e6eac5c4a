#include "runtime-enforcer/confined/porter/open_files.h"

#include <dirent.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "runtime-enforcer/protocols/microvm/protocol.h"

namespace cordon::enforcer::vm {
namespace {

// Whether the guest's cached content is still valid. Change times are coarse, so a recent one could
// hide a second change.
bool IsUnchanged(Node& node, int file) {
  struct stat status;
  if (::fstat(file, &status) != 0) return false;
  const bool settled = status.st_ctime + 2 < std::time(nullptr);
  const timespec before = std::exchange(node.settled, settled ? status.st_ctim : timespec{});
  return settled && before.tv_sec == status.st_ctime && before.tv_nsec == status.st_ctim.tv_nsec;
}

}  // namespace

int OpenFiles::FileOf(uint64_t handle) const {
  const auto found = handles_.find(handle);
  return found == handles_.end() ? -1 : found->second.file.get();
}

int OpenFiles::AnyFileOf(uint64_t id) {
  const Node* const node = tree_.nodes().Find(id);
  return node == nullptr || node->opens.empty() ? -1 : FileOf(node->opens.front());
}

fuse_open_out OpenFiles::Hold(uint64_t id, UniqueFd file) {
  Node& node = *tree_.nodes().Find(id);
  uint32_t flags = IsUnchanged(node, file.get()) ? FOPEN_KEEP_CACHE : 0;
  if (S_ISDIR(node.type) && node.steady) flags |= FOPEN_CACHE_DIR;
  node.opens.push_back(++last_handle_);
  handles_[last_handle_] = {std::move(file), id};
  return {last_handle_, flags};
}

FuseReply OpenFiles::Release(FuseRequest& request) {
  const auto handle = handles_.find(request.Take<fuse_release_in>().fh);
  if (handle == handles_.end()) return FuseReply::Failure(EBADF);
  if (Node* const node = tree_.nodes().Find(handle->second.node))
    std::erase(node->opens, handle->first);
  handles_.erase(handle);
  return {};
}

FuseReply OpenFiles::Read(FuseRequest& request) {
  const auto in = request.Take<fuse_read_in>();
  if (in.size > kMaxFileTransferBytes) return FuseReply::Failure(EINVAL);
  std::string bytes(in.size, '\0');
  const ssize_t count =
      ::pread(FileOf(in.fh), bytes.data(), bytes.size(), static_cast<off_t>(in.offset));
  if (count < 0) return FuseReply::Failure();
  bytes.resize(count);
  // The system's files would come from the host's cache, which `io` does not count either.
  const Node* const node = tree_.nodes().Find(handles_.at(in.fh).node);
  if (node == nullptr || !node->steady) reading_.Spend(count);
  return {0, std::move(bytes)};
}

FuseReply OpenFiles::Write(FuseRequest& request) {
  const auto in = request.Take<fuse_write_in>();
  const std::string_view bytes = request.Bytes(in.size);
  const int file = FileOf(in.fh);
  const auto offset = static_cast<off_t>(in.offset);
  if (!request.ok() || offset < 0) return FuseReply::Failure(EINVAL);
  const bool appends = (in.flags & O_APPEND) != 0 && (in.write_flags & FUSE_WRITE_CACHE) == 0;
  // Everything from the first hole on counts as new. The end of a file counts as a hole.
  uint64_t growth = bytes.size();
  if (const off_t hole = space_.bounded() && !appends ? ::lseek(file, offset, SEEK_HOLE) : -1;
      hole >= 0) {
    growth -= std::min<uint64_t>(growth, hole - offset);
  }
  // An isolated byte takes a whole block.
  struct stat before{};
  if (space_.bounded() && ::fstat(file, &before) != 0) return FuseReply::Failure();
  if (!space_.Admits(growth)) return FuseReply::Failure(ENOSPC);
  const iovec part{const_cast<char*>(bytes.data()), bytes.size()};
  const ssize_t count = ::pwritev2(file, &part, 1, offset, appends ? RWF_APPEND : 0);
  if (count < 0) return FuseReply::Failure();
  if (struct stat after; space_.bounded() && ::fstat(file, &after) == 0) {
    const blkcnt_t blocks = std::max<blkcnt_t>(after.st_blocks - before.st_blocks, 0);
    space_.Spend(std::max<uint64_t>(growth, blocks * S_BLKSIZE));
  }
  writing_.Spend(count);
  return FuseReply::Of(fuse_write_out{static_cast<uint32_t>(count)});
}

FuseReply OpenFiles::List(FuseRequest& request) {
  const auto in = request.Take<fuse_read_in>();
  const int folder = FileOf(in.fh);
  alignas(dirent64) std::array<char, 8192> buffer;
  struct stat status;
  if (::fstat(folder, &status) != 0 ||
      ::lseek(folder, static_cast<off_t>(in.offset), SEEK_SET) < 0) {
    return FuseReply::Failure();
  }
  const ssize_t size =
      ::getdents64(folder, buffer.data(), std::min<size_t>(buffer.size(), in.size));
  if (size < 0) return FuseReply::Failure();
  FuseReply reply;
  for (ssize_t at = 0; at < size;) {
    const auto* const entry = reinterpret_cast<const dirent64*>(&buffer[at]);
    at += entry->d_reclen;
    status.st_ino = entry->d_ino;
    const FuseEntry served{tree_.Describe(status).ino, static_cast<uint64_t>(entry->d_off),
                           entry->d_name, entry->d_type};
    if (!reply.AddEntry(served, in.size)) break;
  }
  return reply;
}

}  // namespace cordon::enforcer::vm
