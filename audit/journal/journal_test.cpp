#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <random>

#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "audit/journal/base64.h"
#include "audit/journal/journal_writer.h"
#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/line_reader.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
using namespace std::chrono_literals;

constexpr Time kTime = std::chrono::sys_days(2030y / 1 / 2) + 3h + 4min + 5s + 6us;

// The definition in RFC 6962.
Digest RootByDefinition(llvm::ArrayRef<std::string> leaves) {
  if (leaves.size() == 1) return Sha256({std::string(1, '\0'), leaves.front()});
  const size_t half = std::bit_floor(leaves.size() - 1);
  return Sha256({"\x01", AsBytes(RootByDefinition(leaves.take_front(half))),
                 AsBytes(RootByDefinition(leaves.drop_front(half)))});
}

TEST_CASE("roots match the published RFC 6962 vectors") {
  const auto path = CorpusPath("vectors/rfc6962_roots.json");
  if (!path) CORDON_SKIP("CORDON_CORPUS is not set");
  const auto vectors = nlohmann::json::parse(Read(*path));
  const std::vector<std::string> roots = vectors.at("root_by_tree_size");
  MerkleTree tree;
  CHECK(Hex(tree.Root()) == roots.at(0));
  for (const auto& leaf : vectors.at("leaf_inputs")) {
    tree.Append(llvm::fromHex(leaf.get<std::string>()));
    CHECK(Hex(tree.Root()) == roots.at(tree.size()));
  }
  CHECK(tree.size() == 8);
}

TEST_CASE("a tree that is resumed from its frontier agrees with the definition") {
  std::vector<std::string> leaves;
  MerkleTree tree;
  for (int i = 0; i < 130; ++i) {
    tree = MerkleTree::Resume(tree.size(), tree.frontier()).value();
    tree.Append(leaves.emplace_back(std::to_string(i)));
    REQUIRE(tree.Root() == RootByDefinition(leaves));
  }
  CHECK(!MerkleTree::Resume(7, tree.frontier()));
}

TEST_CASE("base64 has one spelling") {
  CHECK(Base64("\xff\xfe\x80z") == "//6Aeg==");
  CHECK(DecodeBase64("//6Aeg==") == "\xff\xfe\x80z");
  for (const char* const text : {"//6Aeh==", "//6Aeg", "//6A\neg==", "\xff/6Aeg==", "="}) {
    CHECK(!DecodeBase64(text));
  }
}

TEST_CASE("any bytes make one line of JSON that is safe to print and loses nothing") {
  std::vector<std::string> samples = {"",         "a\nb\r\"\\",       "\x1b[2J\x7f",
                                      "\xc2\x9b", "caf\xc3\xa9",      "\xf0\x9f\x99\x82",
                                      "\xc0\x80", "\xed\xa0\x80{[:",  std::string("a\0b", 3),
                                      "\xe2\x80", "\xf4\x90\x80\x80", "<script>=1+1"};
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    std::string& bytes = samples.emplace_back(random() % 6, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
  }
  JsonParser parser;
  LightJsonParser light_parser;
  for (const std::string& bytes : samples) {
    const std::vector<std::string> list = {"plain", bytes};
    const std::map<std::string, std::string> map = {{bytes, "v"}, {"key", bytes}};
    std::string line;
    JsonWriter(line)
        .BeginObject()
        .String("s", bytes)
        .Strings("l", list)
        .StringMap("m", map)
        .EndObject();
    CAPTURE(line);
    REQUIRE(nlohmann::json::accept(line));
    CHECK(std::ranges::none_of(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }));
    CHECK(line.find("\xc2\x9b") == std::string::npos);
    const auto check = [&](const auto& json) {
      CHECK(json.Bytes("s") == bytes);
      CHECK(json.Strings("l") == list);
      CHECK(json.StringMap("m") == map);
    };
    check(parser.Parse(line));
    check(light_parser.Parse(line));
  }
}

