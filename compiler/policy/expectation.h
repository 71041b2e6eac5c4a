// The `test` blocks of a file, checked.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"

namespace cordon {

// Something that a workload may try.
struct Attempt {
  enum class Kind { kRead, kWrite, kExecute, kConnect, kHttp, kSyscall, kPython };
  Kind kind = Kind::kRead;
  std::string text;      // As a test spells it.
  Path path;             // As the workload sees it.
  std::string endpoint;  // "HOST:PORT"
  std::string method;
  std::string request_path;
  std::string syscall;
  std::vector<Value> arguments;  // Those that are left out are 0.
  PythonRule::Kind python_kind = PythonRule::Kind::kImport;
  std::string python_name;
};

struct Expectation {
  Attempt attempt;
  Verdict verdict;
  bool names_errno = false;  // Otherwise any errno will do.
  Origin origin;
};

struct PolicyTest {
  std::string name;
  std::shared_ptr<const Policy> subject;
  std::vector<Expectation> expectations;
  Origin origin;
};

}  // namespace cordon
