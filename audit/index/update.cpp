#include "audit/index/update.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include <llvm/ADT/CachedHashString.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/Allocator.h>

#include "audit/index/feed.h"
#include "audit/index/progress.h"
#include "audit/index/tables.h"
#include "audit/journal/journal_writer.h"

namespace cordon::audit {
namespace {

constexpr int64_t kEventsPerCommit = 4 * kRowsPerChunk;
constexpr int64_t kLinesPerStretch = kRowsPerChunk;
constexpr size_t kMaxCacheBytes = size_t{32} << 20;
constexpr size_t kBytesPerCacheEntry = 64;

std::string Placeholders(size_t count) {
  return "(" + llvm::join(std::vector<std::string>(count, "?"), ",") + ")";
}

// Gives each combination of values a number, in a table that has a unique index on them.
class Interner {
 public:
  Interner(Database& database, const std::string& table, const std::string& columns, size_t count)
      : next_id_(database.Number("SELECT max(id) FROM " + table) + 1),
        insert_(database, "INSERT OR IGNORE INTO " + table + "(" + columns + ", id) VALUES" +
                              Placeholders(count + 1)),
        find_(database,
              "SELECT id FROM " + table + " WHERE (" + columns + ") = " + Placeholders(count)),
        database_(&database) {}

  int64_t Id(std::span<const std::string> values) {
    key_.clear();
    for (const std::string& value : values) {
      const auto size = static_cast<uint32_t>(value.size());
      key_.append(reinterpret_cast<const char*>(&size), sizeof size).append(value);
    }
    // StringMap's hash takes one byte at a time, which was a tenth of all indexing.
    const auto hash = static_cast<uint32_t>(LineChecksum(key_));
    if (const auto entry = cache_.find({key_, hash}); entry != cache_.end()) return entry->second;
    if (key_bytes_ + cache_.size() * kBytesPerCacheEntry > kMaxCacheBytes) {
      cache_.clear();
      keys_.Reset();
      key_bytes_ = 0;
    }
    key_bytes_ += key_.size();
    return cache_[{llvm::StringRef(key_).copy(keys_), hash}] = Store(values);
  }

  int64_t Id(const std::string& value) { return value.empty() ? 0 : Id({&value, 1}); }

 private:
  static Statement& Bound(Statement& statement, std::span<const std::string> values) {
    statement.Reset();
    int position = 0;
    for (const std::string& value : values) statement.Bind(++position, value);
    return statement;
  }

  int64_t Store(std::span<const std::string> values) {
    Bound(insert_, values).Bind(static_cast<int>(values.size()) + 1, next_id_);
    insert_.Step();
    if (database_->changes() > 0) return next_id_++;
    const int64_t id = Bound(find_, values).Step() ? find_.Number(0) : 0;
    find_.Reset();
    return id;
  }

  int64_t next_id_;
  Statement insert_;
  Statement find_;
  Database* database_;
  std::string key_;
  llvm::BumpPtrAllocator keys_;
  size_t key_bytes_ = 0;
  llvm::DenseMap<llvm::CachedHashStringRef, int64_t> cache_;
};

// Holds rows of numbers, and inserts many with each statement, which spares SQLite most of its work
// for each.
template <typename Number, size_t kColumns>
class RowBatch {
 public:
  static constexpr size_t kRowsPerStatement = 64;

  // Uses OR FAIL, because otherwise each statement would keep its own rollback journal.
  RowBatch(Database& database, const std::string& table)
      : one_(database, "INSERT OR FAIL INTO " + table + " VALUES" + Placeholders(kColumns)),
        many_(database,
              "INSERT OR FAIL INTO " + table + " VALUES" +
                  llvm::join(std::vector(kRowsPerStatement, Placeholders(kColumns)), ",")) {}

  void Insert() {
    for (std::span rest(rows); !rest.empty();) {
      const size_t count = rest.size() >= kRowsPerStatement ? kRowsPerStatement : 1;
      Statement& statement = count == 1 ? one_ : many_;
      statement.Reset();
      int position = 0;
      for (const auto& row : rest.first(count)) {
        for (const Number& value : row) statement.Bind(++position, value);
      }
      statement.Step();
      rest = rest.subspan(count);
    }
    rows.clear();
  }

  void InsertSorted() {
    std::ranges::sort(rows);
    Insert();
  }

