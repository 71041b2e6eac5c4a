// One line of the ledger.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "audit/journal/json_reader.h"

namespace cordon::audit {

struct LedgerEntry {
  enum class Type {
    kBegin,
    kFinish,
    kBreak,  // A writer found that the lines before this one did not match their checkpoint.
    kKey,    // The store's key was replaced.
    kPrune,  // A run's journal was removed on purpose.
  };

  Type type = Type::kBegin;
  std::string time;
  std::string run;
  // In hex. kBegin: the leaf hash of the journal's first line. kFinish: the record file's SHA-256.
  // kPrune: the Merkle root of the journal as it was.
  std::string digest;
  std::string reason;  // kBreak: what was wrong. kPrune: the status that the run had.
  // kBreak: the checkpoint that was found. kKey: the lines before this one, and the next key's
  // fingerprint, signed by both keys.
  std::string checkpoint;
  // kKey: the public keys, in PEM form.
  std::string previous_key;
  std::string next_key;
};

// Without a newline.
std::string FormatLedgerEntry(const LedgerEntry& entry);

// Absent if the line is damaged, or is of a later version or an unknown type.
template <typename Library>
std::optional<LedgerEntry> ParseLedgerEntry(std::string_view line,
                                            BasicJsonParser<Library>& parser);

}  // namespace cordon::audit
