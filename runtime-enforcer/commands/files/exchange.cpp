#include "runtime-enforcer/commands/files/exchange.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "support/text.h"

namespace cordon::enforcer::files {
namespace {

constexpr size_t kMaxListedFailures = 100;
constexpr int kMaxErrno = 4095;

bool IsSoundText(const std::string& text) {
  return text.size() <= kMaxPathBytes && text.find('\0') == std::string::npos;
}

bool IsSound(const Entry& entry) {
  const FileStatus& status = entry.status;
  const bool has_no_content = entry.data.is_last && entry.data.bytes.empty();
  return IsSoundText(status.name) && IsSoundText(status.link) && status.mode <= ALLPERMS &&
         status.name.find('/') == std::string::npos && status.name != "." && status.name != ".." &&
         status.size <= INT64_MAX && status.modified_nanoseconds < 1'000'000'000 &&
         (status.type == FileType::kFile || (has_no_content && !entry.may_be_linked));
}
bool IsSound(const Data& data) { return data.is_last || !data.bytes.empty(); }
bool IsSound(const Failure& failure) {
  return IsSoundText(failure.path) &&
         (failure.is_note() || (failure.error > 0 && failure.error <= kMaxErrno));
}
bool IsSound(const Placed& placed) {
  return placed.path.empty() || (IsSoundText(placed.path) && placed.path.starts_with('/'));
}
bool IsSound(Stored stored) { return stored.error >= 0 && stored.error <= kMaxErrno; }
bool IsSound(Leave /*leave*/) { return true; }
bool IsSound(Done /*done*/) { return true; }

std::string Describe(const Failure& failure, const std::string& path) {
  using Step = Failure::Step;
  const auto cannot = [&](const char* verb) {
    return llvm::toString(SysError(verb, path, failure.error));
  };
  switch (failure.step) {
    case Step::kFind:
      return cannot("find");
    case Step::kRead:
      return cannot("read");
    case Step::kWrite:
      return cannot("write");
    case Step::kList:
      return cannot("list");
    case Step::kMakeFolder:
      return cannot("make the folder");
    case Step::kMakeLink:
      return cannot("make the link");
    case Step::kRemove:
      return cannot("remove");
    case Step::kRename:
      return cannot("rename");
    case Step::kLock:
      return "cannot edit " + Quoted(path) + ": another process keeps it locked";
    case Step::kNotRegular:
      return Quoted(path) + " is not a regular file";
    case Step::kTooLarge:
      return "cannot read " + Quoted(path) + ": it is larger than the limit for this operation";
    case Step::kTooDeep:
      return Quoted(path) + " is more than " + std::to_string(kMaxDepth) + " folders or " +
             std::to_string(kMaxPathBytes) + " bytes deep";
    case Step::kSpecial:
      return "left out " + Quoted(path) + ", which is a device, a pipe or a socket";
    case Step::kHidden:
      return "left out " + Quoted(path) + ", which the policy hides";
    case Step::kDestination:
      break;
  }
  return "left out " + Quoted(path) + ", which is the destination";
}

}  // namespace

void Exchange::Receive(std::string_view bytes) {
  if (state_ != State::kGoing) return;
  incoming_ += bytes;
  std::string_view rest = incoming_;
  for (uint32_t size = 0; state_ == State::kGoing && Unpack(rest.substr(0, sizeof size), size);) {
    if (size <= kMaxMessageBytes && rest.size() - sizeof size < size) break;
    ToHost message;
    if (size > kMaxMessageBytes || !Unpack(rest.substr(sizeof size, size), message) ||
        !std::visit([](const auto& each) { return IsSound(each); }, message) || !On(message)) {
      return Stop(EPROTO, "the sandbox sent what no file operation would, so this one was ended");
    }
    rest.remove_prefix(sizeof size + size);
  }
  incoming_.erase(0, incoming_.size() - rest.size());
}

void Exchange::Stop(int error, const std::string& message) {
  if (state_ != State::kGoing) return;
  // This is why the rest was not done, so it comes before any earlier failure.
  if (result_.error != 0)
    result_.other_failures.insert(result_.other_failures.begin(), result_.message);
  result_.error = error;
  result_.message = message;
  Abandon();
}

void Exchange::Abandon() {
  state_ = State::kStopped;
  Close();
}

void Exchange::Send(const ToSandbox& message) {
  std::string& bytes = outgoing_.bytes();
  const size_t start = bytes.size();
  outgoing_(uint32_t{0}, message);
  bytes.replace(start, sizeof(uint32_t),
                Pack(static_cast<uint32_t>(bytes.size() - start - sizeof(uint32_t))));
}

void Exchange::End() {
  if (state_ != State::kGoing) return;
  state_ = State::kDone;
  Close();
}

void Exchange::Fail(int error, const std::string& message) {
  std::vector<std::string>& others = result_.other_failures;
  if (result_.error == 0) {
    result_.error = error;
    result_.message = message;
  } else if (others.size() <= kMaxListedFailures) {
    others.push_back(others.size() < kMaxListedFailures ? message : "there are more failures");
  }
}

void Exchange::Fail(const Failure& failure, const std::string& root) {
  const std::string text = Describe(failure, Beneath(root, failure.path));
  if (!failure.is_note()) return Fail(failure.error, text);
  std::vector<std::string>& notes = result_.notes;
  if (notes.size() <= kMaxListedFailures)
    notes.push_back(notes.size() < kMaxListedFailures ? text : "left out more such files");
}

void Exchange::Journal(Transfer transfer) {
  if (transfer.error == 0) {
    ++result_.files;
    result_.bytes += transfer.size;
  }
  transfers_.push_back(std::move(transfer));
}

}  // namespace cordon::enforcer::files
