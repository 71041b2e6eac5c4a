#include "audit/index/check.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <map>
#include <random>
#include <thread>
#include <utility>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

#include "audit/index/index.h"
#include "audit/index/line_cursor.h"
#include "audit/index/progress.h"
#include "audit/index/tables.h"
#include "audit/index/update.h"
#include "audit/journal/journal_writer.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr size_t kMaxCachedShapes = 20'000;
constexpr unsigned kMaxThreads = 4;  // Each has a cache of 32 MiB.

using Shape = decltype(EventRow::shape);

// A column of another type would read as the same number or text here, but would match no query.
constexpr const char* kMistypedRows =
    "SELECT EXISTS(SELECT 1 FROM strings WHERE typeof(text) != 'text') OR "
    "EXISTS(SELECT 1 FROM run_labels WHERE typeof(key) || typeof(value) != 'texttext') OR "
    "EXISTS(SELECT 1 FROM run_rows WHERE typeof(id) || typeof(began) || typeof(finished) || "
    "typeof(started) || typeof(policy) || typeof(lines) || typeof(state) || typeof(pruned) "
    "IS NOT 'texttexttexttexttextintegerintegerinteger')";

constexpr const char* kWrongTargets = "the index lists events under the wrong targets";

struct Totals {
  // Two sets are compared by summing these hashes, so order does not matter. The salt stops a
  // forger from matching the sum.
  void AddTarget(uint64_t salt, int64_t target, int64_t id) {
    targets += llvm::hash_combine(salt, target, id);
  }

  void operator+=(const Totals& other) {
    events += other.events;
    spans += other.spans;
    targets += other.targets;
  }

  int64_t events = 0;
  int64_t spans = 0;
  uint64_t targets = 0;
};

class RunChecker {
 public:
  RunChecker(Database& database, const StorePaths& store, uint64_t salt)
      : store_(store),
        salt_(salt),
        events_(database,
                "SELECT id, target, (SELECT text FROM strings WHERE id = e.target), shape, time, "
                "start, checksum, count, iif(path = 0, '', (SELECT text FROM strings WHERE id = "
                "e.path)), pid, bytes_out, bytes_in, call FROM event_rows e "
                "WHERE id BETWEEN ? AND ?"),
        shape_(database, "SELECT " + ShapeColumns() + " FROM shapes WHERE id = ?"),
        spans_(database,
               "SELECT id, last_id, count, bytes_out, bytes_in FROM spans "
               "WHERE shape = ? AND id BETWEEN ? AND ?") {}

  // The first disagreement, or "".
  llvm::Expected<std::string> Check(const RunRow& run, Progress& progress) {
    const int64_t first = EventId(run.number, 0);
    const int64_t last = EventId(run.number + 1, 0) - 1;
    const std::string path = store_.Run(run.ledger.date, run.ledger.id).Journal();
    events_.With(first, last);
    JournalFacts facts;
    llvm::DenseMap<int64_t, Span> spans;
    if (run.journal.lines > 0) CORDON_TRY(journal_.Open(path));
    for (int64_t reported = 0; facts.lines < run.journal.lines;) {
      const auto where = [&facts] { return "line " + std::to_string(facts.lines + 1); };
      CORDON_ASSIGN(const std::optional<std::string_view> line, journal_.At(facts.bytes));
      if (!line) return "the index has a " + where() + ", and the journal has not";
      const JsonObject event = parser_.Parse(*line);
      if (event) {
        const int64_t id = first + facts.lines;
        row_.Read(event, *line);
        if (!events_.Step() || events_.Number(0) != id) return "the index lacks " + where();
        if (!Agrees(facts.bytes, *line)) return "the index and the journal differ at " + where();
        spans[events_.Number(3)].Add(id, row_);
        ++totals_.events;
        if (!row_.target.empty()) totals_.AddTarget(salt_, events_.Number(1), id);
      }
      facts.Absorb(event, *line);
      if (facts.lines % 4096 == 0 || facts.lines == run.journal.lines) {
        progress.Advance(facts.lines - std::exchange(reported, facts.lines));
      }
    }
    if (events_.Step()) return "the index has an event that the journal has not";
    if (facts != run.journal) return "the index and the journal differ on the facts of the run";
    for (const auto& [shape, span] : spans) {
      if (StoredSpan(shape, first, last) != span) return "the index's totals are not its events'";
    }
    return run.settled ? CheckSettled(run, path) : "";
  }

