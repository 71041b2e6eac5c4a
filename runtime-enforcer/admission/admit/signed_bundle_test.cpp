#include "runtime-enforcer/admission/admit/signed_bundle.h"

#include <filesystem>
#include <list>
#include <thread>

#include "audit/signing/bundle.h"
#include "compiler/check/load.h"
#include "runtime-enforcer/testing/site.h"
#include "support/sha256.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ErrorText;
using testing::Has;
using testing::Must;
using testing::ProcessResult;
using testing::Read;
using testing::Site;

const std::string kCommit(40, 'c');

ProcessResult Compile(const Site& site, const std::string& body, const std::string& folder) {
  site.Policy(body);
  return site.Cordon({"compile", "p.cordon", "--target", "bpf", "-o", folder});
}

// Leaves the bundle "out", signed by ci.key.
audit::SigningKey Publish(const Site& site, const std::string& body = "") {
  audit::SigningKey key = audit::SigningKey::Generate();
  fs::permissions(site.Write("ci.key", key.Pem()), fs::perms(0600));
  site.Write("ci.pub", key.Public().Pem());
  REQUIRE(Compile(site, body, "out").status == 0);
  const ProcessResult result =
      site.Cordon({"sign", "out", "--key", "ci.key", "--commit", kCommit, "--expires", "1d"});
  INFO(result.err);
  REQUIRE(result.status == 0);
  return key;
}

ProcessResult RunTrusting(const Site& site, const std::string& script = "echo ran") {
  return site.Cordon({"run", "-p", "out", "--trust", "ci.pub", "--", "sh", "-c", script});
}

void CheckRefused(const Site& site, const std::string& why) {
  const ProcessResult verified = site.Cordon({"verify", "out", "--trust", "ci.pub"});
  CHECK(verified.status == 1);
  CHECK_THAT(verified.err, Has(why));
  const ProcessResult run = RunTrusting(site);
  CHECK(run.status == 125);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has(why));
}

TEST_CASE("a bundle that the store remembers is refused once anything about it changes") {
  struct Change {
    std::string script;
    std::string why;
  };
  const std::vector<Change> changes = {
      {"printf x | dd of=out/policy.json conv=notrunc", "its digest is not the one"},
      {"touch out/bpf/extra", "is not in the manifest"},
      {"rm out/signature.json", "it is not signed"},
      {"$0 key generate -o other && cp other.pub ci.pub", "not by a trusted key"},
      {"sleep 5", "its signature expired"}};
  std::list<Site> sites;
  for (size_t i = 0; i < changes.size(); ++i) Publish(sites.emplace_back(Site::ForThisUser()));
  REQUIRE(sites.back().Cordon({"sign", "out", "--key", "ci.key", "--expires", "8s"}).status == 0);
  // The store remembers only files that are a few seconds old.
  std::this_thread::sleep_for(3100ms);
  for (const Site& site : sites) {
    // The first run makes the store.
    for (int run = 0; run < 2; ++run) REQUIRE(RunTrusting(site).out == "ran\n");
    REQUIRE(site.Script("ls ../store/cache/policy-*").status == 0);
  }
  auto site = sites.begin();
  for (const auto& [script, why] : changes) {
    CAPTURE(script);
    REQUIRE(site->Script(script).status == 0);
    CheckRefused(*site++, why);
  }
}

TEST_CASE("a signed bundle verifies and runs, and the record names it") {
  const Site site = Site::ForEachUser();
  const std::string signer = Hex(Publish(site).Public().Fingerprint());
  const std::string digest = Sha256Hex(Read(site / "out/manifest.json"));
  const ProcessResult verified =
      site.Cordon({"verify", "out/", "--trust", "ci.pub", "--format", "json"});
  CHECK(verified.status == 0);
  CHECK_THAT(verified.out,
             Has(R"({"ok":true,"digest":")" + digest + R"(","signer":")" + signer) && Has(kCommit));

  CHECK(RunTrusting(site).out == "ran\n");
  CHECK(site.Record("/bundle/digest") == digest);
  CHECK(site.Record("/bundle/signer") == signer);
  CHECK(site.Record("/bundle/commit") == kCommit);

  // Without --trust the signature is not checked, and the record does not claim that it was.
  CHECK(site.Cordon({"run", "-p", "out", "--", "true"}).status == 0);
  CHECK(site.Record("/bundle/digest") == digest);
  CHECK(site.Record("/bundle/signer") == "null");
}

TEST_CASE("a bundle that is not what the key signed neither verifies nor runs") {
  const Site site = Site::ForEachUser();
  const audit::SigningKey key = Publish(site);
  const std::string signature = Read(site / "out/signature.json");
  SECTION("a changed file") {
    const std::string name = GENERATE("bpf/seccomp.bpf", "policy.json", "manifest.json");
    site.Write("out/" + name, Read(site / ("out/" + name)) + " ");
    CheckRefused(site, name);
  }
  SECTION("an added file") {
    site.Write("out/cgroup/cgroup.json", "{}");
    CheckRefused(site, "'out/cgroup/cgroup.json' is not in the manifest");
  }
  SECTION("compiled again") {
    REQUIRE(Compile(site, "env { pass A }", "out").status == 0);
    CheckRefused(site, "it is not signed");
    site.Write("out/signature.json", signature);
    CheckRefused(site, "manifest.json");
  }
  SECTION("another key") {
    REQUIRE(site.Cordon({"sign", "out"}).status == 0);
    CHECK(site.Cordon({"verify", "out"}).status == 0);
    CheckRefused(site, "not by a trusted key");
  }
  SECTION("a statement of another type") {
    site.Write("out/signature.json",
               audit::SignBundle(R"({"predicateType":"urn:cordon:execution-record:v1",)"
                                 R"("subject":[{"digest":{"sha256":")" +
                                     Sha256Hex(Read(site / "out/manifest.json")) + R"("}}]})",
                                 key));
    CheckRefused(site, "does not sign a policy's bundle");
  }
  SECTION("expired") {
    Must(SignFolder(site / "out", key, {.expires = audit::FormatTime(audit::Now() - 1s)},
                    audit::Now() - 1h));
    CheckRefused(site, "its signature expired at");
  }
  SECTION("a policy file in its place") {
    fs::remove_all(site / "out");
    site.Write("out", Read(site / "p.cordon"));
    CheckRefused(site, "only a bundle has a signature");
  }
}

