#include "runtime-enforcer/inside/microvm_init/host_service.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>

#include "runtime-enforcer/inside/microvm_init/machine.h"
#include "runtime-enforcer/inside/microvm_init/network.h"
#include "runtime-enforcer/monitor/process_info.h"
#include "runtime-enforcer/sandbox/channel.h"
#include "support/sha256.h"

namespace cordon::guest {

using namespace enforcer;  // NOLINT(google-build-using-namespace): all of it is the enforcer's.
using Form = vm::StreamForm::Kind;

HostService::HostService(vm::PacketLink& host, const vm::GuestOrder& order, Session& session)
    : host_(host),
      order_(order),
      session_(session),
      streams_(session.loop(),
               [&host](const vm::Packet& packet) { return host.SendAndWait(packet); }) {}

llvm::Error HostService::AddRelayed(int stream, Form kind) {
  std::array<int, 2> ends{};
  if ((kind == Form::kSocket ? ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())
                             : ::pipe2(ends.data(), O_CLOEXEC)) != 0) {
    return SysError("create", "the workload's streams");
  }
  const bool is_input = stream == STDIN_FILENO;
  UniqueFd near(ends[is_input ? 1 : 0]);
  far_ends_.at(stream).Reset(ends[is_input ? 0 : 1]);
  // Only a pipe's owner may reopen it, for example as /dev/stdout.
  if (::fchown(near.get(), order_.uid, order_.gid) != 0 ||
      ::fcntl(near.get(), F_SETFL, O_NONBLOCK) != 0) {
    return SysError("create", "the workload's streams");
  }
  if (is_input) {
    streams_.AddSink(vm::Stream::kInput, std::move(near));
  } else {
    streams_.AddSource(static_cast<vm::Stream>(stream), std::move(near));
  }
  return llvm::Error::success();
}

llvm::Error HostService::AddStreams(LaunchSpec& launch) {
  for (int stream = 0; stream < 3; ++stream) {
    const vm::StreamForm& form = order_.streams.at(stream);
    if (form.kind == Form::kDevice)
      launch.streams.at(stream) = {.device = form.device.c_str(), .access = form.access};
    if (form.kind == Form::kDevice || form.kind == Form::kTerminal) continue;
    if (form.kind != Form::kSameAsOutput) CORDON_TRY(AddRelayed(stream, form.kind));
    const int fd = far_ends_.at(form.kind == Form::kSameAsOutput ? STDOUT_FILENO : stream).get();
    launch.hooks.push_back(
        {ChildHook::When::kInit, "give the workload its streams", {fd}, [fd, stream] {
           return ::dup2(fd, stream) == stream;
         }});
  }
  if (order_.terminal.size() == sizeof(TerminalSpec)) {
    std::memcpy(static_cast<void*>(&launch.terminal.emplace()), order_.terminal.data(),
                sizeof(TerminalSpec));
  }
  return llvm::Error::success();
}

void HostService::Join(Sandbox& sandbox) {
  sandbox_ = &sandbox;
  far_ends_[STDOUT_FILENO].Reset();
  far_ends_[STDERR_FILENO].Reset();
}

llvm::Error HostService::Begin(LiveRun& /*run*/) {
  host_.Attach(session_.loop(), [this](const vm::Packet& packet) { return Take(packet); });
  return llvm::Error::success();
}

llvm::Error HostService::OnWorkloadReady(pid_t process) {
  // Keep the namespaces open forever, so that the guest spends no time tearing them down.
  for (const char* const name : {"ipc", "mnt", "net", "pid"})
    std::ignore =
        ::open(("/proc/" + std::to_string(process) + "/ns/" + name).c_str(), O_RDONLY | O_CLOEXEC);
  CORDON_TRY(saved_files_.OnWorkloadReady());
  return order_.has_network ? GiveNetworkCard(process, order_.routes) : llvm::Error::success();
}

llvm::Error HostService::OnEvent(const audit::Event& event) {
  return host_.SendAndWait(vm::Reported{event});
}

llvm::Expected<bool> HostService::Ask(const Question& question) {
  questions_[++last_question_] = question.answer;
  CORDON_TRY(host_.SendAndWait(vm::Asked{last_question_, question.call}));
  return true;
}

