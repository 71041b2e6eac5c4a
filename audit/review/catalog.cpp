#include "audit/review/catalog.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <tuple>

#include "audit/journal/journal_writer.h"
#include "audit/journal/line_reader.h"
#include "audit/store/ledger.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxLedgerBytes = size_t{4} << 30;

// By id, then date: a folder that was moved to another day is not the run that the ledger means.
using RunMap = std::map<std::pair<std::string, std::string>, CatalogRun>;

llvm::Expected<std::vector<std::string>> ListFolders(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->is_directory(ignored)) names.push_back(entry->path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return SysError("list", path, error.value());
  }
  return names;
}

llvm::Error AddFolders(const StorePaths& store, RunMap& runs) {
  CORDON_ASSIGN(const std::vector<std::string> dates, ListFolders(store.Runs()));
  for (const std::string& date : dates) {
    CORDON_ASSIGN(const std::vector<std::string> ids, ListFolders(store.Runs() + "/" + date));
    for (const std::string& id : ids) {
      if (IsHex(id)) runs.try_emplace({id, date});
    }
  }
  return llvm::Error::success();
}

void AddEntry(NumberedEntry entry, Catalog& catalog, RunMap& runs) {
  if (entry.type == LedgerEntry::Type::kBreak) {
    catalog.breaks.push_back(std::move(entry));
    return;
  }
  CatalogRun* run = nullptr;
  const bool begins = entry.type == LedgerEntry::Type::kBegin;
  // A run may finish on a later day than its folder's.
  for (auto same = runs.lower_bound({entry.run, ""});
       !begins && same != runs.end() && same->first.first == entry.run; ++same) {
    if (run == nullptr || same->second.begin) run = &same->second;
  }
  if (run == nullptr) run = &runs[{entry.run, DateOf(entry.time)}];
  std::optional<NumberedEntry>& slot = begins ? run->begin : run->finish;
  if (!slot) slot = std::move(entry);
}

void AddEntries(Catalog& catalog, RunMap& runs) {
  JsonParser parser;
  std::string_view rest = catalog.ledger;
  uint64_t index = 0;
  for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
    if (std::optional<LedgerEntry> entry = ParseLedgerEntry(rest.substr(0, end), parser)) {
      AddEntry({std::move(*entry), index}, catalog, runs);
    } else {
      catalog.unreadable_lines.push_back(index);
    }
    rest.remove_prefix(end + 1);
    ++index;
  }
}

// The ledger's order holds even if the clock was set back. Runs that it lacks come first.
bool BeganEarlier(const CatalogRun& a, const CatalogRun& b) {
  if (a.begin && b.begin) return a.begin->index < b.begin->index;
  if (a.begin || b.begin) return !a.begin;
  return std::tie(a.date, a.id) < std::tie(b.date, b.id);
}

}  // namespace

llvm::Expected<Catalog> ReadCatalog(const std::string& location) {
  Catalog catalog{.store = {location}};
  const StorePaths& store = catalog.store;
  if (!Exists(store.Ledger()) && !Exists(store.Checkpoint()) && !Exists(store.Runs())) {
    return MakeError("there is no store at " + Quoted(location) +
                     "; the first 'cordon run' makes one, and CORDON_HOME names another");
  }
  UniqueFd lock;
  if (Exists(store.Ledger())) {
    CORDON_ASSIGN(lock, OpenLocked(store.Ledger(), O_RDONLY, LOCK_SH));
    CORDON_ASSIGN(catalog.ledger, ReadRegularFile(store.Ledger(), kMaxLedgerBytes));
  }
  if (auto note =
          llvm::expectedToOptional(ReadRegularFile(store.Checkpoint(), kMaxCheckpointBytes))) {
    catalog.checkpoint = std::move(*note);
  }
  RunMap runs;
  CORDON_TRY(AddFolders(store, runs));
  AddEntries(catalog, runs);
  for (auto& [key, run] : runs) {
    std::tie(run.id, run.date) = key;
    run.paths = store.Run(run.date, run.id);
    run.running = run.begin && !run.finish && IsBeingWritten(run.paths.Journal());
    catalog.runs.push_back(std::move(run));
  }
  lock.Reset();
  std::ranges::sort(catalog.runs, BeganEarlier);
  return catalog;
}

llvm::Expected<const CatalogRun*> FindRun(const Catalog& catalog, const std::string& name) {
  if (name == "last") {
    if (catalog.runs.empty()) return MakeError("the store has no runs");
    return &catalog.runs.back();
  }
  const CatalogRun* found = nullptr;
  for (const CatalogRun& run : catalog.runs) {
    if (name.empty() || !run.id.starts_with(name)) continue;
    if (found != nullptr && found->id != run.id) {
      return MakeError(Quoted(name) + " is the start of more than one run's id, such as " +
                       found->id + " and " + run.id);
    }
    found = &run;
  }
  if (found == nullptr) {
    return MakeError("no run's id starts with " + Quoted(name) +
                     "; 'cordon audit runs' lists them");
  }
  return found;
}

}  // namespace cordon::audit
