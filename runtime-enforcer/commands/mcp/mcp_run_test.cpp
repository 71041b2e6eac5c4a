#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

using Json = nlohmann::json;

std::string Call(int id, const Json& arguments, const std::string& tool = "run") {
  return Json{{"jsonrpc", "2.0"},
              {"id", id},
              {"method", "tools/call"},
              {"params", {{"name", tool}, {"arguments", arguments}}}}
             .dump() +
         "\n";
}

// The replies by id. Those without one are under "null", in order.
Json Talk(Site& site, const std::string& input, const Words& flags = {}) {
  site.options.input = input;
  Words line = {"mcp", "-p", "p.cordon"};
  line.insert(line.end(), flags.begin(), flags.end());
  const ProcessResult result = site.Cordon(line);
  site.options.input.clear();
  INFO(result.err);
  REQUIRE(result.status == 0);
  Json replies = Json::object();
  std::istringstream stream(result.out);
  for (std::string text; std::getline(stream, text);) {
    const Json reply = Json::parse(text);
    const Json& content = reply.contains("error") ? reply["error"] : reply.at("result");
    if (reply.at("id").is_null()) {
      replies["null"].push_back(content.at("code"));
    } else {
      replies[reply["id"].dump()] = content;
    }
  }
  return replies;
}

std::string Text(const Json& result) { return result.at("content").at(0).at("text"); }

// The Python that has the official SDK, which tools/peers.sh installs.
std::optional<std::string> SdkFolder() {
  const char* const folder = std::getenv("CORDON_MCP_SDK");
  if (folder == nullptr || !std::filesystem::exists(folder + std::string("/bin/python")))
    return std::nullopt;
  return folder;
}

// The build tree, where the SDK is, may be out of an ordinary user's reach.
void RunWithSdk(const Site& site, const std::string& program) {
  const ProcessResult result = Run({*SdkFolder() + "/bin/python", "-c", R"(
import asyncio, os, sys
from mcp import Client, StdioServerParameters
def cordon(*words):
    return StdioServerParameters(command=sys.argv[1], args=list(words), env=dict(os.environ))
)" + program + "\nasyncio.run(main())\nprint('done')",
                                    site.Outside("cordon")},
                                   site.options);
  INFO(result.err);
  CHECK(result.out == "done\n");
}

