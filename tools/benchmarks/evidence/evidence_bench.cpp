// Measures writing and verifying in generated stores of 10,000 runs, with everything in the page
// cache.
//   tools/bench evidence [EVENTS...]    1,000,000 and 10,000,000 if absent; 4 GB under $TMPDIR.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <llvm/Support/Format.h>
#include <llvm/Support/raw_ostream.h>

#include "audit/index/check.h"
#include "audit/store/key_files.h"
#include "audit/store/recorder.h"
#include "audit/verify/verify.h"
#include "support/files.h"
#include "support/folders.h"
#include "tools/benchmarks/questions/generate.h"
#include "tools/benchmarks/run/contest.h"

namespace cordon::bench {
namespace {

namespace fs = std::filesystem;

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr uint64_t kRuns = 10'000;
constexpr int kRounds = 3;
constexpr double kLeastEventsPerSecond = 500'000;
constexpr double kMostHashingRatio = 3;
constexpr double kMostMebibytes = 256;
constexpr double kMostStartRatio = 1.05;  // For noise.

double Since(Clock::time_point start) { return Seconds(Clock::now() - start).count(); }

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

template <typename... Numbers>
std::string Text(const char* format, Numbers... numbers) {
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format(format, numbers...);
  return text;
}

audit::RunStart Start() { return {.policy_name = "bench", .policy_json = "{}\n"}; }

// Makes lines of about 300 bytes.
std::vector<audit::Event> FileEvents(size_t count) {
  std::vector<audit::Event> events;
  events.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    events.push_back(
        {.kind = audit::EventKind::kFile,
         .basis = audit::Basis::kClaimed,
         .verdict = audit::EventVerdict::kAllow,
         .target = "/workspace/src/module/file" + std::to_string(i) + ".cpp",
         .pid = 12,
         .program = "/usr/bin/python3.11",
         .rule = "agent.cordon:4",
         .details = {{"access", std::string("read")}, {"syscall", std::string("openat")}}});
  }
  return events;
}

class Bench {
 public:
  Bench(const std::string& folder, uint64_t events)
      : folder_(folder), store_{folder + "/full"}, events_(events) {}

  // Returns whether every figure met its target.
  llvm::Expected<bool> Run() {
    std::printf("\n%lu events in %lu runs\n", events_, kRuns);
    ::setenv("CORDON_HOME", store_.root.c_str(), /*overwrite=*/1);
    CORDON_TRY(GenerateStore(store_.root, kRuns, events_));
    CORDON_TRY(TimeCommand({CORDON_PROGRAM, "audit", "sql", "SELECT 1"}).takeError());
    ::sync();
    CORDON_TRY(VerifyInParts());
    CORDON_TRY(VerifyAsCommand());
    CORDON_TRY(StartRuns());
    CORDON_TRY(BeginAndFinish());
    for (const size_t burst : {1, 64}) CORDON_TRY(Append(burst));
    return met_;
  }

 private:
  void Print(const char* name, const std::string& figure, bool met = true) {
    std::printf("  %-34s %s%s\n", name, figure.c_str(), met ? "" : "  MISSED");
    std::fflush(stdout);
    met_ &= met;
  }

  llvm::Error VerifyInParts() {
    std::vector<double> hashing;
    std::vector<double> openssl;
    std::vector<double> rest;
    std::vector<double> index;
    for (int round = 0; round < kRounds; ++round) {
      Clock::time_point start = Clock::now();
      CORDON_ASSIGN(const audit::Catalog catalog, audit::ReadCatalog(store_.root));
      CORDON_ASSIGN(const audit::PublicKey key, audit::LoadPublicKey(store_.PublicKey()));
      const audit::Verification result = Verify(catalog, key, nullptr);
      const double whole = Since(start);
      if (result.Worst() != audit::Trust::kVerified) return MakeError("the store does not verify");
      hashing.push_back(0);
      for (const auto& run : result.runs) hashing.back() += Seconds(run.hashing).count();
      rest.push_back(whole - hashing.back());

      std::vector<std::string> command = {"openssl", "dgst", "-sha256"};
      for (const audit::CatalogRun& run : catalog.runs) command.push_back(run.paths.Journal());
      CORDON_ASSIGN(const double milliseconds, TimeCommand(command));
      openssl.push_back(milliseconds / 1000);
      if (round > 0) continue;
      start = Clock::now();
      CORDON_TRY(audit::CheckIndex(store_, "").takeError());
      index.push_back(Since(start));
    }
    const double ratio = Median(hashing) / Median(openssl);
    Print("verify: hashing",
          Text("%.2f s, %.2f times openssl's %.2f s", Median(hashing), ratio, Median(openssl)),
          ratio <= kMostHashingRatio);
    Print("verify: ledger and signatures", Text("%.2f s", Median(rest)));
    Print("verify: index", Text("%.2f s", Median(index)));
    return llvm::Error::success();
  }

