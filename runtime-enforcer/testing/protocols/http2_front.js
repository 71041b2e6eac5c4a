// Offers HTTP/2 and HTTP/1.1 on port 8443, for the server on port 8444, which has only the latter.
// Usage: node http2_front.js FOLDER, with the folder of the network tests' servers.
const fs = require("fs");
const http2 = require("http2");
const https = require("https");

const pem = fs.readFileSync(`${process.argv[2]}/server.pem`);
const ca = fs.readFileSync(`${process.argv[2]}/ca.pem`);
const isForOneHop = /^(:|connection$|keep-alive$|transfer-encoding$|te$)/;
const endToEnd = (fields) =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => !isForOneHop.test(name)));

function forward(request, response) {
  const headers = { host: request.authority, ...endToEnd(request.headers) };
  const target = { host: "127.0.0.1", port: 8444, path: request.url, method: request.method };
  const onward = https.request({ ...target, headers, ca }, (reply) => {
    response.writeHead(reply.statusCode, endToEnd(reply.headers));
    response.flushHeaders();
    reply.on("error", () => response.destroy()).pipe(response);
  });
  onward.on("error", () => response.destroy());
  response.on("close", () => onward.destroy());
  request.on("error", () => onward.destroy()).pipe(onward);
}

http2
  .createSecureServer({ key: pem, cert: pem, allowHTTP1: true }, forward)
  .listen(8443, () => console.log("ready"));
