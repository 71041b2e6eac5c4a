#include "audit/index/ledger_tail.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include <llvm/ADT/StringMap.h>

#include "audit/index/line_cursor.h"
#include "audit/store/ledger_entry.h"

namespace cordon::audit {
namespace {

namespace fs = std::filesystem;

class RunList {
 public:
  explicit RunList(std::vector<LedgerRun>& runs) : runs_(&runs) {}

  void Apply(const LedgerEntry& entry) {
    if (entry.type == LedgerEntry::Type::kBegin) {
      LedgerRun& run = Find(entry.run, entry.time);
      if (run.began.empty()) run.began = entry.time;
    } else if (entry.type == LedgerEntry::Type::kFinish) {
      LedgerRun& run = Find(entry.run, entry.time);
      if (run.finished.empty()) run.finished = entry.time;
    } else if (entry.type == LedgerEntry::Type::kPrune) {
      Find(entry.run, entry.time).pruned = true;
    }
  }

 private:
  LedgerRun& Find(const std::string& id, const std::string& time) {
    const auto [place, is_new] = places_.try_emplace(id, runs_->size());
    if (is_new) runs_->push_back({id, DateOf(time)});
    return (*runs_)[place->second];
  }

  std::vector<LedgerRun>* runs_;
  llvm::StringMap<size_t> places_;
};

}  // namespace

llvm::Expected<UniqueFd> HoldLedger(const StorePaths& store) {
  if (!Exists(store.Ledger())) return UniqueFd();
  return OpenLocked(store.Ledger(), O_RDONLY, LOCK_SH);
}

bool LedgerContinues(const StorePaths& store, const LedgerPosition& position) {
  if (position.bytes == 0) return true;
  LineCursor ledger;
  if (llvm::errorToBool(ledger.Open(store.Ledger()))) return false;
  const auto line = ToOptional(ledger.At(position.bytes - position.tail.size() - 1));
  return line && *line == position.tail;
}

llvm::Expected<LedgerNews> ReadLedger(const StorePaths& store, const LedgerPosition& from,
                                      std::optional<int64_t> until) {
  LedgerNews news{from};
  if (!Exists(store.Ledger())) return news;
  LineCursor ledger;
  CORDON_TRY(ledger.Open(store.Ledger()));
  JsonParser parser;
  RunList runs(news.runs);
  while (!until || news.position.bytes < *until) {
    CORDON_ASSIGN(const std::optional<std::string_view> line, ledger.At(news.position.bytes));
    if (!line) break;
    if (const std::optional<LedgerEntry> entry = ParseLedgerEntry(*line, parser))
      runs.Apply(*entry);
    news.position.bytes += std::ssize(*line) + 1;
    news.position.tail = *line;
  }
  return news;
}

std::vector<LedgerRun> ListRunFolders(const StorePaths& store) {
  std::vector<LedgerRun> runs;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(store.Runs(), error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry.depth() == 0) continue;
    entry.disable_recursion_pending();
    const std::string id = entry->path().filename();
    if (IsHex(id)) runs.push_back({id, entry->path().parent_path().filename()});
  }
  std::ranges::sort(runs, {}, [](const LedgerRun& run) { return std::tie(run.date, run.id); });
  return runs;
}

}  // namespace cordon::audit
