#include "runtime-enforcer/services/control/broker.h"

#include <sys/wait.h>

#include "audit/store/sample_run.h"
#include "runtime-enforcer/monitor/session.h"
#include "support/testing/scratch.h"

namespace cordon::enforcer {
namespace {

using namespace cordon::testing;

// Notes each approval in the journal as "[ANSWER APPROVER ERROR]".
class Witness : public Service {
 public:
  explicit Witness(std::string& trace) : trace_(trace) {}

  llvm::Error OnEvent(const audit::Event& event) override {
    for (const audit::Detail& detail : event.details) {
      if (detail.name == "answer") trace_ += "[" + std::get<std::string>(detail.value);
      if (detail.name == "approver" || detail.name == "error")
        trace_ += " " + std::get<std::string>(detail.value);
    }
    trace_ += "]";
    return llvm::Error::success();
  }

 private:
  std::string& trace_;
};

struct Brokered {
  Brokered() {
    services.push_back(std::make_unique<Witness>(trace));
    Must(session.Begin());
    broker.Begin(session);
  }

  // The reply is noted as "+TARGET" or "-TARGET".
  void Ask(const std::string& target, const std::string& subject = "connect", uint64_t ticket = 0) {
    Must(broker.Ask({.subject = subject, .target = target}, ticket, [this, target](bool allow) {
      trace += (allow ? "+" : "-") + target;
      return llvm::Error::success();
    }));
  }

  bool AnswerOldest(Answer answer) {
    return Must(broker.Resolve(broker.Waiting().at(0).id, answer, "me"));
  }

  void AwaitApprover() {
    int status = 0;
    const pid_t child = ::wait(&status);
    Must(broker.OnChildEnded(child, status));
  }

  std::string Trace() { return std::exchange(trace, ""); }

  std::string trace;
  Scratch scratch;
  std::unique_ptr<audit::Recorder> recorder =
      Must(audit::Recorder::Begin(scratch / "store", SampleStart()));
  Services services;
  Session session{*recorder, services};
  Broker broker;
};

TEST_CASE_METHOD(Brokered,
                 "an answer is journalled before its reply, and once means one question") {
  Ask("a");
  Ask("a");
  const std::string first = broker.Waiting().at(0).id;
  CHECK(AnswerOldest(Answer::kOnce));
  CHECK(Trace() == "[once me]+a");
  CHECK_FALSE(Must(broker.Resolve(first, Answer::kOnce, "me")));
  CHECK(AnswerOldest(Answer::kNo));
  CHECK(Trace() == "[no me]-a");
}

TEST_CASE_METHOD(Brokered, "an answer for the run covers equal questions until the rules change") {
  for (const char* const target : {"a", "b", "a"}) Ask(target);
  AnswerOldest(Answer::kRun);
  Ask("a");
  CHECK(Trace() == "[run me]+a[run me]+a+a");
  AnswerOldest(Answer::kNo);
  Ask("mount", "syscall");
  AnswerOldest(Answer::kRun);
  CHECK(Trace() == "[no me]-b[run me]+mount");

  broker.ForgetNetworkAnswers();
  Ask("a");
  Ask("mount", "syscall");
  CHECK(Trace() == "+mount");
}

TEST_CASE_METHOD(Brokered, "a question that is withdrawn, or outlives the run, is denied") {
  Ask("a");
  Ask("b", "connect", 7);
  Must(broker.Withdraw(0));
  Must(broker.Withdraw(7));
  CHECK(Trace() == "[withdrawn]-b");
  Must(broker.Finish());
  Ask("c");
  CHECK(Trace() == "[withdrawn]-a-c");
}

TEST_CASE_METHOD(Brokered, "a flood of questions is denied, and is not journalled one by one") {
  for (size_t i = 0; i < Broker::kMaxWaiting + 5; ++i) Ask("a");
  CHECK(broker.Waiting().size() == Broker::kMaxWaiting);
  CHECK(Trace() == "[too-many]-a[too-many]-a-a[too-many]-a-a");
}

TEST_CASE_METHOD(Brokered, "a question times out, and its approver is ended") {
  for (const char* const wrong : {"0s", "25h", "soon"})
    CHECK_THAT(ErrorText(broker.Configure({.approval_timeout = wrong})), Has("at most 24h"));
  Must(broker.Configure({.approver = "sleep 1000", .approval_timeout = "1ms"}));
  Ask("a");
  while (trace.empty()) Must(session.loop().RunOnce());
  CHECK(Trace() == "[timeout]-a");
  CHECK(::waitpid(-1, nullptr, WNOHANG) == -1);
}

TEST_CASE_METHOD(Brokered,
                 "the approver is asked one question at a time, and only a clean yes allows") {
  Must(broker.Configure({.approver = R"(case $(cat) in
    *good*) echo once alice;; *fails*) echo once; exit 3;; *) echo yes;; esac)"}));
  for (const char* const target : {"good", "fails", "vague"}) Ask(target);
  AwaitApprover();
  CHECK(Trace() == "[once command:alice]+good");
  AwaitApprover();
  CHECK(Trace() == "[no command the approver exited with status 3]-fails");
  AwaitApprover();
  CHECK(Trace() == "[no command the approver printed none of once, run and no]-vague");
}

}  // namespace
}  // namespace cordon::enforcer
