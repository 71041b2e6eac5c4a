// A file operation's end of its connection to the host: its standard input and output.
#pragma once

#include <optional>
#include <string>

#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/protocols/files/file_protocol.h"

namespace cordon::enforcer::files {

class HostLink {
 public:
  // Sends what is queued before it waits. Nothing at the end of the input.
  std::optional<ToSandbox> Next() {
    while (true) {
      if (std::optional<ToSandbox> message = input_.Next()) return message;
      if (input_.broken()) return std::nullopt;
      Flush();
      input_.Fill();
    }
  }

  void Send(const ToHost& message) {
    if (const auto* const failure = std::get_if<Failure>(&message))
      has_failed_ |= !failure->is_note();
    output_.Queue(message);
    if (output_.queued() >= kFlushBytes) Flush();
  }

  void Fail(Failure::Step step, int error, const std::string& path = "") {
    Send(Failure{step, error, path});
  }
  void NoteFailure() { has_failed_ = true; }

  bool has_failed() const { return has_failed_; }
  bool host_has_gone() const { return host_has_gone_; }

 private:
  static constexpr size_t kFlushBytes = 48 << 10;

  void Flush() { host_has_gone_ = !output_.Flush(RawChannel::kForever); }

  Channel<ToSandbox, ToHost> input_{UniqueFd(STDIN_FILENO), kMaxMessageBytes, Carrier::kStream};
  Channel<ToSandbox, ToHost> output_{UniqueFd(STDOUT_FILENO), 0, Carrier::kStream};
  bool has_failed_ = false;
  bool host_has_gone_ = false;
};

}  // namespace cordon::enforcer::files
