#include "runtime-enforcer/testing/serve_client.h"

namespace cordon::testing {
namespace {

using Json = nlohmann::json;

class Notebook {
 public:
  Notebook() : client((site.Policy("workdir \"/tmp\""), site)) { client.Create(); }

  int Send(const std::string& code, Json fields = Json::object()) {
    fields.update({{"sandbox", 1}, {"code", code}});
    return client.Send("run_code", std::move(fields));
  }
  Json Run(const std::string& code, Json fields = Json::object()) {
    return client.AwaitReply(Send(code, std::move(fields)));
  }

  Site site = Site::ForOrdinaryUser();
  ServeClient client;
};

TEST_CASE("code keeps its variables, and returns its output, value, error and denials") {
  Notebook notebook;
  notebook.client.Shell(1, "echo 'raise SystemExit' > ast.py; echo 'n = 6' > mine.py");
  const std::array ids = {notebook.Send("import mine, os, sys\nx = mine.n"),
                          notebook.Send("x *= 7"),
                          notebook.Send("print('a', end=''); os.system('echo b; echo c >&2'); x")};
  CHECK_FALSE(notebook.client.AwaitReply(ids[1]).contains("value"));
  Json result = notebook.client.AwaitReply(ids[2]);
  CHECK(result["value"] == "42");
  CHECK(result["payload"] == "ab\nc\n");
  CHECK(result["stderr_bytes"] == 2);

  result = notebook.Run("def f():\n    open('/usr/x', 'w')\nf()");
  CHECK(result["error"]["name"] == "OSError");
  CHECK_THAT(result["error"]["traceback"],
             Has("line 2, in f") && Has("open('/usr/x', 'w')") && !Has("evaluate"));
  CHECK(result["denials"][0]["target"] == "/usr/x");
  CHECK(notebook.Run("x")["denials"].empty());
  CHECK(notebook.Run("x +")["error"]["name"] == "SyntaxError");
  CHECK(notebook.Run("input()")["error"]["name"] == "EOFError");
  CHECK(notebook.Run("sys.exit('\\ud800')")["error"]["message"] == "\\ud800");
  CHECK(notebook.Run("import asyncio\nawait asyncio.sleep(0, 'é' * 9000)")["value"]
            .get<std::string>()
            .size() == 18'002);
  CHECK(notebook.Run("sys.stdout.close(); os.close(2); x")["value"] == "42");
  CHECK_THAT(notebook.site
                 .Cordon({"audit", "query", "--run", "last", "--call", result["call"].dump(),
                          "--format", "json"})
                 .out,
             Has(R"("code":"x *= 7")"));
  CHECK_THAT(notebook.site.Cordon({"audit", "query", "--kind", "lifecycle"}).out,
             Has("code; import mine, os, sys\\nx = mine.n; call"));
}

TEST_CASE("a time limit or a cancel interrupts code, and kills only code that goes on") {
  Notebook notebook;
  ServeClient& client = notebook.client;
  Json result = notebook.Run("x = 1\nwhile True: pass", {{"timeout_ms", 100}});
  CHECK(Json{result["timed_out"], result["state_lost"], result["error"]["name"]} ==
        Json{true, false, "KeyboardInterrupt"});

  const int running =
      notebook.Send("x += 1; print('up')\nwhile True: print('y' * 9999)", {{"stream", true}});
  const int queued = notebook.Send("x += 10");
  client.AwaitOutput(running, "up");
  for (const int id : {queued, running}) {
    client.Call("cancel", {{"request", id}});
    CHECK(client.AwaitReply(id)["code"] == "cancelled");
  }
  CHECK(notebook.Run("x")["value"] == "2");

  result = notebook.Run(
      "import signal, time; print('a'); signal.signal(2, signal.SIG_IGN); time.sleep(90)",
      {{"timeout_ms", 300}});
  CHECK(Json{result["timed_out"], result["state_lost"], result["payload"]} ==
        Json{true, true, "a\n"});
  result = notebook.Run("x");
  CHECK(Json{result["state_lost"], result["error"]["name"]} == Json{false, "NameError"});
}

TEST_CASE("an interpreter that ends is replaced, and the result says so") {
  Notebook notebook;
  Json result = notebook.Run("1", {{"python", "absent"}});
  CHECK(result["code"] == "start_failed");
  CHECK_THAT(result["message"], Has("'absent'"));
  result = notebook.Run("import os; os._exit(3)");
  CHECK(Json{result["state_lost"], result["error"]["name"]} == Json{true, "InterpreterExit"});
  CHECK_THAT(result["error"]["message"], Has("status 3"));

  const Json call = notebook.Run("x = 1")["call"];
  notebook.client.Call("signal", {{"sandbox", 1}, {"call", call}, {"signal", 9}});
  CHECK(notebook.Run("x = 2")["state_lost"] == true);
  notebook.Run("x = 3");
  result = notebook.Run("x", {{"reset", true}});
  CHECK(Json{result["state_lost"], result["error"]["name"]} == Json{false, "NameError"});

  const std::array ids = {notebook.Send("print('up')\nwhile True: pass", {{"stream", true}}),
                          notebook.Send("1")};
  notebook.client.AwaitOutput(ids[0], "up");
  notebook.client.Call("stop", {{"sandbox", 1}});
  for (const int id : ids) CHECK(notebook.client.AwaitReply(id)["code"] == "sandbox_ended");
}

}  // namespace
}  // namespace cordon::testing
