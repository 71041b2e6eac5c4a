// What a person is asked, and what they may answer.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::enforcer {

enum class Answer { kOnce, kRun, kNo, kTimeout, kWithdrawn, kTooMany };

// A person gives one of the first three.
inline constexpr std::array<std::string_view, 6> kAnswerNames = {
    "once", "run", "no", "timeout", "withdrawn", "too-many"};

std::optional<Answer> ParseAnswer(std::string_view word);

// The workload controls every field except `id`, `run`, `subject` and `rule`, so they may hold any
// bytes.
struct ApprovalRequest {
  std::string id;
  std::string run;
  std::string subject;  // "connect", "http", "fetch", "push", "delete", "tool" or "syscall".
  std::string target;
  std::string method;
  std::string path;
  std::string arguments;  // Of a syscall or a tool.
  std::string rule;
  std::string program;
  uint64_t pid = 0;  // 0 if it is not known.
  uint64_t seconds_left = 0;
  std::string repository;
  std::vector<std::string> refs;
  std::string tool;
  int64_t call = 0;  // As in audit::Event.

  std::string Describe() const;  // One line, safe to print.
  std::string Json() const;      // One line.
};

}  // namespace cordon::enforcer
