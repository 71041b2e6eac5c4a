#include "audit/verify/run_bundle.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "audit/journal/base64.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/line_reader.h"
#include "audit/verify/journal_scan.h"
#include "audit/verify/run_check.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormat = "cordon-run-bundle";
constexpr int64_t kVersion = 1;
constexpr size_t kMaxProofBytes = size_t{64} << 20;

std::string ProofPath(const std::string& folder) { return folder + "/proof.json"; }

void WriteHashes(JsonWriter& json, const Proof& proof) {
  std::vector<std::string> encoded;
  for (const Digest& hash : proof) encoded.push_back(Base64(AsBytes(hash)));
  json.Strings("hashes", encoded);
}

// A hash that is damaged reads as zeros, and so fails the proof.
Proof ReadHashes(const JsonObject& object) {
  Proof proof;
  for (const std::string& encoded : object.Strings("hashes")) {
    const std::string bytes = DecodeBase64(encoded).value_or("");
    Digest& hash = proof.emplace_back();
    if (bytes.size() == hash.size()) std::ranges::copy(bytes, hash.begin());
  }
  return proof;
}

std::string FormatProof(const Catalog& catalog, const CatalogRun& run,
                        std::span<const HeldCheckpoint> held) {
  const std::string note = catalog.checkpoint.value_or("");
  const Checkpoint head = PeekCheckpoint(note).value_or(Checkpoint{});
  std::vector<std::string_view> lines;
  std::vector<Digest> leaves;
  for (llvm::StringRef rest = catalog.ledger; lines.size() < head.size;
       rest = rest.split('\n').second) {
    leaves.push_back(LeafHash(lines.emplace_back(rest.split('\n').first)));
  }
  std::set<uint64_t> indexes;
  for (const NumberedEntry& entry : catalog.rotations) indexes.insert(entry.index);
  if (run.begin) indexes.insert(run.begin->index);
  if (run.finish) indexes.insert(run.finish->index);
  indexes.erase(indexes.lower_bound(head.size), indexes.end());
  std::set<uint64_t> sizes;
  for (const HeldCheckpoint& one : held) {
    const std::optional<Checkpoint> earlier = PeekCheckpoint(one.note);
    if (earlier && earlier->origin == head.origin && earlier->size > 0) sizes.insert(earlier->size);
  }

  std::string text;
  JsonWriter json(text);
  json.BeginObject().String("format", kFormat).Number("version", kVersion).String("run", run.id);
  json.String("checkpoint", note).BeginArray("inclusion");
  for (const uint64_t index : indexes) {
    json.BeginObject().Number("index", index).String("line", lines[index]);
    WriteHashes(json, ProveInclusion(leaves, index));
    json.EndObject();
  }
  json.EndArray().BeginArray("consistency");
  for (const uint64_t size : sizes) {
    json.BeginObject().Number("size", size);
    WriteHashes(json, ProveConsistency(leaves, size));
    json.EndObject();
  }
  json.EndArray().EndObject();
  return text + '\n';
}

llvm::Error Copy(const std::string& from, const std::string& to) {
  std::error_code error;
  fs::copy_file(from, to, error);
  return error ? SysError("copy", from, error.value()) : llvm::Error::success();
}

llvm::Error Fill(const Catalog& catalog, const CatalogRun& run,
                 std::span<const HeldCheckpoint> held, const std::string& folder) {
  // Copy the journal last, so that in a live run it is at least as long as its checkpoints say.
  const RunPaths copy{folder};
  for (const auto file : {&RunPaths::Checkpoints, &RunPaths::Changes, &RunPaths::Record}) {
    if (Exists((run.paths.*file)())) CORDON_TRY(Copy((run.paths.*file)(), (copy.*file)()));
  }
  CORDON_TRY(Copy(run.paths.Journal(), copy.Journal()));

  std::set<std::string> policies;
  CORDON_TRY(FollowJournal(copy.Journal(), run.id, policies));
  const StorePaths bundle{folder};
  CORDON_TRY(MakeDirectories(bundle.Policies(), kFolderMode));
  for (const std::string& digest : policies) {
    if (IsHex(digest)) CORDON_TRY(Copy(catalog.store.Policy(digest), bundle.Policy(digest)));
  }
  return ReplaceFile(ProofPath(folder), FormatProof(catalog, run, held), kFileMode);
}

