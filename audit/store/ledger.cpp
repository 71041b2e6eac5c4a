#include "audit/store/ledger.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstring>

#include "audit/journal/line_reader.h"
#include "audit/journal/timestamp.h"
#include "support/files.h"

namespace cordon::audit {
namespace {

// The frontier's file, in the host's byte order. A file in any other form is rebuilt.
struct FrontierFile {
  uint64_t ledger_bytes = 0;
  uint64_t hash_count = 0;
  std::array<Digest, 64> hashes{};
};

// A write within one page is not torn by a signal. Renaming a new file over the old one would make
// ext4 start writing it to the disk, on the path of each run.
llvm::Error Overwrite(const std::string& path, std::string_view bytes) {
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, kFileMode));
  if (!file) return SysError("write", path);
  CORDON_TRY(WriteAll(file.get(), bytes, path));
  if (::lseek(file.get(), 0, SEEK_END) > std::ssize(bytes) &&
      ::ftruncate(file.get(), std::ssize(bytes)) != 0) {
    return SysError("write", path);
  }
  return llvm::Error::success();
}

}  // namespace

LedgerWriter::LedgerWriter(StorePaths store, const SigningKey& key, UniqueFd file)
    : store_(std::move(store)),
      key_(&key),
      file_(std::move(file)),
      origin_("cordon/" + Hex(key.Public().Fingerprint()).substr(0, 32)) {}

llvm::Expected<LedgerWriter> LedgerWriter::Open(const StorePaths& store, const SigningKey& key) {
  CORDON_ASSIGN(UniqueFd file, OpenLocked(store.Ledger(), O_RDWR | O_CREAT | O_APPEND, LOCK_EX));
  LedgerWriter writer(store, key, std::move(file));
  CORDON_TRY(writer.FindHead());
  return writer;
}

llvm::Error LedgerWriter::FindHead() {
  const off_t size = ::lseek(file_.get(), 0, SEEK_END);
  if (size < 0) return SysError("read", store_.Ledger());
  bytes_ = size;
  if (!Exists(store_.Checkpoint())) {
    if (bytes_ > 0) return RecordBreak("the checkpoint was missing", "");
    return ReplaceFile(store_.Checkpoint(), SignedHead(), kFileMode);
  }
  CORDON_ASSIGN(std::string note, ReadRegularFile(store_.Checkpoint(), kMaxCheckpointBytes));
  const auto checkpoint = llvm::expectedToOptional(OpenCheckpoint(note, key_->Public()));
  if (!checkpoint) return RecordBreak("the checkpoint's signature was not valid", std::move(note));
  origin_ = checkpoint->origin;
  if (ResumeFromFrontier(*checkpoint)) return llvm::Error::success();
  CORDON_ASSIGN(const bool resumed, ResumeFromLines(*checkpoint));
  if (resumed) return llvm::Error::success();
  return RecordBreak("the ledger did not match the checkpoint", std::move(note));
}

bool LedgerWriter::ResumeFromFrontier(const Checkpoint& checkpoint) {
  FrontierFile cache;
  const auto bytes = llvm::expectedToOptional(ReadRegularFile(store_.Frontier(), sizeof cache));
  if (!bytes || bytes->size() != sizeof cache) return false;
  std::memcpy(&cache, bytes->data(), sizeof cache);
  if (cache.ledger_bytes != bytes_ || cache.hash_count > cache.hashes.size()) return false;
  std::optional<MerkleTree> tree = MerkleTree::Resume(
      checkpoint.size, {cache.hashes.begin(), cache.hashes.begin() + cache.hash_count});
  if (!tree || tree->Root() != checkpoint.root) return false;
  tree_ = std::move(*tree);
  return true;
}

llvm::Expected<bool> LedgerWriter::ResumeFromLines(const Checkpoint& checkpoint) {
  MerkleTree tree;
  uint64_t committed_bytes = 0;
  uint64_t uncommitted_lines = 0;
  const auto add = [&](std::string_view line) {
    if (tree.size() == checkpoint.size) {
      ++uncommitted_lines;
    } else {
      tree.Append(line);
      committed_bytes += line.size() + 1;
    }
    return true;
  };
  CORDON_ASSIGN(const uint64_t torn_bytes, ForEachLine(store_.Ledger(), add));
  if (torn_bytes > 0) ++uncommitted_lines;
  if (tree.Root() != checkpoint.root || uncommitted_lines > 1) return false;
  if (::ftruncate(file_.get(), committed_bytes) != 0) return SysError("repair", store_.Ledger());
  bytes_ = committed_bytes;
  tree_ = std::move(tree);
  return true;
}

// Keeps every byte that was found, since it may be evidence.
llvm::Error LedgerWriter::RecordBreak(std::string reason, std::string checkpoint) {
  char last = '\n';
  if (bytes_ > 0 && ::pread(file_.get(), &last, 1, bytes_ - 1) != 1) {
    return SysError("read", store_.Ledger());
  }
  if (last != '\n') {
    CORDON_TRY(WriteAll(file_.get(), "\n", store_.Ledger()));
    ++bytes_;
  }
  const auto add = [this](std::string_view line) {
    tree_.Append(line);
    return true;
  };
  CORDON_TRY(ForEachLine(store_.Ledger(), add).takeError());
  return Append({.type = LedgerEntry::Type::kBreak,
                 .time = FormatTime(Now()),
                 .reason = std::move(reason),
                 .checkpoint = std::move(checkpoint)});
}

std::string LedgerWriter::SignedHead() const {
  return SignCheckpoint({origin_, tree_.size(), tree_.Root()}, *key_);
}

llvm::Error LedgerWriter::Append(const LedgerEntry& entry) {
  const std::string line = FormatLedgerEntry(entry);
  CORDON_TRY(WriteAll(file_.get(), line + '\n', store_.Ledger()));
  bytes_ += line.size() + 1;
  tree_.Append(line);
  CORDON_TRY(Overwrite(store_.Checkpoint(), SignedHead()));
  FrontierFile cache{.ledger_bytes = bytes_, .hash_count = tree_.frontier().size()};
  std::ranges::copy(tree_.frontier(), cache.hashes.begin());
  // The entry is committed, and without the cache the next writer only takes longer.
  llvm::consumeError(
      Overwrite(store_.Frontier(), {reinterpret_cast<const char*>(&cache), sizeof cache}));
  return llvm::Error::success();
}

}  // namespace cordon::audit
