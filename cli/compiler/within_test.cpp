#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon {
namespace {

using namespace testing;

constexpr const char* kCeiling = R"(
param top = "tenants"
policy ceiling extends std.base {
  isolation namespace
  mounts { write "${top}" at "/t"; hide "/t/a/key" }
})";

std::string Tenant(const std::string& header, const std::string& within) {
  return header + "\nparam dir = \"tenants/b\"\npolicy p extends std.base " + within +
         " {\n  isolation namespace\n  mounts { read \"${dir}\" at \"/d\" }\n}";
}

void MakeTenants(const Site& site) {
  site.Write("tenants/a/key", "a's");
  site.Write("tenants/b/note", "b's");
  site.Write("private/note", "nobody's");
  site.Write("ceiling.cordon", kCeiling);
}

TEST_CASE("a ceiling's `until read` holds wherever its files are mounted") {
  const Site site = Site::ForThisUser();
  site.Write("ceiling.cordon", R"(policy ceiling { mounts { read "/srv/data" at "/data" }
    network { allow "*.test" until read "/data/private" upload 2MB } })");
  const auto check = [&](const std::string& mount, const std::string& rule) {
    site.Write("p.cordon", "policy p { mounts { " + mount + " }\nnetwork { " + rule + " } }");
    return site.Cordon({"check", "p.cordon", "--within", "ceiling.cordon"});
  };
  const std::string moved = R"(read "/srv/data" at "/d")";
  CHECK(check(moved, R"(allow "a.test", "b.test" until read "/d" upload 1MB)").status == 0);
  CHECK(check(R"(read "/srv/data/public")", R"(allow "a.test" upload 1MB)").status == 0);
  CHECK_THAT(check(moved, R"(allow "a.test" until read "/data/private" upload 1MB)").err,
             Has("is not within") && Has(R"(after read "/srv/data/private")"));
  CHECK_THAT(check(moved, R"(allow "a.test", "b.test" until read "/d" upload 2MB)").err,
             Has("is not within") && Has("upload 2000001B"));
}

TEST_CASE("a ceiling holds after --set, and once links are resolved") {
  const Site site = Site::ForEachUser();
  MakeTenants(site);
  site.Write("p.cordon", Tenant("use \"ceiling.cordon\"", "within ceiling"));
  CHECK(site.Run({"cat", "/d/note"}).out == "b's");

  const auto refusal = [&](const std::string& assignment) {
    const ProcessResult result = site.Run({"cat", "/d/note"}, {"--set", assignment});
    CHECK((result.status == 125 && result.out.empty()));
    return result.err;
  };
  CHECK_THAT(refusal("dir=private"), Has("not within 'ceiling': read \"" + site / "private"));
  CHECK_THAT(refusal("dir=tenants/a"), Has("tenants/a/key\" is allow here, and deny (hidden)"));
  CHECK_THAT(refusal("top=."), Has("belongs to the ceiling 'ceiling'"));

  std::filesystem::create_directory_symlink("../private", site / "tenants/link");
  CHECK(site.Cordon({"check", "p.cordon", "--set", "dir=tenants/link"}).status == 0);
  CHECK_THAT(refusal("dir=tenants/link"), Has("once symbolic links are resolved"));
  CHECK_THAT(refusal("dir=tenants/link/../private"), Has("once symbolic links are resolved"));
}

TEST_CASE("a param that a policy shares with its ceiling moves only the policy") {
  const Scratch scratch;
  const std::string file = scratch.Write("p.cordon", R"(
    param dir = "/srv"
    policy ceiling { mounts { read "${dir}" } }
    main policy p within ceiling { mounts { read "${dir}" } })");
  CHECK(RunCordon({"check", file, "--set", "dir=/srv/a"}).status == 0);
  CHECK(RunCordon({"check", file, "--set", "dir=/"}).status == 1);
}

TEST_CASE("the flag --within bounds each policy of a file that is no part of the main one") {
  const Scratch scratch;
  const std::string ceiling = scratch.Write("c.cordon", "policy c { resources { pids 9 } }");
  const std::string parts =
      "policy part {}; policy own {}\n"
      "main policy p extends part within own { resources { pids 5 } }\n";
  const auto check = [&](const std::string& text, Words more = {}) {
    more.insert(more.begin(), {"check", scratch.Write("p.cordon", text), "--within", ceiling});
    return RunCordon(more).err;
  };
  CHECK(check(parts).empty());
  CHECK_THAT(check(parts + "policy other {}"), Has("'other' is not within 'c'"));
  CHECK(check(parts + "policy other {}", {"--name", "p"}).empty());
}

TEST_CASE("the flag --within imposes a ceiling, which a bundle then carries") {
  const Site site = Site::ForEachUser();
  MakeTenants(site);
  site.Write("p.cordon", Tenant("", ""));
  CHECK(site.Cordon({"check", "p.cordon", "--within", "ceiling.cordon"}).status == 0);
  const ProcessResult beyond =
      site.Cordon({"check", "p.cordon", "--within", "ceiling.cordon", "--set", "dir=private"});
  CHECK(beyond.status == 1);
  CHECK_THAT(beyond.err, Has("p.cordon:5:17: error: 'p' is not within 'ceiling'"));
  CHECK(site.Cordon({"check", "p.cordon", "--within", "absent.cordon"}).status == 2);
  site.Write("broken.cordon", "policy ceiling { isolation nothing }");
  CHECK(site.Cordon({"check", "p.cordon", "--within", "broken.cordon"}).status == 1);

  REQUIRE(site.Cordon({"compile", "p.cordon", "--within", "ceiling.cordon", "--target", "bpf", "-o",
                       "out"})
              .status == 0);
  std::filesystem::remove(site / "ceiling.cordon");
  CHECK(site.Cordon({"run", "-p", "out", "--", "cat", "/d/note"}).out == "b's");
  std::filesystem::remove_all(site / "tenants/b");
  std::filesystem::create_directory_symlink("../private", site / "tenants/b");
  const ProcessResult moved = site.Cordon({"run", "-p", "out", "--", "cat", "/d/note"});
  CHECK(moved.status == 125);
  CHECK_THAT(moved.err, Has("not within 'ceiling'"));
}

}  // namespace
}  // namespace cordon
