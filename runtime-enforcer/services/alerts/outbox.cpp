#include "runtime-enforcer/services/alerts/outbox.h"

#include <poll.h>

#include <chrono>
#include <cstdio>
#include <vector>

#include "runtime-enforcer/services/control/writable_trees.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kPatience{5};

llvm::Error OfSink(const std::string& name, llvm::Error error) {
  return MakeError("the sink " + Quoted(name) +
                   " cannot be used: " + llvm::toString(std::move(error)));
}

// The command runs in the current folder, if the workload cannot write there.
llvm::Expected<std::string> GuardSinkCommand(const Job& job, const std::string& command) {
  CORDON_ASSIGN(const WritableTrees writable, WritableTrees::Find(job, job.policy.mounts));
  const std::string& folder = writable.host().cwd;
  if (const Origin* const rule = writable.Reaching(folder);
      rule != nullptr && !command.starts_with("cd /")) {
    return MakeError("its command would run in " + Quoted(folder) + ", which " +
                     Printable(rule->ToString()) +
                     " lets the workload change; begin it with `cd /FOLDER &&`");
  }
  return writable.GuardCommand("its command", command);
}

}  // namespace

Outbox::~Outbox() {
  Drain();
  for (const auto& [name, entry] : sinks_) {
    const uint64_t lost = entry.sender->lost();
    if (lost == 0) continue;
    const std::string line = "cordon: warning: the sink " + Quoted(name) + " did not get " +
                             std::to_string(lost) + (lost == 1 ? " message: " : " messages: ") +
                             entry.sender->problem() + "\n";
    std::fputs(line.c_str(), stderr);
  }
}

llvm::Error Outbox::Open(const std::string& name, const Job& job) {
  if (sinks_.contains(name)) return llvm::Error::success();
  const auto binding = job.config.sinks.find(name);
  if (binding == job.config.sinks.end()) {
    return MakeError("the sink " + Quoted(name) + " is not bound; pass --sink " + Printable(name) +
                     "=stderr, or bind it under \"sinks\" in the config file");
  }
  llvm::Expected<Sink> sink = Sink::Parse(binding->second);
  if (sink && sink->kind == Sink::Kind::kCommand) {
    if (llvm::Error error = GuardSinkCommand(job, sink->where).moveInto(sink->where))
      sink = std::move(error);
  }
  if (!sink) return OfSink(name, sink.takeError());
  CORDON_ASSIGN(std::unique_ptr<Sender> sender, Sender::Start(*sink, job.store));
  sinks_[name].sender = std::move(sender);
  return llvm::Error::success();
}

llvm::Error Outbox::Begin(LiveRun& run) {
  for (const auto& [name, entry] : sinks_) {
    Sender& sender = *entry.sender;
    if (llvm::Error error = sender.AwaitReady()) return OfSink(name, std::move(error));
    run.Watch(sender.fd(), POLLIN, [&run, &sender] {
      if (!sender.Receive()) run.Unwatch(sender.fd());
      return llvm::Error::success();
    });
  }
  return llvm::Error::success();
}

void Outbox::OnChildEnded(pid_t child) {
  for (const auto& [name, entry] : sinks_) entry.sender->OnChildEnded(child);
}

// Not through LiveRun::Journal: an alert on the loss would be one more message to lose.
llvm::Error Outbox::JournalLosses(LiveRun& run) {
  for (auto& [name, entry] : sinks_) {
    const uint64_t count = entry.sender->lost() - entry.journalled;
    if (count == 0) continue;
    entry.journalled += count;
    CORDON_TRY(run.recorder().Append({.kind = audit::EventKind::kLifecycle,
                                      .target = name,
                                      .count = count,
                                      .details = {{"phase", std::string("undelivered")},
                                                  {"message", entry.sender->problem()}}}));
  }
  return llvm::Error::success();
}

llvm::Error Outbox::Finish(LiveRun& run) {
  for (const auto& [name, entry] : sinks_) run.Unwatch(entry.sender->fd());
  Drain();
  return JournalLosses(run);
}

void Outbox::Drain() {
  const Clock::time_point deadline = Clock::now() + kPatience;
  while (true) {
    std::vector<Sender*> busy;
    std::vector<pollfd> waits;
    for (const auto& [name, entry] : sinks_) {
      if (entry.sender->idle()) continue;
      busy.push_back(entry.sender.get());
      waits.push_back({entry.sender->fd(), POLLIN});
    }
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (busy.empty() || left.count() <= 0) {
      for (Sender* const sender : busy) {
        sender->GiveUp("it was still busy " + std::to_string(kPatience.count()) +
                       " s after the run's end");
      }
      return;
    }
    ::poll(waits.data(), waits.size(), static_cast<int>(left.count()));
    for (size_t i = 0; i < busy.size(); ++i) {
      if (waits[i].revents != 0) busy[i]->Receive();
    }
  }
}

}  // namespace cordon::enforcer
