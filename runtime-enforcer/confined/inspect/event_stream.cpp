#include "runtime-enforcer/confined/inspect/event_stream.h"

#include <utility>

#include <llvm/ADT/StringExtras.h>

namespace cordon::enforcer {
namespace {

std::string DataLines(llvm::StringRef data) {
  std::string lines = "data: ";
  for (const char c : data) c == '\n' ? lines += "\ndata: " : lines += c;
  return lines + "\n";
}

}  // namespace

std::string EventStream::Message(std::string_view data) {
  return "event: message\n" + DataLines(data) + "\n";
}

std::string EventStream::Feed(std::string_view bytes) {
  std::string out;
  for (llvm::StringRef rest = bytes; !rest.empty();) {
    if (std::exchange(after_return_, false) && rest.consume_front("\n")) continue;
    const size_t end = rest.find_first_of("\r\n");
    line_ += rest.take_front(end);
    if (end == llvm::StringRef::npos) break;
    after_return_ = rest[end] == '\r';
    rest = rest.drop_front(end + 1);
    EndLine(out);
  }
  return out;
}

void EventStream::EndLine(std::string& out) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const std::string line = std::exchange(line_, {});
  llvm::StringRef text = line;
  if (!std::exchange(begun_, true)) text.consume_front(kByteOrderMark);
  if (text.empty()) {
    out += Edited() + "\n";
  } else {
    // A comment that keeps the connection alive need not be followed by an empty line.
    ((event_.empty() && text.front() == ':' ? out : event_) += text) += '\n';
  }
}

std::string EventStream::Finish() {
  std::string out;
  if (!line_.empty()) EndLine(out);
  return out + Edited();
}

std::string EventStream::Edited() {
  std::string event = std::exchange(event_, {});
  std::string_view type;
  std::string data;
  std::string others;
  for (llvm::StringRef rest = event, line; !rest.empty();) {
    std::tie(line, rest) = rest.split('\n');
    auto [name, value] = line.split(':');
    value.consume_front(" ");
    if (name == "event") type = value;
    (name == "data" ? data += value : others += line) += '\n';
  }
  if (data.empty()) return event;
  data.pop_back();
  const std::string edited = edit_(type, data);
  return edited == data ? event : others + DataLines(edited);
}

}  // namespace cordon::enforcer
