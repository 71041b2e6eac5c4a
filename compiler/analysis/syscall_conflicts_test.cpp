#include "compiler/analysis/syscall_conflicts.h"

#include "compiler/bpf/testing/specs.h"
#include "support/testing/catch.h"

namespace cordon::testing {
namespace {

constexpr uint32_t kChild = 0;
constexpr uint32_t kLeft = 1;
constexpr uint32_t kRight = 2;

using Statements = std::vector<std::pair<uint32_t, std::string>>;

// The findings, as "LINE: MESSAGE", in a child with two unrelated parents. Each statement is loaded
// alone, because loading refuses the conflicts that these tests are about.
std::string Findings(const Statements& statements) {
  Policy policy;
  policy.lineage = {{"child", {kLeft, kRight}}, {"left", {}}, {"right", {}}};
  uint32_t line = 0;
  for (const auto& [holder, text] : statements) {
    ++line;
    for (SyscallRule rule : SpecOf(text).rules.rules) {
      rule.origin = {"p", line, 1, holder};
      policy.syscalls.rules.push_back(rule);
    }
  }
  std::string text;
  for (const SyscallFinding& finding : FindSyscallConflicts(policy)) {
    text += std::to_string(finding.origin.line) +
            (finding.IsError() ? ": error: " : ": warning: ") + finding.message + "\n";
  }
  return text;
}

TEST_CASE("denies with different errnos conflict exactly where they overlap") {
  CHECK_THAT(Findings({{kChild, "deny socket if domain < 10"},
                       {kChild, "deny socket if domain > 8 with EACCES"}}),
             Has("2: error: socket(9, 0, 0) is denied with EACCES here and with EPERM at p:1"));
  CHECK(Findings({{kChild, "deny socket if domain < 10"},
                  {kChild, "deny socket if domain > 9 with EACCES"}})
            .empty());
  CHECK(Findings({{kChild, "deny socket"}, {kChild, "deny socket if domain > 9 quiet"}}).empty());
}

TEST_CASE("two lists that clash on many calls are one finding") {
  const std::string found =
      Findings({{kChild, "deny @file-io"}, {kChild, "deny @file-io with EACCES"}});
  CHECK(std::ranges::count(found, '\n') == 1);
}

TEST_CASE(
    "unrelated parents conflict unless a child or a stricter rule settles the whole overlap") {
  const auto with = [](const std::string& own) {
    return Findings({{kLeft, "deny socket if domain in (1, 2)"},
                     {kRight, "deny socket with EACCES"},
                     {kChild, own}});
  };
  CHECK_THAT(with("allow read"), Has("2: error: socket(1, 0, 0)") && Has("extends both"));
  CHECK_THAT(with("deny socket if domain == 1 with EIO"), Has("2: error: socket(2, 0, 0)"));
  CHECK(with("deny socket if domain < 3 with EIO").empty());
  CHECK(with("kill socket").empty());
  CHECK(Findings({{kLeft, "deny mount"}, {kChild, "deny mount with EACCES"}}).empty());
}

TEST_CASE("an allow that can never win is a warning") {
  CHECK_THAT(Findings({{kLeft, "deny mount"}, {kChild, "allow mount"}}),
             Has("2: warning: this allow can never win") && Has("'deny' at p:1"));
  CHECK_THAT(Findings({{kChild, "allow socket if domain in (1, 9)"},
                       {kChild, "kill socket if domain < 5"},
                       {kChild, "deny socket if (domain & 8) != 0"}}),
             Has("1: warning"));
  CHECK_THAT(Findings({{kChild, "allow socket if domain == 1 and domain == 2"}}),
             Has("no arguments satisfy"));
}

TEST_CASE("an allow that is only carved, or that a child withdraws, is no finding") {
  CHECK(Findings({{kChild, "allow read, write"}, {kChild, "deny read"}}).empty());
  CHECK(Findings({{kChild, "allow ioctl"}, {kChild, "deny ioctl if arg1 == TIOCSTI"}}).empty());
  CHECK(Findings({{kLeft, "allow read"}, {kChild, "deny read"}}).empty());
}

}  // namespace
}  // namespace cordon::testing
