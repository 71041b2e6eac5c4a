#include "runtime-enforcer/services/tool_rules/tool_rules_service.h"

#include <fcntl.h>

#include "runtime-enforcer/monitor/late_events.h"
#include "runtime-enforcer/os/helper_program.h"
#include "runtime-enforcer/os/pending_signal.h"
#include "runtime-enforcer/protocols/link.h"
#include "runtime-enforcer/protocols/mcp_relay_protocol.h"
#include "runtime-enforcer/services/egress/network_log.h"

namespace cordon::enforcer {
namespace {

using mcp_relay::kFromRelay;
using RelayStreams = std::array<UniqueFd, mcp_relay::kDescriptors>;

constexpr size_t kMaxUnreadByRelay = 1 << 20;
constexpr std::chrono::seconds kRelayLimit{10};
constexpr std::chrono::milliseconds kSignalCheck{100};
// The broker is shared with the gateway, whose tickets also count from 1.
constexpr uint64_t kRelayTickets = uint64_t{1} << 63;

// Keeps `stream` as `callers`, and puts one end of a new pipe in its place.
llvm::Error PutPipeAt(int stream, UniqueFd& callers, UniqueFd& other_end) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return SysError("create", "a pipe");
  const bool reads = stream == STDIN_FILENO;
  const UniqueFd workloads(ends[reads ? 0 : 1]);
  other_end.Reset(ends[reads ? 1 : 0]);
  callers.Reset(::fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!callers || ::fcntl(other_end.get(), F_SETFL, O_NONBLOCK) != 0 ||
      ::dup2(workloads.get(), stream) < 0)
    return SysError("replace", "a standard stream");
  return llvm::Error::success();
}

class ToolRulesService : public Service, public Batcher {
 public:
  ToolRulesService(std::shared_ptr<Broker> broker, RelayStreams streams)
      : broker_(std::move(broker)), streams_(std::move(streams)) {}

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    // A signal for the whole job ends the workload, and the relay must outlast that.
    CORDON_ASSIGN(HelperProgram program, StartHelper("mcp-relay", {.keep_signals = true}));
    relay_ = std::move(program.process);
    link_.emplace(mcp_relay::MonitorEnd(std::move(program.socket), gateway::kMaxBytesToMonitor),
                  kMaxUnreadByRelay, kFromRelay.violation());
    std::vector<int> passed;
    for (const UniqueFd& stream : streams_) passed.push_back(stream.get());
    if (!link_->SendWith(mcp_relay::Start{*job.policy.mcp}, passed) || !link_->Flush(kRelayLimit))
      return Gone();
    streams_ = {};
    setup.start.observed.emplace_back("tool");
    setup.start.mechanisms["mcp"] = "relay";
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    run.Every(std::chrono::seconds(1), [this] { return log_.Flush(); });
    link_->Attach(run, [this](gateway::ToMonitor& message) { return Take(message); }, Gone);
    return link_->Post(gateway::Listen{});
  }

  // Waits for a slow client, as the server would have, until the user interrupts.
  llvm::Error Finish(audit::RunEnd& end) override {
    using audit::OutcomeKind;
    link_->Detach();
    if (stage_ == Stage::kDone) return log_.Flush();
    stage_ = Stage::kFinishing;
    bool drains =
        end.outcome.kind == OutcomeKind::kExited || end.outcome.kind == OutcomeKind::kSignaled;
    link_->Queue(gateway::Finish{drains});
    while (stage_ != Stage::kDone) {
      std::optional<gateway::ToMonitor> message = link_->Await(drains ? kSignalCheck : kRelayLimit);
      if (message) {
        CORDON_TRY(Take(*message));
      } else if (!drains || link_->broken()) {
        return llvm::joinErrors(log_.Flush(), Gone());
      } else if (PendingEndSignal()) {
        link_->Queue(gateway::Finish{drains = false});
      }
    }
    return log_.Flush();
  }

  llvm::Error CatchUp() override { return log_.Flush(); }

  std::string Summary() const override { return log_.Summary(); }

 private:
  using Stage = mcp_relay::Stage;

  static llvm::Error Gone() { return MakeError("the MCP relay ended before the run did"); }

  // The relay can report nothing but calls of tools.
  static Report AsCall(const Report& told) {
    Report report{.kind = Report::Kind::kTool,
                  .refusal = told.refusal,
                  .target = std::string(mcp_relay::kTarget),
                  .rule = told.rule,
                  .error = told.error,
                  .quiet = told.quiet};
    if (told.operation.kind == ReportedOperation::Kind::kTool) report.operation = told.operation;
    return report;
  }

  llvm::Error Take(gateway::ToMonitor& message) {
    return kFromRelay.Dispatch(stage_, message, [this](auto& each) { return On(each); });
  }

  static llvm::Error On(const gateway::Failed& failed) { return MakeError(failed.reason); }
  static llvm::Error On(gateway::Done /*done*/) { return llvm::Error::success(); }
  llvm::Error On(const Report& report) { return log_.Record(AsCall(report)); }
  llvm::Error On(gateway::Withdraw withdraw) {
    return broker_->Withdraw(withdraw.ticket | kRelayTickets);
  }

  llvm::Error On(const gateway::Ask& ask) {
    return broker_->Ask(AsCall(ask.report).Question(), ask.ticket | kRelayTickets,
                        [this, ticket = ask.ticket](bool allow) {
                          return link_->Post(gateway::Reply{ticket, allow});
                        });
  }

  std::shared_ptr<Broker> broker_;
  RelayStreams streams_;
  std::optional<ChildProcess> relay_;
  std::optional<Link<mcp_relay::MonitorEnd>> link_;
  Stage stage_ = Stage::kServing;
  LiveRun* run_ = nullptr;
  NetworkLog log_{[this](const audit::Event& event) { return run_->Journal(event); },
                  "the MCP server"};
};

}  // namespace

llvm::Error AddToolRulesServices(const Job& job, std::shared_ptr<Broker> broker,
                                 Services& services) {
  using namespace mcp_relay;
  if (!job.policy.mcp) return llvm::Error::success();
  RelayStreams streams;
  CORDON_TRY(PutPipeAt(STDIN_FILENO, streams[kFromClient], streams[kToServer]));
  CORDON_TRY(PutPipeAt(STDOUT_FILENO, streams[kToClient], streams[kFromServer]));
  services.push_back(std::make_unique<ToolRulesService>(std::move(broker), std::move(streams)));
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
