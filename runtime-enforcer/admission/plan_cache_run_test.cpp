#include <sys/stat.h>
#include <sys/syscall.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

// An entry that is written again is a new file, with a new change time.
std::map<std::string, int64_t> Entries(const Site& site) {
  std::map<std::string, int64_t> entries;
  for (const auto& entry : std::filesystem::directory_iterator(site.Outside("store/cache"))) {
    struct stat status = {};
    ::stat(entry.path().c_str(), &status);
    entries[entry.path()] = status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
  }
  return entries;
}

void WritePolicy(const Site& site, const std::string& verb) {
  site.Write("part.cordon", "policy part { syscalls { " + verb + " getsid } }\n");
  site.Write("p.cordon",
             "use \"part.cordon\"\nparam word = \"a\"\npolicy p extends std.base, part {\n"
             "isolation namespace; env { set WORD = \"${word}\" }\nmounts { read \"" +
                 site.Outside("probe") + "\" at \"/probe\" } }\n");
}

TEST_CASE("a plan from the cache is the plan that would have been made") {
  const Site site = Site::ForEachUser();
  site.Write("p.cordon",
             "policy p extends std.base, std.python, std.secrets { isolation namespace }\n");
  REQUIRE(site.Run({"true"}).status == 0);
  const auto digests = [&] { return site.Record("/policy/digest") + site.Record("/plan/digest"); };
  const std::string fresh = digests();
  CHECK(fresh.size() >= 128);
  CHECK(site.Run({"true"}).status == 0);
  CHECK(Entries(site).size() >= 2);
  CHECK(site.Run({"true"}).status == 0);
  CHECK(digests() == fresh);
}

TEST_CASE("a changed file, param or binary, or a damaged entry, never hits the cache") {
  const Site site = Site::ForEachUser();
  WritePolicy(site, "deny");
  for (int run = 0; run < 2; ++run) CHECK(site.Probe("call", {SYS_getsid}) == "EPERM");

  const auto before = std::filesystem::last_write_time(site / "part.cordon");
  WritePolicy(site, "log ");
  std::filesystem::last_write_time(site / "part.cordon", before);
  CHECK(site.Probe("call", {SYS_getsid}) == "ok");
  CHECK(site.Run({"printenv", "WORD"}).out == "a\n");
  CHECK(site.Run({"printenv", "WORD"}, {"--set", "word=b"}).out == "b\n");

  for (const auto& [path, time] : Entries(site)) {
    std::fstream(path, std::ios::in | std::ios::out).seekp(-2, std::ios::end) << "!!";
  }
  CHECK(site.Probe("call", {SYS_getsid}) == "ok");

  // Other tests link to the built binary, which moves its change time.
  const std::string run = "./own run -p p.cordon -- true";
  REQUIRE(site.Script("cp -r ../libexec . && cp \"$0\" own && " + run).status == 0);
  const auto warm = Entries(site);
  CHECK(site.Script(run).status == 0);
  CHECK(Entries(site) == warm);
  CHECK(site.Script("echo >> own && " + run).status == 0);
  const auto rebuilt = Entries(site);
  CHECK(rebuilt != warm);
  CHECK(site.Script("echo >> libexec/cordon/admit && " + run).status == 0);
  CHECK(Entries(site) != rebuilt);
}

}  // namespace
}  // namespace cordon::testing
