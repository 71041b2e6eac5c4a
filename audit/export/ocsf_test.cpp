#include "audit/export/ocsf.h"

#include "support/testing/catch.h"

namespace cordon::audit {
namespace {

struct Mapped {
  Mapped() {
    mapper.BeginRun(
        {.start = R"({"policy":{"name":"p"},"host":{"name":"box"},"labels":{"a":"b"}})"}, "signed");
  }

  JsonObject Map(const std::string& members) {
    return parser.Parse(
        mapper.Map(R"({"run":"r","seq":7,"time":"1970-01-01T00:00:02.003999Z",)" + members + "}"));
  }

  OcsfMapper mapper;
  JsonParser parser;
};

TEST_CASE_METHOD(Mapped, "OCSF's activity, action and severity follow what happened") {
  // The event, and then its type_uid, action_id and severity_id.
  using Row = std::tuple<const char*, int, int, int>;
  for (const auto& [members, type, action, severity] :
       {Row{R"("kind":"connect","verdict":"allow","open":true)", 400101, 1, 1},
        Row{R"("kind":"connect","verdict":"allow","error":"refused")", 400104, 1, 1},
        Row{R"("kind":"connect","verdict":"deny")", 400105, 2, 3},
        Row{R"("kind":"http","verdict":"allow","method":"CONNECT")", 400201, 1, 1},
        Row{R"("kind":"http","verdict":"allow","method":"TRACE")", 400208, 1, 1},
        Row{R"("kind":"http","verdict":"deny","method":"PATCH")", 400299, 2, 3},
        Row{R"("kind":"file","verdict":"deny","access":"execute")", 100199, 2, 3},
        Row{R"("kind":"syscall","verdict":"kill")", 100304, 2, 4},
        Row{R"("kind":"alert")", 200401, 0, 4},
        Row{R"("kind":"lifecycle","phase":"reload")", 600208, -1, 1},
        Row{R"("kind":"of a later version")", 99, -1, 1}}) {
    CAPTURE(members);
    const JsonObject event = Map(members);
    CHECK(event.Number("type_uid") == type);
    CHECK(event.Number("action_id").value_or(-1) == action);
    CHECK(event.Number("severity_id") == severity);
  }
}

TEST_CASE_METHOD(Mapped, "an OCSF endpoint has an ip only if there is a valid address") {
  const auto endpoint = [&](const std::string& members) {
    return Map(R"("kind":"connect",)" + members).Object("dst_endpoint").Json();
  };
  CHECK(endpoint(R"("target":"[2001:db8::1]:443")") ==
        R"({"name":"[2001:db8::1]:443","ip":"2001:db8::1","port":443})");
  CHECK(endpoint(R"("target":"a.test:80","address":"192.0.2.1")") ==
        R"({"name":"a.test:80","hostname":"a.test","ip":"192.0.2.1","port":80})");
  CHECK(endpoint(R"("target":"a.test:99999","address":"no")") ==
        R"({"name":"a.test:99999","hostname":"a.test"})");
}

TEST_CASE_METHOD(Mapped, "an OCSF event names its run, and only the last has the record") {
  const JsonObject exec = Map(R"("kind":"exec","target":"/bin/ls","pid":3,"parent":2)");
  CHECK(exec.Number("time") == 2003);
  CHECK(exec.Object("process").Text("uid") == "r/3");
  CHECK(exec.Object("actor").Object("process").Text("uid") == "r/2");
  CHECK(exec.Object("device").Text("name") == "box");
  CHECK(exec.Object("metadata").Text("uid") == "r-7");
  CHECK(exec.Object("metadata").Strings("labels") == std::vector<std::string>{"a=b"});
  CHECK(exec.Object("unmapped").Json() == R"({"kind":"exec","policy":"p"})");
  CHECK(Map(R"("kind":"lifecycle","phase":"end")").Object("unmapped").Text("record") == "signed");
}

}  // namespace
}  // namespace cordon::audit
