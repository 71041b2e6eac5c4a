#include "runtime-enforcer/monitor/terminal.h"

#include <cerrno>

#include "runtime-enforcer/os/callers_stream.h"

namespace cordon::enforcer {
namespace {

// No signal tells a running job that it has come to the foreground, or that a pager has left.
constexpr std::chrono::milliseconds kRecheck{100};

// How long a terminal may take to answer, which over ssh is a round trip.
constexpr std::chrono::milliseconds kAnswerPatience{1000};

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

std::optional<TerminalSpec> DescribeTerminal(TerminalAccess access) {
  TerminalSpec spec{.access = access};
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
      input_open_(spec.replaces[STDIN_FILENO]),
      filter_(spec.access),
      guardian_(output_) {}

TerminalRelay::~TerminalRelay() {
  for (const int fd : {master_.get(), STDIN_FILENO}) loop_.Unwatch(fd);
  Close();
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
  saved_ = {settings, settings};
  ::cfmakeraw(&saved_->now);
  guardian_.Entrust(filter_.Undo(), saved_);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &saved_->now);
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
  // In line mode an answer would wait for the user's next line, and be part of it.
  if (master != 0 && !ShowOutput(IsInteractive(spec_) && input_open_ && MayReadInput()) &&
      (master & POLLHUP) != 0) {
    loop_.Unwatch(master_.get());
    master_.Reset();
  }
  if (input != 0 && ((input & POLLIN) == 0 || MayReadInput())) {
    std::array<char, 4096> buffer;
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count > 0) {
      pending_.assign(buffer.data(), count);
      last_typed_ = pending_;
      CountAnswers(pending_);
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

// If this fails, the user's terminal has gone, and SIGHUP says so.
void TerminalRelay::Write(std::string_view bytes) const {
  llvm::consumeError(WriteToCaller(output_, bytes, "the terminal"));
}

bool TerminalRelay::ShowOutput(bool workload_reads) {
  std::array<char, 16384> buffer;
  const ssize_t count = ::read(master_.get(), buffer.data(), buffer.size());
  if (count <= 0) return false;
  const std::string shown = filter_.Filter({buffer.data(), admit_(count)}, workload_reads);
  guardian_.Entrust(filter_.Undo(), saved_);
  Write(shown);
  return true;
}

void TerminalRelay::CountAnswers(std::string_view typed) {
  constexpr std::string_view kAnswer = OutputFilter::kStatusAnswer;
  for (const char byte : typed) {
    if (byte != kAnswer[matched_]) matched_ = 0;
    if (byte == kAnswer[matched_]) ++matched_;
    if (matched_ < kAnswer.size()) continue;
    matched_ = 0;
    ++status_answers_;
  }
}

// An answer that the workload did not wait for would be typed at the user's shell. A terminal
// answers in order, so all have come when it has answered one more question.
void TerminalRelay::DiscardAnswers() {
  if (!filter_.has_asked() || !IsInteractive(spec_) || !input_open_ || !MayReadInput()) return;
  Write(OutputFilter::kStatusQuestion);
  const size_t expected = filter_.status_questions() + ++own_questions_;
  const auto deadline = std::chrono::steady_clock::now() + 5 * kAnswerPatience;
  pollfd input{STDIN_FILENO, POLLIN};
  while (status_answers_ < expected && std::chrono::steady_clock::now() < deadline &&
         ::poll(&input, 1, static_cast<int>(kAnswerPatience.count())) > 0) {
    char byte = 0;  // One at a time, because what follows is the user's.
    if (::read(STDIN_FILENO, &byte, 1) != 1) break;
    CountAnswers({&byte, 1});
  }
  status_answers_ = expected;
}

bool TerminalRelay::TakeKey(int key) {
  return std::exchange(last_typed_, "").find(static_cast<char>(spec_.settings.c_cc[key])) !=
         std::string::npos;
}

void TerminalRelay::Resize() const {
  winsize size{};
  if (::ioctl(output_, TIOCGWINSZ, &size) == 0) ::ioctl(master_.get(), TIOCSWINSZ, &size);
}

void TerminalRelay::Drain() {
  // More than a terminal buffers, yet bounded: a background job may never stop writing.
  for (int round = 0; round < 256 && ShowOutput(/*workload_reads=*/false); ++round) {
  }
}

void TerminalRelay::RestoreSettings() {
  DiscardAnswers();
  if (saved_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &saved_->before);
  saved_.reset();
}

void TerminalRelay::Leave() {
  Drain();
  RestoreSettings();
  guardian_.Entrust(filter_.Undo(), saved_);
}

std::string TerminalRelay::Close() {
  if (std::exchange(closed_, true)) return "";
  Drain();
  Write(filter_.Undo());
  RestoreSettings();
  guardian_.Entrust("", saved_);
  return filter_.Summary();
}

}  // namespace cordon::enforcer
