// What the init inside gVisor sends to the monitor, through the monitor's own handlers. The
// subject's folder stands in for the workload's files, and is only read.
#include <fcntl.h>

#include <csignal>

#include "runtime-enforcer/levels/gvisor/guest_reports.h"
#include "runtime-enforcer/monitor/leftovers/amender.h"
#include "tools/fuzzers/messages.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

using namespace enforcer;
using namespace enforcer::gvisor;

class EventCheck final : public Service {
  llvm::Error OnEvent(const audit::Event& event) override {
    CORDON_CHECK(event.basis == audit::Basis::kGuest, "a guest's word is marked as such");
    return llvm::Error::success();
  }
};

const FilterSpec& Spec() {
  static const FilterSpec kSpec = [] {
    SyscallRules rules{.rules = {{"mount", {Action::kDeny}},
                                 {"reboot", {Action::kKill}},
                                 {"sync", {Action::kAsk}},
                                 {"getpid", {Action::kLog}},
                                 {"acct", {Action::kTrap}}}};
    rules.fallback.value = {Action::kAllow};
    return GuestFilter(rules, {FileAudit::kAll, true, true});
  }();
  return kSpec;
}

uint32_t Number(const char* name) { return SyscallNumber(kHostArch, name).value_or(0); }

bool Run(std::string_view bytes, const std::string& folder) {
  Services services;
  services.push_back(std::make_unique<EventCheck>());
  Session session(services);
  SyscallLog log(Spec(), [](const audit::Event& /*event*/) { return llvm::Error::success(); });
  const std::vector<MountStep> steps = {{.kind = MountStep::Kind::kSkeleton, .target = "/"},
                                        {.source = folder, .target = "/w"}};
  GuestTracee tracee;
  const cordon::Policy policy;
  Observer observer(FileAudit::kAll, steps, FileAdvisor(policy, "/home/user", false), tracee,
                    {"/proc"});
  observer.LookAt(UniqueFd(::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)));
  llvm::cantFail(session.Begin());
  llvm::cantFail(observer.Begin(session));
  InitPlan plan{.programs = {"/bin/sh"}, .argv = {"sh"}};
  const GuestCommand command(plan, {});
  std::vector<Reply> replies;
  const auto send = [&](Reply reply) {
    replies.push_back(reply);
    return llvm::Error::success();
  };
  Amender amender({}, steps, &tracee);
  llvm::cantFail(amender.Begin(session));
  const InterceptContext context{
      .spec = Spec(), .log = log, .session = session, .amender = &amender};
  GuestReports reports({context, tracee, observer, command, Setting<uint64_t>{8}, send, [] {}});

  std::vector<ToMonitor> messages = ReadMessages<MonitorEnd>(bytes);
  bool accepted = !messages.empty();
  for (ToMonitor& message : messages) {
    const ToMonitor sent = message;
    replies.clear();
    accepted = !llvm::errorToBool(reports.Take(message));
    if (!accepted) break;
    const auto* const stop = std::get_if<Stop>(&sent);
    CORDON_CHECK(replies.size() == (stop != nullptr ? 1 : 0), "each stopped call gets one reply");
    if (stop != nullptr && stop->cause == Stop::Cause::kCall && stop->syscall == Number("mount"))
      CORDON_CHECK(replies[0].answer == Answer::kRefuse, "a denied call is refused");
  }
  audit::RunEnd end{reports.outcome()};
  CORDON_CHECK(end.outcome.status >= 0 && end.outcome.status <= UINT8_MAX, "it is an exit status");
  llvm::cantFail(observer.Finish(end));
  llvm::cantFail(reports.Flush());
  llvm::cantFail(log.Flush());
  CheckShown(end.outcome.message + log.Summary() + observer.Summary() + reports.Summary());
  return accepted;
}

}  // namespace

Subject Gvisor() {
  using std::string_literals::operator""s;
  std::vector<std::string> seeds = {Conversation<ToMonitor>({Failure{Step::kExecute, ENOENT}})};
  for (const char* const call : {"mount", "reboot", "sync", "getpid", "openat", "renameat2"}) {
    const Stop stop{.serial = 1,
                    .pid = 2,
                    .program = "/bin/sh",
                    .syscall = Number(call),
                    .args = {3, 16, O_WRONLY | O_CREAT, 32},
                    .snapshots = {{16, "../etc/a\0"s, 3, "/w"}, {32, "/w/b\0"s}}};
    seeds.push_back(
        Conversation<ToMonitor>({Started{2}, Executed{2, 0, "/bin/sh", "/", "sh\0-c\0"s}, stop,
                                 ForkRefused{}, Ended{SIGKILL}}));
  }
  return {Run, seeds};
}

}  // namespace cordon::fuzz
