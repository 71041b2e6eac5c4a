// Each run waits for the ledger's lock to start and to end, so the slow parts are done without it.
// The folders are listed first: a run makes its folder under the lock, so once we hold the lock,
// each of them has its entry or never will.
#include "audit/verify/catalog.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <tuple>
#include <utility>

#include "audit/journal/journal_writer.h"
#include "audit/journal/line_reader.h"
#include "audit/store/ledger.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxLedgerBytes = size_t{4} << 30;

// By id, then date: a folder that was moved to another day does not count as the ledger's run.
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
  if (entry.type == LedgerEntry::Type::kKey) {
    catalog.rotations.push_back(std::move(entry));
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
  std::optional<NumberedEntry>& later =
      entry.type == LedgerEntry::Type::kFinish ? run->finish : run->prune;
  std::optional<NumberedEntry>& slot = begins ? run->begin : later;
  if (!slot) slot = std::move(entry);
}

// `index` is that of the first line of `rest`, and is moved on.
void AddEntries(std::string_view rest, uint64_t& index, Catalog& catalog, RunMap& runs) {
  JsonParser parser;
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

// Appends to `text` the part of the file that it does not have yet.
llvm::Error ReadOn(int file, const std::string& path, std::string& text) {
  struct stat status;
  if (::fstat(file, &status) != 0) return SysError("read", path);
  if (std::cmp_greater(status.st_size, kMaxLedgerBytes)) return SysError("read", path, EFBIG);
  size_t size = text.size();
  text.resize(std::max<size_t>(size, status.st_size));
  while (size < text.size()) {
    const ssize_t count = ::pread(file, &text[size], text.size() - size, size);
    if (count < 0) return SysError("read", path);
    if (count == 0) text.resize(size);
    size += count;
  }
  return llvm::Error::success();
}

// Returns with the ledger's shared lock.
llvm::Expected<UniqueFd> AddLedger(Catalog& catalog, RunMap& runs) {
  const std::string path = catalog.store.Ledger();
  if (!Exists(path)) return UniqueFd();
  CORDON_TRY(OpenRegularFile(path).takeError());
  CORDON_ASSIGN(UniqueFd file, OpenLocked(path, O_RDONLY, LOCK_SH));
  std::string& text = catalog.ledger;
  CORDON_TRY(ReadOn(file.get(), path, text));
  file.Reset();
  // The last line may be one that the next writer drops.
  const size_t settled = text.size() < 2 ? 0 : text.rfind('\n', text.size() - 2) + 1;
  text.resize(settled);
  uint64_t index = 0;
  AddEntries(text, index, catalog, runs);

  CORDON_ASSIGN(file, OpenLocked(path, O_RDONLY, LOCK_SH));
  CORDON_TRY(ReadOn(file.get(), path, text));
  AddEntries(std::string_view(text).substr(settled), index, catalog, runs);
  return file;
}

// Sorts by the ledger's order, which is right even if the clock was set back. Runs that it lacks
// come first.
bool BeganEarlier(const CatalogRun& a, const CatalogRun& b) {
  if (a.begin && b.begin) return a.begin->index < b.begin->index;
  if (a.begin || b.begin) return !a.begin;
  return std::tie(a.date, a.id) < std::tie(b.date, b.id);
}

}  // namespace

llvm::Expected<Catalog> ReadCatalog(const std::string& location, CatalogUse use) {
  Catalog catalog{.store = {location}};
  const StorePaths& store = catalog.store;
  if (!Exists(store.Ledger()) && !Exists(store.Checkpoint()) && !Exists(store.Runs())) {
    return MakeError("there is no store at " + Quoted(location) +
                     "; the first 'cordon run' makes one, and CORDON_HOME names another");
  }
  if (Exists(store.Runs())) {
    CORDON_ASSIGN(catalog.pruning_lock,
                  OpenLocked(store.Runs(), O_RDONLY | O_DIRECTORY,
                             use == CatalogUse::kPruning ? LOCK_EX : LOCK_SH));
  }
  RunMap runs;
  CORDON_TRY(AddFolders(store, runs));
  CORDON_ASSIGN(UniqueFd lock, AddLedger(catalog, runs));
  if (auto note = ToOptional(ReadRegularFile(store.Checkpoint(), kMaxCheckpointBytes))) {
    catalog.checkpoint = std::move(*note);
  }
  for (auto& [key, run] : runs) {
    run.running = run.begin && !run.finish && !run.prune &&
                  IsBeingWritten(store.Run(key.second, key.first).Journal());
  }
  lock.Reset();
  catalog.runs.reserve(runs.size());
  for (auto& [key, run] : runs) {
    std::tie(run.id, run.date) = key;
    run.paths = store.Run(run.date, run.id);
    catalog.runs.push_back(std::move(run));
  }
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
