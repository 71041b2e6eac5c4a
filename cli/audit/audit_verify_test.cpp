// `audit verify`, `audit bundle`, `audit prune` and `key`.
#include "audit/index/index.h"
#include "audit/verify/sample_store.h"
#include "runtime-enforcer/testing/site.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

struct Store : SampleStore {
  ProcessResult Cordon(const Words& arguments) const {
    return RunCordon(arguments, {.cwd = scratch.path(), .env = {{"CORDON_HOME", paths.root}}});
  }

  ProcessResult Audit(Words arguments) const {
    arguments.insert(arguments.begin(), "audit");
    return Cordon(arguments);
  }
};

TEST_CASE_METHOD(Store, "verify names the run whose journal changed") {
  const std::string changed = RecordRun(paths.root);
  const std::string intact = RecordRun(paths.root);
  CHECK_THAT(Audit({"verify"}).out, Has("ok: 2 runs verified (6 events"));
  Replace(Folder(changed).Journal(), "mount\"", "mounT\"");
  const ProcessResult text = Audit({"verify", "--allow-unfinished"});
  CHECK(text.status == 1);
  CHECK_THAT(text.out, Has("run " + changed + ": failed") && Has("line 2 of its") && !Has(intact));
  const ProcessResult json = Audit({"verify", "--format", "json"});
  CHECK(json.status == 1);
  CHECK_THAT(json.out,
             Has(R"({"ok":false,)") && Has(changed + R"(","events":3,"status":"failed")"));
  CHECK(Audit({"verify", "last"}).status == 0);
}

TEST_CASE_METHOD(Store, "verify names the run that the index lies about") {
  const std::string id = RecordRun(paths.root, {SampleEvent("made_up_call")});
  REQUIRE(Audit({"query"}).status == 0);
  CHECK(Audit({"verify"}).status == 0);
  std::string index = Read(IndexPath(paths));
  for (size_t at = 0; (at = index.find("made_up_call", at)) != std::string::npos;)
    index[at + 11] = 'x';
  Put(IndexPath(paths), index);
  const ProcessResult result = Audit({"verify", "--allow-unfinished"});
  CHECK(result.status == 1);
  CHECK_THAT(result.out, Has("index: failed: run " + id) && Has("FAILED: 1 run verified"));
}

TEST_CASE("a run stops when the disk fills, and what it wrote is not taken for tampering") {
  const Site site = Site::ForEachUser();
  site.Policy("audit { files all }");
  site.Write("full.sh", R"sh(
    mkdir disk && mount -t tmpfs -o size=1m none disk && export CORDON_HOME=$PWD/disk || exit 77
    "$1" run -p p.cordon -- true
    "$1" run -p p.cordon -- sh -c 'i=0; while :; do : > /tmp/$((i += 1)); rm /tmp/$i; done'
    echo "filling $?"
    "$1" run -p p.cordon -- echo started
    echo "full $?"
    "$1" audit verify --allow-unfinished)sh");
  const ProcessResult result = site.Script("unshare -Urm sh full.sh \"$0\"");
  if (result.status == 77) CORDON_SKIP("no tmpfs in a user namespace");
  CHECK_THAT(result.out,
             Has("filling 125\nfull 125\n") && Has("ok: 1 run verified, 1 run unfinished"));
  CHECK_THAT(result.err, Has("events.jsonl': No space left on device"));
}

TEST_CASE_METHOD(Store, "an unfinished run passes only when that is asked for") {
  BeginBursts(1);
  CHECK(Audit({"verify"}).status == 1);
  CHECK(Audit({"verify", "--allow-unfinished"}).status == 0);
}

TEST_CASE_METHOD(Store, "a pinned key outlasts a rotation, and catches a store signed anew") {
  const std::string pem = Cordon({"key", "show"}).out;
  scratch.Write("pinned.pub", pem);
  const std::string first = Key().Id();
  RecordRun(paths.root);
  CHECK(Cordon({"key", "generate", "-o", "own"}).status == 0);
  CHECK(fs::status(scratch / "own.key").permissions() == fs::perms{0600});
  CHECK_THAT(Cordon({"key", "generate", "-o", "own"}).err, Has("File exists"));
  CHECK_THAT(Cordon({"key", "rotate", "--to", "own.key"}).out, Has("retired " + first));
  CHECK_THAT(Cordon({"key", "rotate", "--to", "own.key"}).err, Has("is or was the store's key"));
  CHECK(Cordon({"key", "show"}).out == Read(scratch / "own.pub"));
  CHECK(Cordon({"key", "show", first.substr(0, 8)}).out == pem);
  CHECK_THAT(Cordon({"key", "list"}).out,
             Has(first + "  retired 2") && Has(Key().Id() + "  in use"));
  RecordRun(paths.root);

  fs::remove(paths.PublicKey());
  CHECK(Audit({"verify"}).status == 1);
  CHECK(Audit({"verify", "--key", "pinned.pub"}).status == 0);
  fs::remove_all(paths.root);
  RecordRun(paths.root);
  CHECK(Audit({"verify"}).status == 0);
  CHECK(Audit({"verify", "--key", "pinned.pub"}).status == 1);
}

TEST_CASE_METHOD(Store, "a file of checkpoints is read in each form, and never passed over") {
  RecordRun(paths.root);
  const std::string first = Read(paths.Checkpoint());
  RecordRun(paths.root);
  const std::string second = Read(paths.Checkpoint());
  std::string message = R"(Jan 1 host cordon: {"type":"checkpoint","checkpoint":")";
  for (const char c : second) message += c == '\n' ? "\\n" : std::string(1, c);
  const auto check = [&](const std::string& content) {
    return Audit({"verify", "--checkpoint", scratch.Write("held", content)});
  };
  CHECK_THAT(check(first + "\n" + second + "\n").out, Has("ok: ") && Has("2 held checkpoints"));
  CHECK(check("\xef\xbb\xbf" + llvm::join(llvm::split(first, '\n'), " \r\n")).status == 0);
  CHECK_THAT(check("{\"type\":\"alert\"}\n" + message + "\"}\n").out, Has("1 held checkpoint)"));
  const ProcessResult mixed = check(message + "\"}\n" + first);
  CHECK(mixed.status == 2);
  CHECK_THAT(mixed.err, Has("line 6 signs a copied checkpoint among a sink's messages"));
  for (const std::string& damaged : {std::string(), message, first + second.substr(0, 50),
                                     std::string("{}"), std::string("hello\n")}) {
    CAPTURE(damaged);
    CHECK(check(damaged).status == 2);
  }
}

