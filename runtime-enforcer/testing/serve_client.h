// A plain, blocking client of `cordon serve`, written from docs/reference/serve.md.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {

class ServeClient {
 public:
  using Json = nlohmann::json;

  // Starts a server for the site's p.cordon on its standard streams, and greets it.
  explicit ServeClient(const Site& site, const Words& flags = {});
  // Connects to a server's socket, and greets it.
  explicit ServeClient(const std::string& socket);
  ServeClient(const ServeClient&) = delete;
  ServeClient& operator=(const ServeClient&) = delete;
  ~ServeClient();

  static Words ServerLine(const Site& site, const Words& flags);

  void SendBytes(const std::string& bytes) const;
  // Returns the request's id.
  int Send(const std::string& op, Json fields = Json::object(), const std::string& payload = "");

  // Each message gets its payload as the member "payload", which need not be UTF-8.
  Json Await(const std::function<bool(const Json&)>& is_wanted);
  Json AwaitEvent(const std::string& name);
  // The request's result or its error, with the member "payload".
  Json AwaitReply(int id);
  // Awaits and acknowledges the request's output until it has `text`, and returns all of it.
  std::string AwaitOutput(int id, const std::string& text);
  // How many bytes of the request's output have arrived, and have not been awaited.
  size_t UnreadOutput(int id) const;

  Json Call(const std::string& op, Json fields = Json::object(), const std::string& payload = "") {
    return AwaitReply(Send(op, std::move(fields), payload));
  }
  Json Create(Json fields = Json::object());  // Fails the test on an error.
  // Runs a script, and returns its standard output. Fails the test unless the status is 0.
  std::string Shell(const Json& sandbox, const std::string& script);
  void AwaitPool(int size);

  // Ends the input, and waits until the server has hung up. For a server on its standard streams,
  // the result is that process's.
  ProcessResult Close();

  pid_t server_pid() const { return server_ ? server_->pid() : 0; }

 private:
  bool Receive();

  UniqueFd socket_;
  std::optional<Process> server_;
  std::string unread_;
  std::deque<Json> messages_;
  int last_id_ = 0;
};

// The runs in the site's store, as `cordon audit runs` gives them.
std::vector<nlohmann::json> RunsOf(const Site& site);

}  // namespace cordon::testing
