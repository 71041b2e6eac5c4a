// Separates the frames of interpreter.py from the output of the code that it runs, in one stream.
// The bytes come from a sandbox, so it is safe on any, and holds back at most one frame of them.
//
// A frame is the byte 0x1e, the interpreter's random mark, a letter for its kind, a text in hex and
// a newline. Whatever is not a whole frame is output.
#pragma once

#include <string>
#include <string_view>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace cordon::enforcer::serve {

class FrameScanner {
 public:
  static constexpr size_t kMaxFrameBytes = 4096;

  // The kinds of frame. A long text comes as several frames of one kind.
  static constexpr char kOutput = 0;  // No frame, but the bytes between two.
  static constexpr char kReady = 'R';
  static constexpr char kBegun = 'B';  // From now on, SIGINT interrupts the request's code.
  static constexpr char kValue = 'V';
  static constexpr char kErrorName = 'N';
  static constexpr char kErrorMessage = 'M';
  static constexpr char kTraceback = 'T';
  static constexpr char kEnd = 'E';  // It ends a request, on each of the two streams.

  using Receiver = llvm::function_ref<void(char kind, std::string_view text)>;

  explicit FrameScanner(const std::string& mark) : opening_("\x1e" + mark) {}

  void Feed(std::string_view bytes, Receiver receiver);
  // At the end of the stream: passes on what was held back.
  void Finish(Receiver receiver);

 private:
  std::string opening_;
  std::string held_;
};

}  // namespace cordon::enforcer::serve
