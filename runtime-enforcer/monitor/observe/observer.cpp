#include "runtime-enforcer/monitor/observe/observer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdio>

#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/observe/routine.h"
#include "runtime-enforcer/monitor/observe/tripwire.h"
#include "runtime-enforcer/os/socket_address.h"
#include "runtime-enforcer/sandbox/launch_spec.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/scope_exit.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr int kMaxInterpreters = 5;  // As in the kernel.

template <typename T>
std::span<char> BytesOf(T& value, size_t most = sizeof(T)) {
  return {reinterpret_cast<char*>(&value), std::min(most, sizeof value)};
}

bool IsOneName(std::string_view path) {
  return path.find('/') == std::string_view::npos && path != "." && path != "..";
}

}  // namespace

Observer::Observer(FileAudit depth, const std::vector<MountStep>& steps, FileJudge::Root root,
                   FileAdvisor advisor)
    : depth_(depth),
      steps_(steps),
      root_(root),
      files_(std::move(advisor), [this](const audit::Event& event) { return Journal(event); }),
      programs_([this](const audit::Event& event) { return Journal(event); }) {}

Observer::Observer(FileAudit depth, const std::vector<MountStep>& steps, FileAdvisor advisor,
                   Tracee& guest, std::vector<std::string> own_folders)
    : Observer(depth, steps, FileJudge::Root::kOwn, std::move(advisor)) {
  tracee_ = &guest;
  in_frame_ = true;
  own_folders_ = std::move(own_folders);
}

llvm::Error Observer::Journal(const audit::Event& event) {
  if (!in_frame_) return run_->Journal(event);
  audit::Event reported = event;
  reported.basis = audit::Basis::kGuest;
  return run_->Journal(reported);
}

Observer::Observer(FileAudit depth, const std::vector<MountStep>& steps, SuspectSink suspects)
    : Observer(depth, steps, FileJudge::Root::kInGuest, {}) {
  suspects_ = std::move(suspects);
}

std::vector<std::string> Observer::Observed(FileAudit depth) {
  std::vector<std::string> observed = {"exec", "file-writes", "file-denied", "file-all"};
  observed.resize(1 + static_cast<size_t>(depth));
  return observed;
}

llvm::Error Observer::Begin(LiveRun& run) {
  run_ = &run;
  connections_ = FindService<ConnectionWatcher>(run);
  return llvm::Error::success();
}

llvm::Error Observer::OnWorkloadReady(pid_t process) {
  const std::string path =
      "/proc/" + std::to_string(process) + "/root" + (in_frame_ ? kViewFolder : "");
  UniqueFd root(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!root) return SysError("open", "the sandbox's root");
  LookAt(std::move(root));
  renames_.emplace(steps_, process);
  if (tripwire_ != nullptr) {
    tripwire_->Arm();
    run_->Watch(tripwire_->fd(), POLLIN, [this] { return CatchUp(); });
  }
  return llvm::Error::success();
}

void Observer::LookAt(UniqueFd root) {
  view_.emplace(std::move(root));
  judge_.emplace(steps_, [this](const std::string& file) { return view_->TypeOf(file); }, root_);
}

llvm::Error Observer::OnChildEnded(pid_t child, int /*status*/) {
  programs_.Forget(child);
  executing_.erase(child);
  return llvm::Error::success();
}

llvm::Error Observer::Finish(audit::RunEnd& end) {
  if (tripwire_ != nullptr) run_->Unwatch(tripwire_->fd());
  CORDON_TRY(CatchUp());
  renames_.reset();
  judge_.reset();
  view_.reset();
  if (end.outcome.kind == audit::OutcomeKind::kNotStarted && end.executable &&
      !missing_interpreter_.empty()) {
    end.outcome.message = Quoted(end.executable->path) + " exists, but its loader or interpreter " +
                          Quoted(missing_interpreter_) + " is not in the sandbox";
  }
  if (end.outcome.kind == audit::OutcomeKind::kExited && end.outcome.status != 0)
    loopback_.Explain();
  CORDON_TRY(programs_.Flush());
  return files_.Flush();
}

