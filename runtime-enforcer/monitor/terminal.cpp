#include "runtime-enforcer/monitor/terminal.h"

#include <cerrno>

namespace cordon::enforcer {
namespace {

// No signal tells a running job that it has come to the foreground, or that a pager has left.
constexpr std::chrono::milliseconds kRecheck{100};

bool IsInteractive(const TerminalSpec& spec) {
  return spec.replaces[STDIN_FILENO] && spec.replaces[STDOUT_FILENO];
}

int OutputOf(const TerminalSpec& spec) {
  if (spec.replaces[STDOUT_FILENO]) return STDOUT_FILENO;
  return spec.replaces[STDERR_FILENO] ? STDERR_FILENO : STDIN_FILENO;
}

bool InForeground() {
  const pid_t group = ::tcgetpgrp(STDIN_FILENO);
  return group < 0 || group == ::getpgrp();  // Without job control there is no background.
}

}  // namespace

std::optional<TerminalSpec> DescribeTerminal() {
  TerminalSpec spec;
  for (int stream = 0; stream < 3; ++stream) spec.replaces[stream] = ::isatty(stream) != 0;
  if (::tcgetattr(OutputOf(spec), &spec.settings) != 0) return std::nullopt;
  ::ioctl(OutputOf(spec), TIOCGWINSZ, &spec.size);
  termios& settings = spec.settings;
  if ((settings.c_lflag & ICANON) == 0) {  // A line editor or another run holds it just now.
    settings.c_lflag |= ICANON | ECHO | ISIG | IEXTEN;
    settings.c_iflag |= ICRNL;
    settings.c_oflag |= OPOST;
  }
  if (!IsInteractive(spec)) {  // The user's terminal goes on doing these.
    settings.c_lflag &= ~ECHO;
    settings.c_oflag &= ~OPOST;
  }
  return spec;
}

TerminalRelay::TerminalRelay(EventLoop& loop, const TerminalSpec& spec, UniqueFd master,
                             std::function<size_t(size_t)> admit)
    : loop_(loop),
      spec_(spec),
      master_(std::move(master)),
      admit_(std::move(admit)),
      output_(OutputOf(spec)),
      input_open_(spec.replaces[STDIN_FILENO]) {}

TerminalRelay::~TerminalRelay() {
  for (const int fd : {master_.get(), STDIN_FILENO}) loop_.Unwatch(fd);
  Leave();
}

bool TerminalRelay::MayReadInput() {
  if (!InForeground()) return false;
  if (is_raw()) return true;
  termios settings{};
  if (::tcgetattr(STDIN_FILENO, &settings) != 0) return false;
  // In a pipeline, a terminal that is not in line mode belongs to a pager or an editor.
  if (!IsInteractive(spec_)) return (settings.c_lflag & ICANON) != 0;
  // Another run has made it raw and will restore it. Were we to save that, we might put it back
  // last.
  if ((settings.c_lflag & (ICANON | ISIG)) == 0 && (settings.c_oflag & OPOST) == 0) return true;
  saved_ = settings;
  ::cfmakeraw(&settings);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &settings);
  Resize();
  return true;
}

std::optional<std::chrono::milliseconds> TerminalRelay::Watch() {
  const bool reading = input_open_ && MayReadInput();
  loop_.Watch(master_.get(), pending_.empty() ? POLLIN : POLLIN | POLLOUT, [this] {
    Transfer(loop_.reported(), 0);
    return llvm::Error::success();
  });
  if (reading && pending_.empty() && master_) {
    loop_.Watch(STDIN_FILENO, POLLIN, [this] {
      Transfer(0, loop_.reported());
      return llvm::Error::success();
    });
  } else {
    loop_.Unwatch(STDIN_FILENO);
  }
  return input_open_ && !reading ? std::optional(kRecheck) : std::nullopt;
}

// Each argument is the events of that descriptor.
void TerminalRelay::Transfer(short master, short input) {
  if (master != 0 && !ShowOutput() && (master & POLLHUP) != 0) {
    loop_.Unwatch(master_.get());
    master_.Reset();
  }
  if (input != 0 && ((input & POLLIN) == 0 || MayReadInput())) {
    std::array<char, 4096> buffer;
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count > 0) {
      pending_.assign(buffer.data(), count);
      last_typed_ = pending_;
    } else if (count == 0 && (input & POLLHUP) == 0) {
      pending_ = static_cast<char>(spec_.settings.c_cc[VEOF]);
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      input_open_ = false;
    }
  }
  if (pending_.empty()) return;
  const ssize_t count = ::write(master_.get(), pending_.data(), pending_.size());
  if (count > 0) pending_.erase(0, count);
}

bool TerminalRelay::ShowOutput() {
  std::array<char, 16384> buffer;
  const ssize_t count = ::read(master_.get(), buffer.data(), buffer.size());
  const size_t admitted = count > 0 ? admit_(count) : 0;
  for (size_t done = 0; done < admitted;) {
    const ssize_t written = ::write(output_, buffer.data() + done, admitted - done);
    if (written >= 0) {
      done += written;
    } else if (errno == EAGAIN) {
      pollfd room{output_, POLLOUT};
      ::poll(&room, 1, -1);
    } else if (errno != EINTR) {
      break;  // The user's terminal has gone, and SIGHUP says so.
    }
  }
  return count > 0;
}

bool TerminalRelay::TakeKey(int key) {
  return std::exchange(last_typed_, "").find(static_cast<char>(spec_.settings.c_cc[key])) !=
         std::string::npos;
}

void TerminalRelay::Resize() const {
  winsize size{};
  if (::ioctl(output_, TIOCGWINSZ, &size) == 0) ::ioctl(master_.get(), TIOCSWINSZ, &size);
}

void TerminalRelay::Leave() {
  // More than a terminal buffers, yet bounded: a background job may never stop writing.
  for (int round = 0; round < 256 && ShowOutput(); ++round) {
  }
  if (saved_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &*saved_);
  saved_.reset();
}

}  // namespace cordon::enforcer
