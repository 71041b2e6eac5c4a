#include "support/paths.h"

#include <filesystem>

#include "support/testing/catch.h"

namespace cordon {
namespace {

TEST_CASE("a normalised path is the standard library's, without its final slash or lone dot") {
  CHECK(Normalised("//a/./b/../c/") == "/a/c");
  CHECK(Normalised("a/../../b") == "../b");
  // Every path of up to eight of these characters.
  std::vector<std::string> paths = {""};
  for (size_t next = 0; paths[next].size() < 8; ++next) {
    for (const char added : {'/', '.', 'a'}) paths.push_back(paths[next] + added);
  }
  for (const std::string& path : paths) {
    std::string expected = std::filesystem::path(path).lexically_normal();
    while (expected.size() > 1 && expected.ends_with('/')) expected.pop_back();
    CAPTURE(path);
    REQUIRE(Normalised(path) == (expected == "." ? "" : expected));
  }
}

}  // namespace
}  // namespace cordon
