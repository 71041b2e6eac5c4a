#include "tools/benchmarks/questions/generate.h"

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "audit/index/progress.h"
#include "audit/store/layout.h"
#include "audit/store/recorder.h"
#include "support/files.h"
#include "support/sha256.h"

namespace cordon::bench {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using audit::Event;
using enum audit::EventKind;
using enum audit::EventVerdict;

constexpr size_t kBurst = 256;
constexpr std::array kPrograms = {"sh", "python3", "git", "make", "cc", "node", "grep", "curl"};
constexpr std::array kSyscalls = {"mount", "unshare", "ptrace", "bpf", "keyctl", "io_uring_setup"};

class Workload {
 public:
  Event Next() {
    const uint64_t roll = Below(100);
    if (roll < 10) return Execute();
    if (roll < 80) return Open(roll < 13 ? kDeny : kAllow);
    if (roll < 92) return Reach(roll % 3, "h" + std::to_string(Below(200)) + ".example.com");
    return Call(roll < 95 ? kDeny : kAllow);
  }

  std::vector<Event> Rarities() {
    Event lookup = Reach(0, std::string(kRareHost));
    lookup.verdict = kDeny;
    Event read = Open(kDeny);
    read.target = kRarePath;
    Event request = Reach(2, "deploy.example.com");
    request.details.push_back({"secret", std::string(kRareSecret)});
    return {lookup, read, request, Call(kKill)};
  }

 private:
  int64_t Below(uint64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Event By(audit::EventKind kind, audit::EventVerdict verdict, std::string target, int line) const {
    return {.kind = kind,
            .verdict = verdict,
            .target = std::move(target),
            .pid = pid_,
            .program = program_,
            .rule = "agent.cordon:" + std::to_string(line)};
  }

  Event Execute() {
    const std::string name = kPrograms[Below(kPrograms.size())];
    program_ = "/usr/bin/" + name;
    pid_ = 3 + (pid_ - 2) % 30'000;
    Event event = By(kExec, kAllow, program_, 3);
    event.details = {{"parent", 2},
                     {"argv", std::vector{name, "--job"s, std::to_string(Below(1000))}},
                     {"cwd", "/workspace"s}};
    return event;
  }

  Event Open(audit::EventVerdict verdict) {
    const bool temporary = Below(10) == 0;
    const int64_t file = Below(50'000);
    Event event = By(kFile, verdict,
                     temporary ? "/tmp/build-" + std::to_string(random_() >> 16) + ".o"
                               : "/workspace/src/module" + std::to_string(file / 100) + "/file" +
                                     std::to_string(file) + ".py",
                     temporary ? 5 : 4);
    event.basis = audit::Basis::kClaimed;
    event.details = {{"access", temporary ? "write"s : "read"s}, {"syscall", "openat"s}};
    if (verdict == kDeny) event.details.push_back({"reason", "hidden"s});
    return event;
  }

  Event Reach(uint64_t step, const std::string& host) {
    if (step == 0) return By(kDns, kAllow, host, 12);
    Event event = By(step == 1 ? kConnect : kHttp, kAllow, host + ":443", 12);
    event.details = {{"bytes_out", Below(4000)}, {"bytes_in", Below(900'000)}};
    if (step == 2) {
      event.details.insert(event.details.end(),
                           {{"method", "GET"s},
                            {"path", "/v1/items/" + std::to_string(Below(999))},
                            {"status", 200}});
    }
    return event;
  }

  Event Call(audit::EventVerdict verdict) {
    Event event = By(kSyscall, verdict, kSyscalls[Below(kSyscalls.size())], 9);
    event.details = {{"args", std::vector{"0x0"s, "0x1f"s}}};
    if (verdict == kDeny) event.details.push_back({"errno", "EPERM"s});
    return event;
  }

  std::mt19937_64 random_{1};
  int64_t pid_ = 2;
  std::string program_ = "/usr/bin/sh";
};

audit::RunStart Start(uint64_t run) {
  const std::string policy = "agent-" + std::to_string(run % 5);
  return {.policy_name = policy,
          .policy_json = R"({"name":")" + policy + "\"}\n",
          .plan_digest = Sha256Hex(policy),
          .mounts = {{"read", "/usr", "/usr", "agent.cordon:3"},
                     {"write", "/srv/p" + std::to_string(run % 50), "/workspace", "agent.cordon:4"},
                     {"tmpfs", "", "/tmp", "agent.cordon:5"}},
          .command = {"sh", "-c", "make test"},
          .workdir = "/workspace",
          .isolation = "namespace",
          .observed = {"syscall", "exec", "file-writes", "file-denied", "file-all", "network"},
          .labels = {{"job", std::to_string(run)}}};
}

}  // namespace

llvm::Error GenerateStore(const std::string& path, uint64_t runs, uint64_t events) {
  CORDON_TRY(MakeDirectories(path, audit::kFolderMode));
  audit::Progress progress("generating", runs);
  const audit::Time first = audit::Now() - 1min * static_cast<int64_t>(runs);
  Workload workload;
  for (uint64_t run = 0; run < runs; ++run) {
    audit::Time now = first + 1min * static_cast<int64_t>(run);
    CORDON_ASSIGN(const auto recorder,
                  audit::Recorder::Begin(path, Start(run), [&now] { return now += 1ms; }));
    std::vector<Event> burst = run % 1000 == 500 ? workload.Rarities() : std::vector<Event>();
    // The first and the last line are the recorder's.
    for (uint64_t line = 2 + burst.size(); line < events / runs; ++line) {
      burst.push_back(workload.Next());
      if (burst.size() < kBurst) continue;
      CORDON_TRY(recorder->Append(burst));
      burst.clear();
    }
    if (!burst.empty()) CORDON_TRY(recorder->Append(burst));
    CORDON_TRY(recorder->Finish({.outcome = {.kind = audit::OutcomeKind::kExited}}));
    progress.Advance(1);
  }
  return llvm::Error::success();
}

}  // namespace cordon::bench
