#include <sys/utsname.h>

#include <cstdlib>

#include "audit/journal/json_reader.h"
#include "audit/signing/bundle.h"
#include "audit/store/key_files.h"
#include "audit/store/sample_run.h"
#include "support/testing/scratch.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

TEST_CASE("the record holds the facts of the run") {
  const Scratch scratch;
  const StorePaths store{scratch.path()};
  const std::string id =
      RecordRun(store.root, {SampleEvent("mount", EventVerdict::kDeny, 40), SampleEvent("bpf"),
                             SampleEvent("ptrace", EventVerdict::kKill)});
  const RunPaths run = FindRunFolder(store.root, id);
  JsonParser parser;
  const JsonObject statement = parser.Parse(
      Must(VerifiedStatement::Open(Read(run.Record()), Must(LoadPublicKey(store.PublicKey()))))
          .json());
  CHECK(statement.Text("predicateType") == "urn:cordon:execution-record:v1");
  CHECK(statement.Objects("subject").at(0).Json() ==
        R"({"name":"events.jsonl","digest":{"sha256":")" + Sha256Hex(Read(run.Journal())) + "\"}}");

  const JsonObject facts = statement.Object("predicate");
  const RunStart start = SampleStart();
  utsname host;
  REQUIRE(::uname(&host) == 0);
  CHECK(facts.Text("run") == id);
  CHECK(run.folder == store.Run(DateOf(facts.Text("started")), id).folder);
  CHECK(!facts.Text("finished").empty());
  CHECK(Read(store.Policy(facts.Object("policy").Bytes("digest"))) == start.policy_json);
  CHECK(facts.Object("plan").Text("digest") == start.plan_digest);
  CHECK(facts.Object("policy_git").Json() ==
        R"({"commit":")" + std::string(40, 'a') + R"(","modified":true})");
  CHECK(
      facts.Objects("mounts").at(0).Json() ==
      R"({"kind":"write","source":"/srv/project","target":"/workspace","rule":"agent.cordon:4"})");
  CHECK(facts.Strings("command") == start.command);
  CHECK(facts.Object("executable").Text("digest") == Sha256Hex("sh"));
  CHECK(facts.Object("user").Number("uid") == ::getuid());
  CHECK(facts.Object("host").Text("name") == host.nodename);
  CHECK(facts.Object("host").Text("kernel") == host.release);
  CHECK(facts.Object("places").Text("cwd") == fs::current_path());
  CHECK(facts.Text("isolation") == "namespace");
  CHECK(facts.Strings("accepted_missing") == start.accepted_missing);
  CHECK(facts.Strings("observed") == start.observed);
  CHECK(facts.StringMap("mechanisms") == start.mechanisms);
  CHECK(facts.StringMap("labels") == start.labels);
  CHECK(facts.Object("outcome").Json() == R"({"kind":"exited","status":3})");
  CHECK(facts.Object("resources").Json() ==
        R"({"user_cpu_us":1200,"system_cpu_us":3400,"max_rss_bytes":5600})");
  CHECK(facts.Object("counts").Json() ==
        R"({"verdicts":{"allow":0,"deny":41,"kill":1},"kinds":{"syscall":42}})");
  CHECK(facts.Object("journal").Number("events") == 5);
}

TEST_CASE("the record lists each policy, and a bounded part of an overlay's changes") {
  const Scratch scratch;
  const StorePaths store{scratch.path()};
  RunStart start = SampleStart();
  start.bundle = {"b1", "5e", "c0"};
  start.root_image_digest = "1a";
  RunEnd end = SampleEnd();
  end.outcome.kind = OutcomeKind::kOutOfMemory;
  end.resources = {.peak_memory_bytes = 1, .peak_pids = 2, .read_bytes = 3, .written_bytes = 0};
  end.changes.emplace(5000, ChangeFacts{"/workspace", "a\nb", "added", Sha256Hex("a")});
  const auto recorder = Must(Recorder::Begin(store.root, start));
  Must(recorder->Append(SampleEvent("mount")));
  Must(recorder->Reload({"second", "{}"}));
  Must(recorder->Finish(end));

  const RunPaths run = FindRunFolder(store.root, recorder->run_id());
  CHECK(Read(run.Record()).size() < 100000);
  JsonParser parser;
  const PublicKey key = Must(LoadPublicKey(store.PublicKey()));
  const JsonObject facts =
      parser.Parse(Must(VerifiedStatement::Open(Read(run.Record()), key)).json())
          .Object("predicate");
  CHECK(facts.Object("bundle").Json() == R"({"digest":"b1","signer":"5e","commit":"c0"})");
  CHECK(facts.Object("root_image").Text("digest") == "1a");
  CHECK(facts.Object("outcome").Text("kind") == "out-of-memory");
  CHECK_THAT(facts.Object("resources").Json(),
             Has(R"("peak_memory_bytes":1,"peak_pids":2,"read_bytes":3,"written_bytes":0})"));
  const std::vector<JsonObject> policies = facts.Objects("policies");
  REQUIRE(policies.size() == 2);
  CHECK(policies[0].Text("since") == facts.Text("started"));
  CHECK(policies[1].Number("seq") == 2);
  CHECK(Read(store.Policy(policies[1].Bytes("digest"))) == "{}");
  const JsonObject changes = facts.Object("changes");
  CHECK(changes.Number("count") == 5000);
  CHECK(changes.Text("digest") == Sha256Hex(Read(run.Changes())));
  CHECK(changes.Objects("first").back().Text("path") == "a\nb");
}