  const Totals& totals() const { return totals_; }

 private:
  // No query will read this journal again, so the index must have all of it.
  std::string CheckSettled(const RunRow& run, const std::string& path) {
    RunRow concluded = run;
    concluded.Conclude(/*running=*/false, "");
    if (concluded != run) return "the index is wrong about the state of the run";
    if (run.ledger.pruned || llvm::errorToBool(journal_.Open(path))) return "";
    const auto more = ToOptional(journal_.At(run.journal.bytes));
    return more && !*more ? "" : "the index lacks line " + std::to_string(run.journal.lines + 1);
  }

  bool Agrees(int64_t offset, std::string_view line) {
    const Statement& e = events_;
    return e.Is(1, e.Number(1)) && e.Text(2) == row_.target && e.Is(3, e.Number(3)) &&
           StoredShape(e.Number(3)) == row_.shape && e.Is(4, row_.time) && e.Is(5, offset) &&
           e.Is(6, LineChecksum(line)) && e.Is(7, row_.count) && e.Text(8) == row_.path &&
           e.Is(9, row_.pid) && e.Is(10, row_.bytes_out) && e.Is(11, row_.bytes_in) &&
           e.Is(12, row_.call);
  }

  const std::optional<Shape>& StoredShape(int64_t id) {
    if (shapes_.size() > kMaxCachedShapes) shapes_.clear();
    const auto [entry, is_new] = shapes_.try_emplace(id);
    if (is_new && shape_.With(id).Step()) {
      Shape shape;
      bool is_text = true;
      for (int i = 0; i < std::ssize(shape); ++i) {
        is_text = is_text && shape_.IsText(i);
        shape[i] = shape_.Text(i);
      }
      if (is_text) entry->second = std::move(shape);
    }
    return entry->second;
  }

  Span StoredSpan(int64_t shape, int64_t first, int64_t last) {
    Span all;
    for (spans_.With(shape, first, last); spans_.Step(); ++totals_.spans) {
      all.Add({spans_.Number(0), spans_.Number(1), spans_.Number(2), spans_.Number(3),
               spans_.Number(4)});
    }
    return all;
  }

  const StorePaths& store_;
  uint64_t salt_;
  Statement events_;
  Statement shape_;
  Statement spans_;
  LineCursor journal_;
  JsonParser parser_;
  EventRow row_;
  std::map<int64_t, std::optional<Shape>> shapes_;
  Totals totals_;
};

// What the tables hold as a whole, which the checks of each run's rows do not cover.
struct Structure {
  // Searches use SQLite's own indexes, so those are checked too.
  static Structure Read(Database& database, uint64_t salt) {
    Statement integrity(database, "PRAGMA integrity_check(1)");
    if (integrity.Step() && integrity.Text(0) != "ok")
      return {"the index is damaged: " + Printable(integrity.Text(0))};
    if (database.Number(kMistypedRows) != 0) return {"the index has values of the wrong type"};
    Totals totals{database.Number("SELECT count(*) FROM event_rows"),
                  database.Number("SELECT count(*) FROM spans")};
    const int64_t last_chunk = database.Number("SELECT events FROM position") / kRowsPerChunk;
    for (Statement rows(database, "SELECT chunk, target, id FROM targets"); rows.Step();) {
      if (!rows.Is(0, std::clamp<int64_t>(rows.Number(0), 0, last_chunk)) ||
          !rows.Is(1, rows.Number(1)) || !rows.Is(2, rows.Number(2))) {
        return {kWrongTargets};
      }
      totals.AddTarget(salt, rows.Number(1), rows.Number(2));
    }
    return {"", totals};
  }

  // The first disagreement with the rows that were checked, or "".
  std::string Compare(const Totals& checked) const {
    if (!problem.empty()) return problem;
    if (totals.events != checked.events || totals.spans != checked.spans)
      return "the index has events that no journal has";
    return totals.targets == checked.targets ? "" : kWrongTargets;
  }

  std::string problem;
  Totals totals;
};

// The first disagreement in each, or "".
struct Checked {
  std::vector<std::string> of_runs;
  std::string of_tables;
};

