// A run's row is sent after its events, and its revision counts them, so a run whose revision the
// server has needs no further look. If an insert happens twice, for example because it outlived a
// killed sender, the tables' keys merge the copies.
#include "audit/export/ship.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/LEB128.h>

#include "audit/index/progress.h"
#include "audit/journal/line_reader.h"
#include "audit/review/coverage.h"
#include "audit/store/record.h"

namespace cordon::audit {
namespace {

constexpr size_t kRunsPerBatch = 1000;
constexpr size_t kBytesPerInsert = size_t{16} << 20;

// Writes ClickHouse's RowBinary format.
class RowBytes {
 public:
  RowBytes& Text(std::string_view text) { return Length(text.size()).Raw(text); }

  RowBytes& Number(int64_t number) {
    std::array<char, sizeof number> encoded;
    llvm::support::endian::write64le(encoded.data(), number);
    return Raw({encoded.data(), encoded.size()});
  }

  RowBytes& Nullable(std::optional<int64_t> number) {
    return number ? Length(0).Number(*number) : Length(1);
  }

  RowBytes& Length(size_t length) {
    std::array<uint8_t, 10> encoded;
    const unsigned size = llvm::encodeULEB128(length, encoded.data());
    return Raw({reinterpret_cast<const char*>(encoded.data()), size});
  }

  RowBytes& Raw(std::string_view raw) {
    bytes.append(raw);
    return *this;
  }

  std::string bytes;
};

// The columns that both tables start with.
std::string RunColumns(const RunEntry& run, const JsonObject& start) {
  RowBytes row;
  row.Text(run.id).Text(run.started).Text(start.Object("policy").Bytes("name"));
  row.Text(start.Object("host").Bytes("name")).Text(UserName(start.Object("user")));
  const std::map<std::string, std::string> labels = start.StringMap("labels");
  row.Length(labels.size());
  for (const auto& [key, value] : labels) row.Text(key);
  row.Length(labels.size());
  for (const auto& [key, value] : labels) row.Text(value);
  return row.bytes;
}

// Grows as a run goes on. Pruning or losing a local journal never removes data from the server.
int64_t Revision(const RunEntry& run, int64_t events) {
  const bool crashed = run.state == RunState::kUnfinished;
  return 4 * events + (run.state == RunState::kFinished ? 3 : crashed ? 2 : 1);
}

class Shipper {
 public:
  Shipper(StoreSource& source, const ClickHouse& server, Progress& progress)
      : source_(source), server_(server), progress_(progress) {}

  llvm::Error ShipBatch(std::vector<RunEntry> runs) {
    CORDON_TRY(AskRevisions(runs));
    progress_.Advance(std::erase_if(runs, [this](const RunEntry& run) {
      return revisions_[run.id] >= Revision(run, run.lines);
    }));
    CORDON_TRY(AskEvents(runs));
    for (const RunEntry& run : runs) {
      CORDON_TRY(ShipRun(run));
      progress_.Advance(1);
    }
    return Flush();
  }

  Shipment shipment;

 private:
  struct Held {
    int64_t count = 0;
    int64_t end = 0;  // One past the highest `seq`.
  };

  static std::string Among(const std::vector<RunEntry>& runs) {
    std::vector<std::string> ids;
    std::vector<std::string> starts;
    for (const RunEntry& run : runs) {
      ids.push_back(run.id);
      starts.push_back(run.started);
    }
    return " WHERE started IN " + ClickHouseList(starts) + " AND run IN " + ClickHouseList(ids);
  }

  llvm::Error AskRevisions(const std::vector<RunEntry>& runs) {
    revisions_.clear();
    if (runs.empty()) return llvm::Error::success();
    return server_.Select(
        "SELECT run, max(revision) FROM " + server_.RunsTable() + Among(runs) + " GROUP BY run", 2,
        [this](const ClickHouse::Row& row) {
          revisions_[row[0]] = ClickHouseNumber(row[1]);
          return llvm::Error::success();
        });
  }

  llvm::Error AskEvents(const std::vector<RunEntry>& runs) {
    held_.clear();
    if (runs.empty()) return llvm::Error::success();
    return server_.Select("SELECT run, uniqExact(seq), max(seq) + 1 FROM " + server_.EventsTable() +
                              Among(runs) + " GROUP BY run",
                          3, [this](const ClickHouse::Row& row) {
                            held_[row[0]] = {ClickHouseNumber(row[1]), ClickHouseNumber(row[2])};
                            return llvm::Error::success();
                          });
  }

  // For each of the run's lines, whether the server has it.
  llvm::Expected<std::vector<bool>> HeldLines(const RunEntry& run) {
    const Held held = held_[run.id];
    std::vector<bool> lines(std::clamp<int64_t>(held.end, 0, run.lines), held.count == held.end);
    lines.resize(run.lines);
    if (held.count == held.end) return lines;
    const auto mark = [&lines](const ClickHouse::Row& row) {
      if (const uint64_t seq = ClickHouseNumber(row[0]); seq < lines.size()) lines[seq] = true;
      return llvm::Error::success();
    };
    CORDON_TRY(server_.Select("SELECT seq FROM " + server_.EventsTable() + Among({run}), 1, mark));
    return lines;
  }

