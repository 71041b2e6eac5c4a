#include "runtime-enforcer/services/egress/recent_connects.h"

#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

TEST_CASE("a connection with no holder is a call's only if no other call could have made it") {
  RecentConnects connects;
  connects.Add("a:1", {"curl", 5, 1});
  connects.Add("a:10", {"wget", 6, 2});
  CHECK(connects.CallerOf("a:1").program == "curl");
  CHECK(connects.CallerOf("a:2").call == 0);

  connects.Add("a:1", {"wget", 7, 1});
  CHECK(connects.CallerOf("a:1").call == 1);
  CHECK_FALSE(connects.CallerOf("a:1").pid);

  connects.Add("a:1", {"wget", 6, 2});
  connects.Remove("a:1", 1);
  CHECK(connects.CallerOf("a:1").call == 0);
  connects.Remove("a:1", 1);
  CHECK(connects.CallerOf("a:1").call == 2);
  connects.Forget(2, RecentConnects::Clock::time_point::max());
  CHECK(connects.CallerOf("a:1").call == 0);
}

TEST_CASE("after a flood of connects has displaced some, none is put down to a call") {
  RecentConnects connects;
  connects.Add("a:1", {.call = 1});
  for (int port = 0; port < 5000; ++port) connects.Add("b:" + std::to_string(port), {.call = 1});
  connects.Add("a:1", {.call = 2});
  CHECK(connects.CallerOf("a:1").call == 0);
}

}  // namespace
}  // namespace cordon::enforcer
