#include "runtime-enforcer/levels/microvm/guest_service.h"

#include <sys/stat.h>

#include "runtime-enforcer/admission/program_digest.h"
#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "support/files.h"
#include "support/folders.h"

namespace cordon::enforcer {
namespace {

using audit::OutcomeKind;

constexpr int kLongestStartSeconds = 120;
// An uncompromised guest folds its event floods long before this limit.
constexpr uint64_t kMaxJournalledBytes = uint64_t{1} << 30;
constexpr uint64_t kBytesOfALine = 220;
constexpr size_t kMaxQuestions = 4096;

}  // namespace

GuestService::GuestService(Parts parts)
    : parts_(std::move(parts)),
      porter_(std::move(parts_.porter), 2 * vm::kMaxGuestMessageBytes),
      suspects_(parts_.steps, parts_.advisor,
                [this](const audit::Event& event) { return Journal(event); }),
      seconds_waited_(parts_.machine.seconds_booting()) {
  if (parts_.disk) disk_hits_.emplace("disk", audit::EventVerdict::kDeny, *parts_.disk);
}

void GuestService::Join(Session& session, std::function<llvm::Error()> start_clock) {
  session_ = &session;
  start_clock_ = std::move(start_clock);
}

llvm::Error GuestService::Begin(LiveRun& run) {
  porter_.Attach(session_->loop(), [this](vm::Packet& packet) { return Take(packet); });
  VmmProcess& vmm = parts_.machine.process();
  run.Watch(vmm.console(), POLLIN, [&run, &vmm] {
    if (!vmm.ReadConsole()) run.Unwatch(vmm.console());
    return llvm::Error::success();
  });
  // Once the guest has connected, the porter notices the VMM's exit instead, after the guest's last
  // messages.
  run.Watch(vmm.channel(), POLLIN, [this, &run, &vmm] {
    run.Unwatch(vmm.channel());
    if (stage_ < Stage::kRunning) {
      failure_ = "the virtual machine stopped before the command started";
      run.End({OutcomeKind::kError, kExitCannotGoOn});
    }
    return llvm::Error::success();
  });
  run.Every(std::chrono::seconds(1), [this] { return CheckPatience(); });
  return llvm::Error::success();
}

// Counts ticks, so that time during which the monitor was stopped does not count against the guest.
llvm::Error GuestService::CheckPatience() {
  if (stage_ >= Stage::kRunning || ++seconds_waited_ < kLongestStartSeconds)
    return llvm::Error::success();
  failure_ = "the guest did not start in " + std::to_string(kLongestStartSeconds) + " s";
  session_->End({OutcomeKind::kError, kExitCannotGoOn});
  return llvm::Error::success();
}

llvm::Error GuestService::OnWorkloadReady(pid_t process) {
  const std::string path = "/proc/" + std::to_string(process) + "/root";
  view_.Reset(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  return view_ ? llvm::Error::success() : SysError("open", "the sandbox's root");
}

llvm::Error GuestService::On(vm::Booted /*booted*/) {
  return porter_.Post(vm::Orders{std::move(parts_.order)});
}

// The digest of the file that the porter will serve. Empty if it cannot be read.
std::string GuestService::DigestOf(const std::string& path) const {
  const std::string whole = path.starts_with('/') ? path : parts_.workdir + "/" + path;
  const auto open = [&](uint64_t flags) {
    UniqueFd file = OpenStrictly(view_.get(), whole.c_str(), flags, RESOLVE_IN_ROOT);
    struct stat status;
    return ::fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) ? std::move(file)
                                                                        : UniqueFd();
  };
  const UniqueFd file = open(O_PATH) ? open(O_RDONLY | O_NONBLOCK | O_NOCTTY) : UniqueFd();
  return ToOptional(ProgramDigest(file.get(), path)).value_or("");
}

llvm::Error GuestService::On(const vm::Ready& ready) {
  executable_ = ready.executable;
  if (executable_ && !parts_.machine.has_image()) executable_->digest = DigestOf(executable_->path);
  view_.Reset();
  const bool on_standby = session_->is_on_standby();
  CORDON_TRY(on_standby ? session_->WhenInUse([this] { return porter_.Post(vm::StartClock{}); })
                        : start_clock_());
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return porter_.Post(vm::Go{now / std::chrono::nanoseconds(1), on_standby});
}

llvm::Error GuestService::Journal(audit::Event event) {
  event.basis = audit::Basis::kGuest;
  if (event.count > 0) journalled_bytes_ += kBytesOfALine + Pack(event).size();
  if (journalled_bytes_ > kMaxJournalledBytes)
    return MakeError("the guest reported more than 1 GiB of events, so it was ended");
  return session_->Journal(event);
}

llvm::Error GuestService::On(const SuspectAccess& suspect) {
  if (auto* const watcher = FindService<ConnectionWatcher>(*session_);
      watcher != nullptr && !suspect.endpoint.empty()) {
    watcher->OnConnecting(suspect.endpoint, {suspect.program, suspect.pid, suspect.call});
  }
  return suspects_.Record(suspect);
}

llvm::Error GuestService::On(const vm::Asked& asked) {
  if (questions_ >= kMaxQuestions) return porter_.Post(vm::Answer{asked.id, false});
  ++questions_;
  return session_->Ask({asked.call, [this, id = asked.id](bool allow) {
                          --questions_;
                          return porter_.Post(vm::Answer{id, allow});
                        }});
}

llvm::Error GuestService::AskHolder(const SocketQuestion& question) {
  return stage_ == Stage::kRunning ? porter_.Post(question) : on_holder({question.ticket});
}

llvm::Error GuestService::Pause(int archive, bool only_news, Sent sent) {
  if (stage_ != Stage::kRunning) return sent("the guest is not running");
  transfer_ = {archive, std::move(sent)};
  return porter_.Post(vm::SendFiles{only_news});
}

// The guest's memory holds the files. Their listing may take as much again.
llvm::Error GuestService::On(const vm::FilesPart& part) {
  if (!transfer_ || transfer_->bytes > 2 * memory_bytes()) return vm::kFromPorter.Violation();
  transfer_->bytes += part.bytes.size();
  if (transfer_->failure.empty())
    transfer_->failure = llvm::toString(WriteAll(transfer_->archive, part.bytes, "the store"));
  return llvm::Error::success();
}

llvm::Error GuestService::On(const vm::FilesSent& sent) {
  const std::optional<Transfer> done = std::exchange(transfer_, std::nullopt);
  if (!done) return vm::kFromPorter.Violation();
  if (finishing_) return llvm::Error::success();
  return done->sent(done->failure.empty() ? sent.failure : done->failure);
}

llvm::Error GuestService::On(vm::Ended& ended) {
  ended_ = std::move(ended);
  return llvm::Error::success();
}

llvm::Error GuestService::On(vm::DiskFull /*full*/) {
  return disk_hits_ ? disk_hits_->Add(*session_, 1, {.call = SoleCallOf(*session_)})
                    : vm::kFromPorter.Violation();
}

llvm::Error GuestService::On(vm::Failed& failed) {
  failure_ = std::move(failed.message);
  return llvm::Error::success();
}

llvm::Error GuestService::Take(vm::Packet& packet) {
  const bool too_late_to_start = finishing_ && stage_ < Stage::kRunning;
  if (too_late_to_start && !vm::IsOneOf<vm::Ended, vm::DiskFull, vm::Failed>(packet))
    return llvm::Error::success();
  return vm::kFromPorter.Dispatch(stage_, packet, [this](auto& message) { return On(message); });
}

llvm::Error GuestService::Finish(audit::RunEnd& end) {
  view_.Reset();
  end.executable = executable_;
  end.resources = {};
  // The porter has exited, so this loop ends.
  llvm::Error error = llvm::Error::success();
  finishing_ = true;
  while (!error && !porter_.closed()) {
    llvm::Expected<bool> came = porter_.Receive();
    error = came.takeError();
    if (came && !*came) break;
  }
  if (!failure_.empty()) failure_ += parts_.machine.PostMortem(stage_ >= Stage::kRunning);
  parts_.machine.process().End();
  CORDON_TRY(std::move(error));
  CORDON_TRY(suspects_.Flush());
  if (disk_hits_) CORDON_TRY(disk_hits_->Flush(*session_));

  audit::Outcome& outcome = end.outcome;
  if (stage_ == Stage::kEnded) end.resources = ended_.resources;
  const bool by_porter = outcome.kind == OutcomeKind::kExited;
  if (by_porter && outcome.status == 0 && stage_ == Stage::kEnded) {
    outcome = ended_.outcome;
  } else if (!failure_.empty() && (by_porter || outcome.message.empty())) {
    outcome = {OutcomeKind::kError, kExitCannotGoOn, {}, failure_};
  } else if (by_porter) {
    return MakeError("the reader of the guest's channel ended before the guest did");
  }
  return llvm::Error::success();
}

std::string GuestService::Summary() const {
  return suspects_.Summary() + ended_.summary +
         (disk_hits_ ? disk_hits_->Summary("refused", "write", "writes") : "");
}

}  // namespace cordon::enforcer
