// The porter is all of the host that a guest can talk to. It runs where the workload would at level
// `namespace`, with all signals blocked, as two processes: one has the standard streams and no
// files, and the other the files and nothing else.
//
//   vm-porter MONITOR MESSAGES FILES NAMES STREAMS RATE SPACE [+STEADY | -CHANGING]...
//
// The first four are descriptors. RATE and SPACE are numbers, or `-`.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <span>

#include <climits>

#include "runtime-enforcer/confined/porter/file_server.h"
#include "runtime-enforcer/confined/porter/reader.h"
#include "runtime-enforcer/protocols/microvm/fuse_relay.h"
#include "support/files.h"

namespace cordon::enforcer::vm {
namespace {

enum Argument { kMonitor = 1, kMessages, kFiles, kNames, kStreams, kRate, kSpace, kPaths };

std::optional<uint64_t> Number(llvm::StringRef word) {
  uint64_t number = 0;
  return word.getAsInteger(10, number) ? std::nullopt : std::optional(number);
}

UniqueFd Descriptor(const char* word) {
  return UniqueFd(static_cast<int>(Number(word).value_or(-1)));
}

[[noreturn]] void ServeFiles(std::span<char*> words, const UniqueFd& notices) {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(stream);
  ::umask(0);
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;  // It holds the open files of all the guest's processes.
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  FileService service{.bytes_a_second = Number(words[kRate]).value_or(0),
                      .space = Number(words[kSpace]),
                      .on_full = [&] { llvm::consumeError(WriteAll(notices.get(), "!", "")); }};
  NameAsker monitor(Descriptor(words[kNames]), kMaxNameMessageBytes, Carrier::kStream);
  service.ask = [&](const NameQuestion& question) {
    if (question.path.size() + question.new_path.size() > 2 * PATH_MAX)
      return NameAnswer{ENAMETOOLONG};
    monitor.Queue(question);
    return monitor.Await(RawChannel::kForever).value_or(NameAnswer{EIO});
  };
  for (const char* const path : words.subspan(kPaths)) service.steady[path + 1] = *path == '+';
  const std::unique_ptr<FileServer> server =
      MakeFileServer(UniqueFd(::open("/", O_PATH | O_CLOEXEC)), std::move(service));
  const UniqueFd guest(::accept4(Descriptor(words[kFiles]).get(), nullptr, nullptr, SOCK_CLOEXEC));
  ReadFuseMessages(guest.get(), [&](std::string_view request) {
    return !llvm::errorToBool(WriteAll(guest.get(), server->Answer(request), ""));
  });
  ::_exit(0);
}

int Main(std::span<char*> words) {
  std::array<int, 2> ends{};
  if (words.size() < kPaths || std::string_view(words[kStreams]).size() != 3 ||
      ::prctl(PR_SET_DUMPABLE, 0) != 0 || ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return 2;
  }
  ReaderParts parts{Descriptor(words[kMonitor]), Descriptor(words[kMessages]), UniqueFd(ends[0]),
                    words[kStreams]};
  UniqueFd notices(ends[1]);
  const pid_t child = ::fork();
  if (child == 0) {
    parts = {};
    ServeFiles(words, notices);
  }
  notices.Reset();
  for (const Argument each : {kFiles, kNames}) Descriptor(words[each]).Reset();
  return child > 0 && ReadGuest(std::move(parts)) ? 0 : 1;
}

}  // namespace
}  // namespace cordon::enforcer::vm

int main(int argc, char** argv) { return cordon::enforcer::vm::Main({argv, argv + argc}); }
