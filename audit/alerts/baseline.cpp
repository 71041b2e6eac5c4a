#include "audit/alerts/baseline.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <vector>

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/line_reader.h"
#include "audit/store/ledger_entry.h"
#include "support/files.h"
#include "support/sha256.h"

namespace cordon::audit {
namespace {

constexpr int64_t kCacheVersion = 1;
constexpr size_t kMaxCacheBytes = size_t{256} << 20;
constexpr size_t kFirstRuns = 100;

struct Cache {
  Baseline baseline;
  uint64_t ledger_bytes = 0;  // How much of the ledger the cache covers.
};

std::optional<Habit> ReadHabit(const LightJsonObject& json) {
  if (!json) return std::nullopt;
  Habit habit;
  for (const std::string& name : json.Strings("allowed")) habit.Add(name, true);
  for (const std::string& name : json.Strings("refused")) habit.Add(name, false);
  return habit;
}

void WriteHabit(JsonWriter& json, std::string_view field, const std::optional<Habit>& habit) {
  if (!habit) return;
  std::vector<std::string> allowed;
  std::vector<std::string> refused;
  for (const auto& [name, was_allowed] : habit->names()) {
    (was_allowed ? allowed : refused).push_back(name);
  }
  json.BeginObject(field).Strings("allowed", allowed).Strings("refused", refused).EndObject();
}

// An unusable cache is treated as empty.
Cache ReadCache(const std::string& path) {
  const auto text = ToOptional(ReadRegularFile(path, kMaxCacheBytes));
  LightJsonParser parser;
  const LightJsonObject json = text ? parser.Parse(*text) : LightJsonObject();
  if (json.Number("version") != kCacheVersion) return {};
  return {{ReadHabit(json.Object("hosts")), ReadHabit(json.Object("programs")),
           json.Number("most_bytes_out")},
          static_cast<uint64_t>(json.Number("ledger_bytes").value_or(0))};
}

std::string FormatCache(const std::string& policy, const Cache& cache) {
  std::string text;
  JsonWriter json(text);
  json.BeginObject().Number("version", kCacheVersion).String("policy", policy);
  json.Number("ledger_bytes", cache.ledger_bytes);
  WriteHabit(json, "hosts", cache.baseline.hosts);
  WriteHabit(json, "programs", cache.baseline.programs);
  if (cache.baseline.most_bytes_out) json.Number("most_bytes_out", *cache.baseline.most_bytes_out);
  json.EndObject();
  return text + '\n';
}

// The `finish` entries that the cache has yet to see, oldest first.
llvm::Expected<std::vector<LedgerEntry>> ReadFinished(const StorePaths& store, Cache& cache) {
  std::vector<LedgerEntry> finished;
  if (!Exists(store.Ledger())) return finished;
  CORDON_ASSIGN(UniqueFd file, OpenLocked(store.Ledger(), O_RDONLY, LOCK_SH));
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  if (size < 0) return SysError("read", store.Ledger());
  if (cache.ledger_bytes > static_cast<uint64_t>(size)) cache = {};
  std::string tail(size - cache.ledger_bytes, '\0');
  if (::pread(file.get(), tail.data(), tail.size(), cache.ledger_bytes) != std::ssize(tail)) {
    return SysError("read", store.Ledger());
  }
  file.Reset();
  LightJsonParser parser;
  for (llvm::StringRef rest = tail; !rest.empty();) {
    const auto [line, after] = rest.split('\n');
    std::optional<LedgerEntry> entry = ParseLedgerEntry(line, parser);
    if (entry && entry->type == LedgerEntry::Type::kFinish) finished.push_back(std::move(*entry));
    // The last line may yet be dropped, so it is read again next time. Learning twice does no harm.
    if (!after.empty()) cache.ledger_bytes += line.size() + 1;
    rest = after;
  }
  return finished;
}

// A run's folder is under the day of its start, which a `finish` entry does not give.
std::string JournalOf(const StorePaths& store, const LedgerEntry& finish) {
  RunPaths run = store.Run(DateOf(finish.time), finish.run);
  if (Exists(run.folder)) return run.Journal();
  std::error_code error;
  for (std::filesystem::directory_iterator day(store.Runs(), error), end; !error && day != end;
       day.increment(error)) {
    run = store.Run(day->path().filename(), finish.run);
    if (Exists(run.folder)) break;
  }
  return run.Journal();
}

class Learner {
 public:
  Learner(const std::string& policy, Baseline& baseline) : policy_(policy), baseline_(baseline) {}