  std::vector<std::array<Number, kColumns>> rows;

 private:
  Statement one_;
  Statement many_;
};

class JournalIndexer {
 public:
  explicit JournalIndexer(Database& database)
      : database_(database),
        events_(database.Number("SELECT events FROM position")),
        committed_(events_),
        strings_(database, "strings", "text", 1),
        shapes_(database, "shapes", ShapeColumns(), kShapeFields.size()),
        event_rows_(database, "event_rows"),
        target_rows_(database, "targets"),
        span_rows_(database, "spans"),
        insert_label_(database, "INSERT OR IGNORE INTO run_labels VALUES(?, ?, ?)"),
        update_run_(database,
                    "UPDATE run_rows SET (lines, bytes, damaged, version, end_offset, last_time, "
                    "started, policy, machine, user, observed, state, problem, settled) = " +
                        Placeholders(14) + " WHERE number = ?") {
    database_.Execute("BEGIN");
  }

  void Index(const JournalFeed::Batch& batch) {
    size_t done = 0;
    for (const JournalFeed::Mark& mark : batch.marks) {
      while (done < mark.lines) AddEvent(batch.lines[done++]);
      Save(mark.run);
    }
    while (done < batch.size) AddEvent(batch.lines[done++]);
  }

  void Commit() {
    event_rows_.Insert();
    target_rows_.InsertSorted();
    span_rows_.InsertSorted();
    if (events_ != committed_) {
      Statement(database_, "UPDATE position SET events = ?").With(events_).Step();
    }
    database_.Execute("COMMIT");
    committed_ = events_;
  }

 private:
  void AddEvent(const JournalFeed::Line& line) {
    const auto& [id, offset, checksum, row] = line;
    const int64_t shape = shapes_.Id(row.shape);
    const int64_t target = strings_.Id(row.target);
    event_rows_.rows.push_back({id, target, shape, row.time, offset, checksum, row.count,
                                strings_.Id(row.path), row.pid, row.bytes_out, row.bytes_in,
                                row.call});
    if (event_rows_.rows.size() == decltype(event_rows_)::kRowsPerStatement) event_rows_.Insert();
    if (target != 0) target_rows_.rows.push_back({events_ / kRowsPerChunk, target, id});
    ++events_;
    spans_[shape].Add(id, row);
  }

  // Commits happen only here, because the run's row must agree with the rows of its events.
  void Save(const RunRow& run) {
    for (const auto& [shape, span] : spans_) {
      span_rows_.rows.push_back(
          {shape, span.first_id, span.last_id, span.count, span.bytes_out, span.bytes_in});
    }
    spans_.clear();
    const JournalFacts& facts = run.journal;
    for (const auto& [key, value] : facts.labels) insert_label_.With(run.number, key, value).Step();
    update_run_
        .With(facts.lines, facts.bytes, facts.damaged, facts.version, facts.end_offset,
              facts.last_time, facts.started, facts.policy, facts.machine, facts.user,
              strings_.Id(facts.observed), static_cast<int64_t>(run.state), run.problem,
              int64_t{run.settled}, run.number)
        .Step();
    if (events_ - committed_ < kEventsPerCommit) return;
    Commit();
    database_.Execute("BEGIN");
  }

