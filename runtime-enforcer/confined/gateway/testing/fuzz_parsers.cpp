#include "runtime-enforcer/confined/gateway/testing/fuzz_parsers.h"

#include <cstdint>
#include <cstdlib>

#include "compiler/policy/network_path.h"
#include "runtime-enforcer/confined/gateway/dns/dns_message.h"
#include "runtime-enforcer/confined/gateway/opening.h"
#include "runtime-enforcer/confined/gateway/request_check.h"
#include "support/error.h"

namespace cordon::testing {
namespace {

using namespace enforcer;
using namespace std::string_literals;
using Step = HttpReader::Step;

struct Message {
  Step last = Step::kNeedMore;
  HttpHead head;
  bool chunked = false;
  std::string body;
  HttpFields trailers;
  size_t unread = 0;

  std::string ToString() const {
    std::string text = head.ToString();
    if (!chunked) return text + body;
    AppendChunk(text, body);
    AppendFields(text += "0\r\n", trailers);
    return text;
  }
};

Message ReadInPieces(std::string_view bytes, HttpReader::Expect expect, size_t piece) {
  HttpReader reader(expect);
  Message message;
  std::string buffer;
  while (!bytes.empty() && message.last == Step::kNeedMore) {
    buffer += bytes.substr(0, piece);
    bytes.remove_prefix(std::min(piece, bytes.size()));
    std::string_view input = buffer;
    while ((message.last = reader.Next(input)) == Step::kHead || message.last == Step::kBody) {
      if (message.last == Step::kBody) message.body += reader.body();
    }
    buffer = std::string(input);
  }
  return {message.last, reader.head(),     reader.chunked(),
          message.body, reader.trailers(), buffer.size() + bytes.size()};
}

void FuzzHttp(std::string_view bytes) {
  using Expect = HttpReader::Expect;
  ReadInPieces(bytes, Expect::kResponse, 7);
  Message whole = ReadInPieces(bytes, Expect::kRequest, SIZE_MAX);
  for (const size_t piece : {1, 5}) {
    const Message split = ReadInPieces(bytes, Expect::kRequest, piece);
    CORDON_CHECK((whole.last == Step::kEnd) == (split.last == Step::kEnd) &&
                     (whole.last != Step::kEnd ||
                      (whole.ToString() == split.ToString() && whole.unread == split.unread)),
                 "a request means the same however it is split");
  }
  if (whole.last != Step::kEnd || CheckRequest(whole.head, {"a.com", {}, 80}, true)) return;
  const std::string forwarded = whole.ToString();
  const Message again = ReadInPieces(forwarded, Expect::kRequest, SIZE_MAX);
  CORDON_CHECK(again.last == Step::kEnd && again.unread == 0 && again.ToString() == forwarded,
               "what is forwarded is one request, and the one that was checked");
}

void FuzzPath(std::string_view bytes) {
  const std::optional<std::string> path = NormalizeRequestPath(bytes);
  if (!path) return;
  CORDON_CHECK(NormalizeRequestPath(*path) == path, "a normal path stays as it is");
  CORDON_CHECK((LenientRequestPath(*path) + "/").find("/../") == std::string::npos,
               "no reading of it climbs");
  CORDON_CHECK(RequestPathMatches("/**", *path), "** matches every path");
}

void FuzzOpening(std::string_view bytes) {
  const Opening whole = ReadOpening(bytes);
  const Opening early = ReadOpening(bytes.substr(0, bytes.size() / 2));
  CORDON_CHECK(early.kind <= Opening::Kind::kUnfinished ||
                   (early.kind == whole.kind && early.server_name == whole.server_name),
               "later bytes do not change a verdict");
}

void FuzzDns(std::string_view bytes) {
  const std::optional<DnsQuery> query = DnsQuery::Parse(bytes);
  if (!query) return;
  const std::string reply = query->Reply(
      DnsQuery::Code::kOk, {NameRecord(query->name), std::string(bytes.substr(0, 2000))});
  CORDON_CHECK(reply.size() <= query->max_reply_bytes && !DnsQuery::Parse(reply),
               "a reply is small, and is no query");
  CORDON_CHECK(!AddressOfReverseName(query->name) || query->name.size() > 8,
               "a reverse name is under .arpa");
  if (const std::optional<std::string> name = CanonicalName(query->name)) {
    CORDON_CHECK(Endpoint::Parse(*name, 1).value().name == *name, "a name is never an address");
  }
}

std::string Vector(size_t width, const std::string& bytes) {
  std::string out;
  while (width-- > 0) out += static_cast<char>(bytes.size() >> (8 * width));
  return out + bytes;
}

}  // namespace

void FuzzNetworkParsers(std::string_view bytes) {
  FuzzHttp(bytes);
  FuzzPath(bytes);
  FuzzOpening(bytes);
  FuzzDns(bytes);
}

std::string ClientHello(const std::vector<std::string>& names, size_t record_bytes) {
  std::string extensions = "\0\x17\0\0"s;
  for (const std::string& name : names)
    extensions += "\0\0"s + Vector(2, Vector(2, "\0"s + Vector(2, name)));
  const std::string hello =
      "\1" + Vector(3, "\3\3" + std::string(32, 'r') + Vector(1, "") + Vector(2, "\x13\1") +
                           Vector(1, "\0"s) + Vector(2, extensions));
  std::string records;
  for (size_t at = 0; at < hello.size(); at += record_bytes)
    records += "\x16\3\1" + Vector(2, hello.substr(at, record_bytes));
  return records;
}

std::vector<std::string> NetworkSeeds() {
  return {
      ClientHello({"a.com"}), ClientHello({"a.com"}, 9),
      "id\1\0\0\1\0\0\0\0\0\0\1a\3com\0\0\1\0\1"s,
      "id\1\0\0\1\0\0\0\0\0\1\0011\0012\0013\0014\7in-addr\4arpa\0\0\14\0\1\0\0\51\4\0\0\0\0\0\0\0"s,
      "/a/./b/../%2e%2E/c%2fd;e/%252e//f",
      "GET http://a.com/x?y HTTP/1.1\r\nHost: a.com\r\nUpgrade: websocket\r\n\r\nnext",
      "PUT /x HTTP/1.0\r\nContent-Length: 3\r\nConnection: keep-alive\r\n\r\nabcd",
      // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): one request, on two lines.
      "POST / HTTP/1.1\r\nHost: a.com\r\nTransfer-Encoding: "
      "chunked\r\n\r\n3;x=\"y\"\r\nabc\r\n0\r\nT: v\r\n\r\n",
      "POST / HTTP/1.1\r\nHost: a.com\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"};
}

}  // namespace cordon::testing
