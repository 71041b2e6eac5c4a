#include "runtime-enforcer/levels/microvm/qemu_control.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <thread>
#include <vector>

#include "runtime-enforcer/os/channel.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxReplyBytes = 64 << 10;
constexpr size_t kStreamChunkBytes = 256 << 10;

// Each reply is a line of JSON, of which only a few words matter here.
class Qmp {
 public:
  explicit Qmp(int socket) : socket_(socket) {}

  llvm::Expected<std::string> Call(const std::string& command, const std::string& arguments = "",
                                   std::span<const int> files = {}) {
    const std::string text = R"({"execute":")" + command + R"(","arguments":{)" + arguments + "}}";
    if (SendWithDescriptors(socket_, text, files) != std::ssize(text))
      return SysError("write", "QEMU's control socket");
    while (true) {
      CORDON_ASSIGN(std::string line, Line());
      if (line.starts_with(R"({"return")")) return line;
      if (line.starts_with(R"({"error")")) return MakeError("QEMU answered " + Printable(line));
    }
  }

  // Starts a migration in either direction, and returns our end of its stream.
  llvm::Expected<UniqueFd> Migrate(const std::string& command) {
    SocketPair stream = MakeSocketPair();
    if (!stream.near) return SysError("create", "the snapshot's stream");
    CORDON_TRY(Call("getfd", R"("fdname":"stream")", std::array{stream.far.get()}).takeError());
    CORDON_TRY(Call(command, R"("uri":"fd:stream")").takeError());
    return std::move(stream.near);
  }

  // Repeats `query` until it returns `status`.
  llvm::Error AwaitStatus(const std::string& query, const std::string& status) {
    while (true) {
      CORDON_ASSIGN(const std::string state, Call(query));
      if (state.find(R"("status": ")" + status + '"') != std::string::npos)
        return llvm::Error::success();
      if (state.find(R"("status": "failed")") != std::string::npos)
        return MakeError("QEMU answered " + Printable(state));
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  // All waits share one deadline.
  llvm::Error Await(int fd, short events) const {
    while (std::chrono::steady_clock::now() < deadline_) {
      if (pollfd wait{fd, events}; ::poll(&wait, 1, 1000) > 0) return llvm::Error::success();
    }
    return MakeError("QEMU did not finish in time");
  }

 private:
  llvm::Expected<std::string> Line() {
    std::array<char, 4096> buffer;
    while (held_.find('\n') == std::string::npos) {
      if (held_.size() > kMaxReplyBytes) return MakeError("QEMU's answer has no end");
      CORDON_TRY(Await(socket_, POLLIN));
      const ssize_t count = ::read(socket_, buffer.data(), buffer.size());
      if (count <= 0) return MakeError("QEMU ended");
      held_.append(buffer.data(), count);
    }
    std::string line = held_.substr(0, held_.find('\n'));
    held_.erase(0, line.size() + 1);
    return line;
  }

  int socket_;
  std::string held_;
  std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + kLongestSnapshotWait;
};

llvm::Error MigrateOut(Qmp qmp, SnapshotSink sink) {
  CORDON_TRY(qmp.Call("qmp_capabilities").takeError());
  CORDON_TRY(qmp.Call("migrate-set-parameters", R"("max-bandwidth":100000000000)").takeError());
  CORDON_ASSIGN(const UniqueFd stream, qmp.Migrate("migrate"));
  std::vector<char> buffer(kStreamChunkBytes);
  while (true) {
    CORDON_TRY(qmp.Await(stream.get(), POLLIN));
    const ssize_t count = ::read(stream.get(), buffer.data(), buffer.size());
    if (count < 0) return SysError("read", "the snapshot's stream");
    if (count == 0) return qmp.AwaitStatus("query-migrate", "completed");
    CORDON_TRY(sink(0, {buffer.data(), static_cast<size_t>(count)}));
  }
}

llvm::Error Resume(Qmp qmp) {
  // QEMU may refuse briefly, while it finishes.
  for (int round = 0;; ++round) {
    llvm::Error error = qmp.Call("cont").takeError();
    if (!error || round == 1000) return error;
    llvm::consumeError(std::move(error));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

llvm::Error SaveQemu(int orders, SnapshotSink sink) {
  CORDON_TRY(MigrateOut(Qmp(orders), sink));
  return Resume(Qmp(orders));
}

llvm::Error RestoreQemu(int orders, std::string_view snapshot) {
  Qmp qmp(orders);
  CORDON_TRY(qmp.Call("qmp_capabilities").takeError());
  CORDON_ASSIGN(UniqueFd stream, qmp.Migrate("migrate-incoming"));
  while (!snapshot.empty()) {
    CORDON_TRY(qmp.Await(stream.get(), POLLOUT));
    const ssize_t count =
        ::send(stream.get(), snapshot.data(), snapshot.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    // QEMU has stopped reading, and its status says whether it had enough.
    if (count < 0 && errno != EAGAIN) break;
    if (count > 0) snapshot.remove_prefix(count);
  }
  stream.Reset();
  return qmp.AwaitStatus("query-status", "running");
}

}  // namespace cordon::enforcer
