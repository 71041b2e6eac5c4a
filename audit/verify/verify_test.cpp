#include "audit/verify/verify.h"

#include "audit/journal/journal_writer.h"
#include "audit/verify/sample_store.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

using Store = SampleStore;

TEST_CASE_METHOD(Store, "any changed byte of a journal, record or policy fails its run") {
  const std::string id = RecordRun(paths.root);
  const Catalog catalog = Must(ReadCatalog(paths.root));
  const PublicKey key = Must(LoadPublicKey(paths.PublicKey()));
  for (const std::string& path : {Folder(id).Journal(), Folder(id).Record(),
                                  paths.Policy(Sha256Hex(SampleStart().policy_json))}) {
    ChangeEachByte(path, [&](size_t) {
      REQUIRE(Verify(catalog, key, nullptr).runs.at(0).status == Trust::kFailed);
    });
  }
  CHECK(Check().Worst() == Trust::kVerified);
}

TEST_CASE_METHOD(Store, "any changed byte of the ledger or checkpoint fails, and names the run") {
  const std::vector<std::string> ids = {RecordRun(paths.root), RecordRun(paths.root)};
  ChangeEachByte(paths.Ledger(), [&](size_t line) {
    REQUIRE(Check().ledger.status == Trust::kFailed);
    REQUIRE_THAT(Report(ids.at(line / 2)), Has("failed: ") || Has("unfinished: "));
  });
  ChangeEachByte(paths.Checkpoint(), [&](size_t) {
    const Verification result = Check(ids[0]);
    REQUIRE(result.ledger.status == Trust::kFailed);
    REQUIRE(result.runs.at(0).status == Trust::kUnconfirmed);
  });
  CHECK(Check().Worst() == Trust::kVerified);
}

TEST_CASE_METHOD(Store, "removing, adding or moving events or runs fails") {
  const std::string other = RecordRun(paths.root, {}, SampleStart("other"));
  const std::string id = RecordRun(paths.root, {SampleEvent("mount"), SampleEvent("bpf")});
  const RunPaths run = Folder(id);
  std::string problem;
  const auto tamper = [&](const char* name, const char* expected,
                          const std::function<void()>& act) {
    DYNAMIC_SECTION(name) {
      act();
      problem = expected;
    }
  };
  tamper("first event", "first line does not match", [&] { KeepLines(run.Journal(), {1, 2, 3}); });
  tamper("middle event", "line 2 of its journal", [&] { KeepLines(run.Journal(), {0, 2, 3}); });
  tamper("last event", "has 3 events, but", [&] { KeepLines(run.Journal(), {0, 1, 2}); });
  tamper("every event", "has 0 events, but", [&] { KeepLines(run.Journal(), {}); });
  tamper("order", "line 2 of its journal", [&] { KeepLines(run.Journal(), {0, 2, 1, 3}); });
  tamper("added event", "does not end where its record says, after line 4",
         [&] { KeepLines(run.Journal(), {0, 1, 2, 3, 1}); });
  tamper("added byte", "does not end where",
         [&] { Put(run.Journal(), Read(run.Journal()) + " "); });
  tamper("added changes", "was added", [&] { Put(run.Changes(), "{}\n"); });
  tamper("spaced record", "does not match line 4",
         [&] { Put(run.Record(), Read(run.Record()) + " "); });
  tamper("journal", "journal is missing", [&] { fs::remove(run.Journal()); });
  tamper("record", "record.json", [&] { fs::remove(run.Record()); });
  tamper("run", "was removed", [&] { fs::remove_all(run.folder); });
  tamper("policy", "cannot read",
         [&] { fs::remove(paths.Policy(Sha256Hex(SampleStart().policy_json))); });
  tamper("swapped run", "its record is that of run", [&] {
    Put(run.Journal(), Read(Folder(other).Journal()));
    Put(run.Record(), Read(Folder(other).Record()));
  });
  CHECK_THAT(Report(id), Has("failed: ") && Has(problem));
  CHECK(Check(other).Worst() == Trust::kVerified);
}

