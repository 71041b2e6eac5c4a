#include "runtime-enforcer/services/control/control_client.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <tuple>

#include "audit/store/layout.h"
#include "runtime-enforcer/protocols/control_socket.h"
#include "support/accounts.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr std::chrono::minutes kRecordLimit{5};  // An overlay's changes are hashed first.
constexpr time_t kStaleSeconds = 60;  // Far longer than the time between bind and listen.

}  // namespace

llvm::Expected<LiveRuns> LiveRuns::Unlisted(Which which) {
  CORDON_ASSIGN(const std::string store, audit::StoreLocation());
  LiveRuns runs;
  runs.path_ = which == Which::kAll ? ControlFolder(store) : CallsFolder(store);
  runs.folder_.Reset(::open(runs.path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!runs.folder_ && errno != ENOENT) return SysError("open", runs.path_);
  return runs;
}

llvm::Expected<LiveRuns> LiveRuns::Find(Which which) {
  CORDON_ASSIGN(LiveRuns runs, Unlisted(which));
  if (!runs.folder_) return runs;
  const std::string folder = runs.path_;

  std::vector<std::tuple<time_t, int64_t, std::string>> found;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string id = entry.path().filename();
    struct stat status;
    if (::fstatat(runs.folder_.get(), id.c_str(), &status, 0) != 0 || !S_ISSOCK(status.st_mode)) {
      continue;
    }
    // A suspended monitor's queue may be full.
    if (runs.Connect(id) || errno == EAGAIN) {
      found.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, id);
    } else if (errno == ECONNREFUSED && status.st_mtime + kStaleSeconds < std::time(nullptr)) {
      ::unlinkat(runs.folder_.get(), id.c_str(), 0);  // Its monitor was killed.
    }
  }
  if (error) return SysError("list", folder, error.value());
  std::ranges::sort(found);
  for (const auto& [seconds, nanoseconds, id] : found) runs.ids_.push_back(id);
  return runs;
}

llvm::Expected<std::string> LiveRuns::Choose(const std::string& word) const {
  if (ids_.empty()) return MakeError("nothing is running from this store");
  if (word == "last") return ids_.back();
  std::vector<std::string> matches = ids_;
  std::erase_if(matches, [&](const auto& id) { return word.empty() || !id.starts_with(word); });
  if (matches.size() == 1) return matches.front();
  std::string message = matches.empty() ? "no run that is still going has the id " + Quoted(word)
                                        : "several runs' ids start with " + Quoted(word);
  message += "; these are running:";
  for (const std::string& id : matches.empty() ? ids_ : matches) message += " " + Printable(id);
  return MakeError(message);
}

UniqueFd LiveRuns::Connect(const std::string& run) const {
  UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_un address = ControlAddress(folder_.get(), run);
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return {};
  }
  return socket;
}

control::Hello LiveRuns::OwnHello() {
  return {.user = OwnAccount().value_or(Account{"user"}).name};
}

llvm::Error LiveRuns::Unanswered(const std::string& run) const {
  return MakeError("run " + Printable(run) +
                   (IsRunning(run) || errno == EAGAIN
                        ? " does not answer; if it is suspended, it acts when it is resumed"
                        : " has ended"));
}

// A monitor that cannot even read Hello hangs up, and goes on listening.
llvm::Error LiveRuns::HungUp(const std::string& run, const RawChannel& channel,
                             const std::string& what) const {
  if (channel.garbled()) return MakeError(control::kOtherVersion);
  return MakeError("run " + Printable(run) + " " + what +
                   (IsRunning(run) ? ", or another version of Cordon started it" : ""));
}

llvm::Expected<control::Reply> LiveRuns::AwaitReply(control::ClientEnd& channel,
                                                    const std::string& run,
                                                    std::chrono::milliseconds limit) const {
  std::optional<control::Reply> reply = channel.Await(limit);
  if (!reply) return channel.broken() ? HungUp(run, channel, "has ended") : Unanswered(run);
  if (const auto* const refused = std::get_if<control::Refused>(&*reply))
    return MakeError(refused->reason);
  return std::move(*reply);
}

llvm::Expected<std::vector<ApprovalRequest>> LiveRuns::Waiting(const std::string& run) const {
  CORDON_ASSIGN(control::Waiting reply, Call<control::Waiting>(run, control::List{}));
  return std::move(reply.requests);
}

llvm::Error LiveRuns::Stop(const std::string& run) const {
  CORDON_ASSIGN(auto channel, Open<control::ClientEnd>(run, control::Stop{}));
  CORDON_TRY(AwaitReply(channel, run).takeError());
  channel.Await(kRecordLimit);
  if (channel.broken()) return llvm::Error::success();
  return MakeError("run " + Printable(run) + " was told to stop, but has not written its record");
}

}  // namespace cordon::enforcer
