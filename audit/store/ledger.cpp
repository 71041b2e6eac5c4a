#include "audit/store/ledger.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <tuple>

#include <sodium/utils.h>

#include "audit/journal/journal_writer.h"
#include "audit/journal/line_reader.h"
#include "audit/journal/timestamp.h"
#include "audit/store/key_files.h"
#include "support/files.h"

namespace cordon::audit {
namespace {

// The frontier's file, in the host's byte order. A file in any other form is rebuilt.
struct FrontierFile {
  uint64_t ledger_bytes = 0;
  uint64_t hash_count = 0;
  std::array<Digest, 64> hashes{};
};

// Without O_NONBLOCK, a pipe in a file's place would keep every run waiting.
constexpr int kInPlace = O_RDWR | O_CLOEXEC | O_NONBLOCK;

bool IsSignedBy(std::string_view note, const SigningKey& key) {
  return !llvm::errorToBool(OpenCheckpoint(note, key.Public()).takeError());
}

}  // namespace

std::string NextKeyLine(const PublicKey& next) { return "next-key " + next.Id() + "\n"; }

LedgerWriter::LedgerWriter(StorePaths store, SigningKey& key, UniqueFd file)
    : store_(std::move(store)),
      key_(&key),
      file_(std::move(file)),
      origin_("cordon/" + key.Public().Id().substr(0, 32)) {}

// A child forked in the meantime shares the descriptor, so closing it might not unlock.
LedgerWriter::~LedgerWriter() {
  if (file_) ::flock(file_.get(), LOCK_UN);
}

llvm::Expected<LedgerWriter> LedgerWriter::Open(const StorePaths& store, SigningKey& key,
                                                std::string_view own_note) {
  CORDON_ASSIGN(UniqueFd file, OpenLocked(store.Ledger(), O_RDWR | O_CREAT | O_APPEND, LOCK_EX));
  LedgerWriter writer(store, key, std::move(file));
  CORDON_TRY(writer.FindHead(own_note));
  return writer;
}

llvm::Expected<bool> LedgerWriter::ReadCheckpoint() {
  const std::string path = store_.Checkpoint();
  checkpoint_file_.Reset(::open(path.c_str(), kInPlace));
  const bool missing = !checkpoint_file_ && errno == ENOENT;
  if (missing) {
    // Sign a new head only for an empty ledger. Doing so for a lost checkpoint would hide the loss.
    CORDON_TRY(ReplaceFile(path, bytes_ == 0 ? SignedHead() : "", kFileMode));
    checkpoint_file_.Reset(::open(path.c_str(), kInPlace));
  }
  if (!checkpoint_file_) return SysError("open", path);
  std::array<char, kMaxCheckpointBytes> buffer;
  const ssize_t count = ::pread(checkpoint_file_.get(), buffer.data(), buffer.size(), 0);
  if (count < 0) return SysError("read", path);
  checkpoint_.assign(buffer.data(), count);
  return !missing || bytes_ == 0;
}

llvm::Error LedgerWriter::FindHead(std::string_view own_note) {
  const off_t size = ::lseek(file_.get(), 0, SEEK_END);
  if (size < 0) return SysError("read", store_.Ledger());
  bytes_ = size;
  frontier_file_.Reset(::open(store_.Frontier().c_str(), kInPlace | O_CREAT, kFileMode));
  CORDON_ASSIGN(const bool found, ReadCheckpoint());
  const std::optional<Checkpoint> head = PeekCheckpoint(checkpoint_);
  const bool cached = head && ResumeFromFrontier(*head);
  if (cached && (checkpoint_ == own_note || IsOwnNote(*head))) {
    origin_ = head->origin;
    return llvm::Error::success();
  }

  CORDON_TRY(RefreshKey());
  if (!found) return RecordBreak("the checkpoint was missing");
  if (!head || !IsSignedBy(checkpoint_, *key_)) {
    return RecordBreak("the checkpoint's signature was not valid");
  }
  origin_ = head->origin;
  if (cached) return llvm::Error::success();
  CORDON_ASSIGN(const bool resumed, ResumeFromLines(*head));
  return resumed ? llvm::Error::success() : RecordBreak("the ledger did not match the checkpoint");
}

// Ed25519 is deterministic, and signing takes a third of the time that verifying does. The new
// signature covers text that anyone may have written, so no part of it may leak.
bool LedgerWriter::IsOwnNote(const Checkpoint& head) const {
  const std::string own = SignCheckpoint(head, *key_);
  return own.size() == checkpoint_.size() &&
         sodium_memcmp(own.data(), checkpoint_.data(), own.size()) == 0;
}

// The key may have been rotated since it was read, by a process that may since have been killed.
llvm::Error LedgerWriter::RefreshKey() {
  const auto next = ToOptional(LoadSigningKey(store_.NextKey()));
  if (next && IsSignedBy(checkpoint_, *next)) CORDON_TRY(PromoteNextKey(store_));
  CORDON_ASSIGN(*key_, LoadOrCreateKey(store_));
  return llvm::Error::success();
}

bool LedgerWriter::ResumeFromFrontier(const Checkpoint& checkpoint) {
  FrontierFile cache;
  if (::pread(frontier_file_.get(), &cache, sizeof cache, 0) != sizeof cache) return false;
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
llvm::Error LedgerWriter::RecordBreak(std::string reason) {
  char last = '\n';
  if (bytes_ > 0 && ::pread(file_.get(), &last, 1, bytes_ - 1) != 1) {
    return SysError("read", store_.Ledger());
  }
  if (last != '\n') {
    CORDON_TRY(WriteAll(file_.get(), "\n", store_.Ledger()));
    ++bytes_;
  }
  tree_ = {};
  const auto add = [this](std::string_view line) {
    tree_.Append(line);
    return true;
  };
  CORDON_TRY(ForEachLine(store_.Ledger(), add).takeError());
  return Append({.type = LedgerEntry::Type::kBreak,
                 .time = FormatTime(Now()),
                 .reason = std::move(reason),
                 .checkpoint = checkpoint_});
}

std::string LedgerWriter::SignedHead(std::string extension) const {
  return SignCheckpoint({origin_, tree_.size(), tree_.Root(), std::move(extension)}, *key_);
}

llvm::Error LedgerWriter::Append(const LedgerEntry& entry) {
  const std::string line = FormatLedgerEntry(entry);
  CORDON_TRY(AppendWhole(file_, bytes_, line + '\n', store_.Ledger()));
  tree_.Append(line);

  // A write within one page is not torn by a signal, and needs no free space. Renaming a new file
  // over the old one would make ext4 start writing it to the disk, on the path of each run.
  std::string note = SignedHead();
  const int checkpoint = checkpoint_file_.get();
  if (::pwrite(checkpoint, note.data(), note.size(), 0) != std::ssize(note) ||
      (note.size() < checkpoint_.size() && ::ftruncate(checkpoint, std::ssize(note)) != 0)) {
    return SysError("write", store_.Checkpoint());
  }
  checkpoint_ = std::move(note);

  FrontierFile cache{.ledger_bytes = bytes_, .hash_count = tree_.frontier().size()};
  std::ranges::copy(tree_.frontier(), cache.hashes.begin());
  // The entry is already committed. Without the cache, the next writer is only slower.
  std::ignore = ::pwrite(frontier_file_.get(), &cache, sizeof cache, 0);
  return llvm::Error::success();
}

llvm::Error LedgerWriter::Sync() {
  if (::fdatasync(file_.get()) != 0) return SysError("write", store_.Ledger());
  if (::fsync(checkpoint_file_.get()) != 0) return SysError("write", store_.Checkpoint());
  return llvm::Error::success();
}

llvm::Error LedgerWriter::RotateKey(SigningKey next) {
  CORDON_TRY(StageNextKey(store_, next));
  // Both keys sign. The ledger's own signature would not show that the next key accepts the
  // previous one: after a `break`, it also covers lines that someone else wrote.
  std::string note = SignedHead(NextKeyLine(next.Public()));
  const std::string text = note.substr(0, note.rfind("\n\n") + 1);
  note += SignNote(text, origin_, next).substr(text.size() + 1);
  const LedgerEntry entry{.type = LedgerEntry::Type::kKey,
                          .time = FormatTime(Now()),
                          .checkpoint = std::move(note),
                          .previous_key = key_->Public().Pem(),
                          .next_key = next.Public().Pem()};
  *key_ = std::move(next);
  CORDON_TRY(Append(entry));
  CORDON_TRY(Sync());
  return PromoteNextKey(store_);
}

}  // namespace cordon::audit