llvm::Expected<std::optional<int>> Observer::OnCall(pid_t thread, SyscallProbe& probe) {
  executing_.erase(thread);
  const PathCall* const call = FindPathCall(probe.number);
  if (call == nullptr) return std::nullopt;
  CORDON_TRY(CatchUp());
  tracee_->Choose(thread);
  may_wait_ = false;
  if (call->first.intent == Intent::kConnect) CORDON_TRY(ExamineAddress(*call, probe));
  CORDON_ASSIGN(const std::optional<int> result, Inspect(*call, probe, gate_));
  if (renames_ && !result && call->first.intent == Intent::kRemove && allowed_paths_.size() == 2) {
    renames_->Prepare(*view_, gate_, allowed_paths_[0], allowed_paths_[1]);
    if (call->name == "renameat2" && (probe.args[4] & RENAME_EXCHANGE) != 0)
      renames_->Prepare(*view_, gate_, allowed_paths_[1], allowed_paths_[0]);
  }
  return result;
}

llvm::Error Observer::OnReturned(pid_t thread, bool failed) {
  if (!executing_.contains(thread)) return gate_->OnReturned(thread, failed);
  tracee_->Choose(thread);
  CORDON_TRY(ExamineExecution(thread));
  executing_.erase(thread);
  return llvm::Error::success();
}

llvm::Error Observer::ExamineExecution(pid_t thread) {
  const auto found = executing_.find(thread);
  if (found == executing_.end() || found->second.program.empty()) return llvm::Error::success();
  return ExamineInterpreters(*found->second.call, std::exchange(found->second.program, {}));
}

bool Observer::WatchesOpens(const SyscallProbe& probe) const {
  const PathCall* const call = FindPathCall(probe.number);
  return gate_ != nullptr && call != nullptr && call->flags == PathCall::Flags::kOpen &&
         gate_->WatchesOpens();
}

llvm::Error Observer::CatchUp() {
  if (tripwire_ == nullptr || !tripwire_->has_trips()) return llvm::Error::success();
  for (Trip& trip : tripwire_->Take()) CORDON_TRY(OnTrip(trip));
  return llvm::Error::success();
}

// The whole path comes from the workload's memory, and the tripped name from the kernel. If the two
// disagree, the name is examined too, so a thread that changes the path hides nothing.
llvm::Error Observer::OnTrip(Trip& trip) {
  static constexpr PathCall kUnknown{"", {Intent::kLook}};
  const PathCall& call = trip.call() != nullptr ? *trip.call() : kUnknown;
  tracee_ = &trip;
  const ScopeExit restore([this] { tracee_ = &host_tracee_; });
  started_ |= trip.has_paths();  // Under a tracer, Cordon's own calls are stopped ones.
  CORDON_TRY(ExamineExecution(trip.thread()));  // That may explain the trip.
  SyscallProbe probe = trip.probe();
  if (trip.has_paths()) CORDON_TRY(Inspect(call, probe, nullptr).takeError());
  const auto explains = [&](const std::string& path) { return IsWithin(path, trip.name()); };
  if (trip.name() == kLastOnPath ||
      (!trip.is_shortened() && std::ranges::any_of(examined_, explains)))
    return llvm::Error::success();
  NamedFile file{trip.name(), FirstOf(call, trip.probe()).intent, view_->TypeOf(trip.name()) != 0};
  // A name that exists is hidden, and a mere look at it would not have tripped.
  if (file.exists && file.intent == Intent::kLook) file.intent = Intent::kRead;
  return Examine(call, {.written = trip.name(), .file = file, .is_certain = true}, {});
}

void Observer::NoteExamined(const std::string& path) {
  constexpr size_t kMost = 256;
  if (tripwire_ == nullptr) return;
  if (examined_.size() == kMost) examined_.pop_back();
  examined_.push_front(path);
}

PathArgument Observer::FirstOf(const PathCall& call, const SyscallProbe& probe) const {
  if (call.flags == PathCall::Flags::kNone) return call.first;
  uint64_t flags = probe.args[call.flags_index];
  if (call.flags == PathCall::Flags::kAt) return WithAtFlags(call.first, flags);
  if (call.flags == PathCall::Flags::kOpenHow && !tracee_->Read(flags, BytesOf(flags))) flags = 0;
  return WithOpenFlags(call.first, flags);
}

