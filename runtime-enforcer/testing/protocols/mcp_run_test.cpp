// `tool` lines, with the official MCP SDK as the client and as the server.
#include <cstdlib>
#include <filesystem>

#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/protocols/served_world.h"

namespace cordon::testing {
namespace {

constexpr const char* kToolRules = R"(tool "search", "read_*"
deny tool "read_secret"
ask tool "create_issue")";

constexpr const char* kExercise = R"(
import asyncio, os, sys
from mcp import Client, MCPError, StdioServerParameters
async def exercise(server, mode):
    async with Client(server, mode=mode) as client:
        print(*(tool.name for tool in (await client.list_tools()).tools))
        for name, text in [("search", "é"), ("drop_table", ""), ("read_secret", ""),
                           ("create_issue", "spam"), ("create_issue", "bug"), ("read_file", "")]:
            try:
                print((await client.call_tool(name, {"text": text})).content[0].text)
            except MCPError as error:
                print(error)
)";

// What `exercise` prints.
std::string Exercised(const std::string& target, const std::string& no_line, int first_line) {
  const auto denied = [&](const std::string& tool) {
    return "cordon: tool " + tool + " at " + target + " is denied by ";
  };
  return "search read_file create_issue\nsearch:é\n" + denied("drop_table") + no_line + "\n" +
         denied("read_secret") + "p.cordon:" + std::to_string(first_line + 1) + "\n" +
         denied("create_issue") + "p.cordon:" + std::to_string(first_line + 2) +
         ", whose `ask` was not approved\ncreate_issue:bug\nread_file:\n";
}

std::string Sdk() {
  const char* const folder = std::getenv("CORDON_MCP_SDK");
  return folder != nullptr && std::filesystem::exists(folder + std::string("/bin/python")) ? folder
                                                                                           : "";
}

// The SDK may be out of an ordinary user's reach.
#define CORDON_NEEDS_SDK \
  if (Sdk().empty()) CORDON_SKIP("CORDON_MCP_SDK names no Python with the package mcp")

