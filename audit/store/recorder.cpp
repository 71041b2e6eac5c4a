// The order of the writes lets a reader tell what a crash leaves from what it cannot leave:
//   Begin:  the policy; then, under the ledger's lock, the folder, the first line, `begin`.
//   Finish: the changes; the last line; then, under the lock, the record and `finish`.
// The journal stays locked until after the last of them. Nothing but a new key waits for the disk.
#include "audit/store/recorder.h"

#include <sys/stat.h>

#include <filesystem>
#include <utility>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/journal_writer.h"
#include "audit/store/key_files.h"
#include "audit/store/layout.h"
#include "audit/store/ledger.h"
#include "audit/store/record.h"
#include "audit/store/run_checkpoints.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr size_t kRunIdBytes = 8;
constexpr size_t kMaxReloads = 10000;
constexpr size_t kMaxHeldEvents = 256;

llvm::Error KeepPolicy(const StorePaths& store, const std::string& json,
                       const std::string& digest) {
  const std::string path = store.Policy(digest);
  // A power cut can leave the file empty or short, so check its size.
  struct stat status;
  if (::stat(path.c_str(), &status) == 0 && status.st_size == std::ssize(json))
    return llvm::Error::success();
  CORDON_TRY(MakeDirectories(store.Policies(), kFolderMode));
  return ReplaceFile(path, json, kFileMode);
}

Event Lifecycle(const char* phase, int64_t call = 0) {
  return {.kind = EventKind::kLifecycle,
          .target = call == 0 ? "" : "call",
          .details = {{"phase", std::string(phase)}},
          .call = call};
}

}  // namespace

llvm::Expected<std::string> PrepareStore() {
  CORDON_ASSIGN(const std::string location, StoreLocation());
  CORDON_TRY(MakeDirectories(location, kFolderMode));
  CORDON_ASSIGN(std::string store, RealPath(location));
  struct stat status;
  if (::stat(store.c_str(), &status) != 0) return SysError("examine", store);
  // This happens under sudo, for example. Files created by root would lock the owner out of the
  // ledger.
  if (status.st_uid != ::geteuid()) {
    return MakeError("the store " + Quoted(store) +
                     " belongs to another user; set CORDON_HOME to a folder of your own");
  }
  // A folder that already holds other things keeps its mode. What we put in it is private anyway.
  std::error_code ignored;
  if ((status.st_mode & 077) != 0 && std::filesystem::is_empty(store, ignored) &&
      ::chmod(store.c_str(), kFolderMode) != 0) {
    return SysError("set the mode of", store);
  }
  return store;
}

struct Recorder::State {
  llvm::Error Enter(LedgerWriter& ledger, Time now);

  void Publish(const std::string& note) const {
    if (listener) listener(note);
  }

  StorePaths store;
  std::string id;
  std::string start_facts;
  SigningKey key;
  std::function<Time()> clock;
  RunPaths run;
  std::string started;
  std::string origin;                    // The origin of the run's checkpoints.
  std::string begin_checkpoint;          // The ledger's checkpoint.
  std::optional<JournalWriter> journal;  // Absent once the run is finished.
  std::optional<RunCheckpointWriter> checkpoints;
  uint64_t signed_events = 1;  // The ledger signs the first event.
  std::vector<PolicyInForce> policies;
  std::function<void(const std::string&)> listener;
  int64_t calls = 0;
  std::string first_policy_digest;
  std::optional<std::vector<Event>> held;  // Present until the run is in the ledger.
};

llvm::Error Recorder::State::Enter(LedgerWriter& ledger, Time now) {
  CORDON_TRY(MakeDirectories(run.folder, kFolderMode));
  CORDON_ASSIGN(JournalWriter created, JournalWriter::Create(run.Journal(), id));
  Event first = Lifecycle("start");
  first.details.push_back({"version", kJournalVersion});
  CORDON_TRY(created.Append(first, now, start_facts));
  // The root of a tree of one leaf is that leaf's hash.
  CORDON_TRY(ledger.Append({LedgerEntry::Type::kBegin, started, id, Hex(created.tree().Root())}));
  journal.emplace(std::move(created));
  checkpoints.emplace(run.Checkpoints());
  origin = RunOrigin(ledger.origin(), id);
  begin_checkpoint = ledger.checkpoint();
  return llvm::Error::success();
}

Recorder::Recorder(std::unique_ptr<State> state) : state_(std::move(state)) {}

Recorder::~Recorder() = default;

llvm::Expected<std::unique_ptr<Recorder>> Recorder::Begin(const std::string& store,
                                                          const RunStart& start,
                                                          std::function<Time()> clock) {
  CORDON_ASSIGN(std::unique_ptr<Recorder> recorder, Reserve(store, start, std::move(clock)));
  CORDON_TRY(recorder->Enter(start));
  return recorder;
}

llvm::Expected<std::unique_ptr<Recorder>> Recorder::Reserve(const std::string& store,
                                                            const RunStart& start,
                                                            std::function<Time()> clock) {
  const StorePaths paths{store};
  CORDON_ASSIGN(SigningKey key, LoadOrCreateKey(paths));
  auto state =
      std::make_unique<State>(State{.store = paths,
                                    .id = llvm::toHex(RandomBytes(kRunIdBytes), /*LowerCase=*/true),
                                    .key = std::move(key),
                                    .clock = std::move(clock)});
  state->first_policy_digest = Sha256Hex(start.policy_json);
  state->held.emplace();
  return std::unique_ptr<Recorder>(new Recorder(std::move(state)));
}

