// Measures the gateway beside a direct connection and beside socat, in a private network namespace.
// The same client runs outside the sandbox and inside it, against the same servers, in turns.
//   egress_bench [ROUNDS [start|tcp|tls|install]]
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include "runtime-enforcer/os/socket_address.h"
#include "runtime-enforcer/services/egress/host_authorities.h"
#include "runtime-enforcer/testing/network/private_network.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/search_path.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

using Words = std::vector<std::string>;
using Clock = std::chrono::steady_clock;

constexpr const char* kHost = "bench.example.com";
constexpr uint16_t kBulkPort = 7000;
constexpr uint16_t kSmallPort = 7001;
constexpr uint16_t kHoldPort = 7002;
constexpr uint16_t kSocatOffset = 100;
constexpr size_t kBulkBytes = size_t{1} << 30;
constexpr int kSmallRequests = 2000;
constexpr int kHeld = 1000;

const llvm::ExitOnError kMust("egress: ", 2);
std::array<char, 256 << 10> buffer;

void Expect(bool ok, const char* operation) {
  if (!ok) kMust(SysError(operation, kHost));
}

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

size_t ReadToEnd(int socket) {
  size_t total = 0;
  for (ssize_t size = 0; (size = ::read(socket, buffer.data(), buffer.size())) > 0;) total += size;
  return total;
}

SocketAddress Lookup(uint16_t port) {
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  Expect(::getaddrinfo(kHost, nullptr, &hints, &found) == 0, "look up");
  const SocketAddress address(
      FromBytes(&reinterpret_cast<sockaddr_in*>(found->ai_addr)->sin_addr, false), port);
  ::freeaddrinfo(found);
  return address;
}

UniqueFd Dial(const SocketAddress& address) {
  UniqueFd socket(::socket(AF_INET, SOCK_STREAM, 0));
  Expect(::connect(socket.get(), address.get(), address.size) == 0, "connect to");
  return socket;
}

// Prints the seconds that one transfer or request takes.
int Client(const std::string& job, uint16_t port) {
  const SocketAddress address = Lookup(port);
  const std::string request =
      "GET / HTTP/1.1\r\nHost: " + std::string(kHost) + "\r\nConnection: close\r\n\r\n";
  const Clock::time_point start = Clock::now();
  if (job == "bulk") {
    Expect(ReadToEnd(Dial(address).get()) == kBulkBytes, "download from");
    std::printf("%g\n", SecondsSince(start));
  } else if (job == "hold") {
    std::vector<UniqueFd> held;
    for (int i = 0; i < kHeld; ++i) {
      held.push_back(Dial(address));
      Expect(::read(held.back().get(), buffer.data(), 1) == 1, "read from");
    }
    ::sleep(1);  // The server fills every buffer on the way, and we read nothing.
    std::puts("held");
    std::fflush(stdout);
    ::sleep(1);
  } else {
    for (int i = 0; i < kSmallRequests; ++i) {
      const UniqueFd socket = Dial(job == "lookup" ? Lookup(port) : address);
      kMust(WriteAll(socket.get(), request, kHost));
      Expect(ReadToEnd(socket.get()) > 0 && std::string_view(buffer.data(), 12) == "HTTP/1.1 200",
             "read from");
    }
    std::printf("%g\n", SecondsSince(start) / kSmallRequests);
  }
  return 0;
}

// A child that ends with this process.
ChildProcess Start(Words words, int output = STDOUT_FILENO) {
  if (!words.front().starts_with('/'))
    words.front() = FindOnPath(words.front()).value_or(words.front());
  return kMust(ChildProcess::Spawn(
      words, {.descriptors = {{STDOUT_FILENO, output}}, .death_signal = SIGKILL}));
}