TEST_CASE("the SDK sees and calls only the allowed tools, over each HTTP transport") {
  CORDON_NEEDS_SDK;
  ServedWorld world(Sdk() + "/bin/python", "tool_server.py");
  if (world.site.user() != ::geteuid()) return;
  world.site.options.env["API_TOKEN"] = kToken;
  world.site.Write("p.cordon",
                   "policy p extends std.python { isolation namespace\nnetwork { " +
                       ServedWorld::Block(kToolRules) +
                       R"(; secret API_TOKEN for "api.example.com:8443" }; mounts { read ")" +
                       Sdk() + R"(" at "/sdk" } })");
  const ProcessResult run = world.site.Run({"/sdk/bin/python", "-c", kExercise + std::string(R"(
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
u = "https://api.example.com:8443"
signed_in = httpx2.AsyncClient(headers={"Authorization": "Bearer " + os.environ["API_TOKEN"]})
for server, mode in [(u + "/mcp", "legacy"), (u + "/mcp", "auto"), (u + "/gzip", "legacy"), (sse_client(u + "/sse"), "legacy"),
                     (streamable_http_client(u + "/json", http_client=signed_in), "legacy")]:
    asyncio.run(exercise(server, mode)))")},
                                           Approver(world.site, "spam"));
  INFO(run.err);
  std::string expected;
  for (int i = 0; i < 5; ++i)
    expected += Exercised("api.example.com:8443", "p.cordon:2, where no `tool` line matches", 3);
  CHECK(run.out == expected);
  CHECK_THAT(world.Log(), Has("called search") && !Has("drop_table") && !Has("read_secret") &&
                              Has("DELETE /mcp") &&
                              Has(std::string("POST /json Bearer ") + kToken));
  CHECK_THAT(Read(world.site / "asked"),
             Has(R"(at api.example.com:8443, call create_issue({"text":"spam"}) from )"));
  CHECK_THAT(run.err, Has(R"({ tool "drop_table" at "/)"));
  CHECK(world.site
            .Cordon({"audit", "query", "--tool", "create_issue", "--kind", "http", "--group-by",
                     "verdict,tool", "--format", "csv"})
            .out.starts_with("verdict,tool,count,bytes_out,bytes_in\nallow,create_issue,5,"));
}

TEST_CASE("no other request reaches a tool, or the rest of the host") {
  CORDON_NEEDS_SDK;
  const ServedWorld world(Sdk() + "/bin/python", "tool_server.py");
  world.Network(ServedWorld::Block(R"(tool "search"; POST "/**"; GET "/docs")"));
  const ProcessResult run = world.site.Shell(R"sh(u=https://api.example.com:8443
    call() { printf '{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":"%s"}}' "$@"; }
    post() {
      curl -s $version -H Accept:application/json,text/event-stream -H "Content-Type:${type:-application/json}" \
        --data-binary @- "$@" $u/gzip --compressed | grep -o 'search:\|denied .*' | head -1 | sed 's/"}}.*//'
    }
    for version in --http1.1 --http2; do
      call 1 search | gzip | post -H Content-Encoding:gzip
      call 1 drop_table | gzip | post -H Content-Encoding:gzip -H Transfer-Encoding:chunked
    done
    version=--http1.1
    echo "[$(call 1 search),$(call 2 drop_table)]" | post
    call 1 'search","name":"drop_table' | post
    call 1 search | post -H Mcp-Name:drop_table
    call 1 search | type='application/json; charset=utf-7' post
    head -c 20000000 /dev/zero | gzip | post -H Content-Encoding:gzip
    call 1 search | post -H Connection:upgrade -H Upgrade:websocket
    status() { curl -s -o /dev/null -w '%{http_code} ' "$@"; }
    status $u/docs; status $u/admin; status -H Accept:text/event-stream $u/page
    status -X DELETE -H Mcp-Session-Id:1 $u/admin; status -d a=b $u/admin)sh");
  const std::string no_line = "denied by p.cordon:2, where no `tool` line matches\n";
  const std::string because = "denied under p.cordon:3, because ";
  CHECK(run.out ==
        "search:\n" + no_line + "search:\n" + no_line + no_line + because +
            "an object has the key 'name' twice\n" + because +
            "its header Mcp-Name differs from its body\n" + because +
            "`tool` lines allow only MCP there, which is application/json\n" + because +
            "its body is not gzip, deflate or zstd that holds at most 16 MiB\n" + because +
            "git and `tool` lines cannot judge what follows an upgrade\n200 403 403 403 400 ");
  CHECK(world.Log() ==
        "POST /gzip\ncalled search\nPOST /gzip\ncalled search\nGET /docs\nGET /page\n");
  CHECK_THAT(world.Events("http", {"verdict", "tool", "http_version"}),
             Catch::VectorContains<std::string>("allow search 2") &&
                 Catch::VectorContains<std::string>("deny drop_table 2"));

  world.Network(ServedWorld::Block(R"(tool "search" at "/sse"; POST "/**")"));
  const ProcessResult stream =
      world.site.Shell("curl -s -H Accept:text/event-stream https://api.example.com:8443/sse");
  CHECK(stream.out.empty());
  CHECK_THAT(stream.err, Has("takes its calls at /messages/, which no `at`"));
}

TEST_CASE("the same rules hold for a server on standard input and output") {
  CORDON_NEEDS_SDK;
  const Site site = Site::ForThisUser();
  site.Write("server.py", Read(SourcePath("runtime-enforcer/testing/protocols/tool_server.py")));
  site.Write("p.cordon", "policy p extends std.python { isolation namespace\nmcp { " +
                             std::string(kToolRules) + " }; mounts { read \"" + Sdk() +
                             R"(" at "/sdk"; read "server.py" at "/server.py" } })");
  Words line = {Sdk() + "/bin/python", "-c", kExercise + std::string(R"(
for mode in "legacy", "auto":
    asyncio.run(exercise(StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ)), mode)))")};
  for (const std::string& word :
       site.RunLine({"/sdk/bin/python", "/server.py"}, Approver(site, "spam")))
    line.push_back(word);
  const ProcessResult run = Run(line, site.options);
  INFO(run.err);
  CHECK(run.out == Exercised("stdio", "default", 2) + Exercised("stdio", "default", 2));
  CHECK_THAT(run.err, Has("called search") && !Has("called drop_table") &&
                          Has(R"(add to mcp { }: tool "drop_table")"));
  CHECK(site.Events({"verdict", "tool", "reason"}, "tool") ==
        Words{"allow search -", "deny drop_table default", "deny read_secret rule",
              "deny create_issue approval", "allow create_issue -", "allow read_file -"});
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

void CheckRelayAt(const std::string& level) {
  CORDON_NEEDS_LEVEL(level);
  Site site = Site::ForOrdinaryUser();
  const Words flags = AtLevel(site, level, R"(mcp { tool "good" }; resources { output 8MiB })");
  const std::string start = R"({"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":)";
  const std::string good =
      start + R"("good","arguments":{"a":")" + std::string(1 << 20, 'a') + "\"}}}\n";
  site.options.input = start + "\"bad\"}}\n" + good + good;
  const ProcessResult run = site.Run({"sh", "-c", "cat; printf end; exit 3"}, flags);
  INFO(run.err);
  CHECK(run.status == 3);
  CHECK_THAT(run.out.substr(0, 200), Has("tool bad at stdio is denied by default"));
  CHECK((run.out.substr(run.out.find('\n') + 1) == good + good + "end"));
  CHECK(site.Events({"verdict", "tool"}, "tool") == Words{"deny bad", "allow good", "allow good"});
}

TEST_CASE("the relay passes long messages and each side's end, at each level") {
  CheckRelayAt(GENERATE("process", "namespace", "gvisor"));
}

TEST_CASE("the relay serves a guest too", "[.slow]") { CheckRelayAt("microvm"); }

TEST_CASE("a signal ends a server whose call waits for an approver, or whose client is stuck") {
  const Site site = Site::ForEachUser();
  site.Policy(R"(mcp { ask tool "a" })");
  const ProcessResult run = site.Script(R"(mkfifo in out; exec 3<> in 4<> out
    $0 run -p p.cordon -- yes < in > out & job=$!
    echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}' >&3
    until $0 approve | grep -o 'at stdio, call a'; do sleep 0.01; done
    while kill $job 2> /dev/null; do sleep 0.01; done; wait $job; echo $?)");
  CHECK(run.out == "at stdio, call a\n143\n");
  CHECK(site.Events({"answer"}, "approval") == Words{"withdrawn"});
  CHECK(site.Events({"verdict", "reason"}, "tool") == Words{"deny approval"});
}

TEST_CASE("a server ends when its client stops reading, and cannot be kept for calls") {
  const Site site = Site::ForEachUser();
  site.Policy("mcp { }");
  CHECK(site.Script("{ run yes; echo $? >&2; } | head -1").err == "141\n");
  CHECK_THAT(site.Cordon({"run", "-p", "p.cordon", "--detach"}).err, Has("`mcp` section"));
  CHECK_THAT(site.Script("run head -c 70000000 /dev/zero").err, Has("a line of more than 64 MiB"));
}

}  // namespace
}  // namespace cordon::testing
