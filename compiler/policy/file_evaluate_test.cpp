#include "compiler/policy/file_evaluate.h"

#include <fnmatch.h>

#include <random>

#include "support/testing/catch.h"

namespace cordon {
namespace {

Path At(const std::string& rest) { return {Path::Base::kRoot, rest}; }

TEST_CASE("a name's pattern matches as fnmatch does") {
  const std::vector<std::string> pieces = {"a", "b", ".", "*", "?", "[a-b]", "[!a]", "\\*"};
  std::mt19937 random(1);
  int matches = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string pattern;
    std::string name;
    for (size_t left = random() % 5; left > 0; --left) pattern += pieces[random() % pieces.size()];
    for (size_t left = random() % 5; left > 0; --left) name += "ab.*"[random() % 4];
    const bool expected = ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    matches += expected ? 1 : 0;
    if (NameGlob::Parse(pattern)->Matches(name) != expected) FAIL(pattern << " on " << name);
  }
  CHECK(matches > 1000);
  for (const char* const broken : {"[", "[]", "[z-a]", "[!]"}) CHECK_FALSE(NameGlob::Parse(broken));
}

TEST_CASE("a path's verdict names its reason and its rule") {
  const auto line = [](uint32_t number) { return Origin{"p", number}; };
  Policy policy{.lineage = {{"p"}}};
  policy.mounts = {
      {.kind = MountKind::kWrite, .source = {Path::Base::kCurrent}, .target = At("w")},
      {.source = At("src/app/keys"), .target = At("opt/keys"), .noexec = true},
      {.kind = MountKind::kTmpfs, .target = At("w/cache")},
      {.kind = MountKind::kOverlay, .source = At("data"), .target = {Path::Base::kHome, "data"}}};
  for (uint32_t i = 0; i < policy.mounts.size(); ++i) policy.mounts[i].origin = line(i + 1);
  policy.covers = {{Cover::Kind::kHide, At("w/**/*.pem"), false, line(5)},
                   {Cover::Kind::kProtect, At("w/.git"), false, line(6)}};
  FileView view(policy, {"/home/me", "/src/app"});
  view.CoverOnHost("/src/app/p.cordon", {Cover::Kind::kProtect, {}, line(7)});
  const auto text = [](const FileDecision& decision) {
    return (decision.allowed ? "allow " : "deny ") + std::string(ReasonText(decision.reason)) +
           " " + decision.origin.ToString();
  };
  using enum Access;
  CHECK(text(view.Decide(kWrite, "/w/a/b")) == "allow mounted p:1");
  CHECK(text(view.Decide(kRead, "/w/a/.x.pem/y")) == "deny hidden p:5");
  CHECK(text(view.Decide(kRead, "/opt/keys/a.pem")) == "deny hidden p:5");
  CHECK(text(view.Decide(kWrite, "/w/cache/a.pem")) == "allow mounted p:3");
  CHECK(text(view.Decide(kWrite, "/w/.git/config")) == "deny protected p:6");
  CHECK(text(view.Decide(kRead, "/w/.git/config")) == "allow mounted p:1");
  CHECK(text(view.Decide(kWrite, "/w/p.cordon")) == "deny protected p:7");
  CHECK(text(view.Decide(kWrite, "/opt/keys/a")) == "deny read-only p:2");
  CHECK(text(view.Decide(kExecute, "/opt/keys/a")) == "deny noexec p:2");
  CHECK(text(view.Decide(kRead, "/opt")) == "allow the sandbox's own default");
  CHECK(text(view.Decide(kWrite, "/dev/null")) == "allow the sandbox's own default");
  CHECK(text(view.Decide(kRead, "/src/app")) == "deny not mounted default");
  CHECK(text(view.Decide(kWrite, "/home/me/data/a")) == "allow mounted p:4");
  CHECK(text(view.DecideOnHost(kWrite, "/data/a")) == "deny read-only p:4");
  CHECK(text(view.DecideOnHost(kWrite, "/src/app/keys/a")) == "allow mounted p:1");
  CHECK(text(view.DecideOnHost(kRead, "/src/app/cache/a")) == "deny not mounted default");
}

}  // namespace
}  // namespace cordon