// Puts each entry where it belongs, once it is proved to be in the ledger that `head` claims.
llvm::Error ReadEntries(const JsonObject& proof, const TreeHead& head, CatalogRun& run,
                        std::vector<NumberedEntry>& rotations) {
  JsonParser parser;
  uint64_t next_index = 0;
  for (const JsonObject& item : proof.Objects("inclusion")) {
    const std::string line = item.Bytes("line");
    const auto index = static_cast<uint64_t>(item.Number("index").value_or(-1));
    const std::optional<LedgerEntry> entry = ParseLedgerEntry(line, parser);
    if (!entry || index < next_index ||
        !ProvesInclusion(ReadHashes(item), LeafHash(line), index, head)) {
      return MakeError("the proof of its line " + std::to_string(index + 1) + " does not hold");
    }
    next_index = index + 1;
    const NumberedEntry numbered{*entry, index};
    if (entry->type == LedgerEntry::Type::kKey) rotations.push_back(numbered);
    if (entry->run != run.id) continue;
    if (entry->type == LedgerEntry::Type::kBegin) run.begin = numbered;
    if (entry->type == LedgerEntry::Type::kFinish) run.finish = numbered;
  }
  if (!run.begin) return MakeError("the bundle does not prove that it has the run");
  return llvm::Error::success();
}

llvm::Error CheckConsistency(const JsonObject& proof, const SignedHead& held,
                             const TreeHead& head) {
  if (held.size == 0) return llvm::Error::success();
  const std::vector<JsonObject> items = proof.Objects("consistency");
  const auto item = std::ranges::find_if(items, [&](const JsonObject& candidate) {
    return candidate.Number("size") == static_cast<int64_t>(held.size);
  });
  if (item == items.end() && held.size != head.size) {
    return MakeError("the bundle has no proof for " + held.signer +
                     "; make it with the same --checkpoint");
  }
  if (ProvesConsistency(item == items.end() ? Proof{} : ReadHashes(*item), held, head)) {
    return llvm::Error::success();
  }
  return MakeError("it did not grow from what " + held.signer + " signs");
}

llvm::Error OpenProof(const JsonObject& proof, const PublicKey& key, CatalogRun& run,
                      RunContext& context, TreeHead& head) {
  const std::string note = proof.Bytes("checkpoint");
  const std::optional<Checkpoint> claim = PeekCheckpoint(note);
  if (!claim) return MakeError("its checkpoint is damaged");
  head = {claim->size, claim->root};
  context.origin = claim->origin;
  std::vector<NumberedEntry> rotations;
  CORDON_TRY(ReadEntries(proof, head, run, rotations));
  CORDON_ASSIGN(context.keys, KeyHistory::Trace(key, rotations));
  llvm::Expected<Checkpoint> opened = OpenCheckpoint(note, context.keys.keys().back());
  return opened ? llvm::Error::success() : NotValid("its checkpoint", opened.takeError());
}

}  // namespace

llvm::Error WriteRunBundle(const Catalog& catalog, const CatalogRun& run,
                           std::span<const HeldCheckpoint> held, const std::string& folder) {
  const std::string target = llvm::StringRef(folder).rtrim('/').str();
  if (target.empty() || Exists(target)) return SysError("create", folder, EEXIST);
  const std::string parent = target.find('/') == std::string::npos ? "." : ParentOf(target);
  CORDON_ASSIGN(TemporaryFolder temporary, TemporaryFolder::Make(parent, LeafOf(target) + ".tmp-"));
  CORDON_TRY(Fill(catalog, run, held, temporary.path()));
  if (::rename(temporary.path().c_str(), target.c_str()) != 0) return SysError("create", folder);
  temporary.Keep();
  return llvm::Error::success();
}

llvm::Expected<Verification> VerifyRunBundle(const std::string& folder, const PublicKey& key,
                                             std::span<const HeldCheckpoint> held) {
  CORDON_ASSIGN(const std::string text, ReadRegularFile(ProofPath(folder), kMaxProofBytes));
  JsonParser parser;
  const JsonObject proof = parser.Parse(text);
  if (proof.Text("format") != kFormat || proof.Number("version") != kVersion ||
      !IsHex(proof.Text("run"))) {
    return MakeError(Quoted(ProofPath(folder)) +
                     " is damaged, or is not supported by this version");
  }
  CatalogRun run{.id = proof.Bytes("run"), .paths = {folder}};
  RunContext context{.store = {folder}, .keys = KeyHistory(key)};
  Verification result;
  TreeHead head;
  result.ledger.FailOn(OpenProof(proof, key, run, context, head));
  if (result.ledger.status == Trust::kVerified) {
    for (const SignedHead& earlier : OpenHeld(held, context, result.ledger)) {
      result.ledger.FailOn(CheckConsistency(proof, earlier, head));
    }
  }
  RunFindings& findings = result.runs.emplace_back(CheckRun(run, context));
  if (findings.status == Trust::kVerified && result.ledger.status != Trust::kVerified) {
    findings.Add(Trust::kUnconfirmed, "its own files are intact, but the proof is not");
  }
  return result;
}

}  // namespace cordon::audit
