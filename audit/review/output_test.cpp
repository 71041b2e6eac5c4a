// How answers are printed: rows, text for people, and HTML.
#include <cmath>
#include <cstdlib>

#include "audit/review/describe.h"
#include "audit/review/html.h"
#include "audit/review/report_chart.h"
#include "audit/review/rows_out.h"
#include "support/testing/catch.h"

namespace cordon::audit {
namespace {

using namespace std::string_literals;
using testing::Has;

std::string Printed(Format format, const std::vector<std::vector<Cell>>& rows) {
  char* bytes = nullptr;
  size_t size = 0;
  std::FILE* const file = ::open_memstream(&bytes, &size);
  RowsOut out(file, format, {"name", "n"});
  for (const std::vector<Cell>& row : rows) out.Add(row);
  out.Flush();
  std::fclose(file);
  const std::unique_ptr<char, void (*)(void*)> owner(bytes, std::free);
  return {bytes, size};
}

TEST_CASE("the same rows print as a table, as JSON and as CSV") {
  const std::vector<std::vector<Cell>> rows = {
      {"a,b\n"s, int64_t{-1}}, {"日本語"s, 0.5}, {Cell(), Cell()}};
  CHECK(Printed(Format::kText, rows) == "NAME    N\na,b\\n   -1\n日本語  0.5\n-       -\n");
  CHECK(Printed(Format::kCsv, rows) == "name,n\n\"a,b\\n\",-1\n日本語,0.5\n,\n");
  CHECK(Printed(Format::kJson, rows) == R"({"name":"a,b\n","n":-1}
{"name":"日本語","n":0.5}
{"name":null,"n":null}
)");
  CHECK(Printed(Format::kJson, {{"a"s, HUGE_VAL}}) == "{\"name\":\"a\",\"n\":null}\n");
  CHECK(Printed(Format::kText, {}).empty());
  CHECK(Printed(Format::kCsv, {}) == "name,n\n");
}

TEST_CASE("a very long cell does not widen the other rows") {
  const std::string wide(49, 'w');
  CHECK(Printed(Format::kText, {{wide, int64_t{1}}, {"a"s, int64_t{2}}}) ==
        "NAME  N\n" + wide + "  1\na     2\n");
}

TEST_CASE("no part of a CSV field can start a formula") {
  CHECK(CsvField("a=1-2") == "a=1-2");
  CHECK(CsvField("=1") == "\\x3d1");
  CHECK(CsvField(" @a") == " \\x40a");
  CHECK(CsvField("a;+1") == "\"a;\\x2b1\"");
  CHECK(CsvField("\"-1") == "\"\"\"\\x2d1\"");
}

TEST_CASE("sizes, times and commands are written for a person") {
  CHECK(ByteText(1023) == "1023 B");
  CHECK(ByteText(1536) == "1.5 KiB");
  CHECK(ByteText(1 << 20) == "1.0 MiB");
  CHECK(ByteText(INT64_MAX) == "7.9 EiB");
  CHECK(ShortTime("2025-01-02T03:04:05.678901Z") == "2025-01-02T03:04:05Z");
  CHECK(CommandText({"sh", "", "a b", "it's"}) == R"(sh '' 'a b' 'it'"'"'s')");
  const std::string start(159, 'a');
  CHECK(Clipped(start + "b") == start + "b");
  CHECK(Clipped(start + "é") == start + "...");
}

TEST_CASE("an event's detail has what its columns do not") {
  JsonParser parser;
  const JsonObject request = parser.Parse(
      R"({"kind":"http","count":3,"method":"PUT","path":"/a","bytes_out":2048,"reason":"rule"})");
  CHECK(EventDetail(request) == "3 times; PUT /a; 2.0 KiB out");
  CHECK(EventDetail(request, Counting::kLeftOut) == "PUT /a; 2.0 KiB out");
  CHECK(EventDetail(parser.Parse(R"({"access":"read","reason":"noexec","fix":"move it"})")) ==
        "read; noexec; fix: move it");
  CHECK(EventDetail(parser.Parse(R"({"kind":"file","target":"/h/.ssh/id_rsa","fix":"read it"})"))
            .empty());
}

TEST_CASE("JSON from a changed journal keeps its meaning and cannot act on a terminal") {
  const std::string json = "{\"a\":\t\"é\xc2\x9b\x7f\"}";
  CHECK(TerminalSafe(json) == R"({"a": "é\u009b\u007f"})");
  JsonParser parser;
  CHECK(parser.Parse(TerminalSafe(json)).Text("a") == "é\xc2\x9b\x7f");
}

TEST_CASE("text stays text in HTML, as content and as an attribute") {
  CHECK(Html::Element("a", {{"title", "\"><b"}, {"id", ""}}, "<i>&\x1b").markup() ==
        R"(<a title="&quot;&gt;&lt;b">&lt;i&gt;&amp;\x1b</a>)");
  HtmlTable table({"who", "#n"});
  table.Add({Tag("b", "<"), "1"});
  CHECK_THAT(table.Finish().markup(), Has(R"(<th>who</th><th class="number">n</th>)") &&
                                          Has(R"(<td><b>&lt;</b></td><td class="number">1</td>)"));
}

TEST_CASE("the chart scales each series by itself, and keeps events outside its period") {
  Chart chart(1000, 9000);
  chart.Add(0, /*refused=*/true, 1);
  chart.Add(1000, /*refused=*/true, 2);
  chart.Add(99999, /*refused=*/false, 5000);
  CHECK_THAT(chart.Svg().markup(),
             Has("Denied or killed (tallest bar: 3)") &&
                 Has(R"(class="refused" x="1" y="22" width="12" height="64")") &&
                 Has(R"(class="others" x="1107" y="116" width="12" height="64")"));
}

}  // namespace
}  // namespace cordon::audit
