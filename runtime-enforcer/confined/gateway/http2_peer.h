// One side of an HTTP/2 connection, through nghttp2, whose header only http2_peer.cpp sees. It
// turns frames into the parts of messages and back, and does no I/O.
//
// A peer may send on a stream only as much as its window, until Release opens that again. So what
// the gateway keeps for a slow reader is bounded, and one slow stream does not stop the others.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <string_view>

#include "runtime-enforcer/confined/gateway/http_part.h"

struct nghttp2_session;

namespace cordon::enforcer {

inline constexpr uint32_t kMaxStreamsPerConnection = 256;

class Http2Peer {
 public:
  using StreamId = int32_t;
  // Of RFC 9113, section 7. A peer may send others.
  enum class Code : uint32_t { kNone = 0, kInternal = 2, kRefused = 7, kCancel = 8 };
  enum class Role { kClient, kServer };  // What the peer is.

  // These run during Receive and Send, and must neither call those nor destroy the peer.
  struct Callbacks {
    std::function<void(StreamId, HttpPart)> on_part;
    std::function<void(StreamId, const HttpHead&)> on_too_long;   // Instead of a head or an end.
    std::function<void(StreamId, const HttpHead&)> on_malformed;  // nghttp2 has reset the stream.
    std::function<void(StreamId, Code)> on_closed;
    std::function<void(std::string_view)> write;
    std::function<bool()> blocked;
  };

  Http2Peer(Role role, Callbacks callbacks);
  Http2Peer(const Http2Peer&) = delete;
  Http2Peer& operator=(const Http2Peer&) = delete;
  ~Http2Peer();

  void Receive(std::string_view bytes);
  void Send();

  // For a server that has_room. The other parts follow through Pass.
  StreamId Request(const HttpHead& head, std::string_view scheme);
  // These do nothing for a stream that has closed.
  void Pass(StreamId id, const HttpPart& part);
  void Release(StreamId id);
  void Reset(StreamId id, Code code);
  void ResetOnceSent(StreamId id, Code code);
  size_t unsent(StreamId id) const;

  void GoAway();  // The streams that are open may finish.

  bool greeted() const { return greeted_; }  // Its SETTINGS have come.
  bool going_away() const;
  bool has_room() const;
  bool has_unsent() const;
  bool idle() const { return streams_.empty(); }
  bool backlogged() const;  // It sends faster than it reads our answers.
  bool finished() const;
  const std::string& error() const { return error_; }

  static std::string Describe(Code code);

 private:
  struct Glue;  // nghttp2's callbacks.

  struct Stream {
    Stream() = default;
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream();

    HttpFields fields;  // Of the block that is being read.
    size_t field_bytes = 0;
    bool has_head = false;
    size_t interims = 0;
    size_t unreleased = 0;
    size_t since_growth = 0;
    size_t growth = 0;  // Of its window.

    std::list<std::string> pieces;  // To be sent.
    size_t sent_of_first = 0;
    size_t unsent = 0;
    bool ending = false;
    HttpFields trailers;
    bool end_sent = false;
    std::optional<Code> reset;
  };

  Stream* Find(StreamId id);
  void OnFields(StreamId id, Stream& stream, bool ends);
  void Grow(StreamId id, Stream& stream);

  Callbacks callbacks_;
  nghttp2_session* session_ = nullptr;
  std::map<StreamId, Stream> streams_;
  bool greeted_ = false;
  bool said_go_away_ = false;
  bool broken_ = false;
  std::string error_;
};

}  // namespace cordon::enforcer
