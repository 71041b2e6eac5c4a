#include "audit/review/verify.h"

#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <random>

#include <llvm/ADT/StringExtras.h>

#include "audit/store/key_files.h"
#include "audit/store/sample_run.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

using Lines = std::vector<std::string>;

void Put(const std::string& path, const std::string& bytes) { std::ofstream(path) << bytes; }

// With their newlines.
Lines ReadLines(const std::string& path) {
  Lines lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line + '\n');
  return lines;
}

void KeepLines(const std::string& path, std::initializer_list<size_t> indexes) {
  const Lines lines = ReadLines(path);
  std::string kept;
  for (const size_t index : indexes) kept += lines.at(index);
  Put(path, kept);
}

struct Store {
  Verification Check(const std::string& only = "") const {
    const Catalog catalog = Must(ReadCatalog(paths.root));
    return Verify(catalog, Must(LoadPublicKey(paths.PublicKey())),
                  only.empty() ? nullptr : Must(FindRun(catalog, only)));
  }

  // "STATUS: PROBLEMS" for a run, or for the ledger.
  std::string Report(const std::string& id) const {
    const Verification result = Check();
    const auto run = std::ranges::find(result.runs, id, &RunFindings::run);
    const Findings& findings =
        id == "ledger" ? result.ledger : result.runs.at(run - result.runs.begin());
    return std::string(Name(findings.status)) + ": " + llvm::join(findings.problems, "; ");
  }

  RunPaths Folder(const std::string& id) const { return FindRunFolder(paths.root, id); }

  // A process that records `runs` runs.
  pid_t StartWriter(int runs) const {
    const pid_t pid = ::fork();
    if (pid != 0) return pid;
    try {
      for (int i = 0; i < runs; ++i) RecordRun(paths.root);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      ::_exit(1);
    }
    ::_exit(0);
  }

  Scratch scratch;
  StorePaths paths{scratch.path()};
};

int WaitFor(pid_t pid) {
  int status = -1;
  ::waitpid(pid, &status, 0);
  return status;
}

// Calls `check` with each byte of the file changed in turn, and the index of that byte's line.
void ChangeEachByte(const std::string& path, const std::function<void(size_t)>& check) {
  const std::string original = Read(path);
  std::fstream file(path, std::ios::in | std::ios::out);
  size_t line = 0;
  for (size_t at = 0; at < original.size(); ++at) {
    CAPTURE(path, at);
    file.seekp(at).put(static_cast<char>(original[at] ^ (1 << at % 8))).flush();
    check(line);
    file.seekp(at).put(original[at]).flush();
    line += original[at] == '\n' ? 1 : 0;
  }
}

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

TEST_CASE_METHOD(Store, "E1: removing, adding or moving events or runs fails") {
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
  tamper("added event", "has 5 events", [&] { KeepLines(run.Journal(), {0, 1, 2, 3, 1}); });
  tamper("added byte", "not the one", [&] { Put(run.Journal(), Read(run.Journal()) + " "); });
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

TEST_CASE_METHOD(Store, "E1: a rolled-back ledger is at best a crash") {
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

TEST_CASE_METHOD(Store, "runs that start together share one key and one ledger") {
  std::vector<pid_t> writers(8);
  for (pid_t& writer : writers) writer = StartWriter(10);
  REQUIRE(Eventually([this] { return Exists(paths.Checkpoint()); }));
  for (const pid_t writer : writers) {
    CHECK(Check().Worst() <= Trust::kRunning);
    CHECK(WaitFor(writer) == 0);
  }
  const Verification result = Check();
  CHECK(result.Worst() == Trust::kVerified);
  CHECK(result.runs.size() == 80);
}

TEST_CASE_METHOD(Store,
                 "writers that are killed at any moment leave unfinished runs, and no more") {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    for (const pid_t writer : {StartWriter(INT_MAX), StartWriter(INT_MAX)}) {
      REQUIRE(writer > 0);
      ::usleep(random() % 4000);
      ::kill(writer, SIGKILL);
      CHECK(WaitFor(writer) == SIGKILL);
    }
  }
  const std::string last = RecordRun(paths.root);
  CHECK(Report("ledger") == "verified: ");
  CHECK(Report(last) == "verified: ");
  for (const RunFindings& run : Check().runs) {
    CAPTURE(run.problems);
    CHECK((run.status == Trust::kVerified || run.status == Trust::kUnfinished));
  }
}

}  // namespace
}  // namespace cordon::audit
