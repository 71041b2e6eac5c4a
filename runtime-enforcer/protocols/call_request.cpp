#include "runtime-enforcer/protocols/call_request.h"

#include "runtime-enforcer/protocols/call_protocol.h"

namespace cordon::enforcer {

llvm::Error CallRequest::Check() const {
  if (command.empty()) return MakeError("expected a command: cordon exec RUN -- COMMAND...");
  size_t bytes = 0;
  for (const std::string& word : command) {
    if (word.find('\0') != std::string::npos) return MakeError("a command cannot hold a NUL byte");
    bytes += word.size() + 1;
  }
  for (const auto& [key, value] : labels) bytes += key.size() + value.size();
  if (bytes <= calls::kMaxCommandBytes) return llvm::Error::success();
  return MakeError("a call's command and labels may have 1 MiB; pass the rest on standard input");
}

}  // namespace cordon::enforcer
