// The private key is on the disk before the public one appears. So a public key alone was not left
// by a crash: the private one was removed, and a new pair would orphan every earlier record.
#include "audit/store/key_files.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdio>

#include <sodium/utils.h>

#include "support/files.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

// The caller holds the lock on `folder`, so the temporary name is free.
llvm::Error WriteDurably(int folder, const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string temporary = path + ".new";
  ::unlink(temporary.c_str());
  const UniqueFd file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return SysError("create", temporary);
  CORDON_TRY(WriteAll(file.get(), bytes, temporary));
  if (::fsync(file.get()) != 0 || ::rename(temporary.c_str(), path.c_str()) != 0 ||
      ::fsync(folder) != 0) {
    return SysError("write", path);
  }
  return llvm::Error::success();
}

llvm::Error CreateMissingKeyFiles(const StorePaths& store) {
  CORDON_TRY(MakeDirectories(store.Keys(), kFolderMode));
  CORDON_ASSIGN(const UniqueFd folder, OpenLocked(store.Keys(), O_RDONLY | O_DIRECTORY, LOCK_EX));
  if (Exists(store.PublicKey())) return llvm::Error::success();
  if (!Exists(store.PrivateKey())) {
    CORDON_TRY(
        WriteDurably(folder.get(), store.PrivateKey(), SigningKey::Generate().Pem(), kFileMode));
  }
  CORDON_ASSIGN(const SigningKey key, LoadSigningKey(store.PrivateKey()));
  return WriteDurably(folder.get(), store.PublicKey(), key.Public().Pem(), 0644);
}

}  // namespace

llvm::Expected<SigningKey> LoadOrCreateKey(const StorePaths& store) {
  if (!Exists(store.PublicKey())) CORDON_TRY(CreateMissingKeyFiles(store));
  if (!Exists(store.PrivateKey())) {
    return MakeError("the store's private key " + Quoted(store.PrivateKey()) +
                     " is missing; restore it, or set CORDON_HOME to a new folder");
  }
  CORDON_ASSIGN(SigningKey key, LoadSigningKey(store.PrivateKey()));
  CORDON_ASSIGN(const PublicKey published, LoadPublicKey(store.PublicKey()));
  if (published.raw() != key.Public().raw()) {
    return MakeError(Quoted(store.PublicKey()) + " is not the public half of " +
                     Quoted(store.PrivateKey()) +
                     "; restore the pair, or set CORDON_HOME to a new folder");
  }
  return key;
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
