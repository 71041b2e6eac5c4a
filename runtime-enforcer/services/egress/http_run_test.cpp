// HTTP rules and secrets, with real clients against servers in the test's own network namespace.
#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

using Catch::Matchers::VectorContains;

TEST_CASE("each request of a kept-alive connection is decided, by the path that is forwarded") {
  const World world;
  world.Network(R"(allow "api.example.com" { GET, HEAD "/public/**"
    deny GET "/public/keys/**" })");
  for (const std::string scheme : {"http", "https"}) {
    const ProcessResult run = world.site.Shell("u=" + scheme + R"(://api.example.com
      curl -s --path-as-is -w '%{http_code} %{num_connects}\n' "$u/public/a?q=../x" $u/public/../secret \
        $u/public/..%2Fsecret $u/public//keys/a $u/x/../public/%7eb%2Fc \
        --next -s -w '%{http_code} %{num_connects}\n' -d body $u/public/d \
        --next -s -w '%{http_code} %{num_connects}\n' -I -o /dev/null $u/public/e)");
    const std::string host = scheme == "http" ? "api.example.com:80" : "api.example.com:443";
    const std::string no_line =
        " is denied by p.cordon:2, where no line of the HTTP block matches\n403 0\n";
    CHECK(run.out == "GET api.example.com /public/a?q=../x\n200 1\ncordon: GET " + host +
                         "/secret" + no_line + "cordon: GET " + host +
                         "/public/..%2Fsecret is denied by p.cordon:2, because servers "
                         "differ on where this path leads\n403 0\ncordon: GET " +
                         host +
                         "/public/keys/a is denied by p.cordon:3\n403 0\n"
                         "GET api.example.com /public/~b%2Fc\n200 0\ncordon: POST " +
                         host + "/public/d" + no_line + "200 0\n");
    CHECK(world.Events("http", {"verdict", "method", "path", "status", "bytes_in"}) ==
          Words{"allow GET /public/a 200 37", "deny GET /secret 403 0",
                "deny GET /public/..%2Fsecret 403 0", "deny GET /public/keys/a 403 0",
                "allow GET /public/~b%2Fc 200 35", "deny POST /public/d 403 0",
                "allow HEAD /public/e 200 0"});
  }
  CHECK_THAT(world.Log(), !Has("secret") && !Has("keys") && !Has("POST"));
}

TEST_CASE("no request gets past a block inside another, or in another protocol") {
  const World world;
  world.Network(R"(allow "api.example.com:80", "dns.example.com:80" { GET "/ok" })");
  const ProcessResult run = world.Python(R"(
import re
head = b"GET /ok HTTP/1.1\r\nHost: api.example.com\r\n"
hidden = b"GET /hidden HTTP/1.1\r\nHost: api.example.com\r\n\r\n"
for data in [head + b"\r\n" + hidden + head + b"\r\n",
             head + b"Content-Length: 50\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + hidden,
             head + b"Transfer-Encoding: chunked\r\n\r\n0x0\r\n\r\n" + hidden,
             head + b"X: y\n\n" + hidden,
             head + b"Connection: upgrade\r\nUpgrade: h2c\r\n\r\n" + hidden,
             head + b"X: " + b"y" * 70000 + b"\r\n\r\n",
             b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + hidden, b"SSH-2.0-test\r\n"]:
    print(*re.findall(r"(?<=HTTP/1.1 )\d+|^reset", outcome(ask, "api.example.com", 80, data)))
ask("dns.example.com", 80, b"GET /no HTTP/1.0\r\n\r\n"))");
  CHECK(run.out == "200 403 200\n400\n400\n400\n200 403\n400\n\nreset\n");
  CHECK_THAT(world.Log(), !Has("hidden") && !Has("lookup"));
}

TEST_CASE("large bodies, events and WebSockets stream through opened TLS") {
  const World world;
  world.Network(R"(allow "api.example.com" { GET, PUT "/**" })");
  world.Prepare("head -c 8000000 /dev/urandom > files/big");
  const ProcessResult bodies = world.site.Shell(R"(u=https://api.example.com
    curl -s -o /tmp/big $u/big; wc -c < /tmp/big
    { sha256sum < /tmp/big | cut -c-64; curl -s -T /tmp/big $u/digest; curl -s -T - $u/digest < /tmp/big; } | uniq -c | cut -c7
    curl -s $u/until-close; curl -s $u/cut > /dev/null || echo cut)");
  CHECK(bodies.out == "8000000\n3\nto the end\ncut\n");
  CHECK_THAT(world.Events("http", {"method", "path", "bytes_out"}),
             VectorContains<std::string>("PUT /digest 8000000"));

  Process events(world.site.RunLine({"curl", "-sN", "https://api.example.com/events"}),
                 world.site.options);
  CHECK(Eventually([&] { return events.OutputSoFar() == "data: 1\n\n"; }));
  CHECK(Eventually([&] {
    const Words lines = world.site.Events({"path", "open"}, "http");
    return lines == Words{"/events true"};
  }));
  world.Prepare("touch go");
  CHECK(events.Wait().out == "data: 1\n\ndata: 2\n\n");

  CHECK(world
            .Python(R"(
import ssl
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
s = context.wrap_socket(dial("api.example.com", 443), server_hostname="api.example.com")
s.sendall(b"GET /ws HTTP/1.1\r\nHost: api.example.com\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
print(s.recv(999)[:12])
s.sendall(b"frame")
print(s.recv(99)))")
            .out == "b'HTTP/1.1 101'\nb'FRAME'\n");
}

TEST_CASE("a secret goes into one header, to its host, over verified TLS, and nowhere else") {
  World world;
  world.Network(R"(allow "*.example.com", "unsigned.example.org"
    secret TOKEN for "api.example.com", "unsigned.example.org")");
  world.site.options.env["TOKEN"] = kToken;
  const ProcessResult run = world.site.Shell(R"(h="Authorization: Bearer $TOKEN"; u=api.example.com
    curl -s -H "$h" -H "X-Other: $TOKEN" -d $TOKEN "https://$u/private?$TOKEN" | cut -c-29
    curl -s -u agent:$TOKEN https://$u/private/basic
    curl -s -H "$h" http://$u/private/plain https://other.example.com/private
    curl -s -H "$h" --location-trusted https://$u/redirect
    curl -s -H "$h" -k https://unsigned.example.org/private
    curl -si --compressed -H "$h" https://$u/mirror | grep -c 'Bearer \*\*\*'
    cat /proc/*/environ /proc/*/cmdline /dev/cordon/* 2> /dev/null | grep -ac 'made[-]up\|PRIVATE[ ]KEY')");
  CHECK(run.out ==
        "POST api.example.com /private\nGET api.example.com /private/basic\nwho?\nwho?\n"
        "GET other.example.com /landed\ncordon: no usable reply from unsigned.example.org:443: the "
        "server's "
        "certificate cannot be verified: hostname mismatch\n2\n0\n");
  CHECK_THAT(world.Log(), !Has("LEAK") && !Has("unsigned") && Has("/landed\n"));
  CHECK(world.Events("http", {"path", "secret"}) == Words{"/private TOKEN", "/private/basic TOKEN",
                                                          "/private/plain -", "/redirect TOKEN",
                                                          "/private -", "/mirror TOKEN"});
  CHECK(Run({"grep", "-r", kToken, world.site.Outside("store")}).status == 1);

  world.site.options.env.erase("SSL_CERT_FILE");
  CHECK_THAT(world.site.Shell("curl -s https://api.example.com/").out, Has("cannot be verified"));
}

TEST_CASE("the operator binds a secret to a variable, a file or a command") {
  World world;
  world.Network(R"(allow "api.example.com"; secret TOKEN for "api.example.com")",
                "env { pass OTHER }");
  world.site.Write("shared/token", std::string(kToken) + "\n");
  const auto run = [&](const std::string& source) {
    return world.site.Run(
        {"sh", "-c",
         "curl -s --oauth2-bearer $TOKEN https://api.example.com/private; cat /shared/token"},
        {"--secret", "TOKEN=" + source});
  };
  world.site.Write("marked", "\xef\xbb\xbf" + std::string(kToken) + "\r\n");
  CHECK_THAT(run("file:marked").out, Has("GET api.example.com /private\n"));
  CHECK(run("file:shared/token").out == "GET api.example.com /private\n");
  CHECK(run("command:cat shared/token").out ==
        std::string("GET api.example.com /private\n") + kToken + "\n");
  for (const auto& [source, message] : {std::pair{"env:ABSENT", "ABSENT is not set"},
                                        {"env:OTHER", "passes OTHER"},
                                        {"file:absent", "No such file"},
                                        {"command:exit 3", "exited with status 3"},
                                        {"command:true", "is empty"},
                                        {"command:printf 'a\\r\\nX: y'", "line break"},
                                        {kToken, "its source must be"}}) {
    const ProcessResult result = run(source);
    CHECK(result.status == 125);
    CHECK_THAT(result.err, Has("p.cordon:2: secret TOKEN: ") && Has(message) && !Has(kToken));
  }
  const ProcessResult redirected =
      world.site.Script("$0 run -p p.cordon --secret TOKEN=file:/dev/stdin -- cat < shared/token");
  CHECK(redirected.out.empty());
  CHECK_THAT(redirected.err, Has("standard input too"));
}

TEST_CASE("git clones and pushes with a secret") {
  World world;
  world.Network(
      R"(allow "api.example.com:443" { GET, POST "/private.git/**" }; secret TOKEN for "api.example.com")");
  world.site.options.env["TOKEN"] = kToken;
  world.Prepare("git init -q --bare -b main git/private.git");
  CHECK(world.site
            .Shell(R"(set -e; cd /tmp; u=https://agent:$TOKEN@api.example.com/private.git
    git init -q -b main a; cd a; head -c 3000000 /dev/urandom > data; git add data
    git -c user.name=test -c user.email=test@example.com commit -qm first
    git push -q $u main; git clone -q $u ../b; cmp data ../b/data; echo same)")
            .out == "same\n");
}

TEST_CASE("pip, npm and node's fetch trust the run's authority") {
  if (Run({"sh", "-c", "test -x /usr/bin/npm && /usr/bin/python3 -c 'import pip'"}).status != 0) {
    CORDON_SKIP("needs npm and pip in /usr/bin");
  }
  World world;
  if (world.site.is_root()) return;  // These are slow, so run them for only one user.
  world.Network(R"(allow "api.example.com:443" { GET "/**" }; secret TOKEN for "api.example.com")");
  world.site.options.env["TOKEN"] = kToken;
  world.Prepare(R"(mkdir -p package files/private/demo demo-1.dist-info
    echo '{"name":"@scope/demo","version":"1.0.0"}' > package/package.json
    echo 'console.log("from npm")' > package/index.js; tar czf files/private/demo.tgz package
    echo '{"name":"@scope/demo","versions":{"1.0.0":{"name":"@scope/demo","version":"1.0.0",
      "dist":{"tarball":"https://api.example.com/private/demo.tgz"}}}}' > files/@scope%2fdemo
    printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1\n' > demo-1.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > demo-1.dist-info/WHEEL
    touch demo-1.dist-info/RECORD; echo 'print("from pip")' > demo.py; wheel=demo-1-py3-none-any.whl
    /usr/bin/python3 -m zipfile -c files/private/demo/$wheel demo.py demo-1.dist-info
    echo "<a href=$wheel>$wheel</a>" > files/private/demo/index.html)");
  CHECK(world.site
            .Shell(R"(set -e; cd /tmp; echo '//api.example.com/:_authToken=${TOKEN}' > ~/.npmrc
    npm install --silent --no-audit --no-update-notifier --registry https://api.example.com @scope/demo
    node -e 'require("@scope/demo"); fetch("https://api.example.com/a").then(r => r.text()).then(console.log)'
    python3 -m pip install -q --disable-pip-version-check --target . -i https://agent:$TOKEN@api.example.com/private demo
    python3 -c 'import demo')")
            .out == "from npm\nGET api.example.com /a\n\nfrom pip\n");
}

}  // namespace
}  // namespace cordon::testing
