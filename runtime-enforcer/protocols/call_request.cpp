#include "runtime-enforcer/protocols/call_request.h"

#include "runtime-enforcer/protocols/call_frames.h"

namespace cordon::enforcer {

llvm::Error CallRequest::Check() const {
  if (command.empty()) return MakeError("expected a command: cordon exec RUN -- COMMAND...");
  size_t bytes = 0;
  for (const std::string& word : command) {
    if (word.find('\0') != std::string::npos) return MakeError("a command cannot hold a NUL byte");
    bytes += word.size() + 1;
  }
  for (const auto& [key, value] : labels) bytes += key.size() + value.size();
  if (bytes <= kMaxCommandBytes) return llvm::Error::success();
  return MakeError("a call's command and labels may have 1 MiB; pass the rest on standard input");
}

Fields CallRequest::ToFields() const {
  Fields fields = {std::to_string(time_limit ? time_limit->count() : 0), in_background ? "1" : "0"};
  AppendList(fields, command);
  for (const auto& [key, value] : labels) fields.insert(fields.end(), {key, value});
  return fields;
}

CallRequest CallRequest::Read(FieldReader& reader) {
  CallRequest request;
  if (const uint64_t limit = reader.Number(); limit > 0) request.time_limit.emplace(limit);
  request.in_background = reader.Number(1) == 1;
  request.command = reader.List();
  while (reader.ok() && !reader.done()) {
    std::string key = reader.Text();
    request.labels[std::move(key)] = reader.Text();
  }
  return request;
}

}  // namespace cordon::enforcer
