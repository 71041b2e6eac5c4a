#include "runtime-enforcer/inside/microvm_init/host_files.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <array>
#include <cstring>
#include <memory>

#include "runtime-enforcer/os/call_mark.h"
#include "runtime-enforcer/os/fuse_message.h"
#include "runtime-enforcer/protocols/microvm/fuse_relay.h"
#include "runtime-enforcer/protocols/microvm/guest_order.h"
#include "runtime-enforcer/protocols/microvm/protocol.h"
#include "support/files.h"

namespace cordon::guest {
namespace {

namespace vm = enforcer::vm;

// Answers a request that is not worth a trip to the host. The release of a file that was only read
// is added to `postponed`, to go along with the next request.
bool AnswerHere(int device, std::string_view bytes, std::string& postponed) {
  constexpr size_t kMostPostponedBytes = 4096;
  enforcer::FuseRequest request(bytes);
  const fuse_in_header& header = request.header();
  enforcer::FuseReply reply;
  if (header.opcode == FUSE_IOCTL) {  // Programs ask whether each file is a terminal.
    reply = enforcer::FuseReply::Failure(ENOTTY);
  } else if ((header.opcode == FUSE_RELEASE || header.opcode == FUSE_RELEASEDIR) &&
             (request.Take<fuse_release_in>().flags & O_ACCMODE) == O_RDONLY &&
             postponed.size() < kMostPostponedBytes) {
    const size_t start = postponed.size();
    postponed += bytes;
    std::memcpy(&postponed[start + offsetof(fuse_in_header, unique)], &vm::kWantsNoReply,
                sizeof header.unique);
  } else {
    return false;
  }
  llvm::consumeError(WriteAll(device, reply.Encode(header.unique), ""));
  return true;
}

// A guest's pid means nothing to the host, so the call of that thread takes its place.
void NameCause(char* request) {
  char* const field = request + offsetof(fuse_in_header, pid);
  pid_t thread = 0;
  std::memcpy(&thread, field, sizeof thread);
  const int64_t call = enforcer::CallOf(thread);
  const auto cause = static_cast<uint32_t>(call > UINT32_MAX ? 0 : call);
  std::memcpy(field, &cause, sizeof cause);
}

// The device cannot be read until it is mounted. The gate closes to signal that.
void CarryRequests(int gate, int device, int port) {
  const auto buffer = std::make_unique_for_overwrite<std::array<char, vm::kMaxFileMessageBytes>>();
  if (::read(gate, buffer->data(), 1) != 0) return;
  std::string postponed;
  while (true) {
    const ssize_t size = ::read(device, buffer->data(), buffer->size());
    // The kernel withdrew the request.
    if (size < 0 && (errno == ENOENT || errno == EINTR)) continue;
    if (size < 0) return;
    std::string_view request(buffer->data(), size);
    if (AnswerHere(device, request, postponed)) continue;
    NameCause(buffer->data());
    if (!postponed.empty()) request = postponed += request;
    if (llvm::errorToBool(WriteAll(port, request, ""))) return;
    postponed.clear();
  }
}

void CarryReplies(int device, int port) {
  vm::ReadFuseMessages(port, [&](std::string_view reply) {
    // The kernel fails a request whose reply it refuses, and goes on.
    return ::write(device, reply.data(), reply.size()) >= 0 || errno != ENODEV;
  });
}

template <typename Body>
bool Spawn(Body body) {
  const pid_t child = ::fork();
  if (child != 0) return child > 0;
  const UniqueFd score(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  llvm::consumeError(WriteAll(score.get(), "-1000", ""));
  body();
  ::_exit(1);
}

}  // namespace

llvm::Expected<HostFiles> HostFiles::Prepare(UniqueFd port) {
  HostFiles files;
  files.device_.Reset(::open("/dev/fuse", O_RDWR | O_CLOEXEC));
  if (!files.device_) return SysError("open", "/dev/fuse");
  const int device = files.device_.get();
  std::array<int, 2> ends{};
  if (!Spawn([&] { CarryReplies(device, port.get()); }) || ::pipe2(ends.data(), O_CLOEXEC) != 0)
    return SysError("start", "the relay of the host's files");
  const UniqueFd gate(ends[0]);
  files.gate_.Reset(ends[1]);
  const bool started = Spawn([&] {
    files.gate_.Reset();
    CarryRequests(gate.get(), device, port.get());
  });
  if (!started) return SysError("start", "the relay of the host's files");
  ::mkdir(vm::kHostFiles, 0755);
  return files;
}

// Without `default_permissions`, since the host's kernel checks them, with the caller's groups.
llvm::Error HostFiles::Mount() {
  const std::string options =
      "rootmode=40000,user_id=0,group_id=0,allow_other,fd=" + std::to_string(device_.get()) +
      ",max_read=" + std::to_string(vm::kMaxFileTransferBytes);
  if (::mount("host", vm::kHostFiles, "fuse", MS_NOSUID | MS_NODEV, options.c_str()) != 0)
    return SysError("mount", "the host's files");
  device_.Reset();
  gate_.Reset();
  return llvm::Error::success();
}

}  // namespace cordon::guest
