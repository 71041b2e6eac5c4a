// OCSF allows no members of our own, so a value that is not UTF-8 is escaped as for a terminal
// rather than given a `_base64` sibling.
#include "audit/export/ocsf.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

#include "audit/journal/json_writer.h"
#include "audit/review/describe.h"
#include "audit/review/story.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

// The schema's numbers.
enum Class {
  kBase = 0,
  kFileActivity = 1001,
  kKernelActivity = 1003,
  kProcessActivity = 1007,
  kDetectionFinding = 2004,
  kNetworkActivity = 4001,
  kHttpActivity = 4002,
  kDnsActivity = 4003,
  kApplicationLifecycle = 6002,
};
enum Severity { kInformational = 1, kMedium = 3, kHigh = 4 };
constexpr int kUnknown = 0;
constexpr int kOther = 99;
// In the order of their activities, from 1.
constexpr std::array<std::string_view, 8> kMethods = {"CONNECT", "DELETE", "GET", "HEAD",
                                                      "OPTIONS", "POST",   "PUT", "TRACE"};

struct Activity {
  Class type;
  int id;
};

std::string AsText(const std::string& bytes) { return IsUtf8(bytes) ? bytes : Printable(bytes); }

bool IsAddress(const std::string& host) {
  in6_addr address;
  return ::inet_pton(host.find(':') == std::string::npos ? AF_INET : AF_INET6, host.c_str(),
                     &address) == 1;
}

class EventWriter {
 public:
  EventWriter(const JsonObject& start, const JsonObject& event, std::string& out)
      : start_(start), event_(event), json_(out), target_(event.Bytes("target")) {}

  void Write(std::string_view line, const std::string& record) {
    json_.BeginObject();
    const Activity activity = WriteSubject();
    json_.Number("category_uid", activity.type / 1000).Number("class_uid", activity.type);
    json_.Number("activity_id", activity.id).Number("type_uid", 100 * activity.type + activity.id);
    json_.Number("time", Microseconds(event_.Text("time")) / 1000);
    const bool grave = event_.Text("verdict") == "kill" || activity.type == kDetectionFinding;
    json_.Number("severity_id", grave ? kHigh : IsRefusal(event_) ? kMedium : kInformational);
    Text("message",
         llvm::StringRef(llvm::join_items(" ", event_.Bytes("kind"), target_, EventDetail(event_)))
             .trim()
             .str());
    if (const std::optional<int64_t> count = event_.Number("count")) json_.Number("count", *count);
    std::vector<std::string> profiles;
    if (activity.type != kBase) {
      profiles.emplace_back("host");
      WriteHost();
    }
    if (activity.type != kBase && activity.type != kApplicationLifecycle) {
      profiles.emplace_back("security_control");
      WriteControl();
    }
    WriteMetadata(profiles);
    json_.String("raw_data", line).BeginObject("unmapped");
    for (const char* const name : {"kind", "basis", "secret"}) Text(name, event_.Bytes(name));
    Text("policy", start_.Object("policy").Bytes("name"));
    if (event_.Text("phase") == "end") Text("record", record);
    json_.EndObject().EndObject();
  }

 private:
  void Text(std::string_view name, const std::string& bytes) {
    json_.StringUnlessEmpty(name, AsText(bytes));
  }

  // Writes the members that are the class's own.
  Activity WriteSubject() {
    const std::string_view kind = event_.Text("kind");
    if (kind == "lifecycle") return WriteLifecycle();
    if (kind == "connect") return WriteConnection();
    if (kind == "http") return WriteRequest();
    if (kind == "exec") {
      WriteProcess("process", event_.Number("pid"), target_, event_.Strings("argv"));
      return {kProcessActivity, /*Launch*/ 1};
    }
    if (kind == "syscall") {
      json_.BeginObject("kernel").String("name", AsText(target_));
      json_.Number("type_id", /*System Call*/ 2).EndObject();
      return {kKernelActivity, /*Invoke*/ 4};
    }
    if (kind == "file") {
      WriteFile(target_);
      // A copy into or out of a sandbox has a direction instead.
      const std::string_view access = event_.Text("access");
      return {kFileActivity,
              llvm::StringSwitch<int>(access.empty() ? event_.Text("direction") : access)
                  .Case("read", /*Read*/ 2)
                  .Case("out", /*Read*/ 2)
                  .Case("write", /*Update*/ 3)
                  .Case("in", /*Update*/ 3)
                  .Default(kOther)};
    }
    if (kind == "dns") {
      json_.BeginObject("query").String("hostname", AsText(target_));
      Text("type", event_.Bytes("type"));
      json_.EndObject();
      return {kDnsActivity, /*Query*/ 1};
    }
    if (kind == "alert") {
      json_.BeginObject("finding_info").String("title", AsText(target_)).String("uid", Uid());
      json_.EndObject();
      return {kDetectionFinding, /*Create*/ 1};
    }
    return {kBase, kOther};
  }

  Activity WriteLifecycle() {
    json_.BeginObject("app").String("vendor_name", "Cordon").String("name", "Cordon sandbox");
    json_.String("uid", event_.Text("run")).EndObject();
    return {kApplicationLifecycle, llvm::StringSwitch<int>(event_.Text("phase"))
                                       .Case("start", /*Start*/ 3)
                                       .Case("end", /*Stop*/ 4)
                                       .Case("reload", /*Update*/ 8)
                                       .Default(kOther)};
  }