// Each database has a thread, which takes the next run that no other has taken.
Checked CheckRows(std::deque<Database>& databases, const StorePaths& store,
                  const std::vector<RunRow>& runs, bool whole) {
  const uint64_t salt = uint64_t{std::random_device()()} << 32 | std::random_device()();
  uint64_t lines = 0;
  for (const RunRow& run : runs) lines += run.journal.lines;
  Progress progress("checking the index", lines);
  Checked checked{std::vector<std::string>(runs.size())};
  Structure structure;
  std::atomic<size_t> next = 0;
  const auto work = [&](Database& database) {
    if (whole && &database == &databases.front()) structure = Structure::Read(database, salt);
    RunChecker checker(database, store, salt);
    for (size_t i = next++; i < runs.size() && !database.failed(); i = next++) {
      llvm::Expected<std::string> text = checker.Check(runs[i], progress);
      checked.of_runs[i] =
          text ? *text : "the index has its events, but " + llvm::toString(text.takeError());
    }
    return checker.totals();
  };
  std::vector<std::future<Totals>> workers;
  workers.reserve(databases.size());
  for (Database& database : databases)
    workers.push_back(std::async(std::launch::async, work, std::ref(database)));
  Totals totals;
  for (std::future<Totals>& worker : workers) totals += worker.get();
  if (whole) checked.of_tables = structure.Compare(totals);
  return checked;
}

}  // namespace

llvm::Expected<std::vector<IndexProblem>> CheckIndex(const StorePaths& store,
                                                     const std::string& only) {
  std::vector<IndexProblem> problems;
  if (!Exists(IndexPath(store)) || !OwnsStore(store)) return problems;
  // Without the lock nobody can have the index open, so no query would use it.
  auto lock = ToOptional(LockIndex(store));
  if (!lock) return problems;
  // One for each thread. All begin to read under the lock, so they see the same index.
  std::deque<Database> databases;
  const unsigned threads =
      only.empty() ? std::clamp(std::thread::hardware_concurrency(), 1U, kMaxThreads) : 1;
  while (databases.size() < threads) {
    Database& each = databases.emplace_back(IndexPath(store));
    each.Execute("PRAGMA query_only = 1; PRAGMA cache_size = -32768; BEGIN");
    if (!HasOurTables(each)) return problems;
  }
  Database& database = databases.front();
  const LedgerPosition position = IndexedPosition(database);
  lock.reset();

  // A crash can drop the ledger's last line, so it is not a finding if the ledger diverges from the
  // indexed position.
  const bool follows_ledger = LedgerContinues(store, position);
  CORDON_ASSIGN(const LedgerNews ledger, ReadLedger(store, {}, position.bytes));
  CORDON_ASSIGN(const LedgerNews later, ReadLedger(store, position));
  llvm::StringSet<> pruned;
  for (const LedgerRun& run : llvm::concat<const LedgerRun>(ledger.runs, later.runs)) {
    if (run.pruned) pruned.insert(run.id);
  }
  llvm::StringMap<const LedgerRun*> unseen;
  for (const LedgerRun& run : ledger.runs) {
    if (follows_ledger && (only.empty() || run.id == only)) unseen[run.id] = &run;
  }
  const std::string chosen = only.empty() ? "" : "WHERE id = " + SqliteText(only);
  std::vector<RunRow> runs;
  for (RunReader reader(database, chosen + " ORDER BY number"); auto run = reader.Next();) {
    // The next query finds the pruning, and builds a new index.
    if (pruned.contains(run->ledger.id) && run->journal.lines > 0 && !run->ledger.pruned)
      return problems;
    runs.push_back(std::move(*run));
  }
  Checked checked = CheckRows(databases, store, runs, /*whole=*/only.empty());
  for (Database& each : databases) {
    if (each.failed()) return std::vector<IndexProblem>{{"", llvm::toString(each.Check())}};
  }
  for (auto [run, text] : llvm::zip(runs, checked.of_runs)) {
    const LedgerRun stray{run.ledger.id, run.ledger.date};
    const LedgerRun* const entered = unseen.lookup(run.ledger.id);
    unseen.erase(run.ledger.id);
    if (text.empty() && follows_ledger && run.ledger != (entered != nullptr ? *entered : stray))
      text = "the index and the ledger differ on the run";
    if (!text.empty()) problems.push_back({run.ledger.id, std::move(text)});
  }
  for (const LedgerRun& run : ledger.runs) {
    if (unseen.count(run.id) > 0) problems.push_back({run.id, "the index lacks the run"});
  }
  if (problems.empty() && !checked.of_tables.empty())
    problems.push_back({"", std::move(checked.of_tables)});
  return problems;
}

}  // namespace cordon::audit
