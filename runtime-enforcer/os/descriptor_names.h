// The paths by which a caller names one of the descriptors that it has passed to Cordon.
#pragma once

#include <unistd.h>

#include <optional>

#include <llvm/ADT/StringRef.h>

namespace cordon::enforcer {

inline std::optional<int> DescriptorNamed(llvm::StringRef path) {
  if (path == "/dev/stdin") return STDIN_FILENO;
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  int number = 0;
  const bool is_listed = path.consume_front("/dev/fd/") || path.consume_front("/proc/self/fd/");
  return is_listed && !path.getAsInteger(10, number) ? std::optional(number) : std::nullopt;
}

}  // namespace cordon::enforcer
