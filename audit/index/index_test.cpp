#include "audit/index/index.h"

#include <pty.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "audit/index/check.h"
#include "audit/index/progress.h"
#include "audit/index/rows.h"
#include "audit/index/tables.h"
#include "audit/store/sample_run.h"
#include "support/testing/scratch.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

using Words = std::vector<std::string>;

constexpr const char* kTargets =
    "SELECT text FROM event_rows e JOIN strings s ON s.id = target WHERE target > 0 ORDER BY e.id";

struct Store {
  Words Ask(const std::string& sql = kTargets) const {
    Words values;
    Must(WithIndex(paths, [&](Index& index) {
      values.clear();
      for (Statement rows(index.database, sql); rows.Step();) values.emplace_back(rows.Text(0));
      return llvm::Error::success();
    }));
    return values;
  }

  Words States() const {
    Words states = Ask("SELECT state FROM run_rows ORDER BY number");
    for (std::string& state : states) state = kRunStateNames[std::stoi(state)];
    return states;
  }

  std::string Problems() const {
    std::string text;
    for (const IndexProblem& problem : Must(CheckIndex(paths, ""))) {
      text += problem.run + ": " + problem.text + "\n";
    }
    return text;
  }

  void Tamper(const std::string& sql) const {
    Database database(IndexPath(paths));
    database.Execute(sql);
    Must(database.Check());
  }

  Scratch scratch;
  std::string store = scratch / "store";
  StorePaths paths{store};
};

TEST_CASE_METHOD(Store, "the index follows runs as they begin, go on, finish and crash") {
  RecordRun(store, {SampleEvent("a")});
  CHECK(!fs::exists(IndexPath(paths)));
  CHECK(Ask() == Words{"a"});
  CHECK(fs::status(IndexPath(paths)).permissions() == static_cast<fs::perms>(0600));

  auto slow = Must(Recorder::Begin(store, SampleStart()));
  auto doomed = Must(Recorder::Begin(store, SampleStart()));
  Must(slow->Append(SampleEvent("b")));
  Must(doomed->Append(SampleEvent("d")));
  CHECK(Ask() == Words{"a", "b", "d"});
  CHECK(States() == Words{"finished", "running", "running"});

  Must(slow->Append(SampleEvent("c")));
  CHECK(Problems().empty());
  Must(slow->Finish(SampleEnd()));
  std::ofstream(FindRunFolder(store, doomed->run_id()).Journal(), std::ios::app) << "{\"torn";
  doomed.reset();
  CHECK(Ask() == Words{"a", "b", "c", "d"});
  CHECK(States() == Words{"finished", "finished", "interrupted"});
  CHECK(Problems().empty());
}

TEST_CASE_METHOD(Store, "an index that cannot be used is built anew") {
  RecordRun(store, {SampleEvent("a")});
  const std::string short_ledger = Read(paths.Ledger());
  const std::string second = RecordRun(store, {SampleEvent("b")});
  Words expected = Ask();
  std::string bytes = Read(IndexPath(paths));
  const auto write = [&] { std::ofstream(IndexPath(paths), std::ios::binary) << bytes; };
  SECTION("absent") { Must(RemoveIndex(paths)); }
  SECTION("not a database") { scratch.Write("store/index.sqlite", "words"); }
  SECTION("cut short") { fs::resize_file(IndexPath(paths), bytes.size() / 2); }
  SECTION("of another build") { Tamper("PRAGMA user_version = 0; DELETE FROM event_rows"); }
  SECTION("with other tables") { Tamper("DROP TABLE event_rows"); }
  SECTION("with any one page wiped") {
    for (size_t page = 0; page < bytes.size(); page += 4096) {
      const std::string intact = bytes;
      bytes.replace(page, 4096, 4096, '\xaa');
      write();
      CHECK(Ask() == expected);
      bytes = intact;
    }
  }
  SECTION("ahead of the ledger") {
    std::ofstream(paths.Ledger()) << short_ledger;
    fs::remove_all(FindRunFolder(store, second).folder);
    CHECK_THAT(Problems(), Has(second + ": the index has its events, but cannot read"));
    expected = {"a"};
  }
  CHECK(Ask() == expected);
}

TEST_CASE_METHOD(Store, "a store that cannot hold an index still answers") {
  RecordRun(store, {SampleEvent("a")});
  fs::create_directories(IndexPath(paths) + "/in-the-way");
  CHECK(Ask() == Words{"a"});
}

TEST_CASE_METHOD(Store, "a run that the ledger lacks is indexed from its folder") {
  RecordRun(store, {SampleEvent("a")});
  const std::string short_ledger = Read(paths.Ledger());
  RecordRun(store, {SampleEvent("b")});
  std::ofstream(paths.Ledger()) << short_ledger;
  CHECK(Ask() == Words{"b", "a"});
  CHECK(Problems().empty());
}

TEST_CASE_METHOD(Store, "a journal that is put back is indexed") {
  const RunPaths run = FindRunFolder(store, RecordRun(store, {SampleEvent("a")}));
  fs::rename(run.Journal(), scratch / "aside");
  CHECK(States() == Words{"unreadable"});
  fs::rename(scratch / "aside", run.Journal());
  CHECK(States() == Words{"finished"});
  CHECK(Ask() == Words{"a"});
}

