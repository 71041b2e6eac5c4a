// Measures indexing and queries in generated stores of 10,000 runs, beside ripgrep over the same
// journals, with everything in the page cache. Each time is of a whole process.
//   tools/bench questions [EVENTS...]    1000000 if absent. 10000000 needs 4 GB under $TMPDIR.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include "audit/index/index.h"
#include "support/files.h"
#include "support/folders.h"
#include "tools/benchmarks/questions/generate.h"
#include "tools/benchmarks/run/contest.h"

namespace cordon::bench {
namespace {

namespace fs = std::filesystem;

using Words = std::vector<std::string>;

constexpr uint64_t kRuns = 10'000;
constexpr int kRounds = 5;
constexpr double kLeastEventsPerSecond = 200'000;
constexpr double kLeastSpeedUp = 20;
constexpr double kMostMebibytes = 256;

struct Cost {
  double seconds = 0;
  double mebibytes = 0;
};

// A question, and the text that only the lines of its answer hold.
struct Selective {
  Words flags;
  std::string needle;
};

class Bench {
 public:
  Bench(const std::string& folder, uint64_t events)
      : store_(folder + "/store"), output_(folder + "/output"), events_(events) {}

  // Returns whether every figure met its target.
  llvm::Expected<bool> Run() {
    ::setenv("CORDON_HOME", store_.c_str(), /*overwrite=*/1);
    CORDON_TRY(GenerateStore(store_, kRuns, events_));
    ::sync();
    std::printf("\n%lu events in %lu runs\n", events_, kRuns);
    CORDON_TRY(Index());
    const std::string host(kRareHost);
    const std::string path(kRarePath);
    const std::string secret(kRareSecret);
    for (const Selective& question :
         {Selective{{"--target", host}, host}, Selective{{"--target", "/home/agent/.ssh/*"}, path},
          Selective{{"--secret", secret}, secret},
          Selective{{"--verdict", "kill"}, R"("verdict":"kill")"}}) {
      CORDON_TRY(Compare(question, kLeastSpeedUp));
    }
    // No index helps a glob that starts with `*`: each distinct target is tested.
    CORDON_TRY(Compare({{"--target", "*id_ed25519"}, path}, 0));
    for (const Words& question :
         std::vector<Words>{{"runs"},
                            {"show", "last"},
                            {"tail"},
                            {"query", "--could-read", "/srv/p7/notes.txt"},
                            {"query", "--group-by", "rule", "--verdict", "deny"},
                            {"query", "--group-by", "host", "--kind", "connect"},
                            {"query", "--group-by", "target"},
                            {"query", "--verdict", "deny"},
                            {"sql", "SELECT kind, count(*) FROM events GROUP BY 1"},
                            {"report", "--since", "1d"}}) {
      CORDON_ASSIGN(const Cost cost, Audit(question));
      Print(llvm::join(question, " "), cost, "", true);
    }
    return met_;
  }

 private:
  llvm::Expected<Cost> Measure(const Words& command) const {
    CORDON_ASSIGN(const bench::Timed run,
                  bench::TimeProgram(command, output_, ChildOptions::kDevNull));
    if (!run.exit.ok()) return MakeError(llvm::join(command, " ") + " failed");
    return Cost{run.milliseconds / 1000, static_cast<double>(run.exit.usage.ru_maxrss) / 1024};
  }

  llvm::Expected<Cost> Audit(Words arguments) const {
    arguments.insert(arguments.begin(), {CORDON_PROGRAM, "audit"});
    return Measure(arguments);
  }

  llvm::Expected<std::vector<std::string>> SortedOutput() const {
    CORDON_ASSIGN(const std::string text, ReadFile(output_, size_t{1} << 20));
    std::vector<std::string> lines;
    for (const llvm::StringRef line : llvm::split(text, '\n')) lines.push_back(line.str());
    std::ranges::sort(lines);
    return lines;
  }

  void Print(const std::string& what, const Cost& cost, const std::string& remark, bool met) {
    met = met && cost.mebibytes < kMostMebibytes;
    met_ = met_ && met;
    std::printf("  %-52s %10.1f ms %5.0f MiB  %s%s\n", what.c_str(), 1000 * cost.seconds,
                cost.mebibytes, remark.c_str(), met ? "" : "  MISSED");
    std::fflush(stdout);
  }

  llvm::Error Index() {
    CORDON_ASSIGN(const Cost cost, Audit({"runs", "--run", "last"}));
    const double rate = static_cast<double>(events_) / cost.seconds;
    std::error_code error;
    const uint64_t bytes = fs::file_size(audit::IndexPath({store_}), error);
    if (error) return SysError("measure", "the index", error.value());
    Print("indexing", cost,
          std::to_string(static_cast<uint64_t>(rate)) + " events/s, " +
              std::to_string(bytes >> 20) + " MiB on disk",
          rate >= kLeastEventsPerSecond);
    return llvm::Error::success();
  }

  // Runs both in turns, so that they see the same load, and checks that they find the same lines.
  llvm::Error Compare(const Selective& question, double target) {
    Words query = {"query", "--format", "json"};
    query.insert(query.end(), question.flags.begin(), question.flags.end());
    std::vector<Cost> ours;
    std::vector<Cost> theirs;
    for (int round = 0; round < kRounds; ++round) {
      CORDON_ASSIGN(theirs.emplace_back(),
                    Measure({"rg", "--no-config", "--no-ignore", "--no-filename", "--fixed-strings",
                             "--glob", "events.jsonl", question.needle, store_ + "/runs"}));
      CORDON_ASSIGN(const Words expected, SortedOutput());
      CORDON_ASSIGN(ours.emplace_back(), Audit(query));
      CORDON_ASSIGN(const Words found, SortedOutput());
      if (found != expected) return MakeError("ripgrep finds other lines for " + question.needle);
    }
    const auto median = [](std::vector<Cost> costs) {
      std::ranges::sort(costs, {}, &Cost::seconds);
      return costs[costs.size() / 2];
    };
    const double ratio = median(theirs).seconds / median(ours).seconds;
    Print("query " + llvm::join(question.flags, " "), median(ours),
          llvm::formatv("{0:f1} times as fast as ripgrep ({1:f0} ms)", ratio,
                        1000 * median(theirs).seconds),
          ratio >= target);
    return llvm::Error::success();
  }

  std::string store_;
  std::string output_;
  uint64_t events_;
  bool met_ = true;
};

llvm::Expected<bool> RunAll(const Words& sizes) {
  bool met = true;
  for (const std::string& size : sizes) {
    uint64_t events = 0;
    if (!llvm::to_integer(size, events, 10) || events < 10 * kRuns || events % kRuns != 0) {
      return MakeError("EVENTS must be a multiple of 10000, and at least 100000");
    }
    CORDON_ASSIGN(const TemporaryFolder folder,
                  TemporaryFolder::Make(TemporaryRoot(), "cordon-questions-"));
    CORDON_ASSIGN(const bool all_met, Bench(folder.path(), events).Run());
    met = met && all_met;
  }
  return met;
}

}  // namespace
}  // namespace cordon::bench

int main(int argc, char** argv) {
  using cordon::bench::Words;
  llvm::Expected<bool> met =
      cordon::bench::RunAll(argc > 1 ? Words(argv + 1, argv + argc) : Words{"1000000"});
  if (met) return *met ? 0 : 1;
  std::fprintf(stderr, "error: %s\n", llvm::toString(met.takeError()).c_str());
  return 2;
}
