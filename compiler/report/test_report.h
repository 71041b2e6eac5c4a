// Runs `test` blocks and `cordon explain`, and formats the results.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/report/answer.h"
#include "compiler/report/operand.h"

namespace cordon::report {

// All text is printable.
struct TestResult {
  std::string name;
  std::string policy;
  uint32_t line = 0;
  std::vector<std::string> failures;  // Each starts with the place of its expectation.
  std::vector<std::string> skipped;   // Calls that the architecture lacks.
  size_t checked = 0;

  bool IsSkipped() const { return checked == 0; }
};

struct FileResult {
  std::string file;
  std::string error;  // Why its tests could not be run.
  std::vector<TestResult> tests;

  bool Passed() const;
};

FileResult RunTests(const Operand& file, Surroundings surroundings);

// `format` is "text", "json" or "junit". The text leaves out each file's `error`.
std::string FormatTests(std::span<const FileResult> files, std::string_view format);

// `format` is "text" or "json". The text starts with the verdict.
std::string Explain(const Operand& file, Surroundings surroundings, const Attempt& attempt,
                    std::string_view format);

}  // namespace cordon::report