TEST_CASE_METHOD(Store, "wrong usage is named, and an empty value is not taken for none") {
  CHECK_THAT(Audit({"verify"}).err, Has("there is no store at"));
  RecordRun(paths.root);
  for (const Words& line : std::vector<Words>{{"audit", "verify", "--key", ""},
                                              {"audit", "verify", "--checkpoint", ""},
                                              {"audit", "verify", "--bundle", ""},
                                              {"audit", "verify", "--bundle", "."},
                                              {"audit", "verify", "zz"},
                                              {"audit", "bundle", "last", "-o", "."},
                                              {"audit", "prune"},
                                              {"audit", "prune", "--before", ""},
                                              {"key", "rotate", "--to", ""},
                                              {"key", "generate", "-o", ""},
                                              {"key", "show", "zz"}}) {
    CAPTURE(line);
    CHECK(Cordon(line).status == 2);
  }
}

TEST_CASE_METHOD(Store, "a bundle verifies where there is no store") {
  const std::string changed = RecordRun(paths.root);
  Replace(Folder(changed).Journal(), "mount\"", "mounT\"");
  RecordRun(paths.root);
  CHECK(Audit({"bundle", changed, "-o", "out"}).status == 1);
  CHECK(Audit({"bundle", "last", "-o", "out/"}).status == 0);
  fs::rename(paths.PublicKey(), scratch / "key.pub");
  fs::remove_all(paths.root);
  const Words verify = {"verify", "--bundle", "out", "--key", "key.pub"};
  CHECK_THAT(Audit(verify).out, Has("ok: 1 run verified (3 events"));
  Replace(scratch / "out/events.jsonl", "mount\"", "mounT\"");
  CHECK(Audit(verify).status == 1);
}

