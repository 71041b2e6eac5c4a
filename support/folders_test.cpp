#include "support/folders.h"

#include <sys/stat.h>

#include "support/child_process.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

TEST_CASE("a temporary folder is private, and is removed without following its links") {
  const testing::Scratch scratch;
  const std::string outside = scratch.Write("outside/file", "kept");
  std::string kept;
  {
    TemporaryFolder made = testing::Must(TemporaryFolder::Make(scratch.path(), "t-"));
    const TemporaryFolder moved = std::move(made);
    struct stat status;
    REQUIRE(::stat(moved.path().c_str(), &status) == 0);
    CHECK((status.st_mode & 0777) == 0700);
    scratch.Write(LeafOf(moved.path()) + "/a/b/file", "");
    REQUIRE(::symlink(ParentOf(outside).c_str(), (moved.path() + "/a/link").c_str()) == 0);
    REQUIRE(::chmod((moved.path() + "/a").c_str(), 0) == 0);
    kept = testing::Must(TemporaryFolder::Make(scratch.path(), "u-")).Keep();
  }
  const std::vector<FolderEntry> left = testing::Must(ListFolder(scratch.path()));
  REQUIRE(left.size() == 2);
  CHECK(scratch / left[1].name == kept);
  CHECK(testing::Read(outside) == "kept");
  CHECK(llvm::toString(TemporaryFolder::Make("/no/such", "t-").takeError()) ==
        "cannot write in '/no/such': No such file or directory");
}

TEST_CASE("TMPDIR counts only if it is absolute") {
  const auto root_with = [](const char* value) {
    return llvm::toString(RunInChild([] { return MakeError(TemporaryRoot("/usr")); },
                                     {.variables = {{"TMPDIR", value}}}));
  };
  CHECK(root_with("/usr/../etc/") == "/etc");
  CHECK(root_with("relative") == "/usr");
  CHECK(root_with("") == "/usr");
}

}  // namespace
}  // namespace cordon
