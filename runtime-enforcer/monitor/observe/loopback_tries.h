// The sandbox has a loopback of its own, so a connection to the host's is refused by the kernel and
// by no rule. This explains a failed command that tried a port on which the host listens.
#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace cordon::enforcer {

class LoopbackTries {
 public:
  void Note(uint16_t port) { ports_.insert(port); }
  void Explain();
  const std::string& summary() const { return summary_; }

 private:
  std::set<uint16_t> ports_;
  std::string summary_;
};

}  // namespace cordon::enforcer
