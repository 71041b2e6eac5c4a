// The monitor's side of the gateway. It takes a short, fixed list of messages from it, and anything
// else ends the run.
#include "runtime-enforcer/services/egress/egress_service.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <deque>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/confined/gateway/gateway_process.h"
#include "runtime-enforcer/monitor/late_events.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/protocols/rule_fields.h"
#include "runtime-enforcer/sandbox/network/capture.h"
#include "runtime-enforcer/services/control/control_service.h"
#include "runtime-enforcer/services/egress/network_log.h"
#include "runtime-enforcer/services/egress/socket_owner.h"
#include "runtime-enforcer/services/egress/stand_ins.h"
#include "runtime-enforcer/services/egress/trust.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using std::chrono::seconds;

constexpr size_t kMaxMessageBytes = 256 << 10;
constexpr size_t kMaxUnreadBytes = 80 << 20;  // More than the largest reload.
constexpr seconds kStartLimit{120};           // A secret's command may ask for a passphrase.
constexpr seconds kFinishLimit{10};

// So that programs which insist on the file find one. Any address's port 53 is the gateway.
void AddResolverFile(const Job& job, Setup& setup) {
  const bool taken = std::ranges::any_of(setup.mounts, [](const Mount& mount) {
    return mount.target.base == Path::Base::kRoot &&
           IsWithin("/etc/resolv.conf", mount.target.ToString());
  });
  // With a search list of the host's, `allow "*"` would find each name under its first suffix.
  if (taken && std::ranges::count(setup.env, "LOCALDOMAIN", &EnvRule::name) == 0)
    setup.env.push_back({"LOCALDOMAIN", "."});
  if (taken || job.policy.root) return;
  setup.mounts.push_back({.kind = MountKind::kFile,
                          .target = {.rest = "etc/resolv.conf"},
                          .content = "nameserver 127.0.0.1\n"});
}

llvm::Error RefuseGrants(const NetworkRules& rules, AcceptMissing& accept) {
  Refusals refusals(accept);
  const auto refuse = [&](const Origin& origin) {
    refusals.Add(origin,
                 "this network rule needs a network namespace, which this level lacks; raise "
                 "the level with --isolation namespace");
  };
  for (const HostRule& rule : rules.hosts) {
    if (rule.action != Action::kDeny) refuse(rule.origin);
  }
  for (const SecretRule& rule : rules.secrets) refuse(rule.origin);
  for (const Setting<uint16_t>& port : rules.published) refuse(port.origin);
  return refusals.Take();
}

class NoGateway : public Service {
  llvm::Error Prepare(const Job& job, Setup& setup) override {
    return RefuseGrants(job.policy.network, setup.accept);
  }
};

class EgressService : public Service, public Reloadable, public Batcher {
 public:
  explicit EgressService(std::shared_ptr<Broker> broker) : broker_(std::move(broker)) {}

  ~EgressService() override {
    if (!gateway_) return;
    // By its descriptor, because the monitor may have waited for it already.
    ::syscall(SYS_pidfd_send_signal, gateway_.get(), SIGKILL, nullptr, 0);
    siginfo_t ended{};
    ::waitid(P_PIDFD, gateway_.get(), &ended, WEXITED);
  }

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    rules_ = job.policy.network;
    level_ = TraitsOf(job.level);
    if (level_.is_machine) first_rules_ = rules_;
    CORDON_ASSIGN(const std::vector<SecretBinding> secrets, BindSecrets(job, setup));
    has_authority_ = OpensTls(rules_);
    CORDON_TRY(Fork(secrets));
    std::string authority;
    if (has_authority_) {
      CORDON_ASSIGN(authority, AwaitReady());
    }
    CORDON_TRY(AddTrust(authority, setup));
    AddResolverFile(job, setup);

