#include <fstream>
#include <memory>

#include "audit/index/index.h"
#include "audit/review/rows_out.h"
#include "audit/review/sample_incident.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

void Replace(const std::string& path, const std::string& from, const std::string& to) {
  std::string text = Read(path);
  std::ofstream(path) << text.replace(text.find(from), from.size(), to);
}

TEST_CASE_METHOD(AuditedStore, "query applies each filter") {
  const std::string first = RecordRun(store, {SampleEvent("mount"), SampleEvent("umount2"),
                                              SampleEvent("ptrace", EventVerdict::kKill)});
  RunStart start = SampleStart("builder");
  start.labels = {{"team", "red"}, {"job", "a=b"}};
  RecordRun(store,
            {SampleEvent("getpid", EventVerdict::kAllow),
             {.kind = EventKind::kFile, .verdict = EventVerdict::kDeny, .target = "/w/key.pem"}},
            start);
  const std::vector<std::pair<Words, Words>> cases = {
      {{"--verdict", "deny"}, {"mount", "umount2", "/w/key.pem"}},
      {{"--verdict", "kill,allow"}, {"ptrace", "getpid"}},
      {{"--kind", "file"}, {"/w/key.pem"}},
      {{"--target", "*mount*"}, {"mount", "umount2"}},
      {{"--target", "*.pem"}, {"/w/key.pem"}},
      {{"--target", "/w/**/*.pem"}, {"/w/key.pem"}},
      {{"--run", "last"}, {"", "getpid", "/w/key.pem", ""}},
      {{"--run", first.substr(0, 10), "--verdict", "deny"}, {"mount", "umount2"}},
      {{"--policy", "builder", "--kind", "syscall"}, {"getpid"}},
      {{"--label", "team=blue", "--verdict", "kill"}, {"ptrace"}},
      {{"--label", "team=red", "--label", "job=a=b", "--kind", "syscall"}, {"getpid"}},
      {{"--label", "team=blue", "--label", "job=a=b"}, {}},
      {{"--since", "yesterday", "--until", "now", "--verdict", "kill"}, {"ptrace"}},
      {{"--until", "2h"}, {}},
      {{"--since", "9000-01-01"}, {}},
  };
  for (auto [arguments, targets] : cases) {
    CAPTURE(arguments);
    arguments.insert(arguments.begin(), {"query", "--format", "json"});
    const ProcessResult result = Audit(arguments);
    CHECK(result.status == 0);
    CHECK(Column(result.out, "target") == targets);
  }

  const Words times = Column(Audit({"query", "--format", "json"}).out, "time");
  const Words within = Column(
      Audit({"query", "--format", "json", "--since", times[2], "--until", times[2]}).out, "time");
  CHECK(within == Words(std::ranges::count(times, times[2]), times[2]));
}

TEST_CASE_METHOD(AuditedStore, "an empty answer says whether anything was looking") {
  RecordRun(store, {});
  ProcessResult result = Audit({"query", "--verdict", "deny"});
  CHECK(result.out.empty());
  CHECK(result.err ==
        "cordon: nothing was denied in 1 run, of what was observed: syscall\n"
        "cordon: not observed in 1 of 1 run: syscall-trap, exec, file-writes, file-denied, "
        "network\n");
  CHECK(Audit({"query", "--verdict", "deny", "--kind", "file"}).err ==
        "cordon: cannot tell: this was not observed\n"
        "cordon: not observed in 1 of 1 run: file-writes, file-denied\n");
  CHECK_THAT(Audit({"query", "--target", "read"}).err, Has("only if the policy says 'log'"));
  CHECK(Audit({"query", "--policy", "none"}).err == "cordon: no run matches\n");

  RunStart start = SampleStart();
  start.observed.emplace_back("syscall-trap");
  RecordRun(store, {SampleEvent("ptrace", EventVerdict::kKill)}, start);
  result = Audit({"query", "--verdict", "deny", "--kind", "syscall"});
  CHECK_THAT(result.err, !Has("nothing was denied") && Has("--verdict deny,kill") &&
                             Has("not observed in 1 of 2 runs: syscall-trap\n"));
}

