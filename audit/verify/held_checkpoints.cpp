#include "audit/verify/held_checkpoints.h"

#include <algorithm>

#include "audit/journal/json_reader.h"
#include "audit/signing/note.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr size_t kMaxHeldBytes = size_t{64} << 20;

std::string Source(const std::string& path, size_t line) {
  return Quoted(path) + ", line " + std::to_string(line);
}

llvm::Expected<std::vector<HeldCheckpoint>> FromMessages(llvm::StringRef text,
                                                         const std::string& path) {
  std::vector<HeldCheckpoint> held;
  JsonParser parser;
  for (size_t number = 1; !text.empty(); ++number, text = text.split('\n').second) {
    const llvm::StringRef line = text.split('\n').first;
    // Skipping a damaged checkpoint like any other line would let a rollback go unnoticed.
    if (StartsWith(line, "\u2014 cordon/")) {
      return MakeError(Source(path, number) +
                       " signs a copied checkpoint among a sink's messages; put each form in a "
                       "file of its own, and give --checkpoint for each");
    }
    if (!line.contains(R"("checkpoint")")) continue;
    const JsonObject message = parser.Parse(line.substr(line.find('{')));
    if (!message) return MakeError(Source(path, number) + " is not a whole message");
    if (message.Text("type") == "alert") continue;
    held.push_back({Source(path, number), message.Bytes("checkpoint")});
  }
  return held;
}

llvm::Expected<std::vector<HeldCheckpoint>> FromNotes(llvm::StringRef text,
                                                      const std::string& path) {
  std::vector<HeldCheckpoint> held;
  NoteSplitter splitter;
  size_t first_line = 1;
  const auto keep = [&](const std::optional<std::string>& note) {
    if (!note) return;
    // Blank lines may set the notes apart.
    const llvm::StringRef trimmed = llvm::StringRef(*note).ltrim('\n');
    held.push_back({Source(path, first_line + note->size() - trimmed.size()), trimmed.str()});
    first_line += std::ranges::count(*note, '\n');
  };
  for (text = text.rtrim(); !text.empty(); text = text.split('\n').second) {
    keep(splitter.Add(text.split('\n').first.trim()));
  }
  keep(splitter.Finish());
  if (splitter.pending()) return MakeError(Source(path, first_line) + " is not a checkpoint");
  return held;
}

}  // namespace

llvm::Expected<std::vector<HeldCheckpoint>> ReadHeldCheckpoints(const std::string& path) {
  CORDON_ASSIGN(const std::string file, ReadFile(path, kMaxHeldBytes));
  llvm::StringRef text = file;
  text.consume_front("\xef\xbb\xbf");
  const auto read = text.contains('{') ? FromMessages : FromNotes;
  CORDON_ASSIGN(std::vector<HeldCheckpoint> held, read(text, path));
  if (held.empty()) return MakeError(Quoted(path) + " holds no checkpoint");
  for (const HeldCheckpoint& one : held) {
    if (!PeekCheckpoint(one.note)) return MakeError(one.source + " is not a checkpoint");
  }
  return held;
}

}  // namespace cordon::audit