  llvm::Error ShipRun(const RunEntry& run) {
    JsonParser start_parser;
    const JsonObject start = start_parser.Parse(run.start);
    const std::string columns = RunColumns(run, start);
    CORDON_ASSIGN(std::vector<bool> held, HeldLines(run));
    const auto add = [&](std::string_view line) {
      const JsonObject event = parser_.Parse(line);
      const uint64_t seq = event.Number("seq").value_or(-1);
      if (seq >= held.size() || held[seq]) return llvm::Error(llvm::Error::success());
      held[seq] = true;
      AddEvent(columns, event, line);
      return events_.bytes.size() < kBytesPerInsert ? llvm::Error::success() : Flush();
    };
    CORDON_TRY(source_.ForEachEventFrom({.runs = {.run = run.id}},
                                        llvm::find(held, false) - held.begin(), add));

    const int64_t events = llvm::count(held, true);
    std::string problem = run.problem;
    if (problem.empty() && events < run.lines) problem = "some of its events could not be shipped";
    std::string record;
    if (!run.finished.empty()) {
      llvm::Expected<std::string> file =
          ReadRegularFile(RunPaths{run.folder}.Record(), kMaxRecordBytes);
      if (file) {
        record = std::move(*file);
      } else {
        problem = llvm::toString(file.takeError());
      }
    }
    if (!problem.empty()) source_.AddProblem(run.id, problem);
    // After a problem, store a lower revision, so that the run is examined again.
    const int64_t revision = Revision(run, events) - (problem.empty() ? 0 : 1);
    if (revisions_[run.id] > revision) return llvm::Error::success();
    runs_.Raw(columns).Text(run.finished).Text(Name(run.state)).Text(problem);
    runs_.Text(llvm::join(start.Strings("observed"), " ")).Text(run.start).Text(run.end);
    runs_.Text(record).Number(events).Number(revision);
    ++shipment.runs;
    return runs_.bytes.size() < kBytesPerInsert ? llvm::Error::success() : Flush();
  }

  void AddEvent(const std::string& columns, const JsonObject& event, std::string_view line) {
    row_.Read(event, line);
    events_.Raw(columns).Number(*event.Number("seq")).Text(event.Text("time"));
    for (size_t i = 0; i < kShapeFields.size(); ++i) {
      if (HasShapeColumn(kShapeFields[i])) events_.Text(row_.shape[i]);
    }
    events_.Text(row_.target).Text(HostOf(event.Text("kind"), row_.target)).Text(row_.path);
    events_.Nullable(row_.pid).Number(row_.count).Number(row_.bytes_out.value_or(0));
    events_.Number(row_.bytes_in.value_or(0)).Text(line);
    ++shipment.events;
  }

  llvm::Error Flush() {
    CORDON_TRY(server_.Insert(server_.EventsTable(), events_.bytes));
    events_.bytes.clear();
    CORDON_TRY(server_.Insert(server_.RunsTable(), runs_.bytes));
    runs_.bytes.clear();
    return llvm::Error::success();
  }

  StoreSource& source_;
  const ClickHouse& server_;
  Progress& progress_;
  std::map<std::string, int64_t> revisions_;
  std::map<std::string, Held> held_;
  RowBytes events_;
  RowBytes runs_;
  JsonParser parser_;
  EventRow row_;
};

}  // namespace

llvm::Expected<Shipment> Ship(StoreSource& source, const RunFilter& filter,
                              const ClickHouse& server) {
  // Two senders at once would each send all that is missing.
  UniqueFd lock;
  if (source.index().fallback.empty()) {
    CORDON_ASSIGN(lock, OpenLocked(source.index().store.root + "/ship.lock",
                                   O_RDWR | O_CREAT | O_NOFOLLOW, LOCK_EX));
  }
  CORDON_TRY(server.CreateTables());
  CORDON_ASSIGN(const std::vector<RunClass> classes, source.Classify(filter));
  Progress progress("shipping", CountRuns(classes));
  Shipper shipper(source, server, progress);
  std::vector<RunEntry> batch;
  size_t batch_bytes = 0;
  const auto collect = [&](const RunEntry& run) {
    batch.push_back(run);
    batch_bytes += run.start.size() + run.end.size();
    if (batch.size() < kRunsPerBatch && batch_bytes < kBytesPerInsert) {
      return llvm::Error(llvm::Error::success());
    }
    batch_bytes = 0;
    return shipper.ShipBatch(std::exchange(batch, {}));
  };
  CORDON_TRY(source.ForEachRun(filter, collect));
  CORDON_TRY(shipper.ShipBatch(std::move(batch)));
  return shipper.shipment;
}

}  // namespace cordon::audit
