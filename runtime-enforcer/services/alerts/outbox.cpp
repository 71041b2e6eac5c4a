#include "runtime-enforcer/services/alerts/outbox.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/services/control/writable_trees.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr std::chrono::seconds kPatience{5};

llvm::Error OfSink(const std::string& name, llvm::Error error) {
  return MakeError("the sink " + Quoted(name) +
                   " cannot be used: " + llvm::toString(std::move(error)));
}

// The command runs in the current folder only if the workload cannot write there.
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
  llvm::Expected<Sink> sink = ParseSink(binding->second);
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
  if (sinks_.empty()) return;
  EventLoop loop;
  for (const auto& [name, entry] : sinks_) {
    if (entry.sender->idle()) continue;
    loop.Watch(entry.sender->fd(), POLLIN, [&loop, &sender = *entry.sender] {
      if (!sender.Receive() || sender.idle()) loop.Unwatch(sender.fd());
      return llvm::Error::success();
    });
  }
  loop.After(kPatience, [] {
    return MakeError("it was still busy " + std::to_string(kPatience.count()) +
                     " s after the run's end");
  });
  const auto is_busy = [](const auto& sink) { return !sink.second.sender->idle(); };
  std::string problem;
  while (problem.empty() && std::ranges::any_of(sinks_, is_busy))
    problem = llvm::toString(loop.RunOnce());
  for (const auto& sink : sinks_) {
    if (is_busy(sink)) sink.second.sender->GiveUp(problem);
  }
}

}  // namespace cordon::enforcer