  Database& database_;
  int64_t events_;
  int64_t committed_;
  Interner strings_;
  Interner shapes_;
  RowBatch<std::optional<int64_t>, 12> event_rows_;
  RowBatch<int64_t, 3> target_rows_;
  RowBatch<int64_t, 6> span_rows_;
  Statement insert_label_;
  Statement update_run_;
  llvm::DenseMap<int64_t, Span> spans_;
};

void SaveNews(Database& database, const LedgerNews& news) {
  database.Execute("BEGIN");
  Statement update(database,
                   "UPDATE run_rows SET began = iif(began = '', ?2, began), "
                   "finished = iif(finished = '', ?3, finished), pruned = pruned OR ?4, "
                   "settled = 0 WHERE id = ?1");
  Statement insert(database,
                   "INSERT INTO run_rows(id, date, began, finished, pruned) VALUES(?, ?, ?, ?, ?)");
  for (const LedgerRun& run : news.runs) {
    const int64_t pruned = run.pruned ? 1 : 0;
    update.With(run.id, run.began, run.finished, pruned).Step();
    if (database.changes() == 0) {
      insert.With(run.id, run.date, run.began, run.finished, pruned).Step();
    }
  }
  Statement(database, "UPDATE position SET ledger_bytes = ?, ledger_tail = ?")
      .With(news.position.bytes, news.position.tail)
      .Step();
  database.Execute("COMMIT");
}

// All of the ledger, after the runs that only have a folder.
llvm::Expected<LedgerNews> ReadEveryRun(const StorePaths& store) {
  std::vector<LedgerRun> strays = ListRunFolders(store);
  // A run creates its folder and its ledger entry under one lock. So once we have held that lock,
  // every folder listed above has its entry, or never will.
  CORDON_TRY(HoldLedger(store).takeError());
  CORDON_ASSIGN(LedgerNews news, ReadLedger(store, {}));
  llvm::StringSet<> ids;
  for (const LedgerRun& run : news.runs) ids.insert(run.id);
  std::erase_if(strays, [&ids](const LedgerRun& run) { return !ids.insert(run.id).second; });
  news.runs.insert(news.runs.begin(), strays.begin(), strays.end());
  return news;
}

// Returns the ids of the runs in progress. They are checked under the ledger's lock, or a run that
// had just finished would look crashed. Returns nothing if the ledger dropped a line that was
// already read, as it does after a crash.
llvm::Expected<std::optional<std::set<std::string>>> FollowLedger(Database& database,
                                                                  const StorePaths& store) {
  const LedgerPosition known = IndexedPosition(database);
  // The bulk is read first, so that runs do not wait for it.
  CORDON_ASSIGN(const LedgerNews news,
                known.bytes == 0 ? ReadEveryRun(store) : ReadLedger(store, known));
  if (!LedgerContinues(store, known)) return std::nullopt;
  if (news.position.bytes != known.bytes || !news.runs.empty()) SaveNews(database, news);
  CORDON_ASSIGN(const UniqueFd lock, HoldLedger(store));
  if (!LedgerContinues(store, news.position)) return std::nullopt;
  CORDON_ASSIGN(const LedgerNews latest, ReadLedger(store, news.position));
  if (latest.position.bytes != news.position.bytes) SaveNews(database, latest);
  std::set<std::string> running;
  Statement open(database, "SELECT id, date FROM run_rows WHERE NOT settled AND finished = ''");
  while (open.Step()) {
    const std::string id(open.Text(0));
    if (IsBeingWritten(store.Run(std::string(open.Text(1)), id).Journal())) running.insert(id);
  }
  return running;
}

}  // namespace

LedgerPosition IndexedPosition(Database& database) {
  Statement position(database, "SELECT ledger_bytes, ledger_tail FROM position");
  if (!position.Step()) return {};
  return {position.Number(0), std::string(position.Text(1))};
}

llvm::Expected<Freshness> UpdateIndex(Database& database, const StorePaths& store) {
  CORDON_ASSIGN(const auto running, FollowLedger(database, store));
  if (!running) return Freshness::kStale;
  std::vector<JournalFeed::Job> jobs;
  uint64_t unread = 0;
  RunReader unsettled(database, "WHERE NOT settled ORDER BY number");
  while (std::optional<RunRow> run = unsettled.Next()) {
    if (run->ledger.pruned && run->journal.lines > 0) return Freshness::kStale;
    std::error_code error;
    const uint64_t size =
        std::filesystem::file_size(store.Run(run->ledger.date, run->ledger.id).Journal(), error);
    if (!error) unread += size - std::min<uint64_t>(size, run->journal.bytes);
    const bool is_running = running->contains(run->ledger.id);
    jobs.push_back({std::move(*run), is_running});
  }
  CORDON_TRY(database.Check());
  if (jobs.empty()) return Freshness::kCurrent;
  Progress progress("indexing", unread);
  JournalIndexer indexer(database);
  JournalFeed feed(store, std::move(jobs), kLinesPerStretch);
  while (const JournalFeed::Batch* const batch = feed.Next()) {
    CORDON_TRY(database.Check());
    indexer.Index(*batch);
    progress.Advance(batch->bytes);
  }
  indexer.Commit();
  CORDON_TRY(database.Check());
  return Freshness::kCurrent;
}

}  // namespace cordon::audit
