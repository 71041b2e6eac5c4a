#include <fstream>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/json_reader.h"
#include "audit/signing/keys.h"
#include "audit/store/sample_run.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

using Words = std::vector<std::string>;

ProcessResult AuditOf(const std::string& store, Words arguments) {
  arguments.insert(arguments.begin(), "audit");
  return RunCordon(arguments, {.env = {{"CORDON_HOME", store}}});
}

// One field of each line.
Words Column(llvm::StringRef lines, std::string_view field) {
  JsonParser parser;
  Words values;
  for (; !lines.empty(); lines = lines.split('\n').second) {
    values.push_back(parser.Parse(lines.split('\n').first).Bytes(field));
  }
  return values;
}

void Replace(const std::string& path, const std::string& from, const std::string& to) {
  std::string text = Read(path);
  std::ofstream(path) << text.replace(text.find(from), from.size(), to);
}

struct Store {
  ProcessResult Audit(const Words& arguments) const { return AuditOf(store, arguments); }

  Scratch scratch;
  std::string store = scratch / "store";
};

TEST_CASE_METHOD(Store, "query applies each filter") {
  const std::string first = RecordRun(store, {SampleEvent("mount"), SampleEvent("umount2"),
                                              SampleEvent("ptrace", EventVerdict::kKill)});
  RunStart start = SampleStart("builder");
  start.labels = {{"team", "red"}, {"job", "a=b"}};
  RecordRun(store,
            {SampleEvent("getpid", EventVerdict::kAllow),
             {.kind = EventKind::kFile, .verdict = EventVerdict::kDeny, .target = "/w/key.pem"}},
            start);
  const std::vector<std::pair<Words, Words>> cases = {
      {{"--verdict", "deny"}, {"mount", "umount2", "/w/key.pem"}},
      {{"--verdict", "kill,allow"}, {"ptrace", "getpid"}},
      {{"--kind", "file"}, {"/w/key.pem"}},
      {{"--target", "*mount*"}, {"mount", "umount2"}},
      {{"--target", "*.pem"}, {"/w/key.pem"}},
      {{"--target", "/w/**/*.pem"}, {"/w/key.pem"}},
      {{"--run", "last"}, {"", "getpid", "/w/key.pem", ""}},
      {{"--run", first.substr(0, 10), "--verdict", "deny"}, {"mount", "umount2"}},
      {{"--policy", "builder", "--kind", "syscall"}, {"getpid"}},
      {{"--label", "team=blue", "--verdict", "kill"}, {"ptrace"}},
      {{"--label", "team=red", "--label", "job=a=b", "--kind", "syscall"}, {"getpid"}},
      {{"--label", "team=blue", "--label", "job=a=b"}, {}},
      {{"--since", "yesterday", "--until", "now", "--verdict", "kill"}, {"ptrace"}},
      {{"--until", "2h"}, {}},
      {{"--since", "9000-01-01"}, {}},
  };
  for (auto [arguments, targets] : cases) {
    CAPTURE(arguments);
    arguments.insert(arguments.begin(), {"query", "--format", "json"});
    const ProcessResult result = Audit(arguments);
    CHECK(result.status == 0);
    CHECK(Column(result.out, "target") == targets);
  }

  const Words times = Column(Audit({"query", "--format", "json"}).out, "time");
  const Words within = Column(
      Audit({"query", "--format", "json", "--since", times[2], "--until", times[2]}).out, "time");
  CHECK(within == Words(std::ranges::count(times, times[2]), times[2]));
}

TEST_CASE_METHOD(Store, "an empty answer says whether anything was looking") {
  RecordRun(store, {});
  ProcessResult result = Audit({"query", "--verdict", "deny"});
  CHECK(result.out.empty());
  CHECK(result.err ==
        "cordon: nothing was denied in 1 run, of what was observed: syscall\n"
        "cordon: not observed in 1 of 1 run: syscall-trap, exec, file, dns, connect, http\n");
  CHECK(Audit({"query", "--verdict", "deny", "--kind", "file"}).err ==
        "cordon: cannot tell: this was not observed\n"
        "cordon: not observed in 1 of 1 run: file\n");
  CHECK_THAT(Audit({"query", "--target", "read"}).err, Has("only if the policy says 'log'"));
  CHECK(Audit({"query", "--policy", "none"}).err == "cordon: no run matches\n");

  RunStart start = SampleStart();
  start.observed.emplace_back("syscall-trap");
  RecordRun(store, {SampleEvent("ptrace", EventVerdict::kKill)}, start);
  result = Audit({"query", "--verdict", "deny", "--kind", "syscall"});
  CHECK_THAT(result.err, !Has("nothing was denied") && Has("--verdict deny,kill") &&
                             Has("not observed in 1 of 2 runs: syscall-trap\n"));
}

