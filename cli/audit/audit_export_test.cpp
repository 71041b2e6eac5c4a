

#include <llvm/ADT/StringExtras.h>

#include "audit/index/rows.h"
#include "audit/review/sample_incident.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;

TEST_CASE_METHOD(AuditedStore, "export gives each kind of event its OCSF class") {
  std::vector<Event> events = IncidentEvents();
  events.push_back({.kind = EventKind::kAlert, .target = "probing"});
  events.push_back({.kind = EventKind::kResource, .target = "usage"});
  RecordRun(store, events, IncidentStart());
  const std::string out = Audit({"export", "--format", "ocsf"}).out;
  std::vector<int64_t> types;
  JsonParser parser;
  for (const llvm::StringRef line : llvm::split(llvm::StringRef(out).trim(), '\n')) {
    types.push_back(parser.Parse(line).Number("type_uid").value_or(-1));
  }
  CHECK(types == std::vector<int64_t>{600203, 100701, 100701, 100701, 100701, 100103, 100102,
                                      100304, 400301, 400101, 400206, 400106, 400105, 200401, 99,
                                      600204});

  const JsonObject denied = parser.Parse(Audit({"export", "--target", "192.*"}).out);
  CHECK(denied.Object("dst_endpoint").Json() ==
        R"({"name":"192.0.2.7:22","ip":"192.0.2.7","port":22})");
  CHECK(denied.Number("action_id") == 2);
  CHECK(denied.Object("actor").Object("process").Object("file").Text("name") == "curl");
  const JsonObject request = parser.Parse(Audit({"export", "--secret", "API_TOKEN"}).out);
  CHECK(request.Object("http_request").Object("url").Text("path") == "/v1/notes");
  CHECK(request.Object("traffic").Number("bytes_out") == 4000);
  CHECK(request.Number("time") ==
        Microseconds(request.Object("metadata").Text("original_time")) / 1000);
}

TEST_CASE_METHOD(AuditedStore, "the journal and the record can be taken back from OCSF") {
  const RunPaths run = FindRunFolder(store, RecordRun(store, {SampleEvent(kHostile)}));
  const std::string out = Audit({"export"}).out;
  CHECK_THAT(out, !Has("\x1b") && !Has("\xff") && Has(R"("name":"=1+1\\n\\x1b[2J\\xff<)"));
  CHECK(llvm::join(Column(out, "raw_data"), "\n") + "\n" == Read(run.Journal()));
  JsonParser parser;
  const JsonObject last = parser.Parse(llvm::StringRef(out).trim().rsplit('\n').second);
  CHECK(last.Object("unmapped").Text("record") == Read(run.Record()));
}

}  // namespace
}  // namespace cordon::audit
