#include "runtime-enforcer/commands/changes/line_diff.h"

#include <algorithm>
#include <random>

#include "support/testing/catch.h"

namespace cordon::overlay {
namespace {

struct Patched {
  std::string text;
  size_t edits = 0;
};

// Applies hunks strictly, to a text whose lines all end.
Patched ApplyHunks(const std::string& text, const std::string& hunks) {
  const std::vector<std::string_view> old = SplitLines(text);
  Patched result;
  size_t at = 0;
  for (const std::string_view line : SplitLines(hunks)) {
    if (line.starts_with("@@")) {
      const size_t start = std::stoul(std::string(line.substr(4)));
      for (; at + 1 < start; ++at) result.text += old.at(at);
      continue;
    }
    if (line[0] != '+' && old.at(at++) != line.substr(1)) return {"a wrong line"};
    if (line[0] != '-') result.text += line.substr(1);
    if (line[0] != ' ') ++result.edits;
  }
  for (; at < old.size(); ++at) result.text += old[at];
  return result;
}

size_t FewestEdits(const std::string& from, const std::string& to) {
  const std::vector<std::string_view> a = SplitLines(from);
  const std::vector<std::string_view> b = SplitLines(to);
  std::vector<size_t> row(b.size() + 1);
  for (const std::string_view line : a) {
    const std::vector<size_t> above = row;
    for (size_t y = 0; y < b.size(); ++y)
      row[y + 1] = line == b[y] ? above[y] + 1 : std::max(above[y + 1], row[y]);
  }
  return a.size() + b.size() - 2 * row.back();
}

std::string RandomText(std::mt19937& random, size_t lines, unsigned kinds) {
  std::string text;
  for (size_t i = 0; i < lines; ++i) text += std::to_string(random() % kinds) + "\n";
  return text;
}

TEST_CASE("hunks have the form of a unified diff") {
  CHECK(UnifiedHunks("a\n", "a\n").empty());
  CHECK(UnifiedHunks("", "a\n") == "@@ -0,0 +1 @@\n+a\n");
  CHECK(UnifiedHunks("a\nb\n", "") == "@@ -1,2 +0,0 @@\n-a\n-b\n");
  CHECK(UnifiedHunks("a\n", "a") == "@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n");
  CHECK(UnifiedHunks("x\n1\n2\n3\n4\n5\n6\n7\ny\n", "1\n2\n3\n4\n5\n6\n7\n") ==
        "@@ -1,4 +1,3 @@\n-x\n 1\n 2\n 3\n@@ -6,4 +5,3 @@\n 5\n 6\n 7\n-y\n");
}

TEST_CASE("the hunks of random texts are right, and as short as can be") {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const unsigned kinds = 1 + random() % 12;
    const std::string from = RandomText(random, random() % 40, kinds);
    const std::string to = RandomText(random, random() % 40, kinds + round % 3);
    CAPTURE(from, to);
    const Patched patched = ApplyHunks(from, UnifiedHunks(from, to));
    REQUIRE(patched.text == to);
    REQUIRE(patched.edits == FewestEdits(from, to));
  }
}

TEST_CASE("texts that differ in more lines than one search takes still get right hunks") {
  std::mt19937 random(2);
  for (const size_t lines : {10, 900, 6000}) {
    const std::string from = RandomText(random, 3000, 9);
    const std::string to = RandomText(random, lines, 9);
    CHECK(ApplyHunks(from, UnifiedHunks(from, to)).text == to);
    CHECK(ApplyHunks(to, UnifiedHunks(to, from)).text == from);
  }
}

}  // namespace
}  // namespace cordon::overlay