  Activity WriteConnection() {
    WriteEndpoint();
    json_.BeginObject("connection_info");
    json_.Number("direction_id", event_.IsTrue("inbound") ? /*Inbound*/ 1 : /*Outbound*/ 2);
    Text("protocol_name", event_.Bytes("protocol"));
    json_.EndObject();
    if (IsRefusal(event_)) return {kNetworkActivity, /*Refuse*/ 5};
    if (!event_.Text("error").empty()) return {kNetworkActivity, /*Fail*/ 4};
    return {kNetworkActivity, event_.IsTrue("open") ? /*Open*/ 1 : /*Traffic*/ 6};
  }

  Activity WriteRequest() {
    WriteEndpoint();
    const auto* const method = std::ranges::find(kMethods, event_.Text("method"));
    json_.BeginObject("http_request");
    if (method != kMethods.end()) json_.String("http_method", *method);
    json_.BeginObject("url").String("path", AsText(event_.Bytes("path")));
    json_.String("scheme", event_.IsTrue("tls") ? "https" : "http").EndObject().EndObject();
    json_.BeginObject("http_response").Number("code", event_.Number("status").value_or(kUnknown));
    json_.EndObject();
    return {kHttpActivity,
            method == kMethods.end() ? kOther : static_cast<int>(method - kMethods.begin()) + 1};
  }

  void WriteEndpoint() {
    const auto [bracketed, port_text] = llvm::StringRef(target_).rsplit(':');
    const std::string host = bracketed.trim("[]").str();
    const std::string address = IsAddress(host) ? host : event_.Bytes("address");
    json_.BeginObject("dst_endpoint").String("name", AsText(target_));
    if (!IsAddress(host)) Text("hostname", host);
    if (IsAddress(address)) json_.String("ip", address);
    if (uint16_t port = 0; llvm::to_integer(port_text, port, 10)) json_.Number("port", port);
    json_.EndObject();
    if (!event_.Number("bytes_out")) return;
    json_.BeginObject("traffic").Number("bytes_out", *event_.Number("bytes_out"));
    json_.Number("bytes_in", event_.Number("bytes_in").value_or(0)).EndObject();
  }

  void WriteFile(const std::string& path) {
    json_.BeginObject("file").String("name", AsText(path.substr(path.rfind('/') + 1)));
    json_.String("path", AsText(path)).Number("type_id", kUnknown).EndObject();
  }

  // A pid is local to its sandbox, so it identifies a process only together with the run's id.
  void WriteProcess(std::string_view name, std::optional<int64_t> pid, const std::string& program,
                    const std::vector<std::string>& argv = {}) {
    json_.BeginObject(name);
    json_.String("uid", std::string(event_.Text("run")) + "/" + std::to_string(pid.value_or(0)));
    if (pid) json_.Number("pid", *pid);
    if (!program.empty()) WriteFile(program);
    Text("cmd_line", CommandText(argv));
    json_.EndObject();
  }

  void WriteHost() {
    json_.BeginObject("device").Number("type_id", kUnknown);
    json_.String("name", AsText(start_.Object("host").Bytes("name"))).EndObject();
    json_.BeginObject("actor").BeginObject("user");
    json_.String("name", AsText(UserName(start_.Object("user")))).EndObject();
    if (const auto pid = event_.Number(event_.Text("kind") == "exec" ? "parent" : "pid")) {
      WriteProcess("process", pid, event_.Bytes("program"));
    }
    json_.EndObject();
  }

  void WriteControl() {
    const int action = IsRefusal(event_)                ? /*Denied, Blocked*/ 2
                       : event_.Text("verdict").empty() ? kUnknown
                                                        : /*Allowed*/ 1;
    json_.Number("action_id", action).Number("disposition_id", action);
    if (event_.Text("rule").empty()) return;
    json_.BeginObject("firewall_rule").String("uid", AsText(event_.Bytes("rule"))).EndObject();
  }

  void WriteMetadata(const std::vector<std::string>& profiles) {
    json_.BeginObject("metadata").String("version", "1.3.0").Strings("profiles", profiles);
    json_.BeginObject("product").String("name", "Cordon").String("vendor_name", "Cordon");
    Text("version", start_.Bytes("cordon"));
    json_.EndObject().String("uid", Uid()).String("correlation_uid", event_.Text("run"));
    json_.Number("sequence", event_.Number("seq").value_or(0));
    std::vector<std::string> labels;
    for (const auto& [key, value] : start_.StringMap("labels")) {
      labels.push_back(AsText(llvm::join_items("=", key, value)));
    }
    json_.Strings("labels", labels).String("original_time", event_.Text("time")).EndObject();
  }

  std::string Uid() const {
    return std::string(event_.Text("run")) + "-" + std::to_string(event_.Number("seq").value_or(0));
  }

  const JsonObject& start_;
  const JsonObject& event_;
  JsonWriter json_;
  std::string target_;
};

}  // namespace

void OcsfMapper::BeginRun(const RunEntry& run, std::string record) {
  start_ = start_parser_.Parse(run.start);
  record_ = std::move(record);
}

std::string OcsfMapper::Map(std::string_view line) {
  std::string out;
  const JsonObject event = parser_.Parse(line);
  EventWriter(start_, event, out).Write(line, record_);
  return out;
}

}  // namespace cordon::audit
