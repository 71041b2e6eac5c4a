#include "audit/export/http_client.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "support/child_process.h"
#include "support/files.h"
#include "support/helpers.h"
#include "support/packing.h"

namespace cordon::audit {

llvm::Error Post(const HttpPost& request,
                 llvm::function_ref<llvm::Error(std::string_view)> receive) {
  constexpr size_t kMaxReasonBytes = 65536;
  CORDON_ASSIGN(const std::string program, FindHelper("http"));
  CORDON_ASSIGN(const UniqueFd input, MemoryFile(Pack(request)));
  CORDON_ASSIGN(const UniqueFd errors, MemoryFile());
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return SysError("create", "a pipe");
  const UniqueFd body(ends[0]);
  UniqueFd output(ends[1]);
  CORDON_ASSIGN(
      ChildProcess http,
      ChildProcess::Spawn(
          {program}, {.descriptors = {{0, input.get()}, {1, output.get()}, {2, errors.get()}}}));
  output.Reset();
  std::string piece(65536, '\0');
  while (const ssize_t size = ::read(body.get(), piece.data(), piece.size())) {
    if (size < 0 && errno != EINTR) return SysError("read", "the server's answer");
    if (size > 0 && receive) CORDON_TRY(receive(std::string_view(piece).substr(0, size)));
  }
  CORDON_ASSIGN(const ChildExit ended, http.Wait());
  if (ended.ok()) return llvm::Error::success();
  ::lseek(errors.get(), 0, SEEK_SET);
  CORDON_ASSIGN(const std::string reason, ReadAll(errors.get(), kMaxReasonBytes, program));
  return MakeError(reason.empty() ? "the HTTP client " + ended.Describe() : reason);
}

}  // namespace cordon::audit
