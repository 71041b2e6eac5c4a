// The private key is on the disk before the public one appears. So a public key alone was not left
// by a crash: the private one was removed, and a new pair would orphan every earlier record.
//
// A rotation replaces the public key, then moves the staged private key into place. A reader that
// finds that the two do not match takes the lock, and does the second step if it is still to be
// done.
#include "audit/store/key_files.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdio>

#include <sodium/utils.h>

#include "support/files.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr mode_t kPublicMode = 0644;

llvm::Expected<UniqueFd> LockKeys(const StorePaths& store) {
  return OpenLocked(store.Keys(), O_RDONLY | O_DIRECTORY, LOCK_EX);
}

llvm::Error WriteNewFile(const std::string& path, std::string_view bytes, mode_t mode) {
  const UniqueFd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return SysError("create", path);
  llvm::Error error = WriteAll(file.get(), bytes, path);
  if (!error && ::fsync(file.get()) != 0) error = SysError("write", path);
  if (error) ::unlink(path.c_str());
  return error;
}

llvm::Error RenameDurably(int folder, const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) != 0 || ::fsync(folder) != 0) return SysError("write", to);
  return llvm::Error::success();
}

// The caller holds the lock on `folder`, so the temporary name is free.
llvm::Error WriteDurably(int folder, const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string temporary = path + ".new";
  ::unlink(temporary.c_str());
  CORDON_TRY(WriteNewFile(temporary, bytes, mode));
  return RenameDurably(folder, temporary, path);
}

llvm::Expected<SigningKey> LoadPair(const StorePaths& store) {
  CORDON_ASSIGN(SigningKey key, LoadSigningKey(store.PrivateKey()));
  CORDON_ASSIGN(const PublicKey published, LoadPublicKey(store.PublicKey()));
  if (published == key.Public()) return key;
  return MakeError(Quoted(store.PublicKey()) + " is not the public half of " +
                   Quoted(store.PrivateKey()) +
                   "; restore the pair, or set CORDON_HOME to a new folder");
}

llvm::Error CompletePair(const StorePaths& store, int folder) {
  if (!Exists(store.PublicKey())) {
    if (!Exists(store.PrivateKey())) {
      CORDON_TRY(WriteDurably(folder, store.PrivateKey(), SigningKey::Generate().Pem(), kFileMode));
    }
    CORDON_ASSIGN(const SigningKey key, LoadSigningKey(store.PrivateKey()));
    return WriteDurably(folder, store.PublicKey(), key.Public().Pem(), kPublicMode);
  }
  CORDON_ASSIGN(const PublicKey published, LoadPublicKey(store.PublicKey()));
  const auto next = ToOptional(LoadSigningKey(store.NextKey()));
  if (next && next->Public() == published) {
    return RenameDurably(folder, store.NextKey(), store.PrivateKey());
  }
  if (Exists(store.PrivateKey())) return llvm::Error::success();
  return MakeError("the store's private key " + Quoted(store.PrivateKey()) +
                   " is missing; restore it, or set CORDON_HOME to a new folder");
}

}  // namespace

llvm::Expected<SigningKey> LoadOrCreateKey(const StorePaths& store) {
  if (auto key = ToOptional(LoadPair(store))) return std::move(*key);
  CORDON_TRY(MakeDirectories(store.Keys(), kFolderMode));
  CORDON_ASSIGN(const UniqueFd folder, LockKeys(store));
  CORDON_TRY(CompletePair(store, folder.get()));
  return LoadPair(store);
}

llvm::Error StageNextKey(const StorePaths& store, const SigningKey& key) {
  CORDON_ASSIGN(const UniqueFd folder, LockKeys(store));
  return WriteDurably(folder.get(), store.NextKey(), key.Pem(), kFileMode);
}

llvm::Error PromoteNextKey(const StorePaths& store) {
  CORDON_ASSIGN(const UniqueFd folder, LockKeys(store));
  if (!Exists(store.NextKey())) return llvm::Error::success();
  CORDON_ASSIGN(const SigningKey next, LoadSigningKey(store.NextKey()));
  CORDON_TRY(WriteDurably(folder.get(), store.PublicKey(), next.Public().Pem(), kPublicMode));
  return RenameDurably(folder.get(), store.NextKey(), store.PrivateKey());
}

llvm::Error WriteKeyPair(const SigningKey& key, const std::string& private_path,
                         const std::string& public_path) {
  CORDON_TRY(WriteNewFile(private_path, key.Pem(), kFileMode));
  llvm::Error error = WriteNewFile(public_path, key.Public().Pem(), kPublicMode);
  if (error) ::unlink(private_path.c_str());
  return error;
}

llvm::Expected<SigningKey> LoadSigningKey(const std::string& path) {
  CORDON_ASSIGN(std::string pem, ReadFile(path, kMaxKeyFileBytes));
  llvm::Expected<SigningKey> key = SigningKey::FromPem(pem, path);
  sodium_memzero(pem.data(), pem.size());
  return key;
}

llvm::Expected<PublicKey> LoadPublicKey(const std::string& path) {
  CORDON_ASSIGN(const std::string pem, ReadFile(path, kMaxKeyFileBytes));
  return PublicKey::FromPem(pem, path);
}

}  // namespace cordon::audit