TEST_CASE_METHOD(Store, "a pruned store verifies") {
  RecordRun(paths.root);
  REQUIRE(Audit({"query"}).status == 0);
  CHECK_THAT(Audit({"prune", "--before", "1d"}).out, Has("pruned 0 journals"));
  CHECK_THAT(Audit({"prune", "--before", "2999-01-01", "--dry-run"}).out, Has("would prune 1"));
  CHECK_THAT(Audit({"prune", "--before", "2999-01-01"}).out, Has("pruned 1 journal (3 events"));
  CHECK(!Exists(IndexPath(paths)));
  RecordRun(paths.root);
  REQUIRE(Audit({"query"}).status == 0);
  CHECK_THAT(Audit({"verify"}).out, Has("ok: 1 run verified, 1 run pruned"));
}

void CheckByTheManual(const std::string& tool) {
  const Store store;
  const std::string manual = Read(SourcePath("docs/guides/evidence.md"));
  const llvm::StringRef section = llvm::StringRef(manual).split("### With " + tool).second;
  const std::string script = section.split("```sh\n").second.split("```").first.str();
  REQUIRE_THAT(script, Has(tool));
  const RunPaths run = store.Folder(RecordRun(store.paths.root));
  const ProcessOptions options{
      .cwd = store.scratch.path(),
      .env = {
          {"RUN", run.folder}, {"KEY", store.paths.PublicKey()}, {"HOME", store.scratch.path()}}};
  const ProcessResult intact = Run({"sh", "-c", script}, options);
  CAPTURE(intact.err);
  CHECK(intact.status == 0);

  SECTION("journal") { Replace(run.Journal(), "mount\"", "mounT\""); }
  SECTION("record") { Replace(run.Record(), R"("payload":"eyJf)", R"("payload":"eyJg)"); }
  SECTION("key") { Put(store.paths.PublicKey(), SigningKey::Generate().Public().Pem()); }
  CHECK(Run({"sh", "-c", script}, options).status != 0);
}

TEST_CASE("openssl verifies a record, by the commands in the manual") {
  if (!IsOnPath("openssl")) CORDON_SKIP("openssl is not installed");
  CheckByTheManual("openssl");
}

TEST_CASE("cosign verifies a record, by the command in the manual") {
  if (!IsOnPath("cosign")) CORDON_SKIP("cosign is not installed");
  CheckByTheManual("cosign");
}

TEST_CASE_METHOD(Store, "the stored examples still verify") {
  paths.root = SourcePath("testdata/stores/v1");
  CHECK_THAT(Audit({"verify", "--allow-unfinished"}).out,
             Has("ok: 2 runs verified, 1 run unfinished (10 events"));
  const std::string first_key = SourcePath("testdata/stores/v1-first-key.pub");
  paths.root = SourcePath("testdata/stores/v1-rotated");
  CHECK_THAT(Audit({"verify", "--allow-unfinished", "--key", first_key}).out,
             Has("ok: 2 runs verified, 1 run pruned, 1 run unfinished (13 events") &&
                 Has("3 of its 4 events are signed"));
  CHECK_THAT(
      Audit({"verify", "--bundle", SourcePath("testdata/stores/v1-bundle"), "--key", first_key})
          .out,
      Has("ok: 1 run verified (6 events"));
}

}  // namespace
}  // namespace cordon::audit
