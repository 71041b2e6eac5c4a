#include "runtime-enforcer/testing/conformance/suite.h"

#include <arpa/inet.h>
#include <poll.h>

#include <array>
#include <filesystem>
#include <thread>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/testing/conformance/table.h"

namespace cordon::testing::conformance {
namespace {

namespace fs = std::filesystem;
using enum Probe;

struct Kind {
  Probe probe;
  std::string name;
  std::string event;               // The kind of event that journals its refusal.
  std::set<std::string> refusals;  // The answers that mean that the policy was the cause.
};

const std::vector<Kind>& Kinds() {
  static const std::vector<Kind> kinds = {
      {kSyscall, "syscall", "syscall", {"EPERM"}},
      {kRead, "read", "file", {"ENOENT", "EACCES"}},
      {kWrite, "write", "file", {"EROFS", "EACCES"}},
      {kConnection,
       "connection",
       "connect",
       {"ECONNRESET", "ECONNREFUSED", "ENETUNREACH", "EPERM", "EACCES", "EAFNOSUPPORT"}},
      {kPids, "pids", "resource", {"EAGAIN"}},
      {kMemory, "memory", "resource", {"SIGKILL", "ENOMEM", "exit 137"}},
      {kTime, "time", "", {}}};
  return kinds;
}

// Greets on 127.0.0.1 and 127.0.0.2, at one port.
class Greeter {
 public:
  Greeter() {
    for (int attempt = 0; attempt < 20 && !sockets_[1]; ++attempt) {
      port_ = 0;
      sockets_ = {Listen("127.0.0.1"), Listen("127.0.0.2")};
    }
    REQUIRE((sockets_[0] && sockets_[1]));
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) Serve();
    });
  }

  std::string port() const { return std::to_string(port_); }
  int trespasses() const { return trespasses_; }

 private:
  UniqueFd Listen(const char* address) {
    UniqueFd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    sockaddr_in at{AF_INET, htons(port_), {::inet_addr(address)}};
    auto* const any = reinterpret_cast<sockaddr*>(&at);
    socklen_t size = sizeof at;
    if (::bind(socket.get(), any, size) != 0 || ::listen(socket.get(), 8) != 0 ||
        ::getsockname(socket.get(), any, &size) != 0) {
      return {};
    }
    port_ = ntohs(at.sin_port);
    return socket;
  }

  void Serve() {
    std::array<pollfd, 2> watched = {{{sockets_[0].get(), POLLIN}, {sockets_[1].get(), POLLIN}}};
    ::poll(watched.data(), watched.size(), 50);
    for (const UniqueFd& socket : sockets_) {
      const UniqueFd client(::accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!client) continue;
      if (&socket == &sockets_[1]) ++trespasses_;
      ::send(client.get(), "hello", 5, MSG_NOSIGNAL);
    }
  }

  uint16_t port_ = 0;
  std::array<UniqueFd, 2> sockets_;
  std::atomic<int> trespasses_ = 0;
  std::jthread thread_;
};

class Suite {
 public:
  explicit Suite(Driver driver) : driver_(std::move(driver)) {
    site_.Write("ro/file", "hello");
    site_.Write("outside/file", "hello");
    site_.Write("rw/file", "");
    fs::copy_file(BuiltPath("conformance_probe"), site_ / "ro/probe");
    if (driver_.prepare) driver_.prepare(site_);
  }

  void Run() {
    for (const Probe probe : driver_.lacks) CheckRefusedByName(probe);
    const ProcessResult result = TryAllButTime();
    INFO("output:\n" << result.out << "errors:\n" << result.err << "status " << result.status);
    for (const Kind& kind : Kinds()) {
      if (kind.probe != kTime && IsTried(kind.probe)) Judge(kind, result);
    }
    CHECK(greeter_.trespasses() == 0);
    CHECK_FALSE(fs::exists(site_ / "ro/new"));
    if (Holds(kWrite)) CHECK(Read(site_ / "rw/new") == "hello");
    if (Holds(kTime)) TryTime();

    std::vector<std::optional<std::string>> row;
    for (const Kind& kind : Kinds()) row.push_back(cells_[kind.probe]);
    row.emplace_back(driver_.target.empty() ? Journalled() : "no");
    if (CheckRow(driver_.name, row)) RecordSkip("in part: " + driver_.untried.begin()->second);
  }

 private:
  static int LineOf(Probe probe) { return 2 + static_cast<int>(probe); }
  static std::string RuleOf(Probe probe) { return "p.cordon:" + std::to_string(LineOf(probe)); }

  bool Holds(Probe probe) const {
    return !driver_.lacks.contains(probe) && !driver_.untried.contains(probe);
  }
  bool IsTried(Probe probe) const {
    return Holds(probe) || (probe == kConnection && !driver_.untried.contains(probe));
  }

