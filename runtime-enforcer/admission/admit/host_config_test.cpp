// Each run has a mount namespace of its own, in which the site's folder "etc" is /etc. The user is
// root there, and so owns it.
#include <filesystem>

#include "audit/signing/keys.h"
#include "runtime-enforcer/testing/site.h"
#include "support/sha256.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;
using testing::Has;
using testing::ProcessResult;
using testing::Site;

void Configure(const Site& site, const std::string& json) {
  site.Write("etc/cordon/host.json", json);
}

ProcessResult OnHost(const Site& site, const std::string& arguments,
                     const std::string& setup = "true") {
  return site.Script("unshare --user --map-root-user --mount sh -ec 'chmod -R go-w etc; " + setup +
                     "; mount --bind etc /etc; exec \"$0\" " + arguments + "' \"$0\"");
}

ProcessResult Run(const Site& site, const std::string& flags, const std::string& setup = "true") {
  return OnHost(site, "run " + flags + " -- echo ran", setup);
}

// Returns the refusal's message.
std::string Refusal(const Site& site, const std::string& flags, const std::string& setup = "true") {
  const ProcessResult result = Run(site, flags, setup);
  CHECK(result.status == 125);
  CHECK(result.out.empty());
  return result.err;
}

TEST_CASE("a host that names keys runs only what they signed") {
  const Site site = Site::ForEachUser();
  const std::string config = R"({"version": 1, "trusted_keys": ["ci.pub"]})";
  Configure(site, config);
  for (const std::string name : {"etc/cordon/ci", "mine"}) {
    const audit::SigningKey key = audit::SigningKey::Generate();
    fs::permissions(site.Write(name + ".key", key.Pem()), fs::perms(0600));
    site.Write(name + ".pub", key.Public().Pem());
  }
  site.Policy("");
  REQUIRE(site.Cordon({"compile", "p.cordon", "--target", "bpf", "-o", "out"}).status == 0);
  CHECK_THAT(Refusal(site, "-p p.cordon"), Has("(/etc/cordon/host.json) runs only signed bundles"));
  CHECK_THAT(Refusal(site, "-p out"), Has("it is not signed"));

  REQUIRE(site.Cordon({"sign", "out", "--key", "mine.key"}).status == 0);
  CHECK_THAT(Refusal(site, "-p out"), Has("not by a trusted key"));
  CHECK_THAT(Refusal(site, "-p out --trust mine.pub"), Has("does not trust the key 'mine.pub'"));
  site.Write("empty.json", "{}");
  CHECK_THAT(
      Refusal(site, "-p out --config empty.json", "export XDG_CONFIG_HOME=/ CORDON_HOME=$PWD/s"),
      Has("not by a trusted key"));

  REQUIRE(site.Cordon({"sign", "out", "--key", "etc/cordon/ci.key"}).status == 0);
  CHECK(OnHost(site, "verify out").status == 0);
  CHECK(Run(site, "-p out").out == "ran\n");
  CHECK(site.Record("/host_config/digest") == Sha256Hex(config));
}

TEST_CASE("a host's ceiling bounds every policy, after --set") {
  const Site site = Site::ForEachUser();
  Configure(site, R"({"ceiling": "ceiling.cordon"})");
  site.Write("etc/cordon/ceiling.cordon",
             "use \"more/shared.cordon\"\npolicy ceiling extends shared {}");
  site.Write("etc/cordon/more/shared.cordon",
             "policy shared extends std.base { isolation namespace; mounts { read \"" +
                 site / "open" + "\" at \"/data\" } }");
  site.Write("open/a", "");
  site.Write("closed/a", "");
  site.Write("q.cordon",
             "param data\npolicy q extends std.base { isolation namespace\n"
             "mounts { read \"${data}\" at \"/data\" } }");
  const std::string open = "-p q.cordon --set data=" + site / "open";
  CHECK(Run(site, open).out == "ran\n");
  CHECK_THAT(Refusal(site, "-p q.cordon --set data=" + site / "closed"),
             Has("ceiling") && Has(site / "closed"));
  CHECK_THAT(Refusal(site, open, "chmod o+w etc/cordon/more"),
             Has("'/etc/cordon/more' must belong to root"));
}

