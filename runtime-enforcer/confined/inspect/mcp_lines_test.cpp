#include "runtime-enforcer/confined/inspect/mcp_lines.h"

#include "runtime-enforcer/confined/inspect/event_stream.h"
#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

using namespace std::string_literals;
using testing::Has;

std::string CallWith(const std::string& params, const std::string& id = "1") {
  return R"({"jsonrpc":"2.0","id":)" + id + R"(,"method":"tools/call","params":)" + params + "}";
}

std::string Call(const std::string& tool, const std::string& id = "1") {
  return CallWith(R"({"name":")" + tool + "\"}", id);
}

OperationRule ToolLine(Action action, const char* name) {
  return {.action = action, .kind = Operation::Kind::kTool, .name = name};
}

struct Lines {
  // What the server gets of it.
  std::string Send(const std::string& line) {
    to_server = to_client = "";
    lines.FromClient(line + "\n");
    return to_server;
  }

  std::string to_client;
  std::string to_server;
  std::vector<gateway::ToMonitor> told;
  McpLines lines{{{ToolLine(Action::kAllow, "*"), ToolLine(Action::kDeny, "bad"),
                   ToolLine(Action::kAsk, "risky")}},
                 {[this](std::string_view bytes) { to_client += bytes; },
                  [this](std::string_view bytes) { to_server += bytes; },
                  [this](gateway::ToMonitor message) { told.push_back(std::move(message)); }}};
};

TEST_CASE_METHOD(Lines, "an allowed message reaches the server byte for byte") {
  for (
      const std::string& line :
      {CallWith(
           R"({"name": "g\u006fod", "arguments": {"name": "bad", "n": 123456789012345678901234567890.10}})"),
       Call("搜索"), R"({"jsonrpc":"2.0","id":"x","result":{}})"s,
       R"([{"jsonrpc":"2.0","method":"notifications/initialized"},)" + Call("a") + "," + Call("b") +
           "]"})
    CHECK(Send(line) == line + "\n");
  CHECK(told.size() == 4);
}

TEST_CASE_METHOD(Lines, "no spelling of a denied call reaches the server") {
  const std::string start = R"({"jsonrpc":"2.0","id":1,)";
  const std::string bad = R"("params":{"name":"bad"}})";
  for (const std::string& line :
       {Call("bad"),
        Call("b\\u0061d"),
        Call("bad "),
        Call("bad\\u0000x"),
        Call("bad\\u00a0"),
        Call("bad\\ud800"),
        Call("bad\xff"),
        CallWith(R"({"name":"bad","name":"good"})"),
        CallWith(R"({"name":"good","n\u0061me":"bad"})"),
        CallWith(R"({"name":"good","NAME":"bad"})"),
        CallWith(R"({"name":"good","name\u0000":"bad"})"),
        CallWith(R"({"name":["bad"]})"),
        CallWith(R"(["bad"])"),
        start + R"("method":"tools\/call",)" + bad,
        start + R"("method":"ping","Method":"tools/call",)" + bad,
        start + R"("method":"Tools/Call",)" + bad,
        start + R"("method":"resources/../tools/call",)" + bad,
        start + R"("result":{},"method":"tools/call",)" + bad,
        start + R"("method":"tools/call","param\u017f":{"name":"bad"},"params":{"name":"good"}})",
        Call("good") + Call("bad"),
        Call("good") + '\0' + Call("bad"),
        "[" + Call("good") + "," + Call("bad") + "]",
        CallWith(R"({"name":"good","arguments":)" + std::string(300, '[') + std::string(300, ']') +
                 "}")}) {
    CAPTURE(line);
    CHECK(Send(line).empty());
    CHECK_THAT(to_client, Has(R"("id":1,"error")") && Has("cordon: ") && Has(" is denied "));
    CHECK(std::get<Report>(told.back()).refusal);
  }
  for (const std::string& line : {"[[" + Call("bad") + "]]", "\xef\xbb\xbf" + Call("bad"), "[]"s}) {
    CHECK(Send(line).empty());
    CHECK_THAT(to_client, Has(R"("id":null)"));
  }
  CHECK(Send(R"({"jsonrpc":"2.0","method":"tools/call",)" + bad).empty());
  CHECK(to_client.empty());
  CHECK_THAT(Send(CallWith("{\"name\":\"good\",\"arguments\":\r" + Call("bad") + "\r}")),
             Has("bad") && !Has("\r"));
}

TEST_CASE_METHOD(Lines, "a line that is too long is refused, and the next one is read") {
  lines.FromClient(R"({"jsonrpc":"2.0","id":7,"params":")" + std::string(kMaxMcpRequestBytes, 'a'));
  CHECK_THAT(to_client, Has(R"("id":7)") && Has("longer than 16 MiB"));
  lines.FromClient("a");
  CHECK(Send(Call("rest") + "\n" + Call("next")) == Call("next") + "\n");
  CHECK_FALSE(lines.FromServer(std::string(kMaxMcpReplyBytes + 1, 'a')));
}

TEST_CASE_METHOD(Lines, "each call waits for its own answer, and others pass it") {
  const std::string batch = "[" + Call("risky", "1") + "," + Call("risky", "2") + "]";
  const auto answer = [this](bool allow) {
    lines.OnAnswer(std::get<gateway::Ask>(told.back()).ticket, allow);
  };
  CHECK(Send(batch).empty());
  answer(true);
  CHECK(to_server.empty());
  answer(true);
  CHECK(to_server == batch + "\n");
  Send(batch);
  answer(true);
  answer(false);
  CHECK(to_server.empty());
  CHECK_THAT(to_client, Has(R"("id":1)") && Has(R"("id":2)") && Has("not approved"));

  Send(Call("risky", "\"a\""));
  const uint64_t ticket = std::get<gateway::Ask>(told.back()).ticket;
  CHECK_FALSE(
      Send(R"({"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"a"}})")
          .empty());
  CHECK_FALSE(lines.has_questions());
  lines.OnAnswer(ticket, true);
  CHECK_THAT(to_server, !Has("risky"));
}

TEST_CASE_METHOD(Lines, "a list loses the denied tools, and nothing else changes") {
  const std::string other =
      "not JSON\n"
      R"({"result":{"structuredContent":{"tools":[{"name":"bad"}]}}})"
      "\r\n";
  CHECK(lines.FromServer(
      other +
      R"([{"result": {"n": NaN, "tools": [{"name":"b\u0061d"}, {"d":"\ud800\\", "name":"good"},)"
      R"({"name":"good","name":"bad"},{"name":"risky"}], "nextCursor": "]"}}])"));
  lines.ServerEnded();
  CHECK(
      to_client ==
      other +
          R"([{"result": {"n": NaN, "tools": [{"d":"\ud800\\", "name":"good"},{"name":"risky"}], "nextCursor": "]"}}])");
}

TEST_CASE("an event comes out once it is whole, with its other fields") {
  EventStream stream([](std::string_view type, const std::string& data) {
    return type == "edit" ? "<" + data + ">" : data;
  });
  CHECK(stream.Feed(": ping\r") == ": ping\n");
  CHECK(stream.Feed("\ndata:a\r\nevent: edit\rid: 4\ndata\ndata:  b\n").empty());
  CHECK(stream.Feed("\ndata:c\n\ndata:d") ==
        "event: edit\nid: 4\ndata: <a\ndata: \ndata:  b>\n\ndata:c\n\n");
  CHECK(stream.Finish() == "data:d\n");
}

}  // namespace
}  // namespace cordon::enforcer
