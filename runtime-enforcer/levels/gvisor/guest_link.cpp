#include "runtime-enforcer/levels/gvisor/guest_link.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <cstring>

#include "runtime-enforcer/levels/gvisor/outer_sandbox.h"
#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/command.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::enforcer::gvisor {
namespace {

using audit::Outcome;
using audit::OutcomeKind;

constexpr size_t kMaxMessageBytes = 2 * kMaxArgumentBytes;
// The plan, and an answer for each thread that gVisor can have.
constexpr size_t kMaxQueuedBytes = 32 << 20;
constexpr off_t kRunscOutputBytes = 64 << 10;

llvm::Error Violation() {
  return MakeError("gVisor sent what Cordon's init never would, so the run was ended");
}

bool Listen(int socket) {
  sockaddr_un address{AF_UNIX};
  std::strncpy(address.sun_path, kListenerPath, sizeof address.sun_path - 1);
  return ::bind(socket, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 &&
         ::listen(socket, 1) == 0;
}

// A file that cannot grow, so that runsc never waits for a reader and cannot fill the memory.
UniqueFd MakeOutputFile() {
  UniqueFd file(::memfd_create("runsc", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool ready = file && ::ftruncate(file.get(), kRunscOutputBytes) == 0 &&
                     ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SEAL) == 0;
  return ready ? std::move(file) : UniqueFd();
}

}  // namespace

GuestLink::GuestLink(InitPlan plan, Origin workdir_origin, const Limits& limits)
    : plan_(std::move(plan)), workdir_origin_(std::move(workdir_origin)) {
  if (limits.pids)
    pids_.emplace("pids", audit::EventVerdict::kDeny, *limits.pids, audit::Basis::kGuest);
}

llvm::Error GuestLink::Open(LaunchSpec& launch) {
  SocketPair streams = MakeSocketPair();
  streams_outlet_.emplace(std::move(streams.near), 0);
  streams_inlet_ = std::move(streams.far);
  runsc_output_ = MakeOutputFile();
  if (launch.terminal) {
    listener_.Reset(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    launch.hooks.push_back({ChildHook::When::kInit,
                            "listen for gVisor's init",
                            {listener_.get()},
                            [socket = listener_.get()] { return Listen(socket); }});
  } else {
    SocketPair channel = MakeSocketPair();
    wire_.emplace(std::move(channel.near), kMaxMessageBytes);
    runsc_input_ = std::move(channel.far);
  }
  if (!streams_inlet_ || !runsc_output_ || (!listener_ && !runsc_input_))
    return SysError("create", "the channel to gVisor");

  // The streams are taken only now, because a terminal or a limit on output may have replaced them.
  const auto hand_over = [inlet = streams_inlet_.get(), input = runsc_input_.get(),
                          output = runsc_output_.get()] {
    const int terminal = input < 0 ? ::open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;
    // The terminal's signals would end runsc. The outer sandbox's init passes them to the monitor.
    if (input < 0 && (terminal < 0 || ::tcsetpgrp(terminal, 1) != 0)) return false;
    // runsc takes any one of its three streams for the terminal.
    const int rest = input < 0 ? terminal : output;
    return SendWithDescriptors(inlet, "!", std::array{0, 1, 2}) == 1 &&
           ::dup2(input < 0 ? terminal : input, STDIN_FILENO) >= 0 &&
           ::dup2(rest, STDOUT_FILENO) >= 0 && ::dup2(rest, STDERR_FILENO) >= 0;
  };
  launch.hooks.push_back({ChildHook::When::kWorkload,
                          "hand the standard streams to gVisor",
                          {streams_inlet_.get(), runsc_output_.get()},
                          hand_over});
  if (runsc_input_) launch.hooks.back().descriptors.push_back(runsc_input_.get());
  return llvm::Error::success();
}

void GuestLink::Attach(Sandbox& sandbox, const InterceptContext& context, Observer& observer) {
  sandbox_ = &sandbox;
  context_ = &context;
  calls_.emplace(context, tracee_, observer, [this](uint64_t serial, Answer answer, int error) {
    wire_->Queue(Say(kAnswer, serial, answer, error));
    Flush();
    return wire_->queued() > kMaxQueuedBytes ? Violation() : llvm::Error::success();
  });
}

llvm::Error GuestLink::Begin(LiveRun& run) {
  run_ = &run;
  runsc_input_.Reset();
  streams_inlet_.Reset();
  relay_.emplace(run, plan_.max_file_size,
                 [this] { return context_->session.Each(&Service::OnSignal, 0, SIGXFSZ); });
  run.Watch(streams_outlet_->fd(), POLLIN, [this] { return OnStreams(); });
  return llvm::Error::success();
}

llvm::Error GuestLink::OnWorkloadReady(pid_t process) {
  const std::string path = "/proc/" + std::to_string(process) + "/root";
  view_.Reset(::open((path + kViewFolder).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  runsc_log_.Reset(::open((path + kLogPath).c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
  return view_ ? llvm::Error::success() : SysError("open", "the sandbox's root");
}

// runsc is starting meanwhile.
llvm::Error GuestLink::OnStreams() {
  run_->Unwatch(streams_outlet_->fd());
  streams_outlet_->Fill();
  streams_ = streams_outlet_->TakeDescriptors();
  if (streams_.size() != 3)
    return llvm::Error::success();  // The outer sandbox's init will say why.
  CORDON_TRY(relay_->Adapt(streams_));
  plan_.input_offset = relay_->input_offset();
  plan_.joins_output = relay_->joins_output();
  FindCommand();
  if (!listener_) return Greet();
  run_->Watch(listener_.get(), POLLIN, [this] { return OnConnection(); });
  return llvm::Error::success();
}

// As a shell would choose. It is done here so that the record's digest is not the guest's word.
void GuestLink::FindCommand() {
  const LiveView view(std::move(view_));
  for (const std::string& candidate : plan_.programs) {
    const std::string path =
        candidate.starts_with('/') ? candidate : plan_.workdir + "/" + candidate;
    const std::optional<Lookup> found = view.Find(path, true, 0);
    if (candidate.empty() || !found || !found->exists) continue;
    const mode_t type = view.TypeOf(found->path);
    const UniqueFd handle = view.Open(found->path, true);
    const std::string link = "/proc/self/fd/" + std::to_string(handle.get());
    if (type != S_IFREG || ::access(link.c_str(), X_OK) != 0) {
      search_error_ = type == S_IFDIR ? EISDIR : EACCES;
      continue;
    }
    executable_ = {candidate};
    const UniqueFd file(::open(link.c_str(), O_RDONLY | O_CLOEXEC));
    if (const auto digest = ToOptional(Sha256OfFile(file.get(), candidate)))
      executable_->digest = Hex(*digest);
    plan_.programs = {executable_->path};
    return;
  }
}

// Init connects before the command starts, so nothing of the workload's can come first.
llvm::Error GuestLink::OnConnection() {
  UniqueFd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket) return SysError("accept", "gVisor's init");
  run_->Unwatch(listener_.get());
  ::shutdown(listener_.get(), SHUT_RDWR);
  listener_.Reset();
  wire_.emplace(std::move(socket), kMaxMessageBytes);
  return Greet();
}

llvm::Error GuestLink::Greet() {
  // If it fails, runsc has gone, and its output says why.
  greeted_ = wire_->SendWith(Encode(plan_),
                             std::array{streams_[0].get(), streams_[1].get(), streams_[2].get()});
  streams_.clear();
  for (const Fields& signal : early_signals_) wire_->Queue(signal);
  if (greeted_) Flush();
  return llvm::Error::success();
}

void GuestLink::Flush() {
  const bool waits = wire_->Flush() && wire_->queued() > 0;
  if (wire_->broken()) return;
  run_->Watch(wire_->fd(), waits ? POLLIN | POLLOUT : POLLIN, [this] { return OnReadable(); });
}

void GuestLink::Signal(int signal, bool for_job) {
  if (!greeted_) return early_signals_.push_back(Say(kSignal, signal, for_job));
  wire_->Queue(Say(kSignal, signal, for_job));
  Flush();
}

llvm::Error GuestLink::OnReadable() {
  const bool is_open = wire_->Fill();
  while (const std::optional<Fields> message = wire_->Next()) CORDON_TRY(OnMessage(*message));
  if (!is_open) {
    run_->Unwatch(wire_->fd());
  } else if (wire_->broken()) {
    return Violation();
  } else {
    Flush();
  }
  return llvm::Error::success();
}

llvm::Error GuestLink::OnMessage(const Fields& message) {
  FieldReader in(message);
  const std::string name = in.Text();
  if (last_word_) return Violation();
  if (name == kFailed) {
    const auto step = static_cast<Step>(in.Number(static_cast<int>(Step::kTrace)));
    OnLastWord(OutcomeOf(step, static_cast<int>(in.Number(UINT16_MAX))));
  } else if (!std::exchange(started_, true)) {
    if (name != kStarted) return Violation();
    context_->log.set_command(static_cast<pid_t>(in.Number(INT32_MAX)));
  } else if (name == kStop) {
    Stop stop = ReadStop(in);
    if (in.done()) return calls_->OnStop(std::move(stop));
  } else if (name == kExecuted) {
    const Executed executed = ReadExecuted(in);
    if (in.done()) return calls_->OnExecuted(executed);
  } else if (name == kFileTooLarge) {
    CORDON_TRY(context_->session.Each(&Service::OnSignal, 0, SIGXFSZ));
  } else if (name == kForkRefused) {
    if (pids_) CORDON_TRY(pids_->Add(*run_, 1));
  } else if (name == kSuspended) {
    on_suspended();
  } else if (name == kEnded) {
    const auto status = static_cast<int>(in.Number(UINT16_MAX));
    if (!WIFEXITED(status) && WTERMSIG(status) >= NSIG) return Violation();
    relay_->set_input_offset(in.Number());
    OnLastWord(OutcomeOf(status));
  } else {
    return Violation();
  }
  return in.done() ? llvm::Error::success() : Violation();
}

// Nothing of the workload is left, and runsc has nothing to tidy that outlasts the outer sandbox.
void GuestLink::OnLastWord(Outcome outcome) {
  last_word_ = std::move(outcome);
  Send(sandbox_->channel(), {Message::Kind::kSignalCommand, SIGKILL});
}

Outcome GuestLink::OutcomeOf(int status) const {
  if (WIFEXITED(status)) return {OutcomeKind::kExited, WEXITSTATUS(status)};
  const int signal = WTERMSIG(status);
  const std::string& killer = context_->log.command_killed_by();
  if (killer.empty()) return {OutcomeKind::kSignaled, 128 + signal, signal};
  return {OutcomeKind::kPolicyKill, 128 + signal, signal, "the command was killed at " + killer};
}

Outcome GuestLink::OutcomeOf(Step step, int error) const {
  constexpr std::array kSteps = {LaunchStep::kStartWorkload, LaunchStep::kTerminal,
                                 LaunchStep::kCapabilities,  LaunchStep::kLimitFiles,
                                 LaunchStep::kWorkdir,       LaunchStep::kFilter,
                                 LaunchStep::kExecute,       LaunchStep::kSupervise};
  LaunchFailure failure{kSteps.at(static_cast<size_t>(step)), error};
  if (step == Step::kExecute && !executable_) failure = {LaunchStep::kFindCommand, search_error_};
  std::string message =
      Explain(failure, {.workdir = {plan_.workdir, workdir_origin_}, .argv = plan_.argv});
  if (step != Step::kExecute) {
    return {OutcomeKind::kError,
            kExitCannotGoOn,
            {},
            step == Step::kWorkdir ? message : "inside gVisor: " + message};
  }
  if (failure.error != ENOENT) return {OutcomeKind::kNotStarted, kExitCannotExecute, {}, message};
  if (!executable_) message += HintAtCallersPath(plan_.argv.front(), plan_.programs);
  return {OutcomeKind::kNotStarted, kExitNotFound, {}, message};
}

llvm::Error GuestLink::Finish(audit::RunEnd& end) {
  end.executable = executable_;
  Outcome& outcome = end.outcome;
  if (outcome.kind == OutcomeKind::kNotStarted) {
    outcome = {OutcomeKind::kError,
               kExitCannotGoOn,
               {},
               "runsc did not start: it must be a static program, and no script"};
  }
  const bool by_runsc = !context_->session.ending() && (outcome.kind == OutcomeKind::kExited ||
                                                        outcome.kind == OutcomeKind::kSignaled);
  // runsc may have gone before all that init said was read.
  for (pollfd channel{greeted_ ? wire_->fd() : -1, POLLIN};
       by_runsc && !last_word_ && ::poll(&channel, 1, 0) > 0 && !wire_->broken();) {
    CORDON_TRY(OnReadable());
  }
  ended_by_runsc_ = by_runsc && !last_word_;
  // The memory limit ends gVisor as a whole, and its service knows whether it did.
  if (by_runsc)
    outcome = last_word_.value_or(Outcome{OutcomeKind::kSignaled, 128 + SIGKILL, SIGKILL});
  if (pids_) CORDON_TRY(pids_->Flush(*run_));
  return relay_->DrainToFiles();
}

// Its own processes tell the cause only to the log.
std::string GuestLink::RunscSaid() const {
  for (const UniqueFd* const file : {&runsc_log_, &runsc_output_}) {
    std::array<char, 1024> text{};
    if (::pread(file->get(), text.data(), text.size() - 1, 0) <= 0 || text[0] == '\0') continue;
    llvm::StringRef line = llvm::StringRef(text.data()).split('\n').first;
    if (line.consume_front(R"({"msg":")")) line = line.split(R"(","level":)").first;
    return ", saying: " + Printable(line.str());
  }
  return "";
}

void GuestLink::Conclude(Outcome& outcome) {
  if (ended_by_runsc_ && outcome.kind == OutcomeKind::kSignaled) {
    outcome = {
        OutcomeKind::kError,
        kExitCannotGoOn,
        {},
        (started_ ? "runsc ended before the command did" : "runsc did not start") + RunscSaid()};
  }
  if (!relay_) return;
  if (llvm::Error error = relay_->DrainTheRest()) Break(outcome, std::move(error));
}

std::string GuestLink::Summary() const {
  return pids_ ? pids_->Summary("refused", "process or thread", "processes or threads") : "";
}

}  // namespace cordon::enforcer::gvisor
