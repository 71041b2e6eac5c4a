#include "support/target_glob.h"

#include <fnmatch.h>

#include <random>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include "support/testing/catch.h"

namespace cordon {
namespace {

using namespace cordon::testing;

bool Matches(std::string_view text, std::string_view target) {
  const Glob glob = Must(Glob::Parse(text));
  const bool matches = glob.Matches(target);
  CHECK(llvm::Regex(glob.HexRegex()).match(llvm::toHex(target)) == matches);
  if (matches) CHECK(target.starts_with(glob.prefix()));
  return matches;
}

TEST_CASE("a malformed glob is refused") {
  for (const char* const text : {"unsh[", "a[]", "a[b-", "a[!", "a\\", "[z-a]", "[[:alpha:]]"}) {
    CHECK_THAT(ErrorText(Glob::Parse(text)), Has("is not a glob"));
  }
  CHECK_THAT(ErrorText(Glob::Parse(std::string(5000, '*'))), Has("at most 4096 bytes"));
}

TEST_CASE("globs know folders, addresses and copied targets") {
  CHECK(Matches("/w/**/*.pem", "/w/a.pem"));
  CHECK(Matches("/w/**/x/**/y", "/w/a/b/x/y"));
  CHECK(!Matches("/w/**/x", "/w/ax"));
  CHECK(Matches("[::1]:*", "[::1]:443"));
  CHECK(Matches("/app/[id].js", "/app/[id].js"));
  CHECK(Matches("/usr/bin/\\[", "/usr/bin/["));
  CHECK(Matches("a?c", std::string_view("a\0c", 3)));
  CHECK(!Must(Glob::Parse("*a*a*a*a*a*a*a*a*a*a*a*a*b")).Matches(std::string(4000, 'a')));
}

TEST_CASE("globs agree with fnmatch") {
  const std::vector<std::string> parts = {"a",    "b",    "/",    "*",     "?",   "\xff",
                                          "[ab]", "[!a]", "[]a]", "[a-c]", "\\*", "[a-]"};
  std::mt19937 random(7);
  for (int i = 0; i < 2000; ++i) {
    std::string glob;
    std::string target;
    for (int n = 1 + random() % 4; n > 0; --n) glob += parts[random() % parts.size()];
    for (int n = 1 + random() % 4; n > 0; --n) target += "aab/*]-\xff"[random() % 8];
    if (glob.find("/**/") != std::string::npos) continue;
    CAPTURE(glob, target);
    CHECK(Matches(glob, target) == (::fnmatch(glob.c_str(), target.c_str(), 0) == 0));
  }
}

}  // namespace
}  // namespace cordon
