// The monitor's side of the gateway. It accepts the messages in gateway::kFromGateway, and anything
// else ends the run.
#include "runtime-enforcer/services/egress/egress_service.h"

#include <algorithm>
#include <deque>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/forwarding_hold.h"
#include "runtime-enforcer/monitor/late_events.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/os/helper_program.h"
#include "runtime-enforcer/protocols/gateway_protocol.h"
#include "runtime-enforcer/protocols/link.h"
#include "runtime-enforcer/sandbox/network/capture.h"
#include "runtime-enforcer/sandbox/network/made_up_block.h"
#include "runtime-enforcer/services/control/control_service.h"
#include "runtime-enforcer/services/control/run_owner.h"
#include "runtime-enforcer/services/egress/client_settings.h"
#include "runtime-enforcer/services/egress/host_authorities.h"
#include "runtime-enforcer/services/egress/network_log.h"
#include "runtime-enforcer/services/egress/socket_owner.h"
#include "runtime-enforcer/services/egress/stand_ins.h"
#include "runtime-enforcer/services/egress/trust.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using gateway::kFromGateway;
using std::chrono::seconds;

constexpr size_t kMaxUnreadBytes = 80 << 20;  // More than the largest reload.
constexpr seconds kStartLimit{120};           // A secret's command may ask for a passphrase.
constexpr seconds kFinishLimit{10};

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

