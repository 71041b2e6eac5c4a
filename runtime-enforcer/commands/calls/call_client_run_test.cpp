#include <csignal>
#include <list>

#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/testing/kept.h"

namespace cordon::testing {
namespace {

using enforcer::CallClient;
using enforcer::CallRequest;

// A sandbox, and clients of it on one loop in the test's own process.
struct Clients {
  struct One {
    std::unique_ptr<CallClient> client;
    uint64_t number = 0;
    std::string output;
    std::optional<enforcer::RunReport> report;
    std::string error;

    bool has_ended() const { return report || !error.empty(); }
  };

  Clients() : site(Site::ForThisUser()), kept((site.Policy(""), site)) {
    ::setenv("CORDON_HOME", site.Outside("store").c_str(), 1);
  }

  One& Start(const std::string& script, CallRequest request = {}) {
    One& one = all.emplace_back();
    if (request.command.empty()) request.command = {"sh", "-c", script};
    const auto began = [&one](uint64_t number) {
      one.number = number;
      return llvm::Error::success();
    };
    const auto output = [&one](CallClient::Stream /*stream*/, std::string_view bytes) {
      one.output += bytes;
      return llvm::Error::success();
    };
    const auto ended = [&one](llvm::Expected<enforcer::RunReport> report) {
      if (report) one.report = *report;
      one.error = llvm::toString(report.takeError());
      return llvm::Error::success();
    };
    one.client = Must(CallClient::Start(loop, kept.id, request, {began, output, nullptr, ended}));
    return one;
  }

  void Until(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (!condition() && std::chrono::steady_clock::now() < deadline)
      Must(loop.RunOnce(std::chrono::seconds(1)));
    REQUIRE(condition());
  }

  const enforcer::RunReport& End(const One& one) {
    Until([&] { return one.has_ended(); });
    REQUIRE(one.error.empty());
    return one.report.value();
  }

  Site site;
  Kept kept;
  enforcer::EventLoop loop;
  std::list<One> all;
};

TEST_CASE_METHOD(Clients, "a sandbox runs as many calls as it says, and refuses one more") {
  for (size_t i = 0; i < enforcer::calls::kMaxCalls; ++i) Start("", {.command = {"cat"}});
  Until([&] { return std::ranges::all_of(all, &One::number); });
  const One& more = Start("true");
  Until([&] { return more.has_ended(); });
  CHECK_THAT(more.error, Has("256 calls are running"));
  all.pop_back();
  for (const One& one : all) {
    one.client->Write(std::to_string(one.number));
    one.client->CloseInput();
  }
  const auto got_its_own = [&](const One& one) {
    return End(one).call == one.number && one.output == std::to_string(one.number);
  };
  CHECK(std::ranges::all_of(all, got_its_own));
}

TEST_CASE_METHOD(Clients, "a call whose streams are stuck holds up no other, and loses no byte") {
  std::string bytes;
  for (int i = 0; bytes.size() < 5'000'000; ++i) bytes += std::to_string(i);
  const One& paused = Start("cat");
  paused.client->PauseOutput(true);
  paused.client->Write(bytes);
  paused.client->CloseInput();
  const One& deaf = Start("trap 'exit 7' INT; echo on; sleep 100");
  deaf.client->Write(bytes);
  Until([&] { return deaf.output == "on\n"; });
  CHECK(End(Start("exit 3")).outcome.status == 3);
  CHECK(paused.output.empty());
  CHECK(deaf.client->unwritten() > bytes.size() / 2);

  // The signal overtakes the input. It is repeated, since the shell may be forking just then.
  Until([&] { return deaf.client->Signal(SIGINT), deaf.has_ended(); });
  CHECK(End(deaf).outcome.status == 7);
  paused.client->PauseOutput(false);
  CHECK(End(paused).outcome.status == 0);
  CHECK((paused.output == bytes));
}

TEST_CASE_METHOD(Clients, "a client can cancel its call, resize it, and keep its processes") {
  const One& cancelled = Start("sleep 100");
  cancelled.client->Cancel();
  CHECK(End(cancelled).outcome.kind == audit::OutcomeKind::kStopped);

  const One& resized = Start("read x; stty size", {.terminal = {{10, 20}}});
  resized.client->Resize({30, 90});
  Until([&] { return resized.number != 0; });
  resized.client->Write("\n");
  End(resized);
  CHECK(resized.output == "\r\n30 90\r\n");

  End(Start("sleep 79001 &", {.time_limit = std::chrono::minutes(1), .keeps_processes = true}));
  CHECK(Eventually([&] { return kept.Runs("79001"); }));
  CHECK(End(Start("", {.command = {"true", std::string(200000, 'x')}})).start_error == E2BIG);
}

}  // namespace
}  // namespace cordon::testing
