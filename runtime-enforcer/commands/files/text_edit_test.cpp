#include "runtime-enforcer/commands/files/text_edit.h"

#include "support/testing/catch.h"

namespace cordon::enforcer::files {
namespace {

using testing::Has;

// The new content, or the reason why there is none.
std::string Apply(const std::string& content, const std::string& old_text,
                  const std::string& new_text, bool all = false) {
  const Edited edited = ApplyEdit(content, {"", old_text, new_text, all});
  return edited.error == 0 ? edited.content : edited.reason;
}

TEST_CASE("an edit replaces the one place that it names, or all of them") {
  CHECK(Apply("a b c", "b", "$0\\1") == "a $0\\1 c");
  CHECK(Apply("a a a", "a", "aa", true) == "aa aa aa");
  CHECK(Apply("aaaaa", "aa", "", true) == "a");
  CHECK_THAT(Apply("a a a", "a", "b"), Has("occurs 3 times"));
  CHECK_THAT(Apply("aaa", "aa", "b"), Has("occurs 2 times"));
  CHECK_THAT(Apply("abc", "B", "b"), Has("is not in it") && !Has("UTF-8"));
  CHECK_THAT(Apply("abc", "", "b"), Has("is empty"));
  CHECK_THAT(Apply(std::string(1 << 20, 'a'), "a", std::string(1 << 20, 'b'), true),
             Has("larger than 64MiB"));
}

TEST_CASE("an edit keeps line ends, a byte order mark and bytes that are not UTF-8") {
  CHECK(Apply("\uFEFFx\r\ny\r\n\xff\r\n", "x\ny", "1\n2\n3") == "\uFEFF1\r\n2\r\n3\r\n\xff\r\n");
  CHECK(Apply("x\r\ny", "y", "y\nz") == "x\r\ny\r\nz");
  CHECK(Apply("x\r\ny\r\n", "\ny", "") == "x\r\n");
  CHECK(Apply("x\r\ny\r\n", "\r\n", "\n", true) == "x\ny\n");
  CHECK_THAT(Apply("caf\xe9", "caf\uFFFD", ""), Has("not UTF-8"));
  CHECK(Apply(std::string("a\0b", 3), "b", "c") == std::string("a\0c", 3));

  const std::string mixed = "a\nb\nc\r\nd\r\n";
  CHECK(Apply(mixed, "a\nb", "1\n2") == "1\n2\nc\r\nd\r\n");
  CHECK(Apply(mixed, "c\nd", "3\n4") == "a\nb\n3\r\n4\r\n");
  CHECK(Apply(mixed, "d", "4\n5") == "a\nb\nc\r\n4\r\n5\r\n");
}

}  // namespace
}  // namespace cordon::enforcer::files