TEST_CASE("the official SDK's client calls the tool") {
  if (!SdkFolder()) CORDON_SKIP("CORDON_MCP_SDK names no Python with the package mcp");
  const Site site = Site::ForThisUser();
  site.Policy(R"(mounts { write "." at "/w" })");
  RunWithSdk(site, R"(
async def main():
    revisions = set()
    for mode, flags in ("legacy", []), ("auto", ["--keep-state"]):
        async with Client(cordon("mcp", "-p", "p.cordon", *flags), mode=mode) as client:
            revisions.add(client.protocol_version)
            tool = (await client.list_tools()).tools[0]
            assert "/w" in tool.description and "no network" in tool.description, tool
            result = await client.call_tool("run", {"command": "tee /tmp/x", "stdin": "é"})
            assert not result.is_error and result.structured_content["stdout"] == "é", result

            # Neither a changed policy file nor an argument widens what was admitted.
            policy = open("p.cordon").read()
            open("p.cordon", "w").write(policy.replace("mounts {", "syscalls { allow unshare }; mounts {", 1))
            result = await client.call_tool("run", {"command": "cat /tmp/x; unshare --user true"})
            open("p.cordon", "w").write(policy)
            facts = result.structured_content
            assert result.is_error and facts["denials"][-1]["target"] == "unshare", result
            assert facts["stdout"] == ("é" if flags else ""), result
            assert facts["run"] in result.content[0].text
            assert "tried to make the system call unshare" in result.content[0].text
            result = await client.call_tool("run", {"command": "true", "policy": "/dev/null"})
            assert result.is_error and "none changes the policy" in result.content[0].text
    assert len(revisions) == 2, revisions
)");
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("the official SDK's client reads, writes and edits files, and keeps a server") {
  if (!SdkFolder()) CORDON_SKIP("CORDON_MCP_SDK names no Python with the package mcp");
  const Site site = Site::ForThisUser();
  site.Write("w/.env", "made-up secret");
  site.Write("w/dos", "\uFEFFone\r\ntwo\r\n\xff\r\n");
  site.Policy(R"(workdir "/w"; mounts { write "w" at "/w"; hide "/w/.env" })");
  RunWithSdk(site, R"py(
async def main():
    for flags in [], ["--keep-state"]:
        async with Client(cordon("mcp", "-p", "p.cordon", *flags)) as client:
            async def use(tool, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                assert bool(result.is_error) == fails, result
                return result.content[0].text if fails else result.structured_content
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names == ["run", "read_file", "write_file", "edit_file"], names
            assert (await use("write_file", path="a/b $(x)", content="é\na\na\n"))["size"] == 7
            assert "occurs 2 times" in await use("edit_file", True, path="a/b $(x)", old_text="a", new_text="b")
            edited = await use("edit_file", path="a/b $(x)", old_text="a", new_text="b", replace_all=True)
            assert edited["replacements"] == 2, edited
            assert (await use("run", command="cat a/*"))["stdout"] == "é\nb\nb\n"
            part = await use("read_file", path="/w/a/b $(x)", offset=2, limit=1)
            assert (part["content"], part["next_offset"]) == ("b\n", 3), part
            await use("edit_file", path="dos", old_text="one\n", new_text="one\nmore\n")
            for tool, more in ("read_file", {}), ("write_file", {"content": ""}):
                refusal = await use(tool, True, path=".env", **more)
                assert "the path is hidden" in refusal and "made-up" not in refusal, refusal
            if not flags:
                assert "would not last" in await use("write_file", True, path="/tmp/f", content="")
                continue

            # Each of these two waits for the other.
            await use("run", command="mkfifo /tmp/pipe")
            got, _ = await asyncio.gather(use("run", command="cat /tmp/pipe"), use("run", command="echo met > /tmp/pipe"))
            assert got["stdout"] == "met\n", got
            await use("run", command="while :; do echo noise; echo alive > /tmp/pipe; done &")
            assert "time limit" in await use("run", True, command="setsid sleep 76001 & wait", timeout_seconds=0.3)
            after = await use("run", command="head -n 1 /tmp/pipe; cat /proc/*/cmdline | grep -ac '7600[1]' || :")
            assert after["stdout"] == "alive\n0\n", after
)py");
  CHECK(Read(site / "w/dos") == "\uFEFFone\r\nmore\r\nmore\r\ntwo\r\n\xff\r\n");
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("file tools keep their order under an overlay, at each level") {
  const std::string level = GENERATE("namespace", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  Site site = level == "namespace" ? Site::ForEachUser() : Site::ForThisUser();
  site.Write("o/f", "0\n");
  Words flags = AtLevel(site, level, R"(mounts { overlay "o" at "/o" })");
  // An emulated guest for each call would take too long.
  if (level == "microvm" || GENERATE(false, true)) flags.emplace_back("--keep-state");
  const Json replies =
      Talk(site,
           Call(1, {{"path", "/o/f"}, {"old_text", "0"}, {"new_text", "1"}}, "edit_file") +
               Call(2, {{"path", "/o/d/g"}, {"content", "2\n"}}, "write_file") +
               Call(3, {{"path", "/o/f"}}, "read_file") + Call(4, {{"command", "cat /o/f /o/d/g"}}),
           flags);
  INFO(replies.dump(1));
  CHECK(replies.at("3").at("structuredContent").at("content") == "1\n");
  CHECK(replies.at("4").at("structuredContent").at("stdout") == "1\n2\n");
  CHECK(Read(site / "o/f") == "0\n");
  CHECK(site.Cordon({"changes", "apply", "last"}).status == 0);
  CHECK(Read(site / "o/f") + Read(site / "o/d/g") == "1\n2\n");
}

TEST_CASE("a read is bounded and says how to go on, and a bad argument is named") {
  Site site = Site::ForThisUser();
  site.Write("w/f", "one\ntwo\nthree\nmuch too long a line\n");
  site.Write("w/binary", std::string("a\0b", 3));
  site.Policy(R"(workdir "/w"; mounts { read "w" at "/w" })");
  const std::vector<std::pair<Json, std::string>> cases = {
      {{{"path", "f"}}, "Lines 1 to 2 of 'f'; to read on, use offset 3"},
      {{{"path", "f"}, {"offset", 4}, {"limit", nullptr}}, "Only the first 10 bytes of line 4"},
      {{{"path", "f"}, {"offset", 5}}, "'f' has no line 5"},
      {{{"path", "binary"}}, "holds 3 bytes that are not text"},
      {{{"path", "."}}, "Is a directory"},
      {{{"path", std::string("f\0", 2)}}, "NUL character"},
      {{{"path", "f"}, {"offset", 0}}, "`offset` must be a whole number"},
      {{{"path", 7}}, "`path` must be a string"},
      {{{"file", "f"}}, "there is no argument 'file'"},
      {Json::array(), "`path` is missing"}};
  std::string calls;
  for (int id = 0; id < std::ssize(cases); ++id) calls += Call(id, cases[id].first, "read_file");
  const Json replies = Talk(site, calls, {"--max-output", "10"});
  for (size_t id = 0; id < cases.size(); ++id)
    CHECK_THAT(Text(replies.at(std::to_string(id))), Has(cases[id].second));

  site.Write("p.cordon", "policy p extends std.base { isolation process }");
  CHECK_THAT(Talk(site, Call(1, {{"path", "f"}}, "read_file")).at("1").at("message"),
             Has("add --isolation namespace"));
}

TEST_CASE("a server that was built with the SDK works inside cordon run") {
  if (!SdkFolder()) CORDON_SKIP("CORDON_MCP_SDK names no Python with the package mcp");
  const Site site = Site::ForThisUser();
  site.Write("files/server.py", R"(
from mcp.server import MCPServer
server = MCPServer("files")
@server.tool()
def read(path: str) -> str:
    return open(path).read()
server.run()
)");
  site.Write("files/public", "hello");
  site.Write("files/private", "made-up secret");
  site.Write("p.cordon", "policy p extends std.python { isolation namespace\nmounts { read \"" +
                             *SdkFolder() +
                             R"(" at "/sdk"; read "files" at "/f"; hide "/f/private" } })");
  RunWithSdk(site, R"(
async def main():
    async with Client(cordon("run", "-p", "p.cordon", "--", "/sdk/bin/python", "/f/server.py")) as client:
        assert (await client.call_tool("read", {"path": "/f/public"})).content[0].text == "hello"
        result = await client.call_tool("read", {"path": "/f/private"})
        assert result.is_error and "secret" not in str(result), result
)");
  CHECK_THAT(site.Cordon({"audit", "query", "--verdict", "deny"}).out, Has("/f/private"));
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("output and time are bounded") {
  Site site = Site::ForEachUser();
  site.Policy("");
  Words flags = {"--max-output", "8", "--time", "2m"};
  if (GENERATE(false, true)) flags.emplace_back("--keep-state");
  const Json replies =
      Talk(site,
           Call(1, {{"command", "echo abc; head -c 5000000 /dev/zero; echo xyz"}}) +
               Call(2, {{"command", "sleep 74001 & yes"}, {"timeout_seconds", 0.2}}) +
               Call(3, {{"command", "touch /tmp/ran"}, {"timeout_seconds", 121}}) +
               Call(4, {{"command", R"(printf '\377\n' >&2; wc -c)"},
                        {"stdin", std::string(1 << 20, 'x')}}),
           flags);
  CHECK(replies.at("1").at("structuredContent").at("stdout") ==
        "abc\n\n[5000000 bytes left out]\nxyz\n");
  CHECK(replies.at("2").at("structuredContent").at("outcome") == "time-limit");
  CHECK_THAT(Text(replies.at("3")), Has("Nothing was run") && Has("the limit is 2m"));
  CHECK(replies.at("4").at("structuredContent").at("stdout") == "1048576\n");
  CHECK(replies.at("4").at("structuredContent").at("stderr") == "\uFFFD\n");
  CHECK_FALSE(IsRunning("74001"));
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
}

TEST_CASE("a bad message gets an error, and the server goes on") {
  Site site = Site::ForEachUser();
  site.Policy("");
  const Json replies = Talk(
      site, "not json\n[]\n" + std::string(100'000, '[') + "\n" + std::string(9 << 20, 'x') + "\n" +
                R"({"jsonrpc":"2.0","id":1,"method":"resources/list"})"
                "\n"
                R"({"jsonrpc":"2.0","id":2,"method":"tools/call","params":7})"
                "\n" +
                Call(3, {{"command", 7}}) + Call(4, {{"command", std::string("a\0b", 3)}}) +
                Call(5, Json::array()) + Call(6, {{"command", "-x"}}) +
                R"({"jsonrpc":"2.0","id":"last","method":"ping"})");
  CHECK(replies.at("null") == Json{-32700, -32600, -32700, -32600});
  CHECK(replies.at("1").at("code") == -32601);
  CHECK(replies.at("2").at("code") == -32602);
  for (const char* const id : {"3", "4", "5"}) CHECK_THAT(Text(replies.at(id)), Has("`command`"));
  CHECK(replies.at("6").at("structuredContent").at("status") == 127);
  CHECK(replies.at("\"last\"") == Json::object());

  site.Policy("syscalls { allow opnat }");
  const ProcessResult broken = site.Cordon({"mcp", "-p", "p.cordon"});
  CHECK(broken.status == 1);
  CHECK(broken.out.empty());
  site.Policy("python { allow import math }");
  CHECK_THAT(site.Cordon({"mcp", "-p", "p.cordon"}).err, Has("the Python guard cannot hold"));
}

TEST_CASE("the error for a request that cannot be parsed has its id") {
  Site site = Site::ForThisUser();
  site.Policy("");
  const auto request = [](const std::string& value, const std::string& id) {
    return R"({"method":"ping","params":{"id":0,"a":"\\\"},\"id\":0\\","b":)" + value +
           R"(},"jsonrpc":"2.0", "id" : )" + id + "}\n";
  };
  const Json replies =
      Talk(site, request(R"("half a pair: \ud83d")", "1") + request("1e999", R"("a,}")") +
                     request(std::string(200, '[') + std::string(200, ']'), "3") +
                     request('"' + std::string(9 << 20, 'x') + '"', "4") + request("oops", "[5]") +
                     request("true", "6"));
  for (const char* const id : {"1", R"("a,}")", "3"}) CHECK(replies.at(id).at("code") == -32700);
  CHECK(replies.at("4").at("code") == -32600);
  CHECK(replies.at("null") == Json{-32700});
  CHECK(replies.at("6") == Json::object());
  CHECK(replies.size() == 6);
}

TEST_CASE("a request without a handshake must name its revision and capabilities") {
  Site site = Site::ForThisUser();
  site.Policy("resources { time 20s }");
  const auto list = [&](const Json& revision, const Json& capabilities) {
    Json request = {{"jsonrpc", "2.0"}, {"id", 1}, {"method", "tools/list"}};
    Json& meta = request["params"]["_meta"] = Json::object();
    if (!revision.is_null()) meta["io.modelcontextprotocol/protocolVersion"] = revision;
    if (!capabilities.is_null()) meta["io.modelcontextprotocol/clientCapabilities"] = capabilities;
    return Talk(site, request.dump()).at("1");
  };
  const Json none = Json::object();
  CHECK(list("2026-07-28", nullptr).at("code") == -32602);
  CHECK(list(nullptr, none).at("code") == -32602);
  CHECK(list(2026, none).at("code") == -32602);
  CHECK(list("2099-01-01", none).at("code") == -32022);
  CHECK_FALSE(list(nullptr, nullptr).contains("resultType"));
  const Json result = list("2026-07-28", none);
  CHECK(result.at("resultType") == "complete");
  CHECK_THAT(result.at("tools").at(0).at("description"), Has("may take 20s"));
}

TEST_CASE("the operator hears of a sandbox that cannot start, and not of a model's mistake") {
  Site site = Site::ForThisUser();
  Words line = {"mcp", "-p", "p.cordon"};
  if (GENERATE(false, true)) line.emplace_back("--keep-state");
  site.options.input = Call(1, {{"command", "echo no >&2; exit 125"}}) + Call(2, {{"command", 7}});
  site.Policy("");
  CHECK(site.Cordon(line).err.empty());
  site.Policy(R"(mounts { read "absent" })");
  CHECK_THAT(site.Cordon(line).err, Has("cordon: error: p.cordon:2") && Has("absent"));
}

TEST_CASE("a long reply waits for room in a stream that does not block") {
  Site site = Site::ForThisUser();
  site.Policy("");
  site.Write("slow.py", R"(
import json, os, subprocess, sys
reader, writer = os.pipe2(os.O_NONBLOCK)
os.set_blocking(reader, True)
server = subprocess.Popen(sys.argv[1:], stdout=writer)
os.close(writer)
reply = json.loads(b"".join(iter(lambda: os.read(reader, 7), b"")))
print(server.wait(), len(reply["result"]["structuredContent"]["stdout"]))
)");
  site.options.input = Call(1, {{"command", "head -c 30000 /dev/zero"}});
  CHECK(site.Script("python3 slow.py $0 mcp -p p.cordon").out == "0 30000\n");
}

TEST_CASE("a call ends when it is cancelled or its server is killed") {
  Site site = Site::ForEachUser();
  site.Policy("");
  Words flags;
  if (GENERATE(false, true)) flags.emplace_back("--keep-state");
  const std::string call = Call(1, {{"command", "sleep 75001"}});
  CHECK(Talk(site,
             call +
                 R"({"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}})",
             flags)
            .empty());
  CHECK_FALSE(IsRunning("75001"));
  {
    ProcessOptions options = site.options;
    options.input = call;
    flags.insert(flags.begin(), {site.Outside("cordon"), "mcp", "-p", "p.cordon"});
    const Process server(flags, options);
    REQUIRE(Eventually([] { return IsRunning("75001"); }));
  }
  CHECK(Eventually([&] { return site.Cordon({"audit", "verify"}).status == 0; }));
  CHECK_FALSE(IsRunning("75001"));
}

