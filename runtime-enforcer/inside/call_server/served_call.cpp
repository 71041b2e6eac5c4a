#include "runtime-enforcer/inside/call_server/served_call.h"

#include <sys/ioctl.h>
#include <sys/ttydefaults.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "runtime-enforcer/inside/call_server/sweep.h"

namespace cordon::enforcer::calls {
namespace {

constexpr size_t kMaxPipeBytes = 1 << 20;
constexpr size_t kMaxTerminalBytes = 128 << 10;

// Empty if nothing is there yet. At the end it closes `source`.
std::string_view ReadChunk(UniqueFd& source) {
  static std::array<char, kChunkBytes> buffer;
  const ssize_t size = source ? ::read(source.get(), buffer.data(), buffer.size()) : 0;
  if (size > 0) return {buffer.data(), static_cast<size_t>(size)};
  if (size == 0 || (errno != EAGAIN && errno != EINTR)) source.Reset();
  return {};
}

}  // namespace

void Discard(UniqueFd& source) { ReadChunk(source); }

ServedCall::ServedCall(const Start& start, ServerEnd& monitor)
    : monitor_(monitor),
      number_(start.call),
      mark_(start.mark),
      is_contained_(start.is_contained),
      in_background_(start.in_background),
      has_terminal_(start.terminal.has_value()),
      streams_(Launch(start)) {
  if (streams_.failure) {
    End(*streams_.failure);
    return;
  }
  if (start.lends) {
    is_lent_ = true;
    monitor_.Queue(Pipes{number_,
                         {streams_.input.get(), streams_.output.get(), streams_.errors.get(),
                          streams_.inputs_outlet.get()}});
  } else if (Input end; in_background_ ? !has_terminal_ : !start.has_input) {
    Obey(end);
  }
  CheckStart();
}

void ServedCall::CheckStart() {
  if (!streams_.HasFailed() && !streams_.report && in_background_) monitor_.Queue(Started{number_});
}

void ServedCall::AddWaits(std::vector<pollfd>& waits) const {
  const auto add = [&](const UniqueFd& fd, short events) {
    if (fd) waits.push_back({fd.get(), events});
  };
  add(streams_.report, POLLIN);
  if (is_lent_) return;
  if (!pending_.empty()) add(streams_.input, POLLOUT);
  if (untaken_ >= kWindow) return;
  add(streams_.output, POLLIN);
  add(streams_.errors, POLLIN);
}

void ServedCall::OnReady(int fd) {
  if (fd == streams_.report.get()) CheckStart();
  if (fd == streams_.input.get()) Feed();
  if (fd == streams_.output.get()) Relay(streams_.output);
  if (fd == streams_.errors.get()) Relay(streams_.errors);
}

void ServedCall::Obey(Input& input) {
  if (has_ended_ || is_lent_ || has_typed_end_) return;
  if (has_terminal_ && input.bytes.empty()) {
    // In the middle of a line, the first only passes that line on.
    input.bytes.assign(is_mid_line_ ? 2 : 1, CEOF);
    input.call = 0;
    has_typed_end_ = true;
  }
  is_mid_line_ = !input.bytes.ends_with('\n') && !input.bytes.ends_with('\r');
  pending_.push_back(std::move(input));
  Feed();
}

void ServedCall::Feed() {
  UniqueFd& sink = streams_.input;
  for (; !pending_.empty(); pending_.pop_front()) {
    auto& [call, chunk] = pending_.front();
    if (chunk.empty()) sink.Reset();
    if (!sink) continue;
    const ssize_t written = ::write(sink.get(), chunk.data(), chunk.size());
    if (written < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (written >= 0 && !chunk.erase(0, written).empty()) return;
    // After an error no Taken is sent, so the rest of the input stays with the caller.
    if (written < 0) sink.Reset();
    if (written >= 0 && call != 0) monitor_.Queue(Taken{number_});
  }
}

size_t ServedCall::Relay(UniqueFd& source) {
  const std::string_view chunk = ReadChunk(source);
  if (chunk.empty() || in_background_) return chunk.size();
  using Stream = Output::Stream;
  const Stream stream = &source == &streams_.output ? Stream::kOutput : Stream::kErrors;
  monitor_.Queue(Output{number_, stream, std::string(chunk)});
  ++untaken_;
  return chunk.size();
}

void ServedCall::Obey(Taken /*taken*/) {
  if (untaken_ > 0) --untaken_;
}

void ServedCall::Obey(Resize resize) {
  const winsize size{resize.size.rows, resize.size.columns};
  if (!has_terminal_ || ::ioctl(streams_.input.get(), TIOCSWINSZ, &size) != 0) return;
  // Older releases of gVisor tell nobody.
  if (mark_ == MarkLimit::kGvisor) SignalEach(number_, mark_, SIGWINCH);
}

void ServedCall::Obey(Borrowed /*borrowed*/) {
  streams_.input.Reset();
  streams_.inputs_outlet.Reset();
}

void ServedCall::Obey(Returned /*returned*/) {
  is_lent_ = false;
  in_background_ = true;
}

void ServedCall::SignalGroup(int signal) const {
  pid_t group = 0;
  if (!has_terminal_ || ::ioctl(streams_.input.get(), TIOCGPGRP, &group) != 0 || group <= 1)
    group = streams_.command;
  // A child that is held before its setsid has no group yet.
  if (::kill(-group, signal) != 0) ::kill(streams_.command, signal);
}

void ServedCall::Kill() {
  is_contained_ = true;
  ::kill(-streams_.command, SIGKILL);
  ::kill(streams_.command, SIGKILL);
}

void ServedCall::OnCommandEnded(int status) {
  if (streams_.report) CheckStart();
  if (is_contained_) Sweep(number_, mark_);
  // Only what the streams hold now, since a background process may keep writing forever. A pipe
  // gives all that it has, up to a chunk, and a terminal gives less.
  for (UniqueFd* const source : {&streams_.output, &streams_.errors}) {
    const size_t most = is_lent_ ? 0 : has_terminal_ ? kMaxTerminalBytes : kMaxPipeBytes;
    for (size_t total = 0; total < most;) {
      const size_t size = Relay(*source);
      if (size < (has_terminal_ ? 1 : kChunkBytes)) break;
      total += size;
    }
  }
  const bool exited = WIFEXITED(status);
  End(streams_.failure.value_or(
      Ended{.how = exited ? Ended::How::kExited : Ended::How::kSignaled,
            .number = static_cast<uint8_t>(exited ? WEXITSTATUS(status) : WTERMSIG(status))}));
}

void ServedCall::End(Ended ended) {
  ended.call = number_;
  has_ended_ = true;
  pending_.clear();
  monitor_.Queue(ended);
}

void ServedCall::MoveOutputTo(std::deque<UniqueFd>& leftovers) {
  for (UniqueFd* const end : {&streams_.output, &streams_.errors}) {
    if (*end) leftovers.push_back(std::move(*end));
  }
}

}  // namespace cordon::enforcer::calls
