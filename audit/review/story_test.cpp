#include "audit/review/story.h"

#include "support/testing/catch.h"

namespace cordon::audit {
namespace {

void Tell(Story& story, const std::string& members) {
  JsonParser parser;
  const JsonObject event = parser.Parse("{" + members + "}");
  REQUIRE(event);
  story.Add(event);
}

void Execute(Story& story, int pid, int parent, const std::string& program) {
  Tell(story, R"("kind":"exec","verdict":"allow","pid":)" + std::to_string(pid) + R"(,"parent":)" +
                  std::to_string(parent) + R"(,"target":")" + program + '"');
}

TEST_CASE("a story's tree follows parents, a second exec and a reused pid") {
  Story story(0);
  Execute(story, 2, 1, "sh");
  Execute(story, 2, 1, "make");
  Execute(story, 3, 2, "cc");
  Execute(story, 4, 2, "test");
  Execute(story, 3, 4, "curl");
  Tell(story, R"("kind":"syscall","verdict":"deny","pid":3,"count":7)");
  std::string tree;
  story.WalkTree([&](const Execution& execution, size_t depth) {
    tree += std::string(depth, '>') + execution.program + std::to_string(execution.refusals) + " ";
  });
  CHECK(tree == "sh0 >make0 >>cc0 >>test0 >>>curl7 ");
}

TEST_CASE("a story's timeline merges repeats, skips routine events and keeps both ends") {
  Story story(4);
  Tell(story, R"("kind":"file","verdict":"allow","access":"read","target":"routine")");
  for (const char target : std::string("aabcdef"))
    Tell(story, R"("kind":"file","verdict":"deny","target":")" + std::string(1, target) + '"');
  std::string timeline;
  for (const Moment& moment : story.timeline)
    timeline += moment.target + std::to_string(moment.count);
  CHECK(timeline == "a2b1e1f1");
  CHECK(story.moments_left_out == 2);
}

TEST_CASE("a story ranks rules by refusals, and counts a refused question once") {
  Story story(0);
  Tell(story, R"("kind":"approval","verdict":"deny","target":"a:1","rule":"p:1")");
  Tell(story, R"("kind":"connect","verdict":"deny","target":"a:1","rule":"p:1")");
  Tell(story, R"("kind":"syscall","verdict":"kill","target":"mount","rule":"p:2","count":2)");
  const auto ranked = story.RankedRules();
  REQUIRE(ranked.size() == 2);
  CHECK(ranked[0]->first == "p:2");
  CHECK(ranked[1]->second.count == 1);
}

TEST_CASE("a story counts each byte of an upload once, while it lasts and after it ends") {
  Story story(0);
  const std::string connection =
      R"("kind":"connect","verdict":"allow","target":"a:443","connection":1,)";
  Tell(story, connection + R"("open":true,"bytes_out_so_far":100)");
  Tell(story, connection + R"("open":true,"bytes_out_so_far":300)");
  const HostTraffic& host = story.hosts.at("a");
  CHECK(host.bytes_out == 300);
  Tell(story, R"("kind":"http","verdict":"allow","target":"a:443","bytes_out":400,"secret":"S")");
  Tell(story, connection + R"("bytes_out":500,"bytes_in":9)");
  CHECK(std::tuple(host.connections, host.requests, host.bytes_out, host.bytes_in) ==
        std::tuple(1, 1, 500, 9));
  CHECK(host.secrets == std::set<std::string>{"S"});
}

TEST_CASE("a story's memory is bounded, and its totals are not") {
  Story story(0);
  for (int i = 0; i < 10'005; ++i) {
    Execute(story, i + 2, 1, "x");
    Tell(story,
         R"("kind":"dns","verdict":"deny","rule":"p:1","target":"h)" + std::to_string(i) + '"');
  }
  CHECK(story.executions_left_out == 5);
  CHECK(story.rules.at("p:1").targets.size() == 10'000);
  CHECK(story.rules.at("p:1").count == 10'005);
  CHECK(story.hosts.at("").refused == 5);
}

}  // namespace
}  // namespace cordon::audit
