#include "runtime-enforcer/monitor/observe/loopback_tries.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>

#include "support/files.h"

namespace cordon::enforcer {

// The tables' second column ends with the port, and the fourth is the state.
void LoopbackTries::Explain() {
  constexpr llvm::StringRef kListening = "0A";
  if (ports_.empty()) return;
  for (const char* const file : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    const std::string table = ToOptional(ReadFile(file, 1 << 24)).value_or("");
    for (const llvm::StringRef line : llvm::split(table, '\n')) {
      llvm::SmallVector<llvm::StringRef> columns;
      llvm::SplitString(line, columns);
      uint16_t port = 0;
      if (columns.size() < 4 || columns[3] != kListening ||
          columns[1].split(':').second.getAsInteger(16, port) || !ports_.contains(port)) {
        continue;
      }
      summary_ = "cordon: the command tried port " + std::to_string(port) +
                 " of the sandbox's own loopback, and not the host's\n  if it needs the host's "
                 "service, add to network { }: allow \"localhost:" +
                 std::to_string(port) + "\"\n";
      return;
    }
  }
}

}  // namespace cordon::enforcer
