// Rotating keys, pruning journals and bundling runs.
#include "audit/journal/merkle.h"
#include "audit/verify/prune.h"
#include "audit/verify/run_bundle.h"
#include "audit/verify/sample_store.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

struct Store : SampleStore {
  void Bundle(const std::string& id) const {
    const Catalog catalog = Must(ReadCatalog(paths.root));
    Must(WriteRunBundle(catalog, *Must(FindRun(catalog, id)), held, bundle));
  }

  Trust CheckBundle(const PublicKey& key) const {
    const auto result = ToOptional(VerifyRunBundle(bundle, key, held));
    return result ? result->Worst() : Trust::kFailed;
  }

  // Signs the ledger as it now is, as whoever holds `key` can.
  void SignLedger(const SigningKey& key) const {
    MerkleTree tree;
    for (const std::string& line : ReadLines(paths.Ledger())) {
      tree.Append(line.substr(0, line.size() - 1));
    }
    const std::string origin = PeekCheckpoint(Read(paths.Checkpoint())).value().origin;
    Put(paths.Checkpoint(), SignCheckpoint({origin, tree.size(), tree.Root()}, key));
  }

  std::string bundle = scratch / "bundle";
};

TEST_CASE_METHOD(Store, "each key that a store has had verifies all of it, and no other does") {
  RecordRun(paths.root);
  held = {{"first", Read(paths.Checkpoint())}};
  std::vector<PublicKey> keys = {Key()};
  const auto spanning = BeginBursts(1);
  for (int i = 0; i < 2; ++i) {
    Rotate();
    keys.push_back(Key());
    RecordRun(paths.root);
  }
  Must(spanning->Finish(SampleEnd()));
  CHECK(keys[0] != keys[2]);
  CHECK(!Exists(paths.NextKey()));
  for (const PublicKey& key : keys) {
    pinned = key;
    CHECK(Check().Worst() == Trust::kVerified);
  }
  pinned = SigningKey::Generate().Public();
  CHECK(Check().ledger.status == Trust::kFailed);
}

TEST_CASE_METHOD(Store, "a rotation that stopped at any step is completed or forgotten") {
  RecordRun(paths.root);
  const std::string old_private = Read(paths.PrivateKey());
  const std::string old_public = Read(paths.PublicKey());
  const std::string old_checkpoint = Read(paths.Checkpoint());
  Rotate();
  const std::string new_public = Read(paths.PublicKey());
  const int steps_undone = GENERATE(1, 2, 3, 4);
  fs::rename(paths.PrivateKey(), paths.NextKey());
  Put(paths.PrivateKey(), old_private);
  if (steps_undone >= 2) Put(paths.PublicKey(), old_public);
  if (steps_undone >= 3) Put(paths.Checkpoint(), old_checkpoint);
  if (steps_undone >= 4) KeepLines(paths.Ledger(), {0, 1});
  CHECK(Check().Worst() == (steps_undone == 3 ? Trust::kUnfinished : Trust::kVerified));
  RecordRun(paths.root);
  CHECK(Check().Worst() == Trust::kVerified);
  CHECK(Read(paths.PublicKey()) == (steps_undone <= 2 ? new_public : old_public));
}

TEST_CASE_METHOD(Store, "a key cannot appoint itself, nor sign outside its time") {
  RecordRun(paths.root);
  pinned = Key();
  const SigningKey retired = Must(LoadOrCreateKey(paths));
  Rotate();
  const SigningKey present = Must(LoadOrCreateKey(paths));
  SECTION("a stranger takes the next key's place") {
    const SigningKey stranger = SigningKey::Generate();
    const auto body = [](const SigningKey& key) { return key.Public().Pem().substr(27, 60); };
    Replace(paths.Ledger(), body(present), body(stranger));
    SignLedger(stranger);
    CHECK_THAT(Report("ledger"), Has("failed: the change of key at line 3 is not valid"));
  }
  SECTION("the retired key signs on") {
    SignLedger(retired);
    CHECK_THAT(Report("ledger"), Has("failed: its checkpoint is not valid"));
  }
  SECTION("the present key rewrites what the retired one signed") {
    Replace(paths.Ledger(), R"("entry":"begin")", R"("entry": "begin")");
    SignLedger(present);
    CHECK_THAT(Report("ledger"), Has("lines 1 to 2 are not those that a retired key signs"));
  }
  SECTION("the retired key signs a later run's events") {
    const std::string id = BeginBursts(1)->run_id();
    const std::string path = Folder(id).Checkpoints();
    Put(path, SignCheckpoint(PeekCheckpoint(Read(path)).value(), retired));
    CHECK_THAT(Report(id), Has("failed: its checkpoint 1 is not valid"));
  }
}

TEST_CASE_METHOD(Store, "a stranger cannot become an earlier key behind a break") {
  const std::string id = RecordRun(paths.root);
  const SigningKey stranger = SigningKey::Generate();
  Checkpoint head = PeekCheckpoint(Read(paths.Checkpoint())).value();
  head.extension = NextKeyLine(Key());
  const std::string line = FormatLedgerEntry({.type = LedgerEntry::Type::kKey,
                                              .checkpoint = SignCheckpoint(head, stranger),
                                              .previous_key = stranger.Public().Pem(),
                                              .next_key = Key().Pem()});
  Put(paths.Ledger(), Read(paths.Ledger()) + line + "\n\n");
  RecordRun(paths.root);
  Bundle(id);
  CHECK_THAT(Describe(Must(VerifyRunBundle(bundle, Key(), {})).ledger),
             Has("failed: the change of key at line 3 is not valid"));
}