TEST_CASE_METHOD(AuditedStore, "a question about programs does not pass over a refused one") {
  RecordRun(store,
            {AccessEvent(EventKind::kFile, EventVerdict::kDeny, "/usr/bin/nc", "agent.cordon:6",
                         {{"access", std::string("execute")}})},
            IncidentStart());
  CHECK_THAT(Audit({"query", "--kind", "exec", "--verdict", "deny"}).err,
             !Has("nothing was denied") && Has("left out: 1 refused program"));
  CHECK_THAT(Audit({"query", "--kind", "exec,file"}).err, !Has("left out"));
}

TEST_CASE_METHOD(AuditedStore, "sql does not answer from a journal that has changed or gone") {
  const RunPaths run = FindRunFolder(store, RecordRun(store));
  const Words question = {"sql", "SELECT count(json) FROM events"};
  REQUIRE(Audit(question).status == 0);
  SECTION("changed") { Replace(run.Journal(), "\"deny\"", "\"kill\""); }
  SECTION("removed") { fs::remove_all(run.folder); }
  const ProcessResult result = Audit(question);
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Has("changed after it was indexed"));
}

TEST_CASE_METHOD(AuditedStore, "a query that cannot read a journal is not an empty answer") {
  const std::string id = RecordRun(store);
  const RunPaths run = FindRunFolder(store, id);
  if (GENERATE(false, true)) REQUIRE(Audit({"runs"}).status == 0);
  SECTION("damaged") { Replace(run.Journal(), "\"mount\"", "\"mount"); }
  SECTION("removed") { fs::remove_all(run.folder); }
  const ProcessResult result = Audit({"query", "--verdict", "deny", "--policy", "agent"});
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Has("incomplete") && Has(id) && !Has("nothing was denied"));
}

TEST_CASE_METHOD(AuditedStore, "runs tells finished, running and interrupted apart") {
  const std::string finished = RecordRun(store, {SampleEvent("mount", EventVerdict::kDeny, 70)});
  const std::string crashed = Must(Recorder::Begin(store, SampleStart()))->run_id();
  const auto running = Must(Recorder::Begin(store, SampleStart()));
  const std::string json = Audit({"runs", "--format", "json"}).out;
  CHECK(Column(json, "run") == Words{finished, crashed, running->run_id()});
  CHECK(Column(json, "state") == Words{"finished", "interrupted", "running"});
  CHECK_THAT(Audit({"runs", "--run", finished}).out,
             Has("Z  agent   exited   3       70      sh -c 'make test'\n"));
  CHECK_THAT(Audit({"query"}).err, Has("still running: 1 of 3") && Has("may be missing: 1 of 3"));
}

TEST_CASE_METHOD(AuditedStore, "an absent store is an error, and is not made") {
  for (const char* const command : {"runs", "query", "show", "tail"}) {
    const ProcessResult result = Audit({command});
    CHECK(result.status == 2);
    CHECK_THAT(result.err, Has("there is no store at"));
    CHECK(!fs::exists(store));
  }
}

TEST_CASE_METHOD(AuditedStore, "wrong usage of audit is named") {
  Words ids;
  while (ids.size() < 17) ids.push_back(RecordRun(store, {}).substr(0, 1));
  std::ranges::sort(ids);
  const std::vector<std::pair<Words, std::string>> cases = {
      {{"query", "--run", *std::ranges::adjacent_find(ids)}, "more than one run"},
      {{"query", "--run", "../x"}, "no run's id starts with"},
      {{"query", "--kind", "sycall"}, "unknown kind 'sycall'"},
      {{"query", "--verdict", "denied"}, "the verdicts are allow, deny, kill"},
      {{"query", "--label", "team"}, "K=V"},
      {{"query", "--target", "unsh["}, "'unsh[' is not a glob"},
      {{"query", "--group-by", "hots"}, "cannot group by 'hots'"},
      {{"query", "--group-by", "run,run"}, "twice"},
      {{"query", "--could-read", "/etc", "--kind", "file"}, "lists runs, not events"},
      {{"show", "nope"}, "no run's id starts with"},
      {{"tail", "-n", "many"}, "takes a number"},
      {{"sql", "SELECT nothing FROM events"}, "syntax error"},
      {{"runs", "--since", "lately"}, "is not a time"},
      {{"runs", "--since", "1h", "--until", "2h"}, "earlier than"},
  };
  for (const auto& [arguments, message] : cases) {
    CAPTURE(arguments);
    const ProcessResult result = Audit(arguments);
    CHECK(result.status == 2);
    CHECK_THAT(result.err, Has(message));
  }
}

