#include "runtime-enforcer/monitor/leftovers/amender.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/guards.h"
#include "runtime-enforcer/monitor/leftovers/lost_work.h"
#include "runtime-enforcer/monitor/leftovers/set_id_sweep.h"
#include "runtime-enforcer/monitor/observe/path_calls.h"
#include "runtime-enforcer/sandbox/launch_spec.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr uint64_t kSetId = S_ISUID | S_ISGID;
constexpr uint64_t kCreating = O_CREAT | (O_TMPFILE & ~O_DIRECTORY);
constexpr uint32_t kUnchangedId = ~0U;
constexpr size_t kMaxNotedFiles = 100;

struct AmendedCall {
  enum class Kind { kChangeMode, kCreate, kOpen, kMakeFolder, kChangeOwner, kInMemory };
  std::string_view name;
  Kind kind;
  unsigned index =
      0;  // Of the mode, which follows an open's flags, or of the user before the group.
};

using CallKind = AmendedCall::Kind;
constexpr auto kAmendedCalls = std::to_array<AmendedCall>({
    {"chmod", CallKind::kChangeMode, 1},
    {"fchmod", CallKind::kChangeMode, 1},
    {"fchmodat", CallKind::kChangeMode, 2},
    {"fchmodat2", CallKind::kChangeMode, 2},
    {"creat", CallKind::kCreate, 1},
    {"mknod", CallKind::kCreate, 1},
    {"mknodat", CallKind::kCreate, 2},
    {"open", CallKind::kOpen, 2},
    {"openat", CallKind::kOpen, 3},
    {"mkdir", CallKind::kMakeFolder, 1},
    {"mkdirat", CallKind::kMakeFolder, 2},
    {"chown", CallKind::kChangeOwner, 1},
    {"lchown", CallKind::kChangeOwner, 1},
    {"fchown", CallKind::kChangeOwner, 1},
    {"fchownat", CallKind::kChangeOwner, 2},
    {"openat2", CallKind::kInMemory},
    {"io_uring_setup", CallKind::kInMemory},
});

const AmendedCall* FindAmendedCall(uint32_t number) {
  static const std::vector<const AmendedCall*> by_number = [] {
    std::vector<const AmendedCall*> calls(LastSyscallNumber(kHostArch) + 1);
    for (const AmendedCall& call : kAmendedCalls) {
      if (const std::optional<uint32_t> own = SyscallNumber(kHostArch, call.name))
        calls[*own] = &call;
    }
    return calls;
  }();
  return number < by_number.size() ? by_number[number] : nullptr;
}

// As root, tar makes a read-only folder with this mode, fills it, and only then gives it its own.
// User 0 in a sandbox lacks the capability that lets root do that.
constexpr uint64_t kUnfinishedFolder = S_IRUSR | S_IXUSR;

}  // namespace

InnerIds InnerIdsOf(const Policy& policy, InnerIds caller) {
  return policy.user ? InnerIds{policy.user->value.uid, policy.user->value.uid} : caller;
}

std::vector<SyscallRule> AmendingGuards(InnerIds ids) {
  std::vector<SyscallRule> guards;
  for (const auto& [name, kind, index] : kAmendedCalls) {
    const auto stop = [&, &name = name](const SharedCondition& condition) {
      guards.push_back({std::string(name), {Action::kTrace}, condition});
    };
    if (kind == CallKind::kInMemory) {
      stop(nullptr);
    } else if (kind <= CallKind::kOpen) {
      stop(AnyFlag(index, kSetId));
    } else if (ids.user == 0 && kind == CallKind::kMakeFolder) {
      stop(OneOf(index, {kUnfinishedFolder}, ACCESSPERMS));
    } else if (ids.user == 0) {
      stop(Negated(OneOf(index, {ids.user, kUnchangedId})));
      stop(Negated(OneOf(index + 1, {ids.group, kUnchangedId})));
    }
  }
  return guards;
}

Amender::Amender(InnerIds ids, const std::vector<MountStep>& steps, Tracee* guest)
    : ids_(ids), tracee_(guest != nullptr ? guest : &host_tracee_) {
  for (const MountStep& step : steps) {
    if (step.kind == MountStep::Kind::kBind && step.writable && step.layers.empty())
      writable_.push_back(step.source);
  }
}

llvm::Error Amender::Begin(LiveRun& run) {
  run_ = &run;
  ::clock_gettime(CLOCK_REALTIME_COARSE, &started_);  // The clock of files' times.
  return llvm::Error::success();
}

llvm::Error Amender::OnWorkloadReady(pid_t process) {
  view_.emplace(OpenRootOf(process, tracee_ == &host_tracee_ ? "" : kViewFolder));
  return llvm::Error::success();
}