TEST_CASE_METHOD(Store, "pruning removes only old journals that verify, and is on record") {
  const std::string old = RecordRun(paths.root);
  const std::string changed = RecordRun(paths.root);
  Replace(Folder(changed).Journal(), "mount\"", "mounT\"");
  const std::string crashed = BeginBursts(1)->run_id();
  const auto running = BeginBursts(1);
  const std::string journal = Read(Folder(old).Journal());
  ::usleep(10);
  const std::string cut = FormatTime(Now());
  const std::string recent = RecordRun(paths.root);

  CHECK(Must(Prune(paths.root, {.before = cut, .dry_run = true})).bytes == journal.size());
  CHECK(Report(old) == "verified: ");
  const Pruning first = Must(Prune(paths.root, {.before = cut}));
  CHECK(first.pruned.size() == 1);
  CHECK(first.kept.size() == 2);
  CHECK(!Exists(Folder(old).Journal()));
  CHECK_THAT(Report(old), Has("pruned: ") && Has("when it was verified"));

  CHECK(Must(Prune(paths.root, {.before = cut, .worst = Trust::kUnfinished})).pruned.size() == 1);
  CHECK_THAT(Report(crashed), Has("pruned: ") && Has("when it was unfinished"));
  CHECK_THAT(Report(changed), Has("failed: "));
  CHECK_THAT(Report(running->run_id()), Has("running: "));
  CHECK(Report(recent) == "verified: ");

  SECTION("an interrupted pruning is taken up again, with no second entry") {
    Put(Folder(old).Journal(), journal);
    const std::string ledger = Read(paths.Ledger());
    CHECK(Must(Prune(paths.root, {.before = cut})).bytes == journal.size());
    CHECK(!Exists(Folder(old).Journal()));
    CHECK(Read(paths.Ledger()) == ledger);
  }
  SECTION("another journal cannot be planted") {
    Put(Folder(old).Journal(), Read(Folder(recent).Journal()));
    CHECK_THAT(Report(old), Has("failed: its journal is not the one that was pruned"));
  }
  SECTION("the record must stay") {
    fs::remove(Folder(old).Record());
    CHECK_THAT(Report(old), Has("failed: "));
  }
  SECTION("an entry that is not signed excuses nothing") {
    std::string entry = ReadLines(paths.Ledger()).back();
    Put(paths.Ledger(), Read(paths.Ledger()) + entry.replace(entry.find(crashed), 16, recent));
    fs::remove(Folder(recent).Journal());
    CHECK_THAT(Report(recent), Has("failed: its journal is missing"));
  }
}

TEST_CASE_METHOD(Store, "a bundle verifies with only a public key, and no byte can change") {
  const std::string other = RecordRun(paths.root);
  const PublicKey retired = Key();
  const auto recorder = BeginBursts(1);
  Must(recorder->Reload({"second", "{}"}));
  RunEnd end = SampleEnd();
  end.changes.emplace(1, ChangeFacts{"/workspace", "a", "added", ""});
  Must(recorder->Finish(end));
  Rotate();
  const PublicKey present = Key();
  Bundle(recorder->run_id());
  fs::remove_all(paths.root);

  CHECK(CheckBundle(present) == Trust::kVerified);
  CHECK(CheckBundle(retired) == Trust::kVerified);
  CHECK(CheckBundle(SigningKey::Generate().Public()) == Trust::kFailed);
  CHECK_THAT(Read(bundle + "/proof.json"), !Has(other));
  size_t files = 0;
  for (const auto& entry : fs::recursive_directory_iterator(bundle)) {
    if (entry.is_directory()) continue;
    ++files;
    const std::string original = Read(entry.path());
    // The key of the empty list of consistency proofs vouches for nothing.
    const size_t size = std::min(original.size(), original.find("\"consistency\""));
    for (size_t at = 0; at < size; at += 1 + size / 150) {
      CAPTURE(entry.path(), at);
      std::string changed = original;
      changed[at] ^= 1;
      Put(entry.path(), changed);
      REQUIRE(CheckBundle(present) != Trust::kVerified);
    }
    Put(entry.path(), original);
  }
  CHECK(files == 7);
}

TEST_CASE_METHOD(Store, "a bundle proves that the ledger grew from a held checkpoint") {
  RecordRun(paths.root);
  const std::vector<HeldCheckpoint> earlier = {{"held", Read(paths.Checkpoint())}};
  const std::string id = RecordRun(paths.root);
  SECTION("if it was made with it") {
    held = earlier;
    Bundle(id);
    CHECK(CheckBundle(Key()) == Trust::kVerified);
    Checkpoint fork = PeekCheckpoint(earlier[0].note).value();
    fork.root[0] ^= 1;
    held[0].note = SignCheckpoint(fork, Must(LoadOrCreateKey(paths)));
    CHECK(CheckBundle(Key()) == Trust::kFailed);
  }
  SECTION("and else does not pretend to") {
    Bundle(id);
    held = earlier;
    CHECK_THAT(Describe(Must(VerifyRunBundle(bundle, Key(), held)).ledger), Has("has no proof"));
  }
}

TEST_CASE_METHOD(Store, "the bundle of an interrupted run is unfinished") {
  Bundle(BeginBursts(2)->run_id());
  CHECK_THAT(Describe(Must(VerifyRunBundle(bundle, Key(), {})).runs.at(0)),
             Has("unfinished: ") && Has("7 of its 7 events are signed"));
  CHECK_THROWS_WITH(Bundle("last"), Has("File exists"));
}

}  // namespace
}  // namespace cordon::audit