void Serve(uint16_t port, const std::function<void(UniqueFd)>& handle) {
  const UniqueFd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const SocketAddress any(IpAddress{}, port);
  Expect(
      ::bind(listener.get(), any.get(), any.size) == 0 && ::listen(listener.get(), SOMAXCONN) == 0,
      "listen as");
  const auto serve = [&]() -> int {
    std::signal(SIGPIPE, SIG_IGN);
    while (true) handle(UniqueFd(::accept(listener.get(), nullptr, nullptr)));
  };
  kMust(ChildProcess::Fork(serve, {.death_signal = SIGKILL})).Release();
}

void StartServers() {
  Serve(kBulkPort, [](UniqueFd socket) {
    for (size_t sent = 0; sent < kBulkBytes; sent += buffer.size()) {
      if (::write(socket.get(), buffer.data(), buffer.size()) < 0) break;
    }
  });
  Serve(kSmallPort, [](UniqueFd socket) {
    if (::read(socket.get(), buffer.data(), buffer.size()) <= 0) return;
    llvm::consumeError(WriteAll(
        socket.get(), "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok", ""));
  });
  Serve(kHoldPort, [](UniqueFd socket) {
    const int room = 128 << 10;
    ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    for (int i = 0; i < 2; ++i) ::send(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    socket.Release();
  });
  for (const uint16_t port : {kBulkPort, kSmallPort}) {
    Start({"socat", "-b262144", "TCP4-LISTEN:" + std::to_string(port + kSocatOffset) + ",fork",
           "TCP4:11.0.0.1:" + std::to_string(port)})
        .Release();
  }
}

// The first line that the command prints. `then` is called while the command may still be running.
std::string Run(const Words& words, const std::function<void(pid_t)>& then = [](pid_t) {}) {
  std::array<int, 2> ends{};
  Expect(::pipe(ends.data()) == 0, "make a pipe for");
  const UniqueFd output(ends[0]);
  ChildProcess child = Start(words, ends[1]);
  ::close(ends[1]);
  const std::string line(buffer.data(),
                         std::max<ssize_t>(::read(output.get(), buffer.data(), 64), 0));
  then(child.pid());
  if (!kMust(child.Wait()).ok()) kMust(MakeError("failed: " + llvm::join(words, " ")));
  return line;
}

Words Under(const std::string& policy, Words command) {
  command.insert(command.begin(), {CORDON_PROGRAM, "run", "-p", policy + ".cordon", "--"});
  return command;
}

// The median of each job, over rounds in which they take turns.
std::vector<double> Medians(int rounds, const std::vector<std::function<double()>>& jobs) {
  std::vector<std::vector<double>> samples(jobs.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < jobs.size(); ++i) samples[i].push_back(jobs[i]());
  }
  std::vector<double> medians;
  for (std::vector<double>& sample : samples) {
    std::ranges::sort(sample);
    medians.push_back(sample[sample.size() / 2]);
  }
  return medians;
}

double GatewayPeakMiB(pid_t monitor) {
  const std::string id = std::to_string(monitor);
  const std::string gateway =
      std::to_string(std::stoi(kMust(ReadFile("/proc/" + id + "/task/" + id + "/children", 4096))));
  const std::string status = kMust(ReadFile("/proc/" + gateway + "/status", 1 << 16));
  Expect(status.find("cordon-gateway") != std::string::npos, "find the gateway to");
  return std::stod(status.substr(status.find("VmHWM:") + 6)) / 1024;
}

bool Verdict(bool met, const char* target) {
  std::printf("  %s: %s\n", met ? "met" : "MISSED", target);
  return met;
}

void WritePolicies(const std::string& self) {
  const std::string allow = "allow \"" + std::string(kHost) + ":7000-7002\"";
  for (const auto& [name, rules] :
       {std::pair<std::string, std::string>{"none", ""},
        {"hosts", "network { " + allow + " }"},
        {"tls", "network { allow \"" + std::string(kHost) + "\" { GET \"/**\" } }"}}) {
    kMust(ReplaceFile(name + ".cordon",
                      "policy p extends std.base {\nisolation namespace\nmounts { read \"" + self +
                          "\" }\n" + rules + "\n}\n",
                      0644));
  }
}

