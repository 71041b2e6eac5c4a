#include "runtime-enforcer/monitor/screen/guardian.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr int kLifelineFd = 3;
constexpr int kOrdersFd = 4;

struct Orders {
  TerminalGuardian::Settings settings{};
  bool has_settings = false;
  size_t size = 0;
  std::array<char, 8192> undo{};
};

int Guard() {
  // That includes SIGTTOU, since the shell will have taken the terminal back.
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  char byte = 0;
  Orders orders;
  if (::read(kLifelineFd, &byte, 1) != 0 ||
      ::pread(kOrdersFd, &orders, sizeof orders, 0) != sizeof orders)
    return 1;
  // A shell that has already put in settings of its own keeps them.
  const auto& [before, now] = orders.settings;
  if (termios found{}; orders.has_settings && ::tcgetattr(STDIN_FILENO, &found) == 0 &&
                       found.c_lflag == now.c_lflag && found.c_oflag == now.c_oflag) {
    ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
  }
  return llvm::errorToBool(WriteAll(STDOUT_FILENO, {orders.undo.data(), orders.size}, "")) ? 1 : 0;
}

}  // namespace

// Without a guardian the run goes on: the monitor itself restores the terminal in every other case.
void TerminalGuardian::Start() {
  std::array<int, 2> ends{};
  orders_ = ToOptional(MemoryFile()).value_or(UniqueFd());
  if (!orders_ || ::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const UniqueFd far(ends[0]);
  lifeline_.Reset(ends[1]);
  // In a group of its own, it outlives `kill -9 %1`.
  process_ = ToOptional(ChildProcess::Fork(Guard, {.descriptors = {{STDOUT_FILENO, output_},
                                                                   {2, ChildOptions::kDevNull},
                                                                   {kLifelineFd, far.get()},
                                                                   {kOrdersFd, orders_.get()}},
                                                   .close_others = true,
                                                   .group = ChildOptions::Group::kOwn,
                                                   .keep_signals = true}));
}

void TerminalGuardian::Entrust(const std::string& undo, const std::optional<Settings>& settings) {
  if (undo == written_ && settings.has_value() == had_settings_) return;
  written_ = undo;
  had_settings_ = settings.has_value();
  if (!orders_) Start();
  Orders orders{settings.value_or(Settings{}), had_settings_};
  orders.size = undo.copy(orders.undo.data(), orders.undo.size());
  std::ignore = ::pwrite(orders_.get(), &orders, sizeof orders, 0);
}

}  // namespace cordon::enforcer
