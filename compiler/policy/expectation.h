// The `test` blocks of a file, checked.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"

namespace cordon {

// Something that a workload may try.
struct Attempt {
  enum class Kind { kRead, kWrite, kExecute, kConnect, kHttp, kOperation, kSyscall, kPython };
  Kind kind = Kind::kRead;
  std::string text;      // As a test spells it.
  Path path;             // As the workload sees it.
  std::string endpoint;  // "HOST:PORT". Empty for a tool on standard input and output.
  std::string method;
  std::string request_path;
  std::string syscall;
  std::vector<Value> arguments;  // Those that are left out are 0.
  PythonRule::Kind python_kind = PythonRule::Kind::kImport;
  std::string python_name;
  Operation operation;
  // The circumstances of an attempt on the network.
  std::vector<Path> after_read;
  std::optional<uint64_t> upload;   // So many bytes are sent in all.
  std::optional<RequestRate> rate;  // So many requests are sent, evenly over that time.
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