  // The peak covers every child so far, so it is an upper bound.
  llvm::Error VerifyAsCommand() {
    CORDON_ASSIGN(const double milliseconds, TimeCommand({CORDON_PROGRAM, "audit", "verify"}));
    rusage usage{};
    ::getrusage(RUSAGE_CHILDREN, &usage);
    const double mebibytes = static_cast<double>(usage.ru_maxrss) / 1024;
    Print("cordon audit verify", Text("%.2f s, at most %.0f MiB", milliseconds / 1000, mebibytes),
          mebibytes < kMostMebibytes);
    return llvm::Error::success();
  }

  llvm::Error StartRuns() {
    const std::string policy = folder_ + "/p.cordon";
    CORDON_TRY(ReplaceFile(policy, "policy p extends std.base { isolation namespace }\n", 0600));
    const auto in = [&](const std::string& store) {
      return Contestant{store, {CORDON_PROGRAM, "run", "-p", policy, "--", "/bin/true"}, [store] {
                          ::setenv("CORDON_HOME", store.c_str(), /*overwrite=*/1);
                        }};
    };
    CORDON_ASSIGN(const auto times, Compete({in(store_.root), in(folder_ + "/empty")}, 300));
    const double ratio = times[0] / times[1];
    Print("cordon run",
          Text("%.2f ms, %.2f times the %.2f ms in a new store", times[0], ratio, times[1]),
          ratio <= kMostStartRatio);
    return llvm::Error::success();
  }

  llvm::Error BeginAndFinish() {
    std::vector<double> begin;
    std::vector<double> finish;
    for (int i = 0; i < 500; ++i) {
      Clock::time_point start = Clock::now();
      CORDON_ASSIGN(const auto recorder, audit::Recorder::Begin(store_.root, Start()));
      begin.push_back(Since(start) * 1000);
      start = Clock::now();
      CORDON_TRY(recorder->Finish({}));
      finish.push_back(Since(start) * 1000);
    }
    Print("recording a run, once warm",
          Text("%.2f ms to begin, %.2f ms to finish", Median(begin), Median(finish)));
    return llvm::Error::success();
  }

  llvm::Error Append(size_t burst) {
    const std::vector<audit::Event> events = FileEvents(1024);
    const size_t total = std::min<size_t>(events_ / events.size(), 1000) * events.size();
    std::vector<double> rates;
    for (int round = 0; round < kRounds; ++round) {
      CORDON_ASSIGN(const auto recorder, audit::Recorder::Begin(store_.root, Start()));
      const Clock::time_point start = Clock::now();
      for (size_t done = 0; done < total; done += burst) {
        CORDON_TRY(recorder->Append(std::span(events).subspan(done % events.size(), burst)));
      }
      CORDON_TRY(recorder->Finish({}));
      rates.push_back(static_cast<double>(total) / Since(start));
    }
    Print(burst == 1 ? "appending, a write for each" : "appending, 64 in a write",
          Text("%.0f events/s", Median(rates)), Median(rates) >= kLeastEventsPerSecond);
    return llvm::Error::success();
  }

  std::string folder_;
  audit::StorePaths store_;
  uint64_t events_;
  bool met_ = true;
};

llvm::Expected<bool> Measure(llvm::StringRef argument) {
  uint64_t events = 0;
  if (argument.getAsInteger(10, events) || events < 2 * kRuns) {
    return MakeError("usage: tools/bench evidence [EVENTS...], each at least 20000");
  }
  CORDON_ASSIGN(const TemporaryFolder folder,
                TemporaryFolder::Make(TemporaryRoot(), "cordon-evidence-"));
  return Bench(folder.path(), events).Run();
}

}  // namespace
}  // namespace cordon::bench

int main(int argc, char** argv) {
  std::vector<std::string> sizes(argv + 1, argv + argc);
  if (sizes.empty()) sizes = {"1000000", "10000000"};
  int status = 0;
  for (const std::string& size : sizes) {
    llvm::Expected<bool> met = cordon::bench::Measure(size);
    if (!met) {
      std::fprintf(stderr, "error: %s\n", llvm::toString(met.takeError()).c_str());
      return 2;
    }
    if (!*met) status = 1;
  }
  return status;
}
