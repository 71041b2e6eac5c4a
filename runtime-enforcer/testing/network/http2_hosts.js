// The HTTP/2 servers of the network tests: in TLS on port 8443, which also has HTTP/1.1, and in
// cleartext on port 8080. Usage: node http2_hosts.js FOLDER, with the folder of hosts.py.
const crypto = require("crypto");
const fs = require("fs");
const http2 = require("http2");

const folder = process.argv[2];
const log = (line) => fs.appendFileSync(`${folder}/log`, `${line}\n`);
const piece = Buffer.alloc(1 << 16, "x");
let flooded = 0;

function pour(response, total, count) {
  let sent = 0;
  const more = () => {
    while (sent < total) {
      sent += piece.length;
      count(sent);
      if (!response.write(piece)) return response.once("drain", more);
    }
    response.end();
  };
  more();
}

const routes = {
  "/big": (request, response) => pour(response, 8 << 20, () => {}),
  "/flood": (request, response) => pour(response, 1 << 30, (sent) => (flooded = sent)),
  "/flooded": (request, response) => response.end(`${flooded}`),
  "/deaf": () => {},
  "/digest": (request, response) => {
    const hash = crypto.createHash("sha256");
    let size = 0;
    request.on("data", (data) => (hash.update(data), (size += data.length)));
    request.on("end", () => response.end(`${hash.digest("hex")}\n`));
    request.on("close", () => log(`digested ${size}`));
  },
  "/echo": (request, response) => {
    request.on("data", (data) => response.write(data));
    request.on("end", () => (response.addTrailers(request.trailers), response.end()));
    request.stream.on("close", () => log(`echo closed ${request.stream.rstCode}`));
  },
  "/mirror": (request, response) => {
    const seen = request.headers.authorization;
    response.setHeader("x-seen", seen);
    response.addTrailers({ "x-seen": seen });
    response.end(seen);
  },
  "/reset": (request, response) =>
    response.write("part", () => request.stream.destroy(new Error("on purpose"))),
  "/die": (request) => request.stream.session.destroy(),
  "/last": (request, response) => (request.stream.session.close(), response.end("last")),
};

function serve(request, response) {
  const line = `${request.method} ${request.authority || request.headers.host} ${request.url}`;
  const authorised = request.headers.authorization === "Bearer made-up-token-0123456789";
  log(line + (authorised ? " authorised" : ""));
  request.on("error", () => {});
  const route = routes[request.url];
  route ? route(request, response) : response.end(`${line} ${request.httpVersion}\n`);
}

const pem = fs.readFileSync(`${folder}/server.pem`);
http2.createSecureServer({ key: pem, cert: pem, allowHTTP1: true }, serve).listen(8443, () => {
  http2.createServer(serve).listen(8080, () => console.log("ready"));
});
