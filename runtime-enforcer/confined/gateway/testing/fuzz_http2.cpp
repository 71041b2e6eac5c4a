#include "runtime-enforcer/confined/gateway/testing/fuzz_http2.h"

#include <map>
#include <optional>

#include "runtime-enforcer/confined/gateway/http2_peer.h"
#include "runtime-enforcer/confined/gateway/request_check.h"
#include "support/error.h"

namespace cordon::testing {
namespace {

using namespace enforcer;
using Kind = HttpPart::Kind;
using Role = Http2Peer::Role;
using StreamId = Http2Peer::StreamId;

constexpr std::string_view kPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

struct Received {
  std::optional<HttpHead> head;
  std::string body;
  std::optional<HttpFields> trailers;
  bool too_long = false;
  bool closed = false;
};

// A peer that checks the order of what it is given, and keeps that and what it sends.
struct Recorder {
  explicit Recorder(Role role)
      : peer(role,
             {.on_part = [this](StreamId id, HttpPart part) { Take(id, std::move(part)); },
              .on_too_long = [this](StreamId id,
                                    const HttpHead& /*head*/) { streams[id].too_long = true; },
              .on_malformed = [](StreamId /*id*/, const HttpHead& /*head*/) {},
              .on_closed = [this](StreamId id,
                                  Http2Peer::Code /*code*/) { streams[id].closed = true; },
              .write = [this](std::string_view bytes) { wire += bytes; },
              .blocked = [] { return false; }}) {}

  void Take(StreamId id, HttpPart part) {
    Received& stream = streams[id];
    CORDON_CHECK(!stream.closed && !stream.trailers, "nothing follows a message's end");
    if (stream.too_long) return;
    CORDON_CHECK(stream.head.has_value() == (part.kind == Kind::kBody || part.kind == Kind::kEnd),
                 "a message has one head, which comes before its body");
    if (part.kind == Kind::kHead) stream.head = std::move(part.head);
    if (part.kind == Kind::kEnd) stream.trailers = std::move(part.head.fields);
    stream.body += part.bytes;
  }

  void Feed(std::string_view bytes, size_t piece) {
    for (size_t at = 0; at < bytes.size(); at += piece) {
      peer.Receive(bytes.substr(at, piece));
      peer.Send();
    }
  }

  std::map<StreamId, Received> streams;
  std::string wire;
  Http2Peer peer;
};

std::string FramesOf(const Received& request) {
  Recorder gateway(Role::kServer);
  const StreamId id = gateway.peer.Request(*request.head, "https");
  gateway.peer.Pass(id, HttpPart::Body(request.body));
  gateway.peer.Pass(id, HttpPart::End(*request.trailers));
  gateway.peer.Send();
  return gateway.wire;
}

void CheckForwarding(Received request) {
  HttpHead& head = *request.head;
  if (CheckRequest(head, {"a.com", {}, 443}, true) || request.body.size() > kMaxHeadBytes / 2)
    return;
  Recorder server(Role::kClient);
  server.Feed(FramesOf(request), kMaxHeadBytes);
  if (server.streams[1].closed || server.streams[1].too_long) return;  // The server refuses it.
  const Received& seen = server.streams[1];
  CORDON_CHECK(server.streams.size() == 1 && seen.head && seen.head->method == head.method &&
                   seen.head->target == head.target &&
                   seen.head->Values("host") == head.Values("host") && seen.body == request.body,
               "what is forwarded is one request, and the one that was checked");
}

}  // namespace

bool FuzzHttp2(std::string_view bytes) {
  bool accepted = false;
  for (const size_t piece : {size_t{7}, kMaxHeadBytes}) {
    Recorder client(Role::kClient);
    client.Feed(std::string(kPreface).append(bytes), piece);
    for (const auto& [id, request] : client.streams) {
      if (!request.head || !request.trailers) continue;
      accepted = true;
      CheckForwarding(request);
    }
    Recorder server(Role::kServer);
    for (const char* const method : {"GET", "HEAD"})
      server.peer.Request({.method = method, .target = "/", .fields = {{"host", "a.com"}}},
                          "https");
    server.peer.Send();
    server.Feed(bytes, piece);
    accepted = accepted || server.streams[1].head;
  }
  return accepted;
}

std::vector<std::string> Http2Seeds() {
  const HttpHead get{.method = "GET", .target = "/a/../b?c", .fields = {{"host", "a.com"}}};
  HttpHead post = get;
  post.method = "POST";
  post.has_body = true;
  post.Set("content-length", "4");
  const std::string call = FramesOf({post, "body", HttpFields{{"sum", "1"}}});

  Recorder server(Role::kClient);
  server.Feed(call, kMaxHeadBytes);
  server.peer.Pass(1, HttpPart::Head({.status = 103, .fields = {{"link", "</a>"}}}));
  server.peer.Pass(1, HttpPart::Head({.status = 200, .has_body = true}));
  server.peer.Pass(1, HttpPart::Body("reply"));
  server.peer.Pass(1, HttpPart::End({{"grpc-status", "0"}}));
  server.peer.GoAway();
  server.peer.Send();
  return {FramesOf({get, "", HttpFields{}}).substr(kPreface.size()), call.substr(kPreface.size()),
          server.wire};
}

}  // namespace cordon::testing
