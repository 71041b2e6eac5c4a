// HTTP/2 and gRPC under HTTP rules and secrets, with real clients and servers.
#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

using Catch::Matchers::UnorderedEquals;
using Catch::Matchers::VectorContains;

// `call` gives "STATUS BODY", or "reset CODE". `open` leaves the stream to its caller.
Words NodeClient(const std::string& origin, const std::string& program) {
  return {"node", "-e",
          R"(const http2 = require("http2"), {once} = require("events");
const session = http2.connect(")" +
              origin + R"(").on("error", () => {});
const open = (path, fields, options) => session.request({":path": path, ...fields}, options).on("error", () => {});
const result = stream => new Promise(done => {
  let status, body = "";
  stream.on("response", head => status = head[":status"]).on("data", data => body += data);
  stream.on("close", () => done(stream.rstCode ? "reset " + stream.rstCode : (status + " " + body).trim()));
});
const call = (path, fields) => result(open(path, fields).end());
const post = {":method": "POST"}, say = console.log;
(async () => {)" +
              program + "; process.exit() })()"};
}

constexpr const char* kSecure = "https://api.example.com:8443";
constexpr const char* kCleartext = "http://api.example.com:8080";

TEST_CASE("a client gets the version of HTTP that the server would give it") {
  World world;
  world.Serve("http2_hosts.js");
  world.Network(R"(allow "api.example.com:443", "api.example.com:8443", "api.example.com:8080",
      "api.example.com:80", "api.example.com:9" { GET, HEAD "/ok" })");
  const ProcessResult run = world.site.Shell(R"(u=api.example.com
    c() { curl -s -o /dev/null -w '%{http_version} %{http_code}\n' "$@"; }
    c https://$u:8443/ok; c -I https://$u:8443/ok; c https://$u:8443/no; c --http1.1 https://$u:8443/ok
    c https://$u/ok; c https://$u:9/ok
    for t in $u:8080/ok $u:8080/no $u/ok; do c --http2-prior-knowledge http://$t; done)");
  CHECK(run.out == "2 200\n2 200\n2 403\n1.1 200\n1.1 200\n1.1 502\n2 200\n2 403\n2 502\n");
  CHECK(world.Events("http", {"http_version"}) ==
        Words{"2", "2", "2", "1.1", "1.1", "1.1", "2", "2", "2"});
  CHECK_THAT(world.site.Run(NodeClient("https://api.example.com", R"(say(await call("/ok")))")).out,
             Has("502 cordon: no usable reply from api.example.com:443: the server does not speak "
                 "HTTP/2"));
  CHECK_THAT(world.Log(), !Has("/no"));
}

TEST_CASE("each stream is checked, decided and reported alone") {
  World world;
  world.Serve("http2_hosts.js");
  world.Network(R"(allow "api.example.com:8443", "api.example.com:8080" { GET "/ok/**" })");
  const std::string origin = world.site.is_root() ? kSecure : kCleartext;
  const ProcessResult run = world.site.Run(NodeClient(origin, R"(
    const many = Object.fromEntries([...Array(300).keys()].map(i => ["x" + i, "y"]));
    const replies = await Promise.all([call("/no/../ok/a"), call("/ok/../no"), call("/ok/b", post),
      call("/ok/c", {":authority": "other.example.com"}),
      call("/ok/d", {":authority": session.originSet?.[0].slice(8) ?? "api.example.com", host: "other.example.com"}),
      call("/ok/e", {"x-http-method-override": "DELETE"}), call("/ok/f", many), call("/ok/g h"),
      result(session.request({":method": "CONNECT", ":authority": "other.example.com:22"}).end())]);
    say(replies.map(reply => reply.split(" ")[0]).join(" "));
    const statuses = await Promise.all([...Array(400).keys()].map(i => call(i % 2 ? "/ok/n" : "/no/n")));
    say(statuses.every((reply, i) => reply.startsWith(i % 2 ? "200" : "403"))))"));
  CHECK(run.out == "200 403 403 403 400 400 400 reset 403\ntrue\n");
  const Words events = world.Events("http", {"path", "reason"});
  for (const std::string event : {"/ok/a -", "/no no-line", "/ok/b no-line", "/ok/c name-mismatch",
                                  "/ok/d malformed", "/ok/e malformed", "/ok/f malformed"}) {
    CHECK_THAT(events, VectorContains(event));
  }
  CHECK(std::ranges::count(events, "/ok/n -") == 200);
  CHECK(world.Events("connect", {"verdict"}) == Words{"allow"});
  const std::string log = world.Log();
  CHECK(std::ranges::count(log, '\n') == 201);
  CHECK_THAT(log, Has(" /ok/a\n") && !Has("/no"));
}

TEST_CASE("HTTP/2 streams both ways, with trailers, and a stalled stream holds up no other") {
  World world;
  world.Serve("http2_hosts.js");
  world.Network(R"(allow "api.example.com:8443" { GET, POST "/**" })");
  CHECK(world.site
            .Run(NodeClient(kSecure, R"(
    const echo = open("/echo", post, {waitForTrailers: true});
    for (const word of ["one", "two"]) { echo.write(word); say(`${await once(echo, "data")}`) }
    echo.on("wantTrailers", () => echo.sendTrailers({sum: "3"})).end();
    say((await once(echo, "trailers"))[0].sum);

    open("/flood").pause();
    const deaf = open("/deaf", post), piece = Buffer.alloc(1 << 16);
    let taken = 0;
    (function more() { deaf.write(piece, () => { taken += piece.length; more() }) })();
    const data = require("crypto").randomBytes(8 << 20);
    for (let i = 0; i < 2; ++i) {
      say((await call("/big")).length - 4, await result(open("/digest", post).end(data)) ==
          "200 " + require("crypto").createHash("sha256").update(data).digest("hex"));
    }
    say((await call("/flooded")).slice(4) < 6 << 20, taken < 6 << 20))"))
            .out == "one\ntwo\n3\n8388608 true\n8388608 true\ntrue true\n");
  CHECK_THAT(world.Events("http", {"path", "bytes_out"}),
             VectorContains<std::string>("/digest 8388608"));
}

TEST_CASE("resets and closing servers reach the other side of HTTP/2") {
  World world;
  world.Serve("http2_hosts.js");
  world.Network(R"(allow "api.example.com:8443" { GET, POST "/**" })");
  CHECK(world.site
            .Run(NodeClient(kSecure, R"(
    const cancelled = open("/echo", post), kept = open("/echo", post), gone = once(session, "goaway");
    for (const echo of [cancelled, kept]) { echo.write("a"); await once(echo, "data") }
    cancelled.destroy(new Error());
    say(await call("/reset"), await call("/last"));
    await gone;
    say(await result(kept.end("still here"))))"))
            .out == "reset 2 200 last\nundefined still here\n");
  CHECK_THAT(world.Events("http", {"path", "error"}),
             VectorContains<std::string>("/reset the server reset the stream: INTERNAL_ERROR"));
  CHECK_THAT(world.Log(), Has("echo closed 8"));
  CHECK_THAT(world.site.Run(NodeClient(kSecure, R"(say(await call("/die")))")).out,
             Has("502 cordon: ") || Has("reset"));
}

TEST_CASE("a secret goes into an HTTP/2 request, and comes back in no part of the reply") {
  World world;
  world.Serve("http2_hosts.js");
  world.Network(R"(allow "api.example.com:8443"; secret TOKEN for "api.example.com:8443")");
  world.site.options.env["TOKEN"] = kToken;
  const ProcessResult run = world.site.Shell(
      R"(curl -si --oauth2-bearer $TOKEN https://api.example.com:8443/mirror | tee /dev/stderr |
           grep -o 'HTTP/2 200\|Bearer' | tr '\n' ' ')");
  CHECK(run.out == "HTTP/2 200 Bearer Bearer Bearer ");
  CHECK_THAT(run.err, !Has(kToken));
  CHECK_THAT(world.Log(), Has("/mirror authorised"));
}

TEST_CASE("a server is verified through an intermediate authority that it sends or the host has") {
  World world;
  world.Prepare(
      R"(new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=middle -keyout middle.key -out middle.pem -CA ca.pem -CAkey ca.key
    $new -subj /CN=server -keyout server.pem -out leaf.pem -CA middle.pem -CAkey middle.key \
      -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:api.example.com
    $new -subj /CN=tests -keyout namesake.key -out namesake.pem; cat leaf.pem >> server.pem)");
  if (world.site.is_root()) world.Prepare("cat middle.pem >> server.pem");
  world.Serve("http2_hosts.js");
  world.Network(R"(allow "api.example.com:8443" { GET "/" })");
  const auto status_trusting = [&](const std::string& files) {
    world.Prepare("cat " + files + " > " + world.site.options.env["SSL_CERT_FILE"]);
    return world.site.Shell("curl -s -o /dev/null -w %{http_code} https://api.example.com:8443/")
        .out;
  };
  CHECK(status_trusting("namesake.pem ca.pem") == (world.site.is_root() ? "200" : "502"));
  CHECK(status_trusting("middle.pem ca.pem") == "200");
  CHECK(status_trusting("middle.pem namesake.pem") == "502");
}

TEST_CASE("a question and a reload concern only their own streams") {
  World world;
  const Site& site = world.site;
  world.Serve("http2_hosts.js");
  world.Network(R"(allow "api.example.com:8443" { GET "/ok"; POST "/echo"; ask POST "/digest" })");
  Process run(site.RunLine(NodeClient(kSecure, R"(
    const asked = result(open("/digest", post).end("x".repeat(300000))), echo = open("/echo", post);
    echo.write("a"); await once(echo, "data");
    say((await call("/ok")).slice(0, 3));
    say((await asked).slice(0, 12));
    say(await result(echo), (await call("/ok")).slice(0, 3)))")),
              site.options);
  std::string question;
  REQUIRE(Eventually([&] {
    return run.OutputSoFar() == "200\n" && !(question = site.Cordon({"approve"}).out).empty();
  }));
  CHECK_THAT(world.Log(), !Has("digest"));
  CHECK(site.Cordon({"approve", question.substr(0, question.find(' '))}).status == 0);
  REQUIRE(Eventually([&] { return run.OutputSoFar().size() > 4; }));
  world.Network(R"(allow "api.example.com:8443" { GET "/ok" })");
  CHECK(site.Cordon({"reload", "last"}).status == 0);
  CHECK(run.Wait().out == "200\n200 29927e27\nreset 2 200\n");
  CHECK_THAT(world.Events("http", {"path", "reason"}),
             UnorderedEquals(Words{"/ok -", "/digest -", "/echo reload", "/ok -"}));
  CHECK(world.Events("connect", {"verdict"}) == Words{"allow"});
}

TEST_CASE("gRPC works under HTTP rules, and shows why a call is refused") {
  if (Run({"/usr/bin/python3", "-I", "-c", "import grpc"}).status != 0)
    CORDON_SKIP("needs grpcio in /usr");
  World world;
  world.Serve("grpc_hosts.py");
  world.Network(
      R"(allow "api.example.com:50051-50052" upload 3MiB { POST "/test.Things/Get", "/test.Things/Chat" }
    secret TOKEN for "api.example.com:50051")");
  world.site.options.env["TOKEN"] = kToken;
  const ProcessResult run = world.site.Run({"/usr/bin/python3", "-uI", "-c", R"(
import grpc, os, queue
def show(call):
    try:
        print(call())
    except grpc.RpcError as error:
        print(error.code().name, error.details().split(" is spent")[0])
for channel in [grpc.secure_channel("api.example.com:50051", grpc.ssl_channel_credentials()),
                grpc.insecure_channel("api.example.com:50052")]:
    get = channel.unary_unary("/test.Things/Get")
    reply, call = get.with_call(b"a" * 1000000, metadata=[("authorization", "Bearer " + os.environ["TOKEN"])])
    print(reply == b"A" * 1000000, dict(call.trailing_metadata()))
    show(lambda: get(b"fail"))
    show(lambda: channel.unary_unary("/test.Things/Delete")(b"delete"))
    words = queue.Queue()
    chat = channel.stream_stream("/test.Things/Chat")(iter(words.get, None))
    for word in [b"one", b"two"]:
        words.put(word)
        show(chat.next)
words.put(b"a" * 2000000)
show(chat.next)
os._exit(0))"});
  std::string expected;
  for (const std::string port : {"50051", "50052"}) {
    expected +=
        "True {'size': '1000000'}\nNOT_FOUND no such thing\nPERMISSION_DENIED cordon: POST "
        "api.example.com:" +
        port +
        "/test.Things/Delete is denied by p.cordon:2, where no line of the HTTP block matches\n"
        "b'ONE'\nb'TWO'\n";
  }
  CHECK(run.out == expected +
                       "PERMISSION_DENIED cordon: POST api.example.com:50052/test.Things/Chat is "
                       "denied by p.cordon:2, whose `upload` budget\n");
  CHECK_THAT(world.Log(), Has("aaa' True\n") && Has("aaa' False\n") && !Has("delete"));
  const Words events = world.Events("http", {"verdict", "path", "grpc_status"});
  for (const std::string event : {"allow /test.Things/Get 0", "allow /test.Things/Get 5",
                                  "deny /test.Things/Delete 7", "deny /test.Things/Chat 7"}) {
    CHECK_THAT(events, VectorContains(event));
  }
}

TEST_CASE("Java's HttpClient speaks HTTP/2 under HTTP rules") {
  if (Run({"test", "-x", "/usr/bin/javac"}).status != 0) CORDON_SKIP("needs a JDK in /usr");
  World world;
  if (world.site.is_root()) return;  // It is slow, so run it for only one user.
  world.Serve("http2_hosts.js");
  world.site.Write("p.cordon", R"(policy p extends std.java {
    isolation namespace
    mounts { read "shared" at "/shared" }
    network { allow "api.example.com:443", "api.example.com:8443" { POST "/ok", "/digest" } } })");
  world.site.Write("shared/Client.java", R"(import java.net.http.*;
class Client {
  public static void main(String[] urls) throws Exception {
    var client = HttpClient.newHttpClient();
    for (var url : urls) {
      var request = HttpRequest.newBuilder(java.net.URI.create("https://api.example.com" + url))
          .POST(HttpRequest.BodyPublishers.ofByteArray(new byte[url.endsWith("ok") ? 1 : 500000]));
      var reply = client.send(request.build(), HttpResponse.BodyHandlers.ofString());
      System.out.println(reply.version() + " " + reply.statusCode());
    }
  }
})");
  CHECK(
      world.site.Run({"java", "/shared/Client.java", ":8443/digest", ":8443/no", ":8443/ok", "/ok"})
          .out == "HTTP_2 200\nHTTP_2 403\nHTTP_2 200\nHTTP_1_1 200\n");
}

}  // namespace
}  // namespace cordon::testing
