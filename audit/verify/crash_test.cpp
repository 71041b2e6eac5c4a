#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include <atomic>
#include <csignal>
#include <random>
#include <set>

#include "audit/verify/prune.h"
#include "audit/verify/sample_store.h"
#include "support/testing/process.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

// The writes that were acknowledged to a writer, in memory that outlives it.
struct Acknowledged {
  std::array<char, 17> run;
  std::atomic<uint64_t> events;
  std::atomic<uint64_t> signed_events;
  std::atomic<bool> finished;
};

constexpr size_t kRunsPerWriter = 64;
using Writer = std::array<Acknowledged, kRunsPerWriter>;

void WriteRuns(const std::string& store, Writer& writer) {
  const std::vector<Event> burst(30, SampleEvent("mount"));
  for (Acknowledged& run : writer) {
    const auto recorder = Must(Recorder::Begin(store, SampleStart()));
    std::ranges::copy(recorder->run_id(), run.run.begin());
    run.events = 1;
    for (const size_t count : {1, 30}) {
      Must(recorder->Append(std::span(burst).first(count)));
      run.events += count;
      Must(recorder->Checkpoint());
      run.signed_events = run.events.load();
    }
    Must(recorder->Finish(SampleEnd()));
    run.finished = true;
  }
  ::pause();
}

void CheckNothingLost(const Verification& result, const Acknowledged& written) {
  const auto run = std::ranges::find(result.runs, written.run.data(), &RunFindings::run);
  REQUIRE(run != result.runs.end());
  CHECK(run->events >= written.events);
  CHECK(run->signed_events >= written.signed_events);
  CHECK((!written.finished || run->status == Trust::kVerified));
}

TEST_CASE_METHOD(SampleStore, "400 kills of concurrent writers lose nothing that was written") {
  constexpr size_t kWriters = 400;
  void* const memory = ::mmap(nullptr, sizeof(Writer) * kWriters, PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  const std::span writers(static_cast<Writer*>(memory), kWriters);
  std::mt19937 random(1);
  for (size_t first = 0; first < kWriters; first += 4) {
    std::vector<pid_t> pids;
    for (Writer& writer : writers.subspan(first, 4)) {
      pids.push_back(Fork([&] { WriteRuns(paths.root, writer); }));
    }
    // Otherwise, on a loaded machine, every kill could come before anything is written.
    const bool wait_for_work = first % 8 != 0;
    while (wait_for_work && writers[first][0].events == 0 &&
           ::waitpid(pids[0], nullptr, WNOHANG) == 0) {
      ::usleep(100);
    }
    for (const pid_t pid : pids) {
      ::usleep(random() % 1000);
      ::kill(pid, SIGKILL);
      CHECK(WaitFor(pid) == SIGKILL);
    }
  }
  const std::string last = RecordRun(paths.root);
  const Verification result = Check();
  CHECK(Describe(result.ledger) == "verified: ");
  CHECK(result.Worst() == Trust::kUnfinished);
  CHECK(Check(last).Worst() == Trust::kVerified);
  for (const Writer& writer : writers) {
    for (const Acknowledged& written : writer) {
      if (written.events > 0) CheckNothingLost(result, written);
    }
  }
  ::munmap(memory, writers.size_bytes());
}

TEST_CASE_METHOD(SampleStore, "kills during rotation and pruning orphan no record") {
  RecordRun(paths.root);
  const PublicKey first = Key();
  std::mt19937 random(2);
  for (int round = 0; round < 60; ++round) {
    const pid_t pid = Fork([&] {
      while (true) {
        if (round % 2 == 0) Rotate();
        RecordRun(paths.root);
        if (round % 2 == 1) Must(Prune(paths.root, {.before = FormatTime(Now())}));
      }
    });
    ::usleep(random() % 12000);
    ::kill(pid, SIGKILL);
    CHECK(WaitFor(pid) == SIGKILL);
    REQUIRE(Check().Worst() <= Trust::kUnfinished);
  }
  const std::string last = RecordRun(paths.root);
  pinned = first;
  CHECK(Check().Worst() <= Trust::kUnfinished);
  CHECK(Check(last).Worst() == Trust::kVerified);
}

TEST_CASE_METHOD(SampleStore, "200 runs that start together share one key and lose no record") {
  std::array<int, 2> gate;
  REQUIRE(::pipe(gate.data()) == 0);
  std::vector<pid_t> writers(200);
  for (pid_t& writer : writers) {
    writer = Fork([&] {
      ::close(gate[1]);
      char ignored = 0;
      if (::read(gate[0], &ignored, 1) == 0) RecordRun(paths.root);
    });
  }
  ::close(gate[0]);
  ::close(gate[1]);
  REQUIRE(Eventually([this] { return Exists(paths.Runs()); }));
  for (size_t i = 0; i < writers.size(); ++i) {
    if (i % 40 == 0) CHECK(Check().Worst() <= Trust::kRunning);
    CHECK(WaitFor(writers[i]) == 0);
  }
  const Verification result = Check();
  CHECK(result.Worst() == Trust::kVerified);
  CHECK(result.runs.size() == 200);
}

TEST_CASE_METHOD(SampleStore, "a journal or its checkpoints torn at any byte is only unfinished") {
  std::string id;
  {
    const auto recorder = BeginBursts(1);
    Must(recorder->Append(SampleEvent("last")));
    id = recorder->run_id();
  }
  const std::string path = GENERATE(true, false) ? Folder(id).Journal() : Folder(id).Checkpoints();
  const std::string whole = Read(path);
  const size_t start = path == Folder(id).Journal() ? whole.rfind('\n', whole.size() - 2) + 1 : 0;
  for (size_t size = start; size < whole.size(); ++size) {
    Put(path, whole.substr(0, size));
    REQUIRE_THAT(Report(id), Has("unfinished: it has no record: it was interrupted"));
  }
}

void Expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what);
}

