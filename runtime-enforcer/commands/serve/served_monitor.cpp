#include "runtime-enforcer/commands/serve/served_monitor.h"

#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "runtime-enforcer/commands/calls/detach.h"
#include "runtime-enforcer/commands/serve/owner_protocol.h"
#include "runtime-enforcer/monitor/late_events.h"
#include "runtime-enforcer/monitor/session.h"
#include "runtime-enforcer/run/denial_list.h"
#include "runtime-enforcer/services/control/broker.h"
#include "runtime-enforcer/services/control/run_owner.h"

namespace cordon::enforcer::serve {
namespace {

using MonitorLink = Link<owner::MonitorEnd>;

constexpr std::chrono::seconds kLastMessageLimit{30};

// Which file a path leads to. Zeros if none.
std::pair<dev_t, ino_t> IdentityOf(const std::string& path) {
  struct stat status;
  if (::stat(path.c_str(), &status) != 0) return {};
  return {status.st_dev, status.st_ino};
}

class OwnerService final : public Service, public RunOwner {
 public:
  OwnerService(MonitorLink& link, std::optional<owner::Claim> claim, std::string socket)
      : link_(link), claim_(std::move(claim)), socket_(std::move(socket)) {}

  bool WantsStandby() const override { return !claim_; }
  void OnBroker(std::shared_ptr<Broker> broker) override { broker_ = std::move(broker); }
  void OnPorts(std::map<uint16_t, uint16_t> ports) override { host_ports_ = std::move(ports); }

  llvm::Error OnNotes(const std::string& notes) override { return link_.Post(owner::Notes{notes}); }

  llvm::Error Prepare(const Job& /*job*/, Setup& setup) override {
    start_ = &setup.start;
    // A workload that reached the socket could make a sandbox and approve its own questions.
    if (!socket_.empty()) setup.hidden.push_back(socket_);
    if (claim_) AddLabels(*claim_);
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    session_ = &dynamic_cast<Session&>(run);
    for (const audit::MountFacts& mount : start_->mounts) {
      if (!claim_ && !mount.source.empty()) sources_[mount.source] = IdentityOf(mount.source);
    }
    broker_->OnQuestion([this](const ApprovalRequest& question) {
      return claim_ && claim_->traits.approvals ? link_.Post(question) : llvm::Error::success();
    });
    const auto orphaned = [this] { return On(owner::Stop{"its server went away"}); };
    link_.Attach(
        run,
        [this](owner::ToMonitor& message) {
          return std::visit([this](auto& each) { return this->On(each); }, message);
        },
        orphaned);
    // Messages may have arrived with Launch.
    CORDON_TRY(link_.Receive().takeError());
    return link_.closed() ? orphaned() : llvm::Error::success();
  }

  llvm::Error OnReady(const std::string& run, const std::string& notes) {
    if (claim_) CORDON_TRY(JournalPorts());
    owner::Ready ready{run, start_->workdir, host_ports_, {}, notes};
    for (const audit::MountFacts& mount : start_->mounts) {
      if (mount.kind == "write" || mount.kind == "keep") ready.host_writes.push_back(mount.target);
    }
    return link_.Post(ready);
  }

  llvm::Error OnEvent(const audit::Event& event) override {
    if (interpreter_ != 0 && event.call == interpreter_) denials_.Add(event);
    return llvm::Error::success();
  }

  llvm::Error Finish(audit::RunEnd& /*end*/) override {
    link_.Detach();
    return llvm::Error::success();
  }

 private:
  void AddLabels(const owner::Claim& claim) {
    start_->labels.insert(claim.traits.labels.begin(), claim.traits.labels.end());
  }

  // The policy does not say which ports of the host led here, so the journal does.
  llvm::Error JournalPorts() {
    for (const auto& [port, host_port] : host_ports_) {
      CORDON_TRY(session_->Journal(
          {.kind = audit::EventKind::kLifecycle,
           .target = "localhost:" + std::to_string(port),
           .details = {{"phase", std::string("publish")}, {"host_port", int64_t{host_port}}}}));
    }
    return llvm::Error::success();
  }

  static llvm::Error On(const owner::Launch& /*launch*/) { return MakeError(owner::kViolation); }

  llvm::Error On(const owner::Stop& stop) {
    session_->End({audit::OutcomeKind::kStopped, 128 + SIGKILL, SIGKILL, stop.reason});
    return llvm::Error::success();
  }

  llvm::Error On(const owner::Claim& claim) {
    const auto is_replaced = [](const auto& source) {
      return IdentityOf(source.first) != source.second;
    };
    if (std::ranges::any_of(sources_, is_replaced) || session_->IsStale())
      return link_.Post(owner::Done{false});
    claim_ = claim;
    AddLabels(claim);
    // The ledger is written while the reply travels. A call waits for that in the socket's queue.
    CORDON_TRY(session_->HandOut());
    CORDON_TRY(link_.Post(owner::Done{}));
    CORDON_TRY(session_->PutToUse(*start_));
    return JournalPorts();
  }

  llvm::Error On(const owner::Resolve& resolve) {
    if (!claim_) return MakeError(owner::kViolation);
    CORDON_ASSIGN(const bool found,
                  broker_->Resolve(resolve.question, resolve.answer, claim_->client));
    return link_.Post(owner::Done{found});
  }

  llvm::Error On(const owner::Code& code) {
    interpreter_ = static_cast<int64_t>(code.call);
    CORDON_TRY(session_->Journal({.kind = audit::EventKind::kLifecycle,
                                  .target = "code",
                                  .details = {{"phase", std::string("code")},
                                              {"code", code.start},
                                              {"size", static_cast<int64_t>(code.size)},
                                              {"digest", code.digest}},
                                  .call = interpreter_}));
    return link_.Post(owner::Done{});
  }

  llvm::Error On(owner::TakeDenials /*take*/) {
    CORDON_TRY(CatchUp(*session_));
    owner::Done done;
    denials_.MoveTo(done.denials);
    return link_.Post(done);
  }

  llvm::Error On(owner::Ping /*ping*/) { return link_.Post(owner::Done{}); }

  MonitorLink& link_;
  std::optional<owner::Claim> claim_;
  std::string socket_;
  std::shared_ptr<Broker> broker_;
  audit::RunStart* start_ = nullptr;
  Session* session_ = nullptr;
  std::map<uint16_t, uint16_t> host_ports_;
  std::map<std::string, std::pair<dev_t, ino_t>> sources_;  // Of the mounts, as the standby began.
  int64_t interpreter_ = 0;                                 // Its call's number.
  DenialList denials_;
};

}  // namespace

void MonitorServed(RunRequest request, UniqueFd channel, const std::string& socket) {
  MonitorLink link(owner::MonitorEnd(std::move(channel), owner::kMaxMessageBytes),
                   owner::kMaxMessageBytes, owner::kViolation);
  std::optional<owner::ToMonitor> first = link.Await(RawChannel::kForever);
  auto* const launch = first ? std::get_if<owner::Launch>(&*first) : nullptr;
  if (launch == nullptr) return;
  request.from = launch->snapshot;
  request.replaces = launch->replaces;
  auto service = std::make_unique<OwnerService>(link, std::move(launch->claim), socket);
  const auto on_ready = std::bind_front(&OwnerService::OnReady, service.get());
  request.services.push_back(std::move(service));
  owner::Notes last;
  const RunReport report = MonitorDetached(std::move(request), std::nullopt, on_ready, &last.lines);
  link.Queue(last);
  link.Send(report, kLastMessageLimit);
}

}  // namespace cordon::enforcer::serve
