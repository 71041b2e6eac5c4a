#include "runtime-enforcer/services/egress/network_log.h"

#include <llvm/ADT/StringExtras.h>

#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

using testing::Has;

struct RecordingLog {
  // Records the report, and returns its event as "KIND VERDICT name=value ...".
  std::string Line(const Report& report) {
    llvm::cantFail(log.Record(report));
    std::string line(audit::kKindNames.at(static_cast<size_t>(last.kind)));
    line += " ";
    line += last.verdict ? audit::kVerdictNames.at(static_cast<size_t>(*last.verdict)) : "-";
    for (const auto& [name, value] : last.details) {
      if (const auto* const text = std::get_if<std::string>(&value))
        line += " " + name + "=" + *text;
      if (const auto* const list = std::get_if<std::vector<std::string>>(&value))
        line += " " + name + "=" + llvm::join(*list, ",");
      if (const bool* const flag = std::get_if<bool>(&value); flag != nullptr && *flag)
        line += " " + name;
    }
    return line;
  }

  audit::Event last;
  NetworkLog log{[this](const audit::Event& event) {
    last = event;
    return llvm::Error::success();
  }};
};

TEST_CASE_METHOD(RecordingLog,
                 "a refused push names its repository and refs, and the line to add") {
  Report push{
      .kind = Report::Kind::kHttp,
      .refusal = Refusal::kNoLine,
      .target = "a.com:443",
      .rule = "p:3",
      .http = {20},
      .operation = {ReportedOperation::Kind::kPush, "/a/b", {"refs/heads/main", "refs/tags/v1"}}};
  CHECK(Line(push) ==
        R"(http deny reason=no-line fix=to allow it: network { allow "a.com:443" { push "/a/b" to )"
        R"("refs/heads/main" } } http_version=2 git=push repository=/a/b )"
        "refs=refs/heads/main,refs/tags/v1");
  CHECK_THAT(log.Summary(), Has("push /a/b to refs/heads/main, refs/tags/v1 at "
                                "a.com:443: denied by p:3, where no `push` line"));
  CHECK(push.Question().Describe() ==
        "push a.com:443/a/b to refs/heads/main, refs/tags/v1, asked by p:3");
}

TEST_CASE_METHOD(RecordingLog, "no line is offered for a name that would grant more than itself") {
  for (const char* const name : {"*", "a\" }", "${x}", "a?", "a\\", "a\n", ""}) {
    CHECK_THAT(Line({.kind = Report::Kind::kHttp,
                     .refusal = Refusal::kNoLine,
                     .target = "a.com:443",
                     .path = "/mcp",
                     .operation = {ReportedOperation::Kind::kTool, name}}),
               !Has("fix="));
  }
}

TEST_CASE_METHOD(RecordingLog, "a lookup that got no answer has no verdict") {
  CHECK(Line({.kind = Report::Kind::kDns, .target = "a.com", .type = "TXT", .error = "timeout"}) ==
        "dns - unanswered type=TXT error=timeout");
  CHECK(log.Summary().empty());
}

TEST_CASE_METHOD(RecordingLog, "a stand-in that goes astray is journalled and summed up") {
  Report report{.kind = Report::Kind::kSecret, .target = "a.com:443", .secrets = {"KEY"}};
  report.note = {SecretNote::Kind::kRefreshed, "reload"};
  CHECK(Line(report) == "secret - finding=refreshed trigger=reload secret=KEY");
  CHECK(log.Summary().empty());
  report.note = {SecretNote::Kind::kMisplaced, "the query", "LINE"};
  CHECK(Line(report) ==
        "secret - finding=misplaced place=the query fix=to replace it there: LINE secret=KEY");
  report.note = {SecretNote::Kind::kOtherHost, "the body"};
  CHECK(Line(report) == "secret - finding=other-host place=the body secret=KEY");
  CHECK_THAT(log.Summary(), Has("in the query, where it is not replaced\n    to") &&
                                Has("the secret is not for that host"));
}

}  // namespace
}  // namespace cordon::enforcer