  // Returns whether the run used this policy. A pruned journal adds nothing to the baseline.
  bool Learn(const std::string& journal);

 private:
  bool ReadStart(std::string_view line, const std::string& journal);
  void ReadEvent(std::string_view line);

  const std::string& policy_;
  Baseline& baseline_;
  LightJsonParser parser_;
  uint64_t bytes_out_ = 0;
};

bool Learner::ReadStart(std::string_view line, const std::string& journal) {
  const LightJsonObject start = parser_.Parse(line);
  if (start.Object("policy").Bytes("name") != policy_) return false;
  const std::vector<std::string> observed = start.Strings("observed");
  const auto last = ToOptional(ReadLastLine(journal));
  if (!last || parser_.Parse(*last).Object("outcome").Text("kind") == "alert") return false;
  if (std::ranges::count(observed, "exec") > 0 && !baseline_.programs) baseline_.programs.emplace();
  if (std::ranges::count(observed, "network") > 0 && !baseline_.hosts) {
    baseline_.hosts.emplace();
    baseline_.most_bytes_out = 0;
  }
  return true;
}

void Learner::ReadEvent(std::string_view line) {
  const LightJsonObject event = parser_.Parse(line);
  const auto* const name = std::ranges::find(kKindNames, event.Text("kind"));
  if (name == kKindNames.end()) return;
  const auto kind = static_cast<EventKind>(name - kKindNames.begin());
  const std::string_view verdict = event.Text("verdict");
  const bool allowed = verdict.empty() || verdict == "allow";
  const std::string target = event.Bytes("target");
  if (kind == EventKind::kExec && baseline_.programs) baseline_.programs->Add(target, allowed);
  const std::string host = event.IsTrue("inbound") ? "" : HostOf(kind, target);
  if (!host.empty() && baseline_.hosts) baseline_.hosts->Add(host, allowed);
  if (kind == EventKind::kConnect) bytes_out_ += event.Number("bytes_out").value_or(0);
}

bool Learner::Learn(const std::string& journal) {
  bool is_own = false;
  bytes_out_ = 0;
  const auto read = [&](std::string_view line) {
    if (is_own) ReadEvent(line);
    is_own = is_own || ReadStart(line, journal);
    return is_own;
  };
  llvm::consumeError(ForEachLine(journal, read).takeError());
  std::optional<uint64_t>& most = baseline_.most_bytes_out;
  if (most) most = std::max(*most, bytes_out_);
  return is_own;
}

}  // namespace

bool Habit::Add(const std::string& name, bool allowed) {
  const auto known = names_.find(name);
  if (known == names_.end()) {
    if (names_.size() < kMaxNames) names_.emplace(name, allowed);
    return true;
  }
  const bool is_new = allowed && !known->second;
  known->second |= allowed;
  return is_new;
}

std::string HostOf(EventKind kind, std::string_view target) {
  if (kind == EventKind::kDns) return llvm::StringRef(target).rtrim('.').lower();
  if (kind != EventKind::kConnect && kind != EventKind::kHttp) return "";
  return llvm::StringRef(target).rsplit(':').first.rtrim('.').lower();
}

llvm::Expected<Baseline> LoadBaseline(const StorePaths& store, const std::string& policy) {
  const std::string path = store.Baselines() + "/" + Sha256Hex(policy) + ".json";
  Cache cache = ReadCache(path);
  size_t wanted = cache.ledger_bytes == 0 ? kFirstRuns : SIZE_MAX;
  CORDON_ASSIGN(const std::vector<LedgerEntry> finished, ReadFinished(store, cache));
  Learner learner(policy, cache.baseline);
  for (const LedgerEntry& entry : std::views::reverse(finished)) {
    if (learner.Learn(JournalOf(store, entry)) && --wanted == 0) break;
  }
  if (!finished.empty()) {
    CORDON_TRY(MakeDirectories(store.Baselines(), kFolderMode));
    CORDON_TRY(ReplaceFile(path, FormatCache(policy, cache), kFileMode));
  }
  return std::move(cache.baseline);
}

}  // namespace cordon::audit
