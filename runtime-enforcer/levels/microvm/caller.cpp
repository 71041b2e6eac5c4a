#include "runtime-enforcer/levels/microvm/caller.h"

#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "runtime-enforcer/monitor/terminal.h"
#include "runtime-enforcer/sandbox/streams.h"

namespace cordon::enforcer {
namespace {

using Form = vm::StreamForm::Kind;

constexpr size_t kEntropyBytes = 64;
constexpr rlim_t kMostOpenFiles = 1 << 20;  // A kernel's own default ceiling.

std::vector<vm::StreamForm> FormsOfStreams(const Limits& limits, const TerminalSpec& terminal) {
  const std::array<StreamSpec, 3> specs = DescribeStreams();
  std::array<struct stat, 3> files{};
  std::vector<vm::StreamForm> forms(files.size());
  for (int stream = 0; stream < 3; ++stream) {
    ::fstat(stream, &files.at(stream));
    const StreamSpec& spec = specs.at(stream);
    const bool counted = limits.output && stream != STDIN_FILENO;
    if (terminal.replaces.at(stream)) {
      forms[stream].kind = Form::kTerminal;
    } else if (spec.device != nullptr && !counted) {
      forms[stream] = {Form::kDevice, spec.device, spec.access};
    } else if (stream == STDERR_FILENO && files[1].st_dev == files[2].st_dev &&
               files[1].st_ino == files[2].st_ino) {
      forms[stream].kind = Form::kSameAsOutput;  // Sharing one stream keeps their order.
    } else if (S_ISSOCK(files.at(stream).st_mode)) {
      forms[stream].kind = Form::kSocket;
    }
  }
  return forms;
}

}  // namespace

llvm::Error DescribeCaller(const Limits& limits, vm::GuestOrder& order) {
  order.uid = ::geteuid();
  order.gid = ::getegid();
  order.umask = ::umask(0);
  ::umask(order.umask);
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  order.open_files = std::min(files.rlim_cur, kMostOpenFiles);
  order.most_open_files = std::min(files.rlim_max, kMostOpenFiles);
  for (int signal = 1; signal <= 64; ++signal) {
    struct sigaction action;
    if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
      order.ignored_signals |= uint64_t{1} << (signal - 1);
  }
  const std::optional<TerminalSpec> terminal = DescribeTerminal();
  if (terminal) order.terminal.assign(reinterpret_cast<const char*>(&*terminal), sizeof *terminal);
  order.streams = FormsOfStreams(limits, terminal.value_or(TerminalSpec()));
  order.entropy.resize(kEntropyBytes);
  if (::getentropy(order.entropy.data(), kEntropyBytes) == 0) return llvm::Error::success();
  return SysError("read", "random bytes");
}

std::string PorterStreams(const vm::GuestOrder& order) {
  std::string letters;
  for (const vm::StreamForm& form : order.streams)
    letters += form.kind <= Form::kSocket ? 'r' : form.kind == Form::kTerminal ? 't' : '-';
  return letters;
}

}  // namespace cordon::enforcer
