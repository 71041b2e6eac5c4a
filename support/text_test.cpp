#include "support/text.h"

#include <vector>

#include "support/testing/catch.h"

namespace cordon {
namespace {

TEST_CASE("Printable keeps text and escapes what a terminal would act on") {
  CHECK(Printable("naïve 日本") == "naïve 日本");
  CHECK(Printable("a\nb\x1b[2J\\") == "a\\nb\\x1b[2J\\\\");
  CHECK(Printable(std::string_view("\0\xff\xc3", 3)) == "\\x00\\xff\\xc3");
  CHECK(Printable("\xc2\x9b") == "\\xc2\\x9b");
  CHECK(Printable(std::string{'\xe2', '\x80', '\xae'}) == "\\xe2\\x80\\xae");
}

TEST_CASE("IsUtf8 refuses overlong forms, surrogates and cut characters") {
  CHECK(IsUtf8(""));
  CHECK(IsUtf8("日本"));
  CHECK_FALSE(IsUtf8("\xc0\xaf"));
  CHECK_FALSE(IsUtf8("\xed\xa0\x80"));
  CHECK_FALSE(IsUtf8("\xe6\x97"));
}

TEST_CASE("Nearest suggests only what is close") {
  const std::vector<std::string_view> names = {"open", "openat", "read"};
  CHECK(Nearest("opnat", names) == "openat");
  CHECK(Nearest("raed", names) == "read");
  CHECK(Nearest("READ", names) == "read");
  CHECK_FALSE(Nearest("socket", names));
}

}  // namespace
}  // namespace cordon
