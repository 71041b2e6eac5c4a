// The fuzzers' subjects, on their seeds and on mutations of them. A broken property aborts.
#include "tools/fuzzers/subjects.h"

#include <random>

#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::fuzz {
namespace {

void CheckMutations(const Subject& subject, int rounds) {
  const testing::Scratch scratch;
  const std::vector<std::string>& seeds = subject.seeds;
  int accepted = 0;
  for (const std::string& seed : seeds) accepted += subject.run(seed, scratch.path()) ? 1 : 0;
  CHECK(accepted > 1);
  std::mt19937 random(1);  // A fixed seed, so that a failure repeats.
  accepted = 0;
  for (int round = 0; round < rounds; ++round) {
    std::string bytes = seeds[random() % seeds.size()];
    for (auto edits = 1 + random() % 2; edits > 0 && !bytes.empty(); --edits) {
      const std::string& donor = seeds[random() % seeds.size()];
      const size_t at = random() % bytes.size();
      const size_t removed = random() % 3;
      const size_t from = random() % donor.size();
      bytes.replace(at, removed, donor, from, random() % 3);
    }
    accepted += subject.run(bytes, scratch.path()) ? 1 : 0;
  }
  CHECK((accepted > 0 && accepted < rounds));
}

TEST_CASE("mutated policies are read, formatted and compared") { CheckMutations(Policy(), 300); }
TEST_CASE("mutated bundles are read or refused") { CheckMutations(Bundle(), 200); }
TEST_CASE("mutated evidence is read or refused") { CheckMutations(Evidence(), 200); }

TEST_CASE("mutated messages to the monitor are handled or refused") {
  for (const auto make : {Channel, Gvisor, Reports, Calls, Control}) CheckMutations(make(), 2000);
}

TEST_CASE("mutated requests of git and MCP mean one thing or are refused") {
  for (const auto make : {Git, Mcp}) CheckMutations(make(), 2000);
}

TEST_CASE("mutated copies stay in their destination") { CheckMutations(Copies(), 500); }
TEST_CASE("a guest's mutated files are saved or refused") { CheckMutations(Archive(), 500); }

TEST_CASE("mutated requests to the server, and an interpreter's frames, mean one thing") {
  for (const auto make : {Serve, Interpreter}) CheckMutations(make(), 2000);
}

TEST_CASE("mutated HTTP/2 frames are read or refused") { CheckMutations(Http2(), 2000); }

TEST_CASE("mutated profiles are imported or refused") {
  for (const auto make : {Oci, Firecracker, Minijail}) CheckMutations(make(), 150);
}

}  // namespace
}  // namespace cordon::fuzz
