// Drafting network rules, against test hosts in a private network.
#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

ProcessResult Learn(const World& world, Words flags, const std::string& program) {
  flags.insert(flags.begin(), "learn");
  flags.emplace_back("--");
  for (const std::string& word : World::PythonLine(program)) flags.push_back(word);
  ProcessResult learned = world.site.Cordon(flags);
  world.site.Write("p.cordon", learned.out);
  UNSCOPED_INFO(learned.out << learned.err);
  return learned;
}

TEST_CASE("a host is drafted without being reached") {
  const World world;
  const std::string program =
      R"(print(ask("api.example.com", 80, b"GET / HTTP/1.0\r\n\r\n")[9:12]))";
  const ProcessResult learned = Learn(world, {}, program);
  CHECK(learned.status == 1);
  CHECK_THAT(learned.out, Has("\n    allow \"api.example.com\"  # Check this"));
  CHECK(world.Log().empty());
  CHECK(world.Python(program).out == "200\n");
}

TEST_CASE("of the hosts that --host opens, the draft has only those that were used") {
  const World world;
  const std::string program = R"(print(ask("api.example.com", 7000, b"hi")))";
  const ProcessResult learned = Learn(world, {"--host", "*.example.com:1-65535"}, program);
  CHECK(learned.status == 0);
  CHECK_THAT(learned.out, Has("\n    allow \"api.example.com:7000\"  #") && !Has("*.example.com"));
  CHECK(world.Python(program).out == "hi\n");
}

TEST_CASE("a suggestion adds requests and ports, and lifts no deny and no address guard") {
  const World world;
  world.Network(R"(allow "api.example.com:80" { GET "/a" }; allow "inner.example.com:7000"
    deny "other.example.com")");
  const Words command = World::PythonLine(R"(
print(ask("api.example.com", 80, b"GET /b*c HTTP/1.0\r\n\r\n")[9:12])
print(ask("api.example.com", 80, b"GET /bxc HTTP/1.0\r\n\r\n")[9:12] if input() else "")
for host in ("api.example.com", "other.example.com", "inner.example.com", "11.0.0.1"):
    print(outcome(ask, host, 7000, b"hi")))");
  ProcessOptions options = world.site.options;
  options.input = "\n";
  CHECK(Run(world.site.RunLine(command), options).out == "403\n\nreset\nno name\nreset\nreset\n");

  const std::string suggested = world.site.Cordon({"audit", "show", "last", "--suggest"}).out;
  INFO(suggested);
  world.site.Write("wider.cordon", suggested);
  Words line = world.site.RunLine(command);
  line[3] = "wider.cordon";
  options.input = "also\n";
  const ProcessResult run = Run(line, options);
  INFO(run.err);
  CHECK(run.out == "200\n403\nhi\nno name\nreset\nreset\n");
}

TEST_CASE("a suggestion adds the fetch, the push and the tool that were refused, and no other") {
  const World world;
  world.Prepare("git init -q --bare git/app.git; git -C git/app.git config http.receivepack true");
  world.Network(R"(allow "api.example.com:443" { push "/app" to "refs/heads/a" })",
                R"(mcp { tool "a" })");
  ProcessOptions options = world.site.options;
  options.input = R"({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "b"}})"
                  "\n";
  Run(world.site.RunLine({"sh", "-c", R"(cd /tmp; git init -q; url=https://api.example.com/app.git
    git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a
    git push $url HEAD:refs/heads/b >&2; git ls-remote $url >&2; cat >&2)"}),
      options);
  const std::string suggested = world.site.Cordon({"audit", "show", "last", "--suggest"}).out;
  INFO(suggested);
  world.site.Write("wider.cordon", suggested + R"(test "all" {
    allow fetch "https://api.example.com/app"; deny fetch "https://api.example.com/other"
    allow push "https://api.example.com/app" to "refs/heads/b"
    deny push "https://api.example.com/app" to "refs/heads/c"
    allow tool "a", "b"; deny tool "c" })");
  CHECK_THAT(world.site.Cordon({"test", "wider.cordon"}).out, Has("1 passed, 0 failed"));
  CHECK(world.site.Cordon({"audit", "replay", "--policy", "p.cordon"}).status == 0);
}

}  // namespace
}  // namespace cordon::testing
