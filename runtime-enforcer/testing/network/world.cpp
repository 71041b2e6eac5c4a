#include "runtime-enforcer/testing/network/world.h"

#include "runtime-enforcer/testing/network/private_network.h"

namespace cordon::testing {
namespace {

constexpr const char* kHosts = R"(11.0.0.1 api.example.com
11.0.0.2 other.example.com a.cdn.example.com unsigned.example.org
2600::1 six.example.com
10.0.0.5 inner.example.com
127.0.0.1 loop.example.com
)";

constexpr const char* kCertificates = R"(
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
$new -subj /CN=tests -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
$new -subj /CN=server -keyout server.pem -out leaf.pem -CA ca.pem -CAkey ca.key \
  -addext basicConstraints=CA:FALSE -addext 'subjectAltName=DNS:*.example.com,DNS:localhost'
cat leaf.pem >> server.pem
mkdir files git; touch log)";

constexpr const char* kPrelude = R"(
import errno, os, socket, sys, time
def dial(host, port):
    if host != "localhost":  # A quick reset fails the connect, which would try the next address.
        host = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][4][0]
    return socket.create_connection((host, port), timeout=25)
def rest(s):
    return b"".join(iter(lambda: s.recv(65536), b"")).decode("latin-1")
def ask(host, port, data):
    s = dial(host, port)
    s.sendall(data)
    try:
        s.shutdown(socket.SHUT_WR)
    except OSError:
        pass
    return rest(s)
def outcome(call, *arguments):
    try:
        return call(*arguments)
    except socket.gaierror:
        return "no name"
    except ConnectionRefusedError:
        return "refused"
    except ConnectionError:
        return "reset"
    except PermissionError:
        return "EPERM"
)";

}  // namespace

World::World() : site((Must(EnterPrivateNetwork(kHosts)), Site::ForEachUser())) {
  Prepare(kCertificates);
  site.options.env["SSL_CERT_FILE"] = site.Write("ca.pem", Read(folder_ / "ca.pem"));
  Serve("hosts.py");
}

void World::Serve(const std::string& script) {
  Words line = script.ends_with(".js") ? Words{"node"} : Words{"/usr/bin/python3", "-I"};
  line.insert(line.end(), {SourcePath("runtime-enforcer/testing/network/" + script), folder_ / ""});
  const Process& server = servers_.emplace_back(line);
  REQUIRE(Eventually([&] { return server.OutputSoFar() == "ready\n"; }));
}

void World::Network(const std::string& rules, const std::string& rest) const {
  site.Policy("network { " + rules + "\n}\nmounts { read \"shared\" at \"/shared\" optional }\n" +
              rest);
}

Words World::PythonLine(const std::string& program) {
  return {"python3", "-uIS", "-c", kPrelude + program};
}

void World::Prepare(const std::string& script) const {
  const ProcessResult result = Run({"sh", "-ec", script}, {.cwd = folder_ / ""});
  INFO(result.err);
  REQUIRE(result.status == 0);
}

std::string World::Log() const { return Read(folder_ / "log"); }

Words World::Events(const std::string& kind, Words fields) const {
  fields.emplace_back("open");
  Words events;
  for (const std::string& event : site.Events(fields, kind)) {
    if (event.ends_with(" -")) events.push_back(event.substr(0, event.size() - 2));
  }
  return events;
}

}  // namespace cordon::testing
