#include "runtime-enforcer/sandbox/host.h"

#include <filesystem>

#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::enforcer {
namespace {

using testing::ErrorText;
using testing::Must;
using Paths = std::vector<std::string>;

TEST_CASE("paths start at the root, the home or the current folder") {
  const Host host{"/srv/project", "//home/user/"};
  CHECK(Must(host.Inside({Path::Base::kRoot, ""})) == "/");
  CHECK(Must(host.Inside({Path::Base::kHome, ""})) == "/home/user");
  CHECK(Must(host.Inside({Path::Base::kCurrent, "../../../x"})) == "/x");
  CHECK(Must(host.Expand({Path::Base::kCurrent, "a/../b"})) == "/srv/project/a/../b");
  CHECK_THAT(ErrorText(Host{"/", ""}.Expand({Path::Base::kHome, "a"})), testing::Has("set HOME"));
}

TEST_CASE("Walk follows links as the kernel does, and lists them") {
  const testing::Scratch scratch;
  scratch.Write("a/b/file", "");
  std::filesystem::create_symlink("a/b", scratch / "relative");
  std::filesystem::create_symlink(scratch / "relative", scratch / "absolute");
  std::filesystem::create_symlink("loop", scratch / "loop");
  const WalkedPath walked = Must(Walk(scratch / "absolute/../b/./file"));
  CHECK(walked.real == scratch / "a/b/file");
  CHECK(walked.links == Paths{scratch / "absolute", scratch / "relative"});
  CHECK_THAT(ErrorText(Walk(scratch / "loop")), testing::Has("Too many levels"));
  CHECK_THAT(ErrorText(Walk(scratch / "a/absent/..")), testing::Has("No such file"));
}

TEST_CASE("Rebase and FoldersBetween treat the root as any folder") {
  CHECK(Rebase("/a/b", "/", "/host") == "/host/a/b");
  CHECK(Rebase("/a/b", "/a", "/") == "/b");
  CHECK(Rebase("/a", "/a", "/c") == "/c");
  CHECK(FoldersBetween("/", "/a/b/c") == Paths{"/a", "/a/b"});
  CHECK(FoldersBetween("/a", "/a/b").empty());
  CHECK(FoldersBetween("/a", "/a").empty());
}

}  // namespace
}  // namespace cordon::enforcer
