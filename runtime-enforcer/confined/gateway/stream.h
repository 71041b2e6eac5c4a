// One TCP socket of the gateway, plain or TLS. `on_change` is called after every event, and the
// owner then reads the stream's state. No method calls back directly.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "runtime-enforcer/confined/gateway/loop.h"
#include "runtime-enforcer/confined/gateway/tls.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class Stream {
 public:
  Stream(std::function<void(std::string_view)> on_data, std::function<void()> on_change);
  ~Stream() { Close(); }

  void Attach(UniqueFd socket);

  void StartTls(std::unique_ptr<TlsSession> session, std::string_view received_so_far);

  // Data read with kBulk must be passed on at once. With kSmall it comes in small pieces and may be
  // buffered.
  enum class Pace { kBulk, kSmall };
  void Read(bool wanted, Pace pace = Pace::kBulk);
  // From now on, a long transfer may go straight to `sink` instead of to `on_data`.
  void ShortcutTo(Stream* sink) { sink_ = sink; }
  // Buffers what does not fit. The caller must pause its source while this stream is blocked.
  void Write(std::string_view bytes);
  // Like Write, but small pieces wait for Flush, so that they share a packet and a TLS record.
  void Queue(std::string_view bytes);
  void Flush();
  void EndWriting();  // Takes effect once the buffer is sent.

  void Close();
  void Abort();  // The peer sees a reset, so it cannot mistake partial data for complete.

  bool blocked() const { return !kept_.empty() || deaf_; }
  bool flushed() const { return kept_.empty(); }
  bool ended() const { return ended_; }
  // Reading has failed, or the peer has ended and takes nothing more.
  bool failed() const { return !error_.empty() || (deaf_ && ended_); }
  const std::string& error() const { return error_; }
  const TlsSession* tls() const { return tls_.get(); }

  uint64_t sent = 0;
  uint64_t received = 0;

 private:
  void OnReady();
  bool CanRead() const;
  void ReadOnce();
  bool SpliceOnce(size_t most);
  void Withhold();
  std::string_view Decrypt(std::string_view bytes);
  void WriteRaw(std::string_view bytes);
  size_t Send(std::string_view bytes);
  void Keep(std::string bytes);
  void Rearm();

  std::function<void(std::string_view)> on_data_;
  std::function<void()> on_change_;
  UniqueFd socket_;
  Trigger trigger_;
  std::unique_ptr<TlsSession> tls_;
  std::string queued_;
  std::string kept_;
  Stream* sink_ = nullptr;
  bool flowing_ = false;  // The last read was large.
  bool reading_ = false;
  Pace pace_ = Pace::kBulk;
  bool ending_ = false;
  bool ended_ = false;
  bool deaf_ = false;  // A write has failed. What the peer sent before can still be read.
  std::string error_;
};

}  // namespace cordon::enforcer