TEST_CASE_METHOD(Store, "a rolled-back ledger is at best a crash") {
  RecordRun(paths.root);
  const std::string before = Read(paths.Checkpoint());
  const auto recorder = Must(Recorder::Begin(paths.root, SampleStart()));
  const std::string id = recorder->run_id();
  const std::string begun = Read(paths.Checkpoint());
  Must(recorder->Append(SampleEvent("mount")));
  CHECK_THAT(Report(id), Has("running: "));
  Must(recorder->Finish(SampleEnd()));
  CHECK(Report(id) == "verified: ");

  SECTION("to the run's start, with its end cut off") {
    Put(paths.Checkpoint(), begun);
    KeepLines(paths.Ledger(), {0, 1, 2});
    CHECK_THAT(Report(id), Has("unfinished: it has a record"));
    fs::remove(Folder(id).Record());
    KeepLines(Folder(id).Journal(), {0});
    CHECK_THAT(Report(id), Has("unfinished: it has no record"));
    Put(Folder(id).Journal(), " " + Read(Folder(id).Journal()));
    CHECK_THAT(Report(id), Has("failed: its journal's first line"));
  }
  SECTION("to before the run") {
    Put(paths.Checkpoint(), before);
    CHECK_THAT(Report("ledger"), Has("failed: it goes on past"));
    KeepLines(paths.Ledger(), {0, 1});
    CHECK_THAT(Report(id), Has("failed: the ledger has no entry for its start"));
  }
}

TEST_CASE_METHOD(Store, "later runs do not sign tampering away") {
  const std::string kept = RecordRun(paths.root);
  fs::remove_all(Folder(RecordRun(paths.root)).folder);
  KeepLines(paths.Ledger(), {0, 1});
  SECTION("with the old checkpoint") {}
  SECTION("with no checkpoint") { fs::remove(paths.Checkpoint()); }
  SECTION("with an empty checkpoint") { Put(paths.Checkpoint(), ""); }
  SECTION("with a torn ledger") { Put(paths.Ledger(), Read(paths.Ledger()) + "{"); }
  CHECK(Check().ledger.status == Trust::kFailed);

  const std::string later = RecordRun(paths.root);
  CHECK_THAT(Report("ledger"), Has("failed: ") && Has("after a power cut or tampering"));
  CHECK_THAT(Report(kept), Has("unconfirmed: "));
  CHECK(Check(kept).Worst() == Trust::kFailed);
  CHECK(Check(later).Worst() == Trust::kVerified);
}

TEST_CASE_METHOD(Store, "a line that no checkpoint commits is dropped, not signed") {
  RecordRun(paths.root);
  const std::string line = ReadLines(paths.Ledger()).front();
  Put(paths.Ledger(), Read(paths.Ledger()) + line.substr(0, GENERATE(9, 999)));
  CHECK_THAT(Report("ledger"), Has("unfinished: "));
  RecordRun(paths.root);
  CHECK(ReadLines(paths.Ledger()).size() == 4);
  CHECK(Check().Worst() == Trust::kVerified);
}

TEST_CASE_METHOD(Store, "the frontier is only a cache") {
  RecordRun(paths.root);
  std::string frontier = Read(paths.Frontier());
  SECTION("lost") { frontier.clear(); }
  SECTION("stale") { RecordRun(paths.root); }
  SECTION("changed") { frontier.at(GENERATE(0, 8, 15, 20)) ^= 1; }
  Put(paths.Frontier(), frontier);
  RecordRun(paths.root);
  CHECK(Check().Worst() == Trust::kVerified);
}

TEST_CASE_METHOD(Store, "an edited event is named by its line") {
  const auto recorder = BeginBursts(3);
  const std::string id = recorder->run_id();
  if (GENERATE(true, false)) Must(recorder->Finish(SampleEnd()));
  Replace(Folder(id).Journal(), R"("call5")", R"("getpid")");
  CHECK_THAT(Report(id), Has("failed: ") && Has("line 6 of its journal (event 5) was changed"));

  // If an attacker also repairs the links, the change is still located between two checkpoints.
  Lines lines = ReadLines(Folder(id).Journal());
  for (size_t i = 1; i < lines.size(); ++i) {
    const std::string link = LinkTo(LeafHash(lines[i - 1].substr(0, lines[i - 1].size() - 1)));
    lines[i].replace(lines[i].find("prev") + 7, link.size(), link);
  }
  Put(Folder(id).Journal(), llvm::join(lines, ""));
  CHECK_THAT(Report(id),
             Has("failed: ") && Has("first differs in lines 5 to 7") && !Has("event 5"));
}

