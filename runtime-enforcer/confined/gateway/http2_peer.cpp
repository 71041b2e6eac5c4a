#include "runtime-enforcer/confined/gateway/http2_peer.h"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <vector>

#include "runtime-enforcer/confined/gateway/http2_fields.h"
#include "support/error.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kFirstWindow = NGHTTP2_INITIAL_WINDOW_SIZE;
constexpr size_t kLargestWindow = 16 << 20;
constexpr int32_t kConnectionWindow = 1 << 30;  // Only the streams' windows hold a peer back.
constexpr size_t kFrameBytes = 16 << 10;
constexpr size_t kFrameHeaderBytes = 9;
constexpr size_t kPseudoFields = 4;
constexpr size_t kMaxInterimReplies = 16;
constexpr size_t kMaxQueuedFrames = 1024;

// Windows grow only within this. What is unsent counts too, as it outlives the window that let it
// in.
constexpr size_t kSharedBytes = 64 << 20;

size_t shared_in_use = 0;

std::string_view AsText(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// The pairs point into `fields`, which nghttp2 copies.
std::vector<nghttp2_nv> AsPairs(HttpFields& fields) {
  std::vector<nghttp2_nv> pairs;
  for (auto& [name, value] : fields) {
    pairs.push_back({reinterpret_cast<uint8_t*>(name.data()),
                     reinterpret_cast<uint8_t*>(value.data()), name.size(), value.size()});
  }
  return pairs;
}

bool EndsStream(const nghttp2_frame* frame) {
  return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
         (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

Http2Peer::Stream::~Stream() { shared_in_use -= growth + unsent; }

struct Http2Peer::Glue {
  static Http2Peer& Of(void* peer) { return *static_cast<Http2Peer*>(peer); }

  static int OnBeginFields(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* peer) {
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
      Of(peer).streams_.try_emplace(frame->hd.stream_id);
    return 0;
  }

  static int OnField(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name,
                     size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                     void* peer) {
    Stream* const stream = Of(peer).Find(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    stream->field_bytes += name_size + value_size;
    if (stream->fields.size() >= kMaxFields + kPseudoFields) stream->field_bytes += kMaxHeadBytes;
    if (stream->field_bytes <= kMaxHeadBytes)
      stream->fields.emplace_back(AsText(name, name_size), AsText(value, value_size));
    return 0;
  }

  static int OnData(nghttp2_session* session, uint8_t /*flags*/, StreamId id, const uint8_t* bytes,
                    size_t size, void* peer) {
    ::nghttp2_session_consume_connection(session, size);
    if (Stream* const stream = Of(peer).Find(id)) {
      stream->unreleased += size;
      Of(peer).callbacks_.on_part(id, HttpPart::Body(AsText(bytes, size)));
    }
    return 0;
  }

  static int OnFrame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* peer) {
    Http2Peer& self = Of(peer);
    self.greeted_ = self.greeted_ || frame->hd.type == NGHTTP2_SETTINGS;
    const StreamId id = frame->hd.stream_id;
    Stream* const stream = self.Find(id);
    if (stream == nullptr) return 0;
    if (frame->hd.type == NGHTTP2_HEADERS) {
      self.OnFields(id, *stream, EndsStream(frame));
    } else if (EndsStream(frame)) {
      self.callbacks_.on_part(id, HttpPart::End({}));
    }
    return 0;
  }

  static int OnFrameSent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* peer) {
    Http2Peer& self = Of(peer);
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR)
      self.error_ = "broken HTTP/2: " + Describe(static_cast<Code>(frame->goaway.error_code));
    Stream* const stream = self.Find(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    stream->end_sent = stream->end_sent || EndsStream(frame);
    if (frame->hd.type == NGHTTP2_RST_STREAM &&
        frame->rst_stream.error_code == NGHTTP2_PROTOCOL_ERROR)
      self.callbacks_.on_malformed(frame->hd.stream_id, HeadOfHttp2(std::move(stream->fields)));
    return 0;
  }

  // Without this, a stream whose head or trailers cannot be sent would wait for ever.
  static int OnFrameNotSent(nghttp2_session* /*session*/, const nghttp2_frame* frame, int /*error*/,
                            void* peer) {
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat != NGHTTP2_HCAT_REQUEST)
      Of(peer).Reset(frame->hd.stream_id, Code::kInternal);
    return 0;
  }

  static int OnClosed(nghttp2_session* /*session*/, StreamId id, uint32_t code, void* peer) {
    if (Of(peer).streams_.erase(id) > 0) Of(peer).callbacks_.on_closed(id, static_cast<Code>(code));
    return 0;
  }

  static ssize_t Write(nghttp2_session* /*session*/, const uint8_t* bytes, size_t size,
                       int /*flags*/, void* peer) {
    if (Of(peer).callbacks_.blocked()) return NGHTTP2_ERR_WOULDBLOCK;
    Of(peer).callbacks_.write(AsText(bytes, size));
    return static_cast<ssize_t>(size);
  }

  // Says how long the next DATA frame is. WriteData then sends it from where it lies.
  static ssize_t PlanData(nghttp2_session* session, StreamId id, uint8_t* /*buffer*/, size_t room,
                          uint32_t* flags, nghttp2_data_source* /*source*/, void* peer) {
    Stream* const stream = Of(peer).Find(id);
    if (stream == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (stream->unsent == 0 && !stream->ending) return NGHTTP2_ERR_DEFERRED;
    const size_t size = std::min(room, stream->unsent);
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream->ending && size == stream->unsent) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
      if (!stream->trailers.empty()) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        const std::vector<nghttp2_nv> pairs = AsPairs(stream->trailers);
        if (::nghttp2_submit_trailer(session, id, pairs.data(), pairs.size()) != 0)
          return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
      }
    }
    return static_cast<ssize_t>(size);
  }

  static int WriteData(nghttp2_session* /*session*/, nghttp2_frame* frame, const uint8_t* header,
                       size_t size, nghttp2_data_source* /*source*/, void* peer) {
    Http2Peer& self = Of(peer);
    Stream* const stream = self.Find(frame->hd.stream_id);
    if (stream == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (self.callbacks_.blocked()) return NGHTTP2_ERR_WOULDBLOCK;
    self.callbacks_.write(AsText(header, kFrameHeaderBytes));
    stream->unsent -= size;
    shared_in_use -= size;
    while (size > 0) {
      const std::string& first = stream->pieces.front();
      const std::string_view slice = std::string_view(first).substr(stream->sent_of_first, size);
      self.callbacks_.write(slice);
      size -= slice.size();
      stream->sent_of_first += slice.size();
      if (stream->sent_of_first < first.size()) continue;
      stream->pieces.pop_front();
      stream->sent_of_first = 0;
    }
    return 0;
  }

  static constexpr nghttp2_data_provider kBody{.read_callback = PlanData};

  static nghttp2_session* NewSession(Role role, Http2Peer* peer) {
    nghttp2_session_callbacks* calls = nullptr;
    nghttp2_option* options = nullptr;
    CORDON_CHECK(
        ::nghttp2_session_callbacks_new(&calls) == 0 && ::nghttp2_option_new(&options) == 0,
        "there is memory");
    ::nghttp2_session_callbacks_set_on_begin_headers_callback(calls, OnBeginFields);
    ::nghttp2_session_callbacks_set_on_header_callback(calls, OnField);
    ::nghttp2_session_callbacks_set_on_data_chunk_recv_callback(calls, OnData);
    ::nghttp2_session_callbacks_set_on_frame_recv_callback(calls, OnFrame);
    ::nghttp2_session_callbacks_set_on_frame_send_callback(calls, OnFrameSent);
    ::nghttp2_session_callbacks_set_on_frame_not_send_callback(calls, OnFrameNotSent);
    ::nghttp2_session_callbacks_set_on_stream_close_callback(calls, OnClosed);
    ::nghttp2_session_callbacks_set_send_callback(calls, Write);
    ::nghttp2_session_callbacks_set_send_data_callback(calls, WriteData);
    ::nghttp2_option_set_no_auto_window_update(options, 1);
    ::nghttp2_option_set_no_closed_streams(options, 1);
    ::nghttp2_option_set_max_send_header_block_length(options, 8 * kMaxHeadBytes);
    // A secret must not share a compression table with fields that the workload chooses.
    if (role == Role::kServer) ::nghttp2_option_set_max_deflate_dynamic_table_size(options, 0);
    nghttp2_session* session = nullptr;
    const auto make =
        role == Role::kServer ? ::nghttp2_session_client_new2 : ::nghttp2_session_server_new2;
    CORDON_CHECK(make(&session, calls, peer, options) == 0, "there is memory");
    ::nghttp2_option_del(options);
    ::nghttp2_session_callbacks_del(calls);
    return session;
  }
};

