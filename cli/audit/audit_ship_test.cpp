#include <netinet/in.h>
#include <sys/socket.h>

#include <fstream>
#include <memory>

#include "audit/export/clickhouse.h"
#include "audit/index/index.h"
#include "audit/review/sample_incident.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;
namespace fs = std::filesystem;

constexpr const char* kServerProgram = "/usr/sbin/clickhouse-server";
constexpr const char* kPassword = "made-up";

// A port of the loopback that is ours for as long as `socket` is open.
std::string ReservePort(UniqueFd& socket) {
  socket.Reset(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  // It never listens, so a server that also sets SO_REUSEADDR can bind the port.
  REQUIRE(::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0);
  REQUIRE(::bind(socket.get(), generic, size) == 0);
  REQUIRE(::getsockname(socket.get(), generic, &size) == 0);
  return std::to_string(ntohs(address.sin_port));
}

class Server {
 public:
  Server() : port_(ReservePort(socket_)) {
    ::setenv("CORDON_CLICKHOUSE_PASSWORD", kPassword, /*overwrite=*/1);
    scratch_.Write(
        "users.xml",
        std::string("<yandex><profiles><default/></profiles><quotas><default/></quotas>"
                    "<users><default><password>") +
            kPassword +
            "</password><networks><ip>127.0.0.1</ip></networks>"
            "<profile>default</profile><quota>default</quota></default></users></yandex>");
    scratch_.Write("config.xml",
                   "<yandex><logger><level>error</level><console>1</console></logger>"
                   "<listen_host>127.0.0.1</listen_host><http_port>" +
                       port_ + "</http_port><path>" + (scratch_ / "data/") +
                       "</path><users_config>users.xml</users_config><timezone>UTC</timezone>"
                       "<mark_cache_size>5368709120</mark_cache_size></yandex>");
    Start();
  }

  void Start() {
    process_ =
        std::make_unique<Process>(Words{kServerProgram, "--config-file=" + scratch_ / "config.xml"},
                                  ProcessOptions{.cwd = scratch_.path()});
    REQUIRE(Eventually([this] { return ErrorText(Client().SelectAll("SELECT 1", 1)).empty(); }));
  }

  void Kill() { process_.reset(); }

  std::string Url() const { return "http://127.0.0.1:" + port_ + "/fleet"; }

  std::string Value(const std::string& sql) const {
    return Must(Client().SelectAll(sql, 1)).at(0)[0];
  }

 private:
  ClickHouse Client() const { return Must(ClickHouse::FromUrl(Url())); }

  Scratch scratch_;
  UniqueFd socket_;
  std::string port_;
  std::unique_ptr<Process> process_;
};

// Without FINAL, so that a duplicate row would be counted.
constexpr const char* kCountEvents = "SELECT count() FROM fleet.events_v1";

TEST_CASE_METHOD(AuditedStore, "ClickHouse gives the store's own answers, for many stores") {
  if (!fs::exists(kServerProgram)) CORDON_SKIP("clickhouse-server is not installed");
  const Server server;
  const std::string first = RecordIncident();
  RunStart hostile = IncidentStart(kHostile);
  hostile.labels = {{kHostile, kHostile}};
  Event push = SampleEvent(kHostile + '\0' + "\t\r\b");
  push.kind = EventKind::kHttp;
  push.details = {{"git", std::string("push")},
                  {"repository", std::string("/a")},
                  {"tool", std::string("it's")}};
  RecordRun(store, {push, SampleEvent("bpf", EventVerdict::kKill)}, hostile);
  auto unfinished = Must(Recorder::Begin(store, SampleStart()));
  Must(unfinished->BeginCall({{"first"}}));
  Must(unfinished->EndCall(1, {}));
  Must(unfinished->BeginCall({{"second"}, {{"step", "last"}}}));
  Event in_call = SampleEvent("chroot");
  in_call.call = 2;
  Must(unfinished->Append(in_call));
  unfinished.reset();
  CHECK(Column(Audit({"query", "--call", "step=last", "--format", "json"}).out, "target") ==
        Words{"call", "chroot"});
  CHECK(Audit({"ship", "--to", server.Url()}).out == "shipped 23 events of 3 runs\n");
  CHECK(server.Value("SELECT record FROM fleet.runs_v1 WHERE run = '" + first + "'") ==
        Read(FindRunFolder(store, first).Record()));

  for (Words question : std::vector<Words>{
           {"runs"},
           {"runs", "--format", "json", "--since", "1h", "--until", "now", "--policy", kHostile},
           {"show", first.substr(0, 9)},
           {"show", "last"},
           {"query", "--format", "json"},
           {"query", "--verdict", "deny", "--kind", "syscall,dns", "--since", "today"},
           {"query", "--until", "1h"},
           {"query", "--secret", "API_TOKEN"},
           {"query", "--git", "push,fetch", "--repository", "/a", "--tool", "it's"},
           {"query", "--group-by", "git,repository,tool"},
           {"query", "--target", "mount"},
           {"query", "--target", "/workspace/**/[.b]???"},
           {"query", "--target", "*\xff*", "--label", "team=blue"},
           {"query", "--target", "*\xff*", "--policy", kHostile},
           {"query", "--call", "1"},
           {"query", "--group-by", "call,kind"},
           {"query", "--call", "step=last", "--group-by", "target"},
           {"query", "--count"},
           {"query", "--count", "--kind", "alert"},
           {"query", "--group-by", "host", "--kind", "connect,http"},
           {"query", "--group-by", "hour,machine,user,pid,status,target,label:team"},
           {"query", "--could-read", "/srv/project/.env"}}) {
    CAPTURE(question);
    const ProcessResult local = Audit(question);
    question.insert(question.end(), {"--from", server.Url()});
    const ProcessResult remote = Audit(question);
    CHECK(remote.status == 0);
    CHECK(remote.out == local.out);
    CHECK(remote.err == local.err);
  }

  const AuditedStore other;
  const std::string elsewhere = other.RecordIncident();
  CHECK(other.Audit({"ship", "--to", server.Url(), "--format", "json"}).out ==
        "{\"runs\":1,\"events\":14}\n");
  CHECK(
      Column(Audit({"query", "--from", server.Url(), "--target", "*.env", "--format", "json"}).out,
             "run") == Words{first, elsewhere});

  ::setenv("CORDON_CLICKHOUSE_PASSWORD", "wrong", /*overwrite=*/1);
  const ProcessResult refused = Audit({"ship", "--to", server.Url()});
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, Has("Wrong password"));
}

