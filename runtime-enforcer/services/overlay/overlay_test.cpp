// The stored set, the scan and the files of git, on folders that the test makes.
#include <sys/stat.h>
#include <sys/xattr.h>

#include "runtime-enforcer/services/overlay/bases.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "runtime-enforcer/services/overlay/stand_ins.h"
#include "support/sha256.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::overlay {
namespace {

using testing::Must;
using testing::Read;
using testing::Scratch;
using Lines = std::vector<std::string>;

constexpr int64_t kFarFuture = int64_t{1} << 62;
const std::string kOneId(40, '1');
const std::string kOtherId(40, '2');

ChangeSet SetIn(const Scratch& scratch) {
  return {.folder = scratch / "changes/ab12",
          .started = kFarFuture,
          .resumed = kFarFuture,
          .overlays = {{scratch / "host", "/w"}}};
}

Lines Summary(const std::vector<Change>& changes, const Scratch& scratch) {
  Lines lines;
  for (const Change& change : changes) {
    lines.push_back(std::string(change.Name()) + " " +
                    change.path.substr((scratch / "host/").size()) +
                    (change.raced ? " raced" : ""));
  }
  return lines;
}

TEST_CASE("a scan lists what differs, and reads whiteouts and replaced folders") {
  const Scratch scratch;
  for (const char* const name : {"same", "edited", "gone/deep", "replaced/old", "merged/old"})
    scratch.Write(std::string("host/") + name, "host");
  const std::string upper = "changes/ab12/0/upper/";
  scratch.Write(upper + "same", "host");
  for (const char* const name : {"edited", "replaced/new", "merged/new"})
    scratch.Write(upper + name, "run");
  if (::mknod((scratch / (upper + "gone")).c_str(), S_IFCHR, 0) != 0 ||
      ::setxattr((scratch / (upper + "replaced")).c_str(), "user.overlay.opaque", "y", 1, 0) != 0) {
    CORDON_SKIP("the scratch folder cannot hold an overlay's marks");
  }
  ChangeSet set = SetIn(scratch);
  CHECK(Summary(Must(Scan(set, {})), scratch) ==
        Lines{"modified edited", "deleted gone", "deleted gone/deep", "added merged/new",
              "added replaced/new", "deleted replaced/old"});
  for (const char* const name : {"same", "gone/deep", "replaced/old"})
    CHECK(!ShowsHost(set, 0, scratch / "host/" + name));
  CHECK(ShowsHost(set, 0, scratch / "host/merged/old"));

  set.resumed = 0;
  CHECK(Summary(Must(Scan(set, {})), scratch).front() == "modified edited raced");
}

TEST_CASE("a later scan keeps what the host had when a path was first changed") {
  const Scratch scratch;
  scratch.Write("host/f", "first");
  scratch.Write("changes/ab12/0/upper/f", "run");
  ChangeSet set = SetIn(scratch);
  Must(Conclude(set));
  scratch.Write("host/f", "second");
  Must(Reopen(set));
  Must(Conclude(set));
  REQUIRE(set.changes.size() == 1);
  CHECK(set.changes[0].before.digest == Sha256Hex("first"));
  CHECK(ReadBases(set).at(Sha256Hex("first")) == "first");

  scratch.Write("host/f", "run");
  CHECK(Must(Scan(set, set.changes)).empty());
}

TEST_CASE("a set in the first format opens, and a damaged one says so") {
  const Scratch scratch;
  const std::string host = scratch / "host";
  scratch.Write("changes/ab12/run.json", R"({"version":1,"started_ns":7,"overlays":[{"source":")" +
                                             host + R"(","target":"/w"}],"views":[],"guards":[]})");
  const std::string rest = R"(/f","raced":0,"before":{"type":"absent","mode":0,"size":0},)"
                           R"("after":{"type":"file","mode":420,"size":1,"digest":"d"}})"
                           "\n";
  scratch.Write("changes/ab12/changes.jsonl", R"({"overlay":0,"path":")" + host + rest);
  const ChangeSet set = Must(PeekAtChangeSet(scratch / "changes/ab12"));
  CHECK(Summary(set.changes, scratch) == Lines{"added f"});
  CHECK(set.resumed == 7);

  scratch.Write("changes/ab12/changes.jsonl", R"({"overlay":0,"path":"/elsewhere)" + rest);
  CHECK_THAT(testing::ErrorText(OpenChangeSet(set.folder)), testing::Has("is damaged"));
}

TEST_CASE("a sweep removes what killed commands left, and nothing that is in use") {
  const Scratch scratch;
  for (const char* const name : {"new-abcdef/f", "cd34.discarded/0/upper/f", "ab12/0/upper/f"})
    scratch.Write(std::string("changes/") + name, "");
  const WorkFolder in_use = Must(WorkFolder::Make(scratch / "changes"));
  Sweep(scratch / "changes");
  Lines left;
  for (const FolderEntry& entry : Must(ListFolder(scratch / "changes"))) left.push_back(entry.name);
  CHECK(left == Lines{"ab12", LeafOf(in_use.folder.path())});
}

TEST_CASE("only names that git accepts are references") {
  for (const char* const name : {"refs/heads/main", "refs/tags/v1.0", "refs/heads/é/a@b"})
    CHECK(IsRefName(name));
  for (const char* const name : {"HEAD", "refs/../config", "refs/heads/a b", "refs/heads/a\n",
                                 "refs/heads/a.lock", "refs/heads/.a", "refs//a", "refs/heads/"}) {
    CHECK(!IsRefName(name));
  }
}

TEST_CASE("a repository's HEAD is pinned, wherever its branch is kept") {
  const Scratch scratch;
  scratch.Write("host/.git/objects/keep", "");
  scratch.Write("host/.git/HEAD", "ref: refs/heads/a/b\n");
  const std::string git = scratch / "host/.git";
  CHECK(ReadHead(git) == Head{"refs/heads/a/b", ""});
  scratch.Write("host/.git/packed-refs",
                "# sorted\n" + kOneId + " refs/heads/a/b\n^" + kOtherId + "\n");
  scratch.Write("host/.git/index", "first");
  ChangeSet set = SetIn(scratch);
  const auto shown = [&] {
    Must(RemoveTree(set.LaunchFolder()));
    REQUIRE(Must(MakeStandIns(set, scratch / "host")).empty());
    const std::string mirror = set.folder + "/launch/stand-ins" + git;
    return Read(mirror + "/refs/heads/a/b") + Read(mirror + "/index");
  };
  CHECK(shown() == kOneId + "\nfirst");

  scratch.Write("host/.git/refs/heads/a/b", kOtherId + "\n");
  scratch.Write("host/.git/index", "second");
  const std::string copy = scratch.Write("changes/ab12/0/upper/.git/index", "the run's");
  CHECK(shown() == kOneId + "\nfirst");
  Must(RemoveTree(copy));
  CHECK(shown() == kOtherId + "\nsecond");

  scratch.Write("host/.git/HEAD", "ref: refs/../../../outside\n");
  CHECK(!ReadHead(git));
}

}  // namespace
}  // namespace cordon::overlay
