#include "runtime-enforcer/testing/serve_client.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <sstream>

namespace cordon::testing {
namespace {

using Json = nlohmann::json;

constexpr int kPatienceMilliseconds = 120'000;

}  // namespace

Words ServeClient::ServerLine(const Site& site, const Words& flags) {
  Words line = {site.Outside("cordon"), "serve", "-p", "p.cordon"};
  line.insert(line.end(), flags.begin(), flags.end());
  return line;
}

ServeClient::ServeClient(const Site& site, const Words& flags) {
  std::array<int, 2> ends{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
  socket_.Reset(ends[0]);
  UniqueFd far(ends[1]);
  ProcessOptions options = site.options;
  options.before_exec = [fd = far.get()] {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) ::dup2(fd, stream);
  };
  server_.emplace(ServerLine(site, flags), options);
  far.Reset();
  REQUIRE(Call("hello", {{"version", 1}})["version"] == 1);
}

ServeClient::ServeClient(const std::string& socket)
    : socket_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_un address{AF_UNIX};
  socket.copy(address.sun_path, sizeof address.sun_path - 1);
  REQUIRE(::connect(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  REQUIRE(Call("hello", {{"version", 1}})["version"] == 1);
}

// So that no monitor still writes to a store that the test is about to remove.
ServeClient::~ServeClient() {
  ::shutdown(socket_.get(), SHUT_WR);
  std::array<char, 64 << 10> buffer;
  pollfd readable{socket_.get(), POLLIN};
  while (socket_ && ::poll(&readable, 1, kPatienceMilliseconds) > 0 &&
         ::read(socket_.get(), buffer.data(), buffer.size()) > 0) {
  }
}

void ServeClient::SendBytes(const std::string& bytes) const {
  ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

int ServeClient::Send(const std::string& op, Json fields, const std::string& payload) {
  fields.update({{"id", ++last_id_}, {"op", op}});
  if (!payload.empty()) fields["bytes"] = payload.size();
  SendBytes(fields.dump() + "\n" + payload);
  return last_id_;
}

bool ServeClient::Receive() {
  pollfd readable{socket_.get(), POLLIN};
  if (::poll(&readable, 1, kPatienceMilliseconds) <= 0) FAIL("the server says nothing");
  std::array<char, 256 << 10> buffer;
  const ssize_t size = ::read(socket_.get(), buffer.data(), buffer.size());
  if (size <= 0) return false;
  unread_.append(buffer.data(), size);
  for (size_t end = unread_.find('\n'); end != std::string::npos; end = unread_.find('\n')) {
    Json message = Json::parse(unread_.substr(0, end));
    const size_t bytes = message.value("bytes", size_t{0});
    if (unread_.size() - end - 1 < bytes) break;
    message["payload"] = unread_.substr(end + 1, bytes);
    unread_.erase(0, end + 1 + bytes);
    messages_.push_back(std::move(message));
  }
  return true;
}

Json ServeClient::Await(const std::function<bool(const Json&)>& is_wanted) {
  for (size_t next = 0;; ++next) {
    while (next == messages_.size()) {
      if (!Receive()) FAIL("the server hung up: " << (server_ ? server_->Wait().err : ""));
    }
    if (!is_wanted(messages_[next])) continue;
    Json message = std::move(messages_[next]);
    messages_.erase(messages_.begin() + static_cast<ptrdiff_t>(next));
    return message;
  }
}

Json ServeClient::AwaitEvent(const std::string& name) {
  return Await([&](const Json& message) { return message.value("event", "") == name; });
}

Json ServeClient::AwaitReply(int id) {
  Json reply = Await([id](const Json& message) {
    return message.value("id", 0) == id && !message.contains("event");
  });
  Json content = std::move(reply.at(reply.contains("error") ? "error" : "result"));
  UNSCOPED_INFO("reply " << id << ": " << content.dump().substr(0, 2000));
  content["payload"] = std::move(reply["payload"]);
  return content;
}

std::string ServeClient::AwaitOutput(int id, const std::string& text) {
  std::string output;
  for (size_t from = 0; output.find(text, from) == std::string::npos;) {
    from = output.size() - std::min(output.size(), text.size());
    const Json message = Await([id](const Json& each) {
      return each.value("id", 0) == id && each.value("event", "") != "started";
    });
    if (!message.contains("event")) FAIL("it ended after printing only: " << output);
    output += message["payload"].get<std::string>();
    SendBytes(Json{{"op", "ack"}, {"request", id}, {"count", message["bytes"]}}.dump() + "\n");
  }
  return output;
}

size_t ServeClient::UnreadOutput(int id) const {
  size_t bytes = 0;
  for (const Json& message : messages_) {
    if (message.value("id", 0) == id) bytes += message.value("bytes", size_t{0});
  }
  return bytes;
}

Json ServeClient::Create(Json fields) {
  Json created = Call("create", std::move(fields));
  REQUIRE(created.contains("sandbox"));
  return created;
}

std::string ServeClient::Shell(const Json& sandbox, const std::string& script) {
  Json result = Call("run", {{"sandbox", sandbox}, {"command", script}});
  INFO(script << ": " << result["payload"].get<std::string>());
  REQUIRE(result["status"] == 0);
  return result["payload"].get<std::string>().substr(0, result["stdout_bytes"].get<size_t>());
}

void ServeClient::AwaitPool(int size) {
  const auto is_full = [&] { return Call("status")["pooled"] == size; };
  REQUIRE((Eventually(is_full) || Eventually(is_full)));  // An emulated guest boots slowly.
}

ProcessResult ServeClient::Close() {
  ::shutdown(socket_.get(), SHUT_WR);
  while (Receive()) {
  }
  socket_.Reset();
  return server_ ? server_->Wait() : ProcessResult();
}

std::vector<Json> RunsOf(const Site& site) {
  std::vector<Json> runs;
  std::istringstream lines(site.Cordon({"audit", "runs", "--format", "json"}).out);
  for (std::string line; std::getline(lines, line);) runs.push_back(Json::parse(line));
  return runs;
}

}  // namespace cordon::testing