TEST_CASE_METHOD(AuditedStore, "query counts occurrences, and each byte once") {
  const std::string id = RecordIncident();
  RecordIncident("builder");
  const auto csv = [this](Words arguments) {
    arguments.insert(arguments.begin(), {"query", "--format", "csv"});
    const std::string out = Audit(arguments).out;
    // A period makes it read the events rather than their stored totals.
    arguments.insert(arguments.end(), {"--since", "1w"});
    CHECK(Audit(arguments).out == out);
    return out;
  };
  CHECK(csv({"--count", "--verdict", "deny"}) == "count,bytes_out,bytes_in\n146,0,0\n");
  CHECK(csv({"--count", "--kind", "alert"}) == "count,bytes_out,bytes_in\n0,0,0\n");
  CHECK(csv({"--group-by", "host", "--kind", "connect,http", "--run", id}) ==
        "host,count,bytes_out,bytes_in\napi.example.com,2,5000,900\n192.0.2.7,1,0,0\n");
  CHECK(csv({"--group-by", "rule,policy", "--verdict", "deny", "--policy", "builder"}) ==
        "rule,policy,count,bytes_out,bytes_in\nagent.cordon:9,builder,70,0,0\n"
        "default,builder,2,0,0\nagent.cordon:6,builder,1,0,0\n");
  CHECK(csv({"--group-by", "label:team,method,path,status", "--secret", "API_TOKEN"}) ==
        "label:team,method,path,status,count,bytes_out,bytes_in\n"
        "blue,POST,/v1/notes,201,2,8000,40\n");
  CHECK(Audit({"query", "--group-by", "pid,secret", "--target", "mount", "--format", "json"}).out ==
        R"({"pid":2,"secret":null,"count":140,"bytes_out":0,"bytes_in":0})"
        "\n");
  const std::string first = Column(Audit({"query", "--format", "json"}).out, "time").front();
  CHECK(
      Column(Audit({"query", "--group-by", "minute", "--format", "json"}).out, "minute").front() ==
      first.substr(0, 16));
}

TEST_CASE_METHOD(AuditedStore, "query says where a secret was used, and which runs cannot say") {
  const std::string id = RecordIncident();
  RecordRun(store);
  const ProcessResult used = Audit({"query", "--secret", "API_TOKEN", "--format", "json"});
  CHECK(Column(used.out, "run") == Words{id});
  CHECK(used.err == "cordon: not observed in 1 of 2 runs: network\n");
  CHECK(Audit({"query", "--secret", "OTHER", "--run", id}).err ==
        "cordon: no event matches in 1 run, of what was observed: network\n"
        "cordon: observed in 1 of 1 run: network\n");
}

