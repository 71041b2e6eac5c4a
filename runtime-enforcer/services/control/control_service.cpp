#include "runtime-enforcer/services/control/control_service.h"

#include <poll.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/policy_json.h"
#include "runtime-enforcer/admission/admission.h"
#include "runtime-enforcer/protocols/control_socket.h"
#include "runtime-enforcer/protocols/rule_fields.h"
#include "runtime-enforcer/services/control/approver.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxCallers = 32;
constexpr std::chrono::seconds kFlushLimit{5};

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
    return listener_.Open(ControlFolder(job_->store), run.recorder().run_id());
  }

  // Callers wait in the socket's queue until the other services are ready for them too.
  llvm::Error OnWorkloadReady(pid_t /*process*/) override {
    run_->Watch(listener_.fd(), POLLIN, [this] {
      Accept();
      return llvm::Error::success();
    });
    return llvm::Error::success();
  }

  llvm::Expected<bool> Ask(const Question& question) override {
    const audit::Event& call = question.call;
    CORDON_TRY(broker_->Ask({.subject = "syscall",
                             .target = call.target,
                             .arguments = ArgumentsOf(call),
                             .rule = call.rule,
                             .program = call.program,
                             .pid = static_cast<uint64_t>(call.pid.value_or(0))},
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
  using Caller = std::shared_ptr<Wire>;

  void Accept() {
    ControlListener::Peer peer = listener_.Accept();
    if (!peer.socket) return;
    // The oldest makes room, so that idle connections cannot keep an operator out.
    if (callers_.size() >= kMaxCallers) Drop(callers_.begin()->first);
    const uint64_t number = ++accepted_;
    const Caller caller = std::make_shared<Wire>(std::move(peer.socket), kMaxControlMessageBytes);
    callers_[number] = caller;
    run_->Watch(caller->fd(), POLLIN, [this, number, uid = peer.uid] { return Read(number, uid); });
  }

  void Drop(uint64_t number) {
    run_->Unwatch(callers_.at(number)->fd());
    callers_.erase(number);
    proven_.erase(number);
  }

  llvm::Error Read(uint64_t number, uid_t uid) {
    const Caller caller = callers_.at(number);
    const bool open = caller->Fill();
    if (listener_.IsProof(caller->TakeDescriptors())) proven_.insert(number);
    const bool trusted = open && proven_.contains(number);
    const std::optional<Fields> request = trusted ? caller->Next() : std::nullopt;
    if (!trusted || request || caller->broken()) Drop(number);
    if (!request) return llvm::Error::success();
    FieldReader reader(*request);
    if (reader.Text() != kControlVersion) {
      return Reply(caller, {"error", "another version of Cordon started this run"});
    }
    const std::string verb = reader.Text();
    const std::string user = reader.Text() + " (uid " + std::to_string(uid) + ")";
    if (verb == "list") return List(caller);
    if (verb == "answer") return Resolve(caller, reader, user);
    if (verb == "stop") return Stop(caller, user);
    if (verb == "describe") return Describe(caller);
    if (verb == "reload" && network_ != nullptr) return Reload(caller, reader);
    return Reply(caller, {"error", "the run does not know this request"});
  }

  static llvm::Error Reply(const Caller& caller, const Fields& reply) {
    caller->Queue(reply);
    caller->Flush(kFlushLimit);
    return llvm::Error::success();
  }

  llvm::Error List(const Caller& caller) const {
    Fields reply = {"ok"};
    for (const ApprovalRequest& request : broker_->Waiting()) request.AppendTo(reply);
    return Reply(caller, reply);
  }

  llvm::Error Resolve(const Caller& caller, FieldReader& reader, const std::string& user) {
    const std::string id = reader.Text();
    const std::optional<Answer> answer = ParseAnswer(reader.Text());
    if (!answer) return Reply(caller, {"error", "the answers are once, run and no"});
    CORDON_ASSIGN(const bool found, broker_->Resolve(id, *answer, user));
    return Reply(caller, found ? Fields{"ok"} : Fields{"error", "the question no longer waits"});
  }

  llvm::Error Stop(const Caller& caller, const std::string& user) {
    run_->End(
        {audit::OutcomeKind::kStopped, 128 + SIGKILL, SIGKILL, "stopped by " + Printable(user)});
    stoppers_.push_back(caller);
    return Reply(caller, {"ok"});
  }

  llvm::Error Describe(const Caller& caller) const {
    if (network_ == nullptr) {
      return Reply(caller, {"error",
                            "this run has no gateway to take network rules; it needs a network "
                            "rule from its start, if only `deny \"*\"`, at level namespace"});
    }
    // The caller may be in another folder.
    const auto absolute = [](const std::string& path) {
      std::error_code error;
      return std::filesystem::absolute(path, error).string();
    };
    const AdmissionRequest& asked = job_->asked;
    std::vector<std::string> trust = asked.trust;
    std::ranges::transform(trust, trust.begin(), absolute);
    Fields reply = {"ok", PolicyJson(job_->policy), absolute(asked.path), asked.load.name};
    AppendList(reply, asked.load.set);
    AppendList(reply, trust);
    AppendList(reply, asked.accept_missing);
    return Reply(caller, reply);
  }

  llvm::Error Reload(const Caller& caller, FieldReader& reader) {
    audit::PolicyReload policy{reader.Text(), reader.Text()};
    if (reader.Number(1) == 1)
      policy.bundle = {reader.Text(), reader.Text(), reader.Text(), reader.Text()};
    std::vector<HostRule> rules = ReadHostRules(reader);
    if (!reader.done()) return Reply(caller, {"error", "the run cannot read these rules"});
    if (llvm::Error error = run_->recorder().Reload(policy)) {
      return Reply(caller, {"error", llvm::toString(std::move(error))});
    }
    broker_->ForgetNetworkAnswers();
    const std::string warning = network_->Review(rules);
    return network_->Reload(std::move(rules),
                            [caller, warning] { return Reply(caller, {"ok", warning}); });
  }

  std::shared_ptr<Broker> broker_;
  Reloadable* network_;
  const Job* job_ = nullptr;
  LiveRun* run_ = nullptr;
  ControlListener listener_;
  uint64_t accepted_ = 0;
  std::map<uint64_t, Caller> callers_;
  std::set<uint64_t> proven_;
  std::vector<Caller> stoppers_;  // They see the socket close once the record is written.
};

}  // namespace

std::unique_ptr<Service> MakeControlService(std::shared_ptr<Broker> broker, Reloadable* network) {
  return std::make_unique<ControlService>(std::move(broker), network);
}

}  // namespace cordon::enforcer
