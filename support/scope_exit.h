// Runs a function when its scope ends. LLVM's own has no name that all supported versions share.
#pragma once

#include <utility>

namespace cordon {

template <typename Function>
class ScopeExit {
 public:
  explicit ScopeExit(Function function) : function_(std::move(function)) {}
  ScopeExit(const ScopeExit&) = delete;
  ScopeExit& operator=(const ScopeExit&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a clean-up that throws should end the program.
  ~ScopeExit() { function_(); }

 private:
  Function function_;
};

}  // namespace cordon