class EgressService : public Service, public Reloadable, public Batcher, public ConnectionWatcher {
 public:
  EgressService(std::shared_ptr<Broker> broker, RunOwner* run_owner)
      : broker_(std::move(broker)), run_owner_(run_owner) {}

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    rules_ = job.policy.network;
    level_ = TraitsOf(job.level);
    first_rules_ = rules_;
    takes_calls_ = TakesCalls(job);
    CORDON_ASSIGN(std::vector<SecretBinding> secrets, BindSecrets(job, setup));
    CORDON_ASSIGN(std::string seed, secrets.empty() ? std::string() : StandInSeed(job.store));
    has_authority_ = gateway::OpensTls(rules_);
    CORDON_ASSIGN(const UniqueFd trusted, MemoryFile());
    CORDON_TRY(StartGateway(trusted.get()));
    using gateway::HostPorts;
    link_->Send(
        gateway::Start{rules_, std::move(secrets), trusted.get(), std::move(seed), takes_calls_,
                       run_owner_ != nullptr ? HostPorts::kAnyFree : HostPorts::kSame},
        kStartLimit);
    CORDON_ASSIGN(std::string authorities, HostAuthorities());
    if (has_authority_) {
      CORDON_TRY(WriteAll(trusted.get(), authorities, "the gateway's authorities"));
      AddJavaTrust(setup);
    }
    SandboxTrust trust(std::move(authorities), setup);
    if (has_authority_) CORDON_TRY(AwaitReady());
    GiveStandIns(ready_.stand_ins, rules_, setup);
    std::move(trust).AddTo(setup, ready_.authority);
    AddResolverFiles(job, setup);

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
    // Only the last sockets count, because a VMM whose snapshot failed is started again.
    std::vector<UniqueFd> sockets;
    while (from_init_->Fill()) sockets = from_init_->TakeDescriptors();
    if (sockets.size() < kDiagnosis)
      return MakeError("the sandbox sent no sockets for the gateway");
    sockets.resize(kCaptureSockets);
    CORDON_TRY(StartCapture(sockets, rules_));
    if (level_.is_machine) CORDON_TRY(CaptureGuest(sockets, rules_));
    if (!has_authority_) CORDON_TRY(AwaitReady());
    if (run_owner_ != nullptr) run_owner_->OnPorts(ready_.host_ports);
    CORDON_ASSIGN(std::vector<int> passed, HoldDescriptors(*run_));
    passed.insert(passed.begin(),
                  {sockets[kStreams].get(), sockets[kLookups].get(), sockets[kDropped].get()});
    if (!link_->SendWith(gateway::Listen{}, passed)) return Gone();
    filter_ = std::move(sockets[kFilter]);
    owners_.emplace(
        *run_, std::move(sockets[kDiagnosis]), process, level_.is_machine,
        [this](uint64_t ticket, Owner owner) {
          return link_->Post(gateway::Reply{.ticket = ticket, .owner = std::move(owner)});
        });
    run_->Every(seconds(1), [this] { return owners_->Tick(); });
    run_->Every(seconds(1), [this] { return log_.Flush(); });
    stage_ = Stage::kServing;
    link_->Attach(*run_, [this](gateway::ToMonitor& message) { return Take(message); }, Gone);
    return llvm::Error::success();
  }

  std::string Review(const std::vector<HostRule>& rules) const override {
    std::string text;
    if (level_.is_machine && !GuestCanReach(first_rules_, rules)) {
      text =
          "cordon: warning: a running virtual machine can reach no IPv6 address, and no further "
          "port of the host's loopback\n";
    }
    for (const bool ipv6 : {false, true}) {
      const IpAddress block = ChooseMadeUpBlock(first_rules_.hosts, ipv6);
      const HostRule* const rule = FindGrantIn(rules, block);
      if (rule == nullptr || FindGrantIn(first_rules_.hosts, block) != nullptr) continue;
      text += "cordon: warning: " + Printable(rule->origin.ToString()) + " grants addresses in " +
              block.ToString() + "/" + std::to_string(MadeUpPrefixLength(ipv6)) +
              ", and those that this run has made up for names still lead to the names\n";
    }
    if (has_authority_ || !gateway::OpensTls({rules})) return text;
    return text +
           "cordon: warning: the run began with no HTTP block, `rate` or secret, so it has no "
           "certificate "
           "authority; TLS to a host with an HTTP block is refused\n";
  }

  llvm::Error Reload(std::vector<HostRule> rules, Done done) override {
    rules_.hosts = std::move(rules);
    CORDON_TRY(UpdateCapture(filter_.get(), rules_));
    reloads_.push_back(std::move(done));
    return link_->Post(gateway::Reload{rules_.hosts});
  }

  llvm::Error Finish(audit::RunEnd& end) override {
    if (!owners_) return llvm::Error::success();
    // What a command sent just before it exited is still delivered; after a kill, nothing is.
    const bool drain = end.outcome.kind == audit::OutcomeKind::kExited;
    link_->Detach();
    CORDON_TRY(owners_->Finish());
    link_->Queue(gateway::Finish{drain});
    stage_ = Stage::kFinishing;
    const auto deadline = std::chrono::steady_clock::now() + kFinishLimit;
    while (stage_ != Stage::kDone && std::chrono::steady_clock::now() < deadline) {
      std::optional<gateway::ToMonitor> message = link_->Await(kFinishLimit);
      if (!message) break;
      CORDON_TRY(Take(*message));
    }
    CORDON_TRY(log_.Flush());
    return stage_ == Stage::kDone ? llvm::Error::success() : Gone();
  }

  llvm::Error CatchUp() override { return log_.Flush(); }

  void OnConnecting(const std::string& endpoint, const Caller& caller) override {
    if (takes_calls_ && owners_) owners_->connects().Add(endpoint, caller);
  }

  llvm::Error Sync(int64_t ended, LiveRun::Callback done) override {
    if (stage_ != Stage::kServing) return done();
    syncs_.emplace_back(
        [this, ended, began = RecentConnects::Clock::now(), done = std::move(done)] {
          owners_->connects().Forget(ended, began);
          return done();
        });
    return link_->Post(gateway::Sync{});
  }

  std::string Summary() const override { return log_.Summary(); }

 private:
  using Stage = gateway::Stage;

  static llvm::Error Gone() { return MakeError("the gateway ended before the run did"); }

  llvm::Error StartGateway(int trusted) {
    // A secret's source may use the caller's terminal and descriptors.
    CORDON_ASSIGN(
        HelperProgram program,
        StartHelper("gateway", {.descriptors = {{trusted, trusted}}, .keep_signals = true}));
    gateway_ = std::move(program.process);
    link_.emplace(gateway::MonitorEnd(std::move(program.socket), gateway::kMaxBytesToMonitor),
                  kMaxUnreadBytes, kFromGateway.violation());
    return llvm::Error::success();
  }

  llvm::Error AwaitReady() {
    std::optional<gateway::ToMonitor> message = link_->Await(kStartLimit);
    return message ? Take(*message) : MakeError("the gateway did not start");
  }

  llvm::Error Take(gateway::ToMonitor& message) {
    return kFromGateway.Dispatch(stage_, message, [this](auto& each) { return On(each); });
  }

  llvm::Error On(const gateway::Ready& ready) {
    ready_ = ready;
    return llvm::Error::success();
  }

  static llvm::Error On(const gateway::Failed& failed) { return MakeError(failed.reason); }
  static llvm::Error On(gateway::Done /*done*/) { return llvm::Error::success(); }
  llvm::Error On(const Report& report) { return log_.Record(report); }
  llvm::Error On(gateway::Withdraw withdraw) { return broker_->Withdraw(withdraw.ticket); }

  llvm::Error On(const gateway::Reloaded& reloaded) {
    if (reloads_.empty()) return kFromGateway.Violation();
    const Done done = std::move(reloads_.front());
    reloads_.pop_front();
    std::string text;
    for (const std::string& warning : reloaded.warnings)
      text += "cordon: warning: " + Pasteable(warning) + "\n";
    return done(text);
  }

  llvm::Error On(gateway::Synced /*synced*/) {
    if (syncs_.empty()) return kFromGateway.Violation();
    const LiveRun::Callback done = std::move(syncs_.front());
    syncs_.pop_front();
    return done();
  }

  llvm::Error On(const gateway::Ask& ask) {
    return broker_->Ask(ask.report.Question(), ask.ticket, [this, ticket = ask.ticket](bool allow) {
      return link_->Post(gateway::Reply{ticket, allow});
    });
  }

  llvm::Error On(const gateway::Identify& socket) {
    const Flow flow{socket.protocol,
                    {socket.source, socket.source_port},
                    {socket.destination, socket.destination_port}};
    return owners_->Find(socket.ticket, flow, socket.is_hurried);
  }

  std::shared_ptr<Broker> broker_;
  RunOwner* run_owner_;
  NetworkRules rules_;
  NetworkRules first_rules_;  // A guest's routes and the made-up addresses are based on these.
  LevelTraits level_;
  bool has_authority_ = false;
  bool takes_calls_ = false;
  std::optional<ChildProcess> gateway_;
  std::optional<Link<gateway::MonitorEnd>> link_;
  Stage stage_ = Stage::kStarting;
  gateway::Ready ready_;
  std::optional<RawChannel> from_init_;
  UniqueFd to_monitor_;
  UniqueFd filter_;
  LiveRun* run_ = nullptr;
  std::optional<SocketOwners> owners_;  // Set once the gateway has its sockets.
  NetworkLog log_{[this](const audit::Event& event) { return run_->Journal(event); }};
  std::deque<Done> reloads_;
  std::deque<LiveRun::Callback> syncs_;
};

}  // namespace

bool NeedsGateway(const NetworkRules& rules) {
  return !rules.hosts.empty() || !rules.secrets.empty() || !rules.published.empty();
}

bool SparesConnects(const Job& job) { return NeedsGateway(job.policy.network) && !TakesCalls(job); }

std::shared_ptr<Broker> AddEgressServices(const Job& job, Services& services) {
  const NetworkRules& rules = job.policy.network;
  auto broker = std::make_shared<Broker>();
  RunOwner* const run_owner = Among<RunOwner>(services);
  if (run_owner != nullptr) run_owner->OnBroker(broker);
  const bool has_rules = NeedsGateway(rules);
  std::unique_ptr<EgressService> egress;
  if (has_rules && TraitsOf(job.level).has_namespaces)
    egress = std::make_unique<EgressService>(broker, run_owner);
  // The control service comes first, so that at the end its questions are withdrawn while the
  // gateway still listens.
  services.push_back(MakeControlService(broker, egress.get()));
  if (egress) {
    services.push_back(std::move(egress));
  } else if (has_rules) {
    services.push_back(std::make_unique<NoGateway>());
  }
  return broker;
}

}  // namespace cordon::enforcer