TEMPLATE_TEST_CASE("a field that is absent or of another type reads as empty", "", JsonParser,
                   LightJsonParser) {
  TestType parser;
  for (const char* const text : {"", "[]", "7", "{", "{} x", "{\"a\":\"\xff\"}"})
    CHECK_FALSE(parser.Parse(text));
  const auto json = parser.Parse(
      R"({"n":-7,"big":9223372036854775808,"half":1.5,"t":true,"one":1,"s":"x","l":[{"n":1},2]})");
  CHECK(json.Number("n") == -7);
  for (const char* const name : {"big", "half", "t", "s", "none"}) CHECK_FALSE(json.Number(name));
  CHECK(json.IsTrue("t"));
  CHECK_FALSE(json.IsTrue("one"));
  CHECK(json.Text("n").empty());
  CHECK_FALSE(json.Object("l"));
  CHECK(json.Object("none").Object("deeper").Bytes("s").empty());
  CHECK(json.Strings("s").empty());
  CHECK(json.StringMap("l").empty());
  const auto objects = json.Objects("l");
  REQUIRE(objects.size() == 2);
  CHECK(objects[0].Json() == R"({"n":1})");
  CHECK_FALSE(objects[1]);
}

TEST_CASE("a journal's lines are spelled as documented") {
  const Scratch scratch;
  JournalWriter journal = Must(JournalWriter::Create(scratch / "j", "ab"));
  Must(journal.Append(Event{}, kTime));
  Must(journal.Append({.kind = EventKind::kFile,
                       .basis = Basis::kClaimed,
                       .verdict = EventVerdict::kDeny,
                       .target = "/a\xff",
                       .pid = 7,
                       .program = "/bin/caf\xc3\xa9",
                       .rule = "default",
                       .count = 5,
                       .details = {{"b", true}, {"n", int64_t{-1}}, {"empty", std::string()}}},
                      kTime));
  const std::string text = Read(scratch / "j");
  CHECK(
      text ==
      R"({"seq":0,"time":"2030-01-02T03:04:05.000006Z","run":"ab","kind":"lifecycle",)"
      R"("basis":"enforced"})"
      "\n"
      R"({"seq":1,"time":"2030-01-02T03:04:05.000006Z","run":"ab","prev":")" +
          Hex(LeafHash(text.substr(0, text.find('\n')))).substr(0, 8) +
          R"(","kind":"file",)"
          R"("basis":"claimed","verdict":"deny","target":"/a\ufffd","target_base64":"L2H/","pid":7,)"
          "\"program\":\"/bin/caf\xc3\xa9\","
          R"("rule":"default","count":5,"b":true,"n":-1})"
          "\n");
  CHECK(journal.FileDigest() == Sha256({text}));
  CHECK(journal.counts().verdicts == std::array<uint64_t, 3>{0, 5, 0});
}

TEST_CASE("a journal is locked for as long as its writer lives") {
  const Scratch scratch;
  {
    const JournalWriter journal = Must(JournalWriter::Create(scratch / "j", "ab"));
    CHECK(IsBeingWritten(scratch / "j"));
    CHECK_THAT(ErrorText(JournalWriter::Create(scratch / "j", "ab")), Has("File exists"));
  }
  CHECK(!IsBeingWritten(scratch / "j"));
}

TEST_CASE("a line that does not fit on the disk is an error, and is taken back") {
  const Scratch scratch;
  JournalWriter journal = Must(JournalWriter::Create(scratch / "j", "ab"));
  Must(journal.Append(Event{}, kTime));
  rlimit before;
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &before) == 0);
  const rlimit tight = {journal.bytes() + 10, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const std::string error = ErrorText(journal.Append(Event{}, kTime));
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK_THAT(error, Has("File too large"));
  Must(journal.Append(Event{}, kTime));
  CHECK(journal.tree().size() == 2);
  CHECK(journal.FileDigest() == Sha256({Read(scratch / "j")}));
}

TEST_CASE("lines are read whole, however long, and a torn one is set apart") {
  const Scratch scratch;
  const std::vector<std::string> lines = {"a", "", std::string(200000, 'b'),
                                          std::string(70000, 'c')};
  const std::string path = scratch.Write("f", llvm::join(lines, "\n") + "\ntorn");
  std::vector<std::string> read;
  const auto keep = [&read](std::string_view line) {
    read.emplace_back(line);
    return true;
  };
  CHECK(Must(ForEachLine(path, keep)) == 4);
  CHECK((read == lines));
  CHECK((Must(ReadLastLine(path)) == lines.back()));
  CHECK(Must(ReadLastLine(scratch.Write("one", "a\n"))) == "a");
  CHECK(Must(ReadLastLine(scratch.Write("none", "torn"))).empty());

  REQUIRE(::truncate(path.c_str(), off_t{1} << 32) == 0);
  CHECK_THAT(ErrorText(ForEachLine(path, keep)), Has("longer than the limit"));
  REQUIRE(::mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  CHECK_THAT(ErrorText(ForEachLine(scratch / "pipe", keep)), Has("not a regular file"));
}

}  // namespace
}  // namespace cordon::audit
