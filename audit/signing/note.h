// C2SP signed notes (c2sp.org/signed-note), and the checkpoint that one holds
// (c2sp.org/tlog-checkpoint).
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "audit/signing/keys.h"
#include "support/error.h"
#include "support/sha256.h"

namespace cordon::audit {

// `text` ends with a newline.
std::string SignNote(std::string_view text, std::string_view key_name, const SigningKey& key);

// Returns the note's text. Signatures by other keys, such as a witness's, are ignored.
llvm::Expected<std::string> OpenNote(std::string_view note, std::string_view key_name,
                                     const PublicKey& key);

// The head of a Merkle log. The key that signs it goes by the name of its origin.
struct Checkpoint {
  std::string origin;
  uint64_t size = 0;
  Digest root{};
};

std::string SignCheckpoint(const Checkpoint& checkpoint, const SigningKey& key);

llvm::Expected<Checkpoint> OpenCheckpoint(std::string_view note, const PublicKey& key);

}  // namespace cordon::audit
