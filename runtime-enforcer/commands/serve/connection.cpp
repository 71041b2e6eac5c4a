#include "runtime-enforcer/commands/serve/connection.h"

#include <sys/uio.h>

#include <array>

#include "runtime-enforcer/commands/serve/later.h"

namespace cordon::enforcer::serve {
namespace {

constexpr size_t kMaxUnanswered = 4096;
constexpr size_t kMaxUnreadReplyBytes = 32 << 20;

}  // namespace

void Reply::Event(const char* name, Members members, std::string payload) const {
  members.json().Number("id", static_cast<int64_t>(id_)).String("event", name);
  connection_->Send(std::move(members), std::move(payload));
}

void Reply::Succeed(const Members& result, std::string payload) const {
  Members message;
  message.json().BeginObject("result").Members(result.text()).EndObject();
  connection_->Answer(id_, message, std::move(payload));
}

void Reply::Fail(const Failure& failure) const {
  Members message;
  message.json().Raw("error", failure.Json());
  connection_->Answer(id_, message, {});
}

Connection::Connection(EventLoop& loop, UniqueFd input, UniqueFd output, Listener listener)
    : loop_(loop),
      input_(std::move(input)),
      output_(std::move(output)),
      listener_(std::move(listener)) {
  Watch();
}

Connection::~Connection() {
  loop_.Unwatch(input_.get());
  loop_.Unwatch(output_.get());
}

bool Connection::is_congested() const { return unsent_bytes_ > kMaxUnreadReplyBytes; }

void Connection::Watch() {
  const auto set = [this](const UniqueFd& fd, int& current, int events, auto method) {
    if (std::exchange(current, events) == events) return;
    if (events < 0) return loop_.Unwatch(fd.get());
    loop_.Watch(fd.get(), static_cast<short>(events),
                Infallible([this, method] { (this->*method)(); }));
  };
  // With no events, only a hang-up is reported.
  const int reads = is_congested() ? 0 : POLLIN;
  const int writes = unsent_.empty() ? 0 : POLLOUT;
  set(input_, input_events_, is_closed_ ? -1 : reads, &Connection::OnInput);
  set(output_, output_events_, is_heard_ ? writes : -1, &Connection::OnOutput);
}

void Connection::OnInput() {
  if (input_events_ == 0) return Close();
  std::array<char, 64 << 10> buffer;
  const ssize_t size = ::read(input_.get(), buffer.data(), buffer.size());
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (size <= 0) return Close();
  for (std::string_view rest(buffer.data(), size); !rest.empty() && !is_closed_;) {
    llvm::Expected<std::optional<Request>> request = reader_.Take(rest);
    llvm::Error error = request.takeError();
    if (!error && *request) error = Accept(**request);
    if (!error) continue;
    Queue(FatalEvent(Failure::Of(std::move(error), Code::kProtocol)));
    Flush();
    Close();
  }
}

llvm::Error Connection::Accept(Request& request) {
  if (request.id != 0 && !unanswered_.insert(request.id).second)
    return MakeError("the id " + std::to_string(request.id) + " is that of an unanswered request");
  // These two make room, and a client at the limit needs them.
  const bool frees = std::holds_alternative<op::Cancel>(request.body) ||
                     std::holds_alternative<op::Stop>(request.body);
  if (request.id != 0 && unanswered_.size() > kMaxUnanswered && !frees) {
    request.body =
        Failure{Code::kLimit, "a connection may have at most " + std::to_string(kMaxUnanswered) +
                                  " unanswered requests"};
  }
  listener_.request(request.body, Reply(*this, request.id));
  return llvm::Error::success();
}

void Connection::OnOutput() {
  if ((loop_.reported() & (POLLHUP | POLLERR)) == 0 && Flush()) return;
  is_heard_ = false;
  unsent_.clear();
  unsent_bytes_ = 0;
  Watch();
  Close();
}

void Connection::Close() {
  if (std::exchange(is_closed_, true)) return;
  Watch();
  listener_.closed();
}

void Connection::Answer(uint64_t id, const Members& message, std::string payload) {
  if (id == 0) return;
  CORDON_CHECK(unanswered_.erase(id) == 1, "a request is answered once");
  Members numbered;
  numbered.json().Number("id", static_cast<int64_t>(id)).Members(message.text());
  Send(std::move(numbered), std::move(payload));
  listener_.answered(id);
}

void Connection::Send(Members message, std::string payload) {
  if (!payload.empty()) message.json().Number("bytes", std::ssize(payload));
  const bool was_idle = unsent_.empty();
  Queue("{" + message.text() + "}\n");
  Queue(std::move(payload));
  if (was_idle) {
    Flush();
  } else {
    Watch();
  }
}

void Connection::Queue(std::string bytes) {
  constexpr size_t kSmallBytes = 4 << 10;
  if (bytes.empty() || !is_heard_) return;
  unsent_bytes_ += bytes.size();
  if (!unsent_.empty() && unsent_.back().size() + bytes.size() <= kSmallBytes) {
    unsent_.back() += bytes;
  } else {
    unsent_.push_back(std::move(bytes));
  }
}

// A failed write leaves the output watched. The loop then reports the error, and the connection is
// closed from there, so that no caller of Send finds its state changed beneath it.
bool Connection::Flush() {
  int error = 0;
  while (error == 0 && !unsent_.empty()) {
    std::array<iovec, 64> parts;
    const size_t count = std::min(parts.size(), unsent_.size());
    for (size_t i = 0; i < count; ++i) {
      const size_t skipped = i == 0 ? sent_of_first_ : 0;
      parts.at(i) = {unsent_[i].data() + skipped, unsent_[i].size() - skipped};
    }
    const ssize_t size = ::writev(output_.get(), parts.data(), static_cast<int>(count));
    if (size < 0) {
      error = errno;
      continue;
    }
    unsent_bytes_ -= size;
    for (sent_of_first_ += size; !unsent_.empty() && sent_of_first_ >= unsent_.front().size();
         unsent_.pop_front()) {
      sent_of_first_ -= unsent_.front().size();
    }
  }
  Watch();
  return error == 0 || error == EAGAIN || error == EINTR;
}

}  // namespace cordon::enforcer::serve
