#include "runtime-enforcer/monitor/covers/opens_under_way.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/monitor/observe/path_calls.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

// The kernel shows the call of a thread that sleeps or is stopped, and not of one that runs.
bool HasLeftItsCall(pid_t thread) {
  const std::string task = "/proc/" + std::to_string(thread);
  const std::optional<std::string> status = ToOptional(ReadFile(task + "/stat", 4096));
  if (!status) return ::kill(thread, 0) != 0 && errno == ESRCH;
  const llvm::StringRef state = llvm::StringRef(*status).rsplit(") ").second.take_front();
  if (state == "t" || state == "Z") return true;
  // Its next call is waiting at the listener, and has not begun.
  if (llvm::StringRef(ToOptional(ReadFile(task + "/wchan", 256)).value_or("")).contains("seccomp"))
    return true;
  const std::string call = ToOptional(ReadFile(task + "/syscall", 256)).value_or("");
  int number = 0;
  return !llvm::StringRef(call).consumeInteger(10, number) &&
         (number < 0 || FindPathCall(number) == nullptr);
}

}  // namespace

void OpensUnderWay::Note(pid_t thread) {
  Open open;
  open.start.Note();
  newest_ = thread;
  if (opens_.insert_or_assign(thread, std::move(open)).second && opens_.size() % 256 == 0)
    ForgetOld();
}

bool OpensUnderWay::MayGoUnseen() const {
  return std::ranges::any_of(opens_, [](const auto& each) {
    return !each.second.cannot_close && each.second.start.MayBeUnderWay();
  });
}

void OpensUnderWay::ForgetOld() {
  std::erase_if(opens_, [](const auto& each) { return !each.second.start.MayBeUnderWay(); });
}

void OpensUnderWay::Settle() {
  constexpr int kTries = 10;
  ForgetOld();
  for (int tries = 0; tries < kTries && MayGoUnseen(); ++tries) {
    if (tries > 0) ::usleep(1);
    std::erase_if(opens_, [](const auto& each) { return HasLeftItsCall(each.first); });
  }
}

void OpensUnderWay::NoteHiddenFile(time_t changed) {
  constexpr time_t kSecondsWatched = 60;
  watches_until_ = std::max(watches_until_, changed + kSecondsWatched);
}

bool OpensUnderWay::IsWatching() const { return std::time(nullptr) < watches_until_; }

bool OpensUnderWay::Watch(pid_t thread, llvm::function_ref<bool()> has_own_descriptors) {
  if (std::exchange(newest_, 0) != thread || !IsWatching()) return false;
  Open& open = opens_[thread];
  open.is_watched = true;
  open.cannot_close = has_own_descriptors();
  return true;
}

void OpensUnderWay::NoteCover(const MountStep& cover) {
  ForgetOld();
  for (auto& [thread, open] : opens_) {
    if (open.is_watched) open.covers.push_back(cover);
  }
}

std::vector<MountStep> OpensUnderWay::Forget(pid_t thread) {
  auto open = opens_.extract(thread);
  return open ? std::move(open.mapped().covers) : std::vector<MountStep>();
}

}  // namespace cordon::enforcer
