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
  };

  Type type = Type::kBegin;
  std::string time;
  std::string run;
  // In hex. kBegin: the leaf hash of the journal's first line. kFinish: the record file's SHA-256.
  std::string digest;
  // kBreak: what was wrong, and the checkpoint that was found.
  std::string reason;
  std::string checkpoint;
};

// Without a newline.
std::string FormatLedgerEntry(const LedgerEntry& entry);

// Absent if the line is damaged, or is of a later version or an unknown type.
std::optional<LedgerEntry> ParseLedgerEntry(std::string_view line, JsonParser& parser);

}  // namespace cordon::audit
