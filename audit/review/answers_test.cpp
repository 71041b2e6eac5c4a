// Tests what a query about past runs finds, and the caveats that it reports.
#include <llvm/ADT/StringExtras.h>

#include "audit/review/calls.h"
#include "audit/review/coverage.h"
#include "audit/review/exposure.h"
#include "audit/review/sample_incident.h"
#include "audit/review/store_source.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;

void WithSource(const std::string& store, const std::function<void(Source&)>& use) {
  Must(WithIndex(StorePaths{store}, [&](Index& index) {
    StoreSource source(index);
    use(source);
    return llvm::Error::success();
  }));
}

TEST_CASE("a host path's exposure follows mounts, covers and mounts on top") {
  JsonParser parser;
  const JsonObject start = parser.Parse(R"({"mounts":[
    {"kind":"write","source":"/srv/p","target":"/w"}, {"kind":"tmpfs","target":"/w/cache"},
    {"kind":"hide","target":"/w/.env"}, {"kind":"protect","target":"/w/.git"}]})");
  const auto exposure = [&](const std::string& path) {
    std::string text;
    for (const Exposure& found : FindExposures(start, {path}))
      text +=
          found.host_path + " " + found.seen_as + " " + (found.hidden ? "hidden" : found.access);
    return text;
  };
  CHECK(exposure("/srv/p/a") == "/srv/p/a /w/a write");
  CHECK(exposure("/srv") == "/srv/p /w write");
  CHECK(exposure("/srv/p/.env") == "/srv/p/.env /w/.env hidden");
  CHECK(exposure("/srv/p/.git/config") == "/srv/p/.git/config /w/.git/config read");
  CHECK(exposure("/srv/p/cache/a").empty());
  CHECK(exposure("/srv/p2").empty());
}

TEST_CASE("a host path is looked for as written and with its links followed") {
  const Scratch scratch;
  const std::string file = scratch.Write("real/file", "");
  REQUIRE(::symlink("real", (scratch / "link").c_str()) == 0);
  CHECK(HostNames(scratch / "link//file") == Words{scratch / "link/file", file});
  CHECK(HostNames(scratch / "real/") == Words{scratch / "real"});
}

TEST_CASE("coverage counts the runs that did not observe a subject or lost their events") {
  CHECK(Subjects({.verdicts = {"kill"}}) == Words{"syscall"});
  CHECK(Subjects({.verdicts = {"deny"}, .kinds = {"file"}}) == Words{"file-writes", "file-denied"});
  CHECK(ExplainCoverage({"syscall", "network"}, {{RunState::kFinished, "syscall network", 3},
                                                 {RunState::kUnfinished, "syscall", 2},
                                                 {RunState::kPruned, "syscall network", 1}}) ==
        Words{"not observed in 1 of 6 runs: syscall", "not observed in 3 of 6 runs: network",
              "interrupted, so events may be missing: 2 of 6 runs",
              "pruned, so events are gone: 1 of 6 runs"});
}

TEST_CASE_METHOD(AuditedStore, "nothing was denied is said only if nothing was killed or unseen") {
  RecordRun(store, {}, SampleStart("quiet"));
  RecordRun(store, {SampleEvent("mount", EventVerdict::kKill)}, SampleStart("killed"));
  WithSource(store, [](Source& source) {
    const auto notes = [&](const std::string& policy, const std::string& kind) {
      const Query denials{.runs = {.policy = policy}, .verdicts = {"deny"}, .kinds = {kind}};
      return llvm::join(Must(ExplainAnswer(source, denials, /*any_match=*/false)), "\n");
    };
    CHECK_THAT(notes("quiet", "syscall"), Has("nothing was denied in 1 run"));
    CHECK_THAT(notes("killed", "syscall"), !Has("nothing was denied") && Has("left out: 1 event"));
    CHECK_THAT(notes("quiet", "connect"), Has("cannot tell: this was not observed"));
    CHECK(notes("absent", "syscall") == "no run matches");
  });
}

TEST_CASE_METHOD(AuditedStore, "a call's events are those with its number, wherever they are") {
  const auto mark = [](const std::string& phase, int64_t call) {
    return Event{.kind = EventKind::kLifecycle,
                 .target = "call",
                 .details = {{"phase", phase}},
                 .call = call};
  };
  const auto in = [](int64_t call, const std::string& target) {
    Event event = SampleEvent(target);
    event.call = call;
    return event;
  };
  RecordRun(store, {mark("call", 1), mark("call", 2), in(1, "in first"), in(0, "in none"),
                    mark("call-end", 1), in(2, "in unended"), in(1, "after first")});
  WithSource(store, [](Source& source) {
    const auto targets = [&](const std::string& call) {
      std::string lines;
      Must(
          source.ForEachEvent({.kinds = {"syscall"}, .within = Must(FindCalls(source, {}, {call}))},
                              [&](std::string_view line) {
                                lines.append(line).append("\n");
                                return llvm::Error::success();
                              }));
      return Column(lines, "target");
    };
    CHECK(targets("1") == Words{"in first", "after first"});
    CHECK(targets("2") == Words{"in unended"});
    CHECK(targets("3").empty());
    CHECK_THAT(ErrorText(FindCalls(source, {}, {"0"})), Has("a call's number or a label"));
  });
}

}  // namespace
}  // namespace cordon::audit
