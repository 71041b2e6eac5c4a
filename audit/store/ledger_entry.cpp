#include "audit/store/ledger_entry.h"

#include <algorithm>
#include <array>

#include "audit/journal/json_writer.h"
#include "audit/store/layout.h"

namespace cordon::audit {
namespace {

constexpr int64_t kLedgerVersion = 1;
constexpr std::array<std::string_view, 5> kTypeNames = {"begin", "finish", "break", "key", "prune"};

std::string_view DigestField(LedgerEntry::Type type) {
  if (type == LedgerEntry::Type::kPrune) return "root";
  return type == LedgerEntry::Type::kBegin ? "first_leaf" : "record";
}

}  // namespace

std::string FormatLedgerEntry(const LedgerEntry& entry) {
  std::string line;
  JsonWriter(line)
      .BeginObject()
      .Number("version", kLedgerVersion)
      .String("entry", kTypeNames[static_cast<size_t>(entry.type)])
      .String("time", entry.time)
      .StringUnlessEmpty("run", entry.run)
      .StringUnlessEmpty(DigestField(entry.type), entry.digest)
      .StringUnlessEmpty("reason", entry.reason)
      .StringUnlessEmpty("checkpoint", entry.checkpoint)
      .StringUnlessEmpty("previous", entry.previous_key)
      .StringUnlessEmpty("next", entry.next_key)
      .EndObject();
  return line;
}

template <typename Library>
std::optional<LedgerEntry> ParseLedgerEntry(std::string_view line,
                                            BasicJsonParser<Library>& parser) {
  const auto json = parser.Parse(line);
  const auto* const name = std::ranges::find(kTypeNames, json.Text("entry"));
  if (json.Number("version") != kLedgerVersion || name == kTypeNames.end()) return std::nullopt;
  LedgerEntry entry{.type = static_cast<LedgerEntry::Type>(name - kTypeNames.begin()),
                    .time = std::string(json.Text("time"))};
  if (entry.type == LedgerEntry::Type::kBreak || entry.type == LedgerEntry::Type::kKey) {
    entry.reason = json.Bytes("reason");
    entry.checkpoint = json.Bytes("checkpoint");
    entry.previous_key = json.Bytes("previous");
    entry.next_key = json.Bytes("next");
    return entry;
  }
  entry.reason = json.Bytes("reason");
  entry.run = json.Text("run");
  entry.digest = json.Text(DigestField(entry.type));
  // The id and the date become parts of a path.
  const bool dated = entry.time.find_first_not_of("0123456789-") == 10;
  if (!IsHex(entry.run) || !IsHex(entry.digest) || !dated) return std::nullopt;
  return entry;
}

template std::optional<LedgerEntry> ParseLedgerEntry(std::string_view, JsonParser&);
template std::optional<LedgerEntry> ParseLedgerEntry(std::string_view, LightJsonParser&);

}  // namespace cordon::audit