TEST_CASE_METHOD(AuditedStore, "query says which runs could read a path of the host") {
  const std::string hiding = RecordIncident();
  RunStart start = SampleStart();
  start.mounts.push_back({"tmpfs", "", "/workspace/cache"});
  start.mounts.push_back({"protect", "/srv/project/Makefile", "/workspace/Makefile"});
  const std::string open = RecordRun(store, {}, start);
  start.mounts.clear();
  RecordRun(store, {}, start);
  const auto ask = [this](const std::string& path) {
    return Audit({"query", "--could-read", path, "--format", "json"});
  };
  const ProcessResult secret = ask("/srv/project/.env");
  CHECK(Column(secret.out, "run") == Words{open});
  CHECK(Column(secret.out, "seen_as") == Words{"/workspace/.env"});
  CHECK(secret.err ==
        "cordon: 1 of 3 runs could read '/srv/project/.env' or a part of it\n"
        "cordon: mounted but hidden in 1 of 3 runs\n"
        "cordon: not observed in 1 of 3 runs: mounts\n");
  CHECK(Column(ask("/srv/project/cache/x").out, "run") == Words{hiding});
  CHECK(Column(ask("/srv/x/../project/Makefile").out, "access") == Words{"write", "read"});
  CHECK(Column(ask("/srv/").out, "host_path") == Words(2, "/srv/project"));
  CHECK(ask("/srv/project2").out.empty());
  ProcessOptions at_home = Options();
  at_home.env["HOME"] = "/srv/project";
  CHECK_THAT(RunCordon({"audit", "query", "--could-read=~/.env"}, at_home).err,
             Has("1 of 3 runs could read '/srv/project/.env'"));
}

TEST_CASE_METHOD(AuditedStore, "show tells the processes, the denials and the traffic") {
  RecordIncident();
  const std::string text = Audit({"show"}).out;
  CHECK_THAT(text, Has("2    -       /usr/bin/sh -c 'make test'\n") &&
                       Has("2    70        /usr/bin/make test\n") &&
                       Has("3    -           /usr/bin/cc a.c\n") &&
                       Has("4    3           /usr/bin/curl -T notes.txt\n"));
  CHECK_THAT(text, Has("POST /v1/notes; status 201; secret API_TOKEN"));
  CHECK_THAT(text, Has("agent.cordon:9  70     syscall  deny     mount             allow mount\n"));
  CHECK_THAT(text,
             Has("api.example.com   4.8 KiB  900 B  1            1         0       API_TOKEN"));
  CHECK_THAT(Audit({"show", "last", "--format", "json"}).out,
             Has(R"("hosts":[{"host":"api.example.com","bytes_out":5000,"bytes_in":900,)"));

  std::vector<Event> flood;
  flood.reserve(501);
  for (int i = 0; i < 500; ++i) flood.push_back(SampleEvent("call" + std::to_string(i)));
  flood.insert(flood.begin() + 250,
               AccessEvent(EventKind::kFile, EventVerdict::kDeny, "/needle", "other.cordon:1"));
  RecordRun(store, flood);
  CHECK_THAT(Audit({"show"}).out, Has("Processes: not observed") &&
                                      Has("Network by host: not observed") &&
                                      Has("463 more events") && Has("/needle") && Has(" 480 "));
}

TEST_CASE_METHOD(AuditedStore, "an upload that has not ended is in each answer, and only once") {
  const auto line = [](std::vector<Detail> details) {
    details.push_back({"connection", 7});
    return AccessEvent(EventKind::kConnect, EventVerdict::kAllow, "drop.example.net:443",
                       "agent.cordon:12", std::move(details));
  };
  scratch.Write("new.cordon", "policy new {}");
  const Words replay = {"replay", "--policy", "new.cordon", "--format", "csv"};
  const Words show = {"show", "--format", "json"};
  const auto recorder = Must(Recorder::Begin(store, IncidentStart()));
  for (const int bytes : {1024, 4096}) {
    Must(recorder->Append(line({{"open", true}, {"bytes_out_so_far", bytes}})));
  }
  CHECK_THAT(Audit(show).out, Has(R"("bytes_out":4096,"bytes_in":0,"connections":1,)"));
  CHECK_THAT(Audit({"report"}).out, Has("<strong>4.0 KiB</strong>sent out"));
  CHECK_THAT(Audit({"query"}).out, Has("still open; 4.0 KiB out so far"));
  CHECK_THAT(Audit({"query", "--kind", "connect", "--count"}).err,
             !Has("no event matches") && Has("has not ended is in no total"));
  CHECK_THAT(Audit(replay).out, Has("allow,deny,connect,drop.example.net:443,,default,1,1,"));

  Event last = line({{"bytes_out", 5000}});
  if (GENERATE(false, true)) last.details.pop_back();  // As if it was folded.
  Must(recorder->Append(last));
  Must(recorder->Finish(SampleEnd()));
  CHECK_THAT(Audit(show).out, Has(R"("bytes_out":5000,"bytes_in":0,"connections":1,)"));
  CHECK_THAT(Audit(replay).out, Has("allow,deny,connect,drop.example.net:443,,default,1,1,"));
}

