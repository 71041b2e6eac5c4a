#include "compiler/report/test_report.h"

#include <algorithm>
#include <map>

#include <llvm/ADT/StringExtras.h>

#include "compiler/report/json.h"

namespace cordon::report {
namespace {

bool Meets(const Verdict& actual, const Expectation& expected) {
  return actual.action == expected.verdict.action &&
         (!expected.names_errno || actual.error == expected.verdict.error) &&
         (!expected.verdict.quiet || actual.quiet);
}

std::string AnswerText(const Operand& file, const Answer& answer) {
  return VerdictText(answer.verdict) + " by " + file.Where(answer.origin) +
         (answer.reason.empty() ? "" : " (" + answer.reason + ")");
}

std::string_view Outcome(const TestResult& test) {
  if (!test.failures.empty()) return "failed";
  return test.IsSkipped() ? "skipped" : "passed";
}

size_t Count(std::span<const FileResult> files, std::string_view outcome) {
  size_t count = 0;
  for (const FileResult& file : files) count += std::ranges::count(file.tests, outcome, Outcome);
  return count;
}

std::string ResultsAsText(std::span<const FileResult> files) {
  std::string text;
  for (const FileResult& file : files) {
    for (const TestResult& test : file.tests) {
      text += llvm::join_items("", Outcome(test).data(), ": ", test.name, " (", file.file, ":",
                               std::to_string(test.line), ")\n");
      for (const std::string& failure : test.failures) text += "  " + failure + "\n";
      for (const std::string& skip : test.skipped) text += "  " + skip + "\n";
    }
  }
  if (text.empty()) return std::ranges::all_of(files, &FileResult::Passed) ? "no tests\n" : "";
  const size_t skipped = Count(files, "skipped");
  return text + std::to_string(Count(files, "passed")) + " passed, " +
         std::to_string(Count(files, "failed")) + " failed" +
         (skipped > 0 ? ", " + std::to_string(skipped) + " skipped\n" : "\n");
}

std::string ResultsAsJson(std::span<const FileResult> files) {
  Json tests = Json::array();
  Json errors = Json::array();
  for (const FileResult& file : files) {
    if (!file.error.empty()) errors.push_back({{"file", file.file}, {"message", file.error}});
    for (const TestResult& test : file.tests) {
      tests.push_back({{"file", file.file},
                       {"line", test.line},
                       {"name", test.name},
                       {"policy", test.policy},
                       {"outcome", Outcome(test)},
                       {"failures", test.failures},
                       {"skipped", test.skipped}});
    }
  }
  return Line({{"ok", std::ranges::all_of(files, &FileResult::Passed)},
               {"tests", tests},
               {"errors", errors}});
}

std::string Xml(const std::string& text) {
  std::string escaped;
  llvm::raw_string_ostream stream(escaped);
  llvm::printHTMLEscaped(text, stream);
  // The two characters that are printable UTF-8 and not XML.
  for (const char* const banned : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    for (size_t at = escaped.find(banned); at != std::string::npos; at = escaped.find(banned, at)) {
      escaped.replace(at, 3, "\xef\xbf\xbd");
    }
  }
  return escaped;
}

std::string Attribute(const std::string& name, const std::string& value) {
  return " " + name + "=\"" + Xml(value) + '"';
}

std::string Counts(std::span<const FileResult> files) {
  const size_t errors = files.size() - std::ranges::count(files, "", &FileResult::error);
  const size_t failures = Count(files, "failed");
  const size_t tests = errors + failures + Count(files, "passed") + Count(files, "skipped");
  return Attribute("tests", std::to_string(tests)) +
         Attribute("failures", std::to_string(failures)) +
         Attribute("errors", std::to_string(errors));
}

std::string Problem(const std::string& element, const std::string& text) {
  return "<" + element + Attribute("message", text.substr(0, text.find('\n'))) + ">" + Xml(text) +
         "</" + element + ">";
}

std::string AsJunit(std::span<const FileResult> files) {
  std::string xml =
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites" + Counts(files) + ">\n";
  for (const FileResult& file : files) {
    xml += "  <testsuite" + Attribute("name", file.file) + Counts({&file, 1}) +
           Attribute("skipped", std::to_string(Count({&file, 1}, "skipped"))) + ">\n";
    const auto add = [&](const std::string& name, uint32_t line, const std::string& content) {
      xml += "    <testcase" + Attribute("name", name) + Attribute("classname", file.file) +
             Attribute("file", file.file) + Attribute("line", std::to_string(line)) + ">" +
             content + "</testcase>\n";
    };
    if (!file.error.empty()) add("the policy loads", 1, Problem("error", file.error));
    for (const TestResult& test : file.tests) {
      std::string content = test.IsSkipped() ? "<skipped/>" : "";
      if (!test.failures.empty()) content = Problem("failure", llvm::join(test.failures, "\n"));
      add(test.name, test.line, content);
    }
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

std::string SourceLine(const Policy& policy, const Origin& origin) {
  const auto file = std::ranges::find(policy.sources, origin.file, &SourceFile::name);
  if (file == policy.sources.end()) return "";
  llvm::StringRef rest = file->text;
  for (uint32_t line = 1; line < origin.line; ++line) rest = rest.split('\n').second;
  std::string text = rest.split('\n').first.trim().str();
  std::ranges::replace(text, '\t', ' ');
  return text;
}

}  // namespace

bool FileResult::Passed() const { return error.empty() && Count({this, 1}, "failed") == 0; }

FileResult RunTests(const Operand& file, Surroundings surroundings) {
  FileResult result{Printable(file.name), file.loaded.has_errors ? file.loaded.diagnostics : ""};
  surroundings.policy_files = file.loaded.host_files;
  std::map<const Policy*, Oracle> oracles;
  for (const PolicyTest& test : file.loaded.tests) {
    const Oracle& oracle =
        oracles.try_emplace(test.subject.get(), *test.subject, surroundings).first->second;
    TestResult& outcome = result.tests.emplace_back(
        TestResult{Printable(test.name), test.subject->name, test.origin.line});
    for (const Expectation& expected : test.expectations) {
      const Answer answer = oracle.Ask(expected.attempt);
      const std::string start = file.Where(expected.origin) + ": ";
      // A syscall or path that only this host lacks neither passes nor fails a policy's test.
      if (!answer.exists || answer.if_present == expected.verdict.action) {
        outcome.skipped.push_back(start + "skipped " + expected.attempt.text + ": " +
                                  answer.reason);
        continue;
      }
      ++outcome.checked;
      if (Meets(answer.verdict, expected)) continue;
      const bool plain_eperm = expected.names_errno && expected.verdict.error == EPERM;
      outcome.failures.push_back(
          start + expected.attempt.text + ": expected " + VerdictText(expected.verdict) +
          (plain_eperm ? " with EPERM" : "") + ", but it is " + AnswerText(file, answer));
    }
  }
  return result;
}

std::string FormatTests(std::span<const FileResult> files, std::string_view format) {
  if (format == "json") return ResultsAsJson(files);
  return format == "junit" ? AsJunit(files) : ResultsAsText(files);
}

std::string Explain(const Operand& file, Surroundings surroundings, const Attempt& attempt,
                    std::string_view format) {
  const Policy& policy = *file.loaded.policy;
  surroundings.policy_files = file.loaded.host_files;
  const Answer answer = Oracle(policy, surroundings).Ask(attempt);
  const std::string line = SourceLine(policy, answer.origin);
  if (format != "json") {
    return AnswerText(file, answer) + "\n" + (line.empty() ? "" : "  " + line + "\n");
  }
  Json json = {{"verdict", ActionName(answer.verdict.action)},
               {"rule", file.Where(answer.origin)},
               {"attempt", attempt.text}};
  if (attempt.kind == Attempt::Kind::kSyscall && answer.verdict.action == Action::kDeny) {
    json["errno"] = answer.verdict.error;
    json["quiet"] = answer.verdict.quiet;
  }
  if (!answer.reason.empty()) json["reason"] = answer.reason;
  if (!line.empty()) json["source"] = line;
  return Line(json);
}

}  // namespace cordon::report
