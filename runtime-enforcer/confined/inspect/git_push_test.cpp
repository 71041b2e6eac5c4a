#include "runtime-enforcer/confined/inspect/git_push.h"

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/confined/inspect/git_route.h"
#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

using namespace std::string_literals;
using testing::Has;
using Lines = std::vector<std::string>;

std::string Command(const std::string& ref, char new_digit = 'a', size_t digits = 40) {
  return std::string(digits, '1') + " " + std::string(digits, new_digit) + " " + ref;
}

PushReader ReadPush(const Lines& lines, const std::string& ending = "0000PACK") {
  PushReader reader;
  for (const std::string& line : lines) reader.Feed(PacketLine(line));
  reader.Feed(ending);
  return reader;
}

// The refs, with "-" before one that is deleted, or "fault".
std::string Updates(const Lines& lines, const std::string& ending = "0000PACK") {
  const PushReader reader = ReadPush(lines, ending);
  if (!reader.fault().empty()) return "fault";
  std::string text = reader.done() ? "" : "unfinished ";
  for (const RefUpdate& update : reader.updates())
    text += (update.deletes ? "-" : "") + update.ref + " ";
  return text;
}

Lines Signed(const Lines& commands, const Lines& signature = {"AAAA\n"}) {
  Lines lines = {"push-cert\0 report-status"s, "certificate version 0.1\n", "\n"};
  lines.insert(lines.end(), commands.begin(), commands.end());
  lines.emplace_back("-----BEGIN SSH SIGNATURE-----\n");
  lines.insert(lines.end(), signature.begin(), signature.end());
  lines.emplace_back("push-cert-end\n");
  return lines;
}

TEST_CASE("a push's commands are read up to the flush") {
  CHECK(Updates({"shallow " + std::string(40, 'b') + "\n", Command("refs/a") + "\0 atomic"s,
                 Command("refs/b", '0') + "\n"}) == "refs/a -refs/b ");
  CHECK(Updates({Command("refs/a", '0', 64)}) == "-refs/a ");
  CHECK(Updates({Command("refs/a")}, "0000" + PacketLine(Command("refs/b"))) == "refs/a ");
  CHECK(Updates({Command("refs/a")}, "00") == "unfinished refs/a ");
  CHECK(Updates({}, "0000").empty());
  CHECK(Updates(Signed({Command("refs/a") + "\n", Command("refs/b", '0') + "\n"})) ==
        "refs/a -refs/b ");
}

TEST_CASE("what a server could read as other commands is refused") {
  for (const char* const packet : {"0001", "0002", "0004", "+005a", "0x05a", " 005a", "fff1"})
    CHECK(Updates({Command("refs/a")}, packet) == "fault");
  for (const std::string& ref :
       Lines{"HEAD", "main", "refs/heads/agent/../main", "refs/a b", "refs/a\n\n", "refs/a\r",
             "refs//a", "refs/a/", "refs/.a", "refs/a.lock", "refs/a@{1}", "refs/\xff", "refs/a\nb",
             "refs/" + std::string(2000, 'a')})
    CHECK(Updates({Command(ref)}) == "fault");
  CHECK(Updates({Command("refs/a"), Command("refs/main") + "\0/x"s}) == "fault");
  CHECK(Updates({std::string(40, '1') + " " + std::string(64, '0') + " refs/a"}) == "fault");
  CHECK(Updates({Command("refs/a"), "push-cert\0"s}) == "fault");

  const std::string good = Command("refs/a") + "\n";
  const std::string hidden = Command("refs/main") + "\n";
  CHECK(Updates(Signed({good + hidden})) == "fault");
  CHECK(Updates(Signed({Command("refs/a"), "b\n"})) == "fault");
  CHECK(Updates(Signed({good}, {hidden, "-----BEGIN SSH SIGNATURE-----\n"})) == "fault");
  CHECK(Updates(Signed({good}), PacketLine(hidden) + "0000") == "fault");
  CHECK(Updates({"push-cert\0"s, hidden, "\n", good}) == "fault");
  CHECK(Updates({"push-cert\0"s, "\n", good}) == "fault");
  CHECK_THAT(ReadPush(Lines(100'000, Command("refs/a"))).fault(), Has("longer than 8 MiB"));
}

TEST_CASE("a rejection has the form that the client asked for") {
  const auto reject = [](const std::string& offers) {
    return ReadPush({Command("refs/a") + '\0' + offers}).Rejection([](size_t) { return "no"; });
  };
  CHECK(reject("report-status") == "000eunpack ok\n0011ng refs/a no\n0000");
  CHECK(reject(" report-status-v2 side-band-64k") ==
        "0028\1"
        "000eunpack ok\n0011ng refs/a no\n00000000");
  CHECK_FALSE(reject("side-band-64k agent=report-status"));
}

TEST_CASE("only the requests that git and git-lfs send have a route") {
  const std::string id(64, 'a');
  for (const std::string& request : Lines{
           "GET /a/info/refs", "GET /a/info/refs?service=git-upload-pack&service=git-receive-pack",
           "GET /a/info/refs?service=git%2dreceive-pack",
           "PUT /a/info/refs?service=git-upload-pack",
           "POST /a/git-upload-pack?service=git-receive-pack", "PUT /a/git-receive-pack",
           "GET /a.git/HEAD", "PUT /a.git/refs/heads/main", "GET /a/objects/aa/" + id.substr(26),
           "GET /a/objects/pack/pack-" + id + ".pack", "POST /a/info/lfs/objects",
           "GET /a/info/lfs/objects/b", "DELETE /a/info/lfs/objects/" + id,
           "POST /a/info/lfs/locks/1/2/unlock"}) {
    CAPTURE(request);
    const auto [method, target] = llvm::StringRef(request).split(' ');
    CHECK_FALSE(RouteGit(method, target).fault.empty());
  }
  CHECK(RouteGit("PUT", "/a.git/gitlab-lfs/objects/" + id + "/5").step ==
        GitRoute::Step::kLfsUpload);
  CHECK(RouteGit("GET", "/a.git/info/lfs/objects/" + id + "?t=1").object == id);
}

TEST_CASE("an LFS batch has one operation") {
  const auto read = [](std::string_view body) {
    return ReadLfsRequest(GitRoute::Step::kLfsBatch, body);
  };
  CHECK(read(R"({"operation":"\u0075pload"})").kind == Operation::Kind::kPush);
  for (const char* const body :
       {R"({"operation":"download","operation":"upload"})",
        R"({"operation":"download","Operation":"upload"})", R"({"operation":"Upload"})", "{}", ""})
    CHECK_FALSE(read(body).fault.empty());
}

}  // namespace
}  // namespace cordon::enforcer