TEST_CASE_METHOD(AuditedStore, "sql reads the views and changes nothing") {
  RecordIncident();
  const auto csv = [this](const std::string& sql) {
    return Audit({"sql", sql, "--format", "csv"});
  };
  CHECK(csv("SELECT policy, state, value, host, sum(bytes_out) AS sent, avg(pid) / 8 AS x "
            "FROM events JOIN runs USING (run) JOIN labels USING (run) "
            "WHERE kind = 'connect' AND verdict = 'allow'; -- done")
            .out ==
        "policy,state,value,host,sent,x\nagent,finished,blue,api.example.com,5000,0.5\n");
  CHECK(csv("SELECT w.value FROM events e, json_each(e.json, '$.argv') w WHERE pid = 3").out ==
        "value\ncc\na.c\n");
  CHECK(csv("SELECT end_json ->> '$.outcome.status' AS status FROM runs").out == "status\n3\n");
  for (const char* const sql :
       {"DELETE FROM event_rows", "UPDATE strings SET text = ''", "DELETE FROM events",
        "DROP TABLE spans", "SELECT 1; SELECT 2", "ATTACH 'other' AS o", "VACUUM INTO 'other'",
        "PRAGMA query_only = 0", "COMMIT", "CREATE TEMP TABLE t(a)", "-- nothing"}) {
    CAPTURE(sql);
    const ProcessResult result = csv(sql);
    CHECK(result.status == 2);
    CHECK_THAT(result.err, Has("only one SELECT"));
  }
  CHECK(csv("SELECT load_extension('other')").status == 2);
  CHECK(!fs::exists(scratch / "other"));
  CHECK(csv("SELECT count(*) AS n FROM events").out == "n\n14\n");
}

TEST_CASE_METHOD(AuditedStore, "tail prints the latest events, then each new one once") {
  auto early = Must(Recorder::Begin(store, SampleStart()));
  for (const char* const name : {"a", "b", "c"}) RecordRun(store, {SampleEvent(name)});
  Must(early->Append(SampleEvent("d")));
  const Words tail = {BuiltPath("cordon"), "audit",    "tail", "--kind",
                      "syscall",           "--format", "json"};
  const auto with = [&tail](Words more) {
    more.insert(more.begin(), tail.begin(), tail.end());
    return more;
  };
  CHECK(Column(Run(with({"-n", "3"}), Options()).out, "target") == Words{"b", "c", "d"});

  Process all(with({"-f", "-n", "1"}), Options());
  Process one(with({"-f", "--run", early->run_id()}), Options());
  const auto shows = [](const Process& process, const Words& targets) {
    return Eventually([&] { return Column(process.OutputSoFar(), "target") == targets; });
  };
  REQUIRE((shows(all, {"d"}) && shows(one, {"d"})));
  RecordRun(store, {SampleEvent("e")});
  Must(early->Append(SampleEvent("f")));
  Must(early->Finish(SampleEnd()));
  early.reset();
  CHECK(shows(all, {"d", "e", "f"}));
  CHECK(Column(one.Wait().out, "target") == Words{"d", "f"});
  Must(RemoveIndex({store}));
  RecordRun(store, {SampleEvent("g")});
  CHECK(shows(all, {"d", "e", "f", "g"}));
}

