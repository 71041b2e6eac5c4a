// Makes one kind of call inside a sandbox and prints what the kernel answered: "ok", or an errno's
// name. The first argument says how to make the call; the rest are its number and arguments.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>
#include <vector>

#include "testdata/probes/foreign_call.h"

namespace {

std::array<uint64_t, 7> words;
volatile sig_atomic_t trapped_call = -1;

const char* Answer(long result) { return result >= 0 ? "ok" : strerrorname_np(errno); }

const char* Call() {
  return Answer(::syscall(static_cast<long>(words[0]), words[1], words[2], words[3], words[4],
                          words[5], words[6]));
}

const char* CallInThread() {
  static const char* answer = "thread died";
  pthread_t thread;
  const auto body = [](void*) -> void* {
    answer = Call();
    return nullptr;
  };
  if (const int error = ::pthread_create(&thread, nullptr, body, nullptr))
    return strerrorname_np(error);
  ::pthread_join(thread, nullptr);
  return answer;
}

const char* CallAndCatch() {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* info, void*) { trapped_call = info->si_syscall; };
  ::sigaction(SIGSYS, &action, nullptr);
  const char* const answer = Call();
  return trapped_call == static_cast<int>(words[0]) ? "SIGSYS" : answer;
}

// The first answer that differs from the others, or their common one.
const char* Repeat(void (*before_each)(int) = [](int) {}) {
  const char* const first = Call();
  for (int i = 1; i < 5000; ++i) {
    before_each(i);
    if (const char* const answer = Call(); answer != first) return answer;
  }
  return first;
}

const char* RepeatUnderSignals() {
  struct sigaction action = {};  // Without SA_RESTART.
  action.sa_handler = [](int) {};
  ::sigaction(SIGALRM, &action, nullptr);
  // One signal for each call, at a varying moment. Under a periodic timer, a machine that needs
  // longer than the period to deliver a signal would do nothing else.
  return Repeat([](int turn) {
    const itimerval once{.it_value = {0, 1 + turn % 100}};
    ::setitimer(ITIMER_REAL, &once, nullptr);
  });
}

// Threads repeat the call until they have made it a number of times between them.
const char* Share() {
  constexpr int kThreads = 32;
  constexpr int kMean = 1000;
  std::atomic<int> started = 0;
  std::atomic<int> made = 0;
  std::array<int, kThreads> shares{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int& share : shares) {
      threads.emplace_back([&, own = &share] {
        for (++started; started < kThreads;) ::usleep(1000);
        for (; made++ < kThreads * kMean; ++*own) Call();
      });
    }
  }
  return std::ranges::min(shares) >= kMean / 10 ? "ok" : "starved";
}

// Looks at /etc/shadow until it is refused once, while another thread swaps that path with `/`.
const char* LookWhileSwapping() {
  static std::array<char, 16> path = {"/etc/shadow"};
  const std::jthread swapper([](const std::stop_token& stop) {
    for (bool harmless = false; !stop.stop_requested(); harmless = !harmless)
      std::atomic_ref(path[1]).store(harmless ? '\0' : 'e');
  });
  ::usleep(1000);
  while (::access(path.data(), F_OK) == 0) {
  }
  return "ok";
}

// Loads a filter that gives `verdict` to the call and allows the rest.
long LoadFilter(uint32_t verdict, unsigned flags) {
  std::array<sock_filter, 4> code = {
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(words[0]), 0, 1),
       BPF_STMT(BPF_RET | BPF_K, verdict), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{code.size(), code.data()};
  return ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

const char* Clone3() {
  clone_args arguments{.flags = words[0], .exit_signal = SIGCHLD};
  const long child = ::syscall(SYS_clone3, &arguments, sizeof arguments);
  if (child == 0) ::_exit(0);
  return Answer(child < 0 ? child : ::waitpid(static_cast<pid_t>(child), nullptr, 0));
}

const char* Probe(std::string_view how) {
  if (how == "call") return Call();
  if (how == "thread") return CallInThread();
  if (how == "catch") return CallAndCatch();
  if (how == "repeat") return Repeat();
  if (how == "share") return Share();
  if (how == "swapped-look") return LookWhileSwapping();
  if (how == "storm") return RepeatUnderSignals();
  if (how == "open-storm") {
    words = {SYS_openat, static_cast<uint64_t>(AT_FDCWD), reinterpret_cast<uint64_t>("/none")};
    const char* const answer = RepeatUnderSignals();
    return std::string_view(answer) == "ENOENT" ? "ok" : answer;
  }
  if (how == "exit-32-bit") {
    cordon::testing::ExitAs32Bit();
    return Answer(-1);
  }
  if (how == "clone3") return Clone3();
  if (how == "listen")
    return Answer(LoadFilter(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER));
  if (how == "own-trace") return LoadFilter(SECCOMP_RET_TRACE | 1, 0) == 0 ? Call() : "no filter";
  return "unknown probe";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2 || argc > 2 + static_cast<int>(words.size())) return 2;
  for (int i = 2; i < argc; ++i) words[i - 2] = std::strtoull(argv[i], nullptr, 0);
  std::puts(Probe(argv[1]));
}
