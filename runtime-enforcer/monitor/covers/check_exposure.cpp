// The part of LiveCovers that ends the run if the workload may have reached a file of the host's
// before its cover did.
#include <sys/inotify.h>

#include "runtime-enforcer/monitor/covers/live_covers.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {

// Placing a cover takes a millisecond or more, in which the owner's editor or git often opens the
// file. Once the workload's calls are known to be over, no such open can be the workload's.
llvm::Error LiveCovers::SettleCalls() {
  if (!std::exchange(has_bare_file_, false) || by_ != FileAccessBy::kWorkload)
    return llvm::Error::success();
  OpensUnderWay left = calls_.opens;
  left.Settle();
  CORDON_TRY(ReadEvents());  // What those calls caused.
  calls_.opens = std::move(left);
  return llvm::Error::success();
}

void LiveCovers::Lend(const MountStep& cover) {
  lent_.try_emplace(names_->OnHost(cover.target), Lent{.cover = cover});
}

// A workload that keeps the file open could read what the host puts in it later.
llvm::Error LiveCovers::OnLent(const std::string& on_host, uint32_t mask) {
  const auto found = lent_.find(on_host);
  if (found == lent_.end()) return llvm::Error::success();
  Lent& lent = found->second;
  lent.history.Note(mask);
  if ((mask & IN_CLOSE_WRITE) == 0) return llvm::Error::success();
  const auto done = lent_.extract(found);
  if (by_ != FileAccessBy::kWorkload ||
      (lent.history.opens <= 1 && !IsHeld(*view_, on_host, Holding::kAtAll)))
    return llvm::Error::success();
  return Alarm(lent.cover, "the workload had created it and kept it open, so it may have read it");
}

llvm::Error LiveCovers::CheckExposure(const Late& late) {
  if (by_ == FileAccessBy::kPorter || !has_started_) return llvm::Error::success();
  const MountStep& cover = late.cover;
  const std::string on_host = names_->OnHost(cover.target);
  const auto told = histories_.find(on_host);
  const BareHistory history = told == histories_.end() ? BareHistory() : told->second;
  const auto is_held = [&](Holding how) {
    return by_ == FileAccessBy::kWorkload && !ended_ && IsHeld(*view_, on_host, how);
  };
  if (cover.Hides()) {
    // If reads are not stopped, the workload could have flooded the queue to hide its read.
    // gVisor's file server opens a file more than once to create it.
    const bool is_being_made = by_ == FileAccessBy::kGofer && history.is_lent &&
                               history.creations == 1 && !history.WasWritten();
    const bool was_read =
        (history.WorkloadMayHaveRead() && !is_being_made) || (lost_history_ && !calls_.sees_reads);
    if ((!cover.is_folder && was_read) || is_held(Holding::kToRead))
      return AlarmUnlessTracked(cover);
    calls_.opens.NoteCover(cover);
    return llvm::Error::success();
  }
  if (!can_protect_ && !ended_ && late.replaces)
    return Alarm(cover, "a new cover would not hold against a workload that has sys_admin");
  // If writes are not stopped, a new name may be the workload's own. The summary lists it.
  if (calls_.sees_writes ? !calls_.write.MayBeUnderWay() : !late.replaces)
    return llvm::Error::success();
  bool was_replaced = late.replaces && calls_.refused[cover.target].MayBeUnderWay();
  if (was_replaced && GitFileOf(cover) == GitFile::kConfig) {
    const std::string& before = calls_.configs[cover.target];
    was_replaced =
        !git().OfConfig(on_host, before, ReadPlainFile(on_host).value_or(before)).empty();
  }
  if (!was_replaced && !history.WasWritten() && !is_held(Holding::kToWrite))
    return llvm::Error::success();
  return Alarm(cover,
               "it was changed before its cover was in place, perhaps by the workload; check it");
}

llvm::Error LiveCovers::OnReturned(pid_t thread, bool failed) {
  if (!failed) CORDON_TRY(CatchUp());
  for (const MountStep& cover : calls_.opens.Forget(thread)) {
    if (!failed && IsHeld(*view_, names_->OnHost(cover.target), Holding::kToRead))
      CORDON_TRY(AlarmUnlessTracked(cover));
  }
  return llvm::Error::success();
}

// Only for a file under suspicion, because inotify reports this read too.
llvm::Error LiveCovers::AlarmUnlessTracked(const MountStep& cover) {
  if (cover.ShowsContent() && ReadPlainFile(names_->OnHost(cover.target)) == cover.source)
    return llvm::Error::success();
  return Alarm(cover,
               "it was opened before its cover was in place, so the workload may have read it");
}

llvm::Error LiveCovers::Alarm(const MountStep& cover, const std::string& what) {
  CORDON_TRY(Journal(cover, "exposed", audit::EventVerdict::kKill));
  return At(cover.origin, MakeError(Quoted(names_->OnHost(cover.target)) +
                                    " changed on the host, and " + what + "; the run was ended"));
}

}  // namespace cordon::enforcer