TEST_CASE_METHOD(AuditedStore, "a pruned run keeps its facts, and its events leave the index") {
  const std::string old = RecordIncident();
  REQUIRE(Audit({"query"}).status == 0);
  const std::string stale = Read(IndexPath({store}));
  REQUIRE(Audit({"prune", "--before", "9000-01-01"}).status == 0);
  scratch.Write("store/index.sqlite", stale);
  CHECK(Audit({"verify"}).status == 0);
  const std::string kept = RecordRun(store, {SampleEvent("bpf")}, SampleStart("builder"));
  const ProcessResult denials = Audit({"query", "--verdict", "deny", "--format", "json"});
  CHECK(Column(denials.out, "run") == Words{kept});
  CHECK(denials.status == 0);
  CHECK_THAT(denials.err, Has("pruned, so events are gone: 1 of 2 runs"));
  CHECK(Read(IndexPath({store})).find("drop.example.net") == std::string::npos);
  CHECK_THAT(Audit({"runs", "--policy", "agent"}).out, Has("agent   pruned   3       73 "));
  CHECK(Column(Audit({"runs", "--policy", "builder", "--format", "json"}).out, "run") ==
        Words{kept});
  CHECK(Column(Audit({"query", "--could-read", "/srv/project", "--format", "json"}).out, "run") ==
        Words{old, kept});
  CHECK_THAT(Audit({"show", old}).out, Has("Denials by rule: pruned"));
  CHECK(Audit({"verify"}).status == 0);
}

TEST_CASE_METHOD(AuditedStore, "queries at the same moment share one index") {
  for (int i = 0; i < 20; ++i) RecordIncident();
  std::vector<std::unique_ptr<Process>> askers(6);
  for (auto& asker : askers) {
    asker = std::make_unique<Process>(
        Words{BuiltPath("cordon"), "audit", "query", "--count", "--format", "csv"}, Options());
  }
  for (const auto& asker : askers) {
    const ProcessResult result = asker->Wait();
    CHECK(result.out == "count,bytes_out,bytes_in\n1640,100000,18000\n");
    CHECK_THAT(result.err, !Has("temporary"));
  }
}

TEST_CASE_METHOD(AuditedStore, "hostile bytes stay text, and none is lost, in every answer") {
  RunStart start = IncidentStart(kHostile);
  start.command = {kHostile};
  start.labels = {{"key", kHostile}};
  start.mounts = {{"read", "/srv", "/" + kHostile, kHostile}};
  RecordRun(store, {SampleEvent(kHostile), ExecEvent(2, 1, {"sh", kHostile})}, start);
  const std::string escaped = R"(1+1\n\x1b[2J\xff</script><img src=x onerror=alert(1)>")";
  for (const Words& question : std::vector<Words>{{"runs"},
                                                  {"query", "--label", "key=" + kHostile},
                                                  {"query", "--group-by", "target,label:key"},
                                                  {"query", "--could-read", "/srv"},
                                                  {"sql", "SELECT target FROM events"},
                                                  {"tail"},
                                                  {"show"}}) {
    for (const std::string format : {"text", "json", "csv"}) {
      if (format == "csv" && question[0] == "show") continue;
      Words arguments = question;
      arguments.insert(arguments.end(), {"--format", format});
      CAPTURE(arguments);
      const std::string out = Audit(arguments).out;
      CHECK_THAT(out, !Has("\x1b") && !Has("\xff") && Has(format == "json" ? "_base64" : escaped));
      if (format == "csv") CHECK_THAT(out, Has(R"("\x3d1+1)") && !Has(",\"=") && !Has("\n\"="));
    }
  }
  CHECK(Column(Audit({"query", "--format", "json", "--target", "=1?1*\xff*"}).out, "target") ==
        Words{kHostile});
  CHECK(CsvField(" -1;@x,\"y\"") == R"(" \x2d1;\x40x,""y""")");
}

TEST_CASE_METHOD(AuditedStore, "the stored example of format 1 still answers") {
  fs::copy(SourcePath("testdata/stores/v1"), store, fs::copy_options::recursive);
  CHECK(Column(Audit({"runs", "--format", "json"}).out, "state") ==
        Words{"finished", "interrupted", "finished"});
  CHECK(Column(Audit({"query", "--verdict", "deny,kill", "--format", "json"}).out, "target") ==
        Words{"mount", "unshare", "ptrace", "bpf", "keyctl"});
}

}  // namespace
}  // namespace cordon::audit