llvm::Expected<std::optional<int>> Observer::Inspect(const PathCall& call, SyscallProbe& probe,
                                                     NameGate* gate) {
  allowed_paths_.clear();
  const PathArgument first = FirstOf(call, probe);
  // A look tells nothing that a cover would keep back, but for a size and a time.
  const bool gated = gate != nullptr && (first.intent != Intent::kLook || first.keeps_file);
  if (gated) CORDON_TRY(gate->CatchUp());
  if (!gated && !Journals(call.second.value_or(first).intent)) return std::nullopt;
  CORDON_ASSIGN(Named one, Resolve(call, first, probe));
  std::optional<Named> other;
  if (call.second) {
    CORDON_ASSIGN(other, Resolve(call, *call.second, probe));
  }
  GateAnswer answer;
  if (gated) {
    NamedCall named{call.name, one.file, other ? std::optional(other->file) : std::nullopt};
    named.thread = tracee_->thread();
    named.find_call = [this] { return tracee_->Identify().call; };
    if (first.keeps_file) named.first.intent = Intent::kRead;
    if (call.name == "renameat2") named.flags = probe.args[4] & UINT32_MAX;
    if (call.name == "unlinkat") named.flags = probe.args[2] & UINT32_MAX;
    CORDON_ASSIGN(answer, gate->Admit(named));
    if (answer.opens_existing && call.flags == PathCall::Flags::kOpen)
      probe.args[call.flags_index] &= ~static_cast<uint64_t>(O_EXCL);
  }
  CORDON_TRY(Examine(call, std::move(one), answer));
  if (other) CORDON_TRY(Examine(call, std::move(*other), answer));
  return answer.result;
}

std::optional<std::string> Observer::ReadArgument(const PathArgument& argument,
                                                  const SyscallProbe& probe) {
  const uint64_t address = probe.args[argument.path];
  if (argument.intent != Intent::kConnect) return address == 0 ? "" : tracee_->ReadPath(address);
  sockaddr_un socket{};
  if (!tracee_->Read(address, BytesOf(socket, static_cast<uint32_t>(probe.args[2]))))
    return std::nullopt;
  if (socket.sun_family != AF_UNIX) return "";
  return std::string(socket.sun_path, std::ranges::find(socket.sun_path, '\0'));
}

llvm::Error Observer::ExamineAddress(const PathCall& call, const SyscallProbe& probe) {
  constexpr uint16_t kDnsPort = 53;
  SocketAddress peer;
  const std::span bytes(reinterpret_cast<char*>(peer.get()),
                        std::min<uint32_t>(peer.size, probe.args[2]));
  if (root_ == FileJudge::Root::kHosts || !tracee_->Read(probe.args[1], bytes) ||
      (peer.family() != AF_INET && peer.family() != AF_INET6)) {
    return llvm::Error::success();
  }
  const std::string endpoint = Endpoint{.address = peer.address(), .port = peer.port()}.ToString();
  if (connections_ != nullptr) connections_->OnConnecting(endpoint, tracee_->Identify());
  if (Classify(peer.address()) == AddressClass::kLoopback && peer.port() != kDnsPort) {
    loopback_.Note(peer.port());
    return llvm::Error::success();
  }
  const FileAccess access = Describe(call, "/", Intent::kConnect);
  if (!suspects_) return files_.TriedNetwork(access, endpoint);
  return suspects_({.path = access.path,
                    .program = access.program,
                    .pid = access.pid,
                    .endpoint = endpoint,
                    .call = access.call});
}

FileAccess Observer::Describe(const PathCall& call, std::string path, Intent intent) const {
  // Until the command has started, the process is Cordon's.
  Caller caller = tracee_->Identify();
  return {.path = std::move(path),
          .intent = intent,
          .syscall = call.name,
          .program = started_ ? std::move(caller.program) : "",
          .pid = caller.pid,
          .call = caller.call};
}

llvm::Error Observer::Suspect(const FileAccess& access, const std::string& written) const {
  if (access.path.size() >= PATH_MAX) return llvm::Error::success();  // The host has no such path.
  return suspects_({access.path, written, access.intent, std::string(access.syscall),
                    access.program, access.pid, access.needed_by, view_->TypeOf(access.path),
                    view_->TypeOf(ParentOf(access.path)), tracee_->Arguments(), "", access.call});
}

