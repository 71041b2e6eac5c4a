#include "audit/index/index.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "audit/index/tables.h"
#include "audit/index/update.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

// The cache, in KiB, also bounds the memory of a sort.
constexpr const char* kSettings = "PRAGMA cache_size = -49152; PRAGMA synchronous = NORMAL";

llvm::Error RemoveFiles(const StorePaths& store) {
  for (const char* const suffix : {"", "-wal", "-shm", "-journal"}) {
    const std::string path = IndexPath(store) + suffix;
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) return SysError("remove", path);
  }
  return llvm::Error::success();
}

// Null if there is no usable index to update.
llvm::Expected<std::unique_ptr<Database>> UpdateExisting(const StorePaths& store) {
  struct stat status;
  if (::lstat(IndexPath(store).c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  auto database = std::make_unique<Database>(IndexPath(store));
  database->Execute(kSettings);
  if (!HasOurTables(*database)) return nullptr;
  llvm::Expected<Freshness> freshness = UpdateIndex(*database, store);
  if (freshness && *freshness == Freshness::kCurrent) return database;
  if (!freshness && !database->damaged()) return freshness.takeError();
  llvm::consumeError(freshness.takeError());
  return nullptr;
}

llvm::Expected<std::unique_ptr<Database>> Build(const StorePaths& store, const std::string& path) {
  auto database = std::make_unique<Database>(path);
  database->Execute(kSettings);
  // With a write-ahead log, output that waits in a pager does not block the next update.
  database->Execute("PRAGMA journal_mode = WAL");
  CreateTables(*database);
  CORDON_ASSIGN(const Freshness freshness, UpdateIndex(*database, store));
  if (freshness == Freshness::kStale) return MakeError("the ledger changed while it was read");
  return database;
}

llvm::Expected<std::unique_ptr<Database>> UpdateOrBuild(const StorePaths& store) {
  CORDON_ASSIGN(std::unique_ptr<Database> database, UpdateExisting(store));
  if (database) return database;
  CORDON_TRY(RemoveFiles(store));
  const std::string path = IndexPath(store);
  if (!UniqueFd(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kFileMode))) {
    return SysError("create", path);
  }
  return Build(store, path);
}

llvm::Expected<std::unique_ptr<Database>> OpenInStore(const StorePaths& store) {
  if (!OwnsStore(store)) return MakeError("the store belongs to another user");
  CORDON_ASSIGN(const UniqueFd lock, LockIndex(store));
  llvm::Expected<std::unique_ptr<Database>> database = UpdateOrBuild(store);
  // Remove the failed index: it may have filled the disk, and runs need the space more.
  if (!database) llvm::consumeError(RemoveFiles(store));
  return database;
}

struct Attempt {
  llvm::Error error;
  bool damaged = false;
  bool answered = false;
};

Attempt TryIndex(const StorePaths& store, llvm::function_ref<llvm::Error(Index&)> use) {
  llvm::Expected<std::unique_ptr<Database>> opened = OpenInStore(store);
  std::string fallback;
  // A store on a full disk, or a copy on read-only media, must still answer.
  if (!opened) {
    fallback = llvm::toString(opened.takeError());
    opened = Build(store, "");
    if (!opened) return {opened.takeError()};
  }
  Database& database = **opened;
  database.Execute("BEGIN");
  Index index{store, database, fallback};
  llvm::Error error = use(index);
  if (!error) error = database.Check();
  return {std::move(error), database.damaged() && fallback.empty(), index.answered};
}

}  // namespace

std::string IndexPath(const StorePaths& store) { return store.root + "/index.sqlite"; }

bool OwnsStore(const StorePaths& store) {
  struct stat status;
  return ::stat(store.root.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

llvm::Expected<UniqueFd> LockIndex(const StorePaths& store) {
  const std::string path = store.root + "/index.lock";
  constexpr int kFlags = O_RDWR | O_CREAT | O_NOFOLLOW;
  for (int tries = 0; tries < 30; ++tries) {
    llvm::Expected<UniqueFd> lock = OpenLocked(path, kFlags, LOCK_EX | LOCK_NB);
    if (lock) return lock;
    if (llvm::errorToErrorCode(lock.takeError()) != std::errc::operation_would_block) {
      return OpenLocked(path, kFlags, LOCK_EX);
    }
    ::usleep(10'000);
  }
  if (::isatty(STDERR_FILENO) == 1) {
    std::fputs("cordon: waiting for another command to finish indexing\n", stderr);
  }
  return OpenLocked(path, kFlags, LOCK_EX);
}

llvm::Error RemoveIndex(const StorePaths& store) {
  CORDON_ASSIGN(const UniqueFd lock, LockIndex(store));
  return RemoveFiles(store);
}

llvm::Error WithIndex(const StorePaths& store, llvm::function_ref<llvm::Error(Index&)> use) {
  if (!Exists(store.Ledger()) && !Exists(store.Checkpoint()) && !Exists(store.Runs())) {
    return MakeError("there is no store at " + Quoted(store.root) +
                     "; the first 'cordon run' makes one, and CORDON_HOME names another");
  }
  Attempt first = TryIndex(store, use);
  if (!first.damaged) return std::move(first.error);
  llvm::consumeError(std::move(first.error));
  CORDON_TRY(RemoveIndex(store));
  if (!first.answered) return TryIndex(store, use).error;
  return MakeError(
      "the answer is incomplete, because the index was damaged; it has been removed, "
      "so ask again");
}

}  // namespace cordon::audit