TEST_CASE_METHOD(AuditedStore, "ship resumes without loss or copies") {
  if (!fs::exists(kServerProgram)) CORDON_SKIP("clickhouse-server is not installed");
  Server server;
  const Words ship = {"ship", "--to", server.Url()};
  auto run = Must(Recorder::Begin(store, SampleStart()));
  Must(run->Append(SampleEvent("a")));
  CHECK(Audit(ship).out == "shipped 2 events of 1 run\n");
  CHECK(Audit(ship).out == "shipped 0 events of 0 runs\n");

  // Enough for several inserts.
  constexpr int kLargeEvents = 600;
  for (int i = 0; i < kLargeEvents; ++i) Must(run->Append(SampleEvent(std::string(30'000, 'x'))));
  Must(run->Finish(SampleEnd()));
  Process sender({BuiltPath("cordon"), "audit", "ship", "--to", server.Url()}, Options());
  REQUIRE(Eventually([&] { return server.Value(kCountEvents) != "2"; }));
  server.Kill();
  sender.Wait();
  CHECK_THAT(Audit(ship).err, Has("ClickHouse at http://127.0.0.1:"));
  server.Start();
  Must(RemoveIndex({store}));
  CHECK(Audit(ship).status == 0);
  CHECK(server.Value(kCountEvents) == std::to_string(kLargeEvents + 3));
  CHECK(Column(Audit({"runs", "--from", server.Url(), "--format", "json"}).out, "state") ==
        Words{"finished"});

  // A line that cannot be read is reported, and is sent once it is put back.
  const std::string path = FindRunFolder(store, RecordIncident()).Journal();
  const std::string intact = Read(path);
  REQUIRE(Audit({"runs"}).status == 0);
  std::ofstream(path) << std::string(intact).replace(intact.find("a.out"), 1, "b");
  const ProcessResult gap = Audit(ship);
  CHECK(gap.status == 2);
  CHECK(gap.out == "shipped 13 events of 1 run\n");
  CHECK(Audit({"query", "--count", "--from", server.Url()}).status == 2);
  std::ofstream(path) << intact;
  CHECK(Audit(ship).out == "shipped 1 event of 1 run\n");
  CHECK(Audit({"query", "--count", "--from", server.Url()}).status == 0);
  CHECK(server.Value(kCountEvents) == std::to_string(kLargeEvents + 3 + 14));
}

TEST_CASE_METHOD(AuditedStore, "a wrong ClickHouse URL is refused without being repeated") {
  for (const char* const url : {"127.0.0.1:8123", "ftp://127.0.0.1", "http://u:made-up@127.0.0.1",
                                "http://127.0.0.1/a;DROP", "http://127.0.0.1/?password=made-up"}) {
    const ProcessResult result = Audit({"ship", "--to", url});
    CHECK(result.status == 2);
    CHECK_THAT(result.err, Has("a ClickHouse URL is") && !Has("made-up"));
  }
}

}  // namespace
}  // namespace cordon::audit
