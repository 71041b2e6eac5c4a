// Reads a secret from its sources: once before the workload starts, and then whenever it is asked.
//
// The gateway can open no file and start no program. So a secret that is read again has a child
// process, which the gateway forks before it confines itself. The child knows its sources already,
// and takes one request, which has no content: to read them again.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/confined/gateway/loop.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/protocols/secret_binding.h"

namespace cordon::enforcer {

struct SourceReading {
  std::vector<std::string> parts;  // In the order of SecretBinding::Part. Empty after an error.
  std::string error;               // It never holds a value.
};

class SourceReader {
 public:
  using Callback = std::function<void(SourceReading)>;

  explicit SourceReader(Callback on_reading);

  // Call it while the gateway has the caller's terminal and descriptors, which a source may use.
  SourceReading Start(const SecretBinding& binding);

  // Calls back later. Call it only if `descriptor` is valid, and after any earlier answer has come.
  void ReadAgain();

  // Ends the child and waits for it. A child that is busy dies with the gateway instead.
  void Stop();

  int descriptor() const { return channel_ ? channel_->fd() : -1; }

 private:
  struct Again {};

  static int Serve(UniqueFd socket, const SecretBinding& binding, std::vector<std::string> texts);
  void OnReadable();

  Callback on_reading_;
  std::optional<Channel<SourceReading, Again>> channel_;
  pid_t child_ = -1;
  Trigger readable_;
};

}  // namespace cordon::enforcer