TEST_CASE_METHOD(Store, "a query that cannot read a journal is not an empty answer") {
  const std::string id = RecordRun(store);
  const RunPaths run = FindRunFolder(store, id);
  SECTION("damaged") { Replace(run.Journal(), "\"mount\"", "\"mount"); }
  SECTION("removed") { fs::remove_all(run.folder); }
  const ProcessResult result = Audit({"query", "--verdict", "deny", "--policy", "agent"});
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Has("incomplete") && Has(id) && !Has("nothing was denied"));
}

TEST_CASE_METHOD(Store, "runs tells finished, running and unfinished apart") {
  const std::string finished = RecordRun(store, {SampleEvent("mount", EventVerdict::kDeny, 70)});
  const std::string crashed = Must(Recorder::Begin(store, SampleStart()))->run_id();
  const auto running = Must(Recorder::Begin(store, SampleStart()));
  const std::string json = Audit({"runs", "--format", "json"}).out;
  CHECK(Column(json, "run") == Words{finished, crashed, running->run_id()});
  CHECK(Column(json, "state") == Words{"finished", "unfinished", "running"});
  CHECK_THAT(Audit({"runs", "--run", finished}).out,
             Has("Z  agent   exited   3       70      sh -c 'make test'\n"));
  CHECK_THAT(Audit({"query"}).err, Has("still running: 1 of 3") && Has("may be missing: 1 of 3"));

  const ProcessResult strict = Audit({"verify"});
  CHECK(strict.status == 1);
  CHECK_THAT(strict.out, Has(crashed + ": unfinished") && Has(running->run_id() + ": running"));
  CHECK(Audit({"verify", "--allow-unfinished"}).status == 0);
  CHECK(Audit({"verify", finished}).status == 0);
}