TEST_CASE("a host's ceiling bounds a reload") {
  const Site site = Site::ForEachUser();
  Configure(site, R"({"ceiling": "ceiling.cordon"})");
  const auto write = [&](const std::string& file, const std::string& host) {
    site.Write(file, "policy p extends std.base { isolation namespace; network { allow \"" + host +
                         "\" } }");
  };
  write("etc/cordon/ceiling.cordon", "*.example.com");
  write("a.cordon", "a.example.com");
  write("b.cordon", "b.example.com");
  write("c.cordon", "example.org");
  const ProcessResult result =
      OnHost(site, R"(run -p a.cordon -- sh -c "echo up; exec sleep 100" | { read up; set +e
        for p in b c; do "$0" reload last -p $p.cordon; echo $?; done; "$0" stop last >&2; })");
  CHECK(result.out == "0\n1\n");
  CHECK_THAT(result.err,
             Has("example.org:80") && Has("imposes the ceiling '/etc/cordon/ceiling.cordon'"));
}

TEST_CASE("a host permits only the waivers that it lists") {
  const Site site = Site::ForEachUser();
  Configure(site, R"({"permitted_waivers": {"accept_missing": ["landlock"]}})");
  site.Policy("");
  CHECK(Run(site, "-p p.cordon --accept-missing landlock").out == "ran\n");
  CHECK_THAT(Refusal(site, "-p p.cordon --accept-missing landlock,memory-limit"),
             Has("does not permit --accept-missing memory-limit"));

  site.Policy("syscalls { allow @io-uring }");
  CHECK_THAT(Refusal(site, "-p p.cordon"), Has("io_uring"));
  site.Policy("syscalls { allow @io-uring }\nwaive io-uring \"The database needs it.\"");
  CHECK_THAT(Refusal(site, "-p p.cordon"), Has("io-uring"));
  Configure(site, R"({"permitted_waivers": {"lints": ["io-uring"]}})");
  CHECK(Run(site, "-p p.cordon").out == "ran\n");
}

TEST_CASE("a host's config that is wrong or that others could change stops every run") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const auto [json, setup, message] = GENERATE(table<std::string, std::string, std::string>({
      {"", "true", "invalid JSON"},
      {R"({"celing": "c.cordon"})", "true", "celing: unknown key"},
      {R"({"ceiling": null})", "true", "null is not a value"},
      {R"({"ceiling": "absent.cordon"})", "true", "cannot read '/etc/cordon/absent.cordon'"},
      {R"({"trusted_keys": []})", "true", "no key is trusted"},
      {R"({"version": 2})", "true", "reads only version 1"},
      {R"({"version": 1, "version": 1})", "true", "the same key twice"},
      {R"({"permitted_waivers": {"lints": ["iouring"]}})", "true", "unknown lint 'iouring'"},
      {R"({"permitted_waivers": {"accept_missing": ["x"]}})", "true", "unknown feature 'x'"},
      {"{}", "chmod g+w etc/cordon/host.json", "'/etc/cordon/host.json' must belong to root"},
      {"{}", "chmod o+w etc/cordon", "'/etc/cordon' must belong to root"},
      {"{}", "ln -sf gone etc/cordon/host.json", "cannot read '/etc/cordon/gone'"},
      {R"({"ceiling": "c"})",
       "mkdir -m 777 etc/w; ln -s ../cordon etc/w/l; ln -s ../w/l etc/cordon/c",
       "'/etc/w' must belong to root"},
  }));
  Configure(site, json);
  CHECK_THAT(Refusal(site, "-p p.cordon", setup), Has(message));
}

TEST_CASE("a host's config may be saved on Windows") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  Configure(site, "\ufeff{\r\n\t\"permitted_waivers\": {}\r\n}");
  CHECK(Run(site, "-p p.cordon").out == "ran\n");
  CHECK_THAT(Refusal(site, "-p p.cordon --accept-missing landlock"), Has("does not permit"));
}

}  // namespace
}  // namespace cordon::enforcer