TEST_CASE("the store is found by the environment, and is private") {
  const Scratch scratch;
  ::unsetenv("CORDON_HOME");
  ::setenv("XDG_STATE_HOME", "relative", 1);
  ::setenv("HOME", scratch.path().c_str(), 1);
  CHECK(Must(PrepareStore()) == scratch / ".local/state/cordon");
  ::setenv("XDG_STATE_HOME", (scratch / "state").c_str(), 1);
  CHECK(Must(PrepareStore()) == scratch / "state/cordon");

  const std::string store = scratch / "made-by-hand";
  fs::create_directory(store);
  fs::permissions(store, fs::perms::all);
  ::setenv("CORDON_HOME", store.c_str(), 1);
  CHECK(Must(PrepareStore()) == store);
  CHECK(fs::status(store).permissions() == fs::perms::owner_all);
  RecordRun(store);
  for (const auto& entry : fs::recursive_directory_iterator(store)) {
    CAPTURE(entry.path());
    const bool shared = (entry.status().permissions() & ~fs::perms::owner_all) != fs::perms::none;
    CHECK((!shared || entry.path().filename() == "signing.pub"));
  }
}

TEST_CASE("another user's store is refused") {
  if (::geteuid() != 0) CORDON_SKIP("giving a folder away needs root");
  const Scratch scratch;
  REQUIRE(::chown(scratch.path().c_str(), 4242, 4242) == 0);
  ::setenv("CORDON_HOME", scratch.path().c_str(), 1);
  CHECK_THAT(ErrorText(PrepareStore()), Has("belongs to another user"));
}

TEST_CASE("a key is never replaced silently") {
  const Scratch scratch;
  const StorePaths store{scratch.path()};
  const std::string published = Must(LoadOrCreateKey(store)).Public().Pem();
  fs::remove(store.PublicKey());
  Must(LoadOrCreateKey(store));
  CHECK(Read(store.PublicKey()) == published);

  scratch.Write("keys/signing.key", SigningKey::Generate().Pem());
  CHECK_THAT(ErrorText(LoadOrCreateKey(store)), Has("is not the public half"));
  scratch.Write("keys/signing.key", "");
  CHECK_THAT(ErrorText(LoadOrCreateKey(store)), Has("Ed25519 private key"));
  fs::remove(store.PrivateKey());
  CHECK_THAT(ErrorText(LoadOrCreateKey(store)), Has("is missing"));
}

TEST_CASE("a reserved run is in the store only once it has been entered") {
  const Scratch scratch;
  const StorePaths store{scratch.path()};
  RunStart start = SampleStart();
  const auto unused = Must(Recorder::Reserve(store.root, start));
  const std::vector<Event> flood(300, SampleEvent("mount"));
  CHECK_THAT(ErrorText(unused->Append(flood)), Has("before it was used"));
  Must(unused->Finish(SampleEnd()));
  const auto used = Must(Recorder::Reserve(store.root, start));
  Must(used->Append(SampleEvent("bpf")));
  for (const std::string& path : {store.Ledger(), store.Policies(), store.root + "/runs"})
    CHECK_FALSE(fs::exists(path));

  start.labels["added"] = "later";
  Must(used->Enter(start));
  Must(used->Finish(SampleEnd()));
  CHECK_THAT(Read(FindRunFolder(store.root, used->run_id()).Journal()),
             Has(R"("added":"later")") && Has(R"("target":"bpf")"));
}

}  // namespace
}  // namespace cordon::audit
