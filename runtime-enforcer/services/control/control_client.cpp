#include "runtime-enforcer/services/control/control_client.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>
#include <tuple>

#include "audit/store/layout.h"
#include "runtime-enforcer/protocols/control_socket.h"
#include "support/accounts.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr std::chrono::seconds kReplyLimit{10};
constexpr std::chrono::minutes kRecordLimit{5};  // An overlay's changes are hashed first.
constexpr time_t kStaleSeconds = 60;             // Far longer than from bind to listen.

}  // namespace

llvm::Expected<LiveRuns> LiveRuns::Find(Which which) {
  CORDON_ASSIGN(const std::string store, audit::StoreLocation());
  const std::string folder = which == Which::kAll ? ControlFolder(store) : CallsFolder(store);
  LiveRuns runs;
  runs.folder_.Reset(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!runs.folder_ && errno == ENOENT) return runs;
  if (!runs.folder_) return SysError("open", folder);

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

bool LiveRuns::Send(Wire& wire, const std::string& verb, const Fields& arguments) const {
  Fields request = {std::string(kControlVersion), verb,
                    OwnAccount().value_or(Account{"user"}).name};
  request.insert(request.end(), arguments.begin(), arguments.end());
  return wire.SendWith(request, std::array{folder_.get()}) && wire.Flush(kReplyLimit);
}

llvm::Error LiveRuns::Unanswered(const std::string& run) const {
  return MakeError("run " + Printable(run) +
                   (IsRunning(run) || errno == EAGAIN
                        ? " does not answer; if it is suspended, it acts when it is resumed"
                        : " has ended"));
}

llvm::Expected<Wire> LiveRuns::Open(const std::string& run, const std::string& verb,
                                    const Fields& arguments) const {
  Wire wire(Connect(run), kMaxControlMessageBytes);
  if (!Send(wire, verb, arguments)) return Unanswered(run);
  return wire;
}

llvm::Expected<Fields> LiveRuns::Exchange(Wire& wire, const std::string& run,
                                          const std::string& verb, const Fields& arguments) const {
  std::optional<Fields> reply =
      Send(wire, verb, arguments) ? wire.Await(kReplyLimit) : std::nullopt;
  if (!reply || reply->empty()) return Unanswered(run);
  if (reply->front() != "ok") return MakeError(reply->back());
  reply->erase(reply->begin());
  return std::move(*reply);
}

llvm::Expected<Fields> LiveRuns::Call(const std::string& run, const std::string& verb,
                                      const Fields& arguments) const {
  Wire wire(Connect(run), kMaxControlMessageBytes);
  return Exchange(wire, run, verb, arguments);
}

llvm::Expected<std::vector<ApprovalRequest>> LiveRuns::Waiting(const std::string& run) const {
  CORDON_ASSIGN(const Fields reply, Call(run, "list"));
  std::vector<ApprovalRequest> requests;
  FieldReader reader(reply);
  while (reader.ok() && !reader.done()) requests.push_back(ApprovalRequest::Read(reader));
  if (!reader.ok()) return MakeError("cannot read the reply of run " + Printable(run));
  return requests;
}

llvm::Error LiveRuns::Stop(const std::string& run) const {
  Wire wire(Connect(run), kMaxControlMessageBytes);
  CORDON_TRY(Exchange(wire, run, "stop", {}).takeError());
  wire.Await(kRecordLimit);
  if (wire.broken()) return llvm::Error::success();
  return MakeError("run " + Printable(run) + " was told to stop, but has not written its record");
}

}  // namespace cordon::enforcer
