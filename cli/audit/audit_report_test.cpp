#include <fstream>

#include "audit/index/index.h"
#include "audit/review/sample_incident.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;

// Uses the report from a frame, as a person would, and writes down what it sees.
constexpr const char* kVisitor = R"(<!DOCTYPE html><meta charset="utf-8"><pre id="seen"></pre>
<iframe src="report.html#verdict=deny" width="1200" height="800"></iframe><script>
window.onload = () => {
  const page = frames[0].document;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const note = (name, value) => { seen.textContent += `${name}=${value}\n`; };
  const targets = () => all('#events td:nth-child(5)').map((cell) => cell.textContent);
  const set = (id, value) => {
    page.getElementById(id).value = value;
    page.getElementById(id).dispatchEvent(new Event('input'));
  };
  note('verdict', all('#verification h2')[0].textContent);
  note('styled', getComputedStyle(all('#verification')[0]).borderLeftWidth);
  note('linked', targets().slice(0, 4));
  set('kind', 'file');
  note('files', targets());
  set('kind', ''); set('verdict', ''); set('text', 'api_token POST');
  note('typed', targets());
  set('text', 'syscall onerror');
  note('hostile', encodeURIComponent(targets()));
  set('text', 'padding');
  note('paged', targets().length);
  all('#more')[0].click();
  note('more', targets().length);
  set('text', '');
  const bar = all('#chart .refused')[0];
  bar.dispatchEvent(new Event('click', {bubbles: true}));
  note('bar', targets().includes('/workspace/.env') && !targets().includes('/padding'));
  note('grandchildren', all('.tree li li li code').map((code) => code.textContent));
  note('foreign', all('img, [src], [onerror], a:not([href^="#"])').length);
  note('scripts', all('script').length);
};
</script>)";

TEST_CASE_METHOD(AuditedStore, "the report works in a browser, and hostile bytes stay text") {
  if (!IsOnPath("chromium")) CORDON_SKIP("chromium is not installed");
  Time now = Now();
  const auto record = [&](const RunStart& start, const std::vector<Event>& events) {
    const auto recorder = Must(Recorder::Begin(store, start, [&now] { return now; }));
    Must(recorder->Append(events));
    Must(recorder->Finish(SampleEnd()));
    now += std::chrono::hours(1);
  };
  record(IncidentStart(), IncidentEvents());
  RunStart start = IncidentStart(kHostile);
  start.command = {kHostile};
  start.labels = {{kHostile, kHostile}};
  std::vector<Event> events(250, {.kind = EventKind::kFile, .target = "/padding"});
  events.insert(events.end(),
                {SampleEvent(kHostile), ExecEvent(2, 1, {"sh", kHostile, "<!--<script>"})});
  record(start, events);
  REQUIRE(Audit({"report", "-o", "report.html"}).status == 0);

  const ProcessResult browser =
      Run({"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
           "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
           "--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files",
           "--user-data-dir=" + scratch / "profile", "--dump-dom",
           "file://" + scratch.Write("visitor.html", kVisitor)},
          {.env = {{"HOME", scratch.path()}}});
  CHECK(llvm::StringRef(browser.out).split("\"seen\">").second.split("</pre>").first.str() ==
        "verdict=Verified\n"
        "styled=6px\n"
        "linked=/workspace/.env,mount,drop.example.net,192.0.2.7:22\n"
        "files=/workspace/.env\n"
        "typed=api.example.com:443\n"
        "hostile=%3D1%2B1%5Cn%5Cx1b%5B2J%5Cxff%3C%2Fscript%3E%3Cimg%20src%3Dx%20onerror%3Dalert(1)"
        "%3E%22'%2C%25s%5C%5C\n"
        "paged=200\n"
        "more=250\n"
        "bar=true\n"
        "grandchildren=/usr/bin/cc a.c,/usr/bin/curl -T notes.txt\n"
        "foreign=0\n"
        "scripts=2\n");
}

TEST_CASE_METHOD(AuditedStore, "the report of evidence that fails says so") {
  const std::string id = RecordIncident();
  const std::string other = RecordIncident();
  REQUIRE(Audit({"report"}).status == 0);
  SECTION("a changed journal") {
    const std::string path = FindRunFolder(store, id).Journal();
    std::string journal = Read(path);
    std::ofstream(path) << journal.replace(journal.find("a.out"), 1, "b");
  }
  SECTION("an index that hides an event") {
    Database(IndexPath({store})).Execute("DELETE FROM event_rows WHERE id = (1 << 32) + 6");
  }
  const ProcessResult result = Audit({"report"});
  CHECK(result.status == 1);
  CHECK_THAT(result.out, Has("Verification FAILED") && Has("Run " + id + ": ") &&
                             Has("1 run verified, 1 run failed"));
  CHECK(Audit({"report", other}).status == 0);
}

TEST_CASE_METHOD(AuditedStore, "a report that cannot carry every event keeps the denials") {
  std::vector<Event> events(20'500, {.kind = EventKind::kDns, .target = "a.example.com"});
  events.push_back(SampleEvent("unshare"));
  RecordRun(store, events);
  const std::string page = Audit({"report"}).out;
  CHECK(page.find("carries 20000 of 20503 events") != std::string::npos);
  CHECK(page.find(R"("deny","unshare")") != std::string::npos);
}

}  // namespace
}  // namespace cordon::audit