TEST_CASE("each call sees what the earlier ones wrote to an overlay") {
  Site site = Site::ForEachUser();
  site.Write("w/log", "");
  site.Policy(R"(workdir "/w"; mounts { overlay "w" at "/w" })");
  Words flags = GENERATE(Words{}, Words{"--keep-state"});
  // All at once, so that they would overlap if the server let them.
  std::string calls;
  for (int id = 1; id <= 4; ++id)
    calls += Call(id, {{"command", "flock log sh -c 'echo x >> log; wc -l < log'"}});
  Words counts;
  for (const Json& reply : Talk(site, calls, flags))
    counts.push_back(reply.at("structuredContent").at("stdout"));
  std::ranges::sort(counts);
  CHECK(counts == Words{"1\n", "2\n", "3\n", "4\n"});
  CHECK(Read(site / "w/log").empty());

  flags.insert(flags.end(), {"--continue", "last"});
  Talk(site, Call(1, {{"command", "echo y >> log"}}), flags);
  CHECK(site.Cordon({"changes", "apply", "last"}).status == 0);
  CHECK(Read(site / "w/log") == "x\nx\nx\nx\ny\n");
  CHECK(site.Cordon({"changes", "list"}).out.empty());
}

}  // namespace
}  // namespace cordon::testing
