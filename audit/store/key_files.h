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

}  // namespace cordon::audit
