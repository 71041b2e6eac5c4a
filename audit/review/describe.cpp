#include "audit/review/describe.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include "audit/journal/json_writer.h"
#include "compiler/policy/sensitive_paths.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

std::vector<std::string> EventColumns(Format format) {
  if (format == Format::kText) {
    return {"time", "run", "kind", "verdict", "target", "pid", "program", "rule", "detail"};
  }
  return {"time", "run",   "seq",    "kind", "basis",  "verdict",   "target",   "pid",    "program",
          "rule", "count", "method", "path", "status", "bytes_out", "bytes_in", "secret", "detail"};
}

}  // namespace

std::string ShortTime(std::string_view time) {
  const size_t fraction = time.find('.');
  return std::string(time.substr(0, fraction)) + (fraction == std::string_view::npos ? "" : "Z");
}

std::string ByteText(int64_t bytes) {
  if (bytes < 1024) return std::to_string(bytes) + " B";
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= int64_t{1} << 20; bytes >>= 10) ++unit;
  return std::to_string(bytes >> 10) + "." + std::to_string((bytes & 1023) * 10 >> 10) + " " +
         kUnits[unit];
}

std::string Clipped(std::string text) {
  constexpr size_t kMaxCellBytes = 160;
  if (text.size() <= kMaxCellBytes) return text;
  size_t end = kMaxCellBytes;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return text.substr(0, end) + "...";
}

std::string CommandText(std::vector<std::string> words) {
  for (std::string& word : words) {
    if (!word.empty() && word.find_first_of(" '\"") == std::string::npos) continue;
    llvm::SmallVector<llvm::StringRef> parts;
    llvm::StringRef(word).split(parts, '\'');
    word = "'" + llvm::join(parts, "'\"'\"'") + "'";
  }
  return llvm::join(words, " ");
}

std::string EventDetail(const JsonObject& event, Counting counting) {
  std::vector<std::string> parts;
  const auto add = [&parts](const char* before, const std::string& value, const char* after = "") {
    if (!value.empty()) parts.push_back(before + value + after);
  };
  const auto number = [&event](std::string_view name) {
    const std::optional<int64_t> value = event.Number(name);
    return value ? std::to_string(*value) : "";
  };
  const auto bytes = [&event](std::string_view name) {
    const std::optional<int64_t> value = event.Number(name);
    return value ? ByteText(*value) : "";
  };
  if (counting == Counting::kSaid) add("", number("count"), " times");
  for (const char* const name : {"phase", "access", "change", "finding", "direction"})
    add("", event.Bytes(name));
  const bool is_about_call = event.Text("kind") == "lifecycle" && event.Text("target") == "call";
  add("number ", is_about_call ? number("call") : "");
  add("signal ", is_about_call ? number("signal") : "");
  if (!event.Text("direction").empty()) {
    add("", bytes("size"));
    add("sha256 ", event.Bytes("digest"));
  }
  add("", event.Text("phase") == "call" ? CommandText(event.Strings("command")) : "");
  add("", event.Text("phase") == "code" ? event.Bytes("code") : "");
  add("host port ", number("host_port"));
  add("policy ", event.Object("policy").Bytes("name"));
  add("", event.Object("outcome").Bytes("kind"));
  add("", CommandText(event.Strings("argv")));
  add("", event.Bytes("method") + (event.Text("path").empty() ? "" : " ") + event.Bytes("path"));
  if (!event.Text("git").empty()) add("git ", event.Bytes("git") + " " + event.Bytes("repository"));
  add("refs ", llvm::join(event.Strings("refs"), ", "));
  add("tool ", event.Bytes("tool"));
  add("", event.Text("http_version") == "2" ? "HTTP/2" : "");
  add("status ", number("status"));
  add("gRPC status ", event.Bytes("grpc_status"));
  add("secret ", event.Bytes("secret"));
  add("in ", event.Bytes("place"));
  add("on ", event.Text("kind") == "secret" ? event.Bytes("trigger") : "");
  for (const char* const name : {"inbound", "routine", "unseen", "unanswered"}) {
    add("", event.IsTrue(name) ? name : "");
  }
  add("needed by ", event.Bytes("needed_by"));
  add("limit ", number("limit"));
  add("memory ", bytes("memory_bytes"));
  add("", event.IsTrue("open") ? "still open" : "");
  add("", bytes("bytes_out_so_far"), " out so far");
  add("", bytes("bytes_out"), " out");
  add("", bytes("bytes_in"), " in");
  add("at ", event.Bytes("address"));
  add("answer ", event.Bytes("answer"));
  for (const char* const name : {"errno", "error", "message"}) add("", event.Bytes(name));
  add("call ", is_about_call ? "" : number("call"));
  // The usual reasons would only repeat the rule column.
  const std::string reason = event.Bytes("reason");
  if (reason != "rule" && reason != "default") add("", reason);
  add(event.Text("fix").starts_with("to allow") || event.Text("kind") == "secret" ? "" : "fix: ",
      OfferedFix(event));
  return llvm::join(parts, "; ");
}