void HostService::OnTerminal(UniqueFd master) {
  terminal_ = std::move(master);
  const auto copy = [&] { return UniqueFd(::fcntl(terminal_.get(), F_DUPFD_CLOEXEC, 0)); };
  streams_.AddSink(vm::Stream::kKeys, copy());
  streams_.AddSource(vm::Stream::kScreen, copy());
}

llvm::Error HostService::OnReady(std::optional<audit::ExecutableFacts> executable, int file) {
  // The host computes the digest of any file that it serves.
  if (executable && file >= 0 && order_.has_image) {
    CORDON_ASSIGN(const Digest digest, Sha256OfFile(file, executable->path));
    executable->digest = Hex(digest);
  }
  CORDON_TRY(host_.SendAndWait(vm::Ready{std::move(executable)}));
  while (true) {
    CORDON_ASSIGN(const vm::Packet packet, host_.AwaitPacket());
    if (const auto* const go = std::get_if<vm::Go>(&packet)) {
      CORDON_TRY(SetClock(go->time_ns));
      if (go->defers_clock) sandbox_->DeferClock();
      return host_.Receive().takeError();  // More messages may have arrived with it.
    }
    CORDON_TRY(Take(packet));
  }
}

llvm::Error HostService::Take(const vm::Packet& packet) {
  CORDON_ASSIGN(const bool taken, streams_.Take(packet));
  if (taken || sandbox_->ended()) return llvm::Error::success();
  if (vm::IsOneOf<vm::StartClock>(packet)) return sandbox_->StartClock();
  if (const auto* const signal = std::get_if<vm::Signal>(&packet)) {
    const int number = signal->number;
    const bool for_job = number == SIGINT || number == SIGQUIT || number == SIGTSTP ||
                         number == SIGCONT || number == SIGWINCH;
    Send(sandbox_->channel(),
         {for_job ? Message::Kind::kSignalGroup : Message::Kind::kSignalCommand, number});
  } else if (const auto* const resize = std::get_if<vm::Resize>(&packet)) {
    const winsize size{resize->rows, resize->columns};
    ::ioctl(terminal_.get(), TIOCSWINSZ, &size);
  } else if (const auto* const answer = std::get_if<vm::Answer>(&packet)) {
    if (auto question = questions_.extract(answer->id)) return question.mapped()(answer->allow);
  } else if (const auto* const wanted = std::get_if<vm::SendFiles>(&packet)) {
    return SendFiles(wanted->only_news);
  } else if (const auto* const asked = std::get_if<SocketQuestion>(&packet)) {
    const Caller holder = CallerOf(FindSocketHolder(*asked));
    return host_.SendAndWait(SocketAnswer{
        asked->ticket, static_cast<uint32_t>(holder.pid.value_or(0)), holder.program, holder.call});
  }
  return llvm::Error::success();
}

// Other messages wait until the pause is over, because an answer would let a thread go on.
llvm::Error HostService::SendFiles(bool only_news) {
  CORDON_ASSIGN(auto pause, saved_files_.Send(sandbox_->init(), only_news));
  std::vector<vm::Packet> postponed;
  while (true) {
    CORDON_ASSIGN(vm::Packet packet, host_.AwaitPacket());
    if (vm::IsOneOf<vm::Resume>(packet)) break;
    postponed.push_back(std::move(packet));
  }
  pause.reset();
  for (const vm::Packet& packet : postponed) CORDON_TRY(Take(packet));
  return llvm::Error::success();
}

llvm::Expected<uint64_t> HostService::FinishStreams() {
  while (true) {
    CORDON_ASSIGN(const bool all, streams_.DrainSources());
    if (all) break;
    CORDON_ASSIGN(const vm::Packet packet, host_.AwaitPacket());
    CORDON_TRY(Take(packet));
  }
  int unread = 0;
  ::ioctl(far_ends_[STDIN_FILENO].get(), FIONREAD, &unread);
  return streams_.Delivered(vm::Stream::kInput) - unread;
}

}  // namespace cordon::guest