Http2Peer::Http2Peer(Role role, Callbacks callbacks)
    : callbacks_(std::move(callbacks)), session_(Glue::NewSession(role, this)) {
  const std::array<nghttp2_settings_entry, 3> settings = {{
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreamsPerConnection},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, 2 * kMaxHeadBytes},  // It counts 32 more for a field.
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
  }};
  ::nghttp2_submit_settings(session_, 0, settings.data(), role == Role::kServer ? 3 : 2);
  ::nghttp2_session_set_local_window_size(session_, 0, 0, kConnectionWindow);
}

Http2Peer::~Http2Peer() { ::nghttp2_session_del(session_); }

Http2Peer::Stream* Http2Peer::Find(StreamId id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : &found->second;
}

void Http2Peer::Receive(std::string_view bytes) {
  if (broken_) return;
  const ssize_t result = ::nghttp2_session_mem_recv(
      session_, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  broken_ = result < 0;
  if (broken_) error_ = std::string("broken HTTP/2: ") + ::nghttp2_strerror(result);
}

void Http2Peer::OnFields(StreamId id, Stream& stream, bool ends) {
  HttpHead head = HeadOfHttp2(std::exchange(stream.fields, {}));
  if (std::exchange(stream.field_bytes, 0) > kMaxHeadBytes) {
    stream.has_head = true;
    return callbacks_.on_too_long(id, head);
  }
  if (stream.has_head) return callbacks_.on_part(id, HttpPart::End(std::move(head.fields)));
  head.has_body = !ends;
  HttpPart part = HttpPart::Head(std::move(head));
  stream.has_head = part.kind == HttpPart::Kind::kHead;
  // No window holds these back.
  if (!stream.has_head && ++stream.interims > kMaxInterimReplies) return;
  callbacks_.on_part(id, std::move(part));
  if (ends) callbacks_.on_part(id, HttpPart::End({}));
}

void Http2Peer::Send() {
  for (bool again = true; again && !broken_;) {
    const int result = ::nghttp2_session_send(session_);
    broken_ = result != 0;
    if (broken_) error_ = std::string("broken HTTP/2: ") + ::nghttp2_strerror(result);
    if (callbacks_.blocked()) return;
    again = false;
    for (auto& [id, stream] : streams_) {
      if (!stream.reset || (stream.ending ? !stream.end_sent : stream.unsent > 0)) continue;
      Reset(id, *std::exchange(stream.reset, std::nullopt));
      again = true;
    }
  }
}

Http2Peer::StreamId Http2Peer::Request(const HttpHead& head, std::string_view scheme) {
  HttpFields fields = Http2Fields(head, scheme);
  const std::vector<nghttp2_nv> pairs = AsPairs(fields);
  const StreamId id = ::nghttp2_submit_request(session_, nullptr, pairs.data(), pairs.size(),
                                               head.has_body ? &Glue::kBody : nullptr, nullptr);
  CORDON_CHECK(id > 0, "there is memory, and has_room has found a free stream");
  streams_[id].ending = !head.has_body;
  return id;
}

void Http2Peer::Pass(StreamId id, const HttpPart& part) {
  using Kind = HttpPart::Kind;
  Stream* const stream = Find(id);
  if (stream == nullptr || stream->ending) return;
  if (part.kind == Kind::kInterim || part.kind == Kind::kHead) {
    HttpFields fields = Http2Fields(part.head, "");
    const std::vector<nghttp2_nv> pairs = AsPairs(fields);
    if (part.kind == Kind::kInterim) {
      ::nghttp2_submit_headers(session_, 0, id, nullptr, pairs.data(), pairs.size(), nullptr);
      return;
    }
    stream->ending = !part.head.has_body;
    ::nghttp2_submit_response(session_, id, pairs.data(), pairs.size(),
                              stream->ending ? nullptr : &Glue::kBody);
    return;
  }
  if (part.kind == Kind::kEnd) {
    stream->ending = true;
    stream->trailers = Http2Fields(part.head, "");
  } else if (!part.bytes.empty()) {
    if (stream->pieces.empty() || stream->pieces.back().size() + part.bytes.size() > kFrameBytes)
      stream->pieces.emplace_back();
    stream->pieces.back() += part.bytes;
    stream->unsent += part.bytes.size();
    shared_in_use += part.bytes.size();
  }
  ::nghttp2_session_resume_data(session_, id);
}

void Http2Peer::Release(StreamId id) {
  Stream* const stream = Find(id);
  if (stream == nullptr || stream->unreleased == 0) return;
  stream->since_growth += stream->unreleased;
  ::nghttp2_session_consume_stream(session_, id, std::exchange(stream->unreleased, 0));
  Grow(id, *stream);
}

// A stream whose reader keeps up gets a wider window, or a distant server would be slow. Each takes
// only a part of what is spare, so that some is left for the next.
void Http2Peer::Grow(StreamId id, Stream& stream) {
  const size_t window = kFirstWindow + stream.growth;
  const size_t more = 3 * window;
  if (stream.since_growth < window / 2 || window + more > kLargestWindow ||
      shared_in_use + 4 * more > kSharedBytes)
    return;
  if (::nghttp2_session_set_local_window_size(session_, 0, id, window + more) != 0) return;
  shared_in_use += more;
  stream.growth += more;
  stream.since_growth = 0;
}

void Http2Peer::Reset(StreamId id, Code code) {
  if (streams_.contains(id))
    ::nghttp2_submit_rst_stream(session_, 0, id, static_cast<uint32_t>(code));
}

void Http2Peer::ResetOnceSent(StreamId id, Code code) {
  if (Stream* const stream = Find(id)) stream->reset = code;
}

size_t Http2Peer::unsent(StreamId id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? 0 : found->second.unsent;
}

void Http2Peer::GoAway() {
  if (std::exchange(said_go_away_, true)) return;
  ::nghttp2_submit_goaway(session_, 0, ::nghttp2_session_get_last_proc_stream_id(session_),
                          NGHTTP2_NO_ERROR, nullptr, 0);
}

bool Http2Peer::going_away() const {
  return broken_ || ::nghttp2_session_check_request_allowed(session_) == 0;
}

// Requests wait here and not in nghttp2, whose queue keeps those that are cancelled.
bool Http2Peer::has_room() const {
  return !going_away() && !backlogged() &&
         streams_.size() < ::nghttp2_session_get_remote_settings(
                               session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

bool Http2Peer::has_unsent() const {
  return std::ranges::any_of(streams_, [](const auto& each) {
    return each.second.ending ? !each.second.end_sent : each.second.unsent > 0;
  });
}

bool Http2Peer::backlogged() const {
  return ::nghttp2_session_get_outbound_queue_size(session_) > kMaxQueuedFrames;
}

bool Http2Peer::finished() const {
  return broken_ || (::nghttp2_session_want_read(session_) == 0 &&
                     ::nghttp2_session_want_write(session_) == 0);
}

std::string Http2Peer::Describe(Code code) {
  return ::nghttp2_http2_strerror(static_cast<uint32_t>(code));
}

}  // namespace cordon::enforcer