TEST_CASE_METHOD(Store, "a run longer than a chunk is indexed whole") {
  RecordRun(store,
            std::vector<Event>(kRowsPerChunk + 5, {.kind = EventKind::kFile, .target = "/a"}));
  CHECK(Ask("SELECT count(*) FROM targets GROUP BY chunk") == Words{"65535", "6"});
  CHECK(Problems().empty());
}

TEST_CASE_METHOD(Store, "the check finds each way in which the index can hide or invent") {
  RecordRun(store, {SampleEvent("a"), SampleEvent("b")});
  Ask();
  REQUIRE(Problems().empty());
  const std::string b = " WHERE id = " + std::to_string(EventId(1, 2));
  const auto [sql, problem] = GENERATE_COPY(table<std::string, std::string>({
      {"DELETE FROM event_rows" + b, "lacks line 3"},
      {"UPDATE event_rows SET target = 0" + b, "differ at line 3"},
      {"UPDATE targets SET chunk = 9" + b, "wrong targets"},
      {"UPDATE targets SET target = 0" + b, "wrong targets"},
      {"DELETE FROM targets" + b, "wrong targets"},
      {"UPDATE event_rows SET time = 1" + b, "differ at line 3"},
      {"UPDATE event_rows SET start = 0" + b, "differ at line 3"},
      {"UPDATE event_rows SET bytes_out = 1" + b, "differ at line 3"},
      {"UPDATE strings SET text = 'c' WHERE text = 'b'", "differ at line 3"},
      {"UPDATE strings SET text = x'62' WHERE text = 'b'", "wrong type"},
      {"UPDATE shapes SET verdict = 'allow' WHERE verdict = 'deny'", "differ at line 2"},
      {"UPDATE shapes SET verdict = CAST(verdict AS BLOB)", "differ at line 1"},
      {"DELETE FROM spans", "totals"},
      {"INSERT INTO spans VALUES(99, 1, 1, 1, 1, 1)", "that no journal has"},
      {"INSERT INTO event_rows(id) VALUES(1)", "that no journal has"},
      {"UPDATE run_rows SET policy = 'other'", "facts of the run"},
      {"DELETE FROM run_labels", "facts of the run"},
      {"UPDATE run_rows SET state = 2", "state of the run"},
      {"UPDATE run_rows SET finished = '2000'", "the ledger differ"},
      {"DELETE FROM run_rows", "lacks the run"},
  }));
  CAPTURE(sql);
  Tamper(sql);
  CHECK_THAT(Problems(), Has(problem));
}

TEST_CASE_METHOD(Store, "the check finds a journal that changed after it was indexed") {
  const std::string id = RecordRun(store, {SampleEvent("a")});
  const std::string other = RecordRun(store);
  Ask();
  const std::string path = FindRunFolder(store, id).Journal();
  std::string journal = Read(path);
  std::ofstream(path) << journal.replace(journal.find("allow a"), 7, "allow z");
  CHECK(Problems() == id + ": the index and the journal differ at line 2\n");
  CHECK(Must(CheckIndex(paths, other)).empty());
}

TEST_CASE_METHOD(Store, "an index that is built while runs begin has them in the ledger's order") {
  Words ids = {RecordRun(store)};
  std::atomic<bool> done = false;
  std::thread writer([&] {
    for (int i = 0; i < 60; ++i) ids.push_back(RecordRun(store));
    done = true;
  });
  std::vector<Words> answers;
  while (!done) {
    Must(RemoveIndex(paths));
    answers.push_back(Ask("SELECT iif(state < 2, id, state) FROM run_rows ORDER BY number"));
  }
  writer.join();
  for (const Words& answer : answers)
    CHECK(answer == Words(ids.begin(), ids.begin() + answer.size()));
}

TEST_CASE("progress shows on a terminal, and only there") {
  const auto drawn = [](int writer, int reader) {
    const UniqueFd original(::dup(STDERR_FILENO));
    ::dup2(writer, STDERR_FILENO);
    {
      Progress progress("indexing", 4);
      std::this_thread::sleep_for(std::chrono::milliseconds(350));
      progress.Advance(1);
    }
    std::fputs("|", stderr);
    ::dup2(original.get(), STDERR_FILENO);
    std::string text;
    for (char c = 0; ::read(reader, &c, 1) == 1 && c != '|';) text += c;
    return text;
  };
  std::array<int, 2> ends{};
  const bool on_terminal = GENERATE(false, true);
  REQUIRE((on_terminal ? ::openpty(ends.data(), &ends[1], nullptr, nullptr, nullptr)
                       : ::pipe(ends.data())) == 0);
  const UniqueFd reader(ends[0]);
  const UniqueFd writer(ends[1]);
  CHECK(drawn(writer.get(), reader.get()) ==
        (on_terminal ? "\rcordon: indexing: 25%\x1b[K\r\x1b[K" : ""));
}

TEST_CASE("times survive the index") {
  for (const char* const time : {"1970-01-01T00:00:00.000001Z", "2032-02-29T23:59:59.999999Z"}) {
    CHECK(FormatMicroseconds(Microseconds(time)) == time);
  }
  CHECK(Microseconds("2030-01-31T14:00:05.000006Z") == 1'896'098'405'000'006);
  CHECK(Microseconds("yesterday") == 0);
}

TEST_CASE("a line's checksum is the low half of its XXH64, as stored indexes have it") {
  CHECK(LineChecksum("") == 0x51d8e999);
  CHECK(LineChecksum("abc") == static_cast<int32_t>(0xad770999));
}

}  // namespace
}  // namespace cordon::audit
