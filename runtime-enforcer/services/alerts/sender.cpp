#include "runtime-enforcer/services/alerts/sender.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "runtime-enforcer/services/alerts/hide_store.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxPacketBytes = 131072;
constexpr size_t kMaxAnswerBytes = 512;
constexpr int kSocket = 3;

void Answer(llvm::Error error) {
  const std::string answer = error ? "-" + llvm::toString(std::move(error)) : "+";
  ::send(kSocket, answer.data(), std::min(answer.size(), kMaxAnswerBytes), MSG_NOSIGNAL);
}

llvm::Error Confine(const std::string& store) {
  const int null = ::open("/dev/null", O_RDWR);
  if (null < 0 || ::dup2(null, STDIN_FILENO) < 0 || ::dup2(null, STDOUT_FILENO) < 0) {
    return SysError("open", "/dev/null");
  }
  ::closefrom(kSocket + 1);
  sigset_t only_pipe;
  ::sigemptyset(&only_pipe);
  ::sigaddset(&only_pipe, SIGPIPE);
  ::sigprocmask(SIG_SETMASK, &only_pipe, nullptr);
  return HideStore(store);
}

// In a session of its own it outlasts Ctrl-C. If the monitor dies, it still delivers the message
// that it has, which may tell why.
[[noreturn]] void Serve(int socket, const Sink& sink, const std::string& store) {
  if (::setsid() < 0 || ::dup2(socket, kSocket) < 0) ::_exit(1);
  ::fcntl(kSocket, F_SETFD, FD_CLOEXEC);
  ::prctl(PR_SET_NAME, "cordon-sink");
  llvm::Error error = Confine(store);
  if (!error) error = sink.Check();
  const bool ready = !error;
  Answer(std::move(error));
  std::string packet(kMaxPacketBytes, '\0');
  while (ready) {
    const ssize_t size = ::recv(kSocket, packet.data(), packet.size(), 0);
    if (size <= 0) break;
    const auto [json, text] = llvm::StringRef(packet.data(), size).split('\n');
    Answer(sink.Deliver({json.str(), text.str()}));
  }
  ::kill(0, SIGKILL);
  ::_exit(0);
}

// Empty if the process has gone.
std::string ReadAnswer(int socket) {
  std::array<char, kMaxAnswerBytes> answer;
  ssize_t size = -1;
  do {
    size = ::recv(socket, answer.data(), answer.size(), 0);
  } while (size < 0 && errno == EINTR);
  return {answer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// The process has read what a receiver sent, so its words are not trusted to be safe.
std::string ProblemIn(const std::string& answer) {
  if (answer.empty()) return "its sender has ended";
  const bool plain = std::ranges::all_of(answer, [](char c) { return c >= ' ' && c <= '~'; });
  return plain ? answer.substr(1) : Printable(answer.substr(1));
}

}  // namespace

llvm::Expected<std::unique_ptr<Sender>> Sender::Start(const Sink& sink, const std::string& store) {
  std::array<int, 2> ends;
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SysError("create", "a sender's socket");
  }
  UniqueFd own(ends[0]);
  const UniqueFd other(ends[1]);
  const pid_t pid = ::fork();
  if (pid < 0) return SysError("start", "a sender");
  if (pid == 0) Serve(other.get(), sink, store);
  return std::unique_ptr<Sender>(new Sender(pid, std::move(own)));
}

Sender::~Sender() {
  if (pid_ < 0) return;
  ::kill(pid_, SIGKILL);
  ::kill(-pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

llvm::Error Sender::AwaitReady() {
  const std::string answer = ReadAnswer(socket_.get());
  return answer == "+" ? llvm::Error::success() : MakeError(ProblemIn(answer));
}

void Sender::Send(const SinkMessage& message, const std::string& series) {
  if (!series.empty()) {
    std::erase_if(queue_, [&](const Waiting& waiting) { return waiting.series == series; });
  }
  std::string packet = message.json + '\n' + message.text;
  if (given_up_) {
    ++lost_;
  } else if (packet.size() > kMaxPacketBytes) {
    Lose(1, "a message was larger than " + std::to_string(kMaxPacketBytes) + " bytes");
  } else if (series.empty() && queue_.size() >= kMaxWaiting) {
    Lose(1, std::to_string(kMaxWaiting) + " others were waiting");
  } else {
    queue_.push_back({std::move(packet), series});
    SendNext();
  }
}

void Sender::SendNext() {
  while (!busy_ && !queue_.empty()) {
    const std::string& packet = queue_.front().packet;
    busy_ = ::send(socket_.get(), packet.data(), packet.size(), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
    if (!busy_) Lose(1, llvm::toString(SysError("write to", "its sender")));
    queue_.pop_front();
  }
}

bool Sender::Receive() {
  const std::string answer = ReadAnswer(socket_.get());
  if (answer.empty() || !busy_) {
    if (!given_up_) GiveUp(ProblemIn(""));
    return false;
  }
  if (answer != "+") Lose(1, ProblemIn(answer));
  busy_ = false;
  SendNext();
  return true;
}

void Sender::OnChildEnded(pid_t child) {
  if (child == pid_) pid_ = -1;
}

void Sender::GiveUp(const std::string& reason) {
  Lose(queue_.size() + (busy_ ? 1 : 0), reason);
  queue_.clear();
  busy_ = false;
  given_up_ = true;
}

void Sender::Lose(uint64_t count, std::string reason) {
  lost_ += count;
  problem_ = std::move(reason);
}

}  // namespace cordon::enforcer
