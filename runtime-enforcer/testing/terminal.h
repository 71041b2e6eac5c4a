// A person at an interactive bash, on a real pseudo-terminal. $RUN runs a command under p.cordon.
#pragma once

#include <fcntl.h>
#include <pty.h>
#include <utmp.h>

#include <csignal>
#include <optional>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/testing/site.h"
#include "support/files.h"

namespace cordon::testing {

class Terminal {
 public:
  explicit Terminal(const Site& site, const Words& flags = {}) {
    int master = -1;
    int slave = -1;
    const winsize size{24, 80};
    REQUIRE(::openpty(&master, &slave, nullptr, nullptr, &size) == 0);
    master_.Reset(master);
    slave_.Reset(slave);
    ::fcntl(master, F_SETFL, O_NONBLOCK);
    ::fcntl(master, F_SETFD, FD_CLOEXEC);
    ProcessOptions options = site.options;
    options.env.insert(
        {{"PS1", "outer> "}, {"TERM", "dumb"}, {"RUN", llvm::join(site.RunLine({}, flags), " ")}});
    options.before_exec = [=] {
      for (const int signal : {SIGINT, SIGQUIT, SIGTSTP}) ::signal(signal, SIG_DFL);
      ::login_tty(slave);
    };
    shell_.emplace(Words{"bash", "--norc", "--noediting", "-i"}, options);
    Expect("outer> ");
  }

  void Type(const std::string& keys) { Must(WriteAll(master_.get(), keys, "the terminal")); }

  // Waits for `text`, and forgets all that was shown up to its end.
  void Expect(const std::string& text) {
    const bool shown = Eventually([&] {
      std::array<char, 4096> buffer;
      screen_.append(buffer.data(),
                     std::max<ssize_t>(0, ::read(master_.get(), buffer.data(), buffer.size())));
      return screen_.find(text) != std::string::npos;
    });
    CAPTURE(text, screen_);
    REQUIRE(shown);
    screen_.erase(0, screen_.find(text) + text.size());
  }

  void ExpectStatus(int status) {
    Expect("outer> ");
    Type("echo status=$?\n");
    Expect("status=" + std::to_string(status) + "\r\n");
  }

  void Resize(winsize size) { REQUIRE(::ioctl(master_.get(), TIOCSWINSZ, &size) == 0); }

  bool EditsLines() const {
    termios settings{};
    return ::tcgetattr(slave_.get(), &settings) == 0 && (settings.c_lflag & ICANON) != 0;
  }

 private:
  UniqueFd master_;
  UniqueFd slave_;
  std::optional<Process> shell_;
  std::string screen_;
};

}  // namespace cordon::testing
