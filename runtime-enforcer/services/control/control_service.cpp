#include "runtime-enforcer/services/control/control_service.h"

#include <poll.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/policy_json.h"
#include "runtime-enforcer/admission/admission.h"
#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/standby.h"
#include "runtime-enforcer/protocols/control_protocol.h"
#include "runtime-enforcer/protocols/control_socket.h"
#include "runtime-enforcer/services/control/approver.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxClients = 32;
constexpr std::chrono::seconds kFlushLimit{5};
constexpr const char* kNoGateway =
    "this run has no gateway to take network rules; it needs a network rule from its start, if "
    "only `deny \"*\"`, at level namespace";
constexpr const char* kNotDetached =
    "only a sandbox that was started with --detach can be saved or rolled back";

std::string ArgumentsOf(const audit::Event& call) {
  for (const audit::Detail& detail : call.details) {
    const auto* const words = std::get_if<std::vector<std::string>>(&detail.value);
    if (detail.name == "args" && words != nullptr) return llvm::join(*words, ", ");
  }
  return "";
}

class ControlService : public Service {
 public:
  ControlService(std::shared_ptr<Broker> broker, Reloadable* network)
      : broker_(std::move(broker)), network_(network) {}

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    job_ = &job;
    OperatorConfig config = job.config;
    CORDON_ASSIGN(config.approver, GuardApprover(job, setup));
    return broker_->Configure(config);
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    broker_->Begin(run);
    return WhenHandedOut(run, [this] {
      return listener_.Open(ControlFolder(job_->store), run_->recorder().run_id());
    });
  }

  // Clients wait in the socket's queue until the other services are ready for them too.
  llvm::Error OnWorkloadReady(pid_t /*process*/) override {
    return WhenInUse(*run_, [this] {
      run_->Watch(listener_.fd(), POLLIN, [this] {
        Accept();
        return llvm::Error::success();
      });
      return llvm::Error::success();
    });
  }

  llvm::Expected<bool> Ask(const Question& question) override {
    const audit::Event& call = question.call;
    CORDON_TRY(broker_->Ask({.subject = "syscall",
                             .target = call.target,
                             .arguments = ArgumentsOf(call),
                             .rule = call.rule,
                             .program = call.program,
                             .pid = static_cast<uint64_t>(call.pid.value_or(0)),
                             .call = call.call},
                            0, question.answer));
    return true;
  }

  llvm::Error OnChildEnded(pid_t child, int status) override {
    return broker_->OnChildEnded(child, status);
  }

  llvm::Error Finish(audit::RunEnd& /*end*/) override {
    listener_.Unlink();
    return broker_->Finish();
  }

 private:
  struct Connection {
    control::MonitorEnd channel;
    uid_t uid = 0;
    bool proven = false;
    control::Stage stage = control::Stage::kNew;
    std::string user;
  };
  using Client = std::shared_ptr<Connection>;  // Shared, because a reply may be sent later.

  void Accept() {
    ControlListener::Peer peer = listener_.Accept();
    if (!peer.socket) return;
    // Drop the oldest client, so that idle connections cannot lock an operator out.
    if (clients_.size() >= kMaxClients) Drop(clients_.begin()->first);
    const uint64_t number = ++accepted_;
    const Client& client = clients_[number] = std::make_shared<Connection>(
        Connection{{std::move(peer.socket), control::kMaxMessageBytes}, peer.uid});
    run_->Watch(client->channel.fd(), POLLIN, [this, number] { return Read(number); });
  }

  void Drop(uint64_t number) {
    run_->Unwatch(clients_.at(number)->channel.fd());
    clients_.erase(number);
  }

  llvm::Error Read(uint64_t number) {
    const Client client = clients_.at(number);
    control::MonitorEnd& channel = client->channel;
    channel.Fill();
    client->proven = listener_.IsProof(channel.TakeDescriptors()) || client->proven;
    while (client->proven && client->stage != control::Stage::kServed) {
      std::optional<control::Request> request = channel.Next();
      if (!request && !channel.broken()) return llvm::Error::success();
      if (!request || !control::kFromClient.Accepts(client->stage, *request)) {
        channel.Send(control::Refused{control::kFromClient.violation()});
        break;
      }
      CORDON_TRY(control::kFromClient.Dispatch(client->stage, *request,
                                               [&](auto& each) { return On(client, each); }));
    }
    Drop(number);
    return llvm::Error::success();
  }

  static llvm::Error Reply(const Client& client, const control::Reply& reply) {
    client->channel.Send(reply, kFlushLimit);
    return llvm::Error::success();
  }

  static llvm::Error On(const Client& client, const control::Hello& hello) {
    client->user = hello.user + " (uid " + std::to_string(client->uid) + ")";
    return llvm::Error::success();
  }

  llvm::Error On(const Client& client, control::List /*list*/) const {
    return Reply(client, control::Waiting{broker_->Waiting()});
  }

  llvm::Error On(const Client& client, const control::Resolve& resolve) {
    CORDON_ASSIGN(const bool found, broker_->Resolve(resolve.id, resolve.answer, client->user));
    if (found) return Reply(client, control::Done{});
    return Reply(client, control::Refused{"the question no longer waits"});
  }

  llvm::Error On(const Client& client, control::Stop /*stop*/) {
    run_->End({audit::OutcomeKind::kStopped, 128 + SIGKILL, SIGKILL,
               "stopped by " + Printable(client->user)});
    stoppers_.push_back(client);
    return Reply(client, control::Done{});
  }

  llvm::Error On(const Client& client, control::Describe /*describe*/) const {
    if (network_ == nullptr) return Reply(client, control::Refused{kNoGateway});
    // The client may be in another folder.
    const auto absolute = [](const std::string& path) {
      std::error_code error;
      return std::filesystem::absolute(path, error).string();
    };
    const AdmissionRequest& asked = job_->asked;
    std::vector<std::string> trust = asked.trust;
    std::ranges::transform(trust, trust.begin(), absolute);
    return Reply(
        client, control::Description{PolicyJson(job_->policy), absolute(asked.path),
                                     asked.load.name, asked.load.set, trust, asked.accept_missing});
  }

  llvm::Error On(const Client& client, control::Reload& reload) {
    if (network_ == nullptr) return Reply(client, control::Refused{kNoGateway});
    if (llvm::Error error = run_->recorder().Reload(reload.policy))
      return Reply(client, control::Refused{llvm::toString(std::move(error))});
    reloaded_digest_ = Sha256Hex(reload.policy.policy_json);
    broker_->ForgetNetworkAnswers();
    const std::string review = network_->Review(reload.hosts);
    return network_->Reload(std::move(reload.hosts), [client, review](const std::string& more) {
      return Reply(client, control::Done{review + more});
    });
  }

  Savable* FindSavable() const {
    auto* const files = FindService<Savable>(*run_);
    return files != nullptr && files->Recall() ? files : nullptr;
  }

  llvm::Error On(const Client& client, const control::Save& save) const {
    Savable* const files = FindSavable();
    if (files == nullptr) return Reply(client, control::Refused{kNotDetached});
    return files->Save({save.name, client->user, client->channel.fd(),
                        [client](const control::Reply& reply) { return Reply(client, reply); }});
  }

  llvm::Error On(const Client& client, control::Recall /*recall*/) const {
    const Savable* const files = FindSavable();
    if (files == nullptr) return Reply(client, control::Refused{kNotDetached});
    control::Recipe recipe = files->Recall().value_or(control::Recipe());
    recipe.policy_digest =
        reloaded_digest_.empty() ? Sha256Hex(PolicyJson(job_->policy)) : reloaded_digest_;
    return Reply(client, recipe);
  }

  std::shared_ptr<Broker> broker_;
  std::string reloaded_digest_;
  Reloadable* network_;
  const Job* job_ = nullptr;
  LiveRun* run_ = nullptr;
  ControlListener listener_;
  uint64_t accepted_ = 0;
  std::map<uint64_t, Client> clients_;
  std::vector<Client> stoppers_;  // These clients see the socket close once the record is written.
};

}  // namespace

std::unique_ptr<Service> MakeControlService(std::shared_ptr<Broker> broker, Reloadable* network) {
  return std::make_unique<ControlService>(std::move(broker), network);
}

}  // namespace cordon::enforcer