TEST_CASE("an expiry counts forward from now, and is never in the past") {
  const audit::Time now = std::chrono::sys_days(2030y / 1 / 1);
  CHECK(Must(ParseExpiry("1d12h", now)) == "2030-01-02T12:00:00.000000Z");
  CHECK_THAT(ErrorText(ParseExpiry("2h ago", now)), Has("is not in the future"));
  CHECK_THAT(ErrorText(ParseExpiry("9999w", now)), Has("the limit is 100 years"));
}

TEST_CASE("a bundle that is swapped once its signature was checked is not loaded") {
  const Site site = Site::ForEachUser();
  const audit::PublicKey key = Publish(site).Public();
  const LoadOptions options{
      .manifest_sha256 =
          Must(OpenSignature(site / "out", {&key, 1}, audit::Now())).manifest_digest};
  CHECK(Must(LoadPolicy(site / "out", options)).policy);
  REQUIRE(Compile(site, "env { pass A }", "out").status == 0);
  CHECK_THAT(ErrorText(LoadPolicy(site / "out", options)), Has("manifest.json"));
  CHECK_FALSE(ErrorText(LoadPolicy(site / "p.cordon", options)).empty());
}

TEST_CASE("a workload cannot replace the key or the signature that admitted it") {
  const Site site = Site::ForEachUser();
  Publish(site, R"(workdir "/w"; mounts { write "." at "/w" })");
  CHECK(RunTrusting(site,
                    "for f in ci.pub out/signature.json new; do"
                    " (echo > $f) 2>/dev/null && echo $f; done")
            .out == "new\n");
}

TEST_CASE("a reload needs the signature that the run needed") {
  const Site site = Site::ForEachUser();
  Publish(site, R"(network { allow "a.example.com" })");
  const testing::Process run({site.Outside("cordon"), "run", "-p", "out", "--trust", "ci.pub", "--",
                              "sh", "-c", "echo up; exec sleep 100"},
                             site.options);
  REQUIRE(testing::Eventually([&] { return run.OutputSoFar() == "up\n"; }));
  REQUIRE(Compile(site, R"(network { allow "b.example.com" })", "next").status == 0);
  const auto reload = [&] {
    // From a folder that has another key under the same name.
    return site.Script("cd other; \"$0\" reload last -p " + site / "next");
  };
  const audit::SigningKey other = audit::SigningKey::Generate();
  site.Write("other/ci.pub", other.Public().Pem());
  CHECK_THAT(reload().err, Has("it is not signed"));
  Must(SignFolder(site / "next", other, {}, audit::Now()));
  CHECK_THAT(reload().err, Has("not by a trusted key"));
  REQUIRE(site.Cordon({"sign", "next", "--key", "ci.key"}).status == 0);
  const ProcessResult accepted = reload();
  INFO(accepted.err);
  CHECK(accepted.status == 0);
}

TEST_CASE("cosign accepts a bundle's signature") {
  if (!testing::IsOnPath("cosign")) CORDON_SKIP("cosign is not on PATH");
  const Site site = Site::ForEachUser();
  Publish(site);
  const auto cosign = [&](const std::string& file) {
    return testing::Run(
        {"cosign", "verify-blob-attestation", "--bundle", "out/signature.json", "--key", "ci.pub",
         "--insecure-ignore-tlog", "--type", "urn:cordon:policy-bundle:v1", file},
        {.cwd = site.options.cwd});
  };
  const ProcessResult result = cosign("out/manifest.json");
  INFO(result.err);
  CHECK(result.status == 0);
  CHECK(cosign("out/policy.json").status != 0);
}

TEST_CASE("an expiry is a duration or a time, and lies in the future") {
  const audit::Time now = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);
  CHECK(Must(ParseExpiry("30d", now)) == "2030-01-31T00:00:00.000000Z");
  CHECK(Must(ParseExpiry("2030-02-01T12:00:00+02:00", now)) == "2030-02-01T10:00:00.000000Z");
  for (const char* const past : {"0s", "2029-06-01", "yesterday"}) {
    CHECK_THAT(ErrorText(ParseExpiry(past, now)), Has("is not in the future"));
  }
  CHECK_THAT(ErrorText(ParseExpiry("4000000000w", now)), Has("the limit is 100 years"));
  CHECK_THAT(ErrorText(ParseExpiry("soon", now)), Has("takes a duration"));
}

}  // namespace
}  // namespace cordon::enforcer
