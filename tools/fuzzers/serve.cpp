// What a client sends to `cordon serve`, and what an interpreter in a sandbox prints.
#include <nlohmann/json.hpp>

#include "runtime-enforcer/commands/serve/frame_scanner.h"
#include "runtime-enforcer/commands/serve/request_reader.h"
#include "support/packing.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

using namespace enforcer;
using namespace enforcer::serve;

void CheckRequest(const Request& request) {
  if (const auto* const failure = std::get_if<Failure>(&request.body)) {
    CORDON_CHECK(request.id != 0, "a mistake is either answered or fatal");
    const std::string json = failure->Json();
    CORDON_CHECK(nlohmann::json::accept(json) && json.find('\n') == std::string::npos,
                 "an error is one line of JSON");
  }
  if (const auto* const run = std::get_if<op::Run>(&request.body)) {
    CORDON_CHECK(!llvm::errorToBool(run->call.Check()), "a call is well formed");
    CORDON_CHECK(!run->call.is_builtin, "a client cannot pose as a file operation");
    CORDON_CHECK(run->output.head_bytes + run->output.tail_bytes <= kMaxCollectedBytes,
                 "collected output is bounded");
  }
  const auto* const file = std::get_if<op::File>(&request.body);
  if (const auto* const copy =
          file != nullptr ? std::get_if<files::Copy>(&file->operation) : nullptr)
    CORDON_CHECK(copy->host_path.starts_with('/'), "a copy cannot name the server's own streams");
}

struct Reading {
  bool operator==(const Reading&) const = default;

  std::string requests;  // Packed.
  bool is_valid = false;
};

Reading ReadRequests(std::string_view bytes, size_t piece_bytes) {
  Reading reading;
  RequestReader reader;
  for (size_t at = 0; at < bytes.size(); at += piece_bytes) {
    for (std::string_view piece = bytes.substr(at, piece_bytes); !piece.empty();) {
      llvm::Expected<std::optional<Request>> request = reader.Take(piece);
      if (!request) return {reading.requests + llvm::toString(request.takeError())};
      if (!*request) continue;
      CheckRequest(**request);
      reading.requests += Pack(**request);
      reading.is_valid = !std::holds_alternative<Failure>((*request)->body);
    }
  }
  return reading;
}

bool RunServe(std::string_view bytes, const std::string& /*folder*/) {
  const Reading whole = ReadRequests(bytes, bytes.size() + 1);
  CORDON_CHECK(whole == ReadRequests(bytes, 1) && whole == ReadRequests(bytes, 7),
               "requests mean the same however they are split");
  return whole.is_valid;
}

// The output, and each frame with its place in that output.
std::pair<std::string, std::string> Scan(std::string_view bytes, size_t piece_bytes) {
  std::string output;
  std::string frames;
  const auto receive = [&](char kind, std::string_view text) {
    if (kind == FrameScanner::kOutput) {
      output += text;
    } else {
      frames += Pack(output.size(), kind, std::string(text));
    }
  };
  FrameScanner scanner("5a");
  for (size_t at = 0; at < bytes.size(); at += piece_bytes)
    scanner.Feed(bytes.substr(at, piece_bytes), receive);
  scanner.Finish(receive);
  return {output, frames};
}

bool RunInterpreter(std::string_view bytes, const std::string& /*folder*/) {
  const auto whole = Scan(bytes, bytes.size() + 1);
  CORDON_CHECK(whole == Scan(bytes, 1) && whole == Scan(bytes, 5),
               "a stream means the same however it is split");
  CORDON_CHECK(!whole.second.empty() || whole.first == bytes, "what is no frame is passed on");
  return !whole.second.empty();
}

}  // namespace

Subject Serve() {
  std::vector<std::string> seeds;
  for (const char* const members : {
           R"("op":"hello","version":1,"ends_with_process":true)",
           R"("op":"create","labels":{"a":"b"},"approvals":true,"snapshot":"0f")",
           R"("op":"run","sandbox":1,"command":["wc"],"env":{"A":"\u00e9"},"keep":"end","bytes":1)",
           R"("op":"run","sandbox":1,"command":"sh","tty":{"rows":9},"stream":true,"cwd":"/")",
           R"("op":"run_code","sandbox":1,"code":"\ud83d\ude00","timeout_ms":5,"max_output":9)",
           R"("op":"input","request":2,"end":true,"bytes":1)",
           R"("op":"signal","sandbox":1,"call":2,"signal":"SIGTERM")",
           R"("op":"resize","request":2,"rows":1,"columns":2)",
           R"("op":"read","sandbox":1,"path":"a","offset":1,"length":2,"max_bytes":null)",
           R"("op":"write","sandbox":1,"path":"a","mode":420,"bytes":1)",
           R"("op":"edit","sandbox":1,"path":"a","old_text":"x","new_text":"","all":true)",
           R"("op":"copy_out","sandbox":1,"path":"a","host_path":"/b","archive":true)",
           R"("op":"fork","sandbox":1,"count":3)",
           R"("op":"answer","sandbox":1,"question":"0f","answer":"run")",
       }) {
    seeds.push_back(std::string(R"({"id":7,)") + members + "}\n\n");
  }
  return {RunServe, seeds};
}

Subject Interpreter() {
  return {RunInterpreter, {"out\0365aV3432\nmore", "\036\0365aE\n", "a\0365aB\n\0365aN4e\n\0365"}};
}

}  // namespace cordon::fuzz
