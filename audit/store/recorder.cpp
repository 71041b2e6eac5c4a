// The order of the writes lets a reader tell what a crash leaves from what it cannot leave:
//   Begin:  the policy; then, under the ledger's lock, the folder, the first line, the `begin`
//   entry. Finish: the last line; the record; the `finish` entry.
// The journal stays locked until after the last of them. Nothing but a new key waits for the disk.
#include "audit/store/recorder.h"

#include <sys/stat.h>

#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/journal_writer.h"
#include "audit/store/key_files.h"
#include "audit/store/layout.h"
#include "audit/store/ledger.h"
#include "audit/store/record.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr size_t kRunIdBytes = 8;
constexpr size_t kMaxReloads = 10000;

// Returns the policy's digest.
llvm::Expected<std::string> KeepPolicy(const StorePaths& store, const std::string& json) {
  std::string digest = Sha256Hex(json);
  const std::string path = store.Policy(digest);
  // A power cut can leave the name without its content.
  struct stat status;
  if (::stat(path.c_str(), &status) == 0 && status.st_size == std::ssize(json)) return digest;
  CORDON_TRY(MakeDirectories(store.Policies(), kFolderMode));
  CORDON_TRY(ReplaceFile(path, json, kFileMode));
  return digest;
}

Event Lifecycle(const char* phase) {
  return {.kind = EventKind::kLifecycle, .details = {{"phase", std::string(phase)}}};
}

}  // namespace

llvm::Expected<std::string> PrepareStore() {
  CORDON_ASSIGN(const std::string location, StoreLocation());
  CORDON_TRY(MakeDirectories(location, kFolderMode));
  CORDON_ASSIGN(std::string store, RealPath(location));
  struct stat status;
  if (::stat(store.c_str(), &status) != 0) return SysError("examine", store);
  // Under sudo, for one: root's files would lock the owner out of the ledger.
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
  StorePaths store;
  RunPaths run;
  std::string id;
  std::string started;
  std::string start_facts;
  SigningKey key;
  std::optional<JournalWriter> journal;  // Absent once the run is finished.
  std::vector<PolicyInForce> policies;
  std::function<Time()> clock;
};

Recorder::Recorder(std::unique_ptr<State> state) : state_(std::move(state)) {}

Recorder::~Recorder() = default;

llvm::Expected<std::unique_ptr<Recorder>> Recorder::Begin(const std::string& store,
                                                          const RunStart& start,
                                                          std::function<Time()> clock) {
  const StorePaths paths{store};
  CORDON_ASSIGN(SigningKey key, LoadOrCreateKey(paths));
  CORDON_ASSIGN(const std::string policy_digest, KeepPolicy(paths, start.policy_json));
  const std::string id = llvm::toHex(RandomBytes(kRunIdBytes), /*LowerCase=*/true);
  std::string facts = StartFacts(start, policy_digest);
  Event first = Lifecycle("start");
  first.details.push_back({"version", kJournalVersion});

  CORDON_ASSIGN(LedgerWriter ledger, LedgerWriter::Open(paths, key));
  const Time now = clock();
  const std::string started = FormatTime(now);
  const RunPaths run = paths.Run(DateOf(started), id);
  CORDON_TRY(MakeDirectories(run.folder, kFolderMode));
  CORDON_ASSIGN(JournalWriter journal, JournalWriter::Create(run.Journal(), id));
  CORDON_TRY(journal.Append(first, now, facts));
  // The root of a tree of one leaf is that leaf's hash.
  CORDON_TRY(ledger.Append({LedgerEntry::Type::kBegin, started, id, Hex(journal.tree().Root())}));

  return std::unique_ptr<Recorder>(
      new Recorder(std::make_unique<State>(State{paths,
                                                 run,
                                                 id,
                                                 started,
                                                 std::move(facts),
                                                 std::move(key),
                                                 std::move(journal),
                                                 {{start.policy_name, policy_digest, 0, started}},
                                                 std::move(clock)})));
}

const std::string& Recorder::run_id() const { return state_->id; }

llvm::Error Recorder::Append(const Event& event) { return Append({&event, 1}); }

llvm::Error Recorder::Append(std::span<const Event> events) {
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
  CORDON_ASSIGN(const std::string digest, KeepPolicy(state.store, reload.policy_json));
  const Time now = state.clock();
  const uint64_t seq = state.journal->tree().size();
  CORDON_TRY(state.journal->Append(Lifecycle("reload"), now, ReloadFacts(reload, digest)));
  state.policies.push_back({reload.policy_name, digest, seq, FormatTime(now)});
  return llvm::Error::success();
}

llvm::Error Recorder::Finish(const RunEnd& end) {
  State& state = *state_;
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
  const std::string record = SignBundle(
      FormatStatement({state.id, state.started, finished, state.start_facts, facts, state.policies},
                      journal),
      state.key);
  CORDON_TRY(ReplaceFile(state.run.Record(), record, kFileMode));
  CORDON_ASSIGN(LedgerWriter ledger, LedgerWriter::Open(state.store, state.key));
  return ledger.Append({LedgerEntry::Type::kFinish, finished, state.id, Sha256Hex(record)});
}

}  // namespace cordon::audit
