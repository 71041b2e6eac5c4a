#include "runtime-enforcer/commands/serve/request_reader.h"

#include <utility>

namespace cordon::enforcer::serve {

llvm::Error RequestReader::TakeLine(std::string_view& bytes) {
  const std::string_view part = bytes.substr(0, bytes.find('\n'));
  if (line_.size() + part.size() > kMaxLineBytes)
    return MakeError("a request's line may have at most 8 MiB");
  line_ += part;
  bytes.remove_prefix(part.size());
  if (bytes.empty()) return llvm::Error::success();
  bytes.remove_prefix(1);
  std::string line = std::exchange(line_, {});
  // So a person who types at the server may end a payload with a newline.
  if (line.find_first_not_of(" \t\r") == std::string::npos) return llvm::Error::success();

  CORDON_ASSIGN(RequestLine parsed, ParseRequestLine(std::move(line)));
  if (parsed.payload_bytes > kMaxPayloadBytes)
    parsed.request.body = Failure{Code::kLimit, "a request's payload may have at most 16 MiB"};
  // Nobody would hear of it otherwise, and it may be part of a command's input.
  if (const auto* const failure = std::get_if<Failure>(&parsed.request.body);
      failure != nullptr && parsed.request.id == 0) {
    return MakeError(failure->message);
  }
  parsed_ = std::move(parsed);
  return llvm::Error::success();
}

llvm::Expected<std::optional<Request>> RequestReader::Take(std::string_view& bytes) {
  while (!parsed_ && !bytes.empty()) CORDON_TRY(TakeLine(bytes));
  if (!parsed_) return std::nullopt;
  const std::string_view part = bytes.substr(0, parsed_->payload_bytes);
  if (std::string* const payload = parsed_->Payload()) *payload += part;
  bytes.remove_prefix(part.size());
  parsed_->payload_bytes -= part.size();
  if (parsed_->payload_bytes > 0) return std::nullopt;
  Request request = std::move(parsed_->request);
  parsed_.reset();
  return request;
}

}  // namespace cordon::enforcer::serve
