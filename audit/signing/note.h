// C2SP signed notes (c2sp.org/signed-note), and the checkpoint that one holds
// (c2sp.org/tlog-checkpoint).
#pragma once

#include <cstdint>
#include <optional>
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

// The head of a Merkle log. The signing key's name is the origin.
struct Checkpoint {
  std::string origin;
  uint64_t size = 0;
  Digest root{};
  std::string extension;  // Further lines, each with its newline.
};

std::string SignCheckpoint(const Checkpoint& checkpoint, const SigningKey& key);

llvm::Expected<Checkpoint> OpenCheckpoint(std::string_view note, const PublicKey& key);

// Reads a note without verifying it, to choose the key that must then verify it.
std::optional<Checkpoint> PeekCheckpoint(std::string_view note);

// Takes text that holds one note after another, a line at a time.
class NoteSplitter {
 public:
  // `line` has no newline. Returns a note once the line after it shows that it is whole.
  std::optional<std::string> Add(std::string_view line);
  // Returns the last note, if it has a signature.
  std::optional<std::string> Finish();

  // Whether lines were added that are in no note yet.
  bool pending() const { return !note_.empty(); }

 private:
  std::string note_;
  bool signed_ = false;
};

}  // namespace cordon::audit
