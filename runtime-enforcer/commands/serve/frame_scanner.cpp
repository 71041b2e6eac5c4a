#include "runtime-enforcer/commands/serve/frame_scanner.h"

#include <utility>

#include <llvm/ADT/StringExtras.h>

namespace cordon::enforcer::serve {

void FrameScanner::Feed(std::string_view bytes, Receiver receiver) {
  const std::string all = std::exchange(held_, {}).append(bytes);
  std::string_view rest = all;
  const auto pass = [&](size_t count) {
    if (count > 0) receiver(kOutput, rest.substr(0, count));
    rest.remove_prefix(count);
  };
  for (size_t at = rest.find(opening_.front()); at != std::string_view::npos;
       at = rest.find(opening_.front(), at)) {
    const std::string_view frame = rest.substr(at, kMaxFrameBytes);
    if (!opening_.starts_with(frame.substr(0, opening_.size()))) {
      ++at;
      continue;
    }
    const size_t text_start = opening_.size() + 1;
    const size_t end = frame.find_first_not_of("0123456789abcdef", text_start);
    if (end == std::string_view::npos && frame.size() < kMaxFrameBytes) {
      pass(at);
      held_ = rest;
      return;
    }
    const char kind = frame[opening_.size()];
    if (end == std::string_view::npos || frame[end] != '\n' || kind == kOutput) {
      ++at;
      continue;
    }
    pass(std::exchange(at, 0));
    receiver(kind, llvm::fromHex(llvm::StringRef(frame.data() + text_start, end - text_start)));
    rest.remove_prefix(end + 1);
  }
  pass(rest.size());
}

void FrameScanner::Finish(Receiver receiver) {
  if (!held_.empty()) receiver(kOutput, std::exchange(held_, {}));
}

}  // namespace cordon::enforcer::serve