llvm::Error Recorder::Enter(const RunStart& start) {
  State& state = *state_;
  CORDON_CHECK(state.held.has_value(), "a run is entered once");
  CORDON_TRY(KeepPolicy(state.store, start.policy_json, state.first_policy_digest));
  state.start_facts = StartFacts(start, state.first_policy_digest);

  CORDON_ASSIGN(LedgerWriter ledger, LedgerWriter::Open(state.store, state.key));
  const Time now = state.clock();
  state.started = FormatTime(now);
  state.run = state.store.Run(DateOf(state.started), state.id);
  state.policies = {{start.policy_name, state.first_policy_digest, 0, state.started}};
  if (llvm::Error error = state.Enter(ledger, now)) {
    // Nothing ran, so clean up. Otherwise a full disk would leave what looks like a crash.
    ::unlink(state.run.Journal().c_str());
    ::rmdir(state.run.folder.c_str());
    return error;
  }
  const std::vector<Event> held = std::move(*state.held);
  state.held.reset();
  return held.empty() ? llvm::Error::success() : Append(held);
}

bool Recorder::is_reserved() const { return state_->held.has_value(); }

const std::string& Recorder::run_id() const { return state_->id; }

llvm::Error Recorder::Append(const Event& event) { return Append({&event, 1}); }

llvm::Error Recorder::Append(std::span<const Event> events) {
  if (std::optional<std::vector<Event>>& held = state_->held) {
    if (held->size() + events.size() > kMaxHeldEvents)
      return MakeError("too much happened in the sandbox before it was used");
    held->insert(held->end(), events.begin(), events.end());
    return llvm::Error::success();
  }
  CORDON_CHECK(state_->journal.has_value(), "no event follows the end of a run");
  return state_->journal->Append(events, state_->clock());
}

llvm::Error Recorder::Reload(const PolicyReload& reload) {
  State& state = *state_;
  CORDON_CHECK(state.journal.has_value(), "no reload follows the end of a run");
  if (state.policies.size() > kMaxReloads) {
    return MakeError("a run's policy can be reloaded at most " + std::to_string(kMaxReloads) +
                     " times");
  }
  const std::string digest = Sha256Hex(reload.policy_json);
  CORDON_TRY(KeepPolicy(state.store, reload.policy_json, digest));
  const Time now = state.clock();
  const uint64_t seq = state.journal->tree().size();
  CORDON_TRY(state.journal->Append(Lifecycle("reload"), now, ReloadFacts(reload, digest)));
  state.policies.push_back({reload.policy_name, digest, seq, FormatTime(now)});
  return llvm::Error::success();
}

size_t Recorder::reloads() const { return state_->policies.size() - 1; }

llvm::Expected<int64_t> Recorder::BeginCall(const CallStart& call) {
  State& state = *state_;
  CORDON_CHECK(state.journal.has_value(), "no call follows the end of a run");
  CORDON_TRY(
      state.journal->Append(Lifecycle("call", ++state.calls), state.clock(), CallFacts(call)));
  return state.calls;
}

llvm::Error Recorder::EndCall(int64_t call, const Outcome& outcome) {
  State& state = *state_;
  CORDON_CHECK(state.journal.has_value() && call <= state.calls, "only a call that began ends");
  return state.journal->Append(Lifecycle("call-end", call), state.clock(), OutcomeFacts(outcome));
}

llvm::Error Recorder::Checkpoint() {
  State& state = *state_;
  if (!state.journal || state.journal->tree().size() == state.signed_events) {
    return llvm::Error::success();
  }
  const MerkleTree& tree = state.journal->tree();
  const std::string note = SignCheckpoint({state.origin, tree.size(), tree.Root()}, state.key);
  CORDON_TRY(state.checkpoints->Append(note));
  state.signed_events = tree.size();
  state.Publish(note);
  return llvm::Error::success();
}

void Recorder::OnCheckpoint(std::function<void(const std::string& note)> listener) {
  state_->listener = std::move(listener);
  state_->Publish(state_->begin_checkpoint);
}

llvm::Error Recorder::Finish(const RunEnd& end) {
  State& state = *state_;
  if (state.held) return llvm::Error::success();
  CORDON_CHECK(state.journal.has_value(), "a run is finished once");
  JournalWriter journal = std::move(*state.journal);
  state.journal.reset();

  const Time now = state.clock();
  const std::string finished = FormatTime(now);
  const std::string facts = EndFacts(end, journal.counts());
  if (end.changes) {
    CORDON_TRY(ReplaceFile(state.run.Changes(), FormatChanges(*end.changes), kFileMode));
  }
  CORDON_TRY(journal.Append(Lifecycle("end"), now, facts));
  const std::string statement =
      FormatStatement({state.id, state.started, finished, state.start_facts, facts, state.policies,
                       state.checkpoints->count()},
                      journal);

  // The key is known to be the store's current one only under the lock.
  CORDON_ASSIGN(LedgerWriter ledger,
                LedgerWriter::Open(state.store, state.key, state.begin_checkpoint));
  const std::string record = SignBundle(statement, state.key);
  CORDON_TRY(ReplaceFile(state.run.Record(), record, kFileMode));
  CORDON_TRY(ledger.Append({LedgerEntry::Type::kFinish, finished, state.id, Sha256Hex(record)}));
  state.Publish(ledger.checkpoint());
  return llvm::Error::success();
}

}  // namespace cordon::audit
