// The requests that change nothing.
#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "runtime-enforcer/inside/call_server/files/requests.h"
#include "runtime-enforcer/protocols/files/plain_calls.h"
#include "runtime-enforcer/protocols/files/tree_reader.h"

namespace cordon::enforcer::files {
namespace {

constexpr timespec kLockPause{0, 2'000'000};
constexpr int kMaxLockTries = 5000;

// Reports its own failure.
UniqueFd OpenToRead(HostLink& host, const std::string& path, struct stat& found) {
  UniqueFd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file || ::fstat(file.get(), &found) != 0) {
    host.Fail(Failure::Step::kRead, errno);
  } else if (S_ISDIR(found.st_mode)) {
    host.Fail(Failure::Step::kRead, EISDIR);
  } else if (!S_ISREG(found.st_mode)) {
    host.Fail(Failure::Step::kNotRegular, EINVAL);
  } else {
    return file;
  }
  return {};
}

// How many bytes hold the first `lines` lines. It counts `lines` down by those that ended.
size_t TakeLines(std::string_view bytes, uint64_t& lines) {
  size_t taken = 0;
  for (; lines > 0; --lines) {
    const size_t end = bytes.find('\n', taken);
    if (end == std::string_view::npos) return bytes.size();
    taken = end + 1;
  }
  return taken;
}

bool SendContent(HostLink& host, int file, const struct stat& found, const Read& request) {
  using Step = Failure::Step;
  const auto fail = [&](Step step, int error) {
    host.Fail(step, error);
    return false;
  };
  const auto size = static_cast<uint64_t>(found.st_size);
  uint64_t lines_to_skip = request.counts_lines ? request.offset : 0;
  if (!request.counts_lines) {
    const uint64_t rest = size - std::min(size, request.offset);
    if (!request.truncates && std::min(rest, request.limit) > request.max_bytes)
      return fail(Step::kTooLarge, EFBIG);
  }
  host.Send(Placed{PlaceOf(file)});
  host.Send(Entry{StatusOf(found)});
  if (!request.counts_lines && request.offset > 0) {
    if (size > 0 && request.offset >= size) return false;
    if (::lseek(file, static_cast<off_t>(request.offset), SEEK_SET) < 0)
      return fail(Step::kRead, errno);
  }
  uint64_t wanted = request.limit;
  uint64_t room = request.max_bytes;
  // A smaller buffer makes a small file's read faster.
  for (size_t most = std::min<uint64_t>(size + 4096, kDataBytes); !host.host_has_gone();
       most = kDataBytes) {
    std::optional<std::string> bytes = ReadUpTo(file, most);
    if (!bytes) return fail(Step::kRead, errno);
    const bool is_end = bytes->size() < most;
    bytes->erase(0, TakeLines(*bytes, lines_to_skip));
    size_t taken = std::min<uint64_t>(bytes->size(), wanted);
    if (request.counts_lines) {
      taken = TakeLines(*bytes, wanted);
    } else {
      wanted -= taken;
    }
    if (taken > room && !request.truncates) return fail(Step::kTooLarge, EFBIG);
    taken = std::min<uint64_t>(taken, room);
    room -= taken;
    const bool has_more = taken < bytes->size();
    bytes->resize(taken);
    if (taken > 0) host.Send(Data{std::move(*bytes)});
    if (has_more || is_end) return has_more;
  }
  return false;
}

// Whether `path` still names the file. An edit that held the lock before may have replaced it.
bool IsStillAt(const std::string& path, const struct stat& found) {
  struct stat now;
  return ::stat(path.c_str(), &now) == 0 && now.st_dev == found.st_dev &&
         now.st_ino == found.st_ino;
}

}  // namespace

std::string PlaceOf(int fd) {
  std::string place = ReadLinkText(AT_FDCWD, "/proc/self/fd/" + std::to_string(fd)).value_or("");
  return place.starts_with('/') ? place : "";
}

bool Serve(HostLink& host, const Read& request) {
  struct stat found;
  const UniqueFd file = OpenToRead(host, request.path, found);
  return file && SendContent(host, file.get(), found, request);
}

bool Serve(HostLink& host, const Hold& request) {
  static UniqueFd held;
  struct stat found;
  for (int tries = 0; tries < kMaxLockTries; ++tries) {
    if (!held) held = OpenToRead(host, request.path, found);
    if (!held) return false;
    // Where there are no locks, an edit is still better than none.
    if (::flock(held.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      ::nanosleep(&kLockPause, nullptr);
    } else if (::fstat(held.get(), &found) == 0 && IsStillAt(request.path, found)) {
      return SendContent(host, held.get(), found, {});
    } else {
      held.Reset();
    }
  }
  host.Fail(Failure::Step::kLock, EWOULDBLOCK);
  return false;
}

void Serve(HostLink& host, const List& request) {
  const UniqueFd folder(::open(request.path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::optional<std::vector<Name>> names = folder ? ReadNames(folder.get()) : std::nullopt;
  if (!names) return host.Fail(Failure::Step::kList, errno);
  for (const Name& name : *names) {
    std::optional<FileStatus> status = Examine(folder.get(), name.text, /*follows_link=*/false);
    if (!status && errno == ENOENT) continue;
    // A hidden file is listed, though a look at it may be refused.
    if (!status) status = StatusOf({.st_mode = static_cast<mode_t>(DTTOIF(name.type))});
    status->name = name.text;
    host.Send(Entry{std::move(*status)});
  }
}

void Serve(HostLink& host, const Stat& request) {
  std::optional<FileStatus> status = Examine(AT_FDCWD, request.path, request.follows_link);
  if (!status) return host.Fail(Failure::Step::kFind, errno);
  host.Send(Entry{std::move(*status)});
}

void Serve(HostLink& host, const SendTree& request) {
  TreeReader reader(AT_FDCWD, request);
  std::optional<TreeMessage> message = reader.Next();
  if (std::holds_alternative<Entry>(*message)) {
    const int flags = O_PATH | O_CLOEXEC | (request.follows_link ? 0 : O_NOFOLLOW);
    host.Send(Placed{PlaceOf(UniqueFd(::open(request.path.c_str(), flags)).get())});
  }
  for (; message && !host.host_has_gone(); message = reader.Next())
    std::visit([&](auto& each) { host.Send(std::move(each)); }, *message);
}

}  // namespace cordon::enforcer::files
