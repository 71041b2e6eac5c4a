// No reply carries a secret back, with real clients against a server that echoes it.
#include <cstring>

#include "runtime-enforcer/confined/gateway/testing/echo_world.h"

namespace cordon::testing {
namespace {

const std::string kStars(std::strlen(kEchoedToken), '*');

constexpr const char* kClient = R"(
import base64, html, http.client, json, ssl, urllib.parse
bearer = {"Authorization": "Bearer " + os.environ["TOKEN"]}
connection = http.client.HTTPSConnection("api.example.com", 8443)
def get(path, fields=bearer):
    connection.request("GET", path, headers=fields)
    return connection.getresponse()
)";

TEST_CASE("a secret is masked in each encoding of a body, in headers and in trailers") {
  const EchoWorld world;
  const ProcessResult run = world.Python(kClient + std::string(R"(
basic = {"Authorization": "Basic " + base64.b64encode(b"me:" + os.environ["TOKEN"].encode()).decode()}
readers = {"plain": bytes.decode, "json": json.loads, "percent": urllib.parse.unquote,
           "html": lambda data: html.unescape(data.decode()), "utf-16": lambda data: data.decode("utf-16"),
           "base64": lambda data: base64.b64decode(data).decode(), "hex": lambda data: bytes.fromhex(data.decode()).decode()}
for form, read in readers.items():
    reply = get("/form/" + form)
    text = read(reply.read())
    inner = read(get("/form/" + form, basic).read())
    print(form, "*" * 24 in text and text.endswith(">"), reply.headers["X-Seen"].count("*"), "bWFkZ" in inner))"));
  CHECK(run.out ==
        "plain True 27 False\njson True 27 False\npercent True 27 False\nhtml True 27 False\n"
        "utf-16 True 27 False\nbase64 True 27 False\nhex True 27 False\n");
  CHECK_THAT(world.Seen(), Has(kEchoedToken) && Has("bWFkZ"));
  CHECK_THAT(world.Get("get /form/plain --raw").out, Has("X-Also: " + kStars));
}

TEST_CASE("a reply that is compressed unasked is masked or withheld") {
  const EchoWorld world;
  const std::string masked = "<" + kStars + ">";
  for (const std::string coding : {"gzip", "deflate", "zstd"}) {
    if (coding == "zstd" && !IsOnPath("zstd")) continue;
    CHECK(world
              .Get("for p in coded dripped; do get /$p/" + coding + "; get /$p/" + coding +
                   " --compressed; done")
              .out == masked + masked + masked + masked);
  }
  CHECK_THAT(world.Get("get /coded/br -i").out,
             Has(" 502 ") && Has("compressed with br") && !Has("made"));
  CHECK(world.Get("get /grpc | tail -c +5").out ==
        "\x1d" + masked + std::string("\0\0\0\0\2ok", 7));
  // What a client did not ask to have decoded stays as it is.
  CHECK(world.Get("get /stored | gunzip | uniq -c; get /bomb --compressed | wc -c").out ==
        "   1000 a stored object\n104857600\n");
  CHECK_THAT(world.Get("get /stored -r 5-9").out, Has("a range of compressed data"));
}

TEST_CASE("byte ranges work, and do not show a secret piece by piece") {
  const EchoWorld world;
  const ProcessResult run = world.Python(kClient + std::string(R"(
get("/keep").read()
print(b"".join(get("/kept", {"Range": f"bytes={at}-{at + 2}"}).read() for at in range(4997, 5030, 3)).decode())
for wanted in ["0-1", "10025-", "-5003", "10020-99999", "10027-", "0-1,5001-5002"]:
    reply = get("/kept", {"Range": "bytes=" + wanted})
    data = reply.read()
    print(reply.status, reply.headers["Content-Range"], len(data), data.count(b"*"))
print(get("/kept", {"Range": "items=5000-5005"}).status))"));
  CHECK(run.out == "..." + kStars +
                       "...\n206 bytes 0-1/10027 2 0\n206 bytes 10025-10026/10027 2 0\n"
                       "206 bytes 5024-10026/10027 5003 3\n206 bytes 10020-10026/10027 7 0\n"
                       "416 bytes */10027 0 0\n200 None 10027 27\n502\n");
}

TEST_CASE("no WebSocket frame carries a secret back") {
  const EchoWorld world;
  const ProcessResult run = world.Python(kClient + std::string(R"(
def talk(how):
    s = ssl.create_default_context().wrap_socket(dial("api.example.com", 8443), server_hostname="api.example.com")
    s.sendall(f"GET /socket/{how} HTTP/1.1\r\nHost: api.example.com:8443\r\nAuthorization: {bearer['Authorization']}\r\n"
              "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n".encode())
    s.recv(999)
    said = bytes(byte ^ 7 for byte in os.environ["TOKEN"].encode())
    s.sendall(bytes([0x81, 128 + len(said), 7, 7, 7, 7]) + said)
    frames, message = s.makefile("rb"), b""
    while head := frames.read(2):
        data = frames.read(head[1])
        if head[0] & 8:
            print(head[0] & 15, data.decode())
        else:
            message += data
            if head[0] & 128:
                print(message.decode("latin-1"))
                message = b""
talk("offered")
try:
    talk("forced")
except OSError:
    pass)"));
  const std::string masked = "<" + kStars + ">\n";
  CHECK(run.out == masked + "9 " + masked + masked + "8 " + masked);
  CHECK_THAT(run.err, Has("in a WebSocket message"));
  CHECK_THAT(world.Events("http", {"error"}).back(), Has("a WebSocket frame is compressed"));
}

}  // namespace
}  // namespace cordon::testing
