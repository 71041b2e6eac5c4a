#include "runtime-enforcer/commands/serve/client_sandboxes.h"

#include "audit/journal/timestamp.h"
#include "support/text.h"

namespace cordon::enforcer::serve {
namespace {

constexpr const char* kClientGone = "its client went away";

// The sandboxes that one request starts.
struct Batch {
  std::vector<ServedSandbox::Pointer> sandboxes;
  uint64_t missing = 0;
  std::optional<Failure> failure;
};

}  // namespace

ClientSandboxes::ClientSandboxes(Shared& shared, Connection& connection, TaskTable& tasks,
                                 std::string client, std::function<void()> on_cleared)
    : shared_(shared),
      connection_(connection),
      tasks_(tasks),
      client_(std::move(client)),
      on_cleared_(std::move(on_cleared)) {}

llvm::Expected<ClientSandboxes::Entry&> ClientSandboxes::Find(uint64_t number) {
  if (const auto found = entries_.find(number); found != entries_.end()) return found->second;
  return Refusal(Code::kNotFound, "this connection has no sandbox " + std::to_string(number));
}

llvm::Expected<ClientSandboxes::Entry&> ClientSandboxes::FindLive(uint64_t number) {
  llvm::Expected<Entry&> entry = Find(number);
  if (!entry || !entry->sandbox->has_ended()) return entry;
  return Refusal(Code::kSandboxEnded, entry->sandbox->EndedFailure().message);
}

llvm::Error ClientSandboxes::Permit(const Traits& traits, uint64_t count) const {
  const RunRequest& request = shared_.request;
  if (const size_t most = shared_.options.max_sandboxes;
      count > 0 && shared_.pool.in_use() + count > most) {
    return Refusal(Code::kLimit, "the server may have at most " + std::to_string(most) +
                                     " sandboxes; see --max-sandboxes");
  }
  for (const auto& [key, value] : traits.labels) {
    if (request.labels.contains(key))
      return Refusal(Code::kForbidden, "the label " + Quoted(key) + " is the server's");
  }
  // The server outlives the check that admitted its policy.
  if (const std::optional<audit::BundleFacts>& bundle = request.admitted.bundle;
      bundle && !bundle->expires.empty() && bundle->expires <= audit::FormatTime(audit::Now())) {
    return Refusal(Code::kStartFailed,
                   "the signature of the policy's bundle expired at " + Printable(bundle->expires));
  }
  if (!traits.approvals) return llvm::Error::success();
  CORDON_ASSIGN(const std::string store, audit::PrepareStore());
  CORDON_ASSIGN(const OperatorConfig config, LoadOperatorConfig(request.config, store));
  if (config.approver.empty()) return llvm::Error::success();
  return Refusal(Code::kForbidden, "the server's own approver answers the policy's questions");
}

void ClientSandboxes::Start(uint64_t count, const Traits& traits, const std::string& snapshot,
                            const std::string& replaces, Started started) {
  // A roll-back adds no sandbox.
  if (llvm::Error error = Permit(traits, replaces.empty() ? count : 0))
    return started(std::move(error));
  const auto batch = std::make_shared<Batch>(Batch{.missing = count});
  const auto is_wanted = [this, batch] { return !batch->failure && !connection_.is_closed(); };
  const auto add = [this, batch,
                    started = std::move(started)](llvm::Expected<ServedSandbox::Pointer> sandbox) {
    if (sandbox) {
      batch->sandboxes.push_back(std::move(*sandbox));
    } else {
      batch->failure = batch->failure.value_or(Failure::Of(sandbox.takeError()));
    }
    if (--batch->missing > 0) return;
    const Failure failure = batch->failure.value_or(Failure{Code::kCancelled, kClientGone});
    Sandboxes all = std::move(batch->sandboxes);
    if (!batch->failure && !connection_.is_closed()) return started(std::move(all));
    for (const ServedSandbox::Pointer& each : all)
      Stop(each, connection_.is_closed() ? kClientGone : "another fork could not start");
    started(Refusal(failure.code, failure.message));
  };
  for (uint64_t i = 0; i < count; ++i)
    shared_.pool.Get({{owner::Claim{traits, client_}, snapshot, replaces}, is_wanted, add});
}

void ClientSandboxes::StartFrom(const std::string& snapshot, uint64_t count, const Traits& traits,
                                Started started) {
  if (snapshot.empty()) return Start(count, traits, "", "", std::move(started));
  snapshots_.Check(snapshot, [=, this](llvm::Error error) {
    if (error) return started(std::move(error));
    Start(count, traits, snapshot, "", started);
  });
}

void ClientSandboxes::Adopt(uint64_t number, const ServedSandbox::Pointer& sandbox,
                            const Traits& traits) {
  entries_[number] = {sandbox, traits, Interpreter::For(shared_.loop, sandbox)};
  const auto event = [number](const char* name) {
    Members members;
    members.json().Number("sandbox", static_cast<int64_t>(number)).String("event", name);
    return members;
  };
  sandbox->on_question = [this, event](const ApprovalRequest& question) {
    // The workload decides how many there are. One that is not sent is denied in time.
    if (connection_.is_congested()) return;
    Members members = event("approval");
    members.json().Raw("question", question.Json()).String("text", question.Describe());
    connection_.Send(std::move(members));
  };
  sandbox->WhenEnded([this, event, number, ended = sandbox.get()] {
    const auto found = entries_.find(number);
    if (found == entries_.end() || found->second.sandbox.get() != ended) return;
    Members members = event("ended");
    members.json().Raw("report", ended->report().Json());
    connection_.Send(std::move(members));
  });
}

Members ClientSandboxes::Describe(uint64_t number) const {
  const owner::Ready& facts = entries_.at(number).sandbox->facts();
  Members members;
  audit::JsonWriter json = members.json();
  json.Number("sandbox", static_cast<int64_t>(number)).String("run", facts.run);
  json.String("workdir", facts.workdir).Strings("host_writes", facts.host_writes);
  json.BeginArray("ports");
  for (const auto& [port, host_port] : facts.host_ports)
    json.BeginObject().Number("port", port).Number("host_port", host_port).EndObject();
  json.EndArray();
  return members;
}

ServedSandbox::Pointer ClientSandboxes::Release(uint64_t number) {
  Entry entry = std::move(entries_.extract(number).mapped());
  entry.sandbox->on_question = nullptr;
  // Its call is to end with the sandbox, and not as one whose caller went away.
  entry.sandbox->WhenEnded([&loop = shared_.loop, interpreter = std::move(entry.interpreter)] {
    DropLater(loop, interpreter);
  });
  return entry.sandbox;
}

void ClientSandboxes::Stop(const ServedSandbox::Pointer& sandbox, const std::string& reason,
                           std::function<void()> done) {
  ++clearing_;
  tasks_.Stop(sandbox, reason, [this, done = std::move(done)] {
    if (done) done();
    --clearing_;
    on_cleared_();
  });
}

void ClientSandboxes::StopAll() {
  while (!entries_.empty()) Stop(Release(entries_.begin()->first), kClientGone);
}

llvm::Error ClientSandboxes::On(op::Create& create, Reply reply) {
  StartFrom(create.snapshot, 1, create.traits,
            [this, reply, traits = create.traits](llvm::Expected<Sandboxes> sandboxes) {
              if (!sandboxes) return reply.Fail(sandboxes.takeError());
              Adopt(++last_number_, sandboxes->front(), traits);
              reply.Succeed(Describe(last_number_));
            });
  return llvm::Error::success();
}

llvm::Error ClientSandboxes::On(const op::Stop& stop, Reply reply) {
  CORDON_TRY(Find(stop.sandbox).takeError());
  const ServedSandbox::Pointer sandbox = Release(stop.sandbox);
  Stop(sandbox, "stopped by " + client_,
       [reply, sandbox] { reply.Succeed(Members(sandbox->report().Json())); });
  return llvm::Error::success();
}

llvm::Error ClientSandboxes::On(const op::Snapshot& snapshot, Reply reply) {
  llvm::Expected<Entry&> entry = FindLive(snapshot.sandbox);
  if (!entry) return entry.takeError();
  using Life = ClientSnapshots::Life;
  snapshots_.Save(entry->sandbox, snapshot.keep ? Life::kKept : Life::kConnection,
                  [reply](llvm::Expected<snapshot::Summary> saved) {
                    if (!saved) return reply.Fail(saved.takeError());
                    Members result;
                    audit::JsonWriter json = result.json();
                    json.String("snapshot", saved->id).String("digest", saved->digest);
                    json.Strings("folders", saved->folders).Strings("not_saved", saved->not_saved);
                    reply.Succeed(result);
                  });
  return llvm::Error::success();
}

llvm::Error ClientSandboxes::On(const op::RemoveSnapshot& remove, Reply reply) {
  snapshots_.Remove(remove.snapshot, [reply](llvm::Error error) {
    if (error) return reply.Fail(std::move(error));
    reply.Succeed();
  });
  return llvm::Error::success();
}

// The old sandbox is stopped only once the new one has started, so a failure loses nothing.
llvm::Error ClientSandboxes::On(const op::Rollback& rollback, Reply reply) {
  const auto replace = [this, reply, number = rollback.sandbox](llvm::Expected<Sandboxes> started) {
    if (!started) return reply.Fail(started.takeError());
    llvm::Expected<Entry&> entry = Find(number);
    if (!entry) {
      Stop(started->front(), "stopped by " + client_);
      return reply.Fail(entry.takeError());
    }
    const Traits traits = entry->traits;
    const bool had_state = entry->interpreter->HadState();
    const ServedSandbox::Pointer old = Release(number);
    Adopt(number, started->front(), traits);
    if (had_state) entries_[number].interpreter->NoteLostState();
    Stop(old, "rolled back by " + client_ + ", and replaced by run " + started->front()->run(),
         [reply, result = Describe(number)] { reply.Succeed(result); });
  };
  snapshots_.Check(rollback.snapshot, [=, this](llvm::Error error) {
    if (error) return reply.Fail(std::move(error));
    llvm::Expected<Entry&> entry = Find(rollback.sandbox);
    if (!entry) return reply.Fail(entry.takeError());
    Start(1, entry->traits, rollback.snapshot, entry->sandbox->run(), replace);
  });
  return llvm::Error::success();
}

llvm::Error ClientSandboxes::On(op::Fork& fork, Reply reply) {
  CORDON_TRY(Permit(fork.traits, fork.count));
  const auto adopt = [this, reply, traits = fork.traits](llvm::Expected<Sandboxes> sandboxes) {
    if (!sandboxes) return reply.Fail(sandboxes.takeError());
    Members result;
    audit::JsonWriter json = result.json();
    json.BeginArray("sandboxes");
    for (const ServedSandbox::Pointer& sandbox : *sandboxes) {
      Adopt(++last_number_, sandbox, traits);
      json.BeginObject().Members(Describe(last_number_).text()).EndObject();
    }
    json.EndArray();
    reply.Succeed(result);
  };
  if (!fork.snapshot.empty()) {
    StartFrom(fork.snapshot, fork.count, fork.traits, adopt);
    return llvm::Error::success();
  }
  llvm::Expected<Entry&> entry = FindLive(fork.sandbox);
  if (!entry) return entry.takeError();
  snapshots_.Save(entry->sandbox, ClientSnapshots::Life::kConnection,
                  [=, this](llvm::Expected<snapshot::Summary> saved) {
                    if (!saved) return reply.Fail(saved.takeError());
                    Start(fork.count, fork.traits, saved->id, "",
                          [this, adopt, id = saved->id](llvm::Expected<Sandboxes> sandboxes) {
                            DropSnapshot(id);
                            adopt(std::move(sandboxes));
                          });
                  });
  return llvm::Error::success();
}

// If this fails, it is tried again when the connection closes.
void ClientSandboxes::DropSnapshot(const std::string& id) {
  ++clearing_;
  snapshots_.Remove(id, [this](llvm::Error error) {
    llvm::consumeError(std::move(error));
    --clearing_;
    on_cleared_();
  });
}

}  // namespace cordon::enforcer::serve
