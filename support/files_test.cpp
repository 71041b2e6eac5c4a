#include "support/files.h"

#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using testing::ErrorText;
using testing::Must;

TEST_CASE("ReplaceFile and ReadFile carry bytes through new folders") {
  const testing::Scratch scratch;
  Must(MakeDirectories(scratch / "a/b/", 0700));
  Must(ReplaceFile(scratch / "a/b/c", "old", 0600));
  Must(ReplaceFile(scratch / "a/b/c", "new", 0600));
  CHECK(Must(ReadFile(scratch / "a/b/c", 3)) == "new");
  CHECK_THAT(ErrorText(MakeDirectories(scratch / "a/b/c", 0700)), testing::Has("File exists"));
}

TEST_CASE("ReadFile names what it cannot read, and stops at its limit") {
  CHECK(ErrorText(ReadFile("/absent", 1)) == "cannot read '/absent': No such file or directory");
  CHECK_THAT(ErrorText(ReadFile("/dev/zero", 100)), testing::Has("limit of 100 bytes"));
}

TEST_CASE("IsWithin compares whole components") {
  CHECK(IsWithin("/a/b", "/a"));
  CHECK(IsWithin("/a", "/a"));
  CHECK(IsWithin("/a", "/"));
  CHECK_FALSE(IsWithin("/ab", "/a"));
  CHECK_FALSE(IsWithin("/", "/a"));
}

}  // namespace
}  // namespace cordon
