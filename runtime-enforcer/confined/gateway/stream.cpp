// Every stream reads into one large buffer and passes it straight on, so a connection holds memory
// only while its reader is behind. A long relay goes through one shared pipe, and is not copied.
#include "runtime-enforcer/confined/gateway/stream.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "runtime-enforcer/confined/gateway/hold.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kLargeRead = 256 << 10;
// Once all streams together buffer this much, each reads only a little at a time.
constexpr size_t kKeptBudget = 16 << 20;
constexpr size_t kSmallRead = 8 << 10;
constexpr int kPipeBytes = 1 << 20;
constexpr ssize_t kFlowingBytes = 32 << 10;

std::array<char, kLargeRead> read_buffer;
std::array<char, kLargeRead + 2 * kTlsRecordBytes> plain_buffer;
std::string wire_buffer;
size_t all_kept = 0;

// Both ends are -1 on failure, and then every splice fails.
std::array<int, 2> MakePipe() {
  std::array<int, 2> ends{-1, -1};
  if (::pipe2(ends.data(), O_NONBLOCK) == 0) ::fcntl(ends[1], F_SETPIPE_SZ, kPipeBytes);
  return ends;
}

}  // namespace

Stream::Stream(std::function<void(std::string_view)> on_data, std::function<void()> on_change)
    : on_data_(std::move(on_data)),
      on_change_(std::move(on_change)),
      trigger_([this] { OnReady(); }) {}

void Stream::Attach(UniqueFd socket) {
  Close();
  socket_ = std::move(socket);
}

void Stream::StartTls(std::unique_ptr<TlsSession> session, std::string_view received_so_far) {
  tls_ = std::move(session);
  Decrypt(received_so_far);  // No data can come before our side of the handshake.
}

void Stream::Read(bool wanted, Pace pace) {
  pace_ = pace;
  reading_ = wanted;
  Rearm();
}

void Stream::Write(std::string_view bytes) {
  if (bytes.empty() || !socket_ || ending_) return;
  if (!tls_) return WriteRaw(bytes);
  wire_buffer.clear();
  tls_->Send(bytes, wire_buffer);
  if (error_.empty()) error_ = tls_->error();
  WriteRaw(wire_buffer);
}

void Stream::Queue(std::string_view bytes) {
  if (bytes.size() >= kFlowingBytes) {
    Flush();
    return Write(bytes);
  }
  queued_ += bytes;
  if (queued_.size() >= kLargeRead) Flush();
}

void Stream::Flush() { Write(std::exchange(queued_, {})); }

void Stream::EndWriting() {
  Flush();
  if (!socket_ || std::exchange(ending_, true)) return;
  if (tls_) {
    std::string wire;
    tls_->End(wire);
    WriteRaw(wire);
  }
  if (kept_.empty()) ::shutdown(socket_.get(), SHUT_WR);
}

void Stream::Close() {
  trigger_.Stop();
  socket_.Reset();
  tls_.reset();
  queued_.clear();
  Keep({});
  reading_ = ending_ = ended_ = deaf_ = false;
  error_.clear();
}

void Stream::Abort() {
  const linger at_once{1, 0};
  if (socket_) ::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  Close();
}

void Stream::OnReady() {
  if (!kept_.empty()) {
    if (const size_t size = Send(kept_); size > 0) Keep(kept_.substr(size));
    if (kept_.empty() && ending_) ::shutdown(socket_.get(), SHUT_WR);
  }
  if (CanRead()) ReadOnce();
  on_change_();
  Rearm();
}

// Replies to a peer's handshake messages are buffered too, so stop reading from a peer that does
// not read them.
bool Stream::CanRead() const {
  return reading_ && !ended_ && error_.empty() && (!tls_ || kept_.size() < 4 * kLargeRead);
}

void Stream::Withhold() { error_ = "the workload may have read a hidden file"; }

// False if a plain read should be tried instead, which also finds the end of the stream.
bool Stream::SpliceOnce(size_t most) {
  if (!flowing_ || sink_ == nullptr || tls_ || sink_->tls_ || sink_->blocked() ||
      all_kept >= kKeptBudget)
    return false;
  static const std::array<int, 2> pipe = MakePipe();
  const ssize_t size = ::splice(socket_.get(), nullptr, pipe[1], nullptr, most, SPLICE_F_NONBLOCK);
  if (size < 0 && errno == ECONNRESET) error_ = std::strerror(errno);
  if (size <= 0) return !error_.empty();
  if (!MayForward()) {
    Withhold();  // The bytes stay in the pipe, and no later read gets this far.
    return true;
  }
  received += size;
  flowing_ = size >= kFlowingBytes;
  const ssize_t moved = std::max<ssize_t>(
      ::splice(pipe[0], nullptr, sink_->socket_.get(), nullptr, size, SPLICE_F_NONBLOCK), 0);
  sink_->sent += moved;
  if (moved == size) return true;
  std::string rest(size - moved, '\0');
  CORDON_CHECK(::read(pipe[0], rest.data(), rest.size()) == std::ssize(rest),
               "the shared pipe is left empty");
  sink_->Keep(std::move(rest));
  sink_->Rearm();
  return true;
}

void Stream::ReadOnce() {
  const size_t most = SafeToRead(socket_.get(), kPipeBytes);
  if (most == 0 || SpliceOnce(most)) return;
  const size_t room = pace_ == Pace::kBulk && all_kept < kKeptBudget ? kLargeRead : kSmallRead;
  const ssize_t size = ::recv(socket_.get(), read_buffer.data(), std::min(room, most), 0);
  if (size < 0 && errno != EAGAIN) error_ = std::strerror(errno);
  ended_ = size == 0;
  if (size <= 0) return;
  if (!MayForward()) return Withhold();
  received += size;
  flowing_ = size >= kFlowingBytes;
  const std::string_view bytes(read_buffer.data(), size);
  if (!tls_) return on_data_(bytes);
  if (const std::string_view plain = Decrypt(bytes); !plain.empty()) on_data_(plain);
}

std::string_view Stream::Decrypt(std::string_view bytes) {
  std::string wire;
  const size_t size = tls_->Receive(bytes, plain_buffer, wire);
  ended_ = tls_->ended();
  error_ = tls_->error();
  WriteRaw(wire);
  return {plain_buffer.data(), size};
}

void Stream::WriteRaw(std::string_view bytes) {
  if (kept_.empty() && !bytes.empty()) bytes.remove_prefix(Send(bytes));
  if (bytes.empty()) return;
  Keep(kept_ + std::string(bytes));
  Rearm();
}

// Returns how many bytes were sent or discarded.
size_t Stream::Send(std::string_view bytes) {
  const ssize_t size = deaf_ ? -1 : ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (size >= 0) {
    sent += size;
    return size;
  }
  deaf_ = deaf_ || errno != EAGAIN;
  return deaf_ ? bytes.size() : 0;
}

void Stream::Keep(std::string bytes) {
  all_kept += bytes.size() - kept_.size();
  kept_.swap(bytes);
}

void Stream::Rearm() {
  if (socket_) trigger_.Watch(socket_.get(), CanRead(), !kept_.empty());
}

}  // namespace cordon::enforcer
