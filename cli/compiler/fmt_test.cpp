#include <filesystem>

#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

namespace fs = std::filesystem;
using testing::Has;
using testing::Read;

constexpr std::string_view kUntidy = "# Why.\npolicy  p{env{pass A}}";
constexpr std::string_view kTidy = "# Why.\npolicy p { env { pass A } }\n";

TEST_CASE("fmt rewrites through a link and keeps the mode, and --check only tells") {
  const testing::Scratch scratch;
  const std::string path = scratch.Write("real.cordon", kUntidy);
  fs::permissions(path, fs::perms(0640));
  fs::create_symlink("real.cordon", scratch / "p.cordon");
  const testing::ProcessOptions here{.cwd = scratch.path()};

  const testing::ProcessResult checked = testing::RunCordon({"fmt", "--check", "p.cordon"}, here);
  CHECK(checked.status == 1);
  CHECK(checked.out == "p.cordon:2: not formatted; run 'cordon fmt'\n");
  CHECK(Read(path) == kUntidy);

  CHECK(testing::RunCordon({"fmt", "p.cordon"}, here).status == 0);
  CHECK(Read(path) == kTidy);
  CHECK(fs::is_symlink(scratch / "p.cordon"));
  CHECK(fs::status(path).permissions() == fs::perms(0640));
  CHECK(testing::RunCordon({"fmt", "--check", "p.cordon"}, here).status == 0);
}

TEST_CASE("fmt leaves a broken file alone and goes on to the next") {
  const testing::Scratch scratch;
  const std::string broken = scratch.Write("a.cordon", "policy  p {");
  const std::string next = scratch.Write("b.cordon", kUntidy);
  const testing::ProcessResult result = testing::RunCordon({"fmt", broken, next});
  CHECK(result.status == 1);
  CHECK_THAT(result.err, Has("a.cordon:1:11: error: this '{' is never closed"));
  CHECK(Read(broken) == "policy  p {");
  CHECK(Read(next) == kTidy);
  CHECK(testing::RunCordon({"fmt", scratch / "absent.cordon", next}).status == 2);
}

TEST_CASE("fmt is a filter for '-'") {
  CHECK(testing::RunCordon({"fmt", "-"}, {.input = std::string(kUntidy)}).out == kTidy);
}

}  // namespace
}  // namespace cordon
