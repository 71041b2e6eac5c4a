// The readers of a store: journal, ledger, record and checkpoint. Each input goes to all of them as
// it is, and again under a good signature, so that the code behind the signature check is reached
// too.
#include <llvm/ADT/StringExtras.h>

#include "audit/index/rows.h"
#include "audit/journal/base64.h"
#include "audit/journal/line_reader.h"
#include "audit/signing/note.h"
#include "audit/store/ledger_entry.h"
#include "audit/store/record.h"
#include "audit/verify/held_checkpoints.h"
#include "audit/verify/journal_scan.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

using namespace audit;

constexpr std::string_view kOrigin = "cordon/fuzz";
constexpr const char* kRun = "a82ec4e97728a91d";  // One of the seeds.

// Made up, and the same each time so that a failure repeats.
const SigningKey& Key() {
  static const SigningKey kKey = [] {
    using namespace std::string_literals;
    const std::string der =
        "\x30\x2e\2\1\0\x30\5\6\3\x2b\x65\x70\4\x22\4\x20"s + std::string(32, 'k');
    const std::string label = "PRIVATE KEY-----\n";
    return llvm::cantFail(
        SigningKey::FromPem("-----BEGIN " + label + Base64(der) + "\n-----END " + label, "key"));
  }();
  return kKey;
}

template <typename T>
bool Accepts(llvm::Expected<T> result) {
  return !llvm::errorToBool(result.takeError());
}

bool ReadJournal(std::string_view bytes, const std::string& path) {
  const JournalScan scan = llvm::cantFail(ScanJournal(path, {1, 2, 1000}));
  CORDON_CHECK(scan.tree.size() == llvm::StringRef(bytes).count('\n') &&
                   scan.torn_bytes == bytes.size() - (bytes.rfind('\n') + 1),
               "each byte is in a leaf, or is counted as torn");
  JsonParser parser;
  RunRow run;
  EventRow row;
  Span span;
  std::string last;
  llvm::cantFail(ForEachLine(path, [&](std::string_view line) {
    last = line;
    if (const std::optional<LedgerEntry> entry = ParseLedgerEntry(line, parser)) {
      CORDON_CHECK(ParseLedgerEntry(FormatLedgerEntry(*entry), parser).has_value(),
                   "a ledger's line can be written again");
    }
    const JsonObject event = parser.Parse(line);
    run.journal.Absorb(event, line);
    row.Read(event, line);
    span.Add(EventId(1, run.journal.lines), row);
    FormatMicroseconds(row.time);
    HostOf(event.Text("kind"), row.target);
    return true;
  }));
  run.Conclude(/*running=*/false, "");
  CORDON_CHECK(llvm::cantFail(ReadLastLine(path)) == last, "both readers end at the same line");
  std::set<std::string> policies;
  return !llvm::errorToBool(FollowJournal(path, kRun, policies)) && !last.empty();
}

bool ReadRecord(std::string_view bytes) {
  const PublicKey key = Key().Public();
  if (llvm::Expected<VerifiedStatement> opened = VerifiedStatement::Open(bytes, key)) {
    return Accepts(ParseRecord(*opened));
  } else {  // NOLINT(readability-else-after-return): the error must be taken.
    llvm::consumeError(opened.takeError());
  }
  if (!bytes.starts_with('{')) return false;
  const VerifiedStatement statement =
      llvm::cantFail(VerifiedStatement::Open(SignBundle(bytes, Key()), key));
  CORDON_CHECK(statement.json() == bytes, "what is verified is what was signed");
  return Accepts(ParseRecord(statement));
}

bool OpensAsClaimed(const std::string& note) {
  const std::optional<Checkpoint> claimed = PeekCheckpoint(note);
  llvm::Expected<Checkpoint> opened = OpenCheckpoint(note, Key().Public());
  if (!opened) return !llvm::errorToBool(opened.takeError());
  CORDON_CHECK(claimed && claimed->origin == opened->origin && claimed->size == opened->size &&
                   claimed->root == opened->root,
               "a checkpoint opens to what it claimed");
  CORDON_CHECK(note.starts_with(llvm::cantFail(
                   OpenNote(SignCheckpoint(*opened, Key()), opened->origin, Key().Public()))),
               "a checkpoint has one spelling");
  return true;
}

bool ReadCheckpoints(std::string_view bytes, const std::string& path) {
  bool accepted = OpensAsClaimed(std::string(bytes));
  if (bytes.starts_with(kOrigin) && bytes.ends_with('\n')) {
    accepted = OpensAsClaimed(SignNote(bytes, kOrigin, Key())) || accepted;
  }
  return Accepts(ReadHeldCheckpoints(path)) || accepted;
}

bool Run(std::string_view bytes, const std::string& folder) {
  const std::string path = Put(folder + "/evidence", bytes);
  const std::array accepted = {ReadJournal(bytes, path), ReadRecord(bytes),
                               ReadCheckpoints(bytes, path),
                               Accepts(PublicKey::FromPem(bytes, "key"))};
  return llvm::is_contained(accepted, true);
}

}  // namespace

Subject Evidence() {
  const std::string store = "testdata/stores/v1";
  const std::string note =
      SignCheckpoint({std::string(kOrigin), 7, Sha256({"root"}), "x\n"}, Key());
  std::vector<std::string> seeds = {
      note, note + note, note.substr(0, note.find("\n\n") + 1),
      "<14>host cordon: {\"checkpoint\":\"" + llvm::join(llvm::split(note, '\n'), "\\n") + "\"}\n"};
  for (const char* const name : {"events.jsonl", "ledger", "checkpoint", "signing.pub"}) {
    llvm::append_range(seeds, SourceFiles(store, name));
  }
  const PublicKey first =
      llvm::cantFail(PublicKey::FromPem(SourceFiles(store, "signing.pub").front(), "key"));
  for (const std::string& record : SourceFiles(store, "record.json")) {
    const std::string statement = llvm::cantFail(VerifiedStatement::Open(record, first)).json();
    seeds.insert(seeds.end(), {statement, SignBundle(statement, Key())});
  }
  return {Run, seeds};
}

}  // namespace cordon::fuzz