TEST_CASE_METHOD(Store, "checkpoints sign the events of a run that never finishes") {
  auto recorder = BeginBursts(2);
  const std::string id = recorder->run_id();
  Must(recorder->Checkpoint());
  CHECK(ReadLines(Folder(id).Checkpoints()).size() == 10);
  Must(recorder->Append(SampleEvent("unsigned")));
  recorder.reset();
  CHECK_THAT(Report(id), Has("unfinished: ") && Has("7 of its 8 events are signed"));
  SECTION("cut off") {
    KeepLines(Folder(id).Journal(), {0, 1, 2, 3, 4});
    CHECK_THAT(Report(id), Has("failed: its journal has 5 events, but its checkpoint 2 signs 7"));
  }
  SECTION("with another run's checkpoints") {
    Put(Folder(id).Checkpoints(), Read(Folder(BeginBursts(1)->run_id()).Checkpoints()));
    CHECK_THAT(Report(id), Has("failed: its checkpoint 1 belongs elsewhere"));
  }
}

TEST_CASE_METHOD(Store, "a record covers its checkpoints, its reloaded policies and its changes") {
  const auto recorder = BeginBursts(2);
  Must(recorder->Reload({"second", "{}"}));
  RunEnd end = SampleEnd();
  end.changes.emplace(1, ChangeFacts{"/workspace", "a", "added", ""});
  Must(recorder->Finish(end));
  const RunPaths run = Folder(recorder->run_id());
  for (const std::string& path :
       {run.Checkpoints(), run.Changes(), paths.Policy(Sha256Hex("{}"))}) {
    ChangeEachByte(path, [&](size_t) { REQUIRE(Check().Worst() == Trust::kFailed); });
    fs::rename(path, scratch / "aside");
    CHECK(Check().Worst() == Trust::kFailed);
    fs::rename(scratch / "aside", path);
  }
  CHECK(Check().Worst() == Trust::kVerified);
}

TEST_CASE_METHOD(Store, "checkpoints that were held elsewhere show a rollback") {
  RecordRun(paths.root);
  fs::copy(paths.root, scratch / "backup", fs::copy_options::recursive);
  const auto recorder = BeginBursts(0);
  const std::string id = recorder->run_id();
  const std::string begun = Read(paths.Checkpoint());
  recorder->OnCheckpoint([&](const std::string& note) { held.push_back({"the sink", note}); });
  Must(recorder->Append(SampleEvent("mount")));
  Must(recorder->Checkpoint());
  Must(recorder->Finish(SampleEnd()));
  REQUIRE(held.size() == 3);
  CHECK(Check().Worst() == Trust::kVerified);

  const auto roll_back = [&] {
    fs::remove_all(paths.root);
    fs::rename(scratch / "backup", paths.root);
  };
  SECTION("of the store") {
    roll_back();
    CHECK_THAT(Report("ledger"), Has("failed: it was rolled back") && Has("has no run " + id));
  }
  SECTION("that later runs have grown over") {
    roll_back();
    for (int i = 0; i < 2; ++i) RecordRun(paths.root);
    CHECK_THAT(Report("ledger"), Has("are not those that the checkpoint in the sink signs"));
    CHECK(Check("last").Worst() == Trust::kFailed);
  }
  SECTION("that is dressed as a crash") {
    held.pop_back();
    Put(paths.Checkpoint(), begun);
    KeepLines(paths.Ledger(), {0, 1, 2});
    KeepLines(Folder(id).Journal(), {0});
    fs::remove(Folder(id).Record());
    fs::remove(Folder(id).Checkpoints());
    CHECK_THAT(Report(id), Has("failed: its journal has 1 event, but the checkpoint in the sink"));
  }
  SECTION("to nothing") {
    fs::remove_all(paths.root);
    RecordRun(paths.root);
    CHECK_THAT(Report("ledger"), Has("failed: ") && Has("was not signed for this store"));
  }
  held.clear();
  CHECK(Check().Worst() <= Trust::kUnfinished);
}

}  // namespace
}  // namespace cordon::audit