// Tries each amount of free space, so that the disk fills at each step of a run in turn.
void FillTheDisk(const SampleStore& store) {
  const std::string intact = RecordRun(store.paths.root);
  const std::string ballast = store.paths.root + "/ballast";
  RunEnd end = SampleEnd();
  end.changes.emplace(1, ChangeFacts{"/w", "a", "added", ""});
  std::set<int> steps_reached;
  for (size_t pages = 0; pages < 10; ++pages) {
    Put(ballast, std::string(size_t{2} << 20, 'x'));
    fs::resize_file(ballast, fs::file_size(ballast) - pages * ::getpagesize());
    int step = 0;
    const std::string error = ErrorText([&]() -> llvm::Error {
      CORDON_ASSIGN(const auto recorder,
                    Recorder::Begin(store.paths.root, SampleStart(std::to_string(pages))));
      ++step;
      CORDON_TRY(recorder->Append(SampleEvent(std::string(::getpagesize(), 'e'))));
      ++step;
      CORDON_TRY(recorder->Checkpoint());
      ++step;
      return recorder->Finish(end);
    }());
    Expect(error.empty() || error.find("No space left") != std::string::npos, error);
    steps_reached.insert(error.empty() ? 4 : step);
    Expect(store.Check().Worst() <= Trust::kUnfinished, "a full disk looks like tampering");
    fs::remove(ballast);
  }
  Expect(steps_reached.size() == 5, "the disk did not fill at each step");
  // Here it is the ledger's next page that does not fit.
  const auto lingering = Must(Recorder::Begin(store.paths.root, SampleStart()));
  Put(ballast, std::string(size_t{2} << 20, 'x'));
  SigningKey key = Must(LoadOrCreateKey(store.paths));
  const LedgerEntry large{.type = LedgerEntry::Type::kBreak, .reason = std::string(100000, 'r')};
  Expect(!ErrorText(Must(LedgerWriter::Open(store.paths, key)).Append(large)).empty(), "it fitted");
  fs::remove(ballast);
  Must(lingering->Finish(end));
  Expect(store.Report("ledger") == "verified: ", store.Report("ledger"));
  Expect(store.Report(intact) == "verified: ", store.Report(intact));
}

TEST_CASE_METHOD(SampleStore, "a disk that fills at any step leaves unfinished runs, and no more") {
  constexpr int kCannotMount = 77;
  fs::create_directory(paths.root);
  const int status = WaitFor(Fork([this] {
    const std::string users = "0 " + std::to_string(::geteuid()) + " 1";
    const std::string groups = "0 " + std::to_string(::getegid()) + " 1";
    if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) ::_exit(kCannotMount);
    Put("/proc/self/setgroups", "deny");
    Put("/proc/self/uid_map", users);
    Put("/proc/self/gid_map", groups);
    if (::mount("none", paths.root.c_str(), "tmpfs", 0, "size=1900k") != 0) ::_exit(kCannotMount);
    FillTheDisk(*this);
  }));
  if (WEXITSTATUS(status) == kCannotMount) CORDON_SKIP("no tmpfs in a user namespace");
  CHECK(status == 0);
}

}  // namespace
}  // namespace cordon::audit