llvm::Expected<Observer::Named> Observer::Resolve(const PathCall& call,
                                                  const PathArgument& argument,
                                                  const SyscallProbe& probe) {
  const Intent intent = argument.intent;
  Named named{.file = {.intent = intent}};
  const auto unread = [&]() -> llvm::Expected<Named> {
    const bool refused = errno == EPERM || errno == EACCES;
    if (gate_ != nullptr) gate_->OnUnseen(tracee_->thread(), intent);
    if (refused && Journals(intent)) CORDON_TRY(files_.Unseen(Describe(call, "", intent)));
    return named;
  };
  std::optional<std::string> written = ReadArgument(argument, probe);
  if (!written) return unread();
  if (written->empty()) return named;
  named.written = std::move(*written);
  std::string path;
  if (!named.written.starts_with('/')) {
    std::optional<std::string> start = tracee_->PathOf(
        argument.folder == kNoArgument ? AT_FDCWD : static_cast<int>(probe.args[argument.folder]));
    if (!start) return unread();
    path = std::move(*start);
    if (path != "/") path += '/';
  }
  path += named.written;
  // A walk over a tree names one entry of an open folder at a time, which needs no lookup. In a
  // guest, the lookup of a file is a trip to the host, and that of its folder is not.
  bool is_in_real_folder = IsOneName(named.written);
  const bool only_reads = depth_ < FileAudit::kAll && !argument.follows && !argument.may_wait &&
                          (intent == Intent::kRead || intent == Intent::kLook);
  if (only_reads && !is_in_real_folder && root_ == FileJudge::Root::kInGuest &&
      Normalised(path) == path) {
    const std::optional<Lookup> folder = view_->Find(ParentOf(path), true, tracee_->thread());
    is_in_real_folder = folder && folder->exists && folder->path == ParentOf(path);
  }
  named.is_open_to_reading = only_reads && is_in_real_folder && judge_->IsOpenToReading(path);
  if (named.is_open_to_reading) {
    named.file = {std::move(path), intent, /*exists=*/true};
    return named;
  }
  std::optional<Lookup> file = view_->Find(std::move(path), argument.follows, tracee_->thread());
  may_wait_ = argument.may_wait && file && file->is_fifo;
  const auto holds_file = [&](const std::string& folder) { return IsWithin(file->path, folder); };
  if (file && std::ranges::none_of(own_folders_, holds_file))
    named.file = {std::move(file->path), intent, file->exists};
  return named;
}

llvm::Error Observer::Examine(const PathCall& call, Named named, const GateAnswer& answer) {
  const Intent intent = named.file.intent;
  if (named.file.path.empty() || !Journals(intent)) return llvm::Error::success();
  Lookup file{std::move(named.file.path), named.file.exists};
  const auto judge = [&]() -> std::optional<FileDenial> {
    if (answer.refused_by && answer.path == file.path) return answer.Denial();
    if (answer.result || answer.is_exception || named.is_open_to_reading) return std::nullopt;
    return judge_->Judge(file, intent);
  };
  const std::optional<FileDenial> denial = judge();
  if (!named.is_certain && (denial || !file.exists)) NoteExamined(file.path);
  if (denial) {
    FileAccess access = Describe(call, std::move(file.path), intent);
    access.is_certain = named.is_certain;
    if (suspects_) return Suspect(access, named.written);
    const bool routine =
        IsRoutine({named.written, access.path, intent, access.program, files_.home()}, *denial,
                  [&] { return tracee_->Arguments(); });
    for (uint64_t left = tracee_->repeats(); left > 0; --left)
      CORDON_TRY(routine ? files_.Probed(access, *denial) : files_.Denied(access, *denial));
    return llvm::Error::success();
  }
  if (answer.result.value_or(0) != 0) return llvm::Error::success();
  if (call.second) allowed_paths_.push_back(file.path);
  if (intent == Intent::kExecute && file.exists) {
    if (!started_ || tracee_ != &host_tracee_) return ExamineInterpreters(call, file.path);
    executing_[tracee_->thread()] = {&call, std::move(file.path)};
    return llvm::Error::success();
  }
  if (depth_ < FileAudit::kAll || intent == Intent::kLook || (!file.exists && !MayCreate(intent)))
    return llvm::Error::success();
  FileAccess access = Describe(call, std::move(file.path), intent);
  access.is_exception = answer.is_exception;
  return files_.Allowed(access);
}

// Without its loader or interpreter a program fails as if it were itself absent.
llvm::Error Observer::ExamineInterpreters(const PathCall& call, const std::string& program) {
  std::string current = program;
  for (int depth = 0; depth < kMaxInterpreters; ++depth) {
    const std::optional<std::string> name = view_->InterpreterOf(current);
    if (!name || !name->starts_with('/')) break;
    const std::optional<Lookup> file = view_->Find(*name, true, tracee_->thread());
    if (!file) break;
    const std::optional<FileDenial> denial = judge_->Judge(*file, Intent::kExecute);
    if (file->exists && !denial) {
      current = file->path;
      continue;
    }
    NoteExamined(file->path);
    if (!started_) missing_interpreter_ = *name;
    FileAccess access = Describe(call, file->path, Intent::kExecute);
    access.needed_by = program;
    if (depth_ < FileAudit::kDenied) break;
    if (denial) return suspects_ ? Suspect(access, *name) : files_.Denied(access, *denial);
    return started_ ? files_.Absent(access) : llvm::Error::success();
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
