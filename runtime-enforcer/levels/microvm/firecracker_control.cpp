#include "runtime-enforcer/levels/microvm/firecracker_control.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include <llvm/Support/Endian.h>

#include "runtime-enforcer/levels/microvm/sparse_file.h"
#include "runtime-enforcer/levels/microvm/vmm_process.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr const char* kSavedState = "/vm/state";
constexpr const char* kSavedMemory = "/vm/memory";
constexpr size_t kMaxStateBytes = 1 << 20;

llvm::Expected<UniqueFd> ConnectToApi(const VmmProcess& vmm) {
  sockaddr_un address{AF_UNIX};
  vmm.OnHost(kFirecrackerApi).copy(address.sun_path, sizeof address.sun_path - 1);
  UniqueFd api(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{kLongestSnapshotWait.count(), 0};
  if (::setsockopt(api.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0)
    return SysError("create", "a socket");
  const auto deadline = std::chrono::steady_clock::now() + kLongestSnapshotWait;
  while (::connect(api.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    pollfd ended{vmm.channel(), POLLIN};
    if (::poll(&ended, 1, 1) > 0 || std::chrono::steady_clock::now() > deadline)
      return MakeError("Firecracker did not open its API");
  }
  return api;
}

// Firecracker writes each reply at once.
llvm::Error CallApi(const UniqueFd& api, const std::string& request, const std::string& body) {
  const std::string length = "Content-Length: " + std::to_string(body.size());
  CORDON_TRY(WriteAll(api.get(), request + " HTTP/1.1\r\n" + length + "\r\n\r\n" + body,
                      "Firecracker's API"));
  std::array<char, 4096> buffer;
  const ssize_t count = ::read(api.get(), buffer.data(), buffer.size());
  if (count <= 0) return MakeError("Firecracker did not answer");
  const llvm::StringRef reply(buffer.data(), count);
  if (StartsWith(reply, "HTTP/1.1 204")) return llvm::Error::success();
  return MakeError("Firecracker answered " + Printable(reply.split("\r\n\r\n").second));
}

}  // namespace

llvm::Error SaveFirecracker(VmmProcess& vmm, SnapshotSink sink) {
  CORDON_ASSIGN(const UniqueFd api, ConnectToApi(vmm));
  CORDON_TRY(CallApi(api, "PATCH /vm", R"({"state":"Paused"})"));
  // The first diff of a machine that has booted is a whole snapshot.
  CORDON_TRY(CallApi(api, "PUT /snapshot/create",
                     std::string(R"({"snapshot_type":"Diff","snapshot_path":")") + kSavedState +
                         R"(","mem_file_path":")" + kSavedMemory + R"("})"));
  CORDON_ASSIGN(std::string state, ReadFile(vmm.OnHost(kSavedState), kMaxStateBytes));
  CORDON_ASSIGN(const SparseFile memory, SparseFile::Open(vmm.OnHost(kSavedMemory)));
  uint64_t done = 0;
  for (const std::string_view block : memory.Blocks()) {
    CORDON_TRY(sink(memory.OffsetOf(block) - done, block));
    done = memory.OffsetOf(block) + block.size();
  }
  std::array<char, sizeof(uint64_t)> length;
  llvm::support::endian::write64le(length.data(), state.size());
  return sink(memory.bytes().size() - done, state.append(length.data(), length.size()));
}

llvm::Error RestoreFirecracker(VmmProcess& vmm, std::string_view snapshot) {
  if (snapshot.size() < sizeof(uint64_t)) return MakeError("it is too short");
  const llvm::StringRef rest = llvm::StringRef(snapshot).drop_back(sizeof(uint64_t));
  const uint64_t length = llvm::support::endian::read64le(rest.end());
  CORDON_TRY(ReplaceFile(vmm.OnHost(kSavedState),
                         rest.take_back(std::min<uint64_t>(length, kMaxStateBytes)), 0400));
  CORDON_ASSIGN(const UniqueFd api, ConnectToApi(vmm));
  return CallApi(api, "PUT /snapshot/load",
                 std::string(R"({"resume_vm":true,"snapshot_path":")") + kSavedState +
                     R"(","mem_backend":{"backend_type":"File","backend_path":")" + kVmSnapshot +
                     R"("}})");
}

}  // namespace cordon::enforcer
