// Commands, files and snapshots, through the protocol.
#include <filesystem>

#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/serve_client.h"

namespace cordon::testing {
namespace {

using Json = nlohmann::json;

// A client with sandbox 1.
struct Served {
  explicit Served(const std::string& policy = "")
      : client((site.Write("w/file", "host\n"), site.Policy(policy), site)) {
    client.Create();
  }

  static Json InFirst(Json fields) {
    fields["sandbox"] = 1;
    return fields;
  }
  int Send(const std::string& op, Json fields, const std::string& payload = "") {
    return client.Send(op, InFirst(std::move(fields)), payload);
  }
  Json Call(const std::string& op, Json fields, const std::string& payload = "") {
    return client.AwaitReply(Send(op, std::move(fields), payload));
  }

  Site site = Site::ForOrdinaryUser();
  ServeClient client;
};

TEST_CASE("a command gets its input, folder and variables, and returns its output and denials") {
  Served served;
  const std::string bytes("a\0\xff\n", 4);
  Json result = served.Call("run",
                            {{"command", "cat; echo $A $PWD >&2; touch /usr/x 2> /dev/null"},
                             {"cwd", "/usr"},
                             {"env", {{"A", "b"}}},
                             {"labels", {{"step", "7"}}}},
                            bytes);
  CHECK((result["payload"] == bytes + "b /usr\n"));
  CHECK(result["stdout_bytes"] == 4);
  CHECK(result["status"] == 1);
  CHECK(result["denials"][0]["target"] == "/usr/x");
  CHECK_THAT(served.site.Cordon({"audit", "query", "--run", "last", "--call", "step=7"}).out,
             Has("/usr/x"));
  CHECK(served.Call("run", {{"command", {"absent"}}})["errno"] == "ENOENT");
  CHECK(served.Call("run", {{"command", "sleep 90"}, {"timeout_ms", 50}})["outcome"] ==
        "time-limit");

  for (const auto& [keep, kept] :
       {std::pair{"start", "1\n2\n3\n4\n"}, {"end", "\n200000\n"}, {"ends", "1\n2\n000\n"}}) {
    result = served.Call("run", {{"command", "seq 200000"}, {"max_output", 8}, {"keep", keep}});
    CHECK(result["payload"] == kept);
    CHECK(result["stdout_omitted"] == 1'288'895 - 8);
  }
}

TEST_CASE("a reader that falls behind stalls only its own command, and loses nothing") {
  Served served;
  const int flood = served.Send(
      "run",
      {{"command", "head -c 9000000 /dev/zero; touch /tmp/done; echo end"}, {"stream", true}});
  const int endless = served.Send("run", {{"command", "yes"}, {"stream", true}});
  CHECK(Eventually([&] {
    served.client.Shell(1, "test ! -e /tmp/done");
    return std::min(served.client.UnreadOutput(flood), served.client.UnreadOutput(endless)) >=
           1 << 20;
  }));
  served.client.Shell(1, "sleep 0.1; test ! -e /tmp/done");
  CHECK(served.client.UnreadOutput(flood) < 1'200'000);
  CHECK(served.client.AwaitOutput(flood, "end\n").size() == 9'000'004);
  CHECK(served.client.AwaitReply(flood)["status"] == 0);

  const bool stops = GENERATE(true, false);
  const int ending = stops ? served.Send("stop", Json::object())
                           : served.client.Send("cancel", {{"request", endless}});
  CHECK_FALSE(served.client.AwaitReply(ending).contains("code"));
  CHECK(served.client.AwaitReply(endless).value(stops ? "outcome" : "code", "") ==
        (stops ? "stopped" : "cancelled"));
}

TEST_CASE("input waits for a command that does not read, up to a limit") {
  Served served;
  ServeClient& client = served.client;
  const std::string piece(12 << 20, 'x');
  int run = served.Send("run", {{"command", "until test -e /tmp/go; do sleep 0.02; done; wc -c"},
                                {"more_input", true}});
  const int input = client.Send("input", {{"request", run}}, piece);
  const int go = served.Send("run", {{"command", "touch /tmp/go; sleep 90"}, {"stream", true}});
  CHECK(client.Await(
            [&](const Json& each) { return each["id"] == input || each["id"] == go; })["id"] == go);
  CHECK_FALSE(client.AwaitReply(input).contains("code"));
  client.Call("input", {{"request", run}, {"end", true}}, "yz");
  CHECK(client.AwaitReply(run)["payload"] == std::to_string(piece.size() + 2) + "\n");
  CHECK(client.Call("input", {{"request", run}})["code"] == "not_found");
  CHECK(client.Call("input", {{"request", go}}, "a")["code"] == "bad_request");

  run = served.Send("run", {{"command", "sleep 90"}, {"more_input", true}});
  for (int i = 0; i < 3; ++i) client.Send("input", {{"request", run}}, piece);
  CHECK(client.AwaitReply(run)["code"] == "limit");
}

TEST_CASE("a command has a terminal, takes signals, and can stay in the background") {
  Served served;
  ServeClient& client = served.client;
  const int shell =
      served.Send("run", {{"command", "stty size; read a; stty size; echo got $a; sleep 90"},
                          {"tty", {{"rows", 10}, {"columns", 33}}},
                          {"stream", true}});
  client.AwaitOutput(shell, "10 33\r\n");
  client.Call("resize", {{"request", shell}, {"rows", 11}, {"columns", 44}});
  client.Shell(1, "true");  // The resize has arrived by the time that a later call has run.
  client.Call("input", {{"request", shell}}, "key\n");
  CHECK_THAT(client.AwaitOutput(shell, "got key"), Has("11 44"));
  client.Call("signal", {{"request", shell}, {"signal", "SIGTERM"}});
  CHECK(client.AwaitReply(shell)["signal"] == 15);

  const Json call =
      served.Call("run", {{"command", {"sleep", "72010"}}, {"background", true}})["call"];
  served.Call("run",
              {{"command", "sleep 72011 &"}, {"timeout_ms", 60'000}, {"keep_processes", true}});
  CHECK(Eventually([] { return IsRunning("72010") && IsRunning("72011"); }));
  CHECK_FALSE(served.Call("signal", {{"call", call}, {"signal", 9}}).contains("code"));
  CHECK(Eventually([] { return !IsRunning("72010"); }));
  CHECK(served.Call("signal", {{"call", 999}, {"signal", 9}})["code"] == "not_found");
}

TEST_CASE("files are written, read, listed and copied, and a failure has its errno") {
  Served served;
  ServeClient& client = served.client;
  const std::string big(3 << 20, '\xfe');
  const int write =
      served.Send("write", {{"path", "/tmp/d/big"}, {"mode", 0700}, {"more_input", true}}, big);
  client.Call("input", {{"request", write}, {"end", true}}, "end");
  CHECK_FALSE(client.AwaitReply(write).contains("code"));
  CHECK((served.Call("read", {{"path", "/tmp/d/big"}})["payload"] == big + "end"));
  CHECK(served.Call("read",
                    {{"path", "/tmp/d/big"}, {"offset", big.size()}, {"length", 2}})["payload"] ==
        "en");
  CHECK(served.Call("read", {{"path", "/tmp/d/big"}, {"max_bytes", 5}})["code"] == "limit");
  CHECK(client.AwaitOutput(served.Send("read", {{"path", "/tmp/d/big"}, {"stream", true}}), "end")
            .size() == big.size() + 3);
  Json entry = served.Call("stat", {{"path", "/tmp/d/big"}});
  CHECK(Json{entry["name"], entry["type"], entry["size"], entry["mode"]} ==
        Json{"big", "file", big.size() + 3, 0700});

  CHECK(served.Call("copy_in",
                    {{"host_path", served.site / "w"}, {"path", "/tmp/d/in"}})["files"] == 1);
  CHECK(served.Call("edit", {{"path", "/tmp/d/in/file"},
                             {"old_text", "host"},
                             {"new_text", "guest"}})["matches"] == 1);
  served.Call("rename", {{"path", "/tmp/d/in"}, {"to", "/tmp/d/out"}});
  served.Call("remove", {{"path", "/tmp/d/big"}});
  served.Call("mkdir", {{"path", "/tmp/d/a/b"}});
  Json entries = served.Call("list", {{"path", "/tmp/d"}})["entries"];
  CHECK(Json{entries.size(), entries[0]["name"], entries[1]["type"]} == Json{2, "a", "directory"});
  served.Call("copy_out", {{"path", "/tmp/d/out"}, {"host_path", served.site / "back"}});
  CHECK(Read(served.site / "back/file") == "guest\n");

  CHECK(served.Call("read", {{"path", "/tmp/absent"}})["errno"] == "ENOENT");
  CHECK(served.Call("copy_in", {{"host_path", served.site / "absent"},
                                {"path", "/tmp/a"}})["errno"] == "ENOENT");
  Json refused = served.Call("write", {{"path", "/usr/x"}}, "text");
  CHECK(refused["code"] == "file");
  CHECK(refused["errno"] == "EROFS");
  CHECK_FALSE(refused["report"]["denials"].empty());
}

TEST_CASE("a sandbox is forked and rolled back, and its snapshots go with the connection") {
  Served served(R"(mounts { overlay "w" at "/w" })");
  ServeClient& client = served.client;
  const std::string show = "cat /w/file /tmp/note";
  client.Shell(1, "echo one > /w/file; echo two > /tmp/note");
  const Json snapshot = served.Call("snapshot", Json::object())["snapshot"];
  const Json kept = served.Call("snapshot", {{"keep", true}})["snapshot"];
  client.Shell(1, "echo three > /w/file; sleep 72020 &");

  Json forks = served.Call("fork", {{"count", 3}, {"labels", {{"fork", "yes"}}}})["sandboxes"];
  REQUIRE(forks.size() == 3);
  for (Json& fork : forks)
    CHECK(client.Shell(fork["sandbox"], show + "; rm /tmp/note") == "three\ntwo\n");
  CHECK(served.Call("rollback", {{"snapshot", "last"}})["code"] == "not_found");
  CHECK(IsRunning("72020"));
  CHECK(served.Call("rollback", {{"snapshot", snapshot}})["sandbox"] == 1);
  CHECK_FALSE(IsRunning("72020"));
  CHECK(client.Shell(1, show) == "one\ntwo\n");
  CHECK(served.Call("fork", {{"count", 5000}})["code"] == "limit");
  client.Close();
  CHECK(RunsOf(served.site).size() == 5);
  CHECK(served.site.Cordon({"audit", "verify"}).status == 0);

  ServeClient later(served.site, {"--pool", "1"});
  later.AwaitPool(1);
  CHECK(later.Call("create", {{"snapshot", snapshot}})["code"] == "not_found");
  CHECK(later.Shell(later.Create({{"snapshot", kept}})["sandbox"], show) == "one\ntwo\n");
  CHECK(later.Shell(
            later.Call("fork", {{"sandbox", later.Create()["sandbox"]}})["sandboxes"][0]["sandbox"],
            "cat /w/file") == "host\n");
  CHECK_FALSE(later.Call("remove_snapshot", {{"snapshot", kept}}).contains("code"));
  later.Close();
  CHECK(served.site.Cordon({"snapshot", "list", "--format", "json"}).out.empty());
}

TEST_CASE("a guest's sandbox takes commands, files and code") {
  const std::string level = GENERATE("gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  Site site = Site::ForThisUser();
  ServeClient client(site, AtLevel(site, level));
  client.Create();
  client.Call("write", {{"sandbox", 1}, {"path", "note"}}, "42");
  CHECK(client.Shell(1, "cat note") == "42");
  Json result = client.Call(
      "run_code", {{"sandbox", 1}, {"code", "print(open('note').read()); open('/usr/x', 'w')"}});
  CHECK(result["payload"] == "42\n");
  CHECK(result["error"]["name"] == "OSError");
  CHECK_THAT(result["denials"].dump(), Has("/usr/x"));
  CHECK(client.Call("stop", {{"sandbox", 1}})["isolation"] == level);
}

}  // namespace
}  // namespace cordon::testing