std::function<double()> WallTime(const Words& words) {
  return [words] {
    const Clock::time_point start = Clock::now();
    Run(words);
    return SecondsSince(start);
  };
}

bool MeasureStart(int rounds) {
  std::vector<std::function<double()>> jobs;
  for (const char* const policy : {"none", "hosts", "tls"})
    jobs.push_back(WallTime(Under(policy, {"/bin/true"})));
  const std::vector<double> start = Medians(20 * rounds, jobs);
  const double hosts = (start[1] - start[0]) * 1e3;
  const double block = (start[2] - start[0]) * 1e3;
  std::printf(
      "running /bin/true: %.2f ms with no network rule, %+.2f with a host rule, %+.2f with an HTTP "
      "block\n",
      start[0] * 1e3, hosts, block);
  const bool met = Verdict(hosts <= 2, "a host rule costs at most 2 ms");
  return Verdict(block <= 3, "an HTTP block costs at most 3 ms") && met;
}

// Clients and the gateway trust the host's authorities and the mirror's, as they would in real use.
void StartMirror() {
  kMust(ReplaceFile("trusted.pem", kMust(HostAuthorities()), 0644));
  Run({"sh", "-ec", R"(exec 2> /dev/null
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=bench -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
    $new -subj /CN=server -keyout server.pem -out leaf.pem -CA ca.pem -CAkey ca.key \
      -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:bench.example.com
    cat leaf.pem >> server.pem; cat ca.pem >> trusted.pem)"});
  ::setenv("SSL_CERT_FILE", kMust(RealPath("trusted.pem")).c_str(), 1);
  std::array<int, 2> ends{};
  Expect(::pipe(ends.data()) == 0, "make a pipe for");
  Start({"/usr/bin/python3", "-I", CORDON_SOURCE_DIR "/tools/benchmarks/egress/mirror.py"}, ends[1])
      .Release();
  ::close(ends[1]);
  Expect(::read(ends[0], buffer.data(), 64) > 0, "start the mirror at");
}

// Times whole commands, so Cordon's side includes its start and its record.
bool CompareCommand(const char* what, const std::string& script, int rounds, double target) {
  Words direct = {"env", "-i", "PATH=/usr/bin:/bin", "sh", "-ec", script};
  for (const char* const variable : kTrustVariables)
    direct.insert(direct.begin() + 2, variable + ("=" + kMust(RealPath("trusted.pem"))));
  const std::vector<double> times =
      Medians(rounds, {WallTime(direct), WallTime(Under("tls", {"sh", "-ec", script}))});
  std::printf("%s: direct %.2f s; under an HTTP block %.2f times that\n", what, times[0],
              times[1] / times[0]);
  return Verdict(times[1] <= target * times[0],
                 llvm::formatv("at most {0:f1} times direct", target).str().c_str());
}

bool MeasureInstalls(int rounds) {
  // Both sides work in memory, and start with no cache.
  const auto in_new_home = [](const std::string& command) {
    return "export HOME=$(mktemp -d -p /dev/shm); cd $HOME; " + command + "; rm -r $HOME";
  };
  const bool met = CompareCommand(
      "pip install of 20 packages",
      in_new_home("TMPDIR=$HOME /usr/bin/python3 -m pip install -q --disable-pip-version-check "
                  "--target t --root-user-action ignore -i https://bench.example.com/simple "
                  "package0; test -d t/package19"),
      rounds, 1.1);
  return CompareCommand(
             "npm install of 50 packages",
             in_new_home("npm install --silent --no-audit --no-update-notifier --registry "
                         "https://bench.example.com package0; test -d node_modules/package49"),
             rounds, 1.1) &&
         met;
}

bool MeasureTcp(const std::string& self, int rounds) {
  const auto client = [&](const char* job, int port) {
    return Words{self, job, std::to_string(port)};
  };
  const auto own_time = [](const Words& words) {
    return [words] { return std::stod(Run(words)); };
  };
  const auto compare = [&](const char* job, uint16_t port) {
    return Medians(rounds,
                   {own_time(client(job, port)), own_time(Under("hosts", client(job, port))),
                    own_time(client(job, port + kSocatOffset))});
  };

  const std::vector<double> bulk = compare("bulk", kBulkPort);
  std::printf("bulk TCP: direct %.0f MB/s; the gateway %.2f of that, socat %.2f\n",
              kBulkBytes / bulk[0] / 1e6, bulk[0] / bulk[1], bulk[0] / bulk[2]);
  bool met = Verdict(bulk[1] <= bulk[2], "at least as fast as socat");

  const std::vector<double> small = compare("small", kSmallPort);
  std::printf(
      "a connection and a request: direct %.0f us; the gateway %.2f times that, socat %.2f\n",
      small[0] * 1e6, small[1] / small[0], small[2] / small[0]);
  met &= Verdict(small[1] <= 2.5 * small[0], "at most 2.5 times direct");
  const std::vector<double> named =
      Medians(rounds, {own_time(client("lookup", kSmallPort)),
                       own_time(Under("hosts", client("lookup", kSmallPort)))});
  std::printf(
      "the same with a lookup each time: direct, by /etc/hosts, %.0f us; the gateway %.2f times "
      "that\n",
      named[0] * 1e6, named[1] / named[0]);

  double peak = 0;
  Run(Under("hosts", client("hold", kHoldPort)),
      [&](pid_t monitor) { peak = GatewayPeakMiB(monitor); });
  std::printf("%d connections whose replies are not read: the gateway peaks at %.1f MiB\n", kHeld,
              peak);
  return Verdict(peak <= 64, "within 64 MiB") && met;
}

int Main(const Words& words) {
  if (words.size() == 2 && !llvm::isDigit(words[0][0]))
    return Client(words[0], std::stoi(words[1]));
  int rounds = 5;
  const Words parts = {"start", "tcp", "tls", "install"};
  if (!words.empty() && (words.size() > 2 || !llvm::to_integer(words[0], rounds) || rounds < 1 ||
                         (words.size() == 2 && !llvm::is_contained(parts, words[1])))) {
    kMust(MakeError("usage: egress_bench [ROUNDS [start|tcp|tls|install]]"));
  }
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min<rlim_t>(files.rlim_max, 8 * kHeld);
  ::setrlimit(RLIMIT_NOFILE, &files);
  const std::string self = kMust(RealPath("/proc/self/exe"));
  kMust(testing::EnterPrivateNetwork("11.0.0.1 " + std::string(kHost) + "\n"));
  const TemporaryFolder folder = kMust(TemporaryFolder::Make(TemporaryRoot(), "cordon-egress-"));
  std::filesystem::current_path(folder.path());
  ::setenv("CORDON_HOME", (folder.path() + "/store").c_str(), 1);
  StartServers();
  WritePolicies(self);
  const auto wanted = [&](const char* part) { return words.size() < 2 || words[1] == part; };
  bool met = true;
  if (wanted("start")) met &= MeasureStart(rounds);
  if (wanted("tcp")) met &= MeasureTcp(self, rounds);
  if (wanted("tls") || wanted("install")) StartMirror();
  if (wanted("tls")) {
    met &= CompareCommand("1 GiB in TLS, with curl",
                          "curl -sSf -o /dev/null https://bench.example.com/bulk", rounds, 1.3);
  }
  if (wanted("install")) met &= MeasureInstalls(rounds);
  return met ? 0 : 1;
}

}  // namespace
}  // namespace cordon::enforcer

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): it may abort.
  return cordon::enforcer::Main({argv + 1, argv + argc});
}
