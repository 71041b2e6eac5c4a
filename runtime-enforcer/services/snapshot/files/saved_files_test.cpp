#include <fcntl.h>
#include <sys/xattr.h>

#include <random>

#include "runtime-enforcer/services/snapshot/files/archive.h"
#include "runtime-enforcer/services/snapshot/files/walk.h"
#include "runtime-enforcer/services/snapshot/files/write.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::snapshot {
namespace {

using testing::ErrorText;
using testing::Has;
using testing::Must;
using testing::Scratch;

UniqueFd Open(const std::string& folder) {
  return OpenStrictly(AT_FDCWD, folder.c_str(), O_PATH | O_DIRECTORY);
}

// What an overlay's upper folder could hold, over three names at each of three depths.
void AddRandom(Tree& tree, const std::string& folder, std::mt19937& random) {
  for (const char* const name : {"/a", "/a.b", "/b"}) {
    const std::string path = folder + name;
    const unsigned choice = random() % 6;
    if (choice == 0) tree[path].entry = {.type = Entry::Type::kRemoved};
    if (choice == 1) tree[path].entry = {.content = std::to_string(random() % 2)};
    if (choice < 3) continue;
    tree[path].entry = {.type = Entry::Type::kFolder, .is_opaque = choice == 3};
    if (std::ranges::count(path, '/') < 3) AddRandom(tree, path, random);
  }
}

TEST_CASE("stacking a difference gives the later tree") {
  std::mt19937 random(Catch::rngSeed());
  const Ground ground = GENERATE(Ground::kHost, Ground::kNothing);
  const auto layer = [&] {
    Tree tree;
    AddRandom(tree, "", random);
    return tree;
  };
  for (int round = 0; round < 1000; ++round) {
    const Tree before = Stack({}, layer(), ground);
    const Tree after = Stack(ground == Ground::kHost ? before : Tree(), layer(), ground);
    REQUIRE(Describe(Stack(before, Difference(before, after), ground)) == Describe(after));
    REQUIRE(Difference(after, after).empty());
  }
}

TEST_CASE("a folder comes through an archive whole, and a known content is not sent again") {
  const Scratch scratch;
  scratch.Write("from/d/text", "text\n");
  scratch.Write("from/holes", std::string(5000, 'x') + std::string(300'000, '\0') + "end");
  scratch.Write("to/.keep", "");
  REQUIRE(::link((scratch / "from/holes").c_str(), (scratch / "from/d/same").c_str()) == 0);
  ::setxattr((scratch / "from/d/text").c_str(), "user.note", "a", 1, 0);
  const UniqueFd from = Open(scratch / "from");
  const Folders folders = {{"/tmp", Must(Walk(from.get(), {.name = "/tmp"}))}};
  CHECK(BytesOf(folders.at("/tmp")) < 20'000);
  const auto archive = [&](const std::set<std::string>& omitted) {
    UniqueFd file = Must(MemoryFile());
    Must(WriteArchive(folders, omitted,
                      [&](std::string_view part) { return WriteAll(file.get(), part, ""); }));
    return file;
  };
  const UniqueFd whole = archive({});
  const UniqueFd to = Open(scratch / "to");
  Must(Write(Must(ReadArchive(whole.get())).at("/tmp"), to.get(), "/tmp"));
  CHECK(ListingOf(Must(Walk(to.get(), {.mount_points = {"/.keep"}}))) ==
        ListingOf(folders.at("/tmp")));
  CHECK(testing::Read(scratch / "to/holes") == testing::Read(scratch / "from/holes"));

  const UniqueFd news = archive({folders.at("/tmp").at("/holes").entry.content});
  CHECK_THAT(ErrorText(ReadArchive(news.get())), Has("damaged"));
  CHECK(Must(ReadArchive(news.get(), ContentsOf(folders))).at("/tmp").size() == 4);
}

TEST_CASE("an archive that lists what no tmpfs holds is refused") {
  const Entry folder{.type = Entry::Type::kFolder};
  const Entry link{.type = Entry::Type::kLink, .content = "/etc"};
  const Listing listing = GENERATE_COPY(
      Listing{{"/../up", folder}}, Listing{{"relative", folder}}, Listing{{"/a/b", folder}},
      Listing{{"/a", link}, {"/a/b", folder}}, Listing{{"/a", {.type = Entry::Type::kRemoved}}},
      Listing{{"/a", {.type = Entry::Type::kPipe, .mode = 04755}}},
      Listing{{"/a", {.type = folder.type, .attributes = {{"user.overlay.redirect", "/b"}}}}});
  const UniqueFd file = Must(MemoryFile());
  Must(WriteArchive({{"/tmp", TreeIn(-1, listing)}}, {},
                    [&](std::string_view part) { return WriteAll(file.get(), part, ""); }));
  CHECK_THAT(ErrorText(ReadArchive(file.get())), Has("damaged"));
}

TEST_CASE("a file that changes after it was listed is not copied, nor are overlayfs's marks") {
  const Scratch scratch;
  const std::string file = scratch.Write("from/f", "one");
  const UniqueFd from = Open(scratch / "from");
  const Tree tree = Must(Walk(from.get(), {.name = "/tmp"}));
  scratch.Write("from/f", "two");
  CHECK_THAT(ErrorText(Write(tree, Open(scratch.path()).get(), "/tmp")), Has("'/tmp/f' changed"));
  if (::setxattr(file.c_str(), "user.overlay.metacopy", "", 0, 0) != 0)
    CORDON_SKIP("it needs a file system with user attributes");
  CHECK_THAT(ErrorText(Walk(from.get(), {.name = "/tmp"})),
             Has("'/tmp/f': it has the extended attribute 'user.overlay.metacopy'"));
}

}  // namespace
}  // namespace cordon::snapshot
