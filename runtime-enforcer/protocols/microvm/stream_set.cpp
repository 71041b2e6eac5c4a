#include "runtime-enforcer/protocols/microvm/stream_set.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include <climits>

namespace cordon::enforcer::vm {
namespace {

constexpr size_t kWindowBytes = 256 << 10;
constexpr size_t kChunkBytes = 64 << 10;

bool IsWritable(int fd) {
  pollfd watched{fd, POLLOUT};
  return ::poll(&watched, 1, 0) > 0;
}

}  // namespace

void StreamSet::AddSource(Stream stream, UniqueFd fd) {
  At(stream) = {.role = End::Role::kSource, .fd = std::move(fd), .room = kWindowBytes};
  WatchSource(stream);
}

void StreamSet::AddSink(Stream stream, UniqueFd fd) {
  struct stat status;
  const bool can_block = (::fcntl(fd.get(), F_GETFL) & O_NONBLOCK) == 0 &&
                         (::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode));
  At(stream) = {.role = End::Role::kSink, .fd = std::move(fd), .can_block = can_block};
}

void StreamSet::Close(End& end) {
  loop_.Unwatch(end.fd.get());
  end.fd.Reset();
  end.pending.clear();
}

void StreamSet::CloseSource(Stream stream) { Close(At(stream)); }

void StreamSet::WatchSource(Stream stream) {
  const End& end = At(stream);
  if (!end.fd || end.room == 0) return loop_.Unwatch(end.fd.get());
  loop_.Watch(end.fd.get(), POLLIN, [this, stream] { return Collect(stream).takeError(); });
}

// Says whether there was anything to read.
llvm::Expected<bool> StreamSet::Collect(Stream stream) {
  End& end = At(stream);
  std::array<char, kChunkBytes> buffer;
  const ssize_t count = ::read(end.fd.get(), buffer.data(), std::min(end.room, buffer.size()));
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (count <= 0) {
    Close(end);
    CORDON_TRY(send_(NoMoreData{stream}));
    return false;
  }
  end.room -= count;
  if (end.room == 0) WatchSource(stream);
  CORDON_TRY(send_(Data{stream, std::string(buffer.data(), count)}));
  return true;
}

llvm::Expected<bool> StreamSet::DrainSources() {
  bool all = true;
  for (size_t i = 0; i < ends_.size(); ++i) {
    End& end = ends_.at(i);
    while (end.role == End::Role::kSource && end.fd && end.room > 0) {
      CORDON_ASSIGN(const bool came, Collect(static_cast<Stream>(i)));
      if (!came) Close(end);
    }
    all = all && (end.role != End::Role::kSource || !end.fd);
  }
  return all;
}

// To a blocking descriptor it writes only as much as poll has promised will fit.
llvm::Error StreamSet::Deliver(Stream stream) {
  End& end = At(stream);
  std::string_view rest = end.pending;
  while (!rest.empty() && (!end.can_block || IsWritable(end.fd.get()))) {
    const size_t size = end.can_block ? std::min<size_t>(rest.size(), PIPE_BUF) : rest.size();
    const ssize_t count = ::write(end.fd.get(), rest.data(), size);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (count < 0) {
      const int error = errno;
      Close(end);
      if (error != EPIPE && error != ECONNRESET && error != EIO)
        return SysError("write", "the workload's output", error);
      return send_(NoMoreRoom{stream});  // The writer gets SIGPIPE, as it would without the relay.
    }
    rest.remove_prefix(count);
  }
  end.delivered += end.pending.size() - rest.size();
  end.unreported += end.pending.size() - rest.size();
  end.pending.erase(0, end.pending.size() - rest.size());
  if (!end.pending.empty()) {
    loop_.Watch(end.fd.get(), POLLOUT, [this, stream] { return Deliver(stream); });
  } else if (end.finished) {
    Close(end);
  } else {
    loop_.Unwatch(end.fd.get());
  }
  if (end.unreported < kChunkBytes) return llvm::Error::success();
  return send_(Room{stream, static_cast<uint32_t>(std::exchange(end.unreported, 0))});
}

llvm::Expected<bool> StreamSet::Take(const Packet& packet) {
  if (const auto* const data = std::get_if<Data>(&packet)) {
    End& end = At(data->stream);
    if (end.role != End::Role::kSink || end.finished ||
        end.pending.size() + data->bytes.size() > kWindowBytes) {
      return kFromGuest.Violation();
    }
    if (!end.fd) return true;
    end.pending += data->bytes;
    CORDON_TRY(Deliver(data->stream));
  } else if (const auto* const last = std::get_if<NoMoreData>(&packet)) {
    End& end = At(last->stream);
    if (end.role != End::Role::kSink) return kFromGuest.Violation();
    end.finished = true;
    if (end.fd) CORDON_TRY(Deliver(last->stream));
  } else if (const auto* const room = std::get_if<Room>(&packet)) {
    End& end = At(room->stream);
    end.room += room->bytes;
    if (end.role != End::Role::kSource || end.room > kWindowBytes) return kFromGuest.Violation();
    WatchSource(room->stream);
  } else if (const auto* const gone = std::get_if<NoMoreRoom>(&packet)) {
    if (At(gone->stream).role != End::Role::kSource) return kFromGuest.Violation();
    CloseSource(gone->stream);
  } else {
    return false;
  }
  return true;
}

}  // namespace cordon::enforcer::vm
