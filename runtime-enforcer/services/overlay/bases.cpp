#include "runtime-enforcer/services/overlay/bases.h"

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/files.h"
#include "support/sha256.h"

namespace cordon::overlay {
namespace {

constexpr size_t kMaxBaseBytes = size_t{4} << 20;
constexpr size_t kMaxBasesBytes = size_t{64} << 20;

std::string BasesFile(const ChangeSet& set) { return set.folder + "/bases.jsonl"; }

bool MayBeMerged(const Change& change) {
  return change.before.type == FileState::Type::kFile && change.after.type == change.before.type &&
         !change.raced && change.before.size <= kMaxBaseBytes &&
         change.path.find("/.git/") == std::string::npos;
}

}  // namespace

void SaveBases(const ChangeSet& set) {
  const std::map<std::string, std::string> saved = ReadBases(set);
  std::string lines;
  for (const Change& change : set.changes) {
    if (!MayBeMerged(change) || lines.size() > kMaxBasesBytes) continue;
    const auto known = saved.find(change.before.digest);
    const std::optional<std::string> text =
        known != saved.end() ? known->second : ToOptional(ReadContent(change.path, kMaxBaseBytes));
    if (!text || text->find('\0') != std::string::npos) continue;
    std::string line;
    audit::JsonWriter(line).BeginObject().String("text", *text).EndObject();
    lines.append(line).push_back('\n');
  }
  if (!lines.empty()) llvm::consumeError(ReplaceFile(BasesFile(set), lines, audit::kFileMode));
}

std::map<std::string, std::string> ReadBases(const ChangeSet& set) {
  std::map<std::string, std::string> bases;
  audit::LightJsonParser parser;
  const auto read = [&](std::string_view line) {
    const std::string text = parser.Parse(line).Bytes("text");
    bases.emplace(Sha256Hex(text), text);
    return true;
  };
  llvm::consumeError(audit::ForEachLine(BasesFile(set), read).takeError());
  return bases;
}

}  // namespace cordon::overlay