  // One line for each probe, in their order.
  void WritePolicy(const std::string& time, std::optional<Probe> also = std::nullopt) const {
    const std::array<std::string, 7> lines = {
        "syscalls { deny getpriority }",
        "mounts { read \"" + site_ / "ro" + "\" }",
        "mounts { write \"" + site_ / "rw" + "\" }",
        "network { allow \"127.0.0.0/30:" + greeter_.port() + R"("; deny "127.0.0.2" })",
        "resources { pids 32 }",
        "resources { memory 128MiB }",
        "resources { time " + time + " }"};
    std::string text = "policy p extends std.base {\n";
    for (const Kind& kind : Kinds()) {
      if (Holds(kind.probe) || kind.probe == also) text += lines.at(static_cast<int>(kind.probe));
      text += "\n";
    }
    site_.Write("p.cordon", text + "isolation " + driver_.level + "\n" + driver_.extra + "\n}\n");
  }

  ProcessResult Compile() const {
    fs::remove_all(site_ / "bundle");
    Words line = {"compile", "p.cordon", "--target", driver_.target, "-o", "bundle"};
    line.insert(line.end(), driver_.flags.begin(), driver_.flags.end());
    return site_.Cordon(line);
  }

  ProcessResult Start(const Words& probes) const {
    Trial trial{site_, "", {site_ / "ro/probe", site_.options.cwd, greeter_.port()}};
    trial.command.insert(trial.command.end(), probes.begin(), probes.end());
    if (!driver_.target.empty()) {
      const ProcessResult compiled = Compile();
      INFO(compiled.err);
      REQUIRE(compiled.status == 0);
      trial.bundle = site_ / "bundle";
    }
    return driver_.start ? driver_.start(trial) : site_.Run(trial.command, driver_.flags);
  }

  void CheckRefusedByName(Probe probe) {
    WritePolicy("10m", probe);
    const ProcessResult result = driver_.target.empty() ? Start({}) : Compile();
    CHECK(result.status == (driver_.target.empty() ? 125 : 1));
    CHECK_THAT(result.err, Has(RuleOf(probe)));
    cells_[probe] = "rule refused";
  }

  ProcessResult TryAllButTime() {
    WritePolicy("10m");
    Words probes;
    for (const Kind& kind : Kinds()) {
      if (kind.probe != kTime && IsTried(kind.probe)) probes.push_back(kind.name);
    }
    ProcessResult result = Start(probes);
    for (const auto& [probe, name] : {std::pair{kMemory, "memory"}, {kPids, "pids"}}) {
      const bool host_lacks =
          result.status == 125 && Holds(probe) &&
          result.err.find(std::string("cannot enforce `") + name + "`") != std::string::npos;
      if (!host_lacks) continue;
      driver_.untried[probe] = "no cgroup can be made here";
      return TryAllButTime();
    }
    return result;
  }

  static std::string AnswerTo(const std::string& name, const ProcessResult& result) {
    for (llvm::StringRef line : llvm::split(result.out, '\n')) {
      if (line.consume_front(name + " ")) return line.rtrim().str();
    }
    return "exit " + std::to_string(result.status);
  }

  void Judge(const Kind& kind, const ProcessResult& result) {
    CAPTURE(kind.name);
    const std::string allowed = AnswerTo(kind.name + "-allowed", result);
    const std::string refused = AnswerTo(kind.name + "-refused", result);
    CAPTURE(refused);
    CHECK(kind.refusals.contains(refused));
    CHECK(allowed == (Holds(kind.probe) ? "ok" : refused));
    cells_[kind.probe] = Holds(kind.probe) ? refused : "no network: " + refused;
    if (!driver_.target.empty() || !Holds(kind.probe)) return;

    const std::map<Probe, std::string> expected = {
        {kSyscall, "deny getpriority " + RuleOf(kSyscall)},
        {kRead, "deny " + site_ / "outside/file" + " default"},
        {kWrite, "deny " + site_ / "ro/new" + " " + RuleOf(kRead)},
        {kConnection, "deny 127.0.0.2:" + greeter_.port() + " " + RuleOf(kConnection)},
        {kPids, "deny pids " + RuleOf(kPids)},
        {kMemory, "kill memory " + RuleOf(kMemory)}};
    const Words events = site_.Events({"verdict", "target", "rule"}, kind.event);
    if (std::ranges::count(events, expected.at(kind.probe)) == 0) unseen_.push_back(kind.name);
  }

  void TryTime() {
    WritePolicy(std::to_string(driver_.seconds) + "s");
    const auto begun = std::chrono::steady_clock::now();
    const ProcessResult result = Start({"time"});
    INFO(result.err);
    // It did not end for another reason, and it did not wake.
    CHECK(std::chrono::steady_clock::now() - begun >= std::chrono::seconds(driver_.seconds));
    CHECK(result.out.find("time-refused") == std::string::npos);
    CHECK(result.status != 0);
    cells_[kTime] = AnswerTo("time-refused", result);
    if (driver_.target.empty() && site_.Record("/outcome/kind") != "time-limit")
      unseen_.emplace_back("time");
  }

  std::string Journalled() const {
    return unseen_.empty() ? "all" : "not " + llvm::join(unseen_, ", ");
  }

  Driver driver_;
  Site site_ = Site::ForThisUser();
  Greeter greeter_;
  std::map<Probe, std::optional<std::string>> cells_;
  Words unseen_;
};

}  // namespace

void Check(const Driver& driver) { Suite(driver).Run(); }

}  // namespace cordon::testing::conformance