    SocketPair pair = MakeSocketPair();
    if (!pair.near) return SysError("create", "the gateway's channel");
    from_init_.emplace(std::move(pair.near), 0);
    to_monitor_ = std::move(pair.far);
    const int fd = to_monitor_.get();
    setup.hooks.push_back({ChildHook::When::kNetwork,
                           "open the gateway's sockets, which need the kernel's nfnetlink",
                           {fd},
                           [fd] { return SendCaptureSockets(fd); }});
    if (level_.is_machine) {
      setup.hooks.push_back({ChildHook::When::kNetwork,
                             "make the guest's network interface, which needs /dev/net/tun",
                             {},
                             MakeTap});
    }
    setup.start.observed.emplace_back("network");
    setup.start.mechanisms["egress"] = has_authority_ ? "gateway, opening TLS" : "gateway";
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    return llvm::Error::success();
  }

  llvm::Error OnWorkloadReady(pid_t process) override {
    // The last count, because a VMM whose snapshot failed is started again.
    std::vector<UniqueFd> sockets;
    while (from_init_->Fill()) {
      std::vector<UniqueFd> later = from_init_->TakeDescriptors();
      if (later.empty()) break;
      sockets = std::move(later);
    }
    if (sockets.size() < kDiagnosis)
      return MakeError("the sandbox sent no sockets for the gateway");
    sockets.resize(kCaptureSockets);
    CORDON_TRY(StartCapture(sockets, rules_));
    if (level_.is_machine) CORDON_TRY(CaptureGuest(sockets, rules_));
    // Under another kernel, the host can see only the runtime, and not which program asked.
    if (level_.has_own_kernel) sockets[kDiagnosis].Reset();
    if (!has_authority_) CORDON_TRY(AwaitReady().takeError());
    if (!wire_->SendWith({"sockets"}, std::array{sockets[kStreams].get(), sockets[kLookups].get(),
                                                 sockets[kDropped].get()})) {
      return Gone();
    }
    filter_ = std::move(sockets[kFilter]);
    owners_.emplace(std::move(sockets[kDiagnosis]), process);
    run_->Every(seconds(1), [this] { return log_.Flush(); });
    return Flush();
  }

  std::string Review(const std::vector<HostRule>& rules) const override {
    std::string text;
    if (level_.is_machine && !GuestCanReach(first_rules_, rules)) {
      text =
          "cordon: warning: a running virtual machine can reach no IPv6 address, and no further "
          "port of the host's loopback\n";
    }
    if (has_authority_ || !OpensTls({rules})) return text;
    return text +
           "cordon: warning: the run began with no HTTP block or secret, so it has no certificate "
           "authority; TLS to a host with an HTTP block is refused\n";
  }

  llvm::Error Reload(std::vector<HostRule> rules, LiveRun::Callback done) override {
    rules_.hosts = std::move(rules);
    CORDON_TRY(UpdateCapture(filter_.get(), rules_));
    Fields message = {"reload"};
    AppendHostRules(message, rules_.hosts);
    reloads_.push_back(std::move(done));
    return Send(message);
  }

  llvm::Error Finish(audit::RunEnd& end) override {
    if (!owners_) return llvm::Error::success();
    // What a command sent just before it exited is still delivered; after a kill, nothing is.
    const bool drain = end.outcome.kind == audit::OutcomeKind::kExited;
    wire_->Queue({"finish", drain ? "1" : "0"});
    const auto deadline = std::chrono::steady_clock::now() + kFinishLimit;
    while (!done_ && std::chrono::steady_clock::now() < deadline) {
      wire_->Flush(seconds(1));
      const std::optional<Fields> message = wire_->Await(kFinishLimit);
      if (!message) break;
      CORDON_TRY(Handle(*message));
    }
    run_->Unwatch(wire_->fd());
    CORDON_TRY(log_.Flush());
    return done_ ? llvm::Error::success() : Gone();
  }

  llvm::Error CatchUp() override { return log_.Flush(); }

  std::string Summary() const override { return log_.Summary(); }

 private:
  static llvm::Error Gone() { return MakeError("the gateway ended before the run did"); }

  llvm::Error Fork(const std::vector<SecretBinding>& secrets) {
    SocketPair pair = MakeSocketPair();
    const pid_t child = pair.near ? ::fork() : -1;
    if (child == 0) BecomeGateway(std::move(pair.far), rules_, secrets);
    if (child > 0) gateway_.Reset(static_cast<int>(::syscall(SYS_pidfd_open, child, 0)));
    if (!gateway_) return SysError("start", "the gateway");
    wire_.emplace(std::move(pair.near), kMaxMessageBytes);
    return llvm::Error::success();
  }

  // The certificate of the run's authority, or "".
  llvm::Expected<std::string> AwaitReady() {
    const std::optional<Fields> message = wire_->Await(kStartLimit);
    if (!message || message->size() != 2) return MakeError("the gateway did not start");
    if (message->front() != "ready") return MakeError(message->back());
    return message->back();
  }

  llvm::Error Send(const Fields& message) {
    wire_->Queue(message);
    return Flush();
  }

  llvm::Error Flush() {
    // A gateway that has finished needs no reply, and one that has died is noticed by reading.
    wire_->Flush();
    if (wire_->queued() > kMaxUnreadBytes) return Gone();
    run_->Watch(wire_->fd(), POLLIN | (wire_->queued() > 0 ? POLLOUT : 0),
                [this] { return Read(); });
    return llvm::Error::success();
  }

  llvm::Error Read() {
    wire_->Fill();
    while (const std::optional<Fields> message = wire_->Next()) CORDON_TRY(Handle(*message));
    return wire_->broken() ? Gone() : Flush();
  }

  llvm::Error Handle(const Fields& message) {
    FieldReader reader(message);
    const std::string verb = reader.Text();
    if (verb == "report") {
      Report report = Report::Read(reader);
      if (reader.done()) return log_.Record(report);
    } else if (verb == "done") {
      done_ = true;
      return llvm::Error::success();
    } else if (verb == "reloaded" && !reloads_.empty()) {
      const LiveRun::Callback done = std::move(reloads_.front());
      reloads_.pop_front();
      return done();
    } else if (const uint64_t ticket = reader.Number(); ticket != 0) {
      if (verb == "withdraw") return broker_->Withdraw(ticket);
      if (verb == "ask") return Ask(ticket, Report::Read(reader));
      if (verb == "who") return Identify(ticket, reader);
    }
    return MakeError("the gateway sent a message that is not on the monitor's list");
  }

  using Service::Ask;
  llvm::Error Ask(uint64_t ticket, const Report& report) {
    return broker_->Ask({.subject = report.kind == Report::Kind::kHttp ? "http" : "connect",
                         .target = report.target,
                         .method = report.method,
                         .path = report.path,
                         .rule = report.rule,
                         .program = report.owner.program,
                         .pid = report.owner.pid},
                        ticket, [this, ticket](bool allow) {
                          return Send({"reply", std::to_string(ticket), allow ? "1" : "0"});
                        });
  }

  llvm::Error Identify(uint64_t ticket, FieldReader& reader) {
    const auto end = [&] {
      const IpAddress address = IpAddress::Parse(reader.Text()).value_or(IpAddress{});
      return SocketAddress(address, reader.Number(UINT16_MAX));
    };
    const Owner owner = owners_->Find({static_cast<int>(reader.Number(UINT8_MAX)), end(), end()});
    return Send({"reply", std::to_string(ticket), std::to_string(owner.pid), owner.program});
  }

  std::shared_ptr<Broker> broker_;
  NetworkRules rules_;
  NetworkRules first_rules_;  // A guest's routes follow these.
  LevelTraits level_;
  bool has_authority_ = false;
  UniqueFd gateway_;  // A pidfd.
  std::optional<Wire> wire_;
  std::optional<Wire> from_init_;
  UniqueFd to_monitor_;
  UniqueFd filter_;
  LiveRun* run_ = nullptr;
  std::optional<SocketOwners> owners_;  // Set once the gateway has its sockets.
  NetworkLog log_{[this](const audit::Event& event) { return run_->Journal(event); }};
  std::deque<LiveRun::Callback> reloads_;
  bool done_ = false;
};

}  // namespace

bool NeedsGateway(const NetworkRules& rules) {
  return !rules.hosts.empty() || !rules.secrets.empty() || !rules.published.empty();
}

void AddEgressServices(const Job& job, Services& services) {
  const NetworkRules& rules = job.policy.network;
  const auto broker = std::make_shared<Broker>();
  const bool has_rules = NeedsGateway(rules);
  std::unique_ptr<EgressService> egress;
  if (has_rules && TraitsOf(job.level).has_namespaces)
    egress = std::make_unique<EgressService>(broker);
  // First, so that at the end its questions are withdrawn while the gateway still listens.
  services.push_back(MakeControlService(broker, egress.get()));
  if (egress) {
    services.push_back(std::move(egress));
  } else if (has_rules) {
    services.push_back(std::make_unique<NoGateway>());
  }
}

}  // namespace cordon::enforcer
