// `cordon` and the programs in libexec/cordon that it starts.
#include <fcntl.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;

// Needs root, because Cordon's processes are not dumpable.
bool HoldsInMemory(const std::string& pid, std::string_view text) {
  const UniqueFd memory(::open(("/proc/" + pid + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  REQUIRE(memory);
  std::ifstream maps("/proc/" + pid + "/maps");
  for (std::string line; std::getline(maps, line);) {
    uint64_t begin = 0;
    uint64_t end = 0;
    char dash = 0;
    std::string rights;
    std::istringstream(line) >> std::hex >> begin >> dash >> end >> rights;
    if (!rights.starts_with("rw")) continue;
    std::string bytes(end - begin, '\0');
    if (::pread(memory.get(), bytes.data(), bytes.size(), begin) > 0 &&
        bytes.find(text) != std::string::npos) {
      return true;
    }
  }
  return false;
}

TEST_CASE("a run needs neither the compiler's program nor the audit's, and they say if missing") {
  const Site site = Site::ForThisUser();
  site.Policy("");
  for (const std::string name : {"audit", "compiler"})
    REQUIRE(fs::remove(site.Outside("libexec/cordon/" + name)));
  CHECK(site.Shell("echo ran").out == "ran\n");
  CHECK_THAT(site.Cordon({"--help"}).out, Has("  compile "));
  CHECK_THAT(site.Cordon({"chek"}).err, Has("did you mean 'check'?"));

  const ProcessResult check = site.Cordon({"check", "p.cordon"});
  CHECK(check.status == 2);
  CHECK_THAT(check.err, Has("libexec/cordon/compiler' is missing"));

  REQUIRE(fs::remove(site.Outside("libexec/cordon/admit")));
  const ProcessResult run = site.Shell("echo ran");
  CHECK(run.status == 125);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has("libexec/cordon/admit' is missing"));
}

TEST_CASE("no run starts if the program that checks its policy dies or talks nonsense") {
  const auto [script, message] = GENERATE(table<std::string, std::string>(
      {{"kill -SEGV $$", "the program that checks the policy was killed by signal 11"},
       {R"(printf '\1\0\0\0\7' >&$1; sleep 5)", "'admit' is of another version"}}));
  const Site site = Site::ForThisUser();
  site.Policy("");
  const std::string admit = site.Outside("libexec/cordon/admit");
  fs::remove(admit);
  std::ofstream(admit) << "#!/bin/bash\nexec 2> /dev/null > /dev/null\n" << script << "\n";
  fs::permissions(admit, fs::perms(0755));
  const ProcessResult run = site.Shell("echo ran");
  CHECK(run.status == 125);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has(message));
}

TEST_CASE("a policy may come from any of the caller's descriptors") {
  const Site site = Site::ForThisUser();
  site.Policy("");
  for (const std::string how :
       {"/dev/stdin -- echo ran < p.cordon", "/dev/fd/3 -- echo ran 3< p.cordon",
        "/dev/fd/4 -- echo ran 4< p.cordon"}) {
    CAPTURE(how);
    CHECK(site.Script("$0 run -p " + how).out == "ran\n");
  }
  CHECK(site.Script("cat p.cordon | $0 run -p /dev/stdin -- echo ran").out == "ran\n");
}

TEST_CASE("a helper that a person starts says what it is") {
  for (const std::string name : {"admit", "gateway", "sender"}) {
    const ProcessResult result = Run({BuiltPath("libexec/cordon/" + name)});
    CHECK(result.status == 2);
    CHECK_THAT(result.err, Has("only `cordon` starts it"));
  }
}

TEST_CASE("the gateway and a sender have none of the monitor's memory") {
  if (::geteuid() != 0) CORDON_SKIP("only root can read their memory");
  const Site site = Site::ForThisUser();
  site.Policy(R"(network { allow "example.com" }; audit { alert any on syscall to out })");
  const std::string marker = "a word that only the monitor was told";
  Process monitor(site.RunLine({"sh", "-c", "echo up; sleep 100"},
                               {"--label", "note=" + marker, "--sink", "out=stderr"}),
                  site.options);
  REQUIRE(Eventually([&] { return monitor.OutputSoFar() == "up\n"; }));
  const std::string pid = std::to_string(monitor.pid());
  CHECK(HoldsInMemory(pid, marker));

  std::set<std::string> clean;
  std::ifstream children("/proc/" + pid + "/task/" + pid + "/children");
  if (!children) CORDON_SKIP("this kernel does not list a process's children");
  for (std::string child; children >> child;) {
    if (!HoldsInMemory(child, marker)) clean.insert(Read("/proc/" + child + "/comm"));
  }
  CHECK(clean.contains("cordon-gateway\n"));
  CHECK(clean.contains("cordon-sink\n"));
}

}  // namespace
}  // namespace cordon::testing