// The path that the call seems to name. Empty if that is not known.
std::string Amender::TargetOf(const SyscallProbe& probe) {
  const auto opened = [&](uint64_t fd) {
    return tracee_->PathOf(static_cast<int>(fd)).value_or("");
  };
  const PathCall* const call = FindPathCall(probe.number);
  if (call == nullptr) return opened(probe.args[0]);
  std::string path = tracee_->ReadPath(probe.args[call->first.path]).value_or("");
  // That is how libc changes a file without following a link.
  llvm::StringRef rest = path;
  if (unsigned fd = 0; rest.consume_front("/proc/self/fd/") && !rest.getAsInteger(10, fd))
    return opened(fd);
  if (path.starts_with('/')) return path;
  const int folder = call->first.folder;
  const std::string start = opened(folder == kNoArgument ? AT_FDCWD : probe.args[folder]);
  return start.empty() || path.empty() ? start : ChildOf(start, path);
}

bool Amender::IsFolder(const std::string& path) const {
  const std::optional<Lookup> found =
      view_ && !path.empty() ? view_->Find(path, /*follow=*/true, tracee_->thread()) : std::nullopt;
  return found && view_->TypeOf(found->path) == S_IFDIR;
}

int64_t Amender::CallOf(pid_t thread) const {
  return tracee_ == &host_tracee_ ? enforcer::CallOf(thread) : tracee_->Identify().call;
}

void Amender::NoteSetId(const std::string& path, int64_t call) {
  if (set_id_files_.size() < kMaxNotedFiles) set_id_files_.emplace(Normalised(path), call);
}

int Amender::AmendMode(SyscallProbe& probe, uint64_t& mode, bool creates, Means means) {
  if ((mode & kSetId) == 0) return kProceed;
  std::string path = TargetOf(probe);
  if (!creates && IsFolder(path)) {
    must_search_ = true;  // Another thread could put a file in its place.
    if (means == Means::kRewrite) mode &= ~uint64_t{S_ISUID};
    if ((mode & S_ISUID) == 0) return kProceed;
  }
  NoteSetId(path, CallOf(tracee_->thread()));
  mode &= ~kSetId;
  return means == Means::kRewrite ? kProceed : EPERM;
}

int Amender::AmendOwner(uint64_t& user, uint64_t& group, Means means) {
  bool is_foreign = false;
  for (const auto& [id, own] : {std::pair{&user, ids_.user}, {&group, ids_.group}}) {
    if (const auto asked = static_cast<uint32_t>(*id); asked == own || asked == kUnchangedId)
      continue;
    *id = kUnchangedId;
    is_foreign = true;
  }
  kept_owner_ = kept_owner_ || is_foreign;
  return is_foreign && means == Means::kAnswerOnly ? 0 : kProceed;
}

int Amender::CheckOpenHow(const SyscallProbe& probe) {
  open_how how{};
  if (!tracee_->Read(probe.args[2], {reinterpret_cast<char*>(&how), sizeof how}) ||
      (how.mode & kSetId) == 0)
    return kProceed;
  NoteSetId(TargetOf(probe), CallOf(tracee_->thread()));
  return EPERM;
}

int Amender::Amend(pid_t thread, SyscallProbe& probe, Means means) {
  if (ChangesMark(probe, tracee_ == &host_tracee_ ? MarkLimit::kLinux : MarkLimit::kGvisor))
    return CallOf(thread) == 0 ? kProceed : EPERM;
  const AmendedCall* const call = FindAmendedCall(probe.number);
  if (call == nullptr) return kProceed;
  tracee_->Choose(thread);
  uint64_t& value = probe.args.at(call->index);
  switch (call->kind) {
    case CallKind::kOpen:
      if ((probe.args.at(call->index - 1) & kCreating) == 0) return kProceed;
      [[fallthrough]];
    case CallKind::kCreate:
    case CallKind::kChangeMode:
      return AmendMode(probe, value, call->kind != CallKind::kChangeMode, means);
    case CallKind::kMakeFolder:
      if (ids_.user == 0 && (value & ACCESSPERMS) == kUnfinishedFolder) value |= S_IWUSR;
      return kProceed;
    case CallKind::kChangeOwner:
      return ids_.user == 0 ? AmendOwner(value, probe.args.at(call->index + 1), means) : kProceed;
    case CallKind::kInMemory:
      break;
  }
  must_search_ = true;
  return probe.number == SYS_openat2 ? CheckOpenHow(probe) : kProceed;
}

llvm::Error Amender::Finish(audit::RunEnd& /*end*/) {
  view_.reset();
  if (must_search_ && !writable_.empty()) {
    CORDON_ASSIGN(std::vector<std::string> found, SweepSetIdFiles(writable_, started_));
    for (std::string& path : found) NoteSetId(path, 0);
  }
  for (const auto& [path, call] : set_id_files_) {
    CORDON_TRY(run_->Journal({.kind = audit::EventKind::kFile,
                              .basis = audit::Basis::kClaimed,
                              .target = path,
                              .details = {{"change", std::string("set-id-withheld")}},
                              .call = call}));
  }
  return llvm::Error::success();
}

std::string Amender::Summary() const {
  std::string text;
  if (!set_id_files_.empty()) {
    const auto paths = llvm::make_first_range(set_id_files_);
    text +=
        "cordon: a run cannot make a set-user-id or set-group-id file; the bit was withheld from " +
        NameSome({paths.begin(), paths.end()}) + "\n";
  }
  if (kept_owner_)
    text += "cordon: files that were to go to another user or group are still yours\n";
  return text;
}

}  // namespace cordon::enforcer
