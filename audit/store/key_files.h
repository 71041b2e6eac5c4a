// The store's key on disk.
#pragma once

#include <string>

#include "audit/signing/keys.h"
#include "audit/store/layout.h"

namespace cordon::audit {

// Makes the key on first use. Runs that start together get the same one.
llvm::Expected<SigningKey> LoadOrCreateKey(const StorePaths& store);

llvm::Expected<SigningKey> LoadSigningKey(const std::string& path);
llvm::Expected<PublicKey> LoadPublicKey(const std::string& path);

// The two halves of a key rotation, before and after the ledger commits to it. The caller holds the
// ledger's lock. Promoting deletes the previous private key.
llvm::Error StageNextKey(const StorePaths& store, const SigningKey& key);
llvm::Error PromoteNextKey(const StorePaths& store);

// Writes a new pair outside any store. Refuses to replace a file.
llvm::Error WriteKeyPair(const SigningKey& key, const std::string& private_path,
                         const std::string& public_path);

}  // namespace cordon::audit
