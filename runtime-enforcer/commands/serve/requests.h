// What a client of `cordon serve` may ask. docs/reference/serve.md describes each field.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "runtime-enforcer/commands/files/operations.h"
#include "runtime-enforcer/commands/serve/failure.h"
#include "runtime-enforcer/protocols/approval.h"
#include "runtime-enforcer/protocols/call_request.h"

namespace cordon::enforcer::serve {

inline constexpr uint64_t kProtocolVersion = 1;
inline constexpr size_t kMaxCollectedBytes = 64 << 20;

using Labels = std::map<std::string, std::string>;

// What a client may choose about a sandbox. Everything else is the server's flags.
struct Traits {
  Labels labels;
  bool approvals = false;
};

struct OutputChoice {
  bool streams = false;
  size_t head_bytes = 0;  // These two apply to each stream that is collected.
  size_t tail_bytes = 0;
};

namespace op {

struct Hello {
  uint64_t version = 0;
  bool ends_with_process = false;
};
struct Status {};
struct Create {
  Traits traits;
  std::string snapshot;
};
struct Stop {
  uint64_t sandbox = 0;
};
struct Run {
  uint64_t sandbox = 0;
  CallRequest call;
  std::string input;
  bool more_input = false;
  OutputChoice output;
};
struct RunCode {
  uint64_t sandbox = 0;
  std::string code;
  std::optional<std::chrono::milliseconds> time_limit;
  std::string python = "python3";
  bool reset = false;
  OutputChoice output;
};
struct File {
  uint64_t sandbox = 0;
  files::Operation operation;
  bool streams = false;
};
struct Input {
  uint64_t request = 0;
  std::string bytes;
  bool end = false;
};
struct Ack {
  uint64_t request = 0;
  uint64_t count = 0;
};
struct Signal {  // Either `request` is set, or `sandbox` and `call` are.
  uint64_t request = 0;
  uint64_t sandbox = 0;
  uint64_t call = 0;
  int number = 0;
};
struct Resize {
  uint64_t request = 0;
  calls::WindowSize size;
};
struct Cancel {
  uint64_t request = 0;
};
struct Snapshot {
  uint64_t sandbox = 0;
  bool keep = false;
};
struct Rollback {
  uint64_t sandbox = 0;
  std::string snapshot;
};
struct Fork {  // Either `sandbox` is set, or `snapshot` is.
  uint64_t sandbox = 0;
  std::string snapshot;
  uint64_t count = 1;
  Traits traits;
};
struct RemoveSnapshot {
  std::string snapshot;
};
struct Resolve {
  uint64_t sandbox = 0;
  std::string question;
  Answer answer = Answer::kNo;
};

}  // namespace op

struct Request {
  // A Failure is the reply to a request that was read to its end, but is not valid.
  using Body =
      std::variant<Failure, op::Hello, op::Status, op::Create, op::Stop, op::Run, op::RunCode,
                   op::File, op::Input, op::Ack, op::Signal, op::Resize, op::Cancel, op::Snapshot,
                   op::Rollback, op::Fork, op::RemoveSnapshot, op::Resolve>;

  uint64_t id = 0;  // 0 if the client wants no reply.
  Body body;
};

// The line of a request. Its payload has yet to be read.
struct RequestLine {
  // Where the payload belongs. Null if the request takes none.
  std::string* Payload();

  Request request;
  uint64_t payload_bytes = 0;
};

// Safe on any bytes. An error means that the line can be neither answered nor skipped.
llvm::Expected<RequestLine> ParseRequestLine(std::string line);

}  // namespace cordon::enforcer::serve