TEST_CASE_METHOD(Store, "verify names the run whose journal changed") {
  const std::string changed = RecordRun(store);
  const std::string intact = RecordRun(store);
  CHECK_THAT(Audit({"verify"}).out, Has("ok: 2 runs verified (6 events"));
  Replace(FindRunFolder(store, changed).Journal(), "mount\"", "mounT\"");
  const ProcessResult text = Audit({"verify", "--allow-unfinished"});
  CHECK(text.status == 1);
  CHECK_THAT(text.out, Has("run " + changed + ": failed") && !Has(intact));
  const ProcessResult json = Audit({"verify", "--format", "json"});
  CHECK(json.status == 1);
  CHECK_THAT(json.out,
             Has(R"({"ok":false,)") && Has(changed + R"(","events":3,"status":"failed")"));
  CHECK(Audit({"verify", "last"}).status == 0);
}

TEST_CASE_METHOD(Store, "a pinned key catches a store that was signed anew") {
  RecordRun(store);
  const std::string pinned = scratch.Write("pinned.pub", Read(store + "/keys/signing.pub"));
  fs::remove(store + "/keys/signing.pub");
  CHECK(Audit({"verify"}).status == 1);
  CHECK(Audit({"verify", "--key", pinned}).status == 0);
  fs::remove_all(store);
  RecordRun(store);
  CHECK(Audit({"verify"}).status == 0);
  CHECK(Audit({"verify", "--key", pinned}).status == 1);
}

TEST_CASE_METHOD(Store, "an absent store is an error, and is not made") {
  for (const char* const command : {"runs", "query", "verify"}) {
    const ProcessResult result = Audit({command});
    CHECK(result.status == 2);
    CHECK_THAT(result.err, Has("there is no store at"));
    CHECK(!fs::exists(store));
  }
}

TEST_CASE_METHOD(Store, "wrong usage of audit is named") {
  Words ids;
  while (ids.size() < 17) ids.push_back(RecordRun(store, {}).substr(0, 1));
  std::ranges::sort(ids);
  const std::vector<std::pair<Words, std::string>> cases = {
      {{"query", "--run", *std::ranges::adjacent_find(ids)}, "more than one run"},
      {{"query", "--run", "../x"}, "no run's id starts with"},
      {{"query", "--kind", "sycall"}, "unknown kind 'sycall'"},
      {{"query", "--verdict", "denied"}, "the verdicts are allow, deny, kill"},
      {{"query", "--label", "team"}, "K=V"},
      {{"runs", "--since", "lately"}, "is not a time"},
      {{"runs", "--since", "1h", "--until", "2h"}, "earlier than"},
      {{"verify", "nope"}, "no run's id starts with"},
      {{"verify", "--key", ""}, "--key: the value is empty"},
      {{"verify", "--key", store + "/keys/signing.key"}, "is not an Ed25519 public key"},
  };
  for (const auto& [arguments, message] : cases) {
    CAPTURE(arguments);
    const ProcessResult result = Audit(arguments);
    CHECK(result.status == 2);
    CHECK_THAT(result.err, Has(message));
  }
}

TEST_CASE_METHOD(Store, "E4: hostile bytes stay text in tables and JSON") {
  const std::string hostile = "a\n\x1b[2J\xff%s";
  RunStart start = SampleStart();
  start.command = {hostile};
  start.labels = {{hostile, hostile}};
  RecordRun(store, {SampleEvent(hostile)}, start);
  const std::string label = hostile + "=" + hostile;
  for (const char* const command : {"runs", "query"}) {
    const Words filter = {command, "--label", label};
    CHECK_THAT(Audit(filter).out, Has(R"(a\n\x1b[2J\xff%s)") && !Has("\x1b") && !Has("\xff"));
    CHECK_THAT(Audit({command, "--format", "json"}).out,
               Has("_base64") && !Has("\x1b") && !Has("\xff"));
  }
  CHECK(Column(Audit({"query", "--format", "json", "--target", "a?*\xff*"}).out, "target") ==
        Words{hostile});
  CHECK(Audit({"verify"}).status == 0);
}

TEST_CASE_METHOD(Store, "openssl alone verifies a record, by the commands in the manual") {
  if (!IsOnPath("openssl")) CORDON_SKIP("openssl is not installed");
  const std::string manual = Read(SourcePath("docs/audit.md"));
  const std::string script = llvm::StringRef(manual)
                                 .split("### With openssl")
                                 .second.split("```sh\n")
                                 .second.split("```")
                                 .first.str();
  const RunPaths run = FindRunFolder(store, RecordRun(store));
  const auto verify = [&] {
    return Run({"sh", "-c", script},
               {.cwd = scratch.path(),
                .env = {{"RUN", run.folder}, {"KEY", store + "/keys/signing.pub"}}});
  };
  const ProcessResult intact = verify();
  CHECK(intact.status == 0);
  CHECK(intact.out == "Signature Verified Successfully\nThe journal matches\n");

  SECTION("journal") { Replace(run.Journal(), "mount\"", "mounT\""); }
  SECTION("record") { Replace(run.Record(), R"("payload":"eyJf)", R"("payload":"eyJg)"); }
  SECTION("key") { scratch.Write("store/keys/signing.pub", SigningKey::Generate().Public().Pem()); }
  const ProcessResult changed = verify();
  CHECK(changed.status != 0);
  CHECK_THAT(changed.out, !Has("The journal matches"));
}

TEST_CASE("the stored example of format 1 still verifies and answers") {
  const std::string store = SourcePath("testdata/stores/v1");
  CHECK_THAT(AuditOf(store, {"verify", "--allow-unfinished"}).out,
             Has("ok: 2 runs verified, 1 run unfinished (10 events"));
  CHECK(Column(AuditOf(store, {"runs", "--format", "json"}).out, "state") ==
        Words{"finished", "unfinished", "finished"});
  CHECK(Column(AuditOf(store, {"query", "--verdict", "deny,kill", "--format", "json"}).out,
               "target") == Words{"mount", "unshare", "ptrace", "bpf", "keyctl"});
}

}  // namespace
}  // namespace cordon::audit