std::string OfferedFix(const JsonObject& event) {
  std::string fix = event.Bytes("fix");
  if (event.Text("kind") != "file") return fix;
  const std::string target = event.Bytes("target");
  const std::string_view reason = event.Text("reason");
  // A mount may show a system's path from elsewhere, and then the fix names both.
  const bool writes_system = event.Text("access") == "write" && IsSystemPath(target) &&
                             fix.find(": write \"") != std::string::npos &&
                             fix.find("\" at \"") == std::string::npos;
  return IsCredential(target) || writes_system || reason == "hidden" || reason == "protected" ? ""
                                                                                              : fix;
}

std::string OutcomeText(const RunEntry& run, const JsonObject& end) {
  return run.state == RunState::kFinished ? end.Object("outcome").Bytes("kind")
                                          : std::string(Name(run.state));
}

std::string RunJson(const RunEntry& run) {
  std::string line;
  JsonWriter json(line);
  const auto copy = [&json](const JsonObject& from, std::initializer_list<const char*> names) {
    for (const char* const name : names) {
      if (const JsonObject object = from.Object(name)) json.Raw(name, TerminalSafe(object.Json()));
    }
  };
  json.BeginObject().String("run", run.id).String("state", Name(run.state));
  json.StringUnlessEmpty("problem", run.problem).StringUnlessEmpty("started", run.started);
  json.StringUnlessEmpty("finished", run.finished);
  JsonParser parser;
  if (const JsonObject start = parser.Parse(run.start)) {
    copy(start, {"policy", "user", "host"});
    json.Strings("command", start.Strings("command")).String("isolation", start.Bytes("isolation"));
    json.Strings("accepted_missing", start.Strings("accepted_missing"));
    json.Strings("observed", start.Strings("observed"));
    json.StringMap("labels", start.StringMap("labels"));
  }
  copy(parser.Parse(run.end), {"outcome", "resources", "counts"});
  json.EndObject();
  return line;
}

std::string TerminalSafe(std::string_view json) {
  std::string safe;
  while (!json.empty()) {
    const auto* const plain = std::ranges::find_if(json, [](char c) { return !llvm::isPrint(c); });
    safe.append(json.begin(), plain);
    json.remove_prefix(plain - json.begin());
    if (json.empty()) break;
    const size_t length = std::min<size_t>(llvm::getNumBytesForUTF8(json.front()), json.size());
    const std::string_view character = json.substr(0, length);
    json.remove_prefix(length);
    llvm::SmallVector<llvm::UTF16> units;
    if (Printable(character) == character) {
      safe += character;
    } else if (character == "\t" || character == "\r") {
      safe += ' ';  // In valid JSON these occur only between tokens.
    } else if (llvm::convertUTF8ToUTF16String(character, units)) {
      for (const llvm::UTF16 unit : units) {
        safe += "\\u" + llvm::utohexstr(0x10000 + unit, /*LowerCase=*/true).substr(1);
      }
    }
  }
  return safe;
}

EventsOut::EventsOut(std::FILE* out, Format format)
    : out_(out), format_(format), rows_(out, format, EventColumns(format)) {}

void EventsOut::Add(std::string_view line) {
  if (format_ == Format::kJson) {
    std::fprintf(out_, "%s\n", TerminalSafe(line).c_str());
    return;
  }
  const JsonObject event = parser_.Parse(line);
  const auto text = [&event](std::string_view name) { return Cell(event.Bytes(name)); };
  const auto number = [&event](std::string_view name) { return NumberCell(event.Number(name)); };
  if (format_ == Format::kText) {
    rows_.Add({ShortTime(event.Text("time")), event.Bytes("run").substr(0, 8), text("kind"),
               text("verdict"), text("target"), number("pid"), text("program"), text("rule"),
               EventDetail(event)});
    return;
  }
  rows_.Add({text("time"), text("run"), number("seq"), text("kind"), text("basis"), text("verdict"),
             text("target"), number("pid"), text("program"), text("rule"), Occurrences(event),
             text("method"), text("path"), number("status"), number("bytes_out"),
             number("bytes_in"), text("secret"), EventDetail(event)});
}

}  // namespace cordon::audit
