#include "audit/alerts/message.h"

#include <sys/utsname.h>

#include "audit/alerts/alarm.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/timestamp.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr int64_t kMessageVersion = 1;

void WriteHead(JsonWriter& json, std::string_view type, const MessageSource& source) {
  utsname host;
  CORDON_CHECK(::uname(&host) == 0, "uname succeeds");
  json.BeginObject().Number("version", kMessageVersion).String("type", type);
  json.String("time", FormatTime(Now())).String("host", host.nodename).String("run", source.run);
  json.String("policy", source.policy).StringMap("labels", source.labels);
}

}  // namespace

std::string AlertMessage(const MessageSource& source, const Event& alert) {
  std::string line;
  JsonWriter json(line);
  WriteHead(json, "alert", source);
  json.String("alert", alert.target).String("rule", alert.rule).Number("count", alert.count);
  for (const Detail& detail : alert.details) {
    json.StringUnlessEmpty(detail.name, DetailText(alert, detail.name));
  }
  if (alert.pid) json.Number("pid", *alert.pid);
  json.StringUnlessEmpty("program", alert.program).EndObject();
  return line;
}

std::string CheckpointMessage(const MessageSource& source, std::string_view note) {
  std::string line;
  JsonWriter json(line);
  WriteHead(json, "checkpoint", source);
  json.String("checkpoint", note).EndObject();
  return line;
}

std::string DescribeAlert(const Event& alert) {
  const std::string times =
      alert.count > 1 ? ", " + std::to_string(alert.count) + " times; the last" : "";
  return "alert " + Printable(alert.target) + " (" + Printable(alert.rule) + ")" + times + ": " +
         DetailText(alert, "message");
}

}  // namespace cordon::audit
